//! Exact constant values.
//!
//! A number has one form, the narrowest that holds it: `2.0` and `2 + 0i` are both the integer 2.
//! Its type, which is kept elsewhere, decides what operations mean. So equal constants are equal
//! values here, and most arithmetic stays in a machine word.

mod arithmetic;
mod real;

use std::fmt;
use std::sync::Arc;

use dashu_base::{BitTest, UnsignedAbs};
use dashu_int::IBig;

use crate::Basic;
use real::Format;
pub(crate) use real::Real;

/// The most bits that an untyped integer may have.
pub(crate) const MAX_INTEGER_BITS: usize = 512;
/// The most characters that a number may be written with.
pub(crate) const MAX_LITERAL_LEN: usize = 10_000;

/// An exact constant. Lowering reads it as the type of the expression that holds it, which in
/// generic code may be any type that can represent it: an integer may be read as a float or complex.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant(pub(crate) Value);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Value {
    Bool(bool),
    Small(i64),
    Big(Arc<IBig>),
    Real(Arc<Real>),
    Complex(Arc<[Real; 2]>),
    String(Arc<Vec<u8>>),
}

/// Why a type cannot represent a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Misfit {
    /// It is another kind of value.
    Kind,
    /// It has a fraction or an imaginary part.
    Truncated,
    Overflow,
}

impl From<bool> for Constant {
    fn from(value: bool) -> Self {
        Self(Value::Bool(value))
    }
}

impl From<i64> for Constant {
    fn from(value: i64) -> Self {
        Self(Value::Small(value))
    }
}

impl From<IBig> for Constant {
    fn from(value: IBig) -> Self {
        Self(i64::try_from(&value).map_or_else(|_| Value::Big(Arc::new(value)), Value::Small))
    }
}

impl From<Vec<u8>> for Constant {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Value::String(Arc::new(bytes)))
    }
}

impl Constant {
    /// A boolean as 0 or 1, or the low 64 bits of a whole number in two's complement.
    pub fn to_bits(&self) -> i64 {
        match &self.0 {
            Value::Bool(value) => i64::from(*value),
            Value::Small(value) => *value,
            Value::Big(value) => u64::try_from(&**value & IBig::from(u64::MAX)).unwrap_or(0) as i64,
            _ => 0,
        }
    }

    /// The real and imaginary parts of a number, each rounded once to single precision.
    pub fn to_f32_parts(&self) -> (f32, f32) {
        let [re, im] = self.parts().map(|part| part.to_float(Format::SINGLE) as f32);
        (re, im)
    }

    /// The real and imaginary parts of a number, each rounded to double precision.
    pub fn to_f64_parts(&self) -> (f64, f64) {
        self.parts().map(|part| part.to_float(Format::DOUBLE)).into()
    }

    /// The real and imaginary parts of a number, each as a fraction and a power of two to scale it.
    pub fn to_exact_parts(&self) -> [(dashu_ratio::RBig, i64); 2] {
        self.parts().map(|part| (part.ratio, part.exponent))
    }

