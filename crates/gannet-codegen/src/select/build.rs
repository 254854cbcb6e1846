//! Makes virtual registers, and writes instructions with their operands.

use gannet_ssa::{Op, Part, SlotId, Ty, UnOp, Value};

use super::Walk;
use crate::code::{Inst, Kind, Need, Operand, Virtual, VirtualData, traits};
use crate::instruction::{Base, Common, Mode};
use crate::machine::Machine;
use crate::registers::{Class, Reg, RegSet};

impl<M: Machine> Walk<'_, M> {
    /// Starts an instruction. The operands that follow are its own.
    #[inline]
    pub fn begin(&mut self, op: impl Into<M::Op>, traits: u8) {
        let start = self.code.operands.len() as u32;
        self.code.insts.push(Inst {
            op: op.into(),
            traits,
            operands: start..start,
            immediate: 0,
            address: None,
            clobbers: RegSet::EMPTY,
            wanted: RegSet::EMPTY,
            survivors: RegSet::EMPTY,
            pos: self.pos,
        });
    }

    /// The instruction being written.
    #[inline]
    pub fn current(&mut self) -> &mut Inst<M> {
        self.code.insts.last_mut().expect("an instruction has begun")
    }

    /// The instructions that follow in this block, last first, with the operands of all.
    #[inline]
    pub fn following(&mut self) -> (&mut [Inst<M>], &[Operand<M>]) {
        (&mut self.code.insts[self.block_floor..], &self.code.operands)
    }

    /// Gives the instruction its next operand.
    #[inline]
    pub fn operand(&mut self, value: Virtual, need: Need, role: M::Role) {
        self.code.operands.push(Operand::new(value, need, role));
        self.current().operands.end += 1;
    }

    /// Gives the instruction an operand that has to be in `reg`.
    pub fn fixed(&mut self, value: Virtual, need: Need, reg: Reg, role: M::Role) {
        self.operand(value, need, role);
        self.code.operands.last_mut().expect("an operand was just added").reg = Some(reg);
    }

    /// Keeps `value` alive until the instruction.
    #[inline]
    pub fn keep(&mut self, value: Virtual) {
        self.operand(value, Need::Keep, M::ROLES.implied);
    }

    /// Gives the instruction a memory operand that it does not touch.
    pub fn address_operand(&mut self, mode: Mode) {
        self.current().address = Some(mode.address);
        if let Some(base) = mode.base {
            self.operand(base, Need::Use, M::ROLES.base);
        }
        if let Some(index) = mode.index {
            self.operand(index, Need::Use, M::ROLES.index);
        }
        self.keep_objects([mode]);
    }

    /// Gives the instruction a memory operand that it touches before it does anything else.
    #[inline]
    pub fn memory_operand(&mut self, mode: Mode) {
        self.current().traits |= traits::ACCESSES;
        self.address_operand(mode);
    }

    /// Makes the instruction a use of the objects that these addresses are in.
    #[inline]
    pub fn keep_objects<const N: usize>(&mut self, modes: [Mode; N]) {
        for mode in modes {
            if let Base::Object(object) = mode.address.base {
                self.keep(object);
            }
        }
    }

    /// `result` = `operand`.
    pub fn copy(&mut self, result: Virtual, operand: Virtual) {
        self.begin(Common::Copy, traits::REUSES);
        self.operand(result, Need::Define, M::ROLES.result);
        self.operand(operand, Need::UseOrSlot, M::ROLES.source);
    }

    pub(super) fn copy_value(&mut self, value: Value, operand: Value) {
        let (result, operand) = (self.register(value), self.register(operand));
        self.copy(result, operand);
    }

    /// The register that holds `value`. Asking for it gets the value computed.
    #[inline]
    pub fn register(&mut self, value: Value) -> Virtual {
        match self.tables.infos[value].register {
            Some(register) => register,
            None => self.new_register(value),
        }
    }

    fn new_register(&mut self, value: Value) -> Virtual {
        let ty = self.ty(value);
        let kind = match self.func.ops[value] {
            Op::Unary(UnOp::Truncate, wider) => return self.register(wider),
            Op::Unary(UnOp::ZeroExtend, narrow) if self.is_zero_extended(narrow) => {
                return self.register(narrow);
            }
            Op::Const(bits) => Kind::Constant(ty.unsigned(bits) as i64),
            Op::SymAddr(sym, offset) => Kind::SymbolAddress(sym, offset),
            Op::SlotAddr(slot, offset) => Kind::ObjectAddress(self.slot(slot), offset),
            Op::Param(index) if self.is_object(index) => {
                Kind::ObjectAddress(self.parameter(index), 0)
            }
            Op::Param(index) => return self.parameter(index),
            _ => Kind::Value,
        };
        if let Kind::ObjectAddress(object, _) = kind {
            self.code.virtuals[object].is_address_taken = true;
        }
        let register = self.new_virtual(kind, ty);
        *self.tables.infos[value].register.insert(register)
    }

    /// A register or an object that stands for no value of the function.
    pub fn new_virtual(&mut self, kind: Kind, ty: Ty) -> Virtual {
        let class = if ty.is_float() || ty.is_vector() { Class::Float } else { Class::Integer };
        let (is_pointer, size) = (ty == Ty::Ptr, ty.size().max(8) as u8);
        let data = VirtualData { is_pointer, size, ..VirtualData::new(kind, class) };
        let register = self.code.virtuals.push(data);
        if let Kind::Object(_) = kind {
            self.code.objects.push(register);
        }
        register
    }

    /// A register for use between two calls.
    pub fn temporary(&mut self, class: Class) -> Virtual {
        self.code.virtuals.push(VirtualData::new(Kind::Value, class))
    }

    /// A register that holds `bits`.
    pub fn constant(&mut self, ty: Ty, bits: i64) -> Virtual {
        self.new_virtual(Kind::Constant(ty.unsigned(bits) as i64), ty)
    }

    pub(super) fn slot(&mut self, slot: SlotId) -> Virtual {
        self.tables.slots[slot].unwrap_or_else(|| {
            let object = self.new_virtual(Kind::Object(self.func.slots[slot].layout), Ty::Void);
            self.code.virtuals[object].is_pinned = self.func.slots[slot].pinned;
            // A debugger reads a variable after its last use. So it needs a slot of its own, whose
            // pointers follow the stack when that moves.
            self.code.virtuals[object].is_address_taken = self.func.description.keeps_variables;
            if self.func.defer_table == Some(slot) {
                self.code.defer_table = Some(object);
            }
            *self.tables.slots[slot].insert(object)
        })
    }

    pub(super) fn is_object(&self, parameter: u32) -> bool {
        self.func.signature.params[parameter as usize].is_memory()
    }

    /// The value or the object of a part of the parameters.
    pub(super) fn parameter(&mut self, index: u32) -> Virtual {
        self.code.parameters[index as usize].unwrap_or_else(|| {
            let part = self.func.signature.params[index as usize];
            let parameter = match part {
                Part::Memory(layout, _) => self.new_virtual(Kind::Object(layout), Ty::Void),
                _ => self.new_virtual(Kind::Value, part.ty()),
            };
            let data = &mut self.code.virtuals[parameter];
            (data.home, data.size) = (Some(part.offset()), part.ty().size() as u8);
            *self.code.parameters[index as usize].insert(parameter)
        })
    }
}
