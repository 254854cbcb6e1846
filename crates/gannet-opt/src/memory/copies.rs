//! Does without a large copy that is only read, such as the variable of a `range` loop.
//!
//! A load at a fixed offset reads the original at the moment of the copy. Any other read goes to the
//! original where it stands, if nothing may have changed that since. Another goroutine might, and Go
//! does not let a local variable change under its reader, so each byte of shared memory must still
//! be read only once: the reads are disjoint, and none runs twice except by walking an array.
//!
//! Takes one walk, and for each copy bounded time for a bounded number of reads.

use std::ops::Range;

use gannet_base::{Arena, IndexMap};
use gannet_ssa::{Access, BinOp, Block, Bounds, Dominators, Func, Layout, Loops, Op, Ty, Value};

use super::{Place, Point, Writes, root_of};
use crate::facts::Callees;
use crate::graph::Graph;

/// Smaller copies cost next to nothing.
const MIN_SIZE: u32 = 48;
const MAX_READS: usize = 16;

/// An object that one `Move` fills.
struct Duplicate {
    fill: Value,
    src: Value,
    layout: Layout,
    /// Just after the `Move`, once the walk has passed it.
    since: Option<Point>,
    /// The instructions that read it, each with where it is and what it reads.
    reads: Vec<(Value, Point, Place)>,
}

pub fn read_originals(
    func: &mut Func,
    graph: &mut Graph,
    writes: &mut Writes,
    callees: Callees,
) -> bool {
    let mut copies = IndexMap::default();
    for (fill, &op) in func.ops.iter().take_while(|_| !func.allocs.is_empty()) {
        if let Op::Move { dst, src, layout } = op
            && let Op::Alloc(id) = func.ops[dst]
            && let alloc = func.allocs[id]
            && layout.size >= MIN_SIZE
            && (alloc.layout.size, alloc.count) == (layout.size, 1)
            && !alloc.kind.is_pinned()
            && func.types[src] == Ty::Ptr
            && func.block_of(fill).is_some()
        {
            copies
                .insert(dst, Some(Duplicate { fill, src, layout, since: None, reads: Vec::new() }));
        }
    }
    if copies.is_empty() || func.attrs.in_runtime {
        return false;
    }
    let (tree, loops) = graph.loops(func);
    writes.compute(func, tree.order(), callees);
    tree.order().iter().for_each(|&block| find_reads(func, tree, writes, block, &mut copies));
    let mut gone = Arena::filled(func.ops.len(), false);
    let mut chosen = Vec::new();
    for (object, copy) in copies.into_iter().filter_map(|(object, copy)| Some((object, copy?))) {
        // What is known of a copy of a copy would not hold of the original.
        let source = root_of(func, copy.src);
        if !gone[source] && !gone[object] && copy.is_needless(func, tree, loops, writes) {
            (gone[object], gone[source]) = (true, matches!(func.ops[source], Op::Alloc(_)));
            chosen.push((object, copy));
        }
    }
    chosen.iter().for_each(|(object, copy)| copy.remove(func, *object));
    !chosen.is_empty()
}

/// Notes the reads in `block`, and gives up each copy that it uses in another way.
fn find_reads(
    func: &Func,
    tree: &Dominators,
    writes: &Writes,
    block: Block,
    copies: &mut IndexMap<Value, Option<Duplicate>>,
) {
    let mut here = writes.start_of(block);
    for value in func.values(block) {
        let (before, op) = (here, func.ops[value]);
        writes.step_over(&mut here, value);
        for (index, operand) in func.operands(value).into_iter().enumerate() {
            let entry =
                (func.types[operand] == Ty::Ptr).then(|| copies.get_mut(&root_of(func, operand)));
            let Some(entry) = entry.flatten() else { continue };
            let Some(copy) = entry else { continue };
            let is_filled = copy.since.is_some_and(|since| tree.dominates(since.block, block));
            let whole = |size| Place::new(func, operand, 0, size, Ty::Void);
            match (op, index) {
                (_, 0) if value == copy.fill => copy.since = Some(here),
                _ if !is_filled || copy.reads.len() == MAX_READS => *entry = None,
                (Op::PtrAdd(..), 0) => {}
                (Op::Load { .. }, _) => {
                    copy.reads.extend(Place::of(func, value).map(|place| (value, before, place)))
                }
                (Op::Move { layout, .. }, 1) => copy.reads.push((value, here, whole(layout.size))),
                (Op::Call(signature, _), 1..)
                    if signature.params.get(index - 1).is_some_and(|part| part.is_memory()) =>
                {
                    copy.reads.push((value, before, whole(signature.params[index - 1].size())))
                }
                _ => *entry = None,
            }
        }
    }
    for &operand in func.terminator_operands(block) {
        copies.get_mut(&root_of(func, operand)).map(Option::take);
    }
}

