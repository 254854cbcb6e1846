//! Keeps a location that a loop updates, such as a field or a global, in a register.
//!
//! The location's value goes around the loop in a phi, which replaces the loads. That needs an access
//! before the loop, which peeling provides, and no other write that may reach the location between
//! the last store of one turn and the next turn.
//!
//! If the update is slow, waiting for memory too costs more than a test. Then a store that may reach
//! the location is followed by a test of the two addresses, and by a load only where they overlap.
//!
//! The stores stay, so memory is right wherever a panic, a fault or a call can look, unless nothing in the
//! loop can look. Then they move to the exits, provided that the program has stored there just before
//! the loop: no place is written that would not have been.
//!
//! A loop of bounded size is visited once for each of a bounded number of locations.

use gannet_base::Arena;
use gannet_ssa::{
    Access, BinOp, Block, Cond, Cursor, Dominators, Func, List, Op, Terminator, Ty, Value,
};

use super::{Body, makes_progress, tight_loops};
use crate::facts::Callees;
use crate::graph::Graph;
use crate::memory::{Place, Writes};

const MAX_BLOCKS: usize = 40;
const MAX_LOCATIONS: usize = 6;
/// The most stores of a loop that are tested against one location.
const MAX_TESTS: usize = 2;
/// How many instructions and blocks above a loop are searched for an access.
const LOOKBACK: usize = 200;

/// An address, an offset from it, and the type of what is there.
pub(super) type Location = (Value, i32, Ty);

/// What an instruction does to a location.
#[derive(Clone, Copy, PartialEq)]
enum Event {
    Load,
    Store,
    /// It may write some of it.
    Clobber,
    /// It is a store that may write some of it, and a test tells.
    Tested,
    /// It may read some of it, panic or fault.
    Look,
}

/// One location of one loop.
struct Plan<'a> {
    body: &'a Body,
    location: Location,
    /// What it holds when the loop is entered, unless that has to be loaded.
    initial: Option<Value>,
    /// The events of each block of the body.
    events: Vec<Vec<(Value, Event)>>,
    /// The stores move to the exits.
    sinks: bool,
}

/// A store that is yet to be followed by a test.
struct Test {
    store: Value,
    location: Location,
    /// What the location held before, and the phi, in no block yet, of what it holds after.
    before: Value,
    after: Value,
}

pub fn carry_locations(
    func: &mut Func,
    graph: &mut Graph,
    writes: &mut Writes,
    callees: Callees,
) -> bool {
    if func.attrs.in_runtime {
        return false;
    }
    let (tree, loops) = graph.loops(func);
    let (bodies, mut wanted) = (tight_loops(func, tree, loops), Vec::new());
    for body in bodies.iter().filter(|body| body.blocks.len() <= MAX_BLOCKS) {
        let is_outside = |addr| func.block_of(addr).is_some_and(|it| !loops.contains(body.id, it));
        let (values, first) = (body.blocks.iter().flat_map(|&it| func.values(it)), wanted.len());
        for store in values.filter(|&value| matches!(func.ops[value], Op::Store { .. })) {
            let location = location_of(func, store).filter(|it| is_outside(it.0));
            let is_new = |&it: &Location| wanted[first..].iter().all(|&(_, known)| known != it);
            let location = location.filter(|it| wanted.len() < first + MAX_LOCATIONS && is_new(it));
            wanted.extend(location.map(|location| (body, location)));
        }
    }
    if wanted.is_empty() {
        return false;
    }
    writes.compute(func, tree.order(), callees);
    let mut held = Arena::filled(func.blocks.len(), None);
    let mut plans: Vec<_> = wanted
        .into_iter()
        .filter_map(|(body, at)| Plan::new(func, tree, writes, body, at))
        .collect();
    plans.retain(|plan| plan.pays(func, &mut held));
    let mut tests = Vec::new();
    let exits: Vec<_> = plans.iter().flat_map(|it| it.apply(func, &mut held, &mut tests)).collect();
    for (block, index, store, original) in exits {
        let exit = func.split_edge(block, index);
        func.insert(Cursor { pos: func.positions[original], ..func.end_of(exit) }, store, Ty::Void);
    }
    tests.iter().for_each(|test| test.write(func));
    if !plans.is_empty() {
        graph.changed();
    }
    !plans.is_empty()
}

/// What a load or a store accesses.
pub(super) fn location_of(func: &Func, access: Value) -> Option<Location> {
    match func.ops[access] {
        Op::Load { addr, offset, .. } => Some((addr, offset, func.types[access])),
        Op::Store { addr, offset, value, .. } => Some((addr, offset, func.types[value])),
        _ => None,
    }
}

/// Whether `store` writes a number that takes several cycles to compute.
pub(super) fn is_slow_update(func: &Func, store: Value) -> bool {
    let Op::Store { value, .. } = func.ops[store] else { return false };
    let multiplies = |it: Value| matches!(func.ops[it], Op::Binary(BinOp::Mul, ..));
    matches!(func.ops[value], Op::Binary(_, x, y)
        if func.types[value].is_float() || [value, x, y].into_iter().any(multiplies))
}

