//! Matches addressing modes and memory operands.

use gannet_codegen::{Need, Virtual, traits};
use gannet_ssa::{BinOp, Intrinsic, Op, Ty, Value};

use super::Selector;
use crate::instruction::{Address, Base, MachineOp, Role};

/// Offsets stay below this, so that adding a frame's size or an object's cannot overflow.
const LARGEST_OFFSET: i64 = 1 << 29;

/// An address with its registers.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub address: Address,
    pub base: Option<Virtual>,
    pub index: Option<Virtual>,
}

impl Mode {
    /// The memory at `offset` from a base that takes no register.
    pub fn fixed(base: Base, offset: i32) -> Self {
        Self { address: Address { base, offset, shift: 0 }, base: None, index: None }
    }

    /// The memory at `offset` from a register.
    pub fn at(base: Virtual, offset: i32) -> Self {
        Self { base: Some(base), ..Self::fixed(Base::Operand, offset) }
    }

    pub fn plus(mut self, offset: i32) -> Self {
        self.address.offset += offset;
        self
    }

    pub fn indexed(mut self, index: Virtual, shift: u8) -> Self {
        (self.index, self.address.shift) = (Some(index), shift);
        self
    }
}

/// A register-or-memory operand.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    Register(Virtual),
    Memory(Mode),
}

impl From<Virtual> for Source {
    fn from(value: Virtual) -> Self {
        Self::Register(value)
    }
}

impl From<Mode> for Source {
    fn from(mode: Mode) -> Self {
        Self::Memory(mode)
    }
}

/// `offset` plus `count` times `1 << shift`, if that stays small.
fn add_offset(offset: i32, count: i64, shift: u8) -> Option<i32> {
    let sum = count.checked_mul(1 << shift)?.checked_add(offset.into())?;
    (-LARGEST_OFFSET..LARGEST_OFFSET).contains(&sum).then_some(sum as i32)
}

