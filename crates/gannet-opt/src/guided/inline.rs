//! Inlines the calls that a profile shows to take time, the heaviest first, until the function has
//! grown by a bounded amount.
//!
//! A profile is sparse, and misses most calls of short functions. So in code that has samples, a call
//! without any still gets a somewhat higher limit than it would otherwise.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use gannet_base::Sym;
use gannet_ssa::{Barriers, Fate, Func, List, Op, SampleData, Signature, Terminator, Value};
use gannet_target::{Derived, SymName};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::guard::guard;
use super::{call_weight, context_weight};
use crate::Facts;
use crate::arrays::fix_size;
use crate::facts::Callees;
use crate::graph::Graph;
use crate::inline::{Caller, Site, Splicer, Verdict, target};
use crate::remarks::Watcher;
use crate::unit::Unit;

/// The limit on a callee's cost, for a call that has at least this weight.
const LIMITS: [(u32, u32); 3] = [
    (SampleData::WHOLE / 64, 700),
    (SampleData::WHOLE / 256, 450),
    (SampleData::WHOLE / 2048, 300),
];
/// The limit for any other call of a function that has samples, and of one that has none.
const WARM: u32 = 150;
const UNSEEN: u32 = 80;
/// A function may grow by this many instructions, and by half its size.
const GROWTH: usize = 2500;
/// An indirect call is tested for this many callees, each with at least one part in `SHARE` of its time.
const MOST_GUARDS: usize = 2;
const SHARE: u32 = 3;
/// This many samples are taken to show what is usual.
const CONVINCING: u32 = 4;

/// The cost up to which some hot call may inline `func`.
pub fn offered_cost(func: &Func) -> u32 {
    func.samples().map_or(0, |samples| limit(samples.total, func))
}

/// The limit for a call of `callee` that has this `weight`.
fn limit(weight: u32, callee: &Func) -> u32 {
    let Some(samples) = callee.samples() else { return UNSEEN };
    // It spends its time in its own callees, so it cannot be called often.
    let is_seldom_called = samples.total >= 16 * samples.own.max(samples.grain);
    LIMITS.iter().find(|it| weight >= it.0 && !is_seldom_called).map_or(WARM, |it| it.1)
}

pub struct HotInliner {
    caller: Caller,
    guards: bool,
    /// A callee from outside the batch might bring a write barrier to where a directive forbids one.
    stays_in_batch: bool,
    /// The calls to consider, by weight and then in order.
    pending: BinaryHeap<(u32, Reverse<Value>)>,
    /// The indirect calls that a guard has left.
    guarded: FxHashSet<Value>,
    splicer: Splicer,
}

impl HotInliner {
    pub fn new(unit: &Unit, guards: bool, stays_in_batch: bool) -> Self {
        let caller =
            Caller { size: unit.func.ops.len(), room: unit.room, fates: Default::default() };
        let (pending, guarded, splicer) = Default::default();
        Self { caller, guards, stays_in_batch, pending, guarded, splicer }
    }

    pub fn run(
        &mut self,
        func: &mut Func,
        graph: &mut Graph,
        callees: Callees,
        mut watcher: Option<&mut Watcher>,
    ) -> bool {
        if func.attrs.barriers == Barriers::Forbidden {
            return false;
        }
        // The entry of a function that defers has to stay one block.
        for &block in &graph.order(func).order()[usize::from(func.recovery_block().is_some())..] {
            func.values(block).for_each(|value| self.consider(func, value));
        }
        let size = func.ops.len();
        while let Some((weight, Reverse(call))) = self.pending.pop() {
            match target(func, call) {
                Some(known) => self.direct(func, callees, (call, weight), known, &mut watcher),
                None => self.indirect(func, callees, call, &mut watcher),
            }
        }
        graph.changed();
        func.ops.len() > size
    }

    fn consider(&mut self, func: &Func, call: Value) {
        let (Op::Call(signature, _) | Op::CallClosure(signature, _)) = func.ops[call] else {
            return;
        };
        let (pos, block) = (func.positions[call], &func.blocks[func.before(call).block]);
        if signature.leaks.is_some() || block.cold || block.terminator == Terminator::Unreachable {
            return;
        }
        let weight = match target(func, call) {
            Some((callee, ..)) => call_weight(func, pos, callee),
            None if !self.guards || self.guarded.contains(&call) => return,
            None => likely_callees(func, call).first().map_or(0, |it| it.1),
        };
        self.pending.push((weight.min(context_weight(func, pos)), Reverse(call)));
    }

