//! Turns the allocator's edits into moves between real places, and adds those of the edges.
//!
//! The moves of an edge happen as if all at once. They are put in an order in which nothing is
//! overwritten before it is read, in linear time, and a cycle is broken by an exchange.

use gannet_base::Arena;
use gannet_ssa::{Block, Func};
use rustc_hash::FxHashMap;

use crate::code::{Code, Need, Virtual};
use crate::frame::{Frame, Place};
use crate::liveness::Liveness;
use crate::machine::Machine;
use crate::regalloc::{Allocation, Edit};
use crate::registers::Reg;

/// Somewhere that a value can come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// In a register.
    Register(Reg),
    /// In a slot.
    Stack(Place),
    /// Nowhere: it is computed.
    Recomputed(Virtual),
}

/// A move of one value. One that ends on the stack may use the scratch register.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    /// The instruction that it comes before.
    pub at: u32,
    /// Where the value goes.
    pub to: Location,
    /// Where it is.
    pub from: Location,
    /// The bytes that the value takes.
    pub size: u8,
    /// The two registers exchange their contents.
    pub is_swap: bool,
}

/// All the moves of a function.
#[derive(Default)]
pub struct Moves {
    /// The moves, in order.
    pub list: Vec<Move>,
    /// The index of each block's first move, and then their number.
    starts: Vec<u32>,
    parallel: Parallel,
    /// The join that each value was last found live into.
    live_into: Arena<Virtual, Option<Block>>,
}

/// What moves are made from.
#[derive(Clone, Copy)]
pub struct Decisions<'a, M: Machine> {
    /// The function, with its blocks in order.
    pub func: &'a Func,
    /// Its instructions, with their registers.
    pub code: &'a Code<M>,
    /// Where its values are live.
    pub liveness: &'a Liveness,
    pub(crate) allocation: &'a Allocation<M>,
    /// Where they are on the stack.
    pub frame: &'a Frame,
}

impl<M: Machine> Decisions<'_, M> {
    fn resting_place(&self, value: Virtual) -> Location {
        match self.code.virtuals[value].is_recomputed() {
            true => Location::Recomputed(value),
            false => Location::Stack(self.frame.place(value)),
        }
    }

    fn copy(&self, at: u32, value: Virtual, to: Location, from: Location) -> Move {
        Move { at, to, from, size: self.code.virtuals[value].size, is_swap: false }
    }

    fn store(&self, at: u32, value: Virtual, reg: Reg) -> Move {
        self.copy(at, value, self.resting_place(value), Location::Register(reg))
    }

    fn is_stored_early(&self, value: Virtual) -> bool {
        self.allocation.tracks[value].is_stored_at_definition()
    }
}

impl Moves {
    /// Lists the moves that the decisions call for.
    pub(crate) fn compute<M: Machine>(&mut self, decisions: Decisions<M>) {
        let Decisions { func, code, allocation, .. } = decisions;
        self.list.clear();
        self.starts.clear();
        self.live_into.reset(code.virtuals.len(), None);
        let mut edits = allocation.edits.iter().peekable();
        for (block, data) in func.blocks.iter() {
            self.starts.push(self.list.len() as u32);
            for at in code.range(block) {
                while let Some(&(_, edit)) = edits.next_if(|edit| edit.0 == at) {
                    self.add_edit(decisions, at, edit);
                }
                for operand in code.operands_of(at).iter().filter(|it| it.need > Need::Keep) {
                    if let Some(reg) = operand.reg
                        && decisions.is_stored_early(operand.value)
                    {
                        self.list.push(decisions.store(at + 1, operand.value, reg));
                    }
                }
            }
            if let [edge] = data.succs[..]
                && func.blocks[edge.block].preds.len() > 1
            {
                self.add_edge(decisions, block, edge.block);
            }
        }
        self.starts.push(self.list.len() as u32);
    }

