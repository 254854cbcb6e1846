//! Assigns registers in one forward walk over the blocks.
//!
//! A live value is in a register, in its stack slot, or both. When registers run out, the value
//! whose next use is farthest away gives up its own; a call takes them all. A block with one
//! predecessor carries on from it. A join chooses its own starting state (`joins`), and each edge
//! into it later gets the moves that make it so (`crate::moves`).
//!
//! Values never change, so a store to the slot is needed only where a value that has not been
//! stored on that path leaves its last register. The walk notes those places. If together they run
//! more often than the definition, one store after the definition replaces them all. So a loop
//! with a rare call stores on the rare path, and a value from outside a loop is stored outside it.

mod instruction;
mod joins;

use gannet_base::Arena;
use gannet_ssa::{Block, Func, LoopId};

use crate::code::{Code, Virtual};
use crate::liveness::Liveness;
use crate::machine::Machine;
use crate::order::Order;
use crate::registers::{Reg, RegSet};

/// What the registers hold.
#[derive(Clone, Copy, Default)]
pub struct State<M: Machine> {
    values: M::RegMap<Virtual>,
    pub occupied: RegSet,
    /// The registers whose values are not in their slots, and cannot be recomputed.
    pub unsaved: RegSet,
}

impl<M: Machine> State<M> {
    /// The value in `reg`, which is occupied.
    #[inline]
    pub fn value(&self, reg: Reg) -> Virtual {
        self.values[reg].expect("the register is occupied")
    }

    /// A register that holds `value`: `likely` if that does.
    #[inline]
    pub fn find(&self, value: Virtual, likely: Option<Reg>) -> Option<Reg> {
        let holds = |&reg: &Reg| self.values[reg] == Some(value);
        likely.filter(holds).or_else(|| self.occupied.iter().find(holds))
    }
}

/// Something to do before an instruction.
#[derive(Clone, Copy, Debug)]
pub enum Edit {
    /// Copies a value from the second register to the first.
    Copy(Reg, Reg, Virtual),
    Swap(Reg, Reg),
    /// Reloads or recomputes a value.
    Load(Reg, Virtual),
    /// Stores a value, unless that is done at its definition.
    Store(Virtual, Reg),
}

/// What the allocator tracks about one value.
#[derive(Clone, Copy, Default)]
pub struct Track {
    regs: RegSet,
    next_use: u32,
    last_use: u32,
    defined_at: u32,
    /// One more than the index of the latest block that it is live into.
    live_into: u32,
    /// A recomputed value stays in its register up to this instruction.
    kept_until: u32,
    /// For a phi, the register that it or one of its values was given.
    phi_reg: Option<Reg>,
    /// It is in its slot from its definition on.
    born_in_memory: bool,
    definition_frequency: f32,
    /// How often the stores would run if they stayed where the value leaves its registers.
    store_frequency: f32,
}

impl Track {
    /// Whether the value is ever in its slot.
    pub fn needs_slot(&self) -> bool {
        self.born_in_memory || self.store_frequency > 0.0
    }

    /// Whether one store after its definition replaces all others.
    pub fn is_stored_at_definition(&self) -> bool {
        self.store_frequency > self.definition_frequency * 1.03
    }

    /// Counts one more store. Each is taken to cost a little just by being there.
    fn add_store(&mut self, frequency: f32) {
        self.store_frequency += frequency + self.definition_frequency * 0.02;
    }
}

/// The allocator's decisions, apart from the registers that it writes into the operands.
#[derive(Default)]
pub struct Allocation<M: Machine> {
    pub tracks: Arena<Virtual, Track>,
    /// What to do before each instruction, in order.
    pub edits: Vec<(u32, Edit)>,
    /// The state after the phis of each block.
    pub entries: Arena<Block, State<M>>,
    /// The state before the last instruction of each block that ends with a jump, else after it.
    pub exits: Arena<Block, State<M>>,
    /// The most phis of one block that are in their slots.
    pub phis_in_memory: usize,
    loops: Arena<LoopId, joins::LoopDemand>,
    candidates: Vec<(u32, Virtual)>,
}

