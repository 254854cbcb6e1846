//! The entry to expressions, and those that are a single token.

pub mod builtin;
mod builtin_unsafe;
pub mod call;
mod index;
mod literal;
pub mod operand;
pub mod operator;
mod selector;
mod struct_literal;

use gannet_base::{Pos, Span, name};
use gannet_syntax::{self as syntax, ExprKind as Syntax, Ident, LiteralKind};
use gannet_target::Release;

use crate::check::Checker;
use crate::check::expr::call::Call;
use crate::check::expr::operand::{GenericFunc, Meaning, Mode, Operand};
use crate::check::scope::Target;
use crate::constant::{MAX_LITERAL_LEN, Real};
use crate::package::State;
use crate::query::Query;
use crate::tree::ExprKind;
use crate::{Constant, Entity, EntityData, EntityKind, List, Type, TypeKind, Untyped};

impl Checker<'_> {
    /// What `id` denotes.
    pub(super) fn meaning(&mut self, id: syntax::ExprId) -> Option<Meaning> {
        self.depth += 1;
        let meaning = self.dispatch(id);
        self.depth -= 1;
        meaning
    }

    #[inline]
    fn dispatch(&mut self, id: syntax::ExprId) -> Option<Meaning> {
        let syntax::Expr { kind, span } = self.file[id];
        let operand = match kind {
            Syntax::Name(name) => return self.name(Ident { name, pos: span.start }, span),
            Syntax::Paren(inner) => return self.parenthesized(inner),
            Syntax::Selector { base, name, dot } => return self.selector(base, name, dot, span),
            Syntax::Index { base, indices, open } => return self.index(base, indices, open, span),
            Syntax::Unary { op, operand } => return self.unary(op, operand, span),
            Syntax::Literal(kind) => self.literal(kind, span),
            Syntax::Call { callee, args, spreads, open } => {
                self.call(callee, Call { args, spreads, open, span })
            }
            Syntax::Binary { .. } => self.binary_chain(id),
            Syntax::Composite { .. } => self.composite(id, None),
            Syntax::FuncLit { signature, body } => self.closure(signature, body, span),
            Syntax::Slice { base, bounds, open } => self.slice(base, self.file[bounds], open, span),
            Syntax::Assert { base, ty, dot } => self.assertion(base, ty, dot, span),
            Syntax::Bad | Syntax::KeyValue { .. } => None,
            _ => {
                return Some(self.type_expr(id))
                    .filter(|&ty| ty != Type::INVALID)
                    .map(Meaning::Type);
            }
        };
        operand.map(Meaning::Value)
    }

    /// Nothing generic can get its type arguments from outside its parentheses.
    fn parenthesized(&mut self, inner: syntax::ExprId) -> Option<Meaning> {
        match self.meaning(inner)? {
            Meaning::GenericType(_) => self.report_uninstantiated(self.span(inner)),
            Meaning::GenericFunc(generic) => {
                self.infer_from_target(generic, None).map(Meaning::Value)
            }
            meaning => Some(meaning),
        }
    }

    /// The one value that `id` gives.
    #[inline]
    pub(super) fn value(&mut self, id: syntax::ExprId) -> Option<Operand> {
        let meaning = self.meaning(id)?;
        self.single_value(meaning, self.span(id))
    }

    /// Like [`value`](Self::value), for one that is to become a `target`. From Go 1.27 on, that gives
    /// a generic function its type arguments, unless some are written.
    #[inline]
    pub(super) fn value_toward(&mut self, id: syntax::ExprId, target: Type) -> Option<Operand> {
        match self.meaning(id)? {
            Meaning::GenericFunc(generic)
                if generic.args.is_empty() && self.input.config.release >= Release::Go1_27 =>
            {
                let is_broken = self.is_invalid(target);
                if is_broken { None } else { self.infer_from_target(generic, Some(target)) }
            }
            meaning => self.single_value(meaning, self.span(id)),
        }
    }

    #[inline]
    pub(super) fn single_value(&mut self, meaning: Meaning, span: Span) -> Option<Operand> {
        match meaning {
            Meaning::Value(operand) if !matches!(self.kind(operand.ty), TypeKind::Tuple(_)) => {
                Some(operand)
            }
            _ => self.unusual_value(meaning, span),
        }
    }

    fn unusual_value(&mut self, meaning: Meaning, span: Span) -> Option<Operand> {
        let what = match meaning {
            Meaning::GenericFunc(generic) => return self.infer_from_target(generic, None),
            Meaning::Type(_) | Meaning::GenericType(_) => "is a type, not a value".into(),
            Meaning::Builtin(_) => "is a built-in function, and can only be called".into(),
            Meaning::Value(operand) => match self.kind(operand.ty) {
                TypeKind::Tuple(results) if !results.is_empty() => {
                    format!("gives {} values, where one is needed", results.len())
                }
                _ => "gives no value".into(),
            },
        };
        self.fail(span, format!("{} {what}", self.quote(span)))
    }

    /// Checks an expression whose context is broken, for its own mistakes and for what it uses.
    pub(super) fn discard(&mut self, id: syntax::ExprId) {
        match self.file[id].kind {
            Syntax::Name(name) if name == name!("_") => {}
            Syntax::Composite { ty: None, elements, .. } => self.discard_all(elements),
            Syntax::KeyValue { key, value } => {
                // A name may be that of a field.
                if self.file.ident(key).is_none_or(|ident| self.lookup(ident.name).is_some()) {
                    self.discard(key);
                }
                self.discard(value);
            }
            _ => _ = self.meaning(id),
        }
    }

    pub(super) fn discard_all(&mut self, list: syntax::List<syntax::ExprId>) {
        self.file[list].iter().for_each(|&id| self.discard(id));
    }

    #[inline]
    fn name(&mut self, ident: Ident, span: Span) -> Option<Meaning> {
        match self.lookup(ident.name) {
            Some(target) => self.bound_meaning(target, span),
            None => self.report_undefined(ident),
        }
    }

    pub(super) fn bound_meaning(&mut self, target: Target, span: Span) -> Option<Meaning> {
        match target {
            Target::Local(local) => {
                self.body.is_used[local.index()] = true;
                let ty = self.body.tree.locals[local].ty;
                self.operand(Mode::Variable, ExprKind::Local(local), ty, span.start, span)
                    .map(Meaning::Value)
            }
            Target::Entity(entity) => self.entity_meaning(entity, span),
            Target::Package(index) => {
                self.scopes.outer.imports[index].path?;
                self.fail(
                    span,
                    format!(
                        "{} is a package, and must be followed by a dot and a name",
                        self.quote(span)
                    ),
                )
            }
        }
    }

    fn entity_meaning(&mut self, entity: Entity, span: Span) -> Option<Meaning> {
        let needs_contents =
            !matches!(self.data(entity).kind, EntityKind::TypeName(_) | EntityKind::TypeParam);
        if needs_contents && !self.complete(entity) {
            return None;
        }
        let &EntityData { ref kind, ty, params, package, .. } = self.data(entity);
        let operand = match kind {
            EntityKind::TypeName(it) if it.arity > it.outer_arity => {
                return Some(Meaning::GenericType(entity));
            }
            EntityKind::Alias if !params.is_empty() => return Some(Meaning::GenericType(entity)),
            EntityKind::TypeName(_) | EntityKind::Alias | EntityKind::TypeParam => {
                if package.is_none() && matches!(ty, Type::ANY | Type::COMPARABLE) {
                    self.require(18, span, "this predeclared type");
                }
                return (ty != Type::INVALID).then_some(Meaning::Type(ty));
            }
            &EntityKind::Builtin(builtin) => return Some(Meaning::Builtin(builtin)),
            EntityKind::Const(value) => {
                let value = value.clone();
                self.depend_on(entity);
                self.constant_operand(value, ty, span)
            }
            // Its type can still show up other mistakes.
            EntityKind::BrokenConst => {
                self.body.broken_constants += 1;
                self.operand(Mode::Value, ExprKind::Blank, ty, span.start, span)
            }
            EntityKind::Nil => self.operand(Mode::Value, ExprKind::Nil, ty, span.start, span),
            EntityKind::Iota => match self.site.iota {
                Some(iota) => self.constant_operand(i64::from(iota).into(), ty, span),
                None => self.fail(span, "`iota` has a value only in a constant declaration"),
            },
            EntityKind::Var => {
                if let TypeKind::Named(declared, _) = self.kind(ty)
                    && self.data(declared).state == State::Resolving
                {
                    self.report_variable_in_its_type(entity, declared);
                    return None;
                }
                self.depend_on(entity);
                self.operand(Mode::Variable, ExprKind::Global(entity), ty, span.start, span)
            }
            EntityKind::Func { .. } => {
                self.depend_on(entity);
                if !params.is_empty() {
                    return Some(Meaning::GenericFunc(GenericFunc {
                        entity,
                        args: List::EMPTY,
                        selector: None,
                        span,
                    }));
                }
                self.operand(Mode::Value, ExprKind::Func(entity, List::EMPTY), ty, span.start, span)
            }
            EntityKind::Unknown => self.fail(span, format!("{} is not declared", self.quote(span))),
        };
        operand.map(Meaning::Value)
    }

    /// Notes that the current declaration mentions a constant, variable, function or method.
    #[inline]
    fn depend_on(&mut self, entity: Entity) {
        if let Some(owner) = self.site.owner.filter(|_| self.data(entity).pos != Pos::NONE) {
            self.decls.dependencies.push((owner, entity));
        }
    }

    fn literal(&mut self, kind: LiteralKind, span: Span) -> Option<Operand> {
        let text = self.text(span);
        let (value, untyped) = match kind {
            LiteralKind::String => {
                (syntax::string_value(text).into_owned().into(), Untyped::String)
            }
            LiteralKind::Rune => (i64::from(syntax::rune_value(text)).into(), Untyped::Rune),
            _ if text.len() > MAX_LITERAL_LEN => {
                return self
                    .fail(span, format!("a number can have at most {MAX_LITERAL_LEN} characters"));
            }
            LiteralKind::Int => (Constant::from_literal(text, true), Untyped::Int),
            LiteralKind::Float => (Constant::from_literal(text, false), Untyped::Float),
            LiteralKind::Imaginary => {
                let [part, _] = Constant::from_literal(&text[..text.len() - 1], false).parts();
                (Constant::from_parts([Real::ZERO, part]), Untyped::Complex)
            }
        };
        if self.language() < 13 && !matches!(kind, LiteralKind::String | LiteralKind::Rune) {
            let text = text.to_ascii_lowercase();
            let is_new = match text[..] {
                [b'0', b'x', ..] => kind != LiteralKind::Int,
                _ => matches!(text[..], [b'0', b'b' | b'o', ..]),
            };
            if is_new || text.contains(&b'_') {
                self.require(13, span, "this way of writing a number");
            }
        }
        if value.is_too_large(kind == LiteralKind::Int) {
            return self.report_too_large(span, kind == LiteralKind::Int);
        }
        self.constant_operand(value, Type::untyped(untyped), span)
    }

    fn assertion(
        &mut self,
        base: syntax::ExprId,
        ty: Option<syntax::ExprId>,
        dot: Pos,
        span: Span,
    ) -> Option<Operand> {
        let (operand, target) = (self.value(base), ty.map(|ty| self.value_type(ty)));
        let Some(target) = target else {
            return self.fail(span, "`.(type)` is allowed only at the head of a type switch");
        };
        let operand = self.interface_operand(operand?)?;
        if let Err(reason) = self.can_hold(operand.ty, target) {
            let message =
                format!("{} can never hold a {}", self.describe(operand), self.show(target));
            reason.explain(self.error(span, message));
            return None;
        }
        self.operand(Mode::Checked, ExprKind::Assert(operand.expr), target, dot, span)
    }

    /// The subject of a type assertion or type switch.
    pub(super) fn interface_operand(&mut self, operand: Operand) -> Option<Operand> {
        if self.is_interface(operand.ty) {
            return Some(operand);
        }
        let hint = self.is_param(operand.ty).then(|| "convert it with `any(...)` first".into());
        let message =
            format!("{} is not an interface, so it has no dynamic type", self.describe(operand));
        self.error(operand.span, message).hint = hint;
        None
    }
}
