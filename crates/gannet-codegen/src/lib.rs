//! Machine code from SSA, for any [`Machine`].
//!
//! A [`Backend`] runs each pass once. The passes know the machine only through its registers and
//! the needs of operands. Selection and encoding are in each machine's own crate, for which all
//! else that is public here is meant.

mod arguments;
mod check;
mod code;
mod debug;
mod frame;
mod framing;
mod listing;
mod liveness;
mod machine;
mod moves;
mod order;
mod placement;
mod positions;
mod regalloc;
mod registers;
mod stack_maps;
mod tables;

use std::any::Any;
use std::cell::Cell;

use gannet_object::Function;
use gannet_ssa::Func;

pub use crate::arguments::Arguments;
pub use crate::code::{Code, Inst, Kind, Need, Operand, Virtual, VirtualData, traits};
pub use crate::debug::{Landmarks, Recorder, Tracker};
pub use crate::frame::{Frame, Place};
pub use crate::framing::Framing;
pub use crate::liveness::Liveness;
pub use crate::machine::Machine;
pub use crate::moves::{Decisions, Location, Move, Moves};
pub use crate::order::Order;
pub use crate::placement::Placement;
pub use crate::positions::Positions;
pub use crate::registers::{Class, Reg, RegMap, RegSet};
pub use crate::stack_maps::Maps;
pub use crate::tables::{Encoded, Schedule, Tables};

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
    selection: M::Selection,
    code: Code<M>,
    liveness: Liveness,
    allocation: regalloc::Allocation<M>,
    frame: Frame,
    moves: Moves,
    maps: Maps,
    placement: Placement,
    tables: Tables<M>,
    emission: M::Emission,
}

impl<M: Machine> Passes<M> {
    fn run(&mut self, func: &mut Func, options: &Options) -> Result<Function, FrameTooLarge> {
        let Self { order, code, liveness, allocation, frame, moves, maps, placement, .. } = self;
        order.arrange(func);
        code.reset(func);
        M::select(&mut self.selection, func, order, options.target, code);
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
        placement.compute(decisions, order, moves);
        self.tables.prepare(decisions, |value| M::virtual_of(&self.selection, func, value));
        let schedule = Schedule { decisions, moves, maps, placement };
        let function = M::emit(&mut self.emission, schedule, &mut self.tables);
        if verifies && let Err(fault) = M::check_barriers(&self.emission, func, code, &function) {
            panic!("{} lacks a write barrier: {fault}", func.sym);
        }
        Ok(function)
    }
}
