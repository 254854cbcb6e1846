//! Go object files and archives.

pub mod archive;
mod debug;
mod dwarf;
#[expect(missing_docs, reason = "each number is named for what it stands for")]
pub mod format;
mod function;
mod lines;
mod pc_table;
pub mod reader;
mod symbols;
mod writer;

use gannet_base::{Audience, Data, Name, Sym};
use serde::{Deserialize, Serialize};

pub use debug::{FunctionDebug, PackageDebug};
pub use dwarf::{LocationFragment, Locations, Storage};
pub use function::{
    CodeReloc, Function, FunctionFlags, InlinedCall, PcTables, StackMaps, StackObject, Target,
};
pub use pc_table::{PcTable, table_runs};
pub use symbols::AssemblySymbols;

/// One package's object.
#[derive(Serialize, Deserialize)]
pub struct Object {
    /// The package's import path.
    pub path: Name,
    /// The packages that it imports.
    pub imports: Vec<Name>,
    /// It belongs to the standard library.
    pub is_std: bool,
    /// What it was compiled for.
    pub target: gannet_target::Target,
    /// Its functions.
    pub functions: Vec<Box<Function>>,
    /// Its data.
    pub data: Vec<Data>,
    /// The instances that the linker finds and merges by these hashes, and not by the hashes of
    /// their names. Another object may be the one to define them.
    pub variants: Vec<(Sym, u64)>,
    /// The functions that its `go:linkname` directives name, whoever defines them.
    pub linknamed: Vec<(Name, Audience)>,
    /// What debuggers are told about it. Without this they are told nothing of its contents either.
    pub debug: Option<PackageDebug>,
}

impl Object {
    /// The object file, from its magic number on, in pieces.
    pub fn encode(&self) -> Vec<Vec<u8>> {
        writer::encode(self)
    }
}
