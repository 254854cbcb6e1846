//! The order in which the operands of a statement are evaluated.
//!
//! The specification orders only calls, receives and logical operators. Real programs rely on the
//! stock compiler's choice for the rest: those operations run first, left to right, and variables
//! are read afterwards. So a statement first [hoists](Emitter::hoist) the ordered operations of all
//! its operands, and evaluation then finds their values in a table. A few operands are
//! [read earlier](crate::order::early).

pub mod early;
pub mod effects;
pub mod known_receivers;

use gannet_ssa::Op;
use gannet_types::tree::{BinaryOp, Builtin, ExprId, ExprKind};
use gannet_types::{List, Type, TypeKind};

use crate::emit::Emitter;
use crate::function::captures::for_each_operand;
use crate::memory::Val;

impl Emitter<'_, '_> {
    /// The value of an expression that is not an operand of another.
    pub fn evaluate(&mut self, expr: ExprId) -> Val {
        match self.is_ordered(expr) {
            true => self.evaluate_due(),
            false => self.hoist_operands(expr),
        }
        self.expr(expr)
    }

    /// Runs the ordered operations in `expr`.
    pub fn hoist(&mut self, expr: ExprId) {
        if self.is_ordered(expr) {
            self.evaluate_due();
            self.evaluate_now(expr);
        } else {
            self.hoist_operands(expr);
            // A key that is not copied has to be used at once.
            if let Some((_, key)) = self.map_index(expr)
                && self.borrows_bytes(key)
            {
                self.make_due(expr);
                self.early_operands.retain(|&operand| operand != key);
            }
        }
    }

    pub fn hoist_all(&mut self, exprs: &[ExprId]) {
        exprs.iter().for_each(|&expr| self.hoist(expr));
    }

    /// Runs the ordered operations in the operands of `expr`.
    pub fn hoist_operands(&mut self, expr: ExprId) {
        match self.body.exprs[expr].kind {
            ExprKind::Const(_) | ExprKind::Local(_) => {}
            _ if self.evaluated_early(expr).is_some() => {}
            ExprKind::Call(callee, args, spread) => {
                self.hoist(callee);
                self.pin_receiver(callee);
                self.hoist_arguments(callee, args, spread);
            }
            ExprKind::Builtin(Builtin::Append, args, false) => {
                let (ty, args) = (self.type_of(expr), self.exprs(args));
                let element = self.element(ty);
                self.hoist(args[0]);
                args[1..].iter().for_each(|&arg| self.hoist_as(arg, element));
            }
            ExprKind::Convert(x) => {
                let ty = self.type_of(expr);
                self.hoist_as(x, ty);
            }
            ExprKind::Slice(x, bounds) => {
                self.hoist(x);
                for bound in bounds.into_iter().flatten() {
                    self.hoist(bound);
                    self.pin(bound);
                }
            }
            ExprKind::Index(x, index) => {
                self.hoist_all(&[x, index]);
                if let TypeKind::Map(..) = self.kind_of(x) {
                    let ty = self.type_of(x);
                    self.pin_key(index, ty);
                }
            }
            ExprKind::Binary(BinaryOp::Eq | BinaryOp::Ne, x, y) => self.hoist_compared(x, y),
            ExprKind::Composite(_) => self.hoist_elements(expr),
            _ => for_each_operand(self.body, expr, |operand| self.hoist(operand)),
        }
    }

    /// Like [`hoist_operands`](Self::hoist_operands), for the call of a `go` or `defer` statement.
    pub fn hoist_postponed(&mut self, call: ExprId) {
        let ExprKind::Call(callee, args, spread) = self.body.exprs[call].kind else {
            return self.hoist_operands(call);
        };
        self.hoist(callee);
        self.hoist_arguments(callee, args, spread);
    }

    fn hoist_arguments(&mut self, callee: ExprId, args: List<ExprId>, spread: bool) {
        let ty = self.type_of(callee);
        let signature = self.catalog().signature(ty);
        let last = signature.params.len().saturating_sub(1);
        for (index, &arg) in self.exprs(args).iter().enumerate() {
            let ty = self.catalog().list(signature.params)[index.min(last)];
            let is_extra = signature.variadic && !spread && index >= last;
            let ty = if is_extra { self.element(ty) } else { ty };
            self.hoist_as(arg, ty);
        }
    }

