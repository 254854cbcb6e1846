//! Replaces a load by the value that its place is known to hold, and drops a store of that value.
//!
//! The simplifier calls this for each access, in the order of the dominator tree. What is known comes
//! from an earlier load or store of the same address, or from the last time that a local object was
//! made, cleared or copied to.

use gannet_ssa::{AllocKind, Dominators, Folded, Func, Op, Ty, UnOp, Value};
use gannet_target::Helper;
use rustc_hash::FxHashMap;

use super::{Place, Point, Writes};

/// In place of an offset: the entry is about the object as a whole.
const WHOLE: i32 = i32::MIN;

#[derive(Default)]
pub struct Available {
    /// The newest entry for each address and offset.
    newest: FxHashMap<(Value, i32), u32>,
    entries: Vec<Entry>,
}

#[derive(Clone, Copy)]
struct Entry {
    /// What the place holds; or for a whole object, the instruction that wrote it.
    value: Value,
    since: Point,
    /// The entry that this one hides, which may still serve another branch.
    hidden: Option<u32>,
}

/// An access, and what is needed to ask about it.
pub struct Question<'a> {
    dominators: &'a Dominators,
    writes: &'a Writes,
    here: Point,
    place: Place,
}

impl<'a> Question<'a> {
    pub fn new(dominators: &'a Dominators, writes: &'a Writes, here: Point, place: Place) -> Self {
        Self { dominators, writes, here, place }
    }

    fn holds_since(&self, func: &Func, place: &Place, since: Point) -> bool {
        self.writes.is_unchanged(func, self.dominators, place, since, self.here)
    }
}

impl Available {
    pub fn clear(&mut self, func: &Func) {
        self.newest.clear();
        self.newest.shrink_to(4 * func.ops.len().max(256));
        self.entries.clear();
    }

    /// Takes in the `Load`, `Store`, `Move`, `Zero` or `Alloc` called `value`, which is at `here`.
    pub fn visit(
        &mut self,
        func: &mut Func,
        dominators: &Dominators,
        writes: &Writes,
        here: Point,
        value: Value,
    ) -> Folded {
        let place = Place::of(func, value).unwrap_or_else(|| Place::anywhere(func, value));
        if place.is_pinned(func) {
            return Folded::Op(func.ops[value]);
        }
        let question = Question { dominators, writes, here, place };
        self.shorten_move(func, &question, value);
        let op = func.ops[value];
        let mut since = here;
        writes.step_over(&mut since, value);
        match op {
            Op::Load { addr, offset, .. } => {
                if let Some(known) = self.load(func, &question, value, (addr, offset)) {
                    return Folded::Value(known);
                }
                self.record((addr, offset), value, since);
            }
            Op::Store { addr, offset, value: stored, .. } => {
                let held =
                    self.newest(&question, (addr, offset)).filter(|entry| entry.value == stored);
                if held.is_some_and(|entry| question.holds_since(func, &place, entry.since))
                    || func.as_constant(stored) == Some(0) && self.is_zero(func, &question)
                {
                    return Folded::Nothing;
                }
                let is_moved = self.move_to_growth(func, &question, value, (addr, offset), stored);
                self.record((addr, offset), stored, since);
                if is_moved.is_some() {
                    return Folded::Nothing;
                }
            }
            Op::Zero { .. } if self.is_zero(func, &question) => return Folded::Nothing,
            _ if place.is_local(func) => self.record((place.root, WHOLE), value, since),
            _ => {}
        }
        Folded::Op(op)
    }

    fn record(&mut self, key: (Value, i32), value: Value, since: Point) {
        let hidden = self.newest.insert(key, self.entries.len() as u32);
        self.entries.push(Entry { value, since, hidden });
    }

    /// The newest entry that dominates the access. The walk never returns to those that do not.
    fn newest(&mut self, question: &Question, key: (Value, i32)) -> Option<Entry> {
        let index = self.newest.get_mut(&key)?;
        loop {
            let entry = self.entries[*index as usize];
            if question.dominators.dominates(entry.since.block, question.here.block) {
                return Some(entry);
            }
            *index = entry.hidden?;
        }
    }

    fn load(
        &mut self,
        func: &mut Func,
        question: &Question,
        load: Value,
        key: (Value, i32),
    ) -> Option<Value> {
        let (at, ty) = (func.before(load), func.types[load]);
        if let Some(entry) = self.newest(question, key)
            && let Some(op) = conversion(func, entry.value, ty)
            && question.holds_since(func, &question.place, entry.since)
        {
            return Some(func.emit(at, op, ty));
        }
        if self.is_zero(func, question) {
            return Some(func.constant(ty, 0));
        }
        let ((addr, offset), Op::Load { access, .. }) =
            (self.original(func, question)?, func.ops[load])
        else {
            return None;
        };
        let value = func.emit(at, Op::Load { addr, offset, access }, ty);
        self.record(key, value, question.here);
        Some(value)
    }

