//! Decides which objects can live in the frame, and summarizes where a function's inputs go.
//!
//! The analysis runs backward from each *sink*: the heap, a result, the object that an input points
//! to, or something that outlives an iteration of a loop. For each value it finds the fewest
//! dereferences after which the value reaches the sink; everything further along is taken to reach it
//! too. An object whose own address gets there escapes. Fields are not told apart.
//!
//! A store is followed only if its address is plainly in a local object or an input's. Any other
//! sends the value to the heap, so no object's contents are ever written behind the analysis's back.
//!
//! An object that the stock compiler would allocate has to fit the frame's budget too, and its address
//! must not reach an integer (see [`stock`]).
//!
//! A value's count only falls, and is capped, so each sink costs time linear in what reaches it.

mod collect;
mod paths;
mod stock;

use gannet_base::Arena;
use gannet_ssa::{
    Access, AllocId, AllocKind, Block, Dominators, Fate, Func, Intrinsic, Loops, Op, Ty, Value,
};
use serde::{Deserialize, Serialize};

use self::collect::View;
pub use self::paths::{Paths, describe};
pub use self::stock::{CallFates, ResultFates, StockFacts};
use crate::facts::Callees;
use crate::graph::Graph;

/// Counts stop growing here, which errs toward escaping.
const MAX_DEREFS: u8 = 4;
const UNREACHED: u8 = u8::MAX;
/// The largest variable, and the largest other object, that may live in a frame.
const MAX_VARIABLE: u64 = 128 << 10;
const MAX_OBJECT: u64 = 64 << 10;

/// Where a pointer can end up. Inputs are numbered with the parameter parts first, then the captures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Sink {
    Heap,
    /// The result part with this index; for a memory part, its contents.
    Result(u32),
    /// The object that this input points into.
    Input(u32),
    /// An integer, from where it may go anywhere unseen.
    Integer,
    /// The address of a write.
    Written,
}

/// What an input points to, after some dereferences, may reach a sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Flow {
    input: u32,
    sink: Sink,
    derefs: u8,
}

impl Flow {
    pub fn reaches_heap(&self) -> bool {
        self.sink == Sink::Heap
    }
}

/// What the analysis of one function tells its callers.
#[derive(Default)]
pub struct Summary {
    pub flows: Vec<Flow>,
    /// The functions of the batch whose flows it relied on.
    pub read: Vec<usize>,
}

/// What the analysis of one function tells its last passes. It only grows from run to run.
#[derive(Default)]
pub struct Escapes {
    /// Which objects cannot live in the frame.
    pub objects: Arena<AllocId, bool>,
    /// Those that would, but for the stock compiler's having them on the heap, and why that counts.
    evicted: Vec<(Value, Eviction)>,
    /// The calls that grow a slice whose new array goes nowhere. This one shrinks.
    pub local_growths: Vec<Value>,
    /// The calls for `[]byte(s)` whose bytes go nowhere and are never written. So does this one.
    pub idle_copies: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Eviction {
    Hidden,
    NoRoom,
}

/// The pointers found by dereferencing a value this many times.
type Source = (Value, u8);

/// What sends a pointer to a sink.
#[derive(Clone, Copy)]
enum Site {
    Instruction(Value),
    Return(Block),
}

#[derive(Default)]
pub struct Analysis {
    /// For an object, what is stored in it; for a call's result, what it may be. Linked lists.
    heads: Arena<Value, Option<u32>>,
    sources: Vec<(Source, Site, Option<u32>)>,
    /// What goes straight to a sink.
    seeds: Vec<(Sink, Source, Site)>,
    /// The instructions that make objects.
    objects: Vec<Value>,
    /// The addresses of the arrays that `append` makes, if they could be in the frame.
    grown: Vec<Value>,
    /// The calls for `[]byte(s)`.
    conversions: Vec<Value>,
    derefs: Arena<Value, u8>,
    /// The values whose count is set.
    reached: Vec<Value>,
    pending: Vec<Source>,
}

impl Analysis {
    /// Adds to `escapes`. The blocks of `func` are all reachable. Its frame has `room` for this many
    /// bytes that the stock compiler would allocate.
    pub fn run(
        &mut self,
        func: &Func,
        graph: &mut Graph,
        callees: Callees,
        room: u64,
        escapes: &mut Escapes,
    ) -> Summary {
        escapes.objects.reset(func.allocs.len(), false);
        let mut summary = Summary::default();
        collect::collect(self, func, callees, View::Own, &mut summary.read);
        self.derefs.reset(func.ops.len(), UNREACHED);
        self.reached.clear();

        let too_large = self.objects.iter().copied().filter(|&it| is_too_large(func, it));
        let unfit = too_large.chain(escapes.evicted.iter().map(|it| it.0));
        let mut heap: Vec<Source> = unfit.map(|object| (object, 0)).collect();
        if !self.objects.is_empty() && graph.has_cycle(func) {
            let (dominators, loops) = graph.loops(func);
            self.find_survivors(func, dominators, loops, &mut heap);
        }
        let (mut seeds, mut hidden) = (std::mem::take(&mut self.seeds), Vec::new());
        seeds.sort_by_key(|seed| seed.0);
        for group in seeds.chunk_by(|first, second| first.0 == second.0) {
            let (sink, sources) = (group[0].0, group.iter().map(|seed| seed.1));
            if sink == Sink::Heap {
                heap.extend(sources);
                continue;
            }
            self.spread(func, sources, |made| match sink {
                _ if !is_object(func, made) => {}
                Sink::Integer => hidden.push(made),
                Sink::Written => {}
                _ => heap.push((made, 0)),
            });
            self.report(func, sink, &mut summary.flows);
        }
        self.seeds = seeds;
        self.send_to_heap(func, heap, escapes);
        if !func.attrs.in_runtime {
            self.evict(func, hidden, room, escapes);
        }
        self.report(func, Sink::Heap, &mut summary.flows);
        let call_of = |&array: &Value| func.operands(array)[0];
        escapes.local_growths = self.grown.iter().map(call_of).collect();
        escapes.idle_copies.clone_from(&self.conversions);

        if func.attrs.addresses_escape {
            let integers = (0..).zip(&func.signature.params).filter(|it| it.1.ty() == Ty::I64);
            let flows = integers.map(|(input, _)| Flow { input, sink: Sink::Heap, derefs: 0 });
            summary.flows.extend(flows);
        }
        drop_implied(&mut summary.flows);
        summary
    }

