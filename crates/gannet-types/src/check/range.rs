//! Loops.

use super::*;

impl Checker<'_> {
    pub(super) fn for_loop(
        &mut self,
        init: Option<syntax::StmtId>,
        condition: Option<syntax::ExprId>,
        post: Option<syntax::StmtId>,
        body: syntax::StmtId,
    ) -> StmtKind {
        let init = init.and_then(|id| self.header_statement(id));
        if let Some(StmtKind::Assign(targets, _)) = init.map(|id| self.body.stmts[id].kind) {
            for index in 0..targets.len() {
                self.mark_per_iteration(targets.of(&self.body.expr_lists)[index]);
            }
        }
        let condition = condition.and_then(|id| self.condition(id));
        let post = post.and_then(|id| self.header_statement(id));
        StmtKind::For { init, condition, post, body: self.block(body).0 }
    }

    fn mark_per_iteration(&mut self, target: ExprId) {
        if let ExprKind::Define(local) = self.body.exprs[target].kind {
            self.body.locals[local].per_iteration = self.language() >= 22;
        }
    }

    pub(super) fn range_loop(
        &mut self,
        targets: syntax::List<syntax::ExprId>,
        defines: bool,
        subject: syntax::ExprId,
        body: syntax::StmtId,
    ) -> Option<StmtKind> {
        let mut over = self.value(subject);
        let yielded = over.and_then(|over| self.yielded_types(over));
        let written = &self.file[targets];
        let limit = yielded.as_ref().map_or(2, TypeVec::len);
        if let Some(&extra) = written.get(limit) {
            let message = format!(
                "ranging over {} gives {}",
                self.quote(self.span(subject)),
                counted(limit, "value")
            );
            self.error(self.span(extra), message);
        }
        let mut checked = [None; 2];
        for (index, &id) in written.iter().enumerate() {
            let ty = yielded
                .as_ref()
                .and_then(|types| types.get(index).copied())
                .unwrap_or(Type::INVALID);
            let target = if defines {
                let ident = self.declared_name(id);
                let target = self.define(ident, ty.or_default());
                self.mark_per_iteration(target);
                target
            } else {
                self.range_target(id, ty, over.as_mut())
            };
            checked[index.min(1)] = Some(target);
        }
        let over = over
            .filter(|_| yielded.is_some())
            .and_then(|mut over| self.make_typed(&mut over).map(|()| over.expr));
        let body = self.block(body).0;
        Some(StmtKind::Range { key: checked[0], value: checked[1], over: over?, body })
    }

    /// Checks an existing variable that receives values of type `ty`. If that is untyped, the
    /// variable gives its type to the count `over`.
    fn range_target(&mut self, id: syntax::ExprId, ty: Type, over: Option<&mut Operand>) -> ExprId {
        let (target, wanted) = self.target(id);
        let Some(wanted) = wanted else { return target };
        let is_allowed = match over.filter(|_| ty.is_untyped()) {
            Some(over) => {
                self.assign(over, wanted, "as the count").is_none()
                    || self.is(over.ty, Class::INTEGER)
            }
            None => self.is_assignable(ty, wanted),
        };
        if !is_allowed {
            let span = self.span(id);
            let (name, wanted, ty) =
                (self.quote(span), self.show(wanted), self.show(ty.or_default()));
            self.error(
                span,
                format!("{name} is a {wanted}, and the range gives values of type {ty}"),
            );
        }
        target
    }

    /// The types of the values that each iteration gives.
    fn yielded_types(&mut self, over: Operand) -> Option<TypeVec> {
        let core = match self.core(over.ty) {
            Some(TypeKind::Pointer(array)) => {
                Some(self.shape(array)).filter(|it| matches!(it, TypeKind::Array(..)))
            }
            core => core,
        };
        let types: &[Type] = match core {
            Some(TypeKind::Array(element, _) | TypeKind::Slice(element)) => &[Type::INT, element],
            Some(TypeKind::Map(key, value)) => &[key, value],
            Some(TypeKind::Chan(..)) => {
                &[self.channel_element(over, ChanDir::Receive, "range over")?]
            }
            Some(TypeKind::Func(signature)) => return self.iterator_types(over, signature),
            Some(_) if self.is(over.ty, Class::STRING) => &[Type::INT, Type::RUNE],
            Some(_) if self.is(over.ty, Class::INTEGER) => {
                self.require(22, over.span, "ranging over an integer");
                &[over.ty]
            }
            _ => return self.fail(over.span, format!("cannot range over {}", self.describe(over))),
        };
        Some(TypeVec::from_slice(types))
    }

    fn iterator_types(&mut self, over: Operand, signature: Signature) -> Option<TypeVec> {
        self.require(23, over.span, "ranging over a function");
        if let (&[callback], true) =
            (self.types().list(signature.params), signature.results.is_empty())
            && let Some(TypeKind::Func(callback)) = self.core(callback)
            && callback.params.len() <= 2
            && self.types().list(callback.results) == [Type::BOOL]
        {
            if callback.variadic && self.config.release >= Release::Go1_27 {
                self.error(over.span, format!("cannot range over {}", self.describe(over)))
                    .because("its yield function is variadic");
                return None;
            }
            return Some(self.types().to_vec(callback.params));
        }
        self.error(over.span, format!("cannot range over {}", self.describe(over))).because(
            "an iterator is a func(yield func(K, V) bool), where yield has up to two parameters",
        );
        None
    }
}
