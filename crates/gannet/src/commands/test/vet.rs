//! The vet step of `test`. It runs beside the build, and a package's tests wait for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use gannet_build::{Error, Graph, PackageId, Result, Session, Test, VetRequest, Vetted};

use crate::failure::last_panic;

/// What vet says, once it has ended.
#[derive(Default)]
pub struct Verdicts {
    vetted: OnceLock<Result<Vetted>>,
}

impl Verdicts {
    /// Vets the packages of `tests`, unless there is no `request`.
    pub fn reach(
        &self,
        session: &Session,
        graph: &Graph,
        tests: &[&Test],
        request: Option<VetRequest>,
    ) {
        let vet = || request.map_or(Ok(Vec::new()), |it| session.vet(graph, tests, &it));
        let mut vetted = catch_unwind(AssertUnwindSafe(vet)).unwrap_or_else(|_| Err(last_panic()));
        vetted.iter_mut().for_each(|all| all.retain(|(_, outcome)| outcome.is_err()));
        _ = self.vetted.set(vetted);
    }

    /// Waits for vet, and gives what it holds against `test`: its findings there, or else what kept
    /// it from reading an import.
    pub fn against(&self, graph: &Graph, test: &Test) -> Result<Vec<(PackageId, &Error)>> {
        let vetted = self.vetted.wait().as_ref().map_err(Error::clone)?;
        if vetted.is_empty() {
            return Ok(Vec::new());
        }
        let imports = graph.dependencies(test.packages());
        let is_others = |id| graph.tests.iter().any(|it| it.packages().contains(&id));
        let errors = vetted.iter().filter_map(|(id, outcome)| Some((*id, outcome.as_ref().err()?)));
        let counts = |&(id, error): &(PackageId, &Error)| {
            let is_finding = || matches!(error, Error::Tool(_)) && is_others(id);
            test.packages().contains(&id) || imports.contains(&id) && !is_finding()
        };
        Ok(errors.filter(counts).collect())
    }
}
