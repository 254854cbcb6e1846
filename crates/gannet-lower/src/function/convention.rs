//! Moves values between their lowered form and the parts that calls pass.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use gannet_abi::Passing;
use gannet_base::{Abi, Sym, name};
use gannet_ssa::{
    AllocKind, Leak, NewArray, Op, Part, Signature, SignatureData, Terminator, Ty, Value,
};
use gannet_target::{Helper, Retention};
use gannet_types::{List, Type, TypeKind};
use smallvec::SmallVec;

use crate::emit::Emitter;
use crate::lowerer::Lowerer;
use crate::memory::{MAX_STACK_OBJECT, Parts, Val, ty_of};

/// A few larger results would not fit in one frame.
const MAX_RESULT_IN_FRAME: u32 = 16 << 20;

/// The type `func()`.
pub const PLAIN_FUNC: TypeKind = TypeKind::Func(gannet_types::Signature {
    params: List::EMPTY,
    results: List::EMPTY,
    variadic: false,
});

/// How functions of one type are called.
pub struct Convention {
    pub signature: Signature,
    /// The receiver, if any, then the parameters.
    pub params: Vec<Passing>,
    pub results: Vec<Passing>,
    /// No such call can be made.
    pub too_large: bool,
    /// How tracebacks print the parameters, once a function has needed that.
    pub arguments: OnceCell<Arc<[u8]>>,
}

/// All that decides a [`Convention`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ConventionKey {
    /// The function's type.
    pub ty: Type,
    pub receiver: Option<Type>,
    pub abi: Abi,
    /// The callee has no body, and promises to keep no pointer.
    pub no_escape: bool,
}

impl ConventionKey {
    pub fn new(ty: Type, receiver: Option<Type>) -> Self {
        Self { ty, receiver, abi: Abi::Internal, no_escape: false }
    }
}

/// What a call runs.
#[derive(Clone, Copy)]
pub enum Callee {
    /// The code at this address.
    Code(Value),
    /// This func value.
    Closure(Value),
}

type Values = SmallVec<[Value; 16]>;

impl Lowerer<'_> {
    pub(crate) fn convention(&mut self, key: ConventionKey) -> Rc<Convention> {
        if let Some(known) = self.conventions.get(&key) {
            return Rc::clone(known);
        }
        let signature = self.catalog.signature(key.ty);
        let params = [key.receiver.as_slice(), self.catalog.list(signature.params)].concat();
        let results = self.catalog.list(signature.results).to_vec();
        let layout = self.catalog.call_layout(&params, &results, key.abi);
        let params = self.parts(&layout.params, true);
        let signature = Signature::new(&SignatureData {
            abi: key.abi,
            array: None,
            usual_itabs: None,
            leaks: key.no_escape.then(|| vec![Leak::None; params.len()]),
            params,
            results: self.parts(&layout.results, false),
            frame_size: layout.frame_size.min(MAX_STACK_OBJECT) as u32,
        });
        let too_large = layout.frame_size > MAX_STACK_OBJECT;
        let convention = Convention {
            signature,
            params: layout.params,
            results: layout.results,
            too_large,
            arguments: OnceCell::new(),
        };
        Rc::clone(self.conventions.entry(key).or_insert(Rc::new(convention)))
    }

    fn parts(&mut self, values: &[Passing], are_params: bool) -> Vec<Part> {
        let mut parts = Vec::new();
        for passing in values {
            let start = passing.offset.min(MAX_STACK_OBJECT) as u32;
            if !self.travels_in_pieces(passing) {
                parts.push(Part::Memory(self.layout(passing.ty), start));
                continue;
            }
            parts.extend(self.catalog.pieces(passing.ty).iter().map(|piece| {
                match (ty_of(piece.scalar), passing.in_registers) {
                    (ty, true) if are_params => Part::Register(ty, start + piece.offset),
                    (ty, true) => Part::Register(ty, 0),
                    (ty, false) => Part::Stack(ty, start + piece.offset),
                }
            }));
        }
        parts
    }

    fn travels_in_pieces(&mut self, passing: &Passing) -> bool {
        passing.in_registers || self.is_small(passing.ty)
    }

    pub(crate) fn helper(&mut self, helper: Helper) -> (Sym, Signature) {
        *self.helpers[helper as usize].get_or_insert_with(|| {
            let mut end = 0;
            let params = helper.params().map(|(scalar, _)| {
                let offset = u32::next_multiple_of(end, scalar.size());
                end = offset + scalar.size();
                Part::Register(ty_of(scalar), offset)
            });
            let leaks = helper.params().map(|(_, retention)| match retention {
                Retention::None => Leak::None,
                Retention::Contents => Leak::Contents,
                Retention::Result => Leak::Result,
                Retention::Object => Leak::Heap,
            });
            let signature = SignatureData {
                abi: Abi::Internal,
                params: params.collect(),
                results: helper.results().map(|scalar| Part::Register(ty_of(scalar), 0)).collect(),
                frame_size: end.next_multiple_of(8),
                leaks: Some(leaks.collect()),
                array: None,
                usual_itabs: None,
            };
            (helper.sym(), Signature::new(&signature))
        })
    }
}