impl Duplicate {
    /// The offset of a read that is a load of one whole field.
    fn field(&self, place: &Place) -> Option<i32> {
        let bytes = place.fixed_range().filter(|_| place.ty != Ty::Void)?;
        let is_inside = bytes.start >= 0 && bytes.end <= self.layout.size.into();
        let agrees = || (place.ty == Ty::Ptr) == self.layout.is_pointer(bytes.start as u32 / 8);
        (is_inside && agrees()).then_some(bytes.start as i32)
    }

    fn is_needless(&self, func: &Func, tree: &Dominators, loops: &Loops, writes: &Writes) -> bool {
        let original = Place::new(func, self.src, 0, self.layout.size, Ty::Void);
        let Some(since) = self.since.filter(|_| !original.is_pinned(func)) else { return false };
        let is_private = original.is_private(func, &writes.exposed);
        let extents: Vec<_> = self.reads.iter().map(|it| extent(func, it.0, &it.2)).collect();
        self.reads.iter().enumerate().all(|(index, (read, point, place))| {
            let (own, is_field) = (&extents[index], self.field(place).is_some());
            let is_apart = |other: &Range<i64>| other.end <= own.start || own.end <= other.start;
            let is_once = || is_field || runs_once(func, loops, since.block, *read, place);
            (is_private || extents[..index].iter().all(is_apart) && is_once())
                && (is_field || writes.is_unchanged(func, tree, &original, since, *point))
        }) && !loops.irreducible
    }

    fn remove(&self, func: &mut Func, object: Value) {
        let at = func.before(self.fill);
        for (read, _, place) in &self.reads {
            if let Some(offset) = self.field(place) {
                let load = Op::Load { addr: self.src, offset, access: Access::Plain };
                let load = func.emit(at, load, place.ty);
                func.replace(*read, load);
            }
        }
        func.remove(self.fill);
        func.replace(object, self.src);
    }
}

/// The bytes of its object that `read` may touch.
fn extent(func: &Func, read: Value, place: &Place) -> Range<i64> {
    let bounded = place.index.zip(place.size).and_then(|((index, stride), size)| {
        let earlier = std::iter::successors(func.previous(read), |&it| func.previous(it));
        let checked = earlier.take(8).find_map(|it| match func.ops[it] {
            Op::BoundsCheck(Bounds::Index, _, checked, len) if checked == index => {
                func.as_constant(len)
            }
            _ => None,
        });
        let last = checked.map(|len| len - 1).or(func.unsigned_limit(index).try_into().ok())?;
        let end = last.checked_mul(stride)?.checked_add(place.offset)?.checked_add(size.into())?;
        Some(place.offset..end)
    });
    place.fixed_range().or(bounded).unwrap_or(i64::MIN..i64::MAX)
}

/// Whether `read` touches each byte at most once for each time that `filled` runs.
fn runs_once(func: &Func, loops: &Loops, filled: Block, read: Value, place: &Place) -> bool {
    let renews = |id: Option<_>| id.is_none_or(|id| loops.contains(id, filled));
    let own = loops.loop_of(func.before(read).block);
    let walks = |((index, stride), size): ((Value, i64), u32)| {
        let (Some(id), Op::Phi(list)) = (own, func.ops[index]) else { return false };
        let header = loops.loops[id].header;
        let steps = |value: Value| matches!(func.ops[value], Op::Binary(BinOp::Add, x, by) if x == index && matches!(func.as_constant(by), Some(1 | -1)));
        let mut arrivals = func.blocks[header].preds.iter().zip(func.list(list));
        func.block_of(index) == Some(header)
            && stride >= size.into()
            && renews(loops.loops[id].parent)
            && arrivals.all(|(edge, &value)| !loops.contains(id, edge.block) || steps(value))
    };
    renews(own) || place.index.zip(place.size).is_some_and(walks)
}
