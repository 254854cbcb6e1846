//! Slices: slicing, `make`, `append`, `copy`, and their kin in package `unsafe`.

use gannet_abi::Helper;
use gannet_base::name;
use gannet_ssa::{AllocKind, BinOp, Bounds, Cond, Intrinsic, Op, Terminator, Ty, UnOp, Value, Var};
use gannet_types::tree::{ExprId, ExprKind, LocalId};
use gannet_types::{Basic, Type, TypeKind};

use crate::memory::{MAX_INLINE_OBJECT, Place, Val};
use crate::routine::Routine;

/// The bytes of frame that a slice of unknown length may use.
const SHORT_ARRAY_SIZE: u64 = 32;

/// Room in the frame for the first elements that are appended to a variable.
#[derive(Clone, Copy)]
pub struct Reserve {
    buffer: Value,
    capacity: i64,
    /// It has not been used, so no other slice can point to it.
    is_free: Var,
}

impl Routine<'_, '_> {
    /// The value of `x[low:high:max]`.
    pub fn slice_expr(&mut self, expr: ExprId, x: ExprId, bounds: [Option<ExprId>; 3]) -> Val {
        self.hoist_operands(expr);
        let (ty, kind) = (self.type_of(x), self.kind_of(x));
        let converted =
            matches!(kind, TypeKind::Pointer(_)).then(|| self.converted_pointer(x)).flatten();
        let (start, len, cap, element) = match kind {
            TypeKind::Slice(element) => {
                let [start, len, cap] = self.expr(x).parts();
                (start, len, cap, element)
            }
            TypeKind::Basic(_) => {
                let [start, len] = self.expr(x).parts();
                (start, len, len, Type::basic(Basic::Uint8))
            }
            _ => {
                let (start, array) = if let TypeKind::Pointer(array) = kind {
                    (self.scalar(converted.unwrap_or(x)), array)
                } else {
                    let place = self.place(x);
                    (self.address(&place), ty)
                };
                let TypeKind::Array(element, len) = self.kind(array) else { unreachable!() };
                (start, self.word(len as i64), self.word(len as i64), element)
            }
        };
        let [low, high, max] = bounds.map(|bound| bound.map(|bound| self.index_value(bound)));
        self.at_expr(expr);
        if let TypeKind::Pointer(_) = kind {
            self.effect(Op::NilCheck(start));
        }

        // The bounds are checked from right to left.
        let is_slice = matches!(kind, TypeKind::Slice(_));
        let checks = match (max.is_some(), is_slice) {
            (true, true) => [Bounds::Slice3MaxCap, Bounds::Slice3High, Bounds::Slice3Low],
            (true, false) => [Bounds::Slice3MaxLen, Bounds::Slice3High, Bounds::Slice3Low],
            (false, true) => [Bounds::SliceHighCap, Bounds::SliceHighCap, Bounds::SliceLow],
            (false, false) => [Bounds::SliceHighLen, Bounds::SliceHighLen, Bounds::SliceLow],
        };
        let max = self.checked_bound(checks[0], max, cap).unwrap_or(cap);
        let high = self.checked_bound(checks[1], high, max).unwrap_or(len);
        let low = self.checked_bound(checks[2], low, high).unwrap_or_else(|| self.word(0));
        if converted.is_some() {
            self.check_extent(start, element, if bounds[2].is_some() { max } else { high });
        }

        let len = self.binary(BinOp::Sub, high, low);
        let is_string = matches!(kind, TypeKind::Basic(_));
        let cap = if is_string { len } else { self.binary(BinOp::Sub, max, low) };
        let result = self.type_of(expr);
        // A known length often shows that elements remain, where the capacity would not.
        let remain = if self.known(len).is_some_and(|len| len > 0) { len } else { cap };
        let (start, start_ty) = (self.advance(start, low, remain, element), self.scalar_ty(result));
        let start = self.cast_address(start, start_ty);
        Val::of(&[start, len, cap][..if is_string { 2 } else { 3 }])
    }

