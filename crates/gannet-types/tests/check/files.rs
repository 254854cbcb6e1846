//! Runs the files in `tests/files`.
//!
//! A file holds one or more packages, and later ones can import earlier ones by name. A package
//! clause may be followed by `// go1.N`. A line that must have an error ends in `// error: TEXT`,
//! where TEXT is part of the message, of a note or of the hint. No other line may have one.
//!
//! A file is checked as each release, unless it starts with `//go:build go1.N`, which names the
//! oldest. `// go1.N error: TEXT` marks an error of that release alone.

use std::collections::BTreeMap;

use gannet_base::Diagnostic;
use gannet_target::Release;

use crate::support::{World, packages, test_files};

#[test]
fn errors_are_on_the_marked_lines() {
    let mut mismatches = Vec::new();
    for (name, text) in test_files() {
        let oldest = text.lines().next().and_then(|line| line.strip_prefix("//go:build go1."));
        let oldest = oldest.map_or(0, |minor| minor.parse().unwrap());
        for release in Release::ALL.into_iter().filter(|it| it.minor() >= oldest) {
            let lines = mismatches_in(&text, release).into_iter();
            mismatches.extend(lines.map(|line| format!("{release}: {name}:{line}")));
        }
    }
    assert!(mismatches.is_empty(), "\n{}", mismatches.join("\n"));
}

#[test]
fn line_endings_and_byte_order_marks_change_nothing() {
    for (name, text) in test_files() {
        let saved_on_windows = text.trim_end().replace('\n', "\r\n");
        let newest = |text, prefix| outcomes(text, prefix, World::default());
        assert_eq!(newest(&text, ""), newest(&saved_on_windows, "\u{feff}"), "{name}");
    }
}

#[test]
fn errors_are_the_same_where_packages_are_only_checked() {
    for (name, text) in test_files() {
        let only_checked = World { is_only_checked: true, ..World::default() };
        assert_eq!(
            outcomes(&text, "", only_checked),
            outcomes(&text, "", World::default()),
            "{name}"
        );
    }
}

/// The errors of each line, with all their text. Each package gets `prefix` before it.
fn outcomes(text: &str, prefix: &str, mut world: World) -> BTreeMap<u32, String> {
    let (release, mut found) = (world.release, BTreeMap::<u32, String>::new());
    for (first_line, text) in packages(text) {
        let clause: Vec<_> = text.lines().next().unwrap().split_whitespace().collect();
        let version = clause.get(3).and_then(|word| word.strip_prefix("go1.")?.parse().ok());
        let text = format!("{prefix}{text}");
        let outcome = world.check(clause[1], version.unwrap_or(release.minor()), text.as_bytes());
        for Diagnostic { place, message, notes, hint } in outcome.err().unwrap_or_default() {
            let parts =
                [message].into_iter().chain(notes.into_iter().map(|it| it.message)).chain(hint);
            let line = found.entry(first_line + place.location.line - 1).or_default();
            parts.for_each(|part| *line += &format!("[{part}]"));
        }
    }
    found
}

fn mismatches_in(text: &str, release: Release) -> Vec<String> {
    let found = outcomes(text, "", World { release, ..World::default() });
    let own_mark = format!("// {release} error: ");
    let compare = |(line, number): (&str, u32)| match (
        line.split_once("// error: ").or(line.split_once(&own_mark)).map(|(_, wanted)| wanted),
        found.get(&number),
    ) {
        (None, None) => None,
        (Some(wanted), Some(found)) if found.contains(wanted) => None,
        (wanted, found) => Some(format!("{number}: wanted {wanted:?}, found {found:?}")),
    };
    text.lines().zip(1..).filter_map(compare).collect()
}
