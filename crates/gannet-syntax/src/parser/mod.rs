//! A recursive-descent parser with one token of lookahead and no backtracking.
//!
//! It accepts a little more than the grammar where the checker can give a better message. After a
//! mistake it skips to the next statement or declaration, which it finds by indentation: brackets
//! are the very thing that a broken file gets wrong.

mod decl;
mod expr;
mod stmt;
mod types;

use std::cell::RefCell;

use gannet_base::{LineDirective, Pos, Problem, Source, Span};
use gannet_target::Release;

use crate::scanner::{Scanner, WordCache};
use crate::token::Token;
use crate::tree::{Pooled, Pools};
use crate::{Expr, ExprId, ExprKind, File, Ident, List, Options, directive, encoding};

/// How deeply expressions, types and statements may nest.
pub const MAX_NESTING: u32 = 10_000;
/// How many operators or `else if`s one chain may have. Its links share a budget with nesting.
pub const MAX_CHAIN: u32 = 100_000;
/// One level of nesting, in links of a chain.
const LEVEL: u32 = MAX_CHAIN / MAX_NESTING;
/// After this many mistakes, the rest of a file is skipped.
const MAX_PROBLEMS: usize = 100;

thread_local! {
    static WORDS: RefCell<WordCache> = RefCell::default();
}

pub(crate) fn parse(
    release: Release,
    source: &Source,
    options: Options,
) -> (File, Vec<LineDirective>) {
    let (text, encoding_problem) = encoding::valid_prefix(source);
    WORDS.with_borrow_mut(|words| {
        let scanner = Scanner::new(release, source, text, words, options.keep_comments);
        let (file, pending) = Default::default();
        let mut parser = Parser { scanner, file, pending, depth: 0, peak: 0, in_header: false };
        if !options.header_only {
            parser.file.exprs.as_mut_vec().reserve(text.len() / 12);
            parser.file.stmts.as_mut_vec().reserve(text.len() / 64);
        }
        parser.source_file(options.header_only);
        let Parser { scanner, mut file, .. } = parser;
        let saw_it_all = !options.header_only || scanner.end >= text.len();
        let mistakes = match encoding_problem {
            Some(problem) if saw_it_all => vec![problem],
            _ if scanner.problems.is_empty() => Vec::new(),
            _ => encoding::lone_carriage_returns(source).map_or(scanner.problems, |it| vec![it]),
        };
        file.is_broken = !mistakes.is_empty();
        file.problems.extend(mistakes);
        file.comments = scanner.comments;
        file.directives = scanner.directives;
        let mut header = file.directives.iter().take_while(|it| it.span.start < file.package_pos);
        let constraint = header.find(|it| it.verb.as_str() == "build");
        file.language = constraint.and_then(|it| directive::oldest_language(&it.arguments));
        (file, scanner.line_directives)
    })
}

struct Parser<'a> {
    scanner: Scanner<'a>,
    file: File,
    /// The elements of the lists being read, innermost last.
    pending: Pools,
    /// How far down the tree the node being read is, in links.
    depth: u32,
    /// The greatest depth in the chain being read.
    peak: u32,
    /// A `{` opens the block of an `if`, `for` or `switch`, not a composite literal.
    in_header: bool,
}

