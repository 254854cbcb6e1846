//! What is left of a body once its constant conditions are decided.

use gannet_base::name;

use crate::List;
use crate::tree::{BinaryOp, Body, ExprId, ExprKind, FuncId, StmtId, StmtKind};

impl Body {
    /// The value of a condition that is decided before anything in it runs.
    pub fn constant_condition(&self, expr: ExprId) -> Option<bool> {
        match self.exprs[expr].kind {
            ExprKind::Const(constant) => Some(self.constants[constant].to_bits() != 0),
            ExprKind::Binary(op @ (BinaryOp::LogicalAnd | BinaryOp::LogicalOr), left, _) => {
                self.constant_condition(left).filter(|&value| value == (op == BinaryOp::LogicalOr))
            }
            _ => None,
        }
    }

    /// Whether the declared function has no statement that runs.
    pub fn does_nothing(&self) -> bool {
        self.first_to_run(self.funcs[Self::ROOT].body).is_none()
    }

    /// The expression that `func` returns, if it does nothing else and has one unnamed result.
    pub fn only_result(&self, func: FuncId) -> Option<ExprId> {
        let func = &self.funcs[func];
        let &[result] = &func.results[..] else { return None };
        let StmtKind::Return(values) = self.stmts[self.first_to_run(func.body)?].kind else {
            return None;
        };
        values
            .of(&self.expr_lists)
            .first()
            .copied()
            .filter(|_| self.locals[result].name == name!("_"))
    }

    fn first_to_run(&self, stmts: List<StmtId>) -> Option<StmtId> {
        stmts.of(&self.stmt_lists).iter().find_map(|&stmt| self.first_within(stmt))
    }

    fn first_within(&self, stmt: StmtId) -> Option<StmtId> {
        match self.stmts[stmt].kind {
            StmtKind::Block(stmts) => self.first_to_run(stmts),
            StmtKind::If(condition, then, otherwise) => match self.constant_condition(condition) {
                Some(true) => self.first_to_run(then),
                Some(false) => self.first_within(otherwise?),
                None => Some(stmt),
            },
            StmtKind::For { init: None, condition: Some(condition), .. } => {
                (self.constant_condition(condition) != Some(false)).then_some(stmt)
            }
            _ => Some(stmt),
        }
    }
}
