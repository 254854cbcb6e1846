//! What is known of the functions that a function calls.

use std::ops::Deref;
use std::sync::Arc;

use gannet_base::Sym;
use gannet_ssa::{Func, Part, Signature};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Program;
use crate::escape::{Flow, StockFacts};
use crate::inline::InlineCost;
use crate::memory::Effects;

/// What callers may know about a function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Facts {
    /// Its optimized body, if it may be inlined. Its allocations have not been placed yet.
    pub body: Option<Func>,
    pub(crate) signature: Signature,
    pub(crate) inline_cost: InlineCost,
    pub(crate) effects: Effects,
    /// A bit for each parameter part that it only reads through, and does not keep.
    pub(crate) only_read: u32,
    /// Where its parameters and captured values go.
    pub(crate) flows: Vec<Flow>,
    pub(crate) stock: StockFacts,
    /// If it only passes its parameters on to assembly: how that is called.
    pub(crate) assembly: Option<Signature>,
}

impl Facts {
    /// Where its inputs go, if any reaches the heap.
    pub fn escapes(&self) -> Option<&impl Serialize> {
        self.flows.iter().any(Flow::reaches_heap).then_some(&self.flows)
    }
}

/// The facts of the batch so far, and of the rest of the program.
#[derive(Clone, Copy)]
pub struct Callees<'a> {
    pub program: &'a dyn Program,
    /// The position of each function in the batch.
    pub index: &'a FxHashMap<Sym, usize>,
    /// By position. A function has none until an earlier wave has finished it.
    pub facts: &'a [Option<Facts>],
}

/// The facts of one function.
pub enum Known<'a> {
    InBatch(usize, &'a Facts),
    Imported(Arc<Facts>),
}

impl Deref for Known<'_> {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        match self {
            Self::InBatch(_, facts) => facts,
            Self::Imported(facts) => facts,
        }
    }
}

impl<'a> Callees<'a> {
    /// The facts of `func`.
    pub fn get(&self, func: Sym) -> Option<Known<'a>> {
        match self.index.get(&func) {
            Some(&index) => self.facts[index].as_ref().map(|facts| Known::InBatch(index, facts)),
            None => self.program.facts(func).map(Known::Imported),
        }
    }

    /// The facts of `func`, if they describe a call with `signature`. Through `go:linkname` a caller
    /// may see an integer where the callee has a pointer.
    pub fn called_as(&self, func: Sym, signature: Signature) -> Option<Known<'a>> {
        if signature.leaks.is_some() {
            return None;
        }
        self.get(func).filter(|facts| {
            let own = facts.signature;
            own == signature
                || parts_agree(&own.params, &signature.params)
                    && parts_agree(&own.results, &signature.results)
        })
    }
}

fn parts_agree(first: &[Part], second: &[Part]) -> bool {
    first.len() == second.len()
        && first.iter().zip(second).all(|pair| match pair {
            (Part::Memory(first, _), Part::Memory(second, _)) => {
                first.size == second.size && first.pointers == second.pointers
            }
            (first, second) => first == second,
        })
}
