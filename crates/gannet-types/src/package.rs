//! A checked package, and the things that it and its imports declare.

use std::sync::Arc;

use gannet_base::{Arena, Fingerprint, Location, Name, Pos, SourceMap, define_id};
use rustc_hash::FxHashMap;

use crate::check::Skipped;
use crate::query::Answers;
use crate::tree::{Body, Builtin};
use crate::{BodyRecord, Constant, List, Member, Type, Types};

define_id! {
    /// A declared thing other than a local variable or label, of this package or an imported one.
    pub struct Entity = "E";
}

/// What is known of an [`Entity`].
#[derive(Clone, Debug)]
pub struct EntityData {
    /// Its name.
    pub name: Name,
    /// The import path of its package, unless it is predeclared.
    pub package: Option<Name>,
    /// What it is.
    pub kind: EntityKind,
    /// Its type. That of a method leaves out the receiver; that of a generic function or of a
    /// generic type's method mentions type parameters.
    pub ty: Type,
    /// Where it is declared. Means nothing for an imported entity.
    pub pos: Pos,
    /// Its symbol's name, from a `go:linkname` directive; with one argument, empty. Importers see it.
    pub linkname: Option<Name>,
    /// Its other directives. Importers see them.
    pub directives: Directives,
    /// The type parameters of a generic function, method, type or alias.
    pub(crate) params: List<Type>,
    /// The underlying type of a defined type, or the constraint of a type parameter.
    pub(crate) inner: Type,
    pub(crate) state: State,
}

impl EntityData {
    /// An entity whose type is not known yet.
    pub(crate) fn new(name: Name, package: Option<Name>, kind: EntityKind, pos: Pos) -> Self {
        Self {
            name,
            package,
            kind,
            ty: Type::INVALID,
            pos,
            linkname: None,
            directives: Directives::default(),
            params: List::EMPTY,
            inner: Type::INVALID,
            state: State::Complete,
        }
    }

    /// Whether it has type parameters, its receiver's included.
    pub fn is_generic(&self) -> bool {
        !self.params.is_empty()
    }

    /// How many type parameters a function or method has besides its receiver's. A method that has
    /// any is in no method set.
    pub fn own_arity(&self) -> usize {
        match self.kind {
            EntityKind::Func { own_arity, .. } => own_arity as usize,
            _ => 0,
        }
    }

    /// For a method, its receiver's type name and whether the receiver is a pointer.
    pub fn receiver(&self) -> Option<(Entity, bool)> {
        match self.kind {
            EntityKind::Func { receiver, .. } => receiver,
            _ => None,
        }
    }
}

/// How much is known of an entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// Only its name: it is imported, and its item has not been read.
    Unread,
    /// The checker has its declaration under this number, and has not looked at it.
    Declared(u32),
    /// The checker is working on it.
    Resolving,
    Complete,
}

/// What an entity is. The kinds after `Func` never reach lowering.
#[derive(Clone, Debug)]
pub enum EntityKind {
    /// A constant.
    Const(Constant),
    /// A package-level variable.
    Var,
    /// A defined type.
    TypeName(TypeName),
    /// A package-level alias.
    Alias,
    /// A function or method.
    Func {
        /// For a method, its receiver's type name and whether the receiver is a pointer.
        receiver: Option<(Entity, bool)>,
        /// The type parameters of its receiver, as the method names them, and then its own.
        type_params: List<Type>,
        /// How many of those are its own.
        own_arity: u32,
        /// It has a body.
        has_body: bool,
    },
    /// A constant whose value has a mistake.
    BrokenConst,
    /// A type parameter.
    TypeParam,
    /// A built-in function.
    Builtin(Builtin),
    /// `nil`.
    Nil,
    /// `iota`.
    Iota,
    /// An imported name whose declaration has not been read, or does not exist.
    Unknown,
}

/// A defined type.
#[derive(Clone, Copy, Debug)]
pub struct TypeName {
    /// How many type arguments it takes in all.
    pub arity: u32,
    /// How many of them belong to the generic function or method that declares it.
    pub outer_arity: u32,
    /// For a type declared inside a function: its number among those of its package, from 1.
    pub local_number: Option<u32>,
}

