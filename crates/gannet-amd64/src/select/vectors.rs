//! Selects AVX2 instructions for operations on long vectors.

use gannet_codegen::{Base, Kind, Mode, Need, Virtual, traits};
use gannet_ssa::{LaneOp, Ty, Value};
use gannet_target::runtime::STACK_GUARD_OFFSET;

use super::Selector;
use super::address::Source;
use crate::encoding::{Alu, Condition, Encoding, LONG, VEX};
use crate::instruction::{MachineOp, Role};
use crate::registers::{RSP, Register};

/// An instruction on 32 bytes of integers.
const fn long(map: u8, opcode: u8) -> Encoding {
    Encoding::new(0x66, map, opcode).with(LONG)
}

/// An instruction on 16 bytes of integers.
const fn short(map: u8, opcode: u8) -> Encoding {
    Encoding::new(0x66, map, opcode).with(VEX)
}

/// 0 for lanes of one byte, up to 3 for those of eight.
pub(super) fn rank(lane: Ty) -> usize {
    lane.size().ilog2() as usize
}

fn float(opcode: u8, lane: Ty) -> Encoding {
    Encoding::new(if lane == Ty::F64 { 0x66 } else { 0 }, 1, opcode).with(LONG)
}

/// The instruction for an operation on two vectors.
pub(super) fn binary(op: LaneOp, lane: Ty) -> Encoding {
    let by_size = |opcodes: &[(u8, u8)]| long(opcodes[rank(lane)].0, opcodes[rank(lane)].1);
    match op {
        LaneOp::And => long(1, 0xdb),
        LaneOp::AndNot => long(1, 0xdf),
        LaneOp::Or => long(1, 0xeb),
        LaneOp::Xor => long(1, 0xef),
        LaneOp::Add if lane.is_float() => float(0x58, lane),
        LaneOp::Mul if lane.is_float() => float(0x59, lane),
        LaneOp::Sub if lane.is_float() => float(0x5c, lane),
        LaneOp::Div => float(0x5e, lane),
        _ if lane.is_float() => float(0xc2, lane).with_immediate(1),
        LaneOp::Add => by_size(&[(1, 0xfc), (1, 0xfd), (1, 0xfe), (1, 0xd4)]),
        LaneOp::Sub => by_size(&[(1, 0xf8), (1, 0xf9), (1, 0xfa), (1, 0xfb)]),
        LaneOp::Mul if lane == Ty::I16 => long(1, 0xd5),
        LaneOp::Mul => long(2, 0x40),
        LaneOp::Min => by_size(&[(2, 0x38), (1, 0xea), (2, 0x39)]),
        LaneOp::Max => by_size(&[(2, 0x3c), (1, 0xee), (2, 0x3d)]),
        LaneOp::MinU => by_size(&[(1, 0xda), (2, 0x3a), (2, 0x3b)]),
        LaneOp::MaxU => by_size(&[(1, 0xde), (2, 0x3e), (2, 0x3f)]),
        LaneOp::Eq => by_size(&[(1, 0x74), (1, 0x75), (1, 0x76), (2, 0x29)]),
        // The instruction tests for greater.
        LaneOp::Lt => by_size(&[(1, 0x64), (1, 0x65), (1, 0x66), (2, 0x37)]),
        _ => unreachable!("{op:?} does not take two vectors of {lane:?}"),
    }
}

pub(super) fn widening(from: Ty, to: Ty, is_signed: bool) -> Encoding {
    let start = [0, 3, 5][rank(from)] + if is_signed { 0x20 } else { 0x30 };
    long(2, start + (rank(to) - rank(from) - 1) as u8)
}

/// The instruction that shifts each lane by an immediate, or slides the bytes of `I64` lanes.
pub(super) fn shift(op: LaneOp, lane: Ty) -> Encoding {
    let extension = match op {
        LaneOp::Shl => 6,
        LaneOp::Shr => 4,
        LaneOp::ShrU => 2,
        _ => 3,
    };
    long(1, 0x70 + rank(lane) as u8).extended(extension).with_immediate(1)
}

