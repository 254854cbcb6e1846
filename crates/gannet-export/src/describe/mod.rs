//! Makes the table of spellings of a checked package: its exported declarations, and those of its
//! others that they mention.

mod constant;
mod inferred;
mod names;
mod written;

use gannet_base::{
    Imports, IndexSet, InterfaceWriter, ItemKind, Location, Name, Pos, Source, name,
};
use gannet_syntax::{self as syntax, Decl, ExprKind, File, FuncDecl, UnaryOp};
use gannet_target::Release;
use gannet_types::{Context, Entity, EntityKind, Package};
use rustc_hash::FxHashMap;

use self::names::Names;
use crate::spelling::{
    Declaration, Ident, Kind, Method, Object, Places, Type, TypeId, whole_package,
};

/// How a package was checked.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// The release whose syntax it has.
    pub release: Release,
    /// Pairs of an import path as written and the package that it means, where they differ.
    pub import_map: &'a [(Name, Name)],
    /// The directory of the distribution, for which positions say `$GOROOT`.
    pub root: &'a str,
}

/// What is known of one package by itself.
pub struct Description {
    /// Its spellings, as an [`Interface`](gannet_base::Interface).
    pub spellings: Vec<u8>,
    /// A hash of them, but for positions.
    pub shape: [u8; 32],
    /// Some signature in it may end in `...any`, as those of `fmt.Printf` and its wrappers do.
    pub may_wrap_print: bool,
}

/// Describes a package. `imports` are those with which it was checked.
pub fn describe(package: &mut Package, setting: Setting<'_>, imports: &dyn Imports) -> Description {
    let parse = |source: &Source| {
        let mut copy = Source::new(source.path, source.text.clone());
        copy.base = source.base;
        syntax::parse_as(setting.release, &mut copy, Default::default())
    };
    let files: Vec<_> = package.sources.sources().iter().map(parse).collect();
    let (path, own_name) = (package.path, package.name);
    let lengths = package.array_lengths.iter().copied().collect();
    let mut context = Context { package, imports };
    let names = Names::of(&files, &mut context, setting.import_map);
    let mut describer = Describer {
        context,
        root: setting.root,
        files: &files,
        names: &names,
        lengths,
        item: Item::default(),
    };

    let (mut table, mut shape) = (InterfaceWriter::default(), blake3::Hasher::new());
    let exported = names.exported();
    let list = Vec::from_iter(exported.iter().map(|name| name.as_str())).join(" ");
    table.add(whole_package(path, ItemKind::Package), own_name.as_str().as_bytes(), &[]);
    table.add(whole_package(path, ItemKind::Names), list.as_bytes(), &[]);
    shape.update(own_name.as_str().as_bytes());
    let (mut wanted, mut next) = (IndexSet::from_iter(exported), 0);
    while let Some(&name) = wanted.get_index(next) {
        next += 1;
        let (declaration, places) = describer.declaration(name);
        let own = declaration.mentions().filter(|object| object.package == Some(path));
        wanted.extend(own.map(|object| object.name));
        let packages =
            declaration.foreign_packages().map(|it| whole_package(it, ItemKind::Package));
        let refs: Vec<_> = declaration.mentions().filter_map(Object::key).chain(packages).collect();
        let bytes = postcard::to_stdvec(&declaration).expect("plain data can be encoded");
        shape.update(&bytes);
        let bytes = postcard::to_extend(&places, bytes).expect("plain data can be encoded");
        let key = Object { package: Some(path), name }.key().expect("it has a package");
        table.add(key, &bytes, &refs);
    }
    let may_wrap_print = (0..files.len()).any(|file| describer.may_wrap_print(file));
    Description { spellings: table.finish(), shape: shape.finalize().into(), may_wrap_print }
}

struct Describer<'a> {
    context: Context<'a>,
    root: &'a str,
    files: &'a [File],
    names: &'a Names,
    /// The value of each array length, by its position.
    lengths: FxHashMap<Pos, u64>,
    item: Item,
}

/// The declaration that is being described.
#[derive(Default)]
struct Item {
    /// The index of the file that is being read.
    file: usize,
    /// The type parameters in scope.
    params: Vec<Name>,
    types: IndexSet<Type>,
    /// What the checker's types have become.
    converted: FxHashMap<gannet_types::Type, TypeId>,
    files: IndexSet<Name>,
    positions: Vec<(usize, u32, u32)>,
}

