//! Mistakes in a user's source, as plain data. The command line renders them.

use std::ops::Range;

use crate::{Location, Span};

/// One error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Where it is.
    pub place: Place,
    /// What is wrong, on one line.
    pub message: String,
    /// Related facts, such as the other declaration or each step of a cycle.
    pub notes: Vec<Note>,
    /// A likely fix.
    pub hint: Option<String>,
}

/// A fact that explains a [`Diagnostic`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// The place that it is about, if any.
    pub place: Option<Place>,
    /// The fact, on one line.
    pub message: String,
}

/// A location, with its source text when that is at hand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file, line and column.
    pub location: Location,
    /// The text there.
    pub excerpt: Option<Excerpt>,
}

/// A line of source with a part marked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// The line, or a window of it when it is very long.
    pub text: String,
    /// The marked bytes of `text`.
    pub marked: Range<usize>,
}

impl Diagnostic {
    /// An error with no excerpt, notes or hint.
    pub fn at(location: Location, message: impl Into<String>) -> Self {
        let place = Place { location, excerpt: None };
        Self { place, message: message.into(), notes: Vec::new(), hint: None }
    }
}

/// An error whose places are still spans of a [`SourceMap`](crate::SourceMap), which turns it into
/// a [`Diagnostic`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Where it is.
    pub span: Span,
    /// What is wrong, on one line.
    pub message: String,
    /// Related facts. One that is about no place has the default span.
    pub notes: Vec<(Span, String)>,
    /// A likely fix.
    pub hint: Option<String>,
}

impl Problem {
    /// An error with no notes or hint.
    pub fn new(span: impl Into<Span>, message: impl Into<String>) -> Self {
        Self { span: span.into(), message: message.into(), notes: Vec::new(), hint: None }
    }

    /// Adds a fact about `span`.
    pub fn note(&mut self, span: impl Into<Span>, message: impl Into<String>) -> &mut Self {
        self.notes.push((span.into(), message.into()));
        self
    }

    /// Adds a fact about no place in particular.
    pub fn because(&mut self, message: impl Into<String>) -> &mut Self {
        self.note(Span::default(), message)
    }

    /// Suggests a fix.
    pub fn hint(&mut self, hint: impl Into<String>) -> &mut Self {
        self.hint = Some(hint.into());
        self
    }
}
