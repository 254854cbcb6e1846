//! Encodes instructions.

use gannet_base::{RelocKind, Sym};
use gannet_codegen::{Draft, Reg, extends};
use gannet_object::Target;

use crate::encoding::{BYTE_REG, BYTE_RM, Condition, Encoding, LOCKED, LONG, VEX, WIDE};
use crate::registers::{RBP, RSP, Register};

/// The recommended instructions that do nothing, by length.
const NOPS: [&[u8]; 10] = [
    &[],
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

/// What the register-or-memory field names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Register(Reg),
    /// A base, an index shifted left, and an offset.
    Memory(Option<Reg>, Option<(Reg, u8)>, i32),
    /// Something that the linker places, and an offset.
    Linked(Target, i32),
}

impl Rm {
    /// The memory at `offset` from `base`.
    pub fn at(base: Reg, offset: i32) -> Self {
        Self::Memory(Some(base), None, offset)
    }

    /// The memory at `offset` from `sym`.
    pub fn symbol(sym: Sym, offset: i32) -> Self {
        Self::Linked(Target::Symbol(RelocKind::PcRelative, sym), offset)
    }
}

impl From<Reg> for Rm {
    fn from(reg: Reg) -> Self {
        Self::Register(reg)
    }
}

/// A jump, with its condition if it has one.
#[derive(Clone, Copy, PartialEq)]
pub struct Jump(Option<Condition>);

impl From<Condition> for Jump {
    fn from(condition: Condition) -> Self {
        Self(Some(condition))
    }
}

impl gannet_codegen::Jump for Jump {
    const ALWAYS: Self = Self(None);
    const SHORT: u8 = 2;

    fn long_size(self) -> u8 {
        if self.0.is_some() { 6 } else { 5 }
    }

    fn reaches(self, distance: i64) -> bool {
        i8::try_from(distance - 2).is_ok()
    }

    fn write(self, size: u8, distance: i32, code: &mut Vec<u8>) {
        let distance = distance - i32::from(size);
        match (size, self.0) {
            (2, None) => return code.extend([0xeb, distance as u8]),
            (2, Some(condition)) => return code.extend([0x70 + condition.0, distance as u8]),
            (_, None) => code.push(0xe9),
            (_, Some(condition)) => code.extend([0x0f, 0x80 + condition.0]),
        }
        code.extend_from_slice(&distance.to_le_bytes());
    }

    fn pad(size: usize, code: &mut Vec<u8>) {
        let end = code.len() + size;
        while code.len() < end {
            code.extend_from_slice(NOPS[(end - code.len()).min(NOPS.len() - 1)]);
        }
    }
}

/// A function's code under construction.
#[derive(Default)]
pub struct Assembler {
    draft: Draft<Jump>,
}

extends!(Assembler, draft: Draft<Jump>);

impl Assembler {
    pub fn call(&mut self, target: Sym) {
        self.bytes(&[0xe8]);
        self.relocate(Target::Symbol(RelocKind::Call, target), 0);
        self.bytes(&[0; 4]);
    }

    /// An instruction whose opcode ends in a register's number.
    pub fn short_form(&mut self, opcode: &[u8], reg: Reg, is_wide: bool) {
        let rex = u8::from(is_wide) << 3 | reg.number() >> 3;
        if rex != 0 {
            self.draft.written.push(0x40 | rex);
        }
        self.bytes(opcode);
        *self.draft.written.last_mut().expect("an opcode has a byte") += reg.number() & 7;
    }

    /// Puts `bits` in the integer register `reg`, and leaves the flags alone.
    pub fn load_integer(&mut self, reg: Reg, bits: i64) {
        if let Ok(bits) = u32::try_from(bits) {
            self.short_form(&[0xb8], reg, false);
            self.bytes(&bits.to_le_bytes());
        } else if let Ok(bits) = i32::try_from(bits) {
            self.with_immediate(Encoding::store_immediate(gannet_ssa::Ty::I64), reg, bits);
        } else {
            self.short_form(&[0xb8], reg, true);
            self.bytes(&bits.to_le_bytes());
        }
    }

    #[inline]
    pub fn with_register(&mut self, encoding: Encoding, reg: Reg, rm: impl Into<Rm>) {
        self.encode(encoding, Some(reg), rm.into(), None, 0);
    }

    #[inline]
    pub fn with_immediate(&mut self, encoding: Encoding, rm: impl Into<Rm>, immediate: i32) {
        self.encode(encoding, None, rm.into(), None, immediate);
    }

