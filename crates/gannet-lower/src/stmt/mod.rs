//! Statements: the dispatch on their kinds, `if`, `for` and jumps.

pub mod assign;
pub mod channel;
pub mod defer;
mod failure;
pub mod range;
pub mod range_func;
pub mod switch;

use gannet_base::name;
use gannet_base::{Remark, Topic};
use gannet_ssa::{Block, Op, Ty};
use gannet_types::List;
use gannet_types::tree::{ExprId, ExprKind, LocalId, StmtId, StmtKind};

use crate::emit::Emitter;
use crate::function::captures::iteration_variables;
use crate::memory::{Place, Val};
use crate::stmt::range_func::Departure;

/// Where `break` and `continue` go.
#[derive(Clone, Copy)]
pub struct Exits {
    pub done: Block,
    pub next: Option<Block>,
}

impl Emitter<'_, '_> {
    /// The statements of a block.
    pub fn stmts(&mut self, stmts: List<StmtId>) {
        self.in_scope(|this| this.stmts_in_place(stmts));
    }

    /// Statements whose variables belong to the current block.
    pub fn stmts_in_place(&mut self, stmts: List<StmtId>) {
        stmts.of(&self.body.stmt_lists).iter().for_each(|&stmt| self.stmt(stmt));
    }

    pub fn stmt(&mut self, id: StmtId) {
        let stmt = self.body.stmts[id];
        self.forget_evaluated();
        self.at(stmt.pos);
        if !matches!(stmt.kind, StmtKind::Block(_) | StmtKind::Label) {
            self.mark_statement();
        }
        self.detours += u32::from(failure::is_detour(stmt.kind));
        match stmt.kind {
            StmtKind::Expr(expr) => {
                let val = self.evaluate(expr);
                self.keep_for_benchmark(&val);
            }
            StmtKind::Assign(targets, values) => {
                self.assignment(self.exprs(targets), self.exprs(values))
            }
            StmtKind::Update(op, target, value) => self.update(op, target, value, stmt.pos),
            StmtKind::Send(channel, value) => self.send(channel, value, stmt.pos),
            StmtKind::Go(call) => self.go_stmt(call, stmt.pos),
            StmtKind::Defer(call) => self.defer_stmt(id, call),
            StmtKind::Return(values) => self.return_stmt(self.exprs(values), stmt.pos),
            StmtKind::Block(stmts) => self.stmts(stmts),
            StmtKind::If(..) => self.if_chain(id),
            StmtKind::For { init, condition, post, body } => {
                self.in_scope(|this| this.for_stmt(id, init, condition, post, body))
            }
            StmtKind::Range { key, value, over, body } => {
                self.in_scope(|this| this.range_stmt(id, [key, value], over, body))
            }
            StmtKind::Switch(tag, clauses) => {
                self.switch_stmt(id, tag, clauses.of(&self.body.clauses))
            }
            StmtKind::TypeSwitch(x, clauses) => {
                self.type_switch(id, x, clauses.of(&self.body.clauses))
            }
            StmtKind::Select(clauses) => self.select_stmt(id, clauses.of(&self.body.clauses)),
            StmtKind::Break(target) => self.go_to(Departure::Break(target)),
            StmtKind::Continue(target) => self.go_to(Departure::Continue(target)),
            StmtKind::Goto(label) => self.go_to(Departure::Goto(label)),
            StmtKind::Label if self.code.captures.labels.contains_key(&id) => {
                let block = self.label(id);
                self.jump(block);
                self.b.switch_to(block);
            }
            StmtKind::Label => {}
            StmtKind::Fallthrough => self.jump(self.fallthrough.expect("a clause follows")),
        }
    }

    /// Jumps, out of this function too if it is a loop's body.
    pub fn go_to(&mut self, departure: Departure) {
        let block = match departure {
            Departure::Return => return self.leave_function(),
            Departure::Break(target) => self.exits.get(&target).map(|exits| exits.done),
            Departure::Continue(target) => self.exits.get(&target).and_then(|exits| exits.next),
            Departure::Goto(label) => {
                (self.code.captures.labels[&label] == self.unit).then(|| self.label(label))
            }
        };
        match block {
            Some(block) => self.jump(block),
            None => self.depart(departure),
        }
    }

    fn label(&mut self, label: StmtId) -> Block {
        *self.labels.entry(label).or_insert_with(|| self.b.new_block())
    }

    /// An `if` with all its `else if`s, which meet in one block.
    fn if_chain(&mut self, first: StmtId) {
        let (done, mut rest) = (self.b.new_block(), Some(first));
        while let Some(id) = rest {
            let StmtKind::If(condition, then, otherwise) = self.body.stmts[id].kind else {
                self.stmt(id);
                break;
            };
            rest = otherwise;
            let constant = self.body.constant_condition(condition);
            if let (Some(truth), Some(inquiry)) = (constant, &mut self.b.func.inquiry) {
                let location = self.lowerer.catalog.cx.location(self.body.exprs[condition].pos);
                let message =
                    format!("this condition is always {truth}, so the other way can never run");
                inquiry.remarks.push(Remark::gain(location, Topic::Branch, message));
            }
            match constant {
                Some(false) => {}
                Some(true) => {
                    self.stmts(then);
                    break;
                }
                None => {
                    let no = if otherwise.is_some() { self.b.new_block() } else { done };
                    self.test(condition, no);
                    let follows_error = otherwise.is_none() && self.finds_error(condition);
                    self.branch_of(then, follows_error, |this| this.stmts(then));
                    if otherwise.is_some() {
                        self.jump(done);
                        self.b.switch_to_sealed(no);
                    }
                }
            }
        }
        self.fall_into(done);
    }

