//! Finds the calls and the copies of variables, in package-level initializers, whose values are known
//! before the program runs. Each gets a *stand-in*: an expression that [`statics`](crate::data::statics) can
//! turn into data.
//!
//! Programs can tell which initializers are data. `-ldflags=-X` sets only those, and a package without
//! code to run does not hold back its importers. So the choice follows the stock compiler's:
//!
//! - A call is known if its arguments have no effects, and the function only returns an expression
//!   that is small and that is data once the arguments are filled in. Strings are joined and integers
//!   converted; nothing else is computed.
//! - A copy is known if the original is a simple literal, and no earlier initializer could have changed
//!   it. A string is never copied, since `-X` may set the original.
//! - The runtime reads its variables before its initializers run, and none of those changes another's
//!   variable. So there no call stands in the way of a copy.

use std::sync::Arc;

use gannet_abi::Catalog;
use gannet_base::Pos;
use gannet_types::tree::{
    BinaryOp, Body, Element, Expr, ExprId, ExprKind, FuncId, Key, LocalId, StmtKind,
};
use gannet_types::{Basic, Constant, Directives, Entity, List, MethodTarget, Type, TypeKind};
use rustc_hash::FxHashMap;

use crate::data::initialize::PackageFacts;
use crate::data::statics::{integer_format, keeps_bits};
use crate::expr::call::may_reflect;
use crate::function::captures::for_each_operand;
use crate::order::effects::Instance;

/// How many nodes of functions' bodies one call may take, about as many as the stock compiler inlines.
const MAX_COST: u32 = 76;
/// Each call can double a string.
const MAX_JOINED: usize = 1 << 20;
const NEVER_INLINED: [Directives; 4] = [
    Directives::NOINLINE,
    Directives::CGO_UNSAFE_ARGS,
    Directives::UINTPTRESCAPES,
    Directives::UINTPTRKEEPALIVE,
];

/// For each call or copy that is known, an expression of the same type and value.
pub type StandIns = FxHashMap<ExprId, ExprId>;

/// Gives the `initializers` with the stand-ins added, and those. Calls count only if it `inlines`.
pub fn precompute(
    initializers: &Arc<Body>,
    catalog: &mut Catalog,
    inlines: bool,
    in_runtime: bool,
) -> (Arc<Body>, StandIns) {
    let mut pass = Pass {
        catalog,
        source: Instance { body: initializers, args: List::EMPTY },
        output: Arc::clone(initializers),
        stand_ins: StandIns::default(),
        originals: Some(FxHashMap::default()),
        inlines,
        in_runtime,
        pos: Pos::NONE,
        cost: 0,
    };
    for &stmt in initializers.funcs[Body::ROOT].body.of(&initializers.stmt_lists) {
        let StmtKind::Assign(targets, values) = initializers.stmts[stmt].kind else { continue };
        match [targets, values].map(|list| list.of(&initializers.expr_lists)) {
            [&[target], &[value]] => pass.initializer(target, value),
            _ if in_runtime => {}
            _ => pass.originals = None,
        }
    }
    (pass.output, pass.stand_ins)
}

struct Pass<'p, 'a> {
    catalog: &'p mut Catalog<'a>,
    source: Instance<'p>,
    output: Arc<Body>,
    stand_ins: StandIns,
    /// The initializers of the variables that may be copied, until some code could change them.
    originals: Option<FxHashMap<Entity, ExprId>>,
    inlines: bool,
    in_runtime: bool,
    /// The position and the cost so far of the stand-in that is being made.
    pos: Pos,
    cost: u32,
}

/// The body in which an expression is.
struct Frame<'f> {
    instance: Instance<'f>,
    /// In a called function: each parameter, with its value if that is known.
    params: Option<FxHashMap<LocalId, Option<ExprId>>>,
}

impl Pass<'_, '_> {
    fn initializer(&mut self, target: ExprId, value: ExprId) {
        let mut found = Vec::new();
        self.search(value, &mut found);
        if self.originals.is_none() {
            return;
        }
        if !self.in_runtime && self.source.may_write(value, &|it| self.stand_ins.contains_key(&it))
        {
            // Its own calls run before it reads any variable.
            self.originals = None;
            found.iter().for_each(|expr| _ = self.stand_ins.remove(expr));
            return self.search(value, &mut found);
        }
        let Expr { kind, ty, .. } = self.source.body.exprs[target];
        if let ExprKind::Global(var) = kind
            && self.may_be_copied(value, ty, true)
            && self.catalog.shape(ty).size > 0
        {
            self.originals.iter_mut().for_each(|originals| _ = originals.insert(var, value));
        }
    }

