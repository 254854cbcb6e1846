//! Allocates an object only on the paths that let its address out.
//!
//! Until its address is first used as a value, nothing can tell an object from a copy of it. So a new
//! object takes over at the start of each *region* that exposes it, and the old one can become values. A
//! region is all that one block dominates, if no use of the object comes after it. A box or a closure never
//! changes, and just moves down to its uses.
//!
//! One walk finds the uses. The searches for regions share a budget that is linear in the blocks.

use gannet_base::Arena;
use gannet_ssa::{AllocKind, Block, Dominators, Fate, Func, Op, Terminator, Ty, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::graph::Graph;
use crate::remarks::Watcher;

/// A larger object is not worth a copy, and its room in the frame.
const MAX_SIZE: u32 = 128;
/// Whoever asks for a smaller object with `new` or `make` could have used a variable, and may be after the
/// allocation itself, as for a finalizer or a profile.
const MIN_OBJECT_SIZE: u32 = 9;
/// The most regions of one object, and the most uses.
const MAX_REGIONS: usize = 4;
const MAX_USES: usize = 64;

/// An instruction or the end of a block that has an object as an operand.
#[derive(Clone, Copy)]
struct Use {
    object: Value,
    user: Option<Value>,
    block: Block,
    /// It does more than read or write there.
    exposes: bool,
}

type Regions = SmallVec<[Block; MAX_REGIONS]>;

pub fn sink_objects(func: &mut Func, graph: &mut Graph, mut watcher: Option<&mut Watcher>) -> bool {
    let may_escape = |alloc: &gannet_ssa::Alloc| alloc.fate != Fate::Frame;
    if func.blocks.len() < 3 || !func.allocs.as_slice().iter().any(may_escape) {
        return false;
    }
    let uses = find_uses(func, graph.order(func).order());
    if uses.is_empty() {
        return false;
    }
    let (tree, blocks) = (graph.dominators(func), func.blocks.len());
    let mut search =
        Search { tree, seen: Arena::filled(blocks, 0), stamp: 0, budget: 256 + 16 * blocks };
    let mut moved = FxHashSet::default();
    for uses in uses.chunk_by(|first, second| first.object == second.object) {
        // A box that has moved uses what it holds in a new place.
        if uses.len() <= MAX_USES
            && uses.iter().all(|it| it.user.is_none_or(|user| !moved.contains(&user)))
            && let Some(regions) = search.regions(func, uses)
        {
            regions.into_iter().for_each(|region| take_over(func, tree, region, uses));
            let left = func.ops[uses[0].object].alloc().expect("it makes an object");
            func.allocs[left].fate = Fate::Frame;
            watcher.iter_mut().for_each(|watcher| watcher.sank(func, uses[0].object, left));
            moved.insert(uses[0].object);
        }
    }
    !moved.is_empty()
}

fn is_candidate(func: &Func, value: Value) -> bool {
    func.ops[value].alloc().map(|id| func.allocs[id]).is_some_and(|alloc| {
        alloc.fate != Fate::Frame
            && match alloc.kind {
                AllocKind::Boxed(..) | AllocKind::Closure(_) => true,
                AllocKind::Object if alloc.layout.size < MIN_OBJECT_SIZE => false,
                AllocKind::Variable | AllocKind::Object => {
                    alloc.count == 1 && (1..=MAX_SIZE).contains(&alloc.layout.size)
                }
                _ => false,
            }
    })
}

/// The uses of the objects that their own blocks do not expose, object by object.
fn find_uses(func: &Func, order: &[Block]) -> Vec<Use> {
    let (mut uses, mut excluded) = (Vec::new(), Vec::new());
    for &block in order {
        let mut note = |object: Value, user: Option<Value>, exposes: bool| {
            if func.types[object] != Ty::Ptr || !is_candidate(func, object) {
                return;
            }
            let exposes = exposes || !matches!(func.ops[object], Op::Alloc(_));
            // A phi uses it on an edge.
            let is_on_edge = user.is_some_and(|it| matches!(func.ops[it], Op::Phi(_)));
            match is_on_edge || exposes && func.block_of(object) == Some(block) {
                true => excluded.push(object),
                false => uses.push(Use { object, user, block, exposes }),
            }
        };
        for value in func.values(block) {
            match func.ops[value] {
                Op::Store { addr, value: stored, .. } => {
                    note(addr, Some(value), false);
                    note(stored, Some(value), true);
                }
                op => {
                    let exposes =
                        !matches!(op, Op::Load { .. } | Op::Move { .. } | Op::Zero { .. });
                    func.for_each_operand(value, |operand| note(operand, Some(value), exposes));
                }
            }
        }
        func.terminator_operands(block).iter().for_each(|&operand| note(operand, None, true));
    }
    excluded.sort_unstable();
    uses.retain(|it| excluded.binary_search(&it.object).is_err());
    uses.sort_by_key(|it| it.object);
    uses
}

struct Search<'a> {
    tree: &'a Dominators,
    /// The last search that has been to each block.
    seen: Arena<Block, u32>,
    stamp: u32,
    budget: usize,
}

