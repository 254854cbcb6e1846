//! Finds the objects that the stock compiler is sure to put on the heap.
//!
//! Gannet keeps more of them in the frame, which a program can notice in two ways. The frame grows,
//! for every level of a recursion and every waiting goroutine. And an address that was hidden in an
//! integer is left dangling. So such an object stays only while it is small and nothing hides its address.
//!
//! This is the same analysis, run before anything is inlined and without what only Gannet knows: a
//! store through any pointer reaches the heap, and so does what a function returns unless it is short.
//! Where it cannot tell, as at a recursive call, it takes an object to stay. Linear.

use gannet_ssa::{Fate, Func, Inlining, Intrinsic, Op, Value};
use gannet_target::library::is_free_to_call;
use serde::{Deserialize, Serialize};

use super::collect::{View, collect};
use super::{Analysis, Flow, Sink, Source, UNREACHED};
use crate::facts::Callees;
use crate::inline::target;

/// The most source that the stock compiler inlines, for a declared function and for a literal.
const FUNCTION_LIMIT: u32 = 80;
const LITERAL_LIMIT: u32 = 800;
/// What it counts for a call that stays, and for a call of a parameter.
const CALL: u32 = 57;
const CALL_OF_PARAMETER: u32 = 17;

/// What the stock compiler's callers know of a function.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StockFacts {
    /// What it adds to a caller, if it is inlined.
    pub size: Option<u32>,
    pub flows: Vec<Flow>,
}

/// The fate of what each call returns, where that is not the frame. Sorted.
#[derive(Default)]
pub struct ResultFates(Vec<(Value, Fate)>);

impl ResultFates {
    pub fn of(&self, call: Value) -> Fate {
        let end = self.0.partition_point(|known| known.0 <= call);
        self.0[..end].last().filter(|last| last.0 == call).map_or(Fate::Frame, |last| last.1)
    }

    pub fn any_returned(&self) -> bool {
        self.0.iter().any(|known| known.1 == Fate::Returned)
    }
}

impl Analysis {
    /// Gives each object of `func`, which has only been lowered, its fate.
    pub fn as_stock(&mut self, func: &mut Func, callees: Callees) -> (StockFacts, ResultFates) {
        let size = inlined_size(func, callees);
        let (mut flows, mut fates) = (Vec::new(), Vec::new());
        collect(self, func, callees, View::Stock { is_inlined: size.is_some() }, &mut Vec::new());
        self.derefs.reset(if self.seeds.is_empty() { 0 } else { func.ops.len() }, UNREACHED);
        self.reached.clear();

        let (mut seeds, mut heap) = (std::mem::take(&mut self.seeds), Vec::<Source>::new());
        seeds.sort_by_key(|seed| seed.0);
        for group in seeds.chunk_by(|first, second| first.0 == second.0) {
            let (sink, sources) = (group[0].0, group.iter().map(|seed| seed.1));
            if sink == Sink::Heap {
                heap.extend(sources);
                continue;
            }
            self.spread(func, sources, |made| match sink {
                Sink::Result(_) if size.is_some() => fates.push((made, Fate::Returned)),
                // What the call made is on the heap, but not an argument that it only passed along.
                Sink::Result(_) if matches!(func.ops[made], Op::Result(..)) => {
                    fates.push((made, Fate::Heap))
                }
                Sink::Result(_) => heap.push((made, 0)),
                _ => {}
            });
            self.report(func, sink, &mut flows);
        }
        self.seeds = seeds;
        self.spread(func, heap, |made| fates.push((made, Fate::Heap)));
        self.report(func, Sink::Heap, &mut flows);

        let mut results = Vec::new();
        for (made, fate) in fates {
            match (func.ops[made], func.ops[made].alloc()) {
                (Op::Result(call, _), _) => results.push((call, fate)),
                (_, Some(id)) => func.allocs[id].fate = func.allocs[id].fate.max(fate),
                _ => {}
            }
        }
        results.sort_unstable();
        for value in func.ops.ids().skip(if func.allocs.is_empty() { func.ops.len() } else { 0 }) {
            if let Op::Intrinsic(Intrinsic::StoresThrough, _) = func.ops[value] {
                func.remove(value);
            }
        }
        super::drop_implied(&mut flows);
        (StockFacts { size, flows }, ResultFates(results))
    }
}

fn inlined_size(func: &Func, callees: Callees) -> Option<u32> {
    let is_literal = !func.captures.is_empty() || func.attrs.inlining == Inlining::Eager;
    let limit = if is_literal { LITERAL_LIMIT } else { FUNCTION_LIMIT };
    let mut size = u32::from(func.attrs.source_size);
    (size <= limit && func.attrs.inlining != Inlining::Never).then_some(())?;
    for call in func.blocks.ids().flat_map(|block| func.values(block)) {
        size += match func.ops[call] {
            Op::Call(signature, list)
                if signature.leaks.is_some() && func.helper(list).is_some() =>
            {
                0
            }
            Op::Call(_, list) if func.callee(list).is_some_and(is_free_to_call) => 0,
            Op::CallClosure(_, list)
                if matches!(func.ops[func.list(list)[0]], Op::Param(_) | Op::Capture(_)) =>
            {
                CALL_OF_PARAMETER
            }
            Op::Call(..) | Op::CallClosure(..) => {
                let facts = target(func, call).and_then(|known| callees.get(known.0));
                // Near the limit it is not certain that the callee is inlined.
                facts.and_then(|facts| facts.stock.size).map_or(CALL, |size| size.min(CALL))
            }
            _ => 0,
        };
    }
    (size <= limit).then_some(size)
}