    /// The address and offset that the bytes were copied from, if they are still the same there.
    /// Reading those instead may leave the copy unused.
    pub fn original(&mut self, func: &Func, question: &Question) -> Option<(Value, i32)> {
        let (place, whole) = (&question.place, self.last_whole_write(func, question)?);
        let Op::Move { dst, src, .. } = func.ops[whole.value] else { return None };
        let offset =
            i32::try_from(place.offset - Place::new(func, dst, 0, 0, place.ty).offset).ok()?;
        let original = Place::new(func, src, offset, place.size?, place.ty);
        // Go's memory model forbids reloading a variable from memory that other goroutines can see.
        let is_in_transit = place.ty == Ty::Void
            && matches!(func.ops[place.root], Op::Alloc(id) if func.allocs[id].kind == AllocKind::Temporary);
        (is_in_transit || original.is_private(func, &question.writes.exposed)).then_some(())?;
        let is_apart =
            !original.may_overlap(&Place::of(func, whole.value)?, func, &question.writes.exposed);
        (is_apart
            && !original.is_pinned(func)
            && question.holds_since(func, &original, whole.since))
        .then_some((src, offset))
    }

    /// A copy of a copy can be made from the original, and a copy of zeros needs no source.
    fn shorten_move(&mut self, func: &mut Func, question: &Question, value: Value) {
        let Op::Move { dst, src, layout } = func.ops[value] else { return };
        let source =
            Question { place: Place::new(func, src, 0, layout.size, Ty::Void), ..*question };
        if self.is_zero(func, &source) {
            func.ops[value] = Op::Zero { dst, layout };
        } else if let Some((original, offset)) =
            self.original(func, &source).filter(|found| func.types[found.0] == Ty::Ptr)
        {
            let distance = func.constant(Ty::I64, offset.into());
            let src = func.emit(func.before(value), Op::PtrAdd(original, distance), Ty::Ptr);
            func.ops[value] = Op::Move { dst, src, layout };
        }
    }

    /// In `s = append(s, x)` the pointer and the capacity change only when the array has grown, so
    /// their stores belong on that path.
    fn move_to_growth(
        &mut self,
        func: &mut Func,
        question: &Question,
        store: Value,
        key: (Value, i32),
        stored: Value,
    ) -> Option<()> {
        let (block, Op::Phi(list)) = (question.here.block, func.ops[stored]) else { return None };
        let grown = (0..list.len()).find(|&index| is_grown(func, func.list(list)[index]))?;
        let preds = &func.blocks[block].preds;
        (func.block_of(stored) == Some(block) && preds.len() == 2).then_some(())?;
        let (grows, stays) = (preds[grown].block, question.writes.end_of(preds[1 - grown].block));
        let held = self.newest(question, key).filter(|entry| entry.since.block != block)?;
        let between = || func.values(block).take_while(|&value| value != store).enumerate();
        let is_unobserved = between().all(|(count, value)| {
            let op = func.ops[value];
            count < 32
                && (op.is_pure() || matches!(op, Op::Phi(_) | Op::Store { .. }))
                && !writes_beside(func, value, question)
        });
        let moves = is_unobserved
            && held.value == func.list(list)[1 - grown]
            && func.blocks[grows].succs.len() == 1
            && question.writes.is_unchanged(
                func,
                question.dominators,
                &question.place,
                held.since,
                stays,
            );
        let op =
            Op::Store { addr: key.0, offset: key.1, value: func.list(list)[grown], barrier: false };
        moves.then(|| _ = func.append(grows, op, Ty::Void, func.positions[store]))
    }

    fn is_zero(&mut self, func: &Func, question: &Question) -> bool {
        let whole = self.last_whole_write(func, question);
        whole.is_some_and(|entry| !matches!(func.ops[entry.value], Op::Move { .. }))
    }

    /// The `Alloc`, `Zero` or `Move` that the access's bytes last came from.
    fn last_whole_write(&mut self, func: &Func, question: &Question) -> Option<Entry> {
        let place = &question.place;
        if !place.is_local(func) {
            return None;
        }
        let entry = self.newest(question, (place.root, WHOLE))?;
        let mut place = *place;
        let covers = match func.ops[entry.value] {
            Op::Alloc(alloc) => {
                // The index may have had other values since, in earlier turns of a loop.
                if place.index.is_some() {
                    place = Place::anywhere(func, place.root);
                }
                matches!(func.allocs[alloc].kind, AllocKind::Variable | AllocKind::Object)
            }
            _ => Place::of(func, entry.value)?.covers(&place),
        };
        (covers && question.holds_since(func, &place, entry.since)).then_some(entry)
    }
}

/// What gives the `ty` that memory holds when it holds `value`.
fn conversion(func: &Func, value: Value, ty: Ty) -> Option<Op> {
    match func.types[value] {
        held if held == ty => Some(Op::Copy(value)),
        held if held == Ty::Ptr || ty == Ty::Ptr => None,
        held if held.size() == ty.size() => Some(Op::Unary(UnOp::Bitcast, value)),
        held if held.is_integer() && ty.is_integer() && held.size() > ty.size() => {
            Some(Op::Unary(UnOp::Truncate, value))
        }
        _ => None,
    }
}

fn is_grown(func: &Func, value: Value) -> bool {
    let Op::Result(call, _) = func.ops[value] else { return false };
    let Op::Call(_, list) = func.ops[call] else { return false };
    func.helper(list) == Some(Helper::GrowSlice)
}

/// Whether `value` may write the place other than by storing to the slice's own array.
fn writes_beside(func: &Func, value: Value, question: &Question) -> bool {
    let Some(written) = Place::of(func, value) else { return false };
    let is_element = matches!(func.ops[written.root], Op::Phi(list) if func.list(list).iter().any(|&v| is_grown(func, v)));
    !is_element && question.place.may_overlap(&written, func, &question.writes.exposed)
}