impl<M: Machine> Allocation<M> {
    /// Allocates the registers of `code`.
    pub fn compute(&mut self, func: &Func, order: &Order, liveness: &Liveness, code: &mut Code<M>) {
        let tracks = self.tracks.as_mut_vec();
        tracks.clear();
        let lives = liveness.lives.as_slice().iter();
        tracks.extend(lives.map(|life| Track { next_use: life.first_use, ..Track::default() }));
        self.edits.clear();
        self.phis_in_memory = 0;
        self.entries.as_mut_vec().clear();
        self.exits.as_mut_vec().clear();
        let (state, block) = (State::default(), Func::ENTRY);
        let (at, reserved) = (0, RegSet::EMPTY);
        let mut allocator =
            Allocator { func, order, liveness, code, out: self, state, block, at, reserved };
        allocator.survey_loops();
        for block in func.blocks.ids() {
            allocator.allocate_block(block);
        }
        allocator.count_stores_on_edges();
    }
}

struct Allocator<'a, M: Machine> {
    func: &'a Func,
    order: &'a Order,
    liveness: &'a Liveness,
    code: &'a mut Code<M>,
    out: &'a mut Allocation<M>,
    state: State<M>,
    block: Block,
    /// The instruction being allocated.
    at: u32,
    /// The registers that the current loop needs back at its end.
    reserved: RegSet,
}

