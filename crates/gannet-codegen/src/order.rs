//! Puts the blocks in the order that every later pass walks them in.
//!
//! Hot blocks come first, each after its hot predecessors and with every loop in one piece. Cold
//! blocks follow. The register allocator therefore settles the hot paths on their own terms, and
//! the cold ones pay for the difference. A block still comes after those that dominate it.
//!
//! Also splits critical edges and guesses how often each block runs. Takes linear time.

use gannet_base::Arena;
use gannet_ssa::{Block, Dominators, Func, LoopId, Loops, Terminator};

use crate::early_returns::return_early;
use crate::likelihood::{ODDS, put_likely_ways_first, unlikely_way};

/// How many times a loop is taken to run.
const TRIPS: f32 = 8.0;
/// The chance that a branch goes to a cold block.
const RARELY: f32 = 1.0 / 128.0;

/// The hot blocks of a loop.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    /// The index of its header.
    pub start: u32,
    /// The index after its last block.
    pub end: u32,
    /// The loop around it.
    pub parent: Option<LoopId>,
    pub is_innermost: bool,
}

/// What is known about the ordered blocks.
#[derive(Default)]
pub struct Order {
    /// How often each block runs for each call of the function.
    pub frequency: Arena<Block, f32>,
    /// The innermost loop of each hot block.
    pub loop_of: Arena<Block, Option<LoopId>>,
    /// The loops, inner ones first. One with no hot block is empty.
    pub spans: Arena<LoopId, Span>,
    dominators: Dominators,
    loops: Loops,
    has_cycle: bool,
    sequence: Vec<Block>,
    estimates: Arena<Block, f32>,
}

impl Order {
    /// Renumbers the blocks of `func`, and marks all the cold ones.
    pub fn arrange(&mut self, func: &mut Func) {
        self.tidy(func);
        self.mark_cold(func);
        self.estimate_frequencies(func);
        self.sequence_blocks(func);
        self.frequency.as_mut_vec().clear();
        self.loop_of.as_mut_vec().clear();
        for &block in &self.sequence {
            self.frequency.push(self.estimates[block]);
            self.loop_of.push(self.innermost(block).filter(|_| !func.blocks[block].cold));
        }
        if !self.sequence.iter().copied().eq(func.blocks.ids()) {
            func.retain_blocks(&self.sequence);
        }
    }

    /// The loop that `block` is the hot header of.
    pub fn headed_by(&self, block: Block) -> Option<LoopId> {
        self.loop_of[block].filter(|&id| self.spans[id].start as usize == block.index())
    }

    fn innermost(&self, block: Block) -> Option<LoopId> {
        if self.has_cycle { self.loops.loop_of(block) } else { None }
    }

    fn is_forward(&self, from: Block, to: Block) -> bool {
        self.dominators.rank(from) < self.dominators.rank(to)
    }

    /// Leaves no unreachable block, no critical edge and no phi of one value, and finds the loops.
    fn tidy(&mut self, func: &mut Func) {
        for data in func.blocks.as_mut_vec().iter_mut().filter(|data| data.succs.len() == 1) {
            data.terminator = Terminator::Jump;
        }
        // Without optimization, the code keeps the order of the source.
        if !func.description.keeps_variables {
            put_likely_ways_first(func);
        }
        func.split_critical_edges();
        if !func.description.keeps_variables {
            return_early(func);
        }
        self.dominators.compute_order(func);
        if self.dominators.order().len() < func.blocks.len() {
            func.retain_blocks(self.dominators.order());
            self.dominators.compute_order(func);
        }
        let mut has_copies = false;
        self.has_cycle = false;
        for block in func.blocks.ids() {
            let preds = &func.blocks[block].preds;
            self.has_cycle |= preds.iter().any(|edge| !self.is_forward(edge.block, block));
            while func.blocks[block].preds.len() == 1 {
                let Some((phi, values)) = func.phis(block).next() else { break };
                func.replace(phi, func.list(values)[0]);
                has_copies = true;
            }
        }
        if has_copies {
            func.remove_copies();
        }
        if self.has_cycle {
            self.dominators.compute(func);
            self.loops.compute(func, &self.dominators);
        }
    }

