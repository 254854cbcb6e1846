//! This processor's answers to the passes of `gannet-codegen`.

use std::ops::Range;

use gannet_codegen::{
    Class, Common, Emit, Machine, Reg, RegMap, RegSet, Roles, Select, Walk, Writer,
};
use gannet_object::Function;
use gannet_target::Target;

use crate::assembler::{Assembler, Jump};
use crate::emit::Emitter;
use crate::instruction::{MachineOp, Role};
use crate::registers::{self, Register};
use crate::select::Selector;
use crate::{Code, barrier_check, listing};

#[derive(Clone, Copy, Debug, Default)]
pub struct Amd64;

impl Machine for Amd64 {
    type Op = MachineOp;
    type Role = Role;
    type RegMap<T: Copy> = RegMap<T, { registers::COUNT }>;
    type Jump = Jump;
    type Assembler = Assembler;

    const ROLES: Roles<Role> = Roles {
        implied: Role::Implied,
        result: Role::Reg,
        source: Role::Rm,
        stored: Role::Reg,
        base: Role::Base,
        index: Role::Index,
    };
    const INTEGER_ARGUMENTS: &[Reg] = &registers::INTEGER_ARGUMENTS;
    const FLOAT_ARGUMENTS: &[Reg] = &registers::FLOAT_ARGUMENTS;
    const CLOSURE: Reg = registers::RDX;
    const CALLEE: Reg = registers::R12;
    const BARRIER_BUFFER: Reg = registers::R11;
    const SCRATCH: Reg = registers::SCRATCH;
    const BORROWED: RegSet = RegSet::of([registers::BORROWED]);
    const FRAME_ALIGNMENT: u32 = 8;
    const FRAME_OVERHEAD: u32 = 8;
    const OUTGOING_OFFSET: u32 = 0;
    /// The return address and the saved frame pointer.
    const LOCALS_GAP: u32 = 16;
    const TRAP: &[u8] = &[0xcc];
    const LOOP_ALIGNMENT: Option<u32> = Some(64);
    const HAS_WIDE_BOOLEANS: bool = false;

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
        matches!(op, MachineOp::Plain(_))
    }

    #[inline]
    fn may_merge(_: MachineOp) -> bool {
        false
    }

    fn select(walk: Walk<Self>, target: Target) {
        Selector::new(walk, target).select_all();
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
