//! The modules of a build.
//!
//! Downloads and edits of `go.mod` stay with the go command: where one is needed, the answer is
//! [`Error::NeedsGo`]. A tidy module at Go 1.17 or later lists the version of everything that it
//! uses, so the requirement graph is read only when that list does not settle a question.

mod go_path;
mod manifest;
mod names;
mod provider;
mod replacements;
mod selection;
mod store;
mod syntax;
mod tidy;
mod vendor;
mod version;
mod workspace;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex, OnceLock};

use camino::{Utf8Path, Utf8PathBuf};
use gannet_host::process::lock;
use gannet_host::{Environment, Error, Files, GoVersion, Result, Toolchain, fail};
use rustc_hash::FxHashMap;

pub use self::go_path::{GoPath, is_local_path, way_down};
use self::manifest::DEFAULT_LANGUAGE;
pub use self::manifest::ModuleVersion;
pub use self::manifest::{Manifest, Replacement, Role};
pub use self::names::{Series, is_directory_path, is_file_name, is_import_path};
pub use self::provider::{Provider, has_host};
use self::replacements::Replacements;
pub use self::selection::Selection;
use self::store::Store;
pub use self::vendor::Vendor;
pub use self::version::{canonical, compare_versions, split_version};
pub use self::workspace::Root;

/// Where the modules are looked for, and the flags that have a say.
#[derive(Clone, Copy)]
pub struct ModuleContext<'a> {
    /// The current directory.
    pub directory: &'a Utf8Path,
    /// The go command's settings.
    pub environment: &'a Environment,
    /// The file system, with any overlay.
    pub files: &'a Files,
    /// The Go distribution.
    pub toolchain: &'a Toolchain,
    /// `-mod`.
    pub module_mode: Option<ModuleMode>,
    /// `-modfile`.
    pub module_file: Option<&'a str>,
}

/// The values of `-mod`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleMode {
    /// Use the module cache, and leave `go.mod` alone.
    Readonly,
    /// Use the `vendor` directory.
    Vendor,
    /// Let the go command update `go.mod`.
    Update,
}

/// A module whose files are at hand.
#[derive(Debug)]
pub struct Module {
    /// Its path and version.
    pub id: ModuleVersion,
    /// What stands in for it.
    pub replacement: Option<ModuleVersion>,
    /// Where its files are.
    pub directory: Utf8PathBuf,
    /// The checksum of its files, if they were downloaded.
    pub sum: String,
    /// The directories that patterns skip.
    pub ignored: Vec<String>,
    /// Its `go` line.
    pub go: Option<GoVersion>,
    required: Vec<ModuleVersion>,
}

/// A module that the user is working on.
pub(crate) struct MainModule {
    pub module: Arc<Module>,
    pub manifest: Manifest,
}

/// The main modules and all that they require.
pub struct Modules<'a> {
    context: ModuleContext<'a>,
    pub(crate) main: Vec<MainModule>,
    /// The `go.work` file, or else the `go.mod` file, whose settings govern the build.
    pub governing: Option<Manifest>,
    /// The files from which all this was read.
    pub sources: Vec<Utf8PathBuf>,
    /// The `vendor` directory, if packages are taken from there.
    pub vendor: Option<Vendor>,
    /// Where packages are found, if modules are off.
    pub go_path: Option<GoPath<'a>>,
    /// A `go.work` file governs the build.
    pub is_workspace: bool,
    /// The go command has been run, so what is still missing will stay so.
    pub is_last_attempt: bool,
    /// The go command has accepted these files as they are.
    is_approved: bool,
    replacements: Replacements,
    /// The versions that the main module lists. A workspace has no such list.
    listed: BTreeMap<String, String>,
    store: Store,
    selection: OnceLock<Result<Selection>>,
    files: Memo<(Utf8PathBuf, String)>,
    opened: Memo<Arc<Module>>,
}

type Memo<T> = Mutex<FxHashMap<ModuleVersion, Result<T>>>;

fn remembered<T: Clone>(
    memo: &Memo<T>,
    id: &ModuleVersion,
    work: impl Fn() -> Result<T>,
) -> Result<T> {
    if let Some(known) = lock(memo).get(id) {
        return known.clone();
    }
    let result = work();
    lock(memo).entry(id.clone()).or_insert(result).clone()
}

impl<'a> Modules<'a> {
    /// Reads the `go.work` or `go.mod` around the current directory. `go_succeeded` says how the go
    /// command fared, if it has been run because of an [`Error::NeedsGo`].
    pub fn read(context: ModuleContext<'a>, go_succeeded: Option<bool>) -> Result<Self> {
        let mut modules = Self {
            context,
            main: Vec::new(),
            governing: None,
            sources: Vec::new(),
            vendor: None,
            go_path: None,
            is_workspace: false,
            is_last_attempt: go_succeeded.is_some(),
            is_approved: go_succeeded == Some(true),
            replacements: Replacements::default(),
            listed: BTreeMap::new(),
            store: Store::new(context.environment.module_cache()),
            selection: OnceLock::new(),
            files: Memo::default(),
            opened: Memo::default(),
        };
        modules.read_root()?;
        Ok(modules)
    }

