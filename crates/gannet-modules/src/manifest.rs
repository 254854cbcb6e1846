//! What the directives of `go.mod` and `go.work` mean, and which of them each file may hold.

use std::fmt;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_base::{Location, Name};
use gannet_host::{Error, GoVersion, Result, absolute, decode, has_lone_returns};

use crate::names::{Series, is_directory_path, is_import_path};
use crate::syntax::{Directive, directives, unquote};
use crate::version::{canonical, is_canonical};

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
    /// What stands in for it.
    pub to: ModuleVersion,
    /// Where `to` is, if it is a directory.
    pub directory: Option<Utf8PathBuf>,
}

/// The directives of one file.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    /// The path in the `module` directive.
    pub module: String,
    /// The `go` line.
    pub go: Option<GoVersion>,
    /// The `toolchain` line.
    pub toolchain: Option<String>,
    /// Each `key=value`, and where it is written.
    pub godebug: Vec<(Location, String)>,
    /// The `require` directives.
    pub require: Vec<ModuleVersion>,
    /// The `exclude` directives.
    pub exclude: Vec<ModuleVersion>,
    /// The `replace` directives.
    pub replace: Vec<Replacement>,
    /// The packages that `tool` directives name.
    pub tools: Vec<String>,
    /// The directories that patterns skip.
    pub ignore: Vec<String>,
    /// The directories of a workspace's modules.
    pub uses: Vec<Utf8PathBuf>,
    /// A module whose version is a query, such as a branch, that only the go command can answer.
    pub query: Option<ModuleVersion>,
}

/// Whose file is being read. The user's own must be right in every line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role<'a> {
    /// The user's `go.mod`, whose relative paths start from this directory.
    Main(&'a Utf8Path),
    /// The user's `go.work`, likewise.
    Workspace(&'a Utf8Path),
    /// A dependency's `go.mod`, in which most directives do not count.
    Dependency,
}

impl Role<'_> {
    fn heeds(self, verb: &str) -> bool {
        let verbs = match self {
            Self::Main(_) => {
                "module go toolchain godebug require exclude replace retract tool ignore"
            }
            Self::Workspace(_) => "go toolchain godebug use replace",
            Self::Dependency => "module go require ignore",
        };
        verbs.split(' ').any(|known| known == verb)
    }
}

impl Manifest {
    /// Reads `bytes`, which are those of `file`.
    pub fn parse(file: &Utf8Path, bytes: &[u8], role: Role<'_>) -> Result<Self> {
        if has_lone_returns(bytes) {
            let message = "the lines of this file end in a lone carriage return";
            return Err(Error::at(file.as_str(), 1, 0, message));
        }
        let mut reader = Reader { manifest: Self::default(), file, role };
        let text = decode(bytes);
        let mut all = directives(file, &text)?;
        // A retraction is about the module, which may be named below it.
        all.sort_by_key(|directive| directive.verb == "retract");
        for directive in &all {
            reader
                .add(directive)
                .map_err(|why| Error::at(file.as_str(), directive.line, 0, why))?;
        }
        Ok(reader.manifest)
    }

    /// The `N` of its language version, `go1.N`.
    pub fn language(&self) -> u32 {
        self.go.map_or(DEFAULT_LANGUAGE, |version| version.minor)
    }

    /// Whether it lists every module that its packages need, so that the graph can stop at them.
    pub fn is_pruned(&self) -> bool {
        self.language() >= 17
    }
}

struct Reader<'a> {
    manifest: Manifest,
    file: &'a Utf8Path,
    role: Role<'a>,
}

