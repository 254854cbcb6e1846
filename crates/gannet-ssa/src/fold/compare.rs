//! Rules for comparisons.

use gannet_base::Sym;
use gannet_target::{SymKind, SymName};

use super::{Folded, Folder, evaluate_compare, rewrite, same};
use crate::{BinOp, Cond, Op, Ty, UnOp, Value};

impl Folder<'_> {
    pub(super) fn compare(&mut self, cond: Cond, left: Value, right: Value) -> Option<Folded> {
        if let Some(holds) = self.decide(cond, left, right) {
            return self.constant(holds.into());
        }
        if self.func.types[left].is_float() {
            return None;
        }
        match (cond, self.bits(left), self.bits(right)) {
            (Cond::Eq | Cond::Ne, Some(_), _) => rewrite(Op::Compare(cond, right, left)),
            (Cond::Eq | Cond::Ne, _, Some(bits)) => self.equals_constant(cond, left, bits),
            (Cond::LtU, Some(0), _) => rewrite(Op::Compare(Cond::Ne, right, left)),
            (Cond::LeU, _, Some(0)) => rewrite(Op::Compare(Cond::Eq, left, right)),
            _ => None,
        }
    }

    /// Whether the comparison holds, if the operands' own form tells.
    pub(super) fn decide(&self, cond: Cond, left: Value, right: Value) -> Option<bool> {
        let ty = self.func.types[left];
        match (self.op(left), self.op(right)) {
            (Op::Const(left), Op::Const(right)) => Some(evaluate_compare(cond, ty, left, right)),
            _ if ty.is_float() => None,
            _ if left == right => Some(cond.holds(0, 0)),
            (Op::SymAddr(first, 0), Op::SymAddr(second, 0))
                if matches!(cond, Cond::Eq | Cond::Ne) && is_unique(first) && is_unique(second) =>
            {
                Some((first == second) == (cond == Cond::Eq))
            }
            (_, Op::Const(0))
                if matches!(cond, Cond::Eq | Cond::Ne) && self.func.is_never_nil(left) =>
            {
                Some(cond == Cond::Ne)
            }
            (_, Op::Const(bits)) => self.decide_by_limit(cond, left, bits),
            (Op::Const(bits), _) => {
                self.decide_by_limit(cond.negated_swapped(), right, bits).map(|holds| !holds)
            }
            _ => None,
        }
    }

    fn decide_by_limit(&self, cond: Cond, value: Value, bits: i64) -> Option<bool> {
        let ty = self.func.types[value];
        let limit = i128::from(self.func.unsigned_limit(value));
        let bound = match cond {
            Cond::Lt | Cond::Le if limit >> (ty.bits() - 1) != 0 => return None,
            Cond::Lt | Cond::Le => i128::from(bits),
            _ => i128::from(ty.unsigned(bits)),
        };
        match cond {
            Cond::Eq | Cond::Ne => (bound > limit).then_some(cond == Cond::Ne),
            Cond::Lt | Cond::LtU => (bound > limit || bound <= 0).then_some(bound > 0),
            Cond::Le | Cond::LeU => (bound >= limit || bound < 0).then_some(bound >= 0),
        }
    }

    fn equals_constant(&mut self, cond: Cond, left: Value, bits: i64) -> Option<Folded> {
        let ty = self.func.types[left];
        let (inner, bits) = match self.op(left) {
            Op::Compare(..) | Op::Unary(UnOp::Not, _) => {
                return self.boolean(left, (bits == 1) == (cond == Cond::Eq));
            }
            Op::Select(condition, first, second) => {
                let first = cond.holds(self.bits(first)?, bits);
                if first == cond.holds(self.bits(second)?, bits) {
                    return self.constant(first.into());
                }
                return self.boolean(condition, first);
            }
            Op::Binary(BinOp::Sub | BinOp::Xor, x, y) if bits == 0 => {
                return rewrite(Op::Compare(cond, x, y));
            }
            Op::Unary(UnOp::ZeroExtend, narrow)
                if ty.unsigned(bits) <= self.func.types[narrow].unsigned(-1) =>
            {
                (narrow, bits)
            }
            _ => return None,
        };
        let right = self.func.constant(self.func.types[inner], bits);
        rewrite(Op::Compare(cond, inner, right))
    }

    fn boolean(&mut self, value: Value, positive: bool) -> Option<Folded> {
        debug_assert_eq!(self.func.types[value], Ty::I8);
        if positive { same(value) } else { rewrite(Op::Unary(UnOp::Not, value)) }
    }
}

/// Whether no other symbol has this one's address: it is a type descriptor or an itab.
fn is_unique(sym: Sym) -> bool {
    matches!(sym.kind(), SymKind::Descriptor | SymKind::Itab)
}
