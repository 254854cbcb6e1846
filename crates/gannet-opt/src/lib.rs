//! Inlining, escape analysis, and the scalar, memory and loop passes.
//!
//! A batch goes through three stages, each parallel and deterministic:
//!
//! 1. Callees first, each function inlines its calls and is simplified. Its body and effects are
//!    then known to the functions that come later.
//! 2. Escape analysis runs until the summaries of recursive functions settle.
//! 3. Each function gets the remaining passes, places for its objects, and write barriers.

mod arrays;
mod batch;
mod bridges;
mod by_value;
mod escape;
mod facts;
mod graph;
mod guided;
mod inline;
mod loops;
mod memory;
mod passes;
mod paths;
mod pipeline;
mod place;
mod ranges;
mod remarks;
mod repair;
mod scalar;
mod schedule;
mod specialize;
mod switches;
mod template;
mod unit;
mod vector;

use std::sync::Arc;

use gannet_base::{Data, Location, Sym};
use gannet_ssa::Func;
use gannet_target::Target;

pub use batch::{optimize, optimize_all};
pub use facts::Facts;
pub use remarks::Report;
pub use switches::Switches;
pub use template::Template;

/// The rest of the program.
pub trait Program: Sync {
    /// The facts of a function outside the batch, if they are known.
    fn facts(&self, func: Sym) -> Option<Arc<Facts>>;

    /// What an earlier batch has left of `func`, for copies to be made from.
    fn template(&self, _func: Sym) -> Option<Arc<Template>> {
        None
    }

    /// The symbol whose address the immutable data `table`, such as an itab, holds at `offset`.
    fn address_in(&self, table: Sym, offset: i64) -> Option<Sym>;

    /// The itab for the type behind an interface's first `word` and for the `interface` with this
    /// descriptor, if there is one at hand.
    fn itab(&self, _word: Sym, _interface: Sym) -> Option<Sym> {
        None
    }
}

/// Which optimizations run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Only what correctness and the runtime need.
    pub no_optimize: bool,
    /// No inlining.
    pub no_inline: bool,
    /// A function without samples is known to take next to no time.
    pub has_dense_profile: bool,
    /// What the code is for.
    pub target: Target,
    /// The debugging switches.
    pub switches: Switches,
}

/// One function, ready for code generation.
pub struct Optimized {
    /// It has no `Alloc`, `Box`, `Closure` or `Copy`, and its write barriers are marked.
    pub func: Func,
    /// What its callers may know.
    pub facts: Arc<Facts>,
    /// What later batches may copy of it.
    pub template: Option<Arc<Template>>,
    /// The constants that its code now refers to.
    pub data: Vec<Data>,
    /// The rules of the runtime that it breaks.
    pub errors: Vec<(Location, String)>,
    /// What the debugging switches print.
    pub listing: String,
    /// The answer to its inquiry, if it had one.
    pub report: Option<Report>,
}
