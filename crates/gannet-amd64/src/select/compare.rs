//! Selects comparisons, and what depends on the flags that they set.
//!
//! A comparison is emitted right before each instruction that tests it, so the flags are never
//! live across anything but the allocator's moves.

use gannet_base::Sym;
use gannet_codegen::{Class, Need, Virtual, traits};
use gannet_ssa::{AtomicOp, BinOp, Bounds, Cond, Op, Ty, Value};

use super::Selector;
use super::address::Source;
use super::arithmetic::working;
use crate::encoding::{Alu, Condition, Encoding};
use crate::instruction::{MachineOp, Role};

impl Selector<'_> {
    pub(super) fn panic_if(&mut self, condition: Value, helper: Sym) {
        let condition = self.test(condition, false);
        self.begin(MachineOp::PanicIf(condition, helper), traits::READS_FLAGS | traits::EFFECT);
        self.code.has_checks = true;
    }

    pub(super) fn select(&mut self, value: Value, condition: Value, mut yes: Value, mut no: Value) {
        // The register of `no` is overwritten, which costs nothing if it is a constant or dies here.
        let is_expendable = |it| (self.func.ops[it].is_constant(), !self.is_wanted(it));
        let is_swapped = is_expendable(yes) > is_expendable(no);
        let mut condition = self.test(condition, false);
        if is_swapped {
            (yes, no, condition) = (no, yes, condition.negated());
        }
        let (result, yes, no) = (self.register(value), self.register(yes), self.register(no));
        self.combine(Encoding::move_if(condition, working(self.ty(value))), result, no, yes);
        self.current().traits |= traits::READS_FLAGS;
        if self.ty(value).is_float() {
            self.current().op = MachineOp::MoveFloatIf(condition);
        }
    }

    /// Computes a comparison, or its negation, as 0 or 1.
    pub(super) fn boolean(&mut self, value: Value) {
        let result = self.register(value);
        let condition = match self.func.ops[value] {
            Op::Compare(cond, left, right) => self.compare(cond, left, right, true),
            Op::Unary(_, inner) => self.test(inner, true).negated(),
            op => unreachable!("{op:?} is no condition"),
        };
        if condition.0 < Condition::FLOAT_EQUAL.0 {
            return self.set_if(condition, result);
        }
        let (differs, unordered) = (self.temporary(Class::Integer), self.temporary(Class::Integer));
        let (alu, flip) =
            if condition == Condition::FLOAT_EQUAL { (Alu::And, 1) } else { (Alu::Or, 0) };
        self.set_if(Condition(Condition::NOT_EQUAL.0 ^ flip), differs);
        self.set_if(Condition(Condition::UNORDERED.0 ^ flip), unordered);
        self.combine(Encoding::alu(alu, Ty::I32), result, differs, unordered);
    }

    pub(super) fn set_if(&mut self, condition: Condition, result: Virtual) {
        self.begin(MachineOp::Plain(Encoding::set_if(condition)), traits::READS_FLAGS);
        self.operand(result, Need::Define, Role::Rm);
    }

    /// Sets the flags by the boolean `value`, and returns the condition that holds if it is true.
    /// That is a test of float equality only if `takes_two` allows it.
    pub(super) fn test(&mut self, value: Value, takes_two: bool) -> Condition {
        let (value, is_negated, is_alone) = self.without_negations(value);
        let condition = match self.func.ops[value] {
            Op::Compare(Cond::Eq | Cond::Ne, left, _) if self.ty(left).is_float() && !takes_two => {
                self.compare_with_zero(value, false);
                Condition::NOT_EQUAL
            }
            Op::Compare(cond, left, right) if self.is_worth_repeating(value, left, right) => {
                self.compare(cond, left, right, is_alone)
            }
            Op::Atomic(AtomicOp::CompareAndSwap, _) if is_alone && self.is_just_before(value) => {
                Condition::EQUAL
            }
            _ => {
                self.compare_with_zero(value, is_alone);
                Condition::NOT_EQUAL
            }
        };
        if is_negated { condition.negated() } else { condition }
    }

    /// `value` as an operand. A load is absorbed only if this is its only emitted user.
    fn compared(&mut self, value: Value, is_alone: bool) -> Source {
        if is_alone || self.func.ops[value].is_constant() {
            self.source(value)
        } else {
            self.register(value).into()
        }
    }

    fn compare_with_zero(&mut self, value: Value, is_alone: bool) {
        let ty = self.ty(value);
        match self.compared(value, is_alone) {
            Source::Register(value) => {
                self.begin(MachineOp::Plain(Encoding::test(ty)), 0);
                self.operand(value, Need::Use, Role::Reg);
                self.operand(value, Need::Use, Role::Rm);
            }
            memory => {
                self.perform_immediate(Encoding::alu_immediate(Alu::Compare, ty, 0), memory, 0)
            }
        }
    }

    fn compare(
        &mut self,
        cond: Cond,
        mut left: Value,
        mut right: Value,
        is_alone: bool,
    ) -> Condition {
        let ty = self.ty(left);
        if ty.is_float() {
            return self.compare_floats(cond, left, right, is_alone);
        }
        let mut condition = match cond {
            Cond::Eq => Condition::EQUAL,
            Cond::Ne => Condition::NOT_EQUAL,
            Cond::Lt => Condition::LESS,
            Cond::Le => Condition::LESS_OR_EQUAL,
            Cond::LtU => Condition::BELOW,
            Cond::LeU => Condition::BELOW_OR_EQUAL,
        };
        let merit =
            |it| if self.immediate(it).is_some() { 2 } else { u8::from(self.is_foldable_load(it)) };
        if merit(left) > merit(right) {
            (left, right, condition) = (right, left, condition.swapped());
        }
        match self.immediate(right) {
            Some(0) => match self.func.ops[left] {
                Op::Binary(BinOp::And, bits, mask)
                    if self.is_used_once(left) && self.is_near(left) =>
                {
                    return self.test_mask(bits, mask, condition, is_alone);
                }
                _ => self.compare_with_zero(left, is_alone),
            },
            Some(immediate) => {
                let left = self.compared(left, is_alone);
                self.perform_immediate(
                    Encoding::alu_immediate(Alu::Compare, ty, immediate),
                    left,
                    immediate,
                );
            }
            None => {
                let (left, right) = (self.register(left), self.compared(right, is_alone));
                self.perform(Encoding::alu(Alu::Compare, ty), left, right);
            }
        }
        condition
    }

    /// Compares `bits & mask` with zero.
    fn test_mask(
        &mut self,
        bits: Value,
        mask: Value,
        condition: Condition,
        is_alone: bool,
    ) -> Condition {
        let mut ty = self.ty(bits);
        let is_equality = condition == Condition::EQUAL || condition == Condition::NOT_EQUAL;
        if is_equality && let Some((bits, index)) = self.single_bit(bits, mask) {
            let (bits, index) = (self.register(bits), self.shift_count(index, ty));
            self.begin(MachineOp::Plain(Encoding::test_bit(ty)), 0);
            self.operand(index, Need::Use, Role::Reg);
            self.operand(bits, Need::Use, Role::Rm);
            return if condition == Condition::EQUAL {
                Condition::ABOVE_OR_EQUAL
            } else {
                Condition::BELOW
            };
        }
        if let Some(immediate) = self.immediate(mask) {
            if is_equality && (0..256).contains(&immediate) {
                ty = Ty::I8;
            }
            let bits = self.compared(bits, is_alone);
            self.perform_immediate(Encoding::test_immediate(ty), bits, immediate);
        } else {
            let (mask, bits) = (self.register(mask), self.compared(bits, is_alone));
            self.perform(Encoding::test(ty), mask, bits);
        }
        condition
    }

    /// The value and the index of the bit that `left & right` picks, if that is what it does.
    fn single_bit(&self, left: Value, right: Value) -> Option<(Value, Value)> {
        let is_one = |value| self.func.as_constant(value) == Some(1);
        let picks = |(shifted, other): (Value, Value)| match self.func.ops[shifted] {
            _ if self.ty(shifted).size() < 4 || self.is_wanted(shifted) => None,
            Op::Binary(BinOp::Shl, one, index) if is_one(one) => Some((other, index)),
            Op::Binary(BinOp::ShrU | BinOp::Shr, bits, index) if is_one(other) => {
                Some((bits, index))
            }
            _ => None,
        };
        [(left, right), (right, left)].into_iter().find_map(picks)
    }

    fn compare_floats(
        &mut self,
        cond: Cond,
        left: Value,
        right: Value,
        is_alone: bool,
    ) -> Condition {
        // "Above" is false for a NaN, and "below" is not, so the operands change places.
        let (condition, first, second) = match cond {
            Cond::Eq if left == right => (Condition::UNORDERED.negated(), left, right),
            Cond::Ne if left == right => (Condition::UNORDERED, left, right),
            Cond::Eq => (Condition::FLOAT_EQUAL, left, right),
            Cond::Ne => (Condition::FLOAT_EQUAL.negated(), left, right),
            Cond::Lt | Cond::LtU => (Condition::ABOVE, right, left),
            Cond::Le | Cond::LeU => (Condition::ABOVE_OR_EQUAL, right, left),
        };
        let (first, second) = (self.register(first), self.compared(second, is_alone));
        self.perform(Encoding::compare_floats(self.ty(left)), first, second);
        condition
    }

    pub(super) fn bounds_check(
        &mut self,
        bounds: Bounds,
        is_signed: bool,
        index: Value,
        limit: Value,
    ) {
        let small_limit = self.immediate(limit).filter(|&limit| limit >= 0);
        let small_index =
            self.immediate(index).filter(|&index| index >= 0 && small_limit.is_none());
        let index = small_index.is_none().then(|| self.register(index));
        let limit = small_limit.is_none().then(|| self.source(limit));
        self.begin(MachineOp::BoundsCheck { bounds, is_signed }, traits::EFFECT);
        self.current().immediate = small_limit.or(small_index).unwrap_or(0);
        if let Some(index) = index {
            self.operand(index, Need::Use, Role::Reg);
        }
        if let Some(limit) = limit {
            self.source_operand(limit);
        }
        self.code.has_checks = true;
    }
}
