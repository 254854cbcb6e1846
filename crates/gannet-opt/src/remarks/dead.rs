//! Finds the source that can never run.
//!
//! Passes copy, merge and fold instructions, so one that disappears proves nothing. A position is
//! dead only if every instruction that ever had it was in a block when that became unreachable.

use gannet_base::{IndexMap, Location, Remark, Topic};
use gannet_ssa::{Block, Func, Op, Terminator, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::own;

#[derive(Clone, Copy, Default)]
struct Fate {
    /// How many instructions that can be reached have the position.
    count: u32,
    /// One of them went for another reason than being unreachable.
    may_run: bool,
    reason: Option<&'static str>,
}

/// A position, and whether it is that of a jump. A jump after a statement has that statement's position,
/// even where other paths have joined, so it speaks only for a position that has nothing else.
type Key = (Location, bool);

#[derive(Default)]
pub struct DeadCode {
    positions: IndexMap<Key, Fate>,
    /// The blocks that could be reached before the pass.
    reached: Vec<Block>,
    /// Those among them whose branch tested something loaded from memory.
    testing_memory: FxHashSet<Block>,
    has_propagated: bool,
}

impl DeadCode {
    pub fn after(&mut self, pass: &str, func: &Func, order: &[Block]) {
        let mut counts = FxHashMap::<Key, [u32; 2]>::default();
        for location in order.iter().flat_map(|&block| positions(func, block)) {
            self.positions.entry(location).or_default();
            counts.entry(location).or_default()[0] += 1;
        }
        let reached: FxHashSet<Block> = order.iter().copied().collect();
        let reason = self.reason(pass, func, &reached);
        // Threading cuts off blocks that only chose a way, and whose source does run.
        let is_exact = matches!(pass, "simplify" | "ranges");
        for &block in self.reached.iter().filter(|it| reason.is_some() && !reached.contains(it)) {
            if is_exact || has_effect(func, block) {
                positions(func, block).for_each(|it| counts.entry(it).or_default()[1] += 1);
            }
        }
        for (location, fate) in &mut self.positions {
            let [live, cut_off] = counts.get(location).copied().unwrap_or_default();
            fate.may_run |= live + cut_off < fate.count;
            fate.count = live;
            fate.reason = if cut_off > 0 { reason } else { fate.reason };
        }
        self.has_propagated = pass == "propagate";
        self.reached = order.to_vec();
        let tests_memory = |block: &&Block| match func.blocks[**block].terminator {
            Terminator::Branch(test) => reads_memory(func, test, 3),
            _ => false,
        };
        self.testing_memory = order.iter().filter(tests_memory).copied().collect();
    }

    /// Why `pass` cuts off code, if it is one that decides branches.
    fn reason(&self, pass: &str, func: &Func, reached: &FxHashSet<Block>) -> Option<&'static str> {
        let is_decided = |block: &Block| {
            reached.contains(block) && func.blocks[*block].terminator == Terminator::Jump
        };
        Some(match pass {
            "simplify" if self.has_propagated => {
                "a variable in the condition keeps one value all around the loop"
            }
            "simplify" if self.testing_memory.iter().any(is_decided) => {
                "constants, earlier tests and memory that nothing has written since decide the condition"
            }
            "simplify" => "constants and earlier tests decide the condition",
            "ranges" => "the ranges of the values decide the condition",
            "thread" | "paths" => "the conditions on every path to it contradict each other",
            _ => return None,
        })
    }

    /// Why the code at `location` can never run, if it cannot.
    fn reason_at(&self, location: Location) -> Option<&'static str> {
        let fate = [false, true].into_iter().find_map(|it| self.positions.get(&(location, it)))?;
        fate.reason.filter(|_| fate.count == 0 && !fate.may_run)
    }

    pub fn holds(&self, location: Location) -> bool {
        self.reason_at(location).is_some()
    }

    /// One remark for each stretch of dead positions.
    pub fn remarks(&self) -> Vec<Remark> {
        let mut all: Vec<_> =
            self.positions.keys().map(|key| key.0).filter(|it| it.column != 0).collect();
        all.sort_by_key(|location| (location.file.as_str(), location.line, location.column));
        let stretches = all.chunk_by(|first, second| self.holds(*first) == self.holds(*second));
        stretches
            .filter_map(|stretch| {
                let (first, last) = (stretch[0], stretch.last()?.line);
                let extent =
                    if last > first.line { format!(", to line {last},") } else { String::new() };
                let message =
                    format!("this code{extent} can never run: {}", self.reason_at(first)?);
                Some(Remark::gain(first, Topic::Branch, message))
            })
            .collect()
    }
}

fn positions(func: &Func, block: Block) -> impl Iterator<Item = Key> {
    let is_source = |op: Op| !op.is_constant() && !matches!(op, Op::Phi(_));
    let values = func.values(block).filter(move |&value| is_source(func.ops[value]));
    let data = &func.blocks[block];
    let goes_on = matches!(data.terminator, Terminator::Jump | Terminator::Unreachable);
    values
        .map(|value| (own(func, func.positions[value]), false))
        .chain([(own(func, data.pos), goes_on)])
}

fn has_effect(func: &Func, block: Block) -> bool {
    func.values(block).any(|value| func.ops[value].has_effect())
}

fn reads_memory(func: &Func, value: Value, depth: u32) -> bool {
    match func.ops[func.resolve(value)] {
        Op::Load { .. } => true,
        Op::Compare(_, x, y) | Op::Binary(_, x, y) if depth > 0 => {
            reads_memory(func, x, depth - 1) || reads_memory(func, y, depth - 1)
        }
        Op::Unary(_, x) if depth > 0 => reads_memory(func, x, depth - 1),
        _ => false,
    }
}
