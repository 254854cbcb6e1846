//! The edges of the package graph: what each package needs, and which imports are not allowed.

use gannet_base::{Diagnostic, Location, Name, Note, Place};
use gannet_host::{Error, Result, below, fail};
use gannet_modules::{has_host, is_directory_path, is_import_path, is_local_path};

use crate::scan::{Located, ScannedFile};
use crate::{Graph, Import, Loader, Package, PackageId, Variant, go_path};

/// A package that another one needs.
pub struct Wanted<'a> {
    written: &'a str,
    /// The path after the distribution's vendoring.
    pub path: String,
    /// The import declaration, unless a tool adds the import.
    site: Option<(&'a ScannedFile, &'a Located)>,
}

impl Loader<'_> {
    /// Its imports in sorted order, then what cgo and the linker need.
    pub(super) fn wanted_by<'p>(
        &self,
        package: &'p Package,
    ) -> impl Iterator<Item = Wanted<'p>> + use<'p> {
        let files = package.go_files.iter();
        let sites = files.flat_map(|file| file.imports.iter().map(move |import| (&**file, import)));
        let mut all: Vec<_> = sites.map(|site| (site.1.text.as_str(), Some(site))).collect();
        all.retain(|&(written, _)| written != "C");
        all.sort_by_key(|&(written, _)| written);
        all.dedup_by_key(|&mut (written, _)| written);

        let mut implied = Vec::new();
        if package.uses_cgo() {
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
            let path = match resolve.as_ref().filter(|_| is_own && site.is_some()) {
                Some(resolve) => resolve(written),
                None => vendored(package, written),
            };
            Wanted { written, path, site }
        });
        Vec::from_iter(wanted).into_iter()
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

    /// Gives a package its edges, once all that it imports has been loaded.
    pub(super) fn connect(&mut self, id: PackageId) {
        let package = &self.graph.packages[id];
        let (mut imports, mut errors) = (Vec::new(), Vec::new());
        for wanted in self.wanted_by(package) {
            let target = self.by_path[&wanted.path].clone().and_then(|target| {
                check_import(&self.graph, package, target, &wanted).map(|()| target)
            });
            match (target, wanted.site) {
                (Ok(package), _) => {
                    imports.push(Import { written: wanted.written.to_owned(), package })
                }
                (Err(Error::NeedsGo(reason)), Some((file, at))) if self.modules.is_last_attempt => {
                    errors.push(Error::Message(reason).located(package.location(file, at)))
                }
                (Err(error), Some((file, at))) => {
                    errors.push(error.located(package.location(file, at)))
                }
                (Err(error), None) => errors.push(error),
            }
        }
        let package = &mut self.graph.packages[id];
        package.imports = imports;
        package.errors.extend(errors);
    }
}

/// The distribution carries its own copies of the modules that it uses.
fn vendored(importer: &Package, path: &str) -> String {
    match importer.in_distribution && has_host(path) && !is_directory_path(path) {
        true if below(&importer.home, "cmd").is_some() => format!("cmd/vendor/{path}"),
        true => format!("vendor/{path}"),
        false => path.to_owned(),
    }
}

fn check_import(
    graph: &Graph,
    importer: &Package,
    target: PackageId,
    wanted: &Wanted<'_>,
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
    let vendored = wanted.written.rsplit_once("/vendor/").map(|it| it.1);
    if let Some(rest) = vendored.or(wanted.written.strip_prefix("vendor/")) {
        fail!("cannot import {path}: a vendored package goes by its own path, {rest}");
    }
    if graph.is_of_go_path {
        return go_path::check_import(importer, target, wanted.written);
    }
    let is_element = |&(at, word): &(usize, &str)| {
        (at == 0 || path[..at].ends_with('/')) && below(&path[at..], word).is_some()
    };
    if let Some((at, _)) = path.rmatch_indices("internal").find(is_element) {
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