impl Search<'_> {
    /// The regions that have all exposures among `uses`, if some usual path avoids them.
    fn regions(&mut self, func: &Func, uses: &[Use]) -> Option<Regions> {
        let (tree, home) = (self.tree, func.block_of(uses[0].object)?);
        let mut regions = Regions::new();
        for exposure in uses.iter().filter(|it| it.exposes) {
            if !regions.iter().any(|&region| tree.dominates(region, exposure.block)) {
                let region = std::iter::successors(Some(exposure.block), |&it| tree.parent(it))
                    .take_while(|&block| block != home)
                    .find(|&block| self.is_region(func, home, block, uses))?;
                regions.retain(|inner| !tree.dominates(region, *inner));
                regions.push(region);
            }
        }
        let is_exit = |block: Block| {
            let data = &func.blocks[block];
            matches!(data.terminator, Terminator::Return(_))
                || data.succs.iter().any(|edge| edge.block == home)
        };
        let is_usual = |block: Block| !regions.contains(&block) && !func.blocks[block].cold;
        let gains = (1..=MAX_REGIONS).contains(&regions.len())
            && self.finds(func, home, is_usual, is_exit) == Some(true);
        gains.then_some(regions)
    }

    /// Whether `start` runs at most once for each object, and dominates every use that can follow it.
    fn is_region(&mut self, func: &Func, home: Block, start: Block, uses: &[Use]) -> bool {
        let tree = self.tree;
        let is_wrong = |block: Block| {
            block == start
                || !tree.dominates(start, block) && uses.iter().any(|it| it.block == block)
        };
        func.recovery_block() != Some(start)
            && self.finds(func, start, |block| block != home, is_wrong) == Some(false)
    }

    /// Whether a `wanted` block follows `start` by way of those that it `enters`, if the budget lasts.
    fn finds(
        &mut self,
        func: &Func,
        start: Block,
        enters: impl Fn(Block) -> bool,
        wanted: impl Fn(Block) -> bool,
    ) -> Option<bool> {
        self.stamp += 1;
        let mut pending = SmallVec::<[Block; 16]>::from_slice(&[start]);
        while let Some(block) = pending.pop() {
            for next in func.blocks[block].succs.iter().map(|edge| edge.block) {
                self.budget = self.budget.checked_sub(1)?;
                if enters(next) && std::mem::replace(&mut self.seen[next], self.stamp) != self.stamp
                {
                    if wanted(next) {
                        return Some(true);
                    }
                    pending.push(next);
                }
            }
        }
        Some(false)
    }
}

/// Makes a new object at the start of `region`, for the uses there.
fn take_over(func: &mut Func, tree: &Dominators, region: Block, uses: &[Use]) {
    let old = uses[0].object;
    let (mut op, pos) = (func.ops[old], func.positions[old]);
    let at = gannet_ssa::Cursor { pos, ..func.after_phis(region) };
    let id = op.alloc_mut().expect("it makes an object");
    let alloc = func.allocs[*id];
    *id = func.allocs.push(alloc);
    if let Some(list) = op.list_mut() {
        *list = func.new_list(&func.operands(old));
    }
    let new = func.insert(at, op, Ty::Ptr);
    if let Op::Alloc(_) = op {
        func.insert(at, Op::Move { dst: new, src: old, layout: alloc.layout }, Ty::Void);
    }
    let renamed = |operand| if operand == old { new } else { operand };
    for it in uses.iter().filter(|it| tree.dominates(region, it.block)) {
        match it.user {
            Some(user) => func.map_operands(user, renamed),
            None => func.map_terminator_operands(it.block, renamed),
        }
    }
}
