//! Reads `go.mod` and `go.work`, which share one syntax.

use std::fmt;

use camino::{Utf8Path, Utf8PathBuf};

use super::version::{GoVersion, is_canonical};
use crate::files::absolute;
use crate::{Error, Result};

/// The language version of a module that states none.
pub const DEFAULT_LANGUAGE: u32 = 16;

/// A module at one version. The version of a main module, or of a directory, is empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ModuleVersion {
    /// The module's path.
    pub path: String,
    /// Its version.
    pub version: String,
}

impl ModuleVersion {
    pub(crate) fn new(path: &str, version: &str) -> Self {
        Self { path: path.to_owned(), version: version.to_owned() }
    }

    /// Which of two versions is the later.
    pub fn compare_version(&self, other: &Self) -> std::cmp::Ordering {
        super::compare_versions(&self.version, &other.version)
    }
}

impl fmt::Display for ModuleVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.version.is_empty() { "" } else { " " };
        write!(f, "{}{separator}{}", self.path, self.version)
    }
}

/// A `replace` directive.
#[derive(Clone, Debug)]
pub struct Replacement {
    /// An empty version stands for all.
    pub from: ModuleVersion,
    pub to: ModuleVersion,
    /// Where `to` is, if it is a directory.
    pub directory: Option<Utf8PathBuf>,
}

/// The directives of one file.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    pub module: String,
    pub go: Option<GoVersion>,
    pub toolchain: Option<GoVersion>,
    pub godebug: Vec<(String, String)>,
    pub require: Vec<ModuleVersion>,
    pub exclude: Vec<ModuleVersion>,
    pub replace: Vec<Replacement>,
    pub tools: Vec<String>,
    pub ignore: Vec<String>,
    pub uses: Vec<Utf8PathBuf>,
}

/// Whose file is being read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role<'a> {
    /// The user's own, whose relative paths start from this directory. Every line must be right.
    Main(&'a Utf8Path),
    /// A dependency's, in which only the module, its Go version and its requirements count.
    Dependency,
}

impl Manifest {
    pub fn parse(file: &Utf8Path, text: &str, role: Role<'_>) -> Result<Self> {
        let mut manifest = Self::default();
        let mut block: Option<(u32, String)> = None;
        for (number, line) in (1..).zip(text.lines()) {
            let error = |message: String| Error::at(file.as_str(), number, 0, message);
            let words = split_line(line).ok_or_else(|| error("a quote is not closed".into()))?;
            let (verb, arguments) = match (&block, &words[..]) {
                (_, []) | (None, [_, "(", ")"]) => continue,
                (Some(_), [")"]) => {
                    block = None;
                    continue;
                }
                (None, [verb, "("]) => {
                    block = Some((number, (*verb).to_owned()));
                    continue;
                }
                (Some((_, verb)), arguments) => (verb.as_str(), arguments),
                (None, [verb, arguments @ ..]) => (*verb, arguments),
            };
            manifest.add(verb, arguments, role).map_err(error)?;
        }
        match block {
            Some((line, verb)) => {
                Err(Error::at(file.as_str(), line, 0, format!("this `{verb}` block is not closed")))
            }
            None => Ok(manifest),
        }
    }

    pub fn language(&self) -> u32 {
        self.go.map_or(DEFAULT_LANGUAGE, |version| version.minor)
    }

    /// Whether it lists every module that its packages need, so that the graph can stop at them.
    pub fn is_pruned(&self) -> bool {
        self.language() >= 17
    }