impl Test {
    fn write(&self, func: &mut Func) {
        let (at, (addr, offset, ty)) = (func.before(self.store), self.location);
        let (target, target_offset, stored) = location_of(func, self.store).expect("it is a store");
        let rest = func.split_block(at.block, func.next(self.store));
        let end = Cursor { before: None, ..at };
        let [from, to] = [addr, target].map(|it| match func.types[it] {
            Ty::Ptr => func.emit(end, Op::PtrToInt(it), Ty::I64),
            _ => it,
        });
        // How far the store's last byte is past the location's first.
        let slack = i64::from(target_offset) - i64::from(offset) + i64::from(stored.size()) - 1;
        let distance = func.emit_binary(end, BinOp::Sub, to, from);
        let distance = func.emit_with_constant(end, BinOp::Add, distance, slack);
        let both = func.constant(Ty::I64, i64::from(stored.size() + ty.size()) - 1);
        let overlaps = func.emit(end, Op::Compare(Cond::LtU, distance, both), Ty::I8);
        let reload = func.new_block(at.pos);
        func.blocks[reload].cold = true;
        func.terminate(at.block, Terminator::Branch(overlaps), &[reload, rest]);
        func.terminate(reload, Terminator::Jump, &[rest]);
        let loaded =
            func.append(reload, Op::Load { addr, offset, access: Access::Plain }, ty, at.pos);
        func.ops[self.after] = Op::Phi(func.new_list(&[self.before, loaded]));
        func.link(self.after, rest, func.first(rest));
    }
}

impl<'a> Plan<'a> {
    fn new(
        func: &Func,
        tree: &Dominators,
        writes: &Writes,
        body: &'a Body,
        location: Location,
    ) -> Option<Self> {
        let outside = func.blocks[body.blocks[0]].preds[body.entry].block;
        let above = std::iter::successors(Some(outside), |&block| tree.parent(block));
        let earlier = above.flat_map(|it| func.values_backward(it).map(Some).chain([None]));
        let access =
            earlier.take(LOOKBACK).flatten().find(|&it| location_of(func, it) == Some(location))?;
        let (place, home) = (Place::of(func, access)?, func.block_of(access)?);
        let mut since = writes.start_of(home);
        for value in func.values(home).take_while(|&value| value != access).chain([access]) {
            writes.step_over(&mut since, value);
        }
        let mut events: Vec<_> =
            body.blocks.iter().map(|&it| events_of(func, writes, it, location, &place)).collect();
        add_tests(func, &mut events);
        if place.is_pinned(func) {
            return None;
        }
        if !writes.is_unchanged(func, tree, &place, since, writes.end_of(outside)) {
            // It can still be read unless a call has come between.
            let mut between = func.values_backward(home).take_while(|&value| value != access);
            let is_readable = home == outside
                && func.blocks[home].terminator == Terminator::Jump
                && !between.any(|value| func.ops[value].is_call());
            let tests = events.iter().flatten().any(|it| it.1 == Event::Tested);
            return (is_readable && tests).then_some(Self {
                body,
                location,
                initial: None,
                events,
                sinks: false,
            });
        }
        let is_unseen =
            events.iter().flatten().all(|it| matches!(it.1, Event::Load | Event::Store));
        let (initial, sinks) = match func.ops[access] {
            Op::Store { value, .. } => {
                (Some(value), is_unseen && makes_progress(func, body.blocks[0]))
            }
            _ => (Some(access), false),
        };
        Some(Self { body, location, initial, events, sinks })
    }

    /// Whether the value is known all the way around, and that saves something. `held` is scratch.
    fn pays(&self, func: &Func, held: &mut Arena<Block, Option<Value>>) -> bool {
        let (header, mut saves) = (self.body.blocks[0], self.sinks);
        for (&block, events) in self.body.blocks.iter().zip(&self.events) {
            let preds = &func.blocks[block].preds;
            let mut is_known = block == header || preds.iter().all(|it| held[it.block].is_some());
            for &(_, event) in events {
                saves |= is_known && event == Event::Load;
                is_known = match event {
                    Event::Load | Event::Store => true,
                    Event::Clobber => false,
                    Event::Tested | Event::Look => is_known,
                };
            }
            held[block] = is_known.then_some(self.location.0);
        }
        let mut preds = func.blocks[header].preds.iter().enumerate();
        saves && preds.all(|(index, edge)| index == self.body.entry || held[edge.block].is_some())
    }

