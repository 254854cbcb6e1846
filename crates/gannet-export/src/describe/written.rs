//! Types as the source writes them.

use gannet_base::name;
use gannet_syntax::{self as syntax, BinaryOp, ExprId, ExprKind, List, SignatureId, UnaryOp};

use super::Describer;
use super::names::basic_number;
use crate::spelling::{Direction, Field, Ident, Signature, Type, TypeId};

impl Describer<'_> {
    /// The type or union that `id` denotes.
    pub(super) fn written(&mut self, id: ExprId) -> TypeId {
        let (file, id) = (self.file(), self.file().unparen(id));
        let ty = match file[id].kind {
            ExprKind::Name(_) | ExprKind::Selector { .. } => self.named(id, Vec::new()),
            ExprKind::Index { base, indices, .. } => {
                let args = file[indices].iter().map(|&arg| self.written(arg)).collect();
                self.named(file.unparen(base), args)
            }
            ExprKind::Unary { op: UnaryOp::Star, operand } => Type::Pointer(self.written(operand)),
            ExprKind::SliceType(element) | ExprKind::Ellipsis(element) => {
                Type::Slice(self.written(element))
            }
            ExprKind::ArrayType { len: Some(len), element } => {
                Type::Array(self.lengths[&file[len].span.start], self.written(element))
            }
            ExprKind::MapType { key, value } => Type::Map(self.written(key), self.written(value)),
            ExprKind::ChanType { direction, element } => {
                let direction = match direction {
                    syntax::Direction::Both => Direction::Both,
                    syntax::Direction::Send => Direction::Send,
                    syntax::Direction::Receive => Direction::Receive,
                };
                Type::Chan(direction, self.written(element))
            }
            ExprKind::FuncType(signature) => Type::Func(self.signature(signature)),
            ExprKind::StructType(fields) => self.struct_type(fields),
            ExprKind::InterfaceType(elements) => self.interface_type(elements),
            _ if self.is_union(id) => self.union(id),
            other => unreachable!("{other:?} was checked as a type"),
        };
        self.add(ty)
    }

    fn named(&mut self, id: ExprId, args: Vec<TypeId>) -> Type {
        let name = self.file().ident(id).map(|ident| ident.name);
        if let Some(index) = self.item.params.iter().position(|&param| Some(param) == name) {
            return Type::Param(index);
        }
        let object = self.resolve(id).expect("the type's name was checked");
        basic_number(object).map_or(Type::Named(object, args), Type::Basic)
    }

    /// Brings `fields` into scope as type parameters, after those that are in scope already.
    pub(super) fn type_params(&mut self, fields: List<syntax::Field>) -> Vec<(Ident, TypeId)> {
        let names = self.file()[fields].iter().filter_map(|field| field.name);
        self.item.params.extend(names.map(|ident| ident.name));
        self.fields(fields, |this, constraint| match this.written(constraint) {
            union if this.is_union(constraint) => {
                let (methods, embedded) = (Vec::new(), vec![union]);
                this.add(Type::Interface { methods, embedded, is_implicit: true })
            }
            other => other,
        })
    }

    pub(super) fn signature(&mut self, id: SignatureId) -> Signature {
        let (file, syntax::Signature { params, results }) = (self.file(), self.file()[id]);
        let last = file[params].last().map(|param| file[param.ty].kind);
        Signature {
            params: self.fields(params, Self::written),
            results: self.fields(results, Self::written),
            is_variadic: matches!(last, Some(ExprKind::Ellipsis(_))),
        }
    }

    /// A type that several names share is read once.
    fn fields(
        &mut self,
        fields: List<syntax::Field>,
        read: impl Fn(&mut Self, ExprId) -> TypeId,
    ) -> Vec<(Ident, TypeId)> {
        let mut all = Vec::with_capacity(fields.len());
        for group in self.file()[fields].chunk_by(|a, b| a.ty == b.ty) {
            let ty = read(self, group[0].ty);
            all.extend(group.iter().map(|&field| (self.name_of(field), ty)));
        }
        all
    }

    /// The name of a field or parameter. One without a name is where its type is.
    pub(super) fn name_of(&mut self, field: syntax::Field) -> Ident {
        let pos = self.file()[field.ty].span.start;
        self.ident(field.name.unwrap_or(syntax::Ident { name: name!(""), pos }))
    }

    fn struct_type(&mut self, list: List<syntax::Field>) -> Type {
        let (file, mut fields) = (self.file(), Vec::with_capacity(list.len()));
        for (field, (mut ident, ty)) in file[list].iter().zip(self.fields(list, Self::written)) {
            let mut inner = field.ty;
            while ident.name == name!("") {
                match file[inner].kind {
                    ExprKind::Name(name) => ident.name = name,
                    ExprKind::Selector { name, .. } => ident.name = name.name,
                    ExprKind::Unary { operand: it, .. } | ExprKind::Index { base: it, .. } => {
                        inner = it
                    }
                    other => unreachable!("{other:?} was checked as an embedded field"),
                }
            }
            let source = &self.context.package.sources.sources()[self.item.file];
            let tag = field.tag.map(|it| syntax::string_value(source.slice(file[it].span)));
            let tag = tag.unwrap_or_default().into_owned();
            fields.push(Field { ident, ty, tag, is_embedded: field.name.is_none() });
        }
        Type::Struct(fields)
    }

    fn interface_type(&mut self, elements: List<syntax::Field>) -> Type {
        let (file, mut methods, mut embedded) = (self.file(), Vec::new(), Vec::new());
        for element in &file[elements] {
            match (element.name, file[element.ty].kind) {
                (Some(name), ExprKind::FuncType(signature)) => {
                    methods.push((self.ident(name), self.signature(signature)))
                }
                _ => embedded.push(self.written(element.ty)),
            }
        }
        Type::Interface { methods, embedded, is_implicit: false }
    }

    fn is_union(&self, id: ExprId) -> bool {
        matches!(
            self.file()[self.file().unparen(id)].kind,
            ExprKind::Binary { op: BinaryOp::Or, .. } | ExprKind::Unary { op: UnaryOp::Tilde, .. }
        )
    }

    fn union(&mut self, id: ExprId) -> Type {
        let (file, mut terms, mut pending) = (self.file(), Vec::new(), vec![id]);
        while let Some(id) = pending.pop() {
            match file[file.unparen(id)].kind {
                ExprKind::Binary { left, right, .. } => pending.extend([right, left]),
                ExprKind::Unary { op: UnaryOp::Tilde, operand } => {
                    terms.push((true, self.written(operand)))
                }
                _ => terms.push((false, self.written(id))),
            }
        }
        Type::Union(terms)
    }
}
