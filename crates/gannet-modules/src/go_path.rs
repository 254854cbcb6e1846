//! GOPATH mode, in which there are no modules and a package's place on disk gives it its import path.

use std::sync::Mutex;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_host::process::lock;
use gannet_host::{Environment, Error, Files, Result, absolute, below, fail, join};
use rustc_hash::FxHashMap;

use crate::workspace::first_words;
use crate::{ModuleContext, Provider, Root, is_directory_path};

/// The directories in which packages are looked for.
pub struct GoPath<'a> {
    files: &'a Files,
    /// The `src` of the distribution, and then that of each entry of `GOPATH`.
    sources: Vec<Utf8PathBuf>,
    /// The directory behind each [local path](is_local_path) that has been given out.
    local: Mutex<FxHashMap<String, Utf8PathBuf>>,
}

/// Whether it is the made-up import path of a directory that `GOPATH` gives none, or that a relative
/// import leads to.
pub fn is_local_path(path: &str) -> bool {
    below(path, "_").is_some()
}

impl<'a> GoPath<'a> {
    /// Whether the settings ask for this mode, where `root` is what would govern a build with modules.
    pub fn applies(environment: &Environment, root: Option<&Root>) -> Result<bool> {
        match environment.get("GO111MODULE").as_deref() {
            None | Some("on") => Ok(false),
            Some("off") => Ok(true),
            Some("auto") => Ok(root.is_none()),
            Some(other) => fail!("GO111MODULE must be on, off or auto, but it is {other}"),
        }
    }

    pub(crate) fn new(context: ModuleContext<'a>) -> Self {
        let ModuleContext { environment, files, toolchain, .. } = context;
        let mut sources = vec![toolchain.source()];
        for source in environment.go_paths().iter().map(|entry| absolute(entry, "src")) {
            if !sources.contains(&source) {
                sources.push(source);
            }
        }
        Self { files, sources, local: Mutex::default() }
    }

    /// The `src` directories of `GOPATH`.
    pub fn sources(&self) -> &[Utf8PathBuf] {
        &self.sources[1..]
    }

    /// The `src` directories that have something at `path`, in the order of the search.
    fn holders(&self, path: &str) -> impl Iterator<Item = &Utf8PathBuf> {
        self.sources.iter().filter(move |source| self.files.is_directory(&source.join(path)))
    }

    /// The first directory at `path`, whether or not it has Go files.
    pub(crate) fn provider(&self, path: &str) -> Result<Provider> {
        if let Some(directory) = lock(&self.local).get(path) {
            if !self.files.is_directory(directory) {
                fail!("there is no directory {directory}");
            }
            return Ok(Provider::of(None, directory.clone()));
        }
        let mut holders = self.holders(path);
        let Some(source) = holders.next() else {
            let tried: String = self.sources.iter().map(|it| format!("\n\t{it}/{path}")).collect();
            fail!("cannot find the package {path} in any of:{tried}");
        };
        let in_distribution = *source == self.sources[0];
        if in_distribution && path.starts_with("vendor/") && holders.next().is_some() {
            return Err(Error::Unsupported(format!("both GOROOT and GOPATH have {path}")));
        }
        let workspace = source.parent().filter(|_| !in_distribution).map(Utf8Path::to_owned);
        Ok(Provider { in_distribution, workspace, ..Provider::of(None, source.join(path)) })
    }

    /// The `src` directory that holds `directory`, by its spelling or else through links, and the way
    /// from there.
    fn place_of(&self, directory: &Utf8Path) -> Option<(&Utf8Path, String)> {
        let (source, path) = self.sources.iter().find_map(|source| {
            Some((source.as_path(), way_down(source, directory).filter(|it| !it.is_empty())?))
        })?;
        (!path.split('/').any(|element| element == "testdata")).then_some((source, path))
    }

    /// The entry of `GOPATH` that holds `directory`.
    pub fn workspace_of(&self, directory: &Utf8Path) -> Option<&Utf8Path> {
        self.place_of(directory).filter(|it| it.0 != self.sources[0])?.0.parent()
    }

