//! The type table. Each type and each list is stored once, so identity is equality of ids.

use std::hash::{BuildHasher, Hash};

use gannet_base::{Arena, IndexSet};
use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::{Field, List, Signature, Type, TypeKind, TypeSet};

/// A short list of types under construction.
pub(crate) type TypeVec = SmallVec<[Type; 8]>;

/// What occurs anywhere in a type's spelling.
#[derive(Clone, Copy, Default)]
pub(crate) struct Contents(u8);

impl Contents {
    pub const PARAM: Self = Self(1);
    pub const INVALID: Self = Self(2);
    pub const TAG: Self = Self(4);
}

#[derive(Clone)]
struct Record {
    kind: TypeKind,
    /// For a defined type, this is absent until it has been worked out.
    underlying: Option<Type>,
    contents: Contents,
    /// How many levels its spelling has.
    depth: u16,
}

/// Lists of `T`, each stored once.
#[derive(Clone)]
struct Lists<T> {
    pool: Vec<T>,
    known: HashTable<List<T>>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { pool: Vec::new(), known: HashTable::new() }
    }
}

impl<T: Copy + Eq + Hash> Lists<T> {
    fn intern(&mut self, items: &[T]) -> List<T> {
        if items.is_empty() {
            return List::EMPTY;
        }
        let hash = FxBuildHasher.hash_one(items);
        if let Some(&list) = self.known.find(hash, |list| list.of(&self.pool) == items) {
            return list;
        }
        let list = List::append(&mut self.pool, items.iter().copied());
        self.known.insert_unique(hash, list, |list| FxBuildHasher.hash_one(list.of(&self.pool)));
        list
    }
}

/// All types that one package's compilation has met.
#[derive(Clone, Default)]
pub struct Types {
    records: Arena<Type, Record>,
    known: HashTable<Type>,
    lists: Lists<Type>,
    fields: Lists<Field>,
    tags: IndexSet<Box<[u8]>>,
    substitutions: FxHashMap<(Type, List<Type>, List<Type>), Type>,
    untagged: FxHashMap<Type, Type>,
}

impl Types {
    /// What `ty` is.
    #[inline]
    pub fn kind(&self, ty: Type) -> TypeKind {
        self.records[ty].kind
    }

    /// The id of a type. Its lists came from this table.
    pub fn intern(&mut self, kind: TypeKind) -> Type {
        let hash = FxBuildHasher.hash_one(kind);
        if let Some(&ty) = self.known.find(hash, |&ty| self.records[ty].kind == kind) {
            return ty;
        }
        let mut contents = match kind {
            TypeKind::Param(_) => Contents::PARAM,
            TypeKind::Invalid => Contents::INVALID,
            TypeKind::Struct(list) if self.fields(list).iter().any(|field| field.tag.is_some()) => {
                Contents::TAG
            }
            _ => Contents::default(),
        };
        let mut depth = 0;
        self.for_each_part(kind, |part| {
            let part = &self.records[part];
            contents.0 |= part.contents.0;
            depth = depth.max(part.depth.saturating_add(1));
        });
        let underlying = (!matches!(kind, TypeKind::Named(..))).then(|| self.records.next_id());
        let ty = self.records.push(Record { kind, underlying, contents, depth });
        self.known.insert_unique(hash, ty, |&ty| FxBuildHasher.hash_one(self.records[ty].kind));
        ty
    }

    /// The types of a list.
    #[inline]
    pub fn list(&self, list: List<Type>) -> &[Type] {
        list.of(&self.lists.pool)
    }

    /// The list of `types`. Equal lists are one list.
    pub fn intern_list(&mut self, types: &[Type]) -> List<Type> {
        self.lists.intern(types)
    }

    /// The first `at` types of a list, and the rest.
    pub fn split_list(&mut self, list: List<Type>, at: usize) -> (List<Type>, List<Type>) {
        if at == list.len() {
            return (list, List::EMPTY);
        }
        let types = self.to_vec(list);
        (self.intern_list(&types[..at]), self.intern_list(&types[at..]))
    }

    pub(crate) fn join_lists(&mut self, first: List<Type>, second: List<Type>) -> List<Type> {
        if first.is_empty() {
            return second;
        }
        self.intern_list(&[self.list(first), self.list(second)].concat())
    }

    /// The fields of a list.
    #[inline]
    pub fn fields(&self, list: List<Field>) -> &[Field] {
        list.of(&self.fields.pool)
    }

    /// The list of `fields`. Equal lists are one list.
    pub fn intern_fields(&mut self, fields: &[Field]) -> List<Field> {
        self.fields.intern(fields)
    }

    /// The bytes of a field's tag.
    pub fn tag(&self, tag: u32) -> &[u8] {
        &self.tags[tag as usize]
    }

    /// Whether a type parameter occurs in `ty`.
    #[inline]
    pub fn has_params(&self, ty: Type) -> bool {
        self.contains(ty, Contents::PARAM)
    }

    /// `ty` with each of `params` replaced by the matching one of `args`. Quick when it has none.
    pub fn substitute(&mut self, ty: Type, params: List<Type>, args: List<Type>) -> Type {
        if !self.has_params(ty) || params == args {
            return ty;
        }
        let kind = self.kind(ty);
        if let TypeKind::Param(_) = kind {
            let index = self.list(params).iter().position(|&param| param == ty);
            return index.and_then(|index| self.list(args).get(index).copied()).unwrap_or(ty);
        }
        if let Some(&known) = self.substitutions.get(&(ty, params, args)) {
            return known;
        }
        let result = self.rebuild(kind, &mut |types, part| types.substitute(part, params, args));
        self.substitutions.insert((ty, params, args), result);
        result
    }

