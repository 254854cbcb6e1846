//! The modules of a build, and which of them provides each import path.
//!
//! Downloads and edits of `go.mod` stay with the go command: where one is needed, the answer is
//! [`Error::NeedsGo`]. A tidy module at Go 1.17 or later lists the version of everything that it
//! uses, so the requirement graph is read only when that list does not settle a question.

mod manifest;
mod selection;
mod store;
mod vendor;
mod version;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use camino::{Utf8Path, Utf8PathBuf};
use rustc_hash::FxHashMap;

use self::manifest::{Manifest, Replacement, Role};
pub use self::manifest::{ModuleVersion, is_directory_path};
pub use self::selection::Selection;
use self::store::Store;
use self::vendor::Vendor;
pub use self::version::{GoVersion, compare_versions, is_canonical, split_version};
use crate::files::{absolute, below, relative};
use crate::process::lock;
use crate::{Error, GO_RELEASE, ModuleMode, Result, Session, fail};

/// A module whose files are at hand.
#[derive(Debug)]
pub struct Module {
    /// Its path and version.
    pub id: ModuleVersion,
    /// What stands in for it.
    pub replacement: Option<ModuleVersion>,
    /// Where its files are.
    pub directory: Utf8PathBuf,
    /// The `N` of its language version, `go1.N`.
    pub language: u32,
    /// The checksum of its files, if they were downloaded.
    pub sum: String,
    /// The directories that patterns skip.
    pub ignored: Vec<String>,
}

/// A module that the user is working on.
pub(crate) struct MainModule {
    pub module: Arc<Module>,
    pub manifest: Manifest,
}

/// The main modules and all that they require.
pub struct Modules<'a> {
    session: &'a Session,
    pub(crate) main: Vec<MainModule>,
    /// The `go.work` file, or else the `go.mod` file, whose settings govern the build.
    pub(crate) governing: Option<Manifest>,
    /// The files from which all this was read.
    pub(crate) sources: Vec<Utf8PathBuf>,
    pub(crate) vendor: Option<Vendor>,
    is_workspace: bool,
    /// In order of precedence.
    replacements: Vec<Replacement>,
    /// The versions that the main module lists, if it lists all that it uses.
    listed: Option<BTreeMap<String, String>>,
    store: Store,
    selection: OnceLock<Result<Selection>>,
    opened: Mutex<FxHashMap<ModuleVersion, Result<Arc<Module>>>>,
}

impl<'a> Modules<'a> {
    /// Reads the workspace or module around the current directory, if there is one.
    pub fn find(session: &'a Session) -> Result<Self> {
        let mut modules = Self {
            session,
            main: Vec::new(),
            governing: None,
            sources: Vec::new(),
            vendor: None,
            is_workspace: false,
            replacements: Vec::new(),
            listed: None,
            store: Store::new(session.environment.module_cache()),
            selection: OnceLock::new(),
            opened: Mutex::default(),
        };
        // The distribution's own modules are resolved by their place in it.
        if session.directory.starts_with(session.toolchain.source()) {
            return Ok(modules);
        }
        let work = match session.environment.get("GOWORK").filter(|value| value != "auto") {
            Some(value) if value == "off" => None,
            Some(path) => Some(absolute(&session.directory, path)),
            None => modules.enclosing("go.work"),
        };
        if let Some(file) = work {
            modules.read_workspace(&file)?;
        } else if let Some(file) = modules.enclosing("go.mod") {
            modules.read_single_module(&file)?;
        }
        Ok(modules)
    }

    fn enclosing(&self, name: &str) -> Option<Utf8PathBuf> {
        // A stray file in the temporary directory must not capture everything below it.
        let temporary = std::env::temp_dir();
        let directories = self.session.directory.ancestors().filter(|path| *path != temporary);
        directories.map(|path| path.join(name)).find(|path| self.session.files.is_file(path))
    }