    /// The import path of `directory`. It is a local one if an earlier entry has a directory at that path.
    pub fn import_path_of(&self, directory: &Utf8Path) -> String {
        match self.place_of(directory) {
            Some((source, path)) if self.holders(&path).next().is_some_and(|it| it == source) => {
                path
            }
            _ => self.local_path(directory),
        }
    }

    fn local_path(&self, directory: &Utf8Path) -> String {
        let is_odd = |it: char| {
            it.is_control()
                || it.is_whitespace()
                || "!\"#$%&'()*,:;<=>?[\\]^`{|}\u{fffd}".contains(it)
        };
        let mut path = join("_", directory.as_str().trim_start_matches('/')).replace(is_odd, "_");
        let mut local = lock(&self.local);
        while local.entry(path.clone()).or_insert_with(|| directory.to_owned()) != directory {
            path.push('_');
        }
        path
    }

    /// Gives the import path of what each import means to the package in `directory`. It has the
    /// import path `home` in `workspace`, if it is in one.
    pub fn resolver<'s>(
        &'s self,
        directory: &'s Utf8Path,
        workspace: Option<&Utf8Path>,
        home: &'s str,
    ) -> impl Fn(&str) -> String + use<'s, 'a> {
        let (mut vendors, mut knows_modules) = (Vec::new(), false);
        if let Some(source) = workspace.map(|it| it.join("src")) {
            for path in Utf8Path::new(home).ancestors().map(Utf8Path::as_str) {
                let vendor = join(path, "vendor");
                let folder = source.join(&vendor);
                vendors.extend(self.files.is_directory(&folder).then_some((vendor, folder)));
                knows_modules |= self.files.is_file(&source.join(path).join("go.mod"));
            }
        }
        move |written| {
            if is_directory_path(written) {
                let is_relative = written.starts_with('.');
                let local = is_relative.then(|| self.local_path(&absolute(directory, written)));
                return local.unwrap_or_else(|| written.to_owned());
            }
            let vendor = vendors.iter().find(|it| self.files.has_go_file(&it.1.join(written)));
            let found = vendor.map(|it| join(&it.0, written));
            let found = found.or_else(|| knows_modules.then(|| self.without_major(written))?);
            found.unwrap_or_else(|| written.to_owned())
        }
    }

    /// Code that has a `go.mod` may write `m/v2/p` for the directory `m/p`, if `m` says that it is `m/v2`.
    pub fn without_major(&self, path: &str) -> Option<String> {
        let is_major = |element: &&str| {
            let number = element.strip_prefix('v').and_then(|it| it.parse::<u64>().ok());
            number.is_some_and(|number| number > 1 && *element == format!("v{number}"))
        };
        let modules = Utf8Path::new(path).ancestors();
        let mut modules = modules.filter(|it| it.file_name().as_ref().is_some_and(is_major));
        modules.find_map(|module| {
            let stem = module.parent().filter(|it| *it != "")?.as_str();
            let file = self.holders(stem).next()?.join(stem).join("go.mod");
            let [named] = first_words(self.files, &file, ["module"]);
            let is_meant = named?.trim_matches(['"', '`']) == module.as_str()
                && self.holders(path).next().is_none();
            is_meant.then(|| join(stem, below(path, module.as_str()).unwrap_or_default()))
        })
    }
}

/// The way from `root` down to `directory`, by their spelling or else through links.
pub fn way_down(root: &Utf8Path, directory: &Utf8Path) -> Option<String> {
    let plain = |root: &Utf8Path, directory: &Utf8Path| {
        Some(directory.strip_prefix(root).ok()?.to_string())
    };
    plain(root, directory).or_else(|| {
        let root = root.canonicalize_utf8().ok()?;
        plain(&root, directory).or_else(|| plain(&root, &directory.canonicalize_utf8().ok()?))
    })
}
