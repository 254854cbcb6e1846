//! Replaces calls by the bodies of their callees.
//!
//! Calls are taken in program order, and those in an inlined body straight after it, so a func value
//! that one call returns is known when a later one uses it. The growth of a function is bounded in
//! proportion to its own size.

mod extract;
mod policy;
mod splice;
mod usual;
mod verdict;

use gannet_base::{IndexSet, Sym};
use gannet_ssa::{AllocKind, Fate, Func, List, Op, Signature, Value};
use gannet_target::SymName;

pub use extract::wrap_in_frame;
pub use policy::{Caller, InlineCost, Origin, Site, called_param, offer};
pub use splice::Splicer;
pub use usual::{has_usual_methods, inline_usual_methods};
pub use verdict::Verdict;

use crate::arrays::fix_size;
use crate::escape::ResultFates;
use crate::facts::Callees;
use crate::graph::Graph;
use crate::remarks::Watcher;

/// The code that `call` runs, if that is known, and the values that its closure has captured.
pub fn target(func: &Func, call: Value) -> Option<(Sym, Signature, List)> {
    let (Op::Call(signature, list) | Op::CallClosure(signature, list)) = func.ops[call] else {
        return None;
    };
    let is_direct = matches!(func.ops[call], Op::Call(..));
    let (code, captured) = match func.ops[func.resolve(func.list(list)[0])] {
        Op::SymAddr(code, 0) if is_direct => (code, List::default()),
        Op::SymAddr(value, 0) => (value.func_of_value()?, List::default()),
        Op::Closure(alloc, captured) => match func.allocs[alloc].kind {
            AllocKind::Closure(code) => (code, captured),
            _ => return None,
        },
        _ => return None,
    };
    Some((code, signature, captured))
}

#[derive(Default)]
pub struct Inliner {
    /// The calls still to consider, the next one last.
    pending: Vec<Site>,
    splicer: splice::Splicer,
}

impl Inliner {
    pub fn run(
        &mut self,
        func: &mut Func,
        graph: &mut Graph,
        callees: Callees,
        caller: &mut Caller,
        mut watcher: Option<&mut Watcher>,
    ) -> bool {
        self.find_calls(func, graph, &caller.fates);
        let (mut changed, marks) = (false, func.marks.len());
        while let Some(site) = self.pending.pop() {
            let Some((code, signature, captured)) = target(func, site.call) else { continue };
            let facts = callees.called_as(code, signature);
            let body = facts.as_ref().and_then(|facts| facts.body.as_ref());
            let body = body.filter(|body| body.captures.len() == captured.len());
            let verdict = match (&facts, body) {
                (Some(facts), Some(body)) => site.verdict(func, caller, body, facts.inline_cost),
                (Some(facts), None) => facts.inline_cost.refusal(),
                (None, _) if callees.index.contains_key(&code) => Verdict::Recursive,
                (None, _) => Verdict::NoBody,
            };
            if let Some(watcher) = watcher.as_deref_mut() {
                watcher.inlined(func, site.call, code, verdict);
            }
            if let (Verdict::Taken { .. }, Some(facts), Some(body)) = (verdict, &facts, body) {
                let (pos, objects) = (func.positions[site.call], func.allocs.len());
                let calls = self.splicer.splice(func, site.call, body, captured);
                for alloc in &mut func.allocs.as_mut_vec()[objects..] {
                    alloc.fate = site.fates.settle(alloc.fate);
                }
                caller.room -= facts.inline_cost.extra_frame;
                let fate = if facts.stock.size.is_some() { site.fates.first() } else { Fate::Heap };
                for &call in calls.iter().rev() {
                    if fix_size(func, call, fate).is_some() {
                        continue;
                    }
                    match target(func, call) {
                        Some((code, ..)) if Some(code) == facts.inline_cost.extracted => {
                            func.positions[call] = pos
                        }
                        _ => self.pending.push(Site { call, ..site }),
                    }
                }
                changed = true;
            }
        }
        if func.marks.len() > marks {
            func.marks = func.marks.drain(..).collect::<IndexSet<_>>().into_iter().collect();
        }
        if changed {
            graph.changed();
        }
        changed
    }

    fn find_calls(&mut self, func: &Func, graph: &mut Graph, fates: &ResultFates) {
        let is_candidate = |op: Op| match op {
            Op::Call(signature, _) | Op::CallClosure(signature, _) => signature.leaks.is_none(),
            _ => false,
        };
        if !func.ops.as_slice().iter().any(|&op| is_candidate(op)) {
            return;
        }
        let (dominators, loops) = graph.loops(func);
        // The entry of a function that defers has to stay one block.
        let skipped = usize::from(func.recovery_block().is_some());
        for &block in dominators.order()[skipped..].iter().rev() {
            let calls = func.values_backward(block).filter(|&value| is_candidate(func.ops[value]));
            let in_loop = loops.depth(block) > 0;
            self.pending.extend(calls.map(|call| Site { call, in_loop, fates: fates.of(call) }));
        }
    }
}
