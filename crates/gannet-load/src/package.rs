//! One package: which files of its directory belong to it, and how the tools are to treat it.

use std::sync::Arc;

use camino::Utf8PathBuf;
use gannet_base::{Diagnostic, Location, Name, Note, Place, define_id};
use gannet_host::{Error, Result, below, join};
use gannet_modules::Module;
use gannet_syntax::constraint::{evaluate, file_name_tags};
use gannet_target::Release;
use gannet_target::instrument::CounterMode;

use crate::LoadContext;
use crate::embed::Embedded;
use crate::folder::{Folder, Group};
use crate::godebug::{Setting, check_directives};
use crate::names::check_files;
use crate::scan::{Located, ScannedFile};

/// The import path of a package that is made of files named on the command line.
pub const NAMED_FILES: &str = "command-line-arguments";

define_id! {
    /// A package of one [`Graph`](crate::Graph).
    pub struct PackageId = "p";
}

/// What a package is made for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub enum Variant {
    /// An ordinary build.
    #[default]
    Plain,
    /// The package under test, with its own test files.
    WithTests,
    /// The `_test` package beside it.
    ExternalTests,
    /// The generated program that runs the tests.
    TestMain,
}

/// The languages of a package's other files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Assembly for Go's assembler, or beside cgo for the C compiler.
    Assembly,
    /// Assembly that only the C compiler reads.
    NativeAssembly,
    /// C.
    C,
    /// C++.
    Cxx,
    /// Objective-C.
    ObjectiveC,
    /// Fortran.
    Fortran,
    /// A header for any of those.
    Header,
    /// An object file of the system.
    Object,
    /// An interface for SWIG.
    Swig,
}

impl Language {
    /// The language of a file with this name.
    pub fn of(name: &str) -> Option<Self> {
        Some(match name.rsplit_once('.')?.1 {
            "s" => Self::Assembly,
            "S" | "sx" => Self::NativeAssembly,
            "c" => Self::C,
            "cc" | "cpp" | "cxx" => Self::Cxx,
            "m" => Self::ObjectiveC,
            "f" | "F" | "for" | "f90" => Self::Fortran,
            "h" | "hh" | "hpp" | "hxx" => Self::Header,
            "syso" => Self::Object,
            "swig" | "swigcxx" => Self::Swig,
            _ => return None,
        })
    }
}

/// An edge of the package graph.
#[derive(Clone, Debug)]
pub struct Import {
    /// The path as the source writes it.
    pub written: String,
    /// The package that it means.
    pub package: PackageId,
}

/// A package, with all that is needed to build it.
#[derive(Clone, Debug, Default)]
pub struct Package {
    /// The path by which it is imported.
    pub import_path: String,
    /// The name in its package clauses.
    pub name: String,
    /// Where its files are.
    pub directory: Utf8PathBuf,
    /// Its module, unless it is in the distribution or is made of named files.
    pub module: Option<Arc<Module>>,
    /// In GOPATH mode, the entry of `GOPATH` in which it has its import path.
    pub workspace: Option<Utf8PathBuf>,
    /// It is part of the Go distribution.
    pub in_distribution: bool,
    /// It matches a pattern on the command line.
    pub is_named: bool,
    /// A pattern without a wildcard names it.
    pub is_named_exactly: bool,
    /// A `tool` directive names it.
    pub is_tool: bool,
    /// What it is made for.
    pub variant: Variant,
    /// The package for whose tests this copy was made.
    pub tested: Option<String>,
    /// The program for whose profile this copy was made.
    pub for_program: Option<String>,
    /// The profile that guides its compilation.
    pub profile: Option<Arc<crate::ProfileFile>>,
    /// What it imports, and what the tools add to that.
    pub imports: Vec<Import>,
    /// Why it cannot be built.
    pub errors: Vec<Error>,
    /// The import path of its directory, which decides what internal packages it may use.
    pub home: String,
    /// Its Go files whose constraints hold.
    pub go_files: Vec<Arc<ScannedFile>>,
    /// Its other sources whose constraints hold.
    pub other_files: Vec<Arc<ScannedFile>>,
    /// Some Go files were left out by their constraints.
    pub has_excluded_files: bool,
    /// What its `go:embed` directives name.
    pub embedded: Embedded,
    /// How its coverage counters count, if it has any.
    pub coverage: Option<CounterMode>,
    /// It gets the counters that guide the fuzzer.
    pub is_fuzzed: bool,
    /// The text of its only file, if Gannet wrote that.
    pub generated: Option<String>,
    /// The `go:debug` settings of its program.
    pub debug: Vec<Setting>,
}

