//! Turns the syntax of a type into a type.

use gannet_base::{Span, name};
use gannet_syntax::{self as syntax, Direction, ExprKind as Syntax, Ident, UnaryOp};

use crate::check::Checker;
use crate::check::expr::operand::{Class, Meaning};
use crate::check::report::counted;
use crate::check::scope::Target;
use crate::check::ty::deferred::Check;
use crate::query::Query;
use crate::table::TypeVec;
use crate::{ChanDir, Entity, EntityKind, Field, Type, TypeKind};

impl Checker<'_> {
    /// The type that `id` denotes, which may be a constraint.
    pub fn type_expr(&mut self, id: syntax::ExprId) -> Type {
        self.depth += 1;
        let ty = self.try_type(id).and_then(|ty| self.within_depth(ty, self.span(id)));
        self.depth -= 1;
        ty.unwrap_or(Type::INVALID)
    }

    /// The type that `id` denotes, which must be one that values can have.
    pub fn value_type(&mut self, id: syntax::ExprId) -> Type {
        let ty = self.type_expr(id);
        self.expect_value_type(ty, self.span(id));
        ty
    }

    pub fn expect_value_type(&mut self, ty: Type, span: Span) {
        match self.types().known_underlying(ty) {
            Some(known) if !matches!(self.kind(known), TypeKind::Constraint(_)) => {}
            _ => self.defer(Check::ValueType(ty), span),
        }
    }

    fn try_type(&mut self, id: syntax::ExprId) -> Option<Type> {
        let syntax::Expr { kind, span } = self.file[id];
        let kind = match kind {
            Syntax::Paren(inner) => return Some(self.type_expr(inner)),
            Syntax::Name(_) | Syntax::Selector { .. } => {
                let meaning = self.type_name(id)?;
                return self.as_type(meaning, span);
            }
            Syntax::Index { base, indices, .. } => {
                return self.written_instance(base, indices, span);
            }
            Syntax::Unary { op: UnaryOp::Star, operand } => {
                TypeKind::Pointer(self.value_type(operand))
            }
            Syntax::SliceType(element) => TypeKind::Slice(self.value_type(element)),
            Syntax::ArrayType { len: Some(len), element } => {
                let (len, element) = (self.array_length(len), self.value_type(element));
                return Some(self.array_type(element, len?, span));
            }
            Syntax::ArrayType { element, .. } => {
                self.value_type(element);
                return self
                    .fail(span, "`[...]` is allowed only on the type of a composite literal");
            }
            Syntax::Ellipsis(_) => {
                return self.fail(span, "only the last parameter can have `...`");
            }
            Syntax::MapType { key, value } => {
                let key_type = self.value_type(key);
                self.defer(Check::MapKey(key_type), self.span(key));
                TypeKind::Map(key_type, self.value_type(value))
            }
            Syntax::ChanType { direction, element } => self.channel_type(direction, element, span),
            Syntax::FuncType(signature) => return Some(self.signature(signature)),
            Syntax::StructType(fields) => return Some(self.struct_type(fields, span)),
            Syntax::InterfaceType(elements) => return Some(self.interface_type(elements)),
            Syntax::Bad => return None,
            _ => {
                self.error(span, format!("{} is not a type", self.quote(span)));
                self.discard(id);
                return None;
            }
        };
        Some(self.package.types.intern(kind))
    }

    /// What an expression that should name a type means. A name that is plainly something else is
    /// refused without looking at its declaration, which could be part of a cycle.
    fn type_name(&mut self, id: syntax::ExprId) -> Option<Meaning> {
        let Some(ident) = self.file.ident(id) else { return self.meaning(id) };
        let what = match self.lookup(ident.name) {
            Some(Target::Local(local)) => {
                self.body.is_used[local.index()] = true;
                "a variable"
            }
            Some(target @ Target::Entity(entity)) => match self.data(entity).kind {
                EntityKind::Var => "a variable",
                EntityKind::Const(_) | EntityKind::BrokenConst => "a constant",
                EntityKind::Func { .. } => "a function",
                _ => return self.bound_meaning(target, self.span(id)),
            },
            _ => return self.meaning(id),
        };
        self.fail(ident, format!("`{}` is {what}, not a type", ident.name))
    }

    pub fn as_type(&mut self, meaning: Meaning, span: Span) -> Option<Type> {
        match meaning {
            Meaning::Type(ty) => Some(ty),
            Meaning::GenericType(_) => self.report_uninstantiated(span),
            _ => self.fail(span, format!("{} is not a type", self.quote(span))),
        }
    }

    pub fn report_uninstantiated<T>(&mut self, span: Span) -> Option<T> {
        self.fail(span, format!("the generic type {} needs type arguments", self.quote(span)))
    }

    fn written_instance(
        &mut self,
        base: syntax::ExprId,
        indices: syntax::List<syntax::ExprId>,
        span: Span,
    ) -> Option<Type> {
        let base_span = self.span(base);
        match self.type_name(base) {
            Some(Meaning::GenericType(generic)) => return self.instance(generic, indices, span),
            Some(Meaning::Type(Type::INVALID)) | None => {}
            Some(_) => {
                _ = self.error(span, format!("{} is not a generic type", self.quote(base_span)))
            }
        }
        self.discard_all(indices);
        None
    }

    /// The written type arguments, unless one is invalid.
    pub fn type_arguments(&mut self, indices: syntax::List<syntax::ExprId>) -> Option<TypeVec> {
        let args: TypeVec = self.file[indices].iter().map(|&arg| self.value_type(arg)).collect();
        (!args.contains(&Type::INVALID)).then_some(args)
    }

    /// The instance of a generic type or alias.
    pub fn instance(
        &mut self,
        generic: Entity,
        indices: syntax::List<syntax::ExprId>,
        span: Span,
    ) -> Option<Type> {
        self.require(18, span, "an instance of a generic type");
        let own = self.type_arguments(indices)?;
        let (params, expected) = (self.data(generic).params, self.own_type_params(generic).len());
        if own.len() != expected {
            let (name, expected) = (self.data(generic).name, counted(expected, "type argument"));
            return self.fail(span, format!("`{name}` takes {expected}, not {}", own.len()));
        }
        let outer = params.len() - expected;
        let all = [&self.types().list(params)[..outer], &own].concat();
        let args = self.package.types.intern_list(&all);
        for (index, &arg) in self.file[indices].iter().enumerate() {
            self.note_argument(params, args, outer + index, self.span(arg));
        }
        if let EntityKind::TypeName(_) = self.data(generic).kind {
            return Some(self.package.types.intern(TypeKind::Named(generic, args)));
        }
        let aliased = self.complete(generic).then(|| self.data(generic).ty)?;
        let ty = self.package.types.substitute(aliased, params, args);
        self.within_depth(ty, span)
    }

    pub fn array_type(&mut self, element: Type, len: u64, span: Span) -> Type {
        let ty = self.package.types.intern(TypeKind::Array(element, len));
        self.defer(Check::Size(ty), span);
        ty
    }

    fn array_length(&mut self, id: syntax::ExprId) -> Option<u64> {
        let len = self.required_constant(id, "an array's length")?;
        let is_integer = len.ty.is_untyped() || self.is(len.ty, Class::INTEGER);
        let lack = match self.constant(len)? {
            value if !is_integer || !value.is_integer() => "an integer",
            value => match value.as_i64() {
                Some(value @ 0..) => {
                    self.package.array_lengths.push((self.span(id).start, value as u64));
                    return Some(value as u64);
                }
                _ => "from 0 to the greatest int",
            },
        };
        self.fail(
            len.span,
            format!("an array's length must be {lack}, and {} is not", self.describe(len)),
        )
    }

    fn channel_type(
        &mut self,
        direction: Direction,
        element: syntax::ExprId,
        span: Span,
    ) -> TypeKind {
        let direction = match direction {
            Direction::Both => ChanDir::Both,
            Direction::Send => ChanDir::Send,
            Direction::Receive => ChanDir::Receive,
        };
        let element = self.value_type(element);
        self.defer(Check::ChannelElement(element), span);
        TypeKind::Chan(direction, element)
    }

    pub fn signature(&mut self, id: syntax::SignatureId) -> Type {
        let syntax::Signature { params, results } = self.file[id];
        let (mut params, results) = (&self.file[params], &self.file[results]);
        self.check_unique(params.iter().chain(results).filter_map(|field| field.name));
        let mut variadic = None;
        if let Some((last, others)) = params.split_last()
            && let Syntax::Ellipsis(element) = self.file[last.ty].kind
        {
            (params, variadic) = (others, Some(element));
        }
        let mut params = self.field_types(params);
        if let Some(element) = variadic {
            let slice = TypeKind::Slice(self.value_type(element));
            params.push(self.package.types.intern(slice));
        }
        let results = self.field_types(results);
        self.package.types.func(&params, &results, variadic.is_some())
    }

    /// The type of each field. One that several share is checked once.
    fn field_types(&mut self, fields: &[syntax::Field]) -> TypeVec {
        let mut types = TypeVec::new();
        for group in fields.chunk_by(|a, b| a.ty == b.ty) {
            let ty = self.value_type(group[0].ty);
            types.extend(std::iter::repeat_n(ty, group.len()));
        }
        types
    }

    /// Reports each name that repeats an earlier one.
    pub fn check_unique(&mut self, idents: impl Iterator<Item = Ident>) {
        let mut idents: smallvec::SmallVec<[Ident; 16]> = idents.collect();
        idents.sort_unstable_by_key(|ident| (ident.name.index(), ident.pos));
        for group in idents.chunk_by(|a, b| a.name == b.name) {
            for &again in group[1..].iter().filter(|it| it.name != name!("_")) {
                self.report_redeclared(again, group[0].into());
            }
        }
    }

    fn struct_type(&mut self, list: syntax::List<syntax::Field>, span: Span) -> Type {
        let written = &self.file[list];
        let mut idents = Vec::with_capacity(written.len());
        let mut fields = Vec::with_capacity(written.len());
        for (field, ty) in written.iter().zip(self.field_types(written)) {
            let Some(ident) = field.name.or_else(|| self.embedded_name(field.ty)) else { continue };
            if field.name.is_none() {
                self.defer(Check::EmbeddedField(ty), self.span(field.ty));
            }
            let tag = field.tag.map(|tag| syntax::string_value(self.text(self.span(tag))));
            let tag = tag.and_then(|bytes| self.package.types.intern_tag(&bytes));
            idents.push(ident);
            fields.push(Field {
                member: self.member(ident.name),
                ty,
                tag,
                embedded: field.name.is_none(),
            });
        }
        self.check_unique(idents.into_iter());
        let fields = self.package.types.intern_fields(&fields);
        let ty = self.package.types.intern(TypeKind::Struct(fields));
        self.defer(Check::Size(ty), span);
        ty
    }

    fn embedded_name(&self, ty: syntax::ExprId) -> Option<Ident> {
        match self.file[ty].kind {
            Syntax::Unary { operand: inner, .. } | Syntax::Index { base: inner, .. } => {
                self.embedded_name(inner)
            }
            Syntax::Selector { name, .. } => Some(name),
            _ => self.file.ident(ty),
        }
    }
}
