//! The header by which assembly knows its package's constants, and the offsets of its fields.

use std::fmt::Write;

use gannet_types::{Basic, Constant, EntityKind, Type, TypeKind};

use crate::Catalog;
use crate::spelling::quote;

impl Catalog<'_> {
    /// The contents of `go_asm.h`.
    pub fn assembly_header(&mut self) -> String {
        let mut text = String::new();
        for entity in self.cx.package.declarations.clone() {
            let entity = self.cx.entity(entity).clone();
            let name = entity.name;
            match entity.kind {
                EntityKind::Const(constant) => {
                    let value = self.assembly_value(&constant, entity.ty);
                    value.inspect(|value| _ = writeln!(text, "#define const_{name} {value}"));
                }
                EntityKind::TypeName(_) | EntityKind::Alias if !entity.is_generic() => {
                    let TypeKind::Struct(fields) = self.kind(entity.ty) else { continue };
                    let _ = writeln!(text, "#define {name}__size {}", self.shape(entity.ty).size);
                    for index in 0..fields.len() {
                        let field = self.fields(fields)[index].member.name;
                        if field.as_str() != "_" {
                            let offset = self.field(entity.ty, index).1;
                            let _ = writeln!(text, "#define {name}_{field} {offset}");
                        }
                    }
                }
                _ => {}
            }
        }
        text
    }

    /// How assembly spells a constant of the type `ty`, unless that is a float or complex type.
    fn assembly_value(&mut self, constant: &Constant, ty: Type) -> Option<String> {
        use Basic::*;
        match self.kind(ty.or_default()) {
            TypeKind::Basic(Float32 | Float64 | Complex64 | Complex128) => None,
            TypeKind::Basic(Bool) => constant.as_bool().map(|truth| truth.to_string()),
            TypeKind::Basic(String) => {
                let mut text = Default::default();
                quote(constant.as_bytes()?, self.target.release, &mut text);
                Some(text)
            }
            _ => constant.digits(),
        }
    }
}
