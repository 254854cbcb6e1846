//! Tells the collector which words of the frame hold live pointers at each call.
//!
//! No register survives a call, so whatever is live across one is in its place on the stack. A
//! sweep over the calls turns bits on and off as live ranges start and end, and stores each
//! distinct bitmap once.

use gannet_base::IndexSet;
use gannet_object::{StackMaps, StackObject};
use gannet_ssa::{Layout, Part, Ty};

use crate::code::{Kind, Virtual};
use crate::frame::Place;
use crate::machine::Machine;
use crate::moves::Decisions;

/// The stack maps of a function.
#[derive(Default)]
pub struct Maps {
    /// The index of the maps at each safepoint, by its instruction.
    at_calls: Vec<(u32, u32)>,
    /// The index of the maps that hold only the pinned objects.
    pub at_panics: u32,
    /// The bitmaps of the arguments and of the frame, side by side. The first describes the entry.
    distinct: IndexSet<Box<[u8]>>,
    argument_words: u32,
    local_words: u32,
    /// The word of the frame that the first local bit stands for.
    first_local: u32,
    current: Vec<u8>,
    /// Before which safepoint a value's bits turn off (false) or on (true).
    events: Vec<(u32, bool, Virtual)>,
}

/// The indexes of the words of an object that hold pointers.
fn pointer_words(layout: Layout) -> impl Iterator<Item = u32> {
    let layout = layout.get();
    (0..8 * layout.pointers.len() as u32).filter(|&word| layout.is_pointer(word))
}

fn has_pointers<M: Machine>(decisions: Decisions<M>, value: Virtual) -> bool {
    let data = &decisions.code.virtuals[value];
    if let Kind::Object(layout) = data.kind { layout.has_pointers() } else { data.is_pointer }
}

impl Maps {
    /// Computes the maps.
    pub(crate) fn compute<M: Machine>(&mut self, decisions: Decisions<M>) {
        let Decisions { code, frame, liveness, .. } = decisions;
        let holders = frame.residents.iter().copied().filter(|&it| has_pointers(decisions, it));
        let lowest = holders.clone().filter_map(|value| match frame.place(value) {
            Place::Local(offset) => Some(offset),
            Place::Argument(_) => None,
        });
        self.first_local = lowest.min().unwrap_or(frame.size) / 8;
        self.local_words = frame.size / 8 - self.first_local;
        self.distinct.clear();
        self.describe_entry(decisions);

        self.current.fill(0);
        self.events.clear();
        self.at_calls.clear();
        self.at_calls.extend(liveness.safepoints.iter().rev().map(|&at| (at, 0)));
        for value in holders {
            if code.virtuals[value].is_pinned {
                self.switch(decisions, value, true);
                continue;
            }
            for range in liveness.ranges(value) {
                let on = self.at_calls.partition_point(|&(at, _)| at < range.start);
                let off = self.at_calls.partition_point(|&(at, _)| at + 1 < range.end);
                if on < off {
                    self.events.extend([(on as u32, true, value), (off as u32, false, value)]);
                }
            }
        }
        self.at_panics = if code.has_checks { self.intern() } else { 0 };
        self.sweep(decisions);
    }

    fn describe_entry<M: Machine>(&mut self, decisions: Decisions<M>) {
        let mut words = Vec::new();
        for part in &decisions.func.signature.params {
            match *part {
                Part::Register(Ty::Ptr, offset) | Part::Stack(Ty::Ptr, offset) => {
                    words.push(offset / 8)
                }
                Part::Memory(layout, offset) => {
                    words.extend(pointer_words(layout).map(|word| offset / 8 + word));
                }
                _ => {}
            }
        }
        self.argument_words = words.iter().max().map_or(0, |last| last + 1);
        self.current.clear();
        self.current.resize(self.argument_bytes() + self.local_words.div_ceil(8) as usize, 0);
        for word in words {
            self.current[word as usize / 8] |= 1 << (word % 8);
        }
        self.intern();
    }

