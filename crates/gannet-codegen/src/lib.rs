//! Machine code from SSA.

use gannet_object::Function;
use gannet_ssa::Func;

/// How to generate code.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The code goes into a position-independent executable.
    pub shared: bool,
    /// The `N` of `GOAMD64=vN`.
    pub amd64_level: u8,
    /// List the assembly.
    pub list_assembly: bool,
    /// Debugging switches. Those that mean nothing here are ignored.
    pub debug: Vec<String>,
}

/// A function's machine code and tables.
pub struct Compiled {
    /// What goes into the object.
    pub function: Function,
    /// The assembly, and what the debugging switches print.
    pub listing: String,
}

/// A function needs a stack frame of this many bytes, which is over the limit of 1 GiB.
#[derive(Clone, Copy, Debug)]
pub struct FrameTooLarge(pub u64);

/// Generates code for an optimized function. Each thread reuses its scratch memory.
pub fn compile(_func: Func, _options: &Options) -> Result<Compiled, FrameTooLarge> {
    todo!()
}
