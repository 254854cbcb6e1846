//! Slices: slicing, `make`, `copy`, and their kin in package `unsafe`.

use gannet_base::name;
use gannet_ssa::{
    AllocKind, BinOp, Bounds, Cond, Intrinsic, NewArray, Op, Terminator, Ty, UnOp, Value,
};
use gannet_target::Helper;
use gannet_types::tree::ExprId;
use gannet_types::{Basic, Type, TypeKind};

use crate::emit::Emitter;
use crate::memory::{MAX_INLINE_OBJECT, Place, Val};

/// The bytes of frame that a slice of unknown length may use.
pub const SHORT_ARRAY_SIZE: u64 = 32;

impl Emitter<'_, '_> {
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
        // The length often shows that elements remain, where the capacity would not.
        let is_unmoved = is_string || self.known(low) == Some(0);
        let remain = if is_unmoved { cap } else { self.binary(BinOp::NotBelow, cap, len) };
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
    pub fn advance(&mut self, start: Value, count: Value, remain: Value, element: Type) -> Value {
        if self.known(count) == Some(0) {
            return start;
        }
        let size = self.shape(element).size;
        let offset = self.binary_with(BinOp::Mul, count, size as i64);
        let offset = self.binary(BinOp::IfPositive, offset, remain);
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
        let args = [descriptor, len, cap];
        // A caller may pass a constant.
        let is_given = matches!(self.b.func.ops[cap], Op::Param(_));
        let array = if is_given && self.shape(element).size <= MAX_INLINE_OBJECT {
            let array = NewArray::Made(self.lowerer.layout(element));
            self.call_for_array(Helper::MakeSlice, array, &args)
        } else {
            self.call_helper(Helper::MakeSlice, &args)
        };
        self.leave_to(&mut join, &array);
        self.arrive_at(join)[0]
    }

    /// Room in the frame for a few `element`s, and their number. It is nil if it would escape.
    pub fn short_array(&mut self, element: Type) -> Option<(Value, i64)> {
        let count =
            SHORT_ARRAY_SIZE.checked_div(self.shape(element).size).filter(|&count| count > 0)?;
        let layout = self.lowerer.layout(element);
        Some((
            self.allocate_raw(layout, count as u32, AllocKind::Buffer, name!("short slice")),
            count as i64,
        ))
    }

    /// A new slice of exactly `values`.
    pub fn slice_of(&mut self, values: &[Val], element: Type) -> Val {
        let array = self.catalog().intern(TypeKind::Array(element, values.len() as u64));
        let start = self.allocate(array, AllocKind::Object, name!("... arguments"));
        self.store_elements(start, values, element);
        let len = self.word(values.len() as i64);
        Val::of(&[start, len, len])
    }

    pub fn store_elements(&mut self, start: Value, values: &[Val], element: Type) {
        let size = self.shape(element).size;
        for (value, index) in values.iter().zip(0..) {
            self.store(&Place::Memory(start, index * size), value, element);
        }
    }

    /// The value of `copy(dst, src)`.
    pub fn copy_slice(&mut self, dst: &[Value], src: &[Value], element: Type) -> Value {
        let is_shorter = self.compare(Cond::Lt, src[1], dst[1]);
        let count = self.select(is_shorter, src[1], dst[1]);
        self.copy_elements(dst[0], src[0], count, element);
        count
    }

    pub fn copy_elements(&mut self, dst: Value, src: Value, count: Value, element: Type) {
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
        let always = self.boolean(true);
        self.panic_if(always, helpers[0]);
        self.b.end(Terminator::Unreachable, &[]);
        self.b.switch_to_sealed(done);
    }
}
