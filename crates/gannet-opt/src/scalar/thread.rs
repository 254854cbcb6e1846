//! Sends an edge straight to where the next branch will go, when the edge decides that branch.
//!
//! The few instructions before the branch are duplicated on the edge. A loop's header is never
//! threaded, since that would give the loop a second way in.

use gannet_ssa::{
    Block, Cond, Dominators, Edge, Func, Op, Terminator, UnOp, Value, evaluate_binary,
    evaluate_compare, evaluate_unary,
};

use crate::graph::Graph;
use crate::repair::Repair;

/// The most instructions, and the most phis, of a block that is duplicated.
const MAX_INSTRUCTIONS: usize = 5;
const MAX_PHIS: usize = 16;

pub fn thread_branches(func: &mut Func, graph: &mut Graph, repair: &mut Repair) -> bool {
    let (order, mut changed) = (graph.order(func), false);
    let known_blocks = func.blocks.len();
    for &block in order.order() {
        let Terminator::Branch(test) = func.blocks[block].terminator else { continue };
        if func.blocks[block].preds.len() < 2 || !is_threadable(func, order, block, known_blocks) {
            continue;
        }
        for index in (0..func.blocks[block].preds.len()).rev() {
            if let Some(truth) = value_on_edge(func, block, index, test, 3) {
                thread(func, repair, block, index, usize::from(truth == 0));
                changed = true;
            }
        }
    }
    if changed {
        repair.finish(func, graph);
    }
    changed
}

/// Whether `block` is small and no header. The blocks from `known_blocks` on are shortcuts.
pub fn is_threadable(func: &Func, order: &Dominators, block: Block, known_blocks: usize) -> bool {
    let origin = |mut pred: Block| {
        while pred.index() >= known_blocks {
            pred = func.blocks[pred].preds[0].block;
        }
        pred
    };
    let (mut phis, mut others) = (0, 0);
    func.recovery_block() != Some(block)
        && func.blocks[block]
            .preds
            .iter()
            .all(|edge| order.rank(origin(edge.block)) < order.rank(block))
        && func.values(block).all(|value| {
            let op = func.ops[value];
            *(if matches!(op, Op::Phi(_)) { &mut phis } else { &mut others }) += 1;
            phis <= MAX_PHIS && others <= MAX_INSTRUCTIONS && !op.is_call() && op.alloc().is_none()
        })
}

/// What `value` is in `block` when control comes from the predecessor with this index.
fn incoming(func: &Func, block: Block, index: usize, value: Value) -> Value {
    match func.ops[value] {
        Op::Phi(list) if func.block_of(value) == Some(block) => {
            func.resolve(func.list(list)[index])
        }
        _ => value,
    }
}

fn value_on_edge(func: &Func, block: Block, index: usize, value: Value, depth: u32) -> Option<i64> {
    let edge = func.blocks[block].preds[index];
    let arrived = incoming(func, block, index, value);
    let is_computed_here = arrived == value && func.block_of(value) == Some(block);
    let operand = |operand| value_on_edge(func, block, index, operand, depth.checked_sub(1)?);
    match func.ops[arrived] {
        Op::Const(bits) => Some(bits),
        _ if !is_computed_here => branches_before(func, edge)
            .find(|branch| branch.0 == arrived)
            .map(|branch| branch.1.into()),
        Op::Unary(op @ (UnOp::Not | UnOp::ZeroExtend | UnOp::SignExtend), x) => {
            evaluate_unary(op, func.types[x], func.types[value], operand(x)?)
        }
        Op::Binary(op, x, y) => evaluate_binary(op, func.types[value], operand(x)?, operand(y)?),
        Op::Compare(cond, x, y) => match operand(x).zip(operand(y)) {
            Some((left, right)) => Some(evaluate_compare(cond, func.types[x], left, right).into()),
            None => {
                let [x, y] = [x, y].map(|operand| incoming(func, block, index, operand));
                comparison_on_edge(func, edge, cond, x, y).map(i64::from)
            }
        },
        _ => None,
    }
}

fn comparison_on_edge(func: &Func, edge: Edge, cond: Cond, x: Value, y: Value) -> Option<bool> {
    let is_equality = matches!(cond, Cond::Eq | Cond::Ne);
    if is_equality && func.as_constant(y) == Some(0) && func.is_never_nil(x) {
        return Some(cond == Cond::Ne);
    }
    branches_before(func, edge).find_map(|(test, taken)| match func.ops[test] {
        Op::Compare(known, a, b) if (known, a, b) == (cond, x, y) => Some(taken),
        Op::Compare(known, a, b)
            if known == cond.negated_swapped() && !func.types[x].is_float() =>
        {
            ((a, b) == (y, x) || is_equality && (a, b) == (x, y)).then_some(!taken)
        }
        _ => None,
    })
}

/// The tests on the straight line that leads to `edge`, nearest first, each with its outcome.
pub(super) fn branches_before(
    func: &Func,
    edge: Edge,
) -> impl Iterator<Item = (Value, bool)> + Clone {
    let earlier = |edge: &Edge| {
        if let [only] = func.blocks[edge.block].preds[..] { Some(only) } else { None }
    };
    std::iter::successors(Some(edge), earlier).take(3).filter_map(|edge| {
        match func.blocks[edge.block].terminator {
            Terminator::Branch(test) => Some((test, edge.index == 0)),
            _ => None,
        }
    })
}

/// Sends the predecessor with this index past `block`, to the successor that is `taken`.
pub fn thread(func: &mut Func, repair: &mut Repair, block: Block, index: usize, taken: usize) {
    let (edge, since) = (func.blocks[block].preds[index], func.ops.len());
    let shortcut = func.split_edge(edge.block, edge.index as usize);
    let at = func.end_of(shortcut);
    let mut next = func.first(block);
    while let Some(value) = next {
        if let Op::Phi(list) = func.ops[value] {
            let copy = func.insert(at, Op::Copy(func.list(list)[index]), func.types[value]);
            repair.note(value, copy);
        } else {
            let duplicate = repair.duplicate(func, value, at);
            func.map_operands(duplicate, |operand| repair.renamed(operand, since));
        }
        next = func.next(value);
    }
    let onward = func.blocks[block].succs[taken];
    repair.extend_phis(func, onward, since);
    func.redirect_edge(shortcut, 0, onward.block);
    func.blocks[shortcut].cold |= func.blocks[onward.block].cold;
}
