//! Turns text into tokens, one at a time, as the parser asks.
//!
//! A mistake stops the scanner: it yields [`Token::End`] until the parser finds a place to resume.
//! That unwinds the parser without a check after each step, and leaves no follow-on errors.

use gannet_base::{LineDirective, Name, Pos, Problem, Source, Span};
use gannet_target::Release;

use crate::literal::{scan_escape, scan_number};
use crate::token::Token;
use crate::unicode::{is_letter, is_letter_or_digit};
use crate::{BinaryOp, Directive, LiteralKind, directive, encoding};

const CACHE_BITS: u32 = 13;
const CACHED_LEN: usize = 16;

/// Recent short words, which spares most of them the lock of the process-wide interner.
pub(crate) struct WordCache(Box<[(u128, Name, Token)]>);

impl Default for WordCache {
    fn default() -> Self {
        Self(vec![(0, Name::new(""), Token::Name); 1 << CACHE_BITS].into())
    }
}

static IS_WORD_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 128u8 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

/// How many of these bytes, lowest first, are in [`IS_WORD_BYTE`]. All are tested at once, since the
/// end of a loop over them cannot be predicted.
#[inline]
fn word_length(window: u128) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    const TOPS: u64 = ONES << 7;
    let within = |bytes: u64, first: u8, last: u8| {
        let reaches = |least: u8| (bytes | TOPS) - ONES * u64::from(least);
        reaches(first) & !reaches(last + 1)
    };
    let others = |bytes: u64| {
        let letters = within(bytes | (ONES * 0x20), b'a', b'z');
        u128::from(
            (!(letters | within(bytes, b'0', b'9') | within(bytes, b'_', b'_')) | bytes) & TOPS,
        )
    };
    (others(window as u64) | others((window >> 64) as u64) << 64).trailing_zeros() as usize / 8
}

pub(crate) struct Scanner<'a> {
    pub text: &'a str,
    pub release: Release,
    path: Name,
    base: u32,
    words: &'a mut WordCache,
    keeps_comments: bool,
    pub token: Token,
    /// The spelling of the token, if it is a name.
    pub name: Name,
    /// The offset of the token.
    pub start: usize,
    /// The offset just past the token.
    pub end: usize,
    /// The offset just past the token before.
    pub previous_end: usize,
    /// A mistake was found, and scanning has not resumed.
    pub is_stopped: bool,
    pub problems: Vec<Problem>,
    pub directives: Vec<Directive>,
    pub line_directives: Vec<LineDirective>,
    pub comments: Vec<Span>,
}

impl<'a> Scanner<'a> {
    /// A scanner that stands before the first token of `text`, which is the start of `source`.
    pub fn new(
        release: Release,
        source: &Source,
        text: &'a str,
        words: &'a mut WordCache,
        comments: bool,
    ) -> Self {
        Self {
            text,
            release,
            path: source.path,
            base: source.base.0,
            words,
            keeps_comments: comments,
            token: Token::End,
            name: source.path,
            start: 0,
            end: 0,
            previous_end: 0,
            is_stopped: false,
            problems: Vec::new(),
            directives: Vec::new(),
            line_directives: Vec::new(),
            comments: Vec::new(),
        }
    }

    #[inline]
    pub fn pos(&self, offset: usize) -> Pos {
        Pos(self.base + offset as u32)
    }

    #[inline]
    pub fn span(&self, start: usize, end: usize) -> Span {
        Span { start: self.pos(start), end: self.pos(end) }
    }

    /// Records a mistake and stops, unless the scanner has stopped already.
    #[cold]
    pub fn stop(&mut self, span: Span, message: impl Into<String>, hint: Option<&str>) -> Token {
        if !std::mem::replace(&mut self.is_stopped, true) {
            let hint = hint.map(String::from);
            self.problems.push(Problem { hint, ..Problem::new(span, message) });
        }
        self.token = Token::End;
        Token::End
    }

    /// Goes on scanning from the start of a line.
    pub fn resume(&mut self, offset: usize) {
        self.is_stopped = false;
        self.end = offset;
        self.advance();
    }

