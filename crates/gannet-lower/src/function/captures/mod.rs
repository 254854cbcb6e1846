//! Finds how each local variable is used, and what each closure captures.
//!
//! The body of a range-over-func loop becomes a closure too. A variable is captured by value when
//! nothing can assign to it once a closure has seen it; otherwise it lives in memory. Visits each
//! node once, and skips branches that a constant condition rules out, as lowering does.

mod growth;

use std::cell::OnceCell;

use gannet_abi::Catalog;
use gannet_base::{Arena, IndexSet};
use gannet_types::tree::{Body, Clause, ExprId, ExprKind, FuncId, Key, LocalId, StmtId, StmtKind};
use gannet_types::{List, Type, TypeKind};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::growth::{Growth, appended_local};
use crate::order::known_receivers::Contents;

/// What a closure and a declaration add to the size of a function.
const CLOSURE_SIZE: u32 = 15;
const DECLARATION_SIZE: u32 = 3;

/// Source that becomes one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// A declared function or a literal.
    Func(FuncId),
    /// The body of a range-over-func loop.
    Loop(StmtId),
}

/// What is known of a [`Unit`].
#[derive(Default)]
pub struct UnitInfo {
    /// The outer variables that it or its closures use.
    pub captures: IndexSet<LocalId>,
    /// Its number among the literals or loops of the function around it.
    pub number: u32,
    /// The number of `defer` statements in it and in its loop bodies.
    pub defers: usize,
    /// Its `defer` statements that run at most once.
    pub single_defers: Vec<StmtId>,
    /// About how many names, operators and statements it has outside its closures.
    pub size: u32,
}

/// How a local variable is used.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// It is assigned after its declaration.
    pub assigned: bool,
    /// A closure uses it.
    pub captured: bool,
    /// How it is used if it is a slice.
    pub growth: Growth,
    addressed: bool,
    /// It may be assigned after a closure has captured it.
    assigned_late: bool,
    unit_depth: u32,
    loop_depth: u32,
}

impl Usage {
    /// Whether something refers to the variable itself, not to its value.
    pub fn is_shared(self) -> bool {
        self.addressed || (self.captured && self.assigned_late)
    }

    /// Whether it is shared, and only by closures.
    pub fn is_shared_by_closures(self) -> bool {
        self.is_shared() && !self.addressed
    }
}

/// The result of the analysis.
#[derive(Default)]
pub struct Captures {
    /// How each variable is used.
    pub usage: Arena<LocalId, Usage>,
    /// What is known of each unit.
    pub units: FxHashMap<Unit, UnitInfo>,
    /// The unit of each label that a `goto` names.
    pub labels: FxHashMap<StmtId, Unit>,
    /// What each variable is given, once someone has asked.
    pub contents: OnceCell<FxHashMap<LocalId, Contents>>,
}

/// Analyzes `body` with the type arguments `args`.
pub fn analyze(body: &Body, args: List<Type>, catalog: &mut Catalog) -> Captures {
    let gotos = body.stmts.as_slice().iter().filter_map(|stmt| match stmt.kind {
        StmtKind::Goto(label) => Some(label),
        _ => None,
    });
    let usage = Arena::filled(body.locals.len(), Usage::default());
    let mut walk = Walk {
        body,
        args,
        catalog,
        result: Captures { usage, ..Captures::default() },
        jumped_to: gotos.collect(),
        open: Vec::new(),
        loop_depth: 0,
        size: 0,
        statement: None,
    };
    walk.func(Body::ROOT);
    walk.result
}

/// Calls `visit` with each operand of `expr`, in source order.
pub fn for_each_operand(body: &Body, expr: ExprId, mut visit: impl FnMut(ExprId)) {
    use ExprKind::*;
    match body.exprs[expr].kind {
        Const(_)
        | Nil
        | Blank
        | Local(_)
        | Define(_)
        | Global(_)
        | Func(..)
        | Closure(_)
        | Type
        | MethodExpr(..)
        | GenericMethodExpr(..) => {}
        Field(x, _)
        | Method(x, ..)
        | AbstractMethod(x, _)
        | Assert(x)
        | Deref(x)
        | AddressOf(x)
        | Receive(x)
        | Unary(_, x)
        | Convert(x) => visit(x),
        Index(x, y) | Binary(_, x, y) => [x, y].into_iter().for_each(visit),
        Slice(x, bounds) => [x].into_iter().chain(bounds.into_iter().flatten()).for_each(visit),
        Call(callee, args, _) => {
            visit(callee);
            args.of(&body.expr_lists).iter().copied().for_each(visit);
        }
        Builtin(_, args, _) => args.of(&body.expr_lists).iter().copied().for_each(visit),
        Composite(elements) => {
            for element in elements.of(&body.elements) {
                if let Key::Expr(key) = element.key {
                    visit(key);
                }
                visit(element.value);
            }
        }
    }
}

