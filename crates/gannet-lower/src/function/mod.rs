//! A function's entry and exit, and the storage of its variables.

pub mod captures;
pub mod convention;
pub mod describe;
pub mod instrument;

use std::rc::Rc;

use gannet_base::{Abi, Anchor, Pos, Sym, name, while_doing};
use gannet_ssa::{AllocKind, Attrs, Barriers, Inlining, Inquiry};
use gannet_types::tree::{Body, ExprId, ExprKind, FuncId, LocalId};
use gannet_types::{Directives, Entity, EntityKind, List, Type};

use crate::emit::{Code, Emitter};
use crate::expr::closure::MAX_CAPTURED_SIZE;
use crate::expr::pointer_checks::PointerChecks;
use crate::function::captures::Unit;
use crate::function::convention::ConventionKey;
use crate::lowerer::Lowerer;
use crate::memory::{Place, Val};
use crate::stmt::range_func::Departure;

/// A check is a call, which may move the stack.
const SKIP_POINTER_CHECKS: [Directives; 3] =
    [Directives::NOCHECKPTR, Directives::CGO_UNSAFE_ARGS, Directives::NOSPLIT];

impl Lowerer<'_> {
    /// Lowers a declared function or method that has a body, with the type arguments `args`.
    pub(crate) fn lower_function(
        &mut self,
        sym: Sym,
        func: Entity,
        args: List<Type>,
        anchor: Option<Anchor>,
    ) {
        let body = self.catalog.cx.body(func).expect("the function has a body");
        let entity = self.catalog.cx.entity(func);
        let (directives, linknamed) = (entity.directives, entity.linkname.is_some());
        let package = entity.package;
        let mut instruments = self.instruments_for(package);
        instruments.races &= !directives.has(Directives::NORACE);
        if SKIP_POINTER_CHECKS.into_iter().any(|directive| directives.has(directive)) {
            instruments.pointers = PointerChecks::Off;
        }
        let key = self.convention_of(func, args);
        let convention = self.convention(key);
        let captures = captures::analyze(&body, args, &mut self.catalog);
        let code = Code { body: &body, args, captures, instruments };
        let location = self.catalog.cx.location(body.funcs[Body::ROOT].pos);
        let profile_name = (!args.is_empty()).then(|| self.catalog.profile_name(func, args));

        let mut emitter = Emitter::new(self, &code, sym, convention, (location, anchor));
        emitter.b.func.profile_name = profile_name;
        let attrs = &mut emitter.b.func.attrs;
        attrs.func_id = gannet_target::runtime::func_id(sym);
        attrs.linknamed = linknamed;
        if attrs.in_runtime && gannet_target::fast_paths::is_step(sym) {
            attrs.inlining = Inlining::Eager;
        }
        apply_directives(directives, attrs);
        let params = emitter.parameters();
        if directives.has(Directives::CGO_UNSAFE_ARGS) {
            emitter.bind_in_one_block(&params);
        }
        while_doing("lowering", sym, || {
            emitter.run(Body::ROOT, &params);
            emitter.finish();
        });
    }

    /// How the declared function or method `func` is called, given its type arguments.
    pub(crate) fn convention_of(&mut self, func: Entity, args: List<Type>) -> ConventionKey {
        let entity = self.catalog.cx.entity(func);
        let (mut ty, no_escape) = (entity.ty, entity.directives.has(Directives::NOESCAPE));
        let EntityKind::Func { receiver, type_params, has_body, .. } = entity.kind else {
            unreachable!("not a function")
        };
        if !args.is_empty() {
            ty = self.catalog.cx.substitute(ty, type_params, args);
        }
        let receiver = receiver.map(|_| self.catalog.receiver_and_arguments(func, args).0);
        ConventionKey { no_escape: no_escape && !has_body, ..ConventionKey::new(ty, receiver) }
    }
}