    fn sweep<M: Machine>(&mut self, decisions: Decisions<M>) {
        let mut events = std::mem::take(&mut self.events);
        events.sort_unstable_by_key(|&(call, is_on, _)| u64::from(call) << 1 | u64::from(is_on));
        let mut rest = events.iter().peekable();
        let mut index = None;
        for call in 0..self.at_calls.len() {
            while let Some(&(_, is_on, value)) = rest.next_if(|event| event.0 == call as u32) {
                self.switch(decisions, value, is_on);
                index = None;
            }
            self.at_calls[call].1 = *index.get_or_insert_with(|| self.intern());
        }
        self.events = events;
    }

    fn argument_bytes(&self) -> usize {
        self.argument_words.div_ceil(8) as usize
    }

    fn switch<M: Machine>(&mut self, decisions: Decisions<M>, value: Virtual, is_on: bool) {
        let first = match decisions.frame.place(value) {
            Place::Argument(offset) => offset / 8,
            Place::Local(offset) => {
                8 * self.argument_bytes() as u32 + offset / 8 - self.first_local
            }
        };
        let mut set = |word: u32| {
            let (byte, bit) = (&mut self.current[(first + word) as usize / 8], (first + word) % 8);
            *byte = *byte & !(1 << bit) | u8::from(is_on) << bit;
        };
        match decisions.code.virtuals[value].kind {
            Kind::Object(layout) => pointer_words(layout).for_each(set),
            _ => set(0),
        }
    }

    fn intern(&mut self) -> u32 {
        let known = self.distinct.get_index_of(&self.current[..]);
        known.unwrap_or_else(|| self.distinct.insert_full(self.current[..].into()).0) as u32
    }

    /// The index of the maps at the safepoint `at`.
    #[inline]
    pub fn at_call(&self, at: u32) -> u32 {
        self.at_calls[self.at_calls.partition_point(|&(other, _)| other < at)].1
    }

    /// The maps of the arguments, and those of the frame.
    pub fn finish(&self) -> [StackMaps; 2] {
        let split = self.argument_bytes();
        let count = self.distinct.len() as u32;
        let gather = |words, part: std::ops::Range<usize>| {
            let mut bits = Vec::with_capacity(part.len() * self.distinct.len());
            self.distinct.iter().for_each(|map| bits.extend_from_slice(&map[part.clone()]));
            StackMaps { count, words, bits }
        };
        [gather(self.argument_words, 0..split), gather(self.local_words, split..self.current.len())]
    }
}

/// The objects that hold pointers and that pointers may reach.
pub fn stack_objects<M: Machine>(decisions: Decisions<M>) -> Vec<StackObject> {
    let Decisions { code, frame, .. } = decisions;
    let describe = |&object: &Virtual| {
        let data = &code.virtuals[object];
        let Kind::Object(layout) = data.kind else { return None };
        // A pinned object is in every map, so it needs no record of its own.
        (data.is_address_taken && !data.is_pinned && layout.has_pointers()).then(|| {
            let offset = match frame.place(object) {
                Place::Local(offset) => offset as i32 - frame.size as i32,
                Place::Argument(offset) => offset as i32,
            };
            StackObject { offset, size: layout.size, pointers: layout.pointers.clone() }
        })
    };
    let mut objects: Vec<_> = code.objects.iter().filter_map(describe).collect();
    objects.sort_unstable_by_key(|object| object.offset);
    objects
}

/// How far below the end of the locals the table of deferred calls starts, if there is one.
pub fn defer_table<M: Machine>(Decisions { func, code, frame, .. }: Decisions<M>) -> Option<u32> {
    match frame.place(func.defer_table.and(code.defer_table)?) {
        Place::Local(offset) => Some(frame.size - offset),
        Place::Argument(_) => unreachable!("the table is a local object"),
    }
}
