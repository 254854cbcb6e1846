//! Addresses, the lives of objects, stores with barriers, and nil checks.

use gannet_ssa::{BinOp, Intrinsic, Layout, Op, Value};
use smallvec::SmallVec;

use super::Walk;
use crate::code::{Kind, Need, Virtual, traits};
use crate::instruction::{Base, Common, Mode};
use crate::machine::Machine;

/// Offsets stay below this, so that adding a frame's size or an object's cannot overflow.
const LARGEST_OFFSET: i64 = 1 << 29;
/// An access this close to address zero faults in a way that the runtime turns into a panic.
const GUARD_PAGE: i32 = 4096;
/// How many instructions may lie between a nil check and the access that stands in for it.
const NIL_CHECK_WINDOW: usize = 12;

/// `offset` plus `count` times `1 << shift`, if that stays small.
#[inline]
pub fn add_offset(offset: i32, count: i64, shift: u8) -> Option<i32> {
    let sum = count.checked_mul(1 << shift)?.checked_add(offset.into())?;
    (-LARGEST_OFFSET..LARGEST_OFFSET).contains(&sum).then_some(sum as i32)
}

/// The offsets and sizes of the accesses, of at most `widest` bytes, that cover `size` bytes. The
/// last may overlap another.
pub fn covering(size: u32, widest: u32) -> impl Iterator<Item = (i32, u32)> {
    let piece = widest.min(1 << size.max(1).ilog2());
    let rest = (!size.is_multiple_of(piece)).then(|| (size % piece).next_power_of_two());
    let whole = (0..size / piece).map(move |index| (index * piece, piece));
    whole.chain(rest.map(|rest| (size - rest, rest))).map(|(offset, size)| (offset as i32, size))
}

