//! The instructions that write memory, block by block, and whether any of them comes between two
//! accesses.
//!
//! A question walks back over the blocks and writes between the two, and gives up after a fixed
//! number of steps. Each access thus has its own chain of the writes that matter to it.

use std::ops::Range;

use gannet_base::Arena;
use gannet_ssa::{Block, Dominators, Func, Op, Ty, Value};
use smallvec::SmallVec;

use super::effects::written_by_call;
use super::{Effects, Place, root_of};
use crate::facts::Callees;
use crate::loops::makes_progress;

/// The blocks and writes that one question may look at.
const STEPS: usize = 64;

/// A place in the program: in a block, before the write with this index.
#[derive(Clone, Copy)]
pub struct Point {
    pub block: Block,
    index: u32,
}

#[derive(Default)]
pub struct Writes {
    /// The effects matter only for calls and atomics.
    writes: Vec<(Value, Effects)>,
    ranges: Arena<Block, Range<u32>>,
    /// The roots that are used other than as the address of an access.
    pub exposed: Arena<Value, bool>,
}

impl Writes {
    pub fn compute(&mut self, func: &Func, order: &[Block], callees: Callees) {
        self.writes.clear();
        self.ranges.reset(func.blocks.len(), 0..0);
        let has_locals =
            !func.allocs.is_empty() || func.signature.params.iter().any(|p| p.is_memory());
        self.exposed.reset(if has_locals { func.ops.len() } else { 0 }, false);
        for &block in order {
            let start = self.writes.len() as u32;
            for value in func.values(block) {
                match func.ops[value] {
                    Op::Call(..) => {
                        self.writes.push((value, Effects::of_call(func, value, callees)))
                    }
                    Op::Store { .. }
                    | Op::Move { .. }
                    | Op::Zero { .. }
                    | Op::Atomic(..)
                    | Op::CallClosure(..) => {
                        self.writes.push((value, Effects::Unknown));
                    }
                    _ => {}
                }
                if has_locals {
                    self.expose_operands(func, value);
                }
            }
            self.ranges[block] = start..self.writes.len() as u32;
        }
    }

    fn expose_operands(&mut self, func: &Func, value: Value) {
        let mut expose = |operand: Value| {
            if func.types[operand] == Ty::Ptr {
                self.exposed[root_of(func, operand)] = true;
            }
        };
        match func.ops[value] {
            Op::Load { .. }
            | Op::Move { .. }
            | Op::Zero { .. }
            | Op::PtrAdd(..)
            | Op::NilCheck(_) => {}
            Op::Store { value, .. } => expose(value),
            Op::Call(signature, list) | Op::CallClosure(signature, list) => {
                let operands = func.list(list);
                expose(operands[0]);
                let arguments = signature.params.iter().zip(&operands[1..]);
                arguments.filter(|pair| !pair.0.is_memory()).for_each(|pair| expose(*pair.1));
            }
            _ => func.for_each_operand(value, expose),
        }
    }

    pub fn start_of(&self, block: Block) -> Point {
        Point { block, index: self.ranges[block].start }
    }

    pub fn end_of(&self, block: Block) -> Point {
        Point { block, index: self.ranges[block].end }
    }

    fn write_at(&self, point: Point, value: Value) -> Option<Effects> {
        self.writes.get(point.index as usize).filter(|write| write.0 == value).map(|write| write.1)
    }

    /// Moves `point` from just before the instruction `value` to just after it.
    pub fn step_over(&self, point: &mut Point, value: Value) {
        point.index += u32::from(self.write_at(*point, value).is_some());
    }

    /// Whether `call`, which is at `point`, can return.
    pub fn returns(&self, point: Point, call: Value) -> bool {
        self.write_at(point, call) != Some(Effects::Diverges)
    }

    pub fn in_block(&self, block: Block) -> &[(Value, Effects)] {
        let Range { start, end } = self.ranges[block];
        &self.writes[start as usize..end as usize]
    }

    /// Whether `write` may change `place`.
    pub fn changes(&self, func: &Func, (write, effects): (Value, Effects), place: &Place) -> bool {
        let overlaps = |other: Place| place.may_overlap(&other, func, &self.exposed);
        let params = match effects {
            Effects::Params(params) => params,
            _ => 0,
        };
        let changes_shared = effects == Effects::Unknown && !place.is_private(func, &self.exposed);
        match func.ops[write] {
            Op::Call(signature, list) | Op::CallClosure(signature, list) => {
                changes_shared
                    || written_by_call(func, signature, list, params)
                        .any(|a| overlaps(Place::anywhere(func, a)))
            }
            Op::Atomic(..) => changes_shared,
            _ => Place::of(func, write).is_some_and(overlaps),
        }
    }

    /// Whether `place` surely holds at `to` what it held at `from`, which dominates `to`.
    pub fn is_unchanged(
        &self,
        func: &Func,
        order: &Dominators,
        place: &Place,
        from: Point,
        to: Point,
    ) -> bool {
        let mut steps = STEPS;
        let mut passes = |range: Range<u32>| {
            let Some(left) = steps.checked_sub(range.len() + 1) else { return false };
            steps = left;
            let writes = &self.writes[range.start as usize..range.end as usize];
            !writes.iter().rev().any(|&write| self.changes(func, write, place))
        };
        if from.block == to.block {
            return passes(from.index..to.index);
        }
        if !passes(self.ranges[to.block].start..to.index)
            || !passes(from.index..self.ranges[from.block].end)
        {
            return false;
        }
        // The first entry stands for the part of its block that is above `to`.
        let (mut blocks, mut done) = (SmallVec::<[Block; 32]>::from_slice(&[to.block]), 0);
        while let Some(&block) = blocks.get(done) {
            for edge in func.blocks[block].preds.iter().filter(|edge| edge.block != from.block) {
                if order.rank(edge.block) >= order.rank(block)
                    && may_wait(func, block, place, &self.exposed)
                {
                    return false;
                }
                if !blocks[1..].contains(&edge.block) {
                    if !passes(self.ranges[edge.block].clone()) {
                        return false;
                    }
                    blocks.push(edge.block);
                }
            }
            done += 1;
        }
        true
    }
}

/// Whether the loop at `header` may be waiting for another thread to change `place`.
fn may_wait(func: &Func, header: Block, place: &Place, exposed: &Arena<Value, bool>) -> bool {
    (func.attrs.in_runtime || !makes_progress(func, header)) && !place.is_private(func, exposed)
}