    fn checked_bound(
        &mut self,
        kind: Bounds,
        bound: Option<(Value, bool)>,
        limit: Value,
    ) -> Option<Value> {
        let (bound, signed) = bound?;
        if self.known(bound) != Some(0) {
            self.effect(Op::BoundsCheck(kind, signed, bound, limit));
        }
        Some(bound)
    }

    /// `start` moved on by `count` elements; but unmoved if none `remain`, since a pointer past the
    /// end would keep the next object alive.
    fn advance(&mut self, start: Value, count: Value, remain: Value, element: Type) -> Value {
        if self.known(count) == Some(0) {
            return start;
        }
        let size = self.shape(element).size;
        let offset = self.binary_with(BinOp::Mul, count, size as i64);
        let negated = self.unary(UnOp::Neg, remain, Ty::I64);
        let mask = self.binary_with(BinOp::Shr, negated, 63);
        let offset = self.binary(BinOp::And, offset, mask);
        self.offset_by(start, offset)
    }

    /// The value of `make([]element, len, cap)`.
    pub fn make_slice(&mut self, element: Type, len: Value, cap: Value) -> Val {
        let size = self.shape(element).size;
        let fits = |&count: &i64| (count as u64).saturating_mul(size.max(1)) <= MAX_INLINE_OBJECT;
        let Some(count) = self.known(cap).filter(fits).filter(|_| size <= MAX_INLINE_OBJECT) else {
            return Val::of(&[self.make_array(element, len, cap), len, cap]);
        };
        let is_negative = self.compare_with(Cond::Lt, len, 0);
        self.panic_if(is_negative, Helper::PanicMakeSliceLen);
        let is_too_long = self.compare(Cond::Lt, cap, len);
        self.panic_if(is_too_long, Helper::PanicMakeSliceCap);
        let layout = self.lowerer.layout(element);
        Val::of(&[
            self.allocate_raw(layout, count as u32, AllocKind::Object, name!("make")),
            len,
            cap,
        ])
    }

    /// The array of a slice whose capacity is not known.
    fn make_array(&mut self, element: Type, len: Value, cap: Value) -> Value {
        let mut join = self.new_join();
        if let Some((buffer, room)) = self.short_array(element) {
            let on_heap = self.b.new_block();
            let conditions = [
                self.compare_with(Cond::Ne, buffer, 0),
                self.compare_with(Cond::LeU, cap, room),
                self.compare(Cond::LeU, len, cap),
            ];
            conditions.into_iter().for_each(|condition| self.guard(condition, on_heap));
            self.leave_to(&mut join, &[buffer]);
            self.b.switch_to_sealed(on_heap);
        }
        let descriptor = self.heap_descriptor(element);
        let array = self.call_helper(Helper::MakeSlice, &[descriptor, len, cap]);
        self.leave_to(&mut join, &array);
        self.arrive_at(join)[0]
    }

    /// Room in the frame for a few `element`s, and their number. It is nil if it would escape.
    fn short_array(&mut self, element: Type) -> Option<(Value, i64)> {
        let count =
            SHORT_ARRAY_SIZE.checked_div(self.shape(element).size).filter(|&count| count > 0)?;
        let layout = self.lowerer.layout(element);
        Some((
            self.allocate_raw(layout, count as u32, AllocKind::Buffer, name!("short slice")),
            count as i64,
        ))
    }

    /// Sets room aside for the first elements appended to `local`, a new slice without any.
    pub fn reserve_for_appends(&mut self, local: LocalId, element: Type) {
        if self.lowerer.in_runtime {
            return;
        }
        if let Some((buffer, capacity)) = self.short_array(element) {
            let (is_free, exists) = (self.b.new_var(Ty::I8), self.boolean(true));
            self.b.set(is_free, exists);
            self.reserves.insert(local, Reserve { buffer, capacity, is_free });
        }
    }

