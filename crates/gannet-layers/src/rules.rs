//! Gives the names of a rules file their order, and finds the mistakes that are not of syntax.

use fixedbitset::FixedBitSet;
use gannet_base::{Diagnostic, Problem, Source, SourceMap, Span};
use rustc_hash::FxHashMap;

use crate::order::Order;
use crate::syntax::{self, Link, WILDCARD, Word};

/// The name of the bottom of the order.
pub(crate) const BOTTOM: &str = "NONE";
/// The order takes the square of this many bits.
pub(crate) const MAX_NAMES: usize = 30_000;
/// The most mistakes that are reported.
const MAX_PROBLEMS: usize = 100;
/// The most names that a message lists.
const MAX_LISTED: usize = 8;

/// A file of rules without mistakes.
pub struct Rules {
    pub(crate) source: Source,
    /// One for each element of `order`.
    pub(crate) definitions: Vec<Definition>,
    pub(crate) order: Order,
    by_name: FxHashMap<String, usize>,
}

/// A name on the right of a `<`.
pub(crate) struct Definition {
    pub name: String,
    pub span: Span,
    /// What is on the left of that sign, cut short if it is long.
    pub lower: String,
}

impl Rules {
    /// Reads a file of rules, or gives its mistakes in order.
    pub fn parse(source: Source) -> Result<Self, Vec<Diagnostic>> {
        if source.text.len() > SourceMap::CAPACITY {
            let start = source.location(source.base);
            return Err(vec![Diagnostic::at(start, "a file of rules can have at most 1 GiB")]);
        }
        let (definitions, order, by_name) = Default::default();
        let mut rules =
            Self { source: Source::new(source.path, Vec::new()), definitions, order, by_name };
        let mut problems = match syntax::parse(&source) {
            Ok(links) => rules.add_all(&links),
            Err(problem) => vec![problem],
        };
        if problems.is_empty() {
            return Ok(Self { source, ..rules });
        }
        problems.sort_by_key(|problem| problem.span.start);
        problems.dedup_by_key(|problem| problem.span.start);
        problems.truncate(MAX_PROBLEMS);
        Err(problems.into_iter().map(|problem| source.diagnostic(problem)).collect())
    }

    /// The name that stands for a package: its path, or else the longest pattern that matches it.
    pub(crate) fn find(&self, path: &str) -> Option<usize> {
        let mut parents = std::iter::successors(Some(path), |it| Some(it.rsplit_once('/')?.0));
        let pattern = |parent| self.by_name.get(&format!("{parent}{WILDCARD}"));
        self.by_name.get(path).or_else(|| parents.find_map(pattern)).copied()
    }

    fn add_all(&mut self, links: &[Link<'_>]) -> Vec<Problem> {
        let (denied, allowed): (Vec<_>, Vec<_>) = links.iter().partition(|link| link.is_denied);
        let defined = || allowed.iter().flat_map(|link| link.upper.iter());
        if let Some(extra) = defined().nth(MAX_NAMES) {
            let message = format!("rules can define at most {MAX_NAMES} names");
            return vec![Problem::new(extra.span, message)];
        }
        let first_spans = defined().rev().map(|word| (word.text, word.span)).collect();
        let mut problems = Vec::new();
        for link in &allowed {
            self.add(link, &first_spans, &mut problems);
        }
        for link in denied {
            self.deny(link, &mut problems);
        }
        problems
    }

    fn add(&mut self, link: &Link<'_>, spans: &FxHashMap<&str, Span>, problems: &mut Vec<Problem>) {
        let mut lower = Vec::new();
        for word in link.lower.iter().filter(|word| word.text != BOTTOM) {
            match (self.by_name.get(word.text), spans.get(word.text)) {
                (Some(&element), _) => lower.push(element),
                (None, Some(&later)) => problems.push(used_too_early(word, later)),
                (None, None) => problems.push(undefined(word)),
            }
        }
        let written = abridged(link.lower.iter().map(|word| word.text), ", ");
        for &Word { text, span } in link.upper.iter() {
            if text == BOTTOM {
                let message = "`NONE` is the bottom of the order, and cannot be defined";
                problems.push(Problem::new(span, message));
            } else if let Some(&first) = self.by_name.get(text) {
                let mut problem = Problem::new(span, format!("`{text}` is defined twice"));
                problem.note(self.definitions[first].span, "the other definition is here");
                problem.hint("list all that it may import in one rule");
                problems.push(problem);
            } else {
                self.by_name.insert(text.to_owned(), self.definitions.len());
                self.definitions.push(Definition {
                    name: text.to_owned(),
                    span,
                    lower: written.clone(),
                });
            }
        }
        self.order.add(self.definitions.len() - self.order.len(), &lower);
    }

    /// Checks an assertion, which may name what is defined later or is matched by a pattern.
    fn deny(&self, link: &Link<'_>, problems: &mut Vec<Problem>) {
        let [lower, upper] = [&link.lower, &link.upper].map(|words| {
            let words = words.iter().filter(|word| word.text != BOTTOM);
            let (known, unknown): (Vec<_>, Vec<_>) =
                words.map(|word| (word, self.find(word.text))).partition(|(_, it)| it.is_some());
            problems.extend(unknown.into_iter().map(|(word, _)| undefined(word)));
            known.into_iter().filter_map(|(word, it)| Some((word, it?))).collect::<Vec<_>>()
        });
        let denied: FixedBitSet = lower.iter().map(|&(_, element)| element).collect();
        for (word, element) in upper {
            let Some(found) = denied.intersection(self.order.below(element)).next() else {
                continue;
            };
            if problems.len() >= MAX_PROBLEMS {
                return;
            }
            let name = |element: usize| self.definitions[element].name.as_str();
            let chain = self.order.chain(found, element);
            let (lower, upper) = (name(found), word.text);
            let message =
                format!("`{lower} !< {upper}` is false: the rules let {upper} import {lower}");
            let mut problem = Problem::new(word.span, message);
            let way = abridged(chain.into_iter().map(name), " < ");
            problem.note(self.definitions[element].span, format!("they say {way}"));
            problems.push(problem);
        }
    }
}

fn undefined(word: &Word<'_>) -> Problem {
    let mut problem = Problem::new(word.span, format!("`{}` is not defined", word.text));
    problem.hint(format!("put it on the right of a `<` first, as in `{BOTTOM} < {};`", word.text));
    problem
}

fn used_too_early(word: &Word<'_>, definition: Span) -> Problem {
    let mut problem =
        Problem::new(word.span, format!("`{}` is used before it is defined", word.text));
    problem.note(definition, "it is defined here");
    problem
}

/// The names with `separator` between them, less the middle of a long list.
fn abridged<'a>(names: impl Iterator<Item = &'a str>, separator: &str) -> String {
    let mut names: Vec<_> = names.collect();
    if names.len() > MAX_LISTED {
        names.splice(MAX_LISTED / 2..=names.len() - MAX_LISTED / 2, ["..."]);
    }
    names.join(separator)
}
