//! The order of the passes over one function.

use std::fmt::Write;

use crate::passes::Passes;
use crate::switches::Pass;
use crate::unit::Unit;
use crate::{Facts, bridges, escape, inline, loops, memory, place, scalar};

/// How often inlining is tried again, after simplifying has made more calls direct.
const ROUNDS: usize = 6;

/// The passes that do not make a function better to inline, and so run only once on its code.
#[rustfmt::skip]
const REFINEMENT: [(Pass, When, Needs, Leaves); 10] = [
    (Pass::Paths,      When::Always,  Needs::Clean,   Leaves::Folds),
    (Pass::Peel,       When::Loops,   Needs::Clean,   Leaves::Folds),
    (Pass::Ranges,     When::Always,  Needs::Clean,   Leaves::DeadCode),
    (Pass::Carry,      When::Loops,   Needs::Clean,   Leaves::Folds),
    (Pass::Ranges,     When::Changed, Needs::Clean,   Leaves::DeadCode),
    (Pass::Masks,      When::Always,  Needs::Clean,   Leaves::DeadCode),
    (Pass::DeadWrites, When::Always,  Needs::Nothing, Leaves::DeadCode),
    (Pass::Divide,     When::Always,  Needs::Nothing, Leaves::DeadCode),
    (Pass::Hoist,      When::Loops,   Needs::Clean,   Leaves::Nothing),
    (Pass::Select,     When::Always,  Needs::Clean,   Leaves::DeadCode),
];

/// Which functions get a pass.
enum When {
    Always,
    /// Those with a loop.
    Loops,
    /// Those that the pass before it has changed.
    Changed,
}

/// Whether dead code must be removed before a pass.
#[derive(PartialEq)]
enum Needs {
    Nothing,
    Clean,
}

/// What a pass leaves to others, if it changes anything.
enum Leaves {
    Nothing,
    DeadCode,
    /// Work for `simplify`, which runs at once.
    Folds,
}

