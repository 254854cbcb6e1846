//! Reads items into a package's own tables.

use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;
use gannet_base::{Imports, ItemKind, Name, Pos};
use smallvec::SmallVec;

use super::{LOCAL_MARK, tag, unexported_names, whole_package};
use crate::constant::Real;
use crate::package::State;
use crate::table::TypeVec;
use crate::tree::Body;
use crate::{
    ChanDir, Constant, Directives, Entity, EntityData, EntityKind, Field, List, Member, Package,
    Signature, Type, TypeKind, TypeName, TypeSet,
};

impl Package {
    /// The name of the package `path`, if `imports` has it.
    pub(crate) fn read_package_name(&mut self, imports: &dyn Imports, path: Name) -> Option<Name> {
        if let Some(&known) = self.package_names.get(&path) {
            return Some(known);
        }
        let bytes = imports.item(whole_package(path, ItemKind::Package))?;
        let name = Reader::new(self, imports, bytes).name();
        self.package_names.insert(path, name);
        Some(name)
    }

    /// The names that the package `path` exports, in order.
    pub(crate) fn read_exported_names(&self, imports: &dyn Imports, path: Name) -> Vec<Name> {
        if path == gannet_base::name!("unsafe") {
            let members = self.entities.as_slice().iter().filter(|data| data.package == Some(path));
            let declared = members.filter(|data| !matches!(data.kind, EntityKind::Unknown));
            return declared.map(|data| data.name).collect();
        }
        let bytes = imports.item(whole_package(path, ItemKind::Names)).unwrap_or_default();
        String::from_utf8_lossy(bytes).split_terminator(' ').map(Name::new).collect()
    }

    /// Whether the interface of the package `path` leaves out a declaration of `name`.
    pub(crate) fn is_left_out(imports: &dyn Imports, path: Name, name: Name) -> bool {
        let names = imports.item(unexported_names(path)).unwrap_or_default();
        names.split(|&byte| byte == b' ').any(|it| it == name.as_str().as_bytes())
    }

    /// Completes an imported entity. It stays [`EntityKind::Unknown`] if there is no such item.
    pub(crate) fn read_declaration(&mut self, imports: &dyn Imports, entity: Entity) {
        self.entities[entity].state = State::Complete;
        if let Some(bytes) = imports.item(self.item_key(entity, ItemKind::Declaration)) {
            Reader::new(self, imports, bytes).declaration(entity);
        }
    }

    /// Reads what [`write_mention`](Self::write_mention) wrote.
    pub(crate) fn read_mention(
        &mut self,
        imports: &dyn Imports,
        bytes: &[u8],
    ) -> (Option<Entity>, Vec<Type>) {
        let mut reader = Reader::new(self, imports, bytes);
        (reader.flag().then(|| reader.entity()), reader.repeated(Reader::ty))
    }

    /// The body of an imported function or method that is generic or short.
    pub(crate) fn read_body(&mut self, imports: &dyn Imports, func: Entity) -> Option<Body> {
        let type_params = self.entities[func].params;
        let kind = if type_params.is_empty() { ItemKind::ShortBody } else { ItemKind::GenericBody };
        let bytes = imports.item(self.item_key(func, kind))?;
        let mut reader = Reader::new(self, imports, bytes);
        reader.types.extend_from_slice(reader.package.types.list(type_params));
        Some(Body { type_params, ..reader.body()? })
    }
}

pub(super) struct Reader<'a> {
    pub package: &'a mut Package,
    imports: &'a dyn Imports,
    pub bytes: &'a [u8],
    names: SmallVec<[Name; 32]>,
    types: SmallVec<[Type; 32]>,
}

impl<'a> Reader<'a> {
    fn new(package: &'a mut Package, imports: &'a dyn Imports, bytes: &'a [u8]) -> Self {
        Self { package, imports, bytes, names: SmallVec::new(), types: SmallVec::new() }
    }

    fn declaration(&mut self, entity: Entity) {
        let mut data = self.package.entities[entity].clone();
        match self.number() {
            tag::CONST => (data.ty, data.kind) = (self.ty(), EntityKind::Const(self.constant())),
            tag::VAR => {
                (data.kind, data.ty, data.linkname) =
                    (EntityKind::Var, self.ty(), self.optional_name());
            }
            tag::TYPE => self.defined_type(entity, &mut data),
            tag::FUNCTION => self.func(&mut data, None, 0),
            _ => {
                (data.kind, data.params, data.ty) =
                    (EntityKind::Alias, self.type_params(), self.ty())
            }
        }
        self.package.entities[entity] = data;
    }

    fn defined_type(&mut self, entity: Entity, data: &mut EntityData) {
        let outer_arity = self.number() as u32;
        (data.params, data.inner) = (self.type_params(), self.ty());
        data.ty = self.package.types.intern(TypeKind::Named(entity, data.params));
        let mut local_number = None;
        if let Some((name, number)) = data.name.as_str().split_once(LOCAL_MARK) {
            (data.name, local_number) = (Name::new(name), number.parse().ok());
        }
        let arity = data.params.len() as u32;
        data.kind = EntityKind::TypeName(TypeName { arity, outer_arity, local_number });
        for _ in 0..self.number() {
            let mut method =
                EntityData::new(self.name(), data.package, EntityKind::Unknown, Pos::NONE);
            let receiver = (entity, self.flag());
            self.func(&mut method, Some(receiver), arity);
            let method = self.package.entities.push(method);
            self.package.add_method(entity, method);
        }
    }

