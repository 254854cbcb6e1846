//! Makes a body to inline of the wrapper that calls a value's method through a pointer.
//!
//! For a nil pointer the runtime words its panic from the name of the function that it is called from.
//! So there the copy calls the wrapper itself.

use gannet_ssa::{Func, Inlining, Op, Ty, Value};
use gannet_target::runtime::WRAPPER_ID;
use gannet_target::{Helper, SymName};

/// The call that panics for a nil receiver, if `func` is such a wrapper with no object among its parts.
pub fn nil_panic(func: &Func) -> Option<Value> {
    let mut parts = func.signature.params.iter().chain(&func.signature.results);
    let is_plain = func.attrs.func_id == WRAPPER_ID
        && func.sym.derivation().is_none()
        && parts.all(|part| !part.is_memory());
    is_plain.then_some(())?;
    let mut values = func.blocks.ids().flat_map(|block| func.values(block));
    values.find(|&call| matches!(func.ops[call], Op::Call(_, list) if func.helper(list) == Some(Helper::PanicWrap)))
}

/// A copy of `wrapper` in which the `panic` for a nil receiver is a call of the wrapper.
pub fn calling_itself(wrapper: &Func, panic: Value) -> Func {
    let mut func = wrapper.clone();
    let mut operands = vec![func.intern(Op::SymAddr(func.sym, 0), Ty::I64)];
    operands.extend(wrapper.signature.params.iter().map(|part| func.constant(part.ty(), 0)));
    func.ops[panic] = Op::Call(func.signature, func.new_list(&operands));
    func.attrs.inlining = Inlining::Allowed;
    func.compacted()
}