impl Selector<'_> {
    /// The scheduler asks by raising the stack guard above any stack.
    pub(super) fn must_yield(&mut self, value: Value) {
        let (result, guard) =
            (self.register(value), Mode::fixed(Base::Goroutine, STACK_GUARD_OFFSET));
        let compare = Encoding::alu(Alu::Compare, Ty::I64).extended(RSP.number());
        self.perform_immediate(compare, guard, 0);
        self.set_if(Condition::BELOW_OR_EQUAL, result);
    }

    fn new_vector(&mut self) -> Virtual {
        self.new_virtual(Kind::Value, Ty::LongVector)
    }

    /// `result` = `left` op `right`.
    fn three_operands(
        &mut self,
        encoding: Encoding,
        result: Virtual,
        left: Virtual,
        right: impl Into<Source>,
    ) {
        self.compute(encoding, result, right);
        self.operand(left, Need::Use, Role::Extra);
    }

    /// An instruction with an immediate, whose result and operand have these roles.
    pub(super) fn rearrange(
        &mut self,
        encoding: Encoding,
        [to, from]: [(Virtual, Role); 2],
        immediate: i32,
    ) {
        self.begin(MachineOp::Plain(encoding), 0);
        self.current().immediate = immediate;
        self.operand(to.0, Need::Define, to.1);
        self.operand(from.0, Need::Use, from.1);
    }

    fn shift_lanes(&mut self, op: LaneOp, lane: Ty, result: Virtual, operand: Virtual, count: i32) {
        self.rearrange(shift(op, lane), [(result, Role::Extra), (operand, Role::Rm)], count);
    }

    fn upper_half(&mut self, result: Virtual, operand: Virtual) {
        self.rearrange(
            long(3, 0x39).with_immediate(1),
            [(result, Role::Rm), (operand, Role::Reg)],
            1,
        );
    }

    pub(super) fn lanes(&mut self, value: Value, op: LaneOp, lane: Ty, operands: &[Value]) {
        if operands.iter().chain([&value]).any(|&it| self.ty(it) == Ty::Vector) {
            return self.short_lanes(value, op, lane, operands);
        }
        match op {
            LaneOp::Finish => {
                self.code.has_vectors = true;
                return self.begin(MachineOp::LeaveVectors, 0);
            }
            LaneOp::Store(to) => return self.store_narrowed(operands[0], operands[1], lane, to),
            _ => {}
        }
        let result = self.register(value);
        match op {
            LaneOp::Load(from) | LaneOp::LoadSigned(from) => {
                let mode = self.address(operands[0], 0);
                self.compute(widening(from, lane, op != LaneOp::Load(from)), result, mode);
            }
            LaneOp::Splat => self.splat(result, operands[0], lane),
            LaneOp::Blend => {
                let [mask, yes, no] = [0, 1, 2].map(|index| self.register(operands[index]));
                let (kept, chosen) = (self.new_vector(), self.new_vector());
                self.three_operands(binary(LaneOp::AndNot, lane), kept, mask, no);
                self.three_operands(binary(LaneOp::And, lane), chosen, mask, yes);
                self.three_operands(binary(LaneOp::Or, lane), result, kept, chosen);
            }
            LaneOp::MulHigh | LaneOp::MulHighU => self.high_products(result, op, operands),
            _ if operands.len() == 2 && self.ty(operands[1]) == Ty::LongVector => {
                let is_swapped = op == LaneOp::Lt && !lane.is_float();
                let left = self.register(operands[usize::from(is_swapped)]);
                let right = self.source(operands[usize::from(!is_swapped)]);
                self.three_operands(binary(op, lane), result, left, right);
                self.current().immediate =
                    i32::from(op == LaneOp::Lt) + 2 * i32::from(op == LaneOp::Le);
            }
            _ => {
                let count = operands.get(1).and_then(|&count| self.immediate(count)).unwrap_or(0);
                let operand = self.register(operands[0]);
                self.one_vector(op, lane, result, operand, count);
            }
        }
    }

    fn one_vector(&mut self, op: LaneOp, lane: Ty, result: Virtual, operand: Virtual, count: i32) {
        match op {
            LaneOp::First => {
                let encoding = Encoding::float_to_bits(lane).with(VEX);
                self.rearrange(encoding, [(result, Role::Rm), (operand, Role::Reg)], 0);
            }
            LaneOp::Slide if count == 16 => self.upper_half(result, operand),
            LaneOp::Slide => self.shift_lanes(op, Ty::I64, result, operand, count),
            LaneOp::SumBytes => {
                let (zero, anything) = (self.new_vector(), operand);
                self.three_operands(binary(LaneOp::Xor, lane), zero, anything, anything);
                self.three_operands(long(1, 0xf6), result, operand, zero);
            }
            LaneOp::Sqrt => self.compute(float(0x51, lane), result, operand),
            _ => self.shift_lanes(op, lane, result, operand, count),
        }
    }

    fn splat(&mut self, result: Virtual, scalar: Value, lane: Ty) {
        let source = match self.func.as_constant(scalar) {
            Some(_) => Mode::fixed(Base::Constant(self.register(scalar)), 0).into(),
            None if lane.is_float() => self.source(scalar),
            None => {
                let (low, scalar) = (self.new_vector(), self.register(scalar));
                self.compute(Encoding::bits_to_float(lane).with(VEX), low, scalar);
                low.into()
            }
        };
        self.compute(long(2, [0x78, 0x79, 0x58, 0x59][rank(lane)]), result, source);
    }

    /// The processor multiplies the even lanes, so the odd ones move there and back.
    fn high_products(&mut self, result: Virtual, op: LaneOp, operands: &[Value]) {
        let multiply = if op == LaneOp::MulHigh { long(2, 0x28) } else { long(1, 0xf4) };
        let (left, right) = (self.register(operands[0]), self.register(operands[1]));
        let [odd_left, odd_right, even, odd, even_high] = [(); 5].map(|()| self.new_vector());
        self.shift_lanes(LaneOp::ShrU, Ty::I64, odd_left, left, 32);
        self.shift_lanes(LaneOp::ShrU, Ty::I64, odd_right, right, 32);
        self.three_operands(multiply, even, left, right);
        self.three_operands(multiply, odd, odd_left, odd_right);
        self.shift_lanes(LaneOp::ShrU, Ty::I64, even_high, even, 32);
        self.three_operands(long(3, 0x02).with_immediate(1), result, even_high, odd);
        self.current().immediate = 0b1010_1010;
    }

    fn store_narrowed(&mut self, address: Value, vector: Value, lane: Ty, to: Ty) {
        let (mode, vector) = (self.address(address, 0), self.register(vector));
        let (upper, mut packed) = (self.new_vector(), self.new_vector());
        let pack = |from| match from {
            Ty::I16 => short(1, 0x67),
            Ty::I32 => short(2, 0x2b),
            _ => Encoding::new(0, 1, 0xc6).with(VEX).with_immediate(1),
        };
        self.upper_half(upper, vector);
        self.three_operands(pack(lane), packed, vector, upper);
        self.current().immediate = 0b1000_1000;
        let mut store = Encoding::STORE_VECTOR.with(VEX);
        if lane.size() > 2 * to.size() {
            let halves = std::mem::replace(&mut packed, self.new_vector());
            self.three_operands(pack(Ty::I16), packed, halves, halves);
            store = short(1, 0xd6);
        }
        self.perform(store, packed, mode);
        self.current().traits |= traits::EFFECT;
    }
}
