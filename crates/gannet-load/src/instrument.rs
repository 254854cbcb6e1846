//! Chooses the packages that get coverage counters, and those that guide the fuzzer.

use gannet_host::{Event, Result};
use gannet_target::instrument::CounterMode;
use gannet_target::runtime::is_runtime_package;

use crate::pattern::Pattern;
use crate::{Import, Loader, Package, PackageId, Variant};

impl Loader<'_> {
    /// Marks the chosen packages among `roots` and all that they import.
    pub(super) fn choose_instruments(&mut self, roots: &[PackageId], is_test: bool) -> Result<()> {
        let count = self.graph.packages.len();
        self.mark_chosen(roots, is_test)?;
        // A pattern may also match the packages that a program needs for writing its counters.
        if !is_test && self.graph.packages.len() > count {
            self.mark_chosen(roots, is_test)?;
        }
        Ok(())
    }

    fn mark_chosen(&mut self, roots: &[PackageId], is_test: bool) -> Result<()> {
        let (patterns, mode) = (self.coverage_patterns(), self.context.coverage);
        for id in self.graph.dependencies(roots) {
            let package = &mut self.graph.packages[id];
            package.is_fuzzed = self.context.fuzz;
            let Some(mode) = mode.filter(|_| package.coverage.is_none()) else { continue };
            let is_chosen = match &patterns[..] {
                [] => package.is_named || !is_test && Pattern::Work.covers(package),
                patterns => patterns.iter().any(|pattern| pattern.covers(package)),
            };
            if let Some(mode) = mode_of(package, mode, is_chosen, self.context.race) {
                self.cover(id, mode)?;
            }
        }
        Ok(())
    }

    pub(super) fn warn_of_idle_patterns(&self) {
        let texts = self.context.covered_packages;
        for (pattern, text) in self.coverage_patterns().iter().zip(texts) {
            if !self.graph.packages.as_slice().iter().any(|package| pattern.covers(package)) {
                let warning = format!("warning: -coverpkg={text} matches no package of this build");
                self.context.reporter.report(Event::Notice(&warning));
            }
        }
    }

    fn coverage_patterns(&self) -> Vec<Pattern> {
        let texts = self.context.covered_packages.iter();
        texts.map(|text| Pattern::parse(text, self.context.directory)).collect()
    }

    /// Adds the imports that the `cover` tool writes into the source.
    fn cover(&mut self, id: PackageId, mode: CounterMode) -> Result<()> {
        self.graph.packages[id].coverage = Some(mode);
        let is_main = self.graph.packages[id].name == "main";
        for (path, is_needed) in
            [("sync/atomic", mode == CounterMode::Atomic), ("runtime/coverage", is_main)]
        {
            if is_needed && self.graph.packages[id].imports.iter().all(|it| it.written != path) {
                self.load_paths(vec![path.to_owned()]);
                let import =
                    Import { written: path.to_owned(), package: self.by_path[path].clone()? };
                self.graph.packages[id].imports.push(import);
            }
        }
        Ok(())
    }
}

fn mode_of(
    package: &Package,
    mode: CounterMode,
    is_chosen: bool,
    race: bool,
) -> Option<CounterMode> {
    let path = package.import_path.as_str();
    let has_sources = package.has_code() && package.covered_files().next().is_some();
    let does_the_counting = mode == CounterMode::Atomic
        && package.in_distribution
        && matches!(path, "sync/atomic" | "internal/runtime/atomic");
    match package.variant {
        Variant::ExternalTests | Variant::TestMain => None,
        _ if !has_sources || does_the_counting => None,
        // Atomic counters call the race detector, which the runtime has yet to start.
        _ if is_chosen && race && is_runtime_package(path) => Some(CounterMode::RegisterOnly),
        _ if is_chosen => Some(mode),
        // A program is what writes out the counters of the others.
        _ => package.is_program().then_some(CounterMode::RegisterOnly),
    }
}
