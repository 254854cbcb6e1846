//! The tasks of a build, and the order in which they run.
//!
//! Each package takes two steps. It is *declared* as soon as its imports are declared, and it is
//! *finished* once it is declared and its imports are finished. Finishing goes first when both
//! kinds are ready, since it frees a package's typed tree, and then the longest chain of importers.

use std::collections::BinaryHeap;
use std::sync::Mutex;

use gannet_base::Arena;
use gannet_host::process::lock;
use gannet_load::{Graph, PackageId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// Makes a package's declarations available.
    Declare,
    /// Makes its code and archive available.
    Finish,
}

/// The key of a task.
#[derive(Clone, Copy)]
pub struct Task {
    pub step: Step,
    pub package: PackageId,
}

/// Does a task, and gives whether that worked. If not, those that wait for it never run.
pub type Work<'a> = dyn Fn(Task) -> bool + Sync + 'a;

pub struct TaskGraph {
    importers: Arena<PackageId, Vec<PackageId>>,
    /// The length of the longest chain of importers.
    heights: Arena<PackageId, u32>,
    queue: Mutex<Queue>,
}

struct Queue {
    ready: BinaryHeap<(Step, u32, PackageId)>,
    /// How many tasks each of a package's two steps still waits for.
    waiting: Arena<PackageId, [usize; 2]>,
}

impl TaskGraph {
    /// The tasks of the packages in `order`, where each comes after its imports.
    pub fn new(graph: &Graph, order: &[PackageId]) -> Self {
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

    /// Does every task that can be done.
    pub fn run(&self, pool: &rayon::ThreadPool, work: &Work<'_>) {
        let ready = lock(&self.queue).ready.len();
        pool.scope(|scope| self.spawn(scope, work, ready));
    }

    /// Starts `count` jobs. Each takes whichever task is most urgent when it gets a thread.
    fn spawn<'s>(&'s self, scope: &rayon::Scope<'s>, work: &'s Work<'_>, count: usize) {
        for _ in 0..count {
            scope.spawn(move |scope| {
                let (step, _, package) = lock(&self.queue).ready.pop().expect("a task is ready");
                let task = Task { step, package };
                if work(task) {
                    self.spawn(scope, work, self.release(task));
                }
            });
        }
    }

    /// The tasks that wait for `task`.
    fn dependents(&self, Task { step, package }: Task) -> impl Iterator<Item = Task> {
        let own = (step == Step::Declare).then_some(Task { step: Step::Finish, package });
        self.importers[package].iter().map(move |&package| Task { step, package }).chain(own)
    }

    /// Notes that a task is done, and gives the number of tasks that this makes ready.
    fn release(&self, done: Task) -> usize {
        let mut queue = lock(&self.queue);
        let before = queue.ready.len();
        for Task { step, package } in self.dependents(done) {
            queue.waiting[package][step as usize] -= 1;
            if queue.waiting[package][step as usize] == 0 {
                queue.ready.push((step, self.heights[package], package));
            }
        }
        queue.ready.len() - before
    }
}