    fn read_workspace(&mut self, file: &Utf8Path) -> Result<()> {
        let root = file.parent().unwrap_or(file);
        let work = self.read_own(file, root, &format!("{file}.sum"))?;
        self.is_workspace = true;
        for directory in &work.uses {
            self.add_main(&directory.join("go.mod"), directory)?;
        }
        for rule in self.replacements.iter_mut().filter(|rule| !rule.to.path.starts_with('/')) {
            rule.directory.iter().for_each(|directory| rule.to.path = relative(root, directory));
        }
        self.govern(work, root)
    }

    fn read_single_module(&mut self, file: &Utf8Path) -> Result<()> {
        let root = file.parent().unwrap_or(file);
        let other = self.session.settings.module_file.as_ref();
        let other = other.map(|path| absolute(&self.session.directory, path));
        self.add_main(other.as_deref().unwrap_or(file), root)?;
        let manifest = self.main[0].manifest.clone();
        let required = manifest.require.iter().filter(|module| !self.is_excluded(module));
        let listed: BTreeMap<_, _> =
            required.map(|m| (m.path.clone(), m.version.clone())).collect();
        let is_complete = manifest.is_pruned() && listed.len() == manifest.require.len();
        self.listed = is_complete.then_some(listed);
        self.govern(manifest, root)
    }

    fn add_main(&mut self, file: &Utf8Path, directory: &Utf8Path) -> Result<()> {
        let manifest = self.read_own(file, directory, file.with_extension("sum").as_str())?;
        if manifest.module.is_empty() {
            fail!("{file} does not name its module; add a line like `module example.com/name`");
        }
        let id = ModuleVersion::new(&manifest.module, "");
        let module = Arc::new(Module::new(id, directory.to_owned(), &manifest));
        self.main.push(MainModule { module, manifest });
        Ok(())
    }

    /// Reads one of the user's own files, and the checksums beside it.
    fn read_own(&mut self, file: &Utf8Path, directory: &Utf8Path, sums: &str) -> Result<Manifest> {
        let files = &self.session.files;
        self.sources.extend([file.to_owned(), sums.into()]);
        let manifest = Manifest::parse(file, &files.read_text(file)?, Role::Main(directory))?;
        self.check_release(manifest.go, file.as_str())?;
        self.store.add_sums(&files.read_text(sums.into()).unwrap_or_default());
        // Within a file the last directive wins; between files, the workspace's.
        self.replacements.extend(manifest.replace.iter().rev().cloned());
        Ok(manifest)
    }

    fn check_release(&self, needed: Option<GoVersion>, who: &str) -> Result<()> {
        let installed = &self.session.toolchain.version;
        if needed > GoVersion::parse(&installed[2..]) {
            return Err(Error::Unsupported(format!("{who} needs a later Go than {installed}")));
        }
        Ok(())
    }

    fn govern(&mut self, manifest: Manifest, root: &Utf8Path) -> Result<()> {
        let (environment, files) = (&self.session.environment, &self.session.files);
        let may_switch = environment.get("GOTOOLCHAIN").is_some_and(|value| value != "local");
        if may_switch && manifest.toolchain.is_some_and(|wanted| wanted.minor > GO_RELEASE) {
            let reason = format!("{root} asks for a later toolchain than Go 1.{GO_RELEASE}");
            return Err(Error::Unsupported(reason));
        }
        let directory = root.join("vendor");
        let is_vendored = match self.session.settings.module_mode {
            Some(mode) => mode == ModuleMode::Vendor,
            None if manifest.go.is_none_or(|go| go.minor < 14) || !directory.is_dir() => false,
            None => {
                let text = files.read_text(&directory.join("modules.txt")).unwrap_or_default();
                text.starts_with("## workspace") == self.is_workspace
            }
        };
        self.governing = Some(manifest);
        if is_vendored {
            let vendor = Vendor::read(files, directory);
            vendor.check(self)?;
            self.vendor = Some(vendor);
        }
        Ok(())
    }

