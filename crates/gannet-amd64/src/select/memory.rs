//! Selects loads, stores, copies, atomic operations and nil checks.

use gannet_codegen::{Class, Merged, Mode, Need, RegSet, Stored, Virtual, covering, traits};
use gannet_ssa::{AtomicOp, Layout, Op, Ty, Value};
use smallvec::SmallVec;

use super::Selector;
use super::arithmetic::alu_of;
use crate::encoding::{Alu, Condition, Encoding, LOCKED};
use crate::instruction::{MachineOp, Role};
use crate::registers::{RAX, RCX, RDI, RSI, Register, ZERO};

/// Up to this size, an object is copied or cleared by a run of plain instructions.
const INLINE_SIZE: u32 = 128;
/// From this size on, a string instruction makes up for its slow start.
const REPEAT_SIZE: u32 = 2048;
const VECTOR: u32 = 16;

impl Selector<'_> {
    pub(super) fn load(&mut self, result: Virtual, mode: Mode, ty: Ty) {
        self.compute(Encoding::load(ty), result, mode);
    }

    pub(super) fn store(&mut self, address: Value, offset: i32, value: Value) {
        let mode = self.address(address, offset);
        let Some((alu, operand)) = self.update_of(address, offset, value) else {
            return self.store_value(mode, value);
        };
        self.update(alu, mode, operand, 0);
    }

    pub(super) fn store_value(&mut self, mode: Mode, value: Value) {
        let ty = self.ty(value);
        if let Some(immediate) = self.immediate(value) {
            return self.store_constant(mode, ty, immediate.into());
        }
        let value = self.register(value);
        self.perform(Encoding::store(ty), value, mode);
        self.note_write(mode);
    }

    pub(super) fn store_constant(&mut self, mode: Mode, ty: Ty, bits: i64) {
        if ty.size() < 8 || i32::try_from(bits).is_ok() {
            self.perform_immediate(Encoding::store_immediate(ty), mode, bits as i32);
        } else {
            let value = self.constant(ty, bits);
            self.perform(Encoding::store(ty), value, mode);
        }
        self.note_write(mode);
    }

    /// If `value` is the memory at this address combined with something, how and with what.
    fn update_of(&self, address: Value, at: i32, value: Value) -> Option<(Alu, Value)> {
        let Op::Binary(op, left, right) = self.func.ops[value] else { return None };
        let alu = alu_of(op).filter(|_| self.is_used_once(value) && !self.ty(value).is_float())?;
        let is_old = |it: Value| {
            matches!(self.func.ops[it], Op::Load { addr, offset, .. } if (addr, offset) == (address, at))
                && self.is_foldable_load(it)
        };
        let other = if is_old(left) {
            Some(right)
        } else {
            Some(left).filter(|_| op.is_commutative() && is_old(right))
        };
        other.map(|other| (alu, other))
    }

    fn update(&mut self, alu: Alu, mode: Mode, operand: Value, flags: u8) {
        let ty = self.ty(operand);
        if let Some(immediate) = self.immediate(operand) {
            self.perform_immediate(
                Encoding::alu_immediate(alu, ty, immediate).with(flags),
                mode,
                immediate,
            );
        } else {
            let operand = self.register(operand);
            self.perform(Encoding::alu_to_rm(alu, ty).with(flags), operand, mode);
        }
        self.note_write(mode);
    }

    /// If `value` joins narrow loads into a wide number, loads that. Returns whether it did.
    pub(super) fn load_merged(&mut self, value: Value, left: Value, right: Value) -> bool {
        let Some(Merged { addr, offset, ty, is_reversed }) = self.merged_load(left, right) else {
            return false;
        };
        let (result, mode) = (self.register(value), self.address(addr, offset));
        let loaded = if is_reversed { self.temporary(Class::Integer) } else { result };
        self.load(loaded, mode, ty);
        if is_reversed {
            self.swap_bytes(result, loaded, ty);
        }
        true
    }

    pub(super) fn store_merged(&mut self, merged: Merged, stored: Stored) {
        let (mode, ty) = (self.address(merged.addr, merged.offset), merged.ty);
        let mut stored = match stored {
            Stored::Constant(_) if ty.is_vector() => return self.clear_piece(mode, VECTOR),
            Stored::Constant(bits) => return self.store_constant(mode, ty, bits),
            Stored::Value(whole) => self.register(whole),
        };
        if merged.is_reversed {
            let unswapped = std::mem::replace(&mut stored, self.temporary(Class::Integer));
            self.swap_bytes(stored, unswapped, ty);
        }
        self.perform(Encoding::store(ty), stored, mode);
        self.note_write(mode);
    }

    pub(super) fn copy_object(&mut self, to: Mode, from: Mode, layout: Layout) {
        let (size, may_overlap) = (layout.size, self.begin_copy(to, from, layout));
        if size > INLINE_SIZE {
            return self.copy_large(to, from, size, may_overlap);
        }
        let mut loaded = SmallVec::<[_; 8]>::new();
        let mut pieces = covering(size, VECTOR).peekable();
        while let Some((offset, size)) = pieces.next() {
            let (load, store, class) = match Ty::integer(size) {
                Some(ty) => (Encoding::load(ty), Encoding::store(ty), Class::Integer),
                None => (Encoding::LOAD_VECTOR, Encoding::STORE_VECTOR, Class::Float),
            };
            let piece = self.temporary(class);
            self.code.virtuals[piece].size = size.max(8) as u8;
            self.compute(load, piece, from.plus(offset));
            loaded.push((store, piece, offset));
            if !may_overlap || pieces.peek().is_none() {
                for (store, piece, offset) in loaded.drain(..) {
                    self.perform(store, piece, to.plus(offset));
                    self.note_write(to);
                }
            }
        }
    }

    /// A register with the address `mode`, for use before the next call.
    fn address_register(&mut self, mode: Mode) -> Virtual {
        if let Some(base) = mode.as_register() {
            return base;
        }
        let address = self.temporary(Class::Integer);
        self.load_address(address, mode, true);
        address
    }

    fn copy_large(&mut self, to: Mode, from: Mode, size: u32, may_overlap: bool) {
        let (target, source) = (self.address_register(to), self.address_register(from));
        if size >= REPEAT_SIZE && size.is_multiple_of(8) && !may_overlap {
            self.repeat(true, size, target);
            self.fixed(source, Need::UseFixed, RSI, Role::Implied);
            self.current().clobbers |= RSI;
        } else {
            self.memory_loop(MachineOp::CopyLoop { may_overlap }, size, target);
            self.operand(source, Need::Use, Role::Rm);
        }
        self.keep_objects([to, from]);
    }

    fn memory_loop(&mut self, op: MachineOp, size: u32, target: Virtual) {
        let counter = self.temporary(Class::Integer);
        self.begin(op, traits::EFFECT);
        self.current().immediate = size as i32;
        self.operand(counter, Need::DefineEarly, Role::Extra);
        self.operand(target, Need::Use, Role::Reg);
    }

    fn repeat(&mut self, copies: bool, size: u32, target: Virtual) {
        let words = self.constant(Ty::I64, (size / 8).into());
        self.begin(MachineOp::Repeat { copies }, traits::EFFECT);
        self.current().clobbers = RegSet::of([RCX, RDI]);
        self.fixed(target, Need::UseFixed, RDI, Role::Implied);
        self.fixed(words, Need::UseFixed, RCX, Role::Implied);
    }

    pub(super) fn clear_object(&mut self, address: Value, layout: Layout) {
        let (to, size) = (self.address(address, 0), layout.size);
        self.declare_if_whole(to, size);
        if size <= INLINE_SIZE {
            return covering(size, VECTOR)
                .for_each(|(offset, size)| self.clear_piece(to.plus(offset), size));
        }
        let target = self.address_register(to);
        if size >= REPEAT_SIZE && size.is_multiple_of(8) {
            let zero = self.constant(Ty::I64, 0);
            self.repeat(false, size, target);
            self.fixed(zero, Need::UseFixed, RAX, Role::Implied);
        } else {
            self.memory_loop(MachineOp::ZeroLoop, size, target);
        }
        self.keep_objects([to]);
    }

    pub(super) fn clear_piece(&mut self, mode: Mode, size: u32) {
        let encoding = match Ty::integer(size) {
            Some(ty) => Encoding::store_immediate(ty),
            None => Encoding::STORE_VECTOR.extended(ZERO.number()),
        };
        self.perform_immediate(encoding, mode, 0);
        self.note_write(mode);
    }

    pub(super) fn atomic(&mut self, value: Value, op: AtomicOp, operands: &[Value]) {
        let mode = self.address(operands[0], 0);
        let ty = self.ty(*operands.get(1).unwrap_or(&value));
        match op {
            AtomicOp::Load => {
                let result = self.register(value);
                self.load(result, mode, ty);
            }
            AtomicOp::And => self.update(Alu::And, mode, operands[1], LOCKED),
            AtomicOp::Or => self.update(Alu::Or, mode, operands[1], LOCKED),
            AtomicOp::Add if !self.is_wanted(value) => {
                self.update(Alu::Add, mode, operands[1], LOCKED)
            }
            AtomicOp::Store | AtomicOp::Swap | AtomicOp::Add => {
                let (result, operand) = (self.register(value), self.register(operands[1]));
                let encoding = if op == AtomicOp::Add {
                    Encoding::exchange_add(ty)
                } else {
                    Encoding::exchange(ty)
                };
                self.combine(encoding, result, operand, mode);
            }
            AtomicOp::CompareAndSwap => {
                let (expected, new) = (self.register(operands[1]), self.register(operands[2]));
                self.perform(Encoding::compare_exchange(ty), new, mode);
                self.fixed(expected, Need::UseFixed, RAX, Role::Implied);
                self.current().clobbers = RAX.into();
            }
        }
        self.current().traits |= traits::EFFECT;
        if op == AtomicOp::CompareAndSwap && self.is_wanted(value) {
            let result = self.register(value);
            self.set_if(Condition::EQUAL, result);
        }
    }

    pub(super) fn prefetch(&mut self, address: Value) {
        let mode = self.address(address, 0);
        self.begin(MachineOp::Plain(Encoding::PREFETCH), 0);
        self.address_operand(mode);
    }

    pub(super) fn nil_check(&mut self, address: Value) {
        if let Some(pointer) = self.left_to_check(address) {
            // The register that it tests the memory against does not matter.
            self.perform_immediate(Encoding::test(Ty::I8), Mode::at(pointer, 0), 0);
            self.current().traits |= traits::CHECKS_NIL;
        }
    }
}
