//! Adding, moving and removing instructions, each in constant time.

use crate::func::Link;
use crate::{Block, Func, Op, Pos, Ty, Value};

/// A place for new instructions, and the position that they get.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    /// The block.
    pub block: Block,
    /// The instruction that they go before, or none for the end of the block.
    pub before: Option<Value>,
    /// Their position.
    pub pos: Pos,
}

impl Func {
    /// A new instruction that is in no block yet.
    #[inline]
    pub fn create(&mut self, op: Op, ty: Ty, pos: Pos) -> Value {
        self.types.push(ty);
        self.positions.push(pos);
        self.links.push(Link::default());
        self.ops.push(op)
    }

    /// Makes room for `count` more instructions.
    pub fn reserve(&mut self, count: usize) {
        self.ops.as_mut_vec().reserve(count);
        self.types.as_mut_vec().reserve(count);
        self.positions.as_mut_vec().reserve(count);
        self.links.as_mut_vec().reserve(count);
    }

    /// Puts `value`, which is in no block, into `block` ahead of `before`, or at the end.
    #[inline]
    pub fn link(&mut self, value: Value, block: Block, before: Option<Value>) {
        let previous = match before {
            Some(next) => self.links[next].previous.replace(value),
            None => self.blocks[block].last.replace(value),
        };
        self.links[value] = Link { block: Some(block), previous, next: before };
        match previous {
            Some(previous) => self.links[previous].next = Some(value),
            None => self.blocks[block].first = Some(value),
        }
    }

    /// Takes `value` out of its block, if it is in one. Its `next` and `previous` still answer.
    #[inline]
    pub fn remove(&mut self, value: Value) {
        let Link { block: Some(block), previous, next } = self.links[value] else { return };
        self.links[value].block = None;
        match previous {
            Some(previous) => self.links[previous].next = next,
            None => self.blocks[block].first = next,
        }
        match next {
            Some(next) => self.links[next].previous = previous,
            None => self.blocks[block].last = previous,
        }
    }

    /// Moves `value` into `block`, ahead of `before` or at the end.
    #[inline]
    pub fn move_to(&mut self, value: Value, block: Block, before: Option<Value>) {
        self.remove(value);
        self.link(value, block, before);
    }

    /// Removes `value` and makes it a `Copy` of `with`. Its users are not rewritten yet.
    #[inline]
    pub fn replace(&mut self, value: Value, with: Value) {
        self.remove(value);
        self.ops[value] = Op::Copy(with);
    }

    /// Adds an instruction at the end of `block`.
    #[inline]
    pub fn append(&mut self, block: Block, op: Op, ty: Ty, pos: Pos) -> Value {
        self.insert(Cursor { block, before: None, pos }, op, ty)
    }

    /// Adds an instruction at the very start of `block`, as for a phi.
    #[inline]
    pub fn prepend(&mut self, block: Block, op: Op, ty: Ty, pos: Pos) -> Value {
        self.insert(Cursor { block, before: self.first(block), pos }, op, ty)
    }

    /// Adds an instruction at `at`, as it is.
    #[inline]
    pub fn insert(&mut self, at: Cursor, op: Op, ty: Ty) -> Value {
        let value = self.create(op, ty, at.pos);
        self.link(value, at.block, at.before);
        value
    }

    /// The place just before `value`, which is in a block, with its position.
    #[inline]
    pub fn before(&self, value: Value) -> Cursor {
        let block = self.block_of(value).expect("the instruction is in a block");
        Cursor { block, before: Some(value), pos: self.positions[value] }
    }

    /// The place just after `value`, which is in a block, with its position.
    #[inline]
    pub fn after(&self, value: Value) -> Cursor {
        Cursor { before: self.next(value), ..self.before(value) }
    }

    /// The end of `block`, with the position of its terminator.
    #[inline]
    pub fn end_of(&self, block: Block) -> Cursor {
        Cursor { block, before: None, pos: self.blocks[block].pos }
    }

    /// The place after the phis of `block`, with the position of what follows.
    pub fn after_phis(&self, block: Block) -> Cursor {
        let first = self.values(block).find(|&value| !matches!(self.ops[value], Op::Phi(_)));
        first.map_or_else(|| self.end_of(block), |first| self.before(first))
    }

    /// The constant `bits` of type `ty`. Bits beyond the type's width are ignored.
    #[inline]
    pub fn constant(&mut self, ty: Ty, bits: i64) -> Value {
        self.intern(Op::Const(ty.wrap(bits)), ty)
    }

    /// The one instruction for the [constant](Op::is_constant) `op`, at the top of the entry block.
    pub fn intern(&mut self, op: Op, ty: Ty) -> Value {
        let fresh = self.ops.next_id();
        let known = self.constants.entry(constant_key(op, ty)).or_insert(fresh);
        if self.ops.get(*known) != Some(&op) {
            *known = fresh;
            self.create(op, ty, self.pos);
            self.link(fresh, Self::ENTRY, self.first(Self::ENTRY));
            return fresh;
        }
        let value = *known;
        if self.block_of(value).is_none() {
            self.link(value, Self::ENTRY, self.first(Self::ENTRY));
        }
        value
    }
}

/// Stands for a constant, and is quicker to hash and to compare.
#[inline]
fn constant_key(op: Op, ty: Ty) -> (u64, u16) {
    let address = |base: usize, offset: i32| (base as u64) << 32 | u64::from(offset as u32);
    let (bits, kind) = match op {
        Op::Const(bits) => (bits as u64, 0),
        Op::SymAddr(sym, offset) => (address(sym.name().index(), offset), 2 + sym.abi() as u16),
        Op::SlotAddr(slot, offset) => (address(slot.index(), offset), 1),
        _ => unreachable!("{op:?} is not a constant"),
    };
    (bits, kind << 8 | ty as u16)
}
