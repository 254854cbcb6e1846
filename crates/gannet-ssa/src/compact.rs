//! A dense copy of a function, for keeping, exporting and comparing.

use gannet_base::Arena;

use crate::{Alloc, AllocId, BlockData, Func, Op, Terminator, Value};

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
        let linked = || self.blocks.ids().flat_map(|block| self.values(block));
        let (mut renamed, mut count) = (Arena::filled(self.ops.len(), Value::new(0)), 0);
        for constants in [false, true] {
            for value in linked().filter(|&value| self.ops[value].is_constant() == constants) {
                renamed[value] = Value::new(count);
                count += 1;
            }
        }
        let mut copy = self.without_code();
        copy.reserve(count);
        (0..count).for_each(|_| _ = copy.create(Op::Const(0), crate::Ty::Void, self.pos));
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

    fn without_code(&self) -> Self {
        Self {
            captures: self.captures.clone(),
            blocks: Vec::with_capacity(self.blocks.len()).into(),
            ops: Arena::default(),
            types: Arena::default(),
            positions: Arena::default(),
            links: Arena::default(),
            pool: Vec::new(),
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
