//! Copies a generic function for each known func value that it is given, so that its calls of that
//! value become direct and can be inlined.
//!
//! The copy's name differs only inside the brackets, which tracebacks leave out. It takes the same
//! arguments. A copy that passes the value on asks for further copies, its own included.
//!
//! For a closure only the code is known. While the copy is being optimized, the parameter gives way
//! to a stand-in: a new closure of that code, with what the parameter has captured. Afterwards the
//! uses that remain get the parameter back, so nothing is allocated.

use gannet_base::Sym;
use gannet_ssa::{Access, Alloc, AllocKind, Func, Inlining, Leak, Op, Ty, Value};
use gannet_target::{Derived, SymName};

use crate::facts::Callees;
use crate::template::Originals;
use crate::unit::Unit;

/// Larger functions are not copied.
const MAX_SIZE: usize = 4000;
/// Nor is a function copied for a larger closure, or one that captures more values.
const MAX_CLOSURE_SIZE: usize = 120;
const MAX_CAPTURES: usize = 8;

/// A call that would do better with a copy of its callee.
pub struct Request {
    pub call: Value,
    /// The name of the copy.
    pub sym: Sym,
    original: Sym,
    param: u32,
    given: Given,
}

enum Given {
    /// A func value that captures nothing.
    Constant(Sym),
    /// A closure that is made like this, and the type and offset of each value in it.
    Closure(Alloc, Vec<(Ty, u32)>),
}

/// The closure that stands in for the parameter with this index.
pub type StandIn = (Value, u32);

/// What the calls of `func` ask for.
pub fn requests(func: &Func, originals: Originals) -> Vec<Request> {
    let callees = originals.callees;
    let request = |call: Value| {
        let Op::Call(signature, list) = func.ops[call] else { return None };
        func.block_of(call).filter(|&block| !func.blocks[block].cold)?;
        (0..).zip(&func.list(list)[1..]).find_map(|(param, &argument)| {
            let code = match (func.ops[argument], func.types[argument]) {
                (Op::SymAddr(func_value, 0), Ty::Ptr) => func_value.func_of_value()?,
                (Op::Closure(id, _), _) => match func.allocs[id].kind {
                    AllocKind::Closure(code) => code,
                    _ => return None,
                },
                _ => return None,
            };
            let original = func.callee(list).filter(|callee| callee.is_instance())?;
            let body = originals.get(original)?;
            let facts = callees.get(code)?;
            let (own, held) = (facts.body.as_ref()?, func.ops[argument].list().unwrap_or_default());
            let is_small = own.ops.len() <= MAX_CLOSURE_SIZE && held.len() <= MAX_CAPTURES;
            let given = match func.ops[argument] {
                Op::SymAddr(func_value, _) => Given::Constant(func_value),
                Op::Closure(id, _)
                    if is_small
                        && own.captures.len() == held.len()
                        && !mixes_fates(own, callees) =>
                {
                    Given::Closure(func.allocs[id], own.captures.clone())
                }
                _ => return None,
            };
            (body.signature == signature && benefits(&body, param, originals)).then(|| {
                let sym = Derived::Specialized.sym(original, &format!("{param}={code}"));
                Request { call, sym, original, param, given }
            })
        })
    };
    func.ops.ids().filter_map(request).collect()
}

