//! The first pass: gives each import and package-level declaration its entity, without looking at
//! any type or value.

use gannet_base::{Name, Span, name};
use gannet_syntax::{self as syntax, Decl, ExprKind as Syntax, FuncDecl, Ident, UnaryOp};

use crate::check::Checker;
use crate::check::decl::resolve::{Declaration, Form};
use crate::check::scope::{ImportedPackage, Target};
use crate::package::State;
use crate::query::Query;
use crate::{Entity, EntityKind};

/// The most aliases that a receiver's type is followed through. Only a cycle has more.
const MAX_RECEIVER_ALIASES: usize = 1000;

impl Checker<'_> {
    /// Returns the package-level entities in source order.
    pub(super) fn collect(&mut self) -> Vec<(Entity, Declaration)> {
        let mut declared = Vec::new();
        for index in 0..self.input.files.len() {
            self.enter_file(index);
            self.package_clause();
            for &decl in &self.file.decls {
                self.collect_decl(decl, &mut declared);
            }
        }
        for index in 0..self.input.files.len() {
            self.enter_file(index);
            self.file.imports.iter().for_each(|&import| self.import(import));
        }
        for &(entity, declaration) in &declared {
            if let Form::Func(FuncDecl { receiver: Some(receiver), .. }) = declaration.form {
                self.attach_method(entity, declaration.file, receiver.ty);
            }
        }
        self.apply_directives(&declared);
        let is_command = self.package.path == name!("main") && self.package.name == name!("main");
        if is_command && !self.scopes.outer.package.contains_key(&name!("main")) {
            self.late_error(self.input.files[0].package_pos, "package main has no `func main`");
        }
        declared
    }

    fn package_clause(&mut self) {
        let Some(clause) = self.file.package else { return };
        let first = self.input.files[0].package.unwrap_or(clause);
        self.package.name = first.name;
        self.package.package_names.insert(self.package.path, first.name);
        if clause.name == name!("_") {
            self.error(clause, "a package cannot be named `_`");
        } else if clause.name != first.name {
            let message = format!("this file is in package {}, not {}", clause.name, first.name);
            self.error(clause, message).note(first, "the first file names the package here");
        }
        let (language, release) = (self.language(), self.input.config.release);
        if language > release.minor() {
            let message = format!("this file needs go1.{language}; the latest known is {release}");
            self.error(clause, message);
        }
    }

    fn collect_decl(&mut self, decl: Decl, declared: &mut Vec<(Entity, Declaration)>) {
        let file = self.file;
        let mut add = |this: &mut Self, ident: Ident, form: Form| {
            let (entity, declaration) = this.declare(ident, form, false);
            if !matches!(form, Form::Func(FuncDecl { receiver: Some(_), .. })) {
                this.bind_in_package(ident, entity);
            }
            declared.push((entity, declaration));
        };
        match decl {
            Decl::Const(decl) => {
                for (index, &ident) in file[decl.names].iter().enumerate() {
                    add(self, ident, Form::Const(decl, index));
                }
            }
            Decl::Var(decl) => {
                for (index, &ident) in file[decl.names].iter().enumerate() {
                    add(self, ident, Form::Var(decl, index));
                }
            }
            Decl::Type(decl) => add(self, decl.name, Form::Type(decl)),
            Decl::Func(decl) => add(self, decl.name, Form::Func(decl)),
        }
    }

    fn bind_in_package(&mut self, ident: Ident, entity: Entity) {
        let is_func = matches!(self.data(entity).kind, EntityKind::Func { .. });
        if self.is_entry_point(ident.name) && !is_func {
            self.error(ident, format!("at package level, `{}` can only be a function", ident.name));
        } else if ident.name != name!("_") && ident.name != name!("init") {
            match *self.scopes.outer_mut().package.entry(ident.name).or_insert(entity) {
                first if first != entity => self.report_redeclared(ident, self.declared_at(first)),
                _ => _ = self.package.by_name.insert((self.package.path, ident.name), entity),
            }
        }
    }

    /// Whether the runtime calls the function `name` of this package.
    pub(super) fn is_entry_point(&self, name: Name) -> bool {
        name == name!("init") || name == name!("main") && self.package.name == name
    }

    fn import(&mut self, import: syntax::Import) {
        let found = self.find_package(import);
        let index = self.scopes.outer.imports.len();
        let last_part = || Name::new(import.path.as_str().rsplit('/').next().unwrap_or_default());
        let own_name = found.map_or_else(last_part, |(_, name)| name);
        let name = import.name.map_or(own_name, |ident| ident.name);
        let span = import.name.map_or(import.span, Span::from);
        let (path, is_used) =
            (found.map(|(path, _)| path), name == name!("_") || name == name!("init"));
        self.scopes.outer_mut().imports.push(ImportedPackage { path, syntax: import });
        self.scopes.used_imports.extend(is_used.then_some(index));
        match (name.as_str(), path) {
            ("_", _) | (".", None) => {}
            ("init", _) => _ = self.error(span, "a package cannot be imported as `init`"),
            (".", Some(path)) => {
                for name in self.package.read_exported_names(self.input.imports, path) {
                    let entity = self.package.named(path, name);
                    self.bind_in_file(name, span, Target::Entity(entity), index);
                }
            }
            _ => self.bind_in_file(name, span, Target::Package(index), index),
        }
    }

    /// The path and name of the package that `import` means.
    fn find_package(&mut self, import: syntax::Import) -> Option<(Name, Name)> {
        let written = import.path;
        let is_odd = |it: char| {
            it.is_control()
                || it.is_whitespace()
                || "!\"#$%&'()*,:;<=>?[\\]^`{|}\u{fffd}".contains(it)
        };
        if written.as_str().is_empty() || written.as_str().contains(is_odd) {
            return self.fail(import.span, format!("{written:?} is not a valid import path"));
        }
        let mapped = self.input.config.import_map.iter().find(|&&(from, _)| from == written);
        let path = mapped.map_or(written, |&(_, to)| to);
        if path == name!("unsafe") {
            return Some((path, path));
        }
        if path == self.package.path {
            return self.fail(import.span, format!("{written:?} is this very package"));
        }
        let Some(name) = self.package.read_package_name(self.input.imports, path) else {
            return self.fail(import.span, format!("cannot find the package {written:?}"));
        };
        if !self.package.imports.contains(&path) {
            self.package.imports.push(path);
        }
        Some((path, name))
    }

    fn bind_in_file(&mut self, name: Name, span: Span, target: Target, import: usize) {
        if let Some(&entity) = self.scopes.outer.package.get(&name) {
            let message = format!("`{name}` is declared here, and also by an import");
            self.error(self.declared_at(entity), message).note(span, "the import is here");
            self.scopes.used_imports.push(import);
        }
        let scope = &mut self.scopes.outer_mut().files[self.file_index];
        let (_, first) = *scope.entry(name).or_insert((target, import));
        if first != import {
            let first = self.bound_at(Target::Package(first));
            self.error(span, format!("`{name}` is imported twice"))
                .note(first, "the other import is here");
        }
    }

    fn attach_method(&mut self, method: Entity, file: usize, receiver_type: syntax::ExprId) {
        let Some((owner, is_pointer)) = self.receiver_owner(file, receiver_type) else { return };
        let data = &mut self.package.entities[method];
        if let EntityKind::Func { receiver, .. } = &mut data.kind {
            *receiver = Some((owner, is_pointer));
        }
        let name = data.name;
        if name != name!("_")
            && let Some(first) = self.package.add_method(owner, method)
        {
            let message = format!("{} has two methods named `{name}`", self.data(owner).name);
            let first = self.declared_at(first);
            self.error(self.declared_at(method), message).note(first, "the other one is here");
        }
    }

    /// The defined type that a receiver names, found by following aliases in the syntax.
    fn receiver_owner(&self, file: usize, mut ty: syntax::ExprId) -> Option<(Entity, bool)> {
        let mut file = &self.input.files[file];
        let (mut is_pointer, mut is_aliased) = (false, false);
        for _ in 0..MAX_RECEIVER_ALIASES {
            match file[file.unparen(ty)].kind {
                Syntax::Unary { op: UnaryOp::Star, operand } if !is_pointer => {
                    (ty, is_pointer) = (operand, true);
                }
                Syntax::Index { base, .. } if !is_aliased => ty = base,
                Syntax::Name(name) => {
                    let &entity = self.scopes.outer.package.get(&name)?;
                    let State::Declared(index) = self.data(entity).state else { return None };
                    let declaration = self.decls.pending[index as usize];
                    let Form::Type(decl) = declaration.form else { return None };
                    if !decl.is_alias {
                        return Some((entity, is_pointer));
                    }
                    (file, ty, is_aliased) = (&self.input.files[declaration.file], decl.ty, true);
                }
                _ => return None,
            }
        }
        None
    }
}
