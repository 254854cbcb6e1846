//! The opcodes of the instructions that are used, as data for the assembler.

use gannet_ssa::Ty;

/// What to emit around an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    /// `0x66`, `0xf2`, `0xf3` or 0.
    pub prefix: u8,
    /// The opcode map: 0, or 1 to 3 for those that start `0f`, `0f 38` and `0f 3a`.
    pub map: u8,
    pub opcode: u8,
    /// What goes in the register field if no operand does.
    pub extension: u8,
    /// The bytes of its immediate.
    pub immediate: u8,
    pub flags: u8,
}

/// The operands have 64 bits.
pub const WIDE: u8 = 1;
/// The register field names a byte.
pub const BYTE_REG: u8 = 2;
/// The register-or-memory field names a byte.
pub const BYTE_RM: u8 = 4;
pub const LOCKED: u8 = 8;
/// It has a VEX prefix.
pub const VEX: u8 = 16;
/// It writes part of a vector register, which is cleared first so that it waits for nothing.
pub const MERGES: u8 = 32;
/// It has a VEX prefix, and acts on 32 bytes.
pub const LONG: u8 = 64;

/// The arithmetic instructions that share their forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add,
    Or,
    AddCarry,
    SubBorrow,
    And,
    Sub,
    Xor,
    Compare,
}

/// The shifts and rotations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    RotateLeft = 0,
    Left = 4,
    RightUnsigned = 5,
    Right = 7,
}

/// The instructions with one register-or-memory operand and no other in their encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Single {
    Complement = 2,
    Negate,
    MultiplyUnsigned,
    Multiply,
    DivideUnsigned,
    Divide,
}

/// The scalar float instructions, by their opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float {
    SquareRoot = 0x51,
    Add = 0x58,
    Multiply = 0x59,
    Convert = 0x5a,
    Sub = 0x5c,
    Divide = 0x5e,
}

/// A test of the flags, by its number in opcodes. The lowest bit negates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(pub u8);

impl Condition {
    pub const BELOW: Self = Self(2);
    pub const ABOVE_OR_EQUAL: Self = Self(3);
    pub const EQUAL: Self = Self(4);
    pub const NOT_EQUAL: Self = Self(5);
    pub const BELOW_OR_EQUAL: Self = Self(6);
    pub const ABOVE: Self = Self(7);
    pub const UNORDERED: Self = Self(10);
    pub const LESS: Self = Self(12);
    pub const LESS_OR_EQUAL: Self = Self(14);
    /// Equal and ordered. Only branches test this and its negation, with two jumps.
    pub const FLOAT_EQUAL: Self = Self(16);

    pub const fn negated(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// The same test of integers that are compared the other way round.
    pub const fn swapped(self) -> Self {
        match self.0 {
            2 | 3 | 6 | 7 => Self(9 - self.0),
            12..=15 => Self(27 - self.0),
            _ => self,
        }
    }
}

impl Encoding {
    pub const LOAD_ADDRESS: Self = Self::new(0, 0, 0x8d).with(WIDE);
    pub const LOAD_VECTOR: Self = Self::new(0, 1, 0x10);
    pub const STORE_VECTOR: Self = Self::new(0, 1, 0x11);
    pub const COPY_VECTOR: Self = Self::new(0, 1, 0x28);
    pub const AND_VECTOR: Self = Self::new(0, 1, 0x54);
    pub const XOR_VECTOR: Self = Self::new(0, 1, 0x57);
    pub const LOAD_LONG: Self = Self::LOAD_VECTOR.with(LONG);
    pub const STORE_LONG: Self = Self::STORE_VECTOR.with(LONG);
    pub const PREFETCH: Self = Self::new(0, 1, 0x18).extended(1);
    pub const CALL: Self = Self::new(0, 0, 0xff).extended(2);
    pub const JUMP: Self = Self::new(0, 0, 0xff).extended(4);
    /// `Reg` += `Extra` * `Rm`, of doubles.
    pub const FUSED_MULTIPLY_ADD: Self = Self::new(0x66, 2, 0xb9).with(VEX | WIDE);

    pub const fn new(prefix: u8, map: u8, opcode: u8) -> Self {
        Self { prefix, map, opcode, extension: 0, immediate: 0, flags: 0 }
    }

    pub const fn with(self, flags: u8) -> Self {
        Self { flags: self.flags | flags, ..self }
    }

    pub const fn extended(self, extension: u8) -> Self {
        Self { extension, ..self }
    }

