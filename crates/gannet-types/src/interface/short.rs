//! Chooses the ordinary functions whose bodies are exported, so that a call of one in an importer's
//! initializer can be evaluated at compile time. Choosing too many costs only room.

use std::sync::Arc;

use crate::tree::{BinaryOp, Body, ExprId, ExprKind};
use crate::{Entity, Package};

/// A body with more expressions, those in dead branches included, is not short.
const MAX_EXPRS: usize = 256;

impl Package {
    /// The body of `func`, if all it does is return what could be static data.
    pub(super) fn short_body(&self, func: Entity) -> Option<&Body> {
        let body = self.bodies.get(&func).filter(|body| body.exprs.len() <= MAX_EXPRS)?;
        self.could_be_data(body, body.only_result(Body::ROOT)?).then_some(body)
    }

    fn could_be_data(&self, body: &Body, expr: ExprId) -> bool {
        use ExprKind::*;
        let could_be = |expr| self.could_be_data(body, expr);
        match body.exprs[expr].kind {
            Const(_) | Nil | Local(_) | Func(..) | MethodExpr(..) | GenericMethodExpr(..) => true,
            AddressOf(x) => is_in_variable(body, x) || could_be(x),
            Convert(x) => could_be(x),
            Binary(BinaryOp::Add, x, y) => could_be(x) && could_be(y),
            Composite(elements) => elements.of(&body.elements).iter().all(|it| could_be(it.value)),
            Call(callee, ..) => match body.exprs[callee].kind {
                Func(func, _) | Method(_, func, _) => {
                    let only_returns = |body: &Arc<Body>| body.only_result(Body::ROOT).is_some();
                    // A body that only returns is never skipped.
                    !self.is_skipped(func) && self.bodies.get(&func).is_none_or(only_returns)
                }
                kind => matches!(kind, Local(_) | Closure(_) | MethodExpr(..)),
            },
            _ => false,
        }
    }
}

fn is_in_variable(body: &Body, expr: ExprId) -> bool {
    match body.exprs[expr].kind {
        ExprKind::Field(x, _) | ExprKind::Index(x, _) => is_in_variable(body, x),
        kind => matches!(kind, ExprKind::Global(_)),
    }
}
