//! Collects mistakes, and helps to word them.

use gannet_base::{Problem, Span};

use crate::Type;
use crate::check::Checker;
use crate::display::{Habits, INVALID_TYPE};

/// The most bytes of source that a message quotes.
const MAX_QUOTE: usize = 60;

/// The mistakes found so far.
#[derive(Default)]
pub(super) struct Report {
    pub problems: Vec<Problem>,
    /// Mistakes that are reported only when there are no others, since they may be an echo of those.
    pub late_problems: Vec<Problem>,
}

impl Report {
    /// The mistakes that are worth showing.
    pub fn finish(self) -> Vec<Problem> {
        let is_echo = |problem: &Problem| problem.message.contains(INVALID_TYPE);
        let (echoes, problems): (Vec<_>, Vec<_>) = self.problems.into_iter().partition(is_echo);
        let ranked = [problems, self.late_problems, echoes];
        ranked.into_iter().find(|it| !it.is_empty()).unwrap_or_default()
    }
}

impl Checker<'_> {
    /// Reports `feature` unless the current file's language is `go1.minor` or later.
    #[inline]
    pub(super) fn require(&mut self, minor: u32, span: impl Into<Span>, feature: &str) {
        if self.language() < minor {
            self.report_too_new(minor, span.into(), feature);
        }
    }

    #[cold]
    fn report_too_new(&mut self, minor: u32, span: Span, feature: &str) {
        let actual = self.language();
        let message =
            format!("{feature} needs go1.{minor} or later, and this file is go1.{actual}");
        let place =
            self.file.language.map_or("the `go` line of go.mod", |_| "its `//go:build` line");
        self.error(span, message).hint(format!("raise the version in {place}"));
    }

    #[cold]
    pub(super) fn error(
        &mut self,
        span: impl Into<Span>,
        message: impl Into<String>,
    ) -> &mut Problem {
        let index = self.report.problems.len();
        self.report.problems.push(Problem::new(span, message));
        &mut self.report.problems[index]
    }

    #[cold]
    pub(super) fn late_error(
        &mut self,
        span: impl Into<Span>,
        message: impl Into<String>,
    ) -> &mut Problem {
        let index = self.report.late_problems.len();
        self.report.late_problems.push(Problem::new(span, message));
        &mut self.report.late_problems[index]
    }

    #[cold]
    pub(super) fn fail<T>(
        &mut self,
        span: impl Into<Span>,
        message: impl Into<String>,
    ) -> Option<T> {
        self.error(span, message);
        None
    }

    /// The source of `span` in backquotes, cut short if it is long.
    pub(super) fn quote(&self, span: Span) -> String {
        let text = self.text(span);
        let line = text.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
        let shown =
            line[..line.len().min(MAX_QUOTE)].utf8_chunks().next().map_or("", |it| it.valid());
        format!("`{shown}{}`", if shown.len() < text.len() { "..." } else { "" })
    }

    pub(super) fn show(&self, ty: Type) -> String {
        let find = || Habits::of(&self.input.sources[self.file_index].text);
        self.package.spell_with(ty, *self.input.habits[self.file_index].get_or_init(find))
    }
}

/// `count` and `noun`, in the plural unless there is one.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
