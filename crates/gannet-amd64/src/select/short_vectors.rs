//! Selects SSE2 instructions for operations on vectors of 16 bytes.
//!
//! What SSE2 lacks becomes a short sequence, or one instruction from `GOAMD64=v2` on. These
//! instructions fault on memory that is not aligned, so their operands are always registers.

use gannet_codegen::{Kind, Need, Virtual, traits};
use gannet_ssa::{LaneOp, Ty, Value};

use super::Selector;
use super::vectors::{binary, rank, shift, widening};
use crate::encoding::{Encoding, LONG};
use crate::instruction::{MachineOp, Role};

const fn packed(opcode: u8) -> Encoding {
    Encoding::new(0x66, 1, opcode)
}

/// Picks each 32 bits of the result by two bits of the immediate.
const SHUFFLE: Encoding = packed(0x70).with_immediate(1);
/// Picks the lower half of the result from the first operand, and the upper from the second.
const SHUFFLE_TWO: Encoding = Encoding::new(0, 1, 0xc6).with_immediate(1);
/// Multiplies the even lanes of 32 bits to 64.
const MULTIPLY_EVEN: Encoding = packed(0xf4);
const SUBTRACT_DOWN_TO_ZERO: Encoding = packed(0xd9);
const PACK_TO_UNSIGNED_BYTES: Encoding = packed(0x67);
const PACK_TO_SIGNED_HALVES: Encoding = packed(0x6b);
const SUM_DIFFERENCES: Encoding = packed(0xf6);
const ODD_LANES: i32 = 0b11_11_01_01;

/// The form for 16 bytes of an instruction for 32.
const fn shortened(long: Encoding) -> Encoding {
    Encoding { flags: long.flags & !LONG, ..long }
}

/// Alternates the lanes of the lower halves of two vectors.
fn interleave(lane: Ty) -> Encoding {
    packed([0x60, 0x61, 0x62, 0x6c][rank(lane)])
}

/// The integer types from `from` up to, and not including, `to`.
fn sizes_between(from: Ty, to: Ty) -> impl Iterator<Item = Ty> {
    [Ty::I8, Ty::I16, Ty::I32].into_iter().take(rank(to)).skip(rank(from))
}