    /// The main modules.
    pub fn main_modules(&self) -> impl Iterator<Item = &Arc<Module>> {
        self.main.iter().map(|main| &main.module)
    }

    /// The packages that their `tool` directives name.
    pub fn tools(&self) -> impl Iterator<Item = &String> {
        self.main.iter().flat_map(|main| &main.manifest.tools)
    }

    fn main_module(&self, path: &str) -> Option<&Arc<Module>> {
        self.main_modules().find(|module| module.id.path == path)
    }

    /// The `N` of the `go 1.N` that governs the build.
    pub fn language(&self) -> u32 {
        self.governing.as_ref().map_or(self.context.toolchain.release().minor(), Manifest::language)
    }

    fn check_release(&self, needed: Option<GoVersion>, who: impl Display) -> Result<()> {
        let installed = self.context.toolchain;
        if needed > Some(installed.go_version()) {
            let installed = &installed.version;
            return Err(Error::Unsupported(format!("{who} needs a later Go than {installed}")));
        }
        Ok(())
    }

    fn is_excluded(&self, module: &ModuleVersion) -> bool {
        self.main.iter().any(|main| main.manifest.exclude.contains(module))
    }

    fn replacement(&self, module: &ModuleVersion) -> Result<Option<&Replacement>> {
        if module.version.is_empty() && self.main_module(&module.path).is_some() {
            return Ok(None);
        }
        self.replacements.find(module)
    }

    /// What stands in for a module, as the `replace` directive writes it.
    pub fn replacement_of(&self, module: &ModuleVersion) -> Result<Option<&ModuleVersion>> {
        Ok(self.replacement(module)?.map(|rule| &rule.to))
    }

    fn manifest_of(&self, module: &ModuleVersion) -> Result<Manifest> {
        let rule = self.replacement(module)?;
        let manifest = if let Some(directory) = rule.and_then(|rule| rule.directory.as_ref()) {
            let file = directory.join("go.mod");
            Manifest::parse(&file, &self.context.files.read(&file)?, Role::Dependency)?
        } else {
            let source = rule.map_or(module, |rule| &rule.to);
            let manifest = self.store.manifest(source)?;
            if ![&module.path, &source.path].contains(&&manifest.module) {
                fail!("{source} says that it is the module {:?}", manifest.module);
            }
            manifest
        };
        self.check_release(manifest.go, module)?;
        Ok(manifest)
    }

    /// The requirement graph, and the version chosen for each module.
    fn selection(&self) -> Result<&Selection> {
        if self.vendor.is_some() {
            fail!("the vendor directory does not hold the module graph; use -mod=readonly");
        }
        self.selection.get_or_init(|| selection::select(self)).as_ref().map_err(Error::clone)
    }

    /// The directory of a required module, which must have been downloaded, and its checksum.
    pub fn files_of(&self, id: &ModuleVersion) -> Result<(Utf8PathBuf, String)> {
        remembered(&self.files, id, || match self.replacement(id)? {
            Some(Replacement { directory: Some(directory), .. }) => {
                if !self.context.files.is_directory(directory) {
                    fail!("{id} is replaced by {directory}, but there is no such directory");
                }
                Ok((directory.clone(), String::new()))
            }
            rule => self.store.files(rule.map_or(id, |rule| &rule.to)),
        })
    }

    /// A required module with its files and its `go.mod`.
    pub fn open(&self, id: &ModuleVersion) -> Result<Arc<Module>> {
        remembered(&self.opened, id, || {
            let ((directory, sum), replacement) = (self.files_of(id)?, self.replacement_of(id)?);
            let module = Module::new(id.clone(), directory, &self.manifest_of(id)?);
            Ok(Arc::new(Module { replacement: replacement.cloned(), sum, ..module }))
        })
    }

    /// The modules among which a pattern looks for packages: at least those that `go.mod` lists.
    pub fn required(&self) -> Result<impl Iterator<Item = ModuleVersion>> {
        let is_complete = !self.is_workspace && self.governing.iter().all(Manifest::is_pruned);
        let versions = if is_complete { &self.listed } else { &self.selection()?.versions };
        Ok(versions.iter().map(|(path, version)| ModuleVersion::new(path, version)))
    }
}

impl Module {
    fn new(id: ModuleVersion, directory: Utf8PathBuf, manifest: &Manifest) -> Self {
        let (go, ignored, required) =
            (manifest.go, manifest.ignore.clone(), manifest.require.clone());
        Self { id, replacement: None, directory, sum: String::new(), ignored, go, required }
    }

    /// The `N` of its language version, `go1.N`.
    pub fn language(&self) -> u32 {
        self.go.map_or(DEFAULT_LANGUAGE, |version| version.minor)
    }

    /// Whether it is a main module.
    pub fn is_main(&self) -> bool {
        self.id.version.is_empty()
    }
}