    pub const fn with_immediate(self, immediate: u8) -> Self {
        Self { immediate, ..self }
    }

    /// Whether it only sets the flags.
    pub const fn is_comparison(self) -> bool {
        self.map == 0
            && match self.opcode {
                0x38..=0x3b | 0x84 | 0x85 => true,
                0x80..=0x83 => self.extension == Alu::Compare as u8,
                0xf6 | 0xf7 => self.extension == 0,
                _ => false,
            }
    }

    /// Whether it is a conditional move.
    pub const fn is_choice(self) -> bool {
        self.map == 1 && self.opcode >> 4 == 4
    }

    pub const fn is(self, flags: u8) -> bool {
        self.flags & flags != 0
    }

    /// Makes it act on 64 bits if `ty` has that many.
    pub const fn widened(self, ty: Ty) -> Self {
        self.with(if ty.size() == 8 { WIDE } else { 0 })
    }

    /// An instruction on integers of type `ty`, whose byte form's opcode is one less.
    const fn sized(map: u8, opcode: u8, ty: Ty) -> Self {
        match ty.size() {
            1 => Self::new(0, map, opcode - 1).with(BYTE_REG | BYTE_RM),
            2 => Self::new(0x66, map, opcode),
            _ => Self::new(0, map, opcode).widened(ty),
        }
    }

    const fn with_full_immediate(self, ty: Ty) -> Self {
        self.with_immediate(if ty.size() == 8 { 4 } else { ty.size() as u8 })
    }

    const fn scalar(opcode: u8, ty: Ty) -> Self {
        Self::new(if ty.size() == 8 { 0xf2 } else { 0xf3 }, 1, opcode)
    }

    /// Fills `Reg` from `Rm`, extending an integer with zeros.
    pub const fn load(ty: Ty) -> Self {
        match ty {
            Ty::I8 => Self::new(0, 1, 0xb6).with(BYTE_RM),
            Ty::I16 => Self::new(0, 1, 0xb7),
            Ty::F32 | Ty::F64 => Self::scalar(0x10, ty),
            Ty::Vector => Self::LOAD_VECTOR,
            Ty::LongVector => Self::LOAD_LONG,
            _ => Self::sized(0, 0x8b, ty),
        }
    }

    /// Fills `Reg` of type `to` from the narrower `Rm`, extending its sign.
    pub const fn load_signed(from: Ty, to: Ty) -> Self {
        match from {
            Ty::I8 => Self::new(0, 1, 0xbe).with(BYTE_RM),
            Ty::I16 => Self::new(0, 1, 0xbf),
            _ => Self::new(0, 0, 0x63),
        }
        .widened(to)
    }

    pub const fn store(ty: Ty) -> Self {
        match ty {
            Ty::F32 | Ty::F64 => Self::scalar(0x11, ty),
            Ty::Vector => Self::STORE_VECTOR,
            Ty::LongVector => Self::STORE_LONG,
            _ => Self::sized(0, 0x89, ty),
        }
    }

    pub const fn store_immediate(ty: Ty) -> Self {
        Self::sized(0, 0xc7, ty).with_full_immediate(ty)
    }

    /// `Reg` op= `Rm`.
    pub const fn alu(op: Alu, ty: Ty) -> Self {
        Self::sized(0, op as u8 * 8 + 3, ty)
    }

    /// `Rm` op= `Reg`.
    pub const fn alu_to_rm(op: Alu, ty: Ty) -> Self {
        Self::sized(0, op as u8 * 8 + 1, ty)
    }

    /// `Rm` op= `immediate`.
    pub const fn alu_immediate(op: Alu, ty: Ty, immediate: i32) -> Self {
        let long = Self::sized(0, 0x81, ty).extended(op as u8).with_full_immediate(ty);
        if ty.size() > 1 && immediate == immediate as i8 as i32 {
            Self { opcode: 0x83, immediate: 1, ..long }
        } else {
            long
        }
    }

    pub const fn test(ty: Ty) -> Self {
        Self::sized(0, 0x85, ty)
    }

    pub const fn test_immediate(ty: Ty) -> Self {
        Self::sized(0, 0xf7, ty).with_full_immediate(ty)
    }

    /// Copies the bit of `Rm` that `Reg` numbers to the carry flag.
    pub const fn test_bit(ty: Ty) -> Self {
        Self::new(0, 1, 0xa3).widened(ty)
    }

