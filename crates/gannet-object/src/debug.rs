//! What debuggers are told, beyond the tables that the runtime reads.

use gannet_base::{Name, NamedConstant, Variable};
use serde::{Deserialize, Serialize};

use crate::{Locations, PcTable};

/// What debuggers are told about a package.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PackageDebug {
    /// The name in its package clause.
    pub name: Name,
    /// Its variables are all in memory.
    pub no_optimize: bool,
    /// None of its calls is inlined.
    pub no_inline: bool,
    /// Its integer constants.
    pub constants: Vec<NamedConstant>,
}

/// What debuggers are told about a function.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FunctionDebug {
    /// Where a breakpoint on the function goes.
    pub prologue_end: u32,
    /// Where its instructions end. Any bytes after them never run.
    pub code_end: u32,
    /// The offsets at which stepping stops, rising.
    pub statements: Vec<u32>,
    /// For each block from 1 on, the earlier one that it is inside. The function itself is 0.
    pub scopes: Vec<u32>,
    /// One less than the innermost block of each instruction.
    pub scope_table: PcTable,
    /// Its variables, by rising block.
    pub variables: Vec<Variable>,
    /// Where each of them is.
    pub locations: Locations,
}
