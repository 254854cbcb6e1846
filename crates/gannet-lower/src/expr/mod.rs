//! Expressions: the dispatch on their kinds, and those that name or reach a place.

pub mod addresses;
pub mod append;
pub mod arithmetic;
pub mod builtin;
pub mod call;
pub mod closure;
pub mod compare;
pub mod composite;
pub mod convert;
pub mod interface;
pub mod intrinsic;
pub mod map;
pub mod map_literal;
pub mod pointer_checks;
pub mod slice;
pub mod string;

use gannet_base::name;
use gannet_ssa::{AllocKind, Block, Bounds, Op, Ty, UnOp, Value};
use gannet_types::tree::{BinaryOp, ExprId, ExprKind, UnaryOp};
use gannet_types::{Basic, Constant, Type, TypeKind};

use crate::emit::Emitter;
use crate::expr::arithmetic::is_signed;
use crate::memory::{Place, Val, ty_of};

impl Emitter<'_, '_> {
    /// The value of `expr`, whose ordered operations have been hoisted.
    pub fn expr(&mut self, expr: ExprId) -> Val {
        self.early_operands.clear();
        if let Some(val) = self.evaluated_early(expr) {
            return val.clone();
        }
        let ty = self.type_of(expr);
        match self.body.exprs[expr].kind {
            ExprKind::Const(constant) => self.constant(&self.body.constants[constant], ty),
            ExprKind::Nil => self.zero(ty),
            ExprKind::Local(local)
                if self.code.captures.usage[local].growth.handover == Some(expr) =>
            {
                let place = self.place(expr);
                let slice = self.load(&place, ty);
                self.leave_reserve(local, slice, ty)
            }
            ExprKind::Local(_)
            | ExprKind::Global(_)
            | ExprKind::Field(..)
            | ExprKind::Index(..)
            | ExprKind::Deref(_) => {
                let place = self.place(expr);
                self.read(expr, &place, ty)
            }
            ExprKind::Func(..) | ExprKind::MethodExpr(..) | ExprKind::GenericMethodExpr(..) => {
                let sym = self.named_func(expr).expect("the expression names a function");
                self.make_closure(sym, &[]).into()
            }
            ExprKind::Closure(func) => self.func_literal(func, ty, false).into(),
            ExprKind::Method(..) | ExprKind::AbstractMethod(..) => self.method_value(expr).into(),
            ExprKind::Slice(x, bounds) => self.slice_expr(expr, x, bounds),
            ExprKind::Assert(x) => self.assertion(expr, x),
            ExprKind::AddressOf(x) => self.address_expr(x, ty).into(),
            ExprKind::Receive(_) => self.receive(expr, false).0,
            ExprKind::Unary(op, x) => {
                let x = self.expr(x);
                self.unary_expr(op, &x)
            }
            ExprKind::Binary(op, x, y) => self.binary_expr(expr, op, x, y),
            ExprKind::Convert(x) => self.conversion(expr, x),
            ExprKind::Call(..) => self.call(expr),
            ExprKind::Builtin(builtin, args, spread) => self.builtin(expr, builtin, args, spread),
            ExprKind::Composite(_) => self.composite(expr),
            kind @ (ExprKind::Blank | ExprKind::Define(_) | ExprKind::Type) => {
                unreachable!("{kind:?} has no value")
            }
        }
    }

    /// The value of `expr` when it is assigned to a variable of type `to`.
    pub fn expr_as(&mut self, expr: ExprId, to: Type) -> Val {
        if let ExprKind::Nil = self.body.exprs[expr].kind {
            return self.zero(to);
        }
        let val = self.expr(expr);
        self.coerce_operand(expr, val, to)
    }

    pub fn scalar(&mut self, expr: ExprId) -> Value {
        self.expr(expr).scalar()
    }

    /// The value of an integer expression as an `I64`, and whether its type is signed.
    pub fn index_value(&mut self, expr: ExprId) -> (Value, bool) {
        let (value, signed) = (self.scalar(expr), is_signed(self.kind_of(expr)));
        (self.resize(value, signed, Ty::I64), signed)
    }

    pub fn constant(&mut self, constant: &Constant, ty: Type) -> Val {
        match self.kind(ty) {
            TypeKind::Basic(Basic::String) => {
                self.string_constant(constant.as_bytes().expect("a string constant"))
            }
            kind => {
                let bits = constant_bits(constant, kind);
                let pieces = self.catalog().pieces(ty).into_iter().zip(bits);
                Val::Parts(
                    pieces.map(|(at, bits)| self.b.constant(ty_of(at.scalar), bits)).collect(),
                )
            }
        }
    }

    /// Where the value of `expr` is. Unless `expr` is addressable, it must only be read.
    pub fn place(&mut self, expr: ExprId) -> Place {
        if let Some(val) = self.evaluated_early(expr) {
            return val.clone().into();
        }
        match self.body.exprs[expr].kind {
            ExprKind::Local(local) | ExprKind::Define(local) => self.locals[&local].clone(),
            ExprKind::Global(var) => {
                let sym = self.catalog().global(var);
                Place::Memory(self.pointer_to(sym), 0)
            }
            ExprKind::Field(x, index) => {
                let (place, ty) = (self.place(x), self.type_of(x));
                self.field(&place, ty, index as usize).0
            }
            ExprKind::Deref(x) => {
                let pointer = self.scalar(x);
                self.at_expr(expr);
                self.deref(pointer)
            }
            ExprKind::Index(x, index) => self.index(expr, x, index),
            _ => self.expr(expr).into(),
        }
    }

