//! Brings a graph of packages up to date, in one process and on one pool of threads.
//!
//! Each package takes two steps. It is *declared* as soon as its imports are declared, and it is
//! *finished* once it is declared and its imports are finished. Finishing goes first when both
//! kinds are ready, since it frees a package's typed tree, and then the longest chain of importers.

mod assemble;
mod cgo;
mod cgo_allowed;
mod cgo_flags;
mod cgo_inputs;
mod compile;
mod cover;
mod export;
mod imports;
mod includes;
mod info;
mod libraries;
mod link;
mod nodes;
mod order;
mod output;
mod reads;
mod reuse;
mod sharing;
mod vcs;
mod vcs_version;
mod vet;

use std::collections::BinaryHeap;
use std::sync::Mutex;

use gannet_base::Arena;
use gannet_host::process::lock;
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
pub use self::output::is_build_output;
use self::reuse::{Artifacts, Trust};
pub use self::sharing::LOOKUPS;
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
        let nodes = Nodes::new(session, graph, goal, trust);
        let schedule = Schedule::new(graph, &order);
        let ready = lock(&schedule.queue).ready.len();
        session.pool.scope(|scope| schedule.spawn(scope, &nodes, ready));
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

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Declare,
    Finish,
}

struct Schedule {
    importers: Arena<PackageId, Vec<PackageId>>,
    /// The length of the longest chain of importers.
    heights: Arena<PackageId, u32>,
    queue: Mutex<Queue>,
}

struct Queue {
    ready: BinaryHeap<(Step, u32, PackageId)>,
    /// How many steps each of a package's two steps still waits for.
    waiting: Arena<PackageId, [usize; 2]>,
}

impl Schedule {
    fn new(graph: &Graph, order: &[PackageId]) -> Self {
        let count = graph.packages.len();
        let mut importers = Arena::filled(count, Vec::new());
        let mut heights = Arena::filled(count, 0);
        let mut queue = Queue { ready: BinaryHeap::new(), waiting: Arena::filled(count, [0; 2]) };
        for &id in order.iter().rev() {
            let package = &graph.packages[id];
            for import in &package.imports {
                importers[import.package].push(id);
                heights[import.package] = u32::max(heights[import.package], heights[id] + 1);
            }
            // A package that failed to load waits for ever, and so do its importers.
            let imports = package.imports.len() + package.errors.len();
            queue.waiting[id] = [imports, imports + 1];
            queue.ready.extend((imports == 0).then_some((Step::Declare, heights[id], id)));
        }
        Self { importers, heights, queue: Mutex::new(queue) }
    }

    /// Starts `count` jobs. Each takes whichever step is most urgent when it gets a thread.
    fn spawn<'s>(&'s self, scope: &rayon::Scope<'s>, nodes: &'s Nodes<'_>, count: usize) {
        for _ in 0..count {
            scope.spawn(move |scope| {
                let (step, _, id) = lock(&self.queue).ready.pop().expect("each job has a step");
                let succeeded = match step {
                    Step::Declare => nodes.declare(id),
                    Step::Finish => nodes.finish(id),
                };
                if succeeded {
                    self.spawn(scope, nodes, self.release(step, id));
                }
            });
        }
    }

    /// Notes that a step is done, and gives the number of steps that this makes ready.
    fn release(&self, step: Step, id: PackageId) -> usize {
        let mut queue = lock(&self.queue);
        let before = queue.ready.len();
        let own = (step == Step::Declare).then_some((Step::Finish, id));
        for (step, id) in self.importers[id].iter().map(|&importer| (step, importer)).chain(own) {
            queue.waiting[id][step as usize] -= 1;
            if queue.waiting[id][step as usize] == 0 {
                queue.ready.push((step, self.heights[id], id));
            }
        }
        queue.ready.len() - before
    }
}
