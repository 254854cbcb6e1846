//! Removes what other passes leave behind: copies, trivial phis, unused instructions, and blocks that
//! are unreachable, empty or only continue another.
//!
//! Unreachable blocks stay in the function without edges until it is renumbered. Linear.

use gannet_base::Arena;
use gannet_ssa::{Block, Func, Op, Terminator, Value};

use crate::graph::Graph;

/// One trivial phi can make an earlier one trivial, once for each level of loops.
const PHI_SWEEPS: usize = 4;

#[derive(Default)]
pub struct Cleaner {
    live: Arena<Value, bool>,
    pending: Vec<Value>,
}

impl Cleaner {
    pub fn run(&mut self, func: &mut Func, graph: &mut Graph) {
        for _ in 0..3 {
            let order = graph.order(func);
            for block in func.blocks.ids().filter(|&block| !order.is_reachable(block)) {
                func.remove_successors(block);
            }
            let order = order.order();
            for _ in 0..PHI_SWEEPS {
                if !order
                    .iter()
                    .fold(false, |changed, &block| remove_trivial_phis(func, block) | changed)
                {
                    break;
                }
            }
            self.remove_unused(func, order);
            let mut tidied = Tidied::default();
            order.iter().rev().for_each(|&block| tidied.bypass(func, block));
            order.iter().for_each(|&block| tidied.absorb_successors(func, block));
            if tidied.changed {
                graph.changed();
            }
            if !tidied.left_garbage {
                return;
            }
        }
        func.remove_copies();
    }

    /// Also rewrites every use of a `Copy`.
    pub fn remove_unused(&mut self, func: &mut Func, order: &[Block]) {
        self.live.reset(func.ops.len(), false);
        // Backward, so that most instructions are known to be live by the time they are reached.
        for &block in order.iter().rev() {
            func.resolve_terminator(block);
            func.terminator_operands(block).iter().for_each(|&operand| self.live[operand] = true);
        }
        let mut passed = std::mem::take(&mut self.pending);
        for &block in order.iter().rev() {
            let mut previous = func.last(block);
            while let Some(value) = previous {
                previous = func.previous(value);
                if self.live[value] || func.ops[value].has_effect() {
                    self.keep(func, value);
                } else {
                    passed.push(value);
                }
            }
        }
        self.revive(func, &mut passed);
        self.pending = passed;
    }

    fn keep(&mut self, func: &mut Func, value: Value) {
        func.resolve_operands(value);
        func.for_each_operand(value, |operand| self.live[operand] = true);
        self.live[value] = true;
    }

    /// Removes those of `passed` that no phi of a loop has turned out to need.
    fn revive(&mut self, func: &mut Func, passed: &mut Vec<Value>) {
        let mut needed: Vec<Value> =
            passed.iter().copied().filter(|&value| self.live[value]).collect();
        while let Some(value) = needed.pop() {
            func.resolve_operands(value);
            func.for_each_operand(value, |operand| {
                if !std::mem::replace(&mut self.live[operand], true) {
                    needed.push(operand);
                }
            });
        }
        passed.drain(..).filter(|&value| !self.live[value]).for_each(|value| func.remove(value));
    }
}

/// Replaces each phi of `block` that has only one value besides itself.
pub fn remove_trivial_phis(func: &mut Func, block: Block) -> bool {
    let (mut next, mut changed) = (func.first(block), false);
    while let Some(phi) = next
        && let Op::Phi(list) = func.ops[phi]
    {
        next = func.next(phi);
        func.resolve_operands(phi);
        let mut others = func.list(list).iter().filter(|&&value| value != phi);
        if let Some(&only) = others.next().filter(|&only| others.all(|other| other == only)) {
            func.replace(phi, only);
            changed = true;
        }
    }
    changed
}

#[derive(Default)]
struct Tidied {
    changed: bool,
    /// A condition may have lost its last use, or a phi all but one value.
    left_garbage: bool,
}

impl Tidied {
    /// Sends the edges of `block` past empty blocks, and drops a branch whose two ways are the same.
    fn bypass(&mut self, func: &mut Func, block: Block) {
        if func.blocks[block].terminator == Terminator::Recover {
            return;
        }
        if let Terminator::Branch(_) = func.blocks[block].terminator
            && let (Some(first), Some(second)) = (arrival(func, block, 0), arrival(func, block, 1))
            && first.block == second.block
            && func.phis(first.block).all(|(_, list)| {
                func.list(list)[first.index as usize] == func.list(list)[second.index as usize]
            })
        {
            func.keep_successor(block, 0);
            (self.changed, self.left_garbage) = (true, true);
        }
        for index in 0..func.blocks[block].succs.len() {
            let empty = func.successor(block, index);
            if !is_empty_jump(func, empty) {
                continue;
            }
            let target = func.successor(empty, 0);
            // With phis, or as the only mark of a cold path, the block would just be needed again.
            if target != empty
                && func.phis(target).next().is_none()
                && (!func.blocks[empty].cold || func.blocks[target].cold)
            {
                func.redirect_edge(block, index, target);
                if func.blocks[empty].preds.is_empty() {
                    func.remove_successors(empty);
                }
                self.changed = true;
            }
        }
    }

    fn absorb_successors(&mut self, func: &mut Func, block: Block) {
        while func.blocks[block].terminator == Terminator::Jump {
            let next = func.successor(block, 0);
            if next == block || func.blocks[next].preds.len() != 1 {
                return;
            }
            self.left_garbage |= remove_trivial_phis(func, next);
            func.remove_successors(block);
            func.move_instructions(func.first(next), block);
            func.move_terminator(next, block);
            func.blocks[block].cold |= func.blocks[next].cold && block != Func::ENTRY;
            self.changed = true;
        }
    }
}

fn is_empty_jump(func: &Func, block: Block) -> bool {
    func.first(block).is_none() && func.blocks[block].terminator == Terminator::Jump
}

/// Where a successor edge ends up, after at most one empty block.
fn arrival(func: &Func, block: Block, index: usize) -> Option<gannet_ssa::Edge> {
    let edge = *func.blocks[block].succs.get(index)?;
    Some(if is_empty_jump(func, edge.block) { func.blocks[edge.block].succs[0] } else { edge })
}
