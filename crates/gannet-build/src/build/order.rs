//! Does some work for each package of a graph, in parallel, and for each after its imports.

use std::sync::atomic::{AtomicUsize, Ordering};

use gannet_base::Arena;
use gannet_load::{Graph, PackageId};

/// `packages` holds all that they import. If `work` gives false for a package, or that package
/// could not be loaded, its importers are left out.
pub fn in_import_order(
    pool: &rayon::ThreadPool,
    graph: &Graph,
    packages: &[PackageId],
    work: impl Fn(PackageId) -> bool + Sync,
) {
    let mut importers = Arena::filled(graph.packages.len(), Vec::new());
    for &id in packages {
        graph.packages[id].imports.iter().for_each(|import| importers[import.package].push(id));
    }
    let awaited = |id| graph.packages[id].imports.len() + graph.packages[id].errors.len();
    let waiting = graph.packages.ids().map(|id| AtomicUsize::new(awaited(id))).collect();
    let walk = Walk { importers, waiting, work: &work };
    let first = packages.iter().filter(|&&id| awaited(id) == 0);
    pool.scope(|scope| first.for_each(|&id| walk.start(scope, id)));
}

struct Walk<'a> {
    importers: Arena<PackageId, Vec<PackageId>>,
    /// How many imports each package still waits for.
    waiting: Arena<PackageId, AtomicUsize>,
    work: &'a (dyn Fn(PackageId) -> bool + Sync),
}

impl Walk<'_> {
    fn start<'s>(&'s self, scope: &rayon::Scope<'s>, id: PackageId) {
        scope.spawn(move |scope| {
            let importers = if (self.work)(id) { &self.importers[id][..] } else { &[] };
            for &importer in importers {
                if self.waiting[importer].fetch_sub(1, Ordering::AcqRel) == 1 {
                    self.start(scope, importer);
                }
            }
        });
    }
}
