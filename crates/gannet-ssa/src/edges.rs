//! Edits to the graph of blocks. An edge knows its index at both ends, so an edit takes time only
//! for the phis that it keeps in step.

use gannet_base::Arena;

use crate::{Block, BlockData, Edge, Func, List, Op, Pos, Terminator, Value};

impl Func {
    /// A new empty block.
    #[inline]
    pub fn new_block(&mut self, pos: Pos) -> Block {
        self.blocks.push(BlockData { pos, ..BlockData::default() })
    }

    /// Adds a last successor to `from` and a last predecessor to `to`. Phis are the caller's job.
    #[inline]
    pub fn add_edge(&mut self, from: Block, to: Block) {
        let succ_index = self.blocks[from].succs.len() as u32;
        let pred_index = self.blocks[to].preds.len() as u32;
        self.blocks[from].succs.push(Edge { block: to, index: pred_index });
        self.blocks[to].preds.push(Edge { block: from, index: succ_index });
    }

    /// Ends `block`, which has no successors yet. Phis are the caller's job.
    pub fn terminate(&mut self, block: Block, terminator: Terminator, successors: &[Block]) {
        self.blocks[block].terminator = terminator;
        successors.iter().for_each(|&successor| self.add_edge(block, successor));
    }

    /// Gives `phi` one more value, for a new last predecessor.
    pub fn push_phi_operand(&mut self, phi: Value, value: Value) {
        let Op::Phi(List { mut start, len }) = self.ops[phi] else { panic!("{phi} is not a phi") };
        let end = (start + len) as usize;
        // Room left by an earlier move is marked with the next free slot's own position.
        let spare = |index: usize| Value::new(u32::MAX as usize - 1 - index);
        if self.pool.get(end) != Some(&spare(end)) {
            let moved = self.pool.len();
            self.pool.extend_from_within(start as usize..end);
            self.pool.extend((moved + len as usize..=moved + 2 * len as usize).map(spare));
            start = moved as u32;
        }
        self.pool[(start + len) as usize] = value;
        self.ops[phi] = Op::Phi(List { start, len: len + 1 });
    }

    /// Removes a predecessor and its phi values; the last one takes its index. The caller reuses or
    /// drops the other end of the edge.
    pub fn remove_predecessor(&mut self, block: Block, index: u32) {
        let preds = &mut self.blocks[block].preds;
        preds.swap_remove(index as usize);
        if let Some(&moved) = preds.get(index as usize) {
            self.blocks[moved.block].succs[moved.index as usize].index = index;
        }
        let mut next = self.first(block);
        while let Some(phi) = next
            && let Op::Phi(list) = &mut self.ops[phi]
        {
            list.len -= 1;
            self.pool.swap((list.start + index) as usize, (list.start + list.len) as usize);
            next = self.next(phi);
        }
    }

    /// Makes `block` jump to the successor with this index, and removes its other edges.
    pub fn keep_successor(&mut self, block: Block, keep: usize) {
        for index in (0..self.blocks[block].succs.len()).filter(|&index| index != keep) {
            let edge = self.blocks[block].succs[index];
            self.remove_predecessor(edge.block, edge.index);
        }
        let data = &mut self.blocks[block];
        let kept = data.succs[keep];
        data.terminator = Terminator::Jump;
        data.succs.clear();
        data.succs.push(kept);
        self.blocks[kept.block].preds[kept.index as usize].index = 0;
    }

    /// Makes the end of `block` `Unreachable`, and removes its edges.
    pub fn remove_successors(&mut self, block: Block) {
        while let Some(&edge) = self.blocks[block].succs.last() {
            self.remove_predecessor(edge.block, edge.index);
            self.blocks[block].succs.pop();
        }
        self.blocks[block].terminator = Terminator::Unreachable;
    }

    /// Sends a successor edge to `to` instead, as its last predecessor. The caller adds a value to
    /// each phi of `to`.
    pub fn redirect_edge(&mut self, from: Block, index: usize, to: Block) {
        let old = self.blocks[from].succs[index];
        self.remove_predecessor(old.block, old.index);
        let pred_index = self.blocks[to].preds.len() as u32;
        self.blocks[from].succs[index] = Edge { block: to, index: pred_index };
        self.blocks[to].preds.push(Edge { block: from, index: index as u32 });
    }

