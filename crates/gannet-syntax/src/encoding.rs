//! Names the cause when a file is not the plain UTF-8 that Go requires.

use gannet_base::{Problem, Source};

/// The longest start of `source` that is valid text, and what is wrong with the rest.
pub(crate) fn valid_prefix(source: &Source) -> (&str, Option<Problem>) {
    let bytes = source.text.as_slice();
    let problem = |offset: usize, message: &str, hint: &str| {
        let mut problem = Problem::new(source.base.span(offset).end, message);
        problem.hint(hint);
        Some(problem)
    };
    if is_utf16(bytes) {
        return ("", problem(0, "this file is UTF-16, and Go source must be UTF-8", SAVE_AS_UTF8));
    }
    let text = std::str::from_utf8(bytes)
        .unwrap_or_else(|_| bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()));
    let mut suspects = memchr::memchr2_iter(0, 0xef, text.as_bytes());
    match suspects.find(|&at| text[at..].starts_with(['\0', '\u{feff}'])) {
        Some(at) if bytes[at] == 0 => {
            let hint = "remove it, or write `\\x00` if it is in a string";
            (&text[..at], problem(at, "the file holds a NUL byte", hint))
        }
        Some(at) => {
            let message = "a byte-order mark is allowed only at the start of a file";
            (
                &text[..at],
                problem(at, message, "remove it, or write `\\ufeff` if it is in a string"),
            )
        }
        None if text.len() < bytes.len() => {
            let byte = bytes[text.len()];
            let message = format!(
                "byte 0x{byte:02X} is not valid UTF-8 here; the file may be in Latin-1 or Windows-1252"
            );
            (text, problem(text.len(), &message, SAVE_AS_UTF8))
        }
        None => (text, None),
    }
}

/// The cause of a file's syntax errors, if its lines end as on the classic Mac OS.
pub(crate) fn lone_carriage_returns(source: &Source) -> Option<Problem> {
    let text = source.text.trim_ascii_end();
    let first = memchr::memchr(b'\r', text).filter(|_| !text.contains(&b'\n'))?;
    let message = "the lines of this file end in a lone carriage return, so Go reads them as one";
    let mut problem = Problem::new(source.base.span(first).end, message);
    problem.hint("save the file with LF or CRLF line ends");
    Some(problem)
}

const SAVE_AS_UTF8: &str = "save the file as UTF-8";

fn is_utf16(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [0xff, 0xfe, ..]
            | [0xfe, 0xff, ..]
            | [1..=255, 0, 1..=255, 0, ..]
            | [0, 1..=255, 0, 1..=255, ..]
    )
}

/// A message and a hint for a character that cannot start a token.
pub(crate) fn stray_character(character: char) -> (String, Option<&'static str>) {
    let (what, hint) = match character {
        '“' | '”' | '„' => ("curly quote", Some("use the straight quote `\"`")),
        '‘' | '’' | '‚' => ("curly quote", Some("use the straight quote `'`")),
        '\u{a0}' | '\u{202f}' => ("non-breaking space", Some("use a plain space")),
        '\u{200b}'..='\u{200f}' | '\u{2060}' => ("invisible character", Some("remove it")),
        '–' | '—' | '−' => ("dash", Some("use the plain minus sign `-`")),
        '?' => ("character", Some("Go has no `?:` operator; use an `if` statement")),
        '#' => ("character", Some("comments start with `//`")),
        _ if character.is_whitespace() => ("special space", Some("use a plain space")),
        _ => ("character", None),
    };
    let code = character as u32;
    let shown = match character.escape_debug().len() {
        1 | 2 if !character.is_control() => format!("`{character}` (U+{code:04X})"),
        _ => format!("U+{code:04X}"),
    };
    (format!("{what} {shown} is not allowed outside strings and comments"), hint)
}