    /// A block is cold if it leads only to cold blocks, or only cold blocks lead to it.
    fn mark_cold(&self, func: &mut Func) {
        let order = &self.dominators.order()[1..];
        func.blocks[Func::ENTRY].cold = false;
        for &block in order.iter().rev() {
            let data = &func.blocks[block];
            let returns = matches!(data.terminator, Terminator::Return(_));
            if !returns && data.succs.iter().all(|edge| func.blocks[edge.block].cold) {
                func.blocks[block].cold = true;
            }
        }
        for &block in order {
            let mut preds = func.blocks[block].preds.iter().map(|edge| edge.block);
            if preds.all(|pred| func.blocks[pred].cold || !self.is_forward(pred, block)) {
                func.blocks[block].cold = true;
            }
        }
    }

    fn estimate_frequencies(&mut self, func: &Func) {
        self.estimates.reset(func.blocks.len(), 0.0);
        self.estimates[Func::ENTRY] = 1.0;
        for &block in self.dominators.order() {
            let inside = self.innermost(block);
            let is_header = inside.is_some_and(|id| self.loops.loops[id].header == block);
            let frequency = self.estimates[block] * if is_header { TRIPS } else { 1.0 };
            self.estimates[block] = frequency.clamp(1e-20, 1e20);
            let data = &func.blocks[block];
            let unlikely = unlikely_way(func, block).map(|index| func.successor(block, index));
            let weight = |to: Block| match inside {
                _ if func.blocks[to].cold && !data.cold => RARELY,
                Some(id) if !self.loops.contains(id, to) => 1.0 / (TRIPS - 1.0),
                _ if unlikely == Some(to) => ODDS,
                _ => 1.0,
            };
            let total: f32 = data.succs.iter().map(|edge| weight(edge.block)).sum();
            for edge in &data.succs {
                if self.is_forward(block, edge.block) {
                    self.estimates[edge.block] +=
                        self.estimates[block] * weight(edge.block) / total;
                }
            }
        }
    }

    fn sequence_blocks(&mut self, func: &Func) {
        let order = self.dominators.order();
        let hot = order.iter().copied().filter(|&block| !func.blocks[block].cold);
        self.spans.as_mut_vec().clear();
        self.sequence.clear();
        self.sequence.extend(hot.clone());
        if self.has_cycle {
            // First `start` counts a loop's hot blocks. From its header on, `end` is the next place.
            for (_, &gannet_ssa::Loop { parent, is_innermost, .. }) in self.loops.loops.iter() {
                self.spans.push(Span { start: 0, end: 0, parent, is_innermost });
            }
            for id in hot.clone().filter_map(|block| self.loops.loop_of(block)) {
                self.spans[id].start += 1;
            }
            for id in self.spans.ids() {
                if let Some(parent) = self.spans[id].parent {
                    self.spans[parent].start += self.spans[id].start;
                }
            }
            let mut outside = 0;
            let mut take = |spans: &mut Arena<LoopId, Span>, id: Option<LoopId>, count| {
                let next = id.map_or(&mut outside, |id| &mut spans[id].end);
                std::mem::replace(next, *next + count)
            };
            for block in hot {
                if let Some(id) = self.loops.headed_by(block) {
                    let Span { start: size, parent, .. } = self.spans[id];
                    let start = take(&mut self.spans, parent, size);
                    (self.spans[id].start, self.spans[id].end) = (start, start);
                }
                self.sequence[take(&mut self.spans, self.loops.loop_of(block), 1) as usize] = block;
            }
        }
        self.sequence.extend(order.iter().filter(|&&block| func.blocks[block].cold));
    }
}
