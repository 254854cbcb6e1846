//! Runs one pass on one function: lends it scratch memory, and obeys the debugging switches.

use std::cell::RefCell;
use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use gannet_ssa::Func;

use crate::facts::Callees;
use crate::graph::Graph;
use crate::remarks::Watcher;
use crate::repair::Repair;
use crate::switches::Pass;
use crate::unit::Unit;
use crate::{Options, arrays, escape, inline, loops, memory, paths, place, ranges, scalar, vector};

/// The memory that passes reuse from one function to the next.
#[derive(Default)]
pub struct Scratch {
    pub graph: Graph,
    writes: memory::Writes,
    inliner: inline::Inliner,
    promoter: memory::Promoter,
    simplifier: scalar::Simplifier,
    cleaner: scalar::Cleaner,
    repair: Repair,
    predicates: paths::Predicates,
    prover: ranges::Prover,
    pub escapes: escape::Analysis,
}

thread_local! {
    static SPARE: RefCell<Vec<Scratch>> = RefCell::default();
}

/// One function, and all that passes over it need.
pub struct Passes<'a> {
    pub unit: &'a mut Unit,
    pub callees: Callees<'a>,
    pub options: &'a Options,
    pub scratch: &'a mut Scratch,
}

/// Runs one stage on `unit`. A panic gains the function's name.
pub fn with_passes<T>(
    unit: &mut Unit,
    callees: Callees,
    options: &Options,
    stage: impl FnOnce(&mut Passes) -> T,
) -> T {
    let mut scratch = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
    scratch.graph.changed();
    let mut passes = Passes { unit, callees, options, scratch: &mut scratch };
    let outcome = catch_unwind(AssertUnwindSafe(|| stage(&mut passes))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let why = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        resume_unwind(Box::new(format!("while optimizing {}: {why}", unit.func.sym)))
    });
    SPARE.with_borrow_mut(|spare| spare.push(scratch));
    outcome
}