impl Emitter<'_, '_> {
    /// Calls a runtime helper.
    pub fn call_helper(&mut self, helper: Helper, args: &[Value]) -> Parts {
        let (sym, _) = self.lowerer.helper(helper);
        self.call_like(helper, sym, args)
    }

    /// Calls `sym`, which takes, gives and keeps the same as `helper`.
    pub fn call_like(&mut self, helper: Helper, sym: Sym, args: &[Value]) -> Parts {
        let (_, signature) = self.lowerer.helper(helper);
        self.call_with(signature, sym, args)
    }

    /// Calls the `helper` that makes an array, which the optimizer may put in the frame instead.
    pub fn call_for_array(&mut self, helper: Helper, array: NewArray, args: &[Value]) -> Parts {
        let (sym, plain) = self.lowerer.helper(helper);
        let described = || {
            Signature::new(&SignatureData { array: Some(array), ..SignatureData::clone(&plain) })
        };
        let signature = *self.lowerer.array_helpers.entry(array).or_insert_with(described);
        self.call_with(signature, sym, args)
    }

    fn call_with(&mut self, signature: Signature, sym: Sym, args: &[Value]) -> Parts {
        let mut values = Values::new();
        values.push(self.address_of(sym));
        assert_eq!(args.len(), signature.params.len(), "the arguments of {sym}");
        for (&arg, &part) in args.iter().zip(&signature.params) {
            values.push(self.cast_address(arg, part_ty(part)));
        }
        let list = self.b.func.new_list(&values);
        let call = self.b.add(Op::Call(signature, list), Ty::Void);
        let results = signature.results.iter().zip(0..);
        results.map(|(&part, index)| self.b.add(Op::Result(call, index), part_ty(part))).collect()
    }

    /// Calls `callee` with one value for the receiver and each parameter.
    pub fn emit_call(&mut self, callee: Callee, convention: &Convention, args: &[Val]) -> Val {
        self.emit_call_as(convention.signature, callee, convention, args)
    }

    /// The same, with a `signature` that says more than that of the `convention`.
    pub fn emit_call_as(
        &mut self,
        signature: Signature,
        callee: Callee,
        convention: &Convention,
        args: &[Val],
    ) -> Val {
        if convention.too_large {
            self.error("this call needs over 1 GiB of stack");
        }
        let mut values = Values::new();
        values.push(match callee {
            Callee::Code(value) | Callee::Closure(value) => value,
        });
        self.flatten(&convention.params, args, &mut values);
        let held = self.hold_addresses(callee, &mut values[1..]);
        let mut parts = Values::new();
        for part in &signature.results {
            if let &Part::Memory(layout, _) = part {
                parts.push(self.room_for_result(layout));
            }
        }
        values.extend_from_slice(&parts);
        let list = self.b.func.new_list(&values);
        let op = match callee {
            Callee::Code(_) => Op::Call(signature, list),
            Callee::Closure(_) => Op::CallClosure(signature, list),
        };
        let call = self.b.add(op, Ty::Void);
        let mut in_memory = parts.into_iter();
        let results = signature.results.iter().zip(0..).map(|(&part, index)| match part {
            Part::Memory(..) => in_memory.next().expect("one was made for each"),
            _ => self.b.add(Op::Result(call, index), part_ty(part)),
        });
        let results: Values = results.collect();
        self.keep_all_alive(&held);
        let mut results = self.assemble(&convention.results, &results);
        if results.len() == 1 { results.remove(0) } else { Val::Tuple(results.into_vec()) }
    }

