//! Chooses what the registers hold at the start of a block.
//!
//! An ordinary join follows its busiest predecessor. A loop's header looks ahead instead: it loads
//! what the loop uses, constants included, and drops what would only be evicted inside it.

use gannet_ssa::{Block, LoopId};
use smallvec::SmallVec;

use super::{Allocator, State};
use crate::code::{Kind, Need, Operand, Virtual};
use crate::instruction::Common;
use crate::machine::Machine;
use crate::registers::{Class, Reg, RegSet};

/// A loop that calls this often for each trip keeps nothing but its phis in registers.
const BUSY_WITH_CALLS: f32 = 0.7;

/// How many uses are followed to see that a loop only passes a phi around.
const MOST_PASSES: u32 = 12;

/// What the hot blocks of a loop need.
#[derive(Clone, Copy, Default)]
pub struct LoopDemand {
    pressure: [u32; 2],
    fixed: RegSet,
    /// How often its blocks with calls run.
    calls: f32,
}

impl LoopDemand {
    fn include(&mut self, other: Self) {
        self.pressure = [0, 1].map(|class| self.pressure[class].max(other.pressure[class]));
        self.fixed |= other.fixed;
        self.calls += other.calls;
    }
}

impl<M: Machine> Allocator<'_, M> {
    pub(super) fn survey_loops(&mut self) {
        self.out.loops.reset(self.order.spans.len(), LoopDemand::default());
        for (block, &id) in self.order.loop_of.iter() {
            let Some(id) = id else { continue };
            let demand = self.liveness.demands[block];
            let has_call = demand.next_call < self.code.range(block).end;
            let calls = if has_call { self.order.frequency[block] } else { 0.0 };
            let (pressure, fixed) = (demand.pressure, demand.fixed);
            self.out.loops[id].include(LoopDemand { pressure, fixed, calls });
        }
        for (id, span) in self.order.spans.iter() {
            if let Some(parent) = span.parent {
                let inner = self.out.loops[id];
                self.out.loops[parent].include(inner);
            }
        }
    }

    pub(super) fn enter_block(&mut self) {
        let block = self.block;
        for &value in self.liveness.live_in(block) {
            self.track(value).live_into = block.index() as u32 + 1;
        }
        self.release(self.state.occupied);
        self.reserved = RegSet::EMPTY;
        let Some(primary) = self.primary_predecessor() else { return };
        let exit = self.out.exits[primary];
        for reg in exit.occupied.iter() {
            let value = exit.value(reg);
            if self.is_live_in(value) && self.regs_of(value).is_empty() {
                self.occupy(reg, value, exit.unsaved.contains(reg));
            }
        }
        if self.func.blocks[block].preds.len() > 1 {
            self.reconcile(primary);
            match self.order.headed_by(block) {
                Some(id) => self.enter_loop(id, primary),
                None => self.place_phis(primary, RegSet::EMPTY, false, &[]),
            }
        }
        if let Some(id) = self.order.loop_of[block] {
            let header = Block::new(self.order.spans[id].start as usize);
            self.reserved = self.out.entries.get(header).unwrap_or(&self.state).occupied;
        }
    }

    fn is_live_in(&self, value: Virtual) -> bool {
        self.out.tracks[value].live_into == self.block.index() as u32 + 1 || self.is_kept(value)
    }

    fn earlier_predecessors(&self) -> impl Iterator<Item = Block> {
        let preds = self.func.blocks[self.block].preds.iter();
        preds.map(|edge| edge.block).filter(|&pred| pred < self.block)
    }

    /// The predecessor whose registers are most worth keeping.
    #[inline]
    fn primary_predecessor(&self) -> Option<Block> {
        let worth = |&pred: &Block| {
            self.order.frequency[pred] * (2 + self.out.exits[pred].occupied.len()) as f32
        };
        self.earlier_predecessors().max_by(|a, b| worth(a).total_cmp(&worth(b)))
    }

    fn is_used_before_a_call(&self, next_use: u32) -> bool {
        next_use <= self.liveness.demands[self.block].next_call
    }

    /// Drops the values that another predecessor would reload in vain.
    fn reconcile(&mut self, primary: Block) {
        let (mut unsaved, mut missing) = (RegSet::EMPTY, RegSet::EMPTY);
        for pred in self.earlier_predecessors().filter(|&pred| pred != primary) {
            let exit = &self.out.exits[pred];
            let matters = self.order.frequency[pred] * 4.0 >= self.order.frequency[primary];
            for reg in self.state.occupied.iter() {
                match exit.find(self.state.value(reg), Some(reg)) {
                    Some(there) if exit.unsaved.contains(there) => unsaved |= reg,
                    None if matters => missing |= reg,
                    _ => {}
                }
            }
        }
        self.state.unsaved |= unsaved;
        for reg in missing.iter() {
            let value = self.state.value(reg);
            let next_use = self.out.tracks[value].next_use;
            if !self.is_used_before_a_call(next_use) && !self.is_needed_by_loop(reg, value) {
                self.release(reg.into());
            }
        }
    }

    /// Whether the current loop starts each trip with `value` in `reg`, and calls nothing on the way.
    fn is_needed_by_loop(&self, reg: Reg, value: Virtual) -> bool {
        self.order.loop_of[self.block].is_some_and(|id| {
            let header = self.out.entries.get(Block::new(self.order.spans[id].start as usize));
            header.is_some_and(|entry| entry.values[reg] == Some(value))
                && self.liveness.demands[self.block].next_call >= self.loop_body(id).end
        })
    }

    /// Gives each phi a register, if possible outside `shunned`, or else its slot. The `idle` ones get none.
    fn place_phis(&mut self, primary: Block, shunned: RegSet, is_eager: bool, idle: &[Virtual]) {
        let count = self.code.phis(self.block).len();
        let first = self.code.insts[self.at as usize].operand_indexes().start;
        let exit = self.out.exits[primary];
        // Phis that can stay where their value is choose first.
        for index in 0..count {
            let phi = self.code.operands[first + index];
            let passed = self.code.phi_values(primary)[index].value;
            let there = exit.find(passed, self.out.tracks[phi.value].phi_reg);
            let reg = (self.free_for(phi.value) - shunned) & there;
            if let Some(reg) = reg.first().filter(|_| !phi.dies && !idle.contains(&phi.value)) {
                self.define(first + index, Some(reg));
            }
        }
        for index in 0..count {
            let phi = self.code.operands[first + index];
            if self.regs_of(phi.value).is_empty() {
                let passed = self.code.phi_values(primary)[index].value;
                let is_at_hand =
                    self.code.virtuals[passed].is_recomputed() || exit.find(passed, None).is_some();
                let is_used =
                    || self.is_used_before_a_call(phi.next_use) && !self.goes_to_slot(phi);
                let is_worthy = !idle.contains(&phi.value) && (is_eager || is_at_hand || is_used());
                let free = self.free_for(phi.value);
                let hint = (free & self.out.tracks[phi.value].phi_reg).first().or(phi.reg);
                let reg = self.choose_among(free - shunned, phi.value, hint).or(free.first());
                self.define(first + index, reg.filter(|_| is_worthy && !phi.dies));
            }
            self.track(phi.value).phi_reg = self.code.operands[first + index].reg;
        }
        let in_memory = self.code.phis(self.block).iter().filter(|it| it.reg.is_none() && !it.dies);
        self.out.phis_in_memory = self.out.phis_in_memory.max(in_memory.count());
    }

    /// If the instruction `at` passes `value` to a phi: that phi, and the next use of `value`.
    fn passed_at(&self, value: Virtual, at: u32) -> Option<(Operand<M>, u32)> {
        (self.code.insts.get(at as usize)?.common() == Some(Common::Jump)).then_some(())?;
        let block = Block::new(self.code.starts.partition_point(|&start| start <= at) - 1);
        let phis = self.code.phis(self.func.successor(block, 0));
        let mut pairs = phis.iter().zip(self.code.phi_values(block));
        pairs.find(|(_, passed)| passed.value == value).map(|(&phi, passed)| (phi, passed.next_use))
    }

    /// Whether the next use of `phi` only passes it to another, which is in its slot.
    fn goes_to_slot(&self, phi: Operand<M>) -> bool {
        let target = self.passed_at(phi.value, phi.next_use);
        target.is_some_and(|(target, _)| self.out.tracks[target.value].born_in_memory)
    }

    /// Whether the loop that ends at `end` does nothing with the `phi` of its header but pass it on.
    fn is_idle(&self, phi: Operand<M>, end: u32) -> bool {
        let mut pending = SmallVec::<[_; 4]>::from_slice(&[(phi.value, phi.next_use)]);
        for _ in 0..MOST_PASSES {
            let Some((value, at)) = pending.pop() else { return true };
            if at < end {
                let Some((target, next_use)) = self.passed_at(value, at) else { return false };
                pending.push((value, next_use));
                pending
                    .extend((target.value != phi.value).then_some((target.value, target.next_use)));
            }
        }
        false
    }

    /// The phis that give up their registers, for lack of `room` for all the `candidates`.
    fn idle_phis(
        &self,
        id: LoopId,
        candidates: &[(u32, Virtual)],
        room: &mut [i32; 2],
    ) -> SmallVec<[Virtual; 4]> {
        let class_of = |value| self.code.virtuals[value].class as usize;
        let (end, mut wanted, mut idle) = (self.loop_body(id).end, [0; 2], SmallVec::new());
        candidates.iter().filter(|it| it.0 < end).for_each(|it| wanted[class_of(it.1)] += 1);
        for &phi in self.code.phis(self.block) {
            let class = class_of(phi.value);
            if room[class] < wanted[class] && !phi.dies && self.is_idle(phi, end) {
                room[class] += 1;
                idle.push(phi.value);
            }
        }
        idle
    }

    fn enter_loop(&mut self, id: LoopId, primary: Block) {
        let demand = self.out.loops[id];
        if demand.calls >= BUSY_WITH_CALLS * self.order.frequency[self.block] {
            self.release(self.state.occupied);
            return self.place_phis(primary, RegSet::EMPTY, false, &[]);
        }
        let before = self.state;
        self.release(before.occupied);
        let mut candidates = std::mem::take(&mut self.out.candidates);
        let mut room = self.rank_invariants(id, &before, &mut candidates);
        let idle = self.idle_phis(id, &candidates, &mut room);

        // What stays where it is comes first, then the phis, then what has to move or be loaded.
        let mut chosen = 0;
        for index in 0..candidates.len() {
            let value = candidates[index].1;
            let room = &mut room[self.code.virtuals[value].class as usize];
            if *room > 0 {
                *room -= 1;
                candidates.swap(chosen, index);
                chosen += 1;
                if let Some(reg) = before.find(value, None).filter(|&it| !demand.fixed.contains(it))
                {
                    self.occupy(reg, value, before.unsaved.contains(reg));
                }
            }
        }
        self.place_phis(primary, demand.fixed, true, &idle);
        let mut will_be_stored = RegSet::EMPTY;
        for &(_, value) in &candidates[..chosen] {
            if self.regs_of(value).is_empty()
                && let Some(reg) =
                    self.choose_among(self.free_for(value) - demand.fixed, value, None)
            {
                let was = before.find(value, None);
                self.occupy(reg, value, was.is_some_and(|was| before.unsaved.contains(was)));
            }
            if self.code.virtuals[value].is_recomputed() {
                let end = self.loop_body(id).end;
                self.track(value).kept_until = end;
            } else if demand.calls > 0.0 || room[self.code.virtuals[value].class as usize] <= 0 {
                will_be_stored |= self.regs_of(value);
            }
        }
        // A store that the loop is likely to need is made once, on the way in.
        self.state.unsaved -= will_be_stored;
        self.out.candidates = candidates;
    }

    /// Lists the values from outside a loop that deserve registers, best first. Returns how many of
    /// each class fit beside those that the loop computes.
    fn rank_invariants(
        &mut self,
        id: LoopId,
        before: &State<M>,
        out: &mut Vec<(u32, Virtual)>,
    ) -> [i32; 2] {
        const CONSTANT: u32 = 1 << 30;
        const UNUSED: u32 = 1 << 31;
        let (body, demand) = (self.loop_body(id), self.out.loops[id]);
        let mut room = [Class::Integer, Class::Float].map(|class| {
            let spare = (M::allocatable(class) & demand.fixed).len().min(1);
            (M::allocatable(class).len() - spare) as i32 - demand.pressure[class as usize] as i32
        });
        out.clear();
        for &value in self.liveness.live_in(self.block) {
            let data = &self.code.virtuals[value];
            if data.kind == Kind::Value {
                room[data.class as usize] += 1;
                let next_use = self.out.tracks[value].next_use;
                if next_use < body.end {
                    out.push((next_use, value));
                } else if demand.calls == 0.0 && before.find(value, None).is_some() {
                    out.push((UNUSED | next_use, value));
                }
            }
        }
        if self.order.spans[id].is_innermost && demand.calls == 0.0 {
            for at in body {
                for operand in self.code.operands_of(at) {
                    let is_first = self.out.tracks[operand.value].next_use == at;
                    let is_constant = self.code.virtuals[operand.value].is_recomputed();
                    if is_first && is_constant && operand.need <= Need::UseOrSlot {
                        out.push((CONSTANT | at, operand.value));
                    }
                }
            }
        }
        out.sort_unstable();
        out.dedup();
        room
    }

    /// Counts a store on each edge that has an unsaved value which its join expects in its slot.
    pub(super) fn count_stores_on_edges(&mut self) {
        for (block, data) in self.func.blocks.iter().filter(|(_, data)| data.preds.len() > 1) {
            let stamp = !(block.index() as u32);
            for &value in self.liveness.live_in(block) {
                self.track(value).live_into = stamp;
            }
            for edge in &data.preds {
                let (exit, entry) = (&self.out.exits[edge.block], &self.out.entries[block]);
                for reg in exit.unsaved.iter() {
                    let track = &mut self.out.tracks[exit.value(reg)];
                    if track.live_into == stamp && entry.expects_saved(exit.value(reg), reg) {
                        track.add_store(self.order.frequency[edge.block]);
                    }
                }
            }
        }
    }
}

impl<M: Machine> State<M> {
    /// Whether the live `value`, which is likely to be in `reg` if in any, has to be in its slot.
    pub fn expects_saved(&self, value: Virtual, reg: Reg) -> bool {
        self.find(value, Some(reg)).is_none_or(|there| !self.unsaved.contains(there))
    }
}
