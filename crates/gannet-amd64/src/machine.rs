//! This processor's answers to the passes of `gannet-codegen`.

use std::ops::Range;

use gannet_codegen::{
    Class, Machine, Order, Place, Reg, RegMap, RegSet, Schedule, Tables, Virtual, traits,
};
use gannet_object::Function;
use gannet_ssa::{Func, Value};
use gannet_target::Target;

use crate::emit::Emission;
use crate::instruction::{Address, Base, MachineOp, Role};
use crate::registers::{self, Register};
use crate::select::Selection;
use crate::{Code, Inst, barrier_check, listing};

/// The return address and the saved frame pointer, which lie between the arguments and the locals.
const LINKAGE: i32 = 16;

#[derive(Clone, Copy, Debug, Default)]
pub struct Amd64;

impl Machine for Amd64 {
    type Op = MachineOp;
    type Role = Role;
    type Address = Address;
    type RegMap<T: Copy> = RegMap<T, { registers::COUNT }>;
    type Selection = Selection;
    type Emission = Emission;

    const IMPLIED: Role = Role::Implied;
    const INTEGER_ARGUMENTS: &[Reg] = &registers::INTEGER_ARGUMENTS;
    const FLOAT_ARGUMENTS: &[Reg] = &registers::FLOAT_ARGUMENTS;
    const SCRATCH: Reg = registers::SCRATCH;
    const BORROWED: RegSet = RegSet::of([registers::BORROWED]);
    const FRAME_ALIGNMENT: u32 = 8;
    const SHORTEST_INSTRUCTION: u32 = 1;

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

    fn dwarf_offset(place: Place, frame_size: u32) -> i32 {
        match place {
            Place::Local(offset) => offset as i32 - frame_size as i32 - LINKAGE,
            Place::Argument(offset) => offset as i32,
        }
    }

    #[inline]
    fn may_be_empty(inst: &Inst) -> bool {
        matches!(inst.op, MachineOp::Nothing | MachineOp::Copy | MachineOp::Jump)
    }

    #[inline]
    fn spoiled(inst: &Inst) -> RegSet {
        match inst.op {
            _ if inst.is(traits::LEAVES) => RegSet::ALL,
            MachineOp::BarrierStore { .. } => {
                inst.clobbers | (Self::allocatable(Class::Float) - inst.survivors)
            }
            _ => inst.clobbers,
        }
    }

    #[inline]
    fn needs_frame(inst: &Inst) -> bool {
        matches!(inst.op, MachineOp::BarrierStore { .. })
            || inst.address.is_some_and(|address| address.base == Base::Outgoing)
    }

    fn select(
        selection: &mut Selection,
        func: &Func,
        order: &Order,
        target: Target,
        code: &mut Code,
    ) {
        selection.select(func, order, target, code);
        code.is_movable = target.is_movable;
    }

    #[inline]
    fn virtual_of(selection: &Selection, func: &Func, value: Value) -> Option<Virtual> {
        selection.virtual_of(func, value)
    }

    fn emit(
        emission: &mut Emission,
        schedule: Schedule<Self>,
        tables: &mut Tables<Self>,
    ) -> Function {
        emission.emit(schedule, tables)
    }

    fn check_barriers(
        emission: &Emission,
        func: &Func,
        code: &Code,
        function: &Function,
    ) -> Result<(), String> {
        barrier_check::check_barriers(func, code, function, &emission.barrier_stores())
    }

    fn disassemble(code: &[u8]) -> Vec<(Range<u32>, String)> {
        listing::disassemble(code)
    }
}
