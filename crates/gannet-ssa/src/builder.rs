//! Builds a function in SSA form from code that assigns to variables.

use gannet_base::define_id;

use crate::{Block, Func, Op, Pos, Terminator, Ty, Value};

define_id! {
    /// A scalar variable of the function being built.
    pub struct Var = "x";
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
}

impl Builder {
    /// Starts in the entry block of an empty `func`.
    pub fn new(_func: Func) -> Self {
        todo!()
    }

    /// A new empty block.
    pub fn new_block(&mut self) -> Block {
        todo!()
    }

    /// Makes `block`, which is empty, the current one. The previous one has ended.
    pub fn switch_to(&mut self, _block: Block) {
        todo!()
    }

    /// Like [`switch_to`](Self::switch_to), and promises that no more edges will lead to `block`.
    pub fn switch_to_sealed(&mut self, _block: Block) {
        todo!()
    }

    /// Ends the current block. Until the next switch, what is added goes to an unreachable block.
    /// A branch on a constant becomes a jump.
    pub fn end(&mut self, _terminator: Terminator, _successors: &[Block]) {
        todo!()
    }

    /// Adds an instruction, or gives an equal or simpler value.
    pub fn add(&mut self, _op: Op, _ty: Ty) -> Value {
        todo!()
    }

    /// The constant `bits` of type `ty`. Bits beyond an integer's width are ignored.
    pub fn constant(&mut self, _ty: Ty, _bits: i64) -> Value {
        todo!()
    }

    /// A new variable.
    pub fn new_var(&mut self, _ty: Ty) -> Var {
        todo!()
    }

    /// Assigns to `var`.
    pub fn set(&mut self, _var: Var, _value: Value) {
        todo!()
    }

    /// The current value of `var`.
    pub fn get(&mut self, _var: Var) -> Value {
        todo!()
    }

    /// The function, without unreachable blocks. A block that was never ended is `Unreachable`.
    pub fn finish(self) -> Func {
        todo!()
    }
}
