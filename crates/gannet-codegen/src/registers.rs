//! Machine registers and sets of them.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub, SubAssign};

/// The number of registers: 16 for integers, then 16 for floats and vectors.
pub const COUNT: usize = 32;

/// A kind of register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Integer,
    Float,
}

/// A machine register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(std::num::NonZeroU8);

impl Reg {
    #[inline]
    pub const fn new(index: u8) -> Self {
        Self(std::num::NonZeroU8::MIN.saturating_add(index))
    }

    /// Its position among all registers.
    #[inline]
    pub const fn index(self) -> usize {
        (self.0.get() - 1) as usize % COUNT
    }

    /// Its number within its class.
    #[inline]
    pub const fn number(self) -> u8 {
        self.index() as u8 % 16
    }

    #[inline]
    pub const fn class(self) -> Class {
        if self.index() < 16 { Class::Integer } else { Class::Float }
    }
}

/// A set of registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(pub u32);

impl RegSet {
    pub const EMPTY: Self = Self(0);

    pub const fn of<const N: usize>(regs: [Reg; N]) -> Self {
        let (mut bits, mut index) = (0, 0);
        while index < N {
            bits |= 1 << regs[index].index();
            index += 1;
        }
        Self(bits)
    }

    #[inline]
    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.index() & 1 == 1
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    #[inline]
    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg::new(self.0.trailing_zeros() as u8))
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || self.first().inspect(|_| self.0 &= self.0 - 1))
    }
}

impl From<Reg> for RegSet {
    #[inline]
    fn from(reg: Reg) -> Self {
        Self(1 << reg.index())
    }
}

impl From<Option<Reg>> for RegSet {
    #[inline]
    fn from(reg: Option<Reg>) -> Self {
        reg.map_or(Self::EMPTY, Self::from)
    }
}

impl<T: Into<Self>> BitOr<T> for RegSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<Self>> BitAnd<T> for RegSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: T) -> Self {
        Self(self.0 & other.into().0)
    }
}

impl<T: Into<Self>> Sub<T> for RegSet {
    type Output = Self;

    #[inline]
    fn sub(self, other: T) -> Self {
        Self(self.0 & !other.into().0)
    }
}

impl<T: Into<Self>> BitOrAssign<T> for RegSet {
    #[inline]
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl<T: Into<Self>> SubAssign<T> for RegSet {
    #[inline]
    fn sub_assign(&mut self, other: T) {
        *self = *self - other;
    }
}
