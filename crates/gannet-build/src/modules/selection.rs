//! Minimal version selection: each module gets the highest version that any edge asks for.
//!
//! A module at Go 1.17 or later lists all that its own packages need. So its requirements count as
//! edges, but their requirements are pruned away, unless an older module leads to it. Each
//! `go.mod` is visited at most twice.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::Modules;
use super::manifest::ModuleVersion;
use super::version::compare_versions;
use crate::Result;

/// The requirement graph and its outcome.
#[derive(Debug, Default)]
pub struct Selection {
    /// Who asks for what.
    pub edges: Vec<(ModuleVersion, ModuleVersion)>,
    /// The chosen version of each module, other than the main ones.
    pub versions: BTreeMap<String, String>,
}

/// How far below a module the graph is followed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Depth {
    AsItSays,
    Whole,
}

struct Walk<'a> {
    modules: &'a Modules<'a>,
    selection: Selection,
    pending: Vec<(ModuleVersion, Depth)>,
    visited: FxHashSet<(ModuleVersion, Depth)>,
    listed: FxHashSet<ModuleVersion>,
}

pub fn select(modules: &Modules<'_>) -> Result<Selection> {
    let mut walk = Walk {
        modules,
        selection: Selection::default(),
        pending: Vec::new(),
        visited: FxHashSet::default(),
        listed: FxHashSet::default(),
    };
    for main in &modules.main {
        let depth = if main.manifest.is_pruned() { Depth::AsItSays } else { Depth::Whole };
        walk.add_edges(&main.module.id, &main.manifest.require, Some(depth));
    }
    while !walk.pending.is_empty() {
        while let Some((module, depth)) = walk.pending.pop() {
            let manifest = modules.manifest_of(&module)?;
            let goes_on = depth == Depth::Whole || !manifest.is_pruned();
            walk.add_edges(&module, &manifest.require, goes_on.then_some(Depth::Whole));
        }
        if modules.is_workspace {
            walk.follow_upgrades();
        }
    }
    Ok(walk.selection)
}

impl Walk<'_> {
    fn add_edges(&mut self, from: &ModuleVersion, required: &[ModuleVersion], next: Option<Depth>) {
        let is_new = self.listed.insert(from.clone());
        for to in required.iter().filter(|to| !self.modules.is_excluded(to)) {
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

    /// In a workspace, one member may raise another's requirement to a version that no `go.mod` of
    /// the workspace names. The requirements of that version count too.
    fn follow_upgrades(&mut self) {
        for required in self.modules.main.iter().flat_map(|main| &main.manifest.require) {
            if let Some(chosen) = self.selection.versions.get(&required.path) {
                self.visit(ModuleVersion::new(&required.path, chosen), Depth::AsItSays);
            }
        }
    }
}
