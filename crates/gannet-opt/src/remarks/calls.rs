//! Remarks on inlining, and on what the calls that are left cost.

use gannet_base::{Remark, Sym, Topic};
use gannet_ssa::{Func, Op, Value};
use gannet_target::{Derived, SymName};

use super::{Watcher, within};
use crate::Facts;
use crate::facts::Callees;
use crate::inline::{Verdict, target};
use crate::memory::Effects;

impl Watcher {
    /// Takes note of the inliner's decision on `call`.
    pub fn inlined(&mut self, func: &Func, call: Value, callee: Sym, verdict: Verdict) {
        let Verdict::Taken { cost, limit, is_split } = verdict else {
            self.refused.insert(call, verdict);
            return;
        };
        let (location, outer) = func.own_location(func.positions[call]);
        let was_indirect = matches!(func.ops[call], Op::CallClosure(..));
        let how = match (is_split, was_indirect) {
            (true, _) => ", without its paths that only panic",
            (_, true) => ", as the func value is known",
            _ => "",
        };
        let message = format!(
            "call of {callee}{} inlined{how}: its cost is {cost}, and the limit here {limit}",
            within(outer)
        );
        self.report.remarks.push(Remark::gain(location, Topic::Inline, message));
    }

    /// Takes note that `call` now has a test for the type that `method` belongs to.
    pub fn usual_method(&mut self, func: &Func, call: Value, method: Sym, verdict: Verdict) {
        let (location, outer) = func.own_location(func.positions[call]);
        let message = format!(
            "call of {method}{} inlined behind a test, as the interface's package puts few types in it: {verdict}",
            within(outer)
        );
        self.report.remarks.push(Remark::gain(location, Topic::Inline, message));
    }

    /// Says whether the function is offered to its callers.
    pub fn offered(&mut self, func: &Func, facts: &Facts) {
        let (location, name) = (func.location(func.pos), func.sym);
        self.report.remarks.push(match facts.inline_cost.verdict {
            Verdict::Taken { cost, is_split, .. } => {
                let part = if is_split { " without its paths that only panic" } else { "" };
                let message = format!("{name} can be inlined{part}: its cost is {cost}");
                Remark::gain(location, Topic::Inline, message)
            }
            why => {
                Remark::cost(location, Topic::Inline, format!("{name} cannot be inlined: {why}"))
            }
        });
    }

    /// Explains the calls that are left.
    pub fn calls_left(&mut self, func: &Func, callees: Callees) {
        for call in func.blocks.ids().flat_map(|block| func.values(block)) {
            let (Op::Call(signature, _) | Op::CallClosure(signature, _)) = func.ops[call] else {
                continue;
            };
            let (location, outer) = func.own_location(func.positions[call]);
            let callee = target(func, call).map(|known| known.0);
            let derivation = callee.and_then(Sym::derivation);
            if signature.leaks.is_some() || outer.is_some() || derivation == Some(Derived::Cold) {
                continue;
            }
            let message = match (callee, self.refused.get(&call)) {
                (None, _) if matches!(func.ops[call], Op::Call(..)) => {
                    "call not inlined: the type in the interface is not known".to_owned()
                }
                (None, _) => "call not inlined: the func value is not known".to_owned(),
                (Some(callee), _) if derivation == Some(Derived::Specialized) => {
                    format!("call not inlined, but sent to a copy for its func value: {callee}")
                }
                (Some(callee), Some(why)) if derivation == Some(Derived::ByValue) => {
                    format!(
                        "call not inlined, but sent to {callee}, which takes fields in place of a pointer: {why}"
                    )
                }
                (Some(callee), Some(why)) => format!("call of {callee} not inlined: {why}"),
                (Some(callee), None) => {
                    format!("call of {callee} not inlined: {}", Verdict::Untried)
                }
            };
            let effect = match Effects::of_call(func, call, callees) {
                Effects::Diverges => "it does not return",
                Effects::Params(0) => "it writes nothing, so loaded values are reused after it",
                Effects::Params(_) => {
                    "it writes through its arguments, so what they may alias is loaded again"
                }
                Effects::Unknown => {
                    "it may synchronize or write anywhere, so shared memory is loaded again"
                }
            };
            let remark = Remark::cost(location, Topic::Inline, message);
            self.report.remarks.push(remark.with_step(location, effect));
        }
    }
}