impl Package {
    /// Reads its directory, leaving out test files.
    pub(crate) fn read(&mut self, context: &LoadContext<'_>, folder: Folder<'_>) -> Result<()> {
        if !self.in_distribution {
            let names = folder.names().filter(|name| is_source_name(name));
            self.errors.extend(check_files(self, names).err());
        }
        let (names, has_go_file) = (file_names(context, &folder, false), folder.has_go_file());
        let files = folder.scan(&names)?;
        let (go_files, other_files) = self.satisfied(context, files).into_iter().partition(is_go);
        self.other_files = other_files;
        self.set_go_files(context, go_files, Group::Embedded);
        self.has_excluded_files = self.go_files.is_empty() && has_go_file;
        self.check_other_files(context);
        Ok(())
    }

    /// The test files of the directory.
    pub(crate) fn read_tests(
        &mut self,
        context: &LoadContext<'_>,
    ) -> Result<Vec<Arc<ScannedFile>>> {
        let folder = Folder::list(context, &self.directory, Group::Tests)?;
        let names = file_names(context, &folder, true);
        Ok(self.satisfied(context, folder.scan(&names)?))
    }

    fn satisfied(
        &mut self,
        context: &LoadContext<'_>,
        mut files: Vec<Arc<ScannedFile>>,
    ) -> Vec<Arc<ScannedFile>> {
        files.retain(|file| {
            let Some((line, formula)) = &file.constraint else { return true };
            let (line, message) =
                match (file.second_constraint, evaluate(formula, &|tag| context.has_tag(tag))) {
                    (None, Some(holds)) => return holds,
                    (Some(second), _) => (second, "a file may have only one //go:build line"),
                    _ => (*line, "this build constraint should be tags joined by &&, || and !"),
                };
            self.errors.push(Error::at(self.directory.join(&file.name).as_str(), line, 1, message));
            false
        });
        files
    }

    /// Takes these as its Go files, and from them its name, embedded files and debug settings.
    pub(crate) fn set_go_files(
        &mut self,
        context: &LoadContext<'_>,
        mut files: Vec<Arc<ScannedFile>>,
        embedded: Group,
    ) {
        files.retain(|file| {
            (context.cgo_enabled || !file.imports("C"))
                && file.package.as_ref().is_none_or(|name| name.text != "documentation")
        });
        let mut clauses = files.iter().filter_map(|file| Some((file, file.package.as_ref()?)));
        if let Some((first, name)) = clauses.next() {
            self.name.clone_from(&name.text);
            for (file, other) in clauses.filter(|(_, other)| other.text != name.text) {
                let message =
                    format!("package {} is in the directory of package {}", other.text, name.text);
                let mut diagnostic = Diagnostic::at(self.location(file, other), message);
                let place = Some(Place { location: self.location(first, name), excerpt: None });
                diagnostic
                    .notes
                    .push(Note { place, message: format!("package {} is here", name.text) });
                self.errors.push(Error::Source(vec![diagnostic]));
            }
        }
        let settings = files.iter().flat_map(|file| file.debug.iter().map(move |it| (file, it)));
        self.debug =
            settings.map(|(file, it)| (self.location(file, it), it.text.clone())).collect();
        self.errors.extend(check_directives(context, &self.debug).err());
        self.go_files = files;
        match Embedded::resolve(context, self, embedded) {
            Ok(embedded) => self.embedded = embedded,
            Err(error) => self.errors.push(error),
        }
    }

    fn check_other_files(&mut self, context: &LoadContext<'_>) {
        let uses_cgo = self.uses_cgo();
        self.other_files.retain(|file| match Language::of(&file.name) {
            Some(Language::Assembly | Language::Header | Language::Object) => true,
            Some(Language::NativeAssembly) => uses_cgo,
            _ => context.cgo_enabled,
        });
        let foreign = [Language::C, Language::Cxx, Language::ObjectiveC, Language::Fortran];
        let stray =
            self.files_in(&foreign).next().filter(|_| !uses_cgo && !self.go_files.is_empty());
        if self.files_in(&[Language::Swig]).next().is_some() {
            let reason = format!("Gannet does not run SWIG, which {} needs", self.import_path);
            self.errors.push(Error::Unsupported(reason));
        } else if let Some(file) = stray {
            let path = self.directory.join(&file.name);
            self.errors
                .push(Error::Message(format!("{path} needs cgo, but no Go file imports \"C\"")));
        }
    }

    /// Where a piece of one of its files is.
    pub fn location(&self, file: &ScannedFile, piece: &Located) -> Location {
        let file = Name::new(self.directory.join(&file.name).as_str());
        Location { file, line: piece.line, column: piece.column }
    }

