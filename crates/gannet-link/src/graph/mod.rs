//! The symbols of one layer, each name with its one definition, and what each of them keeps alive.
//!
//! Where both layers may define a symbol and do, the two are *twins*. Each layer refers to its own, and
//! the top's gives way only if the base's is needed anyway. So an edit that happens to use a string or a
//! type that a library also has leaves the base as it was.

mod edges;
mod linknames;
mod resolve;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use bytes::Bytes;
use gannet_target::link::is_task;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::edges::{Edge, Edges, Method};
pub use self::linknames::Pull;
use crate::Result;
use crate::input::{Claim, Directives, Key, Loaded, Packages};
use crate::program::Symbols;
use crate::reach::Settled;
use crate::stored::{Array, Stored};

/// A symbol of the program. The base's come first.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable, Serialize, Deserialize,
)]
#[repr(transparent)]
pub struct Node(pub u32);

impl Node {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Where a node's definition is, or else the first reference to it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    pub package: u32,
    pub index: u32,
    pub claim: Claim,
}

/// The initialization of one package.
#[derive(Serialize, Deserialize)]
pub struct Task {
    pub node: Node,
    pub name: String,
    pub has_work: bool,
    /// The tasks that run before it. Some may not exist.
    pub after: Vec<Node>,
}

/// One layer's symbols.
#[derive(Default, Serialize, Deserialize)]
pub struct Graph {
    pub packages: Range<u32>,
    /// Its first node, a multiple of 64.
    pub first: u32,
    keys: Array<Key>,
    /// A hash table with linear probing. A slot has one more than an index in `keys`.
    slots: Array<u32>,
    records: Array<Record>,
    /// Where each node's edges start, and then their end.
    starts: Array<u32>,
    edges: Array<u32>,
    pub tasks: Vec<Task>,
    /// For a base, what is alive whatever else the program has.
    pub settled: Settled,
    pub directives: Directives,
    /// The names that its packages take from the standard library without leave.
    pub pulls: Vec<Pull>,
    /// A package with C that the go command would leave to the system's linker.
    pub foreign: Option<String>,
    /// Its twins of nodes in the layer below, which come second.
    pub twins: Vec<(Node, Node)>,
    /// Its nodes that replace those of the layer below, which come second.
    pub overrides: Vec<(Node, Node)>,
    /// The nodes of the layer below that it declares with more bytes.
    pub grown: Vec<(Node, u32)>,
}

impl Stored for Graph {
    fn arrays(&mut self) -> Vec<&mut Bytes> {
        let Self { keys, slots, records, starts, edges, settled, .. } = self;
        let own = [
            &mut keys.bytes,
            &mut slots.bytes,
            &mut records.bytes,
            &mut starts.bytes,
            &mut edges.bytes,
        ];
        own.into_iter().chain(settled.arrays()).collect()
    }
}

impl Graph {
    /// The graph of the packages in `range`, which may use those of `below`.
    pub fn new(packages: &Packages<'_>, range: Range<u32>, below: &Self) -> Result<Self> {
        let load = |package| {
            let loaded = packages.load(package)?;
            loaded.units.iter().for_each(|unit| _ = unit.object.mentions());
            Ok(loaded)
        };
        // In order, so that the same error comes first on any number of threads.
        let loaded: Vec<Result<&Loaded>> = range.clone().into_par_iter().map(load).collect();
        let loaded: Vec<&Loaded> = loaded.into_iter().collect::<Result<_>>()?;

        let mut graph = resolve::resolve(packages, &loaded, below)?;
        graph.packages = range.clone();
        for (package, Loaded { archive, .. }) in range.zip(&loaded) {
            graph.directives.extend(&archive.directives);
            if archive.prefers_system_linker {
                graph.foreign.get_or_insert_with(|| packages.path(package).to_owned());
            }
        }
        let symbols = Symbols { packages, base: below, top: &graph };
        let (starts, edges) = edges::collect(symbols)?;
        let (tasks, pulls) = (tasks(symbols)?, linknames::pulls(symbols, &loaded)?);
        Ok(Self { starts: starts.into(), edges: edges.into(), tasks, pulls, ..graph })
    }

    pub fn nodes(&self) -> Range<usize> {
        self.first as usize..self.first as usize + self.records.len()
    }

    #[inline]
    pub fn find(&self, key: Key) -> Option<Node> {
        let slot = probe(&self.slots, &self.keys, key)?;
        self.slots[slot].checked_sub(1).map(|index| Node(self.first + index))
    }

    #[inline]
    pub fn key(&self, node: Node) -> Key {
        self.keys[(node.0 - self.first) as usize]
    }

    #[inline]
    pub fn record(&self, node: Node) -> Record {
        self.records[(node.0 - self.first) as usize]
    }

    #[inline]
    pub fn edges(&self, node: Node) -> Edges<'_> {
        let (starts, index) = (&*self.starts, (node.0 - self.first) as usize);
        Edges(&self.edges[starts[index] as usize..starts[index + 1] as usize])
    }
}

/// The slot that has `key`, or the empty one where it would go.
#[inline]
fn probe(slots: &[u32], keys: &[Key], key: Key) -> Option<usize> {
    let mask = slots.len().checked_sub(1)?;
    let mut slot = key.0[0] as usize & mask;
    while slots[slot] != 0 && keys[slots[slot] as usize - 1] != key {
        slot = (slot + 1) & mask;
    }
    Some(slot)
}

fn tasks(symbols: Symbols<'_>) -> Result<Vec<Task>> {
    const HEADER_SIZE: u32 = 8;
    let mut tasks = Vec::new();
    for (node, record) in (symbols.top.first..).map(Node).zip(symbols.top.records.iter()) {
        // Most symbols are ruled out without a look at their names.
        if record.claim.marks != 0 || !record.claim.is_defined() || record.claim.size % 8 != 0 {
            continue;
        }
        let symbol = symbols.definition(node)?;
        if is_task(symbol.entry().name) {
            let orders = symbol.relocations().filter(|it| it.0.size == 0).filter_map(|it| it.1);
            let after = orders.map(|target| symbols.node(target)).collect();
            let (name, has_work) = (symbol.name().into(), record.claim.size > HEADER_SIZE);
            tasks.push(Task { node, name, has_work, after });
        }
    }
    Ok(tasks)
}
