//! Selects NEON instructions for operations on vectors of 16 bytes.

use gannet_codegen::{Kind, Need, Virtual};
use gannet_ssa::{LaneOp, Ty, Value};

use super::{D, M, N, Selector};
use crate::encoding::{OR_VECTORS, Transfer, double};
use crate::instruction::MachineOp;

/// Makes an instruction take the upper half of a vector, or act on a whole one.
const UPPER: u32 = 1 << 30;
/// Makes one on signed lanes act on unsigned ones.
const UNSIGNED: u32 = 1 << 29;
const SHIFT_LEFT: u32 = 0x4f00_5400;
const SHIFT_RIGHT: u32 = 0x4f00_0400;
const WIDEN: u32 = 0x0f00_a400;
const NARROW: u32 = 0x0e21_2800;
const MULTIPLY_WIDENING: u32 = 0x0e20_c000;
const ODD_LANES: u32 = 0x4e00_5800;
/// Adds each two unsigned lanes into a wider one.
const ADD_NEIGHBOURS: u32 = 0x6e20_2800;
const EXTRACT: u32 = 0x6e00_0000;
const SPREAD_INTEGER: u32 = 0x4e00_0c00;
const SPREAD_LANE: u32 = 0x4e00_0400;
const FIRST_LANE: u32 = 0x0e00_3c00;
/// Replaces a mask by the bits of one operand or the other.
const BLEND: u32 = 0x6e60_1c00;
const MULTIPLY_ADD: u32 = 0x4e20_cc00;
const SQUARE_ROOT: u32 = 0x6ea1_f800;

/// The bits that make an instruction act on integer lanes of this type.
fn sized(lane: Ty) -> u32 {
    lane.size().ilog2() << 22
}

/// The integer types from `from` up to, and not including, `to`.
fn sizes_between(from: Ty, to: Ty) -> impl DoubleEndedIterator<Item = Ty> {
    [Ty::I8, Ty::I16, Ty::I32]
        .into_iter()
        .filter(move |it| (from.size()..to.size()).contains(&it.size()))
}

/// The instruction for an operation on two vectors, and whether it takes them the other way round.
fn binary(op: LaneOp, lane: Ty) -> (u32, bool) {
    let is_swapped = matches!(op, LaneOp::AndNot | LaneOp::Lt | LaneOp::Le);
    let word = match (op, lane.is_float()) {
        (LaneOp::And, _) => return (0x4e20_1c00, false),
        (LaneOp::AndNot, _) => return (0x4e60_1c00, true),
        (LaneOp::Or, _) => return (OR_VECTORS, false),
        (LaneOp::Xor, _) => return (0x6e20_1c00, false),
        (LaneOp::Add, true) => 0x4e20_d400,
        (LaneOp::Sub, true) => 0x4ea0_d400,
        (LaneOp::Mul, true) => 0x6e20_dc00,
        (LaneOp::Div, true) => 0x6e20_fc00,
        (LaneOp::Eq, true) => 0x4e20_e400,
        (LaneOp::Lt, true) => 0x6ea0_e400,
        (LaneOp::Le, true) => 0x6e20_e400,
        (LaneOp::Add, false) => 0x4e20_8400,
        (LaneOp::Sub, false) => 0x6e20_8400,
        (LaneOp::Mul, false) => 0x4e20_9c00,
        (LaneOp::Max, false) => 0x4e20_6400,
        (LaneOp::Min, false) => 0x4e20_6c00,
        (LaneOp::MaxU, false) => 0x6e20_6400,
        (LaneOp::MinU, false) => 0x6e20_6c00,
        (LaneOp::Eq, false) => 0x6e20_8c00,
        (LaneOp::Lt, false) => 0x4e20_3400,
        _ => unreachable!("{op:?} does not take two vectors of {lane:?}"),
    };
    (word | if lane.is_float() { double(lane) } else { sized(lane) }, is_swapped)
}

/// The instruction that shifts each lane by `count`, which may be more than its width.
fn shift(op: LaneOp, lane: Ty, count: u32) -> u32 {
    let bits = lane.bits();
    let right = SHIFT_RIGHT | (2 * bits - count.min(bits)) << 16;
    match op {
        _ if count == 0 => SHIFT_LEFT | bits << 16,
        LaneOp::Shl if count < bits => SHIFT_LEFT | (bits + count) << 16,
        LaneOp::Shr => right,
        _ => right | UNSIGNED,
    }
}

