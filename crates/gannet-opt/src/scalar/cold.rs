//! Finds the blocks that rarely run. Linear.

use gannet_ssa::{Block, Dominators, Func, Op, Terminator};
use gannet_target::fast_paths::is_detour;

use crate::graph::Graph;

/// Before inlining: marks the runtime's detours, and all that only cold blocks lead to.
pub fn spread_cold_blocks(func: &mut Func, graph: &mut Graph) {
    if !func.attrs.in_runtime && !func.blocks.as_slice().iter().any(|data| data.cold) {
        return;
    }
    let order = graph.order(func);
    for &block in &order.order()[1..] {
        func.blocks[block].cold |= func.attrs.in_runtime && takes_detour(func, block)
            || follows_cold_blocks(func, order, block);
    }
}

fn takes_detour(func: &Func, block: Block) -> bool {
    func.values(block).any(|value| match func.ops[value] {
        Op::Call(_, list) => func.callee(list).is_some_and(is_detour),
        _ => false,
    })
}

fn follows_cold_blocks(func: &Func, order: &Dominators, block: Block) -> bool {
    let mut preds = func.blocks[block].preds.iter().map(|edge| edge.block);
    preds.all(|pred| func.blocks[pred].cold || order.rank(pred) >= order.rank(block))
}

/// Marks the blocks that lead only to cold ones, or to a panic. They are numbered in reverse postorder.
pub fn mark_cold_blocks(func: &mut Func) {
    for block in func.blocks.ids().skip(1).rev() {
        let data = &func.blocks[block];
        let returns = matches!(data.terminator, Terminator::Return(_));
        let doomed = !returns && data.succs.iter().all(|edge| func.blocks[edge.block].cold);
        func.blocks[block].cold |= doomed;
    }
}
