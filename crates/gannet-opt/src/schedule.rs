//! Sorts a batch into waves, so that a function mostly comes after those that it calls.
//!
//! The functions of a wave run in parallel and see only the facts of earlier waves, which makes the
//! outcome independent of timing. Within a cycle of calls some edges must be given up: those to large
//! functions go first, since those would not be inlined anyway. Linear in the size of the batch.

use gannet_base::{Graph, Sym};
use gannet_ssa::{AllocKind, Func, Inlining, Op};
use gannet_target::{SymKind, SymName};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::Program;

/// A function of more instructions than this is unlikely to be inlined.
const LARGE: usize = 120;
/// The offset of the first method in an itab.
const ITAB_METHODS: i64 = 24;
/// A function that makes an interface does not wait for more of its methods than this.
const MAX_METHODS: i64 = 64;

/// The positions in `batch` of the functions of each wave, and whether each is in a cycle of calls.
pub fn waves(
    batch: &[Func],
    index: &FxHashMap<Sym, usize>,
    program: &dyn Program,
) -> (Vec<Vec<usize>>, Vec<bool>) {
    let edges: Vec<_> = batch.par_iter().map(|func| references(func, index, program)).collect();
    let is_literal = |member: usize| !batch[member].captures.is_empty();
    let is_wanted = |member: usize| {
        let func = &batch[member];
        match func.attrs.inlining {
            Inlining::Allowed => func.ops.len() <= LARGE || is_literal(member),
            inlining => inlining == Inlining::Eager,
        }
    };
    let mut search = Search::new(&edges);
    let mut levels = vec![None; batch.len()];
    let mut waves: Vec<Vec<usize>> = Vec::new();
    let mut recursive = vec![false; batch.len()];
    let graph = Graph::of_successors(edges.iter().map(|callees| callees.iter().copied()));
    for mut component in graph.components().iter().map(Vec::from) {
        for &member in &component {
            recursive[member] = component.len() > 1 || edges[member].contains(&member);
        }
        component.sort_by_key(|&member| (is_literal(member), batch[member].ops.len(), member));
        for root in component {
            search.postorder(root, is_wanted, |done| {
                let after = edges[done].iter().filter_map(|&callee| levels[callee]).max();
                let level = after.map_or(0, |level| level + 1);
                levels[done] = Some(level);
                waves.resize_with(waves.len().max(level + 1), Vec::new);
                waves[level].push(done);
            });
        }
    }
    (waves, recursive)
}

/// The functions of the batch that `func` calls, or that may be called through the values it makes.
fn references(func: &Func, index: &FxHashMap<Sym, usize>, program: &dyn Program) -> Vec<usize> {
    let mut found = Vec::new();
    let mut add = |sym: Sym| found.extend(index.get(&sym));
    for op in func.ops.as_slice() {
        let &Op::SymAddr(sym, 0) = op else { continue };
        if sym.abi() == gannet_base::Abi::Internal {
            add(sym);
        } else if sym.kind() == SymKind::Itab {
            (0..MAX_METHODS)
                .map_while(|slot| program.address_in(sym, ITAB_METHODS + 8 * slot))
                .for_each(&mut add);
        } else if let Some(code) = sym.func_of_value() {
            add(code);
        }
    }
    for alloc in func.allocs.as_slice() {
        if let AllocKind::Closure(code) = alloc.kind {
            add(code);
        }
    }
    found
}

/// A depth-first search that visits each node once over all its calls.
struct Search<'a> {
    edges: &'a [Vec<usize>],
    seen: Vec<bool>,
    stack: Vec<(usize, usize)>,
}

impl<'a> Search<'a> {
    fn new(edges: &'a [Vec<usize>]) -> Self {
        Self { edges, seen: vec![false; edges.len()], stack: Vec::new() }
    }

    fn postorder(
        &mut self,
        root: usize,
        enters: impl Fn(usize) -> bool,
        mut done: impl FnMut(usize),
    ) {
        if !std::mem::replace(&mut self.seen[root], true) {
            self.stack.push((root, 0));
        }
        while let Some((node, next)) = self.stack.pop() {
            let Some(&target) = self.edges[node].get(next) else {
                done(node);
                continue;
            };
            self.stack.push((node, next + 1));
            if enters(target) && !std::mem::replace(&mut self.seen[target], true) {
                self.stack.push((target, 0));
            }
        }
    }
}
