//! Selects addresses, loads, stores, copies, atomic operations and nil checks.

use gannet_codegen::{Base, Class, Kind, Merged, Mode, Need, Stored, Virtual, covering, traits};
use gannet_ssa::{AtomicOp, BinOp, Layout, Op, Ty, Value};
use gannet_target::SymName;
use smallvec::SmallVec;

use super::{A, D, M, N, Selector};
use crate::encoding::{Condition, Field, Transfer, atomic, reverse_bytes};
use crate::instruction::MachineOp;

/// Up to this size, an object is copied through integer registers, and up to the next cleared so.
const COPIED_BY_WORDS: u32 = 32;
const CLEARED_BY_WORDS: u32 = 64;

impl Selector<'_> {
    /// The best mode for the memory at `distance` from `pointer`. The linker can put a variable's address
    /// in an access that `is_natural`, as only then is it a multiple of the size.
    pub(super) fn address(&mut self, pointer: Value, distance: i32, is_natural: bool) -> Mode {
        let (base, offset) = self.strip_offsets(pointer, distance);
        let mode = match self.func.ops[base] {
            // An instruction has an index or an offset. An object on the stack takes two anyway.
            Op::PtrAdd(start, distance) | Op::Binary(BinOp::Add, start, distance)
                if self.is_cheap_to_fold(base, distance)
                    && (offset == 0 || matches!(self.func.ops[start], Op::SlotAddr(..))) =>
            {
                let (index, shift) = self.scaled(distance).unwrap_or((distance, 0));
                self.base_address(start, offset, false).indexed(self.register(index), shift)
            }
            op => {
                let takes_symbol =
                    is_natural && matches!(op, Op::SymAddr(sym, _) if sym.is_variable());
                self.base_address(base, offset, takes_symbol)
            }
        };
        mode.behind(pointer, distance)
    }

    /// A register with the address `mode`, for use before the next call.
    fn address_register(&mut self, mode: Mode) -> Virtual {
        if let Base::Symbol(sym) = mode.address.base {
            return self.new_virtual(Kind::SymbolAddress(sym, mode.address.offset), Ty::I64);
        }
        mode.as_register().unwrap_or_else(|| {
            let address = self.temporary(Class::Integer);
            self.begin(MachineOp::Address, 0);
            self.operand(address, Need::Define, D);
            self.address_operand(mode);
            address
        })
    }

    /// `mode` in a form that any access can add an offset to. Each has to keep the object of `mode`.
    fn without_index(&mut self, mode: Mode) -> Mode {
        let is_plain = mode.index.is_none() && !matches!(mode.address.base, Base::Symbol(_));
        if is_plain { mode } else { Mode::at(self.address_register(mode), 0) }
    }

    pub(super) fn load(&mut self, transfer: Transfer, result: Virtual, mode: Mode) {
        self.begin(MachineOp::Access(transfer), 0);
        self.operand(result, Need::Define, D);
        self.memory_operand(mode);
    }

    /// Stores a register, or else zero.
    pub(super) fn store_register(
        &mut self,
        transfer: Transfer,
        value: Option<Virtual>,
        mode: Mode,
    ) {
        self.begin(MachineOp::Access(transfer), 0);
        value.into_iter().for_each(|value| self.operand(value, Need::Use, D));
        self.memory_operand(mode);
        self.note_write(mode);
    }

    pub(super) fn store_value(&mut self, mode: Mode, value: Value) {
        let ty = self.ty(value);
        match self.func.as_constant(value) {
            Some(bits) if bits == 0 || ty.is_float() => self.store_bits(mode, ty.size(), bits),
            _ => {
                let value = self.register(value);
                self.store_register(Transfer::store(ty), Some(value), mode);
            }
        }
    }

    fn store_bits(&mut self, mode: Mode, size: u32, bits: i64) {
        let ty = Ty::integer(size).expect("the bits fit in a register");
        let value = (bits != 0).then(|| self.constant(ty, bits));
        self.store_register(Transfer::store(ty), value, mode);
    }

    pub(super) fn store(&mut self, store: Value, addr: Value, offset: i32, value: Value) {
        let Some((merged, stored)) = self.merged_store(store, value) else {
            let mode = self.address(addr, offset, true);
            return self.store_value(mode, value);
        };
        let (mode, ty) = (self.address(merged.addr, merged.offset, false), merged.ty);
        match stored {
            Stored::Constant(_) if ty.is_vector() => self.clear_by_words(mode, ty.size()),
            Stored::Constant(bits) => self.store_bits(mode, ty.size(), bits),
            Stored::Value(whole) => {
                let mut whole = self.register(whole);
                if merged.is_reversed {
                    whole = self.step(reverse_bytes(ty), [whole]);
                }
                self.store_register(Transfer::store(ty), Some(whole), mode);
            }
        }
    }

    /// If `value` joins narrow loads into a wide number, loads that. Returns whether it did.
    pub(super) fn load_merged(&mut self, value: Value, left: Value, right: Value) -> bool {
        let Some(Merged { addr, offset, ty, is_reversed }) = self.merged_load(left, right) else {
            return false;
        };
        let (result, mode) = (self.register(value), self.address(addr, offset, false));
        let loaded = if is_reversed { self.temporary(Class::Integer) } else { result };
        self.load(Transfer::load(ty), loaded, mode);
        if is_reversed {
            self.compute(reverse_bytes(ty), result, [loaded]);
        }
        true
    }

    pub(super) fn copy_object(&mut self, to: Mode, from: Mode, layout: Layout) {
        let (size, may_overlap) = (layout.size, self.begin_copy(to, from, layout));
        if size > COPIED_BY_WORDS {
            let (target, source) = (self.address_register(to), self.address_register(from));
            let (vector, counter) =
                (self.new_virtual(Kind::Value, Ty::Vector), self.temporary(Class::Integer));
            self.begin(MachineOp::CopyBlock { may_overlap }, traits::EFFECT);
            self.current().immediate = size as i32;
            self.operand(vector, Need::DefineEarly, D);
            self.operand(counter, Need::DefineEarly, A);
            self.operand(target, Need::Use, N);
            self.operand(source, Need::Use, M);
            return self.keep_objects([to, from]);
        }
        // All loads come first, so that they can pair up, and so that overlap does not matter.
        let (target, source) = (self.without_index(to), self.without_index(from));
        let mut pieces = SmallVec::<[_; 4]>::new();
        for (offset, size) in covering(size, 8) {
            let piece = self.temporary(Class::Integer);
            self.load(Transfer::new(size, false, true), piece, source.plus(offset));
            self.keep_objects([from]);
            pieces.push((piece, offset, size));
        }
        for (piece, offset, size) in pieces {
            self.store_register(
                Transfer::new(size, false, false),
                Some(piece),
                target.plus(offset),
            );
            self.keep_objects([to]);
        }
    }

    pub(super) fn clear_object(&mut self, address: Value, size: u32) {
        let to = self.address(address, 0, false);
        self.declare_if_whole(to, size);
        if size <= CLEARED_BY_WORDS {
            return self.clear_by_words(to, size);
        }
        let target = self.address_register(to);
        self.begin(MachineOp::ClearBlock, traits::EFFECT);
        self.current().immediate = size as i32;
        self.operand(target, Need::Use, N);
        self.keep_objects([to]);
    }

    fn clear_by_words(&mut self, to: Mode, size: u32) {
        let target = self.without_index(to);
        for (offset, size) in covering(size, 8) {
            self.store_bits(target.plus(offset), size, 0);
            self.keep_objects([to]);
        }
    }

    pub(super) fn atomic(&mut self, value: Value, op: AtomicOp, operands: &[Value]) {
        let (place, ty) =
            (self.address(operands[0], 0, false), self.ty(*operands.get(1).unwrap_or(&value)));
        let mode = Mode::at(self.address_register(place), 0).behind(operands[0], 0);
        match op {
            AtomicOp::Load => self.define(MachineOp::Word(atomic::LOAD | atomic::sized(ty)), value),
            AtomicOp::Store => {
                let stored = self.unless_zero(operands[1]);
                let zero = if stored.is_none() { Field::D.zero() } else { 0 };
                self.begin(MachineOp::Word(atomic::STORE | atomic::sized(ty) | zero), 0);
                stored.into_iter().for_each(|stored| self.operand(stored, Need::Use, D));
            }
            _ => {
                let old = match op {
                    AtomicOp::CompareAndSwap => None,
                    _ if self.is_wanted(value) => Some(self.register(value)),
                    _ => Some(self.temporary(Class::Integer)),
                };
                let taken: SmallVec<[_; 2]> =
                    operands[1..].iter().map(|&it| self.register(it)).collect();
                self.begin(MachineOp::Update(op, ty), 0);
                old.into_iter().for_each(|old| self.operand(old, Need::DefineEarly, D));
                taken
                    .into_iter()
                    .zip([M, A])
                    .for_each(|(it, role)| self.operand(it, Need::Use, role));
            }
        }
        self.memory_operand(mode);
        self.keep_objects([place]);
        self.current().traits |= traits::EFFECT;
        if op == AtomicOp::CompareAndSwap && self.is_wanted(value) {
            let result = self.register(value);
            self.set_if(Condition::EQUAL, result);
        }
    }

    pub(super) fn nil_check(&mut self, address: Value) {
        if let Some(pointer) = self.left_to_check(address) {
            self.begin(MachineOp::Access(Transfer::load(Ty::I8)), traits::CHECKS_NIL);
            self.memory_operand(Mode::at(pointer, 0));
        }
    }
}