    fn func(&mut self, data: &mut EntityData, receiver: Option<(Entity, bool)>, inherited: u32) {
        (data.params, data.ty, data.linkname) =
            (self.type_params(), self.ty(), self.optional_name());
        let flags = self.number();
        data.directives = Directives((flags >> 1) as u16);
        let (type_params, own_arity) = (data.params, data.params.len() as u32 - inherited);
        data.kind = EntityKind::Func { receiver, type_params, own_arity, has_body: flags & 1 == 1 };
    }

    fn type_params(&mut self) -> List<Type> {
        let first = self.types.len();
        let entities = self.repeated(|this| {
            let name = this.name();
            let (entity, ty) = this.package.add_type_param(name, Pos::NONE);
            this.types.push(ty);
            entity
        });
        let params = self.package.types.intern_list(&self.types[first..]);
        for entity in entities {
            self.package.entities[entity].inner = self.ty();
        }
        params
    }

    /// Reads a count, and that many things.
    pub fn repeated<T>(&mut self, mut read: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.number()).map(|_| read(self)).collect()
    }

    #[inline]
    pub fn number(&mut self) -> u64 {
        let (mut value, mut shift) = (0, 0);
        loop {
            let byte = self.bytes[0];
            self.bytes = &self.bytes[1..];
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return value;
            }
            shift += 7;
        }
    }

    fn flag(&mut self) -> bool {
        self.number() != 0
    }

    fn signed(&mut self) -> i64 {
        let folded = self.number();
        (folded >> 1) as i64 ^ -((folded & 1) as i64)
    }

    fn text(&mut self) -> &'a [u8] {
        let len = self.number() as usize;
        let text;
        (text, self.bytes) = self.bytes.split_at(len);
        text
    }

    pub fn name(&mut self) -> Name {
        self.optional_name().expect("the item has a name here")
    }

    fn optional_name(&mut self) -> Option<Name> {
        match self.number() {
            0 => None,
            1 => {
                let name = Name::new(std::str::from_utf8(self.text()).ok()?);
                self.names.push(name);
                Some(name)
            }
            index => Some(self.names[index as usize - 2]),
        }
    }

    pub fn entity(&mut self) -> Entity {
        let (path, name) = (self.name(), self.name());
        let entity = self.package.named(path, name);
        let Some(method) = self.optional_name() else { return entity };
        if self.package.entities[entity].state == State::Unread {
            self.package.read_declaration(self.imports, entity);
        }
        self.package.method_by_name[&(entity, Member::new(method, path))]
    }

    pub fn ty(&mut self) -> Type {
        let kind = match self.number() {
            index @ ..tag::POINTER => return Type::new(index as usize),
            index @ tag::EARLIER.. => return self.types[(index - tag::EARLIER) as usize],
            tag::POINTER => TypeKind::Pointer(self.ty()),
            tag::SLICE => TypeKind::Slice(self.ty()),
            tag::APPROXIMATE => TypeKind::Approximate(self.ty()),
            tag::ARRAY => TypeKind::Array(self.ty(), self.number()),
            tag::MAP => TypeKind::Map(self.ty(), self.ty()),
            tag::CHAN => {
                let dir = [ChanDir::Receive, ChanDir::Send, ChanDir::Both][self.number() as usize];
                TypeKind::Chan(dir, self.ty())
            }
            tag::FUNC => TypeKind::Func(Signature {
                params: self.list(),
                results: self.list(),
                variadic: self.flag(),
            }),
            tag::STRUCT => TypeKind::Struct(self.fields()),
            tag::INTERFACE => TypeKind::Interface(self.fields()),
            tag::TUPLE => TypeKind::Tuple(self.list()),
            tag::NAMED => TypeKind::Named(self.entity(), self.list()),
            _ => {
                let (methods, terms) = (self.fields(), self.list());
                let terms = self.flag().then_some(terms);
                TypeKind::Constraint(TypeSet { methods, terms, comparable: self.flag() })
            }
        };
        let ty = self.package.types.intern(kind);
        self.types.push(ty);
        ty
    }

    pub fn list(&mut self) -> List<Type> {
        let types: TypeVec = (0..self.number()).map(|_| self.ty()).collect();
        self.package.types.intern_list(&types)
    }

    fn fields(&mut self) -> List<Field> {
        let fields = self.repeated(|this| {
            let member = Member { name: this.name(), package: this.optional_name() };
            let (ty, tag) = (this.ty(), this.text());
            Field { member, ty, tag: this.package.types.intern_tag(tag), embedded: this.flag() }
        });
        self.package.types.intern_fields(&fields)
    }

    pub fn constant(&mut self) -> Constant {
        match self.number() {
            tag::BOOL => self.flag().into(),
            tag::SMALL => self.signed().into(),
            tag::STRING => self.text().to_vec().into(),
            _ => Constant::from_parts([(); 2].map(|()| {
                let numerator = IBig::from_le_bytes(self.text());
                let ratio = RBig::from_parts(numerator, UBig::from_le_bytes(self.text()));
                Real { ratio, exponent: self.signed() }
            })),
        }
    }
}