impl Selector<'_> {
    pub(super) fn short_lanes(&mut self, value: Value, op: LaneOp, lane: Ty, operands: &[Value]) {
        let computed = match (op, operands) {
            (LaneOp::Store(to), &[address, vector]) => {
                return self.pack_and_store(address, vector, lane, to);
            }
            (LaneOp::First, &[vector]) => {
                let (result, vector) = (self.register(value), self.register(vector));
                let roles = [(result, Role::Rm), (vector, Role::Reg)];
                return self.rearrange(Encoding::float_to_bits(lane), roles, 0);
            }
            (LaneOp::Load(from) | LaneOp::LoadSigned(from), &[address]) => {
                self.load_and_unpack(address, from, lane, op != LaneOp::Load(from))
            }
            (LaneOp::Splat, &[scalar]) => self.spread(scalar, lane),
            (LaneOp::Slide | LaneOp::Shl | LaneOp::Shr | LaneOp::ShrU, &[vector, count]) => {
                let (vector, count) = (self.register(vector), self.immediate(count).unwrap_or(0));
                self.shifted_lanes(
                    op,
                    if op == LaneOp::Slide { Ty::I64 } else { lane },
                    vector,
                    count,
                )
            }
            (LaneOp::SumBytes, &[vector]) => {
                let (vector, zeros) = (self.register(vector), self.zeros());
                self.tied(SUM_DIFFERENCES, vector, zeros, 0)
            }
            (LaneOp::Sqrt, &[vector]) => {
                let (vector, prefix) =
                    (self.register(vector), if lane == Ty::F64 { 0x66 } else { 0 });
                self.untied(Encoding::new(prefix, 1, 0x51), vector, 0)
            }
            (LaneOp::Blend, &[mask, yes, no]) => {
                let [mask, yes, no] = [mask, yes, no].map(|it| self.register(it));
                self.blended(mask, yes, no)
            }
            _ => {
                let [left, right] = [0, 1].map(|index| self.register(operands[index]));
                self.pairwise(op, lane, left, right)
            }
        };
        // Every sequence ends with the instruction that makes its result.
        let (result, start) = (self.register(value), self.current().operands.start as usize);
        debug_assert_eq!(self.code.operands[start].value, computed);
        self.code.operands[start].value = result;
    }

    fn new_short_vector(&mut self) -> Virtual {
        self.new_virtual(Kind::Value, Ty::Vector)
    }

    /// A float zero is made by clearing the whole register, and is never stored.
    fn zeros(&mut self) -> Virtual {
        let zeros = self.zeros.unwrap_or_else(|| self.constant(Ty::F64, 0));
        *self.zeros.insert(zeros)
    }

    /// An instruction that overwrites the register of `left`.
    fn tied(
        &mut self,
        encoding: Encoding,
        left: Virtual,
        right: Virtual,
        immediate: i32,
    ) -> Virtual {
        let result = self.new_short_vector();
        self.begin(MachineOp::Plain(encoding), 0);
        self.current().immediate = immediate;
        self.operand(result, Need::DefineTied, Role::Reg);
        self.operand(left, Need::Use, Role::Implied);
        self.operand(right, Need::Use, Role::Rm);
        result
    }

    fn untied(&mut self, encoding: Encoding, operand: Virtual, immediate: i32) -> Virtual {
        let result = self.new_short_vector();
        self.rearrange(encoding, [(result, Role::Reg), (operand, Role::Rm)], immediate);
        result
    }

    fn shifted_lanes(&mut self, op: LaneOp, lane: Ty, vector: Virtual, count: i32) -> Virtual {
        let result = self.new_short_vector();
        self.modify(shortened(shift(op, lane)), result, vector, count);
        result
    }

    fn blended(&mut self, mask: Virtual, yes: Virtual, no: Virtual) -> Virtual {
        let difference = self.pairwise(LaneOp::Xor, Ty::I8, yes, no);
        let change = self.pairwise(LaneOp::And, Ty::I8, difference, mask);
        self.pairwise(LaneOp::Xor, Ty::I8, no, change)
    }

    fn pairwise(&mut self, op: LaneOp, lane: Ty, left: Virtual, right: Virtual) -> Virtual {
        use LaneOp::*;
        if op == MulHighU {
            return self.products(left, right, 0b11_01_11_01);
        }
        let encoding = shortened(binary(op, lane));
        if encoding.map > 1 && self.level < 2 {
            return self.substitute(op, lane, left, right);
        }
        if op == Lt && !lane.is_float() {
            return self.tied(encoding, right, left, 0);
        }
        let result =
            self.tied(encoding, left, right, i32::from(op == Lt) + 2 * i32::from(op == Le));
        if matches!(op, Add | Mul | Min | Max | MinU | MaxU | And | Or | Xor | Eq) {
            self.allow_commuting();
        }
        result
    }

    /// The sequence for an operation that came after SSE2.
    fn substitute(&mut self, op: LaneOp, lane: Ty, left: Virtual, right: Virtual) -> Virtual {
        use LaneOp::*;
        match (op, lane) {
            (Mul, _) => self.products(left, right, 0b10_00_10_00),
            (Eq, _) => {
                let halves = self.pairwise(Eq, Ty::I32, left, right);
                let others = self.untied(SHUFFLE, halves, 0b10_11_00_01);
                self.pairwise(And, lane, halves, others)
            }
            // Where the upper halves are equal, the borrow from the lower ones decides.
            (Lt, _) => {
                let borrow = self.pairwise(Sub, lane, left, right);
                let [equal, less] = [Eq, Lt].map(|op| self.pairwise(op, Ty::I32, left, right));
                let by_lower = self.pairwise(And, lane, borrow, equal);
                let either = self.pairwise(Or, lane, by_lower, less);
                self.untied(SHUFFLE, either, ODD_LANES)
            }
            (MinU | MaxU, Ty::I16) => {
                let excess = self.tied(SUBTRACT_DOWN_TO_ZERO, left, right, 0);
                let (op, start) = if op == MinU { (Sub, left) } else { (Add, right) };
                self.pairwise(op, lane, start, excess)
            }
            _ => {
                let mut keys = [left, right];
                if matches!(op, MinU | MaxU) {
                    let zeros = self.zeros();
                    let ones = self.pairwise(Eq, lane, zeros, zeros);
                    let signs = self.shifted_lanes(Shl, lane, ones, 31);
                    keys = keys.map(|key| self.pairwise(Xor, lane, key, signs));
                }
                if matches!(op, Min | MinU) {
                    keys.reverse();
                }
                let takes_right = self.pairwise(Lt, lane, keys[0], keys[1]);
                self.blended(takes_right, right, left)
            }
        }
    }

    /// The lower or the upper `halves` of the unsigned products of lanes of 32 bits.
    fn products(&mut self, left: Virtual, right: Virtual, halves: i32) -> Virtual {
        let odd = [left, right].map(|it| self.untied(SHUFFLE, it, ODD_LANES));
        let [even, odd] = [[left, right], odd].map(|[left, right]| {
            let product = self.tied(MULTIPLY_EVEN, left, right, 0);
            self.allow_commuting();
            product
        });
        let both = self.tied(SHUFFLE_TWO, even, odd, halves);
        self.untied(SHUFFLE, both, 0b11_01_10_00)
    }

    fn spread(&mut self, scalar: Value, lane: Ty) -> Virtual {
        let mut vector = self.register(scalar);
        if !lane.is_float() {
            vector = self.untied(Encoding::bits_to_float(lane), vector, 0);
        }
        for narrow in sizes_between(lane, Ty::I32) {
            vector = self.tied(interleave(narrow), vector, vector, 0);
        }
        self.untied(SHUFFLE, vector, if lane.size() == 8 { 0b01_00_01_00 } else { 0 })
    }

    fn load_and_unpack(&mut self, address: Value, from: Ty, lane: Ty, is_signed: bool) -> Virtual {
        let (mode, mut vector) = (self.address(address, 0), self.new_short_vector());
        if self.level >= 2 {
            self.compute(shortened(widening(from, lane, is_signed)), vector, mode);
            return vector;
        }
        match lane.size() / from.size() {
            2 => self.load(vector, mode, Ty::F64),
            4 => self.load(vector, mode, Ty::F32),
            _ => {
                let bytes = self.new_virtual(Kind::Value, Ty::I16);
                self.load(bytes, mode, Ty::I16);
                vector = self.untied(Encoding::bits_to_float(Ty::I32), bytes, 0);
            }
        }
        // The widest lanes that can be shifted with their sign.
        let shiftable = if lane == Ty::I64 { Ty::I32 } else { lane };
        for narrow in sizes_between(from, if is_signed { shiftable } else { lane }) {
            let upper = if is_signed { vector } else { self.zeros() };
            vector = self.tied(interleave(narrow), vector, upper, 0);
        }
        if is_signed && from != shiftable {
            let excess = (shiftable.bits() - from.bits()) as i32;
            vector = self.shifted_lanes(LaneOp::Shr, shiftable, vector, excess);
        }
        if is_signed && lane != shiftable {
            let signs = self.shifted_lanes(LaneOp::Shr, shiftable, vector, 31);
            vector = self.tied(interleave(shiftable), vector, signs, 0);
        }
        vector
    }

    fn pack_and_store(&mut self, address: Value, vector: Value, lane: Ty, to: Ty) {
        let (mode, mut vector) = (self.address(address, 0), self.register(vector));
        if (lane, to) == (Ty::I32, Ty::I16) {
            vector = self.shifted_lanes(LaneOp::Shl, lane, vector, 16);
            vector = self.shifted_lanes(LaneOp::Shr, lane, vector, 16);
        }
        match lane {
            Ty::I64 => vector = self.untied(SHUFFLE, vector, 0b10_00),
            Ty::I32 => vector = self.tied(PACK_TO_SIGNED_HALVES, vector, vector, 0),
            _ => {}
        }
        if to == Ty::I8 {
            vector = self.tied(PACK_TO_UNSIGNED_BYTES, vector, vector, 0);
        }
        let whole = if lane.size() == 2 * to.size() { Ty::F64 } else { Ty::F32 };
        self.perform(Encoding::store(whole), vector, mode);
        self.current().traits |= traits::EFFECT;
    }
}
