//! Turns objects into values.
//!
//! An object qualifies when its address is only used to load, store, copy and clear at fixed offsets,
//! and those accesses agree on how it divides into fields. Each field then becomes a variable, and a
//! copy becomes a load or a store for each field. Takes two walks, and time for each byte of a copy.

use std::ops::Range;

use gannet_base::Arena;
use gannet_ssa::{
    Access, AllocId, AllocKind, Block, Cursor, Func, Intrinsic, Layout, Op, Ty, UnOp, Value, Var,
    Variables,
};
use smallvec::SmallVec;

use crate::graph::Graph;

/// Larger objects stay in memory.
const MAX_SIZE: u64 = 512;
/// An object that is copied out stays in memory if it has more fields than this that nothing names.
const MAX_UNNAMED: usize = 8;

/// What is known of one byte of an object.
#[derive(Clone, Copy, PartialEq)]
enum Byte {
    Unknown,
    /// No field may reach across the start of this byte.
    Cut,
    /// A field starts here.
    Start(Ty),
    Inside,
}

/// An object that may be promoted.
#[derive(Clone)]
struct Object {
    /// Its part of `Promoter::bytes`.
    bytes: Range<usize>,
    /// The shape of each of its elements.
    layout: Option<Layout>,
    qualifies: bool,
}

impl Object {
    /// Whether the byte with this index in `Promoter::bytes` is part of a pointer.
    fn has_pointer_at(&self, index: usize) -> bool {
        let offset = (index - self.bytes.start) as u32;
        self.layout.is_some_and(|it| it.has_pointers() && it.is_pointer(offset % it.size / 8))
    }
}

/// A byte of a candidate: its site, and its index in `Promoter::bytes`.
type Spot = (AllocId, usize);

/// A `Move` or `Zero` that involves a candidate.
#[derive(Clone, Copy)]
struct Bulk {
    dst: Option<Spot>,
    src: Option<Spot>,
    layout: Layout,
}

#[derive(Default)]
pub struct Promoter {
    objects: Arena<AllocId, Object>,
    bytes: Vec<Byte>,
    /// Where each address of a candidate points.
    spots: Arena<Value, Option<Spot>>,
    bulks: Vec<Bulk>,
    /// The variable of the field that starts at each byte.
    vars: Vec<Option<Var>>,
    variables: Variables,
}

impl Promoter {
    pub fn run(&mut self, func: &mut Func, graph: &mut Graph) -> bool {
        if func.allocs.is_empty() || !self.find_candidates(func, graph.order(func).order()) {
            return false;
        }
        self.agree_on_fields();
        if !self.objects.as_slice().iter().any(|object| object.qualifies) {
            return false;
        }
        let dominators = graph.dominators(func);
        for block in func.blocks.ids().filter(|&block| !dominators.is_reachable(block)) {
            func.remove_successors(block);
        }
        self.variables.clear();
        self.vars.clear();
        self.vars.resize(self.bytes.len(), None);
        let mut previous = None;
        for &block in dominators.order() {
            let continues =
                matches!(func.blocks[block].preds[..], [edge] if Some(edge.block) == previous);
            self.variables.enter(block, continues);
            let mut next = func.first(block);
            while let Some(value) = next {
                next = func.next(value);
                self.rewrite(func, value);
            }
            previous = Some(block);
        }
        self.variables.resolve(func, dominators);
        true
    }

    fn find_candidates(&mut self, func: &Func, order: &[Block]) -> bool {
        self.objects
            .reset(func.allocs.len(), Object { bytes: 0..0, layout: None, qualifies: false });
        self.spots.reset(func.ops.len(), None);
        self.bytes.clear();
        self.bulks.clear();
        for &block in order {
            func.values(block).for_each(|value| self.examine(func, value));
        }
        // Phis come last because they can use addresses that the walk had not reached.
        for &block in order {
            let phis = func.phis(block).flat_map(|(_, list)| func.list(list));
            phis.chain(func.terminator_operands(block))
                .for_each(|&operand| self.reject(func, operand));
        }
        self.objects.as_slice().iter().any(|object| object.qualifies)
    }

