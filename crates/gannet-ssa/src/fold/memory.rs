//! Rules for addresses and memory accesses.

use super::{Folded, Folder, rewrite, same};
use crate::{AllocKind, BinOp, Op, Ty, Value};

/// Offsets stay this small, so that adding an object's size or another offset cannot overflow.
const OFFSET_LIMIT: i64 = 1 << 29;

fn small_sum(offset: i32, more: i64) -> Option<i32> {
    let sum = more.checked_add(offset.into())?;
    (-OFFSET_LIMIT..OFFSET_LIMIT).contains(&sum).then_some(sum as i32)
}

impl Folder<'_> {
    pub(super) fn pointer_add(&mut self, base: Value, offset: Value) -> Option<Folded> {
        let bits = self.bits(offset)?;
        match self.op(base) {
            _ if bits == 0 => same(base),
            Op::SymAddr(sym, first) => rewrite(Op::SymAddr(sym, small_sum(first, bits)?)),
            Op::SlotAddr(slot, first) => rewrite(Op::SlotAddr(slot, small_sum(first, bits)?)),
            Op::PtrAdd(inner, first) => {
                let sum = self.func.constant(Ty::I64, self.bits(first)?.wrapping_add(bits));
                rewrite(Op::PtrAdd(inner, sum))
            }
            _ => None,
        }
    }

    /// A pointer that goes through an integer and back stays hidden from escape analysis, unless
    /// the conversion itself names the pointer.
    pub(super) fn reinterpret(&mut self, op: Op, operand: Value) -> Option<Folded> {
        let is_address_of = |value, pointer| self.op(value) == Op::PtrToInt(pointer);
        match (op, self.op(operand)) {
            (_, constant @ (Op::Const(0) | Op::SymAddr(..))) => rewrite(constant),
            (Op::IntToPtr(_, Some(base)), _) if is_address_of(operand, base) => same(base),
            (Op::IntToPtr(_, Some(base)), Op::Binary(BinOp::Add, x, y))
                if is_address_of(x, base) =>
            {
                rewrite(Op::PtrAdd(base, y))
            }
            _ => None,
        }
    }

    pub(super) fn access(&mut self, op: Op) -> Option<Folded> {
        match op {
            Op::Load { addr, offset, access } => {
                if let Some(value) = self.boxed_value(addr, offset) {
                    return same(value);
                }
                let (addr, offset) = self.address(addr, offset)?;
                rewrite(Op::Load { addr, offset, access })
            }
            Op::Store { addr, offset, value, barrier } => {
                let (addr, offset) = self.address(addr, offset)?;
                rewrite(Op::Store { addr, offset, value, barrier })
            }
            Op::Move { dst, src, layout } => {
                (dst == src || layout.size == 0).then_some(Folded::Nothing)
            }
            Op::Zero { layout, .. } => (layout.size == 0).then_some(Folded::Nothing),
            _ => None,
        }
    }

    /// A simpler base for an access, and the offset from that.
    fn address(&mut self, addr: Value, offset: i32) -> Option<(Value, i32)> {
        let ty = self.func.types[addr];
        match self.op(addr) {
            Op::PtrAdd(base, more) | Op::Binary(BinOp::Add, base, more) => {
                Some((base, small_sum(offset, self.bits(more)?)?))
            }
            Op::SymAddr(sym, more) if more != 0 => {
                let offset = small_sum(offset, more.into())?;
                Some((self.func.intern(Op::SymAddr(sym, 0), ty), offset))
            }
            Op::SlotAddr(slot, more) if more != 0 => {
                let offset = small_sum(offset, more.into())?;
                Some((self.func.intern(Op::SlotAddr(slot, 0), ty), offset))
            }
            _ => None,
        }
    }

    /// What a box holds at `offset`, if that is of the type wanted.
    fn boxed_value(&self, addr: Value, offset: i32) -> Option<Value> {
        let Op::Box(alloc, list) = self.op(addr) else { return None };
        debug_assert!(matches!(self.func.allocs[alloc].kind, AllocKind::Boxed(..)));
        let found = self.func.side_by_side(list, 0).find(|&(at, _)| at == offset)?.1;
        Some(self.func.resolve(found)).filter(|&value| self.func.types[value] == self.ty)
    }
}