    /// The main modules.
    pub fn main_modules(&self) -> impl Iterator<Item = &Arc<Module>> {
        self.main.iter().map(|main| &main.module)
    }

    fn main_module(&self, path: &str) -> Option<&Arc<Module>> {
        self.main_modules().find(|module| module.id.path == path)
    }

    fn is_excluded(&self, module: &ModuleVersion) -> bool {
        self.main.iter().any(|main| main.manifest.exclude.contains(module))
    }

    fn replacement(&self, module: &ModuleVersion) -> Option<&Replacement> {
        let with_version = |version: &str| {
            let mut all = self.replacements.iter();
            all.find(|rule| rule.from.path == module.path && rule.from.version == version)
        };
        with_version(&module.version).or_else(|| with_version(""))
    }

    /// What stands in for a module, as the `replace` directive writes it.
    pub fn replacement_of(&self, module: &ModuleVersion) -> Option<&ModuleVersion> {
        self.replacement(module).map(|rule| &rule.to)
    }

    fn manifest_of(&self, module: &ModuleVersion) -> Result<Manifest> {
        let manifest = match self.replacement(module) {
            Some(Replacement { directory: Some(directory), .. }) => {
                let file = directory.join("go.mod");
                Manifest::parse(&file, &self.session.files.read_text(&file)?, Role::Dependency)?
            }
            Some(rule) => self.store.manifest(&rule.to)?,
            None => self.store.manifest(module)?,
        };
        self.check_release(manifest.go, &module.to_string())?;
        Ok(manifest)
    }

    /// The requirement graph, and the version chosen for each module.
    pub fn selection(&self) -> Result<&Selection> {
        if self.vendor.is_some() {
            fail!("the vendor directory does not hold the module graph; use -mod=mod");
        }
        let selection = self.selection.get_or_init(|| {
            let selection = selection::select(self)?;
            for required in self.main.iter().flat_map(|main| &main.manifest.require) {
                let chosen = selection.versions.get(&required.path).unwrap_or(&required.version);
                if !self.is_workspace && (*chosen != required.version || self.is_excluded(required))
                {
                    return Err(untidy(&format!("it lists {required}, which is not selected")));
                }
            }
            Ok(selection)
        });
        selection.as_ref().map_err(Error::clone)
    }

    /// The versions among which to look for packages.
    pub(crate) fn versions(&self) -> Result<&BTreeMap<String, String>> {
        self.listed.as_ref().map_or_else(|| Ok(&self.selection()?.versions), Ok)
    }

    /// A required module with its files, which must have been downloaded.
    pub(crate) fn open(&self, id: &ModuleVersion) -> Result<Arc<Module>> {
        if let Some(known) = lock(&self.opened).get(id) {
            return known.clone();
        }
        let opened = self.open_afresh(id).map(Arc::new);
        lock(&self.opened).entry(id.clone()).or_insert(opened).clone()
    }

    fn open_afresh(&self, id: &ModuleVersion) -> Result<Module> {
        let rule = self.replacement(id);
        let (directory, sum) = match rule.and_then(|rule| rule.directory.clone()) {
            Some(directory) => (directory, String::new()),
            None => self.store.files(rule.map_or(id, |rule| &rule.to))?,
        };
        let manifest = self.manifest_of(id)?;
        for required in manifest.require.iter().filter(|module| !self.is_excluded(module)) {
            let listed = self.listed.as_ref().and_then(|listed| listed.get(&required.path));
            if listed.is_some_and(|listed| compare_versions(listed, &required.version).is_lt()) {
                return Err(untidy(&format!("{id} needs the later {required}")));
            }
        }
        let replacement = rule.map(|rule| rule.to.clone());
        Ok(Module { replacement, sum, ..Module::new(id.clone(), directory, &manifest) })
    }