impl<M: Machine> Walk<'_, M> {
    /// Whether the `sum` of a base and a `distance` is better redone by each access than kept.
    pub fn is_cheap_to_fold(&self, sum: Value, distance: Value) -> bool {
        self.is_near(sum) && !self.is_wanted(sum) && self.func.as_constant(distance).is_none()
    }

    /// Moves the constants that are added to `base` into the offset.
    pub fn strip_offsets(&self, mut base: Value, mut offset: i32) -> (Value, i32) {
        if let Op::IntToPtr(address, _) = self.func.ops[base]
            // No call has moved the stack since, so the integer is as good.
            && self.is_near(base)
            && !self.is_wanted(base)
        {
            base = address;
        }
        while let Op::PtrAdd(inner, distance) | Op::Binary(BinOp::Add, inner, distance) = self.func.ops[base]
            && let Some(sum) = self.func.as_constant(distance).and_then(|it| add_offset(offset, it, 0))
            // A sum that outlives a call already takes a slot, and its base need not take another.
            && (self.is_near(base) || !self.is_wanted(base) || self.func.ops[inner].is_constant())
        {
            (base, offset) = (inner, sum);
        }
        (base, offset)
    }

    /// The memory at `offset` from `base`. A symbol takes no register if the access `takes_symbol`.
    pub fn base_address(&mut self, base: Value, offset: i32, takes_symbol: bool) -> Mode {
        match self.func.ops[base] {
            Op::SlotAddr(slot, start) => match self.tables.in_place[slot] {
                Some(place) => place.plus(start + offset),
                None => Mode::fixed(Base::Object(self.slot(slot)), start.wrapping_add(offset)),
            },
            Op::Param(index) if self.is_object(index) => {
                Mode::fixed(Base::Object(self.parameter(index)), offset)
            }
            Op::SymAddr(sym, start)
                if takes_symbol && add_offset(offset, start.into(), 0).is_some() =>
            {
                Mode::fixed(Base::Symbol(sym), start + offset)
            }
            Op::Intrinsic(Intrinsic::CurrentG, _) if self.is_near(base) => {
                Mode::fixed(Base::Goroutine, offset)
            }
            _ => Mode::at(self.register(base), offset),
        }
    }

    /// What `value` is 2, 4 or 8 times, and the logarithm of that factor.
    pub fn scaled(&self, value: Value) -> Option<(Value, u8)> {
        let Op::Binary(BinOp::Shl, inner, count) = self.func.ops[value] else { return None };
        let shift = self.func.as_constant(count).filter(|count| (1..=3).contains(count))?;
        Some((inner, shift as u8))
    }

    /// Notes that a pointer to the memory at `mode` is made.
    pub fn take_address(&mut self, mode: Mode) {
        if let Base::Object(object) = mode.address.base {
            self.code.virtuals[object].is_address_taken = true;
        }
    }

    /// Notes that the latest instruction writes memory at `mode`.
    pub fn note_write(&mut self, mode: Mode) {
        if mode.address.base != Base::Outgoing {
            self.current().traits |= traits::EFFECT;
        }
    }

    pub(super) fn barrier_store(&mut self, mode: Mode, value: Value) {
        let op = self.func.ops[value];
        let value = (op != Op::Const(0)).then(|| self.register(value));
        // What the linker placed is never freed.
        let shades_new = !matches!(op, Op::SymAddr(..));
        self.begin(Common::BarrierStore { shades_new }, traits::EFFECT);
        self.current().clobbers = M::BARRIER_BUFFER.into();
        if let Some(value) = value {
            self.operand(value, Need::Use, M::ROLES.stored);
        }
        self.memory_operand(mode);
        (self.code.has_calls, self.code.has_deep_calls) = (true, true);
    }

    /// Ends the life of what `object` held.
    pub(super) fn declare(&mut self, object: Virtual) {
        if !self.code.virtuals[object].is_pinned {
            self.begin(Common::Nothing, 0);
            self.operand(object, Need::DefineInMemory, M::ROLES.implied);
        }
    }

    /// If `size` bytes at `mode` are a whole object, ends the life of what it held.
    pub fn declare_if_whole(&mut self, mode: Mode, size: u32) {
        if let (Base::Object(object), 0, None) =
            (mode.address.base, mode.address.offset, mode.index)
            && matches!(self.code.virtuals[object].kind, Kind::Object(whole) if whole.size <= size)
        {
            self.declare(object);
        }
    }

    /// Starts the copy of an object. Returns whether its two places may overlap in part.
    pub fn begin_copy(&mut self, to: Mode, from: Mode, layout: Layout) -> bool {
        if to.address.base != from.address.base {
            self.declare_if_whole(to, layout.size);
        }
        layout.may_overlap
            && match (to.address.base, from.address.base) {
                (Base::Outgoing | Base::Incoming, _) | (_, Base::Outgoing) => false,
                (Base::Operand, _) | (_, Base::Operand) => true,
                (first, second) => first == second,
            }
    }

    /// The register that has to be read through to check `address` for nil. There is none if it
    /// cannot be nil, or if a later access does the work.
    pub fn left_to_check(&mut self, address: Value) -> Option<Virtual> {
        match self.func.ops[address] {
            Op::SymAddr(..) | Op::SlotAddr(..) => None,
            Op::Param(index) if self.is_object(index) => None,
            _ if self.leave_check_to_access(address) => None,
            _ => Some(self.register(address)),
        }
    }

    /// Lets the next access through `pointer` do the work of its nil check, if nothing that could
    /// be noticed comes first. Returns whether it did.
    fn leave_check_to_access(&mut self, pointer: Value) -> bool {
        let register = self.tables.infos[pointer].register;
        let (pos, (insts, operands)) = (self.pos, self.following());
        let mut defined = SmallVec::<[Virtual; 16]>::new();
        for inst in insts.iter_mut().rev().take(NIL_CHECK_WINDOW) {
            let operands = &operands[inst.operand_indexes()];
            let with_role = |role| operands.iter().find(|it| it.role == role).map(|it| it.value);
            if let Some(address) = inst.address.filter(|it| it.base == Base::Operand)
                && inst.is(traits::ACCESSES)
            {
                let base = with_role(M::ROLES.base).filter(|base| !defined.contains(base));
                let is_close = with_role(M::ROLES.index).is_none()
                    && (0..GUARD_PAGE).contains(&address.offset);
                let is_close = is_close && base.is_some();
                if address.pointer == Some(pointer) || is_close && base == register {
                    (inst.pos, inst.traits) = (pos, inst.traits | traits::CHECKS_NIL);
                    return true;
                }
                if !is_close {
                    return false;
                }
            }
            let is_same_line = (inst.pos.line, inst.pos.source) == (pos.line, pos.source);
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