    /// Makes stand-ins for `expr`, or for those of its parts that would be data.
    fn search(&mut self, expr: ExprId, found: &mut Vec<ExprId>) {
        match self.source.body.exprs[expr].kind {
            ExprKind::Call(..) | ExprKind::Global(_) => {
                (self.pos, self.cost) = (self.source.body.exprs[expr].pos, 0);
                let frame = Frame { instance: self.source, params: None };
                if let Some(stand_in) = self.value(&frame, expr) {
                    self.stand_ins.insert(expr, stand_in);
                    found.push(expr);
                }
            }
            ExprKind::Composite(_)
                if matches!(self.source.kind_of(self.catalog, expr), TypeKind::Map(..)) => {}
            ExprKind::AddressOf(x)
                if !matches!(self.source.body.exprs[x].kind, ExprKind::Composite(_)) => {}
            ExprKind::Composite(_) | ExprKind::AddressOf(_) | ExprKind::Convert(_) => {
                for_each_operand(self.source.body, expr, |operand| self.search(operand, found));
            }
            _ => {}
        }
    }

    /// Whether a `to` that starts as `expr` is copied at compile time. Unless it `is_whole`, it is a
    /// member of a variable.
    fn may_be_copied(&mut self, expr: ExprId, to: Type, is_whole: bool) -> bool {
        let body = self.source.body;
        match (body.exprs[expr].kind, self.catalog.kind(to)) {
            (ExprKind::Nil, _) => true,
            (_, TypeKind::Interface(_)) => false,
            (ExprKind::Const(_), kind) => !is_whole || kind != TypeKind::Basic(Basic::String),
            (ExprKind::Func(..) | ExprKind::GenericMethodExpr(..), _) => true,
            (ExprKind::MethodExpr(_, member), _) => !may_reflect(member),
            (ExprKind::Global(_), _) => self.stand_ins.contains_key(&expr),
            (ExprKind::Convert(x), kind) => {
                keeps_bits(self.source.kind_of(self.catalog, x), kind)
                    && self.may_be_copied(x, body.exprs[x].ty, is_whole)
            }
            (ExprKind::AddressOf(x), _) => {
                is_whole
                    && matches!(body.exprs[x].kind, ExprKind::Global(_) | ExprKind::Composite(_))
            }
            (ExprKind::Composite(_), TypeKind::Slice(_)) => is_whole,
            (ExprKind::Composite(elements), TypeKind::Struct(_) | TypeKind::Array(..)) => {
                elements.of(&body.elements).iter().all(|element| {
                    let member = self.catalog.member_type(to, element.key);
                    self.may_be_copied(element.value, member, false)
                })
            }
            _ => false,
        }
    }

    fn add(&mut self, kind: ExprKind, ty: Type) -> ExprId {
        Arc::make_mut(&mut self.output).exprs.push(Expr { kind, ty, pos: self.pos })
    }

    fn add_constant(&mut self, constant: Constant, ty: Type) -> ExprId {
        let constant = Arc::make_mut(&mut self.output).constants.push(constant);
        self.add(ExprKind::Const(constant), ty)
    }

    fn add_composite(&mut self, elements: Vec<Element>, ty: Type) -> ExprId {
        let elements = List::append(&mut Arc::make_mut(&mut self.output).elements, elements);
        self.add(ExprKind::Composite(elements), ty)
    }

    fn constant(&self, added: ExprId) -> Option<&Constant> {
        let ExprKind::Const(constant) = self.output.exprs[added].kind else { return None };
        Some(&self.output.constants[constant])
    }

    /// `added` as the `to` that it is assignable to. A bare `nil` would be no value in an interface.
    fn assigned(&mut self, added: ExprId, to: Type) -> ExprId {
        match self.output.exprs[added] {
            Expr { kind, ty, .. } if ty == to && !matches!(kind, ExprKind::Nil) => added,
            _ => self.add(ExprKind::Convert(added), to),
        }
    }

    fn concrete_list(&mut self, instance: Instance, list: List<Type>) -> List<Type> {
        let mut types = self.catalog.list(list).to_vec();
        types.iter_mut().for_each(|ty| *ty = instance.concrete(self.catalog, *ty));
        self.catalog.cx.package.types.intern_list(&types)
    }