/// The `//go:` directives of a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Directives(pub u16);

#[expect(missing_docs, reason = "each is the directive of that name")]
impl Directives {
    pub const NOINLINE: Self = Self(1 << 0);
    pub const NOSPLIT: Self = Self(1 << 1);
    pub const NOESCAPE: Self = Self(1 << 2);
    pub const NORACE: Self = Self(1 << 3);
    pub const NOCHECKPTR: Self = Self(1 << 4);
    pub const SYSTEMSTACK: Self = Self(1 << 5);
    pub const NOWRITEBARRIER: Self = Self(1 << 6);
    pub const NOWRITEBARRIERREC: Self = Self(1 << 7);
    pub const YESWRITEBARRIERREC: Self = Self(1 << 8);
    pub const CGO_UNSAFE_ARGS: Self = Self(1 << 9);
    pub const UINTPTRKEEPALIVE: Self = Self(1 << 10);
    pub const UINTPTRESCAPES: Self = Self(1 << 11);
    pub const LINKNAMESTD: Self = Self(1 << 12);

    /// Whether any of `wanted` is present.
    pub fn has(self, wanted: Self) -> bool {
        self.0 & wanted.0 != 0
    }
}

/// A package without errors. It is `Send`.
///
/// Once its declarations are checked, its tables only gain entries: types that are met, and imported
/// declarations that are read. So a clone serves another thread, and the ids so far mean the same in both.
#[derive(Clone)]
pub struct Package {
    /// Its import path.
    pub path: Name,
    /// Its name.
    pub name: Name,
    /// The packages that it imports, blank imports included and `unsafe` left out, without repeats.
    pub imports: Vec<Name>,
    /// The type table.
    pub types: Types,
    /// Its package-level constants, variables, types, functions and methods in source order, with
    /// every `init` and without those named `_`.
    pub declarations: Vec<Entity>,
    /// The types declared inside its functions that take no type arguments.
    pub local_types: Vec<Entity>,
    /// One `Assign` for each package-level initializer, in initialization order.
    pub initializers: Arc<Body>,
    /// Each variable under `go:embed`, with its patterns.
    pub embeds: Vec<(Entity, Vec<String>)>,
    /// Each `go:cgo_*` directive as its verb (without `go:`) and unquoted arguments.
    pub cgo_directives: Vec<Vec<String>>,
    /// Where each array type's length is written, and its value.
    pub array_lengths: Vec<(Pos, u64)>,
    /// Its files.
    pub sources: Arc<SourceMap>,
    /// What the next [check](crate::check_again) can use of this one.
    pub body_records: Vec<BodyRecord>,
    /// It has no bodies, and its importers are only checked too.
    pub(crate) is_only_checked: bool,
    /// The key of each function that has a record.
    pub(crate) body_keys: FxHashMap<Entity, Fingerprint>,
    /// The bodies that an earlier check found correct, if there are any.
    pub(crate) skipped: Option<Arc<Skipped>>,
    pub(crate) entities: Arena<Entity, EntityData>,
    /// The package-level entities met so far, by import path and name.
    pub(crate) by_name: FxHashMap<(Name, Name), Entity>,
    /// The methods of each defined type, in source order.
    pub(crate) methods: FxHashMap<Entity, Vec<Entity>>,
    pub(crate) method_by_name: FxHashMap<(Entity, Member), Entity>,
    pub(crate) bodies: FxHashMap<Entity, Arc<Body>>,
    /// The names of the packages met so far, by import path.
    pub(crate) package_names: FxHashMap<Name, Name>,
    /// The names that the executable records for its files, where they are not the real ones.
    pub(crate) recorded_paths: FxHashMap<Name, Name>,
    pub(crate) answers: Answers,
}

