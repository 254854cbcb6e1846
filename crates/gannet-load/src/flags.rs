//! Flags such as `-gcflags`, which may differ from package to package.

use camino::Utf8Path;
use gannet_host::{Result, fail, split_words};

use crate::{Package, Pattern};

/// Flags for a tool, each set for the packages that match a pattern.
#[derive(Clone, Debug, Default)]
pub struct PackageFlags {
    /// Without a pattern, flags are for the packages named on the command line.
    rules: Vec<(Option<String>, Vec<String>)>,
    /// The last value as it was written, which build information records.
    pub written: String,
}

impl PackageFlags {
    /// Adds one value of the form `[pattern=]flags`.
    pub fn add(&mut self, value: &str) -> Result<()> {
        let text = value.trim();
        let (pattern, flags) = match text.split_once('=') {
            _ if text.is_empty() || text.starts_with('-') => (None, text),
            _ if text.starts_with(['"', '\'']) => fail!("`{value}` may not start with a quote"),
            Some((pattern, flags)) if !pattern.is_empty() => (Some(pattern.trim().into()), flags),
            _ => fail!("`{value}` should be flags that start with a dash, or `pattern=flags`"),
        };
        self.rules.push((pattern, split_words(flags)?));
        self.written = value.to_owned();
        Ok(())
    }

    /// Gives every package this flag, after its others.
    pub fn add_for_all(&mut self, flag: &str) {
        self.rules.insert(0, (Some("all".to_owned()), Vec::new()));
        self.rules.iter_mut().for_each(|(_, flags)| flags.push(flag.to_owned()));
    }

    /// The flags of the last rule that applies to `package`. Patterns start from `directory`.
    pub fn of(&self, package: &Package, directory: &Utf8Path) -> &[String] {
        let rule = self.rules.iter().rev().find(|(pattern, _)| match pattern {
            Some(text) => Pattern::parse(text, directory).covers(package),
            None => package.is_named,
        });
        rule.map_or(&[], |(_, flags)| flags)
    }

    /// The flags of each rule.
    pub fn all(&self) -> impl Iterator<Item = &[String]> {
        self.rules.iter().map(|(_, flags)| flags.as_slice())
    }
}
