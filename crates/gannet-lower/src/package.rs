//! The package's own declarations.

use gannet_abi::package_prefix;
use gannet_base::{Abi, Anchor, Data, Diagnostic, Name, Section, Sym, name};
use gannet_target::SymName;
use gannet_target::library::runtime_package;
use gannet_types::{Basic, Entity, EntityData, EntityKind, List, Member, Type, TypeKind};

use crate::lowerer::{Declared, Lowerer};

/// The linker takes no symbol of this size.
const MAX_VARIABLE_SIZE: u64 = 2_000_000_000;

impl Lowerer<'_> {
    /// The functions and methods that have bodies and are not generic, in the order of the source.
    pub(crate) fn declared_functions(&mut self) -> Vec<Declared> {
        let (mut functions, mut init_count) = (Vec::new(), 0);
        for entity in self.catalog.cx.package.declarations.clone() {
            let package = &self.catalog.cx.package;
            let Some(start) = package.start_of(entity) else { continue };
            let (path, start, key) =
                (package.path, package.location(start), package.body_key(entity));
            let Some(sym) = self.function_sym(entity, &mut init_count) else { continue };
            let anchor = || Anchor::new(path, sym.name().as_str(), start);
            let anchor = self.config.anchors_lines.then(anchor);
            functions.push(Declared { sym, anchor, key, entity });
        }
        functions
    }

    /// The symbol of `entity`, if it is a function that is not generic. Each `init` is counted.
    fn function_sym(&mut self, entity: Entity, init_count: &mut u32) -> Option<Sym> {
        let data = self.catalog.cx.entity(entity);
        match data.kind {
            EntityKind::Func { .. } if is_init(data) => {
                let (prefix, number) = (package_prefix(self.catalog.cx.package.path), *init_count);
                *init_count += 1;
                Some(Sym::func(&format!("{prefix}.init.{number}")))
            }
            EntityKind::Func { .. } if !data.is_generic() => {
                Some(self.catalog.func(entity, List::EMPTY))
            }
            _ => None,
        }
    }

    /// Lowers [`Origin::Package`](crate::Origin::Package).
    pub(crate) fn lower_package(&mut self) {
        let package = &self.catalog.cx.package;
        let (path, declarations) =
            (package.path, [&package.declarations[..], &package.local_types].concat());
        let (mut init_funcs, mut init_count) = (Vec::new(), 0);
        for entity in declarations {
            let sym = self.function_sym(entity, &mut init_count);
            let data = self.catalog.cx.entity(entity);
            match (&data.kind, sym) {
                (EntityKind::Var, _) => self.declare_global(entity),
                (EntityKind::TypeName(type_name), _) if type_name.arity == 0 => {
                    let ty = data.ty;
                    self.require_descriptors(ty);
                }
                (_, Some(sym)) if is_init(data) => {
                    let body = self.catalog.cx.body(entity);
                    init_funcs.extend(body.is_some_and(|it| !it.does_nothing()).then_some(sym));
                }
                (&EntityKind::Func { has_body, .. }, Some(sym)) => {
                    self.bridge(entity, sym, has_body)
                }
                _ => {}
            }
        }
        if path == runtime_package() {
            for basic in 0..=Basic::UnsafePointer as usize {
                self.require_descriptors(Type::new(basic));
            }
        }
        self.check_variable_symbols();
        let variables = self.lower_initializers();
        std::mem::take(&mut self.body.statics.globals)
            .into_values()
            .for_each(|data| self.define(data));
        let coverage = self.lower_coverage_setup();
        self.define_task(coverage.into_iter().chain(variables).chain(init_funcs).collect());
        self.catalog.fault_flag_offset().into_iter().for_each(|data| self.define(data));
    }

    /// The functions that importers may name, each with the declaration through which they find it.
    pub fn entry_points(&mut self) -> Vec<(Name, Sym)> {
        let (path, declarations) =
            (self.catalog.cx.package.path, self.catalog.cx.package.declarations.clone());
        let is_generic = |kind: &EntityKind| matches!(kind, EntityKind::Func { type_params, .. } if !type_params.is_empty());
        // An importer compiles generic bodies itself, and they may call anything.
        let has_generics =
            declarations.iter().any(|&entity| is_generic(&self.catalog.cx.entity(entity).kind));
        let mut found = Vec::new();
        for entity in declarations {
            let data = self.catalog.cx.entity(entity);
            let (name, ty) = (data.name, data.ty);
            match data.kind {
                EntityKind::Func { receiver: None, has_body, type_params, .. }
                    if type_params.is_empty()
                        && (has_generics || Member::new(name, path).package.is_none()) =>
                {
                    let sym = self.catalog.func(entity, List::EMPTY);
                    if has_body || self.config.assembly.definition(sym.name()) == Some(Abi::Zero) {
                        found.push((name, sym));
                    }
                }
                EntityKind::TypeName(type_name) if type_name.arity == 0 => {
                    if let TypeKind::Constraint(_) | TypeKind::Interface(_) = self.catalog.kind(ty)
                    {
                        continue;
                    }
                    for ty in [ty, self.catalog.intern(TypeKind::Pointer(ty))] {
                        let methods = self.catalog.cx.method_set(ty);
                        let visible = methods
                            .iter()
                            .filter(|method| has_generics || method.member.package.is_none());
                        found.extend(visible.map(|method| (name, self.catalog.method(ty, method))));
                    }
                }
                _ => {}
            }
        }
        let interfaces = self.declared_interfaces().into_iter();
        found.extend(interfaces.map(|(name, descriptor)| (name, descriptor.usual_itabs())));
        found
    }

    /// The name and the descriptor of each package-level interface that is not generic.
    pub fn declared_interfaces(&mut self) -> Vec<(Name, Sym)> {
        let mut found = Vec::new();
        for index in 0..self.catalog.cx.package.declarations.len() {
            let entity = self.catalog.cx.package.declarations[index];
            let data = self.catalog.cx.entity(entity);
            let (name, ty) = (data.name, data.ty);
            if matches!(data.kind, EntityKind::TypeName(type_name) if type_name.arity == 0)
                && self.catalog.cx.package.types.kind(ty) == TypeKind::Named(entity, List::EMPTY)
                && let TypeKind::Interface(_) = self.catalog.kind(ty)
            {
                found.push((name, self.catalog.descriptor(ty)));
            }
        }
        found
    }

    /// Other packages count on the one that declares a type for its descriptor and its pointer's.
    fn require_descriptors(&mut self, ty: Type) {
        if let TypeKind::Constraint(_) = self.catalog.kind(ty) {
            return;
        }
        for ty in [ty, self.catalog.intern(TypeKind::Pointer(ty))] {
            let sym = self.catalog.descriptor(ty);
            self.require(sym);
        }
    }

    fn declare_global(&mut self, var: Entity) {
        let entity = self.catalog.cx.entity(var);
        let (ty, pos, is_linknamed) = (entity.ty, entity.pos, entity.linkname.is_some());
        let sym = self.catalog.global(var);
        let mut data = Data { is_linknamed, ..self.variable(sym, ty) };
        if self.catalog.cx.entity(var).name != name!("_") {
            (data.go_type, data.is_declared) = (Some(self.catalog.descriptor(ty)), true);
        }
        // Assembly counts on a variable being aligned as far as its size allows.
        data.align = data.align.max(1 << data.size.clamp(1, 32).ilog2());
        let name = self.catalog.cx.entity(var).name;
        if self.config.coverage.is_some_and(|coverage| coverage.is_counter(name)) {
            // The runtime reads all counters as one array.
            (data.section, data.align) = (Section::CoverageCounters, 4);
        }
        if data.size >= MAX_VARIABLE_SIZE {
            let message =
                format!("{sym} takes {} bytes, and a variable must take under 2 GB", data.size);
            self.body.errors.push(Diagnostic::at(self.catalog.cx.location(pos), message));
        }
        let embeds = &self.catalog.cx.package.embeds;
        if let Some((_, patterns)) = embeds.iter().find(|(embedded, _)| *embedded == var).cloned() {
            self.embed(var, &patterns, &mut data);
        }
        self.body.statics.globals.insert(var, data);
    }
}

fn is_init(func: &EntityData) -> bool {
    func.name == name!("init") && func.receiver().is_none()
}
