//! A dense copy of a function, for keeping, exporting and comparing.

use gannet_base::Arena;

use crate::{Alloc, AllocId, BlockData, Func, Op, Terminator, Ty, Value};

impl Op {
    /// The allocation site of an `Alloc`, `Box` or `Closure`.
    #[inline]
    pub fn alloc(mut self) -> Option<AllocId> {
        self.alloc_mut().copied()
    }

    /// The allocation site of an `Alloc`, `Box` or `Closure`, for replacing.
    #[inline]
    pub fn alloc_mut(&mut self) -> Option<&mut AllocId> {
        match self {
            Self::Alloc(alloc) | Self::Box(alloc, _) | Self::Closure(alloc, _) => Some(alloc),
            _ => None,
        }
    }
}

impl Func {
    /// A copy without removed instructions and unused allocation sites. Values are numbered in the
    /// order of the blocks, with constants last.
    pub fn compacted(&self) -> Self {
        let (mut renamed, mut count) = (Arena::filled(self.ops.len(), Value::new(0)), 0);
        let mut number = |value| {
            renamed[value] = Value::new(count);
            count += 1;
        };
        let mut constants = Vec::with_capacity(self.constants.len());
        for value in self.blocks.ids().flat_map(|block| self.values(block)) {
            if self.ops[value].is_constant() { constants.push(value) } else { number(value) }
        }
        constants.into_iter().for_each(number);
        let mut copy = self.without_code(count);
        let rename = |value| renamed[self.resolve(value)];
        for (block, data) in self.blocks.iter() {
            copy.blocks.push(BlockData { first: None, last: None, ..data.clone() });
            for value in self.values(block) {
                let (new, mut op) = (renamed[value], self.ops[value]);
                if let Some(list) = op.list_mut() {
                    *list = copy.new_list(self.list(*list));
                }
                if let Some(alloc) = op.alloc_mut() {
                    *alloc = copy.allocs.push(self.allocs[*alloc]);
                }
                (copy.ops[new], copy.types[new]) = (op, self.types[value]);
                copy.positions[new] = self.positions[value];
                copy.map_operands(new, rename);
                copy.link(new, block, None);
            }
            if let Terminator::Return(list) = data.terminator {
                copy.blocks[block].terminator = Terminator::Return(copy.new_list(self.list(list)));
            }
            copy.map_terminator_operands(block, rename);
        }
        copy
    }

    /// A copy with `count` blank instructions, and no blocks.
    fn without_code(&self, count: usize) -> Self {
        Self {
            captures: self.captures.clone(),
            blocks: Vec::with_capacity(self.blocks.len()).into(),
            ops: Arena::filled(count, Op::Const(0)),
            types: Arena::filled(count, Ty::Void),
            positions: Arena::filled(count, self.pos),
            links: Arena::filled(count, Default::default()),
            pool: Vec::with_capacity(self.pool.len().min(count)),
            constants: Default::default(),
            allocs: Arena::<AllocId, Alloc>::default(),
            slots: self.slots.clone(),
            tables: self.tables.clone(),
            sources: self.sources.clone(),
            frames: self.frames.clone(),
            marks: self.marks.clone(),
            description: Default::default(),
            inquiry: None,
            ..*self
        }
    }
}
