//! Finds the files that a package's `go:embed` patterns match.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use camino::Utf8Path;
use gannet_host::{Context, EntryKind, Files, Result, fail, has_godebug, join};
use gannet_modules::is_file_name;
use regex_lite::Regex;

use crate::LoadContext;
use crate::folder::{Folder, Group};
use crate::names::check_files;
use crate::package::Package;
use crate::scan::ScannedFile;

/// What the `go:embed` directives of a package name.
#[derive(Clone, Debug, Default)]
pub struct Embedded {
    /// Each pattern, with the names of the files that it matches.
    pub patterns: Vec<(String, Vec<String>)>,
    /// All of those files.
    pub files: Vec<Arc<ScannedFile>>,
}

impl Embedded {
    pub(crate) fn resolve(
        context: &LoadContext<'_>,
        package: &Package,
        group: Group,
    ) -> Result<Self> {
        let mut patterns = BTreeMap::new();
        for file in &package.go_files {
            for directive in &file.embeds {
                for pattern in split_patterns(&directive.text) {
                    let names = Search::run(context.files, &package.directory, &pattern);
                    let names =
                        names.map_err(|error| error.located(package.location(file, directive)))?;
                    patterns.insert(pattern, names);
                }
            }
        }
        if patterns.is_empty() {
            return Ok(Self::default());
        }
        let names: BTreeSet<_> = patterns.values().flatten().cloned().collect();
        let sources = package.go_files.iter().chain(&package.other_files).map(|file| &file.name);
        check_files(package, names.iter().chain(sources).map(String::as_str))?;
        let files =
            Folder::open(context, &package.directory, group).scan(&Vec::from_iter(names))?;
        Ok(Self { patterns: patterns.into_iter().collect(), files })
    }
}

/// The patterns of one directive. The compiler reports a malformed one.
fn split_patterns(text: &str) -> Vec<String> {
    let word = Regex::new(r#""(?:[^"\\]|\\.)*"|`[^`]*`|[^\s"`]\S*"#).expect("the syntax is right");
    let words = word.find_iter(text).map(|found| found.as_str());
    let unquote = |word: &str| match word.as_bytes()[0] {
        b'"' | b'`' => {
            String::from_utf8_lossy(&gannet_syntax::string_value(word.as_bytes())).into()
        }
        _ => word.to_owned(),
    };
    words.map(unquote).collect()
}

struct Search<'a> {
    files: &'a Files,
    root: &'a Utf8Path,
    /// The pattern starts with `all:`.
    takes_hidden: bool,
    found: Vec<String>,
}

impl Search<'_> {
    fn run(files: &Files, root: &Utf8Path, pattern: &str) -> Result<Vec<String>> {
        let glob = pattern.strip_prefix("all:").unwrap_or(pattern);
        let elements = glob.split('/').map(|element| match element {
            "" | "." | ".." => None,
            _ => element_regex(element),
        });
        let Some(elements) = elements.collect::<Option<Vec<_>>>() else {
            fail!("`{pattern}` is not a pattern for files below the package's directory");
        };
        let mut search = Search { files, root, takes_hidden: glob != pattern, found: Vec::new() };
        for (path, kind) in search.matches(&elements) {
            search.add_match(path, kind)?;
        }
        if search.found.is_empty() {
            fail!("no file matches the pattern `{pattern}`");
        }
        search.found.sort();
        Ok(search.found)
    }

    fn entries(&self, directory: &str) -> Result<Vec<(String, EntryKind)>> {
        let path = self.root.join(directory);
        self.files.list(&path).cannot("read", path)
    }

    fn is_module(&self, directory: &str) -> bool {
        self.files.is_file(&self.root.join(directory).join("go.mod"))
    }

    /// What the glob matches. Only then does it matter what lies on the way there.
    fn matches(&self, elements: &[Regex]) -> Vec<(String, EntryKind)> {
        let mut found = vec![(String::new(), EntryKind::Directory)];
        for element in elements {
            let directories = std::mem::take(&mut found).into_iter();
            for (directory, _) in directories.filter(|(_, kind)| *kind != EntryKind::File) {
                let entries = self.entries(&directory).unwrap_or_default().into_iter();
                let matching = entries.filter(|(name, _)| element.is_match(name));
                found.extend(matching.map(|(name, kind)| (join(&directory, &name), kind)));
            }
        }
        found
    }

    fn add_match(&mut self, path: String, kind: EntryKind) -> Result<()> {
        for step in Utf8Path::new(&path).ancestors().filter(|step| !step.as_str().is_empty()) {
            if !step.file_name().is_some_and(is_portable) {
                fail!("cannot embed {path}: a module cannot hold the name {step}");
            } else if self.is_module(step.as_str()) {
                fail!("cannot embed {path}: it is in another module");
            } else if step != path && self.root.join(step).is_symlink() {
                fail!("cannot embed {path}: {step} is a symbolic link");
            }
        }
        let count = self.found.len();
        match kind {
            EntryKind::Directory => self.add_tree(&path)?,
            EntryKind::File => self.found.push(path.clone()),
            _ if has_godebug("embedfollowsymlinks", "1") && self.root.join(&path).is_file() => {
                self.found.push(path.clone());
            }
            EntryKind::Other => fail!("cannot embed {path}: it is not a regular file"),
        }
        if self.found.len() == count {
            fail!("the directory {path} holds no file that can be embedded");
        }
        Ok(())
    }

    fn add_tree(&mut self, directory: &str) -> Result<()> {
        for (name, kind) in self.entries(directory)? {
            let path = join(directory, &name);
            let is_hidden = name.starts_with(['.', '_']);
            match kind {
                _ if is_hidden && !(self.takes_hidden && is_portable(&name)) => {}
                EntryKind::File | EntryKind::Other if !is_portable(&name) => {
                    fail!("cannot embed {path}: a module cannot hold that name")
                }
                EntryKind::File => self.found.push(path),
                EntryKind::Directory if is_portable(&name) && !self.is_module(&path) => {
                    self.add_tree(&path)?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Whether a file or directory of this name would be part of a published module.
fn is_portable(name: &str) -> bool {
    is_file_name(name) && !matches!(name, ".git" | ".hg" | ".svn" | ".bzr")
}

/// One element of a glob, as `path.Match` reads it.
fn element_regex(element: &str) -> Option<Regex> {
    let mut regex = String::from("^(?s:");
    let mut characters = element.chars();
    let mut in_class = false;
    while let Some(character) = characters.next() {
        match character {
            '*' if !in_class => regex += ".*",
            '?' if !in_class => regex += ".",
            '[' | ']' if in_class == (character == ']') => {
                in_class = !in_class;
                regex.push(character);
            }
            '^' | '-' if in_class => regex.push(character),
            '\\' => regex += &format!("\\x{{{:x}}}", characters.next()? as u32),
            _ => regex += &format!("\\x{{{:x}}}", character as u32),
        }
    }
    Regex::new(&(regex + ")$")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_may_be_quoted() {
        assert_eq!(split_patterns(r#"a.txt "b c\x41" `d e`"#), ["a.txt", "b cA", "d e"]);
    }

    #[test]
    fn globs_have_classes_and_escapes() {
        let matches = |glob, name| element_regex(glob).unwrap().is_match(name);
        assert!(matches("*.t?t", "é.txt") && matches("[^a-c]\\*", "d*"));
        assert!(!matches("a.txt", "a-txt") && !matches("[a-c]", "d"));
        assert!(element_regex("[a").is_none());
    }
}