fn apply_directives(directives: Directives, attrs: &mut Attrs) {
    attrs.no_split = directives.has(Directives::NOSPLIT);
    attrs.addresses_escape = directives.has(Directives::UINTPTRESCAPES);
    attrs.never_watched = directives.has(Directives::NORACE);
    attrs.says_no_inline = directives.has(Directives::NOINLINE);
    attrs.system_stack = directives.has(Directives::SYSTEMSTACK);
    attrs.barriers = if directives.has(Directives::NOWRITEBARRIERREC) {
        Barriers::ForbiddenInCallees
    } else if directives.has(Directives::NOWRITEBARRIER) {
        Barriers::Forbidden
    } else if directives.has(Directives::YESWRITEBARRIERREC) {
        Barriers::AllowedAgain
    } else {
        Barriers::Allowed
    };
    let needs_own_frame = [
        Directives::NOINLINE,
        Directives::CGO_UNSAFE_ARGS,
        Directives::UINTPTRKEEPALIVE,
        Directives::UINTPTRESCAPES,
        Directives::YESWRITEBARRIERREC,
    ];
    if attrs.func_id != 0 || needs_own_frame.into_iter().any(|wanted| directives.has(wanted)) {
        attrs.inlining = Inlining::Never;
    }
}

impl Emitter<'_, '_> {
    /// Lowers the whole of the function `id`, given the values of its parameters.
    pub fn run(&mut self, id: FuncId, params: &[Val]) {
        let func = &self.body.funcs[id];
        (self.unit, self.owner) = (Unit::Func(id), (id, self.b.func.sym.name()));
        let size = self.code.captures.units[&self.unit].size;
        self.b.func.attrs.source_size = size.try_into().unwrap_or(u16::MAX);
        self.describe_signature(id);
        if self.lowerer.config.explains {
            self.start_inquiry(&func.params);
        }
        for (&local, val) in func.params.iter().zip(params) {
            self.bind_parameter(local, val);
        }
        let defers = self.code.captures.units[&self.unit].defers > 0;
        for &result in &func.results {
            let is_used = self.body.locals[result].name != name!("_")
                || self.code.captures.usage[result].captured
                || self.keeps_variables();
            if is_used && !defers && !self.locals.contains_key(&result) {
                self.define(result, None);
                self.reserve_for_appends(result);
            }
        }
        if defers {
            self.prepare_defers(id);
        }
        self.mark_statement();
        self.stmts_in_place(func.body);
        self.at(func.end);
        self.mark_statement();
        if func.results.is_empty() {
            self.leave_function();
        }
        self.finish_defers();
    }

    fn start_inquiry(&mut self, params: &[LocalId]) {
        let convention = Rc::clone(&self.convention);
        let params = params.iter().zip(&convention.params);
        let params =
            params.map(|(&local, it)| (self.body.locals[local].name, self.part_count(it) as u32));
        let inquiry = Inquiry { params: params.collect(), ..Inquiry::default() };
        self.b.func.inquiry = Some(Box::new(inquiry));
    }

    fn bind_parameter(&mut self, local: LocalId, val: &Val) {
        match *val {
            _ if self.locals.contains_key(&local) => {}
            Val::Owned(address) if !self.is_by_reference(local) => {
                self.bind(local, Place::Memory(address, 0));
            }
            _ => self.define(local, Some(val.clone())),
        }
    }

    /// Puts the parameters and results side by side as the stack convention has them, since C code
    /// reaches them all through the address of the first.
    fn bind_in_one_block(&mut self, params: &[Val]) {
        let func = &self.body.funcs[Body::ROOT];
        let convention = Rc::clone(&self.convention);
        let [param_types, result_types] = [&convention.params, &convention.results]
            .map(|passings| passings.iter().map(|passing| passing.ty).collect::<Vec<_>>());
        let frame = self.catalog().call_layout(&param_types, &result_types, Abi::Zero);
        let members = || frame.params.iter().chain(&frame.results);
        let mut mask = Vec::new();
        members()
            .for_each(|member| self.catalog().mark_pointers(member.ty, member.offset, &mut mask));
        let layout = self.lowerer.raw_layout(frame.frame_size.max(8) as u32, &mask);
        let block = self.allocate_raw(layout, 1, AllocKind::Variable, name!("arguments"));
        for (&local, member) in func.params.iter().chain(&func.results).zip(members()) {
            self.locals.insert(local, Place::Memory(block, member.offset));
        }
        for (val, member) in params.iter().zip(members()) {
            self.store(&Place::Memory(block, member.offset), val, member.ty);
        }
        self.kept_alive = Some(block);
    }

