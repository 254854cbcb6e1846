//! Literals of structs, arrays and slices. A long one is copied from read-only data, and only its parts that are not
//! constant are computed.

use gannet_base::{Name, name};
use gannet_ssa::{AllocKind, Op, Value};
use gannet_types::tree::{Element, ExprId, ExprKind, Key};
use gannet_types::{Type, TypeKind};

use crate::data::statics::{Image, Leftover};
use crate::emit::Emitter;
use crate::memory::{Place, Val};

/// From this many elements on, an array, slice or map literal is built from a table.
pub const TABLE_ELEMENTS: usize = 8;
/// The same for a struct.
const TABLE_FIELDS: usize = 64;
/// With more ordered operations than this, a long literal stores their results as they come.
const MAX_HELD_RESULTS: usize = 32;

/// A long literal whose ordered operations have run, and whose variables have not been read.
pub struct Unfinished {
    object: Value,
    pub rest: Vec<Leftover>,
}

impl<'r> Emitter<'r, '_> {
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
            _ => unreachable!("a slice's keys are indices"),
        });
        let len = ends.max().unwrap_or(0);
        (self.catalog().intern(TypeKind::Array(element, len)), len)
    }

    /// The offset and type of a member of the struct or array `ty`. A blank field has no offset,
    /// since it stays zero.
    pub fn member(&mut self, ty: Type, key: Key) -> (Option<u64>, Type) {
        let index = match key {
            Key::Index(index) => index,
            Key::Promoted(member) => {
                let (field, offset) = self.catalog().cx.promoted_field(ty, member);
                return (Some(offset), field);
            }
            Key::Expr(_) => unreachable!("only maps have such keys"),
        };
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

    fn is_long(&mut self, literal: ExprId) -> bool {
        let (count, ty) = (self.elements_of(literal).len(), self.type_of(literal));
        count >= TABLE_ELEMENTS
            && match self.kind(ty) {
                TypeKind::Slice(_) => true,
                TypeKind::Struct(_) if count < TABLE_FIELDS => false,
                _ => !self.is_small(ty),
            }
    }

    /// Runs the ordered operations in a literal that is not a map's.
    pub fn hoist_elements(&mut self, literal: ExprId) {
        let mut ty = self.type_of(literal);
        if !self.is_long(literal) || !self.has_ordered(literal, MAX_HELD_RESULTS) {
            for element in self.elements_of(literal) {
                let to = self.catalog().member_type(ty, element.key);
                self.hoist_as(element.value, to);
            }
        } else if !self.unfinished.contains_key(&literal) {
            if let TypeKind::Slice(element) = self.kind(ty) {
                ty = self.backing_array(literal, element).0;
            }
            let Unfinished { object, rest } = self.copy_template(literal, ty);
            let rest = self.hoist_leftovers(rest, Some(object));
            self.unfinished.insert(literal, Unfinished { object, rest });
        }
    }

    /// A new struct or array of type `ty` with the constants of `literal`.
    fn copy_template(&mut self, literal: ExprId, ty: Type) -> Unfinished {
        let mut image = Image::template();
        self.put_members(&mut image, 0, literal, ty);
        self.at_expr(literal);
        let object = self.allocate(ty, AllocKind::Object, name!("literal"));
        Unfinished { object, rest: self.fill_from(image, object, ty) }
    }

    /// A new struct or array of type `ty` with the elements of `literal`.
    fn build(&mut self, literal: ExprId, ty: Type, kind: AllocKind, name: Name) -> Value {
        if self.is_long(literal) {
            let started = self.unfinished.remove(&literal);
            let Unfinished { object, rest } =
                started.unwrap_or_else(|| self.copy_template(literal, ty));
            if let Op::Alloc(id) = self.b.func.ops[object] {
                (self.b.func.allocs[id].kind, self.b.func.allocs[id].name) = (kind, name);
            }
            rest.into_iter().for_each(|leftover| self.store_leftover(leftover, Some(object)));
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
                && !self.is_long(value);
            match offset {
                Some(offset) if is_nested => {
                    self.collect_members(value, member, base + offset, members)
                }
                Some(offset) => members.push((base + offset, self.expr_as(value, member), member)),
                None => drop(self.expr(value)),
            }
        }
    }
}
