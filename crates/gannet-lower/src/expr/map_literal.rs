//! Map literals. A long one is filled from a table.
//!
//! As with the stock compiler, the entries that are all constants go in first. The others follow in
//! order, each like an assignment of its own. That decides which of two equal keys wins.

use gannet_ssa::Value;
use gannet_types::tree::{ExprId, ExprKind, Key};
use gannet_types::{Type, TypeKind};

use crate::emit::Emitter;
use crate::expr::composite::TABLE_ELEMENTS;
use crate::memory::Place;

impl Emitter<'_, '_> {
    pub fn map_literal(&mut self, literal: ExprId, ty: Type) -> Value {
        let (elements, (key_type, element_type)) = (self.elements_of(literal), self.map_types(ty));
        let hint = self.word(elements.len() as i64);
        self.at_expr(literal);
        let map = self.make_map(ty, hint);
        let entries = elements.iter().map(|element| match element.key {
            Key::Expr(key) => (key, element.value),
            _ => unreachable!("a map's keys are expressions"),
        });
        let (mut entries, computed): (Vec<_>, Vec<_>) = entries.partition(|&(key, value)| {
            self.is_all_constant(key, key_type) && self.is_all_constant(value, element_type)
        });
        entries.extend(computed);
        if entries.len() < TABLE_ELEMENTS {
            for (key, value) in entries {
                self.hoist(key);
                self.pin_key(key, ty);
                self.hoist(value);
                let (key, val) = (self.expr_as(key, key_type), self.expr_as(value, element_type));
                self.at_expr(literal);
                let place = self.map_entry(ty, map, &key);
                self.store(&place, &val, element_type);
            }
            return map;
        }

        let pair = self.catalog().pair(key_type, element_type);
        let (table, element_offset) =
            (self.table_of(&entries, ty), self.catalog().field(pair, 1).1);
        self.at_expr(literal);
        self.repeat(entries.len() as u64, |this, index| {
            let entry = this.element_address(table, index, pair);
            let key = this.load(&Place::Memory(entry, 0), key_type);
            let place = this.map_entry(ty, map, &key);
            let val = this.load(&Place::Memory(entry, element_offset), element_type);
            this.store(&place, &val, element_type);
        });
        map
    }

    /// The address of an array, only to be read, of the `entries` of a map of type `ty`.
    fn table_of(&mut self, entries: &[(ExprId, ExprId)], ty: Type) -> Value {
        let (key_type, element_type) = self.map_types(ty);
        let pair = self.catalog().pair(key_type, element_type);
        let (size, (_, element_offset)) = (self.shape(pair).size, self.catalog().field(pair, 1));
        let table_type = self.catalog().intern(TypeKind::Array(pair, entries.len() as u64));
        let mut image = self.table_image(table_type);
        let mut computed = Vec::new();
        for (&(key, value), index) in entries.iter().zip(0..) {
            // A key that may be read ahead of its value's calls is read whole.
            let is_whole = !self.is_settled(key) && self.has_ordered(value, 1);
            let whole_key = is_whole.then(|| image.leftover(index * size, key, key_type));
            if !is_whole {
                self.put(&mut image, index * size, key, key_type);
            }
            self.put(&mut image, index * size + element_offset, value, element_type);
            if is_whole || !image.leftovers.is_empty() {
                computed.push((whole_key, std::mem::take(&mut image.leftovers)));
            }
        }
        let (table, copy) = self.place_table(image, table_type, computed.is_empty());
        for (whole_key, leftovers) in computed {
            if let Some(key) = whole_key {
                self.hoist(key.expr);
                self.pin_key(key.expr, ty);
            }
            let rest = self.hoist_leftovers(leftovers, copy);
            whole_key.iter().chain(&rest).for_each(|&it| self.store_leftover(it, copy));
        }
        table
    }

    /// Whether `expr` is a constant, `nil`, or a struct or array of those, with no conversion on its
    /// way to being a `to`.
    fn is_all_constant(&mut self, expr: ExprId, to: Type) -> bool {
        self.type_of(expr) == to
            && match (self.body.exprs[expr].kind, self.kind(to)) {
                (ExprKind::Const(_) | ExprKind::Nil, _) => true,
                (ExprKind::Composite(_), TypeKind::Struct(_) | TypeKind::Array(..)) => {
                    self.elements_of(expr).iter().all(|element| {
                        let member = self.catalog().member_type(to, element.key);
                        self.is_all_constant(element.value, member)
                    })
                }
                _ => false,
            }
    }
}
