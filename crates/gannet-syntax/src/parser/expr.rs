//! Expressions.

use gannet_base::Pos;

use super::{LEVEL, Parser};
use crate::token::Token;
use crate::*;

impl Parser<'_> {
    pub(super) fn expr(&mut self) -> ExprId {
        self.nested(|this| this.binary(0))
    }

    /// Reads the rest of an expression whose first operand is `first`.
    pub(super) fn expr_after(&mut self, first: ExprId) -> ExprId {
        self.chain(|this| {
            let left = this.suffixes(first);
            this.operators_after(left, 0)
        })
    }

    pub(super) fn exprs(&mut self) -> List<ExprId> {
        let first = self.expr();
        self.exprs_after(first)
    }

    pub(super) fn exprs_after(&mut self, first: ExprId) -> List<ExprId> {
        self.list(|this| {
            this.push(first);
            while this.take(Token::Comma) {
                let next = this.expr();
                this.push(next);
            }
        })
    }

    /// Reads an expression whose operators all bind tighter than `floor`.
    fn binary(&mut self, floor: u8) -> ExprId {
        self.chain(|this| {
            let left = this.unary();
            this.operators_after(left, floor)
        })
    }

    #[inline]
    fn operators_after(&mut self, mut left: ExprId, floor: u8) -> ExprId {
        while let Token::Operator(op) = self.token()
            && op.precedence() > floor
        {
            let at = self.pos();
            self.advance();
            let right = self.binary(op.precedence());
            self.reach(self.peak + 1);
            left = self.expr_from(self.start_of(left), ExprKind::Binary { op, left, right, at });
        }
        left
    }

    fn unary(&mut self) -> ExprId {
        let op = match self.token() {
            Token::Operator(BinaryOp::Add) => UnaryOp::Plus,
            Token::Operator(BinaryOp::Sub) => UnaryOp::Negate,
            Token::Operator(BinaryOp::Xor) => UnaryOp::Complement,
            Token::Operator(BinaryOp::Mul) => UnaryOp::Star,
            Token::Operator(BinaryOp::And) => UnaryOp::Address,
            Token::Not => UnaryOp::Not,
            Token::Arrow => UnaryOp::Receive,
            Token::Tilde => UnaryOp::Tilde,
            _ => {
                let operand = self.operand();
                return self.suffixes(operand);
            }
        };
        let start = self.pos();
        self.advance();
        let operand = self.nested(Self::unary);
        if op == UnaryOp::Receive && matches!(self.file[operand].kind, ExprKind::ChanType { .. }) {
            self.give_arrow_to(operand, start);
            return operand;
        }
        self.expr_from(start, ExprKind::Unary { op, operand })
    }

    /// The arrow at `start` turned out to be part of the channel type `id`. Any arrow that the type
    /// had then belongs to its element, as in `<-chan <-chan T`.
    fn give_arrow_to(&mut self, id: ExprId, start: Pos) {
        let Expr { kind, span } = &mut self.file.exprs[id];
        let ExprKind::ChanType {
            direction: direction @ (Direction::Both | Direction::Send),
            element,
        } = kind
        else {
            let span = *span;
            return self.fail(span, "expected `chan` after `<-` in a channel type", None);
        };
        span.start = start;
        if std::mem::replace(direction, Direction::Receive) == Direction::Send {
            let element = *element;
            self.give_arrow_to(element, self.start_of(element));
        }
    }

    #[inline]
    pub(super) fn operand(&mut self) -> ExprId {
        let start = self.pos();
        let kind = match self.token() {
            Token::Name => ExprKind::Name(self.scanner.name),
            Token::Literal(kind) => ExprKind::Literal(kind),
            _ => return self.compound_operand(),
        };
        self.advance();
        self.expr_from(start, kind)
    }

    fn compound_operand(&mut self) -> ExprId {
        let start = self.pos();
        if self.take(Token::OpenParen) {
            let inner = self.bracketed(Self::expr);
            self.expect(Token::CloseParen);
            return self.expr_from(start, ExprKind::Paren(inner));
        }
        if !self.token().starts_type() {
            return self.expected("an expression");
        }
        let ty = self.ty();
        match self.file[ty].kind {
            ExprKind::FuncType(signature) if self.token() == Token::OpenBrace => {
                let body = self.block();
                self.expr_from(start, ExprKind::FuncLit { signature, body })
            }
            _ => ty,
        }
    }

    #[inline]
    fn suffixes(&mut self, mut base: ExprId) -> ExprId {
        loop {
            let open = self.pos();
            let kind = match self.token() {
                Token::Dot => self.selector_or_assertion(base, open),
                Token::OpenParen => self.call(base, open),
                Token::OpenBracket => self.index_or_slice(base, open),
                Token::OpenBrace if self.can_open_literal(base) => self.composite(Some(base)),
                _ => return base,
            };
            self.reach(self.peak + LEVEL);
            base = self.expr_from(self.start_of(base), kind);
        }
    }

    fn can_open_literal(&self, ty: ExprId) -> bool {
        use ExprKind::*;
        match self.file[ty].kind {
            Name(_) | Selector { .. } | Index { .. } => !self.in_header,
            ArrayType { .. } | SliceType(_) | MapType { .. } | StructType(_) => true,
            _ => false,
        }
    }

    fn selector_or_assertion(&mut self, base: ExprId, dot: Pos) -> ExprKind {
        self.advance();
        if !self.take(Token::OpenParen) {
            return ExprKind::Selector { base, name: self.ident(), dot };
        }
        let ty = (!self.take(Token::Type)).then(|| self.ty());
        self.expect(Token::CloseParen);
        ExprKind::Assert { base, ty, dot }
    }

    fn call(&mut self, callee: ExprId, open: Pos) -> ExprKind {
        self.advance();
        let mut spreads = false;
        let args = self.list(|this| {
            this.separated(Token::Comma, Token::CloseParen, |this| {
                if spreads {
                    this.expected_with_hint("`)`", Some("only the last argument can have `...`"));
                }
                let arg = this.expr();
                this.push(arg);
                spreads = this.take(Token::Ellipsis);
            });
        });
        ExprKind::Call { callee, args, spreads, open }
    }

    fn index_or_slice(&mut self, base: ExprId, open: Pos) -> ExprKind {
        self.advance();
        let low = (self.token() != Token::Colon).then(|| self.bracketed(Self::expr));
        if let Some(first) = low.filter(|_| self.token() != Token::Colon) {
            return ExprKind::Index { base, indices: self.indices_after(first), open };
        }
        self.advance();
        let high = self.optional_bound();
        let colon = self.pos();
        let mut max = None;
        if self.take(Token::Colon) {
            max = self.optional_bound();
            if high.is_none() || max.is_none() {
                self.complain(colon, "a slice with two colons needs its second and third index");
                self.expect(Token::CloseBracket);
                return ExprKind::Bad;
            }
        }
        self.expect(Token::CloseBracket);
        ExprKind::Slice { base, bounds: self.file.bounds.push([low, high, max]), open }
    }

    fn optional_bound(&mut self) -> Option<ExprId> {
        let is_absent = matches!(self.token(), Token::Colon | Token::CloseBracket);
        (!is_absent).then(|| self.bracketed(Self::expr))
    }

    /// Reads the rest of a list in square brackets.
    pub(super) fn indices_after(&mut self, first: ExprId) -> List<ExprId> {
        self.list(|this| {
            this.push(first);
            if !this.take(Token::Comma) {
                return this.expect(Token::CloseBracket);
            }
            this.separated(Token::Comma, Token::CloseBracket, |this| {
                let next = this.expr();
                this.push(next);
            });
        })
    }

    fn composite(&mut self, ty: Option<ExprId>) -> ExprKind {
        let open = self.pos();
        self.advance();
        let elements = self.list(|this| {
            this.separated(Token::Comma, Token::CloseBrace, |this| {
                let mut element = this.element();
                if this.take(Token::Colon) {
                    let pair = ExprKind::KeyValue { key: element, value: this.element() };
                    element = this.expr_from(this.start_of(element), pair);
                }
                this.push(element);
            });
        });
        ExprKind::Composite { ty, elements, open }
    }

    fn element(&mut self) -> ExprId {
        if self.token() != Token::OpenBrace {
            return self.expr();
        }
        let (start, literal) = (self.pos(), self.nested(|this| this.composite(None)));
        self.expr_from(start, literal)
    }
}
