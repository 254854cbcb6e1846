//! Follows the values of variables through registers and slots as the code is emitted.
//!
//! At the start of a block the allocator says where each live value is. From there every move and
//! instruction is watched. A value that is dead stays known until something may overwrite it, or
//! until a call, at which the collector stops keeping it up to date.
//!
//! A location is gained after an instruction, and lost from its second byte on. So a debugger that
//! looks inside a call, for the sake of a caller's frame, is told of no register.

use gannet_base::Arena;
use gannet_ssa::{Block, Contents, Func, Home, Ty, Value};

use crate::code::{Inst, Kind, Need, Virtual, traits};
use crate::frame::Place;
use crate::machine::Machine;
use crate::moves::{Decisions, Location, Move};
use crate::registers::{Reg, RegSet};

/// A set of items. Values beyond its size are not followed.
type Items = u128;

/// A value that is followed.
#[derive(Clone, Copy)]
struct Item {
    regs: RegSet,
    /// Its slot.
    place: Option<Place>,
    is_pointer: bool,
    /// Where a debugger is told to look.
    shown: Option<Location>,
}

impl Item {
    /// Whether anything may take over its slot once it is dead.
    fn has_shared_slot(&self) -> bool {
        matches!(self.place, Some(Place::Local(_)))
    }
}

/// A change of where an item is shown.
#[derive(Clone, Copy)]
pub struct Event {
    pub offset: u32,
    /// It happens one byte later.
    pub is_inside: bool,
    pub item: u8,
    pub location: Option<Location>,
}

/// Where the values of variables are, as of the latest instruction.
#[derive(Default)]
pub struct Tracker<M: Machine> {
    pub(super) events: Vec<Event>,
    /// For each piece of the description, its item.
    pub(super) piece_items: Vec<Option<u8>>,
    /// For each binding, the slot that it or its address is kept in.
    pub(super) homes: Vec<Option<Place>>,
    items: Vec<Item>,
    item_of: Arena<Virtual, Option<u8>>,
    in_register: M::RegMap<u8>,
    /// The registers that hold items.
    occupied: RegSet,
    /// The items that are in their slots.
    stored: Items,
    /// The items that some instruction will still use.
    live: Items,
    changed: Items,
}

fn members(mut items: Items) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let item = (items != 0).then(|| items.trailing_zeros() as u8)?;
        items &= items - 1;
        Some(item)
    })
}

impl<M: Machine> Tracker<M> {
    /// Chooses the items, and places the parameters. `virtual_of` knows what selection made of a
    /// value.
    pub(crate) fn prepare(
        &mut self,
        decisions: Decisions<M>,
        virtual_of: impl Fn(Value) -> Option<Virtual>,
    ) {
        let Decisions { func, code, frame, .. } = decisions;
        let description = &func.description;
        self.events.clear();
        self.release(self.occupied);
        self.items.clear();
        (self.stored, self.live, self.changed) = (0, 0, 0);
        self.item_of.reset(code.virtuals.len(), None);
        self.homes.clear();
        self.homes.extend(description.bindings.iter().map(|binding| match binding.home {
            Home::Object(address) | Home::Cell(address) => {
                frame.places[virtual_of(func.resolve(address))?]
            }
            Home::Unknown | Home::Pieces => None,
        }));
        self.piece_items.clear();
        self.piece_items.resize(description.pieces.len(), None);
        self.add_parameters(func, &code.parameters);
        for (index, piece) in description.pieces.iter().enumerate() {
            if let Contents::Value(value) = piece.contents
                && func.block_of(value).is_some()
                && let Some(held) =
                    virtual_of(value).filter(|&it| code.virtuals[it].kind == Kind::Value)
                && !description.hoisted.contains(&value)
            {
                let is_pointer = code.virtuals[held].is_pointer;
                let item = self.item_of[held].or_else(|| self.add(frame.places[held], is_pointer));
                (self.item_of[held], self.piece_items[index]) = (item, item);
            }
        }
        self.publish(0, false);
    }