    /// `slice`, the value of `expr` at its last use, moved out of its reserve if it is still
    /// there. The reserve then does not escape, so the first few appends share one allocation.
    pub fn leave_reserve(&mut self, expr: ExprId, slice: Val, result: Type) -> Val {
        let ExprKind::Local(local) = self.body.exprs[expr].kind else { return slice };
        let (usage, reserve) =
            (self.code.captures.usage[local], self.reserves.get(&local).copied());
        let (Some(Reserve { buffer, capacity, .. }), TypeKind::Slice(element), true) =
            (reserve, self.kind(result), usage.owns_elements())
        else {
            return slice;
        };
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

    /// A new slice of exactly `values`.
    pub fn slice_of(&mut self, values: &[Val], element: Type) -> Val {
        let array = self.catalog().intern(TypeKind::Array(element, values.len() as u64));
        let start = self.allocate(array, AllocKind::Object, name!("... arguments"));
        self.store_elements(start, values, element);
        let len = self.word(values.len() as i64);
        Val::of(&[start, len, len])
    }

    fn store_elements(&mut self, start: Value, values: &[Val], element: Type) {
        let size = self.shape(element).size;
        for (value, index) in values.iter().zip(0..) {
            self.store(&Place::Memory(start, index * size), value, element);
        }
    }

    /// `slice` made longer by `added` elements, which hold anything.
    fn extend(
        &mut self,
        slice: &Val,
        added: Value,
        element: Type,
        reserve: Option<Reserve>,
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
        let grown = self.call_helper(Helper::GrowSlice, &[start, new_len, cap, added, descriptor]);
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
        let result = self.extend(slice, added, element, reserve);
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
        let result = self.extend(slice, count, element, None);
        let tail = self.advance(result[0], slice.all()[1], count, element);
        match source {
            Some(source) => self.copy_elements(tail, source, count, element),
            None => self.clear_elements(tail, count, element),
        }
        Val::of(&result)
    }

    /// The value of `copy(dst, src)`.
    pub fn copy_slice(&mut self, dst: &[Value], src: &[Value], element: Type) -> Value {
        let is_shorter = self.compare(Cond::Lt, src[1], dst[1]);
        let count = self.select(is_shorter, src[1], dst[1]);
        self.copy_elements(dst[0], src[0], count, element);
        count
    }

    fn copy_elements(&mut self, dst: Value, src: Value, count: Value, element: Type) {
        let shape = self.shape(element);
        // The helper for elements with pointers tells the race detector itself.
        if self.b.func.attrs.watched && !shape.has_pointers() {
            let size = self.binary_with(BinOp::Mul, count, shape.size as i64);
            self.watch_bytes(Intrinsic::WatchRead, src, size);
            self.watch_bytes(Intrinsic::WatchWrite, dst, size);
        }
        if shape.has_pointers() {
            let descriptor = self.heap_descriptor(element);
            self.call_helper(Helper::TypedSliceCopy, &[descriptor, dst, count, src, count]);
        } else if let Some(count @ 1..=64) = self.known(count).filter(|_| shape.size == 1) {
            let array = self.catalog().intern(TypeKind::Array(element, count as u64));
            self.copy(dst, src, array);
        } else {
            let size = self.binary_with(BinOp::Mul, count, shape.size as i64);
            self.call_helper(Helper::MemMove, &[dst, src, size]);
        }
    }

    /// Panics through one of `helpers` (for a bad length, and for nil) unless `len` elements of
    /// `size` bytes can start at `start`.
    pub fn check_unsafe_length(
        &mut self,
        start: Value,
        len: Value,
        size: u64,
        helpers: [Helper; 2],
    ) {
        let most = self.word((i64::MAX as u64 / size.max(1)) as i64);
        let is_too_long = self.compare(Cond::LtU, most, len);
        self.panic_if(is_too_long, helpers[0]);
        let bytes = self.binary_with(BinOp::Mul, len, size.max(1) as i64);
        let address = self.cast_address(start, Ty::I64);
        let room = self.unary(UnOp::Neg, address, Ty::I64);
        let (wraps, done, fail) =
            (self.compare(Cond::LtU, room, bytes), self.b.new_block(), self.cold_block());
        self.branch_on(wraps, fail, done);
        self.b.switch_to_sealed(fail);
        let is_nil = self.compare_with(Cond::Eq, start, 0);
        self.panic_if(is_nil, helpers[1]);
        self.panic_if(wraps, helpers[0]);
        self.b.end(Terminator::Unreachable, &[]);
        self.b.switch_to_sealed(done);
    }
}