impl Passes<'_> {
    /// Runs a pass that needs only the function, and gives whether it changed anything.
    pub fn run(&mut self, pass: Pass) -> bool {
        let (callees, architecture) = (self.callees, self.options.target.architecture);
        self.observed(pass, |func, scratch, mut watcher| {
            let Scratch { graph, writes, repair, .. } = scratch;
            match pass {
                Pass::Promote => scratch.promoter.run(func, graph),
                Pass::Unroll => loops::unroll_once(func, graph, repair),
                Pass::Thread => scalar::thread_branches(func, graph, repair),
                Pass::Propagate => scalar::propagate_constants(func, graph),
                Pass::Sink => memory::sink_objects(func, graph, watcher),
                Pass::Copies => memory::read_originals(func, graph, writes, callees),
                Pass::Borrow => memory::borrow_bytes(func, graph, writes, callees, watcher),
                Pass::Paths => scratch.predicates.run(func, graph, repair),
                Pass::Peel => loops::peel_loops(func, graph, writes, callees, repair),
                Pass::Ranges => prove_ranges(func, scratch, watcher),
                Pass::Carry => loops::carry_locations(func, graph, writes, callees),
                Pass::DeadWrites => memory::remove_dead_writes(func, graph.order(func).order()),
                Pass::Masks => scalar::drop_masks(func),
                Pass::Divide => scalar::expand_divisions(func),
                Pass::Hoist => {
                    loops::repeat_comparisons(func, graph) | loops::hoist_invariants(func, graph)
                }
                Pass::Bridges => crate::bridges::skip_wrappers(func, callees),
                Pass::Select => scalar::convert_branches(func, graph),
                Pass::Vectorize => vector::run(func, graph, architecture, |func, header, fate| {
                    watcher.iter_mut().for_each(|watcher| watcher.vectorized(func, header, fate));
                }),
                _ => unreachable!("{} needs more than the function", pass.name()),
            }
        })
    }

    /// Gives whether any call was inlined.
    pub fn inline(&mut self, caller: &mut inline::Caller) -> bool {
        let callees = self.callees;
        self.observed(Pass::Inline, |func, scratch, watcher| {
            scratch.inliner.run(func, &mut scratch.graph, callees, caller, watcher)
        })
    }

    /// Gives whether any method was inlined behind a test for its type.
    pub fn inline_usual_methods(&mut self) -> bool {
        let (callees, room) = (self.callees, self.unit.room);
        self.observed(Pass::Usual, |func, scratch, watcher| {
            inline::inline_usual_methods(func, &mut scratch.graph, callees, room, watcher)
        })
    }

    /// Gives whether the target of some indirect call has become known.
    pub fn simplify(&mut self) -> bool {
        let (callees, forwards) = (self.callees, !self.options.is_off(Pass::Forward));
        let mut found_callee = false;
        self.observed(Pass::Simplify, |func, Scratch { simplifier, graph, writes, .. }, _| {
            found_callee = simplifier.run(func, graph, writes, callees, forwards);
            true
        });
        self.clean();
        found_callee
    }

    /// Removes dead code, copies and empty blocks.
    pub fn clean(&mut self) {
        self.scratch.cleaner.run(&mut self.unit.func, &mut self.scratch.graph);
        self.observe("clean", true);
    }

    /// Sets a bit for each parameter part that is only read through. Gives whether anything changed.
    pub fn find_readers(&mut self, only_read: &mut u32) -> bool {
        let callees = self.callees;
        self.renumber();
        self.observed(Pass::Readers, |func, _, _| memory::find_readers(func, callees, only_read))
    }

    /// Acts on what escape analysis has found about arrays. Gives whether that left work to simplify.
    pub fn settle_arrays(&mut self) -> bool {
        let Unit { func, escapes, .. } = &mut *self.unit;
        let shares = !self.options.is_off(Pass::Readers) && !escapes.idle_copies.is_empty();
        if shares {
            escapes.idle_copies.iter().for_each(|&call| memory::share_bytes(func, call));
            func.remove_copies();
        }
        if !self.options.is_off(Pass::Arrays) && arrays::start_in_frame(self.unit) {
            self.scratch.graph.changed();
        }
        shares | place::settle_buffers(self.unit)
    }

    /// Gives each object its place, and marks write barriers.
    pub fn place(&mut self) {
        if let Unit { func, watcher: Some(watcher), .. } = self.unit {
            watcher.checks_left(func, &mut self.scratch.graph);
        }
        if self.options.target.race {
            let order = self.scratch.graph.order(&self.unit.func).order();
            place::call_detector(self.unit, order);
        }
        scalar::expand_masks(&mut self.unit.func);
        place::run(self.unit, &mut self.scratch.graph, self.options.target);
        self.observe("place", true);
    }

    pub fn renumber(&mut self) {
        self.scratch.graph.renumber(&mut self.unit.func);
        self.unit.watcher.iter_mut().for_each(|watcher| watcher.renumbered(&self.unit.func));
    }

    /// Whether the function gets the passes that correctness does not need.
    pub fn optimizes(&self) -> bool {
        self.options.optimizes(self.unit.func.sym)
    }

    /// Tells a watcher what the first two stages have settled.
    pub fn explain_summaries(&mut self) {
        let Unit { func, room, escapes, watcher: Some(watcher), .. } = self.unit else { return };
        let facts = self.callees.get(func.sym).expect("the function is in the batch");
        let Scratch { escapes: analysis, graph, .. } = self.scratch;
        analysis.run(func, graph, self.callees, *room, escapes);
        let paths = analysis.paths(func, escapes);
        watcher.after("ordering", func);
        watcher.offered(func, &facts);
        watcher.summarized(func, &facts, self.callees, &paths);
        watcher.calls_left(func, self.callees);
        watcher.placed(func, &escapes.objects, &paths);
    }

    /// Runs a pass unless it is switched off, and gives whether it changed anything.
    pub fn observed(
        &mut self,
        pass: Pass,
        run: impl FnOnce(&mut Func, &mut Scratch, Option<&mut Watcher>) -> bool,
    ) -> bool {
        let is_off = self.options.is_off(pass) || self.is_spared(pass);
        let Unit { func, watcher, .. } = self.unit;
        let changed = !is_off && run(func, self.scratch, watcher.as_deref_mut());
        self.observe(pass.name(), changed);
        changed
    }

    /// Does what the debugging switches ask for after a pass.
    pub fn observe(&mut self, pass: &str, changed: bool) {
        let func = &self.unit.func;
        if let Some(watcher) = self.unit.watcher.as_mut().filter(|_| changed) {
            watcher.after(pass, func);
        }
        if changed && self.options.dumps(func.sym) {
            _ = writeln!(self.unit.listing, "; after {pass}\n{func:#}");
        }
        if changed
            && self.options.switches.verify
            && let Err(why) = func.verify()
        {
            panic!("invalid after {pass}: {why}\n{func:#}");
        }
    }
}

fn prove_ranges(func: &mut Func, scratch: &mut Scratch, watcher: Option<&mut Watcher>) -> bool {
    scratch.prover.unproved = watcher.is_some().then(Vec::new);
    let changed = scratch.prover.run(func, &mut scratch.graph);
    if let Some((watcher, unproved)) = watcher.zip(scratch.prover.unproved.take()) {
        watcher.unproved.extend(unproved);
    }
    changed
}
