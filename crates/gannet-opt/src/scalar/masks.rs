//! The test that keeps the pointer of `s[i:]` from going past the end of its array. Linear.

use gannet_base::Arena;
use gannet_ssa::{BinOp, Func, Op, Ty, UnOp, Value};

/// The base and the offset of `pointer`, if that offset is added only when elements remain.
fn masked(func: &Func, pointer: Value) -> Option<(Value, Value)> {
    let Op::PtrAdd(base, offset) = func.ops[pointer] else { return None };
    let Op::Binary(BinOp::IfPositive, offset, _) = func.ops[offset] else { return None };
    Some((base, offset))
}

fn has_masks(func: &Func) -> bool {
    let is_mask = |op: &Op| matches!(op, Op::Binary(BinOp::IfPositive | BinOp::NotBelow, ..));
    func.ops.as_slice().iter().any(is_mask)
}

/// Drops the test from a pointer that only serves accesses in its own block. An element that is accessed
/// exists. Each access adds the offset for itself, since a check before it may yet fail.
pub fn drop_masks(func: &mut Func) -> bool {
    if !has_masks(func) {
        return false;
    }
    let (mut is_needed, mut accesses) = (Arena::filled(func.ops.len(), false), Vec::new());
    for block in func.blocks.ids() {
        for value in func.values(block) {
            match func.ops[value] {
                op @ (Op::Load { addr, .. } | Op::Store { addr, .. })
                    if masked(func, addr).is_some() && func.block_of(addr) == Some(block) =>
                {
                    accesses.push((value, addr));
                    if let Op::Store { value, .. } = op {
                        is_needed[value] = true;
                    }
                }
                _ => func.for_each_operand(value, |operand| is_needed[operand] = true),
            }
        }
        func.terminator_operands(block).iter().for_each(|&operand| is_needed[operand] = true);
    }
    accesses.retain(|&(_, addr)| !is_needed[addr]);
    // One sum serves the accesses that follow it, so that neighbouring ones can still be merged.
    let mut latest = None;
    for &(access, addr) in &accesses {
        let (base, offset) = masked(func, addr).expect("it was found so");
        let plain = match latest {
            Some((known, plain)) if known == addr => plain,
            _ => func.emit(func.before(access), Op::PtrAdd(base, offset), Ty::Ptr),
        };
        latest = Some((addr, plain));
        func.map_operands(access, |operand| if operand == addr { plain } else { operand });
    }
    !accesses.is_empty()
}

/// Leaves no [`BinOp::IfPositive`] and no [`BinOp::NotBelow`].
pub fn expand_masks(func: &mut Func) {
    if !has_masks(func) {
        return;
    }
    for value in func.ops.ids() {
        match func.ops[value] {
            _ if func.block_of(value).is_none() => {}
            Op::Binary(BinOp::NotBelow, cap, _) => func.replace(value, cap),
            Op::Binary(BinOp::IfPositive, offset, remain) => {
                let at = func.before(value);
                let negated = func.emit(at, Op::Unary(UnOp::Neg, remain), Ty::I64);
                let mask = func.emit_with_constant(at, BinOp::Shr, negated, 63);
                func.ops[value] = Op::Binary(BinOp::And, mask, offset);
            }
            _ => {}
        }
    }
    func.remove_copies();
}
