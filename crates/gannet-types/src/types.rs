//! The type table. Identical types have one id: aliases are resolved, `byte` is `uint8`, and
//! interfaces without type terms are flattened to their methods.

use std::marker::PhantomData;

use gannet_base::{Name, define_id};

use crate::Entity;

define_id! {
    /// A type in one package's [`Types`].
    pub struct Type = "T";
}

impl Type {
    /// The id of a basic type, which is the same in every table.
    pub const fn basic(basic: Basic) -> Self {
        Self::new(basic as usize)
    }
}

/// A run of `T`s in a pool.
#[derive(Debug, PartialEq, Eq, Hash)]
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

/// The predeclared types that have no parts. The checker adds the untyped kinds after these.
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

/// What a type is. The checker adds the kinds that never reach lowering.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    /// The name.
    pub name: Name,
    /// The import path of its package, if the name is not exported (as `_` is not).
    pub package: Option<Name>,
}

/// A struct's field or an interface's method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// Its name.
    pub member: Member,
    /// Its type.
    pub ty: Type,
    /// Its tag, unless empty. Read it with [`Types::tag`].
    pub tag: Option<u32>,
    /// It is an embedded field.
    pub embedded: bool,
}

/// All types that one package's compilation has met.
pub struct Types {}

impl Types {
    /// What `ty` is.
    pub fn kind(&self, _ty: Type) -> TypeKind {
        todo!()
    }

    /// The id of a type. Its lists came from this table.
    pub fn intern(&mut self, _kind: TypeKind) -> Type {
        todo!()
    }

    /// The types of a list.
    pub fn list(&self, _list: List<Type>) -> &[Type] {
        todo!()
    }

    /// The list of `types`. Equal lists are one list.
    pub fn intern_list(&mut self, _types: &[Type]) -> List<Type> {
        todo!()
    }

    /// The fields of a list.
    pub fn fields(&self, _list: List<Field>) -> &[Field] {
        todo!()
    }

    /// The list of `fields`. Equal lists are one list.
    pub fn intern_fields(&mut self, _fields: &[Field]) -> List<Field> {
        todo!()
    }

    /// The bytes of a field's tag.
    pub fn tag(&self, _tag: u32) -> &[u8] {
        todo!()
    }
}