    /// The one module that has a package at `path`, and the package's directory.
    pub(crate) fn provider(&self, path: &str) -> Result<(Arc<Module>, Utf8PathBuf)> {
        let own = self.main_modules().filter_map(|module| self.package_in(module, path));
        let mut found: Vec<_> = own.collect();
        if let Some(vendor) = &self.vendor {
            let module = vendor.packages.get(path).map(|&index| Arc::clone(&vendor.modules[index]));
            found.extend(module.map(|module| (module, vendor.directory.join(path))));
        } else {
            self.add_providers(self.versions()?, path, &mut found)?;
            // What only the tests of a dependency import need not be listed.
            if found.is_empty() && self.listed.is_some() {
                self.add_providers(&self.selection()?.versions, path, &mut found)?;
            }
        }
        match &found[..] {
            [] => Err(self.no_provider(path)),
            [_] => Ok(found.remove(0)),
            [(_, first), (_, second), ..] => {
                fail!("two modules provide the package {path}\n\t{first}\n\t{second}")
            }
        }
    }

    fn add_providers(
        &self,
        versions: &BTreeMap<String, String>,
        path: &str,
        found: &mut Vec<(Arc<Module>, Utf8PathBuf)>,
    ) -> Result<()> {
        let mut unvouched = None;
        for prefix in Utf8Path::new(path).ancestors().map(Utf8Path::as_str) {
            let Some(version) = versions.get(prefix) else { continue };
            let id = ModuleVersion::new(prefix, version);
            match self.open(&id) {
                Ok(module) => found.extend(self.package_in(&module, path)),
                // Tidying drops the checksum of a module that provides nothing that is imported.
                Err(error) if !self.store.lists(&id) => unvouched = Some(error),
                Err(error) => return Err(error),
            }
        }
        unvouched.filter(|_| found.is_empty()).map_or(Ok(()), Err)
    }

    fn package_in(&self, module: &Arc<Module>, path: &str) -> Option<(Arc<Module>, Utf8PathBuf)> {
        let directory = absolute(&module.directory, below(path, &module.id.path)?);
        let is_here = self.session.files.has_go_file(&directory) && self.holds(module, &directory);
        is_here.then(|| (Arc::clone(module), directory))
    }

    /// Whether a directory lies in a module, and not in another one nested within it.
    pub(crate) fn holds(&self, module: &Module, directory: &Utf8Path) -> bool {
        let mut between = directory.ancestors().take_while(|path| *path != module.directory);
        directory.starts_with(&module.directory)
            && !between.any(|path| self.session.files.is_file(&path.join("go.mod")))
    }

    fn no_provider(&self, path: &str) -> Error {
        let is_dotted = path.split('/').next().is_some_and(|first| first.contains('.'));
        let own = self.main_modules().find(|module| below(path, &module.id.path).is_some());
        let advice = match own {
            Some(module) => {
                format!("the module in {} has no such directory of Go files", module.directory)
            }
            None if !is_dotted => "it is not in the standard library".to_owned(),
            None if self.main.is_empty() => "there is no go.mod here; run `go mod init`".to_owned(),
            None if self.vendor.is_some() => "it is not vendored; run `go mod vendor`".to_owned(),
            None => format!("no required module has it; run `go get {path}`"),
        };
        let message = format!("cannot find the package {path}: {advice}");
        match self.session.settings.module_mode {
            Some(ModuleMode::Update) => Error::NeedsGo(message),
            _ => Error::Message(message),
        }
    }
}

impl Module {
    fn new(id: ModuleVersion, directory: Utf8PathBuf, manifest: &Manifest) -> Self {
        let (language, ignored) = (manifest.language(), manifest.ignore.clone());
        Self { id, replacement: None, directory, language, sum: String::new(), ignored }
    }

    /// Whether it is a main module.
    pub fn is_main(&self) -> bool {
        self.id.version.is_empty()
    }
}

fn untidy(detail: &str) -> Error {
    Error::NeedsGo(format!("go.mod is out of date: {detail}; run `go mod tidy`"))
}
