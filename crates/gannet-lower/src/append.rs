//! `append`.
//!
//! The optimizer gives a first array in the frame to any slice that does not escape. A variable that
//! is built up here and then returned or handed over gets a *reserve* instead, which it leaves for
//! the heap at that last use.

use gannet_abi::Helper;
use gannet_ssa::{BinOp, Cond, NewArray, Op, Ty, Value, Var};
use gannet_types::tree::LocalId;
use gannet_types::{Type, TypeKind};

use crate::memory::Val;
use crate::routine::Routine;
use crate::slice::SHORT_ARRAY_SIZE;

/// Room in the frame for the first elements that are appended to a variable.
#[derive(Clone, Copy)]
pub struct Reserve {
    buffer: Value,
    capacity: i64,
    /// It has not been used, so no other slice can point to it.
    is_free: Var,
}

impl Routine<'_, '_> {
    /// Sets room aside for the first elements appended to `local`, a new slice without any.
    pub fn reserve_for_appends(&mut self, local: LocalId) {
        let usage = self.code.captures.usage[local];
        if self.lowerer.in_runtime || !usage.appended || !usage.owns_elements() {
            return;
        }
        let ty = self.local_type(local);
        let TypeKind::Slice(element) = self.kind(ty) else { return };
        if let Some((buffer, capacity)) = self.short_array(element) {
            let (is_free, exists) = (self.b.new_var(Ty::I8), self.boolean(true));
            self.b.set(is_free, exists);
            self.reserves.insert(local, Reserve { buffer, capacity, is_free });
        }
    }

    /// `slice`, the value of `local` at its last use, moved out of its reserve if it is still
    /// there. The reserve then does not escape, so the first few appends share one allocation.
    pub fn leave_reserve(&mut self, local: LocalId, slice: Val, result: Type) -> Val {
        let Some(&Reserve { buffer, capacity, .. }) = self.reserves.get(&local) else {
            return slice;
        };
        let TypeKind::Slice(element) = self.kind(result) else { return slice };
        let usage = self.code.captures.usage[local];
        let [start, len, cap] = slice.parts();
        if self.ty(start) != Ty::Ptr {
            return slice;
        }
        let (mut join, elsewhere, escapes) =
            (self.new_join(), self.b.new_block(), self.b.new_block());
        let conditions =
            [self.compare_with(Cond::Ne, buffer, 0), self.compare(Cond::Eq, start, buffer)];
        conditions.into_iter().for_each(|condition| self.guard(condition, elsewhere));
        // Once this function is inlined, the result may be able to stay in the caller's frame.
        let (outer, _) = self.short_array(element).expect("the reserve is one");
        let stays = self.compare_with(Cond::Ne, outer, 0);
        self.guard(stays, escapes);
        let array = self.catalog().intern(TypeKind::Array(element, capacity as u64));
        self.copy(outer, buffer, array);
        self.leave_to(&mut join, &[outer, cap]);

        self.b.switch_to_sealed(escapes);
        let (kept, zero) = (if usage.shows_capacity { cap } else { len }, self.word(0));
        let descriptor = self.heap_descriptor(element);
        let grown = self.call_helper(Helper::GrowSlice, &[buffer, kept, zero, zero, descriptor]);
        self.leave_to(&mut join, &[grown[0], grown[2]]);

        // Here the array is on the heap or nil, so escape analysis need not follow it.
        self.b.switch_to_sealed(elsewhere);
        let address = self.b.add(Op::PtrToInt(start), Ty::I64);
        let start = self.b.add(Op::IntToPtr(address, None), Ty::Ptr);
        self.leave_to(&mut join, &[start, cap]);
        let joined = self.arrive_at(join);
        Val::of(&[joined[0], len, joined[1]])
    }

    /// `slice` made longer by `added` elements, which hold anything. Only those that `are_listed`
    /// in the source may start in the frame, as with the stock compiler: programs see the capacity.
    fn extend(
        &mut self,
        slice: &Val,
        added: Value,
        element: Type,
        (reserve, are_listed): (Option<Reserve>, bool),
    ) -> [Value; 3] {
        let [start, len, cap] = slice.parts();
        let new_len = self.binary(BinOp::Add, len, added);
        let has_room = self.compare(Cond::LeU, new_len, cap);
        let (mut join, full) = (self.new_join(), self.cold_block());
        self.guard(has_room, full);
        self.leave_to(&mut join, &[start, cap]);
        self.b.switch_to_sealed(full);
        if let Some(Reserve { buffer, capacity, is_free }) =
            reserve.filter(|_| self.ty(start) == Ty::Ptr)
        {
            let on_heap = self.cold_block();
            let conditions = [
                self.compare_with(Cond::Ne, buffer, 0),
                self.b.get(is_free),
                self.compare_with(Cond::Eq, len, 0),
                self.compare_with(Cond::LeU, added, capacity),
            ];
            conditions.into_iter().for_each(|condition| self.guard(condition, on_heap));
            let (taken, capacity) = (self.boolean(false), self.word(capacity));
            self.b.set(is_free, taken);
            self.leave_to(&mut join, &[buffer, capacity]);
            self.b.switch_to_sealed(on_heap);
        }
        let descriptor = self.heap_descriptor(element);
        let args = [start, new_len, cap, added, descriptor];
        let is_short = (1..=SHORT_ARRAY_SIZE).contains(&self.shape(element).size);
        let grown = if are_listed && is_short && reserve.is_none() {
            let array = NewArray::Grown(self.lowerer.layout(element));
            self.call_for_array(Helper::GrowSlice, array, &args)
        } else {
            self.call_helper(Helper::GrowSlice, &args)
        };
        let moved = self.cast_address(grown[0], self.ty(start));
        self.leave_to(&mut join, &[moved, grown[2]]);
        let joined = self.arrive_at(join);
        [joined[0], new_len, joined[1]]
    }

    /// The value of `append(slice, values...)` for values that are written out.
    pub fn append(
        &mut self,
        slice: &Val,
        values: &[Val],
        element: Type,
        reserve: Option<Reserve>,
    ) -> Val {
        if values.is_empty() {
            return slice.clone();
        }
        let added = self.word(values.len() as i64);
        let result = self.extend(slice, added, element, (reserve, true));
        let tail = self.element_address(result[0], slice.all()[1], element);
        self.store_elements(tail, values, element);
        Val::of(&result)
    }

    /// The value of `append(slice, source...)`, or with no source, of `slice` and `count` zeros.
    pub fn append_many(
        &mut self,
        slice: &Val,
        source: Option<Value>,
        count: Value,
        element: Type,
    ) -> Val {
        let result = self.extend(slice, count, element, (None, false));
        let tail = self.advance(result[0], slice.all()[1], count, element);
        match source {
            Some(source) => self.copy_elements(tail, source, count, element),
            None => self.clear_elements(tail, count, element),
        }
        Val::of(&result)
    }
}
