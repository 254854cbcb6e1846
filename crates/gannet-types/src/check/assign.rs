//! Assignments, variable declarations and `return`.

use gannet_syntax::{BinaryOp, Ident};
use smallvec::SmallVec;

use super::call::Operands;
use super::scope::Target;
use super::*;

/// The type that each target asks for. A new variable or `_` asks for none.
type Wanted = SmallVec<[Option<Type>; 4]>;

impl Checker<'_> {
    /// The expression of a value that must be assignable to `ty`.
    pub(super) fn value_for(
        &mut self,
        id: syntax::ExprId,
        ty: Type,
        context: &str,
    ) -> Option<ExprId> {
        let mut operand = self.value_toward(id, ty)?;
        self.assign(&mut operand, ty, context).map(|()| operand.expr)
    }

    /// Checks the right side of an assignment. Returns the type of each value, and the expressions.
    pub(super) fn assigned_values(
        &mut self,
        wanted: &[Option<Type>],
        values: &[syntax::ExprId],
        at: Span,
    ) -> (TypeVec, List<ExprId>) {
        self.values(wanted, values, Some(at))
    }

    /// `targets` is where the targets are written; a `return` has none.
    fn values(
        &mut self,
        wanted: &[Option<Type>],
        values: &[syntax::ExprId],
        targets: Option<Span>,
    ) -> (TypeVec, List<ExprId>) {
        let context = if targets.is_some() { "in the assignment" } else { "as the result" };
        let mut types = TypeVec::from_elem(Type::INVALID, wanted.len());
        let mut operands = Operands::new();
        let mut spread = self.spread_value(wanted.len(), values, targets);
        for (index, (&wanted, ty)) in wanted.iter().zip(&mut types).enumerate() {
            let operand = match &mut spread {
                Some(spread) => spread.get(index).copied(),
                None => self.one_value(values[index], wanted, targets),
            };
            let Some(mut operand) = operand else { continue };
            let assigned = match wanted {
                Some(wanted) => self.assign(&mut operand, wanted, context),
                None => self.make_typed(&mut operand),
            };
            *ty = assigned.map_or(Type::INVALID, |()| operand.ty);
            operands.push(operand);
        }
        (types, self.operand_list(&operands))
    }

    fn one_value(
        &mut self,
        id: syntax::ExprId,
        wanted: Option<Type>,
        targets: Option<Span>,
    ) -> Option<Operand> {
        match self.meaning(id)? {
            Meaning::GenericFunc(_) if wanted == Some(Type::INVALID) => None,
            Meaning::GenericFunc(generic) => self.infer_from_target(generic, wanted),
            Meaning::Value(operand) if self.results_of(operand).is_some() => {
                let count = self.results_of(operand)?.len();
                self.report_count(1, count, targets.map(|_| operand.span), operand.span);
                None
            }
            meaning => self.single_value(meaning, self.span(id)),
        }
    }

    /// The values for `count` targets, unless there is an expression for each. After a mistake,
    /// there are none.
    fn spread_value(
        &mut self,
        count: usize,
        values: &[syntax::ExprId],
        targets: Option<Span>,
    ) -> Option<Operands> {
        if count == values.len() {
            return None;
        }
        let &[only] = values else {
            let reported = self.problems.len();
            values.iter().for_each(|&id| self.discard(id));
            if self.problems.len() == reported {
                let culprit = values.get(count).or(values.last());
                self.report_count(
                    count,
                    values.len(),
                    targets,
                    culprit.map(|&id| self.span(id)).unwrap_or_default(),
                );
            }
            return Some(Operands::new());
        };
        let operands =
            self.several_values(only, count == 2 && targets.is_some()).unwrap_or_default();
        if !operands.is_empty() && operands.len() != count {
            self.report_count(count, operands.len(), targets, self.span(only));
            return Some(Operands::new());
        }
        Some(operands)
    }

    fn several_values(&mut self, id: syntax::ExprId, allows_ok: bool) -> Option<Operands> {
        let meaning = self.meaning(id)?;
        if let Meaning::Value(operand) = meaning
            && let Some(results) = self.results_of(operand)
        {
            return Some(results);
        }
        let operand = self.single_value(meaning, self.span(id))?;
        let mut operands = Operands::from_slice(&[operand]);
        if allows_ok && matches!(operand.mode, Mode::MapElement | Mode::Checked) {
            operands.push(Operand { mode: Mode::Value, ty: Type::UNTYPED_BOOL, ..operand });
        }
        Some(operands)
    }

    #[cold]
    fn report_count(&mut self, expected: usize, found: usize, targets: Option<Span>, value: Span) {
        let found = counted(found, "value");
        match targets {
            Some(span) => self
                .error(span, format!("cannot assign {found} to {}", counted(expected, "variable"))),
            None => self.error(
                value,
                format!(
                    "the function has {}, and this returns {found}",
                    counted(expected, "result")
                ),
            ),
        };
    }

    /// Checks what is assigned to. Gives its expression, and its type unless it is `_`.
    pub(super) fn target(&mut self, id: syntax::ExprId) -> (ExprId, Option<Type>) {
        let ident = self.file.ident(self.file.unparen(id));
        let pos = self.span(id).start;
        if let Some(Ident { name, .. }) = ident {
            if name == name!("_") {
                return (self.add_expr(ExprKind::Blank, Type::ANY, pos), None);
            }
            // Assigning to a variable does not use it.
            if let Some(Target::Local(local)) = self.lookup(name) {
                let ty = self.body.locals[local].ty;
                return (self.add_expr(ExprKind::Local(local), ty, pos), Some(ty));
            }
        }
        match self.value(id).and_then(|operand| self.assignable(operand)) {
            Some(operand) => (operand.expr, Some(operand.ty)),
            None => (self.add_expr(ExprKind::Blank, Type::ANY, pos), Some(Type::INVALID)),
        }
    }

    fn assignable(&mut self, operand: Operand) -> Option<Operand> {
        if matches!(operand.mode, Mode::Variable | Mode::MapElement) {
            return Some(operand);
        }
        let kind = self.body.exprs[operand.expr].kind;
        let hint = match kind {
            ExprKind::Field(base, _)
                if matches!(self.body.exprs[base].kind, ExprKind::Index(..)) =>
            {
                Some("a map's element is a copy: change a variable, then store that in the map")
            }
            ExprKind::Index(base, _) if self.is(self.body.exprs[base].ty, Class::STRING) => {
                Some("strings cannot be changed; convert it to a []byte")
            }
            _ => None,
        };
        self.error(operand.span, format!("{} cannot be assigned to", self.describe(operand)))
            .hint = hint.map(String::from);
        None
    }

    pub(super) fn assignment(
        &mut self,
        written: &[syntax::ExprId],
        values: &[syntax::ExprId],
    ) -> StmtKind {
        let (targets, wanted): (SmallVec<[_; 4]>, Wanted) =
            written.iter().map(|&id| self.target(id)).unzip();
        let (types, values) = self.assigned_values(&wanted, values, self.span(written[0]));
        if types.contains(&Type::INVALID) {
            targets.iter().for_each(|&target| self.excuse(target));
        }
        StmtKind::Assign(self.expr_list(targets), values)
    }

    /// Keeps a variable in a broken statement from being reported as unused too.
    fn excuse(&mut self, target: ExprId) {
        if let ExprKind::Local(local) | ExprKind::Define(local) = self.body.exprs[target].kind {
            self.is_used[local.index()] = true;
        }
    }

    pub(super) fn short_declaration(
        &mut self,
        written: &[syntax::ExprId],
        values: &[syntax::ExprId],
        at: Pos,
    ) -> StmtKind {
        let reported = self.problems.len();
        let idents: SmallVec<[_; 4]> = written.iter().map(|&id| self.declared_name(id)).collect();
        if idents.len() > 1 {
            self.check_unique(idents.iter().copied());
        }
        let is_well_formed = self.problems.len() == reported;
        let mut reused = SmallVec::<[_; 4]>::new();
        for (ident, &id) in idents.iter().zip(written) {
            reused.push(self.scopes.in_block(ident.name).map(|_| self.target(id)));
        }
        let wanted: Wanted = reused.iter().map(|target| target.and_then(|(_, ty)| ty)).collect();
        let (types, values) = self.assigned_values(&wanted, values, self.span(written[0]));
        let (mut targets, mut is_any_new) = (SmallVec::<[_; 4]>::new(), false);
        for ((&ident, reused), ty) in idents.iter().zip(reused).zip(&types) {
            is_any_new |= reused.is_none() && ident.name != name!("_");
            targets.push(reused.map_or_else(|| self.define(ident, *ty), |(expr, _)| expr));
        }
        if !is_any_new && is_well_formed {
            self.error(at.span(2), "`:=` declares no new variable here")
                .hint("`=` assigns to existing variables");
        }
        if types.contains(&Type::INVALID) {
            targets.iter().for_each(|&target| self.excuse(target));
        }
        StmtKind::Assign(self.expr_list(targets), values)
    }

    /// The name on the left of `:=`. Anything else is reported, and taken for `_`.
    pub(super) fn declared_name(&mut self, id: syntax::ExprId) -> Ident {
        self.file.ident(id).unwrap_or_else(|| {
            let span = self.span(id);
            self.error(
                span,
                format!(
                    "only names can be on the left of `:=`, and {} is not one",
                    self.quote(span)
                ),
            );
            self.discard(id);
            Ident { name: name!("_"), pos: span.start }
        })
    }

    /// Declares a variable, and gives it as the target of an assignment.
    pub(super) fn define(&mut self, ident: Ident, ty: Type) -> ExprId {
        if ident.name == name!("_") {
            return self.add_expr(ExprKind::Blank, ty, ident.pos);
        }
        let local = self.add_local(ident, ty);
        self.bind(ident, Target::Local(local));
        self.add_expr(ExprKind::Define(local), ty, ident.pos)
    }

    pub(super) fn local_variables(&mut self, decl: syntax::VarDecl) -> StmtKind {
        let names = &self.file[decl.names];
        let written = decl.ty.map(|ty| self.value_type(ty));
        let (mut types, mut values) = (TypeVec::new(), List::EMPTY);
        if !decl.values.is_empty() {
            let wanted = Wanted::from_elem(written, names.len());
            (types, values) =
                self.assigned_values(&wanted, &self.file[decl.values], names[0].into());
        }
        let define = |(index, &ident): (usize, _)| {
            self.define(ident, written.unwrap_or_else(|| types[index]))
        };
        let targets: SmallVec<[_; 4]> = names.iter().enumerate().map(define).collect();
        if types.contains(&Type::INVALID) {
            targets.iter().for_each(|&target| self.excuse(target));
        }
        StmtKind::Assign(self.expr_list(targets), values)
    }

    /// `target op= value`, or `target++` and `target--`.
    pub(super) fn update(
        &mut self,
        op: BinaryOp,
        target: syntax::ExprId,
        value: Option<syntax::ExprId>,
        at: Pos,
    ) -> Option<StmtKind> {
        let (x, y) = (self.value(target), value.map(|value| self.value(value)));
        let x = x?;
        let y = match y {
            Some(y) => y?,
            None if self.is(x.ty, Class::NUMBER) => {
                self.constant_operand(1.into(), Type::UNTYPED_INT, at.span(2))?
            }
            None => {
                return self.fail(
                    x.span,
                    format!("`{op}{op}` needs a number, and {} is not one", self.describe(x)),
                );
            }
        };
        self.assignable(x)?;
        self.binary(op, x, y, at, Span { end: y.span.end, ..x.span })?;
        Some(StmtKind::Update(operator::tree_operator(op), x.expr, y.expr))
    }

    pub(super) fn return_statement(&mut self, values: &[syntax::ExprId], pos: Pos) -> StmtKind {
        let wanted: Wanted =
            self.types().list(self.function.results).iter().copied().map(Some).collect();
        let span = pos.span("return".len());
        if !values.is_empty() {
            return StmtKind::Return(self.values(&wanted, values, None).1);
        }
        if self.function.named_results.len() < wanted.len() {
            self.report_count(wanted.len(), 0, None, span);
        }
        for index in 0..self.function.named_results.len() {
            let result = self.function.named_results[index];
            let name = self.body.locals[result].name;
            if let Some(other) = self.lookup(name).filter(|&it| it != Target::Local(result)) {
                let other = self.bound_at(other);
                self.error(span, format!("the result `{name}` is hidden at this `return`"))
                    .note(other, "this hides it");
            }
        }
        StmtKind::Return(List::EMPTY)
    }
}
