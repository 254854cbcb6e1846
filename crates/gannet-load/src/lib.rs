//! From patterns to a graph of packages.
//!
//! A mistake in one package is kept with that package, so that the others can still be built, and the
//! graph never has a cycle.

mod context;
mod edges;
mod embed;
mod flags;
mod folder;
mod go_path;
pub mod godebug;
mod instrument;
mod layers;
mod names;
mod package;
mod pattern;
mod profiles;
mod reading;
mod roots;
mod scan;
mod sources;
mod test_main;
mod variants;

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8PathBuf;
use gannet_base::Arena;
use gannet_host::{Error, Result, fail};
use gannet_modules::Modules;
use rustc_hash::FxHashMap;

pub use self::context::LoadContext;
pub use self::embed::Embedded;
pub use self::flags::PackageFlags;
pub use self::names::is_plain_operand;
pub use self::package::{Import, Package, PackageId, Variant, is_source_name};
pub use self::package::{Language, NAMED_FILES};
use self::pattern::Pattern;
pub use self::pattern::is_clean_import_pattern;
pub use self::profiles::{ProfileChoice, ProfileFile};
pub use self::scan::{Located, ScannedFile};
pub use self::test_main::quote;
pub use self::variants::Test;
use crate::godebug::Setting;
use crate::reading::Unplaced;

/// Packages and the imports between them.
#[derive(Default)]
pub struct Graph {
    /// Every package that was loaded.
    pub packages: Arena<PackageId, Package>,
    /// The packages that the patterns name.
    pub roots: Vec<PackageId>,
    /// The tests of each root, if they were asked for.
    pub tests: Vec<Test>,
    /// The files that describe the main modules.
    pub module_files: Vec<Utf8PathBuf>,
    /// The language version and `godebug` settings of the main module or workspace.
    pub debug_defaults: Option<(u32, Vec<Setting>)>,
    /// It was loaded in GOPATH mode.
    pub is_of_go_path: bool,
}

impl Graph {
    /// Loads the packages that `patterns` name and all that they import, with their tests if asked.
    /// It works on the thread pool that it is called in.
    pub fn load(
        context: &LoadContext<'_>,
        modules: &Modules<'_>,
        patterns: &[String],
        with_tests: bool,
    ) -> Result<Self> {
        let graph = Loader::new(context, modules).run(patterns, with_tests);
        context.cache.store_shelves().and(graph)
    }

    /// Refuses a package that has only tests, unless it is merely among those of a wildcard.
    pub fn require_sources(&self) -> Result<()> {
        let mut named = self.roots.iter().map(|&id| &self.packages[id]);
        match named.find(|it| it.is_named_exactly && it.go_files.is_empty() && it.errors.is_empty())
        {
            Some(package) => fail!("{} holds only tests", package.directory),
            None => Ok(()),
        }
    }

    /// `roots` and all that they import, each after its own imports.
    pub fn dependencies(&self, roots: &[PackageId]) -> Vec<PackageId> {
        let mut order = Vec::new();
        let mut seen = vec![false; self.packages.len()];
        let mut is_new = |id: PackageId| !std::mem::replace(&mut seen[id.index()], true);
        for &root in roots {
            let mut stack = Vec::from_iter(is_new(root).then_some((root, 0)));
            while let Some((id, next)) = stack.pop() {
                let Some(import) = self.packages[id].imports.get(next) else {
                    order.push(id);
                    continue;
                };
                stack.push((id, next + 1));
                stack.extend(is_new(import.package).then_some((import.package, 0)));
            }
        }
        order
    }
}

struct Loader<'a> {
    context: &'a LoadContext<'a>,
    modules: &'a Modules<'a>,
    graph: Graph,
    by_path: FxHashMap<String, Result<PackageId>>,
    unplaced: Unplaced,
    /// The test files among those named on the command line.
    named_tests: Vec<Arc<ScannedFile>>,
}

impl<'a> Loader<'a> {
    fn new(context: &'a LoadContext<'a>, modules: &'a Modules<'a>) -> Self {
        let governing = modules.governing.as_ref();
        let debug_defaults = governing.map(|file| (file.language(), file.godebug.clone()));
        let is_of_go_path = modules.go_path.is_some();
        let graph = Graph {
            module_files: modules.sources.clone(),
            debug_defaults: debug_defaults
                .or(is_of_go_path.then_some((godebug::UNSTATED_DEFAULTS, Vec::new()))),
            is_of_go_path,
            ..Graph::default()
        };
        let (by_path, unplaced, named_tests) = Default::default();
        Self { context, modules, graph, by_path, unplaced, named_tests }
    }

    fn run(mut self, patterns: &[String], with_tests: bool) -> Result<Graph> {
        self.modules
            .governing
            .iter()
            .try_for_each(|it| godebug::check(self.context, &it.godebug))?;
        self.graph.roots = self.add_roots(patterns, with_tests || self.context.keeps_going)?;
        for &root in &self.graph.roots {
            self.graph.packages[root].is_named = true;
        }
        edges::break_cycles(&mut self.graph);
        self.choose_instruments(&self.graph.roots.clone(), with_tests)?;
        if with_tests {
            for root in self.graph.roots.clone() {
                self.add_test(root)?;
            }
            edges::break_cycles(&mut self.graph);
            let variants = self.graph.tests.iter().flat_map(|test| test.variants.clone());
            self.choose_instruments(&Vec::from_iter(variants), true)?;
        }
        self.warn_of_idle_patterns();
        names::check_import_paths(&mut self.graph);
        let is_decisive = |error: &&Error| match error {
            Error::NeedsGo(_) => !self.modules.is_last_attempt,
            other => matches!(other, Error::Unsupported(_)),
        };
        let mut errors = self.graph.packages.as_slice().iter().flat_map(|package| &package.errors);
        errors.find(is_decisive).cloned().map_or(Ok(()), Err)?;
        let packages = self.accountable().into_iter().map(|id| &self.graph.packages[id]);
        let mut needed = BTreeMap::new();
        needed.extend(packages.filter_map(|it| it.module.as_deref()).map(|it| (&it.id.path, it)));
        self.modules.check_tidy(needed.into_values())?;
        Ok(self.graph)
    }

    /// The packages whose modules `go.mod` must list: from Go 1.17 those that are named and all
    /// that the main module reaches, and before that just those that it imports itself.
    fn accountable(&self) -> Vec<PackageId> {
        let Graph { packages, roots, .. } = &self.graph;
        let is_own = |&id: &PackageId| Pattern::Work.covers(&packages[id]);
        let own: Vec<_> = packages.ids().filter(is_own).collect();
        let imports = |id: PackageId| packages[id].imports.iter().map(|import| import.package);
        if self.modules.language() < 17 {
            return own.into_iter().flat_map(imports).collect();
        }
        let of_files = roots.iter().filter(|&&id| packages[id].import_path == NAMED_FILES);
        let named = roots.iter().copied().chain(of_files.flat_map(|&id| imports(id)));
        named.chain(self.graph.dependencies(&own)).collect()
    }

    fn test_files(&mut self, id: PackageId) -> Result<Vec<Arc<ScannedFile>>> {
        let package = &mut self.graph.packages[id];
        if package.import_path == NAMED_FILES {
            return Ok(self.named_tests.clone());
        } else if package.directory.as_str().is_empty() {
            return Ok(Vec::new());
        }
        package.read_tests(self.context)
    }
}