struct Open {
    unit: Unit,
    info: UnitInfo,
    loop_depth: u32,
    literals: u32,
    loops: u32,
}

struct Walk<'w, 'a> {
    body: &'w Body,
    args: List<Type>,
    catalog: &'w mut Catalog<'a>,
    result: Captures,
    jumped_to: FxHashSet<StmtId>,
    open: Vec<Open>,
    loop_depth: u32,
    size: u32,
    statement: Option<StmtId>,
}

impl Walk<'_, '_> {
    fn func(&mut self, id: FuncId) {
        let func = &self.body.funcs[id];
        self.unit(Unit::Func(id), |walk| {
            func.params.iter().chain(&func.results).for_each(|&local| walk.declare(local));
            for &result in &func.results {
                let usage = &mut walk.result.usage[result];
                (usage.assigned, usage.assigned_late) = (true, true);
            }
            walk.stmts(func.body);
            let defers = walk.open.last().is_some_and(|open| open.info.defers > 0);
            walk.note_results(&func.results, defers);
        });
    }

    fn unit(&mut self, unit: Unit, walk: impl FnOnce(&mut Self)) {
        let number = self.enclosing_func().map_or(0, |index| {
            let outer = &mut self.open[index];
            let count =
                if let Unit::Func(_) = unit { &mut outer.literals } else { &mut outer.loops };
            *count += 1;
            *count
        });
        let info = UnitInfo { number, ..UnitInfo::default() };
        self.open.push(Open { unit, info, loop_depth: self.loop_depth, literals: 0, loops: 0 });
        let (outside, statement) = (self.size, self.statement);
        walk(self);
        let mut open = self.open.pop().expect("pushed above");
        open.info.size = self.size - outside;
        (self.size, self.statement) = (outside + CLOSURE_SIZE, statement);
        self.result.units.insert(unit, open.info);
    }

    fn enclosing_func(&self) -> Option<usize> {
        self.open.iter().rposition(|open| matches!(open.unit, Unit::Func(_)))
    }

    fn declare(&mut self, local: LocalId) {
        let usage = &mut self.result.usage[local];
        (usage.unit_depth, usage.loop_depth) = (self.open.len() as u32, self.loop_depth);
    }

    fn mention(&mut self, local: LocalId) {
        let usage = &mut self.result.usage[local];
        usage.growth.mention(
            self.statement,
            self.open[usage.unit_depth as usize..].iter().map(|open| open.unit),
        );
        for open in self.open[usage.unit_depth as usize..].iter_mut().rev() {
            usage.captured = true;
            if !open.info.captures.insert(local) {
                break;
            }
        }
    }

    fn assign_local(&mut self, local: LocalId) {
        self.mention(local);
        let usage = &mut self.result.usage[local];
        usage.assigned = true;
        usage.assigned_late |= usage.captured || usage.loop_depth != self.loop_depth;
    }

    fn type_of(&mut self, expr: ExprId) -> Type {
        let ty = self.body.exprs[expr].ty;
        if self.args.is_empty() {
            return ty;
        }
        self.catalog.cx.substitute(ty, self.body.type_params, self.args)
    }

    fn kind(&mut self, expr: ExprId) -> TypeKind {
        let ty = self.type_of(expr);
        self.catalog.kind(ty)
    }

    /// The variable that `expr` is, or is a part of.
    fn root(&mut self, expr: ExprId) -> Option<LocalId> {
        match self.body.exprs[expr].kind {
            ExprKind::Local(local) => Some(local),
            ExprKind::Field(x, _) => self.root(x),
            ExprKind::Index(x, _) if matches!(self.kind(x), TypeKind::Array(..)) => self.root(x),
            _ => None,
        }
    }