impl Reader<'_> {
    fn add(&mut self, directive: &Directive<'_>) -> Result<(), String> {
        let &Directive { line, verb, ref words, is_in_block } = directive;
        if !self.role.heeds(verb) {
            return if self.role == Role::Dependency { Ok(()) } else { Err(self.stranger(verb)) };
        }
        let manifest = &mut self.manifest;
        let is_repeated = match verb {
            "module" => !manifest.module.is_empty(),
            "go" => manifest.go.is_some(),
            "toolchain" => manifest.toolchain.is_some(),
            _ => false,
        };
        match (verb, &words[..], self.role) {
            _ if is_repeated => return Err(format!("this is the second `{verb}` line")),
            ("go" | "toolchain", ..) if is_in_block => return Err(usage(verb)),
            ("module", [path], _) => manifest.module = unquote(path)?,
            ("go", [version], role) => manifest.go = Some(go_version(version, role)?),
            ("toolchain", &[name], _) if name == "default" || name.starts_with("go1.") => {
                manifest.toolchain = Some(name.to_owned());
            }
            ("godebug", &[setting], _) if setting.contains('=') && !setting.contains('"') => {
                let location = Location { file: Name::new(self.file.as_str()), line, column: 0 };
                manifest.godebug.push((location, setting.to_owned()));
            }
            ("require" | "exclude", [path, version], _) => {
                let module = self.module_version(&unquote(path)?, version, true)?;
                let Manifest { require, exclude, .. } = &mut self.manifest;
                if verb == "require" { require } else { exclude }.push(module);
            }
            ("replace", _, Role::Main(base) | Role::Workspace(base)) => {
                self.replace(words, base)?
            }
            ("retract", &[low @ high] | &["[", low, ",", high, "]"], _) => {
                let path = manifest.module.clone();
                self.module_version(&path, low, true)
                    .and(self.module_version(&path, high, true))?;
            }
            ("tool", [path], _) => match unquote(path)? {
                path if is_import_path(&path) => manifest.tools.push(path),
                path => return Err(format!("{path:?} is not a valid import path")),
            },
            ("ignore", [path], _) => manifest.ignore.push(unquote(path)?),
            ("use", [path], Role::Workspace(base)) => {
                manifest.uses.push(absolute(base, unquote(path)?));
            }
            _ => return Err(usage(verb)),
        }
        Ok(())
    }

    fn module_version(
        &mut self,
        path: &str,
        version: &str,
        must_fit: bool,
    ) -> Result<ModuleVersion, String> {
        let version = unquote(version)?;
        if matches!(self.role, Role::Main(_)) && !is_canonical(&version) {
            return Ok(self.manifest.query.insert(ModuleVersion::new(path, &version)).clone());
        }
        let full =
            canonical(&version).ok_or(format!("`{version}` is not a version like v1.2.3"))?;
        match Series::of(path) {
            None if must_fit => Err(format!("{path} does not end in a valid major version")),
            Some(series) if must_fit && !series.admits(&full) => {
                let wanted = series.major.unwrap_or("v0 or v1");
                Err(format!("{path} cannot be at {full}: that path is for {wanted}"))
            }
            _ => Ok(ModuleVersion::new(path, &full)),
        }
    }

    fn replace(&mut self, words: &[&str], base: &Utf8Path) -> Result<(), String> {
        let (from, target, version) = match *words {
            [path, "=>", to, ref rest @ ..] => (ModuleVersion::new(&unquote(path)?, ""), to, rest),
            [path, version, "=>", to, ref rest @ ..] => {
                (self.module_version(&unquote(path)?, version, true)?, to, rest)
            }
            _ => return Err(usage("replace")),
        };
        let target = unquote(target)?;
        let (to, directory) = match (version, is_directory_path(&target)) {
            _ if target.contains('\\') => {
                return Err(format!("write {target} with forward slashes"));
            }
            ([], true) => (ModuleVersion::new(&target, ""), Some(absolute(base, &target))),
            ([version], false) => {
                let must_fit = matches!(self.role, Role::Main(_));
                (self.module_version(&target, version, must_fit)?, None)
            }
            _ => return Err(usage("replace")),
        };
        self.manifest.replace.push(Replacement { from, to, directory });
        Ok(())
    }

    fn stranger(&self, verb: &str) -> String {
        match self.role {
            _ if verb.starts_with("<<<<<<<") => "a merge conflict is not resolved here".into(),
            Role::Workspace(_) => format!("go.work has no directive `{verb}`"),
            _ => format!("go.mod has no directive `{verb}`"),
        }
    }
}

fn go_version(text: &str, role: Role<'_>) -> Result<GoVersion, String> {
    // A published file cannot be mended, so its language version is taken from `v1.21-pre` too.
    let salvaged = || {
        let minor = text.trim_start_matches('v').strip_prefix("1.")?;
        Some(GoVersion::language(minor.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?))
    };
    let version =
        GoVersion::parse(text).or_else(|| salvaged().filter(|_| role == Role::Dependency));
    version.ok_or(format!("`{text}` is not a Go version like 1.26"))
}

fn usage(verb: &str) -> String {
    let operands = match verb {
        "go" => "VERSION",
        "retract" => "VERSION`, or `retract [FIRST, LAST]",
        "toolchain" => "go1.N.P",
        "godebug" => "KEY=VALUE",
        "require" | "exclude" => "MODULE VERSION",
        "replace" => "MODULE [VERSION] => MODULE VERSION`, or `... => ./DIRECTORY",
        _ => "PATH",
    };
    format!("this should read `{verb} {operands}`")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Manifest> {
        Manifest::parse("/m/go.mod".into(), text.as_bytes(), Role::Main("/m".into()))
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
    fn a_dependency_is_read_leniently() {
        let text = b"module a.b/c\ngo v1.21-pre\nnew thing\nretract what\nrequire x.y/z v1.2\n";
        let manifest = Manifest::parse("go.mod".into(), text, Role::Dependency).unwrap();
        assert_eq!(manifest.language(), 21);
        assert_eq!(manifest.require, [ModuleVersion::new("x.y/z", "v1.2.0")]);
    }

    #[test]
    fn a_mistake_names_its_line() {
        let Err(Error::Source(found)) = parse("module m\nrequire x.y/z\n") else { panic!() };
        assert_eq!(found[0].place.location.line, 2);
        assert_eq!(found[0].message, "this should read `require MODULE VERSION`");
    }
}