    fn direct(
        &mut self,
        func: &mut Func,
        callees: Callees,
        (call, weight): (Value, u32),
        (callee, signature, captured): (Sym, Signature, List),
        watcher: &mut Option<&mut Watcher>,
    ) {
        let Some(facts) = callees.called_as(callee, signature) else { return };
        let Some(body) = self.body(callees, callee, &facts) else { return };
        if body.captures.len() != captured.len() {
            return;
        }
        let verdict = self.verdict(func, call, weight, body, &facts);
        watcher.iter_mut().for_each(|it| it.followed_profile(func, call, callee, weight, verdict));
        if let Verdict::Taken { .. } = verdict {
            self.splice(func, call, body, &facts, captured);
        }
    }

    /// Tests for each likely callee that can be inlined. To call one directly would gain too little.
    fn indirect(
        &mut self,
        func: &mut Func,
        callees: Callees,
        mut call: Value,
        watcher: &mut Option<&mut Watcher>,
    ) {
        let (Op::Call(signature, _) | Op::CallClosure(signature, _)) = func.ops[call] else {
            return;
        };
        let (pos, is_method) = (func.positions[call], matches!(func.ops[call], Op::Call(..)));
        let mut likely = likely_callees(func, call);
        // The line may have other calls.
        likely.retain(|it| {
            callees.get(it.0).is_none() || callees.called_as(it.0, signature).is_some()
        });
        let all: u32 = likely.iter().map(|it| it.1).sum();
        let mut left = all;
        for &(callee, share) in likely.iter().take(MOST_GUARDS).filter(|it| it.1 * SHARE >= all) {
            let Some(facts) = callees.called_as(callee, signature) else { continue };
            let body = self.body(callees, callee, &facts);
            let body = body.filter(|body| !is_method || body.captures.is_empty());
            let weight = share.min(context_weight(func, pos));
            let verdict = body.map_or(facts.inline_cost.refusal(), |body| {
                self.verdict(func, call, weight, body, &facts)
            });
            watcher.iter_mut().for_each(|it| it.guarded(func, call, callee, share, verdict));
            if let (Verdict::Taken { .. }, Some(body)) = (verdict, body) {
                let guarded = guard(func, call, callee, &body.captures);
                self.splice(func, guarded.direct, body, &facts, guarded.captured);
                (call, left) = (guarded.indirect, left - share);
            }
        }
        self.guarded.insert(call);
        if left == 0 && func.samples_at(pos).is_some_and(|it| all >= CONVINCING * it.grain) {
            let block = func.before(call).block;
            func.blocks[block].cold = true;
        }
    }

    /// The body of `callee`, if a profile may have it inlined.
    fn body<'f>(&self, callees: Callees, callee: Sym, facts: &'f Facts) -> Option<&'f Func> {
        // The body of a specialized copy still has the stand-in for its closure.
        let is_barred = matches!(callee.derivation(), Some(Derived::Specialized | Derived::Cold))
            || self.stays_in_batch && !callees.index.contains_key(&callee);
        facts.body.as_ref().filter(|body| !is_barred && !body.attrs.no_split)
    }

    fn verdict(
        &self,
        func: &Func,
        call: Value,
        weight: u32,
        body: &Func,
        facts: &Facts,
    ) -> Verdict {
        let size = self.caller.size;
        // Calls without samples may take only the first half of the room.
        let growth = (GROWTH + size / 2) >> u32::from(weight == 0);
        if func.ops.len() + body.ops.len() > size + growth {
            return Verdict::CallerIsFull;
        }
        let site = Site { call, in_loop: false, fates: Default::default() };
        site.verdict_within(limit(weight, body), func, &self.caller, body, facts.inline_cost)
    }

    fn splice(&mut self, func: &mut Func, call: Value, body: &Func, facts: &Facts, captured: List) {
        let (pos, objects) = (func.positions[call], func.allocs.len());
        let calls = SmallVec::<[_; 8]>::from_slice(self.splicer.splice(func, call, body, captured));
        // By now it is not known what the stock compiler does with the results.
        for alloc in &mut func.allocs.as_mut_vec()[objects..] {
            alloc.fate = if alloc.fate.is_returned() { Fate::Heap } else { alloc.fate };
        }
        self.caller.room -= facts.inline_cost.extra_frame;
        for call in calls {
            match target(func, call) {
                _ if fix_size(func, call, Fate::Heap).is_some() => {}
                Some((code, ..)) if Some(code) == facts.inline_cost.extracted => {
                    func.positions[call] = pos
                }
                _ => self.consider(func, call),
            }
        }
    }
}

/// What the indirect calls on the line of `call` were seen to run, with the weights, the heaviest first.
fn likely_callees(func: &Func, call: Value) -> SmallVec<[(Sym, u32); 4]> {
    let pos = func.positions[call];
    let calls = func.samples_at(pos).into_iter().flat_map(|it| it.get().calls_on(pos.line));
    let calls = calls.filter(|it| it.is_indirect).map(|it| (it.callee, it.weight));
    let mut likely: SmallVec<[_; 4]> = calls.collect();
    likely.sort_by_key(|it| Reverse(it.1));
    likely
}
