//! A checked package, and the questions that lowering asks about it and its imports.

use std::sync::Arc;

use gannet_base::{Imports, Location, Name, define_id};

use crate::Pos;

use crate::tree::Body;
use crate::{Constant, List, Member, Type, Types};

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
    /// Its symbol's name, from a `go:linkname` directive; with one argument, `path.name`. Importers see it.
    pub linkname: Option<Name>,
    /// Its other directives. Importers see them.
    pub directives: Directives,
}

/// What an entity is. The checker adds the kinds that never reach lowering.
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
        /// Its own type parameters, or those of its receiver as the method declares them.
        type_params: List<Type>,
        /// It has a body.
        has_body: bool,
    },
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

    /// Whether any of `wanted` is present.
    pub fn has(self, wanted: Self) -> bool {
        self.0 & wanted.0 != 0
    }
}

/// A package without errors. It is `Send`.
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
}

/// A member of a method set.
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
    /// A declared method, with the type arguments of its receiver.
    Declared(Entity, List<Type>),
    /// The method of that name of an interface.
    Interface,
}

/// A package together with its imports, from which declarations are read as they are asked for.
/// The types that it is asked about hold no type parameters, except in [`substitute`](Self::substitute).
pub struct Context<'a> {
    /// The package.
    pub package: &'a mut Package,
    /// Its imports.
    pub imports: &'a dyn Imports,
}

impl Context<'_> {
    /// What `entity` is.
    pub fn entity(&mut self, _entity: Entity) -> &EntityData {
        todo!()
    }

    /// The name of the package with import path `path`, which declares some entity met so far.
    pub fn package_name(&mut self, _path: Name) -> Name {
        todo!()
    }

    /// The body of a function of this package, or of a generic one of any package.
    pub fn body(&mut self, _func: Entity) -> Option<Arc<Body>> {
        todo!()
    }

    /// Where a position in any body is. Called for most expressions.
    pub fn location(&self, _pos: Pos) -> Location {
        todo!()
    }

    /// The underlying type.
    pub fn underlying(&mut self, _ty: Type) -> Type {
        todo!()
    }

    /// `ty` with each of `params` replaced by the matching one of `args`. Quick when it has none.
    pub fn substitute(&mut self, _ty: Type, _params: List<Type>, _args: List<Type>) -> Type {
        todo!()
    }

    /// The method set, in the order of an interface's methods.
    pub fn method_set(&mut self, _ty: Type) -> Arc<[Method]> {
        todo!()
    }

    /// Whether values of `ty` can be compared with `==`.
    pub fn is_comparable(&mut self, _ty: Type) -> bool {
        todo!()
    }

    /// The size and alignment in bytes, as the stock toolchain lays types out (a struct that ends in
    /// a field of size zero is padded). A size too large for the address space saturates. Cached.
    pub fn size_and_align(&mut self, _ty: Type) -> (u64, u32) {
        todo!()
    }

    /// The offset of a field of the struct that underlies `ty`. Cached.
    pub fn field_offset(&mut self, _ty: Type, _index: usize) -> u64 {
        todo!()
    }
}