impl Selector<'_> {
    pub(super) fn lanes(&mut self, value: Value, op: LaneOp, lane: Ty, operands: &[Value]) {
        let (size, whole) = (lane.size() << 16, Ty::Vector.size());
        let constant =
            |value| self.func.as_constant(value).expect("the count is a constant") as u32;
        match (op, operands) {
            (LaneOp::Splat, &[scalar]) if lane.is_float() => {
                self.compute_value(SPREAD_LANE | size, value, [scalar])
            }
            (LaneOp::Splat, &[scalar]) => {
                self.compute_value(SPREAD_INTEGER | size, value, [scalar])
            }
            (LaneOp::First, &[vector]) => {
                self.compute_value(
                    FIRST_LANE | size | if lane.size() == 8 { UPPER } else { 0 },
                    value,
                    [vector],
                );
            }
            (LaneOp::Load(from) | LaneOp::LoadSigned(from), &[address]) => {
                let (mode, loaded) = (self.address(address, 0, false), self.new_vector());
                self.load(
                    Transfer::new(whole * from.size() / lane.size(), true, true),
                    loaded,
                    mode,
                );
                let widen = WIDEN | if op == LaneOp::Load(from) { UNSIGNED } else { 0 };
                let result = self.register(value);
                self.chain(
                    loaded,
                    sizes_between(from, lane).map(|it| widen | it.bits() << 16),
                    result,
                );
            }
            (LaneOp::Store(to), &[address, vector]) => {
                let (mode, vector, narrow) =
                    (self.address(address, 0, false), self.register(vector), self.new_vector());
                self.chain(
                    vector,
                    sizes_between(to, lane).rev().map(|it| NARROW | sized(it)),
                    narrow,
                );
                self.store_register(
                    Transfer::new(whole * to.size() / lane.size(), true, false),
                    Some(narrow),
                    mode,
                );
            }
            (LaneOp::SumBytes, &[vector]) => {
                let (result, vector) = (self.register(value), self.register(vector));
                self.chain(
                    vector,
                    sizes_between(Ty::I8, Ty::I64).map(|it| ADD_NEIGHBOURS | sized(it)),
                    result,
                );
            }
            (LaneOp::Slide, &[vector, count]) => {
                self.compute_value(EXTRACT | constant(count) << 11, value, [vector; 2])
            }
            (LaneOp::Shl | LaneOp::Shr | LaneOp::ShrU, &[vector, count]) => {
                self.compute_value(shift(op, lane, constant(count)), value, [vector]);
            }
            (LaneOp::Sqrt, &[vector]) => {
                self.compute_value(SQUARE_ROOT | double(lane), value, [vector])
            }
            (LaneOp::Blend, &[mask, yes, no]) => self.overwrite(BLEND, value, [mask, yes, no]),
            (LaneOp::MulAdd, &[left, right, addend]) => {
                self.overwrite(MULTIPLY_ADD | double(lane), value, [addend, left, right])
            }
            (LaneOp::MulHigh | LaneOp::MulHighU, &[left, right]) => {
                let multiply = MULTIPLY_WIDENING
                    | sized(lane)
                    | if op == LaneOp::MulHighU { UNSIGNED } else { 0 };
                let (result, factors) =
                    (self.register(value), [left, right].map(|it| self.register(it)));
                let products = [0, UPPER].map(|half| {
                    let product = self.new_vector();
                    self.compute(multiply | half, product, factors);
                    product
                });
                self.compute(ODD_LANES | sized(lane), result, products);
            }
            _ => {
                let (word, is_swapped) = binary(op, lane);
                self.compute_value(
                    word,
                    value,
                    [is_swapped, !is_swapped].map(|it| operands[usize::from(it)]),
                );
            }
        }
    }

    fn new_vector(&mut self) -> Virtual {
        self.new_virtual(Kind::Value, Ty::Vector)
    }

    /// Takes `vector` through each of `words` in turn, to `result`.
    fn chain(&mut self, mut vector: Virtual, words: impl Iterator<Item = u32>, result: Virtual) {
        let mut words = words.peekable();
        while let Some(word) = words.next() {
            let next = if words.peek().is_some() { self.new_vector() } else { result };
            self.compute(word, next, [std::mem::replace(&mut vector, next)]);
        }
    }

    /// An instruction whose result takes the place of the first of its `operands`.
    fn overwrite(&mut self, word: u32, value: Value, operands: [Value; 3]) {
        let (result, operands) = (self.register(value), operands.map(|it| self.register(it)));
        self.begin(MachineOp::Word(word), 0);
        self.operand(result, Need::DefineTied, D);
        operands
            .into_iter()
            .zip([None, N, M])
            .for_each(|(it, role)| self.operand(it, Need::Use, role));
    }
}
