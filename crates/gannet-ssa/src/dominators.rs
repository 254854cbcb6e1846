//! Reverse postorder and the dominator tree.
//!
//! Uses the semi-NCA algorithm, without recursion, in nearly linear time. A [`Dominators`] keeps its
//! memory from one function to the next.

use gannet_base::Arena;

use crate::{Block, Func};

const UNREACHED: u32 = u32::MAX;

/// The order and dominators of the blocks that the entry reaches.
#[derive(Clone, Debug, Default)]
pub struct Dominators {
    order: Vec<Block>,
    tree_order: Vec<Block>,
    nodes: Arena<Block, Node>,
    visits: Vec<Visit>,
    stack: Vec<(u32, u32)>,
}

#[derive(Clone, Copy, Debug)]
struct Node {
    /// The index in `visits`.
    visit: u32,
    /// The index in `order`.
    rank: u32,
    parent: Option<Block>,
    depth: u32,
    /// The block's subtree is `tree_order[start..start + size]`.
    start: u32,
    size: u32,
    /// Where the next child's subtree starts.
    free: u32,
}

/// A block in the order that the search found it. The numbers index `visits`.
#[derive(Clone, Copy, Debug)]
struct Visit {
    block: Block,
    dominator: u32,
    ancestor: u32,
    semi: u32,
    least: u32,
}

impl Dominators {
    /// The dominators of `func`.
    pub fn new(func: &Func) -> Self {
        let mut dominators = Self::default();
        dominators.compute(func);
        dominators
    }

    /// Makes these the dominators of `func`.
    pub fn compute(&mut self, func: &Func) {
        self.compute_order(func);
        self.compute_tree(func);
    }

    /// Does the rest of [`compute`](Self::compute), once, after `compute_order`.
    pub fn compute_tree(&mut self, func: &Func) {
        self.find_dominators(func);
        self.number_tree();
    }

    /// Computes only what [`order`](Self::order), [`rank`](Self::rank) and
    /// [`is_reachable`](Self::is_reachable) need.
    pub fn compute_order(&mut self, func: &Func) {
        let rank = UNREACHED;
        let blank = Node { visit: rank, rank, parent: None, depth: 0, start: 0, size: 0, free: 0 };
        self.nodes.reset(func.blocks.len(), blank);
        self.visits.clear();
        self.order.clear();
        self.enter(func, Func::ENTRY, 0);
        while let Some((visit, remaining)) = self.stack.last_mut() {
            let visit = *visit;
            let block = self.visits[visit as usize].block;
            if *remaining == 0 {
                self.order.push(block);
                self.stack.pop();
                continue;
            }
            *remaining -= 1;
            let successor = func.successor(block, *remaining as usize);
            if self.nodes[successor].visit == UNREACHED {
                self.enter(func, successor, visit);
            }
        }
        self.order.reverse();
        for (rank, &block) in self.order.iter().enumerate() {
            self.nodes[block].rank = rank as u32;
        }
    }

    fn enter(&mut self, func: &Func, block: Block, from: u32) {
        let visit = self.visits.len() as u32;
        self.nodes[block].visit = visit;
        self.visits.push(Visit {
            block,
            dominator: from,
            ancestor: from,
            semi: visit,
            least: visit,
        });
        self.stack.push((visit, func.blocks[block].succs.len() as u32));
    }

    fn find_dominators(&mut self, func: &Func) {
        for index in (1..self.visits.len()).rev() {
            let mut semi = self.visits[index].dominator;
            for edge in &func.blocks[self.visits[index].block].preds {
                let from = self.nodes[edge.block].visit;
                if from != UNREACHED {
                    semi = semi.min(self.least_semi(from, index as u32));
                }
            }
            self.visits[index].semi = semi;
            self.visits[index].least = semi;
        }
        for index in 1..self.visits.len() {
            let Visit { block, mut dominator, semi, .. } = self.visits[index];
            while dominator > semi {
                dominator = self.visits[dominator as usize].dominator;
            }
            self.visits[index].dominator = dominator;
            self.nodes[block].parent = Some(self.visits[dominator as usize].block);
        }
    }

    /// The least semidominator of `from` and its ancestors that were found after `limit`.
    fn least_semi(&mut self, from: u32, limit: u32) -> u32 {
        if from <= limit {
            return from;
        }
        let mut top = from;
        while self.visits[top as usize].ancestor > limit {
            self.stack.push((top, 0));
            top = self.visits[top as usize].ancestor;
        }
        let Visit { ancestor, mut least, .. } = self.visits[top as usize];
        while let Some((below, _)) = self.stack.pop() {
            let below = &mut self.visits[below as usize];
            least = least.min(below.least);
            (below.least, below.ancestor) = (least, ancestor);
        }
        least
    }

    fn number_tree(&mut self) {
        for &block in self.order.iter().rev() {
            self.nodes[block].size += 1;
            if let Some(parent) = self.nodes[block].parent {
                self.nodes[parent].size += self.nodes[block].size;
            }
        }
        self.tree_order.clear();
        self.tree_order.resize(self.order.len(), Func::ENTRY);
        for &block in &self.order {
            let mut node = self.nodes[block];
            if let Some(parent) = node.parent {
                let parent = &mut self.nodes[parent];
                (node.start, node.depth) = (parent.free, parent.depth + 1);
                parent.free += node.size;
            }
            node.free = node.start + 1;
            self.nodes[block] = node;
            self.tree_order[node.start as usize] = block;
        }
    }

    /// The reachable blocks in reverse postorder. A first successor tends to come first.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The index of `block` in [`order`](Self::order).
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.nodes[block].rank
    }

    /// Whether the entry reaches `block`.
    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.nodes[block].rank != UNREACHED
    }

    /// The reachable blocks in preorder of the dominator tree. Like reverse postorder, it has each
    /// block after all its predecessors except those that close a cycle.
    #[inline]
    pub fn tree_order(&self) -> &[Block] {
        &self.tree_order
    }

    /// The part of [`tree_order`](Self::tree_order) that `block` dominates.
    #[inline]
    pub fn subtree(&self, block: Block) -> std::ops::Range<u32> {
        let node = &self.nodes[block];
        node.start..node.start + node.size
    }

    /// The immediate dominator of `block`.
    #[inline]
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent
    }

    /// The number of blocks above `block` in the tree.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.nodes[block].depth
    }

    /// The blocks whose immediate dominator is `block`, in reverse postorder.
    pub fn children(&self, block: Block) -> impl Iterator<Item = Block> {
        let end = self.subtree(block).end;
        let at = move |index: u32| (index < end).then(|| self.tree_order[index as usize]);
        std::iter::successors(at(self.nodes[block].start + 1), move |&child| {
            at(self.subtree(child).end)
        })
    }

    /// Whether every path to the reachable block `below` passes `above`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let above = &self.nodes[above];
        self.nodes[below].start.wrapping_sub(above.start) < above.size
    }

    /// The lowest block that dominates both. Takes time for each block climbed from the first.
    pub fn common(&self, mut first: Block, second: Block) -> Block {
        while !self.dominates(first, second) {
            first = self.parent(first).expect("the entry dominates every reachable block");
        }
        first
    }
}