    fn add(&mut self, verb: &str, arguments: &[&str], role: Role<'_>) -> Result<(), String> {
        match (verb, arguments, role) {
            ("module", [path], _) => self.module = (*path).to_owned(),
            ("go", [version], Role::Dependency) => self.go = GoVersion::parse(version),
            ("go", [version], _) => {
                let parsed = GoVersion::parse(version);
                self.go = Some(parsed.ok_or(format!("`{version}` is not a Go version like 1.26"))?);
            }
            ("require", [path, version], _) => self.require.push(ModuleVersion::new(path, version)),
            ("ignore", [path], _) => self.ignore.push((*path).to_owned()),
            (_, _, Role::Dependency) | ("retract", [_, ..], _) => {}
            ("toolchain", [name], _) => {
                self.toolchain = name.strip_prefix("go").and_then(GoVersion::parse);
            }
            ("godebug", [setting], _) if setting.contains('=') => {
                let pair = setting.split_once('=');
                self.godebug.extend(pair.map(|(key, value)| (key.to_owned(), value.to_owned())));
            }
            ("exclude", [path, version], _) => self.exclude.push(ModuleVersion::new(path, version)),
            ("replace", _, Role::Main(base)) => self.replace.push(replacement(arguments, base)?),
            ("tool", [path], _) => self.tools.push((*path).to_owned()),
            ("use", [path], Role::Main(base)) => self.uses.push(absolute(base, path)),
            _ => return Err(usage(verb)),
        }
        Ok(())
    }
}

fn usage(verb: &str) -> String {
    let operands = match verb {
        "module" | "tool" | "use" | "ignore" => "PATH",
        "go" | "retract" => "VERSION",
        "toolchain" => "NAME",
        "godebug" => "KEY=VALUE",
        "require" | "exclude" => "MODULE VERSION",
        "replace" => "MODULE [VERSION] => MODULE VERSION`, or `... => ./DIRECTORY",
        _ if verb.starts_with("<<<<<<<") => return "a merge conflict is not resolved here".into(),
        _ => return format!("there is no directive `{verb}`"),
    };
    format!("this should read `{verb} {operands}`")
}

/// Whether a word names a directory, as opposed to a module or package.
pub fn is_directory_path(path: &str) -> bool {
    matches!(path, "." | "..") || ["./", "../", "/"].iter().any(|start| path.starts_with(start))
}

pub fn replacement(words: &[&str], base: &Utf8Path) -> Result<Replacement, String> {
    let (from, to) = match words {
        [path, "=>", to @ ..] => (ModuleVersion::new(path, ""), to),
        [path, version, "=>", to @ ..] => (ModuleVersion::new(path, version), to),
        _ => return Err(usage("replace")),
    };
    let (to, directory) = match to {
        [path] if is_directory_path(path) => {
            (ModuleVersion::new(path, ""), Some(absolute(base, path)))
        }
        [path, version] if is_canonical(version) => (ModuleVersion::new(path, version), None),
        _ => return Err(usage("replace")),
    };
    Ok(Replacement { from, to, directory })
}

/// The words of a line, without quotes and without its comment.
fn split_line(line: &str) -> Option<Vec<&str>> {
    let mut words = Vec::new();
    let mut rest = line.trim_start();
    while let Some(first) = rest.chars().next().filter(|_| !rest.starts_with("//")) {
        let (word, after) = match first {
            '"' | '`' => rest[1..].split_once(first)?,
            '(' | ')' => rest.split_at(1),
            _ => {
                let end = rest.find(|c: char| c.is_whitespace() || c == '(' || c == ')');
                let word = &rest[..end.unwrap_or(rest.len())];
                rest.split_at(word.find("//").unwrap_or(word.len()))
            }
        };
        words.push(word);
        rest = after.trim_start();
    }
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Manifest> {
        Manifest::parse("/m/go.mod".into(), text, Role::Main("/m".into()))
    }

    #[test]
    fn blocks_quotes_and_comments_are_read() {
        let text = "module \"a.b/c\" // mine\r\ngo 1.21.3\r\nrequire(\r\n\tx.y/z v1.0.0// indirect\r\n)\r\n\
                    replace x.y/z => \"../my z\"";
        let manifest = parse(text).unwrap();
        assert_eq!((manifest.module.as_str(), manifest.language()), ("a.b/c", 21));
        assert_eq!(manifest.require, [ModuleVersion::new("x.y/z", "v1.0.0")]);
        assert_eq!(manifest.replace[0].directory.as_deref(), Some("/my z".into()));
    }

    #[test]
    fn a_mistake_names_its_line() {
        let Err(Error::Source(found)) = parse("module m\nrequire x.y/z\n") else { panic!() };
        assert_eq!(found[0].place.location.line, 2);
        assert_eq!(found[0].message, "this should read `require MODULE VERSION`");
    }
}
