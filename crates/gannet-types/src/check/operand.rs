//! What expressions give, and how untyped values get their types.
//!
//! An untyped expression is added to the tree at once, with its untyped type. When its context is
//! known, the final type is pushed down through its operators to the constants at the leaves.

use super::*;
use crate::constant::Misfit;
use crate::tree::{BinaryOp, Builtin, ConstId};

/// What an expression denotes.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    /// One value, or the results of a call.
    Value(Operand),
    Type(Type),
    GenericType(Entity),
    GenericFunc(GenericFunc),
    Builtin(Builtin),
}

/// A generic function or method that lacks some of its type arguments.
#[derive(Clone, Copy)]
pub(super) struct GenericFunc {
    pub entity: Entity,
    /// The type arguments that are written.
    pub args: List<Type>,
    /// For a method, the expression that selects it. That is not [finished](super::generic_method).
    pub selector: Option<ExprId>,
    pub span: Span,
}

/// A checked expression.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub mode: Mode,
    pub ty: Type,
    pub expr: ExprId,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Value,
    /// Its value is in a slot that no other expression shares, and may be changed in place.
    Constant(ConstId),
    /// It has an address.
    Variable,
    /// It can be assigned to, and can give `, ok`.
    MapElement,
    /// It can give `, ok`.
    Checked,
}

/// A set of kinds of basic types.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Class(u8);

impl Class {
    pub const BOOLEAN: Self = Self(1);
    pub const SIGNED: Self = Self(2);
    pub const UNSIGNED: Self = Self(4);
    pub const FLOAT: Self = Self(8);
    pub const COMPLEX: Self = Self(16);
    pub const STRING: Self = Self(32);
    const OTHER: Self = Self(64);
    pub const INTEGER: Self = Self::SIGNED.or(Self::UNSIGNED);
    pub const REAL: Self = Self::INTEGER.or(Self::FLOAT);
    pub const NUMBER: Self = Self::REAL.or(Self::COMPLEX);
    pub const ORDERED: Self = Self::REAL.or(Self::STRING);
    pub const ADDABLE: Self = Self::NUMBER.or(Self::STRING);

    const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    fn of(kind: TypeKind) -> Self {
        use Basic::*;
        match kind {
            TypeKind::Basic(Bool) | TypeKind::Untyped(Untyped::Bool) => Self::BOOLEAN,
            TypeKind::Basic(Int | Int8 | Int16 | Int32 | Int64) => Self::SIGNED,
            TypeKind::Untyped(Untyped::Int | Untyped::Rune) => Self::SIGNED,
            TypeKind::Basic(Uint | Uint8 | Uint16 | Uint32 | Uint64 | Uintptr) => Self::UNSIGNED,
            TypeKind::Basic(Float32 | Float64) | TypeKind::Untyped(Untyped::Float) => Self::FLOAT,
            TypeKind::Basic(Complex64 | Complex128) | TypeKind::Untyped(Untyped::Complex) => {
                Self::COMPLEX
            }
            TypeKind::Basic(String) | TypeKind::Untyped(Untyped::String) => Self::STRING,
            _ => Self::OTHER,
        }
    }
}