    /// Its files in any of these languages.
    pub fn files_in<'a>(
        &'a self,
        languages: &'a [Language],
    ) -> impl Iterator<Item = &'a ScannedFile> {
        let files = self.other_files.iter().map(|file| &**file);
        files.filter(|file| Language::of(&file.name).is_some_and(|it| languages.contains(&it)))
    }

    /// The files in which coverage is counted.
    pub fn covered_files(&self) -> impl Iterator<Item = &ScannedFile> {
        self.go_files.iter().map(|file| &**file).filter(|file| !file.name.ends_with("_test.go"))
    }

    /// Whether any of its files imports "C".
    pub fn uses_cgo(&self) -> bool {
        self.go_files.iter().any(|file| file.imports("C"))
    }

    /// Whether there is anything for the compiler to do.
    pub fn has_code(&self) -> bool {
        let is_built_in =
            self.in_distribution && matches!(&*self.import_path, "unsafe" | "builtin");
        !(self.go_files.is_empty() || is_built_in)
    }

    /// Whether it is the root of an executable.
    pub fn is_program(&self) -> bool {
        let is_root = matches!(self.variant, Variant::Plain | Variant::TestMain);
        self.name == "main" && is_root && !self.go_files.is_empty()
    }

    /// Whether the user may well edit it: it is named, or is neither downloaded nor standard.
    pub fn is_editable(&self) -> bool {
        let is_downloaded = self.module.as_ref().is_some_and(|module| !module.sum.is_empty());
        self.is_named || !(is_downloaded || self.in_distribution)
    }

    /// The files that it embeds.
    pub fn embedded_paths(&self) -> impl Iterator<Item = Utf8PathBuf> {
        self.embedded.files.iter().map(|file| self.directory.join(&file.name))
    }

    /// Its name in messages.
    pub fn label(&self) -> String {
        match (&self.tested, &self.for_program) {
            (Some(tested), _) => format!("{} [{tested}.test]", self.import_path),
            (None, Some(program)) => format!("{} [{program}]", self.import_path),
            (None, None) => self.import_path.clone(),
        }
    }

    /// The name that its executable gets by default.
    pub fn executable_name(&self) -> &str {
        if let Some(file) = self.go_files.first().filter(|_| self.import_path == NAMED_FILES) {
            return file.name.trim_end_matches(".go");
        }
        let is_major_version = |element: &str| {
            element.strip_prefix('v').and_then(|number| number.parse::<u32>().ok()) > Some(1)
                && self.workspace.is_none()
                && !self.is_local()
        };
        match self.import_path.rsplit('/').collect::<Vec<_>>()[..] {
            [last, before, ..] if is_major_version(last) => before,
            [last, ..] => last,
            [] => "",
        }
    }

    /// The path that names its symbols.
    pub fn symbol_path(&self) -> &str {
        if self.is_program() { "main" } else { &self.import_path }
    }

    /// The `N` of its language version, `go1.N`.
    pub fn language(&self, release: Release) -> u32 {
        self.module.as_ref().map_or(release.minor(), |module| module.language())
    }

    /// What the executable records in place of its directory, with or without `-trimpath`.
    pub fn recorded_directory(&self, trim_path: bool) -> String {
        match &self.module {
            _ if self.generated.is_some() => String::new(),
            _ if !trim_path => self.directory.to_string(),
            _ if self.import_path.starts_with(NAMED_FILES) => ".".to_owned(),
            Some(module) if !module.is_main() => {
                let rest = below(&self.home, &module.id.path).unwrap_or_default();
                join(&format!("{}@{}", module.id.path, module.id.version), rest)
            }
            _ => self.home.clone(),
        }
    }

    /// The path of its file `name`, as a program records it.
    pub fn path_of(&self, name: &str) -> Utf8PathBuf {
        gannet_host::system::slashed(self.directory.join(name))
    }

    /// Why there is nothing here to build.
    pub(crate) fn emptiness(&self) -> Error {
        let directory = &self.directory;
        Error::Message(if self.has_excluded_files {
            format!("every Go file in {directory} is a test, or is excluded by build constraints")
        } else {
            format!("there are no Go files in {directory}")
        })
    }
}

/// The test files or the others, but for those whose names are for another platform.
fn file_names(context: &LoadContext<'_>, folder: &Folder<'_>, tests: bool) -> Vec<String> {
    let is_wanted = |name: &&str| {
        name.ends_with("_test.go") == tests
            && is_source_name(name)
            && file_name_tags(name).all(|tag| context.has_tag(tag))
    };
    folder.names().filter(is_wanted).map(String::from).collect()
}

/// Whether a file of this name could be part of a package.
pub fn is_source_name(name: &str) -> bool {
    (name.ends_with(".go") || Language::of(name).is_some()) && !name.starts_with(['.', '_'])
}

fn is_go(file: &Arc<ScannedFile>) -> bool {
    file.name.ends_with(".go")
}
