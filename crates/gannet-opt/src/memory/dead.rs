//! Removes writes that nothing can read: those that their own block overwrites first, and those to
//! a local object that is only ever written.
//!
//! A check counts as a read of everything, because a deferred call may look after it panics. So does
//! an access that may fault, of all that such a call can reach.

use gannet_base::Arena;
use gannet_ssa::{Block, Func, Op, Ty, Value};
use smallvec::SmallVec;

use super::{Place, root_of};

/// How many later writes are kept in mind.
const REMEMBERED: usize = 8;

pub fn remove_dead_writes(func: &mut Func, order: &[Block]) -> bool {
    let (uses, nothing_private) = (uses_of_roots(func, order), Arena::default());
    let is_unseen = |place: &Place, func: &Func| {
        place.is_local(func) && uses.get(place.root).is_some_and(|&it| it < Use::Exposed)
    };
    let mut changed = false;
    for &block in order {
        let mut later = SmallVec::<[Place; REMEMBERED]>::new();
        let mut previous = func.last(block);
        while let Some(value) = previous {
            previous = func.previous(value);
            let op = func.ops[value];
            if let Op::Store { .. } | Op::Move { .. } | Op::Zero { .. } = op {
                let place = Place::of(func, value).expect("a write has a place");
                let is_unread = uses.get(place.root) == Some(&Use::Written)
                    && matches!(func.ops[place.root], Op::Alloc(id) if !func.allocs[id].kind.is_pinned());
                if is_unread || later.iter().any(|other| other.covers(&place)) {
                    func.remove(value);
                    changed = true;
                    continue;
                }
                // A signal handler may be watching what the runtime writes.
                let may_go =
                    !place.is_pinned(func) && (place.is_local(func) || !func.attrs.in_runtime);
                if place.may_fault(func) {
                    later.retain(|other| is_unseen(other, func));
                }
                later.truncate(if may_go { REMEMBERED - 1 } else { 0 });
                later.insert_many(0, may_go.then_some(place));
            }
            let source = match op {
                _ if later.is_empty() => continue,
                Op::Load { .. } => Place::of(func, value).expect("a load has a place"),
                Op::Move { src, layout, .. } => Place::new(func, src, 0, layout.size, Ty::Void),
                Op::Store { .. } | Op::Zero { .. } => continue,
                _ if op.is_pure() => continue,
                _ => {
                    later.clear();
                    continue;
                }
            };
            later.retain(|place| {
                !source.may_overlap(place, func, &nothing_private)
                    && (!source.may_fault(func) || is_unseen(place, func))
            });
        }
    }
    changed
}

/// The most that is done with a root.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Written,
    Read,
    Exposed,
}

/// Empty if there are no objects.
fn uses_of_roots(func: &Func, order: &[Block]) -> Arena<Value, Use> {
    let count = if func.allocs.is_empty() { 0 } else { func.ops.len() };
    let mut uses = Arena::filled(count, Use::Written);
    for &block in order.iter().filter(|_| count > 0) {
        let mut note = |operand, how: Use| {
            let known = &mut uses[root_of(func, operand)];
            *known = how.max(*known);
        };
        for value in func.values(block) {
            match func.ops[value] {
                Op::Store { value, .. } => note(value, Use::Exposed),
                Op::Load { addr, .. } | Op::Move { src: addr, .. } => note(addr, Use::Read),
                Op::Zero { .. } | Op::PtrAdd(..) => {}
                _ => func.for_each_operand(value, |operand| note(operand, Use::Exposed)),
            }
        }
        func.terminator_operands(block).iter().for_each(|&operand| note(operand, Use::Read));
    }
    uses
}
