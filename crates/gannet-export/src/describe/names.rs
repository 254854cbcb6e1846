//! What the names in package-level declarations mean. They have been checked, so each means something.

use gannet_base::{Name, Pos, name};
use gannet_syntax::{Decl, ExprId, ExprKind, File, FuncDecl, is_exported};
use gannet_types::{Context, EntityData};
use rustc_hash::FxHashMap;

use super::Describer;
use crate::spelling::Object;

/// The basic types that have a name of their own, in the order of their numbers from 1.
const BASIC: &str = "bool int int8 int16 int32 int64 uint uint8 uint16 uint32 uint64 uintptr \
    float32 float64 complex64 complex128 string";
/// The number of `unsafe.Pointer`.
const UNSAFE_POINTER: u8 = 18;

/// The package's declarations, and the imports of each file.
#[derive(Default)]
pub struct Names {
    /// The file and line of each name, and its place among the names of that line.
    declarations: FxHashMap<Name, (usize, Decl, usize)>,
    /// The file and syntax of each method, by the position of its name.
    methods: FxHashMap<Pos, (usize, FuncDecl)>,
    /// For each file, the name and the path of each import.
    imports: Vec<Vec<(Name, Name)>>,
}

impl Names {
    pub fn of(files: &[File], context: &mut Context<'_>, import_map: &[(Name, Name)]) -> Self {
        let mut names = Self::default();
        for (number, file) in files.iter().enumerate() {
            for decl in &file.decls {
                let declared = match decl {
                    Decl::Const(line) => &file[line.names],
                    Decl::Var(line) => &file[line.names],
                    Decl::Type(line) => std::slice::from_ref(&line.name),
                    Decl::Func(func) if func.receiver.is_none() => std::slice::from_ref(&func.name),
                    Decl::Func(method) => {
                        names.methods.insert(method.name.pos, (number, *method));
                        continue;
                    }
                };
                let places = declared.iter().enumerate();
                names.declarations.extend(places.map(|(at, it)| (it.name, (number, *decl, at))));
            }
            let imports = file.imports.iter().map(|import| {
                let mapped = import_map.iter().find(|&&(from, _)| from == import.path);
                let path = mapped.map_or(import.path, |&(_, to)| to);
                (import.name.map_or_else(|| context.package_name(path), |it| it.name), path)
            });
            names.imports.push(imports.collect());
        }
        names
    }

    /// The exported names, sorted.
    pub fn exported(&self) -> Vec<Name> {
        let mut names: Vec<_> = self.declarations.keys().copied().collect();
        names.retain(|name| is_exported(name.as_str()));
        names.sort_unstable_by_key(|name| name.as_str());
        names
    }

    pub fn declaration(&self, name: Name) -> (usize, Decl, usize) {
        self.declarations[&name]
    }

    pub fn method(&self, pos: Pos) -> (usize, FuncDecl) {
        self.methods[&pos]
    }
}

/// The number of the basic type that `object` is, unless it is another type or another name for one.
pub fn basic_number(object: Object) -> Option<u8> {
    match object.package {
        None => BASIC.split(' ').zip(1..).find(|it| it.0 == object.name.as_str()).map(|it| it.1),
        Some(path) => {
            (path == name!("unsafe") && object.name == name!("Pointer")).then_some(UNSAFE_POINTER)
        }
    }
}

impl Describer<'_> {
    /// The package-level declaration or predeclared type that `id` names, if it names one.
    pub(super) fn resolve(&mut self, id: ExprId) -> Option<Object> {
        let (file, imports) = (self.file(), &self.names.imports[self.item.file]);
        let name = match file[id].kind {
            ExprKind::Name(name) => name,
            ExprKind::Selector { base, name, .. } => {
                let qualifier = file.ident(base)?.name;
                let &(_, path) = imports.iter().find(|import| import.0 == qualifier)?;
                return Some(Object { package: Some(path), name: name.name });
            }
            _ => return None,
        };
        if self.names.declarations.contains_key(&name) {
            return Some(Object { package: Some(self.context.package.path), name });
        }
        if is_exported(name.as_str()) {
            let mut dotted = imports.iter().filter(|import| import.0 == name!("."));
            let &(_, path) = dotted.find(|import| self.context.find(import.1, name).is_some())?;
            return Some(Object { package: Some(path), name });
        }
        let object = Object::predeclared(name);
        let is_type = matches!(name.as_str(), "any" | "byte" | "comparable" | "error" | "rune");
        (is_type || basic_number(object).is_some()).then_some(object)
    }

    /// What the checker knows of `object`, unless it is predeclared.
    pub(super) fn entity(&mut self, object: Object) -> Option<&EntityData> {
        let entity = self.context.find(object.package?, object.name)?;
        Some(self.context.entity(entity))
    }
}
