//! Writes items.

use dashu_int::IBig;
use gannet_base::{Anchor, Fingerprint, InterfaceWriter, ItemKey, ItemKind, Name, name};
use gannet_syntax::is_exported;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{tag, unexported_names, whole_package};
use crate::constant::Value;
use crate::{
    Constant, Entity, EntityKind, Field, List, Package, Signature, Type, TypeKind, TypeName,
    TypeSet,
};

impl Package {
    /// The first tier of the package's interface. That of a package that is only checked has no bodies,
    /// and only the declarations that its exported ones lead to.
    pub fn export(&self) -> Vec<u8> {
        let is_named = |&entity: &Entity| {
            self.entities[entity].receiver().is_none()
                && self.entities[entity].name != name!("init")
        };
        let named: Vec<Entity> = self.declarations.iter().copied().filter(is_named).collect();
        let mut writer = Writer::new(self);
        writer.package_items(&named);
        writer.pending = named;
        if self.is_only_checked {
            writer.pending.retain(|&it| is_exported(self.entities[it].name.as_str()));
            writer.reached.extend(&writer.pending);
        }
        while let Some(entity) = writer.pending.pop() {
            writer.declaration(entity);
        }
        writer.table.finish()
    }

    /// The anchors from which the lines of its generic bodies are counted.
    pub fn generic_anchors(&self) -> Vec<Anchor> {
        let is_generic = |func: &&Entity| !self.entities[**func].params.is_empty();
        self.declarations.iter().filter(is_generic).filter_map(|&func| self.anchor(func)).collect()
    }

    /// The anchor of one of its generic functions.
    pub fn anchor(&self, func: Entity) -> Option<Anchor> {
        let start = self.location(self.start_of(func)?);
        let name = self.item_key(func, ItemKind::GenericBody).name;
        Some(Anchor::new(self.path, &format!("generic {name}"), start))
    }

    /// For each package-level entity but a method, the hash of what an importer would read of it,
    /// and those of this package that it mentions.
    pub(crate) fn summarize(&self, entities: &[Entity]) -> Vec<(Fingerprint, Vec<Entity>)> {
        let mut writer = Writer::new(self);
        let summarize = |&entity: &Entity| {
            writer.name(self.entities[entity].name).header(entity);
            let own = writer.refs.iter().filter(|key| key.package == self.path);
            let mentions = own.filter_map(|key| self.by_name.get(&(key.package, key.name)));
            let summary = (Fingerprint::of_bytes(&writer.bytes), mentions.copied().collect());
            writer.clear();
            summary
        };
        entities.iter().map(summarize).collect()
    }

    /// An entity and some types, spelled as in an item.
    pub(crate) fn write_mention(&self, entity: Option<Entity>, types: &[Type]) -> Vec<u8> {
        let mut writer = Writer::new(self);
        writer.number(entity.is_some().into());
        entity.into_iter().for_each(|entity| _ = writer.entity(entity));
        writer.number(types.len() as u64);
        types.iter().for_each(|&ty| _ = writer.ty(ty));
        writer.bytes
    }
}

pub(super) struct Writer<'a> {
    pub package: &'a Package,
    table: InterfaceWriter,
    /// The declarations still to write.
    pending: Vec<Entity>,
    /// Those that have been added to `pending`, if they are written only when something leads to them.
    reached: FxHashSet<Entity>,
    // The rest describes the item being written.
    pub bytes: Vec<u8>,
    refs: Vec<ItemKey>,
    names: FxHashMap<Name, u64>,
    types: FxHashMap<Type, u64>,
}

impl<'a> Writer<'a> {
    fn new(package: &'a Package) -> Self {
        let (table, pending, reached, bytes, refs, names, types) = Default::default();
        Self { package, table, pending, reached, bytes, refs, names, types }
    }

    fn finish_item(&mut self, key: ItemKey) {
        self.table.add(key, &self.bytes, &self.refs);
        self.clear();
    }

    fn clear(&mut self) {
        self.bytes.clear();
        self.refs.clear();
        // Clearing costs as much as a table's capacity, which one huge item could make large.
        if self.names.capacity() + self.types.capacity() > 1024 {
            (self.names, self.types) = Default::default();
        }
        self.names.clear();
        self.types.clear();
    }

