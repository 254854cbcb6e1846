//! Selects operations on two or three values.

use gannet_codegen::{Class, Mode, Need, RegSet, Virtual, traits};
use gannet_ssa::{BinOp, Intrinsic, Op, Ty, Value};

use super::Selector;
use super::address::Source;
use crate::encoding::{Alu, Condition, Encoding, Float, Shift, Single};
use crate::instruction::{MachineOp, Role};
use crate::registers::{RAX, RCX, RDX};

/// The type in which an integer of type `ty` is computed.
pub fn working(ty: Ty) -> Ty {
    if ty.size() == 8 { Ty::I64 } else { Ty::I32 }
}

/// The instruction for an operation that can also update memory in place.
pub fn alu_of(op: BinOp) -> Option<Alu> {
    Some(match op {
        BinOp::Add => Alu::Add,
        BinOp::Sub => Alu::Sub,
        BinOp::And => Alu::And,
        BinOp::Or => Alu::Or,
        BinOp::Xor => Alu::Xor,
        _ => return None,
    })
}

impl Selector<'_> {
    pub(super) fn binary(&mut self, value: Value, op: BinOp, mut left: Value, mut right: Value) {
        let ty = self.ty(value);
        if op.is_commutative() && self.suits_source(left) > self.suits_source(right) {
            (left, right) = (right, left);
        }
        match op {
            _ if ty.is_float() => self.float_binary(value, op, left, right),
            BinOp::Or if self.load_merged(value, left, right) => {}
            BinOp::Add => self.add(value, left, right),
            BinOp::Sub | BinOp::And | BinOp::Or | BinOp::Xor => self.logic(value, op, left, right),
            BinOp::Mul | BinOp::MulHigh | BinOp::MulHighU => self.multiply(value, op, left, right),
            BinOp::Div | BinOp::DivU | BinOp::Rem | BinOp::RemU => {
                self.divide(value, op, left, right)
            }
            BinOp::Shl => self.shift(value, Shift::Left, left, right),
            BinOp::Shr => self.shift(value, Shift::Right, left, right),
            BinOp::ShrU => self.shift(value, Shift::RightUnsigned, left, right),
            BinOp::RotateLeft => self.shift(value, Shift::RotateLeft, left, right),
            BinOp::IfPositive | BinOp::NotBelow => unreachable!("the optimizer expands it"),
        }
    }

    /// How much is gained by making `value` the second operand.
    pub(super) fn suits_source(&self, value: Value) -> u8 {
        match self.func.ops[value] {
            Op::Const(_) => 2,
            _ => self.is_foldable_load(value).into(),
        }
    }

    fn float_binary(&mut self, value: Value, op: BinOp, left: Value, right: Value) {
        let float = match op {
            BinOp::Add => Float::Add,
            BinOp::Sub => Float::Sub,
            BinOp::Mul => Float::Multiply,
            _ => Float::Divide,
        };
        let (result, left, right) = (self.register(value), self.register(left), self.source(right));
        self.combine(Encoding::float(float, self.ty(value)), result, left, right);
        if op.is_commutative() {
            self.allow_commuting();
        }
    }

    fn add(&mut self, value: Value, left: Value, right: Value) {
        let (result, ty) = (self.register(value), working(self.ty(value)));
        if let Some(immediate) = self.immediate(right) {
            let left = self.register(left);
            return self.add_immediate(result, left, immediate, ty);
        }
        for (base, product) in [(left, right), (right, left)] {
            if let Some((index, shift)) =
                self.scaled(product).filter(|_| self.is_used_once(product) && self.is_near(product))
            {
                let mode = Mode::at(self.register(base), 0).indexed(self.register(index), shift);
                return self.load_address(result, mode, ty == Ty::I64);
            }
        }
        match (self.register(left), self.wide_source(right)) {
            (left, Source::Register(right)) => self.add_registers(result, left, right, ty),
            (left, right) => self.combine(Encoding::alu(Alu::Add, ty), result, left, right),
        }
    }

    fn logic(&mut self, value: Value, op: BinOp, left: Value, right: Value) {
        let (result, mut ty) = (self.register(value), working(self.ty(value)));
        let (alu, left) = (alu_of(op).expect("the caller matched it"), self.register(left));
        let bits = self.func.as_constant(right).map(|bits| self.ty(right).unsigned(bits));
        if alu == Alu::And && bits.is_some_and(|bits| bits <= u32::MAX.into()) {
            ty = Ty::I32;
            let mut types = [Ty::I8, Ty::I16, Ty::I32].into_iter();
            if let Some(kept) = types.find(|kept| bits == Some(kept.unsigned(-1))) {
                return self.compute(Encoding::load(kept), result, left);
            }
        }
        // A narrow constant is extended with zeros, so that the result may be too.
        match bits.filter(|&bits| ty == Ty::I32 || i32::try_from(bits as i64).is_ok()) {
            Some(bits) => self.modify(
                Encoding::alu_immediate(alu, ty, bits as i32),
                result,
                left,
                bits as i32,
            ),
            None => {
                let right = self.wide_source(right);
                self.combine(Encoding::alu(alu, ty), result, left, right);
                if op.is_commutative() {
                    self.allow_commuting();
                }
            }
        }
    }

    /// Completes an instruction that takes `low` in `RAX`, and leaves its results there and in `RDX`.
    fn use_accumulator(&mut self, results: [Option<Virtual>; 2], low: Virtual, operand: Source) {
        self.current().clobbers = RegSet::of([RAX, RDX]);
        for (result, reg) in results.into_iter().zip([RAX, RDX]) {
            if let Some(result) = result {
                self.fixed(result, Need::DefineFixed, reg, Role::Implied);
            }
        }
        self.fixed(low, Need::UseFixed, RAX, Role::Implied);
        self.source_operand(operand);
    }

    fn multiply(&mut self, value: Value, op: BinOp, left: Value, right: Value) {
        let is_other_half = |other| match other {
            Op::Binary(other, a, b) if (a, b) == (left, right) || (b, a) == (left, right) => {
                match op {
                    BinOp::Mul => matches!(other, BinOp::MulHigh | BinOp::MulHighU),
                    _ => other == BinOp::Mul,
                }
            }
            _ => false,
        };
        if !self.is_used_once(left) && self.join_partner(value, is_other_half) {
            return;
        }
        let partner = self.partner(value);
        if op == BinOp::Mul && partner.is_none() {
            return self.multiply_low(value, left, right);
        }
        let is_signed = [Some(value), partner]
            .into_iter()
            .flatten()
            .any(|half| matches!(self.func.ops[half], Op::Binary(BinOp::MulHigh, ..)));
        // A constant goes to the register that is overwritten.
        let (left, right) =
            if self.func.as_constant(right).is_some() { (right, left) } else { (left, right) };
        let (results, left, right) =
            (self.both_results(value, op == BinOp::Mul), self.register(left), self.source(right));
        let single = if is_signed { Single::Multiply } else { Single::MultiplyUnsigned };
        self.begin(MachineOp::Plain(Encoding::single(single, Ty::I64)), 0);
        self.use_accumulator(results, left, right);
    }

    fn multiply_low(&mut self, value: Value, left: Value, right: Value) {
        let (result, ty) = (self.register(value), working(self.ty(value)));
        match self.immediate(right) {
            Some(factor @ (3 | 5 | 9)) => {
                let left = self.register(left);
                let mode = Mode::at(left, 0).indexed(left, (factor - 1).ilog2() as u8);
                self.load_address(result, mode, ty == Ty::I64);
            }
            Some(factor) => {
                let left = self.wide_source(left);
                self.compute(Encoding::multiply_immediate(ty, factor), result, left);
                self.current().immediate = factor;
            }
            None => {
                let (left, right) = (self.register(left), self.wide_source(right));
                self.combine(Encoding::multiply(ty), result, left, right);
                self.allow_commuting();
            }
        }
    }

    fn divide(&mut self, value: Value, op: BinOp, left: Value, right: Value) {
        let Some((is_quotient, is_signed)) = self.unjoined_division(value, op, [left, right])
        else {
            return;
        };
        let size = self.ty(value).size();
        let is_guarded =
            is_signed && size >= 4 && self.func.as_constant(right).is_none_or(|it| it == -1);
        let (left, right) = (self.extended(left, is_signed), self.extended(right, is_signed));
        let results = self.both_results(value, is_quotient);
        self.begin(MachineOp::Divide { is_wide: size == 8, is_signed, is_guarded }, 0);
        self.use_accumulator(results, left, right.into());
    }

    /// A register that holds `value` in at least 32 bits.
    fn extended(&mut self, value: Value, is_signed: bool) -> Virtual {
        let (narrow, ty) = (self.register(value), self.ty(value));
        if ty.size() >= 4 || !is_signed && self.is_zero_extended(value) {
            return narrow;
        }
        let wide = self.temporary(Class::Integer);
        self.compute(
            if is_signed { Encoding::load_signed(ty, Ty::I32) } else { Encoding::load(ty) },
            wide,
            narrow,
        );
        wide
    }

    fn shift(&mut self, value: Value, shift: Shift, operand: Value, count: Value) {
        let exact = self.ty(value);
        let may_widen =
            shift == Shift::Left || shift == Shift::RightUnsigned && self.is_zero_extended(operand);
        let ty = if may_widen { working(exact) } else { exact };
        let (result, operand) = (self.register(value), self.register(operand));
        match self.func.as_constant(count).map(|count| count as i32 & (exact.bits() as i32 - 1)) {
            Some(1) if shift == Shift::Left => self.add_registers(result, operand, operand, ty),
            Some(count) => {
                self.modify(Encoding::shift_immediate(shift, ty), result, operand, count)
            }
            None => {
                let count = self.shift_count(count, ty);
                if self.level >= 3 && ty.size() >= 4 && shift != Shift::RotateLeft {
                    self.compute(Encoding::shift_anywhere(shift, ty), result, operand);
                    self.operand(count, Need::Use, Role::Extra);
                } else {
                    self.modify(Encoding::shift(shift, ty), result, operand, 0);
                    self.fixed(count, Need::UseFixed, RCX, Role::Implied);
                }
            }
        }
    }

    pub(super) fn divide_wide(&mut self, value: Value, intrinsic: Intrinsic, operands: &[Value]) {
        let is_quotient = intrinsic == Intrinsic::DivWide;
        if self.join_intrinsic(
            value,
            if is_quotient { Intrinsic::RemWide } else { Intrinsic::DivWide },
            operands,
        ) {
            return;
        }
        let [high, low, divisor] = [0, 1, 2].map(|index| self.register(operands[index]));
        let results = self.both_results(value, is_quotient);
        self.begin(MachineOp::Plain(Encoding::single(Single::DivideUnsigned, Ty::I64)), 0);
        self.use_accumulator(results, low, divisor.into());
        self.fixed(high, Need::UseFixed, RDX, Role::Implied);
    }

    pub(super) fn with_carry(&mut self, value: Value, intrinsic: Intrinsic, operands: &[Value]) {
        let (other, is_sum, plain, chained) = match intrinsic {
            Intrinsic::AddCarry => (Intrinsic::AddCarryOut, true, Alu::Add, Alu::AddCarry),
            Intrinsic::AddCarryOut => (Intrinsic::AddCarry, false, Alu::Add, Alu::AddCarry),
            Intrinsic::SubBorrow => (Intrinsic::SubBorrowOut, true, Alu::Sub, Alu::SubBorrow),
            _ => (Intrinsic::SubBorrow, false, Alu::Sub, Alu::SubBorrow),
        };
        if self.join_intrinsic(value, other, operands) {
            return;
        }
        let [sum, carry_out] = self.both_results(value, is_sum);
        let carry_value = if is_sum { self.partner(value) } else { Some(value) };
        let is_passed_on = carry_value.is_some_and(|carry| self.pass_carry_in_flags(carry));
        let has_carry = self.func.as_constant(operands[2]) != Some(0);
        if has_carry {
            let carry = self.register(operands[2]);
            self.perform_immediate(Encoding::test_bit_immediate(Ty::I32), carry, 0);
            let users = 1 + u32::from(self.partner(value).is_some());
            self.latest_carry = Some((operands[2], users));
        }
        let alu = if has_carry { chained } else { plain };
        let (sum, left) =
            (sum.unwrap_or_else(|| self.temporary(Class::Integer)), self.register(operands[0]));
        if let Some(immediate) = self.immediate(operands[1]) {
            self.modify(Encoding::alu_immediate(alu, Ty::I64, immediate), sum, left, immediate);
        } else {
            let right = self.register(operands[1]);
            self.combine(Encoding::alu(alu, Ty::I64), sum, left, right);
            if plain == Alu::Add {
                self.allow_commuting();
            }
        }
        self.current().traits |= if has_carry { traits::READS_FLAGS } else { 0 };
        if let Some(carry_out) = carry_out.filter(|_| !is_passed_on) {
            let byte = self.temporary(Class::Integer);
            self.set_if(Condition::BELOW, byte);
            self.compute(Encoding::load(Ty::I8), carry_out, byte);
            self.current().traits |= traits::READS_FLAGS;
        }
    }

    /// If the next instruction that touches the flags only puts `carry` back in them, removes it.
    /// Returns whether nothing else needs the value.
    fn pass_carry_in_flags(&mut self, carry: Value) -> bool {
        let register = self.register(carry);
        let moves = [Encoding::load(Ty::I64), Encoding::store(Ty::I64), Encoding::LOAD_ADDRESS];
        let keeps_flags = |op| matches!(op, MachineOp::Plain(it) if moves.contains(&it));
        self.pass_in_flags(keeps_flags, |inst, operands| {
            matches!(inst.op, MachineOp::Plain(it) if it == Encoding::test_bit_immediate(Ty::I32))
                && inst.immediate == 0
                && operands[0].value == register
        }) && self.latest_carry == Some((carry, self.uses(carry)))
    }

    pub(super) fn fused_multiply_add(&mut self, value: Value, operands: &[Value]) {
        let result = self.register(value);
        let [left, right, addend] = [0, 1, 2].map(|index| self.register(operands[index]));
        self.combine(Encoding::FUSED_MULTIPLY_ADD, result, addend, right);
        self.operand(left, Need::Use, Role::Extra);
    }
}
