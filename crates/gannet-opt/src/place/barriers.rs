//! Marks the stores that the collector must hear of, and turns copies that need barriers into stores
//! or calls.
//!
//! A barrier records the old and the new pointer. The frame needs none, and neither does putting nil
//! or a symbol's address into a word that has been nil since its object was made.

use std::sync::LazyLock;

use gannet_base::Sym;
use gannet_ssa::{Access, Cursor, Func, Intrinsic, Layout, Op, Signature, Ty, Value};
use gannet_target::{Helper, is_allocator};
use smallvec::SmallVec;

use super::{call, helper_signature};
use crate::memory::{Place, root_of};
use crate::unit::Unit;

/// A copy is done word by word up to this many bytes and this many pointers.
const MAX_SPLIT: (u32, u32) = (160, 6);
const MAX_COLD_SPLIT: (u32, u32) = (32, 2);

/// Goes through one block.
#[derive(Default)]
pub struct Marker {
    /// The newest heap object while no other code can see it, and a bit for each word written since.
    fresh: Option<(Value, u64)>,
}

impl Marker {
    pub fn visit(&mut self, unit: &mut Unit, value: Value) {
        let func = &mut unit.func;
        match func.ops[value] {
            Op::Store { .. } => self.store(unit, value),
            Op::Move { dst, layout, .. } | Op::Zero { dst, layout } if !is_in_frame(func, dst) => {
                if layout.has_pointers() {
                    self.bulk(unit, value, dst, layout);
                } else {
                    self.note_write(func, value);
                }
            }
            Op::Result(call, 0) if allocates(func, call) => self.fresh = Some((value, 0)),
            Op::Intrinsic(Intrinsic::Escape, _) => func.remove(value),
            Op::Call(..)
            | Op::CallClosure(..)
            | Op::Atomic(..)
            | Op::PtrToInt(_)
            | Op::Select(..) => self.fresh = None,
            _ => {}
        }
    }

    /// Gives whether the bytes that `write` changes are still zero from their allocation.
    fn note_write(&mut self, func: &Func, write: Value) -> bool {
        let Some((object, written)) = &mut self.fresh else { return false };
        let Some(place) = Place::of(func, write).filter(|place| place.root == *object) else {
            return false;
        };
        let range = place.fixed_range().filter(|range| range.start >= 0 && range.end <= 512);
        let words =
            range.map_or(u64::MAX, |r| (r.start / 8..(r.end + 7) / 8).map(|word| 1 << word).sum());
        let was_zero = *written & words == 0 && words != u64::MAX;
        *written |= words;
        was_zero
    }

    fn store(&mut self, unit: &mut Unit, store: Value) {
        let func = &mut unit.func;
        let Op::Store { addr, offset, value, .. } = func.ops[store] else { return };
        let was_zero = self.note_write(func, store);
        if func.types[value] != Ty::Ptr {
            return;
        }
        self.fresh = self.fresh.filter(|fresh| fresh.0 != root_of(func, value));
        if !(is_in_frame(func, addr) || was_zero && func.ops[value].is_constant()) {
            func.ops[store] = Op::Store { addr, offset, value, barrier: true };
            unit.barriers.push(func.positions[store]);
        }
    }

    fn bulk(&mut self, unit: &mut Unit, bulk: Value, dst: Value, layout: Layout) {
        let func = &mut unit.func;
        let at = func.after(bulk);
        let src = if let Op::Move { src, .. } = func.ops[bulk] { Some(src) } else { None };
        let pointers: u32 = layout.pointers.iter().map(|byte| byte.count_ones()).sum();
        // The runtime has places where it must not call.
        let is_cold = func.blocks[at.block].cold && !func.attrs.in_runtime && !func.attrs.no_split;
        let most = if is_cold { MAX_COLD_SPLIT } else { MAX_SPLIT };
        let is_small = layout.size <= most.0 && pointers <= most.1;
        func.remove(bulk);
        if is_small || src.is_some() && layout.descriptor.is_none() {
            return split(func, at, dst, src, layout)
                .into_iter()
                .for_each(|store| self.store(unit, store));
        }
        // The runtime does the barriers and the copy with no preemption between them.
        match src.zip(layout.descriptor) {
            Some((src, descriptor)) => {
                let descriptor = func.intern(Op::SymAddr(descriptor, 0), Ty::I64);
                call_with(func, at, Helper::TypedMove.sym(), &[descriptor, dst, src]);
            }
            None => {
                let size = func.constant(Ty::I64, layout.size.into());
                call_with(func, at, Helper::MemClearPointers.sym(), &[dst, size]);
            }
        }
        self.fresh = None;
        unit.barriers.push(at.pos);
    }
}

fn call_with(func: &mut Func, at: Cursor, callee: Sym, arguments: &[Value]) {
    static COPY: LazyLock<Signature> =
        LazyLock::new(|| helper_signature(&[Ty::I64, Ty::Ptr, Ty::Ptr], &[]));
    let types: SmallVec<[Ty; 3]> = arguments.iter().map(|&argument| func.types[argument]).collect();
    let signature = if types[..] == [Ty::I64, Ty::Ptr, Ty::Ptr] {
        *COPY
    } else {
        helper_signature(&types, &[])
    };
    call(func, at, callee, signature, arguments);
}

/// Adds a store for each word, with the pointers last, and gives the stores.
fn split(
    func: &mut Func,
    at: Cursor,
    dst: Value,
    src: Option<Value>,
    layout: Layout,
) -> Vec<Value> {
    let (mut stores, mut held) = (Vec::new(), Vec::new());
    for (offset, ty) in layout.pieces(0..layout.size) {
        let offset = offset as i32;
        let value = match src {
            Some(addr) => func.emit(at, Op::Load { addr, offset, access: Access::Plain }, ty),
            None => func.constant(ty, 0),
        };
        let store = Op::Store { addr: dst, offset, value, barrier: false };
        if ty == Ty::Ptr || layout.may_overlap {
            held.push(store);
        } else {
            stores.push(func.emit(at, store, Ty::Void));
        }
    }
    stores.extend(held.into_iter().map(|store| func.emit(at, store, Ty::Void)));
    stores
}

fn is_in_frame(func: &Func, addr: Value) -> bool {
    match func.ops[root_of(func, addr)] {
        Op::Param(index) => func.signature.params[index as usize].is_memory(),
        op => matches!(op, Op::SlotAddr(..)),
    }
}

fn allocates(func: &Func, call: Value) -> bool {
    let Op::Call(_, list) = func.ops[call] else { return false };
    let operands = func.list(list);
    func.callee(list).is_some_and(|callee| {
        callee == Helper::NewObject.sym()
            || operands.len() == 4
                && func.as_constant(operands[3]) == Some(1)
                && is_allocator(callee)
    })
}
