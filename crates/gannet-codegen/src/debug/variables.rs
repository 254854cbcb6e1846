//! Turns what the tracker saw into the locations of whole variables.
//!
//! A variable is available only where all its scalars are, since Delve shows a missing one as zero.

use gannet_base::{Variable, VariableRole};
use gannet_object::{LocationFragment, Locations, Storage};
use gannet_ssa::{Binding, Contents, Home, Part, Transfer};
use smallvec::SmallVec;

use super::Landmarks;
use super::scopes::Scopes;
use super::tracker::Tracker;
use crate::frame::Place;
use crate::machine::Machine;
use crate::moves::{Decisions, Location};

type Fragments = SmallVec<[LocationFragment; 8]>;

/// For each item, the final offsets at which its location changes.
#[derive(Default)]
pub struct Lists {
    changes: Vec<Vec<(u32, Option<Location>)>>,
    order: Vec<usize>,
}

/// What locating the variables of one function needs.
struct Locator<'a, M: Machine> {
    decisions: Decisions<'a, M>,
    tracker: &'a Tracker<M>,
    changes: &'a [Vec<(u32, Option<Location>)>],
    landmarks: Landmarks,
    out: Locations,
}

impl Lists {
    pub fn gather<M: Machine>(
        &mut self,
        tracker: &Tracker<M>,
        mut translate: impl FnMut(u32) -> u32,
    ) {
        self.changes.resize_with(self.changes.len().max(tracker.count()), Vec::new);
        self.changes[..tracker.count()].iter_mut().for_each(Vec::clear);
        for event in &tracker.events {
            let offset = translate(event.offset) + u32::from(event.is_inside);
            let changes = &mut self.changes[usize::from(event.item)];
            changes.pop_if(|last| last.0 >= offset);
            if changes.last().and_then(|last| last.1) != event.location {
                changes.push((offset, event.location));
            }
        }
    }

    /// The variables by rising block, and where each is.
    pub fn locate<M: Machine>(
        &mut self,
        decisions: Decisions<M>,
        tracker: &Tracker<M>,
        scopes: &Scopes,
        landmarks: Landmarks,
    ) -> (Vec<Variable>, Locations) {
        let bindings = &decisions.func.description.bindings;
        self.order.clear();
        self.order.extend(0..bindings.len());
        self.order.sort_by_key(|&index| bindings[index].variable.scope);
        let (changes, out) = (&self.changes[..], Locations::default());
        let mut locator = Locator { decisions, tracker, changes, landmarks, out };
        let variables = self.order.iter().map(|&index| {
            let binding = &bindings[index];
            locator.locate(binding, tracker.homes[index]);
            Variable { scope: scopes.number(binding.variable.scope), ..binding.variable }
        });
        (variables.collect(), locator.out)
    }
}