    fn package_items(&mut self, named: &[Entity]) {
        let package = self.package;
        self.name(package.name);
        self.finish_item(whole_package(package.path, ItemKind::Package));
        let names = named.iter().map(|&entity| package.entities[entity].name.as_str());
        let (mut exported, others): (Vec<_>, Vec<_>) = names.partition(|name| is_exported(name));
        exported.sort_unstable();
        self.bytes = exported.join(" ").into_bytes();
        self.finish_item(whole_package(package.path, ItemKind::Names));
        if package.is_only_checked {
            self.bytes = others.join(" ").into_bytes();
            self.finish_item(unexported_names(package.path));
        }
    }

    /// Writes all of a declaration but bodies.
    fn header(&mut self, entity: Entity) {
        let package = self.package;
        let data = &package.entities[entity];
        match &data.kind {
            EntityKind::Const(value) => {
                self.number(tag::CONST).ty(data.ty).constant(value);
            }
            EntityKind::Var => _ = self.number(tag::VAR).ty(data.ty).optional_name(data.linkname),
            EntityKind::TypeName(type_name) => {
                self.number(tag::TYPE).number(type_name.outer_arity.into());
                self.type_params(data.params).ty(data.inner);
                let funcs = package.methods.get(&entity).map_or(&[][..], Vec::as_slice);
                self.number(funcs.len() as u64);
                for &method in funcs {
                    let is_pointer = matches!(package.entities[method].receiver(), Some((_, true)));
                    self.name(package.entities[method].name).number(is_pointer.into()).func(method);
                }
            }
            EntityKind::Func { .. } => self.number(tag::FUNCTION).func(entity),
            _ => _ = self.number(tag::ALIAS).type_params(data.params).ty(data.ty),
        }
    }

    fn declaration(&mut self, entity: Entity) {
        self.header(entity);
        let package = self.package;
        let funcs = match package.entities[entity].kind {
            _ if package.is_only_checked => &[],
            EntityKind::Func { .. } => std::slice::from_ref(&entity),
            _ => package.methods.get(&entity).map_or(&[][..], Vec::as_slice),
        };
        let bodies: Vec<_> = funcs
            .iter()
            .filter_map(|&func| {
                let (kind, body, anchor) = match package.entities[func].params.is_empty() {
                    true => (ItemKind::ShortBody, package.short_body(func)?, None),
                    false => {
                        (ItemKind::GenericBody, &**package.bodies.get(&func)?, package.anchor(func))
                    }
                };
                Some((package.item_key(func, kind), body, anchor))
            })
            .collect();
        self.refs.extend(bodies.iter().map(|&(key, ..)| key));
        self.finish_item(package.item_key(entity, ItemKind::Declaration));
        for (key, body, anchor) in bodies {
            self.know_params(body.type_params);
            self.body(body, anchor);
            self.refs.extend(anchor.and_then(|anchor| Anchor::key_of(anchor.name)));
            self.finish_item(key);
        }
    }

    fn func(&mut self, func: Entity) {
        let data = &self.package.entities[func];
        let has_body = matches!(data.kind, EntityKind::Func { has_body: true, .. });
        self.type_params(data.params).ty(data.ty).optional_name(data.linkname);
        self.number(u64::from(data.directives.0) << 1 | u64::from(has_body));
    }

    fn know_params(&mut self, params: List<Type>) {
        for &param in self.package.types.list(params) {
            self.types.insert(param, self.types.len() as u64);
        }
    }

    fn type_params(&mut self, params: List<Type>) -> &mut Self {
        let package = self.package;
        let declared = package.types.list(params).iter().filter_map(|&param| {
            match package.types.kind(param) {
                TypeKind::Param(entity) => Some(&package.entities[entity]),
                _ => None,
            }
        });
        self.number(params.len() as u64);
        self.know_params(params);
        declared.clone().for_each(|param| _ = self.name(param.name));
        declared.for_each(|param| _ = self.ty(param.inner));
        self
    }

