//! Turns diagnostics into text: excerpts for a terminal, lines for editors and logs, or JSON.

use std::fmt::Write;
use std::io::IsTerminal;

use annotate_snippets::renderer::{self, Renderer};
use annotate_snippets::{AnnotationKind, Group, Level, Snippet};
use camino::Utf8Path;
use gannet_base::{Diagnostic, Excerpt, Location, Place};
use serde_json::{Value, json};

/// How a diagnostic is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `path:line:col: message`, with further lines starting with a tab.
    Plain,
    /// The same first line, then the source with the place marked.
    Terminal { color: bool },
    /// One JSON object on one line.
    Json,
}

impl Style {
    /// The style for standard error.
    pub fn for_stderr() -> Self {
        if !std::io::stderr().is_terminal() {
            return Self::Plain;
        }
        let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self::Terminal { color: !is_refused && !is_dumb }
    }
}

/// One diagnostic, ending in a newline. Paths below `directory` are shown relative to it.
pub fn render(diagnostic: &Diagnostic, style: Style, directory: &Utf8Path) -> String {
    match style {
        Style::Plain => plain(diagnostic, directory),
        Style::Terminal { color } => for_terminal(diagnostic, color, directory),
        Style::Json => format!("{}\n", object(diagnostic)),
    }
}

fn plain(diagnostic: &Diagnostic, directory: &Utf8Path) -> String {
    let line = |place: Option<&Place>, message: &str| {
        let place = place.map(|place| position(place.location, directory) + ": ");
        printable(&(place.unwrap_or_default() + message))
    };
    let mut text = line(Some(&diagnostic.place), &diagnostic.message) + "\n";
    for note in &diagnostic.notes {
        _ = writeln!(text, "\t{}", line(note.place.as_ref(), &note.message));
    }
    if let Some(hint) = &diagnostic.hint {
        _ = writeln!(text, "\thint: {}", printable(hint));
    }
    text
}

fn object(diagnostic: &Diagnostic) -> Value {
    let located = |place: Option<&Place>, message: &str| match place.map(|place| place.location) {
        Some(Location { file, line, column }) => {
            json!({"file": file, "line": line, "column": column, "message": message})
        }
        None => json!({"message": message}),
    };
    let mut object = located(Some(&diagnostic.place), &diagnostic.message);
    let notes = diagnostic.notes.iter().map(|note| located(note.place.as_ref(), &note.message));
    object["notes"] = notes.collect();
    object["hint"] = json!(diagnostic.hint);
    object
}

/// Each heading is one line that starts with its place, as in the plain style.
fn for_terminal(diagnostic: &Diagnostic, color: bool, directory: &Utf8Path) -> String {
    let paint = |style: renderer::Style, text: &str| {
        if color { format!("{style}{text}{style:#}") } else { text.to_owned() }
    };
    let section = |place: Option<&Place>, label: &str, style, message: &str| {
        let start = place.map(|place| printable(&position(place.location, directory)) + ": ");
        let start = start.map(|it| paint(renderer::DEFAULT_EMPHASIS_STYLE, &it));
        let mut text = format!(
            "{}{}: {}\n",
            start.unwrap_or_default(),
            paint(style, label),
            printable(message)
        );
        if let Some(Place { location, excerpt: Some(excerpt) }) = place {
            let renderer = if color { Renderer::styled().error(style) } else { Renderer::plain() };
            _ = writeln!(text, "{}", renderer.render(&[snippet(location.line, excerpt)]));
        }
        text
    };
    let Diagnostic { place, message, notes, hint } = diagnostic;
    let mut sections = vec![section(Some(place), "error", renderer::DEFAULT_ERROR_STYLE, message)];
    sections.extend(notes.iter().map(|note| {
        section(note.place.as_ref(), "note", renderer::DEFAULT_NOTE_STYLE, &note.message)
    }));
    sections
        .extend(hint.iter().map(|hint| section(None, "hint", renderer::DEFAULT_HELP_STYLE, hint)));
    sections.join("  ") + "\n"
}

