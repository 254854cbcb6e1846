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

    pub(super) fn key_and_value(
        &self,
        id: syntax::ExprId,
    ) -> (Option<syntax::ExprId>, syntax::ExprId) {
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
            _ => self.value_toward(id, ty),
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
}
