//! Finds out how each value of a loop changes from one trip to the next, and whether the loop has
//! a form that can be vectorized.

use gannet_ssa::{BinOp, Block, Bounds, Cond, Dominators, Func, Op, Terminator, Ty, UnOp, Value};
use rustc_hash::FxHashMap;

use super::Refusal;
use crate::memory::Place;

const MOST_BLOCKS: usize = 16;
const MOST_VALUES: usize = 250;
/// The most pairs of accesses that are tested for overlap.
const MOST_PAIRS: usize = 32;

/// How a value changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// By this much on each trip. With 0 it is invariant.
    Steps(i64),
    /// It compares a value that steps with an invariant one.
    Limit,
    /// It depends on this trip's elements.
    Element,
    /// It depends on the elements of earlier trips.
    Carried,
}

pub const INVARIANT: Class = Class::Steps(0);

/// A load or a store.
#[derive(Clone, Copy)]
pub struct Access {
    pub address: Value,
    pub offset: i32,
    pub size: u32,
    pub moves: bool,
    pub writes: bool,
}

/// A condition that holds as long as a value that steps has not reached a limit.
#[derive(Clone, Copy)]
pub struct Approach {
    /// `Lt`, `LtU` or `Ne`, between the two values.
    pub cond: Cond,
    pub low: Value,
    pub high: Value,
}

/// What is known about a loop.
pub struct Survey {
    /// Its blocks in reverse postorder, each with whether every whole trip passes it.
    pub blocks: Vec<Block>,
    is_certain: Vec<bool>,
    /// The index of the header's predecessor outside the loop. The other is inside.
    pub entry: usize,
    classes: FxHashMap<Value, Class>,
    /// Its accesses, in order.
    pub accesses: Vec<Access>,
    /// Each store that keeps one place equal to a phi, with that phi.
    pub mirrors: Vec<(Value, Value)>,
    /// The size of its largest element.
    pub widest: u32,
}

impl Survey {
    /// The survey of the loop of `blocks`, if its form is right.
    pub fn of(func: &Func, dominators: &Dominators, blocks: Vec<Block>) -> Result<Self, Refusal> {
        let header = &func.blocks[blocks[0]];
        let mut values = blocks.iter().flat_map(|&block| func.values(block));
        if let Some(call) = values.by_ref().take(MOST_VALUES).find(|&it| func.ops[it].is_call()) {
            return Err(Refusal::at(call, "it makes a call"));
        }
        insist(blocks.len() <= MOST_BLOCKS && values.next().is_none(), "it is too large")?;
        insist(!header.cold, "it rarely runs")?;
        let [first, second] = header.preds[..] else {
            return Err(Refusal::of_loop("it has several ways in, or several ways around"));
        };
        let (entry, latch) = if blocks.contains(&first.block) { (1, first) } else { (0, second) };
        let is_certain = blocks.iter().map(|&it| dominators.dominates(it, latch.block)).collect();
        let (classes, accesses, mirrors) = Default::default();
        let mut survey = Self { blocks, is_certain, entry, classes, accesses, mirrors, widest: 0 };
        let mut has_limit = false;
        for block in survey.blocks.clone() {
            for value in func.values(block) {
                let class = survey.classify(func, block, value);
                survey.classes.insert(value, class.map_err(|why| Refusal::at(value, why))?);
            }
            has_limit |= survey.check_end(func, block).ok_or(Refusal {
                why: "a branch or an exit is not of a form that can be counted ahead",
                culprit: func.terminator_operands(block).first().copied(),
            })?;
        }
        insist(has_limit, "it does not count by one to a limit")?;
        insist(survey.widest > 0, "it walks no array")?;
        insist(survey.pairs().count() <= MOST_PAIRS, "too many accesses may overlap")?;
        insist(!survey.feeds_next_trip(func), "a trip touches the elements of the next")?;
        Ok(survey)
    }

