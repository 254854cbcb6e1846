//! The instructions that are used, as words whose register fields are still zero.
//!
//! An instruction on integers acts on 32 bits, and one on floats on singles, until it is given a type.

use gannet_ssa::Ty;

/// A register field, by its lowest bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// The result, or what is loaded or stored.
    D = 0,
    /// The first operand, or a base.
    N = 5,
    /// The addend of a product, or the second register of a pair.
    A = 10,
    /// The second operand, or an index.
    M = 16,
}

impl Field {
    /// The bits that name the zero register in it.
    pub const fn zero(self) -> u32 {
        31 << self as u32
    }

    /// The number that `word` has in it.
    pub const fn of(self, word: u32) -> u32 {
        word >> self as u32 & 31
    }
}

// Each of these takes a shifted register as its second operand.
pub const ADD: u32 = 0x0b00_0000;
pub const SUB: u32 = 0x4b00_0000;
pub const AND: u32 = 0x0a00_0000;
pub const OR: u32 = 0x2a00_0000;
pub const XOR: u32 = 0x4a00_0000;
pub const TEST: u32 = 0x6a00_0000 | Field::D.zero();
pub const COMPARE: u32 = SUB | SETS_FLAGS | Field::D.zero();
/// Makes a sum or a difference set the flags.
pub const SETS_FLAGS: u32 = 1 << 29;
/// Makes a bitwise instruction take the complement of its second operand.
pub const INVERTS: u32 = 1 << 21;
/// What tells a sum from a difference, or one bitwise instruction from another, in every form.
const OPERATION: u32 = 3 << 29 | Field::D.zero();

pub const ADD_CARRY: u32 = 0x1a00_0000;
pub const SUB_BORROW: u32 = 0x5a00_0000;
pub const MULTIPLY_ADD: u32 = 0x1b00_0000;
pub const MULTIPLY_SUB: u32 = 0x1b00_8000;
pub const MULTIPLY_HIGH: u32 = 0x9b40_7c00;
pub const MULTIPLY_HIGH_UNSIGNED: u32 = 0x9bc0_7c00;
pub const DIVIDE: u32 = 0x1ac0_0c00;
pub const DIVIDE_UNSIGNED: u32 = 0x1ac0_0800;
pub const REVERSE_BITS: u32 = 0x5ac0_0000;
pub const LEADING_ZEROS: u32 = 0x5ac0_1000;

/// The first operand if the condition holds, and else the second.
pub const CHOOSE: u32 = 0x1a80_0000;
/// Likewise, but it adds one to the second.
pub const CHOOSE_OR_INCREMENT: u32 = 0x1a80_0400;
/// Likewise, but it negates the second.
pub const CHOOSE_OR_NEGATE: u32 = 0x5a80_0400;

pub const MOVE_INVERTED: u32 = 0x1280_0000;
pub const MOVE_ZEROING: u32 = 0x5280_0000;
pub const MOVE_KEEPING: u32 = 0x7280_0000;
pub const PAGE_ADDRESS: u32 = 0x9000_0000;

pub const CALL: u32 = 0x9400_0000;
pub const CALL_REGISTER: u32 = 0xd63f_0000;
pub const JUMP_REGISTER: u32 = 0xd61f_0000;
pub const RETURN: u32 = 0xd65f_03c0;
pub const NOP: u32 = 0xd503_201f;
/// `dmb st`.
pub const ORDER_STORES: u32 = 0xd503_3ebf;

/// The instructions on one float.
pub mod float {
    pub const ADD: u32 = 0x1e20_2800;
    pub const SUB: u32 = 0x1e20_3800;
    pub const MULTIPLY: u32 = 0x1e20_0800;
    pub const DIVIDE: u32 = 0x1e20_1800;
    pub const ABSOLUTE: u32 = 0x1e20_c000;
    pub const NEGATE: u32 = 0x1e21_4000;
    pub const SQUARE_ROOT: u32 = 0x1e21_c000;
    pub const ROUND_EVEN: u32 = 0x1e24_4000;
    pub const CEIL: u32 = 0x1e24_c000;
    pub const FLOOR: u32 = 0x1e25_4000;
    pub const TRUNCATE: u32 = 0x1e25_c000;
    pub const TO_DOUBLE: u32 = 0x1e22_c000;
    pub const TO_SINGLE: u32 = 0x1e62_4000;
    pub const COMPARE: u32 = 0x1e20_2000;
    pub const COMPARE_WITH_ZERO: u32 = COMPARE | 8;
    pub const CHOOSE: u32 = 0x1e20_0c00;
    // These have an integer's type too.
    pub const FROM_INTEGER: u32 = 0x1e22_0000;
    pub const TO_INTEGER: u32 = 0x1e38_0000;
    pub const TO_UNSIGNED: u32 = 0x1e39_0000;
    pub const FROM_BITS: u32 = 0x1e27_0000;
    pub const TO_BITS: u32 = 0x1e26_0000;

