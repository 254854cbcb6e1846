//! What a call can change, as its caller sees it.
//!
//! Only the paths that return count: after a panic the caller goes on, if at all, with nothing
//! remembered. Anything that may synchronize counts as writing everywhere, because it can make the
//! writes of other goroutines visible.

use gannet_base::Arena;
use gannet_ssa::{Func, List, Op, Signature, Terminator, Value};
use gannet_target::Helper;
use serde::{Deserialize, Serialize};

use super::Place;
use crate::facts::Callees;

/// The memory that a function writes before it returns, apart from objects that it makes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effects {
    /// It does not return.
    Diverges,
    /// The objects that the parameter parts with these bits point into.
    Params(u32),
    /// Any.
    Unknown,
}

impl Effects {
    /// The effects of `func`, whose blocks are in reverse postorder.
    pub fn of(func: &Func, callees: Callees) -> Self {
        let mut returns = Arena::filled(func.blocks.len(), false);
        let mut written = 0;
        for (block, data) in func.blocks.iter().rev() {
            returns[block] = matches!(data.terminator, Terminator::Return(_))
                || data.succs.iter().any(|edge| edge.block <= block || returns[edge.block]);
            for value in func.values(block).take_while(|_| returns[block]) {
                match written_params(func, value, callees) {
                    Some(params) => written |= params,
                    None => return Self::Unknown,
                }
            }
        }
        let exits = func
            .blocks
            .as_slice()
            .iter()
            .any(|data| matches!(data.terminator, Terminator::Return(_)));
        if exits { Self::Params(written) } else { Self::Diverges }
    }

    /// The effects of the `Call` or `CallClosure` called `call`.
    pub fn of_call(func: &Func, call: Value, callees: Callees) -> Self {
        let Op::Call(signature, list) = func.ops[call] else { return Self::Unknown };
        let effects = match func.ops[func.resolve(func.list(list)[0])] {
            Op::SymAddr(code, 0) if signature.leaks.is_some() => {
                Helper::of(code).and_then(Helper::writes).map_or(Self::Unknown, Self::Params)
            }
            Op::SymAddr(code, 0) => {
                callees.called_as(code, signature).map_or(Self::Unknown, |f| f.effects)
            }
            _ => Self::Unknown,
        };
        // The runtime can see that a call moves the stack, reschedules or allocates.
        if func.attrs.in_runtime && effects != Self::Diverges { Self::Unknown } else { effects }
    }
}

/// The addresses of the objects that a call writes: its memory results, and the arguments of `params`.
pub fn written_by_call(
    func: &Func,
    signature: Signature,
    list: List,
    params: u32,
) -> impl Iterator<Item = Value> {
    let count = signature.params.len();
    let arguments = func.list(list)[1..].iter().enumerate();
    arguments
        .filter(move |&(index, _)| index >= count || index < 32 && params >> index & 1 == 1)
        .map(|pair| *pair.1)
}

/// The parameter parts that `value` writes through, or none if it may write elsewhere.
pub fn written_params(func: &Func, value: Value, callees: Callees) -> Option<u32> {
    let through = |addr| {
        let place = Place::anywhere(func, addr);
        match func.ops[place.root] {
            _ if place.is_local(func) => Some(0),
            Op::Param(index) if func.types[place.root] == gannet_ssa::Ty::Ptr => {
                1u32.checked_shl(index)
            }
            _ => None,
        }
    };
    match func.ops[value] {
        Op::Store { addr, .. } | Op::Move { dst: addr, .. } | Op::Zero { dst: addr, .. } => {
            through(addr)
        }
        Op::Call(signature, list) => match Effects::of_call(func, value, callees) {
            Effects::Diverges => Some(0),
            Effects::Params(params) => written_by_call(func, signature, list, params)
                .try_fold(0, |all, addr| Some(all | through(addr)?)),
            Effects::Unknown => None,
        },
        Op::CallClosure(..) | Op::Atomic(..) => None,
        _ => Some(0),
    }
}
