//! The order of the passes over one function.

use std::cell::RefCell;
use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use gannet_base::{Data, Location, Sym};
use gannet_ssa::{Func, Pos};

use crate::facts::Callees;
use crate::graph::Graph;
use crate::remarks::Watcher;
use crate::repair::Repair;
use crate::specialize::StandIn;
use crate::switches::Pass;
use crate::{
    Facts, Options, arrays, escape, inline, loops, memory, paths, place, ranges, scalar, vector,
};

/// How often inlining is tried again, after simplifying has made more calls direct.
const ROUNDS: usize = 6;

/// The [`Unit::room`] of most functions, of those that may call themselves, and of `go:nosplit` ones.
const ROOM: u64 = 1024;
const ROOM_IN_RECURSION: u64 = 256;
const ROOM_WITHOUT_CHECK: u64 = 64;

/// A function on its way through the stages.
pub struct Unit {
    pub func: Func,
    pub listing: String,
    pub errors: Vec<(Location, String)>,
    /// The function that was split off it, until that joins the batch.
    pub extracted: Option<Func>,
    /// If it is specialized for a closure, what stands in for that.
    pub stand_in: Option<StandIn>,
    /// The bytes by which its frame may exceed the stock compiler's: once by inlining, and once by
    /// objects that do not go to the heap.
    pub room: u64,
    pub escapes: escape::Escapes,
    /// The constants that it has come to need.
    pub data: Vec<Data>,
    /// Where it has write barriers.
    pub barriers: Vec<Pos>,
    /// The functions that it runs on the system stack.
    pub on_system_stack: Vec<Sym>,
    /// Present if the function is to be explained.
    pub watcher: Option<Box<Watcher>>,
}

impl Unit {
    pub fn new((mut func, is_recursive): (Func, bool)) -> Self {
        let calls_unknown =
            |call| func.ops[call].is_call() && inline::target(&func, call).is_none();
        let room = match () {
            _ if func.attrs.no_split => ROOM_WITHOUT_CHECK,
            _ if is_recursive || func.ops.ids().any(calls_unknown) => ROOM_IN_RECURSION,
            _ => ROOM,
        };
        let watcher = func.inquiry.take().map(|inquiry| Box::new(Watcher::new(*inquiry)));
        let (listing, errors, escapes, barriers, on_system_stack) = Default::default();
        Self {
            func,
            extracted: None,
            stand_in: None,
            listing,
            errors,
            room,
            escapes,
            data: Vec::new(),
            barriers,
            on_system_stack,
            watcher,
        }
    }
}

/// The memory that passes reuse from one function to the next.
#[derive(Default)]
struct Scratch {
    graph: Graph,
    writes: memory::Writes,
    inliner: inline::Inliner,
    promoter: memory::Promoter,
    simplifier: scalar::Simplifier,
    cleaner: scalar::Cleaner,
    repair: Repair,
    predicates: paths::Predicates,
    prover: ranges::Prover,
    escapes: escape::Analysis,
}

thread_local! {
    // Looking up facts may compile a generic instance on this thread, so there can be several in use.
    static SPARE: RefCell<Vec<Scratch>> = RefCell::default();
}

