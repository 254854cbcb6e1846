//! Statements.

use gannet_base::Pos;

use super::{BRACE_HINT, Parser};
use crate::token::Token;
use crate::*;

/// Where a simple statement stands, which decides what else it may turn out to be.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// In a block, where it may be a label.
    Block,
    /// After `for`, where it may be a range clause, which takes the loop's body with it.
    For,
    /// Anywhere else.
    Other,
}

impl Parser<'_> {
    #[inline]
    fn add_stmt(&mut self, pos: Pos, kind: StmtKind) -> StmtId {
        self.file.stmts.push(Stmt { kind, pos })
    }

    pub(super) fn block(&mut self) -> StmtId {
        let open = self.pos();
        self.expect(Token::OpenBrace);
        let stmts = self.bracketed(Self::stmts);
        let close = self.pos();
        self.close_block(open);
        self.add_stmt(open, StmtKind::Block { stmts, close })
    }

    fn close_block(&mut self, open: Pos) {
        if !self.take(Token::CloseBrace) && !self.scanner.is_stopped {
            self.expected_token(Token::CloseBrace);
            if let Some(problem) = self.scanner.problems.last_mut() {
                problem.note(open, "the block opens here");
            }
        }
    }

    fn stmts(&mut self) -> List<StmtId> {
        use Token::{Case, CloseBrace, Default, End, Semicolon};
        self.list(|this| {
            while !matches!(this.token(), CloseBrace | Case | Default | End) {
                if this.take(Semicolon) {
                    continue;
                }
                let start = this.scanner.start;
                let stmt = this.stmt();
                this.push(stmt);
                if !this.take(Semicolon) && this.token() != CloseBrace {
                    this.expected("the end of the statement");
                }
                if this.scanner.is_stopped {
                    this.skip_stmt(start);
                }
            }
        })
    }

    /// Resumes after the broken statement, field or line of a group at `start`, if its indentation shows where it ends.
    #[cold]
    pub(super) fn skip_stmt(&mut self, start: usize) {
        let before = self.scanner.text[..start].trim_end_matches([' ', '\t']);
        let own = start - before.len();
        if own == 0 || !before.ends_with('\n') {
            return;
        }
        self.recover(start, |indent, line| {
            let continues = ["}", ")", "]", "{", "else", "case ", "default:"];
            let is_continuation = continues.iter().any(|it| line.starts_with(it));
            (indent < own || indent == own && !is_continuation).then_some(indent == own)
        });
    }

    fn stmt(&mut self) -> StmtId {
        let pos = self.pos();
        let kind = self.nested(|this| match this.token() {
            Token::Const | Token::Var | Token::Type => {
                StmtKind::Decl(this.list(Self::general_decl))
            }
            Token::If => this.if_chain(),
            Token::For => this.for_stmt(),
            Token::Switch => this.switch_stmt(),
            Token::OpenBrace => {
                let block = this.block();
                this.file[block].kind
            }
            Token::Semicolon | Token::CloseBrace => StmtKind::Empty,
            Token::Func | Token::Map | Token::Chan | Token::Struct | Token::Interface => {
                this.simple(Position::Block)
            }
            token if token.is_keyword() => this.keyword_stmt(token),
            _ => this.simple(Position::Block),
        });
        self.add_stmt(pos, kind)
    }

    fn keyword_stmt(&mut self, keyword: Token) -> StmtKind {
        let span = self.token_span();
        self.advance();
        match keyword {
            Token::Return if matches!(self.token(), Token::Semicolon | Token::CloseBrace) => {
                StmtKind::Return(List::EMPTY)
            }
            Token::Return => StmtKind::Return(self.exprs()),
            Token::Break => StmtKind::Break(self.optional_label()),
            Token::Continue => StmtKind::Continue(self.optional_label()),
            Token::Goto => StmtKind::Goto(self.ident()),
            Token::Fallthrough => StmtKind::Fallthrough,
            Token::Go => StmtKind::Go(self.expr()),
            Token::Defer => StmtKind::Defer(self.expr()),
            Token::Select => StmtKind::Select(self.clauses(true)),
            _ => {
                let hint = "`else` must be on the same line as the `}` before it";
                let message = format!("a statement cannot start with `{}`", keyword.text());
                self.fail(span, &message, (keyword == Token::Else).then_some(hint));
                StmtKind::Empty
            }
        }
    }

    fn optional_label(&mut self) -> Option<Ident> {
        (self.token() == Token::Name).then(|| self.ident())
    }

    fn simple_stmt(&mut self) -> StmtId {
        let (pos, kind) = (self.pos(), self.simple(Position::Other));
        self.add_stmt(pos, kind)
    }

    fn simple(&mut self, position: Position) -> StmtKind {
        let target = self.expr();
        let (at, token) = (self.pos(), self.token());
        match token {
            Token::Comma | Token::Assign | Token::Define => self.assignment(target, position),
            Token::Update(op) => {
                self.advance();
                StmtKind::Update { op, target, value: Some(self.expr()), at }
            }
            Token::Increment | Token::Decrement => {
                self.advance();
                let op = if token == Token::Increment { BinaryOp::Add } else { BinaryOp::Sub };
                StmtKind::Update { op, target, value: None, at }
            }
            Token::Arrow => {
                self.advance();
                StmtKind::Send { channel: target, value: self.expr(), at }
            }
            _ => match self.file.ident(target) {
                Some(label) if position == Position::Block && self.take(Token::Colon) => {
                    if matches!(self.token(), Token::Case | Token::Default) {
                        self.fail(
                            label,
                            "a label needs a statement after it",
                            Some("`;` is a statement"),
                        );
                    }
                    StmtKind::Labeled { label, stmt: self.stmt() }
                }
                _ => StmtKind::Expr(target),
            },
        }
    }

    fn assignment(&mut self, first: ExprId, position: Position) -> StmtKind {
        let targets = self.exprs_after(first);
        let at = self.pos();
        let defines = self.take(Token::Define);
        if !defines && !self.take(Token::Assign) {
            self.expected("`=` or `:=`");
        }
        if position == Position::For && self.take(Token::Range) {
            return self.range(targets, defines);
        }
        StmtKind::Assign { targets, values: self.exprs(), defines, at }
    }

    fn range(&mut self, targets: List<ExprId>, defines: bool) -> StmtKind {
        StmtKind::Range { targets, defines, subject: self.expr(), body: self.block() }
    }

    /// Reads the keyword of an `if`, `for` or `switch`, and then the rest with `read`.
    fn with_header(&mut self, read: impl FnOnce(&mut Self) -> StmtKind) -> StmtKind {
        self.advance();
        self.in_header = true;
        let kind = read(self);
        self.in_header = false;
        kind
    }

    /// Reads `init; last` or `last`, where either may be absent.
    fn init_and_last(&mut self) -> (Option<StmtId>, Option<StmtId>) {
        let is_absent = matches!(self.token(), Token::Semicolon | Token::OpenBrace);
        let first = (!is_absent).then(|| self.simple_stmt());
        let (separator, is_newline) = (self.token_span(), self.is_at_line_end());
        if !self.take(Token::Semicolon) {
            return (None, first);
        }
        if self.token() != Token::OpenBrace {
            return (first, Some(self.simple_stmt()));
        }
        let is_lone_expr = first.is_some_and(|it| {
            matches!(self.file[it].kind, StmtKind::Expr(expr)
                if matches!(self.file[expr].kind, ExprKind::Name(_) | ExprKind::Binary { .. }))
        });
        if is_newline && is_lone_expr {
            self.fail(separator, "expected `{`, found the end of the line", Some(BRACE_HINT));
        }
        (first, None)
    }

    fn condition(&mut self, stmt: StmtId) -> ExprId {
        let Stmt { kind, pos } = self.file[stmt];
        let hint = match kind {
            StmtKind::Expr(expr) => return expr,
            StmtKind::Assign { defines: false, .. } => Some("values are compared with `==`"),
            _ => None,
        };
        self.fail(pos, "expected an expression, found a statement", hint);
        self.expr_from(pos, ExprKind::Bad)
    }

    /// Reads an `if` with all its `else if`s, without recursion.
    fn if_chain(&mut self) -> StmtKind {
        let outer_depth = self.depth;
        let mut arms = smallvec::SmallVec::<[Stmt; 4]>::new();
        let mut rest = loop {
            let pos = self.pos();
            arms.push(Stmt { pos, kind: self.with_header(Self::if_arm) });
            if !self.take(Token::Else) {
                break None;
            }
            match self.token() {
                Token::If => self.depth += 1,
                Token::OpenBrace => break Some(self.block()),
                _ => {
                    self.expected("`if` or `{` after `else`");
                    break None;
                }
            }
        };
        self.depth = outer_depth;
        while let Some(Stmt { mut kind, pos }) = arms.pop() {
            if let StmtKind::If { otherwise, .. } = &mut kind {
                *otherwise = rest;
            }
            if arms.is_empty() {
                return kind;
            }
            rest = Some(self.add_stmt(pos, kind));
        }
        StmtKind::Empty
    }

    fn if_arm(&mut self) -> StmtKind {
        let (init, last) = self.init_and_last();
        let condition = match last {
            Some(last) => self.condition(last),
            None => self.expected("a condition"),
        };
        StmtKind::If { init, condition, then: self.block(), otherwise: None }
    }

    fn for_stmt(&mut self) -> StmtKind {
        self.with_header(|this| {
            if this.take(Token::Range) {
                return this.range(List::EMPTY, false);
            }
            let mut first = None;
            if !matches!(this.token(), Token::Semicolon | Token::OpenBrace) {
                let (pos, kind) = (this.pos(), this.simple(Position::For));
                if matches!(kind, StmtKind::Range { .. }) {
                    return kind;
                }
                first = Some(this.add_stmt(pos, kind));
            }
            let (mut init, mut test, mut post) = (None, first, None);
            if this.take(Token::Semicolon) {
                init = first;
                test = (this.token() != Token::Semicolon).then(|| this.simple_stmt());
                this.expect(Token::Semicolon);
                post = (this.token() != Token::OpenBrace).then(|| this.simple_stmt());
            }
            let condition = test.map(|test| this.condition(test));
            if let Some(post) = post
                && let StmtKind::Assign { defines: true, at, .. } = this.file[post].kind
            {
                this.fail(at, "the last part of a `for` clause cannot declare variables", None);
            }
            StmtKind::For { init, condition, post, body: this.block() }
        })
    }

    fn switch_stmt(&mut self) -> StmtKind {
        self.with_header(|this| {
            let (init, last) = this.init_and_last();
            if let Some((binding, subject)) = last.and_then(|last| this.type_guard(last)) {
                return StmtKind::TypeSwitch {
                    init,
                    binding,
                    subject,
                    clauses: this.clauses(false),
                };
            }
            let tag = last.map(|last| this.condition(last));
            StmtKind::Switch { init, tag, clauses: this.clauses(false) }
        })
    }

    /// The parts of `binding := subject.(type)`, if `stmt` is that.
    fn type_guard(&self, stmt: StmtId) -> Option<(Option<ExprId>, ExprId)> {
        let file = &self.file;
        let (binding, guard) = match file[stmt].kind {
            StmtKind::Expr(guard) => (None, guard),
            StmtKind::Assign { targets, values, defines: true, .. } => {
                let (&[target], &[guard]) = (&file[targets], &file[values]) else { return None };
                (Some(file.ident(target).map(|_| target)?), guard)
            }
            _ => return None,
        };
        match file[guard].kind {
            ExprKind::Assert { base, ty: None, .. } => Some((binding, base)),
            _ => None,
        }
    }

    fn clauses(&mut self, is_select: bool) -> List<Clause> {
        let open = self.pos();
        self.expect(Token::OpenBrace);
        self.in_header = false;
        let clauses = self.list(|this| {
            while !matches!(this.token(), Token::CloseBrace | Token::End) {
                let clause = this.clause(is_select);
                this.push(clause);
            }
        });
        self.close_block(open);
        clauses
    }

    fn clause(&mut self, is_select: bool) -> Clause {
        let (pos, mut cases, mut communication) = (self.pos(), List::EMPTY, None);
        if self.take(Token::Case) {
            if is_select {
                communication = Some(self.simple_stmt());
            } else {
                cases = self.exprs();
            }
        } else if !self.take(Token::Default) {
            self.expected("`case`, `default` or `}`");
        }
        self.expect(Token::Colon);
        Clause { pos, cases, communication, body: self.stmts(), end: self.pos() }
    }
}
