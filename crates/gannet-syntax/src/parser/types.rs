//! Types, and lists of fields and parameters.

use gannet_base::Pos;

use super::Parser;
use crate::token::Token;
use crate::*;

/// One item of a parameter list. A lone name may yet turn out to be a type.
type Entry = (Option<Ident>, Option<ExprId>);

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> ExprId {
        if self.token() == Token::Name {
            let name = self.ident();
            return self.named_type(name);
        }
        self.nested(Self::type_literal)
    }

    fn type_literal(&mut self) -> ExprId {
        let (start, token) = (self.pos(), self.token());
        if !token.starts_type() {
            return self.expected("a type");
        }
        self.advance();
        let kind = match token {
            Token::OpenBracket => return self.array_or_slice(start),
            Token::STAR => ExprKind::Unary { op: UnaryOp::Star, operand: self.ty() },
            Token::Func => {
                self.reject_type_params("a function type or literal");
                ExprKind::FuncType(self.signature())
            }
            Token::Map => {
                self.expect(Token::OpenBracket);
                let key = self.ty();
                self.expect(Token::CloseBracket);
                ExprKind::MapType { key, value: self.ty() }
            }
            Token::Arrow => {
                self.expect(Token::Chan);
                ExprKind::ChanType { direction: Direction::Receive, element: self.ty() }
            }
            Token::Chan => {
                let direction =
                    if self.take(Token::Arrow) { Direction::Send } else { Direction::Both };
                ExprKind::ChanType { direction, element: self.ty() }
            }
            Token::Struct => ExprKind::StructType(self.members(Self::struct_fields)),
            Token::Interface => ExprKind::InterfaceType(self.members(Self::interface_element)),
            _ => {
                let inner = self.ty();
                self.expect(Token::CloseParen);
                ExprKind::Paren(inner)
            }
        };
        self.expr_from(start, kind)
    }

    /// Reads the rest of `T`, `p.T` or `p.T[A]`.
    fn named_type(&mut self, first: Ident) -> ExprId {
        self.named_type_with(first, |_| {})
    }

    /// Like `named_type`, and calls `after_argument` at the token that follows each type argument.
    #[inline]
    fn named_type_with(&mut self, first: Ident, after_argument: impl Fn(&mut Self)) -> ExprId {
        let mut base = self.name_expr(first);
        let dot = self.pos();
        if self.take(Token::Dot) {
            let name = self.ident();
            base = self.expr_from(first.pos, ExprKind::Selector { base, name, dot });
        }
        let open = self.pos();
        if !self.take(Token::OpenBracket) {
            return base;
        }
        if self.token() == Token::CloseBracket {
            return self.expected("a type argument");
        }
        let indices = self.list(|this| {
            this.separated(Token::Comma, Token::CloseBracket, |this| {
                let argument = this.nested(Self::ty);
                this.push(argument);
                after_argument(this);
            });
        });
        self.expr_from(first.pos, ExprKind::Index { base, indices, open })
    }

    /// Reads what follows the `[` at `open`.
    pub(super) fn array_or_slice(&mut self, open: Pos) -> ExprId {
        if self.take(Token::CloseBracket) {
            let element = self.ty();
            return self.expr_from(open, ExprKind::SliceType(element));
        }
        let len = (!self.take(Token::Ellipsis)).then(|| self.bracketed(Self::expr));
        self.array_of(open, len)
    }

    /// Reads what follows an array's length.
    pub(super) fn array_of(&mut self, open: Pos, len: Option<ExprId>) -> ExprId {
        self.expect(Token::CloseBracket);
        let element = self.ty();
        self.expr_from(open, ExprKind::ArrayType { len, element })
    }

    /// Reads the rest of `name [N]T`, or of the type `name[A]`. Returns the name only in the former.
    fn array_field_or_instance(&mut self, name: Ident) -> (Option<Ident>, ExprId) {
        let (base, open) = (self.name_expr(name), self.pos());
        self.advance();
        if matches!(self.token(), Token::CloseBracket | Token::Ellipsis) {
            return (Some(name), self.nested(|this| this.array_or_slice(open)));
        }
        let first = self.bracketed(Self::expr);
        let has_comma = self.token() == Token::Comma;
        let indices = self.indices_after(first);
        if !has_comma && self.token().starts_type() {
            let element = self.ty();
            let array = ExprKind::ArrayType { len: Some(first), element };
            return (Some(name), self.expr_from(open, array));
        }
        (None, self.expr_from(name.pos, ExprKind::Index { base, indices, open }))
    }

    fn members(&mut self, member: fn(&mut Self)) -> List<Field> {
        self.expect(Token::OpenBrace);
        self.list(|this| this.separated(Token::Semicolon, Token::CloseBrace, member))
    }

    fn struct_fields(&mut self) {
        let mut names = Vec::new();
        let ty = match self.token() {
            Token::Name => self.field_after_name(&mut names),
            Token::STAR => {
                let start = self.pos();
                self.advance();
                let name = self.ident();
                let operand = self.named_type(name);
                self.expr_from(start, ExprKind::Unary { op: UnaryOp::Star, operand })
            }
            _ => self.expected("a field name or an embedded type"),
        };
        let tag = (self.token() == Token::Literal(LiteralKind::String)).then(|| self.operand());
        if names.is_empty() {
            self.push(Field { name: None, ty, tag });
        }
        for name in names {
            self.push(Field { name: Some(name), ty, tag });
        }
    }

    fn field_after_name(&mut self, names: &mut Vec<Ident>) -> ExprId {
        let first = self.ident();
        match self.token() {
            Token::Dot | Token::Literal(_) | Token::Semicolon | Token::CloseBrace => {
                self.named_type(first)
            }
            Token::OpenBracket => {
                let (name, ty) = self.array_field_or_instance(first);
                names.extend(name);
                ty
            }
            _ => {
                names.push(first);
                while self.take(Token::Comma) {
                    names.push(self.ident());
                }
                self.ty()
            }
        }
    }

    fn interface_element(&mut self) {
        let first = (self.token() == Token::Name).then(|| self.ident());
        let (name, ty) = match first {
            Some(_) if self.token() == Token::OpenParen => {
                let (start, signature) = (self.pos(), self.signature());
                (first, self.expr_from(start, ExprKind::FuncType(signature)))
            }
            Some(first) => {
                let term = self.named_type_with(first, Self::reject_constraint_in_interface);
                (None, self.union_after(term))
            }
            None => (None, self.constraint()),
        };
        self.push(Field { name, ty, tag: None });
    }

    /// Where other methods can have type parameters, an interface's `M[P any]()` is a likely mistake.
    fn reject_constraint_in_interface(&mut self) {
        let is_constraint = self.token().starts_type() || self.token() == Token::Tilde;
        if is_constraint && self.scanner.release >= gannet_target::Release::Go1_27 {
            let hint = "give them to the interface itself";
            self.fail(
                self.token_span(),
                "an interface's method cannot have type parameters",
                Some(hint),
            );
        }
    }

    /// Reads `A | ~B | C`.
    pub(super) fn constraint(&mut self) -> ExprId {
        let first = self.term();
        self.union_after(first)
    }

    fn union_after(&mut self, mut left: ExprId) -> ExprId {
        let mut links = 0;
        while self.token() == Token::BAR {
            let at = self.pos();
            self.advance();
            links += super::LEVEL;
            self.reach(self.depth + links);
            let union = ExprKind::Binary { op: BinaryOp::Or, left, right: self.term(), at };
            left = self.expr_from(self.start_of(left), union);
        }
        left
    }

    fn term(&mut self) -> ExprId {
        let start = self.pos();
        if !self.take(Token::Tilde) {
            return self.ty();
        }
        let operand = self.ty();
        self.expr_from(start, ExprKind::Unary { op: UnaryOp::Tilde, operand })
    }

    pub(super) fn reject_type_params(&mut self, owner: &str) {
        if self.token() == Token::OpenBracket {
            self.fail(self.token_span(), &format!("{owner} cannot have type parameters"), None);
        }
    }

    pub(super) fn signature(&mut self) -> SignatureId {
        self.expect(Token::OpenParen);
        let params = self.parameters(Token::CloseParen, None);
        let results = if self.take(Token::OpenParen) {
            self.parameters(Token::CloseParen, None)
        } else if self.token().starts_type() {
            let ty = self.ty();
            self.list(|this| this.push(Field { name: None, ty, tag: None }))
        } else {
            List::EMPTY
        };
        self.file.signatures.push(Signature { params, results })
    }

    /// Reads parameters up to `close`; they are type parameters if that is `]`. The `first` may
    /// have been read already.
    pub(super) fn parameters(&mut self, close: Token, first: Option<Entry>) -> List<Field> {
        let are_types = close == Token::CloseBracket;
        let mut entries = smallvec::SmallVec::<[Entry; 8]>::from_iter(first);
        if first.is_some() && !self.take(Token::Comma) && self.token() != close {
            self.expected_separator(Token::Comma, close);
        }
        self.separated(Token::Comma, close, |this| entries.push(this.parameter(are_types)));
        let has_names =
            are_types || entries.iter().any(|entry| matches!(entry, (Some(_), Some(_))));
        if has_names {
            self.share_types(&mut entries, are_types);
        }
        self.list(|this| {
            for entry in entries {
                match entry {
                    (name, Some(ty)) => this.push(Field { name, ty, tag: None }),
                    (Some(name), None) => {
                        let expr = Expr { kind: ExprKind::Name(name.name), span: name.into() };
                        let ty = this.file.exprs.push(expr);
                        this.push(Field { name: None, ty, tag: None });
                    }
                    (None, None) => {}
                }
            }
        })
    }

    /// Gives each lone name the type of the parameter after it.
    fn share_types(&mut self, entries: &mut [Entry], are_types: bool) {
        let mut shared = None;
        let mut mistake = None;
        for (name, ty) in entries.iter_mut().rev() {
            shared = ty.or(shared);
            *ty = shared;
            match (*name, shared) {
                (None, Some(ty)) => mistake = Some((self.file[ty].span, "has no name")),
                (Some(name), None) if mistake.is_none() => {
                    let lack = if are_types {
                        "has no constraint"
                    } else {
                        "needs both a name and a type"
                    };
                    mistake = Some((name.into(), lack));
                }
                _ => {}
            }
        }
        match mistake {
            Some((span, lack)) if are_types => {
                self.fail(span, &format!("this type parameter {lack}"), None);
            }
            Some((span, lack)) => {
                let hint = "either all parameters have names, or none has";
                self.fail(span, &format!("this parameter {lack}"), Some(hint));
            }
            None => {}
        }
    }

    fn parameter(&mut self, is_type: bool) -> Entry {
        if self.token() != Token::Name {
            return (None, Some(self.parameter_type(is_type)));
        }
        let first = self.ident();
        let (name, ty) = match self.token() {
            Token::Dot => (None, self.named_type(first)),
            Token::OpenBracket => self.array_field_or_instance(first),
            Token::BAR if is_type => (None, self.name_expr(first)),
            Token::Ellipsis | Token::Tilde => (Some(first), self.parameter_type(is_type)),
            token if token.starts_type() => (Some(first), self.parameter_type(is_type)),
            _ => return (Some(first), None),
        };
        (name, Some(if is_type { self.union_after(ty) } else { ty }))
    }

    fn parameter_type(&mut self, is_constraint: bool) -> ExprId {
        let start = self.pos();
        if self.take(Token::Ellipsis) {
            let element = self.ty();
            return self.expr_from(start, ExprKind::Ellipsis(element));
        }
        if is_constraint { self.constraint() } else { self.ty() }
    }
}
