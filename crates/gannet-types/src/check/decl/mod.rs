//! Declarations, and the checks of the package as a whole.

mod collect;
pub mod cycle;
mod directive;
mod function;
mod init_order;
pub mod resolve;

use std::sync::Arc;

use gannet_base::{ItemKind, Name, Pos, name};
use gannet_syntax::FuncDecl;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::check::bodies::Definition;
use crate::check::decl::function::PostponedBody;
use crate::check::decl::resolve::{Declaration, Form};
use crate::check::{BodyRecord, Checker};
use crate::query::Query;
use crate::tree::{Body, StmtId};
use crate::{Entity, EntityKind, List};

/// What is known of the package's declarations besides their entities.
#[derive(Default)]
pub(super) struct Declarations {
    /// The sources that [`State::Declared`](crate::package::State::Declared) counts.
    pending: Vec<Declaration>,
    /// The declarations in progress, outermost first.
    pub resolving: Vec<Entity>,
    /// How many of those were in progress when the checker entered an interface's method.
    pub resolving_at_method: usize,
    /// The entities that were needed while in progress.
    cycle_heads: FxHashSet<Entity>,
    /// The members of the cycles that have been reported.
    pub cyclic: FxHashSet<Entity>,
    /// The names that some type has as both a field and a method.
    pub clashing_members: Vec<Name>,
    /// Function literals whose bodies wait until no declaration is in progress.
    postponed_bodies: Vec<PostponedBody>,
    /// Pairs of a package-level entity and another that its declaration mentions.
    pub dependencies: Vec<(Entity, Entity)>,
    /// The assignment of each package-level variable that has one.
    initializers: FxHashMap<Entity, StmtId>,
    pub local_types: Vec<Entity>,
}

impl Checker<'_> {
    /// Gives the functions whose bodies it skipped, since they are as they were `earlier`.
    pub(super) fn check_package(&mut self, earlier: Option<&[BodyRecord]>) -> Vec<Definition> {
        let declared = self.collect();
        self.reserve_func(Pos::NONE);
        for &(entity, declaration) in &declared {
            self.check_declaration(entity, declaration);
        }
        let mut initializers = self.body.finish();
        let mut functions = Vec::new();
        for &(entity, Declaration { file, form, .. }) in &declared {
            match form {
                Form::Func(decl @ FuncDecl { body: Some(block), .. }) => {
                    functions.push(Definition { entity, file, decl, block });
                }
                Form::Func(decl) => self.check_missing_body(entity, decl),
                _ => {}
            }
        }
        let entities = declared.iter().map(|&(entity, _)| entity);
        self.package.declarations =
            entities.filter(|&it| self.data(it).name != name!("_")).collect();
        let skipped = self.check_bodies(functions, earlier);
        let order = self.initialization_order();
        initializers.funcs[Body::ROOT].body = List::append(&mut initializers.stmt_lists, order);
        self.package.initializers = Arc::new(initializers);
        self.check_embed_types();
        self.report_unused_imports();
        self.report_unbounded_instances();
        self.number_local_types();
        skipped
    }

    fn number_local_types(&mut self) {
        let package = &mut self.package;
        self.decls.local_types.sort_by_key(|&entity| package.entities[entity].pos);
        for (&entity, number) in self.decls.local_types.iter().zip(1..) {
            if let EntityKind::TypeName(type_name) = &mut package.entities[entity].kind {
                type_name.local_number = Some(number);
                package.local_types.extend((type_name.arity == 0).then_some(entity));
                let key = package.item_key(entity, ItemKind::Declaration);
                package.by_name.insert((key.package, key.name), entity);
            }
        }
    }
}
