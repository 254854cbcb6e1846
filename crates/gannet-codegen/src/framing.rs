//! Finds the blocks that can run before the frame is set up.
//!
//! A function often returns early, or calls only in order to panic. Blocks that touch no slot and
//! call nothing, and that only such blocks lead to, then run without a frame. It is set up at the
//! start of each block that follows them. The check for room on the stack stays at the entry.

use gannet_base::Arena;
use gannet_ssa::{Block, Func, Terminator};

use crate::code::{Need, Virtual, traits};
use crate::frame::Place;
use crate::machine::Machine;
use crate::moves::{Decisions, Location, Moves};

/// The most places at which a function sets up its frame.
const MOST_OPENINGS: usize = 4;

/// Which blocks have the frame.
#[derive(Default)]
pub struct Framing {
    /// Whether the frame is set up while each block runs.
    pub has_frame: Arena<Block, bool>,
    stack: Vec<Block>,
}

impl Framing {
    pub(crate) fn compute<M: Machine>(
        &mut self,
        decisions: Decisions<M>,
        moves: &Moves,
        may_postpone: bool,
    ) {
        let func = decisions.func;
        let is_needed = decisions.code.has_calls || decisions.frame.size > 0;
        self.has_frame.reset(func.blocks.len(), false);
        if is_needed && !(may_postpone && self.postpone(decisions, moves)) {
            self.has_frame.reset(func.blocks.len(), true);
        }
    }

    /// Whether the frame is set up at the start of `block`.
    #[inline]
    pub fn opens(&self, func: &Func, block: Block) -> bool {
        let first = func.blocks[block].preds.first();
        self.has_frame[block] && first.is_none_or(|edge| !self.has_frame[edge.block])
    }

    /// Marks the blocks that need the frame. Returns whether leaving the rest without is a gain.
    fn postpone<M: Machine>(&mut self, decisions: Decisions<M>, moves: &Moves) -> bool {
        let Decisions { func, code, liveness, .. } = decisions;
        let is_prepared = !liveness.live_in(Func::ENTRY).is_empty()
            || code.objects.iter().any(|&object| code.virtuals[object].is_pinned);
        if is_prepared || func.recovery_block().is_some() {
            return false;
        }
        for block in func.blocks.ids() {
            if !self.has_frame[block] && needs_frame(decisions, moves, block) {
                self.spread(func, block);
            }
            if self.has_frame[Func::ENTRY] {
                return false;
            }
        }
        let returns_early = func.blocks.iter().any(|(block, data)| {
            !self.has_frame[block] && !data.cold && matches!(data.terminator, Terminator::Return(_))
        });
        returns_early
            && func.blocks.ids().filter(|&it| self.opens(func, it)).count() <= MOST_OPENINGS
    }

    /// Gives the frame to `block` and all that follows, and to every way into a join that has it.
    fn spread(&mut self, func: &Func, block: Block) {
        self.stack.push(block);
        while let Some(block) = self.stack.pop() {
            if !std::mem::replace(&mut self.has_frame[block], true) {
                let data = &func.blocks[block];
                let preds = data.preds.iter().filter(|_| data.preds.len() > 1);
                self.stack.extend(data.succs.iter().chain(preds).map(|edge| edge.block));
            }
        }
    }
}

fn needs_frame<M: Machine>(decisions: Decisions<M>, moves: &Moves, block: Block) -> bool {
    let Decisions { code, frame, .. } = decisions;
    let is_local = |value: Virtual| matches!(frame.places[value], Some(Place::Local(_)));
    let is_in_frame = |location| match location {
        Location::Register(_) => false,
        Location::Stack(place) => matches!(place, Place::Local(_)),
        Location::Recomputed(value) => code.virtuals[value].addressed_object().is_some(),
    };
    let uses_frame = |at: u32| {
        let inst = &code.insts[at as usize];
        let mut read = code.operands_of(at).iter().filter(|it| match it.need {
            Need::UseOrSlot => it.reg.is_none(),
            need => need == Need::Keep && code.objects.binary_search(&it.value).is_ok(),
        });
        inst.is(traits::SAFEPOINT) || inst.needs_frame() || read.any(|it| is_local(it.value))
    };
    code.range(block).any(uses_frame)
        || moves.of(block).iter().any(|step| is_in_frame(step.to) || is_in_frame(step.from))
}
