//! The passes that follow a profile. They change only functions that have samples.
//!
//! They come after a function's [facts](crate::Facts) are made. So the body that callers inline stays as
//! small as without a profile, and each caller that has samples decides for itself how much of the hot
//! calls in it to take. A profile is advice: whatever it says, the code means the same.

mod guard;
mod inline;
mod layout;

use gannet_ssa::{Frame, Func, Pos, SampleData};
use gannet_target::{Derived, SymName};

pub use guard::{Guarded, fork};
pub use inline::offered_cost;

use crate::passes::Passes;
use crate::switches::Pass;

/// How often inlining is tried again, after simplifying has made more calls direct.
const ROUNDS: usize = 3;

impl Passes<'_> {
    /// Inlines the calls that take time. If `limits_barriers`, some function of the batch has a directive
    /// about write barriers.
    pub fn follow_profile(&mut self, limits_barriers: bool) {
        if !self.is_guided() || self.options.no_inline || self.unit.func.attrs.no_split {
            return;
        }
        let guards = !limits_barriers && !self.options.is_off(Pass::Guard);
        let mut inliner = inline::HotInliner::new(self.unit, guards, limits_barriers);
        let callees = self.callees;
        for _ in 0..ROUNDS {
            if !self.observed(Pass::HotInline, |func, scratch, watcher| {
                inliner.run(func, &mut scratch.graph, callees, watcher)
            }) {
                break;
            }
            self.clean();
            self.promote_again();
            for _ in 0..ROUNDS {
                if !self.run(Pass::Thread) {
                    break;
                }
                self.clean();
            }
            self.run(Pass::Copies);
            self.promote_again();
        }
    }

    /// Marks the blocks that the profile shows to be unlikely. Only code generation comes after this.
    pub fn lay_out_by_profile(&mut self) {
        if self.is_guided() {
            self.observed(Pass::Layout, |func, scratch, watcher| {
                layout::mark_unlikely(func, &mut scratch.graph, watcher)
            });
        }
        if let (true, Some(watcher)) = (self.is_rare(), &mut self.unit.watcher) {
            watcher.kept_small(&self.unit.func);
        }
    }

    /// Whether the function goes without `pass`, which would make it larger, as it takes no time.
    pub fn is_spared(&self, pass: Pass) -> bool {
        matches!(pass, Pass::Peel | Pass::Vectorize) && self.is_rare()
    }

    fn is_rare(&self) -> bool {
        let mut sources = self.unit.func.sources.iter().take(1);
        self.options.has_dense_profile && sources.all(|source| source.samples.is_none())
    }

    fn is_guided(&self) -> bool {
        let func = &self.unit.func;
        func.samples().is_some() && self.optimizes() && func.sym.derivation() != Some(Derived::Cold)
    }
}

/// The inlined calls that `pos` is inside, the innermost first.
fn frames(func: &Func, pos: Pos) -> impl Iterator<Item = Frame> {
    let frame_of = |pos: Pos| func.sources[usize::from(pos.source)].frame.map(|id| func.frames[id]);
    // A variant has all its code in a call of the original, which no profile shows.
    let is_real = move |frame: &Frame| {
        let holder = frame_of(frame.call).map_or(func.sym, |outer| outer.callee);
        holder.derivation() != Some(Derived::ByValue) || !is_variant_of(holder, frame.callee)
    };
    std::iter::successors(frame_of(pos), move |frame| frame_of(frame.call)).filter(is_real)
}

fn is_variant_of(variant: gannet_base::Sym, original: gannet_base::Sym) -> bool {
    variant.name().as_str().starts_with(Derived::ByValue.sym(original, "").name().as_str())
}

/// The weight of the calls of `callee` at `pos`, in whichever callers.
fn call_weight(func: &Func, pos: Pos, callee: gannet_base::Sym) -> u32 {
    let Some(samples) = func.samples_at(pos) else { return 0 };
    let is_variant = callee.derivation() == Some(Derived::ByValue);
    let calls = samples.get().calls_on(pos.line);
    let calls =
        calls.filter(|it| it.callee == callee || is_variant && is_variant_of(callee, it.callee));
    calls.map(|call| call.weight).max().unwrap_or(0)
}

/// The most that code at `pos` can weigh in this function, given the inlined calls that it is inside.
fn context_weight(func: &Func, pos: Pos) -> u32 {
    let weights = frames(func, pos).map(|frame| call_weight(func, frame.call, frame.callee));
    weights.min().unwrap_or(SampleData::WHOLE)
}
