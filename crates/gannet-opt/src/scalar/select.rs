//! Turns short branches into selections, and two tests of one number into a test of its range.
//!
//! Both run instructions on paths that did not have them, so those must be cheap and unable to fault.
//! A pointer that is computed in vain may be invalid, so nothing may number values after this pass.

use gannet_ssa::{BinOp, Block, Cond, Edge, Func, Op, Terminator, Ty, UnOp, Value};
use smallvec::SmallVec;

use super::clean::remove_trivial_phis;
use crate::graph::Graph;

/// The most selections and speculated instructions that may replace one branch.
const MAX_COST: usize = 4;

/// Whether `op` is harmless wherever its operands are available.
pub fn can_speculate(func: &Func, op: Op) -> bool {
    use UnOp::*;
    match op {
        // These follow a test that the processor has them.
        Op::Unary(op, _) => !matches!(op, PopCount | Floor | Ceil | Trunc | RoundEven),
        Op::Binary(op, _, divisor) if op.is_division() => {
            func.types[divisor].is_float()
                || func.as_constant(divisor).is_some_and(|bits| bits != 0)
        }
        _ => matches!(op, Op::Binary(..) | Op::Compare(..) | Op::Select(..) | Op::PtrAdd(..)),
    }
}

pub fn convert_branches(func: &mut Func, graph: &mut Graph) -> bool {
    let mut changed = false;
    for rewrite in [merge_range_tests, convert] {
        for &block in graph.order(func).order().iter().rev() {
            if let Terminator::Branch(test) = func.blocks[block].terminator {
                changed |= rewrite(func, block, test).is_some();
            }
        }
    }
    if changed {
        graph.changed();
    }
    changed
}

/// The block that only this successor edge leads through, if any, and the edge after that.
fn arm(func: &Func, block: Block, index: usize) -> (Option<Block>, Edge) {
    let edge = func.blocks[block].succs[index];
    let data = &func.blocks[edge.block];
    match data.terminator {
        Terminator::Jump if data.preds.len() == 1 => (Some(edge.block), data.succs[0]),
        _ => (None, edge),
    }
}

fn convert(func: &mut Func, block: Block, test: Value) -> Option<()> {
    let [(first, yes), (second, no)] = [0, 1].map(|index| arm(func, block, index));
    let arms = || first.into_iter().chain(second);
    if yes.block != no.block || arms().any(|arm| func.blocks[arm].cold) {
        return None;
    }
    let mut cost = 0;
    for value in arms().flat_map(|arm| func.values(arm)) {
        let op = func.ops[value];
        let is_slow =
            func.types[value].is_float() || matches!(op, Op::Binary(op, ..) if op.is_division());
        cost += 1;
        (cost <= MAX_COST && !is_slow && can_speculate(func, op)).then_some(())?;
    }
    let mut choices = SmallVec::<[_; MAX_COST]>::new();
    for (phi, list) in func.phis(yes.block) {
        let [first, second] =
            [yes, no].map(|edge| func.resolve(func.list(list)[edge.index as usize]));
        if first != second {
            (!steers_own_load(func, test, [first, second])).then_some(())?;
            choices.push((list, Op::Select(test, first, second), func.types[phi]));
            (cost + choices.len() <= MAX_COST && !func.types[phi].is_float()).then_some(())?;
        }
    }
    arms().for_each(|arm| func.move_instructions(func.first(arm), block));
    for (list, select, ty) in choices {
        func.list_mut(list)[yes.index as usize] = func.emit(func.end_of(block), select, ty);
    }
    // With the arms gone, the branch around this one can be converted too.
    func.keep_successor(block, 0);
    second.into_iter().for_each(|arm| func.remove_successors(arm));
    while let Terminator::Jump = func.blocks[block].terminator
        && let next = func.successor(block, 0)
        && next != block
        && func.blocks[next].preds.len() == 1
        && func.values(next).nth(2 * MAX_COST).is_none()
    {
        remove_trivial_phis(func, next);
        func.remove_successors(block);
        func.move_instructions(func.first(next), block);
        func.move_terminator(next, block);
    }
    Some(())
}

