//! What types are made of. Identical types have one id: aliases are resolved, `byte` is `uint8`, and
//! interfaces without type terms are flattened to their methods.

use std::marker::PhantomData;

use gannet_base::{Name, define_id};
use serde::{Deserialize, Serialize};

use crate::Entity;

define_id! {
    /// A type in one package's [`Types`](crate::Types).
    pub struct Type = "T";
}

impl Type {
    /// The id of a basic type, which is the same in every table.
    pub const fn basic(basic: Basic) -> Self {
        Self::new(basic as usize)
    }

    pub(crate) const BOOL: Self = Self::basic(Basic::Bool);
    pub(crate) const INT: Self = Self::basic(Basic::Int);
    pub(crate) const BYTE: Self = Self::basic(Basic::Uint8);
    pub(crate) const RUNE: Self = Self::basic(Basic::Int32);
    pub(crate) const UINTPTR: Self = Self::basic(Basic::Uintptr);
    pub(crate) const STRING: Self = Self::basic(Basic::String);
    pub(crate) const UNSAFE_POINTER: Self = Self::basic(Basic::UnsafePointer);
    pub(crate) const UNTYPED_BOOL: Self = Self::untyped(Untyped::Bool);
    pub(crate) const UNTYPED_INT: Self = Self::untyped(Untyped::Int);
    pub(crate) const UNTYPED_FLOAT: Self = Self::untyped(Untyped::Float);
    pub(crate) const UNTYPED_COMPLEX: Self = Self::untyped(Untyped::Complex);
    pub(crate) const NIL: Self = Self::untyped(Untyped::Nil);
    pub(crate) const INVALID: Self = Self::new(Self::NIL.index() + 1);
    /// `any`.
    pub const ANY: Self = Self::new(Self::INVALID.index() + 1);
    /// The type of a call without results.
    pub const NO_VALUE: Self = Self::new(Self::ANY.index() + 1);
    /// `error`.
    pub const ERROR: Self = Self::new(Self::NO_VALUE.index() + 1);
    pub(crate) const COMPARABLE: Self = Self::new(Self::ERROR.index() + 1);

    pub(crate) const fn untyped(untyped: Untyped) -> Self {
        Self::new(Basic::ALL.len() + untyped as usize)
    }

    #[inline]
    pub(crate) fn is_untyped(self) -> bool {
        (Self::UNTYPED_BOOL..=Self::NIL).contains(&self)
    }

    /// Whether this is an untyped number. Of two such types, the greater wins.
    #[inline]
    pub(crate) fn is_untyped_number(self) -> bool {
        (Self::UNTYPED_INT..=Self::UNTYPED_COMPLEX).contains(&self)
    }

    /// The type that an untyped value takes when nothing else decides.
    #[inline]
    pub fn or_default(self) -> Self {
        use Basic::*;
        let defaults = [Bool, Int, Int32, Float64, Complex128, String];
        let index = self.index().wrapping_sub(Self::UNTYPED_BOOL.index());
        defaults.get(index).map_or(self, |&basic| Self::basic(basic))
    }
}

/// A run of `T`s in a pool.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct List<T> {
    pub(crate) start: u32,
    pub(crate) len: u32,
    pub(crate) item: PhantomData<fn() -> T>,
}

impl<T> Clone for List<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for List<T> {}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<T> List<T> {
    /// The list of nothing.
    pub const EMPTY: Self = Self { start: 0, len: 0, item: PhantomData };

    /// Appends `items` to `pool`, and returns their list.
    #[inline]
    pub fn append(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Self {
        let start = pool.len();
        pool.extend(items);
        Self { start: start as u32, len: (pool.len() - start) as u32, item: PhantomData }
    }

    /// The number of elements.
    pub fn len(self) -> usize {
        self.len as usize
    }

    /// Whether there are no elements.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The elements, out of the pool that holds them.
    pub fn of(self, pool: &[T]) -> &[T] {
        &pool[self.start as usize..][..self.len as usize]
    }
}

/// The predeclared types that have no parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is the Go type of that name")]
pub enum Basic {
    Bool,
    Int,
    Int8,
    Int16,
    Int32,
    Int64,
    Uint,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Uintptr,
    Float32,
    Float64,
    Complex64,
    Complex128,
    String,
    UnsafePointer,
}

impl Basic {
    /// Each basic type with its name, in the order of their ids.
    pub(crate) const ALL: [(Self, &str); 18] = [
        (Self::Bool, "bool"),
        (Self::Int, "int"),
        (Self::Int8, "int8"),
        (Self::Int16, "int16"),
        (Self::Int32, "int32"),
        (Self::Int64, "int64"),
        (Self::Uint, "uint"),
        (Self::Uint8, "uint8"),
        (Self::Uint16, "uint16"),
        (Self::Uint32, "uint32"),
        (Self::Uint64, "uint64"),
        (Self::Uintptr, "uintptr"),
        (Self::Float32, "float32"),
        (Self::Float64, "float64"),
        (Self::Complex64, "complex64"),
        (Self::Complex128, "complex128"),
        (Self::String, "string"),
        (Self::UnsafePointer, "unsafe.Pointer"),
    ];

