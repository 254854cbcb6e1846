//! Remarks on a function's summary: what it does to memory, and with each parameter.

use gannet_base::{Remark, Topic};
use gannet_ssa::{Func, Op, Terminator, Ty, Value};

use super::{Watcher, own};
use crate::Facts;
use crate::escape::Paths;
use crate::facts::Callees;
use crate::memory::{Effects, root_of, written_by_call, written_params};

/// What is done with one part of a parameter, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    None,
    Value,
    Read,
    /// A callee whose effects are unknown is given it.
    PassedOn,
    Written,
}

impl Watcher {
    /// Gives the summary that callers rely on.
    pub fn summarized(&mut self, func: &Func, facts: &Facts, callees: Callees, paths: &Paths) {
        let location = func.location(func.pos);
        self.report.remarks.push(effects(func, facts.effects, callees));
        let (uses, mut next) = (uses(func, callees), 0);
        for &(name, count) in &self.inquiry.params {
            let parts = next..(next + count as usize).min(uses.len());
            next = parts.end;
            let Some(most) = parts.clone().map(|part| uses[part]).max() else { continue };
            let is_copy = func.signature.params[parts.start].is_memory();
            let usage = match most {
                Use::None => "is unused".to_owned(),
                _ if is_copy => "is passed as a copy on the stack".to_owned(),
                Use::Value if count > 1 => format!("is used as {count} separate values"),
                Use::Value => "is used only as a value".to_owned(),
                Use::Read => "is read through, and not written through".to_owned(),
                Use::PassedOn => "is passed to a call that may write through it".to_owned(),
                Use::Written => "is written through".to_owned(),
            };
            let subject = format!("parameter {name} {usage}");
            self.report.remarks.push(Remark::gain(location, Topic::Effect, subject));
            if parts.clone().any(|part| func.signature.params[part].ty() == Ty::Ptr) {
                let (fate, is_cost, steps) = paths.of_parameter(func, &facts.flows, parts);
                let remark =
                    Remark::gain(location, Topic::Escape, format!("parameter {name} {fate}"));
                self.report.remarks.push(Remark { is_cost, steps, ..remark });
            }
        }
    }
}

fn effects(func: &Func, effects: Effects, callees: Callees) -> Remark {
    let (location, name) = (func.location(func.pos), func.sym);
    let gain = |text| Remark::gain(location, Topic::Effect, format!("{name} {text}"));
    match effects {
        Effects::Diverges => gain("does not return"),
        Effects::Params(0) => {
            gain("writes nothing that its callers can see, and does not synchronize")
        }
        Effects::Params(_) => gain("writes only through its parameters, and does not synchronize"),
        Effects::Unknown => {
            let message =
                format!("{name} may synchronize, or write other than through its parameters");
            let remark = Remark::cost(location, Topic::Effect, message);
            let blocks = func.blocks.ids().filter(|&block| !func.blocks[block].cold);
            let mut values = blocks.flat_map(|block| func.values(block));
            match values.find(|&value| written_params(func, value, callees).is_none()) {
                Some(value) => {
                    let what = match func.ops[value] {
                        Op::Atomic(..) => "this is an atomic operation",
                        op if op.is_call() => "this call or operation may",
                        _ => "this writes a variable or an object that no parameter points to",
                    };
                    remark.with_step(own(func, func.positions[value]), what)
                }
                None => remark,
            }
        }
    }
}

/// The use of each parameter part. A pointer is followed through offsets and merges.
fn uses(func: &Func, callees: Callees) -> Vec<Use> {
    let mut uses = vec![Use::None; func.signature.params.len()];
    let mut note = |value: Value, usage: Use| {
        let (mut pending, mut seen) = (vec![value], Vec::new());
        while let Some(root) = pending.pop().map(|value| root_of(func, value)) {
            match func.ops[root] {
                Op::Param(part) => {
                    let usage = if func.types[root] == Ty::Ptr { usage } else { Use::Value };
                    uses[part as usize] = uses[part as usize].max(usage);
                }
                Op::Phi(_) | Op::Select(..) if usage > Use::Value && !seen.contains(&root) => {
                    seen.push(root);
                    pending.extend(func.operands(root));
                }
                _ => {}
            }
        }
    };
    for block in func.blocks.ids() {
        func.terminator_operands(block).iter().for_each(|&operand| note(operand, Use::Value));
        // A summary speaks of the paths that return.
        let panics = func.blocks[block].terminator == Terminator::Unreachable;
        for value in func.values(block) {
            let operands = func.operands(value);
            operands.iter().for_each(|&operand| note(operand, Use::Value));
            match func.ops[value] {
                Op::Load { addr, .. } => note(addr, Use::Read),
                Op::Store { addr, .. } | Op::Zero { dst: addr, .. } => note(addr, Use::Written),
                Op::Move { dst, src, .. } => {
                    note(src, Use::Read);
                    note(dst, Use::Written);
                }
                Op::Atomic(gannet_ssa::AtomicOp::Load, _) => note(operands[0], Use::Read),
                Op::Atomic(..) => note(operands[0], Use::Written),
                Op::Call(signature, list) | Op::CallClosure(signature, list) if !panics => {
                    let effects = Effects::of_call(func, value, callees);
                    let usage = if effects == Effects::Unknown { Use::PassedOn } else { Use::Read };
                    operands[1..].iter().for_each(|&argument| note(argument, usage));
                    if let Effects::Params(params) = effects {
                        written_by_call(func, signature, list, params)
                            .for_each(|argument| note(argument, Use::Written));
                    }
                }
                _ => {}
            }
        }
    }
    uses
}
