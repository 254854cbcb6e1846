//! Runs a vet tool on Gannet's export data, one process for each package.
//!
//! Analyses pass *facts* from a package to its importers, so the go command has the tool read every
//! package of a program. Of the analyses that tests get, only `printf` has facts, and only about
//! functions that end in `...any`. For those, Gannet has the tool read just the packages with such a
//! function. An importer gets their facts directly, as if it imported them.

mod run;

use std::sync::OnceLock;

use camino::Utf8PathBuf;
use gannet_base::{Arena, IndexSet};
use gannet_cache::Digest;
use gannet_host::process::query;
use gannet_host::{Context, Error, Result};
use gannet_load::{Graph, PackageId, Test};
use gannet_target::Release;

use super::export::Exports;
use super::order::in_import_order;
use crate::Session;

/// The analyses that tests get by default, and the one that Go 1.27 adds.
const FOR_TESTS: &str =
    "atomic bools buildtag directive errorsas ifaceassert nilfunc printf slog stringintconv tests";
const SINCE_1_27: &str = "stdversion";

/// What is to be looked for.
#[derive(Clone, Debug, Default)]
pub struct VetRequest {
    /// `-vettool`.
    pub tool: Option<Utf8PathBuf>,
    /// The tool's flags, if the user has chosen any.
    pub flags: Option<Vec<String>>,
    /// It comes before tests. Otherwise the tool is asked for JSON.
    pub is_for_tests: bool,
}

/// What the tool said of a package, where it ended well. In JSON, findings do not make it fail.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct VetReport {
    /// Its JSON.
    pub output: String,
    /// Whatever else it printed.
    pub printed: String,
}

/// The outcome for each package that was to be vetted, and for each other that has an error.
pub type Vetted = Vec<(PackageId, Result<VetReport>)>;

/// One package for which the tool has to run.
#[derive(Clone)]
struct Unit<'a> {
    /// Its tests, unless only its facts are wanted.
    test: Option<&'a Test>,
    /// The packages whose facts it needs.
    informants: IndexSet<PackageId>,
}

struct Vet<'a> {
    exports: &'a Exports<'a>,
    request: &'a VetRequest,
    /// The hash of a tool that is not the distribution's.
    tool: Option<Digest>,
    /// No analysis but `printf` needs facts.
    is_sparing: bool,
    units: Arena<PackageId, Option<Unit<'a>>>,
    /// The blob of the facts of each package that has any.
    facts: Arena<PackageId, OnceLock<Digest>>,
}

impl Session {
    /// Vets the packages that hold the files of `tests`.
    pub fn vet(&self, graph: &Graph, tests: &[&Test], request: &VetRequest) -> Result<Vetted> {
        let tool = request.tool.as_ref().map(|path| {
            let version = query(std::process::Command::new(path).arg("-V=full"))?;
            Ok(Digest::of(&(version, Digest::of_file(path).cannot("read", path)?)))
        });
        let tool = tool.transpose()?;
        let roots: Vec<_> = tests.iter().flat_map(|test| test.packages()).copied().collect();
        let imports = roots.iter().flat_map(|&id| &graph.packages[id].imports);
        let imports: Vec<_> = imports.map(|import| import.package).collect();
        let is_spared = |flag: &String| {
            FOR_TESTS
                .split(' ')
                .chain([SINCE_1_27])
                .any(|name| flag.strip_prefix('-') == Some(name))
        };
        let is_sparing = match &request.flags {
            _ if tool.is_some() => false,
            Some(flags) => !flags.is_empty() && flags.iter().all(is_spared),
            None => {
                request.is_for_tests && roots.iter().all(|&id| !graph.packages[id].in_distribution)
            }
        };
        let order = graph.dependencies(&roots);
        Exports::with(self, graph, &imports, |exports| {
            let units = Arena::filled(graph.packages.len(), None);
            let facts = graph.packages.ids().map(|_| OnceLock::new()).collect();
            let mut vet = Vet { exports, request, tool, is_sparing, units, facts };
            self.pool.install(|| vet.plan(tests, &order))?;
            vet.run_all(&order)
        })
    }
}

