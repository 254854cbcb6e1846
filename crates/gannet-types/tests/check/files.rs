//! Runs the files in `tests/files`.
//!
//! A file holds one or more packages, and later ones can import earlier ones by name. A package
//! clause may be followed by `// go1.N`. A line that must have an error ends in `// error: TEXT`,
//! where TEXT is part of the message, of a note or of the hint. No other line may have one.

use std::collections::BTreeMap;

use gannet_base::Diagnostic;
use gannet_types::LATEST_LANGUAGE;

use crate::support::{World, packages, test_files};

#[test]
fn errors_are_on_the_marked_lines() {
    let mut mismatches = Vec::new();
    for (name, text) in test_files() {
        mismatches.extend(mismatches_in(&text).into_iter().map(|line| format!("{name}:{line}")));
    }
    assert!(mismatches.is_empty(), "\n{}", mismatches.join("\n"));
}

#[test]
fn line_endings_and_byte_order_marks_change_nothing() {
    for (name, text) in test_files() {
        let saved_on_windows = text.trim_end().replace('\n', "\r\n");
        assert_eq!(outcomes(&text, ""), outcomes(&saved_on_windows, "\u{feff}"), "{name}");
    }
}

/// The errors of each line, with all their text. Each package gets `prefix` before it.
fn outcomes(text: &str, prefix: &str) -> BTreeMap<u32, String> {
    let (mut world, mut found) = (World::default(), BTreeMap::<u32, String>::new());
    for (first_line, text) in packages(text) {
        let clause: Vec<_> = text.lines().next().unwrap().split_whitespace().collect();
        let version = clause.get(3).and_then(|word| word.strip_prefix("go1.")?.parse().ok());
        let text = format!("{prefix}{text}");
        let outcome = world.check(clause[1], version.unwrap_or(LATEST_LANGUAGE), text.as_bytes());
        for Diagnostic { place, message, notes, hint } in outcome.err().unwrap_or_default() {
            let parts =
                [message].into_iter().chain(notes.into_iter().map(|it| it.message)).chain(hint);
            let line = found.entry(first_line + place.location.line - 1).or_default();
            parts.for_each(|part| *line += &format!("[{part}]"));
        }
    }
    found
}

fn mismatches_in(text: &str) -> Vec<String> {
    let found = outcomes(text, "");
    let compare = |(line, number): (&str, u32)| match (
        line.split_once("// error: ").map(|(_, wanted)| wanted),
        found.get(&number),
    ) {
        (None, None) => None,
        (Some(wanted), Some(found)) if found.contains(wanted) => None,
        (wanted, found) => Some(format!("{number}: wanted {wanted:?}, found {found:?}")),
    };
    text.lines().zip(1..).filter_map(compare).collect()
}