    #[inline]
    fn byte(&self, offset: usize) -> u8 {
        self.text.as_bytes().get(offset).copied().unwrap_or(0)
    }

    /// The number of tabs at `offset`, up to eight.
    #[inline]
    fn indentation(&self, offset: usize) -> usize {
        let window = self.text.as_bytes()[offset..].first_chunk().copied().unwrap_or_default();
        (u64::from_le_bytes(window) ^ u64::from_le_bytes([b'\t'; 8])).trailing_zeros() as usize / 8
    }

    /// Moves to the next token.
    pub fn advance(&mut self) {
        if self.is_stopped {
            return;
        }
        self.previous_end = self.end;
        let mut at = self.end;
        if self.token == Token::Semicolon && at <= self.text.len() {
            at += self.indentation(at);
        }
        self.token = loop {
            let byte = self.byte(at);
            if matches!(byte, b' ' | b'\t' | b'\r') {
                at += 1;
                continue;
            }
            (self.start, self.end) = (at, at + 1);
            match byte {
                b'a'..=b'z' | b'A'..=b'Z' | b'_' => break self.word(),
                b'\n' if self.token.ends_statement() => break Token::Semicolon,
                b'\n' => at += 1 + self.indentation(at + 1),
                b'/' if matches!(self.byte(at + 1), b'/' | b'*') => {
                    if let Some(token) = self.comment() {
                        break token;
                    }
                    at = self.end;
                }
                _ => break self.mark(byte),
            }
        };
    }

    #[inline]
    fn mark(&mut self, byte: u8) -> Token {
        use BinaryOp::*;
        match byte {
            b'(' => Token::OpenParen,
            b')' => Token::CloseParen,
            b'[' => Token::OpenBracket,
            b']' => Token::CloseBracket,
            b'{' => Token::OpenBrace,
            b'}' => Token::CloseBrace,
            b',' => Token::Comma,
            b';' => Token::Semicolon,
            b'~' => Token::Tilde,
            b':' if self.take(b'=') => Token::Define,
            b':' => Token::Colon,
            b'.' if self.byte(self.end).is_ascii_digit() => self.number(),
            b'.' if self.byte(self.end + 1) == b'.' && self.take(b'.') => {
                self.end += 1;
                Token::Ellipsis
            }
            b'.' => Token::Dot,
            b'0'..=b'9' => self.number(),
            b'"' | b'\'' => self.quoted(byte),
            b'`' => self.raw_string(),
            b'=' if self.take(b'=') => self.unless_conflict(Token::Operator(Eq)),
            b'=' => Token::Assign,
            b'!' if self.take(b'=') => Token::Operator(Ne),
            b'!' => Token::Not,
            b'+' if self.take(b'+') => Token::Increment,
            b'+' => self.operator(Add),
            b'-' if self.take(b'-') => Token::Decrement,
            b'-' => self.operator(Sub),
            b'*' => self.operator(Mul),
            b'/' => self.operator(Div),
            b'%' => self.operator(Rem),
            b'^' => self.operator(Xor),
            b'&' if self.take(b'&') => Token::Operator(LogicalAnd),
            b'&' if self.take(b'^') => self.operator(AndNot),
            b'&' => self.operator(And),
            b'|' if self.take(b'|') => self.unless_conflict(Token::Operator(LogicalOr)),
            b'|' => self.operator(Or),
            b'<' if self.take(b'-') => Token::Arrow,
            b'<' if self.take(b'=') => Token::Operator(Le),
            b'>' if self.take(b'=') => Token::Operator(Ge),
            b'<' | b'>' if self.take(byte) => {
                let shift = self.operator(if byte == b'<' { Shl } else { Shr });
                self.unless_conflict(shift)
            }
            b'<' => Token::Operator(Lt),
            b'>' => Token::Operator(Gt),
            _ => self.unusual(),
        }
    }

    #[inline]
    fn take(&mut self, byte: u8) -> bool {
        let found = self.byte(self.end) == byte;
        self.end += usize::from(found);
        found
    }

