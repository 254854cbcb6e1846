//! Brings typed trees that another thread has made, with its clone of a package, into the original.

use std::cell::RefCell;

use gannet_base::{Imports, ItemKind};
use rustc_hash::FxHashMap;

use crate::interface::renumber;
use crate::package::State;
use crate::table::TypeVec;
use crate::tree::Body;
use crate::{Entity, Field, List, Package, Type, TypeKind};

/// The first ids that a clone and its original do not have in common.
#[derive(Clone, Copy)]
pub(crate) struct ForkPoint(Type, Entity);

impl ForkPoint {
    pub fn of(package: &Package) -> Self {
        Self(package.types.next_id(), package.entities.next_id())
    }

    /// Whether both have `entity`.
    pub fn is_common(self, entity: Entity) -> bool {
        entity < self.1
    }
}

/// Translates the ids of a clone. Each entity that only the clone has must be imported.
pub(crate) struct Adoption<'a> {
    clone: &'a Package,
    point: ForkPoint,
    package: &'a mut Package,
    imports: &'a dyn Imports,
    types: FxHashMap<Type, Type>,
}

impl<'a> Adoption<'a> {
    pub fn new(
        (clone, point): (&'a Package, ForkPoint),
        package: &'a mut Package,
        imports: &'a dyn Imports,
    ) -> Self {
        Self { clone, point, package, imports, types: FxHashMap::default() }
    }

    pub fn body(&mut self, body: &mut Body) {
        let (point, this) = (self.point, RefCell::new(self));
        renumber(
            body,
            |ty| if ty < point.0 { ty } else { this.borrow_mut().ty(ty) },
            |list| this.borrow_mut().list(list),
            |entity| this.borrow_mut().entity(entity),
            |pos| pos,
        );
    }

    fn entity(&mut self, entity: Entity) -> Entity {
        if self.point.is_common(entity) {
            return entity;
        }
        let Some((owner, _)) = self.clone.entities[entity].receiver() else {
            let key = self.clone.item_key(entity, ItemKind::Declaration);
            return self.package.named(key.package, key.name);
        };
        let owner = self.entity(owner);
        if self.package.entities[owner].state == State::Unread {
            self.package.read_declaration(self.imports, owner);
        }
        self.package.method_by_name[&(owner, self.clone.member(entity))]
    }

    fn ty(&mut self, ty: Type) -> Type {
        use TypeKind::*;
        if ty < self.point.0 {
            return ty;
        }
        if let Some(&known) = self.types.get(&ty) {
            return known;
        }
        let mut kind = self.clone.types.kind(ty);
        match &mut kind {
            Pointer(part) | Slice(part) | Array(part, _) | Chan(_, part) => *part = self.ty(*part),
            Map(key, value) => (*key, *value) = (self.ty(*key), self.ty(*value)),
            Func(it) => (it.params, it.results) = (self.list(it.params), self.list(it.results)),
            Struct(fields) | Interface(fields) => *fields = self.fields(*fields),
            Tuple(list) => *list = self.list(*list),
            Named(entity, args) => (*entity, *args) = (self.entity(*entity), self.list(*args)),
            // Only an expression that was folded away can have such a type.
            _ => kind = Invalid,
        }
        let adopted = self.package.types.intern(kind);
        *self.types.entry(ty).or_insert(adopted)
    }

    fn list(&mut self, list: List<Type>) -> List<Type> {
        let types: TypeVec = self.clone.types.list(list).iter().map(|&ty| self.ty(ty)).collect();
        self.package.types.intern_list(&types)
    }

    fn fields(&mut self, list: List<Field>) -> List<Field> {
        let mut fields = self.clone.types.fields(list).to_vec();
        for Field { ty, tag, .. } in &mut fields {
            *ty = self.ty(*ty);
            *tag = tag.and_then(|tag| self.package.types.intern_tag(self.clone.types.tag(tag)));
        }
        self.package.types.intern_fields(&fields)
    }
}
