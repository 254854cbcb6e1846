//! Puts the input where a token or a comment goes, and decodes each literal that is accepted.

#![no_main]

use gannet_base::{Name, Source};
use gannet_syntax::{Decl, ExprKind, LiteralKind, Options, parse, rune_value, string_value};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = [b"//go:build ", data, b"\npackage p\nvar _ = ", data].concat();
    let mut source = Source::new(Name::new("a.go"), text);
    let file = parse(&mut source, Options { keep_comments: true, ..Options::default() });
    for decl in &file.decls {
        let Decl::Var(decl) = decl else { continue };
        for value in file[decl.values].iter().map(|&value| file[value]) {
            match value.kind {
                ExprKind::Literal(LiteralKind::Rune) => {
                    assert!(char::from_u32(rune_value(source.slice(value.span))).is_some());
                }
                ExprKind::Literal(LiteralKind::String) => {
                    let literal = source.slice(value.span);
                    assert!(string_value(literal).len() < literal.len());
                }
                _ => {}
            }
        }
    }
    for &comment in &file.comments {
        assert!(source.slice(comment).starts_with(b"/"));
    }
});