impl Package {
    /// A package that holds only what is predeclared.
    pub(crate) fn new(path: Name) -> Self {
        let mut package = Self {
            path,
            name: path,
            imports: Vec::new(),
            types: Types::default(),
            declarations: Vec::new(),
            local_types: Vec::new(),
            initializers: Arc::default(),
            embeds: Vec::new(),
            cgo_directives: Vec::new(),
            sources: Arc::default(),
            body_records: Vec::new(),
            is_only_checked: false,
            body_keys: FxHashMap::default(),
            skipped: None,
            array_lengths: Vec::new(),
            entities: Arena::default(),
            by_name: FxHashMap::default(),
            methods: FxHashMap::default(),
            method_by_name: FxHashMap::default(),
            bodies: FxHashMap::default(),
            package_names: FxHashMap::default(),
            recorded_paths: FxHashMap::default(),
            answers: Answers::default(),
        };
        crate::universe::declare(&mut package);
        package
    }

    /// Where a position in any body is, as the executable records it.
    pub fn location(&self, pos: Pos) -> Location {
        let location = self.sources.location(pos);
        Location {
            file: *self.recorded_paths.get(&location.file).unwrap_or(&location.file),
            ..location
        }
    }

    /// The `func` keyword of one of its functions that has a body.
    pub fn start_of(&self, func: Entity) -> Option<Pos> {
        let checked = self.bodies.get(&func).map(|body| body.funcs[Body::ROOT].pos);
        checked.or_else(|| self.skipped.as_ref()?.start_of(func))
    }

    /// A hash of all in this package that the body of `func` depends on, but for the line on which it
    /// starts. Only a body with a [record](BodyRecord) has one.
    pub fn body_key(&self, func: Entity) -> Option<Fingerprint> {
        self.body_keys.get(&func).copied()
    }

    /// Whether the body of `func` is checked only when it is asked for.
    pub(crate) fn is_skipped(&self, func: Entity) -> bool {
        self.skipped.as_ref().is_some_and(|skipped| skipped.start_of(func).is_some())
    }

    /// The entity `name` of the package `path`, which need not have been read, or even exist.
    pub(crate) fn named(&mut self, path: Name, name: Name) -> Entity {
        *self.by_name.entry((path, name)).or_insert_with(|| {
            let data = EntityData::new(name, Some(path), EntityKind::Unknown, Pos::NONE);
            self.entities.push(EntityData { state: State::Unread, ..data })
        })
    }

    /// A new type parameter, with no constraint yet.
    pub(crate) fn add_type_param(&mut self, name: Name, pos: Pos) -> (Entity, Type) {
        let entity = self.entities.push(EntityData::new(name, None, EntityKind::TypeParam, pos));
        let ty = self.types.intern(crate::TypeKind::Param(entity));
        self.entities[entity].ty = ty;
        (entity, ty)
    }

    /// Makes `method` one of `owner`'s. Returns the one that has its name already, if any.
    pub(crate) fn add_method(&mut self, owner: Entity, method: Entity) -> Option<Entity> {
        let first = *self.method_by_name.entry((owner, self.member(method))).or_insert(method);
        if first != method {
            return Some(first);
        }
        self.methods.entry(owner).or_default().push(method);
        None
    }

    /// The identity of the name of `method`.
    pub(crate) fn member(&self, method: Entity) -> Member {
        let data = &self.entities[method];
        Member::new(data.name, data.package.unwrap_or(self.path))
    }
}

/// A member of a method set, or an instance of a generic method.
#[derive(Clone, Debug)]
pub struct Method {
    /// Its name.
    pub member: Member,
    /// Its `Func` type, without the receiver and with type arguments filled in.
    pub ty: Type,
    /// The indexes of the embedded fields that lead to its receiver, outermost first.
    pub path: Vec<u32>,
    /// What is found there.
    pub target: MethodTarget,
}

/// What a method of a method set runs.
#[derive(Clone, Copy, Debug)]
pub enum MethodTarget {
    /// A declared method, with the type arguments of its receiver and then its own.
    Declared(Entity, List<Type>),
    /// The method of that name of an interface.
    Interface,
}
