//! Chooses this processor's instructions.

mod arithmetic;
mod bits;
mod compare;
mod floats;
mod memory;
mod vectors;

use gannet_codegen::{Base, Class, Common, Mode, Need, Select, Virtual, Walk, extends, traits};
use gannet_ssa::{BinOp, Intrinsic, Layout, Op, TableId, Ty, Value};

use crate::encoding::{Field, ORDER_STORES, Transfer};
use crate::instruction::MachineOp;
use crate::machine::Arm64;
use crate::registers::GOROUTINE;

const D: Option<Field> = Some(Field::D);
const N: Option<Field> = Some(Field::N);
const M: Option<Field> = Some(Field::M);
const A: Option<Field> = Some(Field::A);

pub struct Selector<'a> {
    pub walk: Walk<'a, Arm64>,
    /// The carry that the nearest later sum takes in, and how many of its uses that accounts for.
    pub latest_carry: Option<(Value, u32)>,
}

extends!(Selector<'a>, walk: Walk<'a, Arm64>);

impl<'a> Select<'a, Arm64> for Selector<'a> {
    fn operation(&mut self, value: Value, op: Op) {
        match op {
            Op::Unary(op, operand) if self.ty(value).is_float() || self.ty(operand).is_float() => {
                self.float_unary(value, op, operand);
            }
            Op::Unary(op, operand) => self.unary(value, op, operand),
            Op::Binary(op, left, right) if self.ty(value).is_float() => {
                self.float_binary(value, op, left, right)
            }
            Op::Binary(op, left, right) => self.binary(value, op, left, right),
            Op::PtrAdd(base, distance) => self.binary(value, BinOp::Add, base, distance),
            Op::Compare(..) => self.boolean(value),
            Op::Select(condition, yes, no) => self.select(value, condition, yes, no),
            Op::Store { addr, offset, value: stored, .. } => {
                self.store(value, addr, offset, stored)
            }
            Op::Zero { dst, layout } => self.clear_object(dst, layout.size),
            Op::Atomic(op, operands) => self.atomic(value, op, self.func.list(operands)),
            Op::NilCheck(address) => self.nil_check(address),
            Op::BoundsCheck(bounds, is_signed, index, limit) => {
                self.bounds_check(bounds, is_signed, index, limit)
            }
            Op::PanicIf(condition, helper) => {
                self.jump_if(condition, |jump| MachineOp::PanicIf(jump, helper), traits::EFFECT);
                self.code.has_checks = true;
            }
            Op::Intrinsic(intrinsic, operands) => {
                self.intrinsic(value, intrinsic, self.func.list(operands))
            }
            _ => unreachable!("{op:?} is the same on every machine"),
        }
    }

    fn branch(&mut self, condition: Value) {
        self.jump_if(condition, MachineOp::Branch, 0);
    }

    fn switch(&mut self, index: Virtual, table: TableId) {
        self.begin(Common::Switch(table), 0);
        self.operand(index, Need::Use, N);
    }

    fn mode_for(&mut self, base: Value, offset: i32) -> Mode {
        self.address(base, offset, true)
    }

    fn read(&mut self, result: Virtual, mode: Mode, ty: Ty) {
        self.load(Transfer::load(ty), result, mode);
    }

    fn write(&mut self, mode: Mode, value: Value) {
        self.store_value(mode, value);
    }

    fn copy_memory(&mut self, to: Mode, from: Mode, layout: Layout) {
        self.copy_object(to, from, layout);
    }

    fn order_stores(&mut self) {
        self.begin(MachineOp::Word(ORDER_STORES), traits::EFFECT);
    }
}

impl Selector<'_> {
    fn intrinsic(&mut self, value: Value, intrinsic: Intrinsic, operands: &[Value]) {
        match intrinsic {
            Intrinsic::Prefetch => {
                let mode = self.mode_for(operands[0], 0);
                self.begin(MachineOp::Access(Transfer::PREFETCH), 0);
                self.address_operand(mode);
            }
            Intrinsic::CurrentG => self.define(MachineOp::Read(GOROUTINE), value),
            Intrinsic::CallerPc => self.define(MachineOp::ReturnAddress, value),
            Intrinsic::CallerSp => {
                self.define(MachineOp::Address, value);
                self.address_operand(Mode::fixed(Base::Incoming, -8));
            }
            Intrinsic::Lanes(op, lane) => self.lanes(value, op, lane, operands),
            Intrinsic::FusedMulAdd => self.fused_multiply_add(value, operands),
            Intrinsic::AddCarry
            | Intrinsic::AddCarryOut
            | Intrinsic::SubBorrow
            | Intrinsic::SubBorrowOut => {
                self.with_carry(value, intrinsic, operands);
            }
            _ => unreachable!("{intrinsic:?} is for another machine"),
        }
    }

    /// Starts an instruction that computes `value`.
    fn define(&mut self, op: MachineOp, value: Value) {
        let result = self.register(value);
        self.begin(op, 0);
        self.operand(result, Need::Define, D);
    }

    /// One machine instruction. The zero register stands for an operand that is missing.
    fn instruction<const COUNT: usize>(
        &mut self,
        (kind, word): (fn(u32) -> MachineOp, u32),
        result: Option<Virtual>,
        operands: [Option<Virtual>; COUNT],
    ) {
        let operands = || [Field::N, Field::M, Field::A].into_iter().zip(operands);
        let zeros: u32 = operands().filter(|it| it.1.is_none()).map(|it| it.0.zero()).sum();
        self.begin(kind(word | zeros), 0);
        result.into_iter().for_each(|result| self.operand(result, Need::Define, D));
        for (field, operand) in operands() {
            operand.into_iter().for_each(|operand| self.operand(operand, Need::Use, Some(field)));
        }
    }

    /// `result` = `word` of the `operands`.
    fn compute<const COUNT: usize>(
        &mut self,
        word: u32,
        result: Virtual,
        operands: [impl Into<Option<Virtual>>; COUNT],
    ) {
        self.instruction((MachineOp::Word, word), Some(result), operands.map(Into::into));
    }

    /// Likewise, with the registers of values.
    fn compute_value<const COUNT: usize>(
        &mut self,
        word: u32,
        value: Value,
        operands: [Value; COUNT],
    ) {
        let (result, operands) = (self.register(value), operands.map(|it| self.register(it)));
        self.compute(word, result, operands);
    }

    /// Likewise, into a new integer register.
    fn step<const COUNT: usize>(
        &mut self,
        word: u32,
        operands: [impl Into<Option<Virtual>>; COUNT],
    ) -> Virtual {
        let result = self.temporary(Class::Integer);
        self.compute(word, result, operands);
        result
    }

    /// Sets the flags by `word`, which has no result.
    fn set_flags<const COUNT: usize>(&mut self, word: u32, operands: [Virtual; COUNT]) {
        self.instruction((MachineOp::Flags, word), None, operands.map(Some));
    }

    /// The register of the integer `value`, unless that is zero.
    fn unless_zero(&mut self, value: Value) -> Option<Virtual> {
        (self.func.as_constant(value) != Some(0)).then(|| self.register(value))
    }

    /// What computes `value`, if its only user may do that as a part of its own instruction.
    fn absorbable(&self, value: Value) -> Option<Op> {
        (self.is_used_once(value) && self.is_near(value)).then(|| self.func.ops[value])
    }
}
