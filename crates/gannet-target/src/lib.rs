//! What code is compiled for, and all that the compiler knows of that runtime by name.
//!
//! No other crate spells one of the runtime's symbols, or reads a meaning out of a symbol's name. The
//! next Go release is a case of [`Release`], here and in `gannet-abi`.

mod arithmetic;
pub mod fast_paths;
mod helper;
pub mod instrument;
pub mod library;
pub mod link;
mod platform;
mod release;
pub mod runtime;
mod symbols;

use serde::{Deserialize, Serialize};

pub use arithmetic::{FloatOverflow, VectorOp, Vectors};
pub use helper::{Helper, Retention, Scalar};
pub use platform::{Architecture, Platform, System};
pub use release::{ObjectNumbers, Release, is_allocator};
pub use symbols::{Algorithm, Derived, Feature, Stub, SymKind, SymName, Variable};

/// What a program will run on. The machine that compiles it plays no part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    /// The Go release, with its default experiments.
    pub release: Release,
    /// The operating system.
    pub system: System,
    /// The processor.
    pub architecture: Architecture,
    /// `-shared`: the code goes into a position-independent executable.
    pub is_movable: bool,
    /// `-race`: the race detector is told of each access.
    pub race: bool,
    /// `-d=libfuzzer`: the edges of control flow are counted, for the fuzzer.
    pub fuzz: bool,
}

impl Target {
    /// Whether code loads the offset of the goroutine's slot, as a library learns that only when it is loaded.
    pub fn loads_thread_offset(self) -> bool {
        self.is_movable && self.system == System::Linux
    }
}
