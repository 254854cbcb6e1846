//! Operations on constants. The checker has made sure that each suits its operands.

use std::cmp::Ordering;
use std::sync::Arc;

use gannet_syntax::BinaryOp::{self, *};

use super::{Constant, Value};

impl Constant {
    /// `self op other`, for an operator that is not a shift or a comparison. A divisor is not zero.
    pub(crate) fn apply(&self, op: BinaryOp, other: &Self, as_integers: bool) -> Self {
        let small = match (&self.0, &other.0) {
            (&Value::Bool(x), &Value::Bool(y)) => {
                return if op == LogicalAnd { x && y } else { x || y }.into();
            }
            (&Value::Small(x), &Value::Small(y)) => match op {
                Add => x.checked_add(y),
                Sub => x.checked_sub(y),
                Mul => x.checked_mul(y),
                Div if as_integers => x.checked_div(y),
                Rem => x.checked_rem(y),
                And => Some(x & y),
                Or => Some(x | y),
                Xor => Some(x ^ y),
                AndNot => Some(x & !y),
                _ => None,
            },
            _ => None,
        };
        match small {
            Some(small) => small.into(),
            None if as_integers => self.apply_to_integers(op, other),
            None => self.apply_to_parts(op, other),
        }
    }

    fn apply_to_integers(&self, op: BinaryOp, other: &Self) -> Self {
        let (x, y) = (self.to_big(), other.to_big());
        Self::from(match op {
            Add => x + y,
            Sub => x - y,
            Mul => x * y,
            Div => x / y,
            Rem => x % y,
            And => x & y,
            Or => x | y,
            Xor => x ^ y,
            _ => x & !y,
        })
    }

    fn apply_to_parts(&self, op: BinaryOp, other: &Self) -> Self {
        let ([a, b], [c, d]) = (self.parts(), other.parts());
        Self::from_parts(match op {
            Add => [a.add(&c), b.add(&d)],
            Sub => [a.sub(&c), b.sub(&d)],
            Mul => [a.mul(&c).sub(&b.mul(&d)), b.mul(&c).add(&a.mul(&d))],
            _ if d.is_zero() => [a.div(&c), b.div(&c)],
            _ => {
                let norm = c.mul(&c).add(&d.mul(&d));
                [a.mul(&c).add(&b.mul(&d)).div(&norm), b.mul(&c).sub(&a.mul(&d)).div(&norm)]
            }
        })
    }

    /// Appends to a string, in place unless it is shared. Returns the number of bytes copied.
    pub(crate) fn append(&mut self, tail: &[u8]) -> usize {
        let Value::String(bytes) = &mut self.0 else { return 0 };
        let copied = if Arc::strong_count(bytes) > 1 { bytes.len() } else { 0 };
        Arc::make_mut(bytes).extend_from_slice(tail);
        copied + tail.len()
    }

    /// A whole number shifted left or right.
    pub(crate) fn shift(&self, op: BinaryOp, count: usize) -> Self {
        match (op, &self.0) {
            (Shl, &Value::Small(x)) if count < 64 && (x << count) >> count == x => {
                (x << count).into()
            }
            (Shl, _) => (self.to_big() << count).into(),
            (_, &Value::Small(x)) => (x >> count.min(63)).into(),
            _ => (self.to_big() >> count).into(),
        }
    }

    /// `-self`.
    pub(crate) fn negate(&self) -> Self {
        Self::from(0).apply(Sub, self, self.is_integer())
    }

    /// `^self`, for an unsigned type of `bits` bits or else for a signed one.
    pub(crate) fn complement(&self, bits: Option<u32>) -> Self {
        let ones =
            bits.map_or((-1).into(), |bits| dashu_int::IBig::from(u64::MAX >> (64 - bits)).into());
        self.apply(Xor, &ones, true)
    }

    /// The order of two strings, or of two numbers without imaginary parts.
    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            (Value::Small(x), Value::Small(y)) => x.cmp(y),
            (Value::String(x), Value::String(y)) => x.cmp(y),
            _ => self.parts()[0].compare(&other.parts()[0]),
        }
    }

    /// `self op other`, for a comparison.
    pub(crate) fn holds(&self, op: BinaryOp, other: &Self) -> bool {
        match op {
            Eq => self == other,
            Ne => self != other,
            Lt => self.compare(other).is_lt(),
            Le => self.compare(other).is_le(),
            Gt => self.compare(other).is_gt(),
            _ => self.compare(other).is_ge(),
        }
    }
}
