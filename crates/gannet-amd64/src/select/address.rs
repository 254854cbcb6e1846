//! Matches addressing modes and memory operands.

use gannet_codegen::{Address, Base, Mode, Need, Virtual, add_offset, traits};
use gannet_ssa::{BinOp, Op, Ty, Value};

use super::Selector;
use crate::instruction::{MachineOp, Role};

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

impl Selector<'_> {
    /// The best mode for the memory at `distance` from `pointer`.
    pub(super) fn address(&mut self, pointer: Value, distance: i32) -> Mode {
        let (base, offset) = self.strip_offsets(pointer, distance);
        let mode = match self.func.ops[base] {
            Op::PtrAdd(start, distance) if self.is_cheap_to_fold(base, distance) => {
                self.indexed_address(start, distance, offset)
            }
            Op::Binary(BinOp::Add, left, right) if self.is_cheap_to_fold(base, right) => {
                let (start, distance) =
                    if self.scaled(left).is_some() { (right, left) } else { (left, right) };
                self.indexed_address(start, distance, offset)
            }
            _ => self.base_address(base, offset, true),
        };
        mode.behind(pointer, distance)
    }

    fn indexed_address(&mut self, start: Value, distance: Value, offset: i32) -> Mode {
        let (start, offset) = self.strip_offsets(start, offset);
        let (distance, offset) = self.strip_addend(distance, offset, 0);
        let (index, shift) = self.scaled(distance).unwrap_or((distance, 0));
        let (index, offset) = self.strip_addend(index, offset, shift);
        self.base_address(start, offset, false).indexed(self.register(index), shift)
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
        self.take_address(mode);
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
