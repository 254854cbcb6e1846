//! Writes instructions. It takes several where an offset or a constant does not fit in one, and
//! joins two loads or two stores of neighbouring memory into a pair.

use gannet_base::{RelocKind, Sym};
use gannet_codegen::{Class, Draft, Reg, extends};
use gannet_object::Target;
use gannet_ssa::Ty;

use crate::encoding::{
    self, ADD, Field, Jump, OR, SUB, Step, Transfer, double, extending, float, wide, with_mask,
    with_number,
};
use crate::registers::{ADDRESS, Register, SP, ZERO};

impl gannet_codegen::Jump for Jump {
    const ALWAYS: Self = Self(0x1400_0000);
    const SHORT: u8 = 4;

    fn long_size(self) -> u8 {
        if self == Self::ALWAYS { 4 } else { 8 }
    }

    fn reaches(self, distance: i64) -> bool {
        let reach = 2 << self.distance_field().1;
        (-reach..reach).contains(&distance)
    }

    fn write(self, size: u8, distance: i32, code: &mut Vec<u8>) {
        if size == Self::SHORT {
            assert!(self.reaches(distance.into()), "a function has over 128 MiB of code");
            return code.extend(self.by(distance).to_le_bytes());
        }
        self.negated().write(Self::SHORT, 8, code);
        Self::ALWAYS.write(Self::SHORT, distance - 4, code);
    }

    fn pad(size: usize, code: &mut Vec<u8>) {
        (0..size / 4).for_each(|_| code.extend(encoding::NOP.to_le_bytes()));
    }
}

impl Jump {
    /// The jump that tests `reg`.
    pub fn testing(self, reg: Reg) -> Self {
        Self(self.0 | reg.number())
    }
}

/// What a load or a store names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// A base, an index shifted left, and an offset.
    Based(Reg, Option<(Reg, u8)>, i32),
    /// A variable, and an offset.
    Variable(Sym, i32),
}

impl Memory {
    /// The memory at `offset` from `base`.
    pub fn at(base: Reg, offset: i32) -> Self {
        Self::Based(base, None, offset)
    }
}

/// A load or a store that the next one may join.
#[derive(Clone, Copy)]
struct Single {
    /// Where it ends in the draft.
    end: u32,
    transfer: Transfer,
    reg: Reg,
    base: Reg,
    offset: i32,
}

/// A function's code under construction.
#[derive(Default)]
pub struct Assembler {
    draft: Draft<Jump>,
    latest: Option<Single>,
}

extends!(Assembler, draft: Draft<Jump>);

impl Assembler {
    /// Keeps the next load or store apart from the last.
    pub fn separate(&mut self) {
        self.latest = None;
    }

    #[inline]
    pub fn word(&mut self, word: u32) {
        self.draft.bytes(&word.to_le_bytes());
    }

    /// Writes `word` with its result and then its operands.
    #[inline]
    pub fn op<const N: usize>(&mut self, word: u32, regs: [Reg; N]) {
        let fields = [Field::D, Field::N, Field::M, Field::A].into_iter().zip(regs);
        self.word(fields.fold(word, |word, (field, reg)| word | reg.number() << field as u32));
    }

    pub fn call(&mut self, target: Sym) {
        self.relocate(Target::Symbol(RelocKind::Call, target), 0);
        self.word(encoding::CALL);
    }

    /// Copies a whole register, or 64 bits from one class to the other. Neither is `SP`.
    pub fn copy(&mut self, to: Reg, from: Reg) {
        let both = wide(Ty::I64) | double(Ty::F64);
        match (to.class(), from.class()) {
            _ if to == from => {}
            (Class::Integer, Class::Integer) => self.op(OR | wide(Ty::I64), [to, ZERO, from]),
            (Class::Integer, Class::Float) => self.op(float::TO_BITS | both, [to, from]),
            (Class::Float, Class::Integer) => self.op(float::FROM_BITS | both, [to, from]),
            (Class::Float, Class::Float) => self.op(encoding::OR_VECTORS, [to, from, from]),
        }
    }

    /// Puts `bits` in the integer register `reg`.
    pub fn load_integer(&mut self, reg: Reg, bits: i64) {
        let ty = if u32::try_from(bits).is_ok() { Ty::I32 } else { Ty::I64 };
        let parts = || (0..ty.size() / 2).map(|index| (index, (bits >> (16 * index)) as u16));
        let count = |filler| parts().filter(|part| part.1 != filler).count();
        let filler = if count(u16::MAX) < count(0) { u16::MAX } else { 0 };
        if let Some(word) = with_mask(OR, ty, bits as u64).filter(|_| count(filler) > 1) {
            return self.op(word, [reg, ZERO]);
        }
        let mut parts = parts().filter(|part| part.1 != filler);
        let mut write = |op, (index, part): (u32, u16)| {
            self.op(op | wide(ty) | index << 21 | u32::from(part) << 5, [reg]);
        };
        let (index, first) = parts.next().unwrap_or((0, filler));
        let start = if filler == 0 { encoding::MOVE_ZEROING } else { encoding::MOVE_INVERTED };
        write(start, (index, first ^ filler));
        parts.for_each(|part| write(encoding::MOVE_KEEPING, part));
    }

    /// Puts `bits` in the float register `reg`, and clears the rest of it.
    pub fn load_float(&mut self, reg: Reg, bits: u64) {
        if let Some(word) = float::constant(bits) {
            self.op(word, [reg]);
        } else if (0..4).filter(|index| (bits >> (16 * index)) as u16 != 0).count() == 1 {
            self.load_integer(ADDRESS, bits as i64);
            self.copy(reg, ADDRESS);
        } else {
            self.linked_access(Transfer::load(Ty::F64), reg, Target::Constant(bits), 0);
        }
    }

