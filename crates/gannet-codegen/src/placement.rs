//! Decides the order of the blocks in the machine code.
//!
//! It is the allocator's order, without the blocks that only jump, and with each loop turned so
//! that it ends in a conditional branch. A trip then takes one branch instead of two.

use gannet_base::Arena;
use gannet_ssa::{Block, Func, LoopId, Terminator};

use crate::code::Code;
use crate::moves::Moves;
use crate::order::Order;

/// The blocks that are emitted.
#[derive(Default)]
pub struct Placement {
    /// The blocks in order, each with the number of blocks in the innermost loop that starts there.
    pub sequence: Vec<(Block, u32)>,
    /// Where a jump to each block really goes.
    pub targets: Arena<Block, Block>,
}

impl Placement {
    pub fn compute(&mut self, func: &Func, order: &Order, code: &Code, moves: &Moves) {
        self.skip_empty_blocks(func, code, moves);
        self.sequence.clear();
        self.sequence.extend(func.blocks.ids().map(|block| (block, 0)));
        for id in order.spans.ids() {
            self.turn_loop(func, order, id);
        }
        self.sequence.retain(|&(block, _)| self.targets[block] == block);
    }

    fn skip_empty_blocks(&mut self, func: &Func, code: &Code, moves: &Moves) {
        let targets = self.targets.as_mut_vec();
        targets.clear();
        targets.extend(func.blocks.ids());
        for (block, data) in func.blocks.iter().skip(1).rev() {
            let length = code.range(block).len() - usize::from(!code.phis(block).is_empty());
            if data.terminator == Terminator::Jump && length == 1 && moves.of(block).is_empty() {
                // An empty endless loop ends up pointing at itself, and stays.
                self.targets[block] = self.follow(data.succs[0].block);
            }
        }
        for block in func.blocks.ids() {
            self.targets[block] = self.follow(block);
        }
    }

    fn follow(&self, mut block: Block) -> Block {
        while self.targets[block] != block {
            block = self.targets[block];
        }
        block
    }

    fn turn_loop(&mut self, func: &Func, order: &Order, id: LoopId) {
        let span = order.spans[id];
        let (start, end) = (span.start as usize, span.end as usize);
        let targets = &self.targets;
        let is_kept = |&(block, _): &(Block, u32)| targets[block] == block;
        let follower = (end < func.blocks.len()).then(|| targets[Block::new(end)]);
        let body = &mut self.sequence[start..end];
        let Some(last) = body.iter().rposition(is_kept) else { return };
        let exit_merit = |block: Block| {
            let succs = func.blocks[block].succs.iter().map(|edge| edge.block);
            let mut exits = succs.filter(|&to| to.index() >= end && !func.blocks[to].cold);
            let is_branch = matches!(func.blocks[block].terminator, Terminator::Branch(_));
            let exit = exits.next().filter(|_| is_branch && order.loop_of[block] == Some(id))?;
            Some((order.frequency[block] as u64, Some(targets[exit]) == follower))
        };
        if func.blocks[body[last].0].terminator == Terminator::Jump {
            let merits = body.iter().enumerate();
            let best = merits.filter_map(|(index, it)| Some((exit_merit(it.0)?, index))).max();
            if let Some((_, bottom)) = best {
                body.rotate_left(bottom + 1);
            }
        }
        if span.is_innermost
            && let Some(top) = body.iter().position(is_kept)
        {
            body[top].1 = body.iter().filter(|it| is_kept(it)).count() as u32;
        }
    }
}
