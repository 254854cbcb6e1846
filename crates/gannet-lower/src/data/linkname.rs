//! What the linker needs in order to check `go:linkname` directives, and what it cannot check.

use gannet_base::{Audience, Diagnostic, IndexMap, Name};
use gannet_types::tree::ExprKind;
use gannet_types::{Directives, Entity, EntityKind, List, Type, TypeKind};
use rustc_hash::FxHashSet;

use crate::lowerer::Lowerer;

impl Lowerer<'_> {
    /// The functions that the package's directives name. The linker lets other packages pull in those
    /// that it defines, and checks its own right to the others.
    ///
    /// The stock compiler has no check made of a function that the package's declarations reach in the
    /// ordinary way too, as `func seconds(*time.Time)` reaches the methods of `Time`. Programs rely on
    /// that, so those are left out.
    pub fn linknamed_funcs(&mut self) -> Vec<(Name, Audience)> {
        let mut funcs = IndexMap::default();
        for func in self.catalog.cx.package.declarations.clone() {
            let entity = self.catalog.cx.entity(func);
            let is_func = matches!(entity.kind, EntityKind::Func { .. });
            if is_func && entity.linkname.is_some() && !entity.is_generic() {
                let is_standard = entity.directives.has(Directives::LINKNAMESTD);
                let audience = if is_standard { Audience::Standard } else { Audience::Everyone };
                funcs.insert(self.catalog.func(func, List::EMPTY).name(), audience);
            }
        }
        if !funcs.is_empty() && !self.config.is_std {
            let path = self.catalog.cx.package.path;
            let mut reached = self.funcs_in_declarations();
            reached.retain(|&func| self.catalog.cx.entity(func).package != Some(path));
            let reached: FxHashSet<_> = reached
                .into_iter()
                .map(|func| self.catalog.func(func, List::EMPTY).name())
                .collect();
            funcs.retain(|name, _| !reached.contains(name));
        }
        funcs.into_iter().collect()
    }

    /// The ordinary functions that initializers name, and the methods of the types that declarations
    /// mention, directly or not.
    fn funcs_in_declarations(&mut self) -> Vec<Entity> {
        let cx = &mut self.catalog.cx;
        let (initializers, declarations) =
            (cx.package.initializers.clone(), cx.package.declarations.clone());
        let named = initializers.exprs.as_slice().iter().filter_map(|expr| match expr.kind {
            ExprKind::Func(func, List::EMPTY) => Some(func),
            _ => None,
        });
        let mut funcs: Vec<_> = named.collect();
        let mut pending: Vec<Type> = declarations.into_iter().map(|it| cx.entity(it).ty).collect();
        let (mut seen, mut seen_names) = (FxHashSet::default(), FxHashSet::default());
        while let Some(ty) = pending.pop() {
            let types = &cx.package.types;
            match types.kind(ty) {
                _ if !seen.insert(ty) => {}
                TypeKind::Pointer(element)
                | TypeKind::Slice(element)
                | TypeKind::Array(element, _)
                | TypeKind::Chan(_, element) => pending.push(element),
                TypeKind::Map(key, element) => pending.extend([key, element]),
                TypeKind::Func(signature) => {
                    pending.extend(types.list(signature.params));
                    pending.extend(types.list(signature.results));
                }
                TypeKind::Struct(fields) | TypeKind::Interface(fields) => {
                    pending.extend(types.fields(fields).iter().map(|field| field.ty));
                }
                TypeKind::Named(name, args) => {
                    pending.extend(types.list(args));
                    if seen_names.insert(name) {
                        let methods = cx.declared_methods(name).to_vec();
                        pending.push(cx.underlying(ty));
                        pending.extend(methods.iter().map(|&method| cx.entity(method).ty));
                        funcs.extend(methods.into_iter().filter(|_| args.is_empty()));
                    }
                }
                _ => {}
            }
        }
        funcs
    }

    /// Reports each variable that a directive has given the symbol of an earlier one.
    pub(crate) fn check_variable_symbols(&mut self) {
        if !self.body.statics.globals.values().any(|data| data.is_linknamed) {
            return;
        }
        let mut symbols = FxHashSet::default();
        for (&var, data) in
            self.body.statics.globals.iter().filter(|(_, data)| !symbols.insert(data.sym))
        {
            let pos = self.catalog.cx.entity(var).pos;
            let message = format!("`//go:linkname` gives two variables the symbol {}", data.sym);
            self.body.errors.push(Diagnostic::at(self.catalog.cx.location(pos), message));
        }
    }
}
