//! Go's types on a target: how their values lie in memory and registers, what their symbols are
//! called, and what their descriptors hold.

mod call;
mod data;
mod descriptor;
mod header;
mod map;
mod names;
mod profile_names;
mod shape;
mod spelling;
mod traceback;

use gannet_base::{Data, Name, Sym};
use gannet_target::Target;
use gannet_target::library::KnownType;
use gannet_types::tree::Key;
use gannet_types::{Context, Entity, Field, List, Member, Signature, Type, TypeKind};
use rustc_hash::FxHashMap;

pub use call::{CallLayout, Passing};
pub use data::DataExt;
pub use descriptor::INTERFACE_METHOD_SIZE;
pub use map::MapKey;
pub use names::package_prefix;
pub use shape::{MAX_MASK_BYTES, Piece, Pieces, Shape, set_mask_bit};

/// One package's view of the types and symbols that it refers to.
///
/// Naming a symbol that no package owns, such as the descriptor of `[]int`, only records a [`Need`].
/// It is defined later, and only if optimized code still refers to it.
pub struct Catalog<'a> {
    /// The checked package and its imports.
    pub cx: Context<'a>,
    /// What it is compiled for.
    pub target: Target,
    /// The package's instances are not optimized, and so have names of their own.
    pub marks_instances: bool,
    known: Vec<Known>,
    needs: FxHashMap<Sym, Option<Need>>,
    homes: Vec<(Sym, Name)>,
    funcs: FxHashMap<(Entity, List<Type>), Sym>,
    itabs: FxHashMap<(Type, Type), Sym>,
    pieces: Vec<Piece>,
}

/// What has been worked out about one type.
#[derive(Clone, Copy, Default)]
struct Known {
    underlying: Option<TypeKind>,
    shape: Option<Shape>,
    not_in_heap: Option<bool>,
    link_name: Option<Name>,
    descriptor: Option<Sym>,
    heap_descriptor: Option<Sym>,
}

/// How to define a symbol, should it turn out to be used.
#[derive(Clone, Debug)]
pub enum Need {
    /// As this data.
    Data(Box<Data>),
    /// As the descriptor of a type.
    Descriptor(Type),
    /// As the itab of a concrete type and an interface.
    Itab(Type, Type),
    /// As an instance of a generic function or method.
    Instance(Entity, List<Type>),
    /// As a method that is promoted, reached through a pointer, or an interface's.
    Wrapper(Type, Member),
    /// As the closure that calls a method on the receiver that it captured.
    MethodValue(Type, Member),
    /// As a `Wrapper`, for an instance of a generic method.
    GenericWrapper(Type, Entity, List<Type>),
    /// As a `MethodValue`, for an instance of a generic method.
    GenericMethodValue(Type, Entity, List<Type>),
    /// As the function that compares two values, given their addresses.
    Equal(Type),
    /// As the function that hashes a value, given its address and a seed.
    Hash(Type),
}

impl<'a> Catalog<'a> {
    /// A catalog that knows nothing yet.
    pub fn new(cx: Context<'a>, target: Target) -> Self {
        Self {
            cx,
            target,
            marks_instances: false,
            known: Vec::new(),
            needs: FxHashMap::default(),
            homes: Vec::new(),
            funcs: FxHashMap::default(),
            itabs: FxHashMap::default(),
            pieces: Vec::new(),
        }
    }

    /// How to define `sym`, if it is this package's to define and has not been asked for before.
    pub fn take_need(&mut self, sym: Sym) -> Option<Need> {
        self.needs.get_mut(&sym)?.take()
    }

    /// What [`take_need`](Self::take_need) would give.
    pub fn peek_need(&self, sym: Sym) -> Option<&Need> {
        self.needs.get(&sym)?.as_ref()
    }

    /// Each function of another package that has been named since the last call, with that package.
    pub fn take_homes(&mut self) -> Vec<(Sym, Name)> {
        std::mem::take(&mut self.homes)
    }

