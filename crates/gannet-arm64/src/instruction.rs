//! What selection tells emission about an instruction.

use gannet_base::Sym;
use gannet_codegen::{Common, Reg};
use gannet_ssa::{AtomicOp, Bounds, Ty};

use crate::encoding::{Jump, Transfer};

/// What an instruction does. Each operand's role is the [field](crate::encoding::Field) that names it.
#[derive(Clone, Copy, Debug)]
pub enum MachineOp {
    Common(Common),
    /// One machine instruction that leaves the flags alone.
    Word(u32),
    /// One that sets them.
    Flags(u32),
    /// Puts the carry or the borrow in `N` into the flags.
    SetCarry {
        is_borrow: bool,
    },
    /// Loads or stores `D`, or the zero register, at its address.
    Access(Transfer),
    /// Puts its address in `D`.
    Address,
    /// Copies this register to `D`.
    Read(Reg),
    /// Puts the function's return address in `D`.
    ReturnAddress,
    /// Copies the immediate's number of bytes to where `N` points from where `M` does. It
    /// overwrites the vector in `D` and the integer in `A`.
    CopyBlock {
        may_overlap: bool,
    },
    /// Clears the immediate's number of bytes where `N` points.
    ClearBlock,
    /// Updates the memory at `N` by `M`, and gives the old contents in `D`. Or stores `A` there if
    /// they equal `M`, and says so in the flags.
    Update(AtomicOp, Ty),
    /// Checks `N` against `M`. The immediate stands for the one that is missing.
    BoundsCheck {
        bounds: Bounds,
        is_signed: bool,
    },
    /// Calls a function that never returns, if the jump, which may test `D`, is taken.
    PanicIf(Jump, Sym),
    /// Goes to the first successor if the jump, which may test `D`, is taken.
    Branch(Jump),
}

impl From<Common> for MachineOp {
    #[inline]
    fn from(common: Common) -> Self {
        Self::Common(common)
    }
}
