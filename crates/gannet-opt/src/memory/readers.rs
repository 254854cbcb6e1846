//! Finds the pointers that are only read through, and spares `[]byte(s)` its copy if it is one.
//!
//! Such a pointer is not written through, stored, returned or turned into a number, on any path and
//! in any callee. One walk marks every other use, and the marks spread back through offsets and phis.

use gannet_base::{Abi, Arena};
use gannet_ssa::{Cond, Func, List, Op, Signature, Ty, Value};
use gannet_target::{Helper, Variable};

use crate::facts::Callees;

/// Sets a bit of `only_read` for each such parameter part, and gives whether a copy was spared.
/// The blocks of `func` are all reachable.
pub fn find_readers(func: &mut Func, callees: Callees, only_read: &mut u32) -> bool {
    let (mut used, mut conversions) = (Vec::new(), Vec::new());
    for block in func.blocks.ids() {
        for value in func.values(block) {
            let mut mark =
                |operand: Value| used.extend((func.types[operand] == Ty::Ptr).then_some(operand));
            match func.ops[value] {
                Op::Load { .. }
                | Op::NilCheck(_)
                | Op::Compare(..)
                | Op::PtrAdd(..)
                | Op::Phi(_)
                | Op::Select(..) => {}
                Op::Move { dst, .. } => mark(dst),
                Op::Call(signature, list) => {
                    let read = read_by_call(func, signature, list, callees);
                    let arguments = (0..).zip(&func.list(list)[1..]);
                    arguments
                        .filter(|it| read.unbounded_shr(it.0) & 1 == 0)
                        .for_each(|it| mark(*it.1));
                    conversions.extend(is_conversion(func, list).then_some(value));
                }
                _ => func.for_each_operand(value, mark),
            }
        }
        used.extend_from_slice(func.terminator_operands(block));
    }
    let mut is_used = Arena::filled(func.ops.len(), false);
    while let Some(value) = used.pop() {
        if !std::mem::replace(&mut is_used[value], true)
            && matches!(func.ops[value], Op::PtrAdd(..) | Op::Phi(_) | Op::Select(..))
        {
            func.for_each_operand(value, |operand| used.push(operand));
        }
    }
    // Arguments on the stack can be reached from their neighbours, as C code does.
    let mut read = if func.signature.abi == Abi::Zero { 0 } else { u32::MAX };
    for value in func.values(Func::ENTRY) {
        if let Op::Param(index @ 0..32) = func.ops[value] {
            read &= !(u32::from(is_used[value] || func.types[value] != Ty::Ptr) << index);
        }
    }
    conversions.retain(|&call| func.results(call).all(|(value, part)| part > 0 || !is_used[value]));
    conversions.iter().for_each(|&call| share_bytes(func, call));
    *only_read = read & !u32::MAX.unbounded_shl(func.signature.params.len() as u32);
    !conversions.is_empty()
}

/// A bit for each argument that the call only reads through.
fn read_by_call(func: &Func, signature: Signature, list: List, callees: Callees) -> u32 {
    match func.callee(list) {
        Some(helper) if signature.leaks.is_some() => {
            Helper::of(helper).map_or(0, Helper::only_reads)
        }
        Some(code) => callees.called_as(code, signature).map_or(0, |facts| facts.only_read),
        None => 0,
    }
}

/// Whether the call with these values is `[]byte(s)`. Its arguments are a buffer and the string.
pub fn is_conversion(func: &Func, list: List) -> bool {
    func.helper(list) == Some(Helper::StringToBytes)
}

/// Replaces the conversion of a string by the string's own bytes. The slice is never nil.
pub fn share_bytes(func: &mut Func, call: Value) {
    let (at, operands) = (func.before(call), func.operands(call));
    let (start, len, zero) = (operands[2], operands[3], func.constant(Ty::I64, 0));
    let nothing = func.intern(Op::SymAddr(Variable::ZeroBase.sym(), 0), Ty::Ptr);
    let is_empty = func.emit(at, Op::Compare(Cond::Eq, len, zero), Ty::I8);
    let start = func.emit(at, Op::Select(is_empty, nothing, start), Ty::Ptr);
    for (result, part) in func.results(call).collect::<Vec<_>>() {
        func.replace(result, if part == 0 { start } else { len });
    }
    func.remove(call);
}
