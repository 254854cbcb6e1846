//! Files and declarations.

use gannet_base::{Name, Span, name};

use super::{BRACE_HINT, Parser};
use crate::token::Token;
use crate::*;

impl Parser<'_> {
    pub(super) fn source_file(&mut self, header_only: bool) {
        self.advance();
        self.file.package_pos = self.pos();
        if !self.take(Token::Package) {
            let hint = "a Go file starts with a line such as `package main`";
            return self.expected_with_hint("the package clause", Some(hint));
        }
        let name = self.ident();
        self.file.package = (!self.scanner.is_stopped).then_some(name);
        self.end_declaration();
        while self.token() == Token::Import {
            self.group(Self::import);
            self.end_declaration();
        }
        if header_only {
            return;
        }
        let mut start = 0;
        loop {
            while self.token() != Token::End {
                start = self.scanner.start;
                self.top_level_decl();
            }
            if self.scanner.is_stopped {
                self.recover(start, |indent, line| {
                    let keywords = ["func ", "type ", "var ", "const "];
                    (indent == 0 && keywords.iter().any(|it| line.starts_with(it))).then_some(true)
                });
            }
            if self.token() == Token::End {
                break;
            }
        }
        self.file.decls = std::mem::take(tree::Pooled::pool(&mut self.pending));
    }

    fn top_level_decl(&mut self) {
        match self.token() {
            Token::Func => self.func_decl(),
            Token::Const | Token::Var | Token::Type => self.general_decl(),
            Token::Import => {
                self.fail(self.token_span(), "imports must come before other declarations", None);
            }
            token => {
                let hint = match token {
                    Token::OpenBrace => BRACE_HINT,
                    Token::CloseBrace => "there may be one `}` too many above",
                    _ => "outside a function, a line starts with `func`, `var`, `const` or `type`",
                };
                self.expected_with_hint("a declaration", Some(hint));
            }
        }
        self.end_declaration();
    }

    fn end_declaration(&mut self) {
        if !self.take(Token::Semicolon) && self.token() != Token::End {
            self.expected("the end of the declaration");
        }
    }

    /// Reads a keyword, then one line or a parenthesized group. `line` gets the space before each.
    fn group(&mut self, mut line: impl FnMut(&mut Self, Span)) {
        let lead = self.lead();
        self.advance();
        if self.take(Token::OpenParen) {
            self.separated(Token::Semicolon, Token::CloseParen, |this| line(this, this.lead()));
        } else {
            line(self, lead);
        }
    }

    fn import(&mut self, lead: Span) {
        let pos = self.pos();
        let name = match self.token() {
            Token::Name => Some(self.ident()),
            _ => self.take(Token::Dot).then(|| Ident { name: name!("."), pos }),
        };
        if self.token() != Token::Literal(LiteralKind::String) {
            return self.expected_with_hint("an import path in quotes", None);
        }
        let literal = &self.scanner.text.as_bytes()[self.scanner.start..self.scanner.end];
        let path = Name::new(&String::from_utf8_lossy(&string_value(literal)));
        self.file.imports.push(Import { name, path, span: self.token_span(), lead });
        self.advance();
    }

    /// Reads a `const`, `var` or `type` declaration, and pushes its lines.
    pub(super) fn general_decl(&mut self) {
        match self.token() {
            Token::Const => {
                let mut previous = None;
                self.group(|this, _| previous = Some(this.const_decl(previous)));
            }
            Token::Var => self.group(Self::var_decl),
            _ => self.group(|this, _| this.type_decl()),
        }
    }

    fn names(&mut self) -> List<Ident> {
        self.list(|this| {
            loop {
                let name = this.ident();
                this.push(name);
                if !this.take(Token::Comma) {
                    break;
                }
            }
        })
    }

    fn initializers(&mut self) -> List<ExprId> {
        if self.token() == Token::Define {
            self.expected_with_hint("`=`", Some("`:=` is not used after `var` or `const`"));
        }
        if self.take(Token::Assign) { self.exprs() } else { List::EMPTY }
    }

    fn const_decl(&mut self, previous: Option<ConstDecl>) -> ConstDecl {
        let names = self.names();
        let ty = self.token().starts_type().then(|| self.ty());
        let values = self.initializers();
        let iota = previous.map_or(0, |previous| previous.iota + 1);
        let decl = match previous {
            Some(previous) if ty.is_none() && values.is_empty() => {
                ConstDecl { names, iota, is_repeat: true, ..previous }
            }
            _ => ConstDecl { names, ty, values, iota, is_repeat: false },
        };
        self.push(Decl::Const(decl));
        decl
    }

    fn var_decl(&mut self, lead: Span) {
        let names = self.names();
        let ty = (!matches!(self.token(), Token::Assign | Token::Define)).then(|| self.ty());
        let values = self.initializers();
        self.push(Decl::Var(VarDecl { names, ty, values, lead }));
    }

    fn type_decl(&mut self) {
        let name = self.ident();
        let open = self.pos();
        let mut type_params = List::EMPTY;
        if self.take(Token::OpenBracket) {
            let array = match self.token() {
                Token::Name => match self.bracketed(Self::type_params_or_length) {
                    Ok(params) => {
                        type_params = params;
                        None
                    }
                    Err(len) => Some(self.array_of(open, Some(len))),
                },
                _ => Some(self.array_or_slice(open)),
            };
            if let Some(ty) = array {
                return self.push(Decl::Type(TypeDecl { name, type_params, is_alias: false, ty }));
            }
        }
        let is_alias = self.take(Token::Assign);
        let ty = self.ty();
        self.push(Decl::Type(TypeDecl { name, type_params, is_alias, ty }));
    }

    /// Reads what follows `type T [` when it starts with a name. `P *C` and `P (C)` could be either
    /// thing, and are a length unless a comma follows or a part of them can only be a type.
    fn type_params_or_length(&mut self) -> Result<List<Field>, ExprId> {
        let name = self.ident();
        let token = self.token();
        let is_ambiguous = matches!(token, Token::STAR | Token::OpenParen);
        if !is_ambiguous && (token.starts_type() || matches!(token, Token::Comma | Token::Tilde)) {
            let ty = (token != Token::Comma).then(|| self.constraint());
            return Ok(self.parameters(Token::CloseBracket, Some((Some(name), ty))));
        }
        let first = self.name_expr(name);
        let expr = self.expr_after(first);
        let is_constraint = self.token() == Token::Comma || self.can_only_be_type(expr);
        if is_ambiguous && is_constraint && self.remove_leading_name(expr, first) {
            return Ok(self.parameters(Token::CloseBracket, Some((Some(name), Some(expr)))));
        }
        Err(expr)
    }

    fn can_only_be_type(&self, id: ExprId) -> bool {
        use ExprKind::*;
        match self.file[id].kind {
            Unary { op: UnaryOp::Tilde, .. } => true,
            Unary { operand, .. } | Paren(operand) => self.can_only_be_type(operand),
            Binary { left, right, .. } => {
                self.can_only_be_type(right) || self.can_only_be_type(left)
            }
            Call { callee, args, .. } => {
                let is_name = self.file.ident(callee).is_some();
                is_name && matches!(self.file[args], [arg] if self.can_only_be_type(arg))
            }
            ArrayType { .. } | SliceType(_) | MapType { .. } | ChanType { .. } => true,
            FuncType(_) | StructType(_) | InterfaceType(_) => true,
            _ => false,
        }
    }

    /// Turns `name * C | D` into `*C | D`, and `name(C) | D` into `(C) | D`.
    fn remove_leading_name(&mut self, id: ExprId, name: ExprId) -> bool {
        let (kind, start) = match self.file[id].kind {
            ExprKind::Binary { op: BinaryOp::Mul, left, right, at } if left == name => {
                (ExprKind::Unary { op: UnaryOp::Star, operand: right }, at)
            }
            ExprKind::Call { callee, args, spreads: false, open }
                if callee == name && args.len() == 1 =>
            {
                (ExprKind::Paren(self.file[args][0]), open)
            }
            kind @ ExprKind::Binary { op: BinaryOp::Or, left, .. } => {
                if !self.remove_leading_name(left, name) {
                    return false;
                }
                (kind, self.start_of(left))
            }
            _ => return false,
        };
        let expr = &mut self.file.exprs[id];
        (expr.kind, expr.span.start) = (kind, start);
        true
    }

    fn func_decl(&mut self) {
        let lead = self.lead();
        self.advance();
        let mut receiver = None;
        let open = self.pos();
        if self.take(Token::OpenParen) {
            let receivers = self.parameters(Token::CloseParen, None);
            if receivers.len() != 1 {
                self.complain(open, "a method must have exactly one receiver");
            }
            receiver = self.file[receivers].first().copied();
        }
        let name = self.ident();
        let mut type_params = List::EMPTY;
        if receiver.is_some() && self.scanner.release < gannet_target::Release::Go1_27 {
            self.reject_type_params("a method");
        } else if self.take(Token::OpenBracket) {
            if self.token() == Token::CloseBracket {
                self.expected("a type parameter");
            }
            type_params = self.parameters(Token::CloseBracket, None);
        }
        let signature = self.signature();
        let body = (self.token() == Token::OpenBrace).then(|| self.block());
        self.push(Decl::Func(FuncDecl { lead, receiver, name, type_params, signature, body }));
    }
}
