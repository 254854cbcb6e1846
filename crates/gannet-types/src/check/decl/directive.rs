//! Applies `//go:` directives to what they stand before, and reports those that are misused.
//! Verbs that mean nothing to a compiler, such as `generate`, are left alone.

use gannet_base::{Name, name};
use gannet_syntax::{self as syntax, Directive, FuncDecl, VarDecl};
use rustc_hash::FxHashMap;

use crate::check::Checker;
use crate::check::decl::resolve::{Declaration, Form};
use crate::query::Query;
use crate::{Basic, Directives, Entity, EntityData, EntityKind, Type, TypeKind};

/// The directives of functions, and whether only the standard library may use each.
const FUNCTION_DIRECTIVES: [(&str, Directives, bool); 14] = [
    ("noinline", Directives::NOINLINE, false),
    ("nosplit", Directives::NOSPLIT, false),
    ("noescape", Directives::NOESCAPE, false),
    ("norace", Directives::NORACE, false),
    ("nocheckptr", Directives::NOCHECKPTR, false),
    ("cgo_unsafe_args", Directives::CGO_UNSAFE_ARGS, false),
    ("uintptrescapes", Directives::UINTPTRESCAPES, false),
    ("registerparams", Directives(0), false),
    ("nointerface", Directives(0), false),
    ("systemstack", Directives::SYSTEMSTACK, true),
    ("nowritebarrier", Directives::NOWRITEBARRIER, true),
    ("nowritebarrierrec", Directives::NOWRITEBARRIERREC, true),
    ("yeswritebarrierrec", Directives::YESWRITEBARRIERREC, true),
    ("uintptrkeepalive", Directives::UINTPTRKEEPALIVE, true),
];

/// The directives for the linker that cgo writes, with the least and most arguments of each.
const CGO_DIRECTIVES: [(&str, usize, usize); 6] = [
    ("cgo_export_static", 1, 2),
    ("cgo_export_dynamic", 1, 2),
    ("cgo_import_dynamic", 1, 3),
    ("cgo_import_static", 1, 1),
    ("cgo_dynamic_linker", 1, 1),
    ("cgo_ldflag", 1, 1),
];

