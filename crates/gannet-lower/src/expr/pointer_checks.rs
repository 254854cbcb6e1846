//! Has the runtime check each use of `unsafe.Pointer`, under `-race` or `-d=checkptr`.
//!
//! A pointer that is converted must be aligned and must cover no more than one object. One that is
//! computed must lead into the object that it was computed from.

use gannet_ssa::{BinOp, Ty, Value};
use gannet_target::Helper;
use gannet_types::tree::{BinaryOp, ExprId, ExprKind};
use gannet_types::{Basic, Type, TypeKind};

use crate::emit::Emitter;
use crate::memory::Val;

const POINTER: Type = Type::basic(Basic::UnsafePointer);
const BYTE: Type = Type::basic(Basic::Uint8);

/// How closely `unsafe.Pointer` is watched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
pub enum PointerChecks {
    /// Not at all.
    #[default]
    Off,
    /// Conversions and arithmetic are checked.
    On,
    /// Whatever it points to also goes to the heap, where the runtime knows each object's extent.
    OnHeap,
}

impl Emitter<'_, '_> {
    pub fn checks_pointers(&self) -> bool {
        self.code.instruments.pointers != PointerChecks::Off
    }

    /// Checks the conversion of `address` between the two types, of which one is `unsafe.Pointer`.
    pub fn check_conversion(&mut self, address: Value, from: TypeKind, to: TypeKind) {
        match (from, to) {
            _ if self.ty(address) != Ty::Ptr => {}
            (TypeKind::Basic(Basic::UnsafePointer), TypeKind::Pointer(target)) => {
                let one = self.word(1);
                self.check_extent(address, target, one);
            }
            (TypeKind::Pointer(_), TypeKind::Basic(Basic::UnsafePointer))
                if self.code.instruments.pointers == PointerChecks::OnHeap =>
            {
                self.call_helper(Helper::ExposePointer, &[address]);
            }
            _ => {}
        }
    }

    /// The `p` of `(*[N]T)(p)`. Where that is sliced, only the elements taken have to exist.
    pub fn converted_pointer(&mut self, expr: ExprId) -> Option<ExprId> {
        let ExprKind::Convert(x) = self.body.exprs[expr].kind else { return None };
        let ty = self.type_of(expr);
        let is_checked = self.checks_pointers() && self.scalar_ty(ty) == Ty::Ptr;
        (is_checked && self.kind_of(x) == TypeKind::Basic(Basic::UnsafePointer)).then_some(x)
    }

    /// Checks that `count` values of type `element` can start at `start`.
    pub fn check_extent(&mut self, start: Value, element: Type, count: Value) {
        let shape = self.shape(element);
        // The runtime asks only whether there are pointers, and for the size.
        let (unit, size) = if shape.has_pointers() { (POINTER, 8) } else { (BYTE, 1) };
        let count = self.binary_with(BinOp::Mul, count, (shape.size / size) as i64);
        if unit == POINTER || !matches!(self.known(count), Some(0 | 1)) {
            let unit = self.heap_descriptor(unit);
            self.call_helper(Helper::CheckExtent, &[start, unit, count]);
        }
    }

    /// Checks that the result of `unsafe.Slice`, or else of `unsafe.String`, is within one object.
    pub fn check_view(&mut self, start: Value, len: Value, element: Option<Type>) {
        if !self.checks_pointers() || self.ty(start) != Ty::Ptr {
            return;
        }
        let Some(element) = element else {
            self.call_helper(Helper::CheckString, &[start, len]);
            return;
        };
        let size = self.shape(element).size as i64;
        let (unit, bytes) = (self.heap_descriptor(BYTE), self.binary_with(BinOp::Mul, len, size));
        self.call_helper(Helper::CheckSlice, &[unit, start, bytes]);
    }

    /// `unsafe.Pointer(x)`, for an integer `x`. What a call returns or a `reflect` header holds is
    /// taken on trust.
    pub fn checked_pointer(&mut self, expr: ExprId, x: ExprId) -> Value {
        let is_trusted = self.is_pointer_from_call(expr) || self.is_data_field(x);
        let mut origins = Vec::new();
        if !is_trusted {
            self.evaluate_origins(x, &mut origins);
        }
        let integer = self.scalar(x);
        let pointer = self.integer_to_pointer(integer);
        if is_trusted {
            return pointer;
        }
        self.at_expr(expr);
        self.check_arithmetic(pointer, &origins);
        pointer
    }

    /// Checks that `pointer` is in the object of one of `origins`, if it is in any.
    pub fn check_arithmetic(&mut self, pointer: Value, origins: &[Val]) {
        if self.checks_pointers() {
            let [start, len, cap] = self.slice_of(origins, POINTER).parts();
            self.call_helper(Helper::CheckArithmetic, &[pointer, start, len, cap]);
        }
    }

    /// Finds the pointers that `expr` moves or rounds. Other arithmetic loses the object.
    fn evaluate_origins(&mut self, expr: ExprId, origins: &mut Vec<Val>) {
        match self.body.exprs[expr].kind {
            ExprKind::Convert(_) => {
                origins.extend(self.pointer_behind(expr).map(|pointer| self.evaluate_now(pointer)));
            }
            ExprKind::Binary(BinaryOp::Sub | BinaryOp::AndNot, x, _) => {
                self.evaluate_origins(x, origins);
            }
            ExprKind::Binary(BinaryOp::And, x, mask) if self.constant_of(mask).is_some() => {
                self.evaluate_origins(x, origins);
            }
            ExprKind::Binary(BinaryOp::Add, x, y) => {
                self.evaluate_origins(x, origins);
                self.evaluate_origins(y, origins);
            }
            _ => {}
        }
    }
}
