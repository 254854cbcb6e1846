//! `append`.
//!
//! The optimizer gives a first array in the frame to any slice that does not escape. A variable that
//! is built up here and then returned or handed over gets a *reserve* instead, which it leaves for
//! the heap at that last use.

use gannet_ssa::{BinOp, Cond, NewArray, Op, Ty, Value};
use gannet_target::Helper;
use gannet_types::tree::{ExprId, LocalId};
use gannet_types::{Type, TypeKind};

use crate::emit::Emitter;
use crate::expr::slice::SHORT_ARRAY_SIZE;
use crate::memory::Val;

/// Room in the frame for the first elements that are appended to a variable.
#[derive(Clone, Copy)]
pub struct Reserve {
    buffer: Value,
    capacity: i64,
}

impl Emitter<'_, '_> {
    /// The type and number of the elements that the reserve of `local` holds, if it has one.
    fn reserve_of(&mut self, local: LocalId) -> Option<(Type, u64)> {
        let growth = self.code.captures.usage[local].growth;
        let first_len = growth.first_len.filter(|_| growth.is_built_alone())?;
        let ty = self.local_type(local);
        let TypeKind::Slice(element) = self.kind(ty) else { return None };
        let capacity = SHORT_ARRAY_SIZE.checked_div(self.shape(element).size)?;
        (capacity > first_len.into() && !self.lowerer.config.in_runtime)
            .then_some((element, capacity))
    }

    /// Sets room aside for the first elements of the new variable `local`, if it should have any.
    pub fn reserve_for_appends(&mut self, local: LocalId) {
        if let Some((buffer, capacity)) =
            self.reserve_of(local).and_then(|it| self.short_array(it.0))
        {
            self.reserves.insert(local, Reserve { buffer, capacity });
        }
    }

    /// The value of the slice `literal` in the reserve of `local`, which it declares, if that has one.
    pub fn start_in_reserve(&mut self, local: LocalId, literal: ExprId) -> Option<Val> {
        self.code.captures.usage[local].growth.first_len.filter(|&len| len > 0)?;
        let ((element, _), ty) = (self.reserve_of(local)?, self.type_of(literal));
        self.hoist_operands(literal);
        let elements = self.elements_of(literal).iter();
        let values: Vec<Val> = elements.map(|it| self.expr_as(it.value, element)).collect();
        self.at_expr(literal);
        self.reserve_for_appends(local);
        let empty = self.zero(ty);
        Some(self.append(&empty, &values, element, self.reserves.get(&local).copied()))
    }

    /// What a loop's body needs, beside `local` itself, to append to it.
    pub fn captured_reserve(&self, local: LocalId) -> Option<Value> {
        self.reserves.get(&local).map(|reserve| reserve.buffer)
    }

    /// Takes from `captures` what [`captured_reserve`](Self::captured_reserve) gave.
    pub fn bind_reserve(&mut self, local: LocalId, captures: &mut &[Value]) {
        if let Some((_, capacity)) = self.reserve_of(local) {
            let buffer = *captures.split_off_first().expect("the reserve was captured");
            self.reserves.insert(local, Reserve { buffer, capacity: capacity as i64 });
        }
    }

    /// `slice`, the value of `local` at its last use, moved out of its reserve if it is still
    /// there. The reserve then does not escape, so the first few appends share one allocation.
    pub fn leave_reserve(&mut self, local: LocalId, slice: Val, result: Type) -> Val {
        let Some(&Reserve { buffer, capacity }) = self.reserves.get(&local) else {
            return slice;
        };
        let TypeKind::Slice(element) = self.kind(result) else { return slice };
        let growth = self.code.captures.usage[local].growth;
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
        let (kept, zero) = (if growth.shows_capacity { cap } else { len }, self.word(0));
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
        if let Some(Reserve { buffer, capacity }) = reserve.filter(|_| self.ty(start) == Ty::Ptr) {
            let on_heap = self.cold_block();
            let conditions = [
                self.compare_with(Cond::Ne, buffer, 0),
                self.compare_with(Cond::Eq, len, 0),
                self.compare_with(Cond::LeU, added, capacity),
            ];
            conditions.into_iter().for_each(|condition| self.guard(condition, on_heap));
            let capacity = self.word(capacity);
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
