//! Selects operations on one value.

use gannet_codegen::{Class, Need, Virtual};
use gannet_ssa::{Op, Ty, UnOp, Value};

use super::Selector;
use super::arithmetic::working;
use crate::encoding::{Alu, Encoding, Float, Shift, Single};
use crate::instruction::{MachineOp, Role};

impl Selector<'_> {
    pub(super) fn unary(&mut self, value: Value, op: UnOp, operand: Value) {
        let (result, ty, from) = (self.register(value), self.ty(value), self.ty(operand));
        let encoding = match op {
            UnOp::Not
                if matches!(self.func.ops[operand], Op::Compare(..))
                    && self.is_used_once(operand) =>
            {
                return self.boolean(value);
            }
            UnOp::Neg | UnOp::Abs if ty.is_float() => return self.change_sign(result, op, operand),
            UnOp::Neg | UnOp::Complement | UnOp::Not | UnOp::ByteSwap => {
                return self.in_place(result, op, operand);
            }
            UnOp::TrailingZeros => return self.trailing_zeros(result, operand),
            UnOp::BitLen => return self.bit_length(result, operand),
            UnOp::Bitcast if !ty.is_float() => {
                let operand = self.register(operand);
                self.begin(MachineOp::Plain(Encoding::float_to_bits(ty)), 0);
                self.operand(result, Need::Define, Role::Rm);
                return self.operand(operand, Need::Use, Role::Reg);
            }
            UnOp::Bitcast => Encoding::bits_to_float(ty),
            UnOp::ZeroExtend => Encoding::load(from),
            UnOp::SignExtend => Encoding::load_signed(from, ty),
            UnOp::IntToFloat => Encoding::integer_to_float(from, ty),
            UnOp::FloatToInt => Encoding::float_to_integer(from, ty),
            UnOp::FloatToFloat => Encoding::float(Float::Convert, from),
            UnOp::Sqrt => Encoding::float(Float::SquareRoot, ty),
            UnOp::PopCount => Encoding::count_ones(ty),
            UnOp::RoundEven | UnOp::Floor | UnOp::Ceil | UnOp::Trunc => Encoding::round(ty),
            UnOp::Abs | UnOp::Truncate | UnOp::Rounded | UnOp::FloatToUnsigned => {
                unreachable!("{op:?} is never selected here")
            }
        };
        let source = self.source(operand);
        self.compute(encoding, result, source);
        let roundings = [UnOp::RoundEven, UnOp::Floor, UnOp::Ceil, UnOp::Trunc];
        self.current().immediate = roundings.iter().position(|&it| it == op).unwrap_or(0) as i32;
    }

    fn change_sign(&mut self, result: Virtual, op: UnOp, operand: Value) {
        let ty = self.ty(operand);
        let sign = 1 << (ty.bits() - 1);
        let (encoding, mask) = match op {
            UnOp::Neg => (Encoding::XOR_VECTOR, self.constant(ty, sign)),
            _ => (Encoding::AND_VECTOR, self.constant(ty, !sign)),
        };
        let operand = self.register(operand);
        self.begin(MachineOp::Plain(encoding), 0);
        self.operand(result, Need::DefineTied, Role::Reg);
        self.operand(operand, Need::Use, Role::Implied);
        self.operand(mask, Need::Use, Role::Rm);
    }

    fn in_place(&mut self, result: Virtual, op: UnOp, operand: Value) {
        let (ty, operand) = (self.ty(operand), self.register(operand));
        match (op, ty) {
            (UnOp::Neg, _) => {
                self.modify(Encoding::single(Single::Negate, working(ty)), result, operand, 0)
            }
            (UnOp::Complement, _) => {
                self.modify(Encoding::single(Single::Complement, working(ty)), result, operand, 0);
            }
            (UnOp::Not, _) => {
                self.modify(Encoding::alu_immediate(Alu::Xor, Ty::I32, 1), result, operand, 1)
            }
            _ => self.swap_bytes(result, operand, ty),
        }
    }

    /// Reverses bytes. Upper bits that were clean stay so.
    pub(super) fn swap_bytes(&mut self, result: Virtual, operand: Virtual, ty: Ty) {
        match ty {
            Ty::I8 => self.copy(result, operand),
            Ty::I16 => {
                self.modify(Encoding::shift_immediate(Shift::RotateLeft, ty), result, operand, 8)
            }
            _ => {
                self.begin(MachineOp::SwapBytes { is_wide: ty.size() == 8 }, 0);
                self.operand(result, Need::DefineTied, Role::Reg);
                self.operand(operand, Need::Use, Role::Implied);
            }
        }
    }

    fn trailing_zeros(&mut self, result: Virtual, operand: Value) {
        let (ty, operand) = (self.ty(operand), self.register(operand));
        if self.level >= 3 {
            return self.compute(Encoding::trailing_zeros(ty), result, operand);
        }
        // A processor without the instruction leaves the result as it was if the operand is zero.
        let width = self.constant(ty, ty.bits().into());
        self.combine(Encoding::trailing_zeros(ty), result, width, operand);
    }

    fn bit_length(&mut self, result: Virtual, operand: Value) {
        let (ty, operand) = (self.ty(operand), self.register(operand));
        let found = self.temporary(Class::Integer);
        if self.level >= 3 {
            let width = self.constant(ty, ty.bits().into());
            self.compute(Encoding::leading_zeros(ty), found, operand);
            return self.combine(Encoding::alu(Alu::Sub, Ty::I32), result, width, found);
        }
        let none = self.constant(Ty::I32, -1);
        self.combine(Encoding::highest_one(ty), found, none, operand);
        self.add_immediate(result, found, 1, Ty::I32);
    }
}
