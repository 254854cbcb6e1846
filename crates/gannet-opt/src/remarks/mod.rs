//! Says what the passes did to a function, and why.
//!
//! Only a function that comes with an [`Inquiry`] has a [`Watcher`]. The inliner, the escape analysis,
//! the range prover and the vectorizer give it their reasons. It also compares the function before and
//! after each pass, to see which one removed a check, an object or a stretch of code. It changes
//! nothing, so the code explained is the code of a normal build.

mod calls;
mod dead;
mod guided;
mod objects;
mod parameters;

use gannet_base::{IndexMap, Location, Remark, Sym, Topic};
use gannet_ssa::{Block, Bounds, Dominators, Func, Inquiry, Op, Pos, Stage, Value};
use rustc_hash::FxHashMap;

use crate::graph::Graph;
use crate::inline::Verdict;
use crate::vector::{Plan, Refusal};

/// What there is to say about one function.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// In no particular order.
    pub remarks: Vec<Remark>,
    /// The function after each pass that changed it, if that was asked for.
    pub stages: Vec<Stage>,
}

/// A place in the function's own source, and the callee whose inlined code is meant, if any.
type Origin = (Location, Option<Sym>);

/// Follows one function through the passes.
pub struct Watcher {
    report: Report,
    inquiry: Inquiry,
    /// The last verdict on each call that was not inlined.
    refused: FxHashMap<Value, Verdict>,
    /// The function's own bounds checks, each with why it is gone once it is.
    checks: IndexMap<Location, Option<&'static str>>,
    /// For each check that the prover kept, whether it knew the index not to be negative.
    pub unproved: FxHashMap<Value, bool>,
    objects: objects::Objects,
    dead: dead::DeadCode,
}

impl Watcher {
    pub fn new(mut inquiry: Inquiry) -> Self {
        let report = Report { remarks: std::mem::take(&mut inquiry.remarks), stages: Vec::new() };
        let (refused, checks, unproved, objects, dead) = Default::default();
        Self { report, inquiry, refused, checks, unproved, objects, dead }
    }

    /// Takes note of what `pass` has changed.
    pub fn after(&mut self, pass: &str, func: &Func) {
        let mut tree = Dominators::default();
        tree.compute(func);
        let order = tree.order();
        self.dead.after(pass, func, order);
        self.objects.after(pass, func, order);
        let reason = match pass {
            "ranges" => "the ranges of the index and the length prove it",
            _ => "an earlier check or the constants prove it",
        };
        self.checks.values_mut().for_each(|gone| _ = gone.get_or_insert(reason));
        for (_, (location, callee)) in bounds_checks(func, order) {
            if callee.is_none() {
                self.checks.insert(location, None);
            }
        }
        if self.inquiry.wants_stages {
            let stage = func.stage(pass, order);
            if self.report.stages.last().is_none_or(|last| last.blocks != stage.blocks) {
                self.report.stages.push(stage);
            }
        }
    }

    /// Takes note that the blocks have new numbers, and that all can be reached.
    pub fn renumbered(&mut self, func: &Func) {
        self.dead.after("ordering", func, &Vec::from_iter(func.blocks.ids()));
    }

    /// Takes note of the checks that are left. Comes before the vectorizer, which adds none.
    pub fn checks_left(&mut self, func: &Func, graph: &mut Graph) {
        let (tree, loops) = graph.loops(func);
        let mut left = IndexMap::<Origin, (Value, u32)>::default();
        for (check, origin) in bounds_checks(func, tree.order()) {
            let depth = loops.depth(func.before(check).block);
            let deepest = left.entry(origin).or_insert((check, depth));
            if depth > deepest.1 {
                *deepest = (check, depth);
            }
        }
        for ((location, callee), (check, depth)) in left {
            let is_index = matches!(func.ops[check], Op::BoundsCheck(Bounds::Index, ..));
            let doubt = match (is_index, self.unproved.get(&check)) {
                (true, Some(true)) => "the index is below the length",
                (true, _) => "the index is from 0 up to the length",
                (false, _) => "the bounds are in order and within the operand",
            };
            let place = if depth > 0 { " in a loop" } else { "" };
            let message =
                format!("bounds check left{place}{}: nothing shows that {doubt}", within(callee));
            self.report.remarks.push(Remark::cost(location, Topic::Bounds, message));
        }
    }

    /// Takes note of the vectorizer's decision on the loop at `header`.
    pub fn vectorized(&mut self, func: &Func, header: Block, fate: Result<Plan, Refusal>) {
        let (location, callee) = func.own_location(func.blocks[header].pos);
        let subject = format!("loop{}", within(callee));
        self.report.remarks.push(match fate {
            Ok(plan) => {
                let (count, bits) = (plan.width, plan.lane.bits());
                let test = if plan.tests_overlap { ", if its slices do not overlap" } else { "" };
                let message = format!("{subject} vectorized: {count} lanes of {bits} bits{test}");
                Remark::gain(location, Topic::Loop, message)
            }
            Err(Refusal { why, culprit }) => {
                let message = format!("{subject} not vectorized: {why}");
                let remark = Remark::cost(location, Topic::Loop, message);
                let place = culprit.map(|value| func.own_location(func.positions[value]).0);
                match place.filter(|&place| place != location && place.line != 0) {
                    Some(place) => remark.with_step(place, "here"),
                    None => remark,
                }
            }
        });
    }

    pub fn finish(mut self) -> Report {
        for (&location, gone) in self.checks.iter().filter(|it| !self.dead.holds(*it.0)) {
            let message = gone.map(|reason| format!("bounds check removed: {reason}"));
            self.report.remarks.extend(message.map(|it| Remark::gain(location, Topic::Bounds, it)));
        }
        self.report.remarks.extend(self.objects.remarks(&self.dead));
        self.report.remarks.retain(|remark| !self.dead.holds(remark.location));
        self.report.remarks.extend(self.dead.remarks());
        self.report
    }
}

fn values<'a>(func: &'a Func, order: &'a [Block]) -> impl Iterator<Item = Value> + 'a {
    order.iter().flat_map(|&block| func.values(block))
}

fn bounds_checks<'a>(
    func: &'a Func,
    order: &'a [Block],
) -> impl Iterator<Item = (Value, Origin)> + 'a {
    let checks = values(func, order).filter(|&it| matches!(func.ops[it], Op::BoundsCheck(..)));
    checks.map(|check| (check, func.own_location(func.positions[check])))
}

fn own(func: &Func, pos: Pos) -> Location {
    func.own_location(pos).0
}

/// The words that say that something belongs to an inlined callee.
fn within(callee: Option<Sym>) -> String {
    callee.map(|callee| format!(" (in the inlined {callee})")).unwrap_or_default()
}