    pub fn number(&mut self, mut value: u64) -> &mut Self {
        while value >= 0x80 {
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.bytes.push(value as u8);
        self
    }

    fn signed(&mut self, value: i64) -> &mut Self {
        self.number((value << 1 ^ value >> 63) as u64)
    }

    fn text(&mut self, bytes: &[u8]) -> &mut Self {
        self.number(bytes.len() as u64).bytes.extend_from_slice(bytes);
        self
    }

    pub fn name(&mut self, name: Name) -> &mut Self {
        self.optional_name(Some(name))
    }

    fn optional_name(&mut self, name: Option<Name>) -> &mut Self {
        let Some(name) = name else { return self.number(0) };
        let next = self.names.len() as u64;
        match *self.names.entry(name).or_insert(next) {
            index if index == next => self.number(1).text(name.as_str().as_bytes()),
            index => self.number(index + 2),
        }
    }

    /// Refers to a package-level entity, a local type or a method.
    pub fn entity(&mut self, entity: Entity) -> &mut Self {
        let data = &self.package.entities[entity];
        let owner = data.receiver().map(|(owner, _)| owner);
        let declared = owner.unwrap_or(entity);
        let key = self.package.item_key(declared, ItemKind::Declaration);
        let is_local =
            matches!(data.kind, EntityKind::TypeName(TypeName { local_number: Some(_), .. }));
        let is_optional = is_local || self.package.is_only_checked;
        if is_optional && data.package == Some(self.package.path) && self.reached.insert(declared) {
            self.pending.push(declared);
        }
        self.refs.push(key);
        self.name(key.package).name(key.name).optional_name(owner.map(|_| data.name))
    }

    pub fn ty(&mut self, ty: Type) -> &mut Self {
        if ty <= Type::COMPARABLE {
            return self.number(ty.index() as u64);
        }
        if let Some(&index) = self.types.get(&ty) {
            return self.number(tag::EARLIER + index);
        }
        match self.package.types.kind(ty) {
            TypeKind::Pointer(element) => self.number(tag::POINTER).ty(element),
            TypeKind::Slice(element) => self.number(tag::SLICE).ty(element),
            TypeKind::Approximate(element) => self.number(tag::APPROXIMATE).ty(element),
            TypeKind::Array(element, len) => self.number(tag::ARRAY).ty(element).number(len),
            TypeKind::Map(key, value) => self.number(tag::MAP).ty(key).ty(value),
            TypeKind::Chan(dir, element) => self.number(tag::CHAN).number(dir as u64).ty(element),
            TypeKind::Func(Signature { params, results, variadic }) => {
                self.number(tag::FUNC).list(params).list(results).number(variadic.into())
            }
            TypeKind::Struct(fields) => self.number(tag::STRUCT).fields(fields),
            TypeKind::Interface(methods) => self.number(tag::INTERFACE).fields(methods),
            TypeKind::Tuple(list) => self.number(tag::TUPLE).list(list),
            TypeKind::Named(entity, args) => self.number(tag::NAMED).entity(entity).list(args),
            TypeKind::Constraint(TypeSet { methods, terms, comparable }) => {
                self.number(tag::CONSTRAINT).fields(methods).list(terms.unwrap_or_default());
                self.number(terms.is_some().into()).number(comparable.into())
            }
            // The parameter of a local generic type, in an expression that was folded away.
            _ => return self.ty(Type::INVALID),
        };
        self.types.insert(ty, self.types.len() as u64);
        self
    }

    pub fn list(&mut self, list: List<Type>) -> &mut Self {
        self.number(list.len() as u64);
        self.package.types.list(list).iter().fold(self, |this, &ty| this.ty(ty))
    }

    fn fields(&mut self, fields: List<Field>) -> &mut Self {
        let types = &self.package.types;
        self.number(fields.len() as u64);
        for field in types.fields(fields) {
            self.name(field.member.name).optional_name(field.member.package).ty(field.ty);
            self.text(field.tag.map_or(&[], |tag| types.tag(tag))).number(field.embedded.into());
        }
        self
    }

    pub fn constant(&mut self, constant: &Constant) -> &mut Self {
        match &constant.0 {
            Value::Bool(value) => self.number(tag::BOOL).number((*value).into()),
            Value::Small(value) => self.number(tag::SMALL).signed(*value),
            Value::String(bytes) => self.number(tag::STRING).text(bytes),
            _ => constant.parts().into_iter().fold(self.number(tag::NUMBER), |this, part| {
                let (numerator, denominator): (IBig, _) = part.ratio.into_parts();
                this.text(&numerator.to_le_bytes())
                    .text(&denominator.to_le_bytes())
                    .signed(part.exponent)
            }),
        }
    }
}
