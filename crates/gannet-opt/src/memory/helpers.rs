//! Replaces calls that copy, clear or compare a few bytes, once their number is known, and comparisons
//! whose result is known.

use gannet_ssa::{Access, BinOp, Cond, Func, Layout, LayoutData, List, Op, Ty, UnOp, Value};
use gannet_target::Helper;

/// The most bytes that are cleared, copied and compared in line.
const MAX_CLEARED: i64 = 128;
const MAX_COPIED: i64 = 64;
const MAX_COMPARED: i64 = 16;
/// How many instructions are searched for an earlier comparison of two strings.
const LOOKBEHIND: usize = 24;

/// Rewrites `call` in place, or removes it. Gives nothing if it is not such a call.
pub fn expand_helper(func: &mut Func, call: Value, list: List) -> Option<()> {
    let known = match (func.helper(list)?, &func.list(list)[1..]) {
        (Helper::MemEqual, [first, second, _]) if first == second => func.constant(Ty::I8, 1),
        (Helper::CompareStrings, _) => earlier_order(func, call, list)?,
        _ => return expand_short(func, call, list),
    };
    give(func, call, known);
    Some(())
}

/// Replaces `call`, which has one result, by that `value`.
fn give(func: &mut Func, call: Value, value: Value) {
    while let Some((result, _)) = { func.results(call).next() } {
        func.replace(result, value);
    }
    func.remove(call);
}

/// The order of the strings that `call` compares, if that was found with nothing written since. A string
/// may be borrowed bytes, which a write could change.
fn earlier_order(func: &mut Func, call: Value, list: List) -> Option<Value> {
    let &[callee, x, x_len, y, y_len] = func.list(list) else { return None };
    let at = func.before(call);
    let blocks =
        std::iter::successors(Some(at.block), |&block| match func.blocks[block].preds[..] {
            [edge] if edge.block != Func::ENTRY || func.recovery_block().is_none() => {
                Some(edge.block)
            }
            _ => None,
        });
    let own = std::iter::successors(func.previous(call), |&value| func.previous(value));
    let others = blocks.skip(1).take(LOOKBEHIND).flat_map(|block| func.values_backward(block));
    let is_quiet = |op: Op| {
        op.is_pure()
            || op.is_constant()
            || op.is_check()
            || matches!(op, Op::Result(..) | Op::Load { .. })
    };
    let earlier = own.chain(others).take(LOOKBEHIND).find(|&value| !is_quiet(func.ops[value]))?;
    let Op::Call(_, operands) = func.ops[earlier] else { return None };
    let (order, _) = func.results(earlier).next().filter(|_| earlier != call)?;
    match func.list(operands) {
        same if same == [callee, x, x_len, y, y_len] => Some(order),
        swapped if swapped == [callee, y, y_len, x, x_len] => {
            Some(func.emit(at, Op::Unary(UnOp::Neg, order), Ty::I64))
        }
        _ => None,
    }
}

fn expand_short(func: &mut Func, call: Value, list: List) -> Option<()> {
    let size = func
        .as_constant(*func.list(list).last()?)
        .filter(|size| (0..=MAX_CLEARED).contains(size))?;
    // The runtime also moves and clears pointers this way, and relies on their staying whole.
    let keeps_words = |&callee: &Helper| callee == Helper::MemClear && size % 8 == 0;
    let callee = func.helper(list).filter(|it| !func.attrs.in_runtime || keeps_words(it))?;
    let bytes = |may_overlap| {
        Layout::new(&LayoutData {
            size: size as u32,
            align: 1,
            pointers: Vec::new(),
            descriptor: None,
            may_overlap,
        })
    };
    func.ops[call] = match func.list(list)[1..] {
        [dst, src, _] if callee == Helper::MemMove && size <= MAX_COPIED => {
            Op::Move { dst, src, layout: bytes(true) }
        }
        [dst, _] if callee == Helper::MemClear => Op::Zero { dst, layout: bytes(false) },
        [first, second, _] if callee == Helper::MemEqual && size <= MAX_COMPARED => {
            compare(func, call, [first, second], size as u32);
            return Some(());
        }
        _ => return None,
    };
    if size == 0 {
        func.remove(call);
    }
    Some(())
}

/// Compares the first and the last bytes, as wide as fits. The two may overlap.
fn compare(func: &mut Func, call: Value, addresses: [Value; 2], size: u32) {
    let at = func.before(call);
    let ty = Ty::integer(1 << size.clamp(1, 8).ilog2()).expect("the width is a power of two");
    let (zero, last) = (func.constant(ty, 0), size.checked_sub(ty.size()));
    let mut difference = zero;
    for offset in last.into_iter().chain(last.filter(|&last| last > 0).map(|_| 0)) {
        let load = |addr| Op::Load { addr, offset: offset as i32, access: Access::Plain };
        let [first, second] = addresses.map(|addr| func.emit(at, load(addr), ty));
        let more = func.emit_binary(at, BinOp::Xor, first, second);
        difference = func.emit_binary(at, BinOp::Or, difference, more);
    }
    let equal = func.emit(at, Op::Compare(Cond::Eq, difference, zero), Ty::I8);
    give(func, call, equal);
}
