//! This processor's answers to the passes of `gannet-codegen`.

use std::ops::Range;

use gannet_codegen::{
    Class, Common, Emit, Machine, Reg, RegMap, RegSet, Roles, Select, Walk, Writer,
};
use gannet_object::Function;
use gannet_target::Target;

use crate::assembler::Assembler;
use crate::emit::Emitter;
use crate::encoding::{Field, Jump};
use crate::instruction::MachineOp;
use crate::registers::{self, Register};
use crate::select::Selector;
use crate::{Code, barrier_check, listing};

#[derive(Clone, Copy, Debug, Default)]
pub struct Arm64;

impl Machine for Arm64 {
    type Op = MachineOp;
    type Role = Option<Field>;
    type RegMap<T: Copy> = RegMap<T, { registers::COUNT }>;
    type Jump = Jump;
    type Assembler = Assembler;

    const ROLES: Roles<Option<Field>> = Roles {
        implied: None,
        result: Some(Field::D),
        source: Some(Field::A),
        stored: Some(Field::D),
        base: Some(Field::N),
        index: Some(Field::M),
    };
    const INTEGER_ARGUMENTS: &[Reg] = &registers::INTEGER_ARGUMENTS;
    const FLOAT_ARGUMENTS: &[Reg] = &registers::FLOAT_ARGUMENTS;
    const CLOSURE: Reg = registers::CLOSURE;
    const CALLEE: Reg = registers::CALLEE;
    const BARRIER_BUFFER: Reg = registers::BARRIER_BUFFER;
    const SCRATCH: Reg = registers::SCRATCH;
    const BORROWED: RegSet = RegSet::EMPTY;
    const FRAME_ALIGNMENT: u32 = 16;
    /// The return address at the bottom, and the caller's saved frame pointer at the top.
    const FRAME_OVERHEAD: u32 = 16;
    const OUTGOING_OFFSET: u32 = 8;
    const LOCALS_GAP: u32 = 8;
    const TRAP: &[u8] = &[0; 4];
    const LOOP_ALIGNMENT: Option<u32> = None;
    const HAS_WIDE_BOOLEANS: bool = true;

    #[inline]
    fn class(reg: Reg) -> Class {
        reg.class()
    }

    #[inline]
    fn allocatable(class: Class) -> RegSet {
        registers::allocatable(class)
    }

    fn dwarf_number(reg: Reg) -> u8 {
        registers::dwarf_number(reg)
    }

    #[inline]
    fn common(op: MachineOp) -> Option<Common> {
        if let MachineOp::Common(common) = op { Some(common) } else { None }
    }

    fn is_plain(op: MachineOp) -> bool {
        matches!(op, MachineOp::Access(_))
    }

    #[inline]
    fn may_merge(op: MachineOp) -> bool {
        use MachineOp::{Access, Flags};
        matches!(op, Access(_) | Flags(_) | MachineOp::Common(Common::BarrierStore { .. }))
    }

    fn select(walk: Walk<Self>, _: Target) {
        Selector { walk, latest_carry: None }.select_all();
    }

    fn emit(writer: Writer<Self>) -> Function {
        Emitter { writer, compared: None }.emit_all()
    }

    fn check_barriers(
        code: &Code,
        function: &Function,
        stores: &[(u32, u32)],
    ) -> Result<(), String> {
        barrier_check::check_barriers(code, function, stores)
    }

    fn disassemble(code: &[u8]) -> Vec<(Range<u32>, String)> {
        listing::disassemble(code)
    }
}