    fn spot(&self, func: &Func, addr: Value) -> Option<Spot> {
        let spot = (*self.spots.get(func.resolve(addr))?)?;
        self.objects[spot.0].qualifies.then_some(spot)
    }

    /// The spot at `addr` plus `offset`. The object is rejected unless it has `size` bytes there.
    fn spot_within(&mut self, func: &Func, addr: Value, offset: i64, size: u32) -> Option<Spot> {
        let (alloc, index) = self.spot(func, addr)?;
        let (object, start) = (&mut self.objects[alloc], (index as i64).saturating_add(offset));
        object.qualifies = (object.bytes.start as i64..=object.bytes.end as i64 - i64::from(size))
            .contains(&start);
        object.qualifies.then_some((alloc, start as usize))
    }

    fn reject(&mut self, func: &Func, operand: Value) {
        if let Some((alloc, _)) = self.spot(func, operand) {
            self.objects[alloc].qualifies = false;
        }
    }

    fn examine(&mut self, func: &Func, value: Value) {
        match func.ops[value] {
            Op::Alloc(id) => {
                let alloc = &func.allocs[id];
                let size = u64::from(alloc.layout.size) * u64::from(alloc.count);
                if size <= MAX_SIZE && !alloc.kind.is_pinned() && alloc.kind != AllocKind::Buffer {
                    let start = self.bytes.len();
                    self.bytes.resize(start + size as usize, Byte::Unknown);
                    let (bytes, layout) = (start..self.bytes.len(), Some(alloc.layout));
                    self.objects[id] = Object { bytes, layout, qualifies: true };
                    self.spots[value] = Some((id, start));
                }
            }
            Op::PtrAdd(base, offset) => {
                let offset = func.as_constant(func.resolve(offset)).unwrap_or(i64::MAX);
                self.spots[value] = self.spot_within(func, base, offset, 0);
            }
            Op::Load { addr, offset, .. } => self.access(func, addr, offset, func.types[value]),
            Op::Store { addr, offset, value, .. } => {
                self.reject(func, value);
                self.access(func, addr, offset, func.types[value]);
            }
            Op::Move { dst, src, layout } => self.bulk(func, dst, Some(src), layout),
            Op::Zero { dst, layout } => self.bulk(func, dst, None, layout),
            Op::NilCheck(_) | Op::Phi(_) => {}
            Op::Intrinsic(Intrinsic::WatchRead | Intrinsic::WatchWrite, _) => {}
            _ => func.for_each_operand(value, |operand| self.reject(func, operand)),
        }
    }

    fn access(&mut self, func: &Func, addr: Value, offset: i32, ty: Ty) {
        if let Some(spot) = self.spot_within(func, addr, offset.into(), ty.size()) {
            self.add_field(spot, ty);
        }
    }

    fn bulk(&mut self, func: &Func, dst: Value, src: Option<Value>, layout: Layout) {
        let [dst, src] = [Some(dst), src].map(|addr| self.spot_within(func, addr?, 0, layout.size));
        for (alloc, start) in [dst, src].into_iter().flatten() {
            self.cut((alloc, start));
            self.cut((alloc, start + layout.size as usize));
        }
        if dst.or(src).is_some() {
            self.bulks.push(Bulk { dst, src, layout });
        }
    }

    fn cut(&mut self, (alloc, index): Spot) {
        let object = &mut self.objects[alloc];
        match self.bytes[..object.bytes.end].get_mut(index) {
            Some(byte @ Byte::Unknown) => *byte = Byte::Cut,
            Some(Byte::Inside) => object.qualifies = false,
            _ => {}
        }
    }

    /// An integer and a float of one size may share a field. A field is a pointer just where the
    /// object has one: it is live from the last copy on, even if the access that reads it as
    /// something else never runs.
    fn add_field(&mut self, (alloc, index): Spot, ty: Ty) {
        let object = &mut self.objects[alloc];
        object.qualifies &= object.has_pointer_at(index) == (ty == Ty::Ptr);
        let field = &mut self.bytes[index..index + ty.size() as usize];
        object.qualifies &= match field[0] {
            Byte::Start(known) => known.size() == ty.size(),
            Byte::Unknown | Byte::Cut if field[1..].iter().all(|&byte| byte == Byte::Unknown) => {
                field.fill(Byte::Inside);
                field[0] = Byte::Start(ty);
                true
            }
            _ => false,
        };
    }