    /// The bytes, if this is a string.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match &self.0 {
            Value::String(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The value, if this is a boolean.
    pub fn as_bool(&self) -> Option<bool> {
        match self.0 {
            Value::Bool(value) => Some(value),
            _ => None,
        }
    }

    /// The value, if this is a whole number that fits.
    pub fn as_i64(&self) -> Option<i64> {
        match self.0 {
            Value::Small(value) => Some(value),
            _ => None,
        }
    }

    /// All its decimal digits, if this is a whole number.
    pub fn digits(&self) -> Option<String> {
        match &self.0 {
            Value::Small(value) => Some(value.to_string()),
            Value::Big(value) => Some(value.to_string()),
            _ => None,
        }
    }

    /// Whether this is a whole number.
    pub fn is_integer(&self) -> bool {
        matches!(self.0, Value::Small(_) | Value::Big(_))
    }

    /// The value of a well-formed number literal, less any `i`.
    pub(crate) fn from_literal(text: &[u8], is_integer: bool) -> Self {
        let (radix, digits) = match text {
            [b'0', b'x' | b'X', digits @ ..] => (16, digits),
            [b'0', b'o' | b'O', digits @ ..] => (8, digits),
            [b'0', b'b' | b'B', digits @ ..] => (2, digits),
            [b'0', ..] if is_integer => (8, text),
            _ => (10, text),
        };
        let add_digit = |sum: i64, &digit: &u8| {
            sum.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
        };
        if let Some(small) = digits.iter().try_fold(0, add_digit) {
            return small.into();
        }
        let digits = String::from_utf8_lossy(digits).replace('_', "");
        let markers = if radix == 16 { ['p', 'P'] } else { ['e', 'E'] };
        let (mantissa, exponent) = digits.split_once(markers).unwrap_or((&digits, "0"));
        let extreme = if exponent.starts_with('-') { i64::MIN } else { i64::MAX };
        let exponent = exponent.parse().unwrap_or(extreme).clamp(-1 << 40, 1 << 40);
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mantissa = IBig::from_str_radix(&[whole, fraction].concat(), radix).unwrap_or_default();
        let places = fraction.len() as i64;
        match radix {
            _ if is_integer => mantissa.into(),
            10 => Self::from_real(Real::decimal(mantissa, exponent - places)),
            _ => Self::from_real(Real::new(mantissa.into(), exponent - 4 * places)),
        }
    }

    pub(crate) fn from_real(real: Real) -> Self {
        if real.exponent == 0 && real.ratio.is_int() {
            return real.ratio.into_parts().0.into();
        }
        Self(Value::Real(Arc::new(real)))
    }

    pub(crate) fn from_parts([re, im]: [Real; 2]) -> Self {
        if im.is_zero() { Self::from_real(re) } else { Self(Value::Complex(Arc::new([re, im]))) }
    }

    /// The real and imaginary parts of a number.
    pub(crate) fn parts(&self) -> [Real; 2] {
        match &self.0 {
            Value::Real(real) => [Real::clone(real), Real::ZERO],
            Value::Complex(parts) => <[Real; 2]>::clone(parts),
            _ => [self.to_big().into(), Real::ZERO],
        }
    }

    pub(crate) fn to_big(&self) -> IBig {
        match &self.0 {
            Value::Big(value) => IBig::clone(value),
            _ => self.to_bits().into(),
        }
    }

    pub(crate) fn is_zero(&self) -> bool {
        matches!(self.0, Value::Small(0))
    }

    pub(crate) fn is_negative(&self) -> bool {
        self.is_integer() && self.compare(&0.into()).is_lt()
    }

    pub(crate) fn is_complex(&self) -> bool {
        matches!(self.0, Value::Complex(_))
    }

    /// Whether this is beyond the limits of an untyped integer, or of any other untyped number.
    pub(crate) fn is_too_large(&self, as_integer: bool) -> bool {
        match &self.0 {
            Value::Big(value) => {
                as_integer && (&**value).unsigned_abs().bit_len() > MAX_INTEGER_BITS
            }
            Value::Real(real) => as_integer || real.is_too_large(),
            Value::Complex(parts) => parts.iter().any(Real::is_too_large),
            _ => false,
        }
    }

    /// Rounds this to a value of the type `basic`, if it can be one.
    #[inline]
    pub(crate) fn fit(&mut self, basic: Basic) -> Result<(), Misfit> {
        use Basic::*;
        let bits = basic.size() * 8;
        let (format, allows_imaginary) = match (basic, &self.0) {
            (Bool, Value::Bool(_)) | (String, Value::String(_)) => return Ok(()),
            (Bool | String | UnsafePointer, _) | (_, Value::Bool(_) | Value::String(_)) => {
                return Err(Misfit::Kind);
            }
            (Int | Int8 | Int16 | Int32 | Int64, _) => {
                return self.fit_integer(-1 << (bits - 1), 1 << (bits - 1));
            }
            (Uint | Uint8 | Uint16 | Uint32 | Uint64 | Uintptr, _) => {
                return self.fit_integer(0, 1 << bits);
            }
            (_, Value::Small(value)) if value.unsigned_abs() <= 1 << 24 => return Ok(()),
            (Float32, _) => (Format::SINGLE, false),
            (Float64, _) => (Format::DOUBLE, false),
            (Complex64, _) => (Format::SINGLE, true),
            (Complex128, _) => (Format::DOUBLE, true),
        };
        self.fit_float(format, allows_imaginary)
    }

    #[inline]
    fn fit_integer(&self, min: i128, limit: i128) -> Result<(), Misfit> {
        let value = match &self.0 {
            Value::Small(value) => i128::from(*value),
            Value::Big(value) => i128::try_from(&**value).unwrap_or(limit),
            Value::Real(real) if real.exponent > 0 => limit,
            _ => return Err(Misfit::Truncated),
        };
        if (min..limit).contains(&value) { Ok(()) } else { Err(Misfit::Overflow) }
    }

    fn fit_float(&mut self, format: Format, allows_imaginary: bool) -> Result<(), Misfit> {
        if self.is_complex() && !allows_imaginary {
            return Err(Misfit::Truncated);
        }
        let [re, im] = self.parts().map(|part| part.round_to(format).ok_or(Misfit::Overflow));
        *self = Self::from_parts([re?, im?]);
        Ok(())
    }
}

/// A short form for messages. Whole numbers of up to 128 bits are exact.
impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let approximate = |real: &Real| match real.to_float(Format::DOUBLE) {
            value if value.is_normal() || real.is_zero() => format!("{value:?}"),
            _ => format!("about 2^{}", real.log2()),
        };
        match &self.0 {
            Value::Bool(value) => write!(f, "{value}"),
            Value::Small(value) => write!(f, "{value}"),
            Value::Big(value) if value.bit_len() <= 128 => write!(f, "{value}"),
            Value::Big(_) | Value::Real(_) => f.write_str(&approximate(&self.parts()[0])),
            Value::Complex(parts) => {
                write!(f, "({} + {}i)", approximate(&parts[0]), approximate(&parts[1]))
            }
            Value::String(bytes) if bytes.len() > 40 => {
                write!(f, "{:?}...", String::from_utf8_lossy(&bytes[..40]))
            }
            Value::String(bytes) => write!(f, "{:?}", String::from_utf8_lossy(bytes)),
        }
    }
}
