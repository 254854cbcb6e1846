//! Comments that speak to the compiler: `//go:` directives and line directives.

use std::path::{Component, Path, PathBuf};

use gannet_base::{Location, Name, Span};

/// The greatest line or column that a line directive may name.
const MAX_LINE: u32 = 1 << 30;
/// The deepest nesting of a build constraint that is searched for a language version.
const MAX_CONSTRAINT_DEPTH: u32 = 100;

/// A comment of the form `//go:verb arguments`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directive {
    /// The whole comment.
    pub span: Span,
    /// The word after `go:`.
    pub verb: Name,
    /// The rest of the line, trimmed.
    pub arguments: Box<str>,
    /// Only white space is before it on its line.
    pub is_alone: bool,
}

impl Directive {
    /// `text` is what follows `//go:`.
    pub(crate) fn new(span: Span, text: &str, is_alone: bool) -> Self {
        let (verb, arguments) = text.split_once([' ', '\t']).unwrap_or((text, ""));
        Self { span, verb: Name::new(verb), arguments: arguments.trim().into(), is_alone }
    }
}

/// Reads the text after `line `. Without a colon it is an ordinary comment. `file` is the name in force.
/// A new name is taken to be beside `source`, if that is given, and else as it is written.
pub(crate) fn parse_line_directive(
    text: &str,
    file: Name,
    source: Option<Name>,
) -> Result<Option<Location>, String> {
    let named = |path: &str| source.map_or_else(|| Name::new(path), |source| beside(source, path));
    let number = |digits: &str| digits.parse::<u64>().ok().filter(|_| !digits.starts_with('+'));
    let in_range = |value: Option<u64>, what: &str| match value {
        Some(value) if (1..=MAX_LINE.into()).contains(&value) => Ok(value as u32),
        _ => Err(format!("the {what} in a line directive must be a number from 1 to {MAX_LINE}")),
    };
    let Some((rest, last)) = text.rsplit_once(':') else { return Ok(None) };
    Ok(Some(match rest.rsplit_once(':').filter(|(_, line)| number(line).is_some()) {
        Some((path, line)) => Location {
            file: if path.is_empty() { file } else { named(path) },
            column: in_range(number(last), "column")?,
            line: in_range(number(line), "line")?,
        },
        None => Location {
            file: if rest.is_empty() { Name::new("??") } else { named(rest) },
            line: in_range(number(last), "line")?,
            column: 0,
        },
    }))
}

/// The shortest spelling of `path`, which if it is relative starts in the folder of the file `source`.
fn beside(source: Name, path: &str) -> Name {
    let folder = Path::new(source.as_str()).parent().unwrap_or(Path::new(""));
    let mut shortest = PathBuf::new();
    for part in folder.join(path).components() {
        match (part, shortest.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = shortest.pop(),
            _ => shortest.push(part),
        }
    }
    Name::new(shortest.to_str().filter(|it| !it.is_empty()).unwrap_or("."))
}

/// The oldest `go1.N` that can satisfy a build constraint, if it rules out any.
pub(crate) fn oldest_language(constraint: &str) -> Option<u32> {
    Constraint { rest: constraint, depth: 0 }.alternatives()?.when_true
}

/// The oldest release under which a formula can be true, and under which it can be false.
#[derive(Clone, Copy)]
struct Oldest {
    when_true: Option<u32>,
    when_false: Option<u32>,
}

struct Constraint<'a> {
    rest: &'a str,
    depth: u32,
}

impl Constraint<'_> {
    fn take(&mut self, mark: &str) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn alternatives(&mut self) -> Option<Oldest> {
        let mut all = self.conjunction()?;
        while self.take("||") {
            let next = self.conjunction()?;
            all.when_true = all.when_true.min(next.when_true);
            all.when_false = all.when_false.max(next.when_false);
        }
        Some(all)
    }

    fn conjunction(&mut self) -> Option<Oldest> {
        let mut all = self.term()?;
        while self.take("&&") {
            let next = self.term()?;
            all.when_true = all.when_true.max(next.when_true);
            all.when_false = all.when_false.min(next.when_false);
        }
        Some(all)
    }

    fn term(&mut self) -> Option<Oldest> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth < MAX_CONSTRAINT_DEPTH)?;
        let term = if self.take("!") {
            let Oldest { when_true, when_false } = self.term()?;
            Oldest { when_true: when_false, when_false: when_true }
        } else if self.take("(") {
            self.alternatives().filter(|_| self.take(")"))?
        } else {
            let start = self.rest.trim_start();
            self.rest =
                start.trim_start_matches(|it: char| it.is_alphanumeric() || "._".contains(it));
            let when_true = match &start[..start.len() - self.rest.len()] {
                "" => return None,
                "go1" => Some(0),
                tag => tag.strip_prefix("go1.").and_then(|minor| minor.parse().ok()),
            };
            Oldest { when_true, when_false: None }
        };
        self.depth -= 1;
        Some(term)
    }
}
