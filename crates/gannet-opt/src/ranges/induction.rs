//! Bounds the phis of a loop that only count up, or only down.
//!
//! Such a counter never passes back over its first value, provided that it cannot wrap. A test on
//! the way round the loop proves that; so does a 64-bit counter's small step, since no program runs
//! long enough to use up its range.

use gannet_ssa::{BinOp, Block, Cond, Dominators, Func, Op, Terminator, Ty, Value};

use super::{Interval, Knowledge};

/// No loop goes round this often: at one turn a nanosecond it would take over four years.
const TURNS: i128 = 1 << 57;

/// A phi of a loop's header, and one edge back to it.
struct Turn<'a> {
    func: &'a Func,
    tree: &'a Dominators,
    phi: Value,
    header: Block,
    latch: Block,
    /// The phi's next value.
    next: Value,
}

/// Learns what holds of `phi`, whose interval so far is that of its first values.
pub fn bound(known: &mut Knowledge, func: &Func, tree: &Dominators, phi: Value) {
    let (ty, header) = (func.types[phi], func.before(phi).block);
    if !ty.is_integer() {
        return;
    }
    let start = known.interval(func, phi);
    known.define(phi, Interval::all(ty));
    let (mut turns, mut firsts) = (Vec::new(), Vec::new());
    for (edge, value) in func.blocks[header].preds.iter().zip(func.operands(phi)) {
        let next = func.resolve(value);
        if tree.dominates(header, edge.block) {
            turns.push(Turn { func, tree, phi, header, latch: edge.block, next });
        } else if tree.rank(edge.block) < tree.rank(header) {
            firsts.push(next);
        } else {
            return;
        }
    }
    let steps = turns
        .iter()
        .try_fold(Interval::new(0, 0), |all, turn| Some(all.union(turn.step(turn.next, 4)?)));
    let Some(steps) = steps.filter(|steps| steps.low == 0 || steps.high == 0) else { return };
    let step = i128::from(steps.low + steps.high);
    let (low, high, all) = (i128::from(start.low), i128::from(start.high), Interval::all(ty));
    let first = if let [first] = firsts[..] { Some(first) } else { None };

    // The furthest that the counter gets, by the tests and by time.
    let by_tests =
        turns.iter().map(|turn| turn.furthest(known, step, if step > 0 { high } else { low }));
    let by_time = if ty == Ty::I64 { step * TURNS } else { step.signum() << 64 };
    let interval = if step >= 0 {
        Interval::within(ty, low, by_tests.fold(high, i128::max).min(high + by_time))
    } else {
        Interval::within(ty, by_tests.fold(low, i128::min).max(low + by_time), high)
    };
    let Some(interval) = interval.filter(|&interval| interval != all || first.is_some()) else {
        return;
    };
    known.define(phi, interval);
    let Some(first) = first else { return };
    if step >= 0 {
        known.learn_at_most(func, first, phi, 0);
    } else {
        known.learn_at_most(func, phi, first, 0);
    }
    if let [turn] = &turns[..] {
        turn.carry_test(known, first);
    }
}

impl Turn<'_> {
    /// How far `value` can be from the phi.
    fn step(&self, value: Value, depth: u32) -> Option<Interval> {
        let (func, value) = (self.func, self.func.resolve(value));
        let step = |operand| self.step(operand, depth.checked_sub(1)?);
        match func.ops[value] {
            _ if value == self.phi => Some(Interval::new(0, 0)),
            Op::Binary(BinOp::Add, inner, by) => {
                let by = i64::from(i32::try_from(func.as_constant(by)?).ok()?);
                step(inner).map(|inner| Interval::new(inner.low + by, inner.high + by))
            }
            Op::Phi(list) if list.len() <= 4 && func.block_of(value) != Some(self.header) => func
                .list(list)
                .iter()
                .try_fold(Interval::UNSET, |all, &operand| Some(all.union(step(operand)?))),
            _ => None,
        }
    }

    /// Whether `value` is computed before the loop.
    fn is_fixed(&self, value: Value) -> bool {
        self.func
            .block_of(value)
            .is_some_and(|home| home != self.header && self.tree.dominates(home, self.header))
    }

    /// Comparisons that hold whenever control goes back by this edge.
    fn tests(&self) -> impl Iterator<Item = (Cond, Value, Value)> {
        let (func, tree) = (self.func, self.tree);
        let above = std::iter::successors(Some(self.latch), |&block| tree.parent(block));
        let near_latch = above.take_while(|&block| block != self.header).take(8);
        let near_header = func.blocks[self.header].succs.iter().map(|edge| edge.block).take(2);
        let passed = near_latch
            .chain(near_header.filter(|&b| b != self.header && tree.dominates(b, self.latch)));
        let entries = passed.filter_map(|block| {
            if let [edge] = func.blocks[block].preds[..] { Some(edge) } else { None }
        });
        let mut back =
            func.blocks[self.header].preds.iter().filter(|edge| edge.block == self.latch).copied();
        let back = back.next().filter(|_| back.next().is_none());
        entries.chain(back).filter_map(|edge| {
            let Terminator::Branch(test) = func.blocks[edge.block].terminator else { return None };
            let Op::Compare(cond, x, y) = func.ops[func.resolve(test)] else { return None };
            let (x, y) = (func.resolve(x), func.resolve(y));
            Some(if edge.index == 0 { (cond, x, y) } else { (cond.negated_swapped(), y, x) })
        })
    }

    /// The furthest true value that a step can reach, from a first value no further than `start`.
    fn furthest(&self, known: &Knowledge, step: i128, start: i128) -> i128 {
        let func = self.func;
        let reach = |(cond, x, y): (Cond, Value, Value)| {
            let (counter, bound) = if step > 0 { (x, y) } else { (y, x) };
            if counter != self.phi && counter != self.next {
                return None;
            }
            let bound = if self.is_fixed(bound) {
                known.interval(func, bound)
            } else {
                Interval::all(func.types[bound])
            };
            let gap = match cond {
                Cond::Lt | Cond::Le => i128::from(cond == Cond::Lt),
                Cond::LtU | Cond::LeU if step > 0 && bound.low >= 0 => {
                    i128::from(cond == Cond::LtU)
                }
                _ => return None,
            };
            let last =
                if step > 0 { i128::from(bound.high) - gap } else { i128::from(bound.low) + gap };
            let last = match counter == self.phi {
                true => last,
                false if step > 0 => last.max(start),
                false => last.min(start),
            };
            Some(last + step)
        };
        let reaches = self.tests().filter_map(reach);
        if step > 0 {
            reaches.fold(i128::MAX, i128::min)
        } else {
            reaches.fold(i128::MIN, i128::max)
        }
    }

    /// A test that each next value passes, and the first one too, holds of the phi.
    fn carry_test(&self, known: &mut Knowledge, first: Value) {
        let func = self.func;
        for (cond, x, y) in self.tests().filter(|test| matches!(test.0, Cond::Lt | Cond::Le)) {
            if x == self.next && self.is_fixed(y) && known.holds(func, cond, first, y) {
                known.learn(func, cond, self.phi, y);
            } else if y == self.next && self.is_fixed(x) && known.holds(func, cond, x, first) {
                known.learn(func, cond, x, self.phi);
            }
        }
    }
}
