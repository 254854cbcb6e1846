//! Writes types. Here the spellings that point at other declarations are followed.

use gannet_base::{Name, name};
use rustc_hash::FxHashMap;

use super::Writer;
use super::stream::{Element, Section};
use crate::Closure;
use crate::spelling::{Declaration, Ident, Object, Places, Signature, Type, TypeId};

/// What a type is.
enum Tag {
    Basic,
    Named,
    Pointer,
    Slice,
    Array,
    Chan,
    Map,
    Func,
    Struct,
    Interface,
    Union,
    Param,
}

/// A type that has been written.
#[derive(Clone, Copy)]
pub enum TypeRef {
    /// Its element.
    Plain(usize),
    /// It mentions type parameters, and has this place in their declaration's dictionary.
    Generic(usize),
}

impl TypeRef {
    pub fn write(self, out: &mut Element) {
        match self {
            Self::Plain(index) => _ = out.flag(false).refer(Section::Type, index),
            Self::Generic(place) => out.flag(true).number(place).is_generic = true,
        }
    }
}

/// A declaration whose types are being written.
pub struct Scope<'a> {
    pub package: Option<Name>,
    pub declaration: &'a Declaration,
    pub places: Places,
    /// The element of each of its files, once there is one.
    pub files: Vec<Option<usize>>,
    /// What stands for its type parameters, unless they stand for themselves.
    args: Option<Vec<TypeRef>>,
    written: FxHashMap<TypeId, TypeRef>,
}

impl<'a> Scope<'a> {
    pub fn of(closure: &'a Closure<'_>, object: Object, args: Option<Vec<TypeRef>>) -> Self {
        let (declaration, places) = &closure.declarations[&object];
        let places: Places = postcard::from_bytes(places).expect("this crate encoded them");
        let (files, written) = (vec![None; places.files.len()], FxHashMap::default());
        Self { package: object.package, declaration, places, files, args, written }
    }

    /// From now on its type parameters are other ones.
    pub fn forget(&mut self) {
        self.written = FxHashMap::default();
    }
}

impl<'a> Writer<'a> {
    pub(super) fn ty(&mut self, scope: &mut Scope<'a>, id: TypeId) -> TypeRef {
        if let Some(&known) = scope.written.get(&id) {
            return known;
        }
        let written = match (&scope.declaration.types[id], &scope.args) {
            (&Type::Param(index), Some(args)) => args[index],
            (&Type::Of(object), _) => self.resolve(object, Self::ty),
            (&Type::ResultOf(func, index), _) => {
                let inner = &mut Scope::of(self.closure, func, None);
                let Declaration { types, ty, .. } = inner.declaration;
                let Type::Func(signature) = &types[*ty] else { unreachable!("not a function") };
                self.ty(inner, signature.results[index].1)
            }
            (ty, _) => {
                let mut element = Element::default();
                self.contents(&mut element, scope, ty);
                self.add_type(element)
            }
        };
        scope.written.insert(id, written);
        written
    }

    /// A reader needs this at once, when it may still be in the middle of a type that `id` names.
    pub(super) fn underlying(&mut self, scope: &mut Scope<'a>, id: TypeId) -> TypeRef {
        match &scope.declaration.types[id] {
            Type::Named(object, args) if object.package.is_some() && args.is_empty() => {
                self.resolve(*object, Self::underlying)
            }
            Type::Named(object, args) if object.package.is_some() => {
                let args = args.iter().map(|&arg| self.ty(scope, arg)).collect();
                let inner = &mut Scope::of(self.closure, *object, Some(args));
                self.underlying(inner, inner.declaration.ty)
            }
            // Tools that write types out again cannot write this one's, so it is embedded.
            Type::Named(object, _) if object.name == name!("comparable") => {
                let mut element = Element::default();
                let (methods, embedded) = (Vec::new(), vec![id]);
                let ty = Type::Interface { methods, embedded, is_implicit: false };
                self.contents(&mut element, scope, &ty);
                self.add_type(element)
            }
            _ => self.ty(scope, id),
        }
    }

