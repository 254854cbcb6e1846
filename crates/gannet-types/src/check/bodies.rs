//! Checks the bodies of declared functions.
//!
//! Most bodies *stand alone*: they read the package's frozen names, and all that the package needs of
//! them is in their [`CheckedBody`]. Such a body can be checked by another thread, or later, or, if it
//! has a [record](super::records), not at all. A body does not stand alone if it is generic, declares
//! a type, has a mistake, or draws on one of the package's limits.

use std::sync::Arc;

use gannet_base::{Imports, Name, Pos, name, with_helpers};
use gannet_syntax::{self as syntax, FuncDecl};
use rustc_hash::FxHashMap;

use crate::check::records::{BodyRecord, Recorder};
use crate::check::scope::OuterScopes;
use crate::check::{Checker, Config, Input};
use crate::fork::{Adoption, ForkPoint};
use crate::query::Query;
use crate::tree::Body;
use crate::{Entity, Package};

/// The bytes of constant strings that each body may join without drawing on the package's limit.
const FREE_STRING_BYTES: usize = 1 << 14;

/// A declared function with its body.
#[derive(Clone, Copy)]
pub(super) struct Definition {
    pub entity: Entity,
    pub file: usize,
    pub decl: FuncDecl,
    pub block: syntax::StmtId,
}

/// What a body gives its package.
pub(super) struct CheckedBody {
    /// Absent if the package is only checked.
    pub tree: Option<Body>,
    pub uses: Uses,
    stands_alone: bool,
}

/// What a body uses. Each list may have repeats.
#[derive(Default)]
pub(super) struct Uses {
    /// The package's constants, variables, functions and methods, for the order of initialization.
    pub entities: Vec<Entity>,
    /// The indices of imports.
    pub imports: Vec<usize>,
    /// If records are made, the names that it looked up outside itself.
    pub names: Vec<Name>,
}

impl Checker<'_> {
    /// Gives those of `functions` that it skipped, since they are as they were `earlier`.
    pub(super) fn check_bodies(
        &mut self,
        mut functions: Vec<Definition>,
        earlier: Option<&[BodyRecord]>,
    ) -> Vec<Definition> {
        if self.problem_count() > 0 {
            // What is said of a body can now depend on what has been said of others.
            functions.into_iter().for_each(|function| self.check_here(function, None));
            return Vec::new();
        }
        let recorder = earlier.map(|earlier| Recorder::new(&self.package, earlier));
        let recorder = recorder.as_ref();
        self.scopes.outer_names = recorder.map(|_| Vec::new());
        let is_known = |function: &mut Definition| {
            let uses = recorder.and_then(|recorder| recorder.recall(self, *function));
            uses.map(|uses| self.note_uses(function.entity, uses)).is_some()
        };
        let skipped = functions.extract_if(.., is_known).collect();

        let own = |this: &mut Self, index: usize| this.check_here(functions[index], recorder);
        let help = |mut helper: Self, indices: &mut dyn Iterator<Item = usize>| {
            let point = ForkPoint::of(&helper.package);
            let bodies =
                indices.map(|index| (index, helper.check_if_alone(functions[index], point)));
            (Vec::from_iter(bodies), helper.package, point)
        };
        for (mut bodies, clone, point) in with_helpers(self, functions.len(), own, Self::fork, help)
        {
            let mut adoption =
                Adoption::new((&clone, point), &mut self.package, self.input.imports);
            let trees = bodies.iter_mut().flat_map(|it| &mut it.1).flat_map(|it| &mut it.tree);
            trees.for_each(|tree| adoption.body(tree));
            for (index, body) in bodies {
                match body {
                    Some(body) => self.add_body(functions[index], body, recorder),
                    None => self.check_here(functions[index], recorder),
                }
            }
        }
        skipped
    }

    /// A checker of bodies that stand alone, for another thread.
    fn fork(&self) -> Self {
        let outer = Arc::clone(&self.scopes.outer);
        let mut fork = Self::new(self.input.clone(), self.package.clone(), outer);
        fork.scopes.outer_names = self.scopes.outer_names.as_ref().map(|_| Vec::new());
        fork.string_budget = 0;
        fork
    }

    fn check_if_alone(&mut self, function: Definition, point: ForkPoint) -> Option<CheckedBody> {
        // After a mistake it may keep silent about the next.
        let is_worth_trying = self.problem_count() == 0 && !self.data(function.entity).is_generic();
        let mut body = is_worth_trying.then(|| self.check_body(function))?;
        // The others are its local constants, which wait for nothing.
        body.uses.entities.retain(|&entity| point.is_common(entity));
        body.stands_alone.then_some(body)
    }

    fn check_here(&mut self, function: Definition, recorder: Option<&Recorder>) {
        let body = self.check_body(function);
        self.add_body(function, body, recorder);
    }

    fn check_body(&mut self, Definition { entity, file, decl, block }: Definition) -> CheckedBody {
        let (before, budget) = (self.package_state(), self.string_budget);
        let starts = (self.decls.dependencies.len(), self.scopes.used_imports.len());
        self.string_budget += FREE_STRING_BYTES;
        self.enter_file(file);
        let tree = self.declared_body(entity, decl, block);
        self.string_budget = self.string_budget.min(budget);
        let uses = Uses {
            entities: self.decls.dependencies.drain(starts.0..).map(|(_, used)| used).collect(),
            imports: self.scopes.used_imports.split_off(starts.1),
            names: self.scopes.outer_names.as_mut().map(std::mem::take).unwrap_or_default(),
        };
        let is_plain = !self.data(entity).is_generic() && decl.name.name != name!("_");
        let stands_alone = is_plain && self.problem_count() == 0 && self.package_state() == before;
        CheckedBody { tree, uses, stands_alone }
    }

    /// Counts that change if a body adds to the package in any way but by its [`CheckedBody`].
    fn package_state(&self) -> [usize; 4] {
        let (local_types, flows) = (self.decls.local_types.len(), self.instances.count());
        [local_types, flows, self.facts.depths.instances, self.string_budget]
    }

    fn problem_count(&self) -> usize {
        self.report.problems.len() + self.report.late_problems.len()
    }

    fn add_body(&mut self, function: Definition, body: CheckedBody, recorder: Option<&Recorder>) {
        if let Some(recorder) = recorder.filter(|_| body.stands_alone) {
            recorder.record(self, function, &body);
        }
        self.note_uses(function.entity, body.uses);
        self.package.bodies.extend(body.tree.map(|tree| (function.entity, Arc::new(tree))));
    }

    fn note_uses(&mut self, user: Entity, uses: Uses) {
        self.decls.dependencies.extend(uses.entities.into_iter().map(|used| (user, used)));
        self.scopes.used_imports.extend(uses.imports);
    }
}