impl Passes<'_> {
    /// The first stage: inlining, and the passes that make the most of it.
    pub fn start(&mut self) -> Facts {
        let (func, optimizes) = (&self.unit.func, self.optimizes());
        // The runtime relies on small frames, and on some allocations vanishing.
        let (size, required) = (func.ops.len(), func.attrs.in_runtime || func.attrs.no_split);
        if optimizes && self.options.names_functions() {
            _ = writeln!(self.unit.listing, "optimizing {}", func.sym);
        }
        let (stock, fates) = self.scratch.escapes.as_stock(&mut self.unit.func, self.callees);
        let returns_array = fates.any_returned();
        self.observe("lowering", true);
        let mut caller = inline::Caller { size, room: self.unit.room, fates };
        if optimizes || required {
            self.inline_and_simplify(&mut caller);
        } else {
            self.clean();
            self.unit.func.settle_variables();
        }
        if optimizes && !required {
            self.sink_objects();
        }
        let only_read = if optimizes { self.spare_copies() } else { 0 };
        self.renumber();
        let func = &mut self.unit.func;
        scalar::mark_cold_blocks(func);
        // Mocking libraries ask for `-l`, and then replace a function's code while the program runs.
        let (effects, only_read) = match self.options.no_inline {
            true => (memory::Effects::Unknown, 0),
            false => (memory::Effects::of(func, self.callees), only_read),
        };
        let (is_expected, extra_frame) = (stock.size.is_some(), self.unit.room - caller.room);
        let source = inline::Origin { size, is_expected, returns_array, extra_frame };
        let (inline_cost, body) = inline::offer(func, source, &mut self.unit.extracted);
        let (signature, assembly, flows) = (func.signature, bridges::far_side(func), Vec::new());
        Facts { body, signature, inline_cost, effects, only_read, flows, stock, assembly }
    }

    /// Ends the first stage, once its callers know all that they will of the function's body.
    pub fn guess_types(&mut self) {
        if self.inline_usual_methods() {
            self.clean();
            self.promote_again();
            self.resolve_branches();
            self.renumber();
        }
    }

    /// Follows a change that has left some objects with nothing but accesses.
    pub fn promote_again(&mut self) {
        self.run(Pass::Promote);
        self.simplify();
        self.renumber();
    }

    /// The second stage, which may run again when a callee's summary has grown.
    pub fn find_escapes(&mut self) -> escape::Summary {
        let (Unit { func, room, escapes, .. }, scratch) = (&mut *self.unit, &mut *self.scratch);
        scratch.escapes.run(func, &mut scratch.graph, self.callees, *room, escapes)
    }

    /// The last stage.
    pub fn finish(&mut self) {
        self.explain_summaries();
        if self.optimizes() {
            self.refine();
            self.run(Pass::Bridges);
        } else {
            place::give_up_itabs(&mut self.unit.func);
            self.unit.func.remove_copies();
        }
        self.place();
        if self.options.target.architecture.fuses_products()
            && scalar::fuse_products(&mut self.unit.func)
        {
            self.clean();
        }
        if self.optimizes() && self.run(Pass::Vectorize) {
            self.clean();
        }
        self.renumber();
    }

    fn inline_and_simplify(&mut self, caller: &mut inline::Caller) {
        let optimizes = self.optimizes();
        scalar::spread_cold_blocks(&mut self.unit.func, &mut self.scratch.graph);
        for round in 0..ROUNDS {
            let inlined = !self.options.no_inline && self.inline(caller);
            if round > 0 && !inlined {
                break;
            }
            if inlined && !self.unit.func.allocs.is_empty() {
                self.clean();
            }
            let mut may_promote = self.run(Pass::Promote) | inlined;
            let mut found_callee = self.simplify();
            if round == 0 {
                self.unit.func.settle_variables();
            }
            if optimizes {
                may_promote |= self.repeat(Pass::Unroll, loops::UNROLLED_TURNS, &mut found_callee);
            }
            if may_promote {
                self.repeat(Pass::Promote, ROUNDS, &mut found_callee);
            }
            found_callee |= optimizes && self.resolve_branches();
            if !found_callee {
                break;
            }
        }
    }

    /// Runs `pass` and simplifies, up to so many `times`. Gives whether it changed anything.
    fn repeat(&mut self, pass: Pass, times: usize, found_callee: &mut bool) -> bool {
        let mut count = 0;
        while count < times && self.run(pass) {
            *found_callee |= self.simplify();
            count += 1;
        }
        count > 0
    }

    /// Gives whether the target of some indirect call has become known.
    fn resolve_branches(&mut self) -> bool {
        if self.unit.func.blocks.len() < 3 {
            return false;
        }
        let mut threaded = 0;
        while threaded < ROUNDS && self.run(Pass::Thread) {
            self.clean();
            threaded += 1;
        }
        (self.run(Pass::Propagate) || threaded > 0) && self.simplify()
    }

    /// Once an object has moved, so can those that it held.
    fn sink_objects(&mut self) {
        for _ in 0..3 {
            if !self.run(Pass::Sink) {
                break;
            }
            self.run(Pass::Promote);
            self.simplify();
        }
    }

    /// Gives a bit for each parameter part that is only read through.
    fn spare_copies(&mut self) -> u32 {
        self.repeat(Pass::Copies, 2, &mut false);
        self.repeat(Pass::Borrow, 1, &mut false);
        let mut only_read = 0;
        if self.find_readers(&mut only_read) {
            self.simplify();
        }
        only_read
    }

    fn refine(&mut self) {
        if self.settle_arrays() | place::give_up_itabs(&mut self.unit.func) {
            self.simplify();
        }
        let (mut has_loops, mut has_dead_code, mut changed) = (None, false, false);
        for (pass, when, needs, leaves) in REFINEMENT {
            let applies = match when {
                When::Always => true,
                When::Loops => {
                    *has_loops.get_or_insert_with(|| self.scratch.graph.has_cycle(&self.unit.func))
                }
                When::Changed => changed,
            };
            if applies && needs == Needs::Clean && std::mem::take(&mut has_dead_code) {
                self.clean();
            }
            changed = applies && self.run(pass);
            match leaves {
                Leaves::DeadCode if changed => has_dead_code = true,
                Leaves::Folds if changed => _ = self.simplify(),
                _ => {}
            }
        }
        if has_dead_code {
            self.clean();
        }
    }
}
