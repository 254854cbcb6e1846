//! The files that the user can edit and that a command depends on, as `--watch` follows them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_host::{Environment, Error, Files, Result, Silent, Stamp, absolute, current_directory};
use gannet_load::{Graph, is_source_name};

use crate::{Session, Settings};

/// The files that say which modules there are. Any directory above the current one may gain them.
const MODULE_FILES: [&str; 5] =
    ["go.mod", "go.sum", "go.work", "go.work.sum", "vendor/modules.txt"];

/// Files with their stamps, or with none where they are missing.
type Stamps = BTreeMap<Utf8PathBuf, Option<Stamp>>;

/// What a command reads, at one moment. Its outputs and editors' own files are left out.
#[derive(Default, PartialEq, Eq)]
pub struct Inputs {
    /// Whether the packages could be loaded.
    is_loaded: bool,
    /// What the build reads.
    sources: Stamps,
    /// What tests read.
    pub data: Stamps,
    /// The directories of the packages that are named.
    named: Vec<Utf8PathBuf>,
}

impl Inputs {
    /// Loads the packages, without a word and without changing anything.
    pub fn of(
        settings: &Settings,
        environment: &Environment,
        patterns: &[String],
        with_tests: bool,
    ) -> Self {
        let (mut inputs, directory) = (Self::default(), current_directory().unwrap_or_default());
        for ancestor in directory.ancestors() {
            inputs.add(MODULE_FILES.map(|name| ancestor.join(name)));
        }
        let workspace = environment.get("GOWORK").filter(|path| Utf8Path::new(path).is_absolute());
        let named = [&settings.overlay, &settings.module_file, &workspace].into_iter().flatten();
        inputs.add(named.map(|path| absolute(&directory, path)));
        if let Some(path) = &settings.overlay {
            let files = Files::with_overlay(path.as_ref(), &directory).unwrap_or_default();
            inputs.add(files.replacements().map(Utf8Path::to_owned));
        }
        match load(settings, environment, patterns, with_tests) {
            Ok(graph) => {
                let roots = graph.roots.iter().map(|&id| &graph.packages[id]);
                inputs.add(roots.filter_map(|root| settings.profile.path_for(root)));
                inputs.add_graph(&graph)
            }
            Err(error) => inputs.add_suspects(&directory, &error),
        }
        inputs
    }

    fn add(&mut self, paths: impl IntoIterator<Item = Utf8PathBuf>) {
        self.sources.extend(paths.into_iter().map(stamped));
    }

    fn add_graph(&mut self, graph: &Graph) {
        self.is_loaded = true;
        self.add(graph.module_files.iter().cloned());
        let packages = graph.packages.as_slice().iter();
        let mut directories = BTreeSet::new();
        for package in packages.filter(|it| it.is_editable() && it.directory.is_absolute()) {
            directories.insert(&package.directory);
            self.add(package.embedded_paths());
            self.add(package.module.iter().map(|module| module.directory.join("go.mod")));
        }
        for directory in directories {
            self.add(entries(directory).filter(|path| is_source(path)));
        }
        let named = graph.roots.iter().map(|&id| graph.packages[id].directory.clone());
        self.named = named.filter(|directory| directory.is_absolute()).collect();
    }

    /// With no packages to go by, any source of the module may be the one that is put right.
    fn add_suspects(&mut self, directory: &Utf8Path, error: &Error) {
        let root = directory.ancestors().find(|it| it.join("go.mod").is_file());
        let files = root.map_or_else(|| entries(directory).collect(), files_below);
        self.add(files.into_iter().filter(|path| is_source(path)));
        if let Error::Source(diagnostics) = error {
            self.add(diagnostics.iter().map(|it| it.place.location.file.as_str().into()));
        }
    }

    /// Follows the `testdata` of the named packages too, and the files that tests have `read`.
    pub fn add_test_data(&mut self, read: &BTreeSet<Utf8PathBuf>) {
        let kept = self.named.iter().flat_map(|directory| files_below(&directory.join("testdata")));
        self.data = kept.chain(read.iter().cloned()).map(stamped).collect();
    }

    /// The directories that hold the files.
    pub fn directories(&self) -> BTreeSet<&Utf8Path> {
        let existing = self.sources.iter().chain(&self.data).filter(|(_, stamp)| stamp.is_some());
        existing.filter_map(|(path, _)| path.parent()).collect()
    }

    /// Whether `path` is one of the files.
    pub fn has(&self, path: &std::path::Path) -> bool {
        let is_known = |path| self.sources.contains_key(path) || self.data.contains_key(path);
        Utf8Path::from_path(path).is_some_and(is_known)
    }

    /// Whether one of the files has changed since.
    pub fn is_outdated(&self) -> bool {
        self.sources.iter().chain(&self.data).any(|(path, stamp)| Stamp::of(path) != *stamp)
    }
}

fn load(
    settings: &Settings,
    environment: &Environment,
    patterns: &[String],
    with_tests: bool,
) -> Result<Graph> {
    let settings = Settings { keep_work: false, only_looks: true, ..settings.clone() };
    let mut environment = environment.clone();
    environment.set("GOCACHEPROG", "");
    Session::new(settings, environment, Arc::new(Silent))?.load(patterns, with_tests)
}

fn stamped(path: Utf8PathBuf) -> (Utf8PathBuf, Option<Stamp>) {
    let stamp = Stamp::of(&path);
    (path, stamp)
}

fn is_source(path: &Utf8Path) -> bool {
    path.file_name().is_some_and(|name| is_source_name(name) || name == "go.mod")
}

/// The entries of a directory, but for hidden ones and editors' backups.
fn entries(directory: &Utf8Path) -> impl Iterator<Item = Utf8PathBuf> + use<> {
    let all = directory.read_dir_utf8().into_iter().flatten().flatten();
    let is_wanted = |name: &str| !name.starts_with(['.', '#']) && !name.ends_with('~');
    all.filter(move |entry| is_wanted(entry.file_name())).map(|entry| entry.into_path())
}

fn files_below(directory: &Utf8Path) -> Vec<Utf8PathBuf> {
    let (mut files, mut pending) = (Vec::new(), vec![directory.to_owned()]);
    while let Some(directory) = pending.pop() {
        for path in entries(&directory) {
            if path.is_dir() && !path.is_symlink() { &mut pending } else { &mut files }.push(path);
        }
    }
    files
}