    fn target(&mut self, target: ExprId) {
        if let ExprKind::Define(local) = self.body.exprs[target].kind {
            self.size += DECLARATION_SIZE;
            return self.declare(local);
        }
        self.expr(target);
        if let Some(local) = self.root(target) {
            self.assign_local(local);
        }
    }

    fn expr(&mut self, expr: ExprId) {
        self.note_sharing(expr);
        self.size += match self.body.exprs[expr].kind {
            ExprKind::Field(x, _) => !matches!(self.body.exprs[x].kind, ExprKind::Deref(_)) as u32,
            ExprKind::AddressOf(x) => {
                !matches!(self.body.exprs[x].kind, ExprKind::Field(..)) as u32
            }
            ExprKind::Convert(_) | ExprKind::Type | ExprKind::Method(..) => 0,
            _ => 1,
        };
        let addressed = match self.body.exprs[expr].kind {
            ExprKind::Local(local) => return self.mention(local),
            ExprKind::Closure(func) => return self.func(func),
            ExprKind::AddressOf(x) => self.root(x),
            ExprKind::Slice(x, _) if matches!(self.kind(x), TypeKind::Array(..)) => self.root(x),
            _ => None,
        };
        if let Some(local) = addressed {
            self.result.usage[local].addressed = true;
        }
        for_each_operand(self.body, expr, |operand| self.expr(operand));
        self.note_arguments(expr, true);
    }

    fn exprs(&mut self, exprs: List<ExprId>) {
        exprs.of(&self.body.expr_lists).iter().for_each(|&expr| self.expr(expr));
    }

    fn stmts(&mut self, stmts: List<StmtId>) {
        let depth = self.loop_depth;
        stmts.of(&self.body.stmt_lists).iter().for_each(|&stmt| self.stmt(stmt));
        self.loop_depth = depth;
    }

    fn stmt(&mut self, id: StmtId) {
        let body = self.body;
        self.size += !matches!(body.stmts[id].kind, StmtKind::Expr(_) | StmtKind::Block(_)) as u32;
        self.statement = Some(id);
        match body.stmts[id].kind {
            StmtKind::Expr(x) => self.expr(x),
            StmtKind::Go(call) => self.postponed(call),
            StmtKind::Assign(targets, values) => {
                self.exprs(values);
                let targets = targets.of(&body.expr_lists);
                self.note_assignment(targets, values.of(&body.expr_lists));
                // A closure in a later target may capture what an earlier one assigns.
                if targets.len() > 1 && targets.iter().any(|&x| self.is_compound(x)) {
                    self.loop_depth += 1;
                    targets.iter().for_each(|&target| self.target(target));
                    self.loop_depth -= 1;
                } else {
                    targets.iter().for_each(|&target| self.target(target));
                }
            }
            StmtKind::Update(_, target, value) => {
                self.expr(value);
                self.target(target);
            }
            StmtKind::Send(x, y) => [x, y].into_iter().for_each(|x| self.expr(x)),
            StmtKind::Defer(call) => self.defer(id, call),
            StmtKind::Return(values) => {
                self.exprs(values);
                self.note_returned(values.of(&body.expr_lists));
                let index = self.enclosing_func().expect("statements are in functions");
                if let Unit::Func(func) = self.open[index].unit {
                    // From a loop's body, the values get out by way of the results.
                    let assigns = !values.is_empty() && index + 1 < self.open.len();
                    for &result in &body.funcs[func].results {
                        self.mention(result);
                        self.result.usage[result].growth.share_if(assigns);
                    }
                }
            }
            StmtKind::Block(stmts) => self.stmts(stmts),
            StmtKind::If(condition, then, otherwise) => {
                let known = body.constant_condition(condition);
                if known.is_none() {
                    self.expr(condition);
                }
                if known != Some(false) {
                    self.stmts(then);
                }
                otherwise.filter(|_| known != Some(true)).inspect(|&stmt| self.stmt(stmt));
            }
            StmtKind::For { init, condition, post, body: stmts } => {
                init.inspect(|&init| self.stmt(init));
                self.loop_depth += 1;
                // Each iteration has new variables, on which the post statement runs first.
                for local in iteration_variables(body, init) {
                    self.result.usage[local].loop_depth = self.loop_depth;
                }
                post.inspect(|&post| self.stmt(post));
                condition.inspect(|&condition| self.expr(condition));
                self.stmts(stmts);
                self.loop_depth -= 1;
            }
            StmtKind::Range { key, value, over, body } => self.range(id, [key, value], over, body),
            StmtKind::Switch(tag, clauses) => {
                tag.inspect(|&tag| self.expr(tag));
                self.clauses(clauses);
            }
            StmtKind::TypeSwitch(value, clauses) => {
                self.expr(value);
                self.clauses(clauses);
            }
            StmtKind::Select(clauses) => self.clauses(clauses),
            StmtKind::Label if self.jumped_to.contains(&id) => {
                self.result.labels.insert(id, self.open[self.open.len() - 1].unit);
                // It may start a loop that runs to the end of the block.
                self.loop_depth += 1;
            }
            _ => {}
        }
    }

