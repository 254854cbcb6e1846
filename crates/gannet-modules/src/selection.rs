//! Minimal version selection: each module gets the highest version that any edge asks for.
//!
//! A module at Go 1.17 or later lists all that its own packages need. So its requirements count as
//! edges, but their requirements are pruned away, unless an older module leads to it. Each
//! `go.mod` is visited at most three times.

use std::collections::{BTreeMap, BTreeSet};

use gannet_host::{GoVersion, Result};
use rustc_hash::FxHashSet;

use crate::Modules;
use crate::manifest::{Manifest, ModuleVersion};
use crate::version::compare_versions;

/// The requirement graph and its outcome.
#[derive(Debug, Default)]
pub struct Selection {
    /// Who asks for what.
    pub edges: Vec<(ModuleVersion, ModuleVersion)>,
    /// The chosen version of each module, other than the main ones.
    pub versions: BTreeMap<String, String>,
    /// The latest `go` line of the modules that were read.
    pub(super) go: Option<GoVersion>,
}

/// How far below a module the graph is followed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Depth {
    /// Each of its requirements is read, as for a main module.
    AsMain,
    /// Its requirements are read only if it is too old to be pruned.
    AsItSays,
    Whole,
}

struct Walk<'a> {
    modules: &'a Modules<'a>,
    selection: Selection,
    pending: Vec<(ModuleVersion, Depth)>,
    visited: FxHashSet<(ModuleVersion, Depth)>,
    listed: FxHashSet<ModuleVersion>,
    /// The modules that a workspace has raised above what was asked for.
    raised: BTreeSet<String>,
}

pub fn select(modules: &Modules<'_>) -> Result<Selection> {
    let mut walk = Walk {
        modules,
        selection: Selection::default(),
        pending: Vec::new(),
        visited: FxHashSet::default(),
        listed: FxHashSet::default(),
        raised: BTreeSet::new(),
    };
    for main in &modules.main {
        walk.add_edges(&main.module.id, &main.manifest, Depth::AsMain);
    }
    while !walk.pending.is_empty() {
        while let Some((module, depth)) = walk.pending.pop() {
            let manifest = modules.manifest_of(&module)?;
            walk.selection.go = walk.selection.go.max(manifest.go);
            walk.add_edges(&module, &manifest, depth);
        }
        if modules.is_workspace {
            walk.follow_upgrades();
        }
    }
    Ok(walk.selection)
}

impl Walk<'_> {
    fn add_edges(&mut self, from: &ModuleVersion, manifest: &Manifest, depth: Depth) {
        let next = match depth {
            Depth::AsMain if manifest.is_pruned() => Some(Depth::AsItSays),
            Depth::AsItSays if manifest.is_pruned() => None,
            _ => Some(Depth::Whole),
        };
        let is_new = self.listed.insert(from.clone());
        for to in manifest.require.iter().filter(|to| !self.modules.is_excluded(to)) {
            if is_new {
                self.selection.edges.push((from.clone(), to.clone()));
                self.raise(to);
            }
            if let Some(depth) = next {
                self.visit(to.clone(), depth);
            }
        }
    }

    fn raise(&mut self, module: &ModuleVersion) {
        if self.modules.main_module(&module.path).is_none() {
            let chosen = self.selection.versions.entry(module.path.clone()).or_default();
            if chosen.is_empty() || compare_versions(chosen, &module.version).is_lt() {
                chosen.clone_from(&module.version);
            }
        }
    }

    fn visit(&mut self, module: ModuleVersion, depth: Depth) {
        if self.visited.insert((module.clone(), depth)) {
            self.pending.push((module, depth));
        }
    }

    /// In a workspace, one member may raise another's requirement to a version that the other
    /// never saw. Then that version's requirements count too, and so on for those that are raised.
    fn follow_upgrades(&mut self) {
        let selected = |path: &String| {
            ModuleVersion::new(
                path,
                self.selection.versions.get(path).map_or("", |version| version),
            )
        };
        let mut from: Vec<_> = self.modules.main_modules().map(|main| main.id.clone()).collect();
        from.extend(self.raised.iter().map(selected));
        let edges = self.selection.edges.iter().filter(|(source, _)| from.contains(source));
        let outranked = edges
            .filter(|(_, to)| selected(&to.path) != *to && !selected(&to.path).version.is_empty());
        let count = self.raised.len();
        self.raised.extend(outranked.map(|(_, to)| to.path.clone()));
        for module in Vec::from_iter(self.raised.iter().map(selected)) {
            self.visit(module, Depth::AsMain);
        }
        if self.raised.len() > count && self.pending.is_empty() {
            self.follow_upgrades();
        }
    }
}