    /// Runs the ordered operations in `expr`, which is to become a `to`.
    pub fn hoist_as(&mut self, expr: ExprId, to: Type) {
        self.hoist(expr);
        self.pin_conversion(expr, to);
    }

    /// Runs the ordered operations in the operands of the places that are assigned to.
    pub fn hoist_targets(&mut self, targets: &[ExprId]) {
        targets.iter().for_each(|&target| self.hoist_operands(target));
    }

    fn hoist_compared(&mut self, x: ExprId, y: ExprId) {
        self.hoist_all(&[x, y]);
        let is_aggregate = |kind| matches!(kind, TypeKind::Struct(_) | TypeKind::Array(..));
        if is_aggregate(self.kind_of(x)) && is_aggregate(self.kind_of(y)) {
            self.pin_in_memory(x);
            self.pin_in_memory(y);
        }
    }

    /// Evaluates `expr`, so that its later uses in this statement get the value that it has now.
    pub fn evaluate_now(&mut self, expr: ExprId) -> Val {
        let (val, ty) = (self.expr(expr), self.type_of(expr));
        let val = self.own(val, ty);
        self.evaluated.insert(expr, val.clone());
        val
    }

    #[inline]
    pub fn evaluated_early(&self, expr: ExprId) -> Option<&Val> {
        if self.evaluated.is_empty() { None } else { self.evaluated.get(&expr) }
    }

    /// Evaluates the pointers, slices, maps and indexes that decide where `target` is, but checks
    /// none of them: that happens when it is assigned to.
    pub fn fix_target(&mut self, target: ExprId) {
        match self.body.exprs[target].kind {
            ExprKind::Field(x, _) => self.fix_target(x),
            ExprKind::Deref(pointer) => drop(self.evaluate_now(pointer)),
            ExprKind::Index(x, index) => {
                match self.kind_of(x) {
                    TypeKind::Array(..) => self.fix_target(x),
                    _ => drop(self.evaluate_now(x)),
                }
                self.evaluate_now(index);
            }
            _ => {}
        }
    }

    /// Forgets the operands of the previous statement.
    pub fn forget_evaluated(&mut self) {
        if self.evaluated.capacity() > 64 {
            self.evaluated = Default::default();
        }
        self.evaluated.clear();
        self.addresses.clear();
        self.early_operands.clear();
        self.unfinished.clear();
    }

    /// Whether the address that `val` has is that of memory made for it alone.
    pub fn is_fresh(&self, val: &Val) -> bool {
        matches!(*val, Val::Owned(address) if matches!(self.b.func.ops[address], Op::Alloc(_)))
    }

    /// Whether `expr` has at least `count` ordered operations that are not inside one another.
    pub fn has_ordered(&mut self, expr: ExprId, mut count: usize) -> bool {
        self.count_down_ordered(expr, &mut count);
        count == 0
    }

    fn count_down_ordered(&mut self, expr: ExprId, count: &mut usize) {
        match *count {
            0 => {}
            _ if self.is_ordered(expr) => *count -= 1,
            _ => for_each_operand(self.body, expr, |it| self.count_down_ordered(it, count)),
        }
    }

    /// Whether `expr` has its place in the left-to-right order. Such an expression hoists its own
    /// operands when it is evaluated.
    pub fn is_ordered(&mut self, expr: ExprId) -> bool {
        match self.body.exprs[expr].kind {
            ExprKind::Call(..) | ExprKind::Receive(_) | ExprKind::Slice(..) => true,
            ExprKind::Binary(BinaryOp::LogicalAnd | BinaryOp::LogicalOr, ..) => true,
            ExprKind::Builtin(builtin, ..) => !matches!(
                builtin,
                Builtin::Add
                    | Builtin::Slice
                    | Builtin::SliceData
                    | Builtin::String
                    | Builtin::StringData
            ),
            ExprKind::Assert(_) => {
                let ty = self.type_of(expr);
                !self.shape(ty).is_direct()
            }
            ExprKind::Convert(_) if self.is_pointer_from_call(expr) => true,
            ExprKind::Convert(x) => {
                matches!(self.kind_of(expr), TypeKind::Slice(_))
                    && matches!(self.kind_of(x), TypeKind::Basic(_))
            }
            ExprKind::Composite(_) => matches!(self.kind_of(expr), TypeKind::Map(..)),
            _ => false,
        }
    }
}
