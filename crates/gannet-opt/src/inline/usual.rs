//! Tests an interface for the types that it usually holds, and inlines their short methods.
//!
//! This comes after a function's facts are made. So the body that callers inline keeps its plain call,
//! which they may find to be direct.

use gannet_base::Sym;
use gannet_ssa::{Cond, Fate, Func, List, Op, Ty, Value};
use smallvec::SmallVec;

use super::splice::Splicer;
use super::{Caller, Site, Verdict};
use crate::facts::Callees;
use crate::graph::Graph;
use crate::guided::{Guarded, fork};
use crate::remarks::Watcher;

/// The itab that `call` reads its code from, the offset there, and the table of usual itabs.
fn method_call(func: &Func, call: Value) -> Option<(Value, i32, Sym)> {
    let Op::Call(signature, list) = func.ops[call] else { return None };
    let table = signature.usual_itabs?;
    let Op::Load { addr, offset, .. } = func.ops[func.list(list)[0]] else { return None };
    Some((addr, offset, table))
}

/// Whether [`inline_usual_methods`] has anything to look at.
pub fn has_usual_methods(func: &Func, callees: Callees) -> bool {
    let calls = func.ops.ids().filter(|&call| func.ops[call].is_call());
    let mut calls = calls.filter(|&call| func.block_of(call).is_some());
    calls.any(|call| {
        method_call(func, call).is_some_and(|it| callees.program.address_in(it.2, 0).is_some())
    })
}

pub fn inline_usual_methods(
    func: &mut Func,
    graph: &mut Graph,
    callees: Callees,
    room: u64,
    mut watcher: Option<&mut Watcher>,
) -> bool {
    let (tree, loops) = graph.loops(func);
    let mut sites = Vec::new();
    // The entry of a function that defers has to stay one block.
    for &block in &tree.order()[usize::from(func.recovery_block().is_some())..] {
        let is_hot = !func.blocks[block].cold;
        let calls = func.values(block).filter(|&it| is_hot && method_call(func, it).is_some());
        let in_loop = loops.depth(block) > 0;
        sites.extend(calls.map(|call| Site { call, in_loop, fates: Default::default() }));
    }
    let mut caller = Caller { size: func.ops.len(), room, fates: Default::default() };
    let (mut splicer, mut changed) = (Splicer::default(), false);
    // Backward, so that splitting a long block at each of its calls takes linear time.
    for mut site in sites.into_iter().rev() {
        func.resolve_operands(site.call);
        let Some((itab, offset, table)) = method_call(func, site.call) else { continue };
        let Op::Call(signature, _) = func.ops[site.call] else { unreachable!("it is a call") };
        let usual = (0..).map_while(|index| callees.program.address_in(table, 8 * index));
        let usual: SmallVec<[Sym; 2]> = usual.collect();
        let mut taken = 0;
        for &expected in &usual {
            let method = callees.program.address_in(expected, offset.into());
            let Some(facts) = method.and_then(|it| callees.called_as(it, signature)) else {
                continue;
            };
            let Some(body) = &facts.body else { continue };
            let verdict = site.verdict_if_guarded(func, &caller, body, facts.inline_cost);
            let Verdict::Taken { .. } = verdict else { continue };
            watcher.iter_mut().for_each(|it| it.usual_method(func, site.call, body.sym, verdict));
            let at = func.before(site.call);
            let expected = func.intern(Op::SymAddr(expected, 0), Ty::I64);
            let test = func.insert(at, Op::Compare(Cond::Eq, itab, expected), Ty::I8);
            let Guarded { direct, indirect, .. } = fork(func, site.call, test, body.sym, &[]);
            let objects = func.allocs.len();
            for call in splicer.splice(func, direct, body, List::default()).to_vec() {
                if super::target(func, call).map(|it| it.0) == facts.inline_cost.extracted
                    && facts.inline_cost.extracted.is_some()
                {
                    func.positions[call] = at.pos;
                }
            }
            for alloc in &mut func.allocs.as_mut_vec()[objects..] {
                alloc.fate = if alloc.fate.is_returned() { Fate::Heap } else { alloc.fate };
            }
            caller.room -= facts.inline_cost.extra_frame;
            (site.call, taken, changed) = (indirect, taken + 1, true);
        }
        if taken > 0 {
            // Only the other types need the address of the code.
            let (at, load) = (func.before(site.call), func.operands(site.call)[0]);
            let code = func.insert(at, func.ops[load], Ty::I64);
            func.map_operands(site.call, |operand| if operand == load { code } else { operand });
            func.blocks[at.block].cold = taken == usual.len();
        }
    }
    if changed {
        graph.changed();
    }
    changed
}
