//! Go object files and archives.

pub mod archive;
mod dwarf;
mod format;
mod function;
mod pc_table;
mod writer;

use gannet_base::{Data, Name};

pub use function::{
    CodeReloc, Function, FunctionFlags, InlinedCall, PcTables, StackMaps, StackObject, Target,
};
pub use pc_table::PcTable;

/// One package's object.
pub struct Object {
    /// The package's import path.
    pub path: Name,
    /// The packages that it imports.
    pub imports: Vec<Name>,
    /// It belongs to the standard library.
    pub is_std: bool,
    /// It was compiled for a position-independent executable.
    pub shared: bool,
    /// Its functions.
    pub functions: Vec<Function>,
    /// Its data.
    pub data: Vec<Data>,
}

impl Object {
    /// The object file, from its magic number on.
    pub fn encode(&self) -> Vec<u8> {
        writer::encode(self)
    }
}
