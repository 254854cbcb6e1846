//! Replaces division by a constant with multiplication by a scaled reciprocal.
//!
//! Let `m = ceil(2^s / d)`, which is too large by `e / d` for `e = m*d - 2^s`. Then `x*m / 2^s` exceeds
//! `x / d` by less than `1 / d`, and so has the same floor, for all `x` with `x*e < 2^s`.

use gannet_ssa::{BinOp, Cursor, Func, Op, Ty, UnOp, Value};

pub fn expand_divisions(func: &mut Func) -> bool {
    let mut changed = false;
    for value in func.ops.ids() {
        if let Op::Binary(op, dividend, divisor) = func.ops[value]
            && op.is_division()
            && func.types[value].is_integer()
            && func.block_of(value).is_some()
            && let Some(divisor) = func.as_constant(func.resolve(divisor))
        {
            let (at, dividend) = (func.before(value), func.resolve(dividend));
            let limit = func.unsigned_limit(dividend);
            if let Some(result) = (Divider { func, at }).expand(op, dividend, divisor, limit) {
                func.replace(value, result);
                changed = true;
            }
        }
    }
    changed
}

/// The first `s` from `least` on, and its `m`, that serve every dividend up to `limit`.
fn reciprocal(divisor: u64, limit: u64, least: u32) -> Option<(u32, u128)> {
    (least..128).find_map(|shift| {
        let scaled = (1u128 << shift).div_ceil(divisor.into());
        let excess = scaled * u128::from(divisor) - (1 << shift);
        (excess * u128::from(limit) < 1 << shift).then_some((shift, scaled))
    })
}

struct Divider<'a> {
    func: &'a mut Func,
    at: Cursor,
}

impl Divider<'_> {
    fn by(&mut self, op: BinOp, left: Value, bits: impl Into<i64>) -> Value {
        self.func.emit_with_constant(self.at, op, left, bits.into())
    }

    fn with(&mut self, op: BinOp, left: Value, right: Value) -> Value {
        self.func.emit_binary(self.at, op, left, right)
    }

    /// `limit` bounds the dividend, read without a sign.
    fn expand(&mut self, op: BinOp, dividend: Value, divisor: i64, limit: u64) -> Option<Value> {
        let ty = self.func.types[dividend];
        let signed = matches!(op, BinOp::Div | BinOp::Rem);
        let magnitude = if signed { divisor.unsigned_abs() } else { ty.unsigned(divisor) };
        if magnitude < 2 || magnitude >> (ty.bits() - 1) != 0 {
            return None;
        }
        let quotient = if !signed || limit >> (ty.bits() - 1) == 0 {
            let wide = self.func.emit(self.at, Op::Unary(UnOp::ZeroExtend, dividend), Ty::I64);
            self.unsigned(wide, magnitude, limit)?
        } else if magnitude.is_power_of_two() {
            self.signed_by_power(dividend, magnitude.trailing_zeros())
        } else {
            let wide = self.func.emit(self.at, Op::Unary(UnOp::SignExtend, dividend), Ty::I64);
            self.signed(wide, magnitude, ty.bits())?
        };
        let quotient = self.func.emit(self.at, Op::Unary(UnOp::Truncate, quotient), ty);
        Some(match op {
            BinOp::Rem | BinOp::RemU => {
                let product = self.by(BinOp::Mul, quotient, magnitude as i64);
                self.with(BinOp::Sub, dividend, product)
            }
            _ if signed && divisor < 0 => self.by(BinOp::Mul, quotient, -1),
            _ => quotient,
        })
    }

    fn unsigned(&mut self, dividend: Value, divisor: u64, limit: u64) -> Option<Value> {
        let (shift, scaled) = reciprocal(divisor, limit, divisor.ilog2())?;
        if shift < 64 && scaled.checked_mul(limit.max(1).into()).is_some_and(|most| most >> 64 == 0)
        {
            let product = self.by(BinOp::Mul, dividend, scaled as i64);
            return Some(self.by(BinOp::ShrU, product, shift));
        }
        let (shift, scaled) = reciprocal(divisor, limit, 64)?;
        if scaled >> 64 != 0 && divisor.is_multiple_of(2) {
            let zeros = divisor.trailing_zeros();
            let halved = self.by(BinOp::ShrU, dividend, zeros);
            return self.unsigned(halved, divisor >> zeros, limit >> zeros);
        }
        let high = self.by(BinOp::MulHighU, dividend, scaled as i64);
        if scaled >> 64 == 0 {
            return Some(self.by(BinOp::ShrU, high, shift - 64));
        }
        // The multiplier's 65th bit adds the dividend once more. Halving first keeps the sum in range.
        let difference = self.with(BinOp::Sub, dividend, high);
        let half = self.by(BinOp::ShrU, difference, 1);
        let average = self.with(BinOp::Add, half, high);
        Some(self.by(BinOp::ShrU, average, shift - 65))
    }

    /// The floor of the product is one too low exactly when the dividend is negative.
    fn signed(&mut self, dividend: Value, divisor: u64, bits: u32) -> Option<Value> {
        let (shift, scaled) = reciprocal(divisor, 1 << (bits - 1), bits)?;
        let floor = if bits < 64 {
            let product = self.by(BinOp::Mul, dividend, scaled as i64);
            self.by(BinOp::Shr, product, shift)
        } else {
            let mut high = self.by(BinOp::MulHigh, dividend, scaled as i64);
            if scaled >> 63 != 0 {
                high = self.with(BinOp::Add, high, dividend);
            }
            self.by(BinOp::Shr, high, shift - 64)
        };
        let sign = self.by(BinOp::Shr, dividend, 63);
        Some(self.with(BinOp::Sub, floor, sign))
    }

    /// A shift rounds down, so a negative dividend first gains one less than the divisor.
    fn signed_by_power(&mut self, dividend: Value, power: u32) -> Value {
        let bits = self.func.types[dividend].bits();
        let sign = if power == 1 { dividend } else { self.by(BinOp::Shr, dividend, bits - 1) };
        let bias = self.by(BinOp::ShrU, sign, bits - power);
        let biased = self.with(BinOp::Add, dividend, bias);
        self.by(BinOp::Shr, biased, power)
    }
}