/// One function, and all that passes over it need.
pub struct Passes<'a> {
    unit: &'a mut Unit,
    callees: Callees<'a>,
    options: &'a Options,
    scratch: &'a mut Scratch,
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
    /// The first stage: inlining, and the passes that make the most of it.
    pub fn start(&mut self) -> Facts {
        let (func, options) = (&self.unit.func, self.options);
        let (size, optimizes) = (func.ops.len(), self.options.optimizes(func.sym));
        // The runtime relies on small frames, and on some allocations vanishing.
        let required = func.attrs.in_runtime || func.attrs.no_split;
        if optimizes && self.options.names_functions() {
            _ = writeln!(self.unit.listing, "optimizing {}", func.sym);
        }
        let (stock, fates) = self.scratch.escapes.as_stock(&mut self.unit.func, self.callees);
        let returns_array = fates.any_returned();
        self.observe("lowering", true);
        let mut caller = inline::Caller { size, room: self.unit.room, fates };
        if optimizes || required {
            self.inline_and_simplify((!options.no_inline).then_some(&mut caller));
        } else {
            self.clean();
            self.unit.func.settle_variables();
        }
        let only_read = if optimizes { self.spare_copies() } else { 0 };
        let Scratch { graph, .. } = self.scratch;
        let func = &mut self.unit.func;
        graph.renumber(func);
        scalar::mark_cold_blocks(func);
        // Mocking libraries ask for `-l`, and then replace a function's code while the program runs.
        let (effects, only_read) = match options.no_inline {
            true => (memory::Effects::Unknown, 0),
            false => (memory::Effects::of(func, self.callees), only_read),
        };
        let (is_expected, extra_frame) = (stock.size.is_some(), self.unit.room - caller.room);
        let source = inline::Origin { size, is_expected, returns_array, extra_frame };
        let (appeal, body) = inline::offer(func, source, &mut self.unit.extracted);
        let signature = func.signature;
        Facts { body, signature, appeal, effects, only_read, flows: Vec::new(), stock }
    }

    fn inline_and_simplify(&mut self, mut caller: Option<&mut inline::Caller>) {
        let (callees, optimizes) = (self.callees, self.options.optimizes(self.unit.func.sym));
        for round in 0..ROUNDS {
            let inlined = caller.as_mut().is_some_and(|caller| {
                self.watched_pass(Pass::Inline, |func, s, watcher| {
                    s.inliner.run(func, &mut s.graph, callees, caller, watcher)
                })
            });
            if round > 0 && !inlined {
                break;
            }
            if inlined && !self.unit.func.allocs.is_empty() {
                self.clean();
            }
            let mut may_promote = self.promote() | inlined;
            let mut found_callee = self.simplify();
            if round == 0 {
                self.unit.func.settle_variables();
            }
            for _ in 0..if optimizes { loops::UNROLLED_TURNS } else { 0 } {
                if !self.pass(Pass::Unroll, |func, s| {
                    loops::unroll_once(func, &mut s.graph, &mut s.repair)
                }) {
                    break;
                }
                found_callee |= self.simplify();
                may_promote = true;
            }
            for _ in 0..ROUNDS {
                may_promote = may_promote && self.promote();
                found_callee |= may_promote && self.simplify();
            }
            found_callee |= optimizes && self.resolve_branches();
            if !found_callee {
                break;
            }
        }
    }

    /// Gives a bit for each parameter part that is only read through.
    fn spare_copies(&mut self) -> u32 {
        let (callees, mut only_read) = (self.callees, 0);
        for _ in 0..2 {
            if !self.pass(Pass::Copies, |func, s| {
                memory::read_originals(func, &mut s.graph, &mut s.writes, callees)
            }) {
                break;
            }
            self.simplify();
        }
        self.scratch.graph.renumber(&mut self.unit.func);
        if self.pass(Pass::Readers, |func, _| memory::find_readers(func, callees, &mut only_read)) {
            self.simplify();
        }
        only_read
    }

    /// Follows a change that has left some objects with nothing but accesses.
    pub fn promote_again(&mut self) {
        self.promote();
        self.simplify();
        self.scratch.graph.renumber(&mut self.unit.func);
    }

    /// Gives whether the target of some indirect call has become known.
    fn resolve_branches(&mut self) -> bool {
        if self.unit.func.blocks.len() < 3 {
            return false;
        }
        let mut changed = false;
        for _ in 0..ROUNDS {
            if !self.pass(Pass::Thread, |func, s| {
                scalar::thread_branches(func, &mut s.graph, &mut s.repair)
            }) {
                break;
            }
            self.clean();
            changed = true;
        }
        changed |=
            self.pass(Pass::Propagate, |func, s| scalar::propagate_constants(func, &mut s.graph));
        changed && self.simplify()
    }

    fn promote(&mut self) -> bool {
        self.pass(Pass::Promote, |func, s| s.promoter.run(func, &mut s.graph))
    }

    /// Gives whether the target of some indirect call has become known.
    fn simplify(&mut self) -> bool {
        let (callees, forwards) = (self.callees, !self.options.is_off(Pass::Forward));
        let mut found_callee = false;
        self.pass(Pass::Simplify, |func, s| {
            found_callee = s.simplifier.run(func, &mut s.graph, &mut s.writes, callees, forwards);
            true
        });
        self.clean();
        found_callee
    }

    fn clean(&mut self) {
        self.scratch.cleaner.run(&mut self.unit.func, &mut self.scratch.graph);
        self.observe("clean", true);
    }

    /// The second stage, which may run again when a callee's summary has grown.
    pub fn find_escapes(&mut self) -> escape::Summary {
        let (Unit { func, room, escapes, .. }, scratch) = (&mut *self.unit, &mut *self.scratch);
        scratch.escapes.run(func, &mut scratch.graph, self.callees, *room, escapes)
    }

    /// The last stage.
    pub fn finish(&mut self) {
        self.explain_summaries();
        if self.options.optimizes(self.unit.func.sym) {
            self.refine();
        } else {
            place::give_up_itabs(&mut self.unit.func);
            self.unit.func.remove_copies();
        }
        if let Unit { func, watcher: Some(watcher), .. } = self.unit {
            watcher.checks_left(func, &mut self.scratch.graph);
        }
        if self.options.target.race {
            let order = self.scratch.graph.order(&self.unit.func).order();
            place::call_detector(self.unit, order);
        }
        place::run(self.unit, &mut self.scratch.graph, self.options.target);
        self.observe("place", true);
        if self.options.target.architecture.fuses_products()
            && scalar::fuse_products(&mut self.unit.func)
        {
            self.clean();
        }
        if self.options.optimizes(self.unit.func.sym) {
            self.vectorize();
        }
        self.scratch.graph.renumber(&mut self.unit.func);
    }

    fn vectorize(&mut self) {
        let architecture = self.options.target.architecture;
        if self.watched_pass(Pass::Vectorize, |func, s, mut watcher| {
            vector::run(func, &mut s.graph, architecture, |func, header, fate| {
                watcher.iter_mut().for_each(|watcher| watcher.vectorized(func, header, fate));
            })
        }) {
            self.clean();
        }
    }

    /// Tells a watcher what the first two stages have settled.
    fn explain_summaries(&mut self) {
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

    /// The passes that do not make a function better to inline, and so run only once on its code.
    fn refine(&mut self) {
        let callees = self.callees;
        let Unit { func, escapes, .. } = &mut *self.unit;
        let shares = !self.options.is_off(Pass::Readers) && !escapes.idle_copies.is_empty();
        if shares {
            escapes.idle_copies.iter().for_each(|&call| memory::share_bytes(func, call));
            func.remove_copies();
        }
        if !self.options.is_off(Pass::Arrays) && arrays::start_in_frame(self.unit) {
            self.scratch.graph.changed();
        }
        if shares | place::settle_buffers(self.unit) | place::give_up_itabs(&mut self.unit.func) {
            self.simplify();
        }
        if self.pass(Pass::Paths, |func, s| s.predicates.run(func, &mut s.graph, &mut s.repair)) {
            self.simplify();
        }
        let has_loops = self.scratch.graph.has_cycle(&self.unit.func);
        if has_loops
            && self.pass(Pass::Peel, |func, s| {
                loops::peel_loops(func, &mut s.graph, &mut s.writes, callees, &mut s.repair)
            })
        {
            self.simplify();
        }
        let mut changed = self.prove_ranges();
        if has_loops && std::mem::take(&mut changed) {
            self.clean();
        }
        if has_loops
            && self.pass(Pass::Carry, |func, s| {
                loops::carry_locations(func, &mut s.graph, &mut s.writes, callees)
            })
        {
            self.simplify();
            changed = self.prove_ranges();
        }
        changed |= self.pass(Pass::DeadWrites, |func, s| {
            memory::remove_dead_writes(func, s.graph.order(func).order())
        });
        changed |= self.pass(Pass::Divide, |func, _| scalar::expand_divisions(func));
        if changed {
            self.clean();
        }
        if has_loops {
            self.pass(Pass::Hoist, |func, s| {
                loops::repeat_comparisons(func, &mut s.graph)
                    | loops::hoist_invariants(func, &mut s.graph)
            });
        }
        if self.pass(Pass::Select, |func, s| scalar::convert_branches(func, &mut s.graph)) {
            self.clean();
        }
    }

    fn prove_ranges(&mut self) -> bool {
        self.watched_pass(Pass::Ranges, |func, s, watcher| {
            s.prover.unproved = watcher.is_some().then(Vec::new);
            let changed = s.prover.run(func, &mut s.graph);
            if let Some((watcher, unproved)) = watcher.zip(s.prover.unproved.take()) {
                watcher.unproved.extend(unproved);
            }
            changed
        })
    }

    /// Runs a pass unless it is switched off, and gives whether it changed anything.
    fn pass(&mut self, pass: Pass, run: impl FnOnce(&mut Func, &mut Scratch) -> bool) -> bool {
        self.watched_pass(pass, |func, scratch, _| run(func, scratch))
    }

    /// Runs a pass that gives its reasons.
    fn watched_pass(
        &mut self,
        pass: Pass,
        run: impl FnOnce(&mut Func, &mut Scratch, Option<&mut Watcher>) -> bool,
    ) -> bool {
        let Unit { func, watcher, .. } = self.unit;
        let changed = !self.options.is_off(pass) && run(func, self.scratch, watcher.as_deref_mut());
        self.observe(pass.name(), changed);
        changed
    }

    /// Does what the debugging switches ask for after a pass.
    fn observe(&mut self, pass: &str, changed: bool) {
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
