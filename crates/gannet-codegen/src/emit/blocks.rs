//! Emits the blocks, and the jumps between them.

use gannet_object::Target;
use gannet_ssa::{Block, Func, TableId};

use super::{Emit, Label, Writer, entry};
use crate::code::traits;
use crate::instruction::Common;
use crate::machine::Machine;

/// The longest chain of blocks that is repeated in place of one jump.
const MOST_REPEATS: u32 = 2;

pub(super) fn write_all<'a, M: Machine>(e: &mut impl Emit<'a, M>) {
    let (func, placement) = (e.decisions.func, e.placement);
    let mut loop_end = None;
    for (index, &(block, loop_length)) in placement.sequence.iter().enumerate() {
        if loop_length > 0 && M::LOOP_ALIGNMENT.is_some() {
            let end = e.asm().new_label();
            e.asm().align_loop(end);
            loop_end = Some((index + loop_length as usize - 1, end));
        }
        let label = e.label(block);
        e.asm().bind(label);
        e.current = block;
        e.describe_block(block);
        let depth = if placement.framing.has_frame[block] { e.frame_depth } else { 0 };
        if block != Func::ENTRY && placement.framing.opens(func, block) {
            entry::open_frame(e);
        } else if depth != e.depth {
            e.start_at_depth(depth);
        }
        let next = placement.sequence.get(index + 1).map(|&(next, _)| e.label(next));
        write(e, block, next);
        if index == 0 {
            e.tables.recorder.landmarks.entry_end = e.here();
        }
        if let Some((_, end)) = loop_end.take_if(|&mut (last, _)| last == index) {
            e.asm().bind(end);
        }
    }
    let here = e.here();
    e.forbids_preemption = false;
    e.tables.recorder.tracker.end(here);
}

/// Emits the instructions of `block`, which the block labelled `next` follows.
fn write<'a, M: Machine>(e: &mut impl Emit<'a, M>, block: Block, next: Option<Label>) {
    let (decisions, moves) = (e.decisions, e.moves);
    e.begin_block(block);
    let mut moves = moves.of(block).iter().peekable();
    for at in decisions.code.range(block) {
        let inst = &decisions.code.insts[at as usize];
        let (common, here) = (inst.common(), e.here());
        if common != Some(Common::Nothing) {
            e.locate(inst.pos);
        }
        if common == Some(Common::Trap) && e.target.system.unwinds_frames() {
            // Such a system gives the bare return address of the call before, to name the frame by.
            e.tables.positions.leave_inlined_calls(here, decisions.func);
        }
        if !matches!(common, Some(Common::Nothing | Common::Jump | Common::Trap)) {
            e.tables.recorder.begin_line(here, inst.pos);
        }
        while let Some(step) = moves.next_if(|step| step.at == at) {
            let start = e.here();
            e.step(step, inst.is(traits::READS_FLAGS));
            let end = e.here();
            e.tables.recorder.tracker.step(step, start, end);
        }
        let start = e.here();
        e.tables.recorder.tracker.before(decisions, at, inst, start);
        if common != Some(Common::Nothing) {
            e.instruction(at, inst, block, next);
        }
        let end = e.here();
        e.tables.recorder.tracker.after(decisions, at, end);
    }
}

pub(super) fn go_to<'a, M: Machine>(e: &mut impl Emit<'a, M>, to: Label, next: Option<Label>) {
    let block = Block::new(to.0 as usize);
    if next == Some(to) {
        return;
    }
    let is_hot = !e.decisions.func.blocks[e.current].cold;
    if !is_hot || e.repeats == MOST_REPEATS || !e.placement.is_repeated[block] {
        return e.asm().jump(to);
    }
    e.repeats += 1;
    e.describe_block(block);
    write(e, block, next);
    e.repeats -= 1;
}

impl<M: Machine> Writer<'_, M> {
    fn label(&self, block: Block) -> Label {
        Label(self.placement.targets[block].index() as u32)
    }

    /// Where the edge with this index leads from `block`.
    pub fn successor(&self, block: Block, index: usize) -> Label {
        self.label(self.decisions.func.successor(block, index))
    }

    /// Whether a branch does better to jump to the `other` block, and go on to the one `taken`.
    pub fn is_better_negated(&self, taken: Label, other: Label, next: Option<Label>) -> bool {
        // If neither is next or repeated, the conditional jump takes the likelier: the earlier.
        let is_repeated = |label: Label| self.placement.is_repeated[Block::new(label.0 as usize)];
        let merit = |label: Label| (next == Some(label), is_repeated(label), label.0);
        merit(taken) > merit(other)
    }

    /// The addresses that the `table` of `block` leads to.
    pub fn jump_table(&mut self, block: Block, table: TableId) -> Target {
        let tables = &mut self.out.jump_tables;
        let known = tables.iter().rev().take(4).position(|&it| it == (block, table));
        if known.is_none() {
            tables.push((block, table));
        }
        Target::JumpTable((tables.len() - 1 - known.unwrap_or(0)) as u32)
    }

    /// Tells debuggers and tracebacks what holds at the start of `block`.
    fn describe_block(&mut self, block: Block) {
        let (func, latest) = (self.decisions.func, self.latest.replace(block));
        let continues = match func.blocks[block].preds[..] {
            [] => true,
            [edge] => {
                latest == Some(edge.block)
                    && !self.placement.is_repeated[edge.block]
                    && func.recovery_block() != Some(block)
            }
            _ => false,
        };
        let (here, stored) = (self.here(), self.tables.arguments.enter(block));
        self.set_stored_arguments(stored);
        self.tables.recorder.begin_block();
        self.tables.recorder.tracker.enter(self.decisions, block, continues, here);
    }
}
