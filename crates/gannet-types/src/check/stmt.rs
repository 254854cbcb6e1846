//! Statements. Each check also says whether its statement terminates, in the specification's sense.

use gannet_syntax::{Decl, ExprKind as SyntaxExpr, StmtKind as Syntax, UnaryOp};

use super::scope::Target;
use super::*;
use crate::tree::Builtin;

impl Checker<'_> {
    /// Checks the statements that fill `extent`, in the current scope. Also says whether the last
    /// one terminates.
    pub(super) fn statements(
        &mut self,
        list: syntax::List<syntax::StmtId>,
        extent: Span,
    ) -> (List<StmtId>, bool) {
        let outer = self.function.jumps.enter_block(extent);
        let result = self
            .gather(|this| this.file[list].iter().fold(false, |_, &id| this.statement(id, None)));
        self.function.jumps.leave_block(outer);
        result
    }

    /// The list of the statements that `check` emits.
    #[inline]
    fn gather(&mut self, check: impl FnOnce(&mut Self) -> bool) -> (List<StmtId>, bool) {
        let mark = self.pending_stmts.len();
        let terminates = check(self);
        (List::append(&mut self.body.stmt_lists, self.pending_stmts.drain(mark..)), terminates)
    }

    /// Checks a block in a scope of its own.
    pub(super) fn block(&mut self, id: syntax::StmtId) -> (List<StmtId>, bool) {
        let syntax::Stmt { kind: Syntax::Block { stmts, close }, pos } = self.file[id] else {
            return (List::EMPTY, false);
        };
        self.in_block(|this| this.statements(stmts, Span { start: pos, end: close }))
    }

    /// Checks a statement that becomes at most one, and takes that out of its block.
    pub(super) fn detached(&mut self, id: syntax::StmtId) -> (Option<StmtId>, bool) {
        let mark = self.pending_stmts.len();
        let terminates = self.statement(id, None);
        (self.pending_stmts.drain(mark..).next(), terminates)
    }

    #[inline]
    pub(super) fn emit(&mut self, kind: StmtKind, pos: Pos) {
        let id = self.body.stmts.push(tree::Stmt { kind, pos });
        self.pending_stmts.push(id);
    }

    /// Adds a statement to the current block. Returns whether it terminates.
    pub(super) fn statement(&mut self, id: syntax::StmtId, label: Option<Name>) -> bool {
        self.depth += 1;
        let syntax::Stmt { kind, pos } = self.file[id];
        let terminates = match kind {
            Syntax::If { init, condition, then, otherwise } => {
                self.with_init(init, pos, |this| this.if_statement(condition, then, otherwise, pos))
            }
            Syntax::Block { .. } => {
                let (list, terminates) = self.block(id);
                self.emit(StmtKind::Block(list), pos);
                terminates
            }
            Syntax::Labeled { label, stmt } => {
                self.define_label(label);
                self.statement(stmt, Some(label.name))
            }
            Syntax::For { .. } | Syntax::Range { .. } | Syntax::Select(_) => {
                self.breakable(id, label)
            }
            Syntax::Switch { init, .. } | Syntax::TypeSwitch { init, .. } => {
                self.with_init(init, pos, |this| this.breakable(id, label))
            }
            _ => self.plain_statement(id),
        };
        self.depth -= 1;
        terminates
    }

    /// Checks a statement that holds no other.
    #[inline(never)]
    fn plain_statement(&mut self, id: syntax::StmtId) -> bool {
        let file = self.file;
        let syntax::Stmt { kind, pos } = file[id];
        let (checked, at) = match kind {
            Syntax::Expr(expr) => (self.effect(expr).map(StmtKind::Expr), pos),
            Syntax::Send { channel, value, at } => (self.send(channel, value), at),
            Syntax::Update { op, target, value, at } => (self.update(op, target, value, at), at),
            Syntax::Assign { targets, values, defines: false, at } => {
                (Some(self.assignment(&file[targets], &file[values])), at)
            }
            Syntax::Assign { targets, values, at, .. } => {
                self.function.jumps.note_variable(pos);
                (Some(self.short_declaration(&file[targets], &file[values], at)), at)
            }
            Syntax::Decl(decls) => {
                file[decls].iter().for_each(|&decl| self.declaration(decl));
                return false;
            }
            Syntax::Go(call) => (self.postponed_call(call, "go").map(StmtKind::Go), pos),
            Syntax::Defer(call) => (self.postponed_call(call, "defer").map(StmtKind::Defer), pos),
            Syntax::Return(values) => (Some(self.return_statement(&file[values], pos)), pos),
            Syntax::Break(label) => (self.leave(label, false, pos).map(StmtKind::Break), pos),
            Syntax::Continue(label) => (self.leave(label, true, pos).map(StmtKind::Continue), pos),
            Syntax::Goto(label) => (Some(StmtKind::Goto(self.goto(label))), pos),
            Syntax::Fallthrough => (self.fallthrough(id, pos), pos),
            _ => (None, pos),
        };
        if let Some(checked) = checked {
            self.emit(checked, at);
        }
        match kind {
            Syntax::Expr(expr) => self.is_panic(expr),
            _ => matches!(kind, Syntax::Return(_) | Syntax::Goto(_) | Syntax::Fallthrough),
        }
    }

    fn declaration(&mut self, decl: Decl) {
        let Decl::Var(decl) = decl else { return self.local_declaration(decl) };
        let pos = self.file[decl.names][0].pos;
        self.function.jumps.note_variable(pos);
        let kind = self.local_variables(decl);
        self.emit(kind, pos);
    }

    /// Runs `check` in the scope of an `if` or `switch`, in a block with its init statement.
    #[inline]
    fn with_init(
        &mut self,
        init: Option<syntax::StmtId>,
        pos: Pos,
        check: impl FnOnce(&mut Self) -> bool,
    ) -> bool {
        let Some(init) = init else { return check(self) };
        let (list, terminates) = self.in_block(|this| {
            this.gather(|this| {
                let first = this.header_statement(init);
                this.pending_stmts.extend(first);
                check(this)
            })
        });
        self.emit(StmtKind::Block(list), pos);
        terminates
    }

    /// Checks a statement in the header of another. No `goto` can skip the variables that it declares.
    pub(super) fn header_statement(&mut self, id: syntax::StmtId) -> Option<StmtId> {
        let outer = self.function.jumps.enter_block(Span::default());
        let (checked, _) = self.detached(id);
        self.function.jumps.leave_block(outer);
        checked
    }

    fn if_statement(
        &mut self,
        condition: syntax::ExprId,
        then: syntax::StmtId,
        otherwise: Option<syntax::StmtId>,
        pos: Pos,
    ) -> bool {
        let condition = self.condition(condition);
        let (then, then_terminates) = self.block(then);
        let (otherwise, else_terminates) = otherwise.map_or((None, false), |id| self.detached(id));
        if let Some(condition) = condition {
            self.emit(StmtKind::If(condition, then, otherwise), pos);
        }
        then_terminates && else_terminates
    }

    #[inline(never)]
    pub(super) fn condition(&mut self, id: syntax::ExprId) -> Option<ExprId> {
        let mut operand = self.value(id)?;
        if !self.is(operand.ty, Class::BOOLEAN) {
            return self.fail(
                operand.span,
                format!("a condition must be a boolean, and {} is not", self.describe(operand)),
            );
        }
        self.make_typed(&mut operand).map(|()| operand.expr)
    }

    /// Checks an expression that is evaluated for its effect.
    fn effect(&mut self, id: syntax::ExprId) -> Option<ExprId> {
        let span = self.span(id);
        let operand = match self.meaning(id)? {
            Meaning::Value(operand) => operand,
            meaning => self.single_value(meaning, span)?,
        };
        let has_effect =
            match (self.file[self.file.unparen(id)].kind, self.body.exprs[operand.expr].kind) {
                (SyntaxExpr::Call { .. }, ExprKind::Builtin(it, ..)) => builtin::has_effect(it),
                (SyntaxExpr::Call { .. }, kind) => matches!(kind, ExprKind::Call(..)),
                (kind, _) => matches!(kind, SyntaxExpr::Unary { op: UnaryOp::Receive, .. }),
            };
        if has_effect {
            return Some(operand.expr);
        }
        let hint = match self.body.exprs[operand.expr].kind {
            ExprKind::Builtin(Builtin::Append, ..) => {
                Some("`append` returns the longer slice; assign it")
            }
            ExprKind::Binary(tree::BinaryOp::Eq, ..) => Some("`=` assigns, and `==` compares"),
            ExprKind::Func(..) | ExprKind::Method(..) | ExprKind::Closure(_) => {
                Some("add `()` to call it")
            }
            _ => None,
        };
        self.error(span, format!("the value of {} is not used", self.quote(span))).hint =
            hint.map(String::from);
        None
    }

    fn postponed_call(&mut self, id: syntax::ExprId, keyword: &str) -> Option<ExprId> {
        if let SyntaxExpr::Call { .. } = self.file[id].kind {
            return self.effect(id);
        }
        self.discard(id);
        self.fail(self.span(id), format!("`{keyword}` needs a call, without parentheses around it"))
    }

    fn is_panic(&mut self, id: syntax::ExprId) -> bool {
        let SyntaxExpr::Call { callee, .. } = self.file[self.file.unparen(id)].kind else {
            return false;
        };
        let is_named_so =
            self.file.ident(self.file.unparen(callee)).is_some_and(|it| it.name == name!("panic"));
        is_named_so
            && matches!(self.lookup(name!("panic")), Some(Target::Entity(entity))
                if matches!(self.data(entity).kind, EntityKind::Builtin(_)))
    }

    fn send(&mut self, channel: syntax::ExprId, value: syntax::ExprId) -> Option<StmtKind> {
        let channel = self.value(channel);
        let wanted = match channel.and_then(|channel| self.core(channel.ty)) {
            Some(TypeKind::Chan(_, element)) => element,
            _ => Type::ANY,
        };
        let mut value = self.value_toward(value, wanted)?;
        let channel = channel?;
        let element = self.channel_element(channel, ChanDir::Send, "send to")?;
        self.assign(&mut value, element, "as the value to send")?;
        Some(StmtKind::Send(channel.expr, value.expr))
    }
}
