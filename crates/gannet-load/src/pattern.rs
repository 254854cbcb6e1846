//! Package patterns, and the import paths that they stand for.

use camino::{Utf8Path, Utf8PathBuf};
use gannet_host::{EntryKind, Result, absolute, below, fail, join};
use gannet_modules::{Module, Modules, is_directory_path};
use regex_lite::Regex;

use crate::LoadContext;
use crate::package::Package;

/// One argument that names packages.
pub enum Pattern {
    /// The main modules' packages, and all that they and their tests import.
    All,
    Std,
    Cmd,
    Tool,
    Work,
    ImportPath(Wildcard),
    Directory(Wildcard),
}

/// A path in which `...` stands for any text, other than a way into a `vendor` directory.
pub struct Wildcard {
    text: String,
    regex: Option<Regex>,
}

impl Wildcard {
    fn new(text: &str) -> Self {
        let regex = text.contains("...").then(|| {
            let marked = mark_vendor(text);
            let (stem, tail) = match marked.strip_suffix("/...") {
                Some(stem) => (stem, "(/[^\\x00]*)?"),
                None => (marked.as_str(), ""),
            };
            let pieces: Vec<_> = stem.split("...").map(regex_lite::escape).collect();
            Regex::new(&format!("^{}{tail}$", pieces.join("[^\\x00]*"))).ok()
        });
        Self { text: text.to_owned(), regex: regex.flatten() }
    }

    fn matches(&self, path: &str) -> bool {
        self.regex.as_ref().map_or(self.text == path, |regex| regex.is_match(&mark_vendor(path)))
    }

    /// The text before the first wildcard.
    fn prefix(&self) -> &str {
        self.text.split("...").next().unwrap_or_default()
    }

    /// Whether anything at or below `path` could match.
    fn may_match_below(&self, path: &str) -> bool {
        path.starts_with(self.prefix()) || below(self.prefix(), path).is_some()
    }
}

/// Replaces each `vendor` element that has more after it by a character that no path holds.
fn mark_vendor(path: &str) -> String {
    format!("/{path}").replace("/vendor/", "/\0/")
}

/// An import path without doubled or final slashes, and with `.` and `..` resolved.
fn clean(path: &str) -> String {
    absolute("".into(), path).into_string()
}

/// Whether `text` is a pattern of import paths, spelled in the shortest way.
pub fn is_clean_import_pattern(text: &str) -> bool {
    matches!(Pattern::parse(text, "/".into()), Pattern::ImportPath(_)) && text == clean(text)
}

impl Pattern {
    pub fn parse(text: &str, directory: &Utf8Path) -> Self {
        match text {
            "all" => Self::All,
            "std" => Self::Std,
            "cmd" => Self::Cmd,
            "tool" => Self::Tool,
            "work" => Self::Work,
            _ if is_directory_path(text) => {
                Self::Directory(Wildcard::new(absolute(directory, text).as_str()))
            }
            _ => Self::ImportPath(Wildcard::new(&clean(text))),
        }
    }

    /// Whether it names one package, which must then exist.
    pub fn is_exact(&self) -> bool {
        matches!(self, Self::ImportPath(path) | Self::Directory(path) if path.regex.is_none())
    }

    /// Whether it matches a package that is already loaded.
    pub fn covers(&self, package: &Package) -> bool {
        let is_command = below(&package.home, "cmd").is_some();
        match self {
            Self::All => true,
            Self::Std => package.in_distribution && !is_command,
            Self::Cmd => package.in_distribution && is_command,
            Self::Tool => package.is_tool,
            Self::Work => package.module.as_ref().is_some_and(|module| module.is_main()),
            Self::ImportPath(wildcard) => wildcard.matches(&package.import_path),
            Self::Directory(wildcard) => wildcard.matches(package.directory.as_str()),
        }
    }

