//! Machine code from SSA, for any [`Machine`].
//!
//! A [`Backend`] runs each pass once. The passes know the machine only through its registers and
//! the needs of operands. Selection and emission leave the choice and the encoding of instructions
//! to each machine's own crate, for which all else that is public here is meant.

mod arguments;
mod check;
mod code;
mod debug;
mod early_returns;
mod emit;
mod frame;
mod framing;
mod instruction;
mod likelihood;
mod listing;
mod liveness;
mod machine;
mod moves;
mod order;
mod placement;
mod positions;
mod regalloc;
mod registers;
mod select;
mod stack_maps;
mod tables;

use std::any::Any;
use std::cell::Cell;

use gannet_object::Function;
use gannet_ssa::{Func, Op};
use rustc_hash::FxHashSet;

pub use crate::code::{Code, Inst, Kind, Need, Operand, Virtual, VirtualData, traits};
use crate::emit::Emission;
pub use crate::emit::{
    Draft, Emit, Jump, Label, NOT_PREEMPTIBLE, Reported, StackCheck, Writer, barrier_helper,
    barrier_run,
};
pub use crate::frame::{Frame, Place};
pub use crate::instruction::{Address, Base, Common, Mode};
pub use crate::liveness::Liveness;
pub use crate::machine::{Machine, Roles};
use crate::moves::Moves;
pub use crate::moves::{Decisions, Location, Move};
use crate::order::Order;
use crate::placement::Placement;
pub use crate::registers::{Class, Reg, RegMap, RegSet};
use crate::select::Selection;
pub use crate::select::{Merged, Select, Stored, Walk, add_offset, covering};
use crate::stack_maps::Maps;
use crate::tables::Tables;

/// How to generate code.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What the code is for.
    pub target: gannet_target::Target,
    /// Each register, stack map and write barrier is checked.
    pub verify: bool,
}

/// A function needs a stack frame of this many bytes, which is over the limit of 1 GiB.
#[derive(Clone, Copy, Debug)]
pub struct FrameTooLarge(pub u64);

/// The passes, compiled for one machine.
pub struct Backend {
    /// Generates code for an optimized function. With [`Options::verify`], it panics if a register,
    /// a stack map or a write barrier is wrong.
    pub compile: fn(Func, &Options) -> Result<Function, FrameTooLarge>,
    /// The instructions of a function, each with its offset and line.
    pub list: fn(&Function) -> String,
    /// The offset and text of each instruction of a function.
    pub instructions: fn(&Function) -> Vec<(u32, String)>,
}

impl Backend {
    /// The back end for `M`. Kept in a `static`, it is compiled once, with the machine's crate.
    pub const fn of<M: Machine>() -> Self {
        Self {
            compile: compile::<M>,
            list: listing::list::<M>,
            instructions: listing::instructions::<M>,
        }
    }
}

fn compile<M: Machine>(mut func: Func, options: &Options) -> Result<Function, FrameTooLarge> {
    thread_local! {
        /// The passes of the machine that this thread last compiled for.
        static PASSES: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) };
    }
    let mut passes =
        PASSES.take().and_then(|it| it.downcast::<Passes<M>>().ok()).unwrap_or_default();
    let function = passes.run(&mut func, options)?;
    PASSES.set(Some(passes));
    Ok(function)
}

/// Each pass, with its results and its memory.
#[derive(Default)]
struct Passes<M: Machine> {
    order: Order,
    selection: Selection,
    code: Code<M>,
    liveness: Liveness,
    allocation: regalloc::Allocation<M>,
    frame: Frame,
    moves: Moves,
    maps: Maps,
    placement: Placement,
    tables: Tables<M>,
    emission: Emission<M>,
}

impl<M: Machine> Passes<M> {
    fn run(&mut self, func: &mut Func, options: &Options) -> Result<Function, FrameTooLarge> {
        let Self { order, code, liveness, allocation, frame, moves, maps, placement, .. } = self;
        order.arrange(func);
        code.reset(func);
        M::select(self.selection.walk(func, order, code), options.target);
        // The system's unwinder knows of no frame that is set up later, as on the way to a panic.
        let has_fixed_frame = options.target.system.unwinds_frames();
        code.has_calls |= has_fixed_frame && code.has_checks;
        code.keep_addressed_objects();
        liveness.compute(func, code);
        allocation.compute(func, order, liveness, code);
        frame.lay_out(code, liveness, allocation)?;
        let decisions = Decisions { func, code, liveness, allocation, frame };
        moves.compute(decisions);
        maps.compute(decisions);
        let verifies = options.verify;
        if verifies && let Err(fault) = check::check(decisions, moves, maps) {
            panic!("the registers of {} are allocated wrongly: {fault}", func.sym);
        }
        placement.compute(decisions, order, moves, !has_fixed_frame);
        self.tables.prepare(decisions, |value| self.selection.virtual_of(func, value));
        let schedule = (decisions, &*moves, &*maps, &*placement);
        let function = M::emit(self.emission.writer(schedule, &mut self.tables, options.target));
        if verifies && let Err(fault) = self.check_barriers(func, &function) {
            panic!("{} lacks a write barrier: {fault}", func.sym);
        }
        Ok(function)
    }

    /// Checks in the code just emitted that every store which needs a write barrier has one.
    fn check_barriers(&self, func: &Func, function: &Function) -> Result<(), String> {
        let values = func.blocks.ids().flat_map(|block| func.values(block));
        let marked = values.filter(|&it| matches!(func.ops[it], Op::Store { barrier: true, .. }));
        let (marked, stores) = (marked.count(), self.emission.barrier_stores());
        match FxHashSet::from_iter(stores.iter().map(|store| store.1)).len() {
            0 if marked == 0 => Ok(()),
            emitted if emitted == marked => M::check_barriers(&self.code, function, &stores),
            emitted => Err(format!("{marked} stores need one, and {emitted} were emitted as such")),
        }
    }
}
