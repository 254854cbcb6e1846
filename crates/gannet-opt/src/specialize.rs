//! Copies a generic function for each known func value that it is given, so that its calls of that
//! value become direct and can be inlined.
//!
//! The copy's name differs only inside the brackets, which tracebacks leave out. It takes the same
//! arguments. A copy that passes the value on asks for further copies, its own included.

use gannet_base::Sym;
use gannet_ssa::{Func, Inlining, Op, Ty, Value};

use crate::facts::Callees;
use crate::pipeline::Unit;

/// Larger functions are not copied.
const MAX_SIZE: usize = 4000;

/// A call that would do better with a copy of its callee.
pub struct Request {
    pub call: Value,
    /// The name of the copy.
    pub sym: Sym,
    /// The callee's position in the batch.
    original: usize,
    param: u32,
    func_value: Sym,
}

/// What the calls of `func` ask for.
pub fn requests(func: &Func, units: &[Unit], callees: Callees) -> Vec<Request> {
    let request = |call: Value| {
        let Op::Call(signature, list) = func.ops[call] else { return None };
        func.block_of(call).filter(|&block| !func.blocks[block].cold)?;
        (0..).zip(&func.list(list)[1..]).find_map(|(param, &argument)| {
            let (Op::SymAddr(func_value, 0), Ty::Ptr) = (func.ops[argument], func.types[argument])
            else {
                return None;
            };
            let (code, callee) = (func_value.func_of_value()?, func.callee(list)?);
            let original = *callees.index.get(&callee)?;
            let (head, tail) = callee.name().as_str().rsplit_once(']')?;
            callees.get(code)?.body.as_ref()?;
            let body = &units[original].func;
            (body.signature == signature && benefits(body, param, callees)).then(|| {
                let sym = Sym::func(&format!("{head};{param}={code}]{tail}"));
                Request { call, sym, original, param, func_value }
            })
        })
    };
    func.ops.ids().filter_map(request).collect()
}

/// Whether `func` calls its parameter, or passes it to another generic function.
fn benefits(func: &Func, param: u32, callees: Callees) -> bool {
    let is_param = |value: &Value| func.ops[*value] == Op::Param(param);
    let is_generic =
        |callee: Sym| callees.index.contains_key(&callee) && callee.name().as_str().contains('[');
    func.attrs.shared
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

impl Request {
    /// The copy, not yet optimized again.
    pub fn copy(&self, units: &[Unit]) -> Func {
        let mut func = units[self.original].func.compacted();
        func.sym = self.sym;
        func.description = units[self.original].func.description.of_signature();
        let known = func.intern(Op::SymAddr(self.func_value, 0), Ty::Ptr);
        let param =
            func.values(Func::ENTRY).find(|&value| func.ops[value] == Op::Param(self.param));
        param.into_iter().for_each(|param| func.replace(param, known));
        func
    }

    /// Makes the call go to the copy.
    pub fn redirect(&self, func: &mut Func) {
        let list = func.ops[self.call].list().expect("a call has a list");
        func.list_mut(list)[0] = func.intern(Op::SymAddr(self.sym, 0), Ty::I64);
    }
}