    fn add_parameters(&mut self, func: &Func, parameters: &[Option<Virtual>]) {
        let pieces = &func.description.pieces;
        let is_wanted =
            |piece: &gannet_ssa::Piece| matches!(piece.contents, Contents::Parameter(_));
        if !pieces.iter().any(is_wanted) {
            return;
        }
        // The items of the parts have the parts' numbers.
        for ((part, reg), held) in M::with_registers(&func.signature.params).zip(parameters) {
            let place = Place::Argument(part.offset());
            let Some(item) = self.add(Some(place), part.ty() == Ty::Ptr) else { break };
            held.inspect(|&held| self.item_of[held] = Some(item).filter(|_| !part.is_memory()));
            match reg {
                Some(reg) => self.hold(reg, item),
                None if part.is_memory() => {}
                None => self.store(item),
            }
        }
        for (piece, item) in pieces.iter().zip(&mut self.piece_items) {
            if let Contents::Parameter(index) = piece.contents {
                *item = (index < Items::BITS).then_some(index as u8);
            }
        }
    }

    fn add(&mut self, place: Option<Place>, is_pointer: bool) -> Option<u8> {
        (self.items.len() < Items::BITS as usize).then(|| {
            self.items.push(Item { regs: RegSet::EMPTY, place, is_pointer, shown: None });
            self.items.len() as u8 - 1
        })
    }

    /// The number of items.
    #[inline]
    pub fn count(&self) -> usize {
        self.items.len()
    }

    /// Starts `block`. With `continues`, control comes only from the code just before it.
    pub fn enter(&mut self, decisions: Decisions<M>, block: Block, continues: bool, offset: u32) {
        let Decisions { code, liveness, allocation, .. } = decisions;
        if self.items.is_empty() {
            return;
        }
        if continues {
            self.unstore(!0, Item::has_shared_slot);
        } else {
            self.forget();
        }
        let (state, mut unsaved) = (&allocation.entries[block], 0);
        for reg in state.occupied.iter() {
            if let Some(item) = self.item_of[state.value(reg)] {
                self.hold(reg, item);
                unsaved |= Items::from(state.unsaved.contains(reg)) << item;
            }
        }
        let phis = code.phis(block).iter().filter(|phi| !phi.dies).map(|phi| phi.value);
        let items =
            liveness.live_in(block).iter().copied().chain(phis).filter_map(|it| self.item_of[it]);
        self.live = items.fold(0, |live, item| live | 1 << item);
        members(self.live & !unsaved).for_each(|item| self.store(item));
        self.publish(offset, false);
    }

    /// Follows a move that takes the bytes from `start` to `end`.
    pub fn step(&mut self, step: &Move, start: u32, end: u32) {
        if self.occupied.is_empty() && self.stored == 0 {
            return;
        }
        let (moved, displaced) =
            (self.item_in(step.from), step.is_swap.then(|| self.item_in(step.to)));
        match (step.to, step.from) {
            (Location::Register(to), Location::Register(from)) if step.is_swap => {
                self.release(RegSet::from(to) | from);
            }
            (Location::Register(to), _) => self.release(to.into()),
            (Location::Stack(place), from) => {
                self.unstore(!0, |item| item.place == Some(place));
                if let Location::Recomputed(_) = from {
                    self.release(M::BORROWED);
                }
            }
            (Location::Recomputed(_), _) => {}
        }
        self.publish(start, end > start);
        for (item, to) in [(moved, step.to), (displaced.flatten(), step.from)] {
            match (item, to) {
                (Some(item), Location::Register(reg)) => self.hold(reg, item),
                (Some(item), Location::Stack(place)) if self.item(item).place == Some(place) => {
                    self.store(item)
                }
                _ => {}
            }
        }
        self.publish(end, false);
    }

