//! Recognizes the branches that handle a failure, and marks them cold.
//!
//! The optimizer then inlines little there, and the back end moves them out of the way. All that only a
//! cold block leads to is cold too. So a branch that has a loop in it, or that leaves one, is not marked:
//! the end of the input is an error as well.

use gannet_target::library::makes_error;
use gannet_types::tree::{BinaryOp, ExprId, ExprKind, StmtId, StmtKind};
use gannet_types::{List, Type};

use crate::emit::Emitter;

/// Whether such a statement keeps the branch that it is in from being cold.
pub fn is_detour(kind: StmtKind) -> bool {
    use StmtKind::*;
    matches!(kind, For { .. } | Range { .. } | Break(_) | Goto(_) | Label | Fallthrough)
}

impl Emitter<'_, '_> {
    /// Runs `lower` for `stmts`, which start the current block and have it to themselves. They are cold if
    /// they return a new error, or if they `follow_error`.
    pub fn branch_of(
        &mut self,
        stmts: List<StmtId>,
        follow_error: bool,
        lower: impl FnOnce(&mut Self),
    ) {
        let (start, detours) = (self.b.current_block(), self.detours);
        lower(self);
        if detours == self.detours && (follow_error || self.returns_failure(stmts)) {
            self.b.func.blocks[start].cold = true;
        }
    }

    /// Whether `condition` holds only if some error is not nil.
    pub fn finds_error(&self, condition: ExprId) -> bool {
        let expr = |id| &self.body.exprs[id];
        match expr(condition).kind {
            ExprKind::Binary(BinaryOp::Ne, x, y) => {
                expr(x).ty == Type::ERROR && matches!(expr(y).kind, ExprKind::Nil)
            }
            ExprKind::Binary(BinaryOp::LogicalAnd, x, y) => {
                // A longer chain is not searched.
                [x, y].into_iter().any(|it| {
                    matches!(expr(it).kind, ExprKind::Binary(BinaryOp::Ne, ..))
                        && self.finds_error(it)
                })
            }
            _ => false,
        }
    }

    fn returns_failure(&mut self, stmts: List<StmtId>) -> bool {
        let body = self.body;
        let last = stmts.of(&body.stmt_lists).last().map(|&stmt| body.stmts[stmt].kind);
        let Some(StmtKind::Return(values)) = last else { return false };
        let (Some(&value), Some(&result)) =
            (self.exprs(values).last(), body.funcs[self.owner.0].results.last())
        else {
            return false;
        };
        body.locals[result].ty == Type::ERROR
            && match body.exprs[value].kind {
                ExprKind::Global(_) | ExprKind::AddressOf(_) | ExprKind::Composite(_) => true,
                ExprKind::Call(callee, ..) => match body.exprs[callee].kind {
                    ExprKind::Func(func, _) => {
                        let func = self.catalog().cx.entity(func);
                        func.package.is_some_and(|it| makes_error(it.as_str(), func.name.as_str()))
                    }
                    _ => false,
                },
                _ => false,
            }
    }
}
