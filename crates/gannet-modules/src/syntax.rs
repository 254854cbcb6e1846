//! The syntax that `go.mod` and `go.work` share: lines of words, some of them grouped in blocks.

use camino::Utf8Path;
use gannet_host::{Error, Result};

const PUNCTUATION: [char; 7] = ['(', ')', '[', ']', '{', '}', ','];

/// One line, with the verb of its block if it is in one. Its words still have their quotes.
pub struct Directive<'a> {
    pub line: u32,
    pub verb: &'a str,
    pub words: Vec<&'a str>,
    pub is_in_block: bool,
}

pub fn directives<'a>(file: &Utf8Path, text: &'a str) -> Result<Vec<Directive<'a>>> {
    let mut all = Vec::new();
    let mut block = None;
    for (line, text) in (1..).zip(text.lines()) {
        let mut words = split_line(text).map_err(|why| Error::at(file.as_str(), line, 0, why))?;
        match (block, &words[..]) {
            (_, []) | (None, [_, "(", ")"]) => {}
            (Some(_), [")"]) => block = None,
            (None, &[verb, "("]) => block = Some((line, verb)),
            (Some((_, verb)), _) => all.push(Directive { line, verb, words, is_in_block: true }),
            (None, _) => {
                all.push(Directive { line, verb: words.remove(0), words, is_in_block: false })
            }
        }
    }
    match block {
        Some((line, verb)) => {
            Err(Error::at(file.as_str(), line, 0, format!("this `{verb}` block is not closed")))
        }
        None => Ok(all),
    }
}

/// What a word stands for.
pub fn unquote(word: &str) -> Result<String, String> {
    if word.starts_with('"') {
        Ok(String::from_utf8_lossy(&gannet_syntax::string_value(word.as_bytes())).into_owned())
    } else if word.contains(['"', '\'', '`']) {
        Err(format!("only a pair of double quotes may enclose {word}"))
    } else {
        Ok(word.to_owned())
    }
}

/// The words of a line, without its comment.
fn split_line(line: &str) -> Result<Vec<&str>, String> {
    let is_blank = |c| matches!(c, ' ' | '\t' | '\r');
    if line.contains('\0') {
        return Err("this file has a NUL byte; if it was saved as UTF-16, save it as UTF-8".into());
    }
    let mut words = Vec::new();
    let mut rest = line.trim_start_matches(is_blank);
    while let Some(first) = rest.chars().next().filter(|_| !rest.starts_with("//")) {
        let length = match first {
            '"' | '`' => quoted_length(rest, first).ok_or("a quote is not closed")?,
            _ if PUNCTUATION.contains(&first) => 1,
            _ => {
                let end = rest.find(|c| is_blank(c) || PUNCTUATION.contains(&c));
                let word = &rest[..end.unwrap_or(rest.len())];
                check_bare_word(word.split_once("//").map_or(word, |(word, _)| word))?
            }
        };
        words.push(&rest[..length]);
        rest = rest[length..].trim_start_matches(is_blank);
    }
    Ok(words)
}

/// Gives its length.
fn check_bare_word(word: &str) -> Result<usize, String> {
    match word.chars().find(|&c| c.is_whitespace() || c.is_control() || c == '\u{fffd}') {
        Some('\u{fffd}') => Err("this line is not UTF-8".into()),
        Some(c) => Err(format!("the invisible character U+{:04X} is not allowed", c as u32)),
        None if word.contains("/*") => Err("a comment here starts with //, not /*".into()),
        None => Ok(word.len()),
    }
}

fn quoted_length(text: &str, quote: char) -> Option<usize> {
    let mut is_escaped = false;
    let end = text[1..].find(|c| {
        let is_end = c == quote && !is_escaped;
        is_escaped = c == '\\' && quote == '"' && !is_escaped;
        is_end
    });
    end.map(|at| at + 2)
}

#[cfg(test)]
mod tests {
    use gannet_host::decode;

    use super::*;

    #[test]
    fn words_end_at_punctuation_and_comments() {
        let words = split_line(r#"retract [v1.0.0,"a \" b"] c//d e"#).unwrap();
        assert_eq!(words, ["retract", "[", "v1.0.0", ",", r#""a \" b""#, "]", "c"]);
        assert_eq!(unquote(words[4]).unwrap(), "a \" b");
    }

    #[test]
    fn the_cause_of_an_unreadable_line_is_named() {
        let cases: [(&[u8], &str); 4] = [
            (b"m\0o\0d\0", "UTF-16"),
            (b"module caf\xe9", "not UTF-8"),
            (b"go\xc2\xa01.26", "U+00A0"),
            (b"/* note */", "not /*"),
        ];
        for (line, cause) in cases {
            assert!(split_line(&decode(line)).unwrap_err().contains(cause), "{cause}");
        }
    }
}