    pub const fn test_bit_immediate(ty: Ty) -> Self {
        Self::new(0, 1, 0xba).extended(4).with_immediate(1).widened(ty)
    }

    pub const fn single(op: Single, ty: Ty) -> Self {
        Self::sized(0, 0xf7, ty).extended(op as u8)
    }

    pub const fn multiply(ty: Ty) -> Self {
        Self::new(0, 1, 0xaf).widened(ty)
    }

    /// `Reg` = `Rm` * `immediate`.
    pub const fn multiply_immediate(ty: Ty, immediate: i32) -> Self {
        let (opcode, bytes) =
            if immediate == immediate as i8 as i32 { (0x6b, 1) } else { (0x69, 4) };
        Self::new(0, 0, opcode).with_immediate(bytes).widened(ty)
    }

    /// Shifts `Rm` by `CL`.
    pub const fn shift(op: Shift, ty: Ty) -> Self {
        Self::sized(0, 0xd3, ty).extended(op as u8)
    }

    pub const fn shift_immediate(op: Shift, ty: Ty) -> Self {
        Self::sized(0, 0xc1, ty).extended(op as u8).with_immediate(1)
    }

    /// `Reg` = `Rm` shifted by `Extra`. It needs BMI2, and does not rotate.
    pub const fn shift_anywhere(op: Shift, ty: Ty) -> Self {
        let prefix = match op {
            Shift::Right => 0xf3,
            Shift::RightUnsigned => 0xf2,
            _ => 0x66,
        };
        Self::new(prefix, 2, 0xf7).with(VEX).widened(ty)
    }

    /// Counts trailing zeros. Before BMI1, zero leaves `Reg` as it was.
    pub const fn trailing_zeros(ty: Ty) -> Self {
        Self::new(0xf3, 1, 0xbc).widened(ty)
    }

    /// Counts leading zeros. It needs BMI1.
    pub const fn leading_zeros(ty: Ty) -> Self {
        Self::new(0xf3, 1, 0xbd).widened(ty)
    }

    /// The index of the highest one. Zero leaves `Reg` as it was.
    pub const fn highest_one(ty: Ty) -> Self {
        Self::new(0, 1, 0xbd).widened(ty)
    }

    pub const fn count_ones(ty: Ty) -> Self {
        Self::new(0xf3, 1, 0xb8).widened(ty)
    }

    pub const fn set_if(condition: Condition) -> Self {
        Self::new(0, 1, 0x90 + condition.0).with(BYTE_RM)
    }

    pub const fn move_if(condition: Condition, ty: Ty) -> Self {
        Self::new(0, 1, 0x40 + condition.0).widened(ty)
    }

    pub const fn exchange(ty: Ty) -> Self {
        Self::sized(0, 0x87, ty)
    }

    pub const fn exchange_add(ty: Ty) -> Self {
        Self::sized(1, 0xc1, ty).with(LOCKED)
    }

    pub const fn compare_exchange(ty: Ty) -> Self {
        Self::sized(1, 0xb1, ty).with(LOCKED)
    }

    /// `Reg` op= `Rm`, or `Reg` = op `Rm`, where `Rm` is of type `ty`.
    pub const fn float(op: Float, ty: Ty) -> Self {
        let is_unary = matches!(op, Float::SquareRoot | Float::Convert);
        Self::scalar(op as u8, ty).with(if is_unary { MERGES } else { 0 })
    }

    pub const fn compare_floats(ty: Ty) -> Self {
        Self::new(if ty.size() == 8 { 0x66 } else { 0 }, 1, 0x2e)
    }

    /// Rounds as the immediate says. It needs SSE 4.1.
    pub const fn round(ty: Ty) -> Self {
        Self::new(0x66, 3, if ty.size() == 8 { 0x0b } else { 0x0a }).with(MERGES).with_immediate(1)
    }

    pub const fn integer_to_float(from: Ty, to: Ty) -> Self {
        Self::scalar(0x2a, to).widened(from).with(MERGES)
    }

    pub const fn float_to_integer(from: Ty, to: Ty) -> Self {
        Self::scalar(0x2c, from).widened(to)
    }

    /// Copies the integer `Rm` to the vector register `Reg`.
    pub const fn bits_to_float(ty: Ty) -> Self {
        Self::new(0x66, 1, 0x6e).widened(ty)
    }

    /// Copies the vector register `Reg` to the integer `Rm`.
    pub const fn float_to_bits(ty: Ty) -> Self {
        Self::new(0x66, 1, 0x7e).widened(ty)
    }
}
