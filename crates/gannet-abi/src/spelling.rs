//! The two spellings of a type: the one in symbol names, which tells all types apart, and the one
//! that `reflect` shows.

use std::fmt::Write;

use gannet_base::Name;
use gannet_syntax::is_printable;
use gannet_target::Release;
use gannet_types::{
    Basic, ChanDir, Entity, EntityKind, Field, List, Member, Signature, Type, TypeKind, TypeName,
};

use crate::{Catalog, package_prefix};

/// Past this length a link name is cut and ends in a hash, so that names of types that double at
/// each level stay small.
const MAX_LINK_NAME: usize = 4096;
/// The same for the names that programs see, which are only cut.
const MAX_DISPLAY_NAME: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Link,
    /// A type argument that programs see: like `Link`, and never cut.
    Argument,
    Display,
}

impl Catalog<'_> {
    /// The spelling of `ty` in symbol names.
    pub fn link_name(&mut self, ty: Type) -> Name {
        if let Some(name) = self.known(ty).link_name {
            return name;
        }
        let mut text = String::new();
        self.spell_parts(ty, Style::Link, &mut text);
        if text.len() > MAX_LINK_NAME {
            let hash = blake3::hash(text.as_bytes()).to_hex();
            text = format!("{}…{}]", text.chars().take(256).collect::<String>(), &hash[..32]);
        }
        let name = Name::new(&text);
        self.known(ty).link_name = Some(name);
        name
    }

    /// The spelling of `ty` that programs see.
    pub fn display_name(&mut self, ty: Type) -> String {
        let mut text = String::new();
        self.spell(ty, Style::Display, &mut text);
        text
    }

    /// Appends `[a,b]`, with a semicolon after the first `outer` arguments if others follow.
    pub(crate) fn spell_arguments(
        &mut self,
        args: List<Type>,
        outer: usize,
        style: Style,
        text: &mut String,
    ) {
        let style = if style == Style::Link { style } else { Style::Argument };
        for index in 0..args.len() {
            text.push(match index {
                0 => '[',
                _ if index == outer => ';',
                _ => ',',
            });
            self.spell(self.list(args)[index], style, text);
        }
        if !args.is_empty() {
            text.push(']');
        }
    }

    /// Appends a defined type's name and arguments, and except for display what sets a local one apart.
    pub(crate) fn spell_defined(
        &mut self,
        entity: Entity,
        args: List<Type>,
        style: Style,
        text: &mut String,
    ) {
        let data = self.cx.entity(entity);
        let EntityKind::TypeName(type_name) = data.kind else { unreachable!("not a defined type") };
        text.push_str(data.name.as_str());
        self.spell_arguments(args, type_name.outer_arity as usize, style, text);
        if let Some(number) = type_name.local_number.filter(|_| style != Style::Display) {
            let _ = write!(text, "·{number}");
        }
    }

    fn spell(&mut self, ty: Type, style: Style, text: &mut String) {
        match style {
            Style::Link => text.push_str(self.link_name(ty).as_str()),
            _ if text.len() > MAX_DISPLAY_NAME => text.push('…'),
            _ => self.spell_parts(ty, style, text),
        }
    }

    fn spell_parts(&mut self, ty: Type, style: Style, text: &mut String) {
        match self.cx.package.types.kind(ty) {
            TypeKind::Basic(basic) => text.push_str(basic_name(basic)),
            TypeKind::Named(entity, args) => {
                let package = self.cx.entity(entity).package;
                self.qualify(package, style, text);
                self.spell_defined(entity, args, style, text);
            }
            TypeKind::Pointer(element) => self.spell_after("*", element, style, text),
            TypeKind::Slice(element) => self.spell_after("[]", element, style, text),
            TypeKind::Array(element, len) => {
                self.spell_after(&format!("[{len}]"), element, style, text);
            }
            TypeKind::Map(key, element) => {
                self.spell_after("map[", key, style, text);
                self.spell_after("]", element, style, text);
            }
            TypeKind::Chan(ChanDir::Receive, element) => {
                self.spell_after("<-chan ", element, style, text);
            }
            TypeKind::Chan(ChanDir::Send, element) => {
                self.spell_after("chan<- ", element, style, text);
            }
            TypeKind::Chan(ChanDir::Both, element) => {
                if let TypeKind::Chan(ChanDir::Receive, _) = self.cx.package.types.kind(element) {
                    self.spell_after("chan (", element, style, text);
                    text.push(')');
                } else {
                    self.spell_after("chan ", element, style, text);
                }
            }
            TypeKind::Func(signature) => {
                text.push_str("func");
                self.spell_signature(signature, style, text);
            }
            TypeKind::Struct(fields) => {
                self.spell_members("struct", fields, style, text, Self::spell_field);
            }
            TypeKind::Interface(methods) => {
                self.spell_members("interface", methods, style, text, Self::spell_method);
            }
            kind => unreachable!("{kind:?} has no run-time name"),
        }
    }

    fn spell_after(&mut self, prefix: &str, ty: Type, style: Style, text: &mut String) {
        text.push_str(prefix);
        self.spell(ty, style, text);
    }

    fn qualify(&mut self, package: Option<Name>, style: Style, text: &mut String) {
        let Some(path) = package else { return };
        match style {
            Style::Link | Style::Argument => text.push_str(&package_prefix(path)),
            Style::Display => text.push_str(self.cx.package_name(path).as_str()),
        }
        text.push('.');
    }

    fn spell_signature(&mut self, signature: Signature, style: Style, text: &mut String) {
        text.push('(');
        self.spell_list(signature.params, signature.variadic, style, text);
        text.push(')');
        let (open, close) = match signature.results.len() {
            0 => return,
            1 => (" ", ""),
            _ => (" (", ")"),
        };
        text.push_str(open);
        self.spell_list(signature.results, false, style, text);
        text.push_str(close);
    }

    fn spell_list(&mut self, list: List<Type>, variadic: bool, style: Style, text: &mut String) {
        for index in 0..list.len() {
            let mut ty = self.list(list)[index];
            text.push_str(if index == 0 { "" } else { ", " });
            if variadic && index + 1 == list.len() {
                text.push_str("...");
                ty = self.element(ty);
            }
            self.spell(ty, style, text);
        }
    }

    fn spell_members(
        &mut self,
        keyword: &str,
        members: List<Field>,
        style: Style,
        text: &mut String,
        spell_one: fn(&mut Self, Field, Style, &mut String),
    ) {
        text.push_str(keyword);
        text.push_str(" {");
        for index in 0..members.len() {
            text.push_str(if index == 0 { " " } else { "; " });
            spell_one(self, self.fields(members)[index], style, text);
        }
        text.push_str(if members.is_empty() { "}" } else { " }" });
    }

    fn spell_method(&mut self, method: Field, style: Style, text: &mut String) {
        self.qualify(method.member.package, style, text);
        text.push_str(method.member.name.as_str());
        let signature = self.signature(method.ty);
        self.spell_signature(signature, style, text);
    }

    fn spell_field(&mut self, field: Field, style: Style, text: &mut String) {
        let is_exact = style != Style::Display;
        if !field.embedded || (is_exact && !self.type_implies_name(field.ty, field.member)) {
            self.qualify(field.member.package.filter(|_| is_exact), style, text);
            text.push_str(field.member.name.as_str());
            text.push_str(if field.embedded { " = " } else { " " });
        }
        self.spell(field.ty, style, text);
        if let Some(tag) = field.tag {
            text.push(' ');
            quote(self.cx.package.types.tag(tag), self.target.release, text);
        }
    }

    /// Whether embedding `ty` by its own name would give a field called `member`.
    fn type_implies_name(&mut self, ty: Type, member: Member) -> bool {
        let Some((entity, _)) = self.defined_base(ty).filter(|(_, args)| args.is_empty()) else {
            return false;
        };
        let entity = self.cx.entity(entity);
        matches!(entity.kind, EntityKind::TypeName(TypeName { local_number: None, .. }))
            && entity.package.is_some_and(|path| Member::new(entity.name, path) == member)
    }
}

