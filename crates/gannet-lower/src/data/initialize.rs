//! The package's initialization: the values of its variables, and the task by which the runtime runs
//! whatever takes code.
//!
//! The linker orders tasks by their imports and then by name. A package with nothing to run has no
//! task, as with the stock compiler: one would make its importers wait behind unrelated packages.

use gannet_abi::{DataExt, package_prefix};
use gannet_base::{
    Data, Imports, ItemKey, ItemKind, Location, Name, Pos, Reloc, RelocKind, Section, Sym, name,
};
use gannet_ssa::Inlining;
use gannet_target::SymName;
use gannet_target::library::runtime_package;
use gannet_types::tree::{Body, ExprId, ExprKind, StmtId, StmtKind};
use gannet_types::{Entity, List, TypeKind};

use crate::data::precompute::precompute;
use crate::emit::{Code, Emitter};
use crate::function::captures;
use crate::function::captures::for_each_operand;
use crate::function::convention::{ConventionKey, PLAIN_FUNC};
use crate::lowerer::Lowerer;
use crate::order::effects::Instance;

/// A map that is made from fewer expressions is not worth a function of its own.
const MIN_DROPPABLE_MAP: usize = 8;

/// What importers are told about a package as a whole.
#[derive(Clone, Copy, Default)]
pub struct PackageFacts {
    /// It has an initialization task.
    pub(crate) has_task: bool,
    /// Its functions may be inlined.
    pub(crate) inlines: bool,
}

impl PackageFacts {
    /// The key of the item that holds the facts about the package `path`.
    pub fn key(path: Name) -> ItemKey {
        ItemKey { package: path, kind: ItemKind::Code, name: name!("") }
    }

    /// The contents of that item.
    pub fn encode(self) -> [u8; 2] {
        [self.has_task, self.inlines].map(u8::from)
    }

    pub(crate) fn read(imports: &dyn Imports, path: Name) -> Self {
        match imports.item(Self::key(path)) {
            Some(&[has_task, inlines]) => Self { has_task: has_task != 0, inlines: inlines != 0 },
            // Waiting for a task that does not exist is harmless, and the opposite is not.
            _ => Self { has_task: true, inlines: false },
        }
    }
}

fn task_of(package: Name) -> Sym {
    Sym::data(&format!("{}..inittask", package_prefix(package)))
}

impl Lowerer<'_> {
    /// Gives the variables their initial values. Returns the function that does so, if one is needed.
    pub(crate) fn lower_initializers(&mut self) -> Option<Sym> {
        let mut body = self.catalog.cx.package.initializers.clone();
        let first = *body.funcs.get(Body::ROOT)?.body.of(&body.stmt_lists).first()?;
        let location = Location { column: 0, ..self.catalog.cx.location(body.stmts[first].pos) };
        let sym = Sym::func(&format!("{}.init", package_prefix(self.catalog.cx.package.path)));
        let ty = self.catalog.intern(PLAIN_FUNC);
        let convention = self.convention(ConventionKey::new(ty, None));
        let captures = captures::analyze(&body, List::EMPTY, &mut self.catalog);
        // The data of that module holds no addresses.
        if !self.catalog.is_in_fips_module() {
            (body, self.body.statics.stand_ins) =
                precompute(&body, &mut self.catalog, self.facts.inlines, self.config.in_runtime);
        }
        let instruments = self.instruments_for(None);
        let code = Code { body: &body, args: List::EMPTY, captures, instruments };

        let mut emitter = Emitter::new(self, &code, sym, convention, (location, None));
        emitter.start_initializer();
        let (mut has_code, mut maps) = (false, 0);
        for &stmt in body.funcs[Body::ROOT].body.of(&body.stmt_lists) {
            has_code |= emitter.initializer(stmt, &mut maps);
        }
        emitter.emit_return(&[]);
        has_code.then(|| {
            emitter.finish();
            sym
        })
    }

    /// Defines the record by which the runtime calls `funcs` after initializing the imports, if there is
    /// anything to do.
    pub(crate) fn define_task(&mut self, funcs: Vec<Sym>) {
        let (package, imports) = (&self.catalog.cx.package, self.catalog.cx.imports);
        let earlier =
            package.imports.iter().filter(|&&it| PackageFacts::read(imports, it).has_task);
        let after = |&import| Reloc {
            offset: 0,
            kind: RelocKind::InitOrder,
            target: task_of(import),
            addend: 0,
        };
        let mut task = Data::new(task_of(package.path), Section::Scalars);
        task.push_word((funcs.len() as u64) << 32);
        funcs.into_iter().for_each(|func| task.push_ref(RelocKind::Addr, Some(func)));
        task.relocs.extend(earlier.map(after));
        let is_root = package.path == name!("main") || package.path == runtime_package();
        self.facts.has_task = is_root || !task.relocs.is_empty();
        if self.facts.has_task {
            self.define(task);
        }
    }
}