    /// The product of two operands plus a third, either of which may be negated.
    pub const fn multiply_add(negates_product: bool, negates_addend: bool) -> u32 {
        0x1f00_0000
            | (negates_addend as u32) << 21
            | ((negates_product != negates_addend) as u32) << 15
    }

    /// The instruction that puts these bits in a register, if one does.
    pub fn constant(bits: u64) -> Option<u32> {
        // It takes a sign, 3 bits of exponent and 4 of fraction.
        let form = |exponent: u32, fraction: u32, ty: u32| {
            let short = bits >> (fraction - 4);
            let (sign, high) = (short >> (exponent + 4), short >> 6 & ((1 << (exponent - 2)) - 1));
            let middle = 1 << (exponent - 3);
            (short << (fraction - 4) == bits && sign <= 1 && (middle - 1..=middle).contains(&high))
                .then_some(0x1e20_1000 | ty | ((sign << 7 | short & 0x7f) as u32) << 13)
        };
        (bits == 0).then_some(super::CLEAR_VECTOR).or(form(11, 52, 1 << 22)).or(form(8, 23, 0))
    }
}

pub const CLEAR_VECTOR: u32 = 0x6f00_e400;
pub const OR_VECTORS: u32 = 0x4ea0_1c00;

/// The atomic instructions, which acquire and release. They act on bytes until given a size.
pub mod atomic {
    pub const LOAD: u32 = 0x08df_fc00;
    pub const STORE: u32 = 0x089f_fc00;
    pub const LOAD_EXCLUSIVE: u32 = 0x085f_fc00;
    /// Its second operand becomes zero if it has stored.
    pub const STORE_EXCLUSIVE: u32 = 0x0800_fc00;
    // These need LSE. With the zero register for a result they would not acquire.
    pub const COMPARE_AND_SWAP: u32 = 0x08e0_fc00;
    pub const ADD: u32 = 0x38e0_0000;
    pub const CLEAR: u32 = 0x38e0_1000;
    pub const SET: u32 = 0x38e0_3000;
    pub const SWAP: u32 = 0x38e0_8000;

    /// The bits that make one act on a `ty`.
    pub const fn sized(ty: gannet_ssa::Ty) -> u32 {
        ty.size().ilog2() << 30
    }
}

/// The bits that make an instruction act on an integer of type `ty`.
pub const fn wide(ty: Ty) -> u32 {
    ((ty.size() == 8) as u32) << 31
}

/// The bits that make an instruction act on a float as large as a `ty`.
pub const fn double(ty: Ty) -> u32 {
    ((ty.size() == 8) as u32) << 22
}

/// The bits of the registers in which an integer of type `ty` is computed.
pub const fn width(ty: Ty) -> u32 {
    if ty.size() == 8 { 64 } else { 32 }
}

/// The shifts and the rotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Left,
    RightUnsigned,
    Right,
    RotateRight,
}

impl Shift {
    /// The bits that make an instruction shift its second operand.
    pub const fn by(self, count: u32) -> u32 {
        (self as u32) << 22 | count << 10
    }

    /// The instruction that shifts its first operand by its second.
    pub const fn variable(self, ty: Ty) -> u32 {
        0x1ac0_2000 | (self as u32) << 10 | wide(ty)
    }
}

/// The bits that make a sum extend its second operand from a `ty`, and then shift it left.
pub const fn extending(ty: Ty, is_signed: bool, count: u32) -> u32 {
    1 << 21 | (is_signed as u32) << 15 | ty.size().ilog2() << 13 | count << 10
}

