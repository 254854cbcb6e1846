//! Moves arithmetic that is the same on every turn out of loops that call nothing.
//!
//! Around a call the result would be kept in memory, which is no cheaper than computing it again.
//!
//! A comparison of a loop that is also tested after the loop is made again there.

use gannet_ssa::{Func, Op, Terminator, Ty};

use super::tight_loops;
use crate::graph::Graph;
use crate::scalar::can_speculate;

/// Each hoisted value may occupy a register for the whole loop.
const MAX_HOISTED: usize = 8;

/// Without this the loop would have to turn the flags into a value on every turn.
pub fn repeat_comparisons(func: &mut Func, graph: &mut Graph) -> bool {
    let ((order, loops), mut changed) = (graph.loops(func), false);
    for &block in order.order() {
        if let Terminator::Branch(test) = func.blocks[block].terminator
            && let op @ Op::Compare(_, left, _) = func.ops[test]
            && func.types[left].is_integer()
            && let Some(id) = func.block_of(test).and_then(|home| loops.loop_of(home))
            && !loops.contains(id, block)
        {
            let again = func.insert(func.end_of(block), op, Ty::I8);
            (func.blocks[block].terminator, changed) = (Terminator::Branch(again), true);
        }
    }
    changed
}

pub fn hoist_invariants(func: &mut Func, graph: &mut Graph) -> bool {
    let (tree, loops) = graph.loops(func);
    let (known_blocks, mut changed) = (func.blocks.len(), false);
    for body in tight_loops(func, tree, loops) {
        let (header, mut hoisted) = (body.blocks[0], 0);
        let is_inside = |block: gannet_ssa::Block| {
            block.index() < known_blocks && loops.loop_of(block) == Some(body.id)
        };
        for &block in &body.blocks {
            let mut next = func.first(block).filter(|_| !func.blocks[block].cold);
            while let Some(value) = next.filter(|_| hoisted < MAX_HOISTED) {
                next = func.next(value);
                // A comparison is redone at its use anyway, and a pointer may be invalid out there.
                let op = func.ops[value];
                let mut moves = can_speculate(func, op)
                    && !matches!(op, Op::Compare(..))
                    && func.types[value] != Ty::Ptr;
                func.for_each_operand(value, |operand| {
                    moves &= !func.block_of(operand).is_some_and(is_inside)
                });
                if moves {
                    let entry = func.blocks[header].preds[body.entry];
                    let outside = match func.blocks[entry.block].terminator {
                        Terminator::Jump => entry.block,
                        _ => func.split_edge(entry.block, entry.index as usize),
                    };
                    func.move_to(value, outside, None);
                    func.description.hoisted.push(value);
                    (hoisted, changed) = (hoisted + 1, true);
                }
            }
        }
    }
    if func.blocks.len() > known_blocks {
        graph.changed();
    }
    changed
}
