//! Real numbers for constant arithmetic: exact fractions while they are of a sane size, and 512
//! significant bits beyond that, so that no operation costs more than a bounded amount.

use std::cmp::Ordering;

use dashu_base::{BitTest, DivRem, Sign, UnsignedAbs};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;

/// A fraction stays exact until its numerator or denominator has more bits than this.
const EXACT_BITS: usize = 4096;
/// The significant bits of a number that is not exact.
const PRECISION: i64 = 512;
/// The greatest binary exponent.
const MAX_EXPONENT: i64 = i32::MAX as i64;

/// `ratio` times two to the power of `exponent`, which is zero unless the number is huge or tiny.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Real {
    pub ratio: RBig,
    pub exponent: i64,
}

/// A machine's floating-point format.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    precision: i64,
    min_exponent: i64,
    max_exponent: i64,
}

impl Format {
    pub const SINGLE: Self = Self { precision: 24, min_exponent: -149, max_exponent: 128 };
    pub const DOUBLE: Self = Self { precision: 53, min_exponent: -1074, max_exponent: 1024 };
}

impl From<IBig> for Real {
    fn from(value: IBig) -> Self {
        Self::new(value.into(), 0)
    }
}

fn shifted(ratio: RBig, by: i64) -> RBig {
    let (numerator, denominator) = ratio.into_parts();
    let (up, down) = (by.max(0) as usize, (-by).max(0) as usize);
    RBig::from_parts(numerator << up, denominator << down)
}

impl Real {
    pub const ZERO: Self = Self { ratio: RBig::ZERO, exponent: 0 };

    pub fn new(ratio: RBig, exponent: i64) -> Self {
        if ratio.is_zero() || exponent < -2 * MAX_EXPONENT {
            return Self::ZERO;
        }
        let is_near = |exponent: i64| exponent.unsigned_abs() < EXACT_BITS as u64;
        let real = match exponent {
            0 => Self { ratio, exponent },
            _ if is_near(exponent) => Self { ratio: shifted(ratio, exponent), exponent: 0 },
            _ => Self { ratio, exponent: exponent.min(2 * MAX_EXPONENT) },
        };
        let bits = real.ratio.numerator().bit_len().max(real.ratio.denominator().bit_len());
        if real.exponent == 0 && bits <= EXACT_BITS {
            return real;
        }
        match real.round(PRECISION, -MAX_EXPONENT) {
            (mantissa, _) if mantissa.is_zero() => Self::ZERO,
            (mantissa, exponent) if is_near(exponent.abs() + PRECISION) => {
                Self { ratio: shifted(mantissa.into(), exponent), exponent: 0 }
            }
            (mantissa, exponent) => Self { ratio: mantissa.into(), exponent },
        }
    }

    /// `mantissa` times ten to the power of `exponent`.
    pub fn decimal(mantissa: IBig, exponent: i64) -> Self {
        let mut power = Self::from(IBig::ONE);
        let count = exponent.unsigned_abs();
        if count < 1000 {
            power = IBig::from(10).pow(count as usize).into();
        } else {
            let ten = Self::from(IBig::from(10));
            for bit in (0..=count.ilog2()).rev() {
                power = power.mul(&power);
                if count >> bit & 1 == 1 {
                    power = power.mul(&ten);
                }
            }
        }
        if exponent < 0 {
            Self::from(mantissa).div(&power)
        } else {
            Self::from(mantissa).mul(&power)
        }
    }

    pub fn is_zero(&self) -> bool {
        self.ratio.is_zero()
    }

    pub fn is_too_large(&self) -> bool {
        self.exponent > 0 && self.log2() >= MAX_EXPONENT
    }

    /// The whole part of the binary logarithm of the magnitude, which is not zero.
    pub fn log2(&self) -> i64 {
        let (top, bottom) = (self.ratio.numerator().unsigned_abs(), self.ratio.denominator());
        let guess = top.bit_len() as i64 - bottom.bit_len() as i64;
        let is_less = (top << (-guess).max(0) as usize) < (bottom << guess.max(0) as usize);
        guess - i64::from(is_less) + self.exponent
    }

    /// The nearest mantissa and exponent, with ties going to the even mantissa.
    fn round(&self, precision: i64, min_exponent: i64) -> (IBig, i64) {
        let log2 = if self.is_zero() { i64::MIN / 2 } else { self.log2() };
        let exponent = (log2 + 1 - precision).max(min_exponent);
        if exponent > log2 + 1 {
            return (IBig::ZERO, 0);
        }
        let shift = self.exponent - exponent;
        let top = self.ratio.numerator().unsigned_abs() << shift.max(0) as usize;
        let bottom = self.ratio.denominator() << (-shift).max(0) as usize;
        let (mut mantissa, rest): (UBig, UBig) = top.div_rem(&bottom);
        let half = (rest << 1).cmp(&bottom);
        if half.is_gt() || half.is_eq() && mantissa.bit(0) {
            mantissa += UBig::ONE;
        }
        (IBig::from_parts(self.ratio.sign(), mantissa), exponent)
    }

    /// The nearest value of `format`, unless that overflows.
    pub fn round_to(&self, format: Format) -> Option<Self> {
        let (mantissa, exponent) = self.round(format.precision, format.min_exponent);
        let fits = (&mantissa).unsigned_abs().bit_len() as i64 + exponent <= format.max_exponent;
        fits.then(|| Self::new(mantissa.into(), exponent))
    }

    /// The nearest value of `format`, which a double holds exactly.
    pub fn to_float(&self, format: Format) -> f64 {
        let (mantissa, exponent) = self.round(format.precision, format.min_exponent);
        let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
        // Two steps keep each factor a normal number, and neither step rounds.
        let exponent = exponent.min(2000);
        i64::try_from(mantissa).unwrap_or(0) as f64
            * power(exponent / 2)
            * power(exponent - exponent / 2)
    }

    pub fn neg(&self) -> Self {
        Self { ratio: -self.ratio.clone(), exponent: self.exponent }
    }

    pub fn add(&self, other: &Self) -> Self {
        if self.exponent == other.exponent {
            return Self::new(&self.ratio + &other.ratio, self.exponent);
        }
        if self.is_zero() || other.is_zero() {
            return if self.is_zero() { other.clone() } else { self.clone() };
        }
        match self.log2() - other.log2() {
            gap if gap > 2 * PRECISION => self.clone(),
            gap if gap < -2 * PRECISION => other.clone(),
            _ => {
                let aligned = shifted(self.ratio.clone(), self.exponent - other.exponent);
                Self::new(aligned + &other.ratio, other.exponent)
            }
        }
    }

    pub fn sub(&self, other: &Self) -> Self {
        self.add(&other.neg())
    }

    pub fn mul(&self, other: &Self) -> Self {
        Self::new(&self.ratio * &other.ratio, self.exponent + other.exponent)
    }

    /// The quotient, or zero when `other` is.
    pub fn div(&self, other: &Self) -> Self {
        if other.is_zero() {
            return Self::ZERO;
        }
        Self::new(&self.ratio / &other.ratio, self.exponent - other.exponent)
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        if self.exponent == other.exponent {
            return self.ratio.cmp(&other.ratio);
        }
        match self.sub(other) {
            difference if difference.is_zero() => Ordering::Equal,
            difference if difference.ratio.sign() == Sign::Negative => Ordering::Less,
            _ => Ordering::Greater,
        }
    }
}