    /// Gives each exit that needs a store: its block and index, the store, and one that it stands for.
    fn apply(
        &self,
        func: &mut Func,
        held: &mut Arena<Block, Option<Value>>,
        tests: &mut Vec<Test>,
    ) -> Vec<(Block, usize, Op, Value)> {
        let (header, (addr, offset, ty)) = (self.body.blocks[0], self.location);
        let phi = func.prepend(header, Op::Phi(List::default()), ty, func.blocks[header].pos);
        let initial = self.initial.unwrap_or_else(|| {
            let end = func.end_of(func.blocks[header].preds[self.body.entry].block);
            func.insert(end, Op::Load { addr, offset, access: Access::Plain }, ty)
        });
        let mut sunk = None;
        for (&block, events) in self.body.blocks.iter().zip(&self.events) {
            let mut current = if block == header { Some(phi) } else { join(func, block, held, ty) };
            for &(value, event) in events {
                match (event, func.ops[value], current) {
                    (Event::Load, _, Some(known)) => func.replace(value, known),
                    (Event::Load, ..) => current = Some(value),
                    (Event::Store, Op::Store { value: stored, .. }, _) => {
                        current = Some(stored);
                        if self.sinks {
                            func.remove(*sunk.insert(value));
                        }
                    }
                    (Event::Tested, _, Some(before)) => {
                        let after =
                            func.create(Op::Phi(List::default()), ty, func.positions[value]);
                        tests.push(Test { store: value, location: self.location, before, after });
                        current = Some(after);
                    }
                    (Event::Clobber, ..) => current = None,
                    _ => {}
                }
            }
            held[block] = current;
        }
        let known = |block: Block| held[block].expect("the plan pays");
        let preds = func.blocks[header].preds.iter().enumerate();
        let arrivals: Vec<_> = preds
            .map(|(index, it)| if index == self.body.entry { initial } else { known(it.block) })
            .collect();
        func.ops[phi] = Op::Phi(func.new_list(&arrivals));

        let mut exits = Vec::new();
        for (&block, original) in self.body.blocks.iter().filter_map(|block| Some((block, sunk?))) {
            let store = Op::Store { addr, offset, value: known(block), barrier: false };
            let succs = func.blocks[block].succs.iter().enumerate();
            let leaving = succs.filter(|(_, edge)| !self.body.blocks.contains(&edge.block));
            exits.extend(leaving.map(|(index, _)| (block, index, store, original)));
        }
        exits
    }
}

fn events_of(
    func: &Func,
    writes: &Writes,
    block: Block,
    location: Location,
    place: &Place,
) -> Vec<(Value, Event)> {
    let mut pending = writes.in_block(block).iter().peekable();
    let is_private = place.is_private(func, &writes.exposed);
    let shows = |other: Place| {
        place.may_overlap(&other, func, &writes.exposed) || other.may_fault(func) && !is_private
    };
    let event = |value: Value| {
        let (op, write) = (func.ops[value], pending.next_if(|write| write.0 == value));
        let looks = match op {
            _ if location_of(func, value) == Some(location) => {
                return Some((value, if write.is_some() { Event::Store } else { Event::Load }));
            }
            _ if write.is_some_and(|&write| writes.changes(func, write, place)) => {
                return Some((value, Event::Clobber));
            }
            Op::Move { src, .. } if shows(Place::anywhere(func, src)) => true,
            Op::Load { .. } | Op::Store { .. } | Op::Move { .. } | Op::Zero { .. } => {
                Place::of(func, value).is_some_and(shows)
            }
            _ => op.has_effect() || op.alloc().is_some(),
        };
        looks.then_some((value, Event::Look))
    };
    func.values(block).filter_map(event).collect()
}

/// Marks for testing the stores that come between a slow update and a load, if they are few.
fn add_tests(func: &Func, events: &mut [Vec<(Value, Event)>]) {
    let all = || events.iter().flatten();
    let clobbers = || all().filter(|it| it.1 == Event::Clobber);
    // Between the load and the store of one turn they do no harm.
    let mut later = all().rev().take_while(|it| it.1 != Event::Store);
    let mut earlier = all().take_while(|it| it.1 != Event::Load);
    if all().any(|&(value, event)| event == Event::Store && is_slow_update(func, value))
        && (later.any(|it| it.1 == Event::Clobber) || earlier.any(|it| it.1 == Event::Clobber))
        && clobbers().count() <= MAX_TESTS
        && clobbers().all(|it| matches!(func.ops[it.0], Op::Store { .. }))
    {
        let clobbers = events.iter_mut().flatten().filter(|it| it.1 == Event::Clobber);
        clobbers.for_each(|it| it.1 = Event::Tested);
    }
}

/// The value at the start of `block`, if each predecessor knows it.
fn join(
    func: &mut Func,
    block: Block,
    held: &Arena<Block, Option<Value>>,
    ty: Ty,
) -> Option<Value> {
    let preds = func.blocks[block].preds.iter();
    let values: Vec<Value> = preds.map(|edge| held[edge.block]).collect::<Option<_>>()?;
    if values.iter().all(|&value| value == values[0]) {
        return Some(values[0]);
    }
    let phi = Op::Phi(func.new_list(&values));
    Some(func.prepend(block, phi, ty, func.blocks[block].pos))
}