fn basic_name(basic: Basic) -> &'static str {
    const NAMES: [&str; 18] = [
        "bool",
        "int",
        "int8",
        "int16",
        "int32",
        "int64",
        "uint",
        "uint8",
        "uint16",
        "uint32",
        "uint64",
        "uintptr",
        "float32",
        "float64",
        "complex64",
        "complex128",
        "string",
        "unsafe.Pointer",
    ];
    NAMES[basic as usize]
}

/// Appends `bytes` as a Go string literal.
pub(crate) fn quote(bytes: &[u8], release: Release, text: &mut String) {
    text.push('"');
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            let _ = match c {
                '"' | '\\' => write!(text, "\\{c}"),
                '\x07'..='\r' => write!(text, "\\{}", char::from(b"abtnvfr"[c as usize - 7])),
                _ if c.is_ascii_control() => write!(text, "\\x{:02x}", c as u32),
                _ if is_printable(c, release) => write!(text, "{c}"),
                ..='\u{ffff}' => write!(text, "\\u{:04x}", c as u32),
                _ => write!(text, "\\U{:08x}", c as u32),
            };
        }
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text.push('"');
}

#[cfg(test)]
mod tests {
    #[test]
    fn tags_are_quoted_as_go_strings() {
        let mut text = String::new();
        super::quote(b"json:\"a\"\t\x01\xff\xc3\xa9", super::Release::Go1_26, &mut text);
        assert_eq!(text, r#""json:\"a\"\t\x01\xffé""#);
    }
}