    /// Adds an expression that is all data and has the value of `expr`, if there is one.
    fn value(&mut self, frame: &Frame, expr: ExprId) -> Option<ExprId> {
        self.cost += u32::from(frame.params.is_some());
        if self.cost > MAX_COST {
            return None;
        }
        let (instance, body) = (frame.instance, frame.instance.body);
        let ty = instance.concrete(self.catalog, body.exprs[expr].ty);
        let kind = match body.exprs[expr].kind {
            ExprKind::Const(id) => return Some(self.add_constant(body.constants[id].clone(), ty)),
            ExprKind::Nil => ExprKind::Nil,
            ExprKind::Local(local) => return *frame.params.as_ref()?.get(&local)?,
            ExprKind::Global(var) => {
                let original = *self.originals.as_ref()?.get(&var)?;
                // Strings are not joined through a variable, and nor are integers converted.
                ExprKind::Convert(original)
            }
            ExprKind::Func(func, args) => ExprKind::Func(func, self.concrete_list(instance, args)),
            ExprKind::MethodExpr(receiver, member) if !may_reflect(member) => {
                ExprKind::MethodExpr(instance.concrete(self.catalog, receiver), member)
            }
            ExprKind::GenericMethodExpr(receiver, func, args) => {
                let receiver = instance.concrete(self.catalog, receiver);
                ExprKind::GenericMethodExpr(receiver, func, self.concrete_list(instance, args))
            }
            ExprKind::AddressOf(x) => ExprKind::AddressOf(match body.exprs[x].kind {
                ExprKind::Composite(_) => self.value(frame, x)?,
                _ => self.place(instance, x)?,
            }),
            ExprKind::Composite(elements) => {
                return self.composite(frame, elements.of(&body.elements), ty);
            }
            ExprKind::Convert(x) => {
                let x = self.value(frame, x)?;
                return self.converted(x, ty);
            }
            ExprKind::Binary(BinaryOp::Add, x, y) => {
                let (x, y) = (self.value(frame, x)?, self.value(frame, y)?);
                let joined =
                    [self.constant(x)?.as_bytes()?, self.constant(y)?.as_bytes()?].concat();
                return (joined.len() <= MAX_JOINED).then(|| self.add_constant(joined.into(), ty));
            }
            ExprKind::Call(callee, args, spread) => {
                ExprKind::Convert(self.call(frame, callee, args.of(&body.expr_lists), spread)?)
            }
            _ => return None,
        };
        Some(self.add(kind, ty))
    }

    /// Adds a copy of `expr`, if that is a package-level variable or a fixed part of one.
    fn place(&mut self, instance: Instance, expr: ExprId) -> Option<ExprId> {
        let body = instance.body;
        let kind = match body.exprs[expr].kind {
            kind @ ExprKind::Global(_) => kind,
            ExprKind::Field(x, index) => ExprKind::Field(self.place(instance, x)?, index),
            ExprKind::Index(x, index) => {
                let (TypeKind::Array(..), Expr { kind: ExprKind::Const(id), ty, .. }) =
                    (instance.kind_of(self.catalog, x), body.exprs[index])
                else {
                    return None;
                };
                let ty = instance.concrete(self.catalog, ty);
                let index = self.add_constant(body.constants[id].clone(), ty);
                ExprKind::Index(self.place(instance, x)?, index)
            }
            _ => return None,
        };
        Some(self.add(kind, body.exprs[expr].ty))
    }

    fn composite(&mut self, frame: &Frame, elements: &[Element], ty: Type) -> Option<ExprId> {
        match self.catalog.kind(ty) {
            TypeKind::Map(..) => return None,
            TypeKind::Struct(_) if frame.params.is_some() => self.cost += elements.len() as u32,
            _ => {}
        }
        let known = |it: &Element| Some(Element { value: self.value(frame, it.value)?, ..*it });
        let elements = elements.iter().map(known).collect::<Option<_>>()?;
        Some(self.add_composite(elements, ty))
    }