    /// The import paths that match. Build constraints may yet leave some of them empty.
    pub fn expand(&self, context: &LoadContext<'_>, modules: &Modules<'_>) -> Result<Vec<String>> {
        let mut walk = Walk { context, stops_at_modules: true, found: Vec::new() };
        let source = context.toolchain.source();
        let tools = || modules.tools().cloned();
        match self {
            Self::ImportPath(path) if self.is_exact() => walk.found.push(path.text.clone()),
            Self::Directory(path) if self.is_exact() => {
                walk.found.push(import_path_of(context, modules, path.text.as_ref())?);
            }
            Self::Directory(wildcard) => return walk.directories(modules, wildcard),
            Self::ImportPath(wildcard) => {
                walk.import_paths(modules, wildcard, |path| wildcard.matches(path))?
            }
            Self::Std => walk.tree(&source, "", &|_| true),
            Self::Cmd => walk.tree(&source.join("cmd"), "cmd", &|_| true),
            Self::All if modules.go_path.is_some() => {
                walk.import_paths(modules, &Wildcard::new("..."), |_| true)?
            }
            Self::Tool | Self::Work if modules.go_path.is_some() => {
                fail!("the patterns `tool` and `work` need modules, and this is GOPATH mode")
            }
            Self::Tool => walk.found.extend(tools()),
            Self::All | Self::Work => {
                modules.main_modules().for_each(|module| walk.module(module, &|_| true));
                walk.found.extend(tools().filter(|_| matches!(self, Self::All)));
            }
        }
        walk.found.sort();
        walk.found.dedup();
        Ok(walk.found)
    }
}

/// The import path of the package in `directory`.
pub fn import_path_of(
    context: &LoadContext<'_>,
    modules: &Modules<'_>,
    directory: &Utf8Path,
) -> Result<String> {
    if !context.files.is_directory(directory) {
        fail!("there is no directory {directory}");
    }
    if let Some(go_path) = &modules.go_path {
        return Ok(go_path.import_path_of(directory));
    }
    let within = |root: &Utf8Path| directory.strip_prefix(root).ok().map(Utf8Path::as_str);
    let in_module = |path: &str, root: &Utf8Path| {
        Some(join(path, within(root).filter(|_| modules.holds(root, directory))?))
    };
    let vendored = |root: &Utf8Path| within(root).filter(|rest| !rest.is_empty());
    if let Some((vendor, path)) =
        modules.vendor.as_ref().and_then(|it| Some((it, vendored(&it.directory)?)))
    {
        if vendor.module_of(path).is_none() && context.files.has_go_file(directory) {
            fail!("{directory} is not in vendor/modules.txt; run `go mod vendor`");
        }
        return Ok(path.to_owned());
    }
    let source = context.toolchain.source();
    let is_nested = |root: &Utf8Path| root.starts_with(&source) && directory.starts_with(root);
    if let Some(path) =
        within(&source).filter(|_| !modules.main_modules().any(|it| is_nested(&it.directory)))
    {
        return Ok(path.to_owned());
    }
    for module in modules.main_modules() {
        let Some(path) = in_module(&module.id.path, &module.directory) else { continue };
        if vendored(&module.directory.join("vendor")).is_some() {
            fail!("{directory} is in a vendor directory, which this build does not use");
        }
        return Ok(path);
    }
    if let Some(absence) = modules.absence() {
        fail!("{absence}");
    }
    let mut required = modules.required().into_iter().flatten();
    match required.find_map(|id| in_module(&id.path, &modules.files_of(&id).ok()?.0)) {
        Some(path) => Ok(path),
        None if modules.is_workspace => {
            fail!(
                "{directory} is in none of the modules that go.work uses; run `go work use` with its module's directory"
            )
        }
        None => fail!("{directory} is outside the main module and the modules that it requires"),
    }
}

struct Walk<'a> {
    context: &'a LoadContext<'a>,
    stops_at_modules: bool,
    found: Vec<String>,
}

