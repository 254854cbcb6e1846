//! Writes the allocated instructions and their moves as machine code, with the tables that go
//! with it. This is the part that machines share. Paths that rarely run are put off to the end of
//! the function.

mod blocks;
mod draft;
mod entry;
mod slow_paths;

use std::ops::DerefMut;

use gannet_base::Sym;
use gannet_object::Function;
use gannet_ssa::{Block, Func, Pos, TableId, Ty};
use gannet_target::Target;

pub use self::draft::{Draft, Jump, Label};
pub use self::entry::StackCheck;
use self::slow_paths::SlowPath;
pub use self::slow_paths::{Reported, barrier_helper, barrier_run};
use crate::code::Inst;
use crate::frame::Place;
use crate::machine::Machine;
use crate::moves::{Decisions, Move, Moves};
use crate::placement::Placement;
use crate::registers::Reg;
use crate::stack_maps::Maps;
use crate::tables::{Encoded, Tables};

/// In the table of preemption: a signal may stop the goroutine here, or may not.
const PREEMPTIBLE: i32 = -1;
/// What that table holds where no signal may stop the goroutine.
pub const NOT_PREEMPTIBLE: i32 = -2;

/// The memory that emission reuses.
#[derive(Default)]
pub(crate) struct Emission<M: Machine> {
    assembler: M::Assembler,
    slow_paths: Vec<SlowPath>,
    /// The offset and the instruction of each store that has a barrier.
    barrier_stores: Vec<(u32, u32)>,
    jump_tables: Vec<(Block, TableId)>,
}

/// Where emission is in a function, and what it has written.
pub struct Writer<'a, M: Machine> {
    /// The instructions, and where their values are.
    pub decisions: Decisions<'a, M>,
    /// What the code is for.
    pub target: Target,
    /// How far the stack pointer is below its value on entry, once the frame is set up.
    pub frame_depth: u32,
    /// How far it is below that in the current block.
    pub depth: u32,
    /// The current block has something in registers that preemption would lose.
    pub forbids_preemption: bool,
    moves: &'a Moves,
    maps: &'a Maps,
    placement: &'a Placement,
    /// Inside a run of stores that share a test for write barriers: the last of them. Instructions
    /// are not written in the order of their numbers, since loops are turned.
    last_covered: Option<u32>,
    /// How many repeated blocks the current one is inside.
    repeats: u32,
    /// The block whose own place is being filled.
    current: Block,
    /// The block whose instructions were written last.
    latest: Option<Block>,
    /// Where the frame pointer has been saved, and where it has been set.
    frame_setup: Option<[u32; 2]>,
    out: &'a mut Emission<M>,
    tables: &'a mut Tables<M>,
}

/// A machine's part of emission.
pub trait Emit<'a, M: Machine>: DerefMut<Target = Writer<'a, M>> + Sized {
    /// Writes what comes before the check for room on the stack.
    fn begin_function(&mut self);

    /// Goes to the slow path unless the stack has room.
    fn check_stack(&mut self, check: StackCheck);

    /// Calls the `helper` that makes room, before there is a frame.
    fn ask_for_stack(&mut self, helper: Sym);

    /// Stores or loads the parameter in `reg`.
    fn transfer_parameter(&mut self, reg: Reg, ty: Ty, place: Place, stores: bool);

    /// Moves the stack pointer from where it is on entry to [`Writer::frame_depth`].
    fn open_frame(&mut self);

    /// Clears `size` bytes of the frame, and keeps the registers of the parameters.
    fn clear_slot(&mut self, place: Place, size: u32);

    /// Forgets what is known of registers and flags, before the instructions of `block`.
    fn begin_block(&mut self, block: Block);

    /// Makes one of the allocator's moves.
    fn step(&mut self, step: &Move, keeps_flags: bool);

    /// Writes the instruction `at` of `block`, which the block labelled `next` follows.
    fn instruction(&mut self, at: u32, inst: &Inst<M>, block: Block, next: Option<Label>);

    /// Writes the path that the instruction `at` has [put off](Writer::leave_if).
    fn slow_path(&mut self, at: u32, inst: &Inst<M>);

    /// Goes on with the block labelled `to`, which may mean writing that again here.
    fn go_to(&mut self, to: Label, next: Option<Label>) {
        blocks::go_to(self, to, next);
    }

    /// Writes the whole function.
    fn emit_all(mut self) -> Function {
        let growth = entry::prologue(&mut self);
        blocks::write_all(&mut self);
        slow_paths::write_all(&mut self);
        self.tables.recorder.landmarks.body_end = self.here();
        if let Some(growth) = growth {
            entry::grow_stack(&mut self, growth);
        }
        self.finish(growth.is_some())
    }
}

impl<M: Machine> Emission<M> {
    /// Starts on a function.
    pub fn writer<'a>(
        &'a mut self,
        (decisions, moves, maps, placement): (Decisions<'a, M>, &'a Moves, &'a Maps, &'a Placement),
        tables: &'a mut Tables<M>,
        target: Target,
    ) -> Writer<'a, M> {
        let Decisions { func, code, frame, .. } = decisions;
        self.assembler.reset(func.blocks.len());
        self.jump_tables.clear();
        self.barrier_stores.clear();
        let has_frame = code.has_calls || frame.size > 0;
        Writer {
            decisions,
            target,
            frame_depth: if has_frame { frame.size + M::FRAME_OVERHEAD } else { 0 },
            depth: 0,
            forbids_preemption: false,
            moves,
            maps,
            placement,
            last_covered: None,
            repeats: 0,
            current: Func::ENTRY,
            latest: None,
            frame_setup: None,
            out: self,
            tables,
        }
    }

    /// The offset and the instruction of each store with a barrier, in the function just emitted.
    pub fn barrier_stores(&self) -> Vec<(u32, u32)> {
        let mut translate = self.assembler.translator();
        self.barrier_stores.iter().map(|&(offset, at)| (translate(offset), at)).collect()
    }
}

