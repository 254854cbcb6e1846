//! All that the passes ask about a processor, and the work that they leave to its crate.

use std::fmt::Debug;
use std::ops::{DerefMut, IndexMut, Range};

use gannet_object::Function;
use gannet_ssa::Part;
use gannet_target::Target;

use crate::code::Code;
use crate::emit::{Draft, Jump, Writer};
use crate::instruction::Common;
use crate::registers::{Class, Reg, RegSet};
use crate::select::Walk;

/// Where the operands of the [common](Common) instructions go in a machine's encodings.
pub struct Roles<R> {
    /// Nowhere: the encoding does not mention it.
    pub implied: R,
    /// The result of a copy.
    pub result: R,
    /// What is copied, or called.
    pub source: R,
    /// What is stored.
    pub stored: R,
    /// The register that an address starts from.
    pub base: R,
    /// The register that is added to that.
    pub index: R,
}

/// An instruction set with Go's conventions for it. The type has no data.
///
/// What is true of single instructions is not asked here. Selection says it with each operand's
/// [`Need`](crate::Need) and each instruction's [`traits`](crate::traits): a machine whose
/// instructions overwrite an operand ties their results, and one that computes with memory
/// operands lets values stay in their slots.
pub trait Machine: Copy + Debug + Default + 'static {
    /// What an instruction does.
    type Op: Copy + Debug + From<Common>;
    /// Where an operand goes in an encoding.
    type Role: Copy + Debug + PartialEq;
    /// A [`RegMap`](crate::RegMap) of the machine's number of registers.
    type RegMap<T: Copy>: Copy + Default + IndexMut<Reg, Output = Option<T>>;
    /// A jump to a label.
    type Jump: Jump;
    /// What writes the bytes of instructions.
    type Assembler: Default + DerefMut<Target = Draft<Self::Jump>>;

    /// The roles that the passes give to operands.
    const ROLES: Roles<Self::Role>;
    /// The registers of integer and pointer arguments, in order. Results take the same.
    const INTEGER_ARGUMENTS: &[Reg];
    /// The registers of float arguments, in order. Results take the same.
    const FLOAT_ARGUMENTS: &[Reg];
    /// The register that carries a func value into its code.
    const CLOSURE: Reg;
    /// A register that carries no argument, for the address of an indirect call.
    const CALLEE: Reg;
    /// The register in which the runtime says where a write barrier's entries go.
    const BARRIER_BUFFER: Reg;
    /// A register that is not allocated, and can hold a value of either class while a cycle of
    /// moves is broken. Any instruction may overwrite it, as may a move to a slot from no register.
    const SCRATCH: Reg;
    /// The registers that a move of a recomputed value to a slot uses and then restores.
    const BORROWED: RegSet;
    /// The bytes of outgoing arguments and locals together are a multiple of this.
    const FRAME_ALIGNMENT: u32;
    /// How many bytes more than those the stack pointer moves by.
    const FRAME_OVERHEAD: u32;
    /// How far the outgoing arguments are above the stack pointer.
    const OUTGOING_OFFSET: u32;
    /// How far the end of the locals is below the caller's stack pointer.
    const LOCALS_GAP: u32;
    /// An instruction that stops the program. None is shorter.
    const TRAP: &[u8];
    /// The blocks of code that a loop should touch few of, if padding for that pays.
    const LOOP_ALIGNMENT: Option<u32>;
    /// A comparison clears the rest of its result's register.
    const HAS_WIDE_BOOLEANS: bool;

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

    /// What `op` is, if the passes know it.
    fn common(op: Self::Op) -> Option<Common>;

    /// Whether `op` neither jumps nor has a slow path, and changes only its results and the flags.
    fn is_plain(op: Self::Op) -> bool;

    /// Whether `op` may become a part of the machine instruction before it.
    fn may_merge(op: Self::Op) -> bool;

    /// Runs the machine's [`Select`](crate::Select).
    fn select(walk: Walk<Self>, target: Target);

    /// Runs the machine's [`Emit`](crate::Emit).
    fn emit(writer: Writer<Self>) -> Function;

    /// Checks in the machine code that each of `stores` has its write barrier. Each is the offset of
    /// an instruction, and its index in `code`.
    fn check_barriers(
        code: &Code<Self>,
        function: &Function,
        stores: &[(u32, u32)],
    ) -> Result<(), String>;

    /// The bytes and the text of each instruction in `code`.
    fn disassemble(code: &[u8]) -> Vec<(Range<u32>, String)>;
}

/// Lets the machine's `$outer` stand for the shared part of a pass, which is its `$field`.
#[macro_export]
macro_rules! extends {
    ($outer:ident $(<$life:lifetime>)?, $field:ident: $inner:ty) => {
        impl $(<$life>)? std::ops::Deref for $outer $(<$life>)? {
            type Target = $inner;

            #[inline]
            fn deref(&self) -> &$inner {
                &self.$field
            }
        }

        impl $(<$life>)? std::ops::DerefMut for $outer $(<$life>)? {
            #[inline]
            fn deref_mut(&mut self) -> &mut $inner {
                &mut self.$field
            }
        }
    };
}
