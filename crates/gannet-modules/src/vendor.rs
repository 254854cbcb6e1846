//! Reads `vendor/modules.txt`, which says what module each vendored package came from.

use std::sync::Arc;

use camino::Utf8PathBuf;
use gannet_host::{Files, GoVersion, Result, decode, fail};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::manifest::{Manifest, ModuleVersion};
use crate::version::canonical;
use crate::{Module, Modules};

/// A `vendor` directory.
pub struct Vendor {
    /// Where it is.
    pub directory: Utf8PathBuf,
    /// `go work vendor` wrote it.
    pub is_workspace: bool,
    /// A `replace` directive for all versions is here too, as a module without a version.
    modules: Vec<Arc<Module>>,
    /// The index in `modules` for each package.
    packages: FxHashMap<String, usize>,
    /// The modules that a main module required when they were copied.
    explicit: FxHashSet<ModuleVersion>,
}

impl Vendor {
    pub(crate) fn read(files: &Files, directory: Utf8PathBuf) -> Result<Self> {
        let file = directory.join("modules.txt");
        let bytes = if files.is_file(&file) { files.read(&file)? } else { Vec::new() };
        let (mut modules, mut explicit) = (Vec::<Module>::new(), FxHashSet::default());
        let (mut packages, mut is_workspace) = (FxHashMap::default(), false);
        for line in decode(&bytes).lines() {
            let words: Vec<_> = line.split([' ', '\t', ';']).filter(|it| !it.is_empty()).collect();
            match (&words[..], modules.last_mut()) {
                (["#", heading @ ..], _) => {
                    let mut sides = heading.split(|&word| word == "=>").map(module_version);
                    modules.extend(sides.next().flatten().map(|id| {
                        let directory = directory.join(&id.path);
                        let replacement = sides.next().flatten();
                        Module { replacement, ..Module::new(id, directory, &Manifest::default()) }
                    }));
                }
                (["##", notes @ ..], None) => is_workspace |= notes.contains(&"workspace"),
                (["##", notes @ ..], Some(module)) => {
                    explicit.extend(notes.contains(&"explicit").then(|| module.id.clone()));
                    module.go = notes.iter().find_map(|note| GoVersion::parse(note)).or(module.go);
                }
                ([package], Some(_)) => {
                    _ = packages.insert((*package).to_owned(), modules.len() - 1)
                }
                _ => {}
            }
        }
        let modules = modules.into_iter().map(Arc::new).collect();
        Ok(Self { directory, is_workspace, modules, packages, explicit })
    }

    /// The module of a package, if the list has it.
    pub fn module_of(&self, path: &str) -> Option<&Arc<Module>> {
        self.packages.get(path).map(|&index| &self.modules[index])
    }

    /// The import paths in the list.
    pub fn packages(&self) -> impl Iterator<Item = &String> {
        self.packages.keys()
    }

    /// Refuses a copy that was made from another `go.mod` than today's.
    pub fn check(&self, modules: &Modules<'_>) -> Result<()> {
        self.modules.iter().try_for_each(|module| modules.check_release(module.go, &module.id))?;
        let copied: FxHashMap<_, _> = (self.packages.values().map(|&at| &self.modules[at].id))
            .map(|id| (&id.path, id))
            .collect();
        // Before Go 1.14 the list had only the modules whose packages were copied.
        let is_complete = modules.is_workspace || modules.language() >= 14;
        let required: FxHashSet<_> =
            modules.main.iter().flat_map(|main| &main.manifest.require).collect();
        let mut problems = Vec::new();
        for &module in required.iter().filter(|module| !self.explicit.contains(module)) {
            if is_complete || copied.get(&module.path).is_some_and(|&copy| copy != module) {
                problems.push(format!("{module} is required but not vendored"));
            }
        }
        let extra =
            copied.values().filter(|it| self.explicit.contains(it) && !required.contains(*it));
        problems.extend(extra.map(|module| format!("{module} is vendored but no longer required")));

        let replaced =
            self.modules.iter().filter_map(|it| Some((&it.id, it.replacement.as_ref()?)));
        let replaced: FxHashMap<_, _> = replaced.collect();
        for module in modules.replacements.subjects().chain(replaced.keys().copied()) {
            let then = replaced.get(module).copied();
            let is_recorded =
                is_complete || then.is_some() || copied.get(&module.path) == Some(&module);
            if is_recorded && then != modules.replacement_of(module)? {
                problems.push(format!("the replacement of {module} has changed"));
            }
        }
        if !problems.is_empty() {
            problems.sort();
            problems.dedup();
            let (directory, problems) = (&self.directory, problems.join("\n\t"));
            let kind = if modules.is_workspace { "work" } else { "mod" };
            fail!(
                "{directory} is out of date; run `go {kind} vendor`, or use -mod=readonly\n\t{problems}"
            );
        }
        Ok(())
    }
}

fn module_version(words: &[&str]) -> Option<ModuleVersion> {
    match words {
        [path] => Some(ModuleVersion::new(path, "")),
        [path, version] if canonical(version).is_some() => Some(ModuleVersion::new(path, version)),
        _ => None,
    }
}
