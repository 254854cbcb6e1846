//! The state of each package during a build, and the two steps that bring one up to date.

use std::sync::{Mutex, OnceLock};

use gannet_base::Arena;
use gannet_cache::{Digest, Reach};
use gannet_compile::Instances;
use gannet_host::process::lock;
use gannet_host::{Error, Event, Result};
use gannet_load::{Graph, Package, PackageId, ScannedFile};

use super::Goal;
use super::compile::{Front, guarded};
use super::imports::AllImports;
use super::reads::{Table, View};
use super::reason::{Inputs, Reason};
use super::recent::Recent;
use super::reuse::{Artifacts, History, Trust};
use super::tasks::{Step, Task};
use crate::Session;

/// A package between its two steps.
enum Pending {
    /// Its declarations are as before. Its code may be too.
    Unchanged(Box<History>),
    Checked(Box<Front>),
}

struct Finished {
    artifacts: Artifacts,
    code: Table,
    /// The hash of its interface and, through theirs, of the interfaces of all that it imports.
    closure: Digest,
}

#[derive(Default)]
pub struct Node {
    pub declarations: OnceLock<Table>,
    pending: Mutex<Option<(Inputs, Pending)>>,
    finished: OnceLock<Finished>,
    error: OnceLock<Error>,
    /// The key of its record that needs no further checking.
    pub exact_key: OnceLock<Digest>,
    /// The hash of the inputs of its C.
    pub cgo: OnceLock<Digest>,
    /// What its assembly includes beside its own files.
    pub included: OnceLock<Vec<ScannedFile>>,
}

/// The state of every package during one build.
pub struct Nodes<'a> {
    session: &'a Session,
    pub graph: &'a Graph,
    pub goal: Goal,
    pub trust: Trust,
    pub instances: Instances,
    pub recent: Recent,
    imports: AllImports<'a>,
    nodes: Arena<PackageId, Node>,
}

impl<'a> Nodes<'a> {
    pub fn new(session: &'a Session, graph: &'a Graph, goal: Goal, trust: Trust) -> Self {
        let nodes = graph.packages.ids().map(|_| Node::default()).collect();
        Self {
            session,
            graph,
            goal,
            trust,
            instances: Instances::default(),
            recent: Recent::default(),
            imports: AllImports::new(graph),
            nodes,
        }
    }

    /// Does a task, and gives whether that worked.
    pub fn run(&self, Task { step, package: id }: Task) -> bool {
        match step {
            Step::Declare => self.step(id, |job| job.declare()),
            Step::Finish => {
                let pending = lock(&self.nodes[id].pending).take();
                pending.is_none_or(|(inputs, it)| self.step(id, |job| job.finish(inputs, it)))
            }
        }
    }

    fn step(&self, id: PackageId, work: impl FnOnce(&Job<'_>) -> Result<()>) -> bool {
        let (package, node) = (&self.graph.packages[id], &self.nodes[id]);
        let Err(error) = work(&Job { all: self, session: self.session, id, package, node }) else {
            return true;
        };
        self.session.report(Event::Finished);
        _ = node.error.set(error);
        false
    }

    /// Finishes a package if the cache has it exactly as it is. Gives whether it had.
    pub fn look_up(&self, id: PackageId) -> bool {
        let job = self.job(id);
        let found = match job.package.has_code() {
            true => job.inputs().ok().and_then(|inputs| job.exact_match(&inputs)),
            false => Some(Artifacts::default()),
        };
        found.map(|artifacts| job.publish(artifacts, None)).is_some()
    }

    pub fn job(&self, id: PackageId) -> Job<'_> {
        let (package, node) = (&self.graph.packages[id], &self.nodes[id]);
        Job { all: self, session: self.session, id, package, node }
    }

    /// The packages that are finished, by their exact keys.
    pub fn exact_records(&self) -> Vec<(Digest, &Artifacts)> {
        let nodes = self.nodes.as_slice().iter();
        nodes.filter_map(|it| Some((*it.exact_key.get()?, &it.finished.get()?.artifacts))).collect()
    }