    /// Has `write` deal with the type of a declaration without type parameters, the first time.
    fn resolve(
        &mut self,
        object: Object,
        write: fn(&mut Self, &mut Scope<'a>, TypeId) -> TypeRef,
    ) -> TypeRef {
        if let Some(&known) = self.resolved.get(&object) {
            return known;
        }
        let inner = &mut Scope::of(self.closure, object, None);
        let written = write(self, inner, inner.declaration.ty);
        self.resolved.insert(object, written);
        written
    }

    fn add_type(&mut self, element: Element) -> TypeRef {
        let is_generic = element.is_generic;
        let index = self.stream.share(Section::Type, &element.finish());
        if !is_generic {
            return TypeRef::Plain(index);
        }
        TypeRef::Generic(*self.in_dictionary.entry(index).or_insert_with(|| {
            self.dictionary.push(index);
            self.dictionary.len() - 1
        }))
    }

    fn parts(&mut self, out: &mut Element, scope: &mut Scope<'a>, parts: &[TypeId]) {
        parts.iter().for_each(|&part| self.ty(scope, part).write(out));
    }

    fn contents(&mut self, out: &mut Element, scope: &mut Scope<'a>, ty: &Type) {
        match ty {
            Type::Basic(number) => _ = out.number(Tag::Basic as usize).number((*number).into()),
            Type::Named(object, args) => {
                out.number(Tag::Named as usize);
                self.refer_to(out, *object, None).number(args.len());
                self.parts(out, scope, args);
            }
            Type::Param(index) => out.number(Tag::Param as usize).number(*index).is_generic = true,
            Type::Pointer(to) => self.parts(out.number(Tag::Pointer as usize), scope, &[*to]),
            Type::Slice(of) => self.parts(out.number(Tag::Slice as usize), scope, &[*of]),
            Type::Array(len, of) => {
                self.parts(out.number(Tag::Array as usize).wide(*len), scope, &[*of])
            }
            Type::Chan(direction, of) => {
                out.number(Tag::Chan as usize);
                self.parts(out.number(*direction as usize), scope, &[*of]);
            }
            Type::Map(key, value) => {
                self.parts(out.number(Tag::Map as usize), scope, &[*key, *value])
            }
            Type::Func(signature) => {
                self.signature(out.number(Tag::Func as usize), scope, signature)
            }
            Type::Struct(fields) => {
                out.number(Tag::Struct as usize).number(fields.len());
                for field in fields {
                    self.param(out, scope, (field.ident, field.ty));
                    self.text(out, &field.tag);
                    out.flag(field.is_embedded);
                }
            }
            Type::Interface { methods, embedded, is_implicit } => {
                out.number(Tag::Interface as usize).number(methods.len()).number(embedded.len());
                if methods.is_empty() && embedded.len() == 1 {
                    out.flag(*is_implicit);
                }
                for (ident, signature) in methods {
                    self.ident(out, scope, *ident);
                    self.signature(out, scope, signature);
                }
                self.parts(out, scope, embedded);
            }
            Type::Union(terms) => {
                out.number(Tag::Union as usize).number(terms.len());
                terms.iter().for_each(|&(tilde, ty)| self.parts(out.flag(tilde), scope, &[ty]));
            }
            Type::Of(_) | Type::ResultOf(..) => unreachable!("it stands for another type"),
        }
    }

    pub(super) fn signature(&mut self, out: &mut Element, scope: &mut Scope<'a>, it: &Signature) {
        for list in [&it.params, &it.results] {
            out.number(list.len());
            list.iter().for_each(|&param| self.param(out, scope, param));
        }
        out.flag(it.is_variadic);
    }

    pub(super) fn param(&mut self, out: &mut Element, scope: &mut Scope<'a>, it: (Ident, TypeId)) {
        self.ident(out, scope, it.0);
        self.ty(scope, it.1).write(out);
    }
}