impl Walk<'_> {
    /// Adds each directory of Go files at or below `directory`, whose name is `path`.
    fn tree(&mut self, directory: &Utf8Path, path: &str, may_enter: &dyn Fn(&str) -> bool) {
        let entries = self.context.files.list(directory).unwrap_or_default();
        let is_go =
            |(name, kind): &(String, _)| name.ends_with(".go") && *kind != EntryKind::Directory;
        if entries.iter().any(is_go) && path != "builtin" {
            self.found.push(path.to_owned());
        }
        for (name, _) in entries.iter().filter(|(_, kind)| *kind == EntryKind::Directory) {
            let (inner, path) = (directory.join(name), join(path, name));
            let is_skipped = is_set_aside(name) || !may_enter(&path);
            let is_module = || self.context.files.is_file(&inner.join("go.mod"));
            if !(is_skipped || self.stops_at_modules && is_module()) {
                self.tree(&inner, &path, may_enter);
            }
        }
    }

    fn module(&mut self, module: &Module, may_enter: &dyn Fn(&str) -> bool) {
        let may_enter = |path: &str| {
            let rest = below(path, &module.id.path).unwrap_or_default();
            may_enter(path) && !format!("/{rest}").contains("/vendor/") && !is_ignored(module, rest)
        };
        self.tree(&module.directory, &module.id.path, &may_enter);
    }

    fn import_paths(
        &mut self,
        modules: &Modules<'_>,
        wildcard: &Wildcard,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let may_enter = |path: &str| wildcard.may_match_below(path);
        let source = self.context.toolchain.source();
        self.tree(&source, "", &may_enter);
        if may_enter("cmd") {
            self.tree(&source.join("cmd"), "cmd", &may_enter);
        }
        for module in modules.main_modules().filter(|module| may_enter(&module.id.path)) {
            self.module(module, &may_enter);
        }
        if let Some(go_path) = &modules.go_path {
            self.stops_at_modules = false;
            go_path.sources().iter().for_each(|source| self.tree(source, "", &may_enter));
        } else if let Some(vendor) = &modules.vendor {
            self.found.extend(vendor.packages().cloned());
        } else {
            for id in modules.required()?.filter(|id| may_enter(&id.path)) {
                self.module(&*modules.open(&id)?, &may_enter);
            }
        }
        self.found.retain(|path| !path.is_empty() && is_wanted(path));
        Ok(())
    }

    fn directories(mut self, modules: &Modules<'_>, wildcard: &Wildcard) -> Result<Vec<String>> {
        let root = Utf8PathBuf::from(wildcard.prefix().rsplit_once('/').unwrap_or_default().0);
        let holds_a_module = modules.main_modules().any(|module| module.directory == root);
        self.stops_at_modules = modules.go_path.is_none();
        if !holds_a_module {
            import_path_of(self.context, modules, &root)?;
        }
        let may_enter = |path: &str| {
            let ignores = |module: &Module| {
                below(path, module.directory.as_str()).is_some_and(|rest| is_ignored(module, rest))
            };
            wildcard.may_match_below(path) && !modules.main_modules().any(|module| ignores(module))
        };
        self.tree(&root, root.as_str(), &may_enter);
        let directories = self.found.iter().filter(|directory| wildcard.matches(directory));
        directories
            .map(|directory| import_path_of(self.context, modules, directory.as_ref()))
            .collect()
    }
}

/// Whether wildcards pass over a directory of this name.
fn is_set_aside(name: &str) -> bool {
    name.starts_with(['.', '_']) || name == "testdata"
}

/// Whether a wildcard starts right in such a directory, as `./testdata/...` does. It matches nothing.
pub fn starts_aside(text: &str) -> bool {
    let start = text.split_once("...").and_then(|(start, _)| start.rsplit_once('/'));
    let name = start.and_then(|(directory, _)| Utf8Path::new(directory).file_name());
    is_directory_path(text) && name.is_some_and(is_set_aside)
}

/// Whether an `ignore` directive covers the directory at `path` within a module.
fn is_ignored(module: &Module, path: &str) -> bool {
    module.ignored.iter().map(|rule| rule.trim_end_matches('/')).any(|rule| {
        match rule.strip_prefix("./") {
            Some(rooted) => below(path, rooted).is_some(),
            None => format!("/{path}/").contains(&format!("/{rule}/")),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_their_root_but_not_vendored_code() {
        let matches = |pattern, path| Wildcard::new(pattern).matches(path);
        assert!(matches("net/...", "net") && matches("net/...", "net/http/pprof"));
        assert!(matches("n.../pprof", "net/http/pprof") && !matches("net/...", "network"));
        assert!(matches("a/...", "a/vendor") && !matches("a/...", "a/vendor/b"));
        assert!(matches("a/vendor/...", "a/vendor/b") && !matches("...", "vendor/b"));
    }
}
