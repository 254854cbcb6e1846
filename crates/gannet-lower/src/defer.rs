//! `go` and `defer`.
//!
//! The statement's operands are evaluated at once, and a closure without parameters makes the call
//! later. A function that defers has one exit, which a recovered panic also reaches with no
//! registers, so its results are found through objects that are pinned in its frame.

use gannet_abi::Helper;
use gannet_abi::runtime::{DEFER_FUNC_OFFSET, DEFER_RECORD, WRAPPER_ID};
use gannet_base::{Pos, Sym, name};
use gannet_ssa::{AllocKind, Block, Inlining, Op, Terminator, Ty, Value};
use gannet_types::tree::{ExprId, ExprKind, FuncId, StmtId};
use gannet_types::{Basic, List, Signature, Type, TypeKind};
use rustc_hash::FxHashMap;

use crate::convention::ConventionKey;
use crate::memory::{MAX_INLINE_OBJECT, Place, Val};
use crate::routine::Routine;

/// What a function keeps for its `go` and `defer` statements.
#[derive(Default)]
pub struct Deferring {
    exit: Option<Block>,
    results: Vec<PinnedResult>,
    /// The record in the frame of each `defer` that runs at most once.
    records: FxHashMap<StmtId, Value>,
    /// In a loop's body: what stands for the frame that its deferred calls belong to.
    pub token: Option<[Value; 2]>,
    go_wrappers: u32,
    defer_wrappers: u32,
}

/// A pinned object by which the exit finds a result.
#[derive(Clone, Copy)]
enum PinnedResult {
    Itself(Value),
    Address(Value),
}

impl Deferring {
    /// The function's only exit, if it defers.
    pub fn exit(&self) -> Option<Block> {
        self.exit
    }
}

impl Routine<'_, '_> {
    /// Ends the entry block of the function `id`, which defers.
    pub fn prepare_defers(&mut self, id: FuncId) {
        self.b.func.attrs.inlining = Inlining::Never;
        for &result in &self.body.funcs[id].results {
            let (ty, name) = (self.local_type(result), self.body.locals[result].name);
            let pinned = if self.is_by_reference(result) || self.shape(ty).size > MAX_INLINE_OBJECT {
                let cell = self.allocate(Type::basic(Basic::UnsafePointer), AllocKind::Pinned, name);
                let variable = self.allocate(ty, AllocKind::Variable, name);
                self.store_scalar(cell, 0, variable);
                self.locals.insert(result, Place::Memory(variable, 0));
                PinnedResult::Address(cell)
            } else {
                let variable = self.allocate(ty, AllocKind::Pinned, name);
                self.locals.insert(result, Place::Memory(variable, 0));
                PinnedResult::Itself(variable)
            };
            self.deferring.results.push(pinned);
        }
        for &stmt in &self.code.captures.units[&self.unit].single_defers {
            let record = self.allocate_record(DEFER_RECORD, AllocKind::Pinned, name!("deferred call"));
            self.deferring.records.insert(stmt, record);
        }
        let (body, exit) = (self.b.new_block(), self.b.new_block());
        self.b.end(Terminator::Recover, &[body, exit]);
        self.b.switch_to_sealed(body);
        self.deferring.exit = Some(exit);
    }

    /// Lowers the exit of a function that defers.
    pub fn finish_defers(&mut self) {
        let Some(exit) = self.deferring.exit else { return };
        self.b.end(Terminator::Unreachable, &[]);
        self.b.switch_to_sealed(exit);
        self.call_helper(Helper::DeferReturn, &[]);
        let results = std::mem::take(&mut self.deferring.results).into_iter().enumerate();
        let results = results.map(|(index, pinned)| {
            let address = match pinned {
                PinnedResult::Itself(variable) => variable,
                PinnedResult::Address(cell) => self.load_scalar(cell, 0, Ty::Ptr),
            };
            self.load(&Place::Memory(address, 0), self.convention.results[index].ty)
        });
        let results: Vec<Val> = results.collect();
        self.emit_return(&results);
    }

    /// What a loop's body needs to defer calls in this function's name.
    pub fn defer_token(&mut self) -> [Value; 2] {
        self.deferring.token.unwrap_or_else(|| Val::Parts(self.call_helper(Helper::DeferToken, &[])).parts())
    }