    /// About how many instructions one trip of the original loop takes.
    pub fn scalar_cost(&self, func: &Func) -> u32 {
        let works = |&value: &Value| match func.ops[value] {
            Op::Phi(_) | Op::Unary(UnOp::ZeroExtend | UnOp::SignExtend | UnOp::Truncate, _) => {
                false
            }
            _ => !matches!(self.class(value), Class::Steps(_)),
        };
        let values = self.blocks.iter().flat_map(|&block| func.values(block));
        (values.filter(works).count() + self.blocks.len() - 1) as u32
    }

    pub fn class(&self, value: Value) -> Class {
        self.classes.get(&value).copied().unwrap_or(INVARIANT)
    }

    pub fn is_certain(&self, block: Block) -> bool {
        self.blocks.iter().zip(&self.is_certain).any(|(&it, &is_certain)| it == block && is_certain)
    }

    fn phi_value(func: &Func, phi: Value, index: usize) -> Value {
        func.list(func.ops[phi].list().expect("a phi has a list"))[index]
    }

    /// What a phi of the header is on the first trip.
    pub fn first_value(&self, func: &Func, phi: Value) -> Value {
        Self::phi_value(func, phi, self.entry)
    }

    /// What a phi of the header is on the next trip.
    pub fn next_value(&self, func: &Func, phi: Value) -> Value {
        Self::phi_value(func, phi, 1 - self.entry)
    }

    /// The pairs of accesses, the earlier first, whose order may matter.
    pub fn pairs(&self) -> impl Iterator<Item = (Access, Access)> {
        let with_later = |(index, &earlier): (usize, &Access)| {
            self.accesses[index + 1..].iter().map(move |&later| (earlier, later))
        };
        self.accesses.iter().enumerate().flat_map(with_later).filter(|(earlier, later)| {
            let place = |it: &Access| (it.address, it.offset, it.size);
            (earlier.writes || later.writes) && !(earlier.moves && place(earlier) == place(later))
        })
    }

    /// If `block` ends with a way out, the condition, and what it is when the loop goes on.
    pub fn exit(&self, func: &Func, block: Block) -> Option<(Value, bool)> {
        let Terminator::Branch(condition) = func.blocks[block].terminator else { return None };
        let [first, second] = [0, 1].map(|it| self.blocks.contains(&func.successor(block, it)));
        (first != second).then_some((condition, first))
    }

    /// What makes the `condition` of class `Limit` stay equal to `wanted`.
    pub fn approach(&self, func: &Func, condition: Value, wanted: bool) -> Option<Approach> {
        match func.ops[condition] {
            Op::Unary(UnOp::Not, inner) => self.approach(func, inner, !wanted),
            Op::Compare(cond, left, right) if wanted => self.approach_of(cond, left, right),
            Op::Compare(cond, left, right) => self.approach_of(cond.negated_swapped(), right, left),
            _ => None,
        }
    }

    /// An "at most" is taken as a "less", which leaves one more trip to the original loop.
    pub fn approach_of(&self, cond: Cond, low: Value, high: Value) -> Option<Approach> {
        let cond = match cond {
            Cond::Lt | Cond::Le => Cond::Lt,
            Cond::LtU | Cond::LeU => Cond::LtU,
            Cond::Ne => Cond::Ne,
            Cond::Eq => return None,
        };
        match (self.class(low), self.class(high)) {
            (Class::Steps(1), INVARIANT) | (INVARIANT, Class::Steps(-1)) => {
                Some(Approach { cond, low, high })
            }
            (Class::Steps(-1), INVARIANT) | (INVARIANT, Class::Steps(1)) if cond == Cond::Ne => {
                Some(Approach { cond, low: high, high: low })
            }
            _ => None,
        }
    }

