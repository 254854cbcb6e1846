//! Calls another package's assembly directly, and not through the wrapper that bridges the two
//! calling conventions. Linear.

use gannet_base::{Abi, Sym};
use gannet_ssa::{Func, Op, Part, Signature, Ty};

use crate::facts::Callees;

/// Whether the two lists have the same scalars, wherever those are passed.
fn same_scalars(first: &[Part], second: &[Part]) -> bool {
    let scalar = |part: &Part| (!part.is_memory()).then(|| part.ty());
    first.len() == second.len()
        && first.iter().zip(second).all(|(x, y)| scalar(x).is_some() && scalar(x) == scalar(y))
}

fn can_replace(far: Signature, near: Signature) -> bool {
    same_scalars(&far.params, &near.params) && same_scalars(&far.results, &near.results)
}

/// The signature of the assembly that `func` is the wrapper of, if a caller can use it with the same values.
pub fn far_side(func: &Func) -> Option<Signature> {
    (func.attrs.abi_wrapper && func.signature.abi == Abi::Internal).then_some(())?;
    func.ops.as_slice().iter().find_map(|op| match *op {
        Op::Call(far, _) if far.abi == Abi::Zero => can_replace(far, func.signature).then_some(far),
        _ => None,
    })
}

/// Gives whether any call has changed.
pub fn skip_wrappers(func: &mut Func, callees: Callees) -> bool {
    // The runtime's hidden calls of its own assembly are not ordered after their callees.
    if func.attrs.in_runtime {
        return false;
    }
    let mut changed = false;
    for call in func.ops.ids() {
        if let Op::Call(near, list) = func.ops[call]
            && near.abi == Abi::Internal
            && func.block_of(call).is_some()
            && func.helper(list).is_none()
            && let Some(wrapper) = func.callee(list)
            && let Some(far) = callees.get(wrapper).and_then(|facts| facts.assembly)
            && can_replace(far, near)
        {
            let assembly = Sym::new(wrapper.name(), Abi::Zero);
            func.list_mut(list)[0] = func.intern(Op::SymAddr(assembly, 0), Ty::I64);
            (func.ops[call], changed) = (Op::Call(far, list), true);
        }
    }
    changed
}
