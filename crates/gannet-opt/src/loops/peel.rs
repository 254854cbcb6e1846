//! Duplicates the first turn of a small loop that repeats the same loads or checks on every turn,
//! that reads back what it stored the turn before, or that has only a few turns in all.
//!
//! The duplicate dominates the loop, so the simplifier then finds those loads and checks redundant.
//! Nothing runs that did not run before, and a check that fails does so at the same moment.

use gannet_base::Arena;
use gannet_ssa::{
    Access, BinOp, Block, Cond, Dominators, Edge, Func, Loops, Op, Terminator, Value,
};

use super::carry::{is_slow_update, location_of};
use super::{Body, makes_progress, tight_loops};
use crate::facts::Callees;
use crate::graph::Graph;
use crate::memory::{Place, Writes};
use crate::repair::Repair;

/// The most instructions that are duplicated for one load or check saved, and for a whole loop.
const SIZE_PER_SAVING: usize = 18;
const MAX_SIZE: usize = 160;
/// A loop is unrolled if it has fewer turns than this, and they come to at most so many instructions.
pub const UNROLLED_TURNS: usize = 5;
const MAX_UNROLLED: usize = 80;

pub fn peel_loops(
    func: &mut Func,
    graph: &mut Graph,
    writes: &mut Writes,
    callees: Callees,
    repair: &mut Repair,
) -> bool {
    let (tree, loops) = graph.loops(func);
    let mut bodies = tight_loops(func, tree, loops);
    bodies.retain(|body| makes_progress(func, body.blocks[0]) || tests_own_store(func, body));
    if bodies.is_empty() || func.attrs.in_runtime {
        return false;
    }
    writes.compute(func, tree.order(), callees);
    let mut invariant = Arena::filled(func.ops.len(), false);
    bodies.retain(|body| pays(func, tree, loops, writes, body, &mut invariant));
    peel_all(func, graph, repair, &bodies)
}

/// Whether the test at the top of the loop reads a location that the loop stores to.
fn tests_own_store(func: &Func, body: &Body) -> bool {
    let header = body.blocks[0];
    let tested = |load: Value| location_of(func, load).filter(|_| !func.ops[load].has_effect());
    let loaded: Vec<_> = func.values(header).filter_map(tested).take(4).collect();
    let is_stored = |value: Value| {
        matches!(func.ops[value], Op::Store { .. })
            && location_of(func, value).is_some_and(|it| loaded.contains(&it))
    };
    !loaded.is_empty() && body.blocks.iter().flat_map(|&block| func.values(block)).any(is_stored)
}

/// Peels each loop with few turns left. Alternating with the simplifier, this unrolls them.
pub fn unroll_once(func: &mut Func, graph: &mut Graph, repair: &mut Repair) -> bool {
    let is_counted = |block: Block| turns(func, block).is_some();
    if func.attrs.in_runtime || !graph.order(func).order().iter().copied().any(is_counted) {
        return false;
    }
    let (tree, loops) = graph.loops(func);
    let mut bodies = tight_loops(func, tree, loops);
    bodies.retain(|body| {
        let sizes = turns(func, body.blocks[0]).zip(size(func, body));
        sizes.is_some_and(|(turns, size)| turns * size <= MAX_UNROLLED)
    });
    peel_all(func, graph, repair, &bodies)
}

/// How often the test in `header` leads on, if it counts from one constant to another that is near.
fn turns(func: &Func, header: Block) -> Option<usize> {
    let Terminator::Branch(test) = func.blocks[header].terminator else { return None };
    let Op::Compare(Cond::Lt, counter, end) = func.ops[test] else { return None };
    let Op::Phi(list) = func.ops[counter] else { return None };
    let (end, &[first, second]) = (func.as_constant(end)?, func.list(list)) else { return None };
    let (start, next) = func
        .as_constant(first)
        .map(|start| (start, second))
        .or(func.as_constant(second).map(|start| (start, first)))?;
    let is_step = matches!(func.ops[next], Op::Binary(BinOp::Add, x, by) if x == counter && func.as_constant(by) == Some(1));
    let turns = usize::try_from(end.checked_sub(start)?).ok()?;
    (is_step && func.block_of(counter) == Some(header) && turns < UNROLLED_TURNS).then_some(turns)
}

/// The instructions and blocks of a loop that can be duplicated.
fn size(func: &Func, body: &Body) -> Option<usize> {
    let values = || body.blocks.iter().flat_map(|&block| func.values(block));
    let is_awkward =
        |&block: &Block| matches!(func.blocks[block].terminator, Terminator::Switch(..));
    let is_plain = !values().any(|value| func.ops[value].alloc().is_some())
        && !body.blocks.iter().any(is_awkward);
    Some(values().count() + body.blocks.len()).filter(|&size| is_plain && size <= MAX_SIZE)
}