    /// The id that the next new type gets.
    pub(crate) fn next_id(&self) -> Type {
        self.records.next_id()
    }

    /// A copy of a list, for use while the table changes.
    #[inline]
    pub(crate) fn to_vec(&self, list: List<Type>) -> TypeVec {
        TypeVec::from_slice(self.list(list))
    }

    pub(crate) fn intern_tag(&mut self, bytes: &[u8]) -> Option<u32> {
        (!bytes.is_empty()).then(|| self.tags.insert_full(bytes.into()).0 as u32)
    }

    pub(crate) fn pointer(&mut self, element: Type) -> Type {
        self.intern(TypeKind::Pointer(element))
    }

    pub(crate) fn func(&mut self, params: &[Type], results: &[Type], variadic: bool) -> Type {
        let (params, results) = (self.intern_list(params), self.intern_list(results));
        self.intern(TypeKind::Func(Signature { params, results, variadic }))
    }

    /// The interface that asks for `set`.
    pub(crate) fn interface(&mut self, set: TypeSet) -> Type {
        let is_basic = set.terms.is_none() && !set.comparable;
        self.intern(if is_basic {
            TypeKind::Interface(set.methods)
        } else {
            TypeKind::Constraint(set)
        })
    }

    #[inline]
    pub(crate) fn contains(&self, ty: Type, wanted: Contents) -> bool {
        self.records[ty].contents.0 & wanted.0 != 0
    }

    #[inline]
    pub(crate) fn known_underlying(&self, ty: Type) -> Option<Type> {
        self.records[ty].underlying
    }

    pub(crate) fn depth(&self, ty: Type) -> u16 {
        self.records[ty].depth
    }

    pub(crate) fn set_underlying(&mut self, ty: Type, underlying: Type) {
        self.records[ty].underlying = Some(underlying);
    }

    /// `ty` without the struct tags that conversions ignore.
    pub(crate) fn without_tags(&mut self, ty: Type) -> Type {
        let mut kind = self.kind(ty);
        if !self.contains(ty, Contents::TAG) || matches!(kind, TypeKind::Named(..)) {
            return ty;
        }
        if let Some(&known) = self.untagged.get(&ty) {
            return known;
        }
        if let TypeKind::Struct(list) = &mut kind {
            let bare: Vec<_> =
                self.fields(*list).iter().map(|&it| Field { tag: None, ..it }).collect();
            *list = self.intern_fields(&bare);
        }
        let result = self.rebuild(kind, &mut Self::without_tags);
        self.untagged.insert(ty, result);
        result
    }

    /// The type parameters that occur in `ty`, each once.
    pub(crate) fn params_in(&self, ty: Type) -> TypeVec {
        let mut seen = IndexSet::from_iter([ty]);
        let mut next = 0;
        while let Some(&ty) = seen.get_index(next) {
            self.for_each_part(self.kind(ty), |part| {
                _ = self.has_params(part) && seen.insert(part)
            });
            next += 1;
        }
        seen.into_iter().filter(|&ty| matches!(self.kind(ty), TypeKind::Param(_))).collect()
    }

    /// Visits the types that a type is spelled with.
    fn for_each_part(&self, kind: TypeKind, mut visit: impl FnMut(Type)) {
        use TypeKind::*;
        let (mut lists, mut fields) = ([List::EMPTY; 2], List::EMPTY);
        match kind {
            Pointer(part) | Slice(part) | Array(part, _) | Chan(_, part) | Approximate(part) => {
                return visit(part);
            }
            Map(key, value) => return [key, value].into_iter().for_each(visit),
            Func(signature) => lists = [signature.params, signature.results],
            Struct(list) | Interface(list) => fields = list,
            Tuple(list) | Named(_, list) => lists[0] = list,
            Constraint(set) => (fields, lists[0]) = (set.methods, set.terms.unwrap_or_default()),
            Basic(_) | Param(_) | Untyped(_) | Invalid => return,
        }
        lists.iter().flat_map(|&list| self.list(list)).for_each(|&part| visit(part));
        self.fields(fields).iter().for_each(|field| visit(field.ty));
    }

    /// The type of the same shape whose parts have been through `change`.
    fn rebuild(&mut self, mut kind: TypeKind, change: &mut Change<'_>) -> Type {
        use TypeKind::*;
        match &mut kind {
            Pointer(part) | Slice(part) | Array(part, _) | Chan(_, part) | Approximate(part) => {
                *part = change(self, *part);
            }
            Map(key, value) => (*key, *value) = (change(self, *key), change(self, *value)),
            Func(signature) => {
                signature.params = self.change_list(signature.params, change);
                signature.results = self.change_list(signature.results, change);
            }
            Struct(list) | Interface(list) => *list = self.change_fields(*list, change),
            Tuple(list) | Named(_, list) => *list = self.change_list(*list, change),
            Constraint(set) => {
                set.methods = self.change_fields(set.methods, change);
                set.terms = set.terms.map(|terms| self.change_list(terms, change));
            }
            Basic(_) | Param(_) | Untyped(_) | Invalid => {}
        }
        self.intern(kind)
    }

    fn change_list(&mut self, list: List<Type>, change: &mut Change<'_>) -> List<Type> {
        let mut types = self.to_vec(list);
        types.iter_mut().for_each(|ty| *ty = change(self, *ty));
        self.intern_list(&types)
    }

    fn change_fields(&mut self, list: List<Field>, change: &mut Change<'_>) -> List<Field> {
        let mut fields = self.fields(list).to_vec();
        fields.iter_mut().for_each(|field| field.ty = change(self, field.ty));
        self.intern_fields(&fields)
    }
}

type Change<'a> = dyn FnMut(&mut Types, Type) -> Type + 'a;