    /// Goes on if `condition` holds, and to `otherwise` if not.
    fn test(&mut self, condition: ExprId, otherwise: Block) {
        let yes = self.b.new_block();
        self.at_expr(condition);
        self.branch(condition, yes, otherwise);
        self.b.switch_to_sealed(yes);
    }

    /// The loop `id`. `enter` starts each iteration, or goes to the block that it is given to stop;
    /// `advance` follows the body.
    pub fn run_loop<T>(
        &mut self,
        id: StmtId,
        body: List<StmtId>,
        enter: impl FnOnce(&mut Self, Block) -> T,
        advance: impl FnOnce(&mut Self, T),
    ) {
        let (head, next, done) = (self.b.new_block(), self.b.new_block(), self.b.new_block());
        self.jump(head);
        self.b.switch_to(head);
        let state = enter(self, done);
        self.exits.insert(id, Exits { done, next: Some(next) });
        self.stmts(body);
        self.fall_into(next);
        self.at(self.body.stmts[id].pos);
        advance(self, state);
        self.jump(head);
        self.b.switch_to_sealed(done);
    }

    fn for_stmt(
        &mut self,
        id: StmtId,
        init: Option<StmtId>,
        condition: Option<ExprId>,
        post: Option<StmtId>,
        body: List<StmtId>,
    ) {
        init.inspect(|&init| self.stmt(init));
        let test = |this: &mut Self, done| condition.into_iter().for_each(|x| this.test(x, done));
        let run_post = |this: &mut Self| post.into_iter().for_each(|post| this.stmt(post));
        let renewed =
            iteration_variables(self.body, init).filter(|&local| self.is_by_reference(local));
        let renewed: Vec<LocalId> = renewed.collect();
        if renewed.is_empty() {
            let outer = self.in_benchmark;
            self.in_benchmark |= condition.is_some_and(|x| self.is_benchmark_condition(x));
            self.run_loop(id, body, test, |this, ()| run_post(this));
            self.in_benchmark = outer;
            return;
        }

        // Only values pass from one iteration to the next, so no variable outlives its iteration
        // unless the program makes it.
        let carriers: Vec<Place> = renewed.iter().map(|&local| self.carrier(local)).collect();
        let (has_run, no) = (self.b.new_var(Ty::I8), self.boolean(false));
        self.b.set(has_run, no);
        let enter = |this: &mut Self, done| {
            for (&local, carrier) in renewed.iter().zip(&carriers) {
                let ty = this.local_type(local);
                let val = this.load(carrier, ty);
                this.define(local, Some(val));
            }
            let is_later = this.b.get(has_run);
            this.when(is_later, run_post);
            test(this, done);
        };
        self.run_loop(id, body, enter, |this, ()| {
            renewed.iter().zip(&carriers).for_each(|(&local, carrier)| this.carry(local, carrier));
            let yes = this.boolean(true);
            this.b.set(has_run, yes);
        });
    }

    /// Whether `condition` is `b.Loop()`, for a `*testing.B`.
    fn is_benchmark_condition(&mut self, condition: ExprId) -> bool {
        let ExprKind::Call(callee, ..) = self.body.exprs[condition].kind else { return false };
        let ExprKind::Method(_, func, _) = self.body.exprs[callee].kind else { return false };
        let method = self.catalog().cx.entity(func);
        (method.package, method.name) == (Some(name!("testing")), name!("Loop"))
    }

    /// Inside `for b.Loop()`, makes sure that `val` is computed.
    pub fn keep_for_benchmark(&mut self, val: &Val) {
        match val {
            _ if !self.in_benchmark => {}
            Val::Tuple(vals) => vals.iter().for_each(|val| self.keep_for_benchmark(val)),
            Val::Parts(parts) => parts.iter().for_each(|&part| self.effect(Op::KeepAlive(part))),
            &(Val::Borrowed(address) | Val::Owned(address)) => self.effect(Op::KeepAlive(address)),
        }
    }

    /// A new place that holds the value of `local`.
    fn carrier(&mut self, local: LocalId) -> Place {
        let ty = self.local_type(local);
        let zero = self.zero(ty);
        let carrier = if self.is_small(ty) { self.new_vars(&zero) } else { zero.into() };
        self.carry(local, &carrier);
        carrier
    }

    fn carry(&mut self, local: LocalId, carrier: &Place) {
        let (ty, place) = (self.local_type(local), self.locals[&local].clone());
        let val = self.load(&place, ty);
        self.store(carrier, &val, ty);
    }
}