    pub fn encode(
        &mut self,
        encoding: Encoding,
        reg: Option<Reg>,
        rm: Rm,
        extra: Option<Reg>,
        immediate: i32,
    ) {
        let field = reg.map_or(encoding.extension, Reg::number);
        let (base, index) = match rm {
            Rm::Register(reg) => (reg.number(), 0),
            Rm::Memory(base, index, _) => {
                (base.map_or(0, Reg::number), index.map_or(0, |(index, _)| index.number()))
            }
            Rm::Linked(..) => (0, 0),
        };
        let rex = u8::from(encoding.is(WIDE)) << 3 | field >> 3 << 2 | index >> 3 << 1 | base >> 3;
        if encoding.is(VEX | LONG) {
            self.vex_prefix(encoding, rex, extra);
        } else {
            // Without a prefix, the byte registers 4 to 7 would be the high halves of 0 to 3.
            let is_late_byte = encoding.is(BYTE_REG) && reg.is_some() && field >= 4
                || encoding.is(BYTE_RM) && matches!(rm, Rm::Register(_)) && base >= 4;
            self.legacy_prefixes(encoding, (rex != 0 || is_late_byte).then_some(0x40 | rex));
        }
        self.draft.written.push(encoding.opcode);
        self.operand_bytes((field & 7) << 3, rm, encoding.immediate);
        if encoding.immediate > 0 {
            self.bytes(&immediate.to_le_bytes());
            self.draft
                .written
                .truncate(self.draft.written.len() + usize::from(encoding.immediate) - 4);
        }
    }

    fn vex_prefix(&mut self, encoding: Encoding, rex: u8, extra: Option<Reg>) {
        let prefix =
            [0, 0x66, 0xf3, 0xf2].iter().position(|&it| it == encoding.prefix).unwrap_or(0);
        let extra = !extra.map_or(0, Reg::number) & 15;
        let last = extra << 3 | u8::from(encoding.is(LONG)) << 2 | prefix as u8;
        if rex & !4 == 0 && encoding.map == 1 {
            self.bytes(&[0xc5, !rex >> 2 << 7 | last]);
        } else {
            self.bytes(&[0xc4, !rex << 5 | encoding.map, rex >> 3 << 7 | last]);
        }
    }

    #[inline]
    fn legacy_prefixes(&mut self, encoding: Encoding, rex: Option<u8>) {
        if encoding.is(LOCKED) {
            self.draft.written.push(0xf0);
        }
        if encoding.prefix != 0 {
            self.draft.written.push(encoding.prefix);
        }
        if let Some(rex) = rex {
            self.draft.written.push(rex);
        }
        match encoding.map {
            0 => {}
            1 => self.draft.written.push(0x0f),
            map => self.bytes(&[0x0f, if map == 2 { 0x38 } else { 0x3a }]),
        }
    }

    #[inline]
    fn operand_bytes(&mut self, field: u8, rm: Rm, immediate_size: u8) {
        let low = |reg: Reg| reg.number() & 7;
        let scaled = |index: Option<(Reg, u8)>| {
            index.map_or(4 << 3, |(reg, shift)| shift << 6 | low(reg) << 3)
        };
        match rm {
            Rm::Register(reg) => self.draft.written.push(0xc0 | field | low(reg)),
            Rm::Linked(target, offset) => {
                self.draft.written.push(field | 5);
                self.relocate(target, i64::from(offset) - i64::from(immediate_size));
                self.bytes(&[0; 4]);
            }
            Rm::Memory(None, index, offset) => {
                self.bytes(&[field | 4, scaled(index) | 5]);
                self.bytes(&offset.to_le_bytes());
            }
            Rm::Memory(Some(base), index, offset) => {
                let mode = match i8::try_from(offset) {
                    Ok(0) if low(base) != low(RBP) => 0,
                    Ok(_) => 0x40,
                    Err(_) => 0x80,
                };
                if index.is_some() || low(base) == low(RSP) {
                    self.bytes(&[mode | field | 4, scaled(index) | low(base)]);
                } else {
                    self.draft.written.push(mode | field | low(base));
                }
                match mode {
                    0x40 => self.draft.written.push(offset as u8),
                    0x80 => self.bytes(&offset.to_le_bytes()),
                    _ => {}
                }
            }
        }
    }
}

#[cfg(test)]
mod tests;