#[cfg(test)]
mod tests {
    use gannet_ssa::evaluate_binary;

    use super::*;

    #[test]
    fn expansions_equal_divisions() {
        let mut numbers: Vec<i64> =
            (0..30).chain([100, 641, 1000, 86_400, 1_000_000_007]).collect();
        numbers.extend(
            [7, 8, 15, 16, 31, 32, 33, 62, 63]
                .iter()
                .flat_map(|bit| [-1, 0, 1].map(|d| (1i64 << bit).wrapping_add(d))),
        );
        numbers.extend(
            (1..9).map(|seed| 0x5851_f42d_4c95_7f2d_i64.wrapping_mul(seed) >> (7 * (seed - 1))),
        );
        numbers.extend(numbers.clone().iter().map(|number| number.wrapping_neg()));
        let mut func = gannet_ssa::parse("func %f() {\n}").unwrap().remove(0);
        let at = func.end_of(Func::ENTRY);
        for ty in [Ty::I8, Ty::I16, Ty::I32, Ty::I64] {
            for op in [BinOp::Div, BinOp::DivU, BinOp::Rem, BinOp::RemU] {
                for (&x, &d) in numbers.iter().flat_map(|x| numbers.iter().map(move |d| (x, d))) {
                    let (x, d) = (ty.wrap(x), ty.wrap(d));
                    let dividend = func.constant(ty, x);
                    for limit in [ty.unsigned(-1), ty.unsigned(x)] {
                        if let Some(result) =
                            (Divider { func: &mut func, at }).expand(op, dividend, d, limit)
                        {
                            assert_eq!(
                                func.as_constant(result),
                                evaluate_binary(op, ty, x, d),
                                "{op:?} {x} {d}"
                            );
                        }
                    }
                }
            }
        }
    }
}
