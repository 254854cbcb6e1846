//! Decides the order of the blocks in the machine code.
//!
//! It is the allocator's order, without the blocks that only jump, and with each loop turned so
//! that it ends in a conditional branch. A trip then takes one branch instead of two.

use gannet_base::Arena;
use gannet_ssa::{Block, Func, LoopId, Terminator};

use crate::code::{Code, traits};
use crate::framing::Framing;
use crate::machine::Machine;
use crate::moves::{Decisions, Moves};
use crate::order::Order;

/// The most instructions in a repeated block of each kind, counting one for its phis.
const RETURN_SIZE: usize = 3;
const TEST_SIZE: usize = 3;
const DISPATCH_SIZE: usize = 14;
/// The most instructions in a tight loop.
const TIGHT_SIZE: usize = 64;

/// The blocks that are emitted.
#[derive(Default)]
pub struct Placement {
    /// The blocks in order, each with the number of blocks in the tight loop that starts there.
    pub sequence: Vec<(Block, u32)>,
    /// Where a jump to each block really goes.
    pub targets: Arena<Block, Block>,
    /// Which blocks have the frame.
    pub framing: Framing,
    /// The blocks that are repeated in place of a jump to them.
    pub is_repeated: Arena<Block, bool>,
}

impl Placement {
    pub(crate) fn compute<M: Machine>(
        &mut self,
        decisions: Decisions<M>,
        order: &Order,
        moves: &Moves,
        may_postpone_frame: bool,
    ) {
        let Decisions { func, code, .. } = decisions;
        self.framing.compute(decisions, moves, may_postpone_frame);
        self.skip_empty_blocks(func, code, moves);
        self.sequence.clear();
        self.sequence.extend(func.blocks.ids().map(|block| (block, 0)));
        for id in order.spans.ids() {
            self.turn_loop(func, order, code, id);
        }
        self.choose_repeated(func, order, code, moves);
        self.sequence.retain(|&(block, _)| self.targets[block] == block);
    }

    fn skip_empty_blocks<M: Machine>(&mut self, func: &Func, code: &Code<M>, moves: &Moves) {
        let targets = self.targets.as_mut_vec();
        targets.clear();
        targets.extend(func.blocks.ids());
        for (block, data) in func.blocks.iter().skip(1).rev() {
            let length = code.range(block).len() - usize::from(!code.phis(block).is_empty());
            let is_empty = length == 1 && moves.of(block).is_empty();
            if data.terminator == Terminator::Jump && is_empty && !self.framing.opens(func, block) {
                // An empty endless loop ends up pointing at itself, and stays.
                self.targets[block] = self.follow(data.succs[0].block);
            }
        }
        for block in func.blocks.ids() {
            self.targets[block] = self.follow(block);
        }
    }

    /// Picks short returns, the tests of loops, and the dispatch of a loop around a jump table, so
    /// that each case ends in its own indirect jump, which the processor predicts better.
    fn choose_repeated<M: Machine>(
        &mut self,
        func: &Func,
        order: &Order,
        code: &Code<M>,
        moves: &Moves,
    ) {
        let is_within = |block: Block, limit: usize| {
            let range = code.range(block);
            let mut insts = code.insts[range.start as usize..range.end as usize].iter();
            range.len() + moves.of(block).len() <= limit
                && !self.framing.opens(func, block)
                && insts.all(|inst| !inst.is(traits::SAFEPOINT) && !inst.needs_frame())
        };
        let dispatches = |block: Block| {
            matches!(func.blocks[block].terminator, Terminator::Switch(..))
                && order.loop_of[block].is_some()
                && is_within(block, DISPATCH_SIZE)
        };
        let is_repeated = |block: Block| match func.blocks[block].terminator {
            Terminator::Return(_) => is_within(block, RETURN_SIZE),
            Terminator::Branch(_) if order.headed_by(block).is_some() => {
                let mut succs = func.blocks[block].succs.iter();
                let is_dispatch = succs.any(|edge| dispatches(self.targets[edge.block]));
                is_within(block, if is_dispatch { DISPATCH_SIZE } else { TEST_SIZE })
            }
            _ => dispatches(block),
        };
        let list = self.is_repeated.as_mut_vec();
        list.clear();
        list.extend(func.blocks.ids().map(is_repeated));
    }

    fn follow(&self, mut block: Block) -> Block {
        while self.targets[block] != block {
            block = self.targets[block];
        }
        block
    }

    fn turn_loop<M: Machine>(&mut self, func: &Func, order: &Order, code: &Code<M>, id: LoopId) {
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
        // Alignment makes a difference only to a tight loop.
        let insts = &code.insts[code.starts[start] as usize..code.starts[end] as usize];
        if span.is_innermost
            && insts.len() <= TIGHT_SIZE
            && !insts.iter().any(|inst| inst.is(traits::SAFEPOINT))
            && let Some(top) = body.iter().position(is_kept)
        {
            body[top].1 = body.iter().filter(|it| is_kept(it)).count() as u32;
        }
    }
}
