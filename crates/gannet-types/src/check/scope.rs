//! What names mean. All block scopes share one table, so a lookup costs the same at any depth.

use std::sync::Arc;

use gannet_base::{Name, Span, name};
use gannet_syntax as syntax;
use rustc_hash::FxHashMap;

use crate::check::Checker;
use crate::query::Query;
use crate::tree::{self, LocalId};
use crate::{Entity, EntityData, List, Package, Type, TypeKind};

/// What a name is bound to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Local(LocalId),
    Entity(Entity),
    /// An imported package, by its index in [`OuterScopes::imports`].
    Package(usize),
}

#[derive(Clone)]
pub(super) struct ImportedPackage {
    /// Its import path, unless it could not be imported.
    pub path: Option<Name>,
    pub syntax: syntax::Import,
}

struct Binding {
    name: Name,
    target: Target,
    /// The binding of the same name that this one hides.
    hidden: Option<usize>,
    /// It is the variable of one clause of a type switch, which any other clause may use instead.
    is_shared: bool,
}

/// The names outside every block. They are frozen once the declarations have been collected.
#[derive(Clone, Default)]
pub(super) struct OuterScopes {
    pub universe: FxHashMap<Name, Entity>,
    pub package: FxHashMap<Name, Entity>,
    /// For each file, what its imports bind, with the index of the import.
    pub files: Vec<FxHashMap<Name, (Target, usize)>>,
    pub imports: Vec<ImportedPackage>,
}

#[derive(Default)]
pub(super) struct Scopes {
    pub outer: Arc<OuterScopes>,
    /// The index of each import that has been used, with repeats.
    pub used_imports: Vec<usize>,
    /// If they are wanted, the names that have been looked up in `outer`, with repeats.
    pub outer_names: Option<Vec<Name>>,
    /// The names of the open blocks, innermost last.
    bindings: Vec<Binding>,
    innermost: FxHashMap<Name, usize>,
    /// Where the bindings of the innermost block start.
    block_start: usize,
    /// Bindings before this one belong to a declaration that was put aside for the current one.
    pub floor: usize,
}

impl OuterScopes {
    pub fn new(package: &Package, file_count: usize) -> Self {
        let predeclared = package.entities.iter().filter(|(_, data)| data.package.is_none());
        Self {
            universe: predeclared.map(|(entity, data)| (data.name, entity)).collect(),
            files: vec![FxHashMap::default(); file_count],
            ..Self::default()
        }
    }
}

impl Scopes {
    pub fn new(outer: Arc<OuterScopes>) -> Self {
        Self { outer, ..Self::default() }
    }

    /// The outer scopes, while they are being filled.
    pub fn outer_mut(&mut self) -> &mut OuterScopes {
        Arc::get_mut(&mut self.outer).expect("no body has been checked yet")
    }

    /// How many names the open blocks have.
    pub fn len(&self) -> usize {
        self.bindings.len()
    }

    /// The names bound since there were `len`.
    pub fn bound_since(&self, len: usize) -> Vec<(Name, Target)> {
        self.bindings[len..].iter().map(|binding| (binding.name, binding.target)).collect()
    }

    /// What `name` means in the innermost block itself.
    #[inline]
    pub fn in_block(&self, name: Name) -> Option<Target> {
        let &index = self.innermost.get(&name).filter(|&&index| index >= self.block_start)?;
        Some(self.bindings[index].target)
    }

    /// Every name that is visible in a file, in no particular order.
    pub fn visible(&self, file: usize) -> impl Iterator<Item = Name> {
        let locals = self.bindings[self.floor..].iter().map(|binding| &binding.name);
        locals
            .chain(self.outer.package.keys())
            .chain(self.outer.files[file].keys())
            .chain(self.outer.universe.keys())
            .copied()
    }
}