    /// Checks how `block` ends, and gives whether that limits the number of trips.
    fn check_end(&self, func: &Func, block: Block) -> Option<bool> {
        match (func.blocks[block].terminator, self.exit(func, block)) {
            (Terminator::Jump, _) => Some(false),
            (_, Some((condition, _))) if self.class(condition) == INVARIANT => Some(false),
            (_, Some((condition, wanted))) => self.approach(func, condition, wanted).map(|_| true),
            (Terminator::Branch(condition), _) => {
                matches!(self.class(condition), INVARIANT | Class::Element).then_some(false)
            }
            _ => None,
        }
    }

    fn classify(&mut self, func: &Func, block: Block, value: Value) -> Result<Class, &'static str> {
        let op = func.ops[value];
        let is_invariant = |operand| self.class(operand) == INVARIANT;
        match op {
            Op::Phi(_) if block == self.blocks[0] => Ok(self.classify_phi(func, value)),
            Op::Load { .. } if !self.is_certain(block) && !self.is_read_anyway(func, value) => {
                Err("only some trips make a load")
            }
            Op::Load { addr, offset, .. } => self.access(addr, offset, func.types[value], false),
            Op::Store { barrier: true, .. } => Err("it stores a pointer"),
            Op::Store { .. } if !self.is_certain(block) => Err("only some trips make a store"),
            Op::Store { addr, offset, value: stored, .. } if is_invariant(addr) => {
                let mut phis = func.phis(self.blocks[0]).map(|(phi, _)| phi);
                let phi = phis.find(|&phi| self.next_value(func, phi) == stored);
                self.mirrors.push((value, phi.ok_or("every trip stores to one place")?));
                self.access(addr, offset, func.types[stored], true).map(|_| Class::Carried)
            }
            Op::Store { addr, offset, value, .. } => match self.class(value) {
                INVARIANT | Class::Element => self.access(addr, offset, func.types[value], true),
                _ => Err("it stores the counter, or what depends on earlier trips"),
            },
            Op::NilCheck(operand) | Op::PanicIf(operand, _) => {
                is_invariant(operand).then_some(INVARIANT).ok_or("a check depends on an element")
            }
            Op::BoundsCheck(_, _, index, limit) if is_invariant(index) && is_invariant(limit) => {
                Ok(INVARIANT)
            }
            Op::BoundsCheck(bounds, _, index, limit) => {
                let approach = self.approach_of(condition_of(bounds), index, limit);
                approach.map(|_| Class::Limit).ok_or("an index does not step by one")
            }
            // A division may rely on a condition that the guards do not repeat.
            Op::Binary(op, ..)
                if op.is_division()
                    && func.types[value].is_integer()
                    && !self.is_certain(block) =>
            {
                Err("only some trips divide")
            }
            _ if op.is_pure() || matches!(op, Op::Phi(_)) => {
                self.classify_pure(func, value).ok_or("it uses the counter as data")
            }
            Op::Intrinsic(gannet_ssa::Intrinsic::FusedMulAdd, list)
                if !func.list(list).iter().all(|&it| is_invariant(it)) =>
            {
                self.classify_pure(func, value).ok_or("it uses the counter as data")
            }
            _ => Err("an operation has no vector form"),
        }
    }

    fn classify_phi(&self, func: &Func, phi: Value) -> Class {
        match func.ops[self.next_value(func, phi)] {
            Op::Binary(BinOp::Add, before, step) | Op::PtrAdd(before, step)
                if before == phi && matches!(func.types[phi], Ty::I64 | Ty::Ptr) =>
            {
                func.as_constant(step).map_or(Class::Carried, Class::Steps)
            }
            _ => Class::Carried,
        }
    }

    fn classify_pure(&self, func: &Func, value: Value) -> Option<Class> {
        let classes: Vec<Class> = func.operands(value).iter().map(|&it| self.class(it)).collect();
        let step = match (func.ops[value], &classes[..]) {
            _ if classes.contains(&Class::Carried) => return Some(Class::Carried),
            (Op::Phi(_), _) => return Some(Class::Element),
            _ if classes.contains(&Class::Element) => return Some(Class::Element),
            _ if classes.iter().all(|&class| class == INVARIANT) => 0,
            (Op::Compare(..), _) | (Op::Unary(UnOp::Not, _), [Class::Limit]) => {
                return Some(Class::Limit);
            }
            (op, &[Class::Steps(left), Class::Steps(right)]) => match op {
                Op::Binary(BinOp::Add, ..) | Op::PtrAdd(..) => left.checked_add(right)?,
                Op::Binary(BinOp::Sub, ..) => left.checked_sub(right)?,
                Op::Binary(BinOp::Mul, _, factor) => left.checked_mul(func.as_constant(factor)?)?,
                Op::Binary(BinOp::Shl, _, count) => left
                    .checked_mul(1 << func.as_constant(count).filter(|it| (0..32).contains(it))?)?,
                _ => return None,
            },
            _ => return None,
        };
        Some(Class::Steps(step))
    }

    fn access(
        &mut self,
        address: Value,
        offset: i32,
        ty: Ty,
        writes: bool,
    ) -> Result<Class, &'static str> {
        let (size, moves) = (ty.size(), self.class(address) != INVARIANT);
        self.accesses.push(Access { address, offset, size, moves, writes });
        if !moves {
            return Ok(INVARIANT);
        }
        self.widest = self.widest.max(size);
        match self.class(address) == Class::Steps(size.into()) {
            true if ty == Ty::Ptr => Err("its elements are pointers"),
            true => Ok(Class::Element),
            false => Err("an access does not step to the next element"),
        }
    }

    /// Whether every trip accesses the bytes of a `load` that only some make.
    fn is_read_anyway(&self, func: &Func, load: Value) -> bool {
        let (place, blocks) = (Place::of(func, load), self.blocks.iter());
        let certain = blocks.filter(|&&block| self.is_certain(block));
        let mut others = certain.flat_map(|&block| func.values(block));
        let covers =
            |other| Place::of(func, other).zip(place).is_some_and(|(it, own)| it.covers(&own));
        // The guards make an invariant load in its turn, which may be before the other's checks.
        self.class(func.operands(load)[0]) != INVARIANT && others.any(covers)
    }

    /// Whether a trip is known to touch what the next few do, so that the guards would always fail.
    fn feeds_next_trip(&self, func: &Func) -> bool {
        self.pairs().any(|(earlier, later)| {
            let (first, second) = (split_address(func, earlier), split_address(func, later));
            let distance = second.1.wrapping_sub(first.1);
            let too_near = match earlier.moves || later.moves {
                true => 1..8 * i64::from(later.size),
                false => 0..1,
            };
            first.0 == second.0 && too_near.contains(&distance)
        })
    }
}

fn insist(holds: bool, why: &'static str) -> Result<(), Refusal> {
    holds.then_some(()).ok_or(Refusal::of_loop(why))
}

/// What holds of the operands of a bounds check that passes.
pub fn condition_of(bounds: Bounds) -> Cond {
    if bounds == Bounds::Index { Cond::LtU } else { Cond::LeU }
}

/// The address of an access as its variable parts and a constant.
fn split_address(func: &Func, access: Access) -> ((Value, Option<Value>), i64) {
    let offset = i64::from(access.offset);
    let Op::PtrAdd(base, mut index) = func.ops[access.address] else {
        return ((access.address, None), offset);
    };
    if let Op::Binary(BinOp::Shl, unscaled, _) = func.ops[index] {
        index = unscaled;
    }
    match func.ops[index] {
        Op::Binary(BinOp::Add, variable, addend) if func.as_constant(addend).is_some() => {
            let addend = func.as_constant(addend).unwrap_or(0).wrapping_mul(access.size.into());
            ((base, Some(variable)), offset.wrapping_add(addend))
        }
        _ => ((base, Some(index)), offset),
    }
}
