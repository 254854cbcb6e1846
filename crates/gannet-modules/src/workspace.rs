//! Finds and reads the user's own files: `go.work` or `go.mod`, and each main module.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_host::{
    Environment, Error, Files, GoVersion, Result, Wishes, absolute, decode, fail, relative,
};

use crate::manifest::{Manifest, ModuleVersion, Role};
use crate::names::is_import_path;
use crate::replacements::Replacements;
use crate::syntax::directives;
use crate::vendor::Vendor;
use crate::{GoPath, MainModule, Module, ModuleMode, Modules, compare_versions};

/// The file whose settings govern a build.
pub enum Root {
    /// A `go.work` file.
    Workspace(Utf8PathBuf),
    /// A `go.mod` file.
    Module(Utf8PathBuf),
}

impl Root {
    /// The one that applies in `directory`, if any does.
    pub fn find(
        environment: &Environment,
        files: &Files,
        directory: &Utf8Path,
    ) -> Result<Option<Self>> {
        if environment.get("GO111MODULE").is_some_and(|mode| mode == "off") {
            return Ok(None);
        }
        let enclosing = |name| {
            directory.ancestors().map(|path| path.join(name)).find(|path| files.is_file(path))
        };
        let workspace = match environment.get("GOWORK").as_deref() {
            None | Some("auto") => enclosing("go.work"),
            Some("off") => None,
            Some(path) if Utf8Path::new(path).is_absolute() => Some(absolute(directory, path)),
            Some(path) => fail!("GOWORK must be off or an absolute path, but it is {path}"),
        };
        // A stray file in the temporary directory must not capture everything below it.
        let module = || enclosing("go.mod").filter(|file| *parent(file) != *std::env::temp_dir());
        Ok(workspace.map(Self::Workspace).or_else(|| module().map(Self::Module)))
    }

    /// Its `go` and `toolchain` lines. The rest may be in the syntax of a later release.
    pub fn wishes(&self, files: &Files) -> Wishes {
        let (Self::Workspace(file) | Self::Module(file)) = self;
        let [go, toolchain] = first_words(files, file, ["go", "toolchain"]);
        Wishes { go: go.and_then(|it| GoVersion::parse(&it)), toolchain }
    }
}

/// The argument of the first directive with each verb, in a file whose other directives may be unknown.
pub fn first_words<const N: usize>(
    files: &Files,
    file: &Utf8Path,
    verbs: [&str; N],
) -> [Option<String>; N] {
    let bytes = files.read(file).unwrap_or_default();
    let text = decode(&bytes);
    let all = directives(file, &text).unwrap_or_default();
    verbs.map(|verb| all.iter().find(|it| it.verb == verb)?.words.first().map(|&it| it.to_owned()))
}

fn parent(file: &Utf8Path) -> &Utf8Path {
    file.parent().unwrap_or(file)
}

