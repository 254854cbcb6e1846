//! Spells types for messages.

use crate::{
    Basic, ChanDir, Entity, EntityKind, Field, List, Package, Signature, Type, TypeKind, TypeSet,
};

/// How a type whose mistake has been reported is spelled. A message that holds this adds nothing.
pub(crate) const INVALID_TYPE: &str = "<invalid type>";
/// A spelling is cut short once it is this long. A few aliases can make a type of any length.
const MAX_LEN: usize = 200;

/// Which name a file uses for each of the two types that have two. A type does not remember how
/// it was written, so a message follows the file that it is about.
#[derive(Clone, Copy, Default)]
pub(crate) struct Habits {
    says_rune: bool,
    says_uint8: bool,
}

impl Habits {
    pub fn of(source: &[u8]) -> Self {
        let says = |word: &str| {
            let mut words = source.split(|byte| !byte.is_ascii_alphanumeric());
            words.any(|it| it == word.as_bytes())
        };
        Self {
            says_rune: says("rune") && !says("int32"),
            says_uint8: says("uint8") && !says("byte"),
        }
    }
}

impl Package {
    /// `ty` as this package's source would spell it.
    pub fn spell(&self, ty: Type) -> String {
        self.spell_with(ty, Habits::default())
    }

    /// `ty` as a file with these habits would spell it.
    pub(crate) fn spell_with(&self, ty: Type, habits: Habits) -> String {
        let mut speller = Speller { package: self, habits, text: String::new() };
        speller.ty(ty);
        if speller.text.len() >= MAX_LEN {
            speller.text += "...";
        }
        speller.text
    }
}

struct Speller<'a> {
    package: &'a Package,
    habits: Habits,
    text: String,
}

impl Speller<'_> {
    fn put(&mut self, text: &str) -> &mut Self {
        if self.text.len() < MAX_LEN {
            self.text += text;
        }
        self
    }

    fn ty(&mut self, ty: Type) -> &mut Self {
        let types = &self.package.types;
        match types.kind(ty) {
            _ if self.text.len() >= MAX_LEN => self,
            _ if ty == Type::ANY => self.put("any"),
            _ if types.known_underlying(ty) == Some(Type::INVALID) => self.put(INVALID_TYPE),
            TypeKind::Invalid => self.put(INVALID_TYPE),
            TypeKind::Basic(Basic::Uint8) if !self.habits.says_uint8 => self.put("byte"),
            TypeKind::Basic(Basic::Int32) if self.habits.says_rune => self.put("rune"),
            TypeKind::Basic(basic) => self.put(Basic::ALL[basic as usize].1),
            TypeKind::Untyped(kind) => {
                self.put("untyped ").put(&format!("{kind:?}").to_lowercase())
            }
            TypeKind::Pointer(element) => self.put("*").ty(element),
            TypeKind::Approximate(element) => self.put("~").ty(element),
            TypeKind::Slice(element) => self.put("[]").ty(element),
            TypeKind::Array(element, len) => self.put(&format!("[{len}]")).ty(element),
            TypeKind::Map(key, value) => self.put("map[").ty(key).put("]").ty(value),
            TypeKind::Chan(ChanDir::Receive, element) => self.put("<-chan ").ty(element),
            TypeKind::Chan(ChanDir::Send, element) => self.put("chan<- ").ty(element),
            TypeKind::Chan(ChanDir::Both, element) => match types.kind(element) {
                TypeKind::Chan(ChanDir::Receive, _) => self.put("chan (").ty(element).put(")"),
                _ => self.put("chan ").ty(element),
            },
            TypeKind::Func(signature) => self.put("func").signature(signature),
            TypeKind::Struct(fields) => self.put("struct{").fields(fields).put("}"),
            TypeKind::Interface(methods) => {
                self.interface(TypeSet { methods, ..TypeSet::default() })
            }
            TypeKind::Constraint(set) => self.interface(set),
            TypeKind::Tuple(list) => self.put("(").list(types.list(list), ", ").put(")"),
            TypeKind::Named(entity, args) => self.named(entity, types.list(args)),
            TypeKind::Param(entity) => self.put(self.package.entities[entity].name.as_str()),
        }
    }

    fn list(&mut self, types: &[Type], separator: &str) -> &mut Self {
        for (index, &ty) in types.iter().enumerate() {
            self.put(if index > 0 { separator } else { "" }).ty(ty);
        }
        self
    }

    fn named(&mut self, entity: Entity, mut args: &[Type]) -> &mut Self {
        let data = &self.package.entities[entity];
        if let Some(path) = data.package.filter(|&path| path != self.package.path) {
            let last_part = path.as_str().rsplit('/').next().unwrap_or_default();
            let name = self.package.package_names.get(&path);
            self.put(name.map_or(last_part, |name| name.as_str())).put(".");
        }
        if let EntityKind::TypeName(type_name) = data.kind {
            args = &args[type_name.outer_arity as usize..];
        }
        self.put(data.name.as_str());
        if args.is_empty() { self } else { self.put("[").list(args, ", ").put("]") }
    }

    fn signature(&mut self, signature: Signature) -> &mut Self {
        let types = &self.package.types;
        self.put("(");
        for (index, &param) in types.list(signature.params).iter().enumerate() {
            self.put(if index > 0 { ", " } else { "" });
            match types.kind(param) {
                TypeKind::Slice(element)
                    if signature.variadic && index + 1 == signature.params.len() =>
                {
                    self.put("...").ty(element)
                }
                _ => self.ty(param),
            };
        }
        match types.list(signature.results) {
            [] => self.put(")"),
            &[result] => self.put(") ").ty(result),
            results => self.put(") (").list(results, ", ").put(")"),
        }
    }

    fn fields(&mut self, fields: List<Field>) -> &mut Self {
        let types = &self.package.types;
        for (index, field) in types.fields(fields).iter().enumerate() {
            self.put(if index > 0 { "; " } else { "" });
            if !field.embedded {
                self.put(field.member.name.as_str()).put(" ");
            }
            self.ty(field.ty);
            if let Some(tag) = field.tag {
                self.put(&format!(" {:?}", String::from_utf8_lossy(types.tag(tag))));
            }
        }
        self
    }

    fn interface(&mut self, set: TypeSet) -> &mut Self {
        let types = &self.package.types;
        if let Some(terms) = set.terms.filter(|it| !it.is_empty() && set.methods.is_empty()) {
            return self.list(types.list(terms), " | ");
        }
        let mut separator = "";
        self.put("interface{");
        if set.comparable {
            self.put("comparable");
            separator = "; ";
        }
        for method in types.fields(set.methods) {
            self.put(std::mem::replace(&mut separator, "; ")).put(method.member.name.as_str());
            if let TypeKind::Func(signature) = types.kind(method.ty) {
                self.signature(signature);
            }
        }
        match set.terms {
            Some(terms) if terms.is_empty() => self.put(separator).put("no types"),
            Some(terms) => self.put(separator).list(types.list(terms), " | "),
            None => self,
        }
        .put("}")
    }
}