impl Selector<'_> {
    /// The best mode for the memory at `offset` from `base`.
    pub(super) fn address(&mut self, base: Value, offset: i32) -> Mode {
        let (base, offset) = self.strip_offsets(base, offset);
        match self.func.ops[base] {
            Op::PtrAdd(start, distance) if self.is_cheap_to_fold(base, distance) => {
                self.indexed_address(start, distance, offset)
            }
            Op::Binary(BinOp::Add, left, right) if self.is_cheap_to_fold(base, right) => {
                let (start, distance) =
                    if self.scaled(left).is_some() { (right, left) } else { (left, right) };
                self.indexed_address(start, distance, offset)
            }
            _ => self.base_address(base, offset, false),
        }
    }

    /// Whether the sum is better redone by each access than kept in a register.
    fn is_cheap_to_fold(&self, sum: Value, distance: Value) -> bool {
        self.is_near(sum) && !self.is_wanted(sum) && self.func.as_constant(distance).is_none()
    }

    fn strip_offsets(&self, mut base: Value, mut offset: i32) -> (Value, i32) {
        while let Op::PtrAdd(inner, distance) | Op::Binary(BinOp::Add, inner, distance) = self.func.ops[base]
            && let Some(sum) = self.func.as_constant(distance).and_then(|it| add_offset(offset, it, 0))
            // A sum that outlives a call already takes a slot, and its base need not take another.
            && (self.is_near(base) || !self.is_wanted(base) || self.func.ops[inner].is_constant())
        {
            (base, offset) = (inner, sum);
        }
        (base, offset)
    }

    fn base_address(&mut self, base: Value, offset: i32, is_indexed: bool) -> Mode {
        match self.func.ops[base] {
            Op::SlotAddr(slot, start) => {
                Mode::fixed(Base::Object(self.slot(slot)), start.wrapping_add(offset))
            }
            Op::Param(index) if self.is_object(index) => {
                Mode::fixed(Base::Object(self.parameter(index)), offset)
            }
            Op::SymAddr(sym, start)
                if !is_indexed && add_offset(offset, start.into(), 0).is_some() =>
            {
                Mode::fixed(Base::Symbol(sym), start + offset)
            }
            Op::Intrinsic(Intrinsic::CurrentG, _) if self.is_near(base) => {
                Mode::fixed(Base::Goroutine, offset)
            }
            _ => Mode::at(self.register(base), offset),
        }
    }

    fn indexed_address(&mut self, start: Value, distance: Value, offset: i32) -> Mode {
        let (start, offset) = self.strip_offsets(start, offset);
        let (distance, offset) = self.strip_addend(distance, offset, 0);
        let (index, shift) = self.scaled(distance).unwrap_or((distance, 0));
        let (index, offset) = self.strip_addend(index, offset, shift);
        self.base_address(start, offset, true).indexed(self.register(index), shift)
    }

    /// Moves a constant from an index, which is shifted left by `shift`, to the offset.
    fn strip_addend(&self, index: Value, offset: i32, shift: u8) -> (Value, i32) {
        if let Op::Binary(BinOp::Add, inner, addend) = self.func.ops[index]
            && self.is_used_once(index)
            && self.is_near(index)
            && let Some(sum) =
                self.func.as_constant(addend).and_then(|it| add_offset(offset, it, shift))
        {
            return (inner, sum);
        }
        (index, offset)
    }

    /// What `value` is 2, 4 or 8 times, and the logarithm of that factor.
    pub(super) fn scaled(&self, value: Value) -> Option<(Value, u8)> {
        let Op::Binary(BinOp::Shl, inner, count) = self.func.ops[value] else { return None };
        let shift = self.func.as_constant(count).filter(|count| (1..=3).contains(count))?;
        Some((inner, shift as u8))
    }

    /// Whether `value` is a load that may be made here instead, by its only user.
    #[inline]
    pub(super) fn is_foldable_load(&self, value: Value) -> bool {
        matches!(self.func.ops[value], Op::Load { .. })
            && self.is_used_once(value)
            && !self.is_wanted(value)
            && self.tables.infos[value].era == self.now
    }

    /// `value` as an operand of exactly its own size.
    pub(super) fn source(&mut self, value: Value) -> Source {
        match self.func.ops[value] {
            Op::Load { addr, offset, .. } if self.is_foldable_load(value) => {
                self.address(addr, offset).into()
            }
            Op::Const(_) if self.ty(value).is_float() => {
                Mode::fixed(Base::Constant(self.register(value)), 0).into()
            }
            _ => self.register(value).into(),
        }
    }

    /// `value` as an operand of at least 32 bits.
    pub(super) fn wide_source(&mut self, value: Value) -> Source {
        if self.ty(value).size() >= 4 { self.source(value) } else { self.register(value).into() }
    }

    pub(super) fn pointer_add(&mut self, value: Value, base: Value, distance: Value) {
        let result = self.register(value);
        let mode = match self.func.as_constant(distance).and_then(|it| add_offset(0, it, 0)) {
            Some(offset) => self.address(base, offset),
            None => self.indexed_address(base, distance, 0),
        };
        if let Base::Object(object) = mode.address.base {
            self.code.virtuals[object].is_address_taken = true;
        }
        match (mode.base, mode.index, mode.address) {
            (Some(base), None, address) => {
                self.add_immediate(result, base, address.offset, Ty::I64)
            }
            (Some(base), Some(index), Address { offset: 0, shift: 0, .. }) => {
                self.add_registers(result, base, index, Ty::I64);
            }
            _ => self.load_address(result, mode, true),
        }
    }

    pub(super) fn add_immediate(&mut self, result: Virtual, left: Virtual, immediate: i32, ty: Ty) {
        self.begin(MachineOp::Add { is_wide: ty.size() == 8 }, traits::REUSES);
        self.current().immediate = immediate;
        self.operand(result, Need::Define, Role::Reg);
        self.operand(left, Need::Use, Role::Extra);
    }

    pub(super) fn add_registers(&mut self, result: Virtual, left: Virtual, right: Virtual, ty: Ty) {
        self.add_immediate(result, left, 0, ty);
        self.operand(right, Need::UseOrSlot, Role::Rm);
    }
}
