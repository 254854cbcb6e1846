//! Selects operations on one integer, shifts, and fields of bits.

use gannet_codegen::{Class, Virtual};
use gannet_ssa::{BinOp, Op, Ty, UnOp, Value};

use super::Selector;
use crate::encoding::{
    self, INVERTS, LEADING_ZEROS, OR, SUB, Shift, Transfer, XOR, double, extract_bits, float,
    raise_bits, wide, with_mask,
};

/// Counts the ones in each of eight bytes.
const COUNT_IN_BYTES: u32 = 0x0e20_5800;
/// Adds up eight bytes.
const ADD_BYTES: u32 = 0x0e31_b800;

impl Selector<'_> {
    pub(super) fn unary(&mut self, value: Value, op: UnOp, operand: Value) {
        let (result, ty) = (self.register(value), self.ty(value));
        match op {
            UnOp::Not
                if matches!(self.func.ops[operand], Op::Compare(..))
                    && self.is_used_once(operand) =>
            {
                self.boolean(value);
            }
            UnOp::Not => self.compute_value(
                with_mask(XOR, ty, 1).expect("one bit is a mask"),
                value,
                [operand],
            ),
            UnOp::Neg | UnOp::Complement => {
                let (inner, shifting) =
                    self.shifted_operand(operand, false).unwrap_or((operand, 0));
                let (op, inner) =
                    (if op == UnOp::Neg { SUB } else { OR | INVERTS }, self.register(inner));
                self.compute(op | wide(ty) | shifting, result, [None, Some(inner)]);
            }
            UnOp::ZeroExtend => self.extend_with_zeros(value, operand),
            UnOp::SignExtend => match self.func.ops[operand] {
                Op::Load { addr, offset, .. } if self.is_foldable_load(operand) => {
                    let mode = self.address(addr, offset, true);
                    self.load(Transfer::load_signed(self.ty(operand), ty), result, mode);
                }
                _ => self.compute_value(
                    extract_bits(true, ty, 0, self.ty(operand).bits()),
                    value,
                    [operand],
                ),
            },
            UnOp::ByteSwap if ty == Ty::I8 => {
                self.compute_value(extract_bits(false, ty, 0, 8), value, [operand])
            }
            UnOp::ByteSwap => self.compute_value(encoding::reverse_bytes(ty), value, [operand]),
            _ => {
                let operand = self.register(operand);
                self.count_bits(op, ty, result, operand);
            }
        }
    }

    fn count_bits(&mut self, op: UnOp, ty: Ty, result: Virtual, operand: Virtual) {
        match op {
            UnOp::TrailingZeros => {
                let reversed = self.step(encoding::REVERSE_BITS | wide(ty), [operand]);
                self.compute(LEADING_ZEROS | wide(ty), result, [reversed]);
            }
            UnOp::BitLen => {
                let zeros = self.step(LEADING_ZEROS | wide(ty), [operand]);
                let width = self.constant(ty, ty.bits().into());
                self.compute(SUB, result, [width, zeros]);
            }
            UnOp::PopCount => {
                let steps = [float::FROM_BITS | wide(ty) | double(ty), COUNT_IN_BYTES, ADD_BYTES];
                let total = steps.into_iter().fold(operand, |before, word| {
                    let after = self.temporary(Class::Float);
                    self.compute(word, after, [before]);
                    after
                });
                self.compute(float::TO_BITS, result, [total]);
            }
            _ => unreachable!("{op:?} is no operation on an integer"),
        }
    }

    /// A register that holds `value` in at least 32 bits.
    pub(super) fn extended(&mut self, value: Value, is_signed: bool) -> Virtual {
        let (narrow, bits) = (self.register(value), self.ty(value).bits());
        if self.is_extended(value, is_signed) {
            narrow
        } else {
            self.step(extract_bits(is_signed, Ty::I32, 0, bits), [narrow])
        }
    }

    /// Whether the register of `value` holds it in at least 32 bits.
    pub(super) fn is_extended(&self, value: Value, is_signed: bool) -> bool {
        self.ty(value).size() >= 4 || !is_signed && self.is_zero_extended(value)
    }

    /// If `value` is another one shifted right by a constant, the instruction that takes this many
    /// of its lowest bits from that other.
    fn field_of(&self, value: Value, count: u32) -> Option<(u32, Value)> {
        let Op::Binary(BinOp::ShrU, whole, first) = self.absorbable(value)? else { return None };
        let ty = self.ty(whole);
        let first = self.func.as_constant(first)? as u32 % ty.bits();
        Some((extract_bits(false, ty, first, count.min(ty.bits() - first)), whole))
    }

    /// How many ones `mask` has, if it is a constant and they are its lowest bits.
    fn low_ones(&self, mask: Value) -> Option<u32> {
        let mask = self.ty(mask).unsigned(self.func.as_constant(mask)?);
        Some(mask.trailing_ones()).filter(|&ones| ones > 0 && ones == mask.count_ones())
    }

    /// If `bits & mask` is a field of another value, extracts that. Returns whether it did.
    pub(super) fn extract_field(&mut self, value: Value, bits: Value, mask: Value) -> bool {
        let found = self.low_ones(mask).and_then(|count| self.field_of(bits, count));
        found.inspect(|&(word, whole)| self.compute_value(word, value, [whole])).is_some()
    }

    fn extend_with_zeros(&mut self, value: Value, narrow: Value) {
        let count = self.ty(narrow).bits();
        let field = match self.absorbable(narrow) {
            Some(Op::Unary(UnOp::Truncate, wider)) => self.field_of(wider, count),
            _ => None,
        };
        let (word, whole) = field.unwrap_or((extract_bits(false, Ty::I32, 0, count), narrow));
        self.compute_value(word, value, [whole]);
    }

    pub(super) fn shift(&mut self, value: Value, op: BinOp, operand: Value, count: Value) {
        let (result, ty) = (self.register(value), self.ty(value));
        let constant = self.func.as_constant(count).map(|count| count as u32 % ty.bits());
        match (op, constant) {
            (BinOp::RotateLeft, _) => self.rotate(result, operand, count),
            (BinOp::Shl, Some(count)) => {
                let (inner, kept) = match self.absorbable(operand) {
                    Some(Op::Unary(UnOp::ZeroExtend, narrow)) => {
                        Some((narrow, self.ty(narrow).bits()))
                    }
                    Some(Op::Binary(BinOp::And, inner, mask)) => {
                        self.low_ones(mask).map(|it| (inner, it))
                    }
                    _ => None,
                }
                .unwrap_or((operand, u64::BITS));
                self.compute_value(raise_bits(ty, count, kept), value, [inner]);
            }
            (_, Some(count)) => {
                self.compute_value(
                    extract_bits(op == BinOp::Shr, ty, count, ty.bits() - count),
                    value,
                    [operand],
                );
            }
            (_, None) => {
                let (shift, operand) = match op {
                    BinOp::Shl => (Shift::Left, self.register(operand)),
                    BinOp::Shr => (Shift::Right, self.extended(operand, true)),
                    _ => (Shift::RightUnsigned, self.extended(operand, false)),
                };
                let count = self.shift_count(count, ty);
                self.compute(shift.variable(ty), result, [operand, count]);
            }
        }
    }

    /// The processor rotates to the right, and at least 32 bits: a narrower value is repeated.
    fn rotate(&mut self, result: Virtual, operand: Value, count: Value) {
        let (ty, mut whole) = (self.ty(operand), self.extended(operand, false));
        for bits in [8, 16].into_iter().filter(|&bits| bits >= ty.bits()) {
            whole = self.step(OR | Shift::Left.by(bits), [whole, whole]);
        }
        if let Some(count) = self.func.as_constant(count) {
            let first = count.wrapping_neg() as u32 % encoding::width(ty);
            return self.compute(encoding::extract_from_pair(ty, first), result, [whole, whole]);
        }
        let count = self.shift_count(count, ty);
        let negated = self.step(SUB, [None, Some(count)]);
        self.compute(Shift::RotateRight.variable(ty), result, [whole, negated]);
    }
}