/// Whether a closure may let one of several captured pointers escape. In a copy, escape analysis
/// cannot tell them apart, and the rest would go to the heap too.
fn mixes_fates(closure: &Func, callees: Callees) -> bool {
    let may_keep = |value: Value| {
        let operands = closure.operands(value);
        let is_pointer =
            |&it: &Value| closure.types[it] == Ty::Ptr && !closure.ops[it].is_constant();
        match closure.ops[value] {
            Op::Store { value, .. } => is_pointer(&value),
            Op::Move { layout, .. } => layout.has_pointers(),
            Op::Call(signature, list) => {
                let facts = closure.callee(list).and_then(|it| callees.called_as(it, signature));
                let read = facts.map_or(0, |facts| facts.only_read);
                let is_harmless = |index: usize| match &signature.leaks {
                    Some(leaks) => leaks.get(index) == Some(&Leak::None),
                    None => read.unbounded_shr(index as u32) & 1 == 1,
                };
                operands[1..]
                    .iter()
                    .enumerate()
                    .any(|(index, it)| is_pointer(it) && !is_harmless(index))
            }
            Op::CallClosure(..) | Op::Atomic(..) => operands[1..].iter().any(is_pointer),
            Op::Box(..) | Op::Closure(..) => operands.iter().any(is_pointer),
            _ => false,
        }
    };
    closure.captures.iter().filter(|it| it.0 == Ty::Ptr).count() > 1
        && closure.ops.ids().any(may_keep)
}

/// Whether some caller may ask for a copy of `func`.
pub fn may_be_copied(func: &Func, originals: Originals) -> bool {
    let mut params = func.signature.params.iter().zip(0..).filter(|(part, _)| part.ty() == Ty::Ptr);
    func.sym.is_instance() && params.any(|(_, param)| benefits(func, param, originals))
}

/// Whether `func` calls its parameter, or passes it to another generic function that may.
fn benefits(func: &Func, param: u32, originals: Originals) -> bool {
    let is_param = |value: &Value| func.ops[*value] == Op::Param(param);
    let is_generic = |callee: Sym| callee.is_instance() && originals.get(callee).is_some();
    func.attrs.shared
        && func.recovery_block().is_none()
        && func.attrs.inlining != Inlining::Never
        && func.ops.len() <= MAX_SIZE
        && func.blocks.ids().flat_map(|block| func.values(block)).any(|value| {
            match func.ops[value] {
                Op::CallClosure(_, list) => is_param(&func.list(list)[0]),
                Op::Call(_, list) => {
                    func.list(list).iter().any(is_param)
                        && func.callee(list).is_some_and(is_generic)
                }
                _ => false,
            }
        })
}

fn find_param(func: &Func, index: u32) -> Option<Value> {
    func.values(Func::ENTRY).find(|&value| func.ops[value] == Op::Param(index))
}

/// Puts the parameter back in place of its stand-in, if the unit has one.
pub fn restore_closure(unit: &mut Unit) {
    let func = &mut unit.func;
    let Some((closure, index)) = unit.stand_in.filter(|it| func.block_of(it.0).is_some()) else {
        return;
    };
    let param = find_param(func, index)
        .unwrap_or_else(|| func.prepend(Func::ENTRY, Op::Param(index), Ty::Ptr, func.pos));
    func.replace(closure, param);
    func.remove_copies();
}

impl Request {
    /// The copy, not yet optimized again.
    pub fn copy(&self, originals: Originals) -> (Func, Option<StandIn>) {
        let mut func = originals.get(self.original).expect("it was examined").copy();
        func.sym = self.sym;
        let param = find_param(&func, self.param).expect("the function uses its parameter");
        let (alloc, captures) = match &self.given {
            Given::Closure(alloc, captures) => (*alloc, captures),
            Given::Constant(func_value) => {
                let known = func.intern(Op::SymAddr(*func_value, 0), Ty::Ptr);
                func.replace(param, known);
                return (func, None);
            }
        };
        let at = func.before(param);
        let addr = func.insert(at, Op::Param(self.param), Ty::Ptr);
        let load = |&(ty, offset): &(Ty, u32)| {
            func.insert(at, Op::Load { addr, offset: offset as i32, access: Access::Plain }, ty)
        };
        let held: Vec<Value> = captures.iter().map(load).collect();
        func.ops[param] = Op::Closure(func.allocs.push(alloc), func.new_list(&held));
        (func, Some((param, self.param)))
    }

    /// Makes the call go to the copy.
    pub fn redirect(&self, func: &mut Func) {
        let list = func.ops[self.call].list().expect("a call has a list");
        func.list_mut(list)[0] = func.intern(Op::SymAddr(self.sym, 0), Ty::I64);
    }
}
