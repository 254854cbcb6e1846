//! The edges of the package graph: what each package needs, and which imports are not allowed.

use gannet_base::{Diagnostic, Location, Name, Note, Place};
use gannet_host::{Error, Result, below, fail};
use gannet_modules::{has_host, is_directory_path, is_import_path, is_local_path};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::{Graph, Import, Loader, Package, PackageId, Variant, go_path};

/// A package that another one needs.
pub struct Wanted {
    written: String,
    /// The path after vendoring, if that is another.
    resolved: Option<String>,
    /// The indices of the file and of its import declaration, unless a tool adds the import.
    site: Option<(usize, usize)>,
}

impl Wanted {
    pub fn path(&self) -> &str {
        self.resolved.as_ref().unwrap_or(&self.written)
    }
}

impl Loader<'_> {
    /// Its imports in sorted order, then what cgo and the linker need.
    pub(super) fn wanted_by(&self, package: &Package) -> Vec<Wanted> {
        let mut first_sites = FxHashMap::default();
        for (file, scanned) in package.go_files.iter().enumerate() {
            for (index, import) in scanned.imports.iter().enumerate() {
                first_sites.entry(import.text.as_str()).or_insert(Some((file, index)));
            }
        }
        let uses_cgo = first_sites.remove("C").is_some();
        let mut all = Vec::from_iter(first_sites);
        all.sort_unstable();

        let mut implied = Vec::new();
        if uses_cgo {
            implied.push("unsafe");
            if !(package.in_distribution && package.import_path == "runtime/cgo") {
                implied.extend(["runtime/cgo", "syscall"]);
            }
        }
        if package.is_program() {
            implied.push("runtime");
            implied.extend(self.context.race.then_some("runtime/race"));
            implied.extend(self.links_externally().then_some("runtime/cgo"));
        }
        for path in implied {
            if all.iter().all(|&(written, _)| written != path) {
                all.push((path, None));
            }
        }
        let go_path = self.modules.go_path.as_ref();
        let Package { directory, workspace, home, .. } = package;
        let resolve = go_path.map(|it| it.resolver(directory, workspace.as_deref(), home));
        let wanted = all.into_iter().map(|(written, site)| {
            let is_own = !package.in_distribution && package.variant != Variant::TestMain
                || is_directory_path(written);
            let resolved = match resolve.as_ref().filter(|_| is_own && site.is_some()) {
                Some(resolve) => Some(resolve(written)),
                None => vendored(package, written),
            };
            Wanted { written: written.to_owned(), resolved, site }
        });
        wanted.collect()
    }

    pub(super) fn check_import_path(&self, path: &str) -> Result<()> {
        if is_directory_path(path) {
            fail!("cannot import {path:?}: write the package's full import path, not a directory");
        }
        let is_valid = match self.modules.go_path {
            Some(_) if is_local_path(path) => true,
            Some(_) => {
                !path.contains('@') && path.split('/').all(|it| !matches!(it, "" | "." | ".."))
            }
            None => is_import_path(path),
        };
        if !is_valid || matches!(path, "all" | "cmd" | "std" | "tool" | "work") {
            fail!("{path:?} is not a valid import path");
        }
        Ok(())
    }

    fn links_externally(&self) -> bool {
        let mut lists = self.context.linker_flags.all();
        let is_asked_for = lists.any(|flags| flags.join("=").contains("-linkmode=external"));
        self.context.cgo_enabled && (is_asked_for || self.context.is_library)
    }

    /// Gives packages their edges, once all that they import has been loaded.
    pub(super) fn connect(&mut self, packages: Vec<(PackageId, Vec<Wanted>)>) {
        let edges = |(id, wanted)| (id, self.edges(&self.graph.packages[id], wanted));
        let all: Vec<_> = packages.into_par_iter().with_min_len(32).map(edges).collect();
        for (id, (imports, errors)) in all {
            self.graph.packages[id].imports = imports;
            self.graph.packages[id].errors.extend(errors);
        }
    }

    fn edges(&self, package: &Package, all: Vec<Wanted>) -> (Vec<Import>, Vec<Error>) {
        let (mut imports, mut errors) = (Vec::with_capacity(all.len()), Vec::new());
        let location = |(file, index): (usize, usize)| {
            package.location(&package.go_files[file], &package.go_files[file].imports[index])
        };
        for wanted in all {
            let target = self.by_path[wanted.path()].clone().and_then(|target| {
                check_import(&self.graph, package, target, &wanted).map(|()| target)
            });
            match (target, wanted.site) {
                (Ok(package), _) => imports.push(Import { written: wanted.written, package }),
                (Err(Error::NeedsGo(reason)), Some(site)) if self.modules.is_last_attempt => {
                    errors.push(Error::Message(reason).located(location(site)))
                }
                (Err(error), Some(site)) => errors.push(error.located(location(site))),
                (Err(error), None) => errors.push(error),
            }
        }
        (imports, errors)
    }
}