impl Parser<'_> {
    #[inline]
    fn token(&self) -> Token {
        self.scanner.token
    }

    #[inline]
    fn pos(&self) -> Pos {
        self.scanner.pos(self.scanner.start)
    }

    fn token_span(&self) -> Span {
        self.scanner.span(self.scanner.start, self.scanner.end)
    }

    /// The space between the previous token and this one.
    fn lead(&self) -> Span {
        self.scanner.span(self.scanner.previous_end, self.scanner.start)
    }

    #[inline]
    fn advance(&mut self) {
        self.scanner.advance();
    }

    #[inline]
    fn take(&mut self, token: Token) -> bool {
        let found = self.token() == token;
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    fn expect(&mut self, token: Token) {
        if !self.take(token) {
            self.expected_token(token);
        }
    }

    #[inline]
    fn ident(&mut self) -> Ident {
        let ident = Ident { name: self.scanner.name, pos: self.pos() };
        if !self.take(Token::Name) {
            self.expected("a name");
        }
        ident
    }

    /// Adds an expression that runs from `start` to the end of the previous token.
    #[inline]
    fn expr_from(&mut self, start: Pos, kind: ExprKind) -> ExprId {
        let span = Span { start, end: self.scanner.pos(self.scanner.previous_end) };
        self.file.exprs.push(Expr { kind, span })
    }

    /// Adds the name that was just read.
    #[inline]
    fn name_expr(&mut self, ident: Ident) -> ExprId {
        self.expr_from(ident.pos, ExprKind::Name(ident.name))
    }

    #[inline]
    fn start_of(&self, id: ExprId) -> Pos {
        self.file[id].span.start
    }

    #[inline]
    fn push<T: Pooled>(&mut self, element: T) {
        T::pool(&mut self.pending).push(element);
    }

    /// The list of the elements that `read` pushes.
    #[inline]
    fn list<T: Pooled>(&mut self, read: impl FnOnce(&mut Self)) -> List<T> {
        let mark = T::pool(&mut self.pending).len();
        read(self);
        let (pending, pool) = (T::pool(&mut self.pending), T::pool(&mut self.file.lists));
        let list = List::new(pool.len(), pending.len() - mark);
        pool.extend(pending.drain(mark..));
        list
    }

    /// Reads items separated by commas or semicolons, and then `close`.
    #[inline]
    fn separated(&mut self, separator: Token, close: Token, mut item: impl FnMut(&mut Self)) {
        let in_header = std::mem::replace(&mut self.in_header, false);
        while self.token() != close && self.token() != Token::End {
            let start = self.scanner.start;
            item(self);
            if !self.take(separator) && self.token() != close {
                self.expected_separator(separator, close);
            }
            if self.scanner.is_stopped && separator == Token::Semicolon {
                self.skip_stmt(start);
            }
        }
        self.in_header = in_header;
        self.expect(close);
    }

    /// Reads something in brackets, where a `{` is unambiguous.
    #[inline]
    fn bracketed<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let in_header = std::mem::replace(&mut self.in_header, false);
        let result = read(self);
        self.in_header = in_header;
        result
    }

    /// Reads something one level further down the tree.
    #[inline]
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        self.depth += LEVEL;
        self.reach(self.depth);
        let result = read(self);
        self.depth -= LEVEL;
        result
    }

    /// Reads a chain, in which each link pushes what came before it further down the tree.
    #[inline]
    fn chain(&mut self, read: impl FnOnce(&mut Self) -> ExprId) -> ExprId {
        let outer_peak = std::mem::replace(&mut self.peak, self.depth);
        let result = read(self);
        self.peak = self.peak.max(outer_peak);
        result
    }

    #[inline]
    fn reach(&mut self, depth: u32) {
        self.peak = self.peak.max(depth);
        if depth > MAX_CHAIN {
            self.too_deep();
        }
    }

    #[cold]
    fn too_deep(&mut self) {
        let message = format!(
            "the code is nested too deeply: the limit is {MAX_NESTING} levels, or {MAX_CHAIN} links in a chain"
        );
        self.scanner.stop(self.token_span(), message, Some("move a part into its own declaration"));
        self.scanner.start = self.scanner.text.len();
    }

    /// Reports a mistake that leaves the tree fit to check.
    #[cold]
    fn complain(&mut self, span: impl Into<Span>, message: &str) {
        if !self.scanner.is_stopped {
            self.file.problems.push(Problem::new(span, message));
        }
    }

    /// Reports a mistake, and gives up on the statement or declaration.
    #[cold]
    fn fail(&mut self, span: impl Into<Span>, message: &str, hint: Option<&str>) {
        self.scanner.stop(span.into(), format!("syntax error: {message}"), hint);
    }

    #[cold]
    fn expected(&mut self, what: &str) -> ExprId {
        self.expected_with_hint(what, None);
        self.expr_from(self.pos(), ExprKind::Bad)
    }

    #[cold]
    fn expected_token(&mut self, token: Token) {
        let hint = (token == Token::OpenBrace && self.is_at_line_end()).then_some(BRACE_HINT);
        self.expected_with_hint(&format!("`{}`", token.text()), hint);
    }

    #[cold]
    fn expected_separator(&mut self, separator: Token, close: Token) {
        let close = close.text();
        if separator == Token::Comma {
            let hint = "in a list of several lines, the last item needs a comma too";
            let hint = self.is_at_line_end().then_some(hint);
            self.expected_with_hint(&format!("`,` or `{close}`"), hint);
        } else {
            self.expected_with_hint(&format!("a new line or `{close}`"), None);
        }
    }

    #[cold]
    fn expected_with_hint(&mut self, what: &str, hint: Option<&str>) {
        if self.scanner.is_stopped {
            return;
        }
        let Scanner { text, start, end, token, .. } = self.scanner;
        let found = match token {
            _ if start == text.len() => "the end of the file".into(),
            _ if self.is_at_line_end() => "the end of the line".into(),
            Token::Literal(_) if end - start > 30 || text[start..end].contains('\n') => {
                "a literal".into()
            }
            _ if token.is_keyword() => format!("the keyword `{}`", token.text()),
            _ => format!("`{}`", &text[start..end]),
        };
        // The end of the file is shown on its last line, not on the empty one after that.
        let is_past_last_line = start == text.len() && text.ends_with('\n');
        let span = self.scanner.span(start - usize::from(is_past_last_line), end);
        self.fail(span, &format!("expected {what}, found {found}"), hint);
    }

    fn is_at_line_end(&self) -> bool {
        self.token() == Token::Semicolon
            && !self.scanner.text[self.scanner.start..].starts_with(';')
    }

    /// After a mistake, resumes at the first later line for which `choose` gives true. Gives up at
    /// one for which it gives false. `choose` gets the line's indentation and its text.
    #[cold]
    fn recover(&mut self, after: usize, choose: impl Fn(usize, &str) -> Option<bool>) {
        let text = self.scanner.text;
        if self.scanner.problems.len() >= MAX_PROBLEMS {
            return;
        }
        // The token that was not expected may itself start the next statement.
        let from = text[..self.scanner.start].trim_end_matches([' ', '\t']).len().max(after + 1);
        // The comments before a line are scanned too, since they may be directives.
        let mut gap = None;
        for newline in memchr::memchr_iter(b'\n', &text.as_bytes()[from - 1..]) {
            let line = &text[from + newline..];
            let words = line.trim_start_matches([' ', '\t']);
            let start = *gap.get_or_insert(from + newline);
            if words.starts_with(['\r', '\n']) || words.starts_with("//") {
                continue;
            }
            gap = None;
            match choose(line.len() - words.len(), words) {
                Some(true) => return self.resume(start),
                Some(false) => return,
                None => {}
            }
        }
    }

    fn resume(&mut self, offset: usize) {
        self.in_header = false;
        self.peak = self.depth;
        self.scanner.resume(offset);
    }
}

const BRACE_HINT: &str = "the `{` must be on the same line as what it belongs to";
