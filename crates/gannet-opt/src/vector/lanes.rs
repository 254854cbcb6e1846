//! Translates the body of a loop to operations on vectors whose lanes all have one size.
//!
//! That size need not be the size of the values: bytes that are added as `int`s fit lanes of 16
//! bits. A lane holds some integer modulo its own size, and that integer equals the value modulo
//! the value's size. That is enough to add, multiply and store. To compare, shift right or extend,
//! the integer's range must show that the lane is the value, or the lane is made so if it is wide
//! enough. If neither works, the translation fails, and wider lanes are tried.
//!
//! Branches inside the body become masks, and both ways run.

use gannet_ssa::{Block, Func, LaneOp, Op, Terminator, Ty, UnOp, Value};
use gannet_target::Vectors;
use rustc_hash::FxHashMap;

use super::guards::Guards;
use super::reductions::Total;
use super::survey::{Class, INVARIANT, Survey};
use super::{Refusal, Writer};

/// The least and the greatest value of an integer.
#[derive(Clone, Copy, Debug)]
pub struct Range(pub i128, pub i128);

impl Range {
    /// All the values of a type.
    pub fn of(ty: Ty, is_signed: bool) -> Self {
        let count = 1 << ty.bits();
        if is_signed { Self(-count / 2, count / 2 - 1) } else { Self(0, count - 1) }
    }

    pub fn fits(self, ty: Ty, is_signed: bool) -> bool {
        let all = Self::of(ty, is_signed);
        all.0 <= self.0 && self.1 <= all.1
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    /// The range of a function that is at its extremes where its arguments are.
    pub fn combine(self, other: Self, function: fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let corners = [(self.0, other.0), (self.0, other.1), (self.1, other.0), (self.1, other.1)];
        let mut results =
            corners.into_iter().map(|(left, right)| function(left, right).map(|it| Self(it, it)));
        let first = results.next()??;
        results.try_fold(first, |all, next| Some(all.union(next?)))
    }
}

/// A vector of numbers, and the range of the integers that it stands for, if that is known.
#[derive(Clone, Copy)]
pub struct Numbers {
    pub vector: Value,
    pub range: Option<Range>,
}

#[derive(Clone, Copy)]
pub enum Translation {
    Numbers(Numbers),
    Mask(Value),
}

/// A vector loop's body under construction.
pub struct Body<'a> {
    pub writer: Writer<'a>,
    pub survey: &'a Survey,
    /// None in a rehearsal.
    pub guards: Option<&'a Guards>,
    /// The integer type of the lanes.
    pub lane: Ty,
    /// The block before the loop, where invariant vectors are made.
    setup: Block,
    /// The number of trips done.
    pub trip: Value,
    /// The trips beyond those that earlier copies of the body do.
    pub skipped: i64,
    pub translations: FxHashMap<Value, Translation>,
    splats: FxHashMap<Value, Value>,
    /// The trips that pass each block that not all do.
    masks: FxHashMap<Block, Option<Value>>,
}

impl<'a> Body<'a> {
    /// The cost of one vector of trips, if the loop can be translated with these lanes.
    pub fn rehearse(
        func: &mut Func,
        survey: &Survey,
        lane: Ty,
        vectors: Vectors,
    ) -> Result<u32, Refusal> {
        let (block, anything) = (survey.blocks[0], survey.accesses[0].address);
        let writer =
            Writer { pos: func.pos, func, block, vectors, rehearsal: Some(anything), cost: 0 };
        let mut body = Body::new(writer, survey, None, lane, block, anything);
        body.write(&[]).map(|_| body.writer.cost)
    }

    pub fn new(
        writer: Writer<'a>,
        survey: &'a Survey,
        guards: Option<&'a Guards>,
        lane: Ty,
        setup: Block,
        trip: Value,
    ) -> Self {
        let (translations, splats, masks) = Default::default();
        Self { writer, survey, guards, lane, setup, trip, skipped: 0, translations, splats, masks }
    }

