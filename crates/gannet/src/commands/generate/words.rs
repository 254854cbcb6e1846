//! The words of a `//go:generate` line.

use gannet_build::{Result, fail};

/// Splits at spaces and tabs. A word in double quotes is a Go string.
pub fn split(line: &str) -> Result<Vec<String>> {
    let (mut words, mut rest) = (Vec::new(), line);
    loop {
        rest = rest.trim_start_matches([' ', '\t']);
        if rest.is_empty() {
            return Ok(words);
        }
        let word;
        if rest.starts_with('"') {
            let Some(end) = closing_quote(rest) else { fail!("a quote is not closed") };
            (word, rest) = rest.split_at(end + 1);
            if !rest.is_empty() && !rest.starts_with([' ', '\t']) {
                fail!("a space must follow {word}");
            }
            words.push(
                String::from_utf8_lossy(&gannet_syntax::string_value(word.as_bytes())).into(),
            );
        } else {
            (word, rest) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
            words.push(word.to_owned());
        }
    }
}

/// Where the string that starts `text` ends.
fn closing_quote(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().skip(1);
    loop {
        match bytes.next()? {
            (at, b'"') => return Some(at),
            (_, b'\\') => _ = bytes.next(),
            _ => {}
        }
    }
}

/// Puts the value of each `$NAME` and `${NAME}` in its place. As in a shell, a digit or a sign such
/// as `*` is a name by itself.
pub fn expand(word: &str, value: impl Fn(&str) -> String) -> String {
    let (mut expanded, mut rest) = (String::new(), word);
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        let name;
        (name, rest) = match after.strip_prefix('{') {
            Some(inside) => inside.split_once('}').unwrap_or(("", inside)),
            None if after.starts_with(|it| "*#$@!?-0123456789".contains(it)) => after.split_at(1),
            None => {
                let end = after.find(|it: char| it != '_' && !it.is_ascii_alphanumeric());
                after.split_at(end.unwrap_or(after.len()))
            }
        };
        match name {
            "" if rest.len() == after.len() => expanded.push('$'),
            "" => {}
            _ => expanded += &value(name),
        }
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_keep_spaces_and_take_escapes() {
        assert_eq!(split(" a\t\"b \\\"c\\\\\" '' \"\" ").unwrap(), ["a", "b \"c\\", "''", ""]);
        assert!(split("\"a\\\"").is_err() && split("\"a\"b").is_err());
    }

    #[test]
    fn variables_end_where_their_names_do() {
        let expanded = |word| expand(word, |name| format!("<{name}>"));
        assert_eq!(expanded("$A_1.x${B}y$12$"), "<A_1>.x<B>y<1>2$");
        assert_eq!(expanded("a$.${}b${c"), "a$.bc");
    }
}
