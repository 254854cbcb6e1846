//! Interfaces as sets of types: building them from syntax, and asking whether a type is in one.

use gannet_base::{IndexMap, Span, name};
use gannet_syntax::{self as syntax, BinaryOp, ExprKind as Syntax, UnaryOp};

use crate::check::Checker;
use crate::check::ty::relation::Reason;
use crate::package::State;
use crate::query::Query;
use crate::table::TypeVec;
use crate::{Entity, Field, List, Member, Type, TypeKind, TypeSet};

/// The most terms that a union may have.
const MAX_TERMS: usize = 100;

/// A method of an interface under construction.
struct Requirement {
    ty: Type,
    span: Span,
    is_written: bool,
}

impl Checker<'_> {
    pub(super) fn interface_type(&mut self, elements: syntax::List<syntax::Field>) -> Type {
        let mut methods = IndexMap::<Member, Requirement>::default();
        let mut set = TypeSet::default();
        let mut is_valid = true;
        for (ident, id) in self.file[elements].iter().filter_map(|it| Some((it.name?, it.ty))) {
            let outer =
                std::mem::replace(&mut self.decls.resolving_at_method, self.decls.resolving.len());
            let method =
                Requirement { ty: self.type_expr(id), span: ident.into(), is_written: true };
            self.decls.resolving_at_method = outer;
            if ident.name == name!("_") {
                self.error(ident, "an interface's method cannot be named `_`");
            } else {
                self.add_requirement(&mut methods, self.member(ident.name), method);
            }
        }
        for element in self.file[elements].iter().filter(|element| element.name.is_none()) {
            let Some(embedded) = self.element_set(element.ty) else {
                is_valid = false;
                continue;
            };
            for field in self.types().fields(embedded.methods).to_vec() {
                let method =
                    Requirement { ty: field.ty, span: self.span(element.ty), is_written: false };
                self.add_requirement(&mut methods, field.member, method);
            }
            set.comparable |= embedded.comparable;
            set.terms = self.intersection(set.terms, embedded.terms);
        }
        if let Some(terms) = set.terms.filter(|_| set.comparable) {
            let mut terms = self.types().to_vec(terms);
            terms.retain(|term| self.is_comparable(self.split_term(*term).0, true));
            (set.terms, set.comparable) = (Some(self.package.types.intern_list(&terms)), false);
        }
        let field = |(member, it): (Member, Requirement)| Field {
            member,
            ty: it.ty,
            tag: None,
            embedded: false,
        };
        let mut methods: Vec<_> = methods.into_iter().map(field).collect();
        methods.sort_unstable_by_key(|method| method.member.order());
        set.methods = self.package.types.intern_fields(&methods);
        if is_valid { self.package.types.interface(set) } else { Type::INVALID }
    }

    fn add_requirement(
        &mut self,
        methods: &mut IndexMap<Member, Requirement>,
        member: Member,
        new: Requirement,
    ) {
        let Some(first) = methods.get(&member) else {
            methods.insert(member, new);
            return;
        };
        if new.is_written || new.ty != first.ty {
            let message = format!("the interface has two methods named `{}`", member.name);
            self.error(new.span, message).note(first.span, "the other one is from here");
        } else {
            self.require(14, new.span, "embedding a method that the interface has already");
        }
    }

    /// The constraint of a type parameter, which may be written without `interface{}`.
    pub fn type_constraint(&mut self, id: syntax::ExprId) -> Type {
        let set = match self.file[id].kind {
            Syntax::Binary { .. } | Syntax::Unary { op: UnaryOp::Tilde, .. } => {
                self.element_set(id)
            }
            _ => match self.type_expr(id) {
                ty if self.is_interface(ty) => return ty,
                ty => self.term_set(ty, false, self.span(id)),
            },
        };
        set.map_or(Type::INVALID, |set| self.package.types.interface(set))
    }

    /// What an embedded type or union asks for.
    fn element_set(&mut self, mut id: syntax::ExprId) -> Option<TypeSet> {
        let span = self.span(id);
        let mut written = Vec::new();
        while let Syntax::Binary { op: BinaryOp::Or, left, right, .. } = self.file[id].kind {
            written.push(right);
            id = left;
        }
        if written.is_empty() {
            return self.written_term(id).map(|(_, set)| set);
        }
        self.require(18, span, "a union of types");
        written.push(id);
        written.reverse();
        let too_many = |this: &mut Self, id| {
            this.fail(this.span(id), format!("a union can have at most {MAX_TERMS} terms"))
        };
        if let Some(&extra) = written.get(MAX_TERMS) {
            return too_many(self, extra);
        }
        let (mut union, mut plain, mut is_valid) = (Some(TypeVec::new()), Vec::new(), true);
        for id in written {
            let Some(terms) = self.union_term(id, &mut plain) else {
                is_valid = false;
                continue;
            };
            union = union.zip(terms).map(|(union, terms)| self.union(union, terms));
            if union.as_ref().is_some_and(|union| union.len() > MAX_TERMS) {
                return too_many(self, id);
            }
        }
        let terms = union.map(|terms| self.package.types.intern_list(&terms));
        is_valid.then_some(TypeSet { terms, ..TypeSet::default() })
    }

    /// The terms that one part of a union allows. `plain` has the earlier parts that are not interfaces.
    fn union_term(
        &mut self,
        id: syntax::ExprId,
        plain: &mut Vec<Type>,
    ) -> Option<Option<List<Type>>> {
        let (span, (ty, set)) = (self.span(id), self.written_term(id)?);
        if !set.methods.is_empty() || set.comparable {
            let what = if set.comparable { "asks for `comparable`" } else { "has methods" };
            return self
                .fail(span, format!("{} cannot be in a union, since it {what}", self.show(ty)));
        }
        if !self.is_interface(ty) {
            let term = self.types().list(set.terms?)[0];
            if let Some(&other) =
                plain.iter().find(|&&it| self.covers(it, term) || self.covers(term, it))
            {
                self.error(
                    span,
                    format!("{} overlaps {} in this union", self.show(term), self.show(other)),
                );
            }
            plain.push(term);
        }
        Some(set.terms)
    }

    /// The type that `T` or `~T` names, and what it asks for.
    fn written_term(&mut self, id: syntax::ExprId) -> Option<(Type, TypeSet)> {
        let span = self.span(id);
        let (ty, has_tilde) = match self.file[id].kind {
            Syntax::Unary { op: UnaryOp::Tilde, operand } => (self.type_expr(operand), true),
            _ => (self.type_expr(id), false),
        };
        if let TypeKind::Named(entity, _) = self.kind(ty)
            && self.is_inside_method_of(entity)
        {
            self.report_endless_interface(entity, span);
            return None;
        }
        Some((ty, self.term_set(ty, has_tilde, span)?))
    }

    /// Whether `entity` is an interface in progress, and the way from it to here has gone through
    /// one of its methods. Such an interface has a finite size, but no finite spelling.
    fn is_inside_method_of(&self, entity: Entity) -> bool {
        self.data(entity).state == State::Resolving
            && self.decls.resolving[..self.decls.resolving_at_method].contains(&entity)
    }

    fn report_endless_interface(&mut self, entity: Entity, embedding: Span) {
        if !self.decls.cyclic.contains(&entity) {
            let message = format!(
                "a method of `{}` has an unnamed interface that embeds it again",
                self.data(entity).name
            );
            self.late_error(self.declared_at(entity), message)
                .note(embedding, "it is embedded here")
                .hint("give the inner interface a name");
        }
        self.decls.cyclic.extend(self.decls.resolving.iter().skip_while(|&&it| it != entity));
    }

    fn term_set(&mut self, ty: Type, has_tilde: bool, span: Span) -> Option<TypeSet> {
        let underlying = self.underlying(ty);
        match self.kind(underlying) {
            TypeKind::Invalid => return None,
            TypeKind::Param(_) => {
                return self
                    .fail(span, "a type parameter cannot be a constraint, or a term of one");
            }
            TypeKind::Interface(_) | TypeKind::Constraint(_) if has_tilde => {
                return self
                    .fail(span, format!("`~` cannot apply to the interface {}", self.show(ty)));
            }
            TypeKind::Interface(_) | TypeKind::Constraint(_) => return self.type_set(underlying),
            _ if has_tilde && underlying != ty => {
                let hint = format!("its underlying type is {}", self.show(underlying));
                self.error(span, format!("`~` cannot apply to the defined type {}", self.show(ty)))
                    .hint(hint);
                return None;
            }
            _ if self.language() < 18 => {
                self.require(18, span, "embedding a type that is not an interface");
                return None;
            }
            _ => {}
        }
        let types = &mut self.package.types;
        let term = if has_tilde { types.intern(TypeKind::Approximate(ty)) } else { ty };
        Some(TypeSet { terms: Some(types.intern_list(&[term])), ..TypeSet::default() })
    }

    /// Whether the term `outer` allows every type that the term `inner` does.
    fn covers(&mut self, outer: Type, inner: Type) -> bool {
        outer == inner
            || matches!(self.kind(outer), TypeKind::Approximate(ty) if ty == self.underlying(inner))
    }

    fn any_covers(&mut self, terms: List<Type>, inner: Type) -> bool {
        self.types().to_vec(terms).into_iter().any(|outer| self.covers(outer, inner))
    }

    fn union(&mut self, mut union: TypeVec, terms: List<Type>) -> TypeVec {
        for term in self.types().to_vec(terms) {
            if !union.iter().any(|&known| self.covers(known, term)) {
                union.retain(|known| !self.covers(term, *known));
                union.push(term);
            }
        }
        union
    }

    fn intersection(&mut self, a: Option<List<Type>>, b: Option<List<Type>>) -> Option<List<Type>> {
        let (Some(a), Some(b)) = (a, b) else { return a.or(b) };
        let mut common = TypeVec::new();
        for (terms, others) in [(a, b), (b, a)] {
            for term in self.types().to_vec(terms) {
                if !common.contains(&term) && self.any_covers(others, term) {
                    common.push(term);
                }
            }
        }
        Some(self.package.types.intern_list(&common))
    }

    /// Whether `ty` may be the argument of a type parameter with this constraint.
    pub(super) fn satisfies(&mut self, ty: Type, constraint: Type) -> Result<(), Reason> {
        let Some(wanted) = self.type_set(constraint) else { return Ok(()) };
        let own_terms = self.type_set(ty).map(|set| set.terms);
        if own_terms == Some(Some(List::EMPTY)) || self.is_invalid(ty) {
            return Ok(());
        }
        if !self.implements(ty, constraint, wanted.methods) {
            self.has_methods(ty, wanted.methods)?;
        }
        if wanted.comparable && !self.is_comparable(ty, self.language() < 20) {
            return Err(self.why_incomparable(ty, self.language() < 20).into());
        }
        let Some(allowed) = wanted.terms else { return Ok(()) };
        let terms = match own_terms {
            None => TypeVec::from_slice(&[ty]),
            Some(Some(terms)) => self.types().to_vec(terms),
            Some(None) => {
                return Err(
                    format!("{} can stand for types that are not listed", self.show(ty)).into()
                );
            }
        };
        let Some(stray) = terms.into_iter().find(|&term| !self.any_covers(allowed, term)) else {
            return Ok(());
        };
        let underlying = self.underlying(self.split_term(stray).0);
        let hint = self
            .any_covers(allowed, underlying)
            .then(|| format!("`~{}` in the constraint would allow it", self.show(underlying)));
        Err(Reason { hint, ..format!("{} is not among the types listed", self.show(stray)).into() })
    }
}
