//! Selects operations on two integers. The second operand of most can be shifted or extended free.

use gannet_codegen::{Class, Need, Virtual, traits};
use gannet_ssa::{BinOp, Intrinsic, Op, Ty, UnOp, Value};

use super::{N, Selector};
use crate::encoding::{
    self, ADD, AND, Condition, INVERTS, MULTIPLY_ADD, MULTIPLY_SUB, OR, SETS_FLAGS, SUB, Shift,
    XOR, extending, wide, with_mask, with_number,
};
use crate::instruction::MachineOp;

impl Selector<'_> {
    pub(super) fn binary(&mut self, value: Value, op: BinOp, mut left: Value, mut right: Value) {
        if op.is_commutative() && self.func.as_constant(left).is_some() {
            (left, right) = (right, left);
        }
        match op {
            BinOp::Add => self.sum(value, ADD, left, right),
            BinOp::Sub => self.sum(value, SUB, left, right),
            BinOp::And if self.extract_field(value, left, right) => {}
            BinOp::Or if self.load_merged(value, left, right) => {}
            BinOp::And => self.bitwise(value, AND, left, right),
            BinOp::Or => self.bitwise(value, OR, left, right),
            BinOp::Xor => self.bitwise(value, XOR, left, right),
            BinOp::Mul => self.multiply(value, left, right),
            BinOp::MulHigh => self.compute_value(encoding::MULTIPLY_HIGH, value, [left, right]),
            BinOp::MulHighU => {
                self.compute_value(encoding::MULTIPLY_HIGH_UNSIGNED, value, [left, right])
            }
            BinOp::Div | BinOp::DivU | BinOp::Rem | BinOp::RemU => {
                self.divide(value, op, left, right)
            }
            BinOp::Shl | BinOp::Shr | BinOp::ShrU | BinOp::RotateLeft => {
                self.shift(value, op, left, right)
            }
            BinOp::IfPositive | BinOp::NotBelow => unreachable!("the optimizer expands it"),
        }
    }

    /// If `value` is another one shifted by a constant: that, and the bits which make an instruction
    /// shift it. Only a bitwise one `may_rotate`.
    pub(super) fn shifted_operand(&self, value: Value, may_rotate: bool) -> Option<(Value, u32)> {
        let Op::Binary(op, inner, count) = self.func.ops[value] else { return None };
        let bits = self.ty(value).bits();
        let count = self.func.as_constant(count)? as u32 % bits;
        let shifting = match op {
            BinOp::Shl => Shift::Left.by(count),
            // The bits that would come in from above are undefined.
            _ if bits < 32 => return None,
            BinOp::Shr => Shift::Right.by(count),
            BinOp::ShrU => Shift::RightUnsigned.by(count),
            BinOp::RotateLeft if may_rotate => Shift::RotateRight.by((bits - count) % bits),
            _ => return None,
        };
        // A short shift to the left costs nothing, so each of several users may do it.
        let is_free =
            op == BinOp::Shl && count <= 4 && self.is_near(value) && !self.is_wanted(value);
        (is_free || self.absorbable(value).is_some()).then_some((inner, shifting))
    }

    /// If `value` is a narrower one extended, and perhaps shifted a little: that, and the bits which
    /// make a sum do so.
    fn extended_operand(&self, value: Value) -> Option<(Value, u32)> {
        let (value, count) = match self.absorbable(value)? {
            Op::Binary(BinOp::Shl, inner, count) => {
                (inner, self.func.as_constant(count).filter(|it| (0..=4).contains(it))?)
            }
            _ => (value, 0),
        };
        let (narrow, is_signed) = match self.absorbable(value)? {
            Op::Unary(UnOp::SignExtend, narrow) => (narrow, true),
            Op::Unary(UnOp::ZeroExtend, narrow) if !self.is_zero_extended(narrow) => {
                (narrow, false)
            }
            _ => return None,
        };
        Some((narrow, extending(self.ty(narrow), is_signed, count as u32)))
    }

    fn sum(&mut self, value: Value, op: u32, left: Value, right: Value) {
        let ty = self.ty(value);
        if let Some(word) = self.func.as_constant(right).and_then(|it| with_number(op, ty, it)) {
            return self.compute_value(word, value, [left]);
        }
        for &(left, right) in &[(left, right), (right, left)][..if op == ADD { 2 } else { 1 }] {
            if let Some(Op::Binary(BinOp::Mul, first, second)) = self.absorbable(right) {
                let op = if op == ADD { MULTIPLY_ADD } else { MULTIPLY_SUB };
                return self.compute_value(op | wide(ty), value, [first, second, left]);
            }
            if let Some((right, form)) =
                self.extended_operand(right).or_else(|| self.shifted_operand(right, false))
            {
                return self.compute_value(op | wide(ty) | form, value, [left, right]);
            }
        }
        self.compute_value(op | wide(ty), value, [left, right]);
    }

    fn bitwise(&mut self, value: Value, op: u32, left: Value, right: Value) {
        let ty = self.ty(value);
        // A narrow constant is extended with zeros, so that the result may be too.
        if let Some(mask) = self.func.as_constant(right).map(|bits| ty.unsigned(bits)) {
            let short = || with_mask(op, Ty::I32, mask).filter(|_| op == AND && mask >> 32 == 0);
            if let Some(word) = with_mask(op, ty, mask).or_else(short) {
                return self.compute_value(word, value, [left]);
            }
        }
        for (left, right) in [(left, right), (right, left)] {
            let (inner, inverts) = match self.absorbable(right) {
                Some(Op::Unary(UnOp::Complement, inner)) => (inner, INVERTS),
                _ => (right, 0),
            };
            let (inner, shifting) = self.shifted_operand(inner, true).unwrap_or((inner, 0));
            if inner != right {
                return self.compute_value(
                    op | wide(ty) | inverts | shifting,
                    value,
                    [left, inner],
                );
            }
        }
        self.compute_value(op | wide(ty), value, [left, right]);
    }

    fn multiply(&mut self, value: Value, left: Value, right: Value) {
        let ty = self.ty(value);
        let less_one = self.func.as_constant(right).map(|it| ty.unsigned(it.wrapping_sub(1)));
        match less_one.filter(|it| it.is_power_of_two()) {
            Some(power) => self.compute_value(
                ADD | wide(ty) | Shift::Left.by(power.ilog2()),
                value,
                [left, left],
            ),
            None => self.compute_value(
                MULTIPLY_ADD | wide(ty) | encoding::Field::A.zero(),
                value,
                [left, right],
            ),
        }
    }

    /// The processor divides the least integer by -1 as Go does.
    fn divide(&mut self, value: Value, op: BinOp, left: Value, right: Value) {
        let Some((is_quotient, is_signed)) = self.unjoined_division(value, op, [left, right])
        else {
            return;
        };
        let (size, [left, right]) =
            (wide(self.ty(value)), [left, right].map(|it| self.extended(it, is_signed)));
        let [quotient, remainder] = self.both_results(value, is_quotient);
        let quotient = quotient.unwrap_or_else(|| self.temporary(Class::Integer));
        let divide = if is_signed { encoding::DIVIDE } else { encoding::DIVIDE_UNSIGNED };
        self.compute(divide | size, quotient, [left, right]);
        if let Some(remainder) = remainder {
            self.compute(MULTIPLY_SUB | size, remainder, [quotient, right, left]);
        }
    }

    pub(super) fn with_carry(&mut self, value: Value, intrinsic: Intrinsic, operands: &[Value]) {
        let (other, is_sum, is_borrow) = match intrinsic {
            Intrinsic::AddCarry => (Intrinsic::AddCarryOut, true, false),
            Intrinsic::AddCarryOut => (Intrinsic::AddCarry, false, false),
            Intrinsic::SubBorrow => (Intrinsic::SubBorrowOut, true, true),
            _ => (Intrinsic::SubBorrow, false, true),
        };
        if self.join_intrinsic(value, other, operands) {
            return;
        }
        let [sum, carry_out] = self.both_results(value, is_sum);
        let carry_value = if is_sum { self.partner(value) } else { Some(value) };
        let is_passed_on = carry_value.is_some_and(|it| self.pass_carry_in_flags(it, is_borrow));
        let carry_in = self.unless_zero(operands[2]);
        if let Some(carry) = carry_in {
            self.begin(MachineOp::SetCarry { is_borrow }, 0);
            self.operand(carry, Need::Use, N);
            self.latest_carry = Some((operands[2], 1 + u32::from(self.partner(value).is_some())));
        }
        let op = match (carry_in, is_borrow) {
            (None, false) => ADD,
            (None, true) => SUB,
            (Some(_), false) => encoding::ADD_CARRY,
            (Some(_), true) => encoding::SUB_BORROW,
        };
        let sum = sum.unwrap_or_else(|| self.temporary(Class::Integer));
        let terms = [operands[0], operands[1]].map(|it| self.unless_zero(it));
        self.instruction((MachineOp::Flags, op | SETS_FLAGS | wide(Ty::I64)), Some(sum), terms);
        self.current().traits |= traits::READS_FLAGS;
        if let Some(carry_out) = carry_out.filter(|_| !is_passed_on) {
            self.set_if(
                if is_borrow { Condition::BELOW } else { Condition::ABOVE_OR_EQUAL },
                carry_out,
            );
        }
    }

    /// If the next instruction that touches the flags only puts `carry` back in them, removes it.
    /// Returns whether nothing else needs the value.
    fn pass_carry_in_flags(&mut self, carry: Value, is_borrow: bool) -> bool {
        let register: Virtual = self.register(carry);
        let keeps_flags =
            |op| matches!(op, MachineOp::Word(_) | MachineOp::Access(_) | MachineOp::Address);
        self.pass_in_flags(keeps_flags, |inst, operands| {
            matches!(inst.op, MachineOp::SetCarry { is_borrow: kind } if kind == is_borrow)
                && operands[0].value == register
        }) && self.latest_carry == Some((carry, self.uses(carry)))
    }
}
