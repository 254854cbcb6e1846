//! Finds fields and methods, through embedded fields.
//!
//! The search goes level by level, and enters each type name once. Two instances of one generic
//! type have the same member names, so the second can add nothing but ambiguity. That keeps the
//! search finite even when a type embeds a pointer to an ever larger instance of itself.

use std::sync::Arc;

use gannet_base::IndexSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Query;
use crate::{
    Entity, EntityData, Field, List, Member, Method, MethodTarget, Package, Type, TypeKind,
};

/// Longer lists of fields get a hash table, and so do the promoted members of a type that has more
/// fields than this in all its levels.
const MAX_SCANNED_FIELDS: usize = 48;

/// Where a selector leads.
pub(crate) struct Selection {
    /// The indices of the embedded fields on the way, outermost first.
    pub path: SmallVec<[u32; 4]>,
    pub found: Found,
    /// The way goes through a pointer.
    pub is_indirect: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Found {
    /// A field, by index and type.
    Field(u32, Type),
    /// A declared method, with its receiver's type arguments.
    Method(Entity, List<Type>),
    /// A method of an interface or a type parameter, by type.
    Abstract(Type),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Miss {
    Absent,
    Ambiguous,
}

/// A type whose members are promoted.
struct Embedded {
    ty: Type,
    /// The entry that embeds it, and its field index there.
    parent: Option<(usize, u32)>,
    depth: u32,
    is_indirect: bool,
    /// There are several ways to it at this depth.
    is_repeated: bool,
}

/// What a wide type embeds, with the entry that gives each promoted member.
pub(crate) struct Promotions {
    embedded: Vec<Embedded>,
    owners: FxHashMap<Member, Result<usize, Miss>>,
}

pub(crate) trait Members: Query {
    /// What `x.member` means when `x` has type `ty`.
    fn select(&mut self, ty: Type, member: Member) -> Result<Selection, Miss> {
        let (base, is_indirect) = self.behind_pointer(ty);
        if is_indirect && self.type_set(base).is_some() {
            return Err(Miss::Absent);
        }
        let selection = match own_member(self, base, member) {
            Some(found) => Selection { path: SmallVec::new(), found, is_indirect },
            None => promoted_member(self, base, is_indirect, member)?,
        };
        let is_defined_pointer = is_indirect && matches!(self.kind(ty), TypeKind::Named(..));
        if is_defined_pointer && !matches!(selection.found, Found::Field(..)) {
            return Err(Miss::Absent);
        }
        Ok(selection)
    }

    /// What `ty` points to and true, or else `ty` and false.
    #[inline]
    fn behind_pointer(&mut self, ty: Type) -> (Type, bool) {
        match self.shape(ty) {
            TypeKind::Pointer(element) => (element, true),
            _ => (ty, false),
        }
    }

    /// The type of a field, or of a method without its receiver.
    fn member_type(&mut self, found: Found) -> Type {
        match found {
            Found::Field(_, ty) | Found::Abstract(ty) => ty,
            Found::Method(method, args) => {
                self.complete(method);
                let &EntityData { ty, params, .. } = self.data(method);
                self.types_mut().substitute(ty, params, args)
            }
        }
    }

    /// Whether `found` is a method with type parameters of its own. It can be selected, and so hides
    /// the members below it, but is in no method set.
    fn is_generic_method(&self, found: Found) -> bool {
        matches!(found, Found::Method(method, _) if self.data(method).own_arity() > 0)
    }

    /// Whether the selection is a method that needs the address of the operand.
    fn needs_address(&self, selection: &Selection) -> bool {
        let Found::Method(method, _) = selection.found else { return false };
        !selection.is_indirect && matches!(self.data(method).receiver(), Some((_, true)))
    }

    /// The index of `member` among `fields`.
    fn field_index(&mut self, fields: List<Field>, member: Member) -> Option<u32> {
        let Package { types, answers, .. } = self.package_mut();
        let mut members = types.fields(fields).iter().map(|field| field.member);
        if fields.len() <= MAX_SCANNED_FIELDS {
            return members.position(|it| it == member).map(|index| index as u32);
        }
        let indices =
            answers.field_indices.entry(fields).or_insert_with(|| members.zip(0..).collect());
        indices.get(&member).copied()
    }

    /// The name of every field and method that `ty` has or embeds, whether it can be selected or not.
    fn all_members(&mut self, ty: Type) -> IndexSet<Member> {
        let (base, is_indirect) = self.behind_pointer(ty);
        let mut members = IndexSet::default();
        for Embedded { ty, .. } in embedded_types(self, base, is_indirect) {
            members.extend(own_members(self, ty));
        }
        members
    }

    /// The method `member` in the method set of `ty`.
    fn method(&mut self, ty: Type, member: Member) -> Option<Method> {
        let selection = self.select(ty, member).ok()?;
        let target = match selection.found {
            found if self.is_generic_method(found) => return None,
            Found::Method(method, args) if !self.needs_address(&selection) => {
                MethodTarget::Declared(method, args)
            }
            Found::Abstract(_) => MethodTarget::Interface,
            _ => return None,
        };
        let ty = self.member_type(selection.found);
        Some(Method { member, ty, path: selection.path.into_vec(), target })
    }

    fn method_set(&mut self, ty: Type) -> Arc<[Method]> {
        if let Some(known) = self.package().answers.method_sets.get(&ty) {
            return known.clone();
        }
        let members = self.all_members(ty).into_iter();
        let mut methods: Vec<_> = members.filter_map(|member| self.method(ty, member)).collect();
        methods.sort_by_cached_key(|method| method.member.order());
        let methods = Arc::<[Method]>::from(methods);
        self.package_mut().answers.method_sets.insert(ty, methods.clone());
        methods
    }
}

impl<Q: Query> Members for Q {}

/// The fields of a struct, or the methods of an interface or type parameter.
fn listed_members(query: &mut impl Query, ty: Type) -> List<Field> {
    match query.shape(ty) {
        TypeKind::Struct(fields) => fields,
        _ => query.type_set(ty).unwrap_or_default().methods,
    }
}

/// The names of all that `ty` has without promotion.
fn own_members(query: &mut impl Query, ty: Type) -> impl Iterator<Item = Member> {
    let fields = listed_members(query, ty);
    let package = query.package();
    let methods = match package.types.kind(ty) {
        TypeKind::Named(entity, _) => package.methods.get(&entity),
        _ => None,
    };
    let methods = methods.into_iter().flatten().map(|&method| package.member(method));
    package.types.fields(fields).iter().map(|field| field.member).chain(methods)
}

/// A member that `ty` has without promotion.
fn own_member(query: &mut impl Query, ty: Type, member: Member) -> Option<Found> {
    let fields = listed_members(query, ty);
    if let Some(index) = query.field_index(fields, member) {
        let field_type = query.types().fields(fields)[index as usize].ty;
        let is_struct = matches!(query.shape(ty), TypeKind::Struct(_));
        return Some(if is_struct {
            Found::Field(index, field_type)
        } else {
            Found::Abstract(field_type)
        });
    }
    let TypeKind::Named(entity, args) = query.kind(ty) else { return None };
    query.package().method_by_name.get(&(entity, member)).map(|&method| Found::Method(method, args))
}

fn promoted_member(
    query: &mut impl Query,
    ty: Type,
    is_indirect: bool,
    member: Member,
) -> Result<Selection, Miss> {
    if let Some(promotions) = query.package().answers.promotions.get(&(ty, is_indirect)).cloned() {
        let entry = &promotions.embedded[(*promotions.owners.get(&member).ok_or(Miss::Absent)?)?];
        let found = own_member(query, entry.ty, member).ok_or(Miss::Absent)?;
        return Ok(selection_in(&promotions.embedded, entry, found));
    }
    let embedded = embedded_types(query, ty, is_indirect);
    if is_worth_a_table(query, &embedded) {
        let promotions = Arc::new(tabulate(query, embedded));
        query.package_mut().answers.promotions.insert((ty, is_indirect), promotions);
        return promoted_member(query, ty, is_indirect, member);
    }
    let mut best: Option<(&Embedded, Found)> = None;
    for entry in &embedded[1..] {
        if best.is_some_and(|(best, _)| best.depth < entry.depth) {
            break;
        }
        if let Some(found) = own_member(query, entry.ty, member) {
            if best.is_some() || entry.is_repeated {
                return Err(Miss::Ambiguous);
            }
            best = Some((entry, found));
        }
    }
    best.map(|(entry, found)| selection_in(&embedded, entry, found)).ok_or(Miss::Absent)
}

fn selection_in(embedded: &[Embedded], entry: &Embedded, found: Found) -> Selection {
    let steps = std::iter::successors(entry.parent, |&(parent, _)| embedded[parent].parent);
    let mut path: SmallVec<_> = steps.map(|(_, index)| index).collect();
    path.reverse();
    Selection { path, found, is_indirect: entry.is_indirect }
}

/// Whether searching `embedded` is slow, and none of it is still being declared.
fn is_worth_a_table(query: &mut impl Query, embedded: &[Embedded]) -> bool {
    let mut count = 0;
    for entry in embedded {
        match query.shape(entry.ty) {
            TypeKind::Struct(fields) => count += fields.len(),
            TypeKind::Invalid => return false,
            _ => {}
        }
    }
    count > MAX_SCANNED_FIELDS
}

fn tabulate(query: &mut impl Query, embedded: Vec<Embedded>) -> Promotions {
    // With each owner, its depth.
    let mut owners = FxHashMap::<Member, (u32, Result<usize, Miss>)>::default();
    for (index, entry) in embedded.iter().enumerate().skip(1) {
        let owner = if entry.is_repeated { Err(Miss::Ambiguous) } else { Ok(index) };
        for member in own_members(query, entry.ty) {
            let (depth, first) = owners.entry(member).or_insert((entry.depth, owner));
            if *depth == entry.depth && *first != owner {
                *first = Err(Miss::Ambiguous);
            }
        }
    }
    let owners = owners.into_iter().map(|(member, (_, owner))| (member, owner)).collect();
    Promotions { embedded, owners }
}

/// `ty`, and then all that it embeds, shallowest first.
fn embedded_types(query: &mut impl Query, ty: Type, is_indirect: bool) -> Vec<Embedded> {
    let mut entries =
        vec![Embedded { ty, parent: None, depth: 0, is_indirect, is_repeated: false }];
    let mut entry_of = FxHashMap::default();
    for parent in 0.. {
        let Some(&Embedded { ty, depth, is_indirect, is_repeated, .. }) = entries.get(parent)
        else {
            break;
        };
        let TypeKind::Struct(fields) = query.shape(ty) else { continue };
        let types = query.types();
        for (field, index) in types.fields(fields).iter().zip(0..).filter(|(it, _)| it.embedded) {
            let (ty, is_indirect) = match types.kind(field.ty) {
                TypeKind::Pointer(element) => (element, true),
                _ => (field.ty, is_indirect),
            };
            let key = match types.kind(ty) {
                TypeKind::Named(entity, _) => Ok(entity),
                _ => Err(ty),
            };
            let first = *entry_of.entry(key).or_insert(entries.len());
            let (parent, depth) = (Some((parent, index)), depth + 1);
            match entries.get_mut(first) {
                Some(first) => first.is_repeated |= first.depth == depth,
                None => entries.push(Embedded { ty, parent, depth, is_indirect, is_repeated }),
            }
        }
    }
    entries
}
