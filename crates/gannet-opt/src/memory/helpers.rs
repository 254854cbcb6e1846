//! Replaces calls that copy, clear or compare a few bytes, once their number is known.

use gannet_ssa::{Access, BinOp, Cond, Func, Layout, LayoutData, List, Op, Ty, Value};
use gannet_target::Helper;

/// The most bytes that are cleared, copied and compared in line.
const MAX_CLEARED: i64 = 128;
const MAX_COPIED: i64 = 64;
const MAX_COMPARED: i64 = 16;

/// Rewrites `call` in place, or removes it. Gives nothing if it is not such a call.
pub fn expand_helper(func: &mut Func, call: Value, list: List) -> Option<()> {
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
    let (at, result) = (func.before(call), func.results(call).next());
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
    result.into_iter().for_each(|result| func.replace(result.0, equal));
    func.remove(call);
}
