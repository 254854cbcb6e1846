//! Writes a [`Closure`] in the stock compiler's "unified" format, without the parts that only that
//! compiler reads. The oldest version that can hold it is used, as more tools read that.

mod stream;
mod types;

use gannet_base::{IndexSet, Name};
use rustc_hash::FxHashMap;

use self::stream::{Element, Section, Stream};
use self::types::{Scope, TypeRef};
use crate::Closure;
use crate::spelling::{Ident, Integer, Kind, Method, Object, Scalar, Type, TypeId};

/// The versions of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    /// Go 1.26 writes this.
    Plain = 2,
    /// It has generic methods, which readers put after the others.
    GenericMethods = 4,
    /// It keeps all methods in source order.
    OrderedMethods = 5,
}

/// What a declaration is.
enum Tag {
    Alias,
    Const,
    Type,
    Func,
    Var,
    Predeclared,
}

/// An archive whose one member, `__.PKGDEF`, holds export `data`. `header` starts `go object`.
pub fn package_definition(header: &str, build_id: &str, is_main: bool, data: &[u8]) -> Vec<u8> {
    let main = if is_main { "main\n" } else { "" };
    let (start, end) = (format!("{header}\nbuild id \"{build_id}\"\n{main}\n\n$$B\nu"), b"\n$$\n");
    let size = start.len() + data.len() + end.len();
    let member =
        format!("!<arch>\n{:<16}{:<12}{:<6}{:<6}{:<8}{size:<10}`\n", "__.PKGDEF", 0, 0, 0, 644);
    [member.as_bytes(), start.as_bytes(), data, end, &b"\0"[..size % 2]].concat()
}

impl Closure<'_> {
    /// The export data, for readers that know no version after the one that `newest` gives.
    pub fn write(&self, newest: impl FnOnce() -> Format) -> Vec<u8> {
        let has_generic_method = self.declarations.values().any(|(declaration, _)| {
            matches!(&declaration.kind, Kind::Type(methods) if methods.iter().any(is_generic))
        });
        let mut writer = Writer {
            closure: self,
            format: if has_generic_method { newest() } else { Format::Plain },
            stream: Stream::default(),
            entries: IndexSet::default(),
            packages: FxHashMap::default(),
            names: FxHashMap::default(),
            resolved: FxHashMap::default(),
            dictionary: Vec::new(),
            in_dictionary: FxHashMap::default(),
        };
        let mut root = Element::default();
        writer.package(&mut root, Some(self.path));
        root.number(self.exported.len());
        for &object in &self.exported {
            writer.refer_to(&mut root, object, None).number(0);
        }
        writer.stream.push(Section::Root, root);
        let mut next = 0;
        while let Some(&(object, method)) = writer.entries.get_index(next) {
            writer.entry(object, method);
            next += 1;
        }
        writer.stream.finish(writer.format as u32)
    }
}

fn is_generic(method: &Method) -> bool {
    !method.type_params.is_empty()
}

struct Writer<'a> {
    closure: &'a Closure<'a>,
    format: Format,
    stream: Stream,
    /// The declarations that have been given an index. A generic method is one of its own.
    entries: IndexSet<(Object, Option<usize>)>,
    packages: FxHashMap<Option<Name>, usize>,
    names: FxHashMap<Name, usize>,
    /// The types of values, and the underlying types of types without parameters.
    resolved: FxHashMap<Object, TypeRef>,
    /// The elements of the types of the current declaration that mention its type parameters.
    dictionary: Vec<usize>,
    /// Their places there. Each method has type parameters of its own, and starts this afresh.
    in_dictionary: FxHashMap<usize, usize>,
}