    pub fn defer_stmt(&mut self, id: StmtId, call: ExprId) {
        let pos = self.body.stmts[id].pos;
        let func = self.postpone(call, pos, false);
        if let Some([word, data]) = self.deferring.token {
            self.call_helper(Helper::DeferAt, &[func, word, data]);
        } else if let Some(&record) = self.deferring.records.get(&id) {
            self.store_scalar(record, DEFER_FUNC_OFFSET, func);
            self.call_helper(Helper::DeferInFrame, &[record]);
        } else {
            self.call_helper(Helper::Defer, &[func]);
        }
    }

    pub fn go_stmt(&mut self, call: ExprId, pos: Pos) {
        let func = self.postpone(call, pos, true);
        self.call_helper(Helper::Go, &[func]);
    }

    /// Evaluates the operands of `call`, and gives a `func()` that makes it.
    fn postpone(&mut self, call: ExprId, pos: Pos, is_go: bool) -> Value {
        self.hoist_operands(call);
        let nothing = Signature { params: List::EMPTY, results: List::EMPTY, variadic: false };
        let plain = self.catalog().intern(TypeKind::Func(nothing));
        let (callee, args) = match self.body.exprs[call].kind {
            ExprKind::Call(callee, args, _) => (Some(callee), args),
            ExprKind::Builtin(_, args, _) => (None, args),
            kind => unreachable!("{kind:?} is not a call"),
        };
        let mut operands = Vec::new();
        match callee.map(|callee| (callee, self.body.exprs[callee].kind)) {
            Some((_, ExprKind::Method(receiver, _) | ExprKind::AbstractMethod(receiver, _))) => {
                operands.push(receiver);
            }
            Some((callee, _)) if self.kind_of(callee) == TypeKind::Func(nothing) => {
                let func = self.scalar(callee);
                self.at(pos);
                return func;
            }
            Some((_, ExprKind::Func(..))) | None => {}
            Some((callee, _)) => operands.push(callee),
        }
        for &arg in self.exprs(args) {
            if !matches!(self.body.exprs[arg].kind, ExprKind::Const(_) | ExprKind::Nil) {
                let is_direct = callee.is_some_and(|callee| self.treats_integers_as_pointers(callee));
                operands.push(self.pointer_behind(arg).filter(|_| is_direct).unwrap_or(arg));
            }
        }

        let mut captured = Vec::new();
        for &operand in &operands {
            let (val, ty) = (self.expr(operand), self.type_of(operand));
            self.capture_value(&val, ty, &mut captured);
        }
        self.at(pos);
        if let Some(ExprKind::AbstractMethod(receiver, _)) = callee.map(|callee| self.body.exprs[callee].kind)
            && matches!(self.kind_of(receiver), TypeKind::Interface(_))
        {
            self.effect(Op::NilCheck(captured[0]));
        }
        let (sym, convention) = (self.wrapper_sym(is_go), self.lowerer.convention(ConventionKey::new(plain, None)));
        self.nest(sym, pos, convention, &captured, |wrapper, _, mut captures| {
            wrapper.b.func.attrs.func_id = WRAPPER_ID;
            for &operand in &operands {
                let ty = wrapper.type_of(operand);
                let val = wrapper.captured_value(ty, &mut captures);
                wrapper.evaluated.insert(operand, val);
            }
            wrapper.expr(call);
            wrapper.emit_return(&[]);
        });
        self.make_closure(sym, &captured)
    }

    fn treats_integers_as_pointers(&mut self, callee: ExprId) -> bool {
        match self.body.exprs[callee].kind {
            ExprKind::Func(func, _) | ExprKind::Method(_, func) => self.keeps_integers_alive(func),
            _ => false,
        }
    }

    fn wrapper_sym(&mut self, is_go: bool) -> Sym {
        let (word, count) = match is_go {
            true => ("gowrap", &mut self.deferring.go_wrappers),
            false => ("deferwrap", &mut self.deferring.defer_wrappers),
        };
        *count += 1;
        Sym::func(&format!("{}.{word}{count}", self.b.func.sym))
    }
}
