//! Turns diagnostics into text.

use std::fmt::Write;

use camino::Utf8Path;
use gannet_base::{Diagnostic, Location};

/// How a diagnostic is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `path:line:col: message`, with further lines starting with a tab.
    Plain,
    /// One JSON object on one line.
    Json,
}

impl Style {
    /// The style for standard error.
    pub fn for_stderr() -> Self {
        Self::Plain
    }
}

/// One diagnostic, ending in a newline. Paths below `directory` are shown relative to it.
pub fn render(diagnostic: &Diagnostic, style: Style, directory: &Utf8Path) -> String {
    let Location { file, line, column } = diagnostic.place.location;
    if style == Style::Json {
        let message = &diagnostic.message;
        let object =
            serde_json::json!({"file": file, "line": line, "column": column, "message": message});
        return format!("{object}\n");
    }
    let mut text =
        format!("{}: {}\n", position(diagnostic.place.location, directory), diagnostic.message);
    for note in &diagnostic.notes {
        let place = note.place.as_ref().map(|place| position(place.location, directory) + ": ");
        _ = writeln!(text, "\t{}{}", place.unwrap_or_default(), note.message);
    }
    if let Some(hint) = &diagnostic.hint {
        _ = writeln!(text, "\thint: {hint}");
    }
    text
}

fn position(Location { file, line, column }: Location, directory: &Utf8Path) -> String {
    let path = match Utf8Path::new(file.as_str()).strip_prefix(directory) {
        Ok(name) if name.components().count() == 1 => format!("./{name}"),
        Ok(relative) => relative.to_string(),
        Err(_) => file.to_string(),
    };
    if column == 0 { format!("{path}:{line}") } else { format!("{path}:{line}:{column}") }
}
