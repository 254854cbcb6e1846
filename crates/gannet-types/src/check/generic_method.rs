//! Methods that have type parameters of their own.
//!
//! Such a method's parameters are its receiver's and then its own, and an instance has an argument for
//! each. Its selector is added to the tree at once, with the receiver's arguments and with a new type
//! parameter in place of each of the others. From there on it is like a generic function of those new
//! parameters, and the selector is finished when they get their arguments.
//!
//! The parameters must be new: inside the method, a receiver's argument can be one of the declared ones.

use gannet_syntax as syntax;

use super::Checker;
use super::operand::{GenericFunc, Operand};
use crate::query::{Found, Members, Query};
use crate::tree::{ExprId, ExprKind};
use crate::{Entity, List, Type};

impl Checker<'_> {
    /// Declares and binds the type parameters after a method's name. Its receiver's are declared.
    pub(super) fn declare_method_type_params(
        &mut self,
        method: Entity,
        written: syntax::List<syntax::Field>,
    ) {
        let Some(first) = self.file[written].first().and_then(|field| field.name) else { return };
        self.require(27, first, "a method with type parameters");
        let inherited = self.data(method).params;
        let all = self.declare_type_params(written, inherited, false);
        self.set_type_params(method, all);
        let (_, own) = self.package.types.split_list(all, inherited.len());
        self.bind_type_params(own);
    }

    /// What a `selector` of a generic method means. It has only its receiver's type arguments so far.
    pub(super) fn generic_method(&mut self, selector: Operand) -> Option<GenericFunc> {
        let (entity, inherited) = self.selected_method(selector.expr);
        let params = self.data(entity).params;
        if params.len() != inherited.len() + self.data(entity).own_arity() {
            // The mistake in its receiver has been reported.
            return None;
        }
        let args = self.rename(params, inherited);
        self.set_method_arguments(selector.expr, args)?;
        Some(GenericFunc {
            entity,
            args: List::EMPTY,
            selector: Some(selector.expr),
            span: selector.span,
        })
    }

    /// The type arguments in the `selector` of a generic method: its receiver's, and its own.
    pub(super) fn selected_arguments(&mut self, selector: ExprId) -> (List<Type>, List<Type>) {
        let (method, args) = self.selected_method(selector);
        let inherited = args.len() - self.data(method).own_arity();
        self.package.types.split_list(args, inherited)
    }

    /// Replaces all the type arguments in the `selector` of a generic method. Gives its new type.
    pub(super) fn set_method_arguments(
        &mut self,
        selector: ExprId,
        args: List<Type>,
    ) -> Option<Type> {
        let (method, _) = self.selected_method(selector);
        let ty = self.member_type(Found::Method(method, args));
        let (kind, ty) = match self.body.exprs[selector].kind {
            ExprKind::Method(receiver, ..) => (ExprKind::Method(receiver, method, args), ty),
            ExprKind::GenericMethodExpr(receiver, ..) => (
                ExprKind::GenericMethodExpr(receiver, method, args),
                self.with_receiver(receiver, ty)?,
            ),
            kind => unreachable!("{kind:?} selects no declared method"),
        };
        (self.body.exprs[selector].kind, self.body.exprs[selector].ty) = (kind, ty);
        Some(ty)
    }

    fn selected_method(&self, selector: ExprId) -> (Entity, List<Type>) {
        match self.body.exprs[selector].kind {
            ExprKind::Method(_, method, args) | ExprKind::GenericMethodExpr(_, method, args) => {
                (method, args)
            }
            kind => unreachable!("{kind:?} selects no declared method"),
        }
    }
}
