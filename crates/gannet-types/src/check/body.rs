//! The state that lasts for one body: that of a function, or that of all package-level initializers.

use crate::check::stmt::jump::Jumps;
use crate::tree::{Body, LocalId, StmtId};
use crate::{List, Type};

#[derive(Default)]
pub(super) struct BodyState {
    /// The tree being built.
    pub tree: Body,
    /// Whether each of its variables has been used.
    pub is_used: Vec<bool>,
    /// The statements of the blocks in progress, innermost last.
    pub pending_stmts: Vec<StmtId>,
    pub function: Function,
    /// How many calls and receives have been met, which tells whether an expression has any.
    pub effects: u32,
    /// How many uses of constants with a type but no valid value have been met.
    pub broken_constants: u32,
}

impl BodyState {
    /// Gives the tree, and makes ready for the next body.
    pub fn finish(&mut self) -> Body {
        self.is_used.clear();
        std::mem::take(&mut self.tree)
    }

    /// Gives the tree in no more room than it needs, since a build may hold those of many packages.
    pub fn copy_out(&mut self) -> Body {
        let funcs = Vec::from_iter(self.tree.funcs.as_mut_vec().drain(..)).into();
        let constants = Vec::from_iter(self.tree.constants.as_mut_vec().drain(..)).into();
        Body { funcs, constants, ..self.tree.clone() }
    }

    /// Makes ready for the next body, which gets the same memory.
    pub fn clear(&mut self) {
        let tree = &mut self.tree;
        tree.funcs.as_mut_vec().clear();
        tree.locals.as_mut_vec().clear();
        tree.exprs.as_mut_vec().clear();
        tree.stmts.as_mut_vec().clear();
        tree.constants.as_mut_vec().clear();
        tree.expr_lists.clear();
        tree.stmt_lists.clear();
        tree.elements.clear();
        tree.clauses.clear();
        self.is_used.clear();
    }
}

/// The state of the innermost function whose body is being checked.
#[derive(Default)]
pub(super) struct Function {
    pub results: List<Type>,
    /// The variables of its results, if they have names.
    pub named_results: Vec<LocalId>,
    pub jumps: Jumps,
}