    /// A call fills this without write barriers, so it can be on the heap only if it has no pointers.
    fn room_for_result(&mut self, layout: gannet_ssa::Layout) -> Value {
        let is_huge = layout.size > MAX_RESULT_IN_FRAME && !layout.has_pointers();
        let Some(descriptor) = layout.descriptor.filter(|_| is_huge) else {
            return self.allocate_raw(layout, 1, AllocKind::Temporary, name!("result"));
        };
        let descriptor = self.address_of(descriptor);
        self.call_helper(Helper::NewObject, &[descriptor])[0]
    }

    /// The receiver and parameters of this function. Each in memory is its own to change.
    pub fn parameters(&mut self) -> SmallVec<[Val; 4]> {
        let convention = Rc::clone(&self.convention);
        let parts = convention.signature.params.iter().zip(0..);
        let parts: Values =
            parts.map(|(&part, index)| self.b.add(Op::Param(index), part_ty(part))).collect();
        self.assemble(&convention.params, &parts)
    }

    /// Returns from this function with one value for each result.
    pub fn emit_return(&mut self, results: &[Val]) {
        let mut values = Values::new();
        self.flatten(&Rc::clone(&self.convention).results, results, &mut values);
        self.kept_alive.inspect(|&object| self.effect(Op::KeepAlive(object)));
        let list = self.b.func.new_list(&values);
        self.b.end(Terminator::Return(list), &[]);
    }

    /// Returns what a call with the same result types gave.
    pub fn return_all(&mut self, results: Val) {
        match results {
            Val::Tuple(results) => self.emit_return(&results),
            result => self.emit_return(&[result]),
        }
    }

    fn flatten(&mut self, passings: &[Passing], vals: &[Val], values: &mut Values) {
        assert_eq!(passings.len(), vals.len(), "the number of values passed");
        for (passing, val) in passings.iter().zip(vals) {
            match *val {
                Val::Borrowed(address) | Val::Owned(address) if passing.in_registers => {
                    values.extend(self.load_pieces(address, 0, passing.ty));
                }
                Val::Borrowed(address) | Val::Owned(address) => values.push(address),
                _ => values.extend_from_slice(val.all()),
            }
        }
    }

    /// The number of parts in which a parameter or a result travels.
    pub fn part_count(&mut self, passing: &Passing) -> usize {
        if self.lowerer.travels_in_pieces(passing) {
            self.catalog().pieces(passing.ty).len()
        } else {
            1
        }
    }

    fn assemble(&mut self, passings: &[Passing], mut values: &[Value]) -> SmallVec<[Val; 4]> {
        let mut vals = SmallVec::new();
        for passing in passings {
            let in_pieces = self.lowerer.travels_in_pieces(passing);
            let (own, rest) = values.split_at(self.part_count(passing));
            values = rest;
            vals.push(if self.is_small(passing.ty) {
                Val::of(own)
            } else if in_pieces {
                let address = self.temporary(passing.ty);
                self.store_pieces(address, 0, own, passing.ty);
                Val::Owned(address)
            } else {
                Val::Owned(own[0])
            });
        }
        vals
    }
}

/// The type of the value that stands for `part`.
fn part_ty(part: Part) -> Ty {
    match part {
        Part::Register(ty, _) | Part::Stack(ty, _) => ty,
        Part::Memory(..) => Ty::Ptr,
    }
}