    fn send_to_heap(
        &mut self,
        func: &Func,
        sources: impl IntoIterator<Item = Source>,
        escapes: &mut Escapes,
    ) {
        self.spread(func, sources, |made| {
            func.ops[made].alloc().into_iter().for_each(|id| escapes.objects[id] = true)
        });
    }

    /// Of the objects that the stock compiler allocates, sends to the heap those that are `hidden`,
    /// and then the largest until the rest fit in `room`.
    fn evict(&mut self, func: &Func, hidden: Vec<Value>, mut room: u64, escapes: &mut Escapes) {
        let size_if_extra = |object: Value, escapes: &Escapes| {
            let id = func.ops[object].alloc().filter(|&id| !escapes.objects[id])?;
            let alloc = func.allocs[id];
            (alloc.fate == Fate::Heap && !alloc.kind.is_fixed()).then(|| alloc.size())
        };
        let sized = self.objects.iter().filter_map(|&it| Some((size_if_extra(it, escapes)?, it)));
        let mut by_size: Vec<_> = sized.collect();
        by_size.sort_unstable();
        let hidden = hidden.into_iter().map(|object| (object, Eviction::Hidden));
        for (object, why) in hidden.chain(by_size.into_iter().map(|it| (it.1, Eviction::NoRoom))) {
            match size_if_extra(object, escapes) {
                Some(size) if why == Eviction::NoRoom && size <= room => room -= size,
                Some(_) => {
                    escapes.evicted.push((object, why));
                    self.send_to_heap(func, [(object, 0)], escapes);
                }
                None => {}
            }
        }
    }

    /// Lowers counts from `seeds` backward. Calls `found` on each object whose address is reached,
    /// and on each such result of a call.
    fn spread(
        &mut self,
        func: &Func,
        seeds: impl IntoIterator<Item = Source>,
        mut found: impl FnMut(Value),
    ) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend(seeds);
        while let Some((value, derefs)) = pending.pop() {
            let derefs = derefs.min(MAX_DEREFS);
            if derefs >= self.derefs[value] || func.types[value] != Ty::Ptr {
                continue;
            }
            if std::mem::replace(&mut self.derefs[value], derefs) == UNREACHED {
                self.reached.push(value);
            }
            if derefs == 0 && (is_object(func, value) || matches!(func.ops[value], Op::Result(..)))
            {
                found(value);
            }
            self.for_each_source(func, (value, derefs), |source, _| pending.push(source));
        }
        self.pending = pending;
    }

    /// Visits what flows straight into a source, with the store or call that it flows through.
    #[inline]
    fn for_each_source(
        &self,
        func: &Func,
        (value, derefs): Source,
        mut visit: impl FnMut(Source, Option<Value>),
    ) {
        let mut listed = derefs;
        match func.ops[value] {
            Op::Phi(list) => func.list(list).iter().for_each(|&it| visit((it, derefs), None)),
            Op::Select(_, first, second) => {
                [first, second].into_iter().for_each(|it| visit((it, derefs), None))
            }
            Op::PtrAdd(base, _) | Op::IntToPtr(_, Some(base)) => visit((base, derefs), None),
            Op::Intrinsic(Intrinsic::Origins, list) => {
                func.list(list).iter().for_each(|&it| visit((it, derefs), None))
            }
            Op::Load { addr, access: Access::Plain, .. } => visit((addr, derefs + 1), None),
            Op::Atomic(_, list) => visit((func.list(list)[0], derefs + 1), None),
            _ if is_object(func, value) => listed = derefs.saturating_sub(1),
            _ => {}
        }
        let mut next = self.heads[value];
        while let Some(((source, more), site, rest)) =
            next.map(|index| self.sources[index as usize])
        {
            let through = if let Site::Instruction(it) = site { Some(it) } else { None };
            visit((source, listed + more), through);
            next = rest;
        }
    }

