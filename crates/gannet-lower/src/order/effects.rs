//! Tells the expressions that can be left out, since all they do is give a value.

use gannet_abi::Catalog;
use gannet_types::tree::{BinaryOp, Body, Builtin, ExprId, ExprKind};
use gannet_types::{List, Type, TypeKind};

use crate::function::captures::for_each_operand;

/// A body with its type arguments.
#[derive(Clone, Copy)]
pub struct Instance<'b> {
    pub body: &'b Body,
    pub args: List<Type>,
}

impl Instance<'_> {
    pub fn concrete(self, catalog: &mut Catalog, ty: Type) -> Type {
        catalog.cx.substitute(ty, self.body.type_params, self.args)
    }

    pub fn kind_of(self, catalog: &mut Catalog, expr: ExprId) -> TypeKind {
        let ty = self.concrete(catalog, self.body.exprs[expr].ty);
        catalog.kind(ty)
    }

    /// Whether evaluating `expr` may run other code, change anything, wait or panic. The operands for
    /// which `is_known` holds are not evaluated.
    pub fn has_effects(
        self,
        catalog: &mut Catalog,
        expr: ExprId,
        is_known: &impl Fn(ExprId) -> bool,
    ) -> bool {
        self.any(expr, is_known, &mut |expr| self.has_own_effect(catalog, expr))
    }

    /// Like [`has_effects`](Self::has_effects), for only those effects that could change a variable.
    pub fn may_write(self, expr: ExprId, is_known: &impl Fn(ExprId) -> bool) -> bool {
        self.any(expr, is_known, &mut |expr| match self.body.exprs[expr].kind {
            ExprKind::Builtin(builtin, ..) => matches!(builtin, Builtin::Append | Builtin::Copy),
            kind => matches!(kind, ExprKind::Call(..) | ExprKind::Receive(_)),
        })
    }

    fn any(
        self,
        expr: ExprId,
        is_known: &impl Fn(ExprId) -> bool,
        test: &mut impl FnMut(ExprId) -> bool,
    ) -> bool {
        if is_known(expr) {
            return false;
        }
        let mut found = test(expr);
        for_each_operand(self.body, expr, |it| found = found || self.any(it, is_known, test));
        found
    }

    fn has_own_effect(self, catalog: &mut Catalog, expr: ExprId) -> bool {
        use BinaryOp::*;
        let varies = |expr: ExprId| {
            !matches!(self.body.exprs[expr].kind, ExprKind::Const(_) | ExprKind::Nil)
        };
        match self.body.exprs[expr].kind {
            ExprKind::Binary(Div | Rem | Shl | Shr, _, y) => varies(y),
            // A comparison of interfaces can panic.
            ExprKind::Binary(Eq | Ne, x, y) => {
                let is_simple = |x| {
                    matches!(self.kind_of(catalog, x), TypeKind::Basic(_) | TypeKind::Pointer(_))
                };
                varies(x) && varies(y) && ![x, y].into_iter().any(is_simple)
            }
            ExprKind::Convert(x) => {
                matches!(self.kind_of(catalog, expr), TypeKind::Array(..) | TypeKind::Pointer(_))
                    && matches!(self.kind_of(catalog, x), TypeKind::Slice(_))
            }
            ExprKind::Builtin(Builtin::Make, sizes, _) => {
                matches!(self.kind_of(catalog, expr), TypeKind::Slice(_))
                    || sizes.of(&self.body.expr_lists).iter().copied().any(varies)
            }
            ExprKind::Builtin(builtin, ..) => {
                use Builtin::*;
                !matches!(builtin, Len | Cap | New | Complex | Real | Imag)
            }
            ExprKind::Method(..)
            | ExprKind::AbstractMethod(..)
            | ExprKind::Index(..)
            | ExprKind::Slice(..)
            | ExprKind::Assert(_)
            | ExprKind::Deref(_)
            | ExprKind::Receive(_)
            | ExprKind::Call(..) => true,
            _ => false,
        }
    }
}
