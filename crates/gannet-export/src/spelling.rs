//! A package-level declaration as it is written, and the item of a table that holds it.
//!
//! Positions follow the rest of the item, so that what precedes them survives the moving of lines.

use gannet_base::{ItemKey, ItemKind, Name, name};
use serde::{Deserialize, Serialize};

/// A package-level name.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Object {
    /// The path of its package, unless it is predeclared.
    pub package: Option<Name>,
    pub name: Name,
}

impl Object {
    pub fn predeclared(name: Name) -> Self {
        Self { package: None, name }
    }

    pub fn key(self) -> Option<ItemKey> {
        Some(ItemKey { package: self.package?, kind: ItemKind::Declaration, name: self.name })
    }
}

/// The key of the item that holds a package's name, or its exported names.
pub fn whole_package(package: Name, kind: ItemKind) -> ItemKey {
    ItemKey { package, kind, name: name!("") }
}

/// An index into [`Declaration::types`].
pub type TypeId = usize;

/// The name of a field, method, parameter or type parameter. It is empty if there is none.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ident {
    pub name: Name,
    /// Its package, if that is not the declaration's.
    pub package: Option<Name>,
    /// An index into [`Places::positions`].
    pub place: Option<usize>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signature {
    /// A final `...T` is `[]T`.
    pub params: Vec<(Ident, TypeId)>,
    pub results: Vec<(Ident, TypeId)>,
    pub is_variadic: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub ident: Ident,
    pub ty: TypeId,
    pub tag: Vec<u8>,
    pub is_embedded: bool,
}

/// The directions of channels, with the numbers that `go/types` gives them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Direction {
    Both,
    Send,
    Receive,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// The number that `go/types` gives a basic or untyped kind.
    Basic(u8),
    /// A defined type or an alias, with its type arguments.
    Named(Object, Vec<TypeId>),
    /// A type parameter, by its place among the receiver's and then the function's own.
    Param(usize),
    Pointer(TypeId),
    Slice(TypeId),
    Array(u64, TypeId),
    Chan(Direction, TypeId),
    Map(TypeId, TypeId),
    Func(Signature),
    Struct(Vec<Field>),
    Interface {
        methods: Vec<(Ident, Signature)>,
        embedded: Vec<TypeId>,
        /// It is a constraint that is written without the keyword.
        is_implicit: bool,
    },
    /// Terms, each with whether it has a tilde.
    Union(Vec<(bool, TypeId)>),
    /// Whatever type a constant, variable or function is declared with.
    Of(Object),
    /// The type of one of a function's results.
    ResultOf(Object, usize),
}

/// An integer of any size: its bytes, most significant first, and whether it is negative.
pub type Integer = (Vec<u8>, bool);

/// A constant, or one part of a complex one.
#[derive(Serialize, Deserialize)]
pub enum Scalar {
    Bool(bool),
    String(Vec<u8>),
    Small(i64),
    Large(Integer),
    Fraction(Integer, Integer),
    /// A number too large or too small for a fraction, as a hexadecimal literal.
    Scaled(String),
}

#[derive(Serialize, Deserialize)]
pub struct Method {
    pub ident: Ident,
    /// Its names for the type parameters of its receiver.
    pub receiver_params: Vec<Ident>,
    pub receiver: (Ident, TypeId),
    /// Its own type parameters, with their constraints.
    pub type_params: Vec<(Ident, TypeId)>,
    pub signature: Signature,
}

#[derive(Serialize, Deserialize)]
pub enum Kind {
    Alias,
    /// It has two parts if it is complex.
    Const(Vec<Scalar>),
    /// A defined type, with its methods in source order.
    Type(Vec<Method>),
    Func,
    Var,
}

#[derive(Serialize, Deserialize)]
pub struct Declaration {
    pub kind: Kind,
    pub ident: Ident,
    /// Its type parameters, with their constraints.
    pub type_params: Vec<(Ident, TypeId)>,
    /// Its type. For a type's declaration, what stands on the right.
    pub ty: TypeId,
    /// All the types that it writes, each after its parts.
    pub types: Vec<Type>,
}

impl Declaration {
    /// The declarations that it mentions.
    pub fn mentions(&self) -> impl Iterator<Item = Object> {
        self.types.iter().filter_map(|ty| match *ty {
            Type::Named(object, _) | Type::Of(object) | Type::ResultOf(object, _) => {
                object.package.map(|_| object)
            }
            _ => None,
        })
    }

    /// The other packages to which names of its fields and methods belong.
    pub fn foreign_packages(&self) -> impl Iterator<Item = Name> {
        self.types.iter().flat_map(|ty| {
            let (fields, methods) = match ty {
                Type::Struct(fields) => (&fields[..], &[][..]),
                Type::Interface { methods, .. } => (&[][..], &methods[..]),
                _ => Default::default(),
            };
            let idents = fields.iter().map(|it| it.ident).chain(methods.iter().map(|it| it.0));
            idents.filter_map(|ident| ident.package)
        })
    }
}

/// The positions of one declaration.
#[derive(Default, Serialize, Deserialize)]
pub struct Places {
    pub files: Vec<Name>,
    /// Each is an index into `files`, a line and a column.
    pub positions: Vec<(usize, u32, u32)>,
}