    fn live(&self, spot: Option<Spot>) -> Option<Spot> {
        spot.filter(|spot| self.objects[spot.0].qualifies)
    }

    /// Gives both sides of every copy the same fields, with no byte left out.
    fn agree_on_fields(&mut self) {
        let bulks = std::mem::take(&mut self.bulks);
        for bulk in bulks.iter().rev().chain(&bulks) {
            self.share_fields(bulk.dst, bulk.src, bulk.layout.size);
            self.share_fields(bulk.src, bulk.dst, bulk.layout.size);
        }
        // Only bytes that are copied out need a field that nothing names. What a copy reads is
        // usually written by an earlier one, so going backward carries the need to its origin.
        for bulk in bulks.iter().rev() {
            if self.live(bulk.dst).is_none() {
                self.fill_gaps(bulk.src, bulk.layout);
            }
            self.share_fields(bulk.dst, bulk.src, bulk.layout.size);
        }
        // A rejected object is memory, which changes what its partners need.
        for sweep in 0.. {
            let mut settled = true;
            for bulk in bulks.iter().rev() {
                if let Some(src) = self.live(bulk.src).filter(|&src| !self.supplies(src, bulk)) {
                    settled = false;
                    match self.live(bulk.dst) {
                        Some(_) => self.share_fields(bulk.dst, bulk.src, bulk.layout.size),
                        None => self.fill_gaps(bulk.src, bulk.layout),
                    }
                    self.objects[src.0].qualifies &= sweep < 3 && self.supplies(src, bulk);
                }
            }
            if settled {
                break;
            } else if sweep == 6 {
                self.objects.as_mut_vec().iter_mut().for_each(|object| object.qualifies = false);
            }
        }
        self.bulks = bulks;
    }

    /// Whether the source of a copy has every field that its destination needs.
    fn supplies(&self, (_, src): Spot, bulk: &Bulk) -> bool {
        let bytes = |start: usize| &self.bytes[start..start + bulk.layout.size as usize];
        let Some((_, dst)) = self.live(bulk.dst) else {
            // A pointer that is held as an integer would be stored without its barrier.
            let mut pointers =
                (0..bulk.layout.size / 8).filter(|&word| bulk.layout.is_pointer(word));
            return bytes(src).iter().all(|byte| matches!(byte, Byte::Start(_) | Byte::Inside))
                && pointers.all(|word| bytes(src)[8 * word as usize] == Byte::Start(Ty::Ptr));
        };
        bytes(dst).iter().zip(bytes(src)).all(|pair| match pair {
            (Byte::Start(wanted), Byte::Start(held)) => {
                wanted.size() == held.size() && (*wanted == Ty::Ptr) == (*held == Ty::Ptr)
            }
            (wanted, _) => !matches!(wanted, Byte::Start(_)),
        })
    }

    fn share_fields(&mut self, from: Option<Spot>, to: Option<Spot>, size: u32) {
        let (Some((_, from)), Some((alloc, to))) = (self.live(from), self.live(to)) else { return };
        for offset in 0..size as usize {
            match self.bytes[from + offset] {
                Byte::Start(ty) => self.add_field((alloc, to + offset), ty),
                Byte::Cut => self.cut((alloc, to + offset)),
                Byte::Unknown | Byte::Inside => {}
            }
        }
    }

    fn fill_gaps(&mut self, spot: Option<Spot>, layout: Layout) {
        let Some((alloc, start)) = self.live(spot) else { return };
        let (mut offset, mut added) = (0, 0);
        while offset < layout.size {
            let rest = &self.bytes[start + offset as usize..start + layout.size as usize];
            let end = offset
                + 1
                + rest[1..].iter().take_while(|&&byte| byte == Byte::Unknown).count() as u32;
            if matches!(rest[0], Byte::Unknown | Byte::Cut) {
                for (at, ty) in layout.pieces(offset..end) {
                    self.add_field((alloc, start + at as usize), ty);
                    added += 1;
                }
            }
            offset = if matches!(self.bytes[start + offset as usize], Byte::Start(_) | Byte::Inside)
            {
                offset + 1
            } else {
                end
            };
        }
        self.objects[alloc].qualifies &= added <= MAX_UNNAMED;
    }