    /// The size of a value in bytes.
    pub fn size(self) -> u32 {
        match self {
            Self::Bool | Self::Int8 | Self::Uint8 => 1,
            Self::Int16 | Self::Uint16 => 2,
            Self::Int32 | Self::Uint32 | Self::Float32 => 4,
            Self::Complex128 | Self::String => 16,
            _ => 8,
        }
    }
}

/// The types of constants, comparisons and `nil` before their context gives them one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is the untyped kind of that name")]
pub enum Untyped {
    Bool,
    Int,
    Rune,
    Float,
    Complex,
    String,
    Nil,
}

/// What an interface asks of a type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TypeSet {
    /// The methods, as in [`TypeKind::Interface`].
    pub methods: List<Field>,
    /// The types allowed, unless all are. Each is exact or [`TypeKind::Approximate`].
    pub terms: Option<List<Type>>,
    /// The type must be strictly comparable.
    pub comparable: bool,
}

/// What a type is. The kinds after `Param` never reach lowering.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    /// A predeclared type other than `error`, `any` and `comparable`.
    Basic(Basic),
    /// `*T`.
    Pointer(Type),
    /// `[]T`.
    Slice(Type),
    /// `[N]T`.
    Array(Type, u64),
    /// `map[K]V`.
    Map(Type, Type),
    /// A channel.
    Chan(ChanDir, Type),
    /// A function.
    Func(Signature),
    /// A struct.
    Struct(List<Field>),
    /// An interface, as all of its methods: exported ones first, then by name, then by package path.
    /// Each is a [`Field`] whose type is a `Func` without the receiver.
    Interface(List<Field>),
    /// The results of a call, unless there is exactly one.
    Tuple(List<Type>),
    /// A defined type, `error` included, with its type arguments. For a type declared inside a
    /// generic function, those of the function come first (see [`TypeName`](crate::TypeName)).
    Named(Entity, List<Type>),
    /// A type parameter.
    Param(Entity),
    /// An interface that only a type parameter can have, since it asks for more than methods.
    Constraint(TypeSet),
    /// `~T`, as a term of a constraint.
    Approximate(Type),
    /// The type of an expression whose context has not given it one yet.
    Untyped(Untyped),
    /// Stands for a type whose mistake has been reported.
    Invalid,
}

/// The direction of a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChanDir {
    /// `<-chan T`.
    Receive,
    /// `chan<- T`.
    Send,
    /// `chan T`.
    Both,
}

/// A function type. It has no receiver, names or type parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    /// The parameters. A final `...T` is `[]T`.
    pub params: List<Type>,
    /// The results.
    pub results: List<Type>,
    /// The last parameter is `...T`.
    pub variadic: bool,
}

/// The identity of a field or method name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Member {
    /// The name.
    pub name: Name,
    /// The import path of its package, if the name is not exported (as `_` is not).
    pub package: Option<Name>,
}

impl Member {
    /// `name` as the package with import path `package` means it.
    #[inline]
    pub fn new(name: Name, package: Name) -> Self {
        Self { name, package: (!gannet_syntax::is_exported(name.as_str())).then_some(package) }
    }

    /// A key that sorts members in the order of an interface's methods.
    pub fn order(self) -> (bool, &'static str, Option<&'static str>) {
        (self.package.is_some(), self.name.as_str(), self.package.map(Name::as_str))
    }
}

/// A struct's field or an interface's method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// Its name.
    pub member: Member,
    /// Its type.
    pub ty: Type,
    /// Its tag, unless empty. Read it with [`Types::tag`](crate::Types::tag).
    pub tag: Option<u32>,
    /// It is an embedded field.
    pub embedded: bool,
}