impl<M: Machine> Writer<'_, M> {
    /// What writes the bytes.
    #[inline]
    pub fn asm(&mut self) -> &mut M::Assembler {
        &mut self.out.assembler
    }

    /// The length of the draft.
    #[inline]
    pub fn here(&self) -> u32 {
        self.out.assembler.here()
    }

    /// Gives the next instructions this position.
    #[inline]
    fn locate(&mut self, pos: Pos) {
        self.tables.positions.set(self.here(), pos);
    }

    /// Says how far the stack pointer is below its value on entry, from here on.
    pub fn set_depth(&mut self, depth: u32) {
        self.tables.stack_depth.push((self.here(), depth as i32));
    }

    /// Begins code that has the stack pointer this far below its value on entry.
    pub fn start_at_depth(&mut self, depth: u32) {
        self.depth = depth;
        self.set_depth(depth);
    }

    /// Says whether a signal may preempt the goroutine, from here on.
    pub fn set_preemptible(&mut self, is_preemptible: bool) {
        let attrs = self.decisions.func.attrs;
        let is_preemptible =
            is_preemptible && !attrs.no_split && !attrs.in_runtime && !self.forbids_preemption;
        let value = if is_preemptible { PREEMPTIBLE } else { NOT_PREEMPTIBLE };
        self.tables.preemption.push((self.here(), value));
    }

    /// Ends a pause of preemption, if there is one.
    pub fn resume_preemption(&mut self) {
        if self.tables.preemption.last().is_some_and(|last| last.1 == NOT_PREEMPTIBLE) {
            self.set_preemptible(true);
        }
    }

    fn set_stack_map(&mut self, index: i32) {
        self.tables.stack_map.push((self.here(), index));
    }

    fn stored_arguments(&self) -> i32 {
        self.tables.stored_arguments.last().map_or(-1, |last| last.1)
    }

    fn set_stored_arguments(&mut self, index: i32) {
        if self.stored_arguments() != index {
            self.tables.stored_arguments.push((self.here(), index));
        }
    }

    /// Tells the runtime what holds during the call `at`, which comes next.
    pub fn describe_call(&mut self, at: u32) {
        self.set_stack_map(self.maps.at_call(at) as i32);
        let stored = self.tables.arguments.call(self.decisions, at);
        self.set_stored_arguments(stored);
    }

    /// How far `place` is above the stack pointer.
    #[inline]
    pub fn stack_offset(&self, place: Place) -> i32 {
        match place {
            Place::Local(offset) => (M::OUTGOING_OFFSET + offset) as i32,
            // The word between is a return address: the function's own, or that of its caller.
            Place::Argument(offset) => (self.depth + 8 + offset) as i32,
        }
    }

    /// Writes an instruction that is never reached.
    pub fn trap(&mut self) {
        self.asm().bytes(M::TRAP);
    }

    fn nop(&mut self) {
        M::Jump::pad(M::TRAP.len(), &mut self.asm().written);
    }

    /// Writes an instruction that does nothing, for a debugger to stop at.
    pub fn statement(&mut self) {
        let here = self.here();
        self.tables.recorder.landmarks.first_statement.get_or_insert(here);
        self.nop();
    }

    /// Notes that the frame pointer was `saved` by that offset, and has just been set.
    pub fn note_frame_setup(&mut self, saved: u32) {
        self.frame_setup = self.frame_setup.or(Some([saved, self.here()]));
    }

    fn finish(&mut self, checks_stack: bool) -> Function {
        let (decisions, placement) = (self.decisions, self.placement);
        let (func, draft, tables) = (decisions.func, &mut *self.out.assembler, &mut *self.tables);
        let end = draft.here();
        tables.recorder.landmarks.code_end = end;
        let missing =
            tables.positions.locate_inlined_calls::<M>(func, end, |it| draft.is_padding(it));
        draft.bytes(&M::TRAP.repeat(missing / M::TRAP.len()));
        let has_loop = placement.sequence.iter().any(|it| it.1 > 0);
        let align = M::LOOP_ALIGNMENT.filter(|_| has_loop).unwrap_or(16);
        let code = draft.finish(align);
        let jump_table = |&(block, table): &(Block, TableId)| {
            let targets = func.tables[table].iter().map(|&it| func.successor(block, it as usize));
            targets.map(|to| draft.offset_of(Label(placement.targets[to].index() as u32))).collect()
        };
        let setup = self.frame_setup.filter(|_| self.target.system.unwinds_frames());
        let encoded = Encoded {
            code,
            align,
            relocs: &draft.relocs,
            jump_tables: self.out.jump_tables.iter().map(jump_table).collect(),
            frame_size: if self.frame_depth > 0 { decisions.frame.size + 8 } else { 0 },
            frame_setup: setup.and_then(|offsets| {
                let [saved, set] = offsets.map(draft.translator()).map(u8::try_from);
                Some([saved.ok()?, set.ok()?])
            }),
            checks_stack,
        };
        tables.finish(decisions, self.maps, encoded, || draft.translator())
    }
}
