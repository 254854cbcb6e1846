//! Gathers the flows that a value's own instruction does not show: stores, calls and returns.

use gannet_ssa::{
    AllocKind, Func, Intrinsic, Leak, List, NewArray, Op, Part, Signature, Ty, Value,
};
use gannet_target::Helper;
use smallvec::SmallVec;

use super::{Analysis, Flow, Sink, Site, Source, input_number, is_object};
use crate::facts::{Callees, Known};
use crate::inline::{called_param, target};
use crate::memory::{is_conversion, root_of};

/// Only this many results and inputs are sinks of their own. The rest count as the heap.
const MAX_SINKS: u32 = 24;

/// Whose knowledge is used.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Own,
    /// No more than the stock compiler's, with whether that inlines the function.
    Stock {
        is_inlined: bool,
    },
}

struct Collector<'a> {
    view: View,
    analysis: &'a mut Analysis,
    func: &'a Func,
    callees: Callees<'a>,
    read: &'a mut Vec<usize>,
    /// What is being collected from.
    site: Site,
    /// Each closure that may return something captured, with what that is.
    returned: Vec<(Value, Source)>,
    takes_addresses: bool,
}

pub fn collect(
    analysis: &mut Analysis,
    func: &Func,
    callees: Callees,
    view: View,
    read: &mut Vec<usize>,
) {
    analysis.heads.reset(func.ops.len(), None);
    analysis.sources.clear();
    analysis.seeds.clear();
    analysis.objects.clear();
    analysis.grown.clear();
    analysis.conversions.clear();
    let mut collector = Collector {
        view,
        analysis,
        func,
        callees,
        read,
        site: Site::Return(Func::ENTRY),
        returned: Vec::new(),
        takes_addresses: false,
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
    if collector.takes_addresses && view == View::Own {
        collector.note_hidden_addresses();
    }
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
        let is_tracked = match sink {
            Sink::Input(index) if (index as usize) < self.func.signature.params.len() => {
                self.view == View::Own && index < MAX_SINKS
            }
            Sink::Result(index) | Sink::Input(index) => index < MAX_SINKS,
            Sink::Heap | Sink::Integer | Sink::Written => true,
        };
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
        if is_object(self.func, root) {
            self.add_source(root, source);
        } else if !self.comes_from(root, source) {
            let input = input_number(self.func, root).filter(|_| self.func.types[root] == Ty::Ptr);
            self.send(source, input.map_or(Sink::Heap, Sink::Input));
        }
    }

    /// Whether `source` was found in what `root` points to.
    fn comes_from(&self, root: Value, source: Source) -> bool {
        let origin = match self.func.ops[root_of(self.func, source.0)] {
            _ if source.1 > 0 => source.0,
            Op::Load { addr, .. } => addr,
            _ => return false,
        };
        root_of(self.func, origin) == root
    }

    fn instruction(&mut self, value: Value) {
        let func = self.func;
        self.site = Site::Instruction(value);
        if self.view == View::Own {
            self.note_writes(value);
        }
        match func.ops[value] {
            Op::Store { addr, value, .. } if self.matters(value) => self.store(addr, (value, 0)),
            Op::Move { dst, src, layout } if layout.has_pointers() => self.store(dst, (src, 1)),
            Op::Atomic(_, list) => self.leak(&func.list(list)[1..]),
            Op::Intrinsic(Intrinsic::Escape, list) => self.leak(func.list(list)),
            Op::Intrinsic(Intrinsic::StoresThrough, list) => {
                let (&object, stored) = func.list(list).split_first().expect("it names the object");
                for &value in stored {
                    self.send(
                        Some((value, 0)).filter(|&it| !self.comes_from(object, it)),
                        Sink::Heap,
                    );
                }
            }
            Op::PtrToInt(_) => self.takes_addresses = true,
            Op::Result(call, 0) => {
                if let Op::Call(signature, _) = func.ops[call]
                    && let Some(NewArray::Grown(_)) = signature.array
                    && self.view == View::Own
                {
                    self.analysis.grown.push(value);
                }
            }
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

    /// What a callee with a body writes is among its flows.
    fn note_writes(&mut self, value: Value) {
        let func = self.func;
        match func.ops[value] {
            Op::Store { addr, .. } | Op::Move { dst: addr, .. } | Op::Zero { dst: addr, .. } => {
                self.write(addr)
            }
            Op::Atomic(_, list) => self.write(func.list(list)[0]),
            // The bytes go wherever their buffer does.
            Op::Call(_, list)
                if is_conversion(func, list) && is_object(func, func.list(list)[1]) =>
            {
                self.analysis.conversions.push(value)
            }
            Op::Call(signature, list) if signature.leaks.is_some() => {
                let read = func.helper(list).map_or(0, Helper::only_reads);
                let arguments = (0..).zip(&func.list(list)[1..]);
                for (_, &argument) in arguments.filter(|it| read.unbounded_shr(it.0) & 1 == 0) {
                    self.send((argument, 0), Sink::Written);
                }
            }
            _ => {}
        }
    }

    fn write(&mut self, addr: Value) {
        if !is_object(self.func, root_of(self.func, addr)) {
            self.send((addr, 0), Sink::Written);
        }
    }

    fn leak(&mut self, values: &[Value]) {
        values.iter().for_each(|&value| self.send((value, 0), Sink::Heap));
    }

    /// The flows of a callee, on which the outcome then relies.
    fn flows<'f>(&mut self, facts: &'f Known) -> &'f [Flow] {
        if self.view != View::Own {
            return &facts.stock.flows;
        }
        if let Known::InBatch(index, _) = *facts {
            self.read.push(index);
        }
        &facts.flows
    }

    /// Whoever calls a closure, it does the same with what it captured.
    fn closure(&mut self, closure: Value, facts: Option<Known>, captured: &[Value]) {
        let Some(facts) = facts else {
            return self.leak(if self.view == View::Own { captured } else { &[] });
        };
        let params = facts.signature.params.len();
        let capture = |input: u32| Some(captured[(input as usize).checked_sub(params)?]);
        for &Flow { input, sink, derefs } in self.flows(&facts) {
            let Some(source) = capture(input).map(|value| (value, derefs)) else { continue };
            match sink {
                Sink::Result(_) => self.returned.push((closure, source)),
                Sink::Input(other) if other as usize >= params => {
                    self.store(captured[other as usize - params], source)
                }
                Sink::Integer | Sink::Written => self.send(source, sink),
                _ => self.send(source, Sink::Heap),
            }
        }
    }

    /// What a closure returns is lost track of, unless every use of the closure is to call it.
    fn leak_returned_captures(&mut self) {
        if self.returned.is_empty() || self.view != View::Own {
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

    /// An address is hidden once its integer is used other than to compare it, as a test for overlap does.
    fn note_hidden_addresses(&mut self) {
        let func = self.func;
        let mut is_kept = gannet_base::Arena::filled(func.ops.len(), false);
        for (_, list) in func.blocks.ids().flat_map(|block| func.phis(block)) {
            func.list(list).iter().for_each(|&operand| is_kept[operand] = true);
        }
        for block in func.blocks.ids().rev() {
            func.terminator_operands(block).iter().for_each(|&operand| is_kept[operand] = true);
            for value in func.values_backward(block) {
                match func.ops[value] {
                    Op::Compare(..) | Op::BoundsCheck(..) => {}
                    Op::Unary(..) | Op::Binary(..) | Op::PtrToInt(_) if !is_kept[value] => {}
                    Op::PtrToInt(pointer) => {
                        self.site = Site::Instruction(value);
                        self.send((pointer, 0), Sink::Integer);
                    }
                    _ => func.for_each_operand(value, |operand| is_kept[operand] = true),
                }
            }
        }
    }

    fn call(&mut self, call: Value, signature: Signature, list: List) {
        let func = self.func;
        let (arguments, targets) = func.list(list)[1..].split_at(signature.params.len());
        let known = target(func, call);
        let captured = func.list(known.map(|known| known.2).unwrap_or_default());
        // Only a callee that is marked `go:uintptrescapes` has flows from integers.
        let inputs = arguments.iter().chain(captured).map(|&value| match func.ops[value] {
            Op::PtrToInt(pointer) => pointer,
            _ => value,
        });
        if !inputs.clone().any(|value| self.matters(value)) {
            return;
        }
        let flows: SmallVec<[Flow; 8]> =
            match known.and_then(|known| self.callees.called_as(known.0, signature)) {
                Some(facts) => self.flows(&facts).iter().copied().collect(),
                None if signature.leaks.is_none() && self.may_know_more(call) => return,
                None => {
                    self.leak(captured);
                    declared_flows(signature)
                }
            };
        let input = |index: u32| inputs.clone().nth(index as usize);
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
                Sink::Heap | Sink::Integer | Sink::Written => self.send(source, sink),
            }
        }
    }

    /// Whether the stock compiler may see more of a `call` than its signature, once it has inlined.
    fn may_know_more(&self, call: Value) -> bool {
        let View::Stock { is_inlined } = self.view else { return false };
        is_inlined || called_param(self.func, call).is_none()
    }
}

/// What a callee whose body is not known does with its arguments.
fn declared_flows(signature: Signature) -> SmallVec<[Flow; 8]> {
    let mut flows = SmallVec::new();
    for (input, &part) in (0..).zip(&signature.params) {
        let Some((_, own)) = passed(part, Value::new(0)).filter(|_| part.ty() == Ty::Ptr) else {
            continue;
        };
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