impl Checker<'_> {
    /// Whether each type that `ty` stands for is in `class`.
    #[inline]
    pub(super) fn is(&mut self, ty: Type, class: Class) -> bool {
        match self.shape(ty) {
            TypeKind::Param(_) => {
                self.holds_for_all(ty, |this, ty| Class::of(this.shape(ty)).0 & class.0 != 0)
            }
            shape => Class::of(shape).0 & class.0 != 0,
        }
    }

    pub(super) fn can_be_constant(&mut self, ty: Type) -> bool {
        Class::of(self.shape(ty)) != Class::OTHER
    }

    #[inline]
    pub(super) fn add_expr(&mut self, kind: ExprKind, ty: Type, pos: Pos) -> ExprId {
        self.body.exprs.push(tree::Expr { kind, ty, pos })
    }

    #[inline]
    pub(super) fn expr_list(&mut self, exprs: impl IntoIterator<Item = ExprId>) -> List<ExprId> {
        List::append(&mut self.body.expr_lists, exprs)
    }

    /// Adds an expression whose token is at `pos`. One of invalid type is a mistake already reported.
    #[inline]
    pub(super) fn operand(
        &mut self,
        mode: Mode,
        kind: ExprKind,
        ty: Type,
        pos: Pos,
        span: Span,
    ) -> Option<Operand> {
        (ty != Type::INVALID).then(|| Operand {
            mode,
            ty,
            expr: self.add_expr(kind, ty, pos),
            span,
        })
    }

    #[inline]
    pub(super) fn constant_operand(
        &mut self,
        value: Constant,
        ty: Type,
        span: Span,
    ) -> Option<Operand> {
        let id = self.body.constants.push(value);
        self.operand(Mode::Constant(id), ExprKind::Const(id), ty, span.start, span)
    }

    #[inline]
    pub(super) fn constant(&self, operand: Operand) -> Option<&Constant> {
        match operand.mode {
            Mode::Constant(id) => Some(&self.body.constants[id]),
            _ => None,
        }
    }

    pub(super) fn is_nil(&self, operand: Operand) -> bool {
        matches!(self.body.exprs[operand.expr].kind, ExprKind::Nil)
    }

    /// The source of an operand with its type, and its value if that is not plain to see.
    #[cold]
    pub(super) fn describe(&self, operand: Operand) -> String {
        let (text, ty) = (self.quote(operand.span), self.show(operand.ty));
        match self.constant(operand).map(Constant::to_string) {
            _ if operand.ty == Type::NIL => text,
            Some(value) if value != text[1..text.len() - 1] => format!("{text} ({ty} {value})"),
            _ => format!("{text} ({ty})"),
        }
    }

    /// Gives an operand that is still untyped its default type.
    #[inline]
    pub(super) fn make_typed(&mut self, operand: &mut Operand) -> Option<()> {
        if operand.ty == Type::NIL {
            return self.fail(operand.span, "`nil` has no type here, and nothing gives it one");
        }
        if operand.ty.is_untyped() {
            self.assign(operand, operand.ty.or_default(), "here")
        } else {
            Some(())
        }
    }

    /// Gives an untyped operand the type `target`, or its default type if that is an interface.
    /// Reports the mistakes inside the operand, but not its being unfit for `target` as a whole.
    pub(super) fn adapt(&mut self, operand: &mut Operand, mut target: Type) -> Result<(), Misfit> {
        if target.is_untyped() {
            let are_numbers = operand.ty.is_untyped_number() && target.is_untyped_number();
            if !are_numbers && operand.ty != target {
                return Err(Misfit::Kind);
            }
            operand.ty = operand.ty.max(target);
            return Ok(());
        }
        if operand.ty != Type::NIL && self.is_interface(target) {
            target = operand.ty.or_default();
        }
        if let Mode::Constant(id) = operand.mode {
            self.fit(id, target)?;
            self.body.exprs[operand.expr].ty = target;
            if self.is_param(target) {
                operand.mode = Mode::Value;
            }
        } else {
            let fits = match operand.ty {
                Type::NIL => self.has_nil(target),
                Type::UNTYPED_BOOL => self.is(target, Class::BOOLEAN),
                _ => self.is(target, Class::NUMBER),
            };
            if !fits {
                return Err(Misfit::Kind);
            }
            self.push_type(operand.expr, target);
        }
        operand.ty = target;
        Ok(())
    }

    /// Rounds a constant to `ty`. For a type parameter it only checks that each type can hold it.
    #[inline]
    pub(super) fn fit(&mut self, id: ConstId, ty: Type) -> Result<(), Misfit> {
        match self.shape(ty) {
            TypeKind::Basic(basic) => self.body.constants[id].fit(basic),
            TypeKind::Param(_) => {
                let mut result = Err(Misfit::Kind);
                self.holds_for_all(ty, |this, ty| {
                    result = match this.shape(ty) {
                        TypeKind::Basic(basic) => this.body.constants[id].clone().fit(basic),
                        _ => Err(Misfit::Kind),
                    };
                    result.is_ok()
                });
                result
            }
            _ => Err(Misfit::Kind),
        }
    }

    /// Gives `ty` to an untyped expression that is not constant, and to its untyped operands.
    pub(super) fn push_type(&mut self, mut id: ExprId, ty: Type) {
        use BinaryOp::*;
        while self.body.exprs[id].ty.is_untyped() {
            let tree::Expr { kind, pos, .. } = self.body.exprs[id];
            self.body.exprs[id].ty = ty;
            id = match kind {
                ExprKind::Binary(Eq | Ne | Lt | Le | Gt | Ge, ..) => return,
                ExprKind::Binary(Shl | Shr, left, _) if !self.is(ty, Class::INTEGER) => {
                    let message = format!(
                        "only integers can be shifted, and here the constant is a {}",
                        self.show(ty)
                    );
                    let hint =
                        "the left side of a shift takes the type that the whole shift would have";
                    self.error(self.body.exprs[left].pos, message).hint(hint);
                    return;
                }
                ExprKind::Binary(Shl | Shr, left, _) | ExprKind::Unary(_, left) => left,
                ExprKind::Binary(_, left, right) => {
                    self.push_type(right, ty);
                    left
                }
                ExprKind::Const(constant) => {
                    if let Err(misfit) = self.fit(constant, ty) {
                        let value = self.body.constants[constant].to_string();
                        self.report_misfit(pos.into(), &value, ty, misfit);
                    }
                    return;
                }
                _ => return,
            };
        }
    }

    #[cold]
    pub(super) fn report_misfit(&mut self, span: Span, what: &str, ty: Type, misfit: Misfit) {
        let ty = self.show(ty);
        self.error(
            span,
            match misfit {
                Misfit::Kind => format!("{what} cannot be a value of type {ty}"),
                Misfit::Truncated => {
                    format!("{what} cannot be a value of type {ty} without losing a part")
                }
                Misfit::Overflow => format!("{what} is out of the range of {ty}"),
            },
        );
    }

    /// Like [`adapt`](Self::adapt), for an operand that may be typed, reporting a failure.
    pub(super) fn adapt_or_report(&mut self, operand: &mut Operand, target: Type) -> Option<()> {
        if operand.ty.is_untyped()
            && let Err(misfit) = self.adapt(operand, target)
        {
            self.report_misfit(operand.span, &self.describe(*operand), target, misfit);
            return None;
        }
        Some(())
    }

    /// Makes sure that `operand` can be assigned to `target`. `context` says where, for the message.
    #[inline]
    pub(super) fn assign(
        &mut self,
        operand: &mut Operand,
        target: Type,
        context: &str,
    ) -> Option<()> {
        if operand.ty == target { Some(()) } else { self.assign_other(operand, target, context) }
    }

    fn assign_other(&mut self, operand: &mut Operand, target: Type, context: &str) -> Option<()> {
        let original = *operand;
        let adapted = if operand.ty.is_untyped() { self.adapt(operand, target) } else { Ok(()) };
        let reason = match adapted {
            Ok(()) if self.is_assignable(operand.ty, target) => return Some(()),
            Ok(()) => self.why_unassignable(operand.ty, target),
            Err(Misfit::Kind) => relation::Reason::default(),
            Err(misfit) => {
                let ty = if self.is_interface(target) { original.ty.or_default() } else { target };
                self.report_misfit(operand.span, &self.describe(original), ty, misfit);
                return None;
            }
        };
        let message =
            format!("expected {} {context}, found {}", self.show(target), self.describe(original));
        reason.explain(self.error(operand.span, message));
        None
    }
}
