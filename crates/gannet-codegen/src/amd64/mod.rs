//! Everything particular to x86-64: registers, instruction selection and encoding.

mod assembler;
mod barrier_check;
mod emit;
mod encoding;
mod flow;
mod listing;
mod prologue;
mod select;
mod sequences;
mod steps;

use gannet_base::Sym;
use gannet_ssa::{Bounds, Part, TableId};

pub use self::barrier_check::check_barriers;
pub use self::emit::Emission;
use self::encoding::{Condition, Encoding};
pub use self::listing::{instructions, list};
pub use self::select::Selection;
use crate::code::{Inst, Virtual, traits};
use crate::registers::{Class, Reg, RegSet};

const RAX: Reg = Reg::new(0);
const RCX: Reg = Reg::new(1);
/// Also carries the closure into a call.
const RDX: Reg = Reg::new(2);
const RBX: Reg = Reg::new(3);
const RSP: Reg = Reg::new(4);
const RBP: Reg = Reg::new(5);
const RSI: Reg = Reg::new(6);
const RDI: Reg = Reg::new(7);
const R11: Reg = Reg::new(11);
/// Free on entry and at calls.
const R12: Reg = Reg::new(12);
/// A move of an address to the stack uses it for a moment.
pub const BORROWED: Reg = R12;
/// Holds the current goroutine.
const GOROUTINE: Reg = Reg::new(14);
/// Holds nothing from one instruction to the next, unless it carries an argument or a result.
pub const SCRATCH: Reg = Reg::new(30);
/// Holds zero.
const ZERO: Reg = Reg::new(31);

const INTEGER_ARGUMENTS: [Reg; 9] =
    [RAX, RBX, RCX, RDI, RSI, Reg::new(8), Reg::new(9), Reg::new(10), R11];

/// The registers of `class` that values may be given.
#[inline]
pub const fn allocatable(class: Class) -> RegSet {
    match class {
        Class::Integer => RegSet(0xffff & !RegSet::of([RSP, RBP, GOROUTINE]).0),
        Class::Float => RegSet(0xffff_0000 & !RegSet::of([SCRATCH, ZERO]).0),
    }
}

/// The number by which debuggers know `reg`.
pub fn dwarf_number(reg: Reg) -> u8 {
    const FIRST_VECTOR: u8 = 17;
    match (reg.class(), reg.number()) {
        (Class::Integer, number @ 0..8) => [0, 2, 1, 3, 7, 6, 4, 5][usize::from(number)],
        (Class::Integer, number) => number,
        (Class::Float, number) => FIRST_VECTOR + number,
    }
}

/// Each of `parts`, with its register if it has one.
pub fn with_registers(parts: &[Part]) -> impl Iterator<Item = (Part, Option<Reg>)> + Clone {
    let (mut integers, mut floats) = (INTEGER_ARGUMENTS.into_iter(), (16..31).map(Reg::new));
    parts.iter().map(move |&part| match part {
        Part::Register(ty, _) if ty.is_float() => (part, floats.next()),
        Part::Register(..) => (part, integers.next()),
        _ => (part, None),
    })
}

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
    base: Base,
    offset: i32,
    /// How far the operand whose role is [`Role::Index`] is shifted left.
    shift: u8,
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

impl Inst {
    /// Whether it may take no bytes.
    pub fn may_be_empty(&self) -> bool {
        matches!(self.op, MachineOp::Nothing | MachineOp::Copy | MachineOp::Jump)
    }

    /// The registers that it may overwrite, other than with a result.
    pub fn spoiled(&self) -> RegSet {
        match self.op {
            _ if self.is(traits::LEAVES) => RegSet(!0),
            MachineOp::BarrierStore { .. } => {
                self.clobbers | (allocatable(Class::Float) - self.survivors)
            }
            _ => self.clobbers,
        }
    }

    /// Whether it needs a frame, other than for a call or for its operands.
    pub fn needs_frame(&self) -> bool {
        matches!(self.op, MachineOp::BarrierStore { .. })
            || self.address.is_some_and(|address| address.base == Base::Outgoing)
    }
}
