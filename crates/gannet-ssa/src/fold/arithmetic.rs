//! Rules for operations on two values. Integers wrap, so sums regroup freely; floats never do.

use super::{Folded, Folder, evaluate_binary, rewrite, same};
use crate::BinOp::{self, *};
use crate::{Op, Ty, UnOp, Value};

impl Folder<'_> {
    pub(super) fn binary(&mut self, op: BinOp, left: Value, right: Value) -> Option<Folded> {
        match (self.bits(left), self.bits(right)) {
            (Some(left), Some(right)) => self.constant(evaluate_binary(op, self.ty, left, right)?),
            (_, Some(bits)) if self.ty.is_float() => self.float_by_constant(op, left, bits),
            _ if self.ty.is_float() => None,
            (Some(_), _) if op.is_commutative() => rewrite(Op::Binary(op, right, left)),
            (Some(0), _) if op.is_shift() || op == IfPositive => same(left),
            (Some(_), _) if op == NotBelow => same(left),
            (Some(0), _) if op == Sub => rewrite(Op::Unary(UnOp::Neg, right)),
            (_, Some(count)) if op.is_shift() => self.shift(op, left, count),
            (_, Some(bits)) => self.by_constant(op, left, bits),
            _ => self.of_variables(op, left, right),
        }
    }

    /// The instruction `left op bits`.
    fn apply(&mut self, op: BinOp, left: Value, bits: i64) -> Option<Folded> {
        let right = self.func.constant(if op.is_shift() { Ty::I64 } else { self.ty }, bits);
        rewrite(Op::Binary(op, left, right))
    }

    /// Dividing by a power of two is multiplying by its reciprocal, which is exact.
    fn float_by_constant(&mut self, op: BinOp, left: Value, bits: i64) -> Option<Folded> {
        let (fraction, bias) = if self.ty == Ty::F32 { (23, 127) } else { (52, 1023) };
        let exponent = bits >> fraction;
        if op != Div || bits != exponent << fraction || !(1..2 * bias).contains(&exponent) {
            return None;
        }
        self.apply(Mul, left, (2 * bias - exponent) << fraction)
    }

    fn by_constant(&mut self, op: BinOp, left: Value, bits: i64) -> Option<Folded> {
        let unsigned = self.ty.unsigned(bits);
        let power = unsigned.is_power_of_two().then(|| i64::from(unsigned.trailing_zeros()));
        match (op, bits, power) {
            (Add | Sub | Or | Xor, 0, _) | (Mul | Div | DivU, 1, _) | (And, -1, _) => same(left),
            (Mul | And | MulHigh | MulHighU, 0, _) | (Rem, 1 | -1, _) => self.constant(0),
            (IfPositive, 1.., _) => same(left),
            (IfPositive, ..) => self.constant(0),
            (NotBelow, ..=0, _) => same(left),
            (Or, -1, _) => self.constant(-1),
            (Xor, -1, _) => rewrite(Op::Unary(UnOp::Complement, left)),
            (Mul | Div, -1, _) => rewrite(Op::Unary(UnOp::Neg, left)),
            (Sub, ..) => self.apply(Add, left, bits.wrapping_neg()),
            (Mul, _, Some(power)) => self.apply(Shl, left, power),
            (DivU, _, Some(power)) => self.apply(ShrU, left, power),
            (RemU, _, Some(_)) => self.apply(And, left, bits.wrapping_sub(1)),
            (Add | Mul | And | Or | Xor, ..) => self.regroup(op, left, bits),
            _ => None,
        }
    }

    fn regroup(&mut self, op: BinOp, left: Value, bits: i64) -> Option<Folded> {
        if let Some((inner, first)) = self.with_constant(left, op) {
            return self.apply(op, inner, evaluate_binary(op, self.ty, first, bits)?);
        }
        match (op, self.op(left)) {
            (Add, Op::SymAddr(sym, offset)) => {
                rewrite(Op::SymAddr(sym, offset.checked_add(bits.try_into().ok()?)?))
            }
            (Add, Op::Binary(Sub, first, inner)) => {
                let sum = self.func.constant(self.ty, self.bits(first)?.wrapping_add(bits));
                rewrite(Op::Binary(Sub, sum, inner))
            }
            (And, _) => {
                let possible = u64::MAX >> (self.func.unsigned_limit(left) | 1).leading_zeros();
                match possible & bits as u64 {
                    0 => self.constant(0),
                    kept => (kept == possible).then_some(Folded::Value(left)),
                }
            }
            _ => None,
        }
    }

    fn shift(&mut self, op: BinOp, left: Value, count: i64) -> Option<Folded> {
        let width = i64::from(self.ty.bits());
        if !(0..width).contains(&count) {
            return self.apply(op, left, count & (width - 1));
        }
        if count == 0 {
            return same(left);
        }
        let earlier =
            |op| self.with_constant(left, op).filter(|found| (0..width).contains(&found.1));
        if let Some((inner, first)) = earlier(op) {
            return match op {
                Shl | ShrU if first + count >= width => self.constant(0),
                Shr => self.apply(op, inner, (first + count).min(width - 1)),
                _ => self.apply(op, inner, first + count),
            };
        }
        match op {
            Shl if earlier(ShrU).or(earlier(Shr)).is_some_and(|found| found.1 == count) => {
                let inner = self.func.operands(left)[0];
                self.apply(And, inner, -1 << count)
            }
            Shr if self.func.unsigned_limit(left) >> (width - 1) == 0 => {
                self.apply(ShrU, left, count)
            }
            ShrU if self.func.unsigned_limit(left) >> count == 0 => self.constant(0),
            _ => None,
        }
    }

    fn of_variables(&mut self, op: BinOp, left: Value, right: Value) -> Option<Folded> {
        match (op, self.op(left), self.op(right)) {
            (Sub | Xor, ..) if left == right => self.constant(0),
            (And | Or | NotBelow, ..) if left == right => same(left),
            (IfPositive, _, Op::Binary(NotBelow, _, len)) if self.bits(len) > Some(0) => same(left),
            (Add, Op::Binary(Sub, x, y), _) if y == right => same(x),
            (Add, _, Op::Binary(Sub, x, y)) if y == left => same(x),
            (Add, _, Op::Unary(UnOp::Neg, y)) => rewrite(Op::Binary(Sub, left, y)),
            (Sub, _, Op::Unary(UnOp::Neg, y)) => rewrite(Op::Binary(Add, left, y)),
            (Sub, Op::Binary(Add, x, y), _) if x == right => same(y),
            (Sub, Op::Binary(Add, x, y), _) if y == right => same(x),
            (Sub, _, Op::Binary(Sub, x, y)) if x == left => same(y),
            (Sub, _, Op::Binary(Add, x, y)) if x == left => rewrite(Op::Unary(UnOp::Neg, y)),
            (Sub, Op::Binary(Add, x, y), Op::Binary(Add, z, w)) if x == z => {
                rewrite(Op::Binary(Sub, y, w))
            }
            (Add | Or | Xor, Op::Binary(Shl, ..), Op::Binary(ShrU, ..)) => {
                self.rotation(left, right)
            }
            (Add | Or | Xor, Op::Binary(ShrU, ..), Op::Binary(Shl, ..)) => {
                self.rotation(right, left)
            }
            // A count that is in range is the same in any width.
            (Shl | Shr | ShrU | RotateLeft, _, Op::Unary(UnOp::ZeroExtend, count)) => {
                rewrite(Op::Binary(op, left, count))
            }
            _ => None,
        }
    }

    fn rotation(&mut self, high: Value, low: Value) -> Option<Folded> {
        let ((x, up), (y, down)) = (self.with_constant(high, Shl)?, self.with_constant(low, ShrU)?);
        if x != y || up <= 0 || down <= 0 || up.wrapping_add(down) != i64::from(self.ty.bits()) {
            return None;
        }
        self.apply(RotateLeft, x, up)
    }
}
