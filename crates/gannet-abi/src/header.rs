//! The header by which assembly knows its package's constants, and the offsets of its fields.

use std::fmt::Write;

use gannet_types::{EntityKind, TypeKind};

use crate::Catalog;

impl Catalog<'_> {
    /// The contents of `go_asm.h`.
    pub fn assembly_header(&mut self) -> String {
        let mut text = String::new();
        for entity in self.cx.package.declarations.clone() {
            let entity = self.cx.entity(entity).clone();
            let name = entity.name;
            match entity.kind {
                EntityKind::Const(constant) => {
                    let value = match (constant.as_bool(), constant.as_bytes(), constant.as_i64()) {
                        (Some(truth), ..) => truth.to_string(),
                        (_, Some(bytes), _) => {
                            format!("\"{}\"", bytes.escape_ascii()).replace("\\'", "'")
                        }
                        _ if !constant.is_integer() => continue,
                        (.., Some(number)) => number.to_string(),
                        _ => (constant.to_bits() as u64).to_string(),
                    };
                    let _ = writeln!(text, "#define const_{name} {value}");
                }
                EntityKind::TypeName(type_name) if type_name.arity == 0 => {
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
}
