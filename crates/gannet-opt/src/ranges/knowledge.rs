//! What is known of integers at the current point of the walk, and proofs from it.

use gannet_base::Arena;
use gannet_ssa::{BinOp, Cond, Func, Op, UnOp, Value};

use super::interval::{Extreme, Interval, extreme};

/// The steps that one question may take.
const STEPS: u32 = 24;
/// How many of a value's newest facts are looked at.
const FACTS: usize = 6;

#[derive(Clone, Copy)]
enum Claim {
    /// The subject is at most the other value plus this.
    AtMost(i64),
    /// Like `AtMost`, when both are read without a sign.
    UnsignedAtMost(i64),
    /// `other cond subject`, which tells more once the subject is known not to be negative.
    Deferred(Cond),
}

#[derive(Clone, Copy)]
struct Fact {
    subject: Value,
    other: Value,
    claim: Claim,
    earlier: Option<u32>,
}

/// A state to go back to.
#[derive(Clone, Copy)]
pub struct Mark(usize, usize);

#[derive(Default)]
pub struct Knowledge {
    intervals: Arena<Value, Interval>,
    /// The intervals from before each narrowing.
    narrowed: Vec<(Value, Interval)>,
    newest: Arena<Value, Option<u32>>,
    facts: Vec<Fact>,
    steps: u32,
}

impl Knowledge {
    pub fn clear(&mut self, func: &Func) {
        self.intervals.reset(func.ops.len(), Interval::UNSET);
        self.newest.reset(func.ops.len(), None);
        self.narrowed.clear();
        self.facts.clear();
    }

    pub fn mark(&self) -> Mark {
        Mark(self.narrowed.len(), self.facts.len())
    }

    pub fn forget(&mut self, mark: Mark) {
        self.narrowed.drain(mark.0..).rev().for_each(|(value, old)| self.intervals[value] = old);
        self.facts.drain(mark.1..).rev().for_each(|fact| self.newest[fact.subject] = fact.earlier);
    }

    #[inline]
    pub fn interval(&self, func: &Func, value: Value) -> Interval {
        match (func.ops[value], self.intervals.get(value)) {
            (Op::Const(bits), _) => Interval::new(bits, bits),
            (_, Some(&interval)) if interval.low <= interval.high => interval,
            _ => Interval::all(func.types[value]),
        }
    }

    /// Sets what holds of `value` wherever it is used.
    pub fn define(&mut self, value: Value, interval: Interval) {
        if let Some(known) = self.intervals.as_mut_vec().get_mut(value.index()) {
            *known = interval;
        }
    }

    /// Adds to what a phi that has not been reached yet can be.
    pub fn widen(&mut self, phi: Value, interval: Interval) {
        self.intervals[phi] = self.intervals[phi].union(interval);
    }

    fn narrow(&mut self, func: &Func, value: Value, low: i128, high: i128) {
        let old = self.interval(func, value);
        let (low, high) = (low.max(old.low.into()), high.min(old.high.into()));
        let new = Interval::new(low as i64, high as i64);
        if low > high || new == old || value.index() >= self.intervals.len() {
            return;
        }
        self.narrowed.push((value, std::mem::replace(&mut self.intervals[value], new)));
        if let Some((inner, offset)) = self.exact_sum(func, value) {
            self.narrow(func, inner, low - offset, high - offset);
        }
    }

    /// `x` and `c`, if `value` is the true sum `x + c`.
    fn exact_sum(&self, func: &Func, value: Value) -> Option<(Value, i128)> {
        match func.ops[value] {
            Op::Binary(BinOp::Add, inner, offset) => {
                let (known, offset) =
                    (self.interval(func, inner), i128::from(func.as_constant(offset)?));
                let (low, high) = (i128::from(known.low) + offset, i128::from(known.high) + offset);
                Interval::within(func.types[value], low, high).map(|_| (inner, offset))
            }
            Op::Unary(UnOp::SignExtend, inner) => Some((inner, 0)),
            Op::Unary(UnOp::ZeroExtend, inner) => {
                (self.interval(func, inner).low >= 0).then_some((inner, 0))
            }
            Op::Unary(UnOp::Truncate, inner) => {
                let known = self.interval(func, inner);
                Interval::within(func.types[value], known.low.into(), known.high.into())
                    .map(|_| (inner, 0))
            }
            _ => None,
        }
    }

    fn add_fact(&mut self, subject: Value, other: Value, claim: Claim) {
        if let Some(newest) = self.newest.as_mut_vec().get_mut(subject.index()) {
            let earlier = newest.replace(self.facts.len() as u32);
            self.facts.push(Fact { subject, other, claim, earlier });
        }
    }