    fn index(&mut self, expr: ExprId, x: ExprId, index: ExprId) -> Place {
        let kind = self.kind_of(x);
        let (mut place, len) = match kind {
            TypeKind::Map(..) => return self.map_lookup(expr, false).0,
            TypeKind::Array(_, len) => (self.place(x), self.word(len as i64)),
            TypeKind::Pointer(array) => {
                let TypeKind::Array(_, len) = self.kind(array) else { unreachable!() };
                (Place::Memory(self.scalar(x), 0), self.word(len as i64))
            }
            _ => {
                let header = self.expr(x);
                (Place::Memory(header.all()[0], 0), header.all()[1])
            }
        };
        let (index, signed) = self.index_value(index);
        self.at_expr(expr);
        if let (TypeKind::Pointer(_), &Place::Memory(pointer, _)) = (kind, &place) {
            place = self.deref(pointer);
        }
        self.effect(Op::BoundsCheck(Bounds::Index, signed, index, len));
        let element = self.type_of(expr);
        self.element_place(place, index, len, element)
    }

    /// The place of the element `index` of the `len` that start at `place`.
    pub fn element_place(
        &mut self,
        place: Place,
        index: Value,
        len: Value,
        element: Type,
    ) -> Place {
        match place {
            Place::Memory(base, offset) => match (self.known(index), self.known(len)) {
                (Some(index), Some(len)) if (0..len).contains(&index) => {
                    Place::Memory(base, offset + index as u64 * self.shape(element).size)
                }
                _ => {
                    let base = self.address(&place);
                    Place::Memory(self.element_address(base, index, element), 0)
                }
            },
            // No index is in range, so this is never reached.
            _ if self.known(len) == Some(0) => Place::Memory(self.b.constant(Ty::Ptr, 0), 0),
            // A small array has one element, or elements of size zero.
            _ => place,
        }
    }

    fn address_expr(&mut self, x: ExprId, pointer_type: Type) -> Value {
        let address = if let ExprKind::Composite(_) = self.body.exprs[x].kind {
            self.new_composite(x, AllocKind::Object, name!("&literal"))
        } else {
            let place = self.place(x);
            self.address(&place)
        };
        let ty = self.scalar_ty(pointer_type);
        self.cast_address(address, ty)
    }

    /// Evaluates a boolean expression that is not an operand, and goes to `yes` or `no`.
    pub fn branch(&mut self, expr: ExprId, yes: Block, no: Block) {
        match self.body.exprs[expr].kind {
            _ if self.evaluated_early(expr).is_some() => {}
            ExprKind::Unary(UnaryOp::Not, x) => return self.branch(x, no, yes),
            ExprKind::Binary(op @ (BinaryOp::LogicalAnd | BinaryOp::LogicalOr), x, y) => {
                let second = self.b.new_block();
                match op {
                    BinaryOp::LogicalAnd => self.branch(x, second, no),
                    _ => self.branch(x, yes, second),
                }
                self.b.switch_to_sealed(second);
                return self.branch(y, yes, no);
            }
            ExprKind::Binary(op @ (BinaryOp::Eq | BinaryOp::Ne), x, y) => {
                self.hoist_operands(expr);
                let (equal, unequal) = if op == BinaryOp::Eq { (yes, no) } else { (no, yes) };
                return self.branch_on_equality(expr, x, y, equal, unequal);
            }
            _ => {}
        }
        let condition = self.evaluate(expr).scalar();
        self.branch_on(condition, yes, no);
    }

    fn unary_expr(&mut self, op: UnaryOp, x: &Val) -> Val {
        let op = match op {
            UnaryOp::Neg => UnOp::Neg,
            UnaryOp::Not => UnOp::Not,
            UnaryOp::Complement => UnOp::Complement,
        };
        Val::Parts(x.all().iter().map(|&part| self.unary(op, part, self.ty(part))).collect())
    }

    fn binary_expr(&mut self, expr: ExprId, op: BinaryOp, x: ExprId, y: ExprId) -> Val {
        use BinaryOp::*;
        match op {
            LogicalAnd | LogicalOr => {
                self.truth_of(|this, yes, no| this.branch(expr, yes, no)).into()
            }
            Eq | Ne => self.equality(expr, op == Ne, x, y).into(),
            Lt | Le | Gt | Ge => {
                let kind = self.kind_of(x);
                let (x, y) = (self.transient(x), self.transient(y));
                self.ordering(op, &x, &y, kind).into()
            }
            Add if self.kind_of(expr) == TypeKind::Basic(Basic::String) => self.concatenation(expr),
            _ => {
                let (kind, y_kind) = (self.kind_of(expr), self.kind_of(y));
                let (x, y) = (self.expr(x), self.expr(y));
                if matches!(op, Div | Rem | Shl | Shr) {
                    self.at_expr(expr);
                }
                self.arithmetic(op, (&x, kind), (&y, y_kind))
            }
        }
    }
}

/// The bits of each scalar of a boolean or numeric constant of the type `kind`.
pub fn constant_bits(constant: &Constant, kind: TypeKind) -> [i64; 2] {
    match kind {
        TypeKind::Basic(Basic::Float32 | Basic::Complex64) => {
            <[f32; 2]>::from(constant.to_f32_parts()).map(|part| part.to_bits().into())
        }
        TypeKind::Basic(Basic::Float64 | Basic::Complex128) => {
            <[f64; 2]>::from(constant.to_f64_parts()).map(|part| part.to_bits() as i64)
        }
        _ => [constant.to_bits(), 0],
    }
}
