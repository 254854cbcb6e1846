//! Finds the package that an import path means among all that a package imports, directly or not.
//!
//! Listing those for each package would take time in the square of the graph's size. So each has a
//! set of bits, which is the union of its imports' sets and is made when it is first needed.

use std::sync::OnceLock;

use gannet_base::{Arena, Name};
use gannet_load::{Graph, PackageId};
use rustc_hash::FxHashMap;

/// The words of a bit set that are not zero, each after its index, in order.
type Bits = Vec<(usize, u64)>;

pub struct AllImports<'a> {
    graph: &'a Graph,
    /// A path has several packages where tests need copies.
    by_path: OnceLock<FxHashMap<Name, Vec<PackageId>>>,
    reached: Arena<PackageId, OnceLock<Bits>>,
}

impl<'a> AllImports<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let reached = graph.packages.ids().map(|_| OnceLock::new()).collect();
        Self { graph, by_path: OnceLock::new(), reached }
    }

    /// The package with code that `path` means to `importer`.
    pub fn find(&self, importer: PackageId, path: Name) -> Option<PackageId> {
        let by_path = self.by_path.get_or_init(|| {
            let (packages, mut all) = (&self.graph.packages, FxHashMap::<_, Vec<_>>::default());
            for id in packages.ids().filter(|&id| packages[id].has_code()) {
                all.entry(Name::new(&packages[id].import_path)).or_default().push(id);
            }
            all
        });
        let reached = self.reached(importer);
        by_path.get(&path)?.iter().copied().find(|&id| {
            let (index, bit) = bit_of(id);
            let at = reached.binary_search_by_key(&index, |word| word.0);
            at.is_ok_and(|at| reached[at].1 & bit != 0)
        })
    }

    fn reached(&self, id: PackageId) -> &Bits {
        self.reached[id].get_or_init(|| {
            let mut words = Bits::new();
            for import in &self.graph.packages[id].imports {
                words.extend(self.reached(import.package));
                words.push(bit_of(import.package));
            }
            words.sort_by_key(|word| word.0);
            let groups = words.chunk_by(|a, b| a.0 == b.0);
            groups.map(|group| (group[0].0, group.iter().fold(0, |all, it| all | it.1))).collect()
        })
    }
}

fn bit_of(id: PackageId) -> (usize, u64) {
    (id.index() / 64, 1 << (id.index() % 64))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{Import, Package};

    #[test]
    fn a_package_finds_exactly_what_it_reaches() {
        let mut graph = Graph::default();
        for number in 0..300 {
            let known: Vec<_> = graph.packages.ids().collect();
            let imports = [number / 2, number * 7 % 64].into_iter().filter_map(|at| known.get(at));
            graph.packages.push(Package {
                // The last hundred are copies.
                import_path: format!("p{}", number % 200),
                imports: imports
                    .map(|&package| Import { written: String::new(), package })
                    .collect(),
                go_files: vec![Arc::default()],
                ..Package::default()
            });
        }
        let all = AllImports::new(&graph);
        for id in graph.packages.ids() {
            let mut reached = graph.dependencies(&[id]);
            reached.pop();
            for path in (0..201).map(|number| format!("p{number}")) {
                let wanted = reached.iter().find(|&&it| graph.packages[it].import_path == path);
                assert_eq!(all.find(id, Name::new(&path)), wanted.copied());
            }
        }
    }
}
