//! Turns watches into calls of the race detector.
//!
//! This waits for escape analysis, because an object in the frame is out of every other goroutine's
//! reach and needs no watch. The calls run on the system stack and never stop for the collector, so
//! they may stand where the passes before expected no call.
//!
//! The detector keeps its own stack of callers for its reports. A function adds itself to that if it
//! has a watch left or calls anything.

use std::sync::LazyLock;

use gannet_ssa::{Block, Func, Intrinsic, Op, Signature, Terminator, Ty, Value};
use gannet_target::Helper;

use super::{call, helper_signature};
use crate::memory::root_of;
use crate::unit::Unit;

static ENTER: LazyLock<Signature> = LazyLock::new(|| helper_signature(&[Ty::I64], &[]));
static EXIT: LazyLock<Signature> = LazyLock::new(|| helper_signature(&[], &[]));

/// Leaves no watch. `order` has the reachable blocks.
pub fn call_detector(unit: &mut Unit, order: &[Block]) {
    let attrs = unit.func.attrs;
    // The runtime, and a child process between fork and exec, have no state in the detector.
    let is_barred = attrs.in_runtime || attrs.never_watched;
    let mut needs_frame = false;
    for &block in order {
        let mut next = unit.func.first(block);
        while let Some(value) = next {
            next = unit.func.next(value);
            match unit.func.ops[value] {
                Op::Intrinsic(kind @ (Intrinsic::WatchRead | Intrinsic::WatchWrite), list) => {
                    if !is_barred && may_be_shared(unit, unit.func.list(list)[0]) {
                        report_access(&mut unit.func, value, kind == Intrinsic::WatchWrite);
                        needs_frame = true;
                    }
                    unit.func.remove(value);
                }
                op => needs_frame |= attrs.watched && op.is_call(),
            }
        }
    }
    if needs_frame && !is_barred {
        report_frame(&mut unit.func, order);
    }
}

fn may_be_shared(Unit { func, escapes, .. }: &Unit, address: Value) -> bool {
    match func.ops[root_of(func, address)] {
        Op::Param(index) => !func.signature.params[index as usize].is_memory(),
        op => op.alloc().is_none_or(|id| escapes.objects[id]),
    }
}

fn report_access(func: &mut Func, watch: Value, is_write: bool) {
    let operands = func.operands(watch);
    let callee = match (is_write, operands.len() > 1) {
        (false, false) => Helper::RaceRead.sym(),
        (true, false) => Helper::RaceWrite.sym(),
        (false, true) => Helper::RaceReadRange.sym(),
        (true, true) => Helper::RaceWriteRange.sym(),
    };
    let types: Vec<_> = operands.iter().map(|&operand| func.types[operand]).collect();
    call(func, func.before(watch), callee, helper_signature(&types, &[]), &operands);
}

fn report_frame(func: &mut Func, order: &[Block]) {
    let is_call = |&value: &Value| func.ops[value].is_call();
    let first_call = func.values(Func::ENTRY).find(is_call);
    let at = gannet_ssa::Cursor { block: Func::ENTRY, before: first_call, pos: func.pos };
    let no_operands = func.new_list(&[]);
    let caller = func.insert(at, Op::Intrinsic(Intrinsic::CallerPc, no_operands), Ty::I64);
    call(func, at, Helper::RaceEnter.sym(), *ENTER, &[caller]);
    for &block in order {
        if let Terminator::Return(_) = func.blocks[block].terminator {
            call(func, func.end_of(block), Helper::RaceExit.sym(), *EXIT, &[]);
        }
    }
}
