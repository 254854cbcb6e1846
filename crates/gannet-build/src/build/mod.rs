//! Brings a graph of packages up to date, in one process and on one pool of threads.
//!
//! | Module | Its job |
//! |---|---|
//! | `tasks` | Which step of which package runs when |
//! | `nodes` | The two steps, and what each leaves for others |
//! | `reuse`, `reads`, `reason` | Whether a step needs the compiler, and why |
//! | `recent` | The outcomes of a whole build, in one record |
//! | `records` | Which packages keep the results of their functions |
//! | `compile`, `generate` | The compiler's two steps, with the tools around them |

mod assemble;
mod cgo;
mod cgo_allowed;
mod cgo_flags;
mod cgo_inputs;
mod compile;
mod cover;
mod export;
mod generate;
mod imports;
mod includes;
mod info;
mod libraries;
mod link;
mod linkers;
mod nodes;
mod order;
mod output;
mod reads;
mod reason;
mod recent;
mod records;
mod reuse;
mod sharing;
mod tasks;
mod vcs;
mod vcs_version;
mod vet;

use gannet_base::Arena;
use gannet_cache::Digest;
use gannet_host::{Error, Event};
use gannet_load::{Graph, PackageId};

pub(crate) use self::compile::guarded;
use self::cover::Covered;
pub(crate) use self::cover::parse_coverage;
pub use self::export::ExportFile;
pub(crate) use self::export::newest_format;
pub use self::libraries::Library;
pub use self::link::{Destination, Linked, Program, Purpose};
use self::nodes::Nodes;
pub(crate) use self::output::install;
pub use self::output::is_build_output;
use self::recent::Recent;
use self::reuse::{Artifacts, Trust};
pub use self::sharing::LOOKUPS;
use self::tasks::TaskGraph;
pub(crate) use self::vcs::Checkout;
pub use self::vet::{VetReport, VetRequest, Vetted};
use crate::Session;

/// How far to take each package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Goal {
    /// Find its errors.
    Check,
    /// Write its archive.
    Compile,
}

/// The outcome for each package of a graph.
pub struct Build<'a> {
    session: &'a Session,
    graph: &'a Graph,
    /// The packages that were asked for, each after its imports.
    order: Vec<PackageId>,
    /// Nothing for a package that was given up because an import failed.
    outcomes: Arena<PackageId, Option<Result<Artifacts, Error>>>,
}

impl<'a> Build<'a> {
    /// Builds `roots` and all that they import, going on past failures where it can.
    pub fn run(session: &'a Session, graph: &'a Graph, roots: &[PackageId], goal: Goal) -> Self {
        let trust = if session.settings.rebuild_all { Trust::Nothing } else { Trust::Records };
        sharing::look_ahead(session, graph, roots, goal);
        let build = Self::attempt(session, graph, roots, goal, trust);
        if build.failures().any(|(_, error)| matches!(error, Error::DamagedCache)) {
            return Self::repair(session, graph, roots, goal);
        }
        build
    }

    /// Builds again after a blob was lost, in such a way that none can be lost a second time.
    fn repair(session: &'a Session, graph: &'a Graph, roots: &[PackageId], goal: Goal) -> Self {
        session.cache.copy_all_blobs();
        Self::attempt(session, graph, roots, goal, Trust::VerifiedBlobs)
    }

    fn attempt(
        session: &'a Session,
        graph: &'a Graph,
        roots: &[PackageId],
        goal: Goal,
        trust: Trust,
    ) -> Self {
        let order = graph.dependencies(roots);
        session.report(Event::Planned(order.len()));
        let (mut nodes, cache) = (Nodes::new(session, graph, goal, trust), &session.cache);
        let key = Digest::of(&Vec::from_iter(roots.iter().map(|&id| nodes.job(id).identity())));
        if trust == Trust::Records {
            nodes.recent = Recent::read(cache, key);
        }
        TaskGraph::new(graph, &order).run(&session.pool, &|task| nodes.run(task));
        if trust != Trust::Records {
            cache.forget_recent();
        }
        nodes.recent.renew(cache, key, &nodes.exact_records());
        session.report(Event::Done);
        Self { session, graph, order, outcomes: nodes.into_outcomes() }
    }

    /// A file that describes the coverage counters of a package. It is empty if there are none.
    pub fn coverage_description(&self, id: PackageId) -> Result<Vec<u8>, Error> {
        let covered = Covered::of(self.session, &self.graph.packages[id])?;
        Ok(covered.map(|covered| covered.description).unwrap_or_default())
    }

    /// Each error with its package, in an order that does not depend on timing.
    pub fn failures(&self) -> impl Iterator<Item = (PackageId, &Error)> {
        self.order.iter().flat_map(|&id| {
            let failure = self.outcomes[id].as_ref().and_then(|outcome| outcome.as_ref().err());
            self.graph.packages[id].errors.iter().chain(failure).map(move |error| (id, error))
        })
    }

    /// The first package that failed, among `root` and all that it imports.
    pub fn first_failure(&self, root: PackageId) -> Option<PackageId> {
        let has_failed = |&id: &PackageId| matches!(self.outcomes[id], Some(Err(_)));
        self.graph.dependencies(&[root]).into_iter().find(has_failed)
    }

    /// What the compiler and the tools printed for each package that was built.
    pub fn listings(&self) -> impl Iterator<Item = (PackageId, &str)> {
        let all =
            self.order.iter().filter_map(|&id| Some((id, self.artifacts(id)?.listing.as_str())));
        all.filter(|(_, listing)| !listing.is_empty())
    }

    /// The answers of a package to the [question](crate::Settings::question).
    pub fn explanations(&self, id: PackageId) -> &[crate::Explanation] {
        self.artifacts(id).map_or(&[], |artifacts| &artifacts.explanations)
    }

    /// Whether a package, and so all that it imports, was built.
    pub fn is_built(&self, id: PackageId) -> bool {
        self.artifacts(id).is_some()
    }

    fn artifacts(&self, id: PackageId) -> Option<&Artifacts> {
        self.outcomes[id].as_ref()?.as_ref().ok()
    }
}
