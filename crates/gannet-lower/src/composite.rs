//! Composite literals. A long one is copied from read-only data, and only its parts that are not
//! constant are computed.

use gannet_base::{Name, name};
use gannet_ssa::{AllocKind, Value};
use gannet_types::tree::{Element, ExprId, ExprKind, Key};
use gannet_types::{Type, TypeKind};

use crate::memory::{Place, Val};
use crate::routine::Routine;
use crate::statics::Image;

/// From this many elements on, an array, slice or map literal is built from a table.
pub const TABLE_ELEMENTS: usize = 8;

impl<'r> Routine<'r, '_> {
    pub fn elements_of(&self, literal: ExprId) -> &'r [Element] {
        let ExprKind::Composite(elements) = self.body.exprs[literal].kind else { unreachable!() };
        elements.of(&self.body.elements)
    }

    /// The value of a composite literal.
    pub fn composite(&mut self, literal: ExprId) -> Val {
        let ty = self.type_of(literal);
        match self.kind(ty) {
            TypeKind::Map(..) => self.map_literal(literal, ty).into(),
            TypeKind::Slice(element) => {
                let (array, len) = self.backing_array(literal, element);
                let start = self.build(literal, array, AllocKind::Object, name!("slice literal"));
                let len = self.word(len as i64);
                Val::of(&[start, len, len])
            }
            _ if self.is_small(ty) => {
                let zero = self.zero(ty);
                let Place::Fixed(mut parts) = zero.into() else { unreachable!() };
                let pieces = self.catalog().pieces(ty);
                for element in self.elements_of(literal) {
                    let (offset, member) = self.member(ty, element.key);
                    let val = self.expr_as(element.value, member);
                    if let Some(offset) = offset.filter(|_| !val.all().is_empty()) {
                        let first =
                            pieces.partition_point(|piece| u64::from(piece.offset) < offset);
                        parts[first..][..val.all().len()].copy_from_slice(val.all());
                    }
                }
                Val::Parts(parts)
            }
            _ => Val::Owned(self.build(literal, ty, AllocKind::Variable, name!("literal"))),
        }
    }

    /// The address of a new object that holds the value of a composite literal.
    pub fn new_composite(&mut self, literal: ExprId, kind: AllocKind, name: Name) -> Value {
        let ty = self.type_of(literal);
        if matches!(self.kind(ty), TypeKind::Struct(_) | TypeKind::Array(..))
            && self.evaluated_early(literal).is_none()
        {
            return self.build(literal, ty, kind, name);
        }
        let val = self.expr(literal);
        self.at_expr(literal);
        let object = self.allocate(ty, kind, name);
        self.store(&Place::Memory(object, 0), &val, ty);
        object
    }

    /// The type and length of the array behind a slice literal.
    pub fn backing_array(&mut self, literal: ExprId, element: Type) -> (Type, u64) {
        let ends = self.elements_of(literal).iter().map(|element| match element.key {
            Key::Index(index) => index + 1,
            Key::Expr(_) => unreachable!("only maps have such keys"),
        });
        let len = ends.max().unwrap_or(0);
        (self.catalog().intern(TypeKind::Array(element, len)), len)
    }

    /// The offset and type of a member of the struct or array `ty`. A blank field has no offset,
    /// since it stays zero.
    pub fn member(&mut self, ty: Type, key: Key) -> (Option<u64>, Type) {
        let Key::Index(index) = key else { unreachable!("only maps have such keys") };
        match self.kind(ty) {
            TypeKind::Struct(fields) => {
                let (field, offset) = self.catalog().field(ty, index as usize);
                let is_blank =
                    self.catalog().fields(fields)[index as usize].member.name == name!("_");
                ((!is_blank).then_some(offset), field)
            }
            _ => {
                let element = self.element(ty);
                (Some(index * self.shape(element).size), element)
            }
        }
    }

    /// A new struct or array of type `ty` with the elements of `literal`.
    fn build(&mut self, literal: ExprId, ty: Type, kind: AllocKind, name: Name) -> Value {
        if self.is_ordered(literal) {
            let mut image = Image::template();
            self.put_members(&mut image, 0, literal, ty);
            self.hoist_leftovers(&image);
            self.at_expr(literal);
            let object = self.allocate(ty, kind, name);
            self.fill_from(image, object, ty);
            return object;
        }
        // With the values at hand first, the stores go to memory that is known to be new.
        let mut members = Vec::new();
        self.collect_members(literal, ty, 0, &mut members);
        self.at_expr(literal);
        let object = self.allocate(ty, kind, name);
        for (offset, val, ty) in members {
            match &val {
                Val::Parts(parts) if parts.iter().all(|&part| self.known(part) == Some(0)) => {}
                _ => self.store(&Place::Memory(object, offset), &val, ty),
            }
        }
        object
    }

    fn collect_members(
        &mut self,
        literal: ExprId,
        ty: Type,
        base: u64,
        members: &mut Vec<(u64, Val, Type)>,
    ) {
        for element in self.elements_of(literal) {
            let ((offset, member), value) = (self.member(ty, element.key), element.value);
            let is_nested = matches!(self.body.exprs[value].kind, ExprKind::Composite(_))
                && self.type_of(value) == member
                && !self.is_small(member)
                && !self.is_ordered(value);
            match offset {
                Some(offset) if is_nested => {
                    self.collect_members(value, member, base + offset, members)
                }
                Some(offset) => members.push((base + offset, self.expr_as(value, member), member)),
                None => drop(self.expr(value)),
            }
        }
    }

    fn map_literal(&mut self, literal: ExprId, ty: Type) -> Value {
        let (elements, (key_type, element_type)) = (self.elements_of(literal), self.map_types(ty));
        let hint = self.word(elements.len() as i64);
        self.at_expr(literal);
        let map = self.make_map(ty, hint);
        let entries = elements.iter().map(|element| match element.key {
            Key::Expr(key) => (key, element.value),
            Key::Index(_) => unreachable!("a map's keys are expressions"),
        });
        if elements.len() < TABLE_ELEMENTS {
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
        let (size, (_, element_offset)) = (self.shape(pair).size, self.catalog().field(pair, 1));
        let table_type = self.catalog().intern(TypeKind::Array(pair, elements.len() as u64));
        let table = self.table(table_type, |this, image| {
            for ((key, value), index) in entries.zip(0..) {
                this.put(image, index * size, key, key_type);
                this.put(image, index * size + element_offset, value, element_type);
            }
        });
        self.at_expr(literal);
        self.repeat(elements.len() as u64, |this, index| {
            let entry = this.element_address(table, index, pair);
            let key = this.load(&Place::Memory(entry, 0), key_type);
            let place = this.map_entry(ty, map, &key);
            let val = this.load(&Place::Memory(entry, element_offset), element_type);
            this.store(&place, &val, element_type);
        });
        map
    }
}
