//! One flag, and the forms that its value can take.

use gannet_build::{Result, fail, flag_value};

use super::Common;
use crate::help::no_flag;

pub type Words<'a> = std::iter::Cloned<std::slice::Iter<'a, String>>;

pub struct Flag<'a, 'w> {
    pub name: &'a str,
    /// What follows its `=`.
    pub attached: Option<&'a str>,
    /// The words after it.
    pub rest: &'a mut Words<'w>,
}

impl Flag<'_, '_> {
    /// The error for a flag that the command does not have. It has `others` beside those of its page.
    pub fn refuse(&self, common: &Common, others: &[String]) -> Result<()> {
        fail!("{}", no_flag(&common.words_for_go[0], self.name, others))
    }

    pub fn value(&mut self) -> Result<String> {
        flag_value(self.name, self.attached, self.rest)
    }

    /// Its value, where an empty one undoes the flag.
    pub fn text(&mut self) -> Result<Option<String>> {
        Ok(Some(self.value()?).filter(|it| !it.is_empty()))
    }

    pub fn switch(&self) -> Result<bool> {
        match self.attached {
            None | Some("1" | "t" | "T" | "true" | "True" | "TRUE") => Ok(true),
            Some("0" | "f" | "F" | "false" | "False" | "FALSE") => Ok(false),
            Some(other) => fail!("-{} is true or false, not `{other}`", self.name),
        }
    }

    /// A whole number, written as in Go source, with a sign if need be.
    pub fn number(&mut self) -> Result<i64> {
        let text = self.value()?;
        let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
        let digits = digits.to_ascii_lowercase();
        let prefixed = [("0x", 16), ("0b", 2), ("0o", 8)]
            .into_iter()
            .find_map(|(prefix, radix)| Some((digits.strip_prefix(prefix)?, radix)));
        let (body, radix) =
            prefixed.unwrap_or((&digits, if digits.starts_with('0') { 8 } else { 10 }));
        let is_plain = digits.split('_').all(|part| !part.is_empty()) && !body.contains(['+', '-']);
        match i64::from_str_radix(&format!("{sign}{}", body.replace('_', "")), radix) {
            Ok(number) if is_plain => Ok(number),
            _ => fail!("-{} needs a whole number, not `{text}`", self.name),
        }
    }
}

/// Whether `name` is one of the words of `list`.
pub fn is_among(name: &str, list: &str) -> bool {
    list.split_whitespace().any(|known| known == name)
}
