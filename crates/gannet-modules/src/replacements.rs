//! Which `replace` directive applies to a module, when several files have a say.

use gannet_host::{Result, fail};
use rustc_hash::FxHashMap;

use crate::manifest::{ModuleVersion, Replacement};

/// The directives of one rank: those of `go.work`, or those of all main modules together.
#[derive(Default)]
struct Rules(FxHashMap<ModuleVersion, Replacement>);

impl Rules {
    fn add(&mut self, rule: &Replacement) -> Result<()> {
        let known = self.0.entry(rule.from.clone()).or_insert_with(|| rule.clone());
        if known.to != rule.to {
            let (from, first, second) = (&rule.from, &known.to, &rule.to);
            fail!("{from} is replaced by both {first} and {second}");
        }
        Ok(())
    }

    /// A directive for the very version goes before one for all versions.
    fn find(&self, module: &ModuleVersion) -> Option<&Replacement> {
        self.0.get(module).or_else(|| self.0.get(&ModuleVersion::new(&module.path, "")))
    }
}

#[derive(Default)]
pub struct Replacements {
    workspace: Rules,
    /// For each main module.
    own: Vec<Rules>,
}

impl Replacements {
    /// Directories must be spelled from one place, so that equal ones look equal.
    pub fn new<'a>(
        workspace: &[Replacement],
        main_modules: impl Iterator<Item = &'a [Replacement]>,
    ) -> Result<Self> {
        let mut all = Self::default();
        workspace.iter().try_for_each(|rule| all.workspace.add(rule))?;
        let mut together = Rules::default();
        for rules in main_modules {
            let mut own = Rules::default();
            for rule in rules {
                own.add(rule)?;
                if workspace.iter().all(|chosen| chosen.from.path != rule.from.path) {
                    together.add(rule).or_else(|error| fail!("{error}; choose one in go.work"))?;
                }
            }
            all.own.push(own);
        }
        Ok(all)
    }

    /// What stands in for `module`. Members of a workspace may disagree on just this version.
    pub fn find(&self, module: &ModuleVersion) -> Result<Option<&Replacement>> {
        if let Some(rule) = self.workspace.find(module) {
            return Ok(Some(rule));
        }
        let mut rules = self.own.iter().rev().filter_map(|rules| rules.find(module));
        let Some(last) = rules.next() else { return Ok(None) };
        match rules.find(|other| other.from != last.from && other.to != last.to) {
            Some(Replacement { to, .. }) => {
                fail!("{module} is replaced by both {to} and {}; choose one in go.work", last.to)
            }
            None => Ok(Some(last)),
        }
    }

    /// The left side of every directive.
    pub fn subjects(&self) -> impl Iterator<Item = &ModuleVersion> {
        self.own.iter().chain([&self.workspace]).flat_map(|rules| rules.0.keys())
    }
}
