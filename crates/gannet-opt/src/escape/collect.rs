//! Gathers the flows that a value's own instruction does not show: stores, calls and returns.

use gannet_ssa::{AllocKind, Func, Intrinsic, Leak, List, Op, Part, Signature, Ty, Value};
use smallvec::SmallVec;

use super::{Analysis, Flow, Sink, Site, Source, input_number, is_object};
use crate::facts::{Callees, Known};
use crate::inline::target;
use crate::memory::root_of;

/// Only this many results and inputs are sinks of their own. The rest count as the heap.
const MAX_SINKS: u32 = 24;

struct Collector<'a> {
    analysis: &'a mut Analysis,
    func: &'a Func,
    callees: Callees<'a>,
    read: &'a mut Vec<usize>,
    /// What is being collected from.
    site: Site,
    /// Each closure that may return something captured, with what that is.
    returned: Vec<(Value, Source)>,
}

pub fn collect(analysis: &mut Analysis, func: &Func, callees: Callees, read: &mut Vec<usize>) {
    analysis.heads.reset(func.ops.len(), None);
    analysis.sources.clear();
    analysis.seeds.clear();
    analysis.objects.clear();
    let mut collector = Collector {
        analysis,
        func,
        callees,
        read,
        site: Site::Return(Func::ENTRY),
        returned: Vec::new(),
    };
    for (block, data) in func.blocks.iter() {
        func.values(block).for_each(|value| collector.instruction(value));
        if let gannet_ssa::Terminator::Return(list) = data.terminator {
            collector.site = Site::Return(block);
            for (index, (part, &value)) in
                (0..).zip(func.signature.results.iter().zip(func.list(list)))
            {
                collector.send(passed(*part, value), Sink::Result(index));
            }
        }
    }
    collector.leak_returned_captures();
}

/// The pointers that go with `value` as a `part`.
fn passed(part: Part, value: Value) -> Option<Source> {
    match part {
        Part::Memory(layout, _) => layout.has_pointers().then_some((value, 1)),
        _ => Some((value, 0)),
    }
}

impl<'a> Collector<'a> {
    fn send(&mut self, source: impl Into<Option<Source>>, sink: Sink) {
        let Some(source) = source.into().filter(|source| self.matters(source.0)) else { return };
        let is_tracked =
            matches!(sink, Sink::Result(index) | Sink::Input(index) if index < MAX_SINKS);
        self.analysis.seeds.push((if is_tracked { sink } else { Sink::Heap }, source, self.site));
    }

    fn matters(&self, value: Value) -> bool {
        self.func.types[value] == Ty::Ptr && !self.func.ops[value].is_constant()
    }

    fn add_source(&mut self, to: Value, source: Source) {
        if self.matters(source.0) {
            let earlier = self.analysis.heads[to].replace(self.analysis.sources.len() as u32);
            self.analysis.sources.push((source, self.site, earlier));
        }
    }

    fn store(&mut self, addr: Value, source: Source) {
        let root = root_of(self.func, addr);
        let origin = match self.func.ops[root_of(self.func, source.0)] {
            _ if source.1 > 0 => Some(source.0),
            Op::Load { addr, .. } => Some(addr),
            _ => None,
        };
        if is_object(self.func, root) {
            self.add_source(root, source);
        } else if origin.is_none_or(|origin| root_of(self.func, origin) != root) {
            let input = input_number(self.func, root).filter(|_| self.func.types[root] == Ty::Ptr);
            self.send(source, input.map_or(Sink::Heap, Sink::Input));
        }
    }

    fn instruction(&mut self, value: Value) {
        let func = self.func;
        self.site = Site::Instruction(value);
        match func.ops[value] {
            Op::Store { addr, value, .. } if self.matters(value) => self.store(addr, (value, 0)),
            Op::Move { dst, src, layout } if layout.has_pointers() => self.store(dst, (src, 1)),
            Op::Atomic(_, list) => self.leak(&func.list(list)[1..]),
            Op::Intrinsic(Intrinsic::Escape, list) => self.leak(func.list(list)),
            Op::Alloc(_) => self.analysis.objects.push(value),
            Op::Box(alloc, list) | Op::Closure(alloc, list) => {
                self.analysis.objects.push(value);
                func.list(list).iter().for_each(|&held| self.add_source(value, (held, 0)));
                if let AllocKind::Closure(code) = func.allocs[alloc].kind {
                    self.closure(value, self.callees.get(code), func.list(list));
                }
            }
            Op::Call(signature, list) | Op::CallClosure(signature, list) => {
                self.call(value, signature, list)
            }
            _ => {}
        }
    }

