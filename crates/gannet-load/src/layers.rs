//! The imports of a graph as their source writes them, for checking against layering rules.

use camino::Utf8Path;
use rustc_hash::FxHashSet;

use crate::{Graph, NAMED_FILES, Package};

impl Graph {
    /// The loaded packages of the main modules, in order of their paths. If no root is in one, the
    /// modules of the roots take their place, and the distribution counts as a module.
    pub fn layered_packages(&self) -> Vec<gannet_layers::Package> {
        let roots = || self.roots.iter().map(|&root| &self.packages[root]);
        let is_main = |package: &Package| package.module.as_ref().is_some_and(|it| it.is_main());
        let is_about_main = roots().any(|root| is_main(root) || root.import_path == NAMED_FILES);
        let modules: FxHashSet<_> = roots().map(module_directory).collect();
        let own = self.packages.as_slice().iter().filter(|package| match is_about_main {
            true => is_main(package) || package.import_path == NAMED_FILES,
            false => modules.contains(&module_directory(package)),
        });
        let mut packages: Vec<_> = own.map(layered).collect();
        packages.sort_by(|a, b| a.path.cmp(&b.path));
        packages
    }

    /// The directory of the main module that holds `directory`, or else of the workspace.
    pub fn module_root(&self, directory: &Utf8Path) -> Option<&Utf8Path> {
        let roots = self.module_files.iter().filter_map(|file| file.parent());
        roots.filter(|root| directory.starts_with(root)).max_by_key(|root| root.as_str().len())
    }
}

fn module_directory(package: &Package) -> Option<&Utf8Path> {
    package.module.as_ref().map(|module| module.directory.as_path())
}

/// Takes imports from the files and not from the graph, which leaves out those that close a cycle.
fn layered(package: &Package) -> gannet_layers::Package {
    let imports = package.go_files.iter().flat_map(|file| {
        file.imports.iter().map(|import| (import.text.clone(), package.location(file, import)))
    });
    let path = if package.home.is_empty() { &package.import_path } else { &package.home };
    let vendored = ["vendor/", "cmd/vendor/"].iter().find_map(|it| path.strip_prefix(it));
    gannet_layers::Package {
        path: vendored.filter(|_| package.in_distribution).unwrap_or(path).to_owned(),
        is_checked: package.is_named,
        imports: imports.collect(),
    }
}
