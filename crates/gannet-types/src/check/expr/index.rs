//! `x[i]` and `x[i:j:k]`.

use gannet_base::{Pos, Span};
use gannet_syntax as syntax;

use crate::check::Checker;
use crate::check::expr::operand::{Class, Meaning, Mode, Operand};
use crate::query::Query;
use crate::tree::{ExprId, ExprKind};
use crate::{Basic, Type, TypeKind, Untyped};

/// A checked index, with its value if it is constant.
pub type Index = (ExprId, Option<u64>);

impl Checker<'_> {
    pub fn index(
        &mut self,
        base: syntax::ExprId,
        indices: syntax::List<syntax::ExprId>,
        open: Pos,
        span: Span,
    ) -> Option<Meaning> {
        let base_span = self.span(base);
        let operand = match self.meaning(base) {
            Some(Meaning::GenericType(generic)) => {
                return self.instance(generic, indices, span).map(Meaning::Type);
            }
            Some(Meaning::GenericFunc(generic)) if generic.args.is_empty() => {
                return self.with_type_arguments(generic, indices, span);
            }
            Some(Meaning::Type(_)) => {
                self.fail(span, format!("{} is not a generic type", self.quote(base_span)))
            }
            meaning => meaning.and_then(|meaning| self.single_value(meaning, base_span)),
        };
        let Some(operand) = operand else {
            self.discard_all(indices);
            return None;
        };
        let indices = &self.file[indices];
        if let Some(&extra) = indices.get(1) {
            self.error(self.span(extra), "only one index is allowed here");
            indices[1..].iter().for_each(|&index| self.discard(index));
        }
        self.element(operand, indices[0], open, span).map(Meaning::Value)
    }

    fn element(
        &mut self,
        mut base: Operand,
        index: syntax::ExprId,
        open: Pos,
        span: Span,
    ) -> Option<Operand> {
        if let Some(TypeKind::Map(key_type, element)) = self.core(base.ty) {
            let key = self.value_for(index, key_type, "as the key")?;
            return self.operand(
                Mode::MapElement,
                ExprKind::Index(base.expr, key),
                element,
                open,
                span,
            );
        }
        let Some((element, len, has_address)) = self.sequence(base) else {
            self.discard(index);
            return self.fail(base.span, format!("{} cannot be indexed", self.describe(base)));
        };
        self.make_typed(&mut base)?;
        let (index, _) = self.index_value(index, len, "an index")?;
        let mode = if has_address { Mode::Variable } else { Mode::Value };
        self.operand(mode, ExprKind::Index(base.expr, index), element, open, span)
    }

    /// The element type of a string, array or slice, the length if it is known, and whether the
    /// elements have addresses.
    fn sequence(&mut self, base: Operand) -> Option<(Type, Option<u64>, bool)> {
        let mut len = self.constant_length(base);
        let mut has_address = true;
        let element = self.common(base.ty, |this, shape| {
            let (array, is_indirect) = match shape {
                TypeKind::Slice(element) => return Some(element),
                TypeKind::Basic(Basic::String) | TypeKind::Untyped(Untyped::String) => {
                    has_address = false;
                    return Some(Type::BYTE);
                }
                TypeKind::Pointer(array) => (this.shape(array), true),
                _ => (shape, false),
            };
            let TypeKind::Array(element, count) = array else { return None };
            has_address &= is_indirect || base.mode == Mode::Variable;
            len = Some(len.map_or(count, |len| len.min(count)));
            Some(element)
        })?;
        Some((element, len, has_address))
    }

    fn constant_length(&self, operand: Operand) -> Option<u64> {
        Some(self.constant(operand)?.as_bytes()?.len() as u64)
    }

    /// Checks an index or a size. If it is constant, it must be below `limit`.
    pub(super) fn index_value(
        &mut self,
        id: syntax::ExprId,
        limit: Option<u64>,
        what: &str,
    ) -> Option<Index> {
        let mut operand = self.value(id)?;
        self.expect_integer(&mut operand, what)?;
        let Some(constant) = self.constant(operand) else { return Some((operand.expr, None)) };
        let rule = match (constant.as_i64(), limit) {
            _ if constant.is_negative() => "cannot be negative".into(),
            (Some(value), Some(limit)) if value as u64 >= limit => {
                format!("here must be below {limit}")
            }
            (Some(value), _) => return Some((operand.expr, Some(value as u64))),
            (None, _) => "must fit in an int".into(),
        };
        self.fail(operand.span, format!("{what} {rule}, and this is {constant}"))
    }

    /// Makes sure that an operand is an integer. An untyped one becomes an `int`.
    pub(super) fn expect_integer(&mut self, operand: &mut Operand, what: &str) -> Option<()> {
        if operand.ty.is_untyped_number() {
            self.adapt_or_report(operand, Type::INT)?;
        }
        if self.is(operand.ty, Class::INTEGER) {
            return Some(());
        }
        self.fail(
            operand.span,
            format!("{what} must be an integer, and {} is not", self.describe(*operand)),
        )
    }

    pub fn slice(
        &mut self,
        base: syntax::ExprId,
        bounds: [Option<syntax::ExprId>; 3],
        open: Pos,
        span: Span,
    ) -> Option<Operand> {
        let sliced = self.value(base).and_then(|mut operand| {
            let (ty, len) = self.sliced_type(operand, bounds[2].is_some())?;
            self.make_typed(&mut operand)?;
            Some((operand, ty, len))
        });
        let limit = sliced.and_then(|(_, _, len)| len).map(|len| len + 1);
        let (mut exprs, mut floor) = ([None; 3], 0);
        for (slot, id) in exprs.iter_mut().zip(bounds).filter_map(|(slot, id)| Some((slot, id?))) {
            let Some((expr, value)) = self.index_value(id, limit, "a slice's bound") else {
                continue;
            };
            *slot = Some(expr);
            match value {
                Some(value) if value < floor => {
                    self.error(
                        self.span(id),
                        format!("a slice's bounds cannot fall, and {value} follows {floor}"),
                    );
                }
                _ => floor = value.unwrap_or(floor),
            }
        }
        let (operand, ty, _) = sliced?;
        self.operand(Mode::Value, ExprKind::Slice(operand.expr, exprs), ty, open, span)
    }

    /// The type of a slice of `operand`, and the operand's length if it is known.
    fn sliced_type(&mut self, operand: Operand, has_max: bool) -> Option<(Type, Option<u64>)> {
        let core = self.core(operand.ty);
        let array = match core {
            Some(TypeKind::Pointer(array)) => Some(self.shape(array)),
            _ => core,
        };
        let reason = match (core, array) {
            (Some(TypeKind::Slice(_)), _) => return Some((operand.ty, None)),
            (Some(TypeKind::Array(..)), _) if operand.mode != Mode::Variable => {
                ": the array has no address"
            }
            (_, Some(TypeKind::Array(element, len))) => {
                return Some((self.package.types.intern(TypeKind::Slice(element)), Some(len)));
            }
            _ if !self.is_bytes_or_string(operand.ty) => "",
            _ if has_max => " with three indices: a string has no capacity",
            _ => return Some((operand.ty.or_default(), self.constant_length(operand))),
        };
        self.fail(operand.span, format!("{} cannot be sliced{reason}", self.describe(operand)))
    }

    /// Whether each type that `ty` stands for is a string or a slice of bytes.
    pub(super) fn is_bytes_or_string(&mut self, ty: Type) -> bool {
        self.holds_for_all(ty, |this, ty| {
            this.is(ty, Class::STRING) || this.shape(ty) == TypeKind::Slice(Type::BYTE)
        })
    }
}