    /// Forgets what the instruction `at`, which starts at `offset`, may overwrite or let die.
    pub fn before(&mut self, decisions: Decisions<M>, at: u32, inst: &Inst<M>, offset: u32) {
        if self.occupied.is_empty() && self.stored == 0 {
            return;
        }
        let mut lost = inst.spoiled();
        for operand in decisions.code.operands_of(at) {
            match (operand.need, self.item_of[operand.value]) {
                (Need::Phi, _) => return,
                (need, _) if need > Need::Keep => lost |= operand.reg,
                (_, Some(item)) if operand.dies => self.live &= !(1 << item),
                _ => {}
            }
        }
        self.release(lost);
        self.unstore(!self.live, |item| {
            item.has_shared_slot() || item.is_pointer && inst.is(traits::SAFEPOINT)
        });
        self.publish(offset, !inst.may_be_empty());
    }

    /// Notes the values that the instruction `at`, which ends at `offset`, has defined.
    pub fn after(&mut self, decisions: Decisions<M>, at: u32, offset: u32) {
        let operands = decisions.code.operands_of(at).iter();
        for operand in operands.filter(|it| !it.is_use() && it.need != Need::Phi) {
            if let Some(item) = self.item_of[operand.value] {
                self.release(self.item(item).regs);
                self.stored &= !(1 << item);
                self.live |= Items::from(!operand.dies) << item;
                match operand.reg.filter(|_| operand.need != Need::DefineInMemory) {
                    Some(reg) => self.hold(reg, item),
                    None => self.store(item),
                }
            }
        }
        self.publish(offset, false);
    }

    /// Ends every location at `offset`.
    pub fn end(&mut self, offset: u32) {
        self.forget();
        self.publish(offset, false);
    }

    fn item(&self, item: u8) -> &Item {
        &self.items[usize::from(item)]
    }

    #[inline]
    fn item_in(&self, location: Location) -> Option<u8> {
        match location {
            Location::Register(reg) => self.in_register[reg],
            Location::Stack(place) => {
                members(self.stored).find(|&it| self.item(it).place == Some(place))
            }
            Location::Recomputed(_) => None,
        }
    }

    fn hold(&mut self, reg: Reg, item: u8) {
        if reg != M::SCRATCH {
            self.release(reg.into());
            self.in_register[reg] = Some(item);
            self.occupied |= reg;
            self.items[usize::from(item)].regs |= reg;
            self.changed |= 1 << item;
        }
    }

    #[inline]
    fn release(&mut self, regs: RegSet) {
        for reg in (regs & self.occupied).iter() {
            let item = self.in_register[reg].take().expect("the register is occupied");
            self.items[usize::from(item)].regs -= reg;
            self.changed |= 1 << item;
        }
        self.occupied -= regs;
    }

    fn store(&mut self, item: u8) {
        if self.item(item).place.is_some() {
            self.stored |= 1 << item;
            self.changed |= 1 << item;
        }
    }

    fn unstore(&mut self, among: Items, is_lost: impl Fn(&Item) -> bool) {
        let lost: Items = members(self.stored & among)
            .filter(|&it| is_lost(self.item(it)))
            .map(|it| 1 << it)
            .sum();
        self.stored &= !lost;
        self.changed |= lost;
    }

    fn forget(&mut self) {
        self.release(self.occupied);
        self.changed |= std::mem::take(&mut self.stored);
    }

    /// Lists the changes. An item stays where it is shown for as long as it can.
    #[inline]
    fn publish(&mut self, offset: u32, is_inside: bool) {
        for index in members(std::mem::take(&mut self.changed)) {
            let item = &mut self.items[usize::from(index)];
            let slot = item.place.filter(|_| self.stored >> index & 1 == 1).map(Location::Stack);
            let location = match item.shown {
                Some(Location::Register(reg)) if item.regs.contains(reg) => continue,
                _ => slot.or(item.regs.first().map(Location::Register)),
            };
            if location != std::mem::replace(&mut item.shown, location) {
                self.events.push(Event { offset, is_inside, item: index, location });
            }
        }
    }
}