impl<M: Machine> Allocator<'_, M> {
    fn allocate_block(&mut self, block: Block) {
        let range = self.code.range(block);
        (self.block, self.at) = (block, range.start);
        self.enter_block();
        self.out.entries.push(self.state);
        let has_phis = !self.code.phis(block).is_empty();
        for at in range.start + u32::from(has_phis)..range.end - 1 {
            self.at = at;
            self.allocate_instruction();
        }
        self.at = range.end - 1;
        if self.func.blocks[block].succs.len() == 1 {
            self.out.exits.push(self.state);
            self.allocate_instruction();
        } else {
            self.allocate_instruction();
            self.out.exits.push(self.state);
        }
    }

    #[inline]
    fn track(&mut self, value: Virtual) -> &mut Track {
        &mut self.out.tracks[value]
    }

    #[inline]
    fn regs_of(&self, value: Virtual) -> RegSet {
        self.out.tracks[value].regs
    }

    #[inline]
    fn edit(&mut self, edit: Edit) {
        self.out.edits.push((self.at, edit));
    }

    /// The registers that could take `value` and are empty.
    #[inline]
    fn free_for(&self, value: Virtual) -> RegSet {
        M::allocatable(self.code.virtuals[value].class) - self.state.occupied
    }

    /// Notes that the empty `reg` now holds `value`.
    #[inline]
    fn occupy(&mut self, reg: Reg, value: Virtual, is_unsaved: bool) {
        self.state.values[reg] = Some(value);
        self.state.occupied |= reg;
        if is_unsaved {
            self.state.unsaved |= reg;
        }
        self.track(value).regs |= reg;
    }

    /// Forgets what `regs` hold.
    #[inline]
    fn release(&mut self, regs: RegSet) {
        for reg in (regs & self.state.occupied).iter() {
            self.track(self.state.value(reg)).regs -= reg;
            self.state.values[reg] = None;
        }
        self.state.occupied -= regs;
        self.state.unsaved -= regs;
    }

    /// Makes sure that the value in `reg` is in its slot too.
    fn save(&mut self, reg: Reg) {
        if self.state.unsaved.contains(reg) {
            let (value, frequency) = (self.state.value(reg), self.order.frequency[self.block]);
            self.edit(Edit::Store(value, reg));
            self.track(value).add_store(frequency);
            self.state.unsaved -= self.regs_of(value);
        }
    }

    /// Puts a copy of `value` in the empty `reg`.
    fn load(&mut self, reg: Reg, value: Virtual) {
        let from = self.regs_of(value).first();
        self.edit(from.map_or(Edit::Load(reg, value), |from| Edit::Copy(reg, from, value)));
        self.occupy(reg, value, from.is_some_and(|from| self.state.unsaved.contains(from)));
    }

    /// Makes sure that the value in `reg` outlives the loss of `lost`, which includes `reg`. It may
    /// move to a register that is in neither `lost` nor `blocked`.
    fn rescue(&mut self, reg: Reg, lost: RegSet, blocked: RegSet) {
        let value = self.state.value(reg);
        if !(self.regs_of(value) - lost).is_empty() || self.code.virtuals[value].is_recomputed() {
            return;
        }
        match self.choose_among(self.free_for(value) - lost - blocked, value, None) {
            Some(refuge) => self.load(refuge, value),
            None => self.save(reg),
        }
    }

    /// The best of the `free` registers for `value`.
    #[inline]
    fn choose_among(&self, free: RegSet, value: Virtual, hint: Option<Reg>) -> Option<Reg> {
        let wanted = self.code.insts[self.at as usize].wanted;
        (free & self.phi_reg(value))
            .first()
            .or((free & hint).first())
            .or((free - wanted - self.reserved).first())
            .or((free - self.reserved).first())
            .or(free.first())
    }

    /// The register of the phi that `value` is passed to, or of the next, if that is known.
    #[inline]
    fn phi_reg(&self, value: Virtual) -> Option<Reg> {
        let reg_of = |phi: Virtual| self.out.tracks[phi].phi_reg;
        let phi = self.liveness.lives[value].phi?;
        reg_of(phi).or_else(|| reg_of(self.liveness.lives[phi].phi?))
    }

    /// An empty register for `value` that is not in `blocked`. May evict another value.
    fn take_register(&mut self, value: Virtual, hint: Option<Reg>, blocked: RegSet) -> Reg {
        if let Some(reg) = ((self.state.occupied - blocked) & hint).first()
            && self.waits_for_call(self.state.value(reg))
        {
            self.save(reg);
            self.release(reg.into());
        }
        if let Some(reg) = self.choose_among(self.free_for(value) - blocked, value, hint) {
            return reg;
        }
        let candidates = M::allocatable(self.code.virtuals[value].class) - blocked;
        let victim = candidates.iter().max_by_key(|&reg| self.eviction_merit(reg));
        let victim = victim.expect("an instruction leaves some register alone");
        if self.regs_of(self.state.value(victim)).len() == 1 {
            self.save(victim);
        }
        self.release(victim.into());
        victim
    }

    /// Whether a call in this block takes the register of `value` before anything uses it.
    fn waits_for_call(&self, value: Virtual) -> bool {
        let calls = &self.liveness.safepoints;
        let next = calls[..calls.partition_point(|&call| call > self.at)].last();
        next.is_some_and(|&call| {
            call < self.code.range(self.block).end && call < self.out.tracks[value].next_use
        })
    }

    fn eviction_merit(&self, reg: Reg) -> u64 {
        let value = self.state.value(reg);
        if self.regs_of(value).len() > 1 {
            return u64::MAX;
        }
        let distance = self.distance(value);
        match self.state.unsaved.contains(reg) {
            true => distance,
            false if self.code.virtuals[value].is_recomputed() => distance * 4,
            false => distance * 2,
        }
    }

    /// About how many instructions run before `value` is used. Leaving a loop counts for many.
    fn distance(&self, value: Virtual) -> u64 {
        const LOOP_EXIT: u64 = 1 << 20;
        const LOOPS_CONSIDERED: usize = 4;
        let Track { next_use, last_use, defined_at, .. } = self.out.tracks[value];
        let loops = std::iter::successors(self.order.loop_of[self.block], |&id| {
            self.order.spans[id].parent
        });
        let mut penalty = 0;
        for id in loops.take(LOOPS_CONSIDERED) {
            let body = self.loop_body(id);
            if next_use < body.end {
                break;
            }
            if last_use >= body.start && defined_at < body.start {
                return penalty + u64::from(body.end - self.at + last_use - body.start);
            }
            penalty += LOOP_EXIT;
        }
        penalty + u64::from(next_use.saturating_sub(self.at))
    }

    /// The hot instructions of a loop.
    fn loop_body(&self, id: LoopId) -> std::ops::Range<u32> {
        let span = self.order.spans[id];
        self.code.starts[span.start as usize]..self.code.starts[span.end as usize]
    }
}
