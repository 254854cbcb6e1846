//! Composite literals.

use gannet_syntax::ExprKind as Syntax;

use super::*;
use crate::tree::{Element, Key};

impl Checker<'_> {
    /// Checks a composite literal. `implied` is its type if it is an element of another.
    pub(super) fn composite(
        &mut self,
        id: syntax::ExprId,
        implied: Option<Type>,
    ) -> Option<Operand> {
        let syntax::Expr { kind: Syntax::Composite { ty, elements, open }, span } = self.file[id]
        else {
            return None;
        };
        let written = &self.file[elements];
        if let Some(Syntax::ArrayType { len: None, element }) = ty.map(|ty| self.file[ty].kind) {
            let element = self.value_type(element);
            let (list, len) = self.indexed_elements(written, element, None);
            let ty = self.array_type(element, len, span);
            return self.finish_composite(list, ty, open, span);
        }
        let whole = ty.map(|ty| self.type_expr(ty)).or(implied).unwrap_or(Type::INVALID);
        let pointee = match self.core(whole) {
            Some(TypeKind::Pointer(pointee)) if ty.is_none() => Some(pointee),
            _ => None,
        };
        let ty = pointee.unwrap_or(whole);
        let list = match self.core(ty) {
            Some(TypeKind::Struct(fields)) => self.struct_elements(written, ty, fields, span),
            Some(TypeKind::Array(element, len)) => {
                self.indexed_elements(written, element, Some(len)).0
            }
            Some(TypeKind::Slice(element)) => self.indexed_elements(written, element, None).0,
            Some(TypeKind::Map(key, value)) => self.map_elements(written, key, value),
            _ => {
                self.discard_all(elements);
                if !self.is_invalid(ty) {
                    self.error(span, format!("{} has no composite literals", self.show(whole)));
                }
                return None;
            }
        };
        let literal = self.finish_composite(list, ty, open, span)?;
        if pointee.is_none() {
            return Some(literal);
        }
        self.operand(Mode::Value, ExprKind::AddressOf(literal.expr), whole, open, span)
    }

    fn finish_composite(
        &mut self,
        elements: Vec<Element>,
        ty: Type,
        open: Pos,
        span: Span,
    ) -> Option<Operand> {
        let list = List::append(&mut self.body.elements, elements);
        self.operand(Mode::Value, ExprKind::Composite(list), ty, open, span)
    }

    fn key_and_value(&self, id: syntax::ExprId) -> (Option<syntax::ExprId>, syntax::ExprId) {
        match self.file[id].kind {
            Syntax::KeyValue { key, value } => (Some(key), value),
            _ => (None, id),
        }
    }

    /// Checks an element or key, which may be a literal without its type.
    fn literal_part(&mut self, id: syntax::ExprId, ty: Type, context: &str) -> Option<Operand> {
        let mut operand = match self.file[id].kind {
            Syntax::Composite { ty: None, .. } => {
                self.depth += 1;
                let literal = self.composite(id, Some(ty));
                self.depth -= 1;
                literal
            }
            _ => self.value(id),
        }?;
        self.assign(&mut operand, ty, context)?;
        Some(operand)
    }

    /// The elements of an array or slice, and the length that they imply.
    fn indexed_elements(
        &mut self,
        written: &[syntax::ExprId],
        ty: Type,
        limit: Option<u64>,
    ) -> (Vec<Element>, u64) {
        let has_keys = written.iter().any(|&id| self.key_and_value(id).0.is_some());
        let (mut elements, mut seen) = (Vec::with_capacity(written.len()), FxHashSet::default());
        let (mut next, mut len) = (0, 0);
        for &id in written {
            let (key, value) = self.key_and_value(id);
            let index = match key {
                Some(key) => self.constant_index(key, limit),
                None if Some(next) == limit => self.fail(
                    self.span(id),
                    format!("the array has room for only {}", counted(next as usize, "element")),
                ),
                None => Some(next),
            };
            next = index.unwrap_or(next) + 1;
            len = len.max(next);
            if let Some(index) = index.filter(|&index| has_keys && !seen.insert(index)) {
                self.error(self.span(id), format!("the index {index} is given twice"));
            }
            let value = self.literal_part(value, ty, "as the element");
            elements.extend(
                value.map(|value| Element { key: Key::Index(next - 1), value: value.expr }),
            );
        }
        (elements, len)
    }

    fn constant_index(&mut self, key: syntax::ExprId, limit: Option<u64>) -> Option<u64> {
        if let Syntax::Composite { ty: None, .. } = self.file[key].kind {
            return self.fail(self.span(key), "an index must be an integer");
        }
        let (_, value) = self.index_value(key, limit, "an index")?;
        value.or_else(|| self.fail(self.span(key), "an index in a literal must be a constant"))
    }

    fn map_elements(
        &mut self,
        written: &[syntax::ExprId],
        key_type: Type,
        value_type: Type,
    ) -> Vec<Element> {
        let (mut elements, mut seen) = (Vec::with_capacity(written.len()), FxHashMap::default());
        for &id in written {
            let (Some(key), value) = self.key_and_value(id) else {
                self.error(self.span(id), "an element of a map needs a key");
                self.discard(id);
                continue;
            };
            let key = self.literal_part(key, key_type, "as the key");
            if let Some(key) = key {
                self.check_distinct(&mut seen, key, "key");
            }
            let pair = key.zip(self.literal_part(value, value_type, "as the element"));
            elements.extend(
                pair.map(|(key, value)| Element { key: Key::Expr(key.expr), value: value.expr }),
            );
        }
        elements
    }

    /// Reports a constant that is in `seen`, and adds one that is not.
    pub(super) fn check_distinct(
        &mut self,
        seen: &mut FxHashMap<(Constant, Type), Span>,
        operand: Operand,
        what: &str,
    ) {
        let ExprKind::Const(id) = self.body.exprs[operand.expr].kind else { return };
        let value = &self.body.constants[id];
        let first = *seen.entry((value.clone(), operand.ty)).or_insert(operand.span);
        if first != operand.span {
            self.error(operand.span, format!("the {what} {value} is given twice"))
                .note(first, "it is first given here");
        }
    }

    fn struct_elements(
        &mut self,
        written: &[syntax::ExprId],
        ty: Type,
        fields: List<Field>,
        span: Span,
    ) -> Vec<Element> {
        let is_keyed = written.first().is_none_or(|&first| self.key_and_value(first).0.is_some());
        let (mut elements, mut seen) = (Vec::with_capacity(written.len()), FxHashSet::default());
        for (position, &id) in written.iter().enumerate() {
            let (key, value) = self.key_and_value(id);
            let index = match key {
                _ if key.is_some() != is_keyed => {
                    self.fail(self.span(id), "either all fields of a literal are named, or none is")
                }
                Some(key) => self.keyed_field(key, ty, fields),
                None => self.positional_field(position, ty, fields, self.span(id)),
            };
            let Some(index) = index else {
                self.discard(value);
                continue;
            };
            let field = self.types().fields(fields)[index];
            if is_keyed && written.len() > 1 && !seen.insert(index) {
                self.error(
                    self.span(id),
                    format!("the field `{}` is given twice", field.member.name),
                );
            }
            let value = self.field_value(value, field.ty);
            elements.extend(value.map(|value| Element { key: Key::Index(index as u64), value }));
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

    fn keyed_field(&mut self, key: syntax::ExprId, ty: Type, fields: List<Field>) -> Option<usize> {
        let Some(ident) = self.file.ident(key).filter(|ident| ident.name != name!("_")) else {
            return self.fail(
                self.span(key),
                format!("{} is not the name of a field", self.quote(self.span(key))),
            );
        };
        let member = self.member(ident.name);
        let index = self.field_index(fields, member);
        if index.is_none() {
            let hint = match self.select(ty, member) {
                Ok(selection) if !selection.path.is_empty() => {
                    Some("set it in a literal of the embedded type".into())
                }
                _ => self.similar_member(ty, member),
            };
            self.error(
                ident,
                format!("{} has no field `{}` of its own", self.show(ty), ident.name),
            )
            .hint = hint;
        }
        index.map(|index| index as usize)
    }

    fn positional_field(
        &mut self,
        position: usize,
        ty: Type,
        fields: List<Field>,
        span: Span,
    ) -> Option<usize> {
        match self.types().fields(fields).get(position) {
            Some(field) if field.member.package.is_none_or(|path| path == self.package.path) => {
                Some(position)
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
