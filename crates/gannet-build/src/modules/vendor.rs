//! Reads `vendor/modules.txt`, which says what module each vendored package came from.

use std::sync::Arc;

use camino::Utf8PathBuf;
use rustc_hash::FxHashMap;

use super::manifest::{DEFAULT_LANGUAGE, ModuleVersion, replacement};
use super::version::GoVersion;
use super::{Module, Modules};
use crate::files::Files;
use crate::{Result, fail};

pub struct Vendor {
    pub directory: Utf8PathBuf,
    pub modules: Vec<Arc<Module>>,
    /// The index in `modules` for each package.
    pub packages: FxHashMap<String, usize>,
    /// The modules that a main module required when they were copied.
    explicit: Vec<ModuleVersion>,
}

impl Vendor {
    pub fn read(files: &Files, directory: Utf8PathBuf) -> Self {
        let text = files.read_text(&directory.join("modules.txt")).unwrap_or_default();
        let (mut modules, mut explicit) = (Vec::<Module>::new(), Vec::new());
        let mut packages = FxHashMap::default();
        for line in text.lines() {
            let words: Vec<_> = line.split([' ', ';']).filter(|word| !word.is_empty()).collect();
            match (&words[..], modules.last_mut()) {
                (["#", path, version, ..], _) if *version != "=>" => modules.push(Module {
                    id: ModuleVersion::new(path, version),
                    replacement: replacement(&words[1..], &directory).ok().map(|found| found.to),
                    directory: directory.join(path),
                    language: DEFAULT_LANGUAGE,
                    sum: String::new(),
                    ignored: Vec::new(),
                }),
                (["##", notes @ ..], Some(module)) => {
                    explicit.extend(notes.contains(&"explicit").then(|| module.id.clone()));
                    let version = notes.iter().find_map(|note| GoVersion::parse(note));
                    module.language = version.map_or(module.language, |version| version.minor);
                }
                ([package], Some(_)) => {
                    _ = packages.insert((*package).to_owned(), modules.len() - 1)
                }
                _ => {}
            }
        }
        Self { directory, modules: modules.into_iter().map(Arc::new).collect(), packages, explicit }
    }

    /// Refuses a copy that was made from another `go.mod` than today's.
    pub fn check(&self, modules: &Modules<'_>) -> Result<()> {
        let required: Vec<_> =
            modules.main.iter().flat_map(|main| &main.manifest.require).collect();
        let mut problems = Vec::new();
        if modules.main.iter().all(|main| main.manifest.language() >= 14) {
            let missing = required.iter().filter(|module| !self.explicit.contains(module));
            problems.extend(missing.map(|module| format!("{module} is required but not vendored")));
        }
        let extra = self.explicit.iter().filter(|module| !required.contains(module));
        problems.extend(extra.map(|module| format!("{module} is vendored but no longer required")));
        for module in &self.modules {
            let wanted = modules.replacement(&module.id).map(|found| &found.to);
            if wanted != module.replacement.as_ref() {
                problems.push(format!("the replacement of {} has changed", module.id));
            }
        }
        if !problems.is_empty() {
            let (directory, problems) = (&self.directory, problems.join("\n\t"));
            fail!("{directory} is out of date; run `go mod vendor`, or use -mod=mod\n\t{problems}");
        }
        Ok(())
    }
}