/// Whether `test` looks for one value at the place of a scan, and `choices` are that place moved on. The
/// processor predicts such a branch, but each turn would have to wait for a selection.
fn steers_own_load(func: &Func, test: Value, choices: [Value; 2]) -> bool {
    let Op::Compare(Cond::Eq | Cond::Ne, left, _) = func.ops[test] else { return false };
    let Op::Load { addr, .. } = func.ops[left] else { return false };
    let start = |value| match func.ops[value] {
        Op::Binary(BinOp::Add, start, _) => start,
        _ => value,
    };
    choices.map(start).into_iter().any(|place| {
        matches!(func.ops[place], Op::Phi(_)) && is_computed_from(func, addr, place, 3)
    })
}

fn is_computed_from(func: &Func, value: Value, source: Value, depth: u32) -> bool {
    let follows = |operand| is_computed_from(func, operand, source, depth - 1);
    value == source
        || depth > 0 && func.ops[value].is_pure() && func.operands(value).into_iter().any(follows)
}

/// The numbers for which `test` is `truth`: a value, whether it is signed, and its least and greatest.
fn half_line(func: &Func, test: Value, truth: bool) -> Option<(Value, bool, i128, i128)> {
    let Op::Compare(cond, left, right) = func.ops[test] else { return None };
    let (cond, left, right) =
        if truth { (cond, left, right) } else { (cond.negated_swapped(), right, left) };
    let ty = func.types[left];
    if !ty.is_integer() || matches!(cond, Cond::Eq | Cond::Ne) {
        return None;
    }
    let signed = matches!(cond, Cond::Lt | Cond::Le);
    let gap = i128::from(matches!(cond, Cond::Lt | Cond::LtU));
    let least = if signed { -1 << (ty.bits() - 1) } else { 0 };
    let number = |value| {
        func.as_constant(value)
            .map(|bits| if signed { bits.into() } else { i128::from(ty.unsigned(bits)) })
    };
    match (number(left), number(right)) {
        (None, Some(bound)) => Some((left, signed, least, bound - gap)),
        (Some(bound), None) => Some((right, signed, bound + gap, least + (1 << ty.bits()) - 1)),
        _ => None,
    }
}

/// `low <= x && x <= high` is `x - low <= high - low` without a sign.
fn merge_range_tests(func: &mut Func, block: Block, test: Value) -> Option<()> {
    (0..2).find_map(|onward| {
        let inner = func.successor(block, onward);
        let Terminator::Branch(inner_test) = func.blocks[inner].terminator else { return None };
        if inner == block
            || func.blocks[inner].preds.len() != 1
            || func.values(inner).any(|v| v != inner_test)
        {
            return None;
        }
        let out = func.blocks[block].succs[1 - onward];
        let inner_out = (0..2).find(|&index| func.successor(inner, index) == out.block)?;
        let other = func.blocks[inner].succs[inner_out];
        let first = half_line(func, test, onward == 0)?;
        let second = half_line(func, inner_test, inner_out == 1)?;
        let (low, high) = (first.2.max(second.2), first.3.min(second.3));
        let agree = |(_, list)| {
            func.list(list)[out.index as usize] == func.list(list)[other.index as usize]
        };
        if (first.0, first.1) != (second.0, second.1)
            || low > high
            || !func.phis(out.block).all(agree)
        {
            return None;
        }
        func.keep_successor(block, onward);
        func.remove_successors(block);
        func.move_instructions(func.first(inner), block);
        func.move_terminator(inner, block);
        let at = func.end_of(block);
        let distance = func.emit_with_constant(at, BinOp::Sub, first.0, low as i64);
        let width = func.constant(func.types[first.0], (high - low) as i64);
        let within = func.emit(at, Op::Compare(Cond::LeU, distance, width), Ty::I8);
        func.blocks[block].terminator = Terminator::Branch(within);
        if inner_out == 0 {
            func.swap_successors(block);
        }
        Some(())
    })
}
