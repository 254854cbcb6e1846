//! The elements of a struct's literal.

use gannet_base::{Name, Pos, Span, name};
use gannet_syntax::{self as syntax, ExprKind as Syntax, Ident};
use gannet_target::Release;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{Checker, counted};
use crate::query::{Found, Members, Miss, Query, Selection};
use crate::tree::{Element, ExprId, Key};
use crate::{Field, List, Member, Type, TypeKind};

/// The field that an element sets.
struct Slot {
    /// The indices of the embedded fields on the way, and then its own.
    path: SmallVec<[u32; 4]>,
    member: Member,
    ty: Type,
}

impl Slot {
    fn own(fields: &[Field], index: u32) -> Self {
        let Field { member, ty, .. } = fields[index as usize];
        Self { path: smallvec![index], member, ty }
    }
}

/// The fields that a literal has set so far, and the embedded ones on the way to them, as a tree.
#[derive(Default)]
struct Given {
    /// By the number of the parent, which for the literal is 0, and the index in it.
    nodes: FxHashMap<(usize, u32), Node>,
}

#[derive(Clone, Copy)]
struct Node {
    number: usize,
    /// The first key that led here.
    key: Name,
    /// That key names this very field.
    is_whole: bool,
}

impl Given {
    /// Adds `slot`. Gives an earlier key whose field overlaps it, if there is one.
    fn add(&mut self, slot: &Slot) -> Option<Name> {
        let mut parent = 0;
        for (&index, depth) in slot.path.iter().zip(1..) {
            let (number, is_whole) = (self.nodes.len() + 1, depth == slot.path.len());
            let new = Node { number, key: slot.member.name, is_whole };
            let node = *self.nodes.entry((parent, index)).or_insert(new);
            if node.number != number && (is_whole || node.is_whole) {
                return Some(node.key);
            }
            parent = node.number;
        }
        None
    }
}

impl Checker<'_> {
    pub(super) fn struct_elements(
        &mut self,
        written: &[syntax::ExprId],
        ty: Type,
        fields: List<Field>,
        span: Span,
    ) -> Vec<Element> {
        let is_keyed = written.first().is_none_or(|&first| self.key_and_value(first).0.is_some());
        let (mut elements, mut given) = (Vec::with_capacity(written.len()), Given::default());
        for (position, &id) in written.iter().enumerate() {
            let (key, value) = self.key_and_value(id);
            let slot = match key {
                _ if key.is_some() != is_keyed => {
                    self.fail(self.span(id), "either all fields of a literal are named, or none is")
                }
                Some(key) => self.keyed_field(key, ty, fields),
                None => self.positional_field(position, ty, fields, self.span(id)),
            };
            let Some(slot) = slot else {
                self.discard(value);
                continue;
            };
            if is_keyed
                && written.len() > 1
                && let Some(earlier) = given.add(&slot)
            {
                self.report_overlap(self.span(id), slot.member.name, earlier);
            }
            let key = match slot.path[..] {
                [index] => Key::Index(index.into()),
                _ => Key::Promoted(slot.member),
            };
            elements.extend(self.field_value(value, slot.ty).map(|value| Element { key, value }));
        }
        if let Some(missing) = self.types().fields(fields).get(written.len()).filter(|_| !is_keyed)
        {
            let message = format!(
                "the literal of {} has no value for the field `{}`",
                self.show(ty),
                missing.member.name
            );
            self.error(Pos(span.end.0 - 1), message)
                .hint("name the fields, and the rest will be zero");
        }
        elements
    }

    fn field_value(&mut self, id: syntax::ExprId, ty: Type) -> Option<ExprId> {
        if let Syntax::Composite { ty: None, .. } = self.file[id].kind {
            self.discard(id);
            return self.fail(
                self.span(id),
                format!("a literal in a struct needs its type, {}, written out", self.show(ty)),
            );
        }
        self.value_for(id, ty, "as the field")
    }

    fn keyed_field(&mut self, key: syntax::ExprId, ty: Type, fields: List<Field>) -> Option<Slot> {
        let Some(ident) = self.file.ident(key).filter(|ident| ident.name != name!("_")) else {
            return self.fail(
                self.span(key),
                format!("{} is not the name of a field", self.quote(self.span(key))),
            );
        };
        let member = self.member(ident.name);
        if let Some(index) = self.field_index(fields, member) {
            return Some(Slot::own(self.types().fields(fields), index));
        }
        if self.config.release >= Release::Go1_27 {
            return self.promoted_key(ident, ty, fields);
        }
        let hint = match self.select(ty, member) {
            Ok(selection) if !selection.path.is_empty() => {
                Some("set it in a literal of the embedded type".into())
            }
            _ => self.similar_member(ty, member),
        };
        self.error(ident, format!("{} has no field `{}` of its own", self.show(ty), ident.name))
            .hint = hint;
        None
    }

    /// The field that `key` means in a literal of `ty`, which has none of that name among its `fields`.
    fn promoted_key(&mut self, key: Ident, ty: Type, fields: List<Field>) -> Option<Slot> {
        let (name, member) = (key.name, self.member(key.name));
        let bare = self.package.types.intern(TypeKind::Struct(fields));
        let (message, hint) = match self.select(bare, member) {
            Ok(Selection { is_indirect: true, found: Found::Field(..), .. }) => (
                format!(
                    "the field `{name}` is behind an embedded pointer, so a literal cannot set it"
                ),
                Some("set it in a literal of the embedded type".into()),
            ),
            Ok(Selection { mut path, found: Found::Field(index, ty), .. }) => {
                self.require(27, key, "a promoted field as the key of a literal");
                path.push(index);
                return Some(Slot { path, member, ty });
            }
            Ok(_) => (format!("`{name}` is a method of {}, not a field", self.show(ty)), None),
            Err(Miss::Ambiguous) => (
                format!(
                    "`{name}` is ambiguous: {} embeds it twice at the same depth",
                    self.show(ty)
                ),
                None,
            ),
            Err(Miss::Absent) => (
                format!("{} has no field `{name}`", self.show(ty)),
                self.similar_member(ty, member),
            ),
        };
        self.error(key, message).hint = hint;
        None
    }

    #[cold]
    fn report_overlap(&mut self, span: Span, name: Name, earlier: Name) {
        if name == earlier {
            self.error(span, format!("the field `{name}` is given twice"));
        } else {
            self.error(span, format!("the fields `{earlier}` and `{name}` are both given, and one is inside the other"));
        }
    }

    fn positional_field(
        &mut self,
        position: usize,
        ty: Type,
        fields: List<Field>,
        span: Span,
    ) -> Option<Slot> {
        match self.types().fields(fields).get(position) {
            Some(field) if field.member.package.is_none_or(|path| path == self.package.path) => {
                Some(Slot::own(self.types().fields(fields), position as u32))
            }
            Some(field) => self.fail(
                span,
                format!("the field `{}` of {} is not exported", field.member.name, self.show(ty)),
            ),
            None if position > fields.len() => None,
            None => self.fail(
                span,
                format!("{} has only {}", self.show(ty), counted(fields.len(), "field")),
            ),
        }
    }
}
