//! Builds a function in SSA form from code that assigns to variables.

use std::cell::RefCell;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::{Block, Cursor, Dominators, Folded, Func, Op, Pos, Terminator, Ty, UnOp, Value};
use crate::{Var, Variables};

/// How many recent pure instructions are remembered for reuse.
const RECENT: usize = 64;

thread_local! {
    static SPARE: RefCell<(Variables, Dominators)> = RefCell::default();
}

/// Appends instructions to a current block, folding them as they come.
///
/// Blocks need no sealing: edges may be added to any block until [`finish`](Self::finish). Code may
/// be added where control cannot reach, and a variable read before any assignment is zero.
pub struct Builder {
    /// The function so far.
    pub func: Func,
    /// The position given to new instructions and terminators.
    pub pos: Pos,
    current: Option<Block>,
    /// The block that ended last.
    ended: Option<Block>,
    variables: Variables,
    /// Pure instructions that dominate the current block, by their hash.
    recent: [Option<Value>; RECENT],
}

impl Builder {
    /// Starts in the entry block of an empty `func`.
    pub fn new(mut func: Func) -> Self {
        let mut variables = SPARE.with_borrow_mut(|spare| std::mem::take(&mut spare.0));
        variables.clear();
        variables.enter(Func::ENTRY, false);
        func.reserve(32);
        func.constants.reserve(14);
        func.blocks.as_mut_vec().reserve(7);
        func.blocks[Func::ENTRY].pos = func.pos;
        let (pos, current) = (func.pos, Some(Func::ENTRY));
        Self { func, pos, current, ended: None, variables, recent: [None; RECENT] }
    }

    /// A new empty block.
    pub fn new_block(&mut self) -> Block {
        self.func.new_block(self.pos)
    }

    /// Makes `block`, which is empty, the current one. The previous one has ended.
    pub fn switch_to(&mut self, block: Block) {
        self.enter(block, false);
    }

    /// Like [`switch_to`](Self::switch_to), and promises that no more edges will lead to `block`.
    pub fn switch_to_sealed(&mut self, block: Block) {
        let continues = match self.func.blocks[block].preds[..] {
            [edge] => self.current.is_none() && self.ended == Some(edge.block),
            _ => false,
        };
        let recovers = self.func.recovery_block() == Some(block);
        self.enter(block, continues && !recovers);
    }

    fn enter(&mut self, block: Block, continues: bool) {
        self.current = Some(block);
        self.variables.enter(block, continues);
        if !continues {
            self.recent = [None; RECENT];
        }
    }

    /// The block being added to. After [`end`](Self::end) it is a new, unreachable one.
    pub fn current_block(&mut self) -> Block {
        self.current.unwrap_or_else(|| {
            let block = self.new_block();
            self.enter(block, false);
            block
        })
    }

    /// Whether the last block has ended and no other has begun.
    pub fn has_ended(&self) -> bool {
        self.current.is_none()
    }

    /// Ends the current block. Until the next switch, what is added goes to an unreachable block.
    /// A branch on a constant becomes a jump.
    pub fn end(&mut self, terminator: Terminator, successors: &[Block]) {
        let Some(block) = self.current.take() else { return };
        self.ended = Some(block);
        self.func.blocks[block].pos = self.pos;
        let func = &mut self.func;
        let Terminator::Branch(condition) = terminator else {
            return func.terminate(block, terminator, successors);
        };
        match func.ops[condition] {
            Op::Const(bits) => {
                func.terminate(block, Terminator::Jump, &[successors[usize::from(bits == 0)]]);
            }
            Op::Unary(UnOp::Not, opposite) => {
                func.terminate(
                    block,
                    Terminator::Branch(opposite),
                    &[successors[1], successors[0]],
                );
            }
            _ => func.terminate(block, terminator, successors),
        }
    }

    /// Adds an instruction, or gives an equal or simpler value.
    pub fn add(&mut self, op: Op, ty: Ty) -> Value {
        let at = Cursor { block: self.current_block(), before: None, pos: self.pos };
        let op = match self.func.fold(at, op, ty) {
            Folded::Op(op) => op,
            Folded::Value(value) => return value,
            Folded::Nothing => return self.func.constant(Ty::I64, 0),
        };
        if !op.is_pure() && !op.is_check() {
            return self.func.insert(at, op, ty);
        }
        let recent = &mut self.recent[FxBuildHasher.hash_one(op) as usize % RECENT];
        match *recent {
            Some(same) if self.func.ops[same] == op && self.func.types[same] == ty => same,
            _ => *recent.insert(self.func.insert(at, op, ty)),
        }
    }

    /// The constant `bits` of type `ty`. Bits beyond an integer's width are ignored.
    pub fn constant(&mut self, ty: Ty, bits: i64) -> Value {
        self.func.constant(ty, bits)
    }

    /// A new variable.
    pub fn new_var(&mut self, ty: Ty) -> Var {
        self.variables.new_var(ty)
    }

    /// Assigns to `var`.
    pub fn set(&mut self, var: Var, value: Value) {
        self.current_block();
        self.variables.set(var, value);
    }

    /// The current value of `var`.
    pub fn get(&mut self, var: Var) -> Value {
        self.current_block();
        self.variables.get(&mut self.func, var)
    }

    /// The function, without unreachable blocks. A block that was never ended is `Unreachable`.
    pub fn finish(self) -> Func {
        let Self { mut func, mut variables, .. } = self;
        SPARE.with_borrow_mut(|(spare, dominators)| {
            dominators.compute(&func);
            for block in func.blocks.ids().filter(|&block| !dominators.is_reachable(block)) {
                func.remove_successors(block);
            }
            variables.resolve(&mut func, dominators);
            func.retain_blocks(dominators.order());
            func.remove_copies();
            *spare = variables;
        });
        func
    }
}