impl<'a> Writer<'a> {
    fn refer_to<'e>(
        &mut self,
        out: &'e mut Element,
        object: Object,
        method: Option<usize>,
    ) -> &'e mut Element {
        out.refer(Section::Body, self.entries.insert_full((object, method)).0)
    }

    fn text(&mut self, out: &mut Element, text: impl AsRef<[u8]>) {
        out.refer(Section::String, self.stream.share(Section::String, text.as_ref()));
    }

    fn package(&mut self, out: &mut Element, path: Option<Name>) {
        if !self.packages.contains_key(&path) {
            let mut element = Element::default();
            match path {
                None => self.text(&mut element, "builtin"),
                Some(path) => {
                    // Readers put in the path by which they know the package itself.
                    let is_own = path == self.closure.path;
                    self.text(&mut element, if is_own { "" } else { path.as_str() });
                    self.text(&mut element, self.closure.packages[&path]);
                    // The number of its imports, which readers work out for themselves.
                    element.number(0);
                }
            }
            self.packages.insert(path, self.stream.share(Section::Package, &element.finish()));
        }
        out.refer(Section::Package, self.packages[&path]);
    }

    fn position(&mut self, out: &mut Element, scope: &mut Scope<'_>, ident: Ident) {
        out.flag(ident.place.is_some());
        let Some(place) = ident.place else { return };
        let (file, line, column) = scope.places.positions[place];
        let index = *scope.files[file].get_or_insert_with(|| {
            let mut element = Element::default();
            self.text(&mut element, scope.places.files[file].as_str());
            // It is a file, and not a line directive within one.
            element.flag(true);
            self.stream.share(Section::File, &element.finish())
        });
        out.refer(Section::File, index).wide(line.into()).wide(column.into());
    }

    fn name(&mut self, out: &mut Element, scope: &Scope<'_>, ident: Ident) {
        self.package(out, ident.package.or(scope.package));
        let share = || self.stream.share(Section::String, ident.name.as_str().as_bytes());
        out.refer(Section::String, *self.names.entry(ident.name).or_insert_with(share));
    }

    fn ident(&mut self, out: &mut Element, scope: &mut Scope<'_>, ident: Ident) {
        self.position(out, scope, ident);
        self.name(out, scope, ident);
    }

    fn entry(&mut self, object: Object, method: Option<usize>) {
        let [mut name, mut body, mut dictionary] = [(); 3].map(|()| Element::default());
        let (mut spelled, mut inherited, mut own) = (object.name.to_string(), vec![], vec![]);
        let mut tag = Tag::Predeclared;
        if object.package.is_some() {
            let scope = &mut Scope::of(self.closure, object, None);
            let declaration = scope.declaration;
            own = self.constraints(scope, &declaration.type_params);
            if let (Some(index), Kind::Type(methods)) = (method, &declaration.kind) {
                let method = &methods[index];
                (inherited, own) = (own, self.constraints(scope, &method.type_params));
                (tag, spelled) = (Tag::Func, format!("{spelled}.{}", method.ident.name));
                self.generic_method(&mut body, scope, method, index);
            } else {
                tag = self.declaration(&mut body, scope, object);
            }
        }
        self.package(&mut name, object.package);
        self.text(&mut name, spelled);
        name.number(tag as usize);

        // No function encloses it, so it has none of a function's type parameters.
        dictionary.number(0);
        if self.format >= Format::GenericMethods {
            dictionary.number(inherited.len());
        }
        dictionary.number(own.len());
        inherited.into_iter().chain(own).for_each(|constraint| constraint.write(&mut dictionary));
        dictionary.number(self.dictionary.len());
        self.dictionary.drain(..).for_each(|index| _ = dictionary.refer(Section::Type, index));
        self.in_dictionary = FxHashMap::default();
        self.stream.push(Section::Name, name);
        self.stream.push(Section::Body, body);
        self.stream.push(Section::Dictionary, dictionary);
    }

    fn constraints(&mut self, scope: &mut Scope<'a>, params: &[(Ident, TypeId)]) -> Vec<TypeRef> {
        params.iter().map(|&(_, constraint)| self.ty(scope, constraint)).collect()
    }

    fn declaration(&mut self, out: &mut Element, scope: &mut Scope<'a>, object: Object) -> Tag {
        let declaration = scope.declaration;
        self.position(out, scope, declaration.ident);
        if matches!(declaration.kind, Kind::Func) && self.format >= Format::GenericMethods {
            // It is no method.
            out.flag(false);
        }
        declaration.type_params.iter().for_each(|&(param, _)| self.ident(out, scope, param));
        match (&declaration.kind, &declaration.types[declaration.ty]) {
            (Kind::Func, Type::Func(signature)) => {
                self.signature(out, scope, signature);
                Tag::Func
            }
            (Kind::Type(methods), _) => {
                self.underlying(scope, declaration.ty).write(out);
                self.methods(out, scope, object, methods);
                Tag::Type
            }
            (Kind::Const(parts), _) => {
                self.ty(scope, declaration.ty).write(out);
                out.flag(parts.len() == 2);
                parts.iter().for_each(|part| self.scalar(out, part));
                Tag::Const
            }
            (kind, _) => {
                self.ty(scope, declaration.ty).write(out);
                if matches!(kind, Kind::Alias) { Tag::Alias } else { Tag::Var }
            }
        }
    }

    fn methods(&mut self, out: &mut Element, scope: &mut Scope<'a>, owner: Object, all: &[Method]) {
        let (generic, plain): (Vec<_>, Vec<_>) =
            all.iter().enumerate().partition(|(_, method)| is_generic(method));
        out.number(plain.len());
        for (index, method) in plain {
            if !method.receiver_params.is_empty() {
                self.in_dictionary = FxHashMap::default();
                scope.forget();
            }
            if self.format >= Format::OrderedMethods {
                out.number(index);
            }
            self.ident(out, scope, method.ident);
            self.receiver(out, scope, method);
            self.signature(out, scope, &method.signature);
            // A second position, which readers skip.
            out.flag(false);
        }
        if self.format >= Format::GenericMethods {
            out.number(generic.len());
            generic.into_iter().for_each(|(index, _)| _ = self.refer_to(out, owner, Some(index)));
        }
    }

    fn receiver(&mut self, out: &mut Element, scope: &mut Scope<'a>, method: &Method) {
        method.receiver_params.iter().for_each(|&param| self.ident(out, scope, param));
        self.param(out, scope, method.receiver);
    }

    fn generic_method(
        &mut self,
        out: &mut Element,
        scope: &mut Scope<'a>,
        method: &Method,
        index: usize,
    ) {
        self.position(out, scope, method.ident);
        // It is a method.
        out.flag(true);
        self.name(out, scope, method.ident);
        self.receiver(out, scope, method);
        if self.format >= Format::OrderedMethods {
            out.number(index);
        }
        method.type_params.iter().for_each(|&(param, _)| self.ident(out, scope, param));
        self.signature(out, scope, &method.signature);
    }

    fn scalar(&mut self, out: &mut Element, scalar: &Scalar) {
        match scalar {
            Scalar::Bool(truth) => _ = out.number(0).flag(*truth),
            Scalar::String(bytes) => self.text(out.number(1), bytes),
            Scalar::Small(value) => _ = out.number(2).signed(*value),
            Scalar::Large(value) => self.integer(out.number(3), value),
            Scalar::Fraction(numerator, denominator) => {
                self.integer(out.number(4), numerator);
                self.integer(out, denominator);
            }
            Scalar::Scaled(text) => self.text(out.number(5), text),
        }
    }

    fn integer(&mut self, out: &mut Element, (magnitude, is_negative): &Integer) {
        self.text(out, magnitude);
        out.flag(*is_negative);
    }
}