/// The form of a sum, a difference or a comparison whose second operand is `number`, if it has one.
pub fn with_number(op: u32, ty: Ty, number: i64) -> Option<u32> {
    let (op, size) = (op ^ if number < 0 { ADD ^ SUB } else { 0 }, number.unsigned_abs());
    let immediate = match size {
        ..0x1000 => size as u32,
        ..0x100_0000 if size.trailing_zeros() >= 12 => 1 << 12 | size as u32 >> 12,
        _ => return None,
    };
    Some(0x1100_0000 | op & OPERATION | wide(ty) | immediate << 10)
}

/// The form of a bitwise instruction whose second operand is `mask`, if it has one. That takes a
/// run of ones, rotated, and repeated at a distance that is a power of two.
pub fn with_mask(op: u32, ty: Ty, mask: u64) -> Option<u32> {
    let mask = if ty.size() == 8 { mask } else { u64::from(mask as u32) * 0x1_0000_0001 };
    if mask == 0 || mask == u64::MAX {
        return None;
    }
    let period = [2, 4, 8, 16, 32, 64].into_iter().find(|&it| mask.rotate_left(it) == mask)?;
    let start = (mask & !mask.rotate_left(1)).trailing_zeros();
    let ones = mask.rotate_right(start).trailing_ones();
    let (rotation, length) = ((period - start) % period, !(2 * period - 1) & 63 | (ones - 1));
    let fields = u32::from(period == 64) << 22 | rotation << 16 | length << 10;
    (ones * (64 / period) == mask.count_ones())
        .then_some(0x1200_0000 | op & OPERATION | wide(ty) | fields)
}

const fn bit_field(is_signed: bool, ty: Ty, rotation: u32, last: u32) -> u32 {
    let op = if is_signed { 0x1300_0000 } else { 0x5300_0000 };
    op | wide(ty) | double(ty) | rotation << 16 | last << 10
}

/// Extends the `count` bits from `first` on to a `ty`.
pub const fn extract_bits(is_signed: bool, ty: Ty, first: u32, count: u32) -> u32 {
    bit_field(is_signed, ty, first, first + count - 1)
}

/// Moves the lowest `count` bits, or as many as fit, up to `first`, and clears the others.
pub fn raise_bits(ty: Ty, first: u32, count: u32) -> u32 {
    bit_field(false, ty, (width(ty) - first) % width(ty), count.min(width(ty) - first) - 1)
}

/// Joins its two operands, and takes a `ty` from bit `first` on.
pub const fn extract_from_pair(ty: Ty, first: u32) -> u32 {
    0x1380_0000 | wide(ty) | double(ty) | first << 10
}

/// Reverses the bytes of a `ty` of more than one. Upper bits that were clear stay so.
pub const fn reverse_bytes(ty: Ty) -> u32 {
    REVERSE_BITS | wide(ty) | ty.size().ilog2() << 10
}

/// A test of the flags, by its number in instructions. The lowest bit negates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(u32);

impl Condition {
    pub const EQUAL: Self = Self(0);
    pub const NOT_EQUAL: Self = Self(1);
    /// Also: a sum has carried, or a difference has not borrowed.
    pub const ABOVE_OR_EQUAL: Self = Self(2);
    pub const BELOW: Self = Self(3);
    /// Of floats: less, and neither is a NaN.
    pub const NEGATIVE: Self = Self(4);
    pub const ABOVE: Self = Self(8);
    /// Of floats: less or equal, and neither is a NaN.
    pub const BELOW_OR_EQUAL: Self = Self(9);
    pub const GREATER_OR_EQUAL: Self = Self(10);
    pub const LESS: Self = Self(11);
    pub const GREATER: Self = Self(12);
    pub const LESS_OR_EQUAL: Self = Self(13);

    pub const fn negated(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// The same test of operands that are compared the other way round.
    pub const fn swapped(self) -> Self {
        match self.0 {
            2 | 3 | 8 | 9 => Self(11 - self.0),

            10..=13 => Self(23 - self.0),
            _ => self,
        }
    }

    /// The bits that make a choice depend on it.
    pub const fn bits(self) -> u32 {
        self.0 << 12
    }
}

/// A jump, without its distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Jump(pub u32);

impl From<Condition> for Jump {
    fn from(condition: Condition) -> Self {
        Self(0x5400_0000 | condition.0)
    }
}

impl Jump {
    /// It is taken if its register, which holds a `ty`, is zero.
    pub const fn if_zero(ty: Ty) -> Self {
        Self(0x3400_0000 | wide(ty))
    }

