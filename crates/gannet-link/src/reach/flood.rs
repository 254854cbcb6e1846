//! Follows edges until nothing more comes alive.
//!
//! A method that is not called directly is kept only if its type can get into an interface, and some
//! live code calls a method of that name and type through one or looks methods up by reflection.
//! Each node is visited at most twice: once alive, and once as a type in an interface. The outcome does
//! not depend on the order of the visits, so those that the base alone decides are made once and kept.

use bytes::Bytes;
use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::graph::{Edge, Method, Node};
use crate::program::Symbols;
use crate::stored::Array;

/// The state of a flood that has come to rest.
#[derive(Default, Serialize, Deserialize)]
pub struct Settled {
    live: Array<usize>,
    boxed: Array<usize>,
    called: Array<u32>,
    reflects: bool,
    waiting: Array<Method>,
    missing: Vec<Node>,
}

impl Settled {
    pub fn arrays(&mut self) -> [&mut Bytes; 4] {
        [
            &mut self.live.bytes,
            &mut self.boxed.bytes,
            &mut self.called.bytes,
            &mut self.waiting.bytes,
        ]
    }
}

pub struct Flood<'a> {
    symbols: Symbols<'a>,
    pub live: FixedBitSet,
    /// The types whose values can get into an interface.
    boxed: FixedBitSet,
    /// The nodes that something else stands in for, so that their own edges do not count.
    pub absent: FixedBitSet,
    /// The nodes that are in `partners`.
    paired: FixedBitSet,
    /// For each twin the other, and for each node that is overridden the one that does it.
    partners: FxHashMap<Node, Node>,
    /// The nodes to visit, each with whether it is visited as a type in an interface.
    pending: Vec<(Node, bool)>,
    /// The selectors and names of the methods that are called.
    called: FxHashSet<u32>,
    reflects: bool,
    /// The methods that nothing calls yet, each with the index of the next under the same hash.
    waiting: Vec<(&'a Method, u32)>,
    first_waiting: FxHashMap<u32, u32>,
    pub missing: Vec<Node>,
}

impl<'a> Flood<'a> {
    /// The linker itself has the nodes that are `supplied`.
    pub fn new(symbols: Symbols<'a>, supplied: impl Iterator<Item = Node>) -> Self {
        let set = || FixedBitSet::with_capacity(symbols.top.nodes().end);
        let (mut absent, mut paired, top) = (set(), set(), symbols.top);
        let reversed = top.twins.iter().chain(&top.overrides).map(|&(upper, lower)| (lower, upper));
        let partners: FxHashMap<_, _> = reversed.chain(top.twins.iter().copied()).collect();
        paired.extend(partners.keys().map(|node| node.index()));
        absent.extend(top.overrides.iter().map(|it| it.1.index()));
        absent.extend(supplied.map(Node::index));
        let (pending, called, waiting, first_waiting, missing) = Default::default();
        Self {
            symbols,
            live: set(),
            boxed: set(),
            absent,
            paired,
            partners,
            pending,
            called,
            reflects: false,
            waiting,
            first_waiting,
            missing,
        }
    }

    /// Starts from where the base's own flood ended, unless that went through something now replaced.
    pub fn resume(&mut self, settled: &'a Settled) {
        let Symbols { base, top, .. } = self.symbols;
        let set = |blocks: &[usize]| {
            FixedBitSet::with_capacity_and_blocks(top.nodes().end, blocks.iter().copied())
        };
        let live = set(&settled.live);
        let replaced = || top.overrides.iter().filter(|it| live[it.1.index()]);
        if replaced().any(|it| base.edges(it.1).any(|edge| !matches!(edge, Edge::Missing))) {
            return;
        }
        self.pending.extend(replaced().map(|it| (it.1, false)));
        (self.live, self.boxed, self.reflects) = (live, set(&settled.boxed), settled.reflects);
        self.called.extend(settled.called.iter());
        self.missing.extend(settled.missing.iter().filter(|it| !self.absent[it.index()]));
        settled.waiting.iter().for_each(|method| self.wait(method));
        for &(upper, lower) in top.twins.iter().chain(&top.overrides) {
            if self.boxed[lower.index()] {
                self.put_in_interface(upper);
            }
        }
    }

    pub fn settle(self) -> Settled {
        let mut waiting =
            Vec::from_iter(self.waiting.iter().map(|it| *it.0).filter(|it| !self.is_called(it)));
        // An exported method waits under two hashes.
        waiting.dedup_by_key(|it| (it.selector, it.name, it.parts));
        Settled {
            live: self.live.as_slice().to_vec().into(),
            boxed: self.boxed.as_slice().to_vec().into(),
            called: Vec::from_iter(self.called).into(),
            reflects: self.reflects,
            waiting: waiting.into(),
            missing: self.missing,
        }
    }

    #[inline]
    pub fn keep(&mut self, node: Node) {
        if !self.live.put(node.index()) {
            self.pending.push((node, false));
            self.pending.extend(self.boxed[node.index()].then_some((node, true)));
        }
    }

    #[inline]
    fn put_in_interface(&mut self, node: Node) {
        if !self.boxed.put(node.index()) {
            self.pending.extend(self.live[node.index()].then_some((node, true)));
            if self.paired[node.index()] {
                self.put_in_interface(self.partners[&node]);
            }
        }
    }

    pub fn run(&mut self) {
        while let Some((node, is_boxed)) = self.pending.pop() {
            if self.absent[node.index()] {
                self.partners.get(&node).copied().into_iter().for_each(|it| self.keep(it));
                continue;
            }
            for edge in self.symbols.graph(node).edges(node) {
                match (edge, is_boxed) {
                    (Edge::Keeps(next) | Edge::Contains(next), false) => self.keep(next),
                    (Edge::Contains(next), true) | (Edge::Boxes(next), false) => {
                        self.put_in_interface(next)
                    }
                    (Edge::Has(method), true) => self.offer(method),
                    (Edge::Calls(hash), false) => self.call(hash),
                    (Edge::Reflects, false) => self.reflect(),
                    (Edge::Missing, false) => self.missing.push(node),
                    _ => {}
                }
            }
        }
    }

    fn keep_method(&mut self, method: &Method) {
        method.parts.into_iter().for_each(|node| self.keep(node));
    }

    fn offer(&mut self, method: &'a Method) {
        // From a method's type, `reflect` gets at those of its parameters.
        self.put_in_interface(method.parts[0]);
        if self.is_called(method) { self.keep_method(method) } else { self.wait(method) }
    }

    fn is_called(&self, method: &Method) -> bool {
        self.reflects && method.is_exported() || method.hashes().any(|it| self.called.contains(&it))
    }

    fn wait(&mut self, method: &'a Method) {
        for hash in method.hashes() {
            let next = self.first_waiting.insert(hash, self.waiting.len() as u32);
            self.waiting.push((method, next.unwrap_or(u32::MAX)));
        }
    }

    fn call(&mut self, hash: u32) {
        if self.called.insert(hash) {
            let mut at = self.first_waiting.get(&hash).copied().unwrap_or(u32::MAX);
            while let Some(&(method, next)) = self.waiting.get(at as usize) {
                self.keep_method(method);
                at = next;
            }
        }
    }

    fn reflect(&mut self) {
        if !std::mem::replace(&mut self.reflects, true) {
            for index in 0..self.waiting.len() {
                let method = self.waiting[index].0;
                if method.is_exported() {
                    self.keep_method(method);
                }
            }
        }
    }
}
