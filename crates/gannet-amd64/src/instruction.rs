//! What selection tells emission about an instruction.

use gannet_base::Sym;
use gannet_codegen::{Reg, Virtual};
use gannet_ssa::{Bounds, TableId};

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

/// What an address starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// The operand whose role is [`Role::Base`], or zero if there is none.
    Operand,
    Symbol(Sym),
    Object(Virtual),
    /// The read-only word that holds a constant.
    Constant(Virtual),
    /// The bytes reserved for a callee.
    Outgoing,
    /// The bytes that the caller reserved.
    Incoming,
    /// The return address.
    ReturnAddress,
    Goroutine,
}

/// A memory operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Base,
    pub offset: i32,
    /// How far the operand whose role is [`Role::Index`] is shifted left.
    pub shift: u8,
}

/// What an instruction does. Most are one machine instruction, described by its encoding.
#[derive(Clone, Copy, Debug)]
pub enum MachineOp {
    /// Emits nothing, but has operands.
    Nothing,
    Plain(Encoding),
    /// Copies `Rm` to `Reg`, unless they are the same.
    Copy,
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
    /// Stores `Reg`, or nil, with a write barrier. Tells the collector the new value only if shaded.
    BarrierStore {
        shades_new: bool,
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
    /// Calls the symbol, or else what `Rm` holds. Afterwards it may restore the fixed registers.
    Call {
        target: Option<Sym>,
        restores: bool,
    },
    Jump,
    /// Goes to the first successor if the condition holds.
    Branch(Condition),
    /// Jumps through a table by `Index`.
    Switch(TableId),
    Return,
    Trap,
    /// Does nothing, at the start of a statement.
    Statement,
    /// Clears the upper halves of the vector registers, which would slow down scalar code.
    LeaveVectors,
}
