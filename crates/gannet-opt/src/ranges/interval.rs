//! Intervals of signed integers, and the interval that each instruction gives.

use gannet_ssa::{Access, BinOp, Cond, Func, Op, Ty, UnOp, Value};

use super::Knowledge;

/// The integers from `low` to `high`. A narrow value is read with its sign.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: i64,
    pub high: i64,
}

impl Interval {
    /// Nothing has been said of the value yet.
    pub const UNSET: Self = Self { low: i64::MAX, high: i64::MIN };

    pub fn new(low: i64, high: i64) -> Self {
        Self { low, high }
    }

    pub fn all(ty: Ty) -> Self {
        let low = i64::MIN >> (64 - ty.bits());
        Self { low, high: !low }
    }

    pub fn union(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// The interval from `low` to `high`, unless some of it is beyond `ty`.
    pub fn within(ty: Ty, low: i128, high: i128) -> Option<Self> {
        let all = Self::all(ty);
        (low >= all.low.into() && high <= all.high.into())
            .then_some(Self::new(low as i64, high as i64))
    }

    fn wide(self) -> (i128, i128) {
        (self.low.into(), self.high.into())
    }

    /// What the integer instruction `value` can give.
    pub fn of(func: &Func, value: Value, known: &Knowledge) -> Self {
        let ty = func.types[value];
        let of = |operand| known.interval(func, operand);
        let interval = match func.ops[value] {
            Op::Compare(..) | Op::Unary(UnOp::Not, _) => Some(Self::new(0, 1)),
            Op::Load { access: Access::Length, .. } => Some(Self::new(0, i64::MAX)),
            Op::Unary(op, x) if func.types[x].is_integer() => {
                Self::unary(op, of(x), func.types[x], ty)
            }
            Op::Binary(op, x, y) => Self::binary(op, of(x), of(y), ty),
            Op::Select(_, x, y) => Some(match extreme(func, value) {
                Some(Extreme::Lesser) => {
                    Self::new(of(x).low.min(of(y).low), of(x).high.min(of(y).high))
                }
                Some(Extreme::Greater) => {
                    Self::new(of(x).low.max(of(y).low), of(x).high.max(of(y).high))
                }
                None => of(x).union(of(y)),
            }),
            _ => None,
        };
        interval.unwrap_or(Self::all(ty))
    }

    fn unary(op: UnOp, x: Self, from: Ty, to: Ty) -> Option<Self> {
        let (low, high) = x.wide();
        match op {
            UnOp::ZeroExtend if low < 0 => Some(Self::new(0, from.unsigned(-1) as i64)),
            UnOp::ZeroExtend | UnOp::SignExtend | UnOp::Truncate => Self::within(to, low, high),
            UnOp::Neg => Self::within(to, -high, -low),
            UnOp::Complement => Self::within(to, !high, !low),
            UnOp::BitLen if low >= 0 => {
                Some(Self::new((low > 0).into(), (64 - x.high.leading_zeros()).into()))
            }
            UnOp::TrailingZeros | UnOp::BitLen | UnOp::PopCount => {
                Some(Self::new(0, from.bits().into()))
            }
            _ => None,
        }
    }

    fn binary(op: BinOp, x: Self, y: Self, ty: Ty) -> Option<Self> {
        let ((low, high), (least, most)) = (x.wide(), y.wide());
        let is_count = least >= 0 && most < ty.bits().into();
        let largest = i128::from(ty.unsigned(-1));
        let (low, high) = match op {
            BinOp::Add => (low + least, high + most),
            BinOp::Sub => (low - most, high - least),
            BinOp::Mul => {
                let corners = [low * least, low * most, high * least, high * most];
                (corners.into_iter().min()?, corners.into_iter().max()?)
            }
            BinOp::And if low >= 0 && least >= 0 => (0, high.min(most)),
            BinOp::And if low >= 0 || least >= 0 => (0, if low >= 0 { high } else { most }),
            BinOp::Or | BinOp::Xor if low >= 0 && least >= 0 => {
                (0, i128::MAX >> ((high | most | 1).leading_zeros() - 1))
            }
            BinOp::Shl if is_count && low >= 0 => (low << least, high << most),
            BinOp::Shr | BinOp::ShrU if is_count && low >= 0 => (low >> most, high >> least),
            BinOp::Shr if is_count => (low >> least, high.max(0) >> least),
            BinOp::ShrU if is_count => (0, largest >> least),
            BinOp::Div | BinOp::DivU if least >= 0 && low >= 0 => {
                (low / most.max(1), high / least.max(1))
            }
            BinOp::Div if least > 0 => (low / least, high.max(0) / least),
            BinOp::DivU if least > 0 => (0, largest / least),
            BinOp::Rem if least >= 0 && low < 0 => (1 - most.max(1), most.max(1) - 1),
            BinOp::Rem | BinOp::RemU if least >= 0 => (0, most.max(1) - 1),
            BinOp::Rem | BinOp::RemU if low >= 0 => (0, high),
            _ => return None,
        };
        Self::within(ty, low, high)
    }
}

/// Which of two signed integers a selection gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Extreme {
    Lesser,
    Greater,
}

/// Whether `value` is a minimum or a maximum.
pub fn extreme(func: &Func, value: Value) -> Option<Extreme> {
    let Op::Select(test, first, second) = func.ops[value] else { return None };
    match func.ops[test] {
        Op::Compare(Cond::Lt | Cond::Le, x, y) if (x, y) == (first, second) => {
            Some(Extreme::Lesser)
        }
        Op::Compare(Cond::Lt | Cond::Le, x, y) if (x, y) == (second, first) => {
            Some(Extreme::Greater)
        }
        _ => None,
    }
}