    /// `to` = `from` + `amount`. Either may be `SP`, which then moves in one instruction. A large
    /// amount takes `ADDRESS`.
    pub fn add(&mut self, to: Reg, from: Reg, amount: i32) {
        let form = |amount: i32| with_number(ADD, Ty::I64, amount.into());
        let low = amount % 4096;
        match (form(amount), form(amount - low).zip(form(low))) {
            (Some(word), _) => self.op(word, [to, from]),
            (_, Some((high, low))) if to != SP => {
                self.op(high, [to, from]);
                self.op(low, [to, to]);
            }
            _ => {
                debug_assert_ne!(from, ADDRESS);
                self.load_integer(ADDRESS, amount.unsigned_abs().into());
                let op = if amount < 0 { SUB } else { ADD };
                self.op(op | wide(Ty::I64) | extending(Ty::I64, false, 0), [to, from, ADDRESS]);
            }
        }
    }

    /// Puts the address of something that the linker places in `to`.
    pub fn linked_address(&mut self, to: Reg, target: Target, offset: i32) {
        self.relocate(target, offset.into());
        self.op(encoding::PAGE_ADDRESS, [to]);
        self.add(to, to, 0);
    }

    /// Puts the address of `memory` in `to`.
    pub fn load_address(&mut self, to: Reg, memory: Memory) {
        match memory {
            Memory::Variable(sym, offset) => {
                self.linked_address(to, Target::Symbol(RelocKind::PcRelative, sym), offset);
            }
            Memory::Based(base, None, offset) => self.add(to, base, offset),
            Memory::Based(base, Some((index, shift)), offset) => {
                let (base, scaling) =
                    (self.moved(base, offset), extending(Ty::I64, false, shift.into()));
                self.op(ADD | wide(Ty::I64) | scaling, [to, base, index]);
            }
        }
    }

    /// A register that holds `base` + `offset`.
    fn moved(&mut self, base: Reg, offset: i32) -> Reg {
        if offset == 0 {
            return base;
        }
        self.add(ADDRESS, base, offset);
        ADDRESS
    }

    /// Loads or stores `reg`. May overwrite `ADDRESS`.
    pub fn access(&mut self, transfer: Transfer, reg: Reg, memory: Memory) {
        match memory {
            Memory::Based(base, None, offset) if transfer.at(offset).is_some() => {
                return self.near_access(transfer, reg, base, offset);
            }
            Memory::Based(base, None, offset @ 0..) if transfer.at(offset % 4096).is_some() => {
                self.add(ADDRESS, base, offset - offset % 4096);
                return self.near_access(transfer, reg, ADDRESS, offset % 4096);
            }
            Memory::Based(base, Some((index, shift)), offset) => {
                if let Some(word) = transfer.indexed(shift) {
                    let base = self.moved(base, offset);
                    return self.op(word, [reg, base, index]);
                }
            }
            Memory::Variable(sym, offset)
                if transfer.size <= 8
                    && offset % i32::from(transfer.size) == 0
                    && transfer != Transfer::PREFETCH =>
            {
                let target = Target::Symbol(RelocKind::Access(transfer.size), sym);
                return self.linked_access(transfer, reg, target, offset);
            }
            _ => {}
        }
        self.load_address(ADDRESS, memory);
        self.near_access(transfer, reg, ADDRESS, 0);
    }

    fn linked_access(&mut self, transfer: Transfer, reg: Reg, target: Target, offset: i32) {
        self.relocate(target, offset.into());
        self.op(encoding::PAGE_ADDRESS, [ADDRESS]);
        self.op(transfer.at(0).expect("no offset is too large"), [reg, ADDRESS]);
    }

    fn near_access(&mut self, transfer: Transfer, reg: Reg, base: Reg, offset: i32) {
        let own = Single { end: self.here() + 4, transfer, reg, base, offset };
        match self.latest.take().and_then(|earlier| self.paired(earlier, own)) {
            Some(word) => {
                let start = self.written.len() - 4;
                self.written[start..].copy_from_slice(&word.to_le_bytes());
            }
            None => {
                self.op(transfer.at(offset).expect("the offset fits"), [reg, base]);
                self.latest = Some(own);
            }
        }
    }

    /// The one instruction that does the work of both, if there is one.
    fn paired(&self, earlier: Single, later: Single) -> Option<u32> {
        let transfer = later.transfer;
        let (low, high) =
            if earlier.offset < later.offset { (earlier, later) } else { (later, earlier) };
        let may_join = (earlier.end, earlier.transfer, earlier.base) == (self.here(), transfer, later.base)
            && !self.is_at_label()
            && high.offset - low.offset == transfer.size.into()
            // Through a nil pointer, it must fault at a small address.
            && low.offset >= 0
            && !(transfer.loads() && [later.reg, later.base].contains(&earlier.reg));
        let word = transfer.pair(Step::None, low.offset).filter(|_| may_join)?;
        Some(pair_with(word, [low.reg, high.reg], low.base))
    }

    /// Loads or stores two registers.
    pub fn pair(&mut self, transfer: Transfer, regs: [Reg; 2], base: Reg, step: Step, offset: i32) {
        self.word(pair_with(transfer.pair(step, offset).expect("the offset fits"), regs, base));
    }
}

fn pair_with(word: u32, [first, second]: [Reg; 2], base: Reg) -> u32 {
    word | first.number() | base.number() << Field::N as u32 | second.number() << Field::A as u32
}

#[cfg(test)]
mod tests;