    fn converted(&mut self, added: ExprId, ty: Type) -> Option<ExprId> {
        let Expr { kind, ty: from, .. } = self.output.exprs[added];
        let (from, to) = (self.catalog.kind(from), self.catalog.kind(ty));
        if let (Some(constant), Some(_), Some((bits, is_signed))) =
            (self.constant(added), integer_format(from), integer_format(to))
        {
            let high = constant.to_bits() << (64 - bits);
            let value =
                if is_signed { high >> (64 - bits) } else { (high as u64 >> (64 - bits)) as i64 };
            return Some(self.add_constant(value.into(), ty));
        }
        let is_data = match (kind, to) {
            (_, TypeKind::Interface(_)) | (ExprKind::Const(_), TypeKind::Slice(_)) => true,
            _ => keeps_bits(from, to),
        };
        is_data.then(|| self.add(ExprKind::Convert(added), ty))
    }

    /// The result of a call.
    fn call(
        &mut self,
        frame: &Frame,
        callee: ExprId,
        args: &[ExprId],
        spread: bool,
    ) -> Option<ExprId> {
        if !self.inlines {
            return None;
        }
        let caller = frame.instance;
        let (mut args, declared_body) = (args.to_vec(), &mut None);
        let (instance, func) = match caller.body.exprs[callee].kind {
            ExprKind::Closure(func) => (caller, func),
            kind => {
                if let ExprKind::Method(receiver, ..) = kind {
                    args.insert(0, receiver);
                }
                let (func, type_args) = self.declared_callee(frame, callee)?;
                let body = &**declared_body.insert(self.inlinable_body(func)?);
                (Instance { body, args: type_args }, Body::ROOT)
            }
        };
        let result = instance.body.only_result(func)?;
        if args.iter().any(|&arg| caller.has_effects(self.catalog, arg, &|_| false)) {
            return None;
        }
        let ty = caller.concrete(self.catalog, caller.body.exprs[callee].ty);
        let packs = self.catalog.signature(ty).variadic && !spread;
        let params = self.bind(frame, &args, (instance, func), packs);
        self.value(&Frame { instance, params: Some(params) }, result)
    }

    /// Gives the parameters of `func` the values of `args`. If it `packs`, the last takes a slice.
    fn bind(
        &mut self,
        frame: &Frame,
        args: &[ExprId],
        (instance, func): (Instance, FuncId),
        packs: bool,
    ) -> FxHashMap<LocalId, Option<ExprId>> {
        let params = &instance.body.funcs[func].params;
        let bind = |(index, &param): (usize, &LocalId)| {
            let ty = instance.concrete(self.catalog, instance.body.locals[param].ty);
            let value = match &args[index..] {
                rest if !packs || index + 1 < params.len() => self.value(frame, rest[0]),
                [] => Some(self.add(ExprKind::Nil, ty)),
                rest => {
                    let element = |(&value, index)| Element { key: Key::Index(index), value };
                    self.composite(frame, &Vec::from_iter(rest.iter().zip(0..).map(element)), ty)
                }
            };
            (param, value.map(|value| self.assigned(value, ty)))
        };
        params.iter().enumerate().map(bind).collect()
    }

    /// The declared function that `callee` is known to be, with its type arguments.
    fn declared_callee(&mut self, frame: &Frame, callee: ExprId) -> Option<(Entity, List<Type>)> {
        let body = frame.instance.body;
        let kind = match body.exprs[callee].kind {
            ExprKind::Local(local) => {
                self.output.exprs[(*frame.params.as_ref()?.get(&local)?)?].kind
            }
            kind => kind,
        };
        let (func, args) = match kind {
            ExprKind::Func(func, args) | ExprKind::Method(_, func, args) => (func, args),
            ExprKind::MethodExpr(ty, member) if frame.instance.concrete(self.catalog, ty) == ty => {
                let method = self.catalog.cx.method(ty, member).filter(|it| it.path.is_empty())?;
                let MethodTarget::Declared(func, args) = method.target else { return None };
                let is_pointer = matches!(self.catalog.kind(ty), TypeKind::Pointer(_));
                (self.catalog.takes_pointer(func) == is_pointer).then_some((func, args))?
            }
            _ => return None,
        };
        // The stock compiler does not follow type parameters from one function into another.
        (self.concrete_list(frame.instance, args) == args).then_some((func, args))
    }

    fn inlinable_body(&mut self, func: Entity) -> Option<Arc<Body>> {
        let cx = &mut self.catalog.cx;
        let (directives, home) = (cx.entity(func).directives, cx.entity(func).package?);
        if NEVER_INLINED.into_iter().any(|directive| directives.has(directive)) {
            return None;
        }
        let body = cx.body(func)?;
        (home == cx.package.path || PackageFacts::read(cx.imports, home).inlines).then_some(body)
    }
}