fn snippet(line: u32, Excerpt { text, marked }: &Excerpt) -> Group<'static> {
    let [start, end] = [marked.start, marked.end].map(|at| printable(&text[..at]).len());
    let source = Snippet::source(printable(text)).line_start(line as usize);
    Group::with_level(Level::ERROR)
        .element(source.annotation(AnnotationKind::Primary.span(start..end)))
}

/// `text` without the characters that a terminal would obey instead of showing.
pub fn printable(text: &str) -> String {
    let is_command = |it: char| {
        it.is_control() || matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace('\t', "    ").replace(is_command, "\u{fffd}")
}

pub fn position(Location { file, line, column }: Location, directory: &Utf8Path) -> String {
    let path = match Utf8Path::new(file.as_str()).strip_prefix(directory) {
        Ok(name) if name.components().count() == 1 => format!("./{name}"),
        Ok(relative) => relative.to_string(),
        Err(_) => file.to_string(),
    };
    if column == 0 { format!("{path}:{line}") } else { format!("{path}:{line}:{column}") }
}

#[cfg(test)]
mod tests {
    use gannet_base::{Name, Pos, Problem, Source};

    use super::*;

    fn rendered(style: Style) -> String {
        let text = "var 名 int\n\tf(\"名\x1b\", 名前)\r\n";
        let source = Source::new(Name::new("/src/a.go"), text.into());
        let mut problem = Problem::new(Pos(24).span(6), "`名前` is not declared");
        problem.note(Pos(5).span(3), "this is near").because("a fact").hint("use `名`");
        render(&source.diagnostic(problem), style, "/src".into())
    }

    #[test]
    fn plain_lines_continue_with_a_tab() {
        let expected = "./a.go:2:12: `名前` is not declared\n\
                        \t./a.go:1:5: this is near\n\ta fact\n\thint: use `名`\n";
        assert_eq!(rendered(Style::Plain), expected);
    }

    #[test]
    fn marks_line_up_under_tabs_and_wide_characters() {
        let expected = [
            "./a.go:2:12: error: `名前` is not declared",
            "  |",
            "2 |     f(\"名\u{fffd}\", 名前)",
            "  |              ^^^^",
            "  ./a.go:1:5: note: this is near",
            "  |",
            "1 | var 名 int",
            "  |     ^^",
            "  note: a fact",
            "  hint: use `名`",
            "\n",
        ];
        assert_eq!(rendered(Style::Terminal { color: false }), expected.join("\n"));
        assert!(rendered(Style::Terminal { color: true }).contains("\x1b[91m^^^^\x1b[0m"));
    }

    #[test]
    fn any_part_of_any_line_can_be_marked() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["a", " ", "\t", "名", "e\u{301}", "\u{200d}", "\x1b", "\u{9b}", "😀"];
        for _ in 0..2000 {
            let [before, marked, after] = [(); 3].map(|()| {
                let (most, kinds) =
                    ([0, 3, 150][random.usize(..3)], random.usize(1..=pieces.len()));
                (0..random.usize(..=most))
                    .map(|_| pieces[random.usize(..kinds)])
                    .collect::<String>()
            });
            let range = before.len()..before.len() + marked.len();
            let excerpt = Excerpt { text: before + &marked + &after, marked: range };
            let text = Renderer::plain().render(&[snippet(random.u32(..), &excerpt)]);
            assert!(text.contains('^') && !text.contains(['\x1b', '\u{9b}']), "{excerpt:?}");
        }
    }

    #[test]
    fn json_has_notes_and_the_hint() {
        let expected = json!({
            "file": "/src/a.go", "line": 2, "column": 12, "message": "`名前` is not declared",
            "notes": [
                {"file": "/src/a.go", "line": 1, "column": 5, "message": "this is near"},
                {"message": "a fact"},
            ],
            "hint": "use `名`",
        });
        assert_eq!(rendered(Style::Json), format!("{expected}\n"));
    }
}
