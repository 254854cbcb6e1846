//! Natural loops and their nesting, in nearly linear time.

use gannet_base::{Arena, define_id};

use crate::{Block, Dominators, Func};

define_id! {
    /// A natural loop. An inner loop has a lower number than those around it.
    pub struct LoopId = "l";
}

/// A block, and the blocks that it dominates which lead back to it.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    /// The only way in.
    pub header: Block,
    /// The loop directly around it.
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// No loop is inside it.
    pub is_innermost: bool,
    /// A loop around it, or itself: a shortcut to the outermost one found so far.
    outer: LoopId,
}

/// The loops of a function. Keeps its memory from one function to the next.
#[derive(Clone, Debug, Default)]
pub struct Loops {
    /// Every loop, inner ones first.
    pub loops: Arena<LoopId, Loop>,
    /// Some cycle has two ways in, and so is not a loop here.
    pub irreducible: bool,
    innermost: Arena<Block, Option<LoopId>>,
    stack: Vec<Block>,
}

impl Loops {
    /// The loops of `func`.
    pub fn new(func: &Func, dominators: &Dominators) -> Self {
        let mut loops = Self::default();
        loops.compute(func, dominators);
        loops
    }

    /// Makes these the loops of `func`.
    pub fn compute(&mut self, func: &Func, dominators: &Dominators) {
        self.loops.as_mut_vec().clear();
        self.innermost.reset(func.blocks.len(), None);
        self.irreducible = false;
        for &header in dominators.order().iter().rev() {
            for edge in &func.blocks[header].preds {
                let from = edge.block;
                if dominators.is_reachable(from) && dominators.rank(from) >= dominators.rank(header)
                {
                    if dominators.dominates(header, from) {
                        self.stack.push(from);
                    } else {
                        self.irreducible = true;
                    }
                }
            }
            if !self.stack.is_empty() {
                self.gather(func, dominators, header);
            }
        }
        for id in self.loops.ids().rev() {
            let around = self.loops[id].parent.map_or(0, |parent| self.loops[parent].depth);
            self.loops[id].depth = around + 1;
        }
    }

    /// Makes a loop of all that leads to the blocks on the stack without passing `header`.
    fn gather(&mut self, func: &Func, dominators: &Dominators, header: Block) {
        let id = self.loops.next_id();
        self.loops.push(Loop { header, parent: None, depth: 0, is_innermost: true, outer: id });
        self.innermost[header] = Some(id);
        while let Some(mut block) = self.stack.pop() {
            match self.innermost[block].map(|inner| self.outermost(inner)) {
                None => self.innermost[block] = Some(id),
                Some(inner) if inner == id => continue,
                Some(inner) => {
                    (self.loops[inner].parent, self.loops[inner].outer) = (Some(id), id);
                    self.loops[id].is_innermost = false;
                    block = self.loops[inner].header;
                }
            }
            let preds = func.blocks[block].preds.iter().map(|edge| edge.block);
            self.stack.extend(preds.filter(|&pred| dominators.is_reachable(pred)));
        }
    }

    fn outermost(&mut self, mut id: LoopId) -> LoopId {
        while self.loops[id].outer != id {
            self.loops[id].outer = self.loops[self.loops[id].outer].outer;
            id = self.loops[id].outer;
        }
        id
    }

    /// Whether the function has no cycle at all.
    #[inline]
    pub fn is_acyclic(&self) -> bool {
        self.loops.is_empty() && !self.irreducible
    }

    /// The innermost loop that holds `block`.
    #[inline]
    pub fn loop_of(&self, block: Block) -> Option<LoopId> {
        self.innermost[block]
    }

    /// Records that the block most recently added to the function is directly inside `id`.
    pub fn push_block(&mut self, id: Option<LoopId>) {
        self.innermost.push(id);
    }

    /// The loop that `block` is the header of.
    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<LoopId> {
        self.innermost[block].filter(|&id| self.loops[id].header == block)
    }

    /// The number of loops that hold `block`.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost[block].map_or(0, |id| self.loops[id].depth)
    }

    /// Whether `block` is in the loop `id` or in one inside it.
    #[inline]
    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        let mut around = self.innermost[block];
        while let Some(inner) = around.filter(|&inner| inner < id) {
            around = self.loops[inner].parent;
        }
        around == Some(id)
    }
}
