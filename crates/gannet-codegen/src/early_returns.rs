//! Gives a short path without calls a return of its own, where it would join one that has calls only in
//! order to return. It can then [do without a frame](crate::framing). Linear.

use gannet_ssa::{Block, Func, Op, Terminator, Value};
use smallvec::SmallVec;

/// The most blocks of a short path, and the most ways into a return that are looked at.
const MOST_BLOCKS: usize = 8;
const MOST_WAYS: usize = 4;

/// Needs a function without critical edges.
pub fn return_early(func: &mut Func) {
    for block in func.blocks.ids() {
        let data = &func.blocks[block];
        let Terminator::Return(results) = data.terminator else { continue };
        if !(2..=MOST_WAYS).contains(&data.preds.len())
            || func.signature.results.iter().any(|part| part.is_memory())
            || func.values(block).any(|value| !matches!(func.ops[value], Op::Phi(_)))
        {
            continue;
        }
        let ways = data.preds.iter().map(|edge| edge.block);
        let (short, others): (SmallVec<[_; MOST_WAYS]>, _) =
            ways.partition(|&it| is_short(func, it));
        if !others.iter().any(|&way| has_call(func, way)) {
            continue;
        }
        for way in short {
            let index = func.blocks[way].succs[0].index as usize;
            let on_way = |&result: &Value| match func.ops[result] {
                Op::Phi(list) if func.block_of(result) == Some(block) => func.list(list)[index],
                _ => result,
            };
            let values: SmallVec<[_; 8]> = func.list(results).iter().map(on_way).collect();
            func.remove_successors(way);
            func.blocks[way].terminator = Terminator::Return(func.new_list(&values));
            func.blocks[way].pos = func.blocks[block].pos;
        }
    }
}

fn has_call(func: &Func, block: Block) -> bool {
    func.values(block).any(|value| func.ops[value].is_call())
}

/// Whether only one path leads from the entry to the jump that ends `block`, and that is short and hot.
fn is_short(func: &Func, block: Block) -> bool {
    if func.blocks[block].terminator != Terminator::Jump || func.recovery_block().is_some() {
        return false;
    }
    let only_predecessor = |&block: &Block| match func.blocks[block].preds[..] {
        [edge] => Some(edge.block),
        _ => None,
    };
    let path = std::iter::successors(Some(block), only_predecessor).take(MOST_BLOCKS);
    let is_plain = |block| !func.blocks[block].cold && !has_call(func, block);
    path.clone().last() == Some(Func::ENTRY) && path.into_iter().all(is_plain)
}
