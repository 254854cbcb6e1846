//! Selects comparisons, and what depends on them.
//!
//! A comparison is emitted right before each instruction that tests it, so the flags are never
//! live across anything but the allocator's moves. A jump can test a register for zero, or one of
//! its bits, without them.

use gannet_codegen::{Need, Virtual, traits};
use gannet_ssa::{AtomicOp, BinOp, Bounds, Cond, Op, Ty, UnOp, Value};

use super::{D, M, N, Selector};
use crate::encoding::{
    self, CHOOSE_OR_INCREMENT, COMPARE, Condition, Jump, TEST, double, extending, float, wide,
    with_mask, with_number,
};
use crate::instruction::MachineOp;

/// What a boolean comes to.
#[derive(Clone, Copy)]
enum Test {
    /// A comparison that is made here.
    Compare(Cond, Value, Value),
    /// The flags that the instruction before has left.
    Flags(Condition),
    /// The lowest bit of a register.
    Bit(Value),
}

impl Selector<'_> {
    /// What the boolean `value` comes to, and whether it is the negation of that.
    fn analyze(&self, value: Value) -> (Test, bool) {
        let (value, is_negated, is_alone) = self.without_negations(value);
        let test = match self.func.ops[value] {
            Op::Compare(cond, left, right) if self.is_worth_repeating(value, left, right) => {
                Test::Compare(cond, left, right)
            }
            Op::Atomic(AtomicOp::CompareAndSwap, _) if is_alone && self.is_just_before(value) => {
                Test::Flags(Condition::EQUAL)
            }
            _ => Test::Bit(value),
        };
        (test, is_negated)
    }

    /// Writes the instruction that `op` makes of a jump which is taken if `condition` is true.
    pub(super) fn jump_if(&mut self, condition: Value, op: impl Fn(Jump) -> MachineOp, traits: u8) {
        let (test, is_negated) = self.analyze(condition);
        let direct = match test {
            Test::Compare(cond, left, right) => self.direct_jump(cond, left, right),
            Test::Bit(value) => Some((Jump::if_clear(0).negated(), value)),
            Test::Flags(_) => None,
        };
        let (jump, tested) = match direct {
            Some((jump, value)) => (jump, Some(self.register(value))),
            None => (self.flags_for(test).into(), None),
        };
        self.begin(
            op(if is_negated { jump.negated() } else { jump }),
            traits | traits::READS_FLAGS,
        );
        tested.into_iter().for_each(|it| self.operand(it, Need::Use, D));
    }

    /// The jump that does a comparison by itself, and the value that it tests.
    fn direct_jump(&self, cond: Cond, left: Value, right: Value) -> Option<(Jump, Value)> {
        let (ty, is_zero) = (self.ty(left), |it| self.func.as_constant(it) == Some(0));
        let (sign, zero_is_left) = (Jump::if_clear(ty.bits() - 1), is_zero(left));
        let value = if zero_is_left { right } else { Some(left).filter(|_| is_zero(right))? };
        let holds_for_zero = match (cond, zero_is_left) {
            _ if ty.is_float() => return None,
            (Cond::Lt, false) => return Some((sign.negated(), value)),
            (Cond::Le, true) => return Some((sign, value)),
            (Cond::Eq, _) | (Cond::LeU, false) => true,
            (Cond::Ne, _) | (Cond::LtU, true) => false,
            _ => return None,
        };
        let (jump, value) = match self.absorbable(value) {
            Some(Op::Binary(BinOp::And, bits, mask)) => {
                let mask = ty.unsigned(self.func.as_constant(mask)?);
                mask.is_power_of_two().then(|| (Jump::if_clear(mask.ilog2()), bits))?
            }
            _ => self.is_extended(value, false).then(|| (Jump::if_zero(ty), value))?,
        };
        Some((if holds_for_zero { jump } else { jump.negated() }, value))
    }

    /// Sets the flags by the boolean `value`, and returns the condition that holds if it is true.
    fn test(&mut self, value: Value) -> Condition {
        let (test, is_negated) = self.analyze(value);
        let condition = self.flags_for(test);
        if is_negated { condition.negated() } else { condition }
    }

    fn flags_for(&mut self, test: Test) -> Condition {
        match test {
            Test::Compare(cond, left, right) if self.ty(left).is_float() => {
                self.compare_floats(cond, left, right)
            }
            Test::Compare(cond, left, right) => self.compare(cond, left, right),
            Test::Flags(condition) => condition,
            Test::Bit(value) => {
                let value = self.register(value);
                self.set_flags(with_mask(TEST, Ty::I32, 1).expect("one bit is a mask"), [value]);
                Condition::NOT_EQUAL
            }
        }
    }

    fn compare(&mut self, cond: Cond, mut left: Value, mut right: Value) -> Condition {
        let (ty, is_signed) = (self.ty(left), matches!(cond, Cond::Lt | Cond::Le));
        let mut condition = match cond {
            Cond::Eq => Condition::EQUAL,
            Cond::Ne => Condition::NOT_EQUAL,
            Cond::Lt => Condition::LESS,
            Cond::Le => Condition::LESS_OR_EQUAL,
            Cond::LtU => Condition::BELOW,
            Cond::LeU => Condition::BELOW_OR_EQUAL,
        };
        let merit = |it| (self.func.as_constant(it).is_some(), !self.is_extended(it, is_signed));
        if merit(left) > merit(right) {
            (left, right, condition) = (right, left, condition.swapped());
        }
        let number = self.func.as_constant(right);
        if number == Some(0) && matches!(cond, Cond::Eq | Cond::Ne) && self.test_mask(left) {
            return condition;
        }
        let left = self.extended(left, is_signed);
        let number =
            number.map(|it| if is_signed || ty.size() >= 4 { it } else { ty.unsigned(it) as i64 });
        if let Some(word) = number.and_then(|it| with_number(COMPARE, ty, it)) {
            self.set_flags(word, [left]);
            return condition;
        }
        let (right, form) = match self.is_extended(right, is_signed) {
            true if ty.size() >= 4 => self.shifted_operand(right, false).unwrap_or((right, 0)),
            true => (right, 0),
            false => (right, extending(ty, is_signed, 0)),
        };
        let right = self.register(right);
        self.set_flags(COMPARE | wide(ty) | form, [left, right]);
        condition
    }

    /// Finds whether `value` is zero by a test of some bits, if that saves an instruction. Returns
    /// whether it did.
    fn test_mask(&mut self, value: Value) -> bool {
        let ty = self.ty(value);
        let (bits, word) = match self.absorbable(value) {
            Some(Op::Binary(BinOp::And, bits, mask)) => {
                let word =
                    self.func.as_constant(mask).and_then(|it| with_mask(TEST, ty, ty.unsigned(it)));
                if word.is_none()
                    && (self.is_extended(bits, false) || self.is_extended(mask, false))
                {
                    let operands = [bits, mask].map(|it| self.register(it));
                    self.set_flags(TEST | wide(ty), operands);
                    return true;
                }
                (bits, word)
            }
            _ if self.is_extended(value, false) => return false,
            _ => (value, with_mask(TEST, ty, ty.unsigned(-1))),
        };
        let Some(word) = word else { return false };
        let bits = self.register(bits);
        self.set_flags(word, [bits]);
        true
    }

    fn compare_floats(&mut self, cond: Cond, left: Value, right: Value) -> Condition {
        let (size, is_zero) = (double(self.ty(left)), |it| self.func.as_constant(it) == Some(0));
        // None of these holds for a NaN, but for the second.
        let (condition, swapped) = match cond {
            Cond::Eq => (Condition::EQUAL, Condition::EQUAL),
            Cond::Ne => (Condition::NOT_EQUAL, Condition::NOT_EQUAL),
            Cond::Lt | Cond::LtU => (Condition::NEGATIVE, Condition::GREATER),
            Cond::Le | Cond::LeU => (Condition::BELOW_OR_EQUAL, Condition::GREATER_OR_EQUAL),
        };
        let (other, condition) = match (is_zero(left), is_zero(right)) {
            (_, true) => (self.register(left), condition),
            (true, _) => (self.register(right), swapped),
            _ => {
                let operands = [left, right].map(|it| self.register(it));
                self.set_flags(float::COMPARE | size, operands);
                return condition;
            }
        };
        self.set_flags(float::COMPARE_WITH_ZERO | size, [other]);
        condition
    }

    /// Computes a comparison, or its negation, as 0 or 1.
    pub(super) fn boolean(&mut self, value: Value) {
        let result = self.register(value);
        let condition = match self.func.ops[value] {
            Op::Compare(cond, left, right) => self.flags_for(Test::Compare(cond, left, right)),
            Op::Unary(_, inner) => self.test(inner).negated(),
            op => unreachable!("{op:?} is no condition"),
        };
        self.set_if(condition, result);
    }

    pub(super) fn set_if(&mut self, condition: Condition, result: Virtual) {
        self.compute(CHOOSE_OR_INCREMENT | condition.negated().bits(), result, [None, None]);
        self.current().traits |= traits::READS_FLAGS;
    }

    pub(super) fn select(&mut self, value: Value, condition: Value, mut yes: Value, mut no: Value) {
        let (result, ty, mut condition) =
            (self.register(value), self.ty(value), self.test(condition));
        if ty.is_float() {
            self.compute_value(float::CHOOSE | double(ty) | condition.bits(), value, [yes, no]);
        } else {
            if self.altered(no).is_none() && self.altered(yes).is_some() {
                (yes, no, condition) = (no, yes, condition.negated());
            }
            let (op, no) = self.altered(no).unwrap_or((encoding::CHOOSE, Some(no)));
            let operands = [Some(yes), no].map(|it| self.unless_zero(it?));
            self.compute(op | wide(ty) | condition.bits(), result, operands);
        }
        self.current().traits |= traits::READS_FLAGS;
    }

    /// The choice that makes `value` from another one, or from zero, if there is one.
    fn altered(&self, value: Value) -> Option<(u32, Option<Value>)> {
        let is_one = |it| self.func.as_constant(it) == Some(1);
        match self.absorbable(value) {
            _ if is_one(value) => Some((CHOOSE_OR_INCREMENT, None)),
            Some(Op::Binary(BinOp::Add, inner, one)) if is_one(one) => {
                Some((CHOOSE_OR_INCREMENT, Some(inner)))
            }
            Some(Op::Unary(UnOp::Neg, inner)) => Some((encoding::CHOOSE_OR_NEGATE, Some(inner))),
            _ => None,
        }
    }

    pub(super) fn bounds_check(
        &mut self,
        bounds: Bounds,
        is_signed: bool,
        index: Value,
        limit: Value,
    ) {
        let small = |it| self.immediate(it).filter(|it| (0..4096).contains(it));
        let small_limit = small(limit);
        let small_index = small(index).filter(|_| small_limit.is_none());
        let operands = [(index, small_index, N), (limit, small_limit, M)];
        let operands = operands
            .map(|(value, small, role)| small.is_none().then(|| (self.register(value), role)));
        self.begin(MachineOp::BoundsCheck { bounds, is_signed }, traits::EFFECT);
        self.current().immediate = small_limit.or(small_index).unwrap_or(0);
        operands
            .into_iter()
            .flatten()
            .for_each(|(value, role)| self.operand(value, Need::Use, role));
        self.code.has_checks = true;
    }
}