impl<'a> Vet<'a> {
    /// Finds the packages for which the tool has to run. `order` has each after its imports.
    fn plan(&mut self, tests: &[&'a Test], order: &[PackageId]) -> Result<()> {
        let packages = &self.exports.graph.packages;
        let is_described = |id| !packages[id].has_code() || self.exports.described(id).is_some();
        for &test in tests {
            for &id in test.packages().iter().filter(|&&id| packages[id].has_code()) {
                if packages[id].imports.iter().all(|import| is_described(import.package)) {
                    self.units[id] =
                        Some(Unit { test: Some(test), informants: Default::default() });
                }
            }
        }
        for &id in order.iter().rev() {
            let Some(Unit { test, .. }) = self.units[id] else { continue };
            let informants = self.informants(id)?;
            for &informant in &informants {
                self.units[informant]
                    .get_or_insert(Unit { test: None, informants: Default::default() });
            }
            self.units[id] = Some(Unit { test, informants });
        }
        Ok(())
    }

    fn informants(&self, id: PackageId) -> Result<IndexSet<PackageId>> {
        let exports = self.exports;
        let direct = || exports.imports_of(id).map(|(import, _)| import);
        let mut all: IndexSet<_> = direct().collect();
        if self.is_sparing {
            for import in direct() {
                let mentioned = exports.summary(import)?.packages.iter();
                all.extend(mentioned.filter_map(|&path| exports.find(import, path)));
            }
            all.retain(|&it| exports.described(it).is_some_and(|it| it.may_wrap_print()));
        }
        Ok(all)
    }

    fn run_all(&self, order: &[PackageId]) -> Result<Vetted> {
        let Exports { session, graph, .. } = *self.exports;
        let mut outcomes: Arena<PackageId, _> =
            graph.packages.ids().map(|_| OnceLock::new()).collect();
        if let Some(pool) = session.lookup_pool() {
            in_import_order(&pool, graph, order, |id| {
                let Some(unit) = &self.units[id] else { return true };
                self.remembered(id, unit).is_some_and(|report| outcomes[id].set(Ok(report)).is_ok())
            });
        }
        in_import_order(&session.pool, graph, order, |id| {
            if let Some(unit) = &self.units[id] {
                let run = || self.run(id, unit);
                outcomes[id].get_or_init(|| self.remembered(id, unit).map_or_else(run, Ok));
            }
            true
        });
        // The compiler has the better words for a mistake that both find.
        for (id, error) in self.exports.failures() {
            outcomes[id] = Err(error.clone()).into();
        }
        let mut vetted = Vetted::new();
        for &id in order {
            match outcomes[id].take() {
                Some(Err(Error::DamagedCache)) => return Err(Error::DamagedCache),
                Some(Ok(_)) if self.units[id].as_ref().is_some_and(|it| it.test.is_none()) => {}
                outcome => vetted.extend(outcome.map(|outcome| (id, outcome))),
            }
        }
        Ok(vetted)
    }

    /// The tool's flags for one package.
    fn flags(&self, id: PackageId) -> Vec<String> {
        let VetRequest { flags, is_for_tests, .. } = self.request;
        let Exports { session, graph, .. } = *self.exports;
        let package = &graph.packages[id];
        let is_test_data = package.home.split('/').any(|element| element == "testdata");
        let is_standard = package.in_distribution && !is_test_data && !self.is_sparing;
        let words = match (flags, is_for_tests) {
            (Some(flags), true) => return flags.clone(),
            (Some(flags), false) => return [&flags[..], &["-json".to_owned()]].concat(),
            // The distribution is held to all analyses that its code allows.
            (None, true) if is_standard => "unsafeptr=false unreachable=false".to_owned(),
            (None, false) if is_standard && self.tool.is_none() => "unsafeptr=false".to_owned(),
            (None, true) if session.toolchain.release() < Release::Go1_27 => FOR_TESTS.to_owned(),
            (None, true) => format!("{FOR_TESTS} {SINCE_1_27}"),
            (None, false) => "json".to_owned(),
        };
        words.split(' ').map(|word| format!("-{word}")).collect()
    }
}
