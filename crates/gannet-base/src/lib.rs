//! What every other crate builds on: ids, arenas, interning, positions, diagnostics, symbols,
//! graphs and package interfaces. Nothing here knows the Go language.

mod anchor;
mod arena;
mod debug;
mod diagnostic;
mod encoding;
mod fault;
mod fingerprint;
mod graph;
mod helpers;
mod interface;
mod intern;
mod remark;
mod shared_bytes;
mod source;
mod symbol;

pub use anchor::{Anchor, Places};
pub use arena::{Arena, Id};
pub use debug::{NamedConstant, UNOPTIMIZED_MARK, Variable, VariableRole};
pub use diagnostic::{Diagnostic, Excerpt, Note, Place, Problem};
pub use encoding::{encode, encode_after};
pub use fault::while_doing;
pub use fingerprint::Fingerprint;
pub use graph::{Components, Graph};
pub use helpers::with_helpers;
pub use interface::{
    DamagedInterface, Imports, Interface, InterfaceWriter, Item, ItemHash, ItemKey, ItemKind,
    bundle_interface,
};
pub use intern::{Interner, Name};
pub use remark::{Remark, Topic};
pub use shared_bytes::{SharedBytes, decode_shared};
pub use source::{LineDirective, Location, Pos, Source, SourceMap, Span};
pub use symbol::{Abi, Audience, Data, Reloc, RelocKind, Section, Sym};

/// A hash map that iterates in insertion order.
pub type IndexMap<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;
/// A hash set that iterates in insertion order.
pub type IndexSet<T> = indexmap::IndexSet<T, rustc_hash::FxBuildHasher>;

#[doc(hidden)]
pub use serde;
