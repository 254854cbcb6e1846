//! Switches and selects. Each check also says whether every way through the statement terminates.

use gannet_base::{Span, name};
use gannet_syntax::{
    self as syntax, BinaryOp, ExprKind as SyntaxExpr, StmtKind as Syntax, UnaryOp,
};
use rustc_hash::FxHashMap;

use crate::check::Checker;
use crate::check::expr::operand::{Class, Operand};
use crate::check::scope::Target;
use crate::query::Query;
use crate::tree::{Clause, ExprId, ExprKind, StmtKind};
use crate::{EntityKind, List, Type};

type Clauses = syntax::List<syntax::Clause>;

impl Checker<'_> {
    /// Checks each clause in its own scope: first its head with `head`, then its statements.
    /// `no_fallthrough` says why clauses cannot fall through, if they cannot.
    fn clauses(
        &mut self,
        list: Clauses,
        no_fallthrough: Option<&'static str>,
        mut head: impl FnMut(&mut Self, syntax::Clause, &mut Clause),
    ) -> (List<Clause>, bool) {
        let written = &self.file[list];
        let mut defaults = written.iter().filter(|clause| clause.is_default());
        if let Some(first) = defaults.next() {
            defaults.for_each(|it| {
                _ = self.error(it.pos, "there is a `default` already").note(first.pos, "it is here")
            });
        }
        let outer = self.body.function.jumps.fallthrough;
        let (mut clauses, mut all_terminate) = (Vec::with_capacity(written.len()), true);
        for (index, &syntax) in written.iter().enumerate() {
            let mut clause = Clause {
                cases: List::EMPTY,
                comm: None,
                binding: None,
                body: List::EMPTY,
                pos: syntax.pos,
            };
            let next = written.get(index + 1);
            let refusal = no_fallthrough
                .or(next.is_none().then_some("the last clause has none to fall through to"));
            self.in_block(|this| {
                head(this, syntax, &mut clause);
                this.body.function.jumps.fallthrough =
                    this.last_statement(syntax.body).map(|id| (id, refusal));
                let extent = Span { start: syntax.pos, end: syntax.end };
                let terminates;
                (clause.body, terminates) = this.statements(syntax.body, extent);
                all_terminate &= terminates;
            });
            clauses.push(clause);
        }
        self.body.function.jumps.fallthrough = outer;
        (List::append(&mut self.body.tree.clauses, clauses), all_terminate)
    }

    fn last_statement(&self, list: syntax::List<syntax::StmtId>) -> Option<syntax::StmtId> {
        let mut last = *self.file[list].last()?;
        while let Syntax::Labeled { stmt, .. } = self.file[last].kind {
            last = stmt;
        }
        Some(last)
    }

    fn has_default(&self, clauses: Clauses) -> bool {
        self.file[clauses].iter().any(syntax::Clause::is_default)
    }

    pub(super) fn switch(
        &mut self,
        written: Option<syntax::ExprId>,
        list: Clauses,
    ) -> (Option<StmtKind>, bool) {
        let tag = written.map(|id| self.switch_tag(id));
        let mut seen = FxHashMap::default();
        let mut is_plain = true;
        let (clauses, terminates) = self.clauses(list, None, |this, syntax, clause| {
            let mut cases = smallvec::SmallVec::<[ExprId; 8]>::new();
            for &id in &this.file[syntax.cases] {
                let Some(mut case) = this.value(id) else { continue };
                let span = case.span;
                let checked = match tag {
                    Some(tag) => tag.and_then(|mut tag| {
                        this.check_comparison(BinaryOp::Eq, &mut case, &mut tag, span)
                    }),
                    None if this.is_interface(case.ty)
                        && this.is_assignable(Type::BOOL, case.ty) =>
                    {
                        is_plain = false;
                        Some(())
                    }
                    None => {
                        this.assign(&mut case, Type::BOOL, "as the case of a switch without a tag")
                    }
                };
                if checked.is_some() && this.is(case.ty, Class::ORDERED) {
                    this.check_distinct(&mut seen, case, "case");
                }
                cases.push(case.expr);
            }
            clause.cases = this.expr_list(cases);
        });
        let tag = if is_plain {
            tag.flatten()
        } else {
            self.constant_operand(true.into(), Type::BOOL, Span::default())
        };
        (
            Some(StmtKind::Switch(tag.map(|tag| tag.expr), clauses)),
            terminates && self.has_default(list),
        )
    }

    fn switch_tag(&mut self, id: syntax::ExprId) -> Option<Operand> {
        let mut tag = self.value(id)?;
        self.make_typed(&mut tag)?;
        if self.is_comparable(tag.ty, false) || self.has_nil(tag.ty) {
            return Some(tag);
        }
        let reason = self.why_incomparable(tag.ty, false);
        self.error(tag.span, format!("cannot switch on {}", self.describe(tag))).because(reason);
        None
    }

    pub(super) fn type_switch(
        &mut self,
        binding: Option<syntax::ExprId>,
        subject: syntax::ExprId,
        list: Clauses,
    ) -> (Option<StmtKind>, bool) {
        let binding = binding.and_then(|id| self.file.ident(id));
        if let Some(blank) = binding.filter(|ident| ident.name == name!("_")) {
            self.error(blank, "`:=` declares no new variable here").hint("leave out `_ :=`");
        }
        let subject = self.value(subject).and_then(|operand| self.interface_operand(operand));
        let (mut seen, mut variables) = (FxHashMap::default(), Vec::new());
        let refusal = Some("a type switch cannot fall through");
        let (clauses, terminates) = self.clauses(list, refusal, |this, syntax, clause| {
            let written = &this.file[syntax.cases];
            let check = |&id: &syntax::ExprId| this.type_case(id, subject, &mut seen);
            let cases: Vec<_> = written.iter().map(check).collect();
            let ty = match cases[..] {
                [only] => only.map(|only| this.body.tree.exprs[only].ty),
                _ => subject.map(|subject| subject.ty),
            };
            clause.cases = this.expr_list(cases.into_iter().flatten());
            if let Some(ident) = binding {
                let local = this.add_local(ident, ty.unwrap_or(Type::INVALID));
                this.bind_shared(ident, local);
                clause.binding = Some(local);
                variables.push(local);
            }
        });
        if let Some(ident) = binding.filter(|ident| ident.name != name!("_") && subject.is_some())
            && !variables.iter().any(|local| self.body.is_used[local.index()])
        {
            self.report_unused(ident.into(), ident.name);
        }
        (
            subject.map(|subject| StmtKind::TypeSwitch(subject.expr, clauses)),
            terminates && self.has_default(list),
        )
    }

    fn type_case(
        &mut self,
        id: syntax::ExprId,
        subject: Option<Operand>,
        seen: &mut FxHashMap<Type, Span>,
    ) -> Option<ExprId> {
        let span = self.span(id);
        let is_nil = self.file.ident(self.file.unparen(id)).is_some_and(|ident| {
            matches!(self.lookup(ident.name), Some(Target::Entity(it)) if matches!(self.data(it).kind, EntityKind::Nil))
        });
        let ty = if is_nil { Type::NIL } else { self.value_type(id) };
        let first = *seen.entry(ty).or_insert(span);
        if first != span {
            self.error(span, format!("the case {} is given twice", self.show(ty)))
                .note(first, "it is first given here");
        }
        if is_nil {
            return Some(self.add_expr(ExprKind::Nil, subject?.ty, span.start));
        }
        if let Some(subject) = subject
            && let Err(reason) = self.can_hold(subject.ty, ty)
        {
            let message = format!("{} can never hold a {}", self.describe(subject), self.show(ty));
            reason.explain(self.error(span, message));
        }
        Some(self.add_expr(ExprKind::Type, ty, span.start))
    }

    pub(super) fn select_statement(&mut self, list: Clauses) -> (Option<StmtKind>, bool) {
        let (clauses, terminates) =
            self.clauses(list, Some("a select cannot fall through"), |this, syntax, clause| {
                let Some(id) = syntax.communication else { return };
                if !this.is_communication(id) {
                    this.error(this.file[id].pos, "a select's case must send or receive");
                }
                clause.comm = this.header_statement(id);
            });
        (Some(StmtKind::Select(clauses)), terminates)
    }

    fn is_communication(&self, id: syntax::StmtId) -> bool {
        let file = self.file;
        let value = match file[id].kind {
            Syntax::Send { .. } => return true,
            Syntax::Expr(value) => value,
            Syntax::Assign { values, .. } if values.len() == 1 => file[values][0],
            _ => return false,
        };
        matches!(file[file.unparen(value)].kind, SyntaxExpr::Unary { op: UnaryOp::Receive, .. })
    }
}