    pub fn into_writer(self) -> Writer<'a> {
        self.writer
    }

    /// Writes the body, and gives what it accumulates for each phi that does not step. If the
    /// loop has a copy of the body already, `earlier` is what that gave.
    pub fn write(&mut self, earlier: &[Total]) -> Result<Vec<Total>, Refusal> {
        let survey = self.survey;
        self.translations.clear();
        for &block in &survey.blocks {
            if !survey.is_certain(block) {
                let mask = self.block_mask(block);
                self.masks.insert(block, mask.ok_or(Refusal::of_loop("a branch has no mask"))?);
            }
            for value in self.writer.func.values(block).collect::<Vec<_>>() {
                if survey.class(value) == Class::Element {
                    self.writer.pos = self.writer.func.positions[value];
                    let refusal = Refusal::at(value, "an operation has no vector form");
                    let translation = self.translate(block, value).ok_or(refusal)?;
                    self.translations.insert(value, translation);
                }
            }
        }
        let phis = self.writer.func.phis(survey.blocks[0]).map(|(phi, _)| phi);
        let carried: Vec<_> = phis.filter(|&phi| survey.class(phi) == Class::Carried).collect();
        let accumulate = |(index, phi)| {
            let why = match self.ty(phi).is_float() {
                true => "floats would be combined in another order",
                false => "a variable depends on earlier trips, and is not a sum or an extreme",
            };
            let refusal = Refusal::at(survey.next_value(self.writer.func, phi), why);
            self.accumulate(phi, earlier.get(index)).ok_or(refusal)
        };
        carried.into_iter().enumerate().map(accumulate).collect()
    }

    pub fn op(&self, value: Value) -> Op {
        self.writer.func.ops[value]
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.writer.func.types[value]
    }

    /// Whether the target can do `op` on these lanes.
    pub fn has(&self, op: LaneOp) -> bool {
        self.writer.has(op, self.lane)
    }

    pub fn apply(&mut self, op: LaneOp, operands: &[Value]) -> Value {
        self.writer.lanes(op, self.lane, operands)
    }

    /// Runs `write` before the loop.
    pub fn in_setup<T>(&mut self, write: impl FnOnce(&mut Writer) -> T) -> T {
        let body = std::mem::replace(&mut self.writer.block, self.setup);
        let (cost, result) = (self.writer.cost, write(&mut self.writer));
        (self.writer.block, self.writer.cost) = (body, cost);
        result
    }

    pub fn splat(&mut self, scalar: Value) -> Value {
        self.splats.get(&scalar).copied().unwrap_or_else(|| {
            let lane = self.ty(scalar);
            let vector = self.in_setup(|writer| writer.lanes(LaneOp::Splat, lane, &[scalar]));
            *self.splats.entry(scalar).or_insert(vector)
        })
    }

    pub fn constant(&mut self, bits: i64) -> Value {
        let scalar = self.writer.constant(self.lane, bits);
        self.splat(scalar)
    }

    /// An invariant integer in every lane, extended by its sign or not.
    pub fn invariant(&mut self, value: Value, is_signed: bool) -> Numbers {
        let (func, lane) = (&*self.writer.func, self.lane);
        let ty = func.types[value];
        let range = match func.ops[value] {
            Op::Const(bits) if is_signed => Range(bits.into(), bits.into()),
            Op::Const(bits) => Range(ty.unsigned(bits).into(), ty.unsigned(bits).into()),
            Op::Unary(UnOp::ZeroExtend, narrow) => Range::of(func.types[narrow], false),
            Op::Unary(UnOp::SignExtend, narrow) if is_signed => Range::of(func.types[narrow], true),
            _ => Range::of(ty, is_signed),
        };
        let first = self.guards.map_or(value, |guards| guards.first(value));
        let scalar = match ty.size().cmp(&lane.size()) {
            std::cmp::Ordering::Equal => first,
            order => {
                let extend = if is_signed { UnOp::SignExtend } else { UnOp::ZeroExtend };
                let op = if order.is_lt() { extend } else { UnOp::Truncate };
                self.in_setup(|writer| writer.add(Op::Unary(op, first), lane))
            }
        };
        Numbers { vector: self.splat(scalar), range: Some(range) }
    }

    /// `value` in a form that is right modulo the lesser of its size and the lanes'.
    pub fn numbers(&mut self, value: Value) -> Option<Numbers> {
        match self.translations.get(&value) {
            Some(&Translation::Numbers(numbers)) => Some(numbers),
            Some(&Translation::Mask(mask)) => {
                let one = self.constant(1);
                Some(Numbers {
                    vector: self.apply(LaneOp::And, &[mask, one]),
                    range: Some(Range(0, 1)),
                })
            }
            None if self.survey.class(value) != INVARIANT || self.ty(value) == Ty::Ptr => None,
            None if self.ty(value).is_float() => {
                let first = self.guards.map_or(value, |guards| guards.first(value));
                (self.ty(value).size() == self.lane.size())
                    .then(|| Numbers { vector: self.splat(first), range: None })
            }
            None => Some(self.invariant(value, true)),
        }
    }

    /// `value` in a form whose integer is the value itself, read with or without a sign.
    pub fn interpreted(&mut self, value: Value, is_signed: bool) -> Option<(Value, Range)> {
        let (ty, lane) = (self.ty(value), self.lane);
        let Numbers { vector, range } = match self.survey.class(value) {
            INVARIANT if ty.is_integer() => self.invariant(value, is_signed),
            _ => self.numbers(value)?,
        };
        if let Some(range) = range.filter(|range| range.fits(ty, is_signed)) {
            return Some((vector, range));
        }
        let vector = match (lane.bits().checked_sub(ty.bits())?, is_signed) {
            (0, _) => vector,
            (_, false) => {
                let kept = self.constant(ty.unsigned(-1) as i64);
                self.apply(LaneOp::And, &[vector, kept])
            }
            (excess, true) => {
                let raised = self.shift(LaneOp::Shl, vector, excess.into())?;
                self.shift(LaneOp::Shr, raised, excess.into())?
            }
        };
        Some((vector, Range::of(ty, is_signed)))
    }

    /// Two values in lanes that are those values, and whether the lanes have a sign.
    pub fn comparable(
        &mut self,
        values: [Value; 2],
        is_signed: bool,
    ) -> Option<([(Value, Range); 2], bool)> {
        let pair =
            [self.interpreted(values[0], is_signed)?, self.interpreted(values[1], is_signed)?];
        let range = pair[0].1.union(pair[1].1);
        [true, false].into_iter().find(|&it| range.fits(self.lane, it)).map(|it| (pair, it))
    }

    /// `value` in lanes that are the value, read with or without a sign.
    pub fn exact(&mut self, value: Value, is_signed: bool) -> Option<Value> {
        let (vector, range) = self.interpreted(value, is_signed)?;
        range.fits(self.lane, is_signed).then_some(vector)
    }

    pub fn shift(&mut self, op: LaneOp, vector: Value, count: i64) -> Option<Value> {
        let count = self.writer.constant(Ty::I64, count);
        self.has(op).then(|| self.apply(op, &[vector, count]))
    }

    /// The mask of the trips on which the boolean `value` is true.
    pub fn mask(&mut self, value: Value) -> Option<Value> {
        if let Some(&Translation::Mask(mask)) = self.translations.get(&value) {
            return Some(mask);
        }
        let (numbers, zero) = (self.exact(value, false)?, self.constant(0));
        Some(self.apply(LaneOp::Sub, &[zero, numbers]))
    }

    pub fn invert(&mut self, mask: Value) -> Value {
        let all = self.constant(-1);
        self.apply(LaneOp::Xor, &[mask, all])
    }

    /// The trips that are in both, where none stands for all.
    pub fn intersect(&mut self, first: Option<Value>, second: Option<Value>) -> Option<Value> {
        match (first, second) {
            (Some(first), Some(second)) => Some(self.apply(LaneOp::And, &[first, second])),
            _ => first.or(second),
        }
    }

    /// The trips that enter `block` from the predecessor with this index, or none for all.
    pub fn edge_mask(&mut self, block: Block, index: usize) -> Option<Option<Value>> {
        let edge = self.writer.func.blocks[block].preds[index];
        let arrived = self.masks.get(&edge.block).copied().flatten();
        match self.writer.func.blocks[edge.block].terminator {
            Terminator::Branch(condition)
                if self.survey.exit(self.writer.func, edge.block).is_none() =>
            {
                let holds = self.mask(condition)?;
                let taken = if edge.index == 0 { holds } else { self.invert(holds) };
                Some(self.intersect(arrived, Some(taken)))
            }
            _ => Some(arrived),
        }
    }

    fn block_mask(&mut self, block: Block) -> Option<Option<Value>> {
        let mut mask = self.edge_mask(block, 0)?;
        for index in 1..self.writer.func.blocks[block].preds.len() {
            mask = mask
                .zip(self.edge_mask(block, index)?)
                .map(|(known, more)| self.apply(LaneOp::Or, &[known, more]));
        }
        Some(mask)
    }
}
