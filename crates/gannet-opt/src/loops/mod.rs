//! Passes over loops.

mod carry;
mod hoist;
mod peel;

use gannet_base::Arena;
use gannet_ssa::{BinOp, Block, Dominators, Func, LoopId, Loops, Op, Terminator, Value};

pub use carry::carry_locations;
pub use hoist::{hoist_invariants, repeat_comparisons};
pub use peel::{UNROLLED_TURNS, peel_loops, unroll_once};

/// An innermost loop with one edge into it.
pub struct Body {
    pub id: LoopId,
    /// In reverse postorder, so the header is first.
    pub blocks: Vec<Block>,
    /// The index of the edge from outside among the header's predecessors.
    pub entry: usize,
}

/// The innermost loops that are not cold, and call nothing except on cold paths.
fn tight_loops(func: &Func, order: &Dominators, loops: &Loops) -> Vec<Body> {
    let mut members = Arena::filled(loops.loops.len(), Vec::new());
    for &block in order.order() {
        loops.loop_of(block).into_iter().for_each(|id| members[id].push(block));
    }
    let body = |id: LoopId| {
        let blocks: Vec<Block> = std::mem::take(&mut members[id]);
        let header = &func.blocks[blocks[0]];
        let mut entries =
            (0..header.preds.len()).filter(|&index| !loops.contains(id, header.preds[index].block));
        let entry = entries.next().filter(|_| entries.next().is_none())?;
        let mut hot = blocks
            .iter()
            .filter(|&&block| !func.blocks[block].cold)
            .flat_map(|&block| func.values(block));
        let is_tight = !header.cold
            && !hot.any(|value| func.ops[value].is_call() || func.ops[value].alloc().is_some());
        is_tight.then_some(Body { id, blocks, entry })
    };
    loops
        .loops
        .ids()
        .filter(|&id| loops.loops[id].is_innermost && !loops.irreducible)
        .filter_map(body)
        .collect()
}

/// Whether the loop at `header` tests one of its own variables at its top or bottom, and so does
/// more than wait for memory to change.
pub fn makes_progress(func: &Func, header: Block) -> bool {
    let is_variable = |value: Value| {
        let value = match func.ops[func.resolve(value)] {
            Op::Binary(BinOp::Add, inner, _) => func.resolve(inner),
            _ => func.resolve(value),
        };
        matches!(func.ops[value], Op::Phi(_)) && func.block_of(value) == Some(header)
    };
    let ends = func.blocks[header].preds.iter().take(4).map(|edge| edge.block);
    ends.chain([header]).any(|block| match func.blocks[block].terminator {
        Terminator::Branch(test) => {
            matches!(func.ops[func.resolve(test)], Op::Compare(_, x, y) if is_variable(x) || is_variable(y))
        }
        _ => false,
    })
}