    #[inline]
    fn operator(&mut self, op: BinaryOp) -> Token {
        if self.take(b'=') { Token::Update(op) } else { Token::Operator(op) }
    }

    /// `token`, unless it is the start of a line that a merge left behind.
    #[inline]
    fn unless_conflict(&mut self, token: Token) -> Token {
        let first = self.byte(self.start);
        if (2..7).all(|index| self.byte(self.start + index) == first) {
            let hint = "finish the merge and remove the marker lines";
            let span = self.span(self.start, self.start + 7);
            let token = self.stop(span, "the file has a merge-conflict marker", Some(hint));
            // The two sides of a conflict need not make sense together.
            self.start = self.text.len();
            return token;
        }
        token
    }

    /// The end of the text, or a character that is not ASCII or has no use in Go.
    #[cold]
    fn unusual(&mut self) -> Token {
        match self.text[self.start..].chars().next() {
            None => {
                self.end = self.start;
                if self.token.ends_statement() { Token::Semicolon } else { Token::End }
            }
            Some(first) if is_letter(first, self.release) => self.unicode_word(),
            Some(first) => {
                let (message, hint) = encoding::stray_character(first);
                self.stop(self.pos(self.start).span(first.len_utf8()), message, hint)
            }
        }
    }

    #[inline]
    fn word(&mut self) -> Token {
        let rest = &self.text.as_bytes()[self.start..];
        let window = rest.first_chunk::<CACHED_LEN>().map(|&bytes| u128::from_le_bytes(bytes));
        let len = match window.map(word_length) {
            Some(len @ ..CACHED_LEN) => len,
            _ => rest.iter().take_while(|&&byte| IS_WORD_BYTE[byte as usize]).count(),
        };
        self.end = self.start + len;
        if self.byte(self.end) >= 0x80 {
            return self.unicode_word();
        }
        let Some(window) = window.filter(|_| len <= CACHED_LEN) else {
            return self.uncached_word();
        };
        let key = window & (u128::MAX >> (8 * (CACHED_LEN - len)));
        let folded = key as u64 ^ ((key >> 64) as u64).rotate_left(29);
        let slot = (folded.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CACHE_BITS)) as usize;
        if self.words.0[slot].0 != key {
            let token = self.uncached_word();
            self.words.0[slot] = (key, self.name, token);
        }
        let (_, name, token) = self.words.0[slot];
        self.name = name;
        token
    }

    fn unicode_word(&mut self) -> Token {
        let rest =
            self.text[self.start..].trim_start_matches(|it| is_letter_or_digit(it, self.release));
        self.end = self.text.len() - rest.len();
        self.uncached_word()
    }

    fn uncached_word(&mut self) -> Token {
        let word = &self.text[self.start..self.end];
        self.name = Name::new(word);
        Token::of_word(word)
    }

    fn number(&mut self) -> Token {
        let rest = &self.text.as_bytes()[self.start..];
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let after = self.byte(self.start + digits);
        if !IS_WORD_BYTE[after as usize] && after != b'.' && (digits == 1 || rest[0] != b'0') {
            self.end = self.start + digits;
            return Token::Literal(LiteralKind::Int);
        }
        if let Some(hex) = rest.strip_prefix(b"0x") {
            let digits = hex.iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
            let after = self.byte(self.start + 2 + digits);
            if digits > 0 && !IS_WORD_BYTE[after as usize] && after != b'.' {
                self.end = self.start + 2 + digits;
                return Token::Literal(LiteralKind::Int);
            }
        }
        let (len, kind) = scan_number(rest);
        self.end = self.start + len;
        match kind {
            Ok(kind) => Token::Literal(kind),
            Err(message) => self.stop(self.span(self.start, self.end), message, None),
        }
    }

    fn quoted(&mut self, quote: u8) -> Token {
        let mut characters = 0;
        while !self.take(quote) {
            match self.byte(self.end) {
                b'\\' => match scan_escape(&self.text.as_bytes()[self.end..], quote) {
                    Ok((_, len)) => (self.end, characters) = (self.end + len, characters + 1),
                    Err(message) => return self.stop(self.pos(self.end).span(2), message, None),
                },
                0 | b'\n' => return self.unclosed_quote(quote),
                byte => {
                    self.end += 1;
                    characters += usize::from(byte & 0xc0 != 0x80);
                }
            }
        }
        match (quote, characters) {
            (b'"', _) => Token::Literal(LiteralKind::String),
            (_, 1) => Token::Literal(LiteralKind::Rune),
            _ => {
                let message = "single quotes must hold exactly one character";
                let hint = "strings are written in double quotes";
                self.stop(self.span(self.start, self.end), message, Some(hint))
            }
        }
    }

    #[cold]
    fn unclosed_quote(&mut self, quote: u8) -> Token {
        let what = if quote == b'"' { "string" } else { "rune literal" };
        let hint = if self.text[self.start..self.end].contains(['“', '”', '‘', '’']) {
            Some("a curly quote does not close it; use a straight one")
        } else {
            (quote == b'"').then_some("a string of several lines is written in backquotes")
        };
        let message = format!("this {what} is not closed before the end of the line");
        self.stop(self.span(self.start, self.end), message, hint)
    }

    fn raw_string(&mut self) -> Token {
        match memchr::memchr(b'`', &self.text.as_bytes()[self.end..]) {
            Some(len) => {
                self.end += len + 1;
                Token::Literal(LiteralKind::String)
            }
            None => self.never_closed("this raw string is never closed"),
        }
    }

    #[cold]
    fn never_closed(&mut self, message: &str) -> Token {
        let span = self.span(self.start, self.end);
        self.start = self.text.len();
        self.stop(span, message, None)
    }

    /// Skips a comment. Returns the token that it amounts to, if any.
    fn comment(&mut self) -> Option<Token> {
        let rest = &self.text[self.start + 2..];
        let is_block = self.byte(self.start + 1) == b'*';
        let body = if is_block {
            let Some(len) = memchr::memmem::find(rest.as_bytes(), b"*/") else {
                return Some(self.never_closed("this comment is never closed"));
            };
            self.end = self.start + len + 4;
            &rest[..len]
        } else {
            let line = &rest[..memchr::memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len())];
            let body = line.strip_suffix('\r').unwrap_or(line);
            self.end = self.start + 2 + body.len();
            body
        };
        let span = self.span(self.start, self.end);
        if self.keeps_comments {
            self.comments.push(span);
        }
        if let Some(text) = body.strip_prefix("go:").filter(|_| !is_block) {
            let before = self.text[..self.start].trim_end_matches([' ', '\t', '\r']);
            let is_alone = before.is_empty() || before.ends_with('\n');
            self.directives.push(Directive::new(span, text, is_alone));
        } else if let Some(text) = body.strip_prefix("line ") {
            self.line_directive(text, is_block);
        }
        if self.is_stopped {
            return Some(Token::End);
        }
        (is_block && self.token.ends_statement() && body.contains('\n')).then_some(Token::Semicolon)
    }

    fn line_directive(&mut self, text: &str, is_block: bool) {
        if !is_block && self.start > 0 && self.byte(self.start - 1) != b'\n' {
            return;
        }
        let line_end = if self.byte(self.end) == b'\r' { 2 } else { 1 };
        let from = self.pos(if is_block { self.end } else { self.end + line_end });
        let file = self.line_directives.last().map_or(self.path, |last| last.location.file);
        let source = (self.release >= Release::Go1_27).then_some(self.path);
        match directive::parse_line_directive(text, file, source) {
            Ok(Some(location)) => self.line_directives.push(LineDirective { from, location }),
            Ok(None) => {}
            Err(message) => _ = self.stop(self.span(self.start, self.end), message, None),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_ends_at_the_first_byte_that_is_in_none() {
        for (at, byte) in (0..CACHED_LEN).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut window = *b"azAZ09_qazAZ09_q";
            window[at] = byte;
            let length = if IS_WORD_BYTE[usize::from(byte)] { CACHED_LEN } else { at };
            assert_eq!(word_length(u128::from_le_bytes(window)), length);
        }
    }
}
