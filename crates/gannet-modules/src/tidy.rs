//! Notices a `go.mod` that the go command would have to rewrite before it builds.
//!
//! Each finding is only a doubt, which the go command then settles: it refuses, or mends the file
//! under `-mod=mod`, or accepts it as it is.

use gannet_host::{Error, GoVersion, Result};
use rustc_hash::FxHashMap;

use crate::manifest::{Manifest, ModuleVersion};
use crate::{Module, ModuleMode, Modules, Selection, compare_versions};

impl Modules<'_> {
    /// The requirement graph, with which `go.mod` must agree.
    pub fn tidy_selection(&self) -> Result<&Selection> {
        let selection = self.selection()?;
        self.check_tidy(std::iter::empty()).map(|()| selection)
    }

    /// `needed` has the modules whose packages `go.mod` must account for.
    pub fn check_tidy<'m>(&self, needed: impl Iterator<Item = &'m Module>) -> Result<()> {
        let Some(manifest) = self.governing.as_ref().filter(|_| !self.is_approved) else {
            return Ok(());
        };
        if !self.is_workspace {
            self.check_own_lines(manifest)?;
        }
        if !self.is_workspace && self.vendor.is_none() {
            if !manifest.is_pruned() {
                self.selection()?;
            }
            for module in needed.filter(|module| !module.is_main()) {
                self.check_needed(manifest, module)?;
            }
        }
        let selection = self.selection.get().and_then(|selection| selection.as_ref().ok());
        if let Some(selection) = selection.filter(|_| !self.is_workspace) {
            let outranked = |it: &&ModuleVersion| {
                selection.versions.get(&it.path).is_some_and(|chosen| *chosen != it.version)
            };
            if let Some(module) = manifest.require.iter().find(outranked) {
                return untidy(format!("it lists {module}, which is not selected"));
            }
            check_go_line(manifest, selection.go, "the module graph")?;
        }
        self.check_sources(selection.map_or(&self.listed, |selection| &selection.versions).iter())
    }

    fn check_own_lines(&self, manifest: &Manifest) -> Result<()> {
        let is_idle = |name: &&String| {
            manifest.go.is_some_and(|go| **name == format!("go{go}"))
                || !GoVersion::of_toolchain(name).is_some_and(GoVersion::is_binding)
        };
        if let Some(name) = manifest.toolchain.as_ref().filter(is_idle) {
            return untidy(format!("`toolchain {name}` adds nothing to its go line"));
        }
        if manifest.go.is_none() && self.context.module_mode == Some(ModuleMode::Update) {
            return untidy("it has no go line".to_owned());
        }
        for module in &manifest.require {
            if self.is_excluded(module) {
                return untidy(format!("it both requires and excludes {module}"));
            } else if self.listed.get(&module.path).is_some_and(|it| *it != module.version) {
                return untidy(format!("it lists two versions of {}", module.path));
            }
        }
        Ok(())
    }

    fn check_needed(&self, manifest: &Manifest, module: &Module) -> Result<()> {
        let id = &module.id;
        if !self.listed.contains_key(&id.path) {
            return untidy(format!("it does not list {id}, whose packages are imported"));
        }
        let is_later = |required: &&ModuleVersion| {
            let listed = self.listed.get(&required.path).filter(|_| !self.is_excluded(required));
            listed.is_some_and(|listed| compare_versions(listed, &required.version).is_lt())
        };
        match module.required.iter().find(is_later) {
            Some(required) => untidy(format!("{id} needs the later {required}")),
            None => check_go_line(manifest, module.go, &id.to_string()),
        }
    }

    /// One module's files cannot stand for two module paths.
    fn check_sources<'v>(&self, all: impl Iterator<Item = (&'v String, &'v String)>) -> Result<()> {
        if self.replacements.subjects().next().is_none() {
            return Ok(());
        }
        let mut users = FxHashMap::default();
        for (path, version) in all {
            let id = ModuleVersion::new(path, version);
            let source = self.replacement_of(&id)?.unwrap_or(&id);
            if let Some(other) = users.insert(source.clone(), path) {
                return Err(Error::NeedsGo(format!("{source} stands for both {other} and {path}")));
            }
        }
        Ok(())
    }
}

fn check_go_line(manifest: &Manifest, needed: Option<GoVersion>, who: &str) -> Result<()> {
    match needed.filter(|&go| go.is_binding() && Some(go) > manifest.go) {
        Some(go) => untidy(format!("{who} needs go {go}")),
        None => Ok(()),
    }
}

fn untidy(detail: String) -> Result<()> {
    Err(Error::NeedsGo(format!("go.mod is out of date: {detail}; run `go mod tidy`")))
}
