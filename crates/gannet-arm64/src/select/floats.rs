//! Selects operations on floats.

use gannet_ssa::{BinOp, Op, Ty, UnOp, Value};

use super::Selector;
use crate::encoding::{double, float, wide};

impl Selector<'_> {
    pub(super) fn float_unary(&mut self, value: Value, op: UnOp, operand: Value) {
        let (to, from) = (self.ty(value), self.ty(operand));
        let word = match op {
            UnOp::IntToFloat => float::FROM_INTEGER | wide(from) | double(to),
            UnOp::FloatToInt => float::TO_INTEGER | wide(to) | double(from),
            UnOp::FloatToUnsigned => float::TO_UNSIGNED | wide(to) | double(from),
            UnOp::Bitcast if to.is_float() => float::FROM_BITS | wide(to) | double(to),
            UnOp::Bitcast => float::TO_BITS | wide(to) | double(to),
            UnOp::FloatToFloat if to == Ty::F64 => float::TO_DOUBLE,
            UnOp::FloatToFloat => float::TO_SINGLE,
            UnOp::Neg => float::NEGATE | double(to),
            UnOp::Abs => float::ABSOLUTE | double(to),
            UnOp::Sqrt => float::SQUARE_ROOT | double(to),
            UnOp::Floor => float::FLOOR | double(to),
            UnOp::Ceil => float::CEIL | double(to),
            UnOp::Trunc => float::TRUNCATE | double(to),
            UnOp::RoundEven => float::ROUND_EVEN | double(to),
            _ => unreachable!("{op:?} of a float reached code generation"),
        };
        self.compute_value(word, value, [operand]);
    }

    pub(super) fn float_binary(&mut self, value: Value, op: BinOp, left: Value, right: Value) {
        let word = match op {
            BinOp::Add => float::ADD,
            BinOp::Sub => float::SUB,
            BinOp::Mul => float::MULTIPLY,
            _ => float::DIVIDE,
        };
        self.compute_value(word | double(self.ty(value)), value, [left, right]);
    }

    pub(super) fn fused_multiply_add(&mut self, value: Value, operands: &[Value]) {
        let [left, right, addend] = [0, 1, 2].map(|index| match self.func.ops[operands[index]] {
            Op::Unary(UnOp::Neg, inner) => (inner, true),
            _ => (operands[index], false),
        });
        let word = float::multiply_add(left.1 != right.1, addend.1) | double(self.ty(value));
        self.compute_value(word, value, [left.0, right.0, addend.0]);
    }
}
