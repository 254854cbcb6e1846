//! Gives registers to the operands of one instruction.

use std::ops::Range;

use super::{Allocator, Edit};
use crate::code::{Need, Operand, Virtual, traits};
use crate::machine::Machine;
use crate::registers::{Class, Reg, RegSet};

impl<M: Machine> Allocator<'_, M> {
    pub(super) fn allocate_instruction(&mut self) {
        let inst = &self.code.insts[self.at as usize];
        let (operands, clobbers) = (inst.operand_indexes(), inst.clobbers);
        if inst.is(traits::LEAVES) {
            self.pass_arguments(operands.clone());
            self.note_uses(operands.clone());
            self.release(self.state.occupied);
            self.define_results(operands, RegSet::EMPTY);
            return;
        }
        let mut in_use = self.place_uses(operands.clone(), clobbers);
        for reg in (clobbers & self.state.occupied).iter() {
            if !self.dies(self.state.value(reg), operands.clone()) {
                self.rescue(reg, clobbers, in_use);
            }
        }
        let overwritten = self.place_early_results(operands.clone(), &mut in_use);
        self.note_uses(operands.clone());
        self.release(clobbers | overwritten);
        self.code.insts[self.at as usize].survivors = self.state.occupied;
        self.define_results(operands, overwritten);
    }

    /// Whether this is the last use of `value`.
    fn dies(&self, value: Virtual, operands: Range<usize>) -> bool {
        self.code.operands[operands].iter().any(|it| it.value == value && self.is_last_use(it))
    }

    #[inline]
    fn is_last_use(&self, operand: &Operand<M>) -> bool {
        operand.dies && !self.is_kept(operand.value)
    }

    /// Whether `value` is a constant that the current loop keeps in a register.
    #[inline]
    pub(super) fn is_kept(&self, value: Virtual) -> bool {
        self.out.tracks[value].kept_until > self.at
    }

    /// Puts the operands that are read in registers. Returns those, and the clobbered ones.
    #[inline]
    fn place_uses(&mut self, operands: Range<usize>, clobbers: RegSet) -> RegSet {
        let (mut blocked, mut fixed, mut is_done) = (clobbers, RegSet::EMPTY, true);
        for operand in &self.code.operands[operands.clone()] {
            if operand.need == Need::UseFixed {
                fixed |= operand.reg;
            }
        }
        if !fixed.is_empty() {
            blocked |= fixed;
            self.place_fixed_uses(operands.clone(), blocked);
        }
        // Those that are in registers already claim them before the others can evict them.
        for index in operands.clone() {
            let Operand { value, need, .. } = self.code.operands[index];
            if need <= Need::UseOrSlot {
                match (self.regs_of(value) - clobbers).first() {
                    Some(reg) => {
                        self.code.operands[index].reg = Some(reg);
                        blocked |= reg;
                    }
                    None => is_done = false,
                }
            }
        }
        for index in if is_done { 0..0 } else { operands } {
            let operand = self.code.operands[index];
            if operand.need <= Need::UseOrSlot {
                let usable = self.regs_of(operand.value) & (blocked - clobbers);
                let reg = usable.first().or_else(|| self.fetch(operand, blocked));
                self.code.operands[index].reg = reg;
                blocked |= reg;
            }
        }
        blocked
    }

    /// Brings an operand into a register, unless it is better read from its slot.
    fn fetch(&mut self, operand: Operand<M>, blocked: RegSet) -> Option<Reg> {
        let (value, data) = (operand.value, &self.code.virtuals[operand.value]);
        let may_stay = operand.need == Need::UseOrSlot && data.size >= 8 && !data.is_recomputed();
        if may_stay && self.regs_of(value).is_empty() {
            let is_used_soon = operand.next_use < self.code.range(self.block).end;
            if !is_used_soon || (self.free_for(value) - blocked).is_empty() {
                return None;
            }
        }
        let reg = self.take_register(value, operand.reg, blocked);
        self.load(reg, value);
        Some(reg)
    }

    fn place_fixed_uses(&mut self, operands: Range<usize>, blocked: RegSet) {
        for index in operands {
            let Operand { value, need: Need::UseFixed, reg: Some(reg), .. } =
                self.code.operands[index]
            else {
                continue;
            };
            if !self.regs_of(value).contains(reg) {
                if self.state.occupied.contains(reg) {
                    self.rescue(reg, reg.into(), blocked);
                    self.release(reg.into());
                }
                self.load(reg, value);
            }
        }
    }

    /// Finds registers for the results that are written while operands are still needed.
    #[inline]
    fn place_early_results(&mut self, operands: Range<usize>, in_use: &mut RegSet) -> RegSet {
        let mut overwritten = RegSet::EMPTY;
        for index in operands {
            let operand = self.code.operands[index];
            let reg = match operand.need {
                Need::DefineTied => self.tie(index, *in_use),
                Need::DefineEarly => self.take_register(operand.value, operand.reg, *in_use),
                _ => continue,
            };
            self.code.operands[index].reg = Some(reg);
            *in_use |= reg;
            overwritten |= reg;
        }
        overwritten
    }

    /// Gets the second operand into a register that the result at `index` may overwrite.
    fn tie(&mut self, index: usize, in_use: RegSet) -> Reg {
        let result = self.code.operands[index];
        let wish = self.phi_reg(result.value).or(result.reg);
        let merit = |operand: &Operand<M>| match operand.reg {
            Some(reg) if self.is_last_use(operand) || self.regs_of(operand.value).len() > 1 => {
                1 + u8::from(wish == Some(reg))
            }
            _ => 0,
        };
        let mut best = merit(&self.code.operands[index + 1]);
        if self.code.insts[self.at as usize].is(traits::COMMUTES) {
            let (first, second) = (self.code.operands[index + 1], self.code.operands[index + 2]);
            if merit(&second) > best {
                best = merit(&second);
                self.code.operands[index + 1] =
                    Operand { need: first.need, role: first.role, ..second };
                self.code.operands[index + 2] =
                    Operand { need: second.need, role: second.role, ..first };
            }
        }
        let source = self.code.operands[index + 1];
        let reg = source.reg.expect("a tied operand is in a register");
        if best > 0 {
            return reg;
        }
        let is_saved = !self.state.unsaved.contains(reg);
        if is_saved && (self.free_for(source.value) - in_use).is_empty() {
            // Losing the source, which can be reloaded, may be better than losing another value.
            let others = M::allocatable(M::class(reg)) - in_use;
            self.track(source.value).next_use = source.next_use;
            if others.iter().all(|other| self.eviction_merit(other) < self.eviction_merit(reg)) {
                return reg;
            }
        }
        let copy = self.take_register(result.value, result.reg, in_use);
        self.load(copy, source.value);
        self.code.operands[index + 1].reg = Some(copy);
        copy
    }

    /// Frees the registers of the operands that die.
    fn note_uses(&mut self, operands: Range<usize>) {
        for index in operands {
            let operand = self.code.operands[index];
            if operand.is_use() {
                let track = &mut self.out.tracks[operand.value];
                (track.next_use, track.last_use) = (operand.next_use, self.at);
                if self.is_last_use(&operand) {
                    self.release(self.regs_of(operand.value));
                }
            }
        }
    }

    fn define_results(&mut self, operands: Range<usize>, mut taken: RegSet) {
        let mut dead = RegSet::EMPTY;
        for index in operands {
            let operand = self.code.operands[index];
            let reg = match operand.need {
                Need::Define => Some(self.choose_result(index, taken)),
                Need::DefineFixed | Need::DefineTied | Need::DefineEarly => operand.reg,
                Need::DefineInMemory => None,
                _ => continue,
            };
            self.define(index, reg);
            taken |= reg;
            if operand.dies {
                dead |= reg;
            }
        }
        self.release(dead);
        // An argument or result may arrive in a register that is otherwise kept for scratch.
        let strays =
            self.state.occupied - M::allocatable(Class::Integer) - M::allocatable(Class::Float);
        if !strays.is_empty() {
            self.at += 1;
            strays.iter().for_each(|reg| self.save(reg));
            self.at -= 1;
            self.release(strays);
        }
    }

    fn choose_result(&mut self, index: usize, taken: RegSet) -> Reg {
        let Operand { value, reg: hint, .. } = self.code.operands[index];
        let is_available = |&reg: &Reg| {
            !self.state.occupied.contains(reg) || self.waits_for_call(self.state.value(reg))
        };
        let mut hint = hint.filter(is_available);
        if hint.is_none() && self.code.insts[self.at as usize].is(traits::REUSES) {
            hint = self.code.operands[index + 1].reg;
        }
        self.take_register(value, hint, taken)
    }

    /// Notes that the result at `index` is now in `reg`, or else in its slot.
    pub(super) fn define(&mut self, index: usize, reg: Option<Reg>) {
        let operand = &mut self.code.operands[index];
        operand.reg = reg;
        let value = operand.value;
        let track = &mut self.out.tracks[value];
        (track.next_use, track.defined_at) = (operand.next_use, self.at);
        track.definition_frequency = self.order.frequency[self.block];
        track.born_in_memory |= reg.is_none() && !operand.dies;
        if let Some(reg) = reg {
            self.occupy(reg, value, true);
            if let Some(phi) = self.liveness.lives[value].phi {
                self.track(phi).phi_reg.get_or_insert(reg);
            }
        }
    }

    /// Saves what outlives a call or a return, and fills its argument registers all at once.
    fn pass_arguments(&mut self, operands: Range<usize>) {
        let mut sources = M::RegMap::default();
        let (mut copied, mut dying) = (RegSet::EMPTY, RegSet::EMPTY);
        for operand in self.code.operands[operands.clone()].iter().filter(|it| it.is_use()) {
            let regs = self.regs_of(operand.value);
            if operand.dies {
                dying |= regs;
            }
            if let (Need::UseFixed, Some(reg)) = (operand.need, operand.reg)
                && !regs.is_empty()
                && !regs.contains(reg)
            {
                sources[reg] = regs.first();
                copied |= reg;
            }
        }
        for reg in (self.state.unsaved - dying).iter() {
            self.save(reg);
        }
        self.copy_in_parallel(copied, sources);
        for index in operands {
            if let Operand { value, need: Need::UseFixed, reg: Some(reg), .. } =
                self.code.operands[index]
                && self.regs_of(value).is_empty()
            {
                self.edit(Edit::Load(reg, value));
            }
        }
    }

    fn copy_in_parallel(&mut self, mut pending: RegSet, mut sources: M::RegMap<Reg>) {
        let source = |sources: &M::RegMap<Reg>, reg: Reg| sources[reg].unwrap_or(reg);
        while let Some(first) = pending.first() {
            let read = pending.iter().fold(RegSet::EMPTY, |set, reg| set | source(&sources, reg));
            for reg in (pending - read).iter() {
                let from = source(&sources, reg);
                self.edit(Edit::Copy(reg, from, self.state.value(from)));
            }
            if !(pending - read).is_empty() {
                pending = pending & read;
                continue;
            }
            // Only cycles are left. An exchange shortens one of them.
            let other = source(&sources, first);
            self.edit(Edit::Swap(first, other));
            pending -= first;
            if let Some(reader) = pending.iter().find(|&reg| source(&sources, reg) == first) {
                sources[reader] = Some(other);
                if reader == other {
                    pending -= reader;
                }
            }
        }
    }
}