impl Checker<'_> {
    /// What `name` means here. A dot import that binds it counts as used.
    #[inline]
    pub(super) fn lookup(&mut self, name: Name) -> Option<Target> {
        let scopes = &mut self.scopes;
        if let Some(&index) = scopes.innermost.get(&name).filter(|&&index| index >= scopes.floor) {
            return Some(scopes.bindings[index].target);
        }
        if let Some(names) = &mut scopes.outer_names {
            names.push(name);
        }
        let OuterScopes { files, package, universe, .. } = &*scopes.outer;
        if let Some(&(target, import)) = files[self.file_index].get(&name) {
            scopes.used_imports.extend(matches!(target, Target::Entity(_)).then_some(import));
            return Some(target);
        }
        package.get(&name).or_else(|| universe.get(&name)).copied().map(Target::Entity)
    }

    /// Runs `check` in a new block, then reports the variables that the block did not use.
    #[inline]
    pub(super) fn in_block<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer_start =
            std::mem::replace(&mut self.scopes.block_start, self.scopes.bindings.len());
        let result = check(self);
        self.close_block(outer_start);
        result
    }

    fn close_block(&mut self, outer_start: usize) {
        while self.scopes.bindings.len() > self.scopes.block_start
            && let Some(Binding { name, target, hidden, is_shared }) = self.scopes.bindings.pop()
        {
            match hidden {
                Some(index) => self.scopes.innermost.insert(name, index),
                None => self.scopes.innermost.remove(&name),
            };
            if let Target::Local(local) = target
                && !is_shared
                && !self.body.is_used[local.index()]
            {
                self.report_unused(self.bound_at(target), name);
            }
        }
        self.scopes.block_start = outer_start;
    }

    pub(super) fn report_unused(&mut self, span: Span, name: Name) {
        self.error(span, format!("the variable `{name}` is never used"));
    }

    /// Binds a name in the innermost block.
    pub(super) fn bind(&mut self, ident: syntax::Ident, target: Target) {
        if ident.name == name!("_") {
            return;
        }
        if let Some(first) = self.scopes.in_block(ident.name) {
            return self.report_redeclared(ident, self.bound_at(first));
        }
        let scopes = &mut self.scopes;
        let hidden = scopes.innermost.insert(ident.name, scopes.bindings.len());
        scopes.bindings.push(Binding { name: ident.name, target, hidden, is_shared: false });
    }

    /// Binds the variable of a type switch's clause, which is the first name of its block.
    pub(super) fn bind_shared(&mut self, ident: syntax::Ident, local: LocalId) {
        self.bind(ident, Target::Local(local));
        self.scopes.bindings[self.scopes.block_start..]
            .iter_mut()
            .for_each(|it| it.is_shared = true);
    }

    pub(super) fn report_redeclared(&mut self, ident: syntax::Ident, first: Span) {
        let message = format!("`{}` is declared twice in the same scope", ident.name);
        self.error(ident, message).note(first, "the other declaration is here");
    }

    /// Where `target` is declared.
    pub(super) fn bound_at(&self, target: Target) -> Span {
        match target {
            Target::Local(local) => {
                let tree::Local { name, pos, .. } = self.body.tree.locals[local];
                syntax::Ident { name, pos }.into()
            }
            Target::Entity(entity) => self.declared_at(entity),
            Target::Package(index) => self.scopes.outer.imports[index].syntax.span,
        }
    }

    /// A new variable, not yet in scope. One whose type is invalid counts as used.
    pub(super) fn add_local(&mut self, ident: syntax::Ident, ty: Type) -> LocalId {
        self.body.is_used.push(ty == Type::INVALID);
        self.body.tree.locals.push(tree::Local {
            name: ident.name,
            ty,
            pos: ident.pos,
            per_iteration: false,
        })
    }

    pub(super) fn bind_type_params(&mut self, params: List<Type>) {
        for param in self.types().to_vec(params) {
            if let TypeKind::Param(entity) = self.kind(param) {
                let &EntityData { name, pos, .. } = self.data(entity);
                self.bind(syntax::Ident { name, pos }, Target::Entity(entity));
            }
        }
    }

    pub(super) fn report_unused_imports(&mut self) {
        let outer = Arc::clone(&self.scopes.outer);
        let mut is_used = vec![false; outer.imports.len()];
        self.scopes.used_imports.iter().for_each(|&import| is_used[import] = true);
        for (import, is_used) in outer.imports.iter().zip(is_used) {
            if !is_used && import.path.is_some() {
                let syntax::Import { name, path, span, .. } = import.syntax;
                let span = Span { start: name.map_or(span.start, |name| name.pos), ..span };
                self.error(span, format!("{path:?} is imported but never used"));
            }
        }
    }
}
