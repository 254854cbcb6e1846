//! Finds the objects that are put together only to be passed or returned, and has them written straight
//! to where they go.
//!
//! That spares a copy whose wide loads would wait for the narrow stores before them. Nothing else uses
//! the place between two calls, and the collector sees it only as the argument or result that it is.
//! Looks at the instructions since the last call, once for each object that is passed.

use gannet_base::Arena;
use gannet_ssa::{Func, Op, Part, SlotId, Terminator, Value};

use crate::instruction::{Base, Mode};

/// Where each slot is, if not among the locals.
pub type Places = Arena<SlotId, Option<Mode>>;

/// `uses` tells how often a value is an operand.
pub fn find(func: &Func, uses: impl Fn(Value) -> u32, places: &mut Places) {
    places.reset(func.slots.len(), None);
    if func.slots.is_empty() || func.description.keeps_variables {
        return;
    }
    let mut counts = None;
    let mut consider = |parts: &[Part], values: &[Value], area, last: Option<Value>| {
        for (part, &value) in parts.iter().zip(values) {
            if let (&Part::Memory(layout, offset), Op::SlotAddr(slot, 0)) = (part, func.ops[value])
                && !func.slots[slot].pinned
                && func.slots[slot].layout.size == layout.size
                && counts.get_or_insert_with(|| count_uses(func, &uses))[slot]
                    == 1 + writes_since_call(func, slot, last)
            {
                places[slot] = Some(Mode::fixed(area, offset as i32));
            }
        }
    };
    for (block, data) in func.blocks.iter() {
        for call in func.values(block) {
            if let Op::Call(signature, list) | Op::CallClosure(signature, list) = func.ops[call] {
                let arguments = &func.list(list)[1..];
                consider(&signature.params, arguments, Base::Outgoing, func.previous(call));
            }
        }
        if let Terminator::Return(list) = data.terminator {
            let last = func.values_backward(block).next();
            consider(&func.signature.results, func.list(list), Base::Incoming, last);
        }
    }
}

fn slot_at(func: &Func, addr: Value) -> Option<SlotId> {
    if let Op::SlotAddr(slot, _) = func.ops[addr] { Some(slot) } else { None }
}

fn count_uses(func: &Func, uses: impl Fn(Value) -> u32) -> Arena<SlotId, u32> {
    let mut counts = Arena::filled(func.slots.len(), 0);
    for value in func.ops.ids() {
        slot_at(func, value).into_iter().for_each(|slot| counts[slot] += uses(value));
    }
    counts
}

/// How many of the instructions from the latest call up to `last` write to `slot`.
fn writes_since_call(func: &Func, slot: SlotId, last: Option<Value>) -> u32 {
    let ops = std::iter::successors(last, |&value| func.previous(value)).map(|it| func.ops[it]);
    let targets = ops.take_while(|op| !op.is_call()).filter_map(|op| match op {
        Op::Store { addr, barrier: false, .. } => Some(addr),
        Op::Zero { dst, .. } | Op::Move { dst, .. } => Some(dst),
        _ => None,
    });
    targets.filter(|&addr| slot_at(func, addr) == Some(slot)).count() as u32
}
