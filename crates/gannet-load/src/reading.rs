//! Reads packages and all that they import, and adds them to the graph.
//!
//! Each directory is read as soon as something is known to import it. The packages then get their ids
//! breadth first, in an order that does not depend on timing.

use std::cell::Cell;
use std::sync::Mutex;

use camino::Utf8Path;
use gannet_host::Result;
use gannet_host::process::lock;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::edges::Wanted;
use crate::folder::{Folder, Group};
use crate::{Loader, Package, PackageId, go_path};

/// Packages that have been read and are not yet in the graph, each with what it wants.
pub type Unplaced = FxHashMap<String, Result<(Box<Package>, Vec<Wanted>)>>;

#[derive(Default)]
struct Search {
    started: Mutex<FxHashSet<String>>,
    found: Mutex<Unplaced>,
}

impl Loader<'_> {
    /// Adds a package that no import path leads to, and loads what it imports.
    pub(super) fn add_package(&mut self, package: Package) -> PackageId {
        let wanted = self.wanted_by(&package);
        self.load_paths(wanted.iter().map(|wanted| wanted.path().to_owned()).collect());
        let id = self.graph.packages.push(package);
        self.connect(vec![(id, wanted)]);
        id
    }

    /// Loads these packages and all that they import.
    pub(super) fn load_paths(&mut self, mut paths: Vec<String>) {
        self.read_ahead(&paths);
        self.graph.packages.as_mut_vec().reserve(self.unplaced.len());
        let mut added = Vec::new();
        while !paths.is_empty() {
            paths.sort_unstable();
            let first = added.len();
            for path in paths {
                let Some(read) = self.unplaced.remove(&path) else { continue };
                let id = read.map(|(package, wanted)| {
                    let id = self.graph.packages.push(*package);
                    added.push((id, wanted));
                    id
                });
                self.by_path.insert(path, id);
            }
            let wanted = added[first..].iter().flat_map(|(_, wanted)| wanted).map(Wanted::path);
            let new: FxHashSet<_> = wanted.filter(|&it| self.unplaced.contains_key(it)).collect();
            paths = new.into_iter().map(str::to_owned).collect();
        }
        self.connect(added);
    }

    /// Reads these packages and all that they import, for a later [`load_paths`](Self::load_paths).
    pub(super) fn read_ahead<'p>(&mut self, paths: impl IntoIterator<Item = &'p String>) {
        let search = Search::default();
        rayon::in_place_scope(|scope| {
            paths.into_iter().for_each(|path| self.start_reading(scope, &search, path));
        });
        self.unplaced.extend(lock(&search.found).drain());
    }

    fn start_reading<'s>(&'s self, scope: &rayon::Scope<'s>, search: &'s Search, path: &str) {
        let is_known = self.by_path.contains_key(path) || self.unplaced.contains_key(path);
        let mut started = lock(&search.started);
        if is_known || started.contains(path) {
            return;
        }
        started.insert(path.to_owned());
        drop(started);
        let path = path.to_owned();
        scope.spawn(move |scope| {
            let package = self.check_import_path(&path).and_then(|()| self.read_package(&path));
            let read = package.map(|package| {
                let wanted = self.wanted_by(&package);
                wanted.iter().for_each(|it| self.start_reading(scope, search, it.path()));
                (Box::new(package), wanted)
            });
            lock(&search.found).insert(path, read);
        });
    }

    pub(super) fn read_package(&self, path: &str) -> Result<Package> {
        // The search for the package lists its directory, and that listing serves for reading it.
        let (list, found) =
            (|it: &Utf8Path| Folder::list(self.context, it, Group::Sources), Cell::new(None));
        let has_go_file = |directory: &Utf8Path| {
            list(directory).ok().filter(Folder::has_go_file).map(|it| found.set(Some(it))).is_some()
        };
        let provider = self.modules.provider(path, &has_go_file)?;
        let folder =
            found.take().filter(|folder| folder.path.as_str() == provider.directory.as_str());
        let folder = folder.map_or_else(|| list(&provider.directory), Ok)?;
        let mut tools = self.modules.tools();
        let mut package = Package {
            import_path: path.to_owned(),
            home: path.to_owned(),
            directory: gannet_host::system::slashed(provider.directory),
            module: provider.module,
            in_distribution: provider.in_distribution,
            workspace: provider.workspace,
            is_tool: tools.any(|tool| tool == path),
            ..Package::default()
        };
        package.read(self.context, folder)?;
        if let Some(go_path) = &self.modules.go_path {
            package.errors.extend(go_path::check_import_comments(go_path, &package));
        }
        Ok(package)
    }
}