    /// Exchanges the two successors of `block`.
    pub fn swap_successors(&mut self, block: Block) {
        self.blocks[block].succs.swap(0, 1);
        for index in 0..2 {
            let edge = self.blocks[block].succs[index];
            self.blocks[edge.block].preds[edge.index as usize].index = index as u32;
        }
    }

    /// Puts a new empty block on a successor edge. Indexes at both ends stay as they are.
    pub fn split_edge(&mut self, from: Block, index: usize) -> Block {
        let to = self.blocks[from].succs[index];
        let middle = self.new_block(self.blocks[from].pos);
        self.blocks[middle].cold = self.blocks[from].cold || self.blocks[to.block].cold;
        self.blocks[middle].terminator = Terminator::Jump;
        self.blocks[middle].preds.push(Edge { block: from, index: index as u32 });
        self.blocks[middle].succs.push(to);
        self.blocks[from].succs[index] = Edge { block: middle, index: 0 };
        self.blocks[to.block].preds[to.index as usize] = Edge { block: middle, index: 0 };
        middle
    }

    /// Splits each edge from a block with several successors to one with several predecessors,
    /// except the second edge of a `Recover`, which control never follows.
    pub fn split_critical_edges(&mut self) {
        for block in self.blocks.ids() {
            let count = match self.blocks[block].terminator {
                Terminator::Branch(_) | Terminator::Switch(..) => self.blocks[block].succs.len(),
                Terminator::Recover => 1,
                _ => 0,
            };
            for index in 0..count {
                if self.blocks[self.successor(block, index)].preds.len() > 1 {
                    self.split_edge(block, index);
                }
            }
        }
    }

    /// Gives the end and the edges of `from` to `to`, which has none. `from` is left `Unreachable`.
    pub fn move_terminator(&mut self, from: Block, to: Block) {
        let succs = std::mem::take(&mut self.blocks[from].succs);
        for edge in &succs {
            self.blocks[edge.block].preds[edge.index as usize].block = to;
        }
        self.blocks[to].succs = succs;
        self.blocks[to].terminator = std::mem::take(&mut self.blocks[from].terminator);
        self.blocks[to].pos = self.blocks[from].pos;
    }

    /// Moves `first` and what follows it in `block`, with the block's end, to a new block. `block`
    /// is left `Unreachable`. Takes time for each instruction moved.
    pub fn split_block(&mut self, block: Block, first: Option<Value>) -> Block {
        let rest = self.new_block(self.blocks[block].pos);
        self.blocks[rest].cold = self.blocks[block].cold;
        self.move_terminator(block, rest);
        self.move_instructions(first, rest);
        rest
    }

    /// Moves `first` and the instructions after it to the end of `to`.
    pub fn move_instructions(&mut self, first: Option<Value>, to: Block) {
        let mut next = first;
        while let Some(value) = next {
            next = self.next(value);
            self.move_to(value, to, None);
        }
    }

    /// Keeps only the blocks of `order`, renumbered in that order. It starts with the entry and
    /// includes every successor of its blocks.
    pub fn retain_blocks(&mut self, order: &[Block]) {
        if order.iter().copied().eq(self.blocks.ids()) {
            return;
        }
        let mut renamed = Arena::<Block, Option<Block>>::filled(self.blocks.len(), None);
        for (index, &block) in order.iter().enumerate() {
            renamed[block] = Some(Block::new(index));
        }
        for block in self.blocks.ids().filter(|&block| renamed[block].is_none()) {
            self.remove_successors(block);
        }
        for link in self.links.as_mut_vec() {
            link.block = link.block.and_then(|block| *renamed.get(block)?);
        }
        let kept = order.iter().map(|&block| {
            let mut data = std::mem::take(&mut self.blocks[block]);
            for edge in data.preds.iter_mut().chain(&mut data.succs) {
                edge.block = renamed[edge.block].expect("edges stay among the kept blocks");
            }
            data
        });
        self.blocks = kept.collect();
    }
}