    /// The fields in `size` bytes from `start`, with their offsets from there.
    fn fields(&self, start: usize, size: usize) -> SmallVec<[(usize, Ty); 16]> {
        let starts = self.bytes[start..start + size].iter().enumerate();
        starts
            .filter_map(
                |(offset, byte)| {
                    if let Byte::Start(ty) = *byte { Some((offset, ty)) } else { None }
                },
            )
            .collect()
    }

    fn var(&mut self, index: usize) -> (Var, Ty) {
        let Byte::Start(ty) = self.bytes[index] else { unreachable!("every access has its field") };
        (*self.vars[index].get_or_insert_with(|| self.variables.new_var(ty)), ty)
    }

    fn read(&mut self, func: &mut Func, at: Cursor, index: usize, ty: Ty) -> Value {
        let (var, _) = self.var(index);
        let value = self.variables.get(func, var);
        as_type(func, at, value, ty)
    }

    fn write(&mut self, func: &mut Func, at: Cursor, index: usize, value: Value) {
        let (var, ty) = self.var(index);
        let value = as_type(func, at, value, ty);
        self.variables.set(var, value);
    }

    fn rewrite(&mut self, func: &mut Func, value: Value) {
        let (op, at) = (func.ops[value], func.before(value));
        let index =
            |addr, offset: i32| Some(self.spot(func, addr)?.1.wrapping_add_signed(offset as isize));
        match op {
            Op::Load { addr, offset, .. } => {
                let Some(index) = index(addr, offset) else { return };
                let held = self.read(func, at, index, func.types[value]);
                return func.replace(value, held);
            }
            Op::Store { addr, offset, value, .. } => {
                let Some(index) = index(addr, offset) else { return };
                self.write(func, at, index, value);
            }
            Op::Alloc(alloc) => {
                let Some(start) = index(value, 0) else { return };
                self.clear(func, at, start, self.objects[alloc].bytes.len());
            }
            Op::Zero { dst, layout } => {
                let Some(start) = index(dst, 0) else { return };
                self.clear(func, at, start, layout.size as usize);
            }
            Op::Move { dst, src, layout } if index(dst, 0).or(index(src, 0)).is_some() => {
                self.copy(func, at, dst, src, layout.size as usize);
            }
            Op::NilCheck(addr) | Op::PtrAdd(addr, _) if index(addr, 0).is_some() => {}
            Op::Intrinsic(Intrinsic::WatchRead | Intrinsic::WatchWrite, list)
                if index(func.list(list)[0], 0).is_some() => {}
            _ => return,
        }
        func.remove(value);
    }

    fn clear(&mut self, func: &mut Func, at: Cursor, start: usize, size: usize) {
        for (offset, ty) in self.fields(start, size) {
            let zero = func.constant(ty, 0);
            self.write(func, at, start + offset, zero);
        }
    }

    fn copy(&mut self, func: &mut Func, at: Cursor, dst: Value, src: Value, size: usize) {
        let [to, from] = [dst, src].map(|addr| self.spot(func, addr).map(|spot| spot.1));
        let mut values = SmallVec::<[(usize, Value); 16]>::new();
        for (offset, ty) in self.fields(to.or(from).expect("one side is promoted"), size) {
            let load = Op::Load { addr: src, offset: offset as i32, access: Access::Plain };
            values.push((
                offset,
                match from {
                    Some(from) => self.read(func, at, from + offset, ty),
                    None => func.insert(at, load, ty),
                },
            ));
        }
        for (offset, value) in values {
            let store = Op::Store { addr: dst, offset: offset as i32, value, barrier: false };
            match to {
                Some(to) => self.write(func, at, to + offset, value),
                None => _ = func.insert(at, store, Ty::Void),
            }
        }
    }
}

fn as_type(func: &mut Func, at: Cursor, value: Value, ty: Ty) -> Value {
    if func.types[value] == ty {
        value
    } else {
        func.insert(at, Op::Unary(UnOp::Bitcast, value), ty)
    }
}
