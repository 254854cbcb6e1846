//! Go object files and archives.

use gannet_base::{Data, Name, Sym};

/// A compiled function with its tables.
pub struct Function {}

impl Function {
    /// Every symbol that it refers to, inlined callees aside, in a fixed order and with repeats.
    pub fn references(&self) -> impl Iterator<Item = Sym> {
        std::iter::empty()
    }
}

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
        todo!()
    }
}