    /// It is taken if this bit of its register is clear.
    pub const fn if_clear(bit: u32) -> Self {
        Self(0x3600_0000 | (bit >> 5) << 31 | (bit & 31) << 19)
    }

    pub const fn negated(self) -> Self {
        Self(self.0 ^ if self.0 >> 24 == 0x54 { 1 } else { 1 << 24 })
    }

    /// The lowest bit of its distance in words, and how many bits that has.
    pub const fn distance_field(self) -> (u32, u32) {
        match self.0 >> 25 & 63 {
            0x0a | 0x0b => (0, 26),
            0x1b => (5, 14),
            _ => (5, 19),
        }
    }

    /// The instruction that goes this many bytes from itself.
    pub const fn by(self, distance: i32) -> u32 {
        let (first, count) = self.distance_field();
        self.0 | ((distance / 4) as u32 & ((1 << count) - 1)) << first
    }
}

/// A load or a store, in any form of address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The bytes that it moves.
    pub size: u8,
    /// Its register is one of those for floats and vectors.
    pub is_vector: bool,
    /// 0 to store, 1 to load, and 2 or 3 to extend the sign to 64 bits or to 32.
    direction: u8,
}

/// What a load or a store does to its base.
#[derive(Clone, Copy)]
pub enum Step {
    /// It adds the offset to the base, after the access.
    After = 1,
    /// It leaves the base alone.
    None,
    /// It adds the offset to the base, before the access.
    Before,
}

impl Transfer {
    /// Only names the memory, for the cache to fetch.
    pub const PREFETCH: Self = Self { size: 8, is_vector: false, direction: 2 };

    /// Loads or stores `size` bytes.
    pub const fn new(size: u32, is_vector: bool, loads: bool) -> Self {
        Self { size: size as u8, is_vector, direction: loads as u8 }
    }

    /// Extends an integer with zeros.
    pub const fn load(ty: Ty) -> Self {
        Self::new(ty.size(), ty.is_float() || ty.is_vector(), true)
    }

    pub const fn load_signed(from: Ty, to: Ty) -> Self {
        Self { direction: if to.size() == 8 { 2 } else { 3 }, ..Self::load(from) }
    }

    pub const fn store(ty: Ty) -> Self {
        Self { direction: 0, ..Self::load(ty) }
    }

    pub const fn loads(self) -> bool {
        self.direction != 0
    }

    const fn bits(self) -> u32 {
        let (size, direction) = (self.size.ilog2(), self.direction as u32);
        0x3800_0000
            | (size & 3) << 30
            | (self.is_vector as u32) << 26
            | (size >> 2 << 1 | direction) << 22
    }

    /// The instruction for the memory at `offset` from a base, if there is one.
    pub fn at(self, offset: i32) -> Option<u32> {
        let size = i32::from(self.size);
        if offset % size == 0 && (0..4096).contains(&(offset / size)) {
            return Some(self.bits() | 1 << 24 | ((offset / size) as u32) << 10);
        }
        (-256..256).contains(&offset).then(|| self.bits() | (offset as u32 & 511) << 12)
    }

    /// The instruction that also moves its base, by less than 256.
    pub const fn stepping(self, step: Step, offset: i32) -> u32 {
        self.bits() | (step as u32) << 10 | (offset as u32 & 511) << 12
    }

    /// The instruction for a base plus an index that is shifted left, if there is one.
    pub fn indexed(self, shift: u8) -> Option<u32> {
        (shift == 0 || 1 << shift == self.size)
            .then(|| self.bits() | 0x0020_6800 | u32::from(shift != 0) << 12)
    }

    /// The instruction for two registers and neighbouring memory, if there is one.
    pub fn pair(self, step: Step, offset: i32) -> Option<u32> {
        let (size, direction) = (i32::from(self.size), u32::from(self.direction));
        let fits = offset % size == 0 && (-64..64).contains(&(offset / size));
        (fits && size >= 4 && direction < 2).then(|| {
            let kind = if self.is_vector {
                (size.ilog2() - 2) << 30 | 1 << 26
            } else {
                u32::from(size == 8) << 31
            };
            0x2800_0000
                | kind
                | (step as u32) << 23
                | direction << 22
                | ((offset / size) as u32 & 127) << 15
        })
    }
}
