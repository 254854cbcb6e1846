//! Checks the directives that forbid write barriers, over the direct calls within a batch.

use gannet_base::Sym;
use gannet_ssa::{AllocKind, Barriers, Block, Func, Op, Pos};
use gannet_target::{Stub, SymName};
use rustc_hash::FxHashMap;

use crate::unit::Unit;

/// Records the func values that are passed to `runtime.systemstack`, while they can be recognized.
pub fn note_system_stack_calls(unit: &mut Unit, order: &[Block]) {
    let func = &unit.func;
    for value in order.iter().flat_map(|&block| func.values(block)) {
        let Op::Call(_, list) = func.ops[value] else { continue };
        if !func.callee(list).is_some_and(|callee| Stub::OnSystemStack.is(callee)) {
            continue;
        }
        let code = match func.list(list).get(1).map(|&argument| func.ops[argument]) {
            Some(Op::SymAddr(func_value, 0)) => func_value.func_of_value(),
            Some(Op::Closure(alloc, _)) => match func.allocs[alloc].kind {
                AllocKind::Closure(code) => Some(code),
                _ => None,
            },
            _ => None,
        };
        unit.on_system_stack.extend(code);
    }
}

/// Adds an error to each function that has a write barrier where a directive forbids one.
pub fn check_barrier_directives(units: &mut [Unit], index: &FxHashMap<Sym, usize>) {
    let directive = |unit: &Unit| unit.func.attrs.barriers;
    // Each function that the prohibition reaches, and the one that it came through.
    let mut reached: Vec<usize> = (0..units.len())
        .filter(|&i| directive(&units[i]) == Barriers::ForbiddenInCallees)
        .collect();
    let mut callers: FxHashMap<usize, Option<usize>> =
        reached.iter().map(|&root| (root, None)).collect();
    let mut done = 0;
    while let Some(&caller) = reached.get(done) {
        for &callee in callees(&units[caller]).filter_map(|callee| index.get(&callee)) {
            if directive(&units[callee]) != Barriers::AllowedAgain && !callers.contains_key(&callee)
            {
                callers.insert(callee, Some(caller));
                reached.push(callee);
            }
        }
        done += 1;
    }
    for at in 0..units.len() {
        let Unit { func, barriers, .. } = &units[at];
        // What an inlined callee does is not the caller's own doing, nor is another package checked.
        let inlined =
            |pos: Pos| func.sources[usize::from(pos.source)].frame.map(|id| func.frames[id].callee);
        let is_forbidden = |pos: Pos| match inlined(pos) {
            None => func.attrs.barriers == Barriers::Forbidden || callers.contains_key(&at),
            Some(callee) => callers.contains_key(&at) && index.contains_key(&callee),
        };
        let Some(&pos) = barriers.iter().find(|&&pos| is_forbidden(pos)) else { continue };
        let chain = std::iter::successors(Some(at), |member| *callers.get(member)?);
        let names: Vec<_> = chain.map(|member| units[member].func.sym.to_string()).collect();
        let error = (
            func.location(pos),
            format!("a directive forbids this write barrier in {}", names.join(", called by ")),
        );
        units[at].errors.push(error);
    }
}

fn callees(unit: &Unit) -> impl Iterator<Item = Sym> {
    let func: &Func = &unit.func;
    let direct = func.blocks.ids().flat_map(|block| func.values(block)).filter_map(|value| {
        match func.ops[value] {
            Op::Call(_, list) => func.callee(list),
            _ => None,
        }
    });
    direct.chain(unit.on_system_stack.iter().copied())
}
