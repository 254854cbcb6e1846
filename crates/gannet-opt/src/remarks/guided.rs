//! Remarks on what a profile has changed.

use gannet_base::{Remark, Sym, Topic};
use gannet_ssa::{Block, Func, SampleData, Value};

use super::{Watcher, within};
use crate::inline::Verdict;

/// A weight in words. It has been rounded down.
fn share(weight: u32) -> String {
    let hundredths = u64::from(weight) * 10_000 / u64::from(SampleData::WHOLE);
    format!("at least {}% of the time", hundredths as f64 / 100.0)
}

impl Watcher {
    /// Takes note of the decision on a direct call that has this `weight`.
    pub fn followed_profile(
        &mut self,
        func: &Func,
        call: Value,
        callee: Sym,
        weight: u32,
        verdict: Verdict,
    ) {
        let Verdict::Taken { .. } = verdict else {
            return self.inlined(func, call, callee, verdict);
        };
        let (location, outer) = func.own_location(func.positions[call]);
        let why = match weight {
            0 => "has samples in this function".to_owned(),
            _ => format!("has {} there", share(weight)),
        };
        let message =
            format!("call of {callee}{} inlined, as the profile {why}: {verdict}", within(outer));
        self.report.remarks.push(Remark::gain(location, Topic::Inline, message));
    }

    /// Takes note of the decision on one `callee` of an indirect call.
    pub fn guarded(
        &mut self,
        func: &Func,
        call: Value,
        callee: Sym,
        weight: u32,
        verdict: Verdict,
    ) {
        let (location, outer) = func.own_location(func.positions[call]);
        let start = format!("the profile has {} in {callee} here{}", share(weight), within(outer));
        self.report.remarks.push(match verdict {
            Verdict::Taken { .. } => {
                let message =
                    format!("{start}, so the call tests for that and inlines it: {verdict}");
                Remark::gain(location, Topic::Inline, message)
            }
            _ => {
                let message = format!("{start}, but that cannot be inlined: {verdict}");
                Remark::cost(location, Topic::Inline, message)
            }
        });
    }

    /// Takes note that `block` has been found unlikely.
    pub fn unlikely(&mut self, func: &Func, block: Block) {
        let (location, callee) = func.own_location(func.after_phis(block).pos);
        let message =
            format!("code{} moved aside: the profile shows that it seldom runs", within(callee));
        self.report.remarks.push(Remark::gain(location, Topic::Branch, message));
    }

    /// Takes note that the function goes without the passes that would make it larger.
    pub fn kept_small(&mut self, func: &Func) {
        let message = "loops are neither peeled nor vectorized: the profile has no time here";
        self.report.remarks.push(Remark::cost(
            func.location(func.pos),
            Topic::Loop,
            message.to_owned(),
        ));
    }
}
