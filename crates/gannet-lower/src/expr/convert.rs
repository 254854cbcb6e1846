//! Conversions, written and implied.

use gannet_ssa::{Bounds, Op, Ty, Value};
use gannet_types::tree::{ExprId, ExprKind};
use gannet_types::{Basic, Type, TypeKind};

use crate::emit::Emitter;
use crate::expr::arithmetic::is_signed;
use crate::memory::{Parts, Place, Val};

const STRING: TypeKind = TypeKind::Basic(Basic::String);
const UINTPTR: TypeKind = TypeKind::Basic(Basic::Uintptr);
const UNSAFE_POINTER: TypeKind = TypeKind::Basic(Basic::UnsafePointer);

impl Emitter<'_, '_> {
    /// A value of type `from` as one of type `to`, which it is assignable to.
    pub fn coerce(&mut self, val: Val, from: Type, to: Type) -> Val {
        if from != to && self.catalog().interface(to).is_some() {
            return self.in_interface(&val, from, to);
        }
        val
    }

    /// Like [`coerce`](Self::coerce), for the value of `expr`.
    pub fn coerce_operand(&mut self, expr: ExprId, val: Val, to: Type) -> Val {
        let from = self.type_of(expr);
        if from == to || self.catalog().interface(to).is_none() {
            return val;
        }
        self.aside_at(self.body.exprs[expr].pos, |this| {
            this.constant_in_interface(expr, to).unwrap_or_else(|| this.coerce(val, from, to))
        })
    }

    /// The value of the conversion `expr` of `x`.
    pub fn conversion(&mut self, expr: ExprId, x: ExprId) -> Val {
        let (from, to) = (self.type_of(x), self.type_of(expr));
        match (self.kind(from), self.kind(to)) {
            _ if matches!(self.body.exprs[x].kind, ExprKind::Nil) => self.zero(to),
            (_, TypeKind::Interface(_)) => self.expr_as(x, to),
            (STRING, TypeKind::Slice(element)) => self.string_to_slice(expr, x, element),
            (STRING, STRING) => self.expr(x),
            (_, STRING) => self.convert_to_string(expr, x),
            (UINTPTR, UNSAFE_POINTER) if self.checks_pointers() => {
                self.checked_pointer(expr, x).into()
            }
            (UINTPTR, UNSAFE_POINTER) => {
                let integer = self.scalar(x);
                self.integer_to_pointer(integer).into()
            }
            (UNSAFE_POINTER, UINTPTR) => {
                let pointer = self.scalar(x);
                self.pointer_to_integer(pointer).into()
            }
            (TypeKind::Slice(_), TypeKind::Pointer(array)) => {
                self.array_in_slice(expr, x, array).into()
            }
            (TypeKind::Slice(_), TypeKind::Array(..)) => {
                let array = Place::Memory(self.array_in_slice(expr, x, to), 0);
                self.load(&array, to)
            }
            kinds @ ((UNSAFE_POINTER | TypeKind::Pointer(_), _) | (_, UNSAFE_POINTER)) => {
                let (address, ty) = (self.scalar(x), self.scalar_ty(to));
                if self.checks_pointers() && ty == Ty::Ptr {
                    self.at_expr(expr);
                    self.check_conversion(address, kinds.0, kinds.1);
                }
                self.cast_address(address, ty).into()
            }
            (from @ TypeKind::Basic(_), to_kind @ TypeKind::Basic(_)) => {
                let (val, ty) = (self.expr(x), self.scalar_ty(to));
                let convert =
                    |&part| self.convert_number(part, is_signed(from), ty, is_signed(to_kind));
                let mut parts: Parts = val.all().iter().map(convert).collect();
                // Only a constant, in generic code, converts between real and complex.
                parts.resize(self.catalog().pieces(to).len(), self.b.constant(ty, 0));
                Val::Parts(parts)
            }
            _ => self.expr(x),
        }
    }

    /// The address of the first element of the slice `x`, which must be long enough for `array`.
    fn array_in_slice(&mut self, expr: ExprId, x: ExprId, array: Type) -> Value {
        let TypeKind::Array(_, wanted) = self.kind(array) else { unreachable!() };
        let ([start, len, _], wanted) = (self.expr(x).parts(), self.word(wanted as i64));
        self.at_expr(expr);
        self.effect(Op::BoundsCheck(Bounds::Convert, true, wanted, len));
        start
    }

    /// The pointer that `expr` converts to a `uintptr`, if it is such a conversion.
    pub fn pointer_behind(&mut self, expr: ExprId) -> Option<ExprId> {
        let ExprKind::Convert(x) = self.body.exprs[expr].kind else { return None };
        if self.kind_of(expr) != UINTPTR {
            return None;
        }
        if self.kind_of(x) == UNSAFE_POINTER { Some(x) } else { self.pointer_behind(x) }
    }

    /// Whether `expr` is `unsafe.Pointer(f())` for an integer result, as with `reflect.Value.Pointer`.
    /// No other call may come between the two.
    pub fn is_pointer_from_call(&mut self, expr: ExprId) -> bool {
        let ExprKind::Convert(mut x) = self.body.exprs[expr].kind else { return false };
        if self.kind_of(expr) != UNSAFE_POINTER {
            return false;
        }
        while let (ExprKind::Convert(inner), UINTPTR) = (self.body.exprs[x].kind, self.kind_of(x)) {
            x = inner;
        }
        matches!(self.body.exprs[x].kind, ExprKind::Call(..)) && self.kind_of(x) == UINTPTR
    }
}
