//! The questions that lowering asks about a package and its imports.

use std::sync::Arc;

use gannet_base::{Imports, Location, Name, Pos};

use crate::check::Skipped;
use crate::package::State;
use crate::query::{Found, Layout, Members, Query};
use crate::tree::Body;
use crate::{
    Entity, EntityData, EntityKind, Field, List, Member, Method, MethodTarget, Package, Type,
    TypeKind,
};

/// A package together with its imports, from which declarations are read as they are asked for.
/// The types that it is asked about hold no type parameters, except in [`substitute`](Self::substitute).
pub struct Context<'a> {
    /// The package.
    pub package: &'a mut Package,
    /// Its imports.
    pub imports: &'a dyn Imports,
}

impl Query for Context<'_> {
    fn package(&self) -> &Package {
        self.package
    }

    fn package_mut(&mut self) -> &mut Package {
        self.package
    }

    #[inline]
    fn complete(&mut self, entity: Entity) -> bool {
        if self.package.entities[entity].state == State::Unread {
            self.package.read_declaration(self.imports, entity);
        }
        true
    }
}

impl Context<'_> {
    /// What `entity` is.
    pub fn entity(&mut self, entity: Entity) -> &EntityData {
        self.complete(entity);
        &self.package.entities[entity]
    }

    /// The package-level entity `name` of this package or of one that its imports reach.
    pub fn find(&mut self, path: Name, name: Name) -> Option<Entity> {
        let entity = self.package.named(path, name);
        (!matches!(self.entity(entity).kind, EntityKind::Unknown)).then_some(entity)
    }

    /// The methods declared on a defined type, in source order.
    pub fn declared_methods(&mut self, type_name: Entity) -> &[Entity] {
        self.complete(type_name);
        self.package.methods.get(&type_name).map_or(&[], Vec::as_slice)
    }

    /// The name of the package with import path `path`, which declares some entity met so far.
    pub fn package_name(&mut self, path: Name) -> Name {
        self.package.read_package_name(self.imports, path).unwrap_or(path)
    }

    /// The body of a function of this package, or of a generic one of any package. Of other functions
    /// it is known only if it just returns what could be static data, and then has no positions.
    pub fn body(&mut self, func: Entity) -> Option<Arc<Body>> {
        let is_imported = self.entity(func).pos == Pos::NONE;
        if !self.package.bodies.contains_key(&func) {
            let body = match is_imported {
                true => self.package.read_body(self.imports, func)?,
                false => Skipped::check(self.package, self.imports, func)?,
            };
            self.package.bodies.insert(func, Arc::new(body));
        }
        self.package.bodies.get(&func).cloned()
    }

    /// Spells out an entity and some concrete types, so that any compilation of this package can read them.
    pub fn encode(&self, entity: Option<Entity>, types: &[Type]) -> Vec<u8> {
        self.package.write_mention(entity, types)
    }

    /// Reads what [`encode`](Self::encode) wrote. All that it names must still be declared.
    pub fn decode(&mut self, bytes: &[u8]) -> (Option<Entity>, Vec<Type>) {
        self.package.read_mention(self.imports, bytes)
    }

    /// Where a position in any body is, as the executable records it.
    pub fn location(&self, pos: Pos) -> Location {
        self.package.location(pos)
    }

    /// The underlying type.
    #[inline]
    pub fn underlying(&mut self, ty: Type) -> Type {
        Query::underlying(self, ty)
    }

    /// The constraint of a type parameter.
    pub fn constraint(&mut self, param: Type) -> Type {
        Query::constraint(self, param)
    }

    /// `ty` with each of `params` replaced by the matching one of `args`. Quick when it has none.
    #[inline]
    pub fn substitute(&mut self, ty: Type, params: List<Type>, args: List<Type>) -> Type {
        self.package.types.substitute(ty, params, args)
    }

    /// The method set, in the order of an interface's methods.
    pub fn method_set(&mut self, ty: Type) -> Arc<[Method]> {
        Members::method_set(self, ty)
    }

    /// The method `member` in the method set of `ty`.
    pub fn method(&mut self, ty: Type, member: Member) -> Option<Method> {
        Members::method(self, ty, member)
    }

    /// The instance with all the type arguments `args` of the generic method `func`, which `ty` has
    /// or embeds.
    pub fn generic_method(&mut self, ty: Type, func: Entity, args: List<Type>) -> Method {
        let member = self.package.member(func);
        let path = self.select(ty, member).ok().expect("the type has the method").path.into_vec();
        let ty = self.member_type(Found::Method(func, args));
        Method { member, ty, path, target: MethodTarget::Declared(func, args) }
    }

    /// The type arguments of a function or method, parted into its receiver's and its own.
    pub fn split_arguments(&mut self, func: Entity, args: List<Type>) -> (List<Type>, List<Type>) {
        let inherited = args.len() - self.entity(func).own_arity();
        self.package.types.split_list(args, inherited)
    }

    /// The type and offset of the field `member` that is promoted into the struct that underlies
    /// `ty`, with no pointer on the way.
    pub fn promoted_field(&mut self, ty: Type, member: Member) -> (Type, u64) {
        let outermost = self.underlying(ty);
        let selection = self.select(outermost, member).ok().expect("the struct has the field");
        let Found::Field(last, _) = selection.found else { unreachable!("not a field") };
        selection.path.into_iter().chain([last]).fold((ty, 0), |(ty, offset), index| {
            let TypeKind::Struct(fields) = self.shape(ty) else { unreachable!("not a struct") };
            let field = self.types().fields(fields)[index as usize];
            (field.ty, offset + self.field_offset(ty, index as usize))
        })
    }

    /// The index of `member` among a struct's fields or an interface's methods.
    pub fn field_index(&mut self, fields: List<Field>, member: Member) -> Option<u32> {
        Members::field_index(self, fields, member)
    }

    /// Whether values of `ty` can be compared with `==`.
    pub fn is_comparable(&mut self, ty: Type) -> bool {
        Query::is_comparable(self, ty, false)
    }

    /// The size and alignment in bytes, as the stock toolchain lays types out (a struct that ends in
    /// a field of size zero is padded). A size too large for the address space saturates. Cached.
    pub fn size_and_align(&mut self, ty: Type) -> (u64, u32) {
        Layout::size_and_align(self, ty)
    }

    /// The offset of a field of the struct that underlies `ty`. Cached.
    pub fn field_offset(&mut self, ty: Type, index: usize) -> u64 {
        Layout::field_offset(self, ty, index)
    }
}
