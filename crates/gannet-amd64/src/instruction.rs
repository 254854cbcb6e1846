//! What selection tells emission about an instruction.

use gannet_base::Sym;
use gannet_codegen::{Common, Reg};
use gannet_ssa::Bounds;

use crate::encoding::{Condition, Encoding};

/// Where an operand goes in an encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The register field.
    Reg,
    /// The register-or-memory field.
    Rm,
    /// The extra register of a three-operand instruction, or a sequence's temporary.
    Extra,
    Base,
    Index,
    /// Nowhere.
    Implied,
}

/// What an instruction does. Most are one machine instruction, described by its encoding.
#[derive(Clone, Copy, Debug)]
pub enum MachineOp {
    Common(Common),
    Plain(Encoding),
    /// Copies this register to `Reg`.
    Read(Reg),
    /// `Reg` = `Extra` + `Rm` or the immediate, in 64 bits or 32. It leaves the flags undefined.
    Add {
        is_wide: bool,
    },
    /// Reverses the bytes of `Reg`.
    SwapBytes {
        is_wide: bool,
    },
    /// Copies the float `Rm` to `Reg` if the condition holds.
    MoveFloatIf(Condition),
    /// Divides `RAX` by `Rm`. If guarded, the divisor may be -1.
    Divide {
        is_wide: bool,
        is_signed: bool,
        is_guarded: bool,
    },
    /// Copies the immediate's number of bytes to where `Reg` points from where `Rm` does.
    CopyLoop {
        may_overlap: bool,
    },
    /// Clears the immediate's number of bytes where `Reg` points.
    ZeroLoop,
    /// Copies or clears `RCX` words with a string instruction.
    Repeat {
        copies: bool,
    },
    /// Checks `Reg` against `Rm`. The immediate stands for the one that is missing.
    BoundsCheck {
        bounds: Bounds,
        is_signed: bool,
    },
    /// Calls a function that never returns, if the condition holds.
    PanicIf(Condition, Sym),
    /// Goes to the first successor if the condition holds.
    Branch(Condition),
    /// Clears the upper halves of the vector registers, which would slow down scalar code.
    LeaveVectors,
}

impl From<Common> for MachineOp {
    #[inline]
    fn from(common: Common) -> Self {
        Self::Common(common)
    }
}
