//! The words of command lines and settings, in the go command's syntax.

use crate::{Error, Result, fail};

/// The name of a flag that is written `-name`, `--name` or `-name=value`, and that value.
pub fn split_flag(word: &str) -> Option<(&str, Option<&str>)> {
    let flag = word.strip_prefix("--").or_else(|| word.strip_prefix('-'))?;
    let (name, value) =
        flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
    (!name.is_empty()).then_some((name, value))
}

/// The value of a flag: what follows its `=`, or else the next word.
pub fn flag_value(
    name: &str,
    attached: Option<&str>,
    rest: &mut impl Iterator<Item = String>,
) -> Result<String> {
    let value = attached.map(str::to_owned).or_else(|| rest.next());
    value.ok_or_else(|| Error::Message(format!("-{name} needs a value")))
}

/// Splits at spaces. A word that starts with a quote runs to the next such quote.
pub fn split_words(text: &str) -> Result<Vec<String>> {
    let mut words = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let (word, after) = if first == '"' || first == '\'' {
            let Some(parts) = rest[1..].split_once(first) else {
                fail!("a quote is not closed in: {text}");
            };
            parts
        } else {
            rest.split_once(char::is_whitespace).unwrap_or((rest, ""))
        };
        words.push(word.to_owned());
        rest = after.trim_start();
    }
    Ok(words)
}