fn peel_all(func: &mut Func, graph: &mut Graph, repair: &mut Repair, bodies: &[Body]) -> bool {
    let mut twins = Arena::filled(func.blocks.len(), None);
    bodies.iter().for_each(|body| peel(func, repair, body, &mut twins));
    if !bodies.is_empty() {
        repair.finish(func, graph);
    }
    !bodies.is_empty()
}

fn pays(
    func: &Func,
    tree: &Dominators,
    loops: &Loops,
    writes: &Writes,
    body: &Body,
    invariant: &mut Arena<Value, bool>,
) -> bool {
    let Some(size) = size(func, body) else { return false };
    let is_inside = |block: Block| loops.loop_of(block) == Some(body.id);
    let latches = || {
        func.blocks[body.blocks[0]].preds.iter().map(|edge| edge.block).filter(|&b| is_inside(b))
    };
    let last_change = |place: &Place| {
        let mut all = body.blocks.iter().flat_map(|&block| writes.in_block(block));
        all.rfind(|&&write| writes.changes(func, write, place)).map(|write| write.0)
    };
    let mut savings = 0;
    for &block in
        body.blocks.iter().filter(|&&block| latches().all(|latch| tree.dominates(block, latch)))
    {
        for value in func.values(block) {
            let mut is_same = true;
            func.for_each_operand(value, |operand| {
                is_same &= invariant[operand] || !func.block_of(operand).is_some_and(is_inside);
            });
            let op = func.ops[value];
            let saves = is_same
                && match op {
                    Op::Load { access: Access::Constant, .. } => true,
                    Op::Load { .. } => {
                        let place = Place::of(func, value).filter(|it| !it.is_pinned(func));
                        let change = place.as_ref().and_then(last_change);
                        let is_own = |it| location_of(func, it) == location_of(func, value);
                        let mut all = body.blocks.iter().flat_map(|&block| writes.in_block(block));
                        let is_carried = change.is_some_and(is_own)
                            || all.any(|write| is_own(write.0) && is_slow_update(func, write.0));
                        savings += 2 * usize::from(is_carried);
                        place.is_some() && change.is_none()
                    }
                    _ => op.is_check() && !matches!(op, Op::NilCheck(_)),
                };
            invariant[value] = saves || is_same && op.is_pure();
            savings += usize::from(saves);
        }
    }
    size <= savings * SIZE_PER_SAVING
}

fn peel(
    func: &mut Func,
    repair: &mut Repair,
    body: &Body,
    twins: &mut Arena<Block, Option<Block>>,
) {
    let (header, since) = (body.blocks[0], func.ops.len());
    for &block in &body.blocks {
        let twin = func.new_block(func.blocks[block].pos);
        twins[block] = Some(twin);
        func.blocks[twin].cold = func.blocks[block].cold;
        func.blocks[twin].terminator = func.blocks[block].terminator;
        let mut next = func.first(block);
        while let Some(value) = next {
            let duplicate = repair.duplicate(func, value, func.end_of(twin));
            match func.ops[value] {
                Op::Phi(list) if block == header => {
                    func.ops[duplicate] = Op::Copy(func.list(list)[body.entry])
                }
                _ => func.map_operands(duplicate, |operand| repair.renamed(operand, since)),
            }
            next = func.next(value);
        }
        func.map_terminator_operands(twin, |operand| repair.renamed(operand, since));
    }
    let twin_of = |block: Block| twins.get(block).copied().flatten();
    let entry = func.blocks[header].preds[body.entry];
    for &block in &body.blocks {
        let twin = twin_of(block).expect("every block of the loop has a twin");
        if block != header {
            let preds = func.blocks[block].preds.iter();
            func.blocks[twin].preds = preds
                .filter_map(|e| Some(Edge { block: twin_of(e.block)?, index: e.index }))
                .collect();
        }
        for edge in func.blocks[block].succs.clone() {
            match twin_of(edge.block).filter(|_| edge.block != header) {
                Some(target) => {
                    func.blocks[twin].succs.push(Edge { block: target, index: edge.index })
                }
                None => {
                    repair.extend_phis(func, edge, since);
                    func.add_edge(twin, edge.block);
                }
            }
        }
    }
    func.redirect_edge(
        entry.block,
        entry.index as usize,
        twin_of(header).expect("the header has a twin"),
    );
    body.blocks.iter().for_each(|&block| twins[block] = None);
}