    /// Records how to define `sym`, unless that is known.
    pub fn need(&mut self, sym: Sym, need: impl FnOnce(&mut Self) -> Need) -> Sym {
        if !self.needs.contains_key(&sym) {
            let need = need(self);
            self.needs.insert(sym, Some(need));
        }
        sym
    }

    /// What the underlying type of `ty` is.
    #[inline]
    pub fn kind(&mut self, ty: Type) -> TypeKind {
        if let Some(Known { underlying: Some(kind), .. }) = self.known.get(ty.index()) {
            return *kind;
        }
        let underlying = self.cx.underlying(ty);
        let kind = self.cx.package.types.kind(underlying);
        self.known(ty).underlying = Some(kind);
        kind
    }

    /// The id of a type.
    pub fn intern(&mut self, kind: TypeKind) -> Type {
        self.cx.package.types.intern(kind)
    }

    /// The types of a list.
    pub fn list(&self, list: List<Type>) -> &[Type] {
        self.cx.package.types.list(list)
    }

    /// The fields or methods of a list.
    pub fn fields(&self, list: List<Field>) -> &[Field] {
        self.cx.package.types.fields(list)
    }

    /// The type and offset of a field of the struct `ty`.
    pub fn field(&mut self, ty: Type, index: usize) -> (Type, u64) {
        let TypeKind::Struct(fields) = self.kind(ty) else { panic!("a field of a non-struct") };
        (self.fields(fields)[index].ty, self.cx.field_offset(ty, index))
    }

    /// The type of the member `key` in a literal of the struct, array or slice type `ty`.
    pub fn member_type(&mut self, ty: Type, key: Key) -> Type {
        match (key, self.kind(ty)) {
            (Key::Index(index), TypeKind::Struct(fields)) => self.fields(fields)[index as usize].ty,
            (Key::Promoted(member), _) => self.cx.promoted_field(ty, member).0,
            _ => self.element(ty),
        }
    }

    /// The element of a pointer, slice, array, map or channel.
    pub fn element(&mut self, ty: Type) -> Type {
        match self.kind(ty) {
            TypeKind::Pointer(element)
            | TypeKind::Slice(element)
            | TypeKind::Array(element, _)
            | TypeKind::Map(_, element)
            | TypeKind::Chan(_, element) => element,
            kind => panic!("{kind:?} has no element"),
        }
    }

    /// The parameters and results of the function type `ty`.
    pub fn signature(&mut self, ty: Type) -> Signature {
        let TypeKind::Func(signature) = self.kind(ty) else { panic!("a call of a non-function") };
        signature
    }

    /// The methods of `ty`, if it is an interface.
    pub fn interface(&mut self, ty: Type) -> Option<List<Field>> {
        match self.kind(ty) {
            TypeKind::Interface(methods) => Some(methods),
            _ => None,
        }
    }

    /// Whether `ty` is the `known` one.
    pub fn is(&mut self, ty: Type, known: KnownType) -> bool {
        let TypeKind::Named(entity, _) = self.cx.package.types.kind(ty) else { return false };
        let entity = self.cx.entity(entity);
        entity.package.is_some_and(|path| (path, entity.name) == known.name())
    }

    /// Whether the concrete type `ty` has every method of `interface`.
    pub fn implements(&mut self, ty: Type, interface: Type) -> bool {
        let wanted = self.interface(interface).unwrap_or_default();
        if wanted.is_empty() || self.itabs.contains_key(&(ty, interface)) {
            return true;
        }
        (0..wanted.len()).all(|index| {
            let wanted = self.fields(wanted)[index];
            self.cx.method(ty, wanted.member).is_some_and(|method| method.ty == wanted.ty)
        })
    }

    fn known(&mut self, ty: Type) -> &mut Known {
        if ty.index() >= self.known.len() {
            self.known.resize(ty.index() + 64, Known::default());
        }
        &mut self.known[ty.index()]
    }
}
