//! Checks a register allocation and its stack maps, without trusting how they were made.
//!
//! It runs the code symbolically, tracking which values each register and stack word holds on
//! every path, and insists that each operand is where its instruction looks for it. At a call the
//! registers are lost, and so is any pointer that the stack map leaves out, since the stack may
//! move. Each word that a map marks must hold a pointer.
//!
//! It iterates to a fixed point over whole states, so it is only for tests and `-d=verify`.

use gannet_object::StackMaps;
use gannet_ssa::{Block, Func, Terminator};
use rustc_hash::FxHashSet;

use crate::code::{Kind, Need, Operand, Virtual, traits};
use crate::frame::Place;
use crate::machine::Machine;
use crate::moves::{Decisions, Location, Move, Moves};
use crate::registers::RegSet;
use crate::stack_maps::Maps;

/// The pairs of a place and a value that it holds.
type Facts = Vec<(Location, Virtual)>;

struct Checker<'a, M: Machine> {
    decisions: Decisions<'a, M>,
    moves: &'a Moves,
    maps: &'a Maps,
    bitmaps: [StackMaps; 2],
    facts: Facts,
}

/// Describes the first thing that is wrong, if any is.
pub fn check<M: Machine>(
    decisions: Decisions<M>,
    moves: &Moves,
    maps: &Maps,
) -> Result<(), String> {
    let func = decisions.func;
    let mut checker = Checker { decisions, moves, maps, bitmaps: maps.finish(), facts: Vec::new() };
    let mut entries: Vec<Option<Facts>> = vec![None; func.blocks.len()];
    entries[0] = Some(checker.prepared_objects());
    let mut stale = std::collections::BTreeSet::from([Func::ENTRY]);
    while let Some(block) = stale.pop_first() {
        checker.facts = entries[block.index()].clone().unwrap_or_default();
        checker.run_block(block)?;
        let data = &func.blocks[block];
        for (index, edge) in data.succs.iter().enumerate() {
            let mut facts = checker.enter(block, edge.block)?;
            if data.terminator == Terminator::Recover && index == 1 {
                facts.retain(|&(_, value)| decisions.code.virtuals[value].is_pinned);
            }
            if merge(&mut entries[edge.block.index()], facts) {
                stale.insert(edge.block);
            }
        }
    }
    Ok(())
}

/// Keeps what holds on one more path too. Returns whether that changed anything.
fn merge(known: &mut Option<Facts>, facts: Facts) -> bool {
    let Some(known) = known else { return known.replace(facts).is_none() };
    let (count, facts) = (known.len(), FxHashSet::from_iter(facts));
    known.retain(|fact| facts.contains(fact));
    known.len() < count
}

