//! Questions about types that may need a declaration which has not been looked at yet.
//!
//! The checker and a [`Context`](crate::Context) both ask them. They differ only in how they
//! complete an entity: by checking its declaration, or by reading it from an import.

mod layout;
mod members;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::table::TypeVec;
use crate::{
    Entity, EntityData, Field, List, Member, Method, Package, Type, TypeKind, TypeSet, Types,
};
pub(crate) use layout::Layout;
pub(crate) use members::{Found, Members, Miss, Selection};

/// Answers that are kept, since working them out again could take exponential time.
#[derive(Clone, Default)]
pub(crate) struct Answers {
    comparable: FxHashMap<(Type, bool), bool>,
    layouts: FxHashMap<Type, (u64, u32)>,
    offsets: FxHashMap<Type, Box<[u64]>>,
    method_sets: FxHashMap<Type, Arc<[Method]>>,
    /// The promoted members of wide types, as reached through a pointer or not.
    promotions: FxHashMap<(Type, bool), Arc<members::Promotions>>,
    /// Where each name is in a long list of fields.
    field_indices: FxHashMap<List<Field>, FxHashMap<Member, u32>>,
}

pub(crate) trait Query: Sized {
    fn package(&self) -> &Package;

    fn package_mut(&mut self) -> &mut Package;

    /// Works out all about `entity`. Returns false if that depends on the very question being asked.
    fn complete(&mut self, entity: Entity) -> bool;

    #[inline]
    fn types(&self) -> &Types {
        &self.package().types
    }

    #[inline]
    fn types_mut(&mut self) -> &mut Types {
        &mut self.package_mut().types
    }

    #[inline]
    fn kind(&self, ty: Type) -> TypeKind {
        self.types().kind(ty)
    }

    #[inline]
    fn data(&self, entity: Entity) -> &EntityData {
        &self.package().entities[entity]
    }

    /// The underlying type. That of a type parameter is itself.
    #[inline]
    fn underlying(&mut self, ty: Type) -> Type {
        self.types().known_underlying(ty).unwrap_or_else(|| expand(self, ty))
    }

    /// The kind of the underlying type.
    #[inline]
    fn shape(&mut self, ty: Type) -> TypeKind {
        let underlying = self.underlying(ty);
        self.kind(underlying)
    }

    /// The constraint of a type parameter, as written.
    fn constraint(&mut self, param: Type) -> Type {
        match self.kind(param) {
            TypeKind::Param(entity) if self.complete(entity) => self.data(entity).inner,
            _ => Type::INVALID,
        }
    }

    /// What an interface, or the constraint of a type parameter, asks for.
    fn type_set(&mut self, ty: Type) -> Option<TypeSet> {
        match self.shape(ty) {
            TypeKind::Interface(methods) => Some(TypeSet { methods, ..TypeSet::default() }),
            TypeKind::Constraint(set) => Some(set),
            TypeKind::Param(_) => {
                let constraint = self.constraint(ty);
                Some(self.type_set(constraint).unwrap_or_default())
            }
            _ => None,
        }
    }

    /// The types that a type parameter's terms name, without their tildes. Any other type gives
    /// itself. A type parameter without terms gives nothing.
    fn specific_types(&mut self, ty: Type) -> TypeVec {
        if !matches!(self.kind(ty), TypeKind::Param(_)) {
            return TypeVec::from_slice(&[ty]);
        }
        let terms = self.type_set(ty).and_then(|set| set.terms).unwrap_or_default();
        self.types().list(terms).iter().map(|&term| self.split_term(term).0).collect()
    }

    /// The type that a term names, and whether it has a tilde.
    fn split_term(&self, term: Type) -> (Type, bool) {
        match self.kind(term) {
            TypeKind::Approximate(ty) => (ty, true),
            _ => (term, false),
        }
    }

    /// Whether `==` is allowed on `ty`. When `strictly`, it must also be unable to panic.
    fn is_comparable(&mut self, ty: Type, strictly: bool) -> bool {
        let underlying = self.underlying(ty);
        let parts = match self.kind(underlying) {
            TypeKind::Slice(_) | TypeKind::Map(..) | TypeKind::Func(_) => return false,
            TypeKind::Interface(_) | TypeKind::Constraint(_) => return !strictly,
            TypeKind::Array(..) | TypeKind::Struct(_) | TypeKind::Param(_) => underlying,
            _ => return ty != Type::NIL,
        };
        if let Some(&known) = self.package().answers.comparable.get(&(parts, strictly)) {
            return known;
        }
        // A constraint can mention its own parameter.
        self.package_mut().answers.comparable.insert((parts, strictly), true);
        let answer = match self.kind(parts) {
            TypeKind::Array(element, _) => self.is_comparable(element, strictly),
            TypeKind::Struct(fields) => (0..fields.len())
                .all(|index| self.is_comparable(self.types().fields(fields)[index].ty, strictly)),
            _ => match self.type_set(parts).unwrap_or_default() {
                TypeSet { terms: None, comparable, .. } => comparable,
                TypeSet { terms: Some(List::EMPTY), .. } => false,
                _ => self.specific_types(parts).iter().all(|&term| self.is_comparable(term, true)),
            },
        };
        self.package_mut().answers.comparable.insert((parts, strictly), answer);
        answer
    }
}

/// Works out the underlying type of a defined type.
fn expand(query: &mut impl Query, ty: Type) -> Type {
    let TypeKind::Named(entity, args) = query.kind(ty) else { return ty };
    if !query.complete(entity) {
        return Type::INVALID;
    }
    let &EntityData { inner, params, .. } = query.data(entity);
    let types = query.types_mut();
    let underlying = types.substitute(inner, params, args);
    types.set_underlying(ty, underlying);
    underlying
}
