//! Operations on constants. Each gives nothing where the machine must decide, as for a NaN's bits.

use crate::{BinOp, Cond, Ty, UnOp};

fn float(ty: Ty, bits: i64) -> f64 {
    if ty == Ty::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

// A double has over twice the digits of a single, so rounding twice does no harm to + - * / sqrt.
fn float_bits(ty: Ty, number: f64) -> Option<i64> {
    let bits = if ty == Ty::F32 { (number as f32).to_bits().into() } else { number.to_bits() };
    (!number.is_nan()).then_some(bits as i64)
}

/// `op` of the constant `bits` of type `from`, as a constant of type `to`.
pub fn evaluate_unary(op: UnOp, from: Ty, to: Ty, bits: i64) -> Option<i64> {
    let (unsigned, number) = (from.unsigned(bits), float(from, bits));
    let result = match op {
        UnOp::Neg if from.is_float() => bits ^ 1 << (from.bits() - 1),
        UnOp::Neg => bits.wrapping_neg(),
        UnOp::Complement => !bits,
        UnOp::Not => bits ^ 1,
        UnOp::ZeroExtend => unsigned as i64,
        UnOp::SignExtend | UnOp::Truncate | UnOp::Bitcast | UnOp::Rounded => bits,
        UnOp::IntToFloat if to == Ty::F32 => (bits as f32).to_bits().into(),
        UnOp::IntToFloat => float_bits(to, bits as f64)?,
        UnOp::FloatToInt => {
            (number.abs() < (1u64 << (to.bits() - 1)) as f64).then_some(number as i64)?
        }
        UnOp::FloatToUnsigned => {
            (0.0..2f64.powi(64)).contains(&number).then_some(number as u64 as i64)?
        }
        UnOp::FloatToFloat => float_bits(to, number)?,
        UnOp::Sqrt => float_bits(to, number.sqrt())?,
        UnOp::Abs => bits & !(1 << (from.bits() - 1)),
        UnOp::TrailingZeros => unsigned.trailing_zeros().min(from.bits()).into(),
        UnOp::BitLen => (64 - unsigned.leading_zeros()).into(),
        UnOp::PopCount => unsigned.count_ones().into(),
        UnOp::ByteSwap => (unsigned.swap_bytes() >> (64 - from.bits())) as i64,
        UnOp::Floor => float_bits(to, number.floor())?,
        UnOp::Ceil => float_bits(to, number.ceil())?,
        UnOp::Trunc => float_bits(to, number.trunc())?,
        UnOp::RoundEven => float_bits(to, number.round_ties_even())?,
    };
    Some(to.wrap(result))
}

/// `op` of two constants, as a constant of type `ty`.
pub fn evaluate_binary(op: BinOp, ty: Ty, left: i64, right: i64) -> Option<i64> {
    if ty.is_float() {
        let (left, right) = (float(ty, left), float(ty, right));
        return match op {
            BinOp::Add => float_bits(ty, left + right),
            BinOp::Sub => float_bits(ty, left - right),
            BinOp::Mul => float_bits(ty, left * right),
            BinOp::Div => float_bits(ty, left / right),
            _ => None,
        };
    }
    let (left_unsigned, right_unsigned) = (ty.unsigned(left), ty.unsigned(right));
    let count = right as u32 % ty.bits();
    let result = match op {
        _ if op.is_division() && right == 0 => return None,
        BinOp::Add => left.wrapping_add(right),
        BinOp::Sub => left.wrapping_sub(right),
        BinOp::Mul => left.wrapping_mul(right),
        BinOp::Div => left.wrapping_div(right),
        BinOp::Rem => left.wrapping_rem(right),
        BinOp::DivU => (left_unsigned / right_unsigned) as i64,
        BinOp::RemU => (left_unsigned % right_unsigned) as i64,
        BinOp::MulHigh => ((i128::from(left) * i128::from(right)) >> 64) as i64,
        BinOp::MulHighU => ((u128::from(left_unsigned) * u128::from(right_unsigned)) >> 64) as i64,
        BinOp::And => left & right,
        BinOp::Or => left | right,
        BinOp::Xor => left ^ right,
        BinOp::Shl => left << count,
        BinOp::Shr => left >> count,
        BinOp::ShrU => (left_unsigned >> count) as i64,
        BinOp::IfPositive => left * i64::from(right > 0),
        BinOp::NotBelow => left,
        BinOp::RotateLeft if count == 0 => left,
        BinOp::RotateLeft => left << count | (left_unsigned >> (ty.bits() - count)) as i64,
    };
    Some(ty.wrap(result))
}

/// Whether `cond` holds of two constants of type `ty`.
pub fn evaluate_compare(cond: Cond, ty: Ty, left: i64, right: i64) -> bool {
    if !ty.is_float() {
        return cond.holds(left, right);
    }
    let (left, right) = (float(ty, left), float(ty, right));
    match cond {
        Cond::Eq => left == right,
        Cond::Ne => left != right,
        Cond::Lt | Cond::LtU => left < right,
        Cond::Le | Cond::LeU => left <= right,
    }
}