    fn facts_of(&self, subject: Value) -> smallvec::SmallVec<[Fact; FACTS]> {
        let fact = |index: Option<u32>| index.map(|index| self.facts[index as usize]);
        let newest = fact(self.newest.get(subject).copied().flatten());
        std::iter::successors(newest, |known| fact(known.earlier)).take(FACTS).collect()
    }

    /// Learns `x <= y + offset`.
    pub fn learn_at_most(&mut self, func: &Func, x: Value, y: Value, offset: i64) {
        let (below, above) = (self.interval(func, x), self.interval(func, y));
        self.narrow(func, x, i128::MIN, i128::from(above.high) + i128::from(offset));
        self.narrow(func, y, i128::from(below.low) - i128::from(offset), i128::MAX);
        if func.as_constant(x).is_some() || func.as_constant(y).is_some() {
            return;
        }
        self.add_fact(x, y, Claim::AtMost(offset));
        if let Some((inner, more)) = self.exact_sum(func, x)
            && let Ok(offset) = i64::try_from(i128::from(offset) - more)
        {
            self.add_fact(inner, y, Claim::AtMost(offset));
        }
    }

    /// Learns that the boolean `test` is `truth`.
    pub fn assume(&mut self, func: &Func, test: Value, truth: bool) {
        match func.ops[test] {
            Op::Compare(_, x, _) if !func.types[x].is_integer() => {}
            Op::Compare(cond, x, y) if truth => self.learn(func, cond, x, y),
            Op::Compare(cond, x, y) => self.learn(func, cond.negated_swapped(), y, x),
            _ => {}
        }
    }

    /// Learns that `limit` is not negative, as no length or capacity is.
    pub fn assume_length(&mut self, func: &Func, limit: Value) {
        let was_unknown = self.interval(func, limit).low < 0;
        self.narrow(func, limit, 0, i128::MAX);
        for fact in self.facts_of(limit).into_iter().filter(|_| was_unknown) {
            if let Claim::Deferred(cond) = fact.claim {
                self.learn(func, cond, fact.other, limit);
            }
        }
    }

    /// Learns `x cond y`.
    pub fn learn(&mut self, func: &Func, cond: Cond, x: Value, y: Value) {
        match cond {
            Cond::Lt | Cond::Le => self.learn_at_most(func, x, y, -i64::from(cond == Cond::Lt)),
            // Such as a byte that is below 128.
            Cond::LtU if func.as_constant(y) == Some(Interval::all(func.types[y]).low) => {
                self.narrow(func, x, 0, i128::MAX)
            }
            Cond::LtU | Cond::LeU if self.interval(func, y).low < 0 => {
                self.add_fact(y, x, Claim::Deferred(cond));
                if func.types[x].size() < 8 {
                    self.add_fact(x, y, Claim::UnsignedAtMost(-i64::from(cond == Cond::LtU)));
                }
            }
            Cond::LtU | Cond::LeU => {
                self.narrow(func, x, 0, i128::MAX);
                self.learn_at_most(func, x, y, -i64::from(cond == Cond::LtU));
            }
            Cond::Eq => {
                self.learn_at_most(func, x, y, 0);
                self.learn_at_most(func, y, x, 0);
            }
            Cond::Ne if self.proves(func, x, y, 0) => self.learn_at_most(func, x, y, -1),
            Cond::Ne if self.proves(func, y, x, 0) => self.learn_at_most(func, y, x, -1),
            Cond::Ne if func.as_constant(x) == Some(0) => {
                self.add_fact(y, x, Claim::Deferred(cond))
            }
            Cond::Ne if func.as_constant(y) == Some(0) => {
                self.add_fact(x, y, Claim::Deferred(cond))
            }
            Cond::Ne => {}
        }
    }

    /// Whether `x cond y` holds, if that can be proved either way.
    pub fn decide(&mut self, func: &Func, cond: Cond, x: Value, y: Value) -> Option<bool> {
        if !func.types[x].is_integer() {
            None
        } else if self.holds(func, cond, x, y) {
            Some(true)
        } else {
            self.holds(func, cond.negated_swapped(), y, x).then_some(false)
        }
    }

    /// Whether `x cond y` can be proved.
    pub fn holds(&mut self, func: &Func, cond: Cond, x: Value, y: Value) -> bool {
        match cond {
            Cond::Lt | Cond::Le => self.proves(func, x, y, -i128::from(cond == Cond::Lt)),
            Cond::LtU | Cond::LeU => {
                (self.interval(func, y).high < 0
                    || self.proves(func, x, y, -i128::from(cond == Cond::LtU)))
                    && self.at_least(func, x, 0)
            }
            Cond::Eq => self.proves(func, x, y, 0) && self.proves(func, y, x, 0),
            Cond::Ne => self.proves(func, x, y, -1) || self.proves(func, y, x, -1),
        }
    }