impl<M: Machine> Locator<'_, M> {
    fn locate(&mut self, binding: &Binding, slot: Option<Place>) {
        let whole = |storage| LocationFragment { offset: 0, size: binding.size, storage };
        let kept = slot.map(|place| match binding.home {
            Home::Cell(_) => whole(Storage::Behind(self.frame_offset(place))),
            _ => whole(Storage::Frame(self.frame_offset(place))),
        });
        match (binding.home, binding.transfer) {
            _ if binding.size == 0 => self.out.add_fixed(0, &[whole(Storage::Frame(0))]),
            (Home::Pieces, _) => self.follow(binding),
            (_, None) => self.out.add_fixed(binding.size, kept.as_slice()),
            // Delve reads a result from the frame after its function has returned.
            _ if kept.is_some() && binding.variable.role == VariableRole::Result => {
                self.out.add_fixed(binding.size, kept.as_slice());
            }
            (_, Some(transfer)) => {
                self.add_transfer(binding, transfer);
                if let Some((start, kept)) = self.landmarks.first_statement.zip(kept) {
                    self.out.add_span(start..self.landmarks.body_end, binding.size, &[kept]);
                }
                self.out.end_spans();
            }
        }
    }

    /// Says where a parameter is on entry. Delve reads the results of a call that has returned at
    /// the entry too, so a result is there if no breakpoint could take that for its value.
    fn add_transfer(&mut self, binding: &Binding, transfer: Transfer) {
        let Landmarks { checked, entry_end, .. } = self.landmarks;
        let (signature, variable) = (self.decisions.func.signature.get(), &binding.variable);
        let is_hidden = checked > 0 && variable.name.as_str().starts_with('~');
        let (parts, end): (&[Part], _) = match variable.role {
            VariableRole::Result => (&signature.results, is_hidden.into()),
            _ => (&signature.params, entry_end.min(checked + 1)),
        };
        let fragments: Fragments = match transfer {
            Transfer::Stack(offset) => {
                let storage = Storage::Frame(offset as i32);
                smallvec::smallvec![LocationFragment { offset: 0, size: binding.size, storage }]
            }
            Transfer::Registers(first) => {
                let registers = M::with_registers(parts).skip(first as usize).filter_map(|it| it.1);
                let pieces = self.decisions.func.description.pieces_of(binding).iter();
                let fragment = |(piece, reg): (&gannet_ssa::Piece, _)| LocationFragment {
                    offset: piece.offset,
                    size: piece.size.into(),
                    storage: Storage::Register(M::dwarf_number(reg)),
                };
                pieces.zip(registers).map(fragment).collect()
            }
        };
        self.out.add_span(0..end, binding.size, &fragments);
    }

    /// Merges the changes of the variable's scalars.
    fn follow(&mut self, binding: &Binding) {
        let pieces = self.decisions.func.description.pieces_of(binding);
        let items = &self.tracker.piece_items[binding.pieces.start as usize..];
        let mut fragments = Fragments::new();
        // For each scalar that is no constant: its index, its changes to come, and whether it is there.
        let mut moving = SmallVec::<[(usize, &[(u32, Option<Location>)], bool); 8]>::new();
        for (index, (piece, item)) in pieces.iter().zip(items).enumerate() {
            let mut storage = Storage::Constant(0);
            match (piece.contents, item) {
                (Contents::Constant(bits), _) => storage = Storage::Constant(bits),
                (_, &Some(item)) => moving.push((index, &self.changes[usize::from(item)], false)),
                (_, None) => return self.out.add_fixed(binding.size, &[]),
            }
            fragments.push(LocationFragment {
                offset: piece.offset,
                size: piece.size.into(),
                storage,
            });
        }
        if moving.is_empty() {
            return self.out.add_fixed(binding.size, &fragments);
        }
        let mut start = 0;
        while let Some(offset) = moving.iter().filter_map(|it| Some(it.1.first()?.0)).min() {
            if moving.iter().all(|it| it.2) {
                self.out.add_span(start..offset, binding.size, &fragments);
            }
            for (index, changes, is_there) in &mut moving {
                if let [(at, location), rest @ ..] = *changes
                    && *at == offset
                {
                    let storage = location.and_then(|location| self.storage(location));
                    storage.inspect(|&storage| fragments[*index].storage = storage);
                    (*changes, *is_there) = (rest, storage.is_some());
                }
            }
            start = offset;
        }
        self.out.end_spans();
    }

    fn storage(&self, location: Location) -> Option<Storage> {
        match location {
            Location::Register(reg) => Some(Storage::Register(M::dwarf_number(reg))),
            Location::Stack(place) => Some(Storage::Frame(self.frame_offset(place))),
            Location::Recomputed(_) => None,
        }
    }

    fn frame_offset(&self, place: Place) -> i32 {
        match place {
            Place::Local(offset) => {
                offset as i32 - (self.decisions.frame.size + M::LOCALS_GAP) as i32
            }
            Place::Argument(offset) => (offset + M::OUTGOING_OFFSET) as i32,
        }
    }
}
