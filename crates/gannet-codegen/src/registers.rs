//! Machine registers and sets of them.

use std::ops::{BitAnd, BitOr, BitOrAssign, Index, IndexMut, Sub, SubAssign};

/// A kind of register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// For integers and pointers.
    Integer,
    /// For floats and vectors.
    Float,
}

/// A machine register. Each machine numbers its own, from 0 to at most 63.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(std::num::NonZeroU8);

impl Reg {
    /// The register with this index.
    #[inline]
    pub const fn new(index: u8) -> Self {
        Self(std::num::NonZeroU8::MIN.saturating_add(index))
    }

    /// Its position among all registers.
    #[inline]
    pub const fn index(self) -> usize {
        (self.0.get() - 1) as usize % u64::BITS as usize
    }
}

/// A set of registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(u64);

impl RegSet {
    /// No register.
    pub const EMPTY: Self = Self(0);
    /// Every register.
    pub const ALL: Self = Self(!0);

    /// The registers from `first` to `last`, both included.
    pub const fn span(first: Reg, last: Reg) -> Self {
        Self(!0 << first.index() & !(!1 << last.index()))
    }

    /// Those that are not among `regs`.
    pub const fn except<const N: usize>(self, regs: [Reg; N]) -> Self {
        Self(self.0 & !Self::of(regs).0)
    }

    /// Just `regs`.
    pub const fn of<const N: usize>(regs: [Reg; N]) -> Self {
        let (mut bits, mut index) = (0, 0);
        while index < N {
            bits |= 1 << regs[index].index();
            index += 1;
        }
        Self(bits)
    }

    /// Whether `reg` is one of them.
    #[inline]
    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.index() & 1 == 1
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// How many there are.
    #[inline]
    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    /// The one with the lowest index.
    #[inline]
    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg::new(self.0.trailing_zeros() as u8))
    }

    /// Each of them, by rising index.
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

/// Something or nothing for each of a machine's `N` registers.
#[derive(Clone, Copy)]
pub struct RegMap<T, const N: usize>([Option<T>; N]);

impl<T: Copy, const N: usize> Default for RegMap<T, N> {
    #[inline]
    fn default() -> Self {
        Self([None; N])
    }
}

impl<T, const N: usize> Index<Reg> for RegMap<T, N> {
    type Output = Option<T>;

    // The remainder costs less than a bounds check.
    #[inline]
    fn index(&self, reg: Reg) -> &Option<T> {
        &self.0[reg.index() % N]
    }
}

impl<T, const N: usize> IndexMut<Reg> for RegMap<T, N> {
    #[inline]
    fn index_mut(&mut self, reg: Reg) -> &mut Option<T> {
        &mut self.0[reg.index() % N]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_and_maps_hold_64_registers() {
        let [low, middle, high] = [31, 32, 63].map(Reg::new);
        let set = RegSet::span(low, high).except([middle]);
        assert_eq!((set.len(), set.first(), set.iter().last()), (32, Some(low), Some(high)));
        assert!(!set.contains(middle));
        assert_eq!(RegSet::span(Reg::new(0), high), RegSet::ALL);
        let mut map = RegMap::<u8, 64>::default();
        map[high] = Some(1);
        assert_eq!((map[low], map[high]), (None, Some(1)));
    }
}
