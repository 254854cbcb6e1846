//! Inlining, escape analysis, and the scalar, memory and loop passes.

use std::sync::Arc;

use gannet_base::{Location, Sym};
use gannet_ssa::Func;
use serde::{Deserialize, Serialize};

/// What callers may know about a function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Facts {
    /// Its optimized body, if it may be inlined. Its allocations have not been placed yet.
    pub body: Option<Func>,
}

/// The rest of the program.
pub trait Program: Sync {
    /// The facts of a function outside the batch, if they are known. A lookup takes a lock.
    fn facts(&self, func: Sym) -> Option<Arc<Facts>>;

    /// The symbol whose address the immutable data `table`, such as an itab, holds at `offset`.
    fn address_in(&self, table: Sym, offset: i64) -> Option<Sym>;
}

/// Which optimizations run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Only what correctness and the runtime need.
    pub no_optimize: bool,
    /// No inlining.
    pub no_inline: bool,
    /// The `N` of `GOAMD64=vN`.
    pub amd64_level: u8,
    /// Debugging switches. Those that mean nothing here are ignored.
    pub debug: Vec<String>,
}

/// One function, ready for code generation.
pub struct Optimized {
    /// It has no `Alloc`, `Box`, `Closure` or `Copy`, and its write barriers are marked.
    pub func: Func,
    /// What its callers may know.
    pub facts: Arc<Facts>,
    /// The rules of the runtime that it breaks.
    pub errors: Vec<(Location, String)>,
    /// What the debugging switches print.
    pub listing: String,
}

/// Optimizes functions that may call each other, callees first and in parallel. The results are in
/// the order of `batch`.
pub fn optimize(_batch: Vec<Func>, _program: &dyn Program, _options: &Options) -> Vec<Optimized> {
    todo!()
}
