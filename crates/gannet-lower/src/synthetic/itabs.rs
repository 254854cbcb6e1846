//! Names the itabs that conversions between interfaces come to, where the type inside is known.
//!
//! Only the optimizer finds out what an interface holds, often by inlining, and it knows no types. So
//! the itabs that it may ask for are made ahead of it, from the types behind the symbols at hand.

use gannet_base::{Name, Sym};
use gannet_types::{EntityKind, Type, TypeKind};
use rustc_hash::FxHashMap;

use crate::PackageLowerer;

/// A package-level type by its package and its name, and whether a pointer to it is meant.
pub type NamedType = (Name, Name, bool);

/// The types behind some symbols of the lowered code.
#[derive(Default)]
pub struct Conversions {
    /// By the first word of an interface, the concrete type in it.
    types: FxHashMap<Sym, Type>,
    /// By its descriptor, each interface that another is converted to.
    interfaces: FxHashMap<Sym, Type>,
}

/// What one body adds to the [`Conversions`].
#[derive(Default)]
pub struct TypeNotes {
    pub words: Vec<(Sym, Type)>,
    pub interfaces: Vec<(Sym, Type)>,
}

impl Conversions {
    pub fn add(&mut self, notes: TypeNotes) {
        self.types.extend(notes.words);
        self.interfaces.extend(notes.interfaces);
    }
}

impl PackageLowerer<'_> {
    /// The type in an interface whose first `word` this package made, if another can name it.
    pub fn type_behind(&mut self, word: Sym) -> Option<NamedType> {
        let ty = *self.conversions.types.get(&word)?;
        let types = &self.lowerer.catalog.cx.package.types;
        let (kind, is_pointer) = match types.kind(ty) {
            TypeKind::Pointer(element) => (types.kind(element), true),
            kind => (kind, false),
        };
        let TypeKind::Named(entity, args) = kind else { return None };
        let data = self.lowerer.catalog.cx.entity(entity);
        let (package, name) = (data.package?, data.name);
        let is_global =
            args.is_empty() && self.lowerer.catalog.cx.find(package, name) == Some(entity);
        is_global.then_some((package, name, is_pointer))
    }

    /// Whether `word` is the first word of an interface that this package has made.
    pub fn makes_interface(&self, word: Sym) -> bool {
        self.conversions.types.contains_key(&word)
    }

    /// Requires the itab for `interface` and the type behind `word`, if the type has its methods. The
    /// type is `named` if another package made the word.
    pub fn convert(&mut self, word: Sym, named: Option<NamedType>, interface: Sym) -> Option<Sym> {
        let interface = *self.conversions.interfaces.get(&interface)?;
        let ty = self.conversions.types.get(&word).copied().or_else(|| self.find_type(named?))?;
        self.lowerer.catalog.implements(ty, interface).then(|| {
            let itab = self.lowerer.catalog.itab(ty, interface);
            self.conversions.types.insert(itab, ty);
            self.require(itab);
            itab
        })
    }

    fn find_type(&mut self, (package, name, is_pointer): NamedType) -> Option<Type> {
        let entity = self.lowerer.catalog.cx.find(package, name)?;
        let data = self.lowerer.catalog.cx.entity(entity);
        let ty = matches!(data.kind, EntityKind::TypeName(_)).then_some(data.ty)?;
        Some(if is_pointer { self.lowerer.catalog.intern(TypeKind::Pointer(ty)) } else { ty })
    }
}
