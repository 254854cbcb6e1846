//! Lays out the stack frame.
//!
//! Spilled values, and objects whose address is not taken, share a slot when their live ranges do
//! not meet. Each tries a bounded number of slots, starting with that of the phi it is passed to.
//! Slots with pointers go to the top of the frame, so that stack maps stay short.

use std::ops::Range;

use gannet_base::Arena;
use rustc_hash::FxHashMap;

use crate::FrameTooLarge;
use crate::code::{Code, Kind, Virtual};
use crate::liveness::Liveness;
use crate::machine::Machine;
use crate::regalloc::Allocation;

const WORD: u64 = 8;
const LIMIT: u64 = 1 << 30;
/// The most slots that one value tries before it takes a new one.
const PROBES: usize = 32;

/// Where something is on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// This far above the start of the outgoing arguments, which lie lowest in the frame.
    Local(u32),
    /// This far into the bytes that the caller reserved.
    Argument(u32),
}

#[derive(Default)]
struct Slot {
    size: u64,
    has_pointers: bool,
    is_object: bool,
    offset: u32,
    /// When it is in use, in order.
    busy: Vec<Range<u32>>,
}

/// Slots of one size and kind, and the one to try next.
#[derive(Default)]
struct Pool {
    slots: Vec<usize>,
    next: usize,
}

/// The layout of a frame.
#[derive(Default)]
pub struct Frame {
    /// The place of everything that has one.
    pub places: Arena<Virtual, Option<Place>>,
    /// The values and objects that have a place.
    pub residents: Vec<Virtual>,
    /// The bytes of outgoing arguments and locals. Return addresses and frame pointers are extra.
    pub size: u32,
    /// Room for breaking cycles of moves between slots, if a block has several phis in slots.
    pub spare: Option<Place>,
    slots: Vec<Slot>,
    slot_count: usize,
    /// The slot of each value, or for a phi without one yet, that of a value passed to it.
    slot_of: Arena<Virtual, Option<u32>>,
    pools: FxHashMap<(u64, bool), Pool>,
}

impl Frame {
    /// Gives a place to every object and spilled value.
    pub(crate) fn lay_out<M: Machine>(
        &mut self,
        code: &Code<M>,
        liveness: &Liveness,
        allocation: &Allocation<M>,
    ) -> Result<(), FrameTooLarge> {
        self.places.reset(code.virtuals.len(), None);
        self.slot_of.reset(code.virtuals.len(), None);
        self.pools.clear();
        self.slot_count = 0;
        let mut residents = std::mem::take(&mut self.residents);
        residents.clear();
        residents.extend(code.virtuals.iter().filter_map(|(value, data)| {
            (matches!(data.kind, Kind::Object(_)) || allocation.tracks[value].needs_slot())
                .then_some(value)
        }));
        residents.sort_by_key(|&value| liveness.ranges(value).next().map(|range| range.start));
        for &value in &residents {
            match code.virtuals[value].home {
                Some(offset) => self.places[value] = Some(Place::Argument(offset)),
                None => self.assign_slot(code, liveness, value),
            }
        }
        self.place_slots(code, allocation)?;
        for &value in &residents {
            if let (None, Some(slot)) = (self.places[value], self.slot_of[value]) {
                self.places[value] = Some(Place::Local(self.slots[slot as usize].offset));
            }
        }
        self.residents = residents;
        Ok(())
    }

    /// The place of `value`, which has one.
    #[inline]
    pub fn place(&self, value: Virtual) -> Place {
        self.places[value].expect("the value is on the stack")
    }

    fn assign_slot<M: Machine>(&mut self, code: &Code<M>, liveness: &Liveness, value: Virtual) {
        let data = &code.virtuals[value];
        let (size, has_pointers, is_object) = match data.kind {
            Kind::Object(layout) => {
                (u64::from(layout.size.max(1)).next_multiple_of(WORD), layout.has_pointers(), true)
            }
            _ => (data.size.into(), data.is_pointer, false),
        };
        if data.is_address_taken || data.is_pinned {
            self.slot_of[value] = Some(self.new_slot(size, has_pointers, is_object) as u32);
            return;
        }
        let phi = liveness.lives[value].phi;
        let liked = [self.slot_of[value], phi.and_then(|phi| self.slot_of[phi])];
        let fits = |slot: &Slot| {
            (slot.size, slot.has_pointers) == (size, has_pointers)
                && liveness.ranges(value).all(|range| {
                    let next = slot.busy.partition_point(|busy| busy.end <= range.start);
                    slot.busy.get(next).is_none_or(|busy| busy.start >= range.end)
                })
        };
        let pool = self.pools.entry((size, has_pointers)).or_default();
        let mut liked = liked.into_iter().flatten().map(|slot| slot as usize);
        let found = liked.find(|&slot| fits(&self.slots[slot])).or_else(|| {
            (0..pool.slots.len().min(PROBES)).find_map(|_| {
                pool.next = (pool.next + 1) % pool.slots.len();
                Some(pool.slots[pool.next]).filter(|&slot| fits(&self.slots[slot]))
            })
        });
        if found.is_none() {
            pool.slots.push(self.slot_count);
        }
        let slot = found.unwrap_or_else(|| self.new_slot(size, has_pointers, is_object));
        self.slots[slot].is_object &= is_object;
        let busy = &mut self.slots[slot].busy;
        for range in liveness.ranges(value) {
            busy.insert(busy.partition_point(|other| other.start < range.start), range);
        }
        self.slot_of[value] = Some(slot as u32);
        if let Some(phi) = phi.filter(|_| !is_object) {
            self.slot_of[phi].get_or_insert(slot as u32);
        }
    }

    fn new_slot(&mut self, size: u64, has_pointers: bool, is_object: bool) -> usize {
        if self.slots.len() == self.slot_count {
            self.slots.push(Slot::default());
        }
        let slot = &mut self.slots[self.slot_count];
        (slot.size, slot.has_pointers, slot.is_object) = (size, has_pointers, is_object);
        slot.busy.clear();
        self.slot_count += 1;
        self.slot_count - 1
    }

    /// From the bottom: outgoing arguments, then scalars, then pointers. Spills are at the two ends, where
    /// offsets are short.
    fn place_slots<M: Machine>(
        &mut self,
        code: &Code<M>,
        allocation: &Allocation<M>,
    ) -> Result<(), FrameTooLarge> {
        let mut end = u64::from(code.outgoing_size).next_multiple_of(WORD);
        self.spare = (allocation.phis_in_memory > 1).then_some(Place::Local(end as u32));
        let spills = self.slots[..self.slot_count].iter().filter(|slot| !slot.is_object);
        end += self.spare.and(spills.map(|slot| slot.size).max()).unwrap_or(0);
        for kind in [(false, false), (false, true), (true, true), (true, false)] {
            let slots = self.slots[..self.slot_count].iter_mut();
            for slot in slots.filter(|slot| (slot.has_pointers, slot.is_object) == kind) {
                slot.offset = end as u32;
                end += slot.size;
            }
        }
        end = end.next_multiple_of(M::FRAME_ALIGNMENT.into());
        self.size = end as u32;
        if end >= LIMIT { Err(FrameTooLarge(end)) } else { Ok(()) }
    }
}
