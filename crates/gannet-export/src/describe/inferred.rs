//! The types of constants and variables that are declared without one.
//!
//! The value's syntax usually shows how the type is spelled. Where it does not, the checker's type
//! serves: the same type, but without aliases and the names of parameters.

use gannet_base::{Name, name};
use gannet_syntax::{BinaryOp, ExprId, ExprKind, List, LiteralKind, UnaryOp};
use gannet_types::{self as checker, Basic, ChanDir, EntityKind, TypeKind};

use super::Describer;
use crate::spelling::{Direction, Field, Ident, Object, Signature, Type, TypeId};

/// The number of the first untyped kind. The others follow it, as the basic types follow 1.
const UNTYPED_BOOL: u8 = 19;

impl Describer<'_> {
    /// The type of the name at `index` among the `count` of one line, which was `checked` as this.
    pub(super) fn type_of_value(
        &mut self,
        written: Option<ExprId>,
        values: List<ExprId>,
        count: usize,
        index: usize,
        checked: checker::Type,
    ) -> TypeId {
        let values = &self.file()[values];
        let found = match written {
            Some(ty) => Some(self.written(ty)),
            None if matches!(self.kind(checked), TypeKind::Untyped(_)) => None,
            None if values.len() == count => self.inferred(values[index], 0, checked),
            None => self.inferred(values[0], index, checked),
        };
        found.unwrap_or_else(|| self.converted(checked))
    }

    fn kind(&self, ty: checker::Type) -> TypeKind {
        self.context.package.types.kind(ty)
    }

    fn predeclared(&mut self, name: Name) -> TypeId {
        self.add(Type::Named(Object::predeclared(name), Vec::new()))
    }

    /// The type of the value at `index` among those that `id` gives, if its syntax shows it.
    fn inferred(&mut self, id: ExprId, index: usize, checked: checker::Type) -> Option<TypeId> {
        let (file, id) = (self.file(), self.file().unparen(id));
        let ty = match (file[id].kind, self.kind(checked)) {
            (ExprKind::Call { callee, args, .. }, _) => {
                return self.result(file.unparen(callee), &file[args], index);
            }
            _ if index > 0 => return None,
            (ExprKind::Composite { ty, .. }, kind) => match (file[ty?].kind, kind) {
                (ExprKind::ArrayType { len: None, element }, TypeKind::Array(_, len)) => {
                    Type::Array(len, self.written(element))
                }
                _ => return Some(self.written(ty?)),
            },
            (ExprKind::Assert { ty, .. }, _) => return Some(self.written(ty?)),
            (ExprKind::FuncLit { signature, .. }, _) => Type::Func(self.signature(signature)),
            (ExprKind::Literal(LiteralKind::Rune), TypeKind::Basic(Basic::Int32)) => {
                return Some(self.predeclared(name!("rune")));
            }
            (ExprKind::Name(_) | ExprKind::Selector { .. }, _) => {
                let object = self.resolve(id)?;
                self.entity(object).filter(|data| data.ty == checked && !data.is_generic())?;
                Type::Of(object)
            }
            (ExprKind::Unary { op: UnaryOp::Address, operand }, TypeKind::Pointer(element)) => {
                Type::Pointer(self.inferred(operand, 0, element)?)
            }
            (ExprKind::Unary { op: UnaryOp::Star | UnaryOp::Receive, .. }, _) => return None,
            (ExprKind::Unary { operand, .. }, _)
            | (ExprKind::Binary { op: BinaryOp::Shl | BinaryOp::Shr, left: operand, .. }, _) => {
                return self.inferred(operand, 0, checked);
            }
            (ExprKind::Binary { op, left, right, .. }, _) if !op.is_comparison() => {
                return [left, right].into_iter().find_map(|it| self.inferred(it, 0, checked));
            }
            _ => return None,
        };
        Some(self.add(ty))
    }

    fn result(&mut self, callee: ExprId, args: &[ExprId], index: usize) -> Option<TypeId> {
        if self.is_type(callee) {
            return Some(self.written(callee));
        }
        let Some(object) = self.resolve(callee) else {
            let argument = args.first().copied().filter(|&it| self.is_type(it))?;
            return match self.file().ident(callee)?.name.as_str() {
                "make" => Some(self.written(argument)),
                "new" => Some(self.written(argument)).map(|it| self.add(Type::Pointer(it))),
                _ => None,
            };
        };
        let data = self.entity(object)?;
        let is_plain = matches!(data.kind, EntityKind::Func { .. }) && !data.is_generic();
        is_plain.then(|| self.add(Type::ResultOf(object, index)))
    }

    fn is_type(&mut self, id: ExprId) -> bool {
        use ExprKind::*;
        let id = self.file().unparen(id);
        match self.file()[id].kind {
            Name(_) | Selector { .. } => self.resolve(id).is_some_and(|object| {
                let kind = self.entity(object).map(|data| &data.kind);
                matches!(kind, None | Some(EntityKind::TypeName(_) | EntityKind::Alias))
            }),
            Index { base: inner, .. } | Unary { op: UnaryOp::Star, operand: inner } => {
                self.is_type(inner)
            }
            ArrayType { .. } | SliceType(_) | MapType { .. } | ChanType { .. } => true,
            kind => matches!(kind, FuncType(_) | StructType(_) | InterfaceType(_)),
        }
    }

    fn converted(&mut self, checked: checker::Type) -> TypeId {
        if let Some(&known) = self.item.converted.get(&checked) {
            return known;
        }
        let ty = match self.kind(checked) {
            _ if checked == checker::Type::ANY => return self.predeclared(name!("any")),
            TypeKind::Basic(Basic::Uint8) => return self.predeclared(name!("byte")),
            TypeKind::Basic(basic) => Type::Basic(1 + basic as u8),
            TypeKind::Untyped(untyped) => Type::Basic(UNTYPED_BOOL + untyped as u8),
            TypeKind::Pointer(element) => Type::Pointer(self.converted(element)),
            TypeKind::Slice(element) => Type::Slice(self.converted(element)),
            TypeKind::Array(element, len) => Type::Array(len, self.converted(element)),
            TypeKind::Map(key, value) => Type::Map(self.converted(key), self.converted(value)),
            TypeKind::Chan(direction, element) => {
                let direction = match direction {
                    ChanDir::Both => Direction::Both,
                    ChanDir::Send => Direction::Send,
                    ChanDir::Receive => Direction::Receive,
                };
                Type::Chan(direction, self.converted(element))
            }
            TypeKind::Func(_) => Type::Func(self.converted_signature(checked)),
            TypeKind::Struct(fields) => {
                let fields = self.context.package.types.fields(fields).to_vec();
                Type::Struct(fields.into_iter().map(|it| self.converted_field(it)).collect())
            }
            TypeKind::Interface(methods) => {
                let methods = self.context.package.types.fields(methods).to_vec();
                let methods =
                    methods.iter().map(|it| (member(it), self.converted_signature(it.ty)));
                let (methods, embedded) = (methods.collect(), Vec::new());
                Type::Interface { methods, embedded, is_implicit: false }
            }
            TypeKind::Named(entity, args) => {
                let data = self.context.entity(entity);
                let object = Object { package: data.package, name: data.name };
                Type::Named(object, self.converted_list(args))
            }
            other => unreachable!("no package-level value has the type {other:?}"),
        };
        let id = self.add(ty);
        self.item.converted.insert(checked, id);
        id
    }

    fn converted_list(&mut self, list: checker::List<checker::Type>) -> Vec<TypeId> {
        let types = self.context.package.types.list(list).to_vec();
        types.into_iter().map(|ty| self.converted(ty)).collect()
    }

    fn converted_signature(&mut self, func: checker::Type) -> Signature {
        let TypeKind::Func(signature) = self.kind(func) else { unreachable!("not a function") };
        let nameless = Ident { name: name!(""), package: None, place: None };
        let [params, results] = [signature.params, signature.results]
            .map(|list| self.converted_list(list).into_iter().map(|ty| (nameless, ty)).collect());
        Signature { params, results, is_variadic: signature.variadic }
    }

    fn converted_field(&mut self, field: checker::Field) -> Field {
        let tag = field.tag.map(|tag| self.context.package.types.tag(tag).to_vec());
        let (ty, is_embedded) = (self.converted(field.ty), field.embedded);
        Field { ident: member(&field), ty, tag: tag.unwrap_or_default(), is_embedded }
    }
}

fn member(field: &checker::Field) -> Ident {
    Ident { name: field.member.name, package: field.member.package, place: None }
}
