//! Rules for operations on one value, and for selections.

use super::{Folded, Folder, evaluate_unary, rewrite, same};
use crate::{BinOp, Cond, Op, UnOp, Value};

impl Folder<'_> {
    pub(super) fn unary(&mut self, op: UnOp, operand: Value) -> Option<Folded> {
        use UnOp::*;
        let from = self.func.types[operand];
        if from == self.ty && matches!(op, ZeroExtend | SignExtend | Truncate | FloatToFloat) {
            return same(operand);
        }
        match (op, self.op(operand)) {
            (_, Op::Const(bits)) => self.constant(evaluate_unary(op, from, self.ty, bits)?),
            (Neg | Complement | Not | Bitcast | ByteSwap, Op::Unary(inner, x)) if inner == op => {
                same(x)
            }
            (Neg, Op::Binary(BinOp::Sub, x, y)) if from.is_integer() => {
                rewrite(Op::Binary(BinOp::Sub, y, x))
            }
            (Not, Op::Compare(cond, x, y))
                if !self.func.types[x].is_float() || matches!(cond, Cond::Eq | Cond::Ne) =>
            {
                rewrite(Op::Compare(cond.negated_swapped(), y, x))
            }
            (ZeroExtend | SignExtend, Op::Unary(ZeroExtend, x)) => {
                rewrite(Op::Unary(ZeroExtend, x))
            }
            (SignExtend, Op::Unary(SignExtend, x)) | (Truncate, Op::Unary(Truncate, x)) => {
                rewrite(Op::Unary(op, x))
            }
            (Truncate, Op::Unary(extend @ (ZeroExtend | SignExtend), x)) => {
                let widens = self.func.types[x].size() < self.ty.size();
                rewrite(Op::Unary(if widens { extend } else { Truncate }, x))
            }
            (Truncate, Op::Binary(BinOp::And, x, mask))
                if self.bits(mask).is_some_and(|mask| self.ty.wrap(mask) == -1) =>
            {
                rewrite(Op::Unary(Truncate, x))
            }
            (ZeroExtend, Op::Unary(Truncate, x))
                if self.func.types[x] == self.ty
                    && self.func.unsigned_limit(x) <= from.unsigned(-1) =>
            {
                same(x)
            }
            (SignExtend, _) if self.func.unsigned_limit(operand) <= from.unsigned(-1) >> 1 => {
                rewrite(Op::Unary(ZeroExtend, operand))
            }
            _ => None,
        }
    }

    pub(super) fn select(
        &mut self,
        condition: Value,
        first: Value,
        second: Value,
    ) -> Option<Folded> {
        match self.op(condition) {
            _ if first == second => return same(first),
            Op::Const(bits) => return same(if bits == 0 { second } else { first }),
            Op::Unary(UnOp::Not, opposite) => return rewrite(Op::Select(opposite, second, first)),
            _ => {}
        }
        match (self.bits(first)?, self.bits(second)?) {
            (1, 0) if self.ty.is_integer() => rewrite(Op::Unary(UnOp::ZeroExtend, condition)),
            (0, 1) if self.ty.is_integer() => {
                let opposite =
                    self.func.emit(self.at, Op::Unary(UnOp::Not, condition), crate::Ty::I8);
                rewrite(Op::Unary(UnOp::ZeroExtend, opposite))
            }
            _ => None,
        }
    }
}