/// The distribution carries its own copies of the modules that it uses.
fn vendored(importer: &Package, path: &str) -> Option<String> {
    (importer.in_distribution && has_host(path) && !is_directory_path(path)).then(|| {
        let parent = if below(&importer.home, "cmd").is_some() { "cmd/" } else { "" };
        format!("{parent}vendor/{path}")
    })
}

fn check_import(
    graph: &Graph,
    importer: &Package,
    target: PackageId,
    wanted: &Wanted,
) -> Result<()> {
    let target = &graph.packages[target];
    let path = &target.import_path;
    let is_tested = importer.variant != Variant::Plain && importer.directory == target.directory;
    if is_tested || importer.variant == Variant::TestMain || wanted.site.is_none() {
        return Ok(());
    }
    if target.go_files.is_empty() && target.errors.is_empty() {
        return Err(target.emptiness());
    }
    if target.name == "main" && importer.directory != target.directory {
        fail!("cannot import {path}: it is a program");
    }
    let written = wanted.written.as_str();
    // Most paths have neither word, and finding that out is much quicker than searching from the end.
    let vendored = written.contains("/vendor/").then(|| written.rsplit_once("/vendor/")).flatten();
    if let Some(rest) = vendored.map(|it| it.1).or(written.strip_prefix("vendor/")) {
        fail!("cannot import {path}: a vendored package goes by its own path, {rest}");
    }
    if graph.is_of_go_path {
        return go_path::check_import(importer, target, written);
    }
    let is_element = |&(at, word): &(usize, &str)| {
        (at == 0 || path[..at].ends_with('/')) && below(&path[at..], word).is_some()
    };
    if path.contains("internal")
        && let Some((at, _)) = path.rmatch_indices("internal").find(is_element)
    {
        let parent = &path[..at.saturating_sub(1)];
        let is_inside = below(&importer.home, parent).is_some();
        if !is_inside || target.in_distribution != importer.in_distribution {
            let owner = if parent.is_empty() { "the standard library" } else { parent };
            fail!("cannot import {path}: it is internal to {owner}");
        }
    }
    Ok(())
}

/// Reports each import cycle on the package whose import closes it, and removes that edge.
pub fn break_cycles(graph: &mut Graph) {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        New,
        OnPath,
        Done,
    }
    let mut states = vec![State::New; graph.packages.len()];
    let starts: Vec<_> = graph.roots.iter().copied().chain(graph.packages.ids()).collect();
    for start in starts {
        let mut path = Vec::from_iter((states[start.index()] == State::New).then_some((start, 0)));
        while let Some(&(id, next)) = path.last() {
            states[id.index()] = State::OnPath;
            let Some(target) = graph.packages[id].imports.get(next).map(|import| import.package)
            else {
                states[id.index()] = State::Done;
                path.pop();
                continue;
            };
            let top = path.len() - 1;
            match states[target.index()] {
                State::New => path.push((target, 0)),
                State::Done => path[top].1 += 1,
                State::OnPath => {
                    let first = path.iter().position(|&(id, _)| id == target).unwrap_or(top);
                    let error = describe_cycle(graph, &path[first..]);
                    graph.packages[id].errors.push(error);
                    graph.packages[id].imports.remove(next);
                }
            }
        }
    }
}

/// Each step is a package and the index of its import that leads on.
fn describe_cycle(graph: &Graph, steps: &[(PackageId, usize)]) -> Error {
    let mut names = Vec::new();
    let mut notes = Vec::new();
    for &(id, index) in steps {
        let package = &graph.packages[id];
        let written = &package.imports[index].written;
        let place = Place { location: import_location(package, written), excerpt: None };
        let message = format!("{} imports {written}", package.import_path);
        notes.push(Note { place: Some(place), message });
        names.push(package.import_path.as_str());
    }
    names.push(names[0]);
    let place = notes[0].place.clone().expect("every step has a place");
    let message = format!("import cycle: {}", names.join(" -> "));
    Error::Source(vec![Diagnostic { place, message, notes, hint: None }])
}

fn import_location(package: &Package, written: &str) -> Location {
    let found = package.go_files.iter().find_map(|file| {
        Some(package.location(file, file.imports.iter().find(|import| import.text == written)?))
    });
    found.unwrap_or(Location { file: Name::new(package.directory.as_str()), line: 1, column: 0 })
}
