//! The operands that are read in their turn, ahead of the calls to their right.
//!
//! The stock compiler reads most operands after all the calls of a statement. But some it first puts in
//! a temporary, and programs have come to rely on that too, as in `text[l.start+1 : l.scan()]`:
//!
//! - a bound of a slice expression;
//! - a value that is not a variable, where its address is needed to compare it, to put it in an
//!   interface or to use it as a key;
//! - the map and the key of `m[k] = append(m[k], ...)`, and the channel of a send in a `select`.
//!
//! Such an operand is only noted as *due*. It is evaluated early if an ordered operation does follow.

use gannet_abi::MapKey;
use gannet_types::tree::{ExprId, ExprKind};
use gannet_types::{Basic, Type, TypeKind};

use crate::routine::Routine;

impl Routine<'_, '_> {
    /// Evaluates what is due, as an ordered operation is about to run.
    #[inline]
    pub fn evaluate_due(&mut self) {
        if !self.due.is_empty() {
            std::mem::take(&mut self.due)
                .into_iter()
                .for_each(|expr| drop(self.evaluate_now(expr)));
        }
    }

    /// Makes `expr` due, unless it is a plain variable.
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
        if self.catalog().map_key(map) == MapKey::General {
            match self.type_of(key) == self.map_types(map).0 {
                true => self.pin_in_memory(key),
                false => self.make_due(key),
            }
        }
    }

    /// Makes `expr` due if its address is needed and it has none.
    pub fn pin_in_memory(&mut self, expr: ExprId) {
        if !self.is_addressable(expr) {
            self.make_due(expr);
        }
    }

    pub fn make_due(&mut self, expr: ExprId) {
        let is_fixed = match self.body.exprs[expr].kind {
            ExprKind::Local(local) => !self.is_by_reference(local),
            _ => self.is_literal(expr),
        };
        if !is_fixed && self.evaluated_early(expr).is_none() {
            self.due.push(expr);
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
        match self.kind(ty) {
            TypeKind::Interface(_) | TypeKind::Slice(_) | TypeKind::Basic(Basic::String) => true,
            TypeKind::Tuple(_) => true,
            TypeKind::Array(element, 1) => self.is_boxed_by_value(element),
            TypeKind::Struct(fields) if fields.len() == 1 => {
                let only = self.catalog().fields(fields)[0].ty;
                self.catalog().interface(only).is_none() && self.is_boxed_by_value(only)
            }
            _ => {
                let shape = self.shape(ty);
                shape.size > 1 && shape.size == u64::from(shape.align) && !shape.has_pointers()
            }
        }
    }
}