impl<'a> Describer<'a> {
    fn file(&self) -> &'a File {
        &self.files[self.item.file]
    }

    fn add(&mut self, ty: Type) -> TypeId {
        self.item.types.insert_full(ty).0
    }

    fn ident(&mut self, syntax::Ident { name, pos }: syntax::Ident) -> Ident {
        let Location { file, line, column } = self.context.location(pos);
        self.item.positions.push((self.item.files.insert_full(file).0, line, column));
        Ident { name, package: None, place: Some(self.item.positions.len() - 1) }
    }

    fn declaration(&mut self, name: Name) -> (Declaration, Places) {
        let (file, decl, index) = self.names.declaration(name);
        self.item.file = file;
        let entity = self.context.find(self.context.package.path, name).expect("it is declared");
        let data = self.context.entity(entity).clone();
        let ident = self.ident(syntax::Ident { name, pos: data.pos });
        let (type_params, ty, kind) = match decl {
            Decl::Const(decl) => {
                let EntityKind::Const(value) = &data.kind else { unreachable!("it was checked") };
                let ty = self.type_of_value(decl.ty, decl.values, decl.names.len(), index, data.ty);
                let underlying = self.context.underlying(data.ty);
                let class = self.context.package.types.kind(underlying);
                (Vec::new(), ty, Kind::Const(constant::parts(value, class)))
            }
            Decl::Var(decl) => {
                let ty = self.type_of_value(decl.ty, decl.values, decl.names.len(), index, data.ty);
                (Vec::new(), ty, Kind::Var)
            }
            Decl::Func(decl) => {
                let (params, signature) =
                    (self.type_params(decl.type_params), self.signature(decl.signature));
                (params, self.add(Type::Func(signature)), Kind::Func)
            }
            Decl::Type(decl) => {
                let (params, ty) = (self.type_params(decl.type_params), self.written(decl.ty));
                let kind =
                    if decl.is_alias { Kind::Alias } else { Kind::Type(self.methods(entity)) };
                (params, ty, kind)
            }
        };
        let Item { types, files, positions, .. } = std::mem::take(&mut self.item);
        let recorded = |file: Name| match file.as_str().strip_prefix(self.root) {
            Some(rest) if rest.starts_with('/') => Name::new(&format!("$GOROOT{rest}")),
            _ => file,
        };
        (
            Declaration { kind, ident, type_params, ty, types: types.into_iter().collect() },
            Places { files: files.into_iter().map(recorded).collect(), positions },
        )
    }

    fn methods(&mut self, owner: Entity) -> Vec<Method> {
        let mut methods = Vec::new();
        for entity in self.context.declared_methods(owner).to_vec() {
            let decl;
            (self.item.file, decl) = self.names.method(self.context.entity(entity).pos);
            methods.push(self.method(decl));
        }
        methods
    }

    fn method(&mut self, decl: FuncDecl) -> Method {
        let (file, receiver) = (self.file(), decl.receiver.expect("it is a method"));
        let (mut base, mut is_pointer, mut params) = (file.unparen(receiver.ty), false, Vec::new());
        if let ExprKind::Unary { op: UnaryOp::Star, operand } = file[base].kind {
            (base, is_pointer) = (file.unparen(operand), true);
        }
        if let ExprKind::Index { base: generic, indices, .. } = file[base].kind {
            base = file.unparen(generic);
            params.extend(file[indices].iter().filter_map(|&it| file.ident(file.unparen(it))));
        }
        self.item.params.clear();
        let owner = self.resolve(base).expect("a receiver names a type");
        self.item.params.extend(params.iter().map(|param| param.name));
        // They go by their places, since several may be named `_`.
        let args = (0..params.len()).map(|index| self.add(Type::Param(index))).collect();
        let mut ty = self.add(Type::Named(owner, args));
        if is_pointer {
            ty = self.add(Type::Pointer(ty));
        }
        Method {
            ident: self.ident(decl.name),
            receiver_params: params.into_iter().map(|param| self.ident(param)).collect(),
            receiver: (self.name_of(receiver), ty),
            type_params: self.type_params(decl.type_params),
            signature: self.signature(decl.signature),
        }
    }

    /// A name that is not known here is a function's own, and so may be an alias of `any`.
    fn may_wrap_print(&mut self, index: usize) -> bool {
        self.item.file = index;
        let file = self.file();
        let last_params = file.signatures().iter().filter_map(|it| file[it.params].last());
        let mut elements = last_params.filter_map(|param| match file[param.ty].kind {
            ExprKind::Ellipsis(element) => Some(file.unparen(element)),
            _ => None,
        });
        elements.any(|element| match file[element].kind {
            ExprKind::InterfaceType(_) => true,
            ExprKind::Name(_) | ExprKind::Selector { .. } => match self.resolve(element) {
                Some(Object { package: None, name }) => name == name!("any"),
                Some(object) => {
                    self.entity(object).is_none_or(|it| it.ty == gannet_types::Type::ANY)
                }
                None => true,
            },
            _ => false,
        })
    }
}
