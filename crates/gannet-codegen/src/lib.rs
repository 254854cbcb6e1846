//! Machine code from SSA.
//!
//! [`compile`] runs each pass once. The passes at the top of the crate know the machine only
//! through its registers and the needs of operands; selection and encoding are under `amd64`.

mod amd64;
mod arguments;
mod check;
mod code;
mod debug;
mod frame;
mod framing;
mod liveness;
mod moves;
mod order;
mod placement;
mod positions;
mod regalloc;
mod registers;
mod stack_maps;

use std::cell::Cell;

use gannet_object::Function;
use gannet_ssa::Func;

pub use crate::amd64::{instructions, list};
use crate::moves::Decisions;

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

/// Generates code for an optimized function. Each thread reuses its scratch memory.
///
/// # Panics
///
/// With [`Options::verify`], if a register, a stack map or a write barrier is wrong.
pub fn compile(mut func: Func, options: &Options) -> Result<Function, FrameTooLarge> {
    thread_local! {
        static PASSES: Cell<Option<Box<Passes>>> = const { Cell::new(None) };
    }
    let mut passes = PASSES.take().unwrap_or_default();
    let function = passes.run(&mut func, options)?;
    PASSES.set(Some(passes));
    Ok(function)
}

/// Each pass, with its results and its memory.
#[derive(Default)]
struct Passes {
    order: order::Order,
    selection: amd64::Selection,
    code: code::Code,
    liveness: liveness::Liveness,
    allocation: regalloc::Allocation,
    frame: frame::Frame,
    moves: moves::Moves,
    maps: stack_maps::Maps,
    placement: placement::Placement,
    emission: amd64::Emission,
}

impl Passes {
    fn run(&mut self, func: &mut Func, options: &Options) -> Result<Function, FrameTooLarge> {
        let Self { order, code, liveness, allocation, frame, moves, maps, placement, .. } = self;
        order.arrange(func);
        self.selection.select(func, order, options, code);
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
        self.emission.prepare(decisions, &self.selection);
        let function = self.emission.emit(decisions, moves, maps, placement);
        if verifies
            && let Err(fault) =
                amd64::check_barriers(func, code, &function, &self.emission.barrier_stores())
        {
            panic!("{} lacks a write barrier: {fault}", func.sym);
        }
        Ok(function)
    }
}