impl<M: Machine> Checker<'_, M> {
    /// The objects that the caller or the prologue fills.
    fn prepared_objects(&self) -> Facts {
        let Decisions { code, frame, liveness, .. } = self.decisions;
        let pinned = code.objects.iter().filter(|&&object| code.virtuals[object].is_pinned);
        let undeclared =
            code.objects.iter().filter(|it| liveness.live_in(Func::ENTRY).contains(it));
        pinned.chain(undeclared).map(|&it| (Location::Stack(frame.place(it)), it)).collect()
    }

    fn run_block(&mut self, block: Block) -> Result<(), String> {
        let code = self.decisions.code;
        let mut moves = self.moves.of(block).iter().peekable();
        for at in code.range(block) {
            while let Some(step) = moves.next_if(|step| step.at == at) {
                self.run_move(step);
            }
            if at + 1 == code.range(block).end && self.decisions.func.blocks[block].succs.len() == 1
            {
                // What a jump passes is checked against the phis.
                break;
            }
            let inst = &code.insts[at as usize];
            self.run_instruction(at)
                .map_err(|fault| format!("{block}: {fault}, at {at}: {inst:?}"))?;
        }
        Ok(())
    }

    fn held_in(&self, location: Location) -> Vec<Virtual> {
        match location {
            Location::Recomputed(value) => vec![value],
            _ => self.facts.iter().filter(|fact| fact.0 == location).map(|fact| fact.1).collect(),
        }
    }

    fn overwrite(&mut self, location: Location, values: &[Virtual]) {
        self.facts.retain(|fact| fact.0 != location);
        self.facts.extend(values.iter().map(|&value| (location, value)));
    }

    fn run_move(&mut self, step: &Move) {
        let (moved, displaced) = (self.held_in(step.from), self.held_in(step.to));
        if matches!(step.to, Location::Stack(_)) && !matches!(step.from, Location::Register(_)) {
            self.overwrite(Location::Register(M::SCRATCH), &[]);
        }
        self.overwrite(step.to, &moved);
        if step.is_swap {
            self.overwrite(step.from, &displaced);
        }
    }

    fn location(&self, operand: &Operand<M>) -> Result<Location, String> {
        let place = self.decisions.frame.places[operand.value].map(Location::Stack);
        operand.reg.map(Location::Register).or(place).ok_or(format!("{operand:?} is nowhere"))
    }

    fn run_instruction(&mut self, at: u32) -> Result<(), String> {
        let code = self.decisions.code;
        let (inst, operands) = (&code.insts[at as usize], code.operands_of(at));
        for operand in operands.iter().filter(|operand| operand.is_use()) {
            self.check_use(operand)?;
            if operand.need <= Need::UseOrSlot && !(inst.clobbers & operand.reg).is_empty() {
                return Err(format!("{operand:?} is clobbered"));
            }
        }
        let lost = if inst.is(traits::LEAVES) { RegSet::ALL } else { inst.clobbers };
        let lost = lost | M::SCRATCH;
        self.facts.retain(|fact| !matches!(fact.0, Location::Register(reg) if lost.contains(reg)));
        if inst.is(traits::SAFEPOINT) {
            self.check_map(self.maps.at_call(at))?;
        }
        for (index, operand) in operands.iter().enumerate() {
            let sharers =
                || operands.iter().filter(|it| it.need != Need::Keep && it.reg == operand.reg);
            let is_sound = match operand.need {
                Need::DefineTied => operands[index + 1].reg == operand.reg,
                Need::DefineEarly => sharers().count() == 1,
                Need::Define | Need::DefineFixed => operand.reg.is_some(),
                Need::DefineInMemory if operand.dies => continue,
                Need::DefineInMemory => true,
                _ => continue,
            };
            if !is_sound {
                return Err(format!("{operand:?} is in the wrong register"));
            }
            self.facts.retain(|fact| fact.1 != operand.value);
            self.overwrite(self.location(operand)?, &[operand.value]);
        }
        Ok(())
    }

    fn check_use(&self, operand: &Operand<M>) -> Result<(), String> {
        let data = &self.decisions.code.virtuals[operand.value];
        let is_there = match (operand.need, data.kind) {
            (Need::Keep, Kind::Object(_)) if data.is_address_taken => true,
            (Need::Keep, _) => {
                data.is_recomputed() || self.facts.iter().any(|fact| fact.1 == operand.value)
            }
            (Need::Use | Need::UseFixed, _) if operand.reg.is_none() => false,
            _ => self.facts.contains(&(self.location(operand)?, operand.value)),
        };
        let is_of_class =
            operand.need == Need::Keep || operand.reg.is_none_or(|reg| M::class(reg) == data.class);
        if is_there && is_of_class { Ok(()) } else { Err(format!("{operand:?} is not there")) }
    }

    /// Forgets the pointers that a map leaves out, and checks that it marks nothing else.
    fn check_map(&mut self, index: u32) -> Result<(), String> {
        let Decisions { code, frame, .. } = self.decisions;
        let [arguments, locals] = &self.bitmaps;
        let first_local = frame.size / 8 - locals.words;
        let bit = |place, word: u32| match place {
            Place::Argument(offset) => (0, offset / 8 + word),
            Place::Local(offset) => (1, (offset / 8 + word).wrapping_sub(first_local)),
        };
        let mut justified = FxHashSet::default();
        self.facts.retain(|&(location, value)| {
            let (Location::Stack(place), data) = (location, &code.virtuals[value]) else {
                return true;
            };
            let words: Vec<u32> = match data.kind {
                Kind::Object(layout) => (0..8 * layout.pointers.len() as u32)
                    .filter(|&it| layout.is_pointer(it))
                    .collect(),
                Kind::ObjectAddress(..) => return false,
                Kind::Value if data.is_pointer => vec![0],
                _ => return true,
            };
            let bits = words.iter().map(|&word| bit(place, word));
            let is_marked = bits.clone().all(|(map, word)| self.bitmaps[map].marks(index, word));
            justified.extend(bits.filter(|_| is_marked));
            is_marked
        });
        for (map, bitmap) in [arguments, locals].into_iter().enumerate() {
            let mut marked = (0..bitmap.words).filter(|&word| bitmap.marks(index, word));
            if let Some(word) = marked.find(|&word| !justified.contains(&(map, word))) {
                return Err(format!("word {word} of map {map} is marked but holds no pointer"));
            }
        }
        Ok(())
    }

    /// What holds after the phis of `to`, coming from `from`.
    fn enter(&self, from: Block, to: Block) -> Result<Facts, String> {
        let code = self.decisions.code;
        let mut facts = self.facts.clone();
        let phis: FxHashSet<Virtual> = code.phis(to).iter().map(|phi| phi.value).collect();
        facts.retain(|fact| !phis.contains(&fact.1));
        for (phi, passed) in code.phis(to).iter().zip(code.phi_values(from)) {
            if !phi.dies {
                let location = self.location(phi)?;
                if !self.facts.contains(&(location, passed.value)) {
                    return Err(format!("{from} does not pass {passed:?} to {phi:?} of {to}"));
                }
                facts.push((location, phi.value));
            }
        }
        Ok(facts)
    }
}