    fn is_compound(&self, target: ExprId) -> bool {
        let kind = self.body.exprs[target].kind;
        !matches!(kind, ExprKind::Local(_) | ExprKind::Define(_) | ExprKind::Blank)
    }

    fn postponed(&mut self, call: ExprId) {
        for_each_operand(self.body, call, |operand| self.expr(operand));
        self.note_arguments(call, false);
    }

    fn defer(&mut self, id: StmtId, call: ExprId) {
        self.postponed(call);
        let index = self.enclosing_func().expect("statements are in functions");
        self.open[index..].iter_mut().for_each(|open| open.info.defers += 1);
        if self.open[index].loop_depth == self.loop_depth {
            self.open[index].info.single_defers.push(id);
        }
    }

    fn range(
        &mut self,
        id: StmtId,
        targets: [Option<ExprId>; 2],
        over: ExprId,
        body: List<StmtId>,
    ) {
        self.expr(over);
        self.note_range(over);
        let shared_variable = |walk: &Self, target: ExprId| match walk.body.exprs[target].kind {
            ExprKind::Define(local) if !walk.body.locals[local].per_iteration => Some(local),
            _ => None,
        };
        for target in targets.into_iter().flatten() {
            shared_variable(self, target).inspect(|&local| self.declare(local));
        }
        let iteration = |walk: &mut Self| {
            for target in targets.into_iter().flatten() {
                match shared_variable(walk, target) {
                    Some(local) => walk.assign_local(local),
                    None => walk.target(target),
                }
            }
            walk.stmts(body);
        };
        self.loop_depth += 1;
        match self.kind(over) {
            TypeKind::Func(_) => self.unit(Unit::Loop(id), iteration),
            _ => iteration(self),
        }
        self.loop_depth -= 1;
    }

    /// Visits what runs before any clause's body first, since that is the order of execution.
    fn clauses(&mut self, clauses: List<Clause>) {
        let clauses = clauses.of(&self.body.clauses);
        for clause in clauses {
            self.exprs(clause.cases);
            if let Some(StmtKind::Assign(_, values)) =
                clause.comm.map(|id| self.body.stmts[id].kind)
            {
                self.exprs(values);
            } else {
                clause.comm.inspect(|&comm| self.stmt(comm));
            }
        }
        for clause in clauses {
            if let Some(StmtKind::Assign(targets, _)) =
                clause.comm.map(|id| self.body.stmts[id].kind)
            {
                targets.of(&self.body.expr_lists).iter().for_each(|&target| self.target(target));
            }
            clause.binding.inspect(|&local| self.declare(local));
            self.stmts(clause.body);
        }
    }
}

/// The variables that the init statement of a `for` declares anew for each iteration.
pub fn iteration_variables(body: &Body, init: Option<StmtId>) -> impl Iterator<Item = LocalId> {
    let targets = match init.map(|init| body.stmts[init].kind) {
        Some(StmtKind::Assign(targets, _)) => targets,
        _ => List::EMPTY,
    };
    targets.of(&body.expr_lists).iter().filter_map(|&target| match body.exprs[target].kind {
        ExprKind::Define(local) if body.locals[local].per_iteration => Some(local),
        _ => None,
    })
}