impl Checker<'_> {
    pub(super) fn apply_directives(&mut self, declared: &[(Entity, Declaration)]) {
        let mut owners = FxHashMap::default();
        for &(entity, Declaration { file, form, .. }) in declared {
            if let Form::Func(FuncDecl { lead, .. }) | Form::Var(VarDecl { lead, .. }, 0) = form {
                owners.extend(
                    self.input.files[file]
                        .directives_in(lead)
                        .map(|index| ((file, index), (entity, form))),
                );
            }
        }
        for file in 0..self.input.files.len() {
            self.enter_file(file);
            for (index, directive) in self.file.directives.iter().enumerate() {
                if let Err(message) =
                    self.apply_directive(directive, owners.get(&(file, index)).copied())
                {
                    self.late_error(directive.span, format!("`//go:{}` {message}", directive.verb));
                }
            }
        }
    }

    /// `owner` is the function or variable that the directive stands before.
    fn apply_directive(
        &mut self,
        directive: &Directive,
        owner: Option<(Entity, Form)>,
    ) -> Result<(), String> {
        let verb = directive.verb.as_str();
        if !directive.is_alone {
            return Err("must be on a line of its own".into());
        }
        if let Some(&(_, flag, is_internal)) = FUNCTION_DIRECTIVES.iter().find(|it| it.0 == verb) {
            return match owner {
                _ if is_internal && !self.input.config.is_std => {
                    Err("is only for the standard library".into())
                }
                Some((func, Form::Func(decl))) => {
                    self.mark_function(func, decl, flag);
                    Ok(())
                }
                _ => Err("must stand just before a function declaration".into()),
            };
        }
        if let Some(&(_, least, most)) = CGO_DIRECTIVES.iter().find(|it| it.0 == verb) {
            return self.cgo_directive(directive, least..=most);
        }
        // Without a space after its verb a linkname is a comment, as with the stock compiler.
        let text = self.input.sources[self.file_index].slice(directive.span);
        let has_space = text.get("//go:".len() + verb.len()) == Some(&b' ');
        match (verb, owner) {
            ("build", _) if directive.span.start > self.file.package_pos => {
                Err("must come before the package clause".into())
            }
            ("linkname", _) if has_space => self.linkname(directive, Directives::default()),
            ("linknamestd", _)
                if has_space && self.input.config.release.has_standard_linknames() =>
            {
                self.linkname(directive, Directives::LINKNAMESTD)
            }
            ("embed", Some((variable, Form::Var(decl, _)))) => {
                self.embed(directive, variable, decl)
            }
            ("embed", _) => Err("must stand just before a package-level variable".into()),
            _ => Ok(()),
        }
    }

    fn mark_function(&mut self, func: Entity, decl: FuncDecl, flag: Directives) {
        let directives = &mut self.package.entities[func].directives;
        directives.0 |= flag.0;
        if directives.has(Directives::NOSPLIT) && directives.has(Directives::SYSTEMSTACK) {
            self.late_error(
                decl.name,
                "a function cannot be both `//go:nosplit` and `//go:systemstack`",
            );
        } else if flag == Directives::NOESCAPE && decl.body.is_some() {
            self.late_error(decl.name, "`//go:noescape` is only for functions without a body");
        }
    }

    fn expect_import(&self, path: &str) -> Result<(), String> {
        let is_imported = self.file.imports.iter().any(|import| import.path.as_str() == path);
        if is_imported { Ok(()) } else { Err(format!("needs its file to import {path:?}")) }
    }

    fn linkname(&mut self, directive: &Directive, mark: Directives) -> Result<(), String> {
        let (local, symbol) = match directive.arguments.split_whitespace().collect::<Vec<_>>()[..] {
            [local] => (local, ""),
            [local, symbol] => (local, symbol),
            _ => return Err("takes a local name, and optionally a symbol's name".into()),
        };
        self.expect_import("unsafe")?;
        if symbol.contains('[') && symbol.contains(']') {
            return Err("cannot name an instance of a generic function".into());
        }
        let entity = self.scopes.outer.package.get(&Name::new(local));
        match entity.map(|&entity| &mut self.package.entities[entity]) {
            Some(data @ EntityData { kind: EntityKind::Var | EntityKind::Func { .. }, .. }) => {
                data.directives.0 |= mark.0;
                match data.linkname.replace(Name::new(symbol)) {
                    Some(_) => Err(format!("is given twice for `{local}`")),
                    None => Ok(()),
                }
            }
            _ if self.input.config.language < 18 => Ok(()),
            _ => {
                Err(format!("names `{local}`, which is not a function or variable of this package"))
            }
        }
    }

    fn embed(
        &mut self,
        directive: &Directive,
        variable: Entity,
        decl: VarDecl,
    ) -> Result<(), String> {
        let patterns = words(&directive.arguments).filter(|patterns| !patterns.is_empty());
        let patterns = patterns.ok_or("takes one or more patterns, each bare or in quotes")?;
        self.expect_import("embed")?;
        if decl.names.len() > 1 || !decl.values.is_empty() {
            return Err("is only for a single variable without a value".into());
        }
        if self.language() < 16 {
            return Err("needs go1.16 or later".into());
        }
        match self.package.embeds.last_mut() {
            Some((last, known)) if *last == variable => known.extend(patterns),
            _ => self.package.embeds.push((variable, patterns)),
        }
        Ok(())
    }

    /// Makes sure that each variable under `go:embed` has a type that can hold files.
    pub(super) fn check_embed_types(&mut self) {
        for variable in
            self.package.embeds.iter().map(|&(variable, _)| variable).collect::<Vec<_>>()
        {
            let ty = self.data(variable).ty;
            let can_hold_files = match (self.kind(ty), self.shape(ty)) {
                (_, TypeKind::Slice(element)) => self.underlying(element) == Type::BYTE,
                (TypeKind::Named(entity, _), TypeKind::Struct(_)) => {
                    self.package.by_name.get(&(name!("embed"), name!("FS"))) == Some(&entity)
                }
                (_, shape) => shape == TypeKind::Basic(Basic::String),
            };
            if !can_hold_files {
                let message = format!(
                    "`//go:embed` needs a string, a []byte or an embed.FS, not {}",
                    self.show(ty)
                );
                self.late_error(self.declared_at(variable), message);
            }
        }
    }

    fn cgo_directive(
        &mut self,
        directive: &Directive,
        arity: std::ops::RangeInclusive<usize>,
    ) -> Result<(), String> {
        let mut arguments = raw_words(&directive.arguments);
        if !arity.contains(&arguments.len()) {
            return Err("has the wrong number of arguments".into());
        }
        let file_name = self.input.sources[self.file_index]
            .path
            .as_str()
            .rsplit('/')
            .next()
            .unwrap_or_default();
        let names_library = arguments.len() == 3;
        if !(self.input.config.is_std || file_name.starts_with("_cgo_") || names_library) {
            return Err("is only for the files that cgo writes".into());
        }
        if names_library && arguments[2].starts_with(['-', '@']) {
            return Err("names a library that the linker would take for an option".into());
        }
        arguments.insert(0, directive.verb.to_string());
        self.package.cgo_directives.push(arguments);
        Ok(())
    }
}

/// Splits at spaces, except inside double quotes, which are dropped. There are no escapes. A quote that
/// is never closed ends the text, as in two lines of the runtime for macOS.
fn raw_words(mut text: &str) -> Vec<String> {
    if text.matches('"').count() % 2 == 1 {
        text = text.rsplit_once('"').map_or(text, |(closed, _)| closed);
    }
    let pieces = text.split('"').zip([false, true].into_iter().cycle());
    let split = |(piece, is_quoted)| {
        if is_quoted { vec![piece] } else { str::split_whitespace(piece).collect() }
    };
    pieces.flat_map(split).map(String::from).collect()
}

/// Splits at spaces. A word may be a Go string literal.
fn words(mut text: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    while let Some(&first) = text.as_bytes().first() {
        let len = if b"\"`".contains(&first) {
            let mut is_escaped = false;
            let close = text.bytes().skip(1).position(|byte| {
                let was_escaped = std::mem::replace(&mut is_escaped, false);
                is_escaped = !was_escaped && byte == b'\\' && first == b'"';
                byte == first && !was_escaped
            });
            let len = close? + 2;
            words.push(
                String::from_utf8(syntax::string_value(&text.as_bytes()[..len]).into_owned())
                    .ok()?,
            );
            len
        } else {
            words.push(text.split_whitespace().next()?.into());
            words.last()?.len()
        };
        text = Some(&text[len..])
            .filter(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))?
            .trim_start();
    }
    Some(words)
}
