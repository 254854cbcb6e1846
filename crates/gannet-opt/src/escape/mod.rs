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
//! A value's count only falls, and is capped, so each sink costs time linear in what reaches it.

mod collect;
mod paths;

use gannet_base::Arena;
use gannet_ssa::{Access, AllocId, AllocKind, Block, Dominators, Func, Loops, Op, Ty, Value};
use serde::{Deserialize, Serialize};

pub use self::paths::{Paths, describe};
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
    derefs: Arena<Value, u8>,
    /// The values whose count is set.
    reached: Vec<Value>,
    pending: Vec<Source>,
}

impl Analysis {
    /// Fills in `escapes`. The blocks of `func` are all reachable.
    pub fn run(
        &mut self,
        func: &Func,
        graph: &mut Graph,
        callees: Callees,
        escapes: &mut Arena<AllocId, bool>,
    ) -> Summary {
        escapes.reset(func.allocs.len(), false);
        let mut summary = Summary::default();
        let inputs = func
            .signature
            .params
            .iter()
            .map(|part| part.ty())
            .chain(func.captures.iter().map(|c| c.0));
        if func.allocs.is_empty() && !inputs.into_iter().any(|ty| ty == Ty::Ptr) {
            self.seeds.clear();
            self.objects.clear();
            return summary;
        }
        collect::collect(self, func, callees, &mut summary.read);
        self.derefs.reset(func.ops.len(), UNREACHED);
        self.reached.clear();

        let mut heap: Vec<Source> =
            self.objects.iter().filter(|&&o| is_too_large(func, o)).map(|&o| (o, 0)).collect();
        if !self.objects.is_empty() && graph.has_cycle(func) {
            let (dominators, loops) = graph.loops(func);
            self.find_survivors(func, dominators, loops, &mut heap);
        }
        let mut seeds = std::mem::take(&mut self.seeds);
        seeds.sort_by_key(|seed| seed.0);
        for group in seeds.chunk_by(|first, second| first.0 == second.0) {
            let sources = group.iter().map(|seed| seed.1);
            match group[0].0 {
                Sink::Heap => heap.extend(sources),
                sink => {
                    self.spread(func, sources, |object| heap.push((object, 0)));
                    self.report(func, sink, &mut summary.flows);
                }
            }
        }
        self.seeds = seeds;
        self.spread(func, heap, |object| {
            func.ops[object].alloc().into_iter().for_each(|id| escapes[id] = true)
        });
        self.report(func, Sink::Heap, &mut summary.flows);

        summary.flows.sort_unstable();
        let mut to_heap = None;
        summary.flows.retain(|flow| {
            let implied =
                to_heap.is_some_and(|(input, derefs)| input == flow.input && derefs <= flow.derefs);
            to_heap =
                if flow.sink == Sink::Heap { Some((flow.input, flow.derefs)) } else { to_heap };
            !implied
        });
        summary
    }

    /// Lowers counts from `seeds` backward. Calls `found` on each object whose address is reached.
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
            if derefs == 0 && is_object(func, value) {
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
                if renewed_at(object).is_some_and(|header| depth < tree.depth(header)) {
                    heap.push((object, 0));
                }
            });
        }
        self.reached.drain(..).for_each(|value| self.derefs[value] = UNREACHED);
    }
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
        let size = u64::from(alloc.layout.size) * u64::from(alloc.count);
        match alloc.kind {
            AllocKind::Temporary | AllocKind::Pinned | AllocKind::DeferTable => false,
            AllocKind::Variable => size > MAX_VARIABLE,
            _ => size > MAX_OBJECT,
        }
    })
}