    /// The moves in `block`.
    #[inline]
    pub fn of(&self, block: Block) -> &[Move] {
        &self.list[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    /// Whether any move comes right before the instruction `at`.
    pub fn come_before(&self, at: u32) -> bool {
        self.list.binary_search_by_key(&at, |step| step.at).is_ok()
    }

    #[inline]
    fn add_edit<M: Machine>(&mut self, decisions: Decisions<M>, at: u32, edit: Edit) {
        let register = Location::Register;
        self.list.push(match edit {
            Edit::Copy(to, from, value) => decisions.copy(at, value, register(to), register(from)),
            Edit::Swap(to, from) => {
                Move { at, to: register(to), from: register(from), size: 8, is_swap: true }
            }
            Edit::Load(to, value) => {
                decisions.copy(at, value, Location::Register(to), decisions.resting_place(value))
            }
            Edit::Store(value, _) if decisions.is_stored_early(value) => return,
            Edit::Store(value, from) => decisions.store(at, value, from),
        });
    }

    fn add_edge<M: Machine>(&mut self, decisions: Decisions<M>, from: Block, to: Block) {
        let Decisions { code, allocation, liveness, frame, .. } = decisions;
        let at = code.range(from).end - 1;
        let (exit, entry) = (&allocation.exits[from], &allocation.entries[to]);
        let source = |value, likely| {
            exit.find(value, likely)
                .map_or_else(|| decisions.resting_place(value), Location::Register)
        };
        let pending = &mut self.parallel.pending;
        let mut others = entry.occupied;
        for (phi, passed) in code.phis(to).iter().zip(code.phi_values(from)) {
            if !phi.dies {
                let to =
                    phi.reg.map_or_else(|| decisions.resting_place(phi.value), Location::Register);
                let from = source(passed.value, phi.reg);
                let sized = if matches!(to, Location::Stack(_)) { phi } else { passed };
                pending.push(decisions.copy(at, sized.value, to, from));
                others -= phi.reg;
            }
        }
        for reg in others.iter() {
            let value = entry.value(reg);
            pending.push(decisions.copy(
                at,
                value,
                Location::Register(reg),
                source(value, Some(reg)),
            ));
        }
        let mut is_marked = false;
        for reg in exit.unsaved.iter() {
            let value = exit.value(reg);
            if frame.places[value].is_none() || decisions.is_stored_early(value) {
                continue;
            }
            if !std::mem::replace(&mut is_marked, true) {
                liveness.live_in(to).iter().for_each(|&live| self.live_into[live] = Some(to));
            }
            if self.live_into[value] == Some(to)
                && entry.expects_saved(value, reg)
                && exit.find(value, None) == Some(reg)
            {
                pending.push(decisions.store(at, value, reg));
            }
        }
        pending.retain(|it| it.to != it.from);
        self.parallel.sequence::<M>(frame.spare, &mut self.list);
    }
}

/// Moves with distinct destinations, to be made as if at once.
#[derive(Default)]
struct Parallel {
    pending: Vec<Move>,
    /// For each destination, its move and the number of pending moves that read it.
    writers: FxHashMap<Location, (usize, u32)>,
    is_done: Vec<bool>,
}

impl Parallel {
    fn sequence<M: Machine>(&mut self, spare: Option<Place>, out: &mut Vec<Move>) {
        if self.pending.len() <= 1 {
            return out.append(&mut self.pending);
        }
        self.writers.clear();
        self.writers.extend(self.pending.iter().enumerate().map(|(index, it)| (it.to, (index, 0))));
        for it in &self.pending {
            self.writers.entry(it.from).and_modify(|writer| writer.1 += 1);
        }
        self.is_done.clear();
        self.is_done.resize(self.pending.len(), false);
        for index in 0..self.pending.len() {
            if !self.is_done[index] && self.writers[&self.pending[index].to].1 == 0 {
                self.unwind(index, out);
            }
        }
        for index in 0..self.pending.len() {
            if !self.is_done[index] {
                self.rotate::<M>(index, spare, out);
            }
        }
        self.pending.clear();
    }

    /// Makes a move whose destination nothing reads, and then those that waited only for it.
    fn unwind(&mut self, mut index: usize, out: &mut Vec<Move>) {
        loop {
            out.push(self.pending[index]);
            self.is_done[index] = true;
            let Some(writer) = self.writers.get_mut(&self.pending[index].from) else { return };
            writer.1 -= 1;
            if writer.1 > 0 {
                return;
            }
            index = writer.0;
        }
    }

    /// Makes the moves of the cycle through `first`.
    fn rotate<M: Machine>(&mut self, first: usize, spare: Option<Place>, out: &mut Vec<Move>) {
        let mut cycle = Vec::new();
        let mut index = first;
        while !std::mem::replace(&mut self.is_done[index], true) {
            cycle.push(self.pending[index]);
            index = self.writers[&self.pending[index].from].0;
        }
        let is_stack = |location| matches!(location, Location::Stack(_));
        let last = cycle.len() - 1;
        let size = cycle.iter().map(|it| it.size).fold(8, u8::max);
        if !cycle.iter().any(|it| is_stack(it.to)) {
            return out.extend(cycle[..last].iter().map(|&it| Move { is_swap: true, size, ..it }));
        }
        // A move between slots takes the scratch register, so one of them is the move set aside.
        // If there are more, each ends at a phi, and so the frame has a spare word.
        let is_between_slots = |it: &Move| is_stack(it.to) && is_stack(it.from);
        let set_aside = cycle.iter().position(is_between_slots).unwrap_or(last);
        cycle.rotate_left(set_aside + 1);
        let aside = match cycle[..last].iter().any(is_between_slots) {
            true => Location::Stack(spare.expect("several phis are in slots")),
            false => Location::Register(M::SCRATCH),
        };
        out.push(Move { to: aside, size: cycle[last].size.max(8), ..cycle[last] });
        out.extend_from_slice(&cycle[..last]);
        out.push(Move { from: aside, ..cycle[last] });
    }
}
