//! Positions in source text.
//!
//! A compilation lays its files end to end, so a position is one 32-bit offset. Lines and columns
//! are worked out only for the positions that reach a message or a table.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::{Diagnostic, Excerpt, Name, Note, Place, Problem};

/// The most bytes of a line that an excerpt shows on either side of the marked part's start.
const EXCERPT_REACH: usize = 120;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A position as people and tracebacks see it, after line directives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The file's path.
    pub file: Name,
    /// The line, from 1.
    pub line: u32,
    /// The byte column, from 1, or 0 when it is unknown.
    pub column: u32,
}

/// A position in a [`SourceMap`]. Within one file, later text has greater positions.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Pos(pub u32);

impl Pos {
    /// No position.
    pub const NONE: Self = Self(0);
    /// Positions from here on stand for locations in other packages.
    const FIRST_FOREIGN: u32 = 1 << 31;

    /// The span of `len` bytes that starts here.
    #[inline]
    pub fn span(self, len: usize) -> Span {
        Span { start: self, end: Self(self.0 + len as u32) }
    }
}

/// A stretch of text in one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first byte.
    pub start: Pos,
    /// The byte after the last.
    pub end: Pos,
}

impl From<Pos> for Span {
    fn from(pos: Pos) -> Self {
        pos.span(1)
    }
}

/// Renumbers the text from one position on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineDirective {
    /// The first position that it applies to.
    pub from: Pos,
    /// The location of that position.
    pub location: Location,
}

/// One file of a [`SourceMap`].
pub struct Source {
    /// Its path.
    pub path: Name,
    /// The position of its first byte.
    pub base: Pos,
    /// Its contents, without a leading byte-order mark.
    pub text: Vec<u8>,
    /// Its line directives, in order.
    pub line_directives: Vec<LineDirective>,
    line_starts: OnceLock<Vec<u32>>,
}

impl Source {
    /// A file on its own, outside any map.
    pub fn new(path: Name, mut text: Vec<u8>) -> Self {
        if text.starts_with(BYTE_ORDER_MARK) {
            text.drain(..BYTE_ORDER_MARK.len());
        }
        Self { path, base: Pos(1), text, line_directives: Vec::new(), line_starts: OnceLock::new() }
    }

    /// The bytes of `span`.
    #[inline]
    pub fn slice(&self, span: Span) -> &[u8] {
        &self.text[self.offset(span.start)..self.offset(span.end)]
    }

    /// Where `pos` is, after line directives.
    pub fn location(&self, pos: Pos) -> Location {
        let actual = self.actual_location(pos);
        let count = self.line_directives.partition_point(|directive| directive.from <= pos);
        let Some(&LineDirective { from, location }) = self.line_directives[..count].last() else {
            return actual;
        };
        let lines_on = actual.line - self.actual_location(from).line;
        let column = match (location.column, lines_on) {
            (0, _) => 0,
            (column, 0) => column + (pos.0 - from.0),
            _ => actual.column,
        };
        Location { file: location.file, line: location.line + lines_on, column }
    }

    /// Where `pos` is in the file as saved.
    pub fn actual_location(&self, pos: Pos) -> Location {
        let offset = self.offset(pos) as u32;
        let starts = self.line_starts.get_or_init(|| {
            let after_newlines = memchr::memchr_iter(b'\n', &self.text).map(|at| at as u32 + 1);
            std::iter::once(0).chain(after_newlines).collect()
        });
        let line = starts.partition_point(|&start| start <= offset);
        Location { file: self.path, line: line as u32, column: offset - starts[line - 1] + 1 }
    }

    /// The location and text of `span`.
    pub fn place(&self, span: Span) -> Place {
        Place { location: self.location(span.start), excerpt: Some(self.excerpt(span)) }
    }

    /// Makes a problem in this file independent of it.
    pub fn diagnostic(&self, problem: Problem) -> Diagnostic {
        resolve(problem, |span| self.place(span))
    }

    #[inline]
    fn offset(&self, pos: Pos) -> usize {
        ((pos.0 - self.base.0) as usize).min(self.text.len())
    }

    fn excerpt(&self, span: Span) -> Excerpt {
        let start = self.offset(span.start);
        let before = &self.text[start.saturating_sub(EXCERPT_REACH)..start];
        let before = before.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let rest = &self.text[start..self.text.len().min(start + EXCERPT_REACH)];
        let rest = rest.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
        let mut len = (span.end.0.saturating_sub(span.start.0) as usize).min(rest.len());
        len += rest[len..].iter().take_while(|&&byte| byte & 0xc0 == 0x80).count();
        let [before, marked, after] =
            [before, &rest[..len], &rest[len..]].map(String::from_utf8_lossy);
        let marked_range = before.len()..before.len() + marked.len();
        Excerpt { text: format!("{before}{marked}{after}"), marked: marked_range }
    }
}

/// The files of one compilation, and the places in other packages that it refers to.
#[derive(Default)]
pub struct SourceMap {
    sources: Vec<Source>,
    foreign: boxcar::Vec<Location>,
}

impl SourceMap {
    /// The most bytes of source that one map can hold.
    pub const CAPACITY: usize = 1 << 30;

    /// Appends a file. Returns false, adding nothing, when that would exceed [`Self::CAPACITY`].
    pub fn add(&mut self, mut source: Source) -> bool {
        if let Some(last) = self.sources.last() {
            source.base = last.base.span(last.text.len() + 2).end;
        }
        let fits = source.base.0 as usize + source.text.len() <= Self::CAPACITY;
        if fits {
            self.sources.push(source);
        }
        fits
    }

    /// The files, in the order they were added.
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// The files, for recording their line directives.
    pub fn sources_mut(&mut self) -> &mut [Source] {
        &mut self.sources
    }

    /// A position that stands for `location`, in a file that this map does not hold.
    pub fn add_foreign(&self, location: Location) -> Pos {
        Pos(Pos::FIRST_FOREIGN + self.foreign.push(location) as u32)
    }

    /// The file that holds `pos`, unless it is foreign or [`Pos::NONE`].
    pub fn source(&self, pos: Pos) -> Option<&Source> {
        let count = self.sources.partition_point(|source| source.base <= pos);
        self.sources[..count].last().filter(|_| pos.0 < Pos::FIRST_FOREIGN)
    }

    /// Where `pos` is, after line directives. [`Pos::NONE`] is on line 1 of `<autogenerated>`.
    pub fn location(&self, pos: Pos) -> Location {
        match (self.source(pos), pos.0.checked_sub(Pos::FIRST_FOREIGN)) {
            (Some(source), _) => source.location(pos),
            (None, Some(index)) => self.foreign[index as usize],
            (None, None) => Location { file: crate::name!("<autogenerated>"), line: 1, column: 0 },
        }
    }

    /// The location of `span`, with its text when the map holds it.
    pub fn place(&self, span: Span) -> Place {
        match self.source(span.start) {
            Some(source) => source.place(span),
            None => Place { location: self.location(span.start), excerpt: None },
        }
    }

    /// Makes a problem independent of this map.
    pub fn diagnostic(&self, problem: Problem) -> Diagnostic {
        resolve(problem, |span| self.place(span))
    }
}

fn resolve(problem: Problem, place: impl Fn(Span) -> Place) -> Diagnostic {
    let Problem { span, message, notes, hint } = problem;
    let note = |(span, message): (Span, String)| Note {
        place: (span.start != Pos::NONE).then(|| place(span)),
        message,
    };
    Diagnostic { place: place(span), message, notes: notes.into_iter().map(note).collect(), hint }
}
