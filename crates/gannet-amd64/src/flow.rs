//! Emits the blocks, and the jumps between them.

use gannet_codegen::traits;
use gannet_object::Target;
use gannet_ssa::{Block, Func, TableId, Ty};

use crate::assembler::{Label, Rm};
use crate::emit::{Emitter, Fields};
use crate::encoding::{Condition, Encoding};
use crate::instruction::MachineOp;

/// The longest chain of blocks that is repeated in place of one jump.
const MOST_REPEATS: u32 = 2;

impl Emitter<'_> {
    fn label(&self, block: Block) -> Label {
        Label(self.placement.targets[block].index() as u32)
    }

    pub fn blocks(&mut self) {
        let sequence = &self.placement.sequence;
        let mut loop_end = None;
        for (index, &(block, loop_length)) in sequence.iter().enumerate() {
            if loop_length > 0 {
                let end = self.asm().new_label();
                self.asm().align_loop(end);
                loop_end = Some((index + loop_length as usize - 1, end));
            }
            let label = self.label(block);
            self.asm().bind(label);
            self.current = block;
            self.describe_block(block);
            self.enter_block(block);
            let next = sequence.get(index + 1).map(|&(next, _)| self.label(next));
            self.block(block, next);
            if index == 0 {
                self.tables.recorder.landmarks.entry_end = self.asm().here();
            }
            if let Some((_, end)) = loop_end.take_if(|&mut (last, _)| last == index) {
                self.asm().bind(end);
            }
        }
        self.has_vectors = false;
    }

    /// Ends what the tables say of the last block.
    pub fn leave_blocks(&mut self) {
        let here = self.asm().here();
        self.tables.recorder.tracker.end(here);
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
        let (here, stored) = (self.asm().here(), self.tables.arguments.enter(block));
        self.set_stored_arguments(stored);
        self.tables.recorder.begin_block();
        self.tables.recorder.tracker.enter(self.decisions, block, continues, here);
    }

    fn enter_block(&mut self, block: Block) {
        let framing = &self.placement.framing;
        let depth = if framing.has_frame[block] { self.shape.depth } else { 0 };
        if block != Func::ENTRY && framing.opens(self.decisions.func, block) {
            self.open_frame();
        } else if depth != self.depth {
            self.start_at_depth(depth);
        }
    }

    fn uses_vectors(&self, block: Block) -> bool {
        let code = self.decisions.code;
        let operands = code.range(block).flat_map(|at| code.operands_of(at)).map(|it| &it.value);
        let mut values = operands.chain(self.decisions.liveness.live_in(block));
        values.any(|&value| u32::from(code.virtuals[value].size) == Ty::LongVector.size())
    }

    /// Emits the instructions of `block`, which the block labelled `next` follows.
    fn block(&mut self, block: Block, next: Option<Label>) {
        let code = self.decisions.code;
        self.compared = None;
        if code.has_vectors {
            // Preemption saves only the lower halves of the vector registers.
            self.has_vectors = self.uses_vectors(block);
            self.set_preemptible(true);
        }
        let mut moves = self.moves.of(block).iter().peekable();
        for at in code.range(block) {
            let inst = &code.insts[at as usize];
            if !matches!(inst.op, MachineOp::Nothing) {
                self.locate(inst.pos);
            }
            if !matches!(inst.op, MachineOp::Nothing | MachineOp::Jump | MachineOp::Trap) {
                self.tables.recorder.begin_line(self.out.assembler.here(), inst.pos);
            }
            while let Some(step) = moves.next_if(|step| step.at == at) {
                let start = self.asm().here();
                self.step(step, inst.is(traits::READS_FLAGS));
                self.tables.recorder.tracker.step(step, start, self.out.assembler.here());
            }
            self.tables.recorder.tracker.before(
                self.decisions,
                at,
                inst,
                self.out.assembler.here(),
            );
            self.instruction(at, inst, block, next);
            self.tables.recorder.tracker.after(self.decisions, at, self.out.assembler.here());
        }
    }

    pub fn successor(&self, block: Block, index: usize) -> Label {
        self.label(self.decisions.func.successor(block, index))
    }

    pub fn branch(&mut self, mut condition: Condition, block: Block, next: Option<Label>) {
        let (mut taken, mut other) = (self.successor(block, 0), self.successor(block, 1));
        if condition.0 >= Condition::FLOAT_EQUAL.0 {
            if condition == Condition::FLOAT_EQUAL {
                std::mem::swap(&mut taken, &mut other);
            }
            self.asm().jump_if(Condition::UNORDERED, taken);
            condition = Condition::NOT_EQUAL;
        }
        // If neither is next or repeated, the conditional jump takes the likelier: the earlier.
        let is_repeated = |label: Label| self.placement.is_repeated[Block::new(label.0 as usize)];
        let merit = |label: Label| (next == Some(label), is_repeated(label), label.0);
        if merit(taken) > merit(other) {
            (condition, taken, other) = (condition.negated(), other, taken);
        }
        self.asm().jump_if(condition, taken);
        self.jump(other, next);
    }

    pub fn jump(&mut self, to: Label, next: Option<Label>) {
        let block = Block::new(to.0 as usize);
        if next == Some(to) {
            return;
        }
        let is_hot = !self.decisions.func.blocks[self.current].cold;
        if !is_hot || self.repeats == MOST_REPEATS || !self.placement.is_repeated[block] {
            return self.asm().jump(to);
        }
        self.repeats += 1;
        self.describe_block(block);
        self.block(block, next);
        self.repeats -= 1;
    }

    pub fn switch(&mut self, block: Block, table: TableId, fields: Fields) {
        let tables = &mut self.out.jump_tables;
        let known = tables.iter().rev().take(4).position(|&it| it == (block, table));
        if known.is_none() {
            tables.push((block, table));
        }
        let target = Target::JumpTable((tables.len() - 1 - known.unwrap_or(0)) as u32);
        self.asm().with_register(Encoding::LOAD_ADDRESS, fields.extra(), Rm::Linked(target, 0));
        let entry = Rm::Memory(fields.extra, fields.index.map(|index| (index, 3)), 0);
        self.asm().with_immediate(Encoding::JUMP, entry, 0);
    }
}
