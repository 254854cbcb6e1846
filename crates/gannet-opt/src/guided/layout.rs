//! Marks as cold the ways out of a branch that a profile shows to be unlikely. Code generation then puts
//! them last, and keeps values in registers on the other paths at their expense.
//!
//! Most code that runs has no sample, so having none proves little. A region counts as unlikely only if
//! it would have had several, had it run as often as the code around it. One that holds a loop never
//! does: under another workload that could be where the time goes. Linear.

use gannet_base::Arena;
use gannet_ssa::{Block, Func, Op, Pos, Terminator};
use rustc_hash::FxHashSet;

use super::{context_weight, frames};
use crate::graph::Graph;
use crate::remarks::Watcher;

/// The samples that a region must have been expected to get.
const EXPECTED: u64 = 2;
/// The least instructions that a call runs.
const CALL: u64 = 40;

/// What is known of a block and all that it dominates, but for those that are cold already.
#[derive(Clone, Copy, Default)]
struct Region {
    cost: u64,
    /// The cost of its blocks that are known to have run, and the weight of their own instructions.
    sampled_cost: u64,
    own: u64,
    has_loop: bool,
}

pub fn mark_unlikely(
    func: &mut Func,
    graph: &mut Graph,
    mut watcher: Option<&mut Watcher>,
) -> bool {
    let Some(grain) = func.samples().filter(|it| !it.lines.is_empty()).map(|it| it.grain) else {
        return false;
    };
    let tree = graph.dominators(func);
    let mut regions = Arena::filled(func.blocks.len(), Region::default());
    let mut counted = FxHashSet::default();
    for &block in tree.order() {
        let is_header =
            func.blocks[block].preds.iter().any(|it| tree.rank(it.block) >= tree.rank(block));
        regions[block] = Region { has_loop: is_header, ..survey(func, block, &mut counted) };
    }
    for &block in tree.order().iter().rev().filter(|&&block| !func.blocks[block].cold) {
        let Some(parent) = tree.parent(block) else { continue };
        let (inner, outer) = (regions[block], &mut regions[parent]);
        outer.cost += inner.cost;
        outer.sampled_cost += inner.sampled_cost;
        outer.own += inner.own;
        outer.has_loop |= inner.has_loop;
    }

    let mut changed = false;
    for &block in &tree.order()[1..] {
        let (data, region) = (&func.blocks[block], regions[block]);
        let parent = tree.parent(block).expect("only the entry has none");
        let (around, fork) = (regions[parent], &func.blocks[parent]);
        let is_way_out = matches!(fork.terminator, Terminator::Branch(_) | Terminator::Switch(..))
            && data.preds.iter().all(|edge| edge.block == parent);
        let is_unseen = region.sampled_cost == 0 && !region.has_loop && around.own > 0;
        let was_expected = around.own * region.cost.min(around.sampled_cost)
            >= EXPECTED * u64::from(grain) * around.sampled_cost;
        if is_way_out && is_unseen && was_expected && !data.cold && !fork.cold {
            watcher.iter_mut().for_each(|watcher| watcher.unlikely(func, block));
            (func.blocks[block].cold, changed) = (true, true);
        }
    }
    changed
}

/// One block alone. The weight of a line goes to the first block that has any of it.
fn survey(func: &Func, block: Block, counted: &mut FxHashSet<(u16, u32)>) -> Region {
    let (mut region, mut has_run, mut last) = (Region::default(), false, None);
    let is_code = |op: Op| !op.is_constant() && !matches!(op, Op::Phi(_) | Op::Result(..));
    for value in func.values(block).filter(|&value| is_code(func.ops[value])) {
        region.cost += if func.ops[value].is_call() { CALL } else { 1 };
        let pos = func.positions[value];
        let line = (pos.source, pos.line);
        if last.replace(line) != Some(line)
            && let Some(own) = own_weight(func, pos)
        {
            has_run = true;
            region.own += if counted.insert(line) { u64::from(own) } else { 0 };
        }
    }
    Region { sampled_cost: if has_run { region.cost } else { 0 }, ..region }
}

/// The weight of the line at `pos` without its calls, if it has run or may have.
fn own_weight(func: &Func, pos: Pos) -> Option<u32> {
    let on_line = |pos: Pos| match func.samples_at(pos) {
        Some(samples) if samples.lines.is_empty() => Some(0),
        samples => samples?.line(pos.line).map(|line| line.own),
    };
    frames(func, pos).try_for_each(|frame| on_line(frame.call).map(drop))?;
    match func.samples_at(pos) {
        Some(_) => Some(on_line(pos)?.min(context_weight(func, pos))),
        // A short callee on a line that has run.
        None => Some(0),
    }
}
