//! Selects loads, stores, copies, atomic operations and nil checks.

use gannet_codegen::{Class, Kind, Need, RegSet, Virtual, traits};
use gannet_ssa::{AtomicOp, Layout, Op, Ty, Value};
use smallvec::SmallVec;

use super::Selector;
use super::address::Mode;
use super::arithmetic::alu_of;
use crate::encoding::{Alu, Condition, Encoding, LOCKED};
use crate::instruction::{Base, MachineOp, Role};
use crate::registers::{R11, RAX, RCX, RDI, RSI, Register, ZERO};

/// An access this close to address zero faults in a way that the runtime turns into a panic.
const GUARD_PAGE: i32 = 4096;
/// How many instructions may lie between a nil check and the access that stands in for it.
const NIL_CHECK_WINDOW: usize = 12;
/// Up to this size, an object is copied or cleared by a run of plain instructions.
const INLINE_SIZE: u32 = 128;
/// From this size on, a string instruction makes up for its slow start.
const REPEAT_SIZE: u32 = 2048;
const VECTOR: u32 = 16;

/// The offsets and sizes of the accesses that cover `size` bytes. The last may overlap another.
fn covering(size: u32) -> impl Iterator<Item = (i32, u32)> {
    let piece = VECTOR.min(1 << size.max(1).ilog2());
    let rest = (!size.is_multiple_of(piece)).then(|| (size % piece).next_power_of_two());
    let whole = (0..size / piece).map(move |index| (index * piece, piece));
    whole.chain(rest.map(|rest| (size - rest, rest))).map(|(offset, size)| (offset as i32, size))
}

impl Selector<'_> {
    pub(super) fn load(&mut self, result: Virtual, mode: Mode, ty: Ty) {
        self.compute(Encoding::load(ty), result, mode);
    }

    /// Notes that the latest instruction writes memory at `mode`.
    pub(super) fn note_write(&mut self, mode: Mode) {
        if mode.address.base != Base::Outgoing {
            self.current().traits |= traits::EFFECT;
        }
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

    pub(super) fn barrier_store(&mut self, address: Value, offset: i32, value: Value) {
        let (mode, op) = (self.address(address, offset), self.func.ops[value]);
        let value = (op != Op::Const(0)).then(|| self.register(value));
        // What the linker placed is never freed.
        self.begin(
            MachineOp::BarrierStore { shades_new: !matches!(op, Op::SymAddr(..)) },
            traits::EFFECT,
        );
        self.current().clobbers = R11.into();
        if let Some(value) = value {
            self.operand(value, Need::Use, Role::Reg);
        }
        self.source_operand(mode.into());
        (self.code.has_calls, self.code.has_deep_calls) = (true, true);
    }

    /// Ends the life of what `object` held.
    pub(super) fn declare(&mut self, object: Virtual) {
        if !self.code.virtuals[object].is_pinned {
            self.begin(MachineOp::Nothing, 0);
            self.operand(object, Need::DefineInMemory, Role::Implied);
        }
    }

    /// If `size` bytes at `mode` are a whole object, ends the life of what it held.
    fn declare_if_whole(&mut self, mode: Mode, size: u32) {
        if let (Base::Object(object), 0, None) =
            (mode.address.base, mode.address.offset, mode.index)
            && matches!(self.code.virtuals[object].kind, Kind::Object(whole) if whole.size <= size)
        {
            self.declare(object);
        }
    }

    pub(super) fn copy_object(&mut self, to: Mode, from: Mode, layout: Layout) {
        let size = layout.size;
        if to.address.base != from.address.base {
            self.declare_if_whole(to, size);
        }
        let may_overlap = layout.may_overlap
            && match (to.address.base, from.address.base) {
                (Base::Outgoing | Base::Incoming, _) | (_, Base::Outgoing) => false,
                (Base::Operand, _) | (_, Base::Operand) => true,
                (first, second) => first == second,
            };
        if size > INLINE_SIZE {
            return self.copy_large(to, from, size, may_overlap);
        }
        let mut loaded = SmallVec::<[_; 8]>::new();
        let mut pieces = covering(size).peekable();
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
        if let (Some(base), None, 0) = (mode.base, mode.index, mode.address.offset) {
            return base;
        }
        let address = self.temporary(Class::Integer);
        self.load_address(address, mode, true);
        address
    }

    /// Makes the latest instruction a use of the objects that these addresses are in.
    fn keep_objects<const N: usize>(&mut self, modes: [Mode; N]) {
        for mode in modes {
            if let Base::Object(object) = mode.address.base {
                self.operand(object, Need::Keep, Role::Implied);
            }
        }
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
            return covering(size)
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
        match self.func.ops[address] {
            Op::SymAddr(..) | Op::SlotAddr(..) => return,
            Op::Param(index) if self.is_object(index) => return,
            _ => {}
        }
        let pointer = self.register(address);
        if !self.leave_check_to_access(pointer) {
            // The register that it tests the memory against does not matter.
            self.perform_immediate(Encoding::test(Ty::I8), Mode::at(pointer, 0), 0);
            self.current().traits |= traits::CHECKS_NIL;
        }
    }

    /// Lets the next access through `pointer` do the work of its nil check, if nothing that could
    /// be noticed comes first. Returns whether it did.
    fn leave_check_to_access(&mut self, pointer: Virtual) -> bool {
        let (insts, operands) = (&mut self.code.insts[self.block_floor..], &self.code.operands);
        let mut defined = SmallVec::<[Virtual; 16]>::new();
        for inst in insts.iter_mut().rev().take(NIL_CHECK_WINDOW) {
            let operands = &operands[inst.operand_indexes()];
            let with_role = |role| operands.iter().find(|it| it.role == role).map(|it| it.value);
            if let Some(address) = inst.address.filter(|it| it.base == Base::Operand)
                && inst.is(traits::ACCESSES)
            {
                let base = with_role(Role::Base).filter(|base| !defined.contains(base));
                let is_close =
                    with_role(Role::Index).is_none() && (0..GUARD_PAGE).contains(&address.offset);
                if !is_close || base.is_none() {
                    return false;
                }
                if base == Some(pointer) {
                    (inst.pos, inst.traits) = (self.pos, inst.traits | traits::CHECKS_NIL);
                    return true;
                }
            }
            let is_same_line = (inst.pos.line, inst.pos.source) == (self.pos.line, self.pos.source);
            if inst.is(traits::EFFECT | traits::LEAVES)
                || inst.is(traits::CHECKS_NIL) && !is_same_line
            {
                return false;
            }
            defined.extend(operands.iter().filter(|it| !it.is_use()).map(|it| it.value));
        }
        false
    }
}