impl Emitter<'_, '_> {
    fn start_initializer(&mut self) {
        self.runs_once = true;
        (self.b.func.attrs.package_init, self.b.func.attrs.inlining) = (true, Inlining::Never);
    }

    /// Lowers one initializer, after so many droppable `maps`. Returns whether it takes code.
    fn initializer(&mut self, stmt: StmtId, maps: &mut u32) -> bool {
        let (StmtKind::Assign(targets, values), pos) =
            (self.body.stmts[stmt].kind, self.body.stmts[stmt].pos)
        else {
            return false;
        };
        self.forget_evaluated();
        self.at(pos);
        if let (&[target], &[value]) = (self.exprs(targets), self.exprs(values)) {
            match self.body.exprs[target].kind {
                ExprKind::Global(var) if self.is_droppable_map(target, value) => {
                    self.initialize_if_used(var, value, pos, *maps);
                    *maps += 1;
                    return true;
                }
                ExprKind::Global(var) => return self.initialize_global(var, value),
                _ if !self.has_effects(value) => return false,
                _ => {}
            }
        }
        self.stmt(stmt);
        true
    }

    /// Whether anything is lost if `expr` is not evaluated, apart from its value.
    pub fn has_effects(&mut self, expr: ExprId) -> bool {
        let Lowerer { catalog, body, .. } = &mut *self.lowerer;
        let is_known = |expr| self.runs_once && body.statics.stand_ins.contains_key(&expr);
        Instance { body: self.body, args: self.code.args }.has_effects(catalog, expr, &is_known)
    }

    fn is_droppable_map(&mut self, target: ExprId, value: ExprId) -> bool {
        matches!(self.kind_of(target), TypeKind::Map(..))
            && size(self.body, value) >= MIN_DROPPABLE_MAP
            && !self.lowerer.body.statics.stand_ins.contains_key(&value)
            && !self.has_effects(value)
    }

    /// Initializes `var` in a function that only `var` keeps. If the linker drops both, it redirects
    /// the call.
    fn initialize_if_used(&mut self, var: Entity, value: ExprId, pos: Pos, number: u32) {
        let sym = Sym::map_initializer(&package_prefix(self.catalog().cx.package.path), number);
        self.nest(sym, pos, self.convention.clone(), &[], |inner, _, _| {
            inner.start_initializer();
            inner.initialize_global(var, value);
            inner.emit_return(&[]);
        });
        let keep = Reloc { offset: 0, kind: RelocKind::Keep, target: sym, addend: 0 };
        self.lowerer.body.statics.globals[&var].relocs.push(keep);
        self.call_by_name(sym, &[], &[]);
    }
}

/// The number of expressions in `expr`.
fn size(body: &Body, expr: ExprId) -> usize {
    let mut count = 1;
    for_each_operand(body, expr, |operand| count += size(body, operand));
    count
}
