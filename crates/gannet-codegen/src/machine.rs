//! All that the passes ask about a processor, and the work that they leave to its crate.

use std::fmt::Debug;
use std::ops::IndexMut;

use gannet_object::Function;
use gannet_ssa::{Func, Part, Value};
use gannet_target::Target;

use crate::code::{Code, Inst, Virtual};
use crate::frame::Place;
use crate::order::Order;
use crate::registers::{Class, Reg, RegSet};
use crate::tables::{Schedule, Tables};

/// An instruction set with Go's conventions for it. The type has no data.
///
/// What is true of single instructions is not asked here. Selection says it with each operand's
/// [`Need`](crate::Need) and each instruction's [`traits`](crate::traits): a machine whose
/// instructions overwrite an operand ties their results, and one that computes with memory
/// operands lets values stay in their slots.
pub trait Machine: Copy + Debug + Default + 'static {
    /// What an instruction does.
    type Op: Copy + Debug;
    /// Where an operand goes in an encoding.
    type Role: Copy + Debug;
    /// A memory operand.
    type Address: Copy + Debug;
    /// A [`RegMap`](crate::RegMap) of the machine's number of registers.
    type RegMap<T: Copy>: Copy + Default + IndexMut<Reg, Output = Option<T>>;
    /// The memory that selection reuses.
    type Selection: Default;
    /// The memory that emission reuses.
    type Emission: Default;

    /// The role of an operand that the encoding does not mention.
    const IMPLIED: Self::Role;
    /// The registers of integer and pointer arguments, in order. Results take the same.
    const INTEGER_ARGUMENTS: &[Reg];
    /// The registers of float arguments, in order. Results take the same.
    const FLOAT_ARGUMENTS: &[Reg];
    /// A register that is not allocated, and can hold a value of either class while a cycle of
    /// moves is broken. Any instruction may overwrite it, as may a move to a slot from no register.
    const SCRATCH: Reg;
    /// The registers that a move of a recomputed value to a slot uses and then restores.
    const BORROWED: RegSet;
    /// The bytes of outgoing arguments and locals together are a multiple of this.
    const FRAME_ALIGNMENT: u32;
    /// The bytes of the shortest instruction.
    const SHORTEST_INSTRUCTION: u32;

    /// The class of `reg`.
    fn class(reg: Reg) -> Class;

    /// The registers of `class` that values may be given.
    fn allocatable(class: Class) -> RegSet;

    /// Each of `parts`, with its register if it has one.
    #[inline]
    fn with_registers(parts: &[Part]) -> impl Iterator<Item = (Part, Option<Reg>)> + Clone {
        let (mut integers, mut floats) =
            (Self::INTEGER_ARGUMENTS.iter().copied(), Self::FLOAT_ARGUMENTS.iter().copied());
        parts.iter().map(move |&part| match part {
            Part::Register(ty, _) if ty.is_float() => (part, floats.next()),
            Part::Register(..) => (part, integers.next()),
            _ => (part, None),
        })
    }

    /// The number by which debuggers know `reg`.
    fn dwarf_number(reg: Reg) -> u8;

    /// How far `place` is above the caller's stack pointer, given [`Frame::size`](crate::Frame::size).
    fn dwarf_offset(place: Place, frame_size: u32) -> i32;

    /// Whether `inst` may take no bytes.
    fn may_be_empty(inst: &Inst<Self>) -> bool;

    /// The registers that `inst` may overwrite, other than with a result.
    fn spoiled(inst: &Inst<Self>) -> RegSet;

    /// Whether `inst` needs a frame, other than for a call or for its operands.
    fn needs_frame(inst: &Inst<Self>) -> bool;

    /// Fills the empty `code` with the instructions for `func`, whose blocks are in order.
    fn select(
        selection: &mut Self::Selection,
        func: &Func,
        order: &Order,
        target: Target,
        code: &mut Code<Self>,
    );

    /// The register that selection gave `value`, or the object that it is the address of.
    fn virtual_of(selection: &Self::Selection, func: &Func, value: Value) -> Option<Virtual>;

    /// Encodes the function, keeping `tables` up to date and finishing them at the end.
    fn emit(
        emission: &mut Self::Emission,
        schedule: Schedule<Self>,
        tables: &mut Tables<Self>,
    ) -> Function;

    /// Checks in the code just emitted that every store which needs a write barrier has one.
    fn check_barriers(
        emission: &Self::Emission,
        func: &Func,
        code: &Code<Self>,
        function: &Function,
    ) -> Result<(), String>;

    /// The bytes and the text of each instruction in `code`.
    fn disassemble(code: &[u8]) -> Vec<(std::ops::Range<u32>, String)>;
}