impl Modules<'_> {
    pub(super) fn read_root(&mut self) -> Result<()> {
        let context = self.context;
        let (source, directory) = (context.toolchain.source(), context.directory);
        let root = Root::find(context.environment, context.files, directory)?;
        if GoPath::applies(context.environment, root.as_ref())? {
            self.go_path = Some(GoPath::new(context));
            return Ok(());
        }
        // The distribution's own two modules are resolved by their place in it. Its tests' data has others.
        let mut between =
            directory.ancestors().take_while(|&it| it != source && it != source.join("cmd"));
        if directory.starts_with(&source)
            && !between.any(|it| context.files.is_file(&it.join("go.mod")))
        {
            return Ok(());
        }
        match (root, context.module_file) {
            (None, None) => Ok(()),
            (None, Some(_)) => fail!("-modfile needs a go.mod here or above, to mark the module"),
            (Some(Root::Workspace(file)), None) => self.read_workspace(&file),
            (Some(Root::Workspace(file)), Some(_)) => {
                fail!("-modfile has no meaning in the workspace of {file}; set GOWORK=off")
            }
            (Some(Root::Module(file)), None) => self.read_single_module(&file, parent(&file)),
            (Some(Root::Module(file)), Some(other)) if other.ends_with(".mod") => {
                self.read_single_module(&absolute(context.directory, other), parent(&file))
            }
            (_, Some(other)) => fail!("-modfile={other} does not end in .mod"),
        }
    }

    fn read_workspace(&mut self, file: &Utf8Path) -> Result<()> {
        if self.context.module_mode == Some(ModuleMode::Update) {
            fail!("-mod=mod has no meaning in the workspace of {file}; set GOWORK=off");
        }
        let root = parent(file);
        let work = self.read_own(file, Role::Workspace(root), format!("{file}.sum").into())?;
        self.is_workspace = true;
        for directory in &work.uses {
            self.add_main(&directory.join("go.mod"), directory)?;
        }
        for (index, MainModule { module, manifest }) in self.main.iter().enumerate() {
            let id = &module.id;
            if self.main[..index].iter().any(|earlier| earlier.module.id == *id) {
                fail!("{file} uses the module {id} twice");
            } else if let Some(go) = manifest.go.filter(|&go| go.is_binding() && Some(go) > work.go)
            {
                fail!("{file} has an earlier go line than the {go} of {id}; run `go work use`");
            } else if work.replace.iter().any(|rule| rule.from == *id) {
                fail!("{file} both uses {id} and replaces every version of it");
            } else if let Some(query) = &manifest.query {
                return Err(Error::Unsupported(format!("{id} names the inexact version {query}")));
            }
        }
        let rules = self.main.iter_mut().flat_map(|main| &mut main.manifest.replace);
        for rule in rules.filter(|rule| !Utf8Path::new(&rule.to.path).has_root()) {
            rule.directory.iter().for_each(|directory| rule.to.path = relative(root, directory));
        }
        self.govern(work, root)
    }

    fn read_single_module(&mut self, file: &Utf8Path, root: &Utf8Path) -> Result<()> {
        self.add_main(file, root)?;
        let manifest = self.main[0].manifest.clone();
        if let Some(query) = &manifest.query {
            let message = format!("{query} is not an exact version; run `go mod tidy`");
            return Err(Error::NeedsGo(message));
        }
        for module in manifest.require.iter().filter(|module| module.path != manifest.module) {
            let version = self.listed.entry(module.path.clone()).or_default();
            if version.is_empty() || compare_versions(version, &module.version).is_lt() {
                version.clone_from(&module.version);
            }
        }
        self.govern(manifest, root)
    }

    fn add_main(&mut self, file: &Utf8Path, directory: &Utf8Path) -> Result<()> {
        let manifest = self.read_own(file, Role::Main(directory), file.with_extension("sum"))?;
        match manifest.module.as_str() {
            "" => {
                fail!("{file} does not name its module; add a line like `module example.com/name`")
            }
            path if !path.is_ascii()
                || !is_import_path(path)
                || matches!(path, "go" | "toolchain") =>
            {
                fail!("{file} names its module {path:?}, which is not a valid module path")
            }
            _ => {}
        }
        let id = ModuleVersion::new(&manifest.module, "");
        let module = Arc::new(Module::new(id, directory.to_owned(), &manifest));
        self.main.push(MainModule { module, manifest });
        Ok(())
    }

    /// Reads one of the user's own files, and the checksums beside it.
    fn read_own(&mut self, file: &Utf8Path, role: Role<'_>, sums: Utf8PathBuf) -> Result<Manifest> {
        let files = self.context.files;
        self.store.add_sums(&sums, &files.read(&sums).unwrap_or_default());
        self.sources.extend([file.to_owned(), sums]);
        // A later release may have directives that this one lacks.
        self.check_release(Root::Module(file.to_owned()).wishes(files).go, file)?;
        Manifest::parse(file, &files.read(file)?, role)
    }

    fn govern(&mut self, manifest: Manifest, root: &Utf8Path) -> Result<()> {
        let own = self.main.iter().map(|main| main.manifest.replace.as_slice());
        let overriding = if self.is_workspace { &manifest.replace[..] } else { &[] };
        self.replacements = Replacements::new(overriding, own)?;
        let (files, directory) = (self.context.files, root.join("vendor"));
        let mode = self.context.module_mode;
        let may_be_vendored = match mode {
            Some(mode) => mode == ModuleMode::Vendor,
            None => manifest.go.is_some_and(|go| go.minor >= 14) && files.is_directory(&directory),
        };
        self.governing = Some(manifest);
        let vendor = may_be_vendored.then(|| Vendor::read(files, directory)).transpose()?;
        self.vendor = vendor.filter(|it| mode.is_some() || it.is_workspace == self.is_workspace);
        self.vendor.as_ref().map_or(Ok(()), |vendor| vendor.check(self))
    }
}