/// The bodies that were skipped, with all that it takes to check one after all.
pub(crate) struct Skipped {
    config: Config<'static>,
    files: Vec<syntax::File>,
    outer: Arc<OuterScopes>,
    functions: FxHashMap<Entity, Definition>,
}

impl Skipped {
    pub(super) fn new(
        config: Config<'_>,
        files: Vec<syntax::File>,
        outer: Arc<OuterScopes>,
        functions: Vec<Definition>,
    ) -> Option<Arc<Self>> {
        let Config { path, release, language, is_std, is_complete, is_only_checked, .. } = config;
        let (import_map, trim_path) = (&[], &[]);
        let config = Config {
            path,
            release,
            language,
            is_std,
            is_complete,
            is_only_checked,
            import_map,
            trim_path,
        };
        let functions: FxHashMap<_, _> = functions.into_iter().map(|it| (it.entity, it)).collect();
        (!functions.is_empty()).then(|| Arc::new(Self { config, files, outer, functions }))
    }

    /// The `func` keyword of `func`, if its body was skipped.
    pub fn start_of(&self, func: Entity) -> Option<Pos> {
        self.functions.get(&func).map(|function| function.decl.lead.end)
    }

    /// The body of `func`, if it was skipped.
    pub fn check(package: &mut Package, imports: &dyn Imports, func: Entity) -> Option<Body> {
        let (this, sources) = (package.skipped.clone()?, Arc::clone(&package.sources));
        let &function = this.functions.get(&func)?;
        let input = Input::new(this.config, &sources, &this.files, imports);
        let lent = std::mem::replace(package, Package::new(package.path));
        let mut checker = Checker::new(input, lent, Arc::clone(&this.outer));
        let body = checker.check_body(function);
        assert_eq!(checker.problem_count(), 0, "a body that was skipped has a mistake");
        *package = checker.package;
        body.tree
    }
}
