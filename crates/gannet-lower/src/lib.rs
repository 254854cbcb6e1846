//! Lowers a checked package to SSA functions and data.
//!
//! Generic code is lowered once for each list of type arguments, so the rest of the compiler meets
//! only concrete types. Work is driven by demand: the package's own declarations come first, and an
//! instance, wrapper, descriptor or string is defined when something [wants](PackageLowerer::want) it.
//!
//! | State | Lasts for | Holds |
//! |---|---|---|
//! | [`Config`] | The package, frozen and shared | What it is told beyond the source |
//! | [`PackageLowerer`] | The package | Which symbols it has defined, and which it has yet to |
//! | `Lowerer` | One thread's share of the package | Layouts, conventions and other answers that never change |
//! | `BodyState` | One body, with its closures | What becomes its [`Lowered`] |
//! | `Emitter` | One function | Its instructions and variables |

mod control;
mod data;
mod demand;
mod emit;
mod expr;
mod function;
mod lowerer;
mod memory;
mod order;
mod package;
mod portable;
mod stmt;
mod summary;
mod synthetic;

use gannet_target::Target;

pub use data::initialize::PackageFacts;
pub use demand::{Batch, PackageLowerer};
pub use expr::pointer_checks::PointerChecks;
pub use function::instrument::{Coverage, Instruments};
pub use lowerer::{Declared, Lowered, Origin};
pub use summary::{Outline, Summary};
pub use synthetic::assembly::Assembly;
pub use synthetic::itabs::NamedType;

/// What lowering is told about the package beyond its source.
pub struct Config<'a> {
    /// It belongs to the standard library.
    pub is_std: bool,
    /// It is the runtime or a package that the runtime needs. Those are always optimized.
    pub in_runtime: bool,
    /// Lines count from the [anchors](gannet_base::Anchor) of their functions.
    pub anchors_lines: bool,
    /// Its code will not be optimized, and a debugger must be able to read every variable.
    pub no_optimize: bool,
    /// No call in it will be inlined.
    pub no_inline: bool,
    /// Debuggers are told of its variables and constants.
    pub describes: bool,
    /// What it is compiled for.
    pub target: Target,
    /// What is added to its functions.
    pub instruments: Instruments,
    /// The coverage counters in its source.
    pub coverage: Option<&'a Coverage>,
    /// Each function gets an inquiry, so that it can be explained.
    pub explains: bool,
    /// What its assembly defines and refers to.
    pub assembly: Assembly,
    /// Each `go:embed` pattern, with the names of the files that it matches.
    pub embed_patterns: &'a [(String, Vec<String>)],
    /// Each embedded file's name and contents.
    pub embed_files: &'a [(String, Vec<u8>)],
}