    /// Whether `bound <= value` can be proved.
    pub fn at_least(&mut self, func: &Func, value: Value, bound: i128) -> bool {
        if i128::from(self.interval(func, value).low) >= bound {
            return true;
        }
        if let Some((inner, offset)) = self.exact_sum(func, value) {
            return self.at_least(func, inner, bound - offset);
        }
        // A difference is right if the subtrahend lies between zero and the minuend.
        let Op::Binary(BinOp::Sub, minuend, subtrahend) = func.ops[value] else { return false };
        self.interval(func, subtrahend).low >= 0
            && self.proves(func, subtrahend, minuend, -bound.max(0))
    }

    /// Whether `x <= y + offset` can be proved.
    pub fn proves(&mut self, func: &Func, x: Value, y: Value, offset: i128) -> bool {
        if let Some(bits) = func.as_constant(x) {
            return self.at_least(func, y, i128::from(bits) - offset);
        }
        self.steps = STEPS;
        self.search(func, x, y, offset)
    }

    fn search(&mut self, func: &Func, x: Value, y: Value, offset: i128) -> bool {
        let (below, above) = (self.interval(func, x), self.interval(func, y));
        if i128::from(below.high) <= i128::from(above.low) + offset {
            return true;
        } else if x == y {
            return offset >= 0;
        } else if self.steps == 0 || i128::from(below.low) > i128::from(above.high) + offset {
            return false;
        }
        self.steps -= 1;
        if let Some((inner, more)) = self.exact_sum(func, y)
            && self.search(func, x, inner, offset + more)
        {
            return true;
        }
        self.facts_of(x).into_iter().any(|fact| match fact.claim {
            Claim::AtMost(more) => self.search(func, fact.other, y, offset - i128::from(more)),
            Claim::UnsignedAtMost(_) | Claim::Deferred(_) => false,
        }) || self.search_definition(func, x, y, offset)
    }

    /// Tries what the `narrow` integer, read without a sign, is known not to exceed.
    fn search_unsigned(&mut self, func: &Func, narrow: Value, y: Value, offset: i128) -> bool {
        match func.ops[narrow] {
            _ if func.ops[y] == Op::Unary(UnOp::ZeroExtend, narrow) => offset >= 0,
            Op::Const(bits) => {
                i128::from(func.types[narrow].unsigned(bits))
                    <= i128::from(self.interval(func, y).low) + offset
            }
            // Dropping its upper bits makes no number larger.
            Op::Unary(UnOp::Truncate, wide) => {
                self.interval(func, wide).low >= 0 && self.search(func, wide, y, offset)
            }
            _ => false,
        }
    }

    /// Tries what the instruction `x` is known not to exceed.
    fn search_definition(&mut self, func: &Func, x: Value, y: Value, offset: i128) -> bool {
        if let Some((inner, more)) = self.exact_sum(func, x) {
            return self.search(func, inner, y, offset - more);
        }
        let (op, a, b) = match func.ops[x] {
            Op::Unary(UnOp::ZeroExtend, narrow) => {
                return self.search_unsigned(func, narrow, y, offset)
                    || self.facts_of(narrow).into_iter().any(|fact| match fact.claim {
                        Claim::UnsignedAtMost(more) => {
                            self.search_unsigned(func, fact.other, y, offset - i128::from(more))
                        }
                        _ => false,
                    });
            }
            Op::Unary(UnOp::Truncate, _) => return self.search_unsigned(func, x, y, offset),
            Op::Binary(op, a, b) => (op, a, b),
            Op::Select(_, a, b) if extreme(func, x) == Some(Extreme::Lesser) => {
                return self.search(func, a, y, offset) || self.search(func, b, y, offset);
            }
            Op::Select(_, a, b) => {
                return self.search(func, a, y, offset) && self.search(func, b, y, offset);
            }
            _ => return false,
        };
        let (first, second) = (self.interval(func, a), self.interval(func, b));
        let is_count = second.high < func.types[x].bits().into();
        match op {
            // Wrapping upward only makes a sum smaller.
            BinOp::Add if second.low >= 0 => {
                self.search(func, a, y, offset - i128::from(second.high))
            }
            BinOp::Sub if first.low >= -1 && second.low >= 0 => {
                self.search(func, a, y, offset + i128::from(second.low))
            }
            BinOp::And => {
                first.low >= 0 && self.search(func, a, y, offset)
                    || second.low >= 0 && self.search(func, b, y, offset)
            }
            BinOp::Rem | BinOp::RemU => second.low >= 0 && self.search(func, b, y, offset + 1),
            BinOp::Div | BinOp::DivU => {
                first.low >= 0 && second.low >= 0 && self.search(func, a, y, offset)
            }
            BinOp::Shr | BinOp::ShrU => {
                first.low >= 0 && second.low >= 0 && is_count && self.search(func, a, y, offset)
            }
            _ => false,
        }
    }
}
