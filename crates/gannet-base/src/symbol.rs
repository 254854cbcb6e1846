//! Linker symbols, and the data that defines them.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Name;

/// The calling convention that is part of a symbol's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Abi {
    /// All data, and functions that take their arguments on the stack.
    Zero,
    /// Functions that take their arguments in registers.
    Internal,
}

/// A linker symbol. Every reference is by name, so a symbol means the same in every package.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sym(u32);

impl Sym {
    /// The symbol `name` under `abi`.
    #[inline]
    pub fn new(name: Name, abi: Abi) -> Self {
        Self((name.index() as u32) << 1 | u32::from(abi == Abi::Internal))
    }

    /// The data symbol `name`.
    pub fn data(name: &str) -> Self {
        Self::new(Name::new(name), Abi::Zero)
    }

    /// The function `name` under the register convention.
    pub fn func(name: &str) -> Self {
        Self::new(Name::new(name), Abi::Internal)
    }

    /// The name that the linker sees.
    #[inline]
    pub fn name(self) -> Name {
        // SAFETY: `new` put a name's index there.
        unsafe { Name::from_index(self.0 >> 1) }
    }

    /// The calling convention.
    #[inline]
    pub fn abi(self) -> Abi {
        if self.0 & 1 == 1 { Abi::Internal } else { Abi::Zero }
    }
}

impl fmt::Display for Sym {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

impl fmt::Debug for Sym {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}<{:?}>", self.name(), self.abi())
    }
}

impl Serialize for Sym {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (self.name(), self.abi()).serialize(to)
    }
}

impl<'de> Deserialize<'de> for Sym {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(from).map(|(name, abi)| Self::new(name, abi))
    }
}

/// What the linker does with a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RelocKind {
    /// An eight-byte address.
    Addr,
    /// An eight-byte address that does not keep its target.
    WeakAddr,
    /// A four-byte offset into the target's section.
    Offset,
    /// A four-byte offset that does not keep its target.
    WeakOffset,
    /// One of the three four-byte offsets of a method record.
    MethodOffset,
    /// The displacement of a direct call or jump.
    Call,
    /// The address as a distance from the code. On arm64 it is split between two instructions.
    PcRelative,
    /// On arm64, the same for a load or store of this many bytes, which the address is a multiple of.
    Access(u8),
    /// No bytes: the target type or itab is converted to an interface.
    UseInterface,
    /// No bytes: the method at offset `addend` of the target interface type is called.
    UseInterfaceMethod,
    /// No bytes: methods with the name that the target holds may be found by reflection.
    UseNamedMethod,
    /// No bytes: keeps the target.
    Keep,
    /// No bytes: the target initialization task runs first.
    InitOrder,
}

/// A reference from one symbol's contents to another symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Reloc {
    /// The position in the contents.
    pub offset: u32,
    /// What is written there.
    pub kind: RelocKind,
    /// The symbol referred to.
    pub target: Sym,
    /// Added to the target's address.
    pub addend: i64,
}

/// Where a data symbol is placed. A writable one with no contents takes no room in the executable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Section {
    /// Never written.
    ReadOnly,
    /// Writable, and not scanned by the collector.
    Scalars,
    /// Writable, and scanned according to [`Data::go_type`].
    Pointers,
    /// Zeroed counters that the runtime finds and writes out as coverage.
    CoverageCounters,
    /// Zeroed bytes that the fuzzing engine finds and compares between inputs.
    FuzzCounters,
}

/// The definition of a data symbol.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Data {
    /// The symbol defined.
    pub sym: Sym,
    /// Where it goes.
    pub section: Section,
    /// Its size. `bytes` is extended to it with zeros.
    pub size: u64,
    /// Its alignment.
    pub align: u32,
    /// The start of its contents.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// Its references, in any order.
    pub relocs: Vec<Reloc>,
    /// The descriptor of its type.
    pub go_type: Option<Sym>,
    /// Other packages may define it too, with the same meaning.
    pub shared: bool,
    /// It is a type descriptor.
    pub is_type: bool,
    /// It is a type descriptor that `reflect` must be able to find.
    pub is_type_link: bool,
    /// It is an itab.
    pub is_itab: bool,
    /// Its name comes from a `go:linkname` directive.
    pub is_linknamed: bool,
    /// It is a variable of the source, and `go_type` is its own type's descriptor.
    pub is_declared: bool,
}

/// Who may name a definition of the standard library that a linkname directive has opened.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum Audience {
    /// `go:linkname`: any package.
    Everyone,
    /// `go:linknamestd`: the standard library.
    Standard,
}

impl Data {
    /// An empty, word-aligned definition of `sym`.
    pub fn new(sym: Sym, section: Section) -> Self {
        Self {
            sym,
            section,
            size: 0,
            align: 8,
            bytes: Vec::new(),
            relocs: Vec::new(),
            go_type: None,
            shared: false,
            is_type: false,
            is_type_link: false,
            is_itab: false,
            is_linknamed: false,
            is_declared: false,
        }
    }
}
