//! `x.name`: a member of a package, a field, a method value or a method expression.

use gannet_base::{Pos, Span, name};
use gannet_syntax::{self as syntax, Ident};
use gannet_target::Release;

use crate::check::Checker;
use crate::check::expr::operand::{Meaning, Mode, Operand};
use crate::check::scope::Target;
use crate::query::{Found, Members, Miss, Query, Selection};
use crate::tree::{ExprId, ExprKind};
use crate::{Entity, EntityKind, Signature, Type, TypeKind};

impl Checker<'_> {
    pub(super) fn selector(
        &mut self,
        base: syntax::ExprId,
        name: Ident,
        dot: Pos,
        span: Span,
    ) -> Option<Meaning> {
        let base_span = self.span(base);
        let meaning = match self.file.ident(base).and_then(|ident| self.lookup(ident.name)) {
            Some(Target::Package(index)) => return self.qualified(index, name, span),
            Some(target) => self.bound_meaning(target, base_span)?,
            None => self.meaning(base)?,
        };
        if let Meaning::Type(_) | Meaning::GenericType(_) = meaning {
            let ty = self.as_type(meaning, base_span)?;
            self.method_expression(ty, base_span, name, span)
        } else {
            let operand = self.single_value(meaning, base_span)?;
            let selection = self.selection(operand.ty, name)?;
            let selected = self.selected(operand, &selection, name, dot, span)?;
            self.selector_meaning(selected, selection.found)
        }
    }

    fn qualified(&mut self, import: usize, name: Ident, span: Span) -> Option<Meaning> {
        self.scopes.used_imports.push(import);
        let path = self.scopes.outer.imports[import].path?;
        let entity = self.package.named(path, name.name);
        self.complete(entity);
        let exists = !matches!(self.data(entity).kind, EntityKind::Unknown);
        if exists && syntax::is_exported(name.name.as_str()) {
            return self.entity_meaning(entity, span);
        }
        let exists = exists || crate::Package::is_left_out(self.input.imports, path, name.name);
        let lack = if exists { "does not export" } else { "has nothing named" };
        let hint = self.similar_export(path, name.name);
        self.error(name, format!("the package {path:?} {lack} `{}`", name.name)).hint = hint;
        None
    }

    pub(super) fn selection(&mut self, ty: Type, name: Ident) -> Option<Selection> {
        if self.decls.clashing_members.contains(&name.name) {
            return None;
        }
        let member = self.member(name.name);
        let result =
            if name.name == name!("_") { Err(Miss::Absent) } else { self.select(ty, member) };
        result.map_err(|miss| self.report_miss(ty, name, miss)).ok()
    }

    #[cold]
    fn report_miss(&mut self, ty: Type, ident: Ident, miss: Miss) {
        let (name, shown) = (ident.name, self.show(ty));
        if miss == Miss::Ambiguous {
            self.error(
                ident,
                format!("`{name}` is ambiguous: {shown} embeds it twice at the same depth"),
            );
        } else if !self.has_invalid_parts(ty) {
            let (base, is_pointer) = self.behind_pointer(ty);
            let hint = if is_pointer && self.type_set(base).is_some() {
                Some(
                    "a pointer to an interface or type parameter has no methods; use `*` first"
                        .into(),
                )
            } else {
                self.similar_member(ty, self.member(name))
            };
            self.error(ident, format!("{shown} has no field or method `{name}`")).hint = hint;
        }
    }

    fn method_expression(
        &mut self,
        ty: Type,
        type_span: Span,
        name: Ident,
        span: Span,
    ) -> Option<Meaning> {
        let selection = self.selection(ty, name)?;
        let shown = |this: &Self| this.show(ty);
        match selection.found {
            Found::Field(..) => {
                return self.fail(
                    if self.input.config.release >= Release::Go1_27 {
                        type_span
                    } else {
                        name.into()
                    },
                    format!(
                        "`{}` is a field, so it needs a value of type {}",
                        name.name,
                        shown(self)
                    ),
                );
            }
            Found::Method(..) if self.needs_address(&selection) => {
                let hint = format!("write `(*{}).{}`", shown(self), name.name);
                self.error(name, format!("the method `{}` has a pointer receiver", name.name))
                    .hint(hint);
                return None;
            }
            Found::Method(method, _) => self.depend_on(method),
            Found::Abstract(_) => self.expect_value_type(ty, span),
        }
        let kind = match selection.found {
            found @ Found::Method(method, args) if self.is_generic_method(found) => {
                ExprKind::GenericMethodExpr(ty, method, args)
            }
            _ => ExprKind::MethodExpr(ty, self.member(name.name)),
        };
        let method = self.member_type(selection.found);
        let func = self.with_receiver(ty, method)?;
        let operand = self.operand(Mode::Value, kind, func, name.pos, span)?;
        self.selector_meaning(operand, selection.found)
    }

    #[inline]
    fn selector_meaning(&mut self, selector: Operand, found: Found) -> Option<Meaning> {
        match self.is_generic_method(found) {
            true => self.generic_method(selector).map(Meaning::GenericFunc),
            false => Some(Meaning::Value(selector)),
        }
    }

    /// The type of a function that takes a `ty` and then is like `method`.
    pub fn with_receiver(&mut self, ty: Type, method: Type) -> Option<Type> {
        let TypeKind::Func(signature) = self.kind(method) else { return None };
        let mut params = self.types().to_vec(signature.params);
        params.insert(0, ty);
        let params = self.package.types.intern_list(&params);
        Some(self.package.types.intern(TypeKind::Func(Signature { params, ..signature })))
    }

    /// Builds `operand.name`, whose dot is at `pos`, with each implicit step written out.
    pub(super) fn selected(
        &mut self,
        operand: Operand,
        selection: &Selection,
        name: Ident,
        pos: Pos,
        span: Span,
    ) -> Option<Operand> {
        let mut expr = operand.expr;
        for &index in &selection.path {
            expr = self.through_pointer(expr, pos);
            let TypeKind::Struct(fields) = self.shape(self.body.tree.exprs[expr].ty) else {
                return None;
            };
            let ty = self.types().fields(fields)[index as usize].ty;
            expr = self.add_expr(ExprKind::Field(expr, index), ty, pos);
        }
        let has_address = selection.is_indirect || operand.mode == Mode::Variable;
        let (mode, kind) = match selection.found {
            Found::Field(index, _) => {
                let mode = if has_address { Mode::Variable } else { Mode::Value };
                (mode, ExprKind::Field(self.through_pointer(expr, pos), index))
            }
            Found::Abstract(_) => {
                (Mode::Value, ExprKind::AbstractMethod(expr, self.member(name.name)))
            }
            Found::Method(..) if !has_address && self.needs_address(selection) => {
                let message = format!(
                    "`{}` has a pointer receiver, and {} has no address",
                    name.name,
                    self.describe(operand)
                );
                self.error(name, message).hint("store the value in a variable first");
                return None;
            }
            Found::Method(method, args) => {
                self.depend_on(method);
                (Mode::Value, ExprKind::Method(self.receiver(expr, method, pos), method, args))
            }
        };
        let ty = self.member_type(selection.found);
        self.operand(mode, kind, ty, pos, span)
    }

    fn through_pointer(&mut self, expr: ExprId, pos: Pos) -> ExprId {
        match self.behind_pointer(self.body.tree.exprs[expr].ty) {
            (element, true) => self.add_expr(ExprKind::Deref(expr), element, pos),
            _ => expr,
        }
    }

    /// `expr`, `*expr` or `&expr`: whichever `method` takes.
    fn receiver(&mut self, expr: ExprId, method: Entity, pos: Pos) -> ExprId {
        let ty = self.body.tree.exprs[expr].ty;
        match (self.data(method).receiver(), self.kind(ty)) {
            (Some((_, true)), TypeKind::Pointer(_)) => expr,
            (Some((_, true)), _) => {
                let pointer = self.package.types.pointer(ty);
                self.add_expr(ExprKind::AddressOf(expr), pointer, pos)
            }
            _ => self.through_pointer(expr, pos),
        }
    }
}
