//! Response files, which hold the arguments of a tool that is given `@file`.
//!
//! Go 1.26 has an argument on each line, in which `\\` and `\n` are escapes. From Go 1.27 they are
//! split at white space and quoted much as a shell's are.

use gannet_host::{Files, Result, fail};
use gannet_target::Release;

/// Files may name other files, to this depth.
const MAX_DEPTH: u32 = 16;

/// The text of a file that holds one argument.
pub fn encode(release: Release, argument: &str) -> String {
    if release < Release::Go1_27 {
        argument.replace('\\', r"\\").replace('\n', r"\n")
    } else {
        format!("'{}'", argument.replace('\'', r"'\''"))
    }
}

/// A command line, with the arguments of each file in place of its name.
pub fn expand(release: Release, words: &[String]) -> Result<Vec<String>> {
    let mut expanded = Vec::new();
    let mut pending: Vec<_> = words.iter().rev().map(|word| (word.clone(), 0)).collect();
    while let Some((word, depth)) = pending.pop() {
        match word.strip_prefix('@') {
            None => expanded.push(word),
            Some(path) if depth == MAX_DEPTH => fail!("the response file {path} includes itself"),
            Some(path) => {
                let inner = decode(release, &Files::default().read_text(path.as_ref())?);
                pending.extend(inner.into_iter().rev().map(|word| (word, depth + 1)));
            }
        }
    }
    Ok(expanded)
}

fn decode(release: Release, text: &str) -> Vec<String> {
    if release >= Release::Go1_27 {
        return split_quoted(text);
    }
    let unescape = |line: &str| {
        line.split(r"\\").map(|it| it.replace(r"\n", "\n")).collect::<Vec<_>>().join(r"\")
    };
    text.trim().lines().map(unescape).collect()
}

fn split_quoted(mut text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    loop {
        let continued = ["\\\n", "\\\r\n"].iter().find_map(|it| text.strip_prefix(it));
        if let Some(rest) = continued.filter(|_| quote != Some('\'')) {
            text = rest;
            continue;
        }
        let mut rest = text.chars();
        let Some(character) = rest.next() else { return words.into_iter().chain(word).collect() };
        let is_escape = character == '\\'
            && quote.is_none_or(|it| it == '"' && rest.as_str().starts_with(['\\', '"', '$', '`']));
        match (character, quote) {
            _ if is_escape => word.get_or_insert_default().extend(rest.next()),
            (' ' | '\t' | '\r' | '\n', None) => words.extend(word.take()),
            ('"' | '\'', None) => (quote, _) = (Some(character), word.get_or_insert_default()),
            _ if quote == Some(character) => quote = None,
            _ => word.get_or_insert_default().push(character),
        }
        text = rest.as_str();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_release_reads_what_is_written_for_it() {
        for release in Release::ALL {
            for argument in ["-a=\"b c\" 'd'", "a\\n\\\nb", "$é`\\"] {
                assert_eq!(decode(release, &encode(release, argument)), [argument], "{release}");
            }
        }
    }

    #[test]
    fn the_releases_split_one_text_differently() {
        let text = "-p \"a b\"\r\nc\\\\d\r\n";
        assert_eq!(decode(Release::Go1_26, text), ["-p \"a b\"", r"c\d"]);
        assert_eq!(decode(Release::Go1_27, text), ["-p", "a b", r"c\d"]);
    }

    #[test]
    fn a_backslash_escapes_less_within_quotes() {
        let words = split_quoted("\"\" \\q \"\\q\\$\\\"\" '\\\"' a\\\r\nb\"c\\\nd\"");
        assert_eq!(words, ["", "q", "\\q$\"", "\\\"", "abcd"]);
    }
}
