//! Chooses this processor's instructions.

mod address;
mod arithmetic;
mod build;
mod compare;
mod memory;
mod short_vectors;
mod unary;
mod vectors;

use gannet_codegen::{Base, Class, Common, Mode, Need, Select, Virtual, Walk, extends, traits};
use gannet_ssa::{Intrinsic, Layout, Op, TableId, Ty, Value};
use gannet_target::{Architecture, Target};

use crate::instruction::{MachineOp, Role};
use crate::machine::Amd64;
use crate::registers::GOROUTINE;

pub struct Selector<'a> {
    walk: Walk<'a, Amd64>,
    /// The `N` of `GOAMD64=vN`.
    level: u8,
    /// The carry that the nearest later sum takes in, and how many of its uses that accounts for.
    latest_carry: Option<(Value, u32)>,
    /// A vector of zeros, once something has asked for it.
    zeros: Option<Virtual>,
}

extends!(Selector<'a>, walk: Walk<'a, Amd64>);

impl<'a> Select<'a, Amd64> for Selector<'a> {
    fn operation(&mut self, value: Value, op: Op) {
        match op {
            Op::Unary(op, operand) => self.unary(value, op, operand),
            Op::Binary(op, left, right) => self.binary(value, op, left, right),
            Op::Compare(..) => self.boolean(value),
            Op::Select(condition, yes, no) => self.select(value, condition, yes, no),
            Op::PtrAdd(base, offset) => self.pointer_add(value, base, offset),
            Op::Store { addr, offset, value: stored, .. } => match self.merged_store(value, stored)
            {
                Some((merged, stored)) => self.store_merged(merged, stored),
                None => self.store(addr, offset, stored),
            },
            Op::Zero { dst, layout } => self.clear_object(dst, layout),
            Op::Atomic(op, operands) => self.atomic(value, op, self.func.list(operands)),
            Op::NilCheck(address) => self.nil_check(address),
            Op::BoundsCheck(bounds, is_signed, index, limit) => {
                self.bounds_check(bounds, is_signed, index, limit)
            }
            Op::PanicIf(condition, helper) => self.panic_if(condition, helper),
            Op::Intrinsic(intrinsic, operands) => {
                self.intrinsic(value, intrinsic, self.func.list(operands))
            }
            _ => unreachable!("{op:?} is the same on every machine"),
        }
    }

    fn branch(&mut self, condition: Value) {
        let condition = self.test(condition, true);
        self.begin(MachineOp::Branch(condition), traits::READS_FLAGS);
    }

    fn switch(&mut self, index: Virtual, table: TableId) {
        let base = self.temporary(Class::Integer);
        self.begin(Common::Switch(table), 0);
        self.operand(base, Need::DefineEarly, Role::Extra);
        self.operand(index, Need::Use, Role::Index);
    }

    fn mode_for(&mut self, base: Value, offset: i32) -> Mode {
        self.address(base, offset)
    }

    fn read(&mut self, result: Virtual, mode: Mode, ty: Ty) {
        self.load(result, mode, ty);
    }

    fn write(&mut self, mode: Mode, value: Value) {
        self.store_value(mode, value);
    }

    fn copy_memory(&mut self, to: Mode, from: Mode, layout: Layout) {
        self.copy_object(to, from, layout);
    }

    /// This processor makes stores visible in order.
    fn order_stores(&mut self) {}
}

impl<'a> Selector<'a> {
    pub fn new(walk: Walk<'a, Amd64>, target: Target) -> Self {
        let Architecture::Amd64 { level } = target.architecture else {
            unreachable!("{target:?} is another machine")
        };
        Self { walk, level, latest_carry: None, zeros: None }
    }

    fn intrinsic(&mut self, value: Value, intrinsic: Intrinsic, operands: &[Value]) {
        match intrinsic {
            Intrinsic::Prefetch => self.prefetch(operands[0]),
            Intrinsic::CurrentG | Intrinsic::CallerPc | Intrinsic::CallerSp => {
                self.read_machine(value, intrinsic)
            }
            Intrinsic::MustYield => self.must_yield(value),
            Intrinsic::Lanes(op, lane) => self.lanes(value, op, lane, operands),
            Intrinsic::FusedMulAdd => self.fused_multiply_add(value, operands),
            Intrinsic::DivWide | Intrinsic::RemWide => self.divide_wide(value, intrinsic, operands),
            _ => self.with_carry(value, intrinsic, operands),
        }
    }

    fn read_machine(&mut self, value: Value, intrinsic: Intrinsic) {
        let result = self.register(value);
        match intrinsic {
            Intrinsic::CallerPc => self.load(result, Mode::fixed(Base::Incoming, -8), Ty::I64),
            Intrinsic::CallerSp => self.load_address(result, Mode::fixed(Base::Incoming, 0), true),
            _ => {
                self.begin(MachineOp::Read(GOROUTINE), 0);
                self.operand(result, Need::Define, Role::Reg);
            }
        }
    }
}