    pub fn local_type(&mut self, local: LocalId) -> Type {
        self.concrete(self.body.locals[local].ty)
    }

    /// Whether a pointer or a closure refers to the storage of `local`.
    pub fn is_by_reference(&mut self, local: LocalId) -> bool {
        let (usage, ty) = (self.code.captures.usage[local], self.local_type(local));
        usage.is_shared() || (usage.captured && self.shape(ty).size > MAX_CAPTURED_SIZE)
    }

    /// Makes a new variable that holds `val`, or the zero value.
    pub fn define(&mut self, local: LocalId, val: Option<Val>) {
        let (ty, by_reference) = (self.local_type(local), self.is_by_reference(local));
        let place = if !by_reference && self.is_small(ty) {
            let val = val.unwrap_or_else(|| self.zero(ty));
            match self.code.captures.usage[local].assigned {
                true => self.new_vars(&val),
                false => val.into(),
            }
        } else if let Some(val) = val.as_ref().filter(|val| !by_reference && self.is_fresh(val)) {
            val.clone().into()
        } else {
            let declared = &self.body.locals[local];
            let allocate = |this: &mut Self| this.allocate(ty, AllocKind::Variable, declared.name);
            let object = match self.describing.is_in_signature(local) {
                true => allocate(self),
                false => self.aside_at(declared.pos, allocate),
            };
            let place = Place::Memory(object, 0);
            val.inspect(|val| self.store(&place, val, ty));
            place
        };
        self.bind(local, place);
    }

    /// New variables that hold the small value `val`.
    pub fn new_vars(&mut self, val: &Val) -> Place {
        let vars = val.all().iter().map(|&value| {
            let var = self.b.new_var(self.ty(value));
            self.b.set(var, value);
            var
        });
        Place::Vars(vars.collect())
    }

    /// A `return` statement.
    pub fn return_stmt(&mut self, values: &[ExprId], pos: Pos) {
        let results = &self.body.funcs[self.owner.0].results;
        if values.is_empty() {
            return self.leave_function();
        }
        let types: Vec<Type> = results.iter().map(|&result| self.local_type(result)).collect();
        values.iter().zip(&types).for_each(|(&value, &ty)| self.hoist_as(value, ty));
        let mut vals = self.operands_as(values, &types);
        self.at(pos);
        for ((val, &value), &ty) in vals.iter_mut().zip(values).zip(&types) {
            if let ExprKind::Local(local) = self.body.exprs[value].kind {
                *val = self.leave_reserve(local, val.clone(), ty);
            }
        }
        let returns_here = self.loop_body.is_none() && !self.deferring.is_active();
        let is_seen = self.keeps_variables() || results.iter().any(|&it| self.is_by_reference(it));
        if returns_here && !is_seen {
            return self.emit_return(&vals);
        }
        if vals.len() > 1 {
            vals = vals.into_iter().zip(&types).map(|(val, &ty)| self.own(val, ty)).collect();
        }
        for (index, (result, ty)) in results.iter().zip(types).enumerate() {
            // Returning a result as itself is no write, and another goroutine may be reading it.
            let value = values.get(index).map(|&value| self.body.exprs[value].kind);
            if !matches!(value, Some(ExprKind::Local(local)) if local == *result) {
                self.locals
                    .get(result)
                    .cloned()
                    .inspect(|place| self.store(place, &vals[index], ty));
            }
        }
        if returns_here { self.emit_return(&vals) } else { self.leave_function() }
    }

    /// Returns the current values of the results, after any deferred calls.
    pub fn leave_function(&mut self) {
        if self.loop_body.is_some() {
            return self.depart(Departure::Return);
        }
        if self.deferring.is_active() {
            return self.leave_deferring();
        }
        let results = self.body.funcs[self.owner.0].results.iter().map(|result| {
            let ty = self.local_type(*result);
            match self.locals.get(result).cloned() {
                Some(place) => {
                    let val = self.load(&place, ty);
                    self.leave_reserve(*result, val, ty)
                }
                None => self.zero(ty),
            }
        });
        let results: Vec<Val> = results.collect();
        self.emit_return(&results);
    }
}
