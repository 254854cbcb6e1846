//! Finds where each value and object is live, and what its next users want of it.
//!
//! Each value that is used outside its block is traced back from its uses to its definition, so
//! the cost is the total size of the live sets, with no iteration. One backward walk then notes
//! last uses, next uses, register hints, register pressure and live ranges.
//!
//! A position is the gap before the instruction with that index.

use std::ops::Range;

use gannet_base::Arena;
use gannet_ssa::{Block, Func};

use crate::code::{Code, Kind, Need, Virtual, traits};
use crate::machine::Machine;
use crate::registers::{Reg, RegSet};

/// The position of a use that does not come.
pub const NEVER: u32 = u32::MAX;
const NONE: u32 = u32::MAX;

/// What is known about one value's life.
#[derive(Clone, Copy)]
pub struct Life {
    /// The phi that it is passed to, directly or after being updated in place.
    pub phi: Option<Virtual>,
    /// The first instruction that uses it.
    pub first_use: u32,
    /// Its first entry in `ranges`.
    first_range: u32,
    /// One more than the index of the block being walked, if the value is live there.
    live_in_block: u32,
    /// The register that its next user wants, and how many calls follow that user.
    hint: Option<Reg>,
    hint_era: u32,
}

/// What is known about one block.
#[derive(Clone, Copy, Default)]
pub struct Demand {
    /// The most values of each class that are live at once.
    pub pressure: [u32; 2],
    /// The registers that its instructions other than calls insist on.
    pub fixed: RegSet,
    /// The first call from its start on, in the order of the blocks.
    pub next_call: u32,
}

/// A list in a shared vector: each entry holds the index of the next.
type Chain<T> = Vec<(T, u32)>;

/// The liveness of one function.
#[derive(Default)]
pub struct Liveness {
    pub(crate) lives: Arena<Virtual, Life>,
    pub(crate) demands: Arena<Block, Demand>,
    /// The calls at which the collector may scan the frame, last first.
    pub safepoints: Vec<u32>,
    ranges: Chain<Range<u32>>,
    /// The values live into each block.
    live_in: Vec<Vec<Virtual>>,
    /// For each value, its first entry in `events`, and one more than the last block that had one.
    heads: Arena<Virtual, (u32, u32)>,
    /// The blocks that define a value (true), or use it before any definition (false).
    events: Chain<(Block, bool)>,
    /// The values that some block uses before defining.
    exposed: Vec<Virtual>,
    /// The last value that was found live into each block, and the last found defined there.
    marks: Arena<Block, [Option<Virtual>; 2]>,
    stack: Vec<Block>,
}

/// What the backward walk carries from one instruction to the one before it.
struct Walk {
    wanted: RegSet,
    /// The number of calls passed.
    era: u32,
    next_call: u32,
    live: [u32; 2],
}

impl Liveness {
    /// Analyzes `code`, and fills in what its operands and instructions record about later ones.
    pub(crate) fn compute<M: Machine>(&mut self, func: &Func, code: &mut Code<M>) {
        self.find_live_sets(func, code);
        let life = Life {
            phi: None,
            first_use: NEVER,
            first_range: NONE,
            live_in_block: 0,
            hint: None,
            hint_era: 0,
        };
        self.lives.reset(code.virtuals.len(), life);
        self.demands.reset(func.blocks.len(), Demand::default());
        self.ranges.clear();
        self.safepoints.clear();
        let mut walk = Walk { wanted: RegSet::EMPTY, era: 0, next_call: NEVER, live: [0; 2] };
        for block in func.blocks.ids().rev() {
            self.walk_block(func, code, block, &mut walk);
        }
    }

    /// The values and objects that are live into `block`. Its phis are not.
    #[inline]
    pub fn live_in(&self, block: Block) -> &[Virtual] {
        &self.live_in[block.index()]
    }

    /// The positions at which `value` is live, in order.
    #[inline]
    pub fn ranges(&self, value: Virtual) -> impl Iterator<Item = Range<u32>> {
        let first = self.ranges.get(self.lives[value].first_range as usize);
        std::iter::successors(first, |entry| self.ranges.get(entry.1 as usize))
            .map(|entry| entry.0.clone())
    }

    fn find_live_sets<M: Machine>(&mut self, func: &Func, code: &Code<M>) {
        if self.live_in.len() < func.blocks.len() {
            self.live_in.resize_with(func.blocks.len(), Vec::new);
        }
        self.live_in[..func.blocks.len()].iter_mut().for_each(Vec::clear);
        self.find_events(func, code);
        self.marks.reset(func.blocks.len(), [None; 2]);
        for &value in &self.exposed {
            let mut next = self.heads[value].0;
            while let Some(&((block, defines), after)) = self.events.get(next as usize) {
                self.marks[block][usize::from(defines)] = Some(value);
                if !defines {
                    self.stack.push(block);
                }
                next = after;
            }
            while let Some(block) = self.stack.pop() {
                self.live_in[block.index()].push(value);
                for edge in &func.blocks[block].preds {
                    let marks = &mut self.marks[edge.block];
                    if !marks.contains(&Some(value)) {
                        marks[0] = Some(value);
                        self.stack.push(edge.block);
                    }
                }
            }
        }
    }

    fn find_events<M: Machine>(&mut self, func: &Func, code: &Code<M>) {
        const EXPOSED: u32 = 1 << 31;
        self.heads.reset(code.virtuals.len(), (NONE, 0));
        self.events.clear();
        self.exposed.clear();
        for block in func.blocks.ids() {
            let stamp = block.index() as u32 + 1;
            for operand in code.range(block).flat_map(|index| code.operands_of(index)) {
                let (head, seen) = &mut self.heads[operand.value];
                if operand.is_use() {
                    if *seen & !EXPOSED == stamp || code.virtuals[operand.value].is_recomputed() {
                        continue;
                    }
                    if *seen & EXPOSED == 0 {
                        self.exposed.push(operand.value);
                    }
                    *seen |= EXPOSED;
                }
                self.events.push(((block, !operand.is_use()), *head));
                (*head, *seen) = (self.events.len() as u32 - 1, *seen & EXPOSED | stamp);
            }
        }
    }

