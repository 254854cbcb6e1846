//! The operands that are read in their turn, ahead of the calls to their right.
//!
//! The stock compiler reads most operands after all the calls of a statement. But some it first puts in
//! a temporary, and programs have come to rely on that too, as in `text[l.start+1 : l.scan()]`:
//!
//! - a bound of a slice expression;
//! - a value that is not a variable, where its address is needed to compare it, to put it in an
//!   interface or to use it as a key;
//! - a key that is a struct or array no different from a number or a string;
//! - an interface whose method is called, if it is [known](crate::order::known_receivers) to hold a value that
//!   is not a pointer;
//! - the map and the key of `m[k] = append(m[k], ...)`, and the channel of a send in a `select`.
//!
//! Such an operand is only noted at first. It is evaluated early if an ordered operation does follow.

use gannet_abi::MapKey;
use gannet_types::tree::{BinaryOp, ExprId, ExprKind};
use gannet_types::{Basic, Type, TypeKind};

use crate::emit::Emitter;

impl Emitter<'_, '_> {
    /// Evaluates the noted operands, as an ordered operation is about to run.
    #[inline]
    pub fn evaluate_due(&mut self) {
        if !self.early_operands.is_empty() {
            std::mem::take(&mut self.early_operands)
                .into_iter()
                .for_each(|expr| drop(self.evaluate_now(expr)));
        }
    }

    /// Notes `expr`, unless it is a plain variable.
    pub fn pin(&mut self, expr: ExprId) {
        if !matches!(self.body.exprs[expr].kind, ExprKind::Local(_) | ExprKind::Global(_)) {
            self.make_due(expr);
        }
    }

    /// Follows the hoisting of `expr`, which is to become a `to`.
    pub fn pin_conversion(&mut self, expr: ExprId, to: Type) {
        if self.catalog().interface(to).is_some() && !self.is_literal(expr) {
            let from = self.type_of(expr);
            if !self.is_boxed_by_value(from) {
                self.pin_in_memory(expr);
            }
        }
    }

    /// Follows the hoisting of `key`, which indexes a map of type `map`.
    pub fn pin_key(&mut self, key: ExprId, map: Type) {
        if self.catalog().has_disguised_key(map) {
            self.make_due(key);
        } else if self.catalog().map_key(map) == MapKey::General {
            match self.type_of(key) == self.map_types(map).0 {
                true => self.pin_in_memory(key),
                false => self.make_due(key),
            }
        }
    }

    /// Notes `expr` if its address is needed and it has none.
    pub fn pin_in_memory(&mut self, expr: ExprId) {
        if !self.is_addressable(expr) {
            self.make_due(expr);
        }
    }

    /// Follows the hoisting of `callee`, which is called at once.
    pub fn pin_receiver(&mut self, callee: ExprId) {
        if let ExprKind::AbstractMethod(x, _) = self.body.exprs[callee].kind
            && matches!(self.kind_of(x), TypeKind::Interface(_))
            && self.evaluated_early(x).is_none()
            && self.holds_known_value(x)
        {
            self.make_due(x);
        }
    }

    pub fn make_due(&mut self, expr: ExprId) {
        if !self.is_settled(expr) {
            self.early_operands.push(expr);
        }
    }

    /// Whether `expr`, which has been hoisted, cannot panic and has the same value from now on.
    pub fn is_settled(&mut self, expr: ExprId) -> bool {
        use BinaryOp::*;
        match self.body.exprs[expr].kind {
            ExprKind::Const(_) | ExprKind::Nil => true,
            ExprKind::Func(..)
            | ExprKind::MethodExpr(..)
            | ExprKind::GenericMethodExpr(..)
            | ExprKind::Closure(_) => true,
            _ if self.evaluated_early(expr).is_some() => true,
            ExprKind::Local(local) => !self.is_by_reference(local),
            ExprKind::AddressOf(x) => match self.body.exprs[x].kind {
                ExprKind::Composite(_) => self.is_settled(x),
                kind => matches!(kind, ExprKind::Local(_) | ExprKind::Global(_)),
            },
            ExprKind::Field(x, _) | ExprKind::Unary(_, x) => self.is_settled(x),
            ExprKind::Binary(Add | Sub | Mul | And | Or | Xor | AndNot, x, y) => {
                self.is_settled(x) && self.is_settled(y)
            }
            ExprKind::Convert(x) => {
                !matches!(self.kind_of(x), TypeKind::Slice(_)) && self.is_settled(x)
            }
            ExprKind::Composite(_) if !self.is_ordered(expr) => match self.unfinished.get(&expr) {
                Some(unfinished) => unfinished.rest.is_empty(),
                None => self.elements_of(expr).iter().all(|element| self.is_settled(element.value)),
            },
            _ => false,
        }
    }

    fn is_literal(&self, expr: ExprId) -> bool {
        matches!(self.body.exprs[expr].kind, ExprKind::Const(_) | ExprKind::Nil)
    }

    fn is_addressable(&mut self, expr: ExprId) -> bool {
        match self.body.exprs[expr].kind {
            ExprKind::Local(_) | ExprKind::Global(_) | ExprKind::Deref(_) => true,
            ExprKind::Field(x, _) => self.is_addressable(x),
            ExprKind::Index(x, _) => match self.kind_of(x) {
                TypeKind::Array(..) => self.is_addressable(x),
                kind => matches!(kind, TypeKind::Slice(_) | TypeKind::Pointer(_)),
            },
            _ => false,
        }
    }

    /// Whether the stock compiler puts a `ty` in an interface without asking for its address.
    fn is_boxed_by_value(&mut self, ty: Type) -> bool {
        let only = match self.kind(ty) {
            TypeKind::Interface(_) | TypeKind::Slice(_) | TypeKind::Basic(Basic::String) => {
                return true;
            }
            TypeKind::Tuple(_) => return true,
            TypeKind::Array(element, 1) => element,
            TypeKind::Struct(fields) if fields.len() == 1 => self.catalog().fields(fields)[0].ty,
            _ => {
                let shape = self.shape(ty);
                return shape.size > 1
                    && shape.size == u64::from(shape.align)
                    && !shape.has_pointers();
            }
        };
        self.catalog().interface(only).is_none() && self.is_boxed_by_value(only)
    }
}