    pub fn into_outcomes(mut self) -> Arena<PackageId, Option<Result<Artifacts>>> {
        let outcome = |node: Node| {
            let artifacts = node.finished.into_inner().map(|finished| Ok(finished.artifacts));
            node.error.into_inner().map(Err).or(artifacts)
        };
        self.nodes.as_mut_vec().drain(..).map(outcome).collect()
    }
}

/// One step of one package.
pub struct Job<'a> {
    pub all: &'a Nodes<'a>,
    pub session: &'a Session,
    pub id: PackageId,
    pub package: &'a Package,
    pub node: &'a Node,
}

impl Job<'_> {
    fn declare(&self) -> Result<()> {
        if !self.package.has_code() {
            self.publish(Artifacts::default(), None);
            return Ok(());
        }
        let inputs = self.inputs()?;
        if let Some(artifacts) = self.exact_match(&inputs) {
            self.publish(artifacts, None);
            return Ok(());
        }
        let pending = match self.history() {
            Err(reason) => self.check_and_declare(reason, None)?,
            Ok(history) => match self.reason_to_check(&history, &inputs)? {
                Some(reason) => self.check_and_declare(reason, Some(&history))?,
                None => {
                    _ = self.node.declarations.set(Table::cached(history.artifacts.declarations));
                    Pending::Unchanged(Box::new(history))
                }
            },
        };
        if self.all.goal == Goal::Check {
            return self.complete(inputs, pending);
        }
        *lock(&self.node.pending) = Some((inputs, pending));
        Ok(())
    }

    fn check_and_declare(&self, reason: Reason, history: Option<&History>) -> Result<Pending> {
        let front = self.check(reason, history)?;
        let table = guarded(|| Ok(front.checked.declarations()))?;
        let earlier = history.map(|history| history.artifacts.declarations);
        _ = self.node.declarations.set(Table::store(&self.session.cache, table, earlier)?);
        Ok(Pending::Checked(Box::new(front)))
    }

    fn finish(&self, inputs: Inputs, pending: Pending) -> Result<()> {
        if let Some(artifacts) = self.exact_match(&inputs) {
            self.publish(artifacts, None);
            return Ok(());
        }
        self.complete(inputs, pending)
    }

    /// Finishes a package that the cache does not have exactly as it is.
    fn complete(&self, inputs: Inputs, pending: Pending) -> Result<()> {
        let key = self.exact_key(&inputs).expect("the imports are finished");
        let (artifacts, code) = match pending {
            Pending::Checked(front) => self.generate(inputs, *front)?,
            Pending::Unchanged(mut history) => match self.reuse(&mut history)? {
                Ok(artifacts) => (artifacts, None),
                Err(reason) => self.generate(inputs, self.check(reason, Some(&history))?)?,
            },
        };
        self.session.cache.put(key, Reach::Shared, &artifacts)?;
        self.publish(artifacts, code);
        Ok(())
    }

    fn publish(&self, artifacts: Artifacts, code: Option<Table>) {
        let Artifacts { declarations, code: digest, .. } = artifacts;
        let closure =
            Digest::of(&(self.package.symbol_path(), declarations, digest, self.closures()));
        _ = self.node.declarations.set(Table::cached(declarations));
        let code = code.unwrap_or_else(|| Table::cached(digest));
        _ = self.node.finished.set(Finished { artifacts, code, closure });
        self.session.report(Event::Finished);
    }

    /// The closure hashes of the imports, once they are all finished.
    pub(super) fn closures(&self) -> Option<Vec<Digest>> {
        let imports = self.package.imports.iter();
        imports.map(|import| Some(self.all.nodes[import.package].finished.get()?.closure)).collect()
    }

    pub(super) fn view(&self, with_code: bool) -> View<'_> {
        View::new(&self.session.cache, move |path| {
            let Some(id) = self.all.imports.find(self.id, path) else { return [None; 2] };
            let node = &self.all.nodes[id];
            let code = node.finished.get().filter(|_| with_code).map(|finished| &finished.code);
            [node.declarations.get(), code]
        })
    }
}