    /// Notes the inputs that have been reached, and forgets the counts.
    fn report(&mut self, func: &Func, sink: Sink, flows: &mut Vec<Flow>) {
        self.grown.retain(|&array| sink == Sink::Written || self.derefs[array] != 0);
        self.conversions.retain(|&call| self.derefs[func.operands(call)[1]] != 0);
        for value in self.reached.drain(..) {
            let derefs = std::mem::replace(&mut self.derefs[value], UNREACHED);
            let Some(input) = input_number(func, value) else { continue };
            // An object that is passed in memory is a copy, so the caller's own is never reached.
            let derefs = derefs.max(is_object(func, value).into());
            // Moving pointers about within what an input leads to takes none of them further.
            if sink != Sink::Input(input) || derefs == 0 {
                flows.push(Flow { input, sink, derefs });
            }
        }
    }

    /// Finds the objects of loops that can still be reached when their site runs again.
    ///
    /// All that is live at a loop's header is a phi of that header or was computed above it, and the
    /// latter can only lead to a newer object through an older object's contents or an outer phi. So
    /// such holders are tried from the top of the dominator tree down, sharing one set of counts.
    fn find_survivors(
        &mut self,
        func: &Func,
        tree: &Dominators,
        loops: &Loops,
        heap: &mut Vec<Source>,
    ) {
        let tangled = loops.irreducible.then(|| blocks_on_cycles(func, tree));
        let renewed_at = |object: Value| {
            let block = func.block_of(object)?;
            match &tangled {
                Some(on_cycle) => on_cycle[tree.rank(block) as usize].then_some(block),
                None => loops.loop_of(block).map(|id| loops.loops[id].header),
            }
        };
        if !self.objects.iter().any(|&object| renewed_at(object).is_some()) {
            return;
        }
        let mut holders = Vec::new();
        for &block in tree.order() {
            let depth = tree.depth(block);
            if tangled.is_some() || loops.headed_by(block).is_some() {
                holders.extend(func.phis(block).map(|(phi, _)| (depth - 1, (phi, 0))));
            }
            holders.extend(
                func.values(block).filter(|&v| is_object(func, v)).map(|v| (depth, (v, 1))),
            );
        }
        holders.sort_by_key(|holder| holder.0);
        for (depth, holder) in holders {
            self.spread(func, [holder], |object| {
                let outlives = |header| depth < tree.depth(header);
                if is_object(func, object) && renewed_at(object).is_some_and(outlives) {
                    heap.push((object, 0));
                }
            });
        }
        self.reached.drain(..).for_each(|value| self.derefs[value] = UNREACHED);
    }
}

/// Sorts `flows`, and drops those that a flow to the heap makes needless.
fn drop_implied(flows: &mut Vec<Flow>) {
    flows.sort_unstable();
    let mut to_heap = None;
    flows.retain(|flow| {
        let implied =
            to_heap.is_some_and(|(input, derefs)| input == flow.input && derefs <= flow.derefs);
        to_heap = if flow.sink == Sink::Heap { Some((flow.input, flow.derefs)) } else { to_heap };
        !implied
    });
}

/// By rank: whether a block lies between the ends of some edge that goes back, as all on a cycle do.
fn blocks_on_cycles(func: &Func, order: &Dominators) -> Vec<bool> {
    let mut end = 0;
    let on_cycle = |&block: &Block| {
        let last_pred =
            func.blocks[block].preds.iter().map(|edge| order.rank(edge.block) + 1).max();
        end = end.max(last_pred.unwrap_or(0));
        order.rank(block) < end
    };
    order.order().iter().map(on_cycle).collect()
}

/// Whether `value` is the address of an object whose contents are tracked.
fn is_object(func: &Func, value: Value) -> bool {
    match func.ops[value] {
        Op::Param(index) => func.signature.params[index as usize].is_memory(),
        op => op.alloc().is_some(),
    }
}

fn input_number(func: &Func, value: Value) -> Option<u32> {
    match func.ops[value] {
        Op::Param(index) => Some(index),
        Op::Capture(index) => Some(func.signature.params.len() as u32 + index),
        _ => None,
    }
}

fn is_too_large(func: &Func, object: Value) -> bool {
    func.ops[object].alloc().is_some_and(|id| {
        let alloc = &func.allocs[id];
        match alloc.kind {
            kind if kind.is_fixed() => false,
            AllocKind::Variable => alloc.size() > MAX_VARIABLE,
            _ => alloc.size() > MAX_OBJECT,
        }
    })
}