    fn leak(&mut self, values: &[Value]) {
        values.iter().for_each(|&value| self.send((value, 0), Sink::Heap));
    }

    fn note(&mut self, facts: &Known) {
        if let Known::InBatch(index, _) = *facts {
            self.read.push(index);
        }
    }

    /// Whoever calls a closure, it does the same with what it captured.
    fn closure(&mut self, closure: Value, facts: Option<Known>, captured: &[Value]) {
        let Some(facts) = facts else { return self.leak(captured) };
        self.note(&facts);
        let params = facts.signature.params.len();
        let capture = |input: u32| Some(captured[(input as usize).checked_sub(params)?]);
        for &Flow { input, sink, derefs } in &facts.flows {
            let Some(source) = capture(input).map(|value| (value, derefs)) else { continue };
            match sink {
                Sink::Result(_) => self.returned.push((closure, source)),
                Sink::Input(other) if other as usize >= params => {
                    self.store(captured[other as usize - params], source)
                }
                _ => self.send(source, Sink::Heap),
            }
        }
    }

    /// What a closure returns is lost track of, unless every use of the closure is to call it.
    fn leak_returned_captures(&mut self) {
        if self.returned.is_empty() {
            return;
        }
        let func = self.func;
        let mut passed_on = gannet_base::Arena::filled(func.ops.len(), false);
        for block in func.blocks.ids() {
            for value in func.values(block) {
                let called = matches!(func.ops[value], Op::CallClosure(..));
                func.operands(value)[called.into()..]
                    .iter()
                    .for_each(|&operand| passed_on[operand] = true);
            }
            func.terminator_operands(block).iter().for_each(|&operand| passed_on[operand] = true);
        }
        for (closure, source) in std::mem::take(&mut self.returned) {
            self.site = Site::Instruction(closure);
            self.send(passed_on[closure].then_some(source), Sink::Heap);
        }
    }

    fn call(&mut self, call: Value, signature: Signature, list: List) {
        let func = self.func;
        let (arguments, targets) = func.list(list)[1..].split_at(signature.params.len());
        let known = target(func, call);
        let captured = func.list(known.map(|known| known.2).unwrap_or_default());
        if !arguments.iter().chain(captured).any(|&value| self.matters(value)) {
            return;
        }
        let flows: SmallVec<[Flow; 8]> =
            match known.and_then(|known| self.callees.called_as(known.0, signature)) {
                Some(facts) => {
                    self.note(&facts);
                    facts.flows.iter().copied().collect()
                }
                None => {
                    self.leak(captured);
                    declared_flows(signature)
                }
            };
        let input = |index: u32| arguments.iter().chain(captured).nth(index as usize).copied();
        for Flow { input: from, sink, derefs } in flows {
            let Some(source) = input(from).map(|value| (value, derefs)) else { continue };
            match sink {
                Sink::Input(other) => match input(other) {
                    Some(addr) => self.store(addr, source),
                    None => self.send(source, Sink::Heap),
                },
                Sink::Result(index) if signature.results[index as usize].is_memory() => {
                    let earlier =
                        signature.results[..index as usize].iter().filter(|part| part.is_memory());
                    self.store(targets[earlier.count()], source);
                }
                Sink::Result(index) => {
                    let results = func.results(call).filter(|result| result.1 == index);
                    results.for_each(|result| self.add_source(result.0, source));
                }
                Sink::Heap => self.send(source, Sink::Heap),
            }
        }
    }
}

/// What a callee whose body is not known does with its arguments.
fn declared_flows(signature: Signature) -> SmallVec<[Flow; 8]> {
    let mut flows = SmallVec::new();
    for (input, &part) in (0..).zip(&signature.params) {
        let Some((_, own)) = passed(part, Value::new(0)) else { continue };
        let leak = signature.leaks.as_ref().map_or(Leak::Heap, |leaks| leaks[input as usize]);
        let mut add = |sink, derefs| flows.push(Flow { input, sink, derefs });
        match leak {
            Leak::Heap => add(Sink::Heap, own),
            Leak::Contents | Leak::ContentsAndResult => add(Sink::Heap, 1),
            Leak::None | Leak::Result => {}
        }
        if matches!(leak, Leak::Result | Leak::ContentsAndResult) && !signature.results.is_empty() {
            add(Sink::Result(0), own);
        }
    }
    flows
}