    /// Makes `value` live over `range`, which lies before its other ranges.
    #[inline]
    fn make_live<M: Machine>(
        &mut self,
        code: &Code<M>,
        value: Virtual,
        range: Range<u32>,
        walk: &mut Walk,
    ) {
        let data = &code.virtuals[value];
        if data.is_recomputed() {
            return;
        }
        walk.live[data.class as usize] += u32::from(data.kind == Kind::Value);
        let first = &mut self.lives[value].first_range;
        match self.ranges.get_mut(*first as usize) {
            Some((next, _)) if next.start == range.end => next.start = range.start,
            _ => {
                self.ranges.push((range, *first));
                *first = self.ranges.len() as u32 - 1;
            }
        }
    }

    fn walk_block<M: Machine>(
        &mut self,
        func: &Func,
        code: &mut Code<M>,
        block: Block,
        walk: &mut Walk,
    ) {
        let (range, stamp) = (code.range(block), block.index() as u32 + 1);
        walk.live = [0; 2];
        for edge in &func.blocks[block].succs {
            for index in 0..self.live_in(edge.block).len() {
                let value = self.live_in(edge.block)[index];
                if std::mem::replace(&mut self.lives[value].live_in_block, stamp) != stamp {
                    self.make_live(code, value, range.clone(), walk);
                }
            }
        }
        if let [edge] = func.blocks[block].succs[..] {
            for (phi, passed) in code.phis(edge.block).iter().zip(code.phi_values(block)) {
                let hint = self.lives[phi.value].hint.filter(|_| edge.block > block);
                let life = &mut self.lives[passed.value];
                life.phi = life.phi.or(Some(phi.value));
                if life.live_in_block != stamp && self.lives[phi.value].hint_era == walk.era {
                    (self.lives[passed.value].hint, self.lives[passed.value].hint_era) =
                        (hint, walk.era);
                }
            }
        }
        let mut demand = Demand::default();
        for index in range.clone().rev() {
            self.walk_definitions(code, index, stamp, walk);
            let fixed = self.walk_uses(code, range.start..index + 1, stamp, walk);
            let inst = &mut code.insts[index as usize];
            inst.wanted = walk.wanted;
            if inst.is(traits::LEAVES) {
                walk.wanted = fixed;
            } else {
                walk.wanted |= fixed | inst.clobbers;
                demand.fixed |= fixed | inst.clobbers;
            }
            demand.pressure = [0, 1].map(|class| demand.pressure[class].max(walk.live[class]));
        }
        self.demands[block] = Demand { next_call: walk.next_call, ..demand };
    }

    #[inline]
    fn walk_definitions<M: Machine>(
        &mut self,
        code: &mut Code<M>,
        index: u32,
        stamp: u32,
        walk: &mut Walk,
    ) {
        let inst = &code.insts[index as usize];
        let operands = &mut code.operands[inst.operand_indexes()];
        for operand in operands.iter_mut().filter(|operand| !operand.is_use()) {
            let life = &mut self.lives[operand.value];
            operand.dies = std::mem::take(&mut life.live_in_block) != stamp;
            operand.next_use = life.first_use;
            if operand.need != Need::DefineFixed {
                operand.reg = life.hint.filter(|_| life.hint_era == walk.era);
            }
            if !operand.dies {
                let data = &code.virtuals[operand.value];
                walk.live[data.class as usize] -= u32::from(data.kind == Kind::Value);
                self.ranges[life.first_range as usize].0.start = index + 1;
            }
        }
        if let [result, source, ..] = operands
            && (result.need == Need::DefineTied || inst.is(traits::REUSES))
            && self.lives[source.value].live_in_block != stamp
        {
            let phi = self.lives[result.value].phi;
            let life = &mut self.lives[source.value];
            (life.hint, life.hint_era, life.phi) = (result.reg, walk.era, life.phi.or(phi));
        }
        if inst.is(traits::LEAVES) {
            walk.era += 1;
        }
        if inst.is(traits::SAFEPOINT) {
            walk.next_call = index;
            self.safepoints.push(index);
        }
    }

    /// Visits the last instruction of `range`, which starts with the block. Returns its fixed uses.
    #[inline]
    fn walk_uses<M: Machine>(
        &mut self,
        code: &mut Code<M>,
        range: Range<u32>,
        stamp: u32,
        walk: &mut Walk,
    ) -> RegSet {
        let index = range.end - 1;
        let indexes = code.insts[index as usize].operand_indexes();
        let mut fixed = RegSet::EMPTY;
        for operand in code.operands[indexes.clone()].iter_mut().filter(|it| it.is_use()) {
            let life = &mut self.lives[operand.value];
            (operand.dies, operand.next_use) = (life.live_in_block != stamp, life.first_use);
            if operand.need == Need::UseFixed {
                (life.hint, life.hint_era) = (operand.reg, walk.era);
                fixed |= operand.reg;
            } else {
                operand.reg = life.hint.filter(|_| life.hint_era == walk.era);
            }
        }
        for position in indexes {
            let operand = code.operands[position];
            if operand.is_use() {
                let life = &mut self.lives[operand.value];
                life.first_use = index;
                if std::mem::replace(&mut life.live_in_block, stamp) != stamp {
                    self.make_live(code, operand.value, range.clone(), walk);
                }
            }
        }
        fixed
    }
}
