//! Which module provides an import path.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_host::{Error, Result, absolute, below, fail};

use crate::{Module, ModuleMode, ModuleVersion, Modules};

/// Where a package is.
pub struct Provider {
    /// None for the distribution, and for a vendored package that `modules.txt` leaves out.
    pub module: Option<Arc<Module>>,
    /// Where its files are.
    pub directory: Utf8PathBuf,
    /// It is part of the Go distribution.
    pub in_distribution: bool,
    /// In GOPATH mode, the entry of `GOPATH` that has it.
    pub workspace: Option<Utf8PathBuf>,
}

impl Provider {
    pub(crate) fn of(module: Option<Arc<Module>>, directory: Utf8PathBuf) -> Self {
        Self { module, directory, in_distribution: false, workspace: None }
    }
}

/// Whether the first element of a path has a dot, which none in the standard library has.
pub fn has_host(path: &str) -> bool {
    path.split('/').next().is_some_and(|first| first.contains('.'))
}

/// A question about a directory.
type Probe<'a> = &'a dyn Fn(&Utf8Path) -> bool;

/// The directory where the `module` in `root` would have the package at `path`, if that has Go files.
fn package_below(
    module: &str,
    root: &Utf8Path,
    path: &str,
    has_go_file: Probe<'_>,
) -> Option<Utf8PathBuf> {
    Some(absolute(root, below(path, module)?)).filter(|it| has_go_file(it))
}

impl Modules<'_> {
    /// The one place that has a package at `path`. It asks `has_go_file` of each directory that could be it.
    pub fn provider(&self, path: &str, has_go_file: Probe<'_>) -> Result<Provider> {
        if let Some(go_path) = &self.go_path {
            return go_path.provider(path);
        }
        let mut found = Vec::new();
        let standard = self.context.toolchain.source().join(path);
        if !has_host(path) && has_go_file(&standard) {
            found.push(Provider { in_distribution: true, ..Provider::of(None, standard) });
        }
        for module in self.main_modules() {
            let directory = package_below(&module.id.path, &module.directory, path, has_go_file);
            let directory = directory.filter(|it| self.holds(&module.directory, it));
            found.extend(directory.map(|it| Provider::of(Some(Arc::clone(module)), it)));
        }
        if let Some(vendor) = &self.vendor {
            let (module, directory) = (vendor.module_of(path), vendor.directory.join(path));
            let counts = module.is_some() || self.language() < 23;
            if counts && has_go_file(&directory) {
                found.push(Provider::of(module.cloned(), directory));
            }
        } else {
            self.add_providers(&self.listed, path, has_go_file, &mut found)?;
            if found.is_empty() {
                self.add_providers(&self.selection()?.versions, path, has_go_file, &mut found)?;
            }
        }
        match &found[..] {
            [] => Err(self.no_provider(path)),
            [_] => Ok(found.remove(0)),
            [first, second, ..] => {
                let (first, second) = (&first.directory, &second.directory);
                fail!("the package {path} is in two places\n\t{first}\n\t{second}")
            }
        }
    }

    fn add_providers(
        &self,
        versions: &BTreeMap<String, String>,
        path: &str,
        has_go_file: Probe<'_>,
        found: &mut Vec<Provider>,
    ) -> Result<()> {
        let mut unvouched = None;
        for prefix in Utf8Path::new(path).ancestors().map(Utf8Path::as_str) {
            let Some(version) = versions.get(prefix) else { continue };
            let id = ModuleVersion::new(prefix, version);
            // Of a module that turns out not to have the package, go fetches no `go.mod`.
            match self.files_of(&id) {
                Ok((root, sum)) => {
                    // A module that was downloaded has no other within it.
                    let directory = package_below(prefix, &root, path, has_go_file);
                    if let Some(directory) =
                        directory.filter(|it| !sum.is_empty() || self.holds(&root, it))
                    {
                        found.push(Provider::of(Some(self.open(&id)?), directory));
                    }
                }
                // A workspace need not have the checksum of a module that provides nothing.
                Err(error) if self.is_workspace && !self.store.lists(&id) => {
                    unvouched = Some(error)
                }
                Err(error) => return Err(error),
            }
        }
        unvouched.filter(|_| found.is_empty()).map_or(Ok(()), Err)
    }

    /// Whether a directory lies in the module at `root`, and not in another one nested within it.
    pub fn holds(&self, root: &Utf8Path, directory: &Utf8Path) -> bool {
        let mut between = directory.ancestors().take_while(|&path| path != root);
        directory.starts_with(root)
            && !between.any(|path| self.context.files.is_file(&path.join("go.mod")))
    }

    /// Why there is no main module, if there is none.
    pub fn absence(&self) -> Option<String> {
        match self.sources.first() {
            _ if !self.main.is_empty() => None,
            _ if self.go_path.is_some() => {
                Some("there are no modules in GOPATH mode; see GO111MODULE".to_owned())
            }
            Some(file) => Some(format!("{file} uses no module; run `go work use DIRECTORY`")),
            None => {
                let directory = self.context.directory;
                Some(format!(
                    "there is no go.mod in {directory} or above it; run `go mod init NAME`"
                ))
            }
        }
    }

    fn no_provider(&self, path: &str) -> Error {
        let own = self.main_modules().find(|module| below(path, &module.id.path).is_some());
        let advice = match (own, self.absence()) {
            (Some(module), _) => {
                format!("the module in {} has no such directory of Go files", module.directory)
            }
            _ if !has_host(path) => "it is not in the standard library".to_owned(),
            (_, Some(absence)) => absence,
            _ if self.vendor.is_some() => "it is not vendored; run `go mod vendor`".to_owned(),
            _ => format!("no required module has it; run `go get {path}`"),
        };
        let message = format!("cannot find the package {path}: {advice}");
        match self.context.module_mode {
            Some(ModuleMode::Update) => Error::NeedsGo(message),
            _ => Error::Message(message),
        }
    }
}
