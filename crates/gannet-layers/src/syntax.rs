//! Reads the text of rules into links, each of two lists of names and the sign between them.

use std::rc::Rc;

use gannet_base::{Problem, Source, Span};

/// What a pattern ends with.
pub const WILDCARD: &str = "/...";

/// A name as it is written.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub text: &'a str,
    pub span: Span,
}

/// One step of a chain: `lower < upper`, or `lower !< upper`.
pub struct Link<'a> {
    pub lower: Rc<[Word<'a>]>,
    pub is_denied: bool,
    pub upper: Rc<[Word<'a>]>,
}

/// The links of all rules, in order, or the first mistake.
pub fn parse(source: &Source) -> Result<Vec<Link<'_>>, Problem> {
    let text = std::str::from_utf8(&source.text).map_err(|error| {
        let at = source.base.span(error.valid_up_to()).end;
        let mut problem = Problem::new(at, "this is not valid UTF-8");
        problem.hint("the file may be in UTF-16 or Latin-1; save it as UTF-8");
        problem
    })?;
    let start = Word { text: "", span: source.base.span(0) };
    let mut parser = Parser { rest: text, token: start, last: start };
    parser.advance();
    let mut links = Vec::new();
    while !parser.token.text.is_empty() {
        parser.rule(&mut links)?;
    }
    Ok(links)
}

struct Parser<'a> {
    /// The text after `token`.
    rest: &'a str,
    /// Empty at the end of the file.
    token: Word<'a>,
    last: Word<'a>,
}

impl<'a> Parser<'a> {
    fn rule(&mut self, links: &mut Vec<Link<'a>>) -> Result<(), Problem> {
        let mut lower = self.names()?;
        let mut expected = "`,`, `<` or `!<`";
        loop {
            let is_denied = self.eat("!<");
            if !is_denied && !self.eat("<") {
                return Err(self.unexpected(expected));
            }
            let upper = self.names()?;
            links.push(Link { lower, is_denied, upper: upper.clone() });
            if self.eat(";") {
                return Ok(());
            }
            (lower, expected) = (upper, "`;`, `,`, `<` or `!<`");
        }
    }

    fn names(&mut self) -> Result<Rc<[Word<'a>]>, Problem> {
        let mut names = vec![self.name()?];
        while self.eat(",") {
            names.push(self.name()?);
        }
        Ok(names.into())
    }

    fn name(&mut self) -> Result<Word<'a>, Problem> {
        let word = self.token;
        if word.text == "/" || !word.text.starts_with(is_in_name) {
            return Err(self.unexpected("a name"));
        }
        let path = word.text.strip_suffix(WILDCARD).unwrap_or(word.text);
        if path.contains("...") || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            let mut problem = Problem::new(word.span, format!("`{}` is not a name", word.text));
            problem.hint("write a full import path, which may end in `/...`, or a label");
            return Err(problem);
        }
        self.advance();
        Ok(word)
    }

    fn unexpected(&self, expected: &str) -> Problem {
        let Word { text, span } = self.token;
        let (span, found) = match text {
            "" => (self.last.span.end.into(), "the end of the file".to_owned()),
            _ => (span, format!("`{}`", text.escape_debug())),
        };
        let after = match self.last.text {
            "" => String::new(),
            last => format!(" after `{last}`"),
        };
        let mut problem = Problem::new(span, format!("expected {expected}{after}, found {found}"));
        if text == "\0" {
            problem.hint("the file may be in UTF-16; save it as UTF-8");
        } else if text == "/" && self.rest.starts_with('/') {
            problem.hint("comments start with `#`");
        }
        problem
    }

    fn eat(&mut self, sign: &str) -> bool {
        let is_next = self.token.text == sign;
        if is_next {
            self.advance();
        }
        is_next
    }

    fn advance(&mut self) {
        let mut rest = self.rest.trim_start();
        while rest.starts_with('#') {
            rest = rest.trim_start_matches(|it| it != '\n' && it != '\r').trim_start();
        }
        let len = match rest.chars().next() {
            None => 0,
            Some('!') if rest.starts_with("!<") => 2,
            Some(first) if first == '/' || !is_in_name(first) => first.len_utf8(),
            Some(_) => rest.find(|it| !is_in_name(it)).unwrap_or(rest.len()),
        };
        let start = self.token.span.end.span(self.rest.len() - rest.len()).end;
        self.last = self.token;
        self.token = Word { text: &rest[..len], span: start.span(len) };
        self.rest = &rest[len..];
    }
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || "-._~+/".contains(character)
}
