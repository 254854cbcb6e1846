//! `go` and `defer`.
//!
//! The statement's operands are evaluated at once, and a closure without parameters makes the call
//! later. A recovered panic resumes in a function with no registers, so the results of one that
//! defers are found through objects that are pinned in its frame.
//!
//! Where each `defer` runs at most once, the function makes the calls itself as it returns, and only
//! lists them in its frame for the sake of a panic. Otherwise it hands each to the runtime.

use std::rc::Rc;

use gannet_abi::set_mask_bit;
use gannet_base::{Pos, RelocKind, Sym, name};
use gannet_ssa::{AllocKind, BinOp, Block, Cond, Inlining, Op, Terminator, Ty, Value, Var};
use gannet_target::Helper;
use gannet_target::runtime::{DEFER_FUNC_OFFSET, DEFER_RECORD, WRAPPER_ID};
use gannet_types::tree::{ExprId, ExprKind, FuncId, StmtId};
use gannet_types::{Basic, Type, TypeKind};
use rustc_hash::FxHashMap;

use crate::emit::Emitter;
use crate::expr::addresses::Hold;
use crate::function::convention::{Callee, Convention, ConventionKey, PLAIN_FUNC};
use crate::memory::{MAX_INLINE_OBJECT, Place, Val};

/// The runtime reads one byte of pending bits.
const MAX_TABLE_CALLS: usize = 8;
/// Past this many copies of deferred calls, `return` statements share one.
const MAX_CALL_COPIES: usize = 6;

/// What a function keeps for its `go` and `defer` statements.
#[derive(Default)]
pub struct Deferring {
    /// Where a recovered panic resumes.
    recovery: Option<Block>,
    table: Option<Table>,
    results: Vec<PinnedResult>,
    /// The record in the frame of each `defer` that runs at most once.
    records: FxHashMap<StmtId, Place>,
    /// In a loop's body: what stands for the frame that its deferred calls belong to.
    pub token: Option<[Value; 2]>,
    go_wrappers: u32,
    defer_wrappers: u32,
}

/// The calls that a function defers and makes itself.
struct Table {
    address: Value,
    /// A bit for each call that is pending.
    pending: Var,
    funcs: Vec<Var>,
    /// How many calls have been written out at `return` statements.
    copies: usize,
    /// Where the other `return` statements go.
    shared_exit: Option<Block>,
}

/// A pinned object by which the exit finds a result.
#[derive(Clone, Copy)]
enum PinnedResult {
    Itself(Value),
    Address(Value),
}

impl Deferring {
    /// Whether the function defers.
    pub fn is_active(&self) -> bool {
        self.recovery.is_some()
    }
}

impl Emitter<'_, '_> {
    /// Ends the entry block of the function `id`, which defers.
    pub fn prepare_defers(&mut self, id: FuncId) {
        self.b.func.attrs.inlining = Inlining::Never;
        for &result in &self.body.funcs[id].results {
            let (ty, name) = (self.local_type(result), self.body.locals[result].name);
            let pinned = if self.is_by_reference(result) || self.shape(ty).size > MAX_INLINE_OBJECT
            {
                let cell =
                    self.allocate(Type::basic(Basic::UnsafePointer), AllocKind::Pinned, name);
                let variable = self.allocate(ty, AllocKind::Variable, name);
                self.store_scalar(cell, 0, variable);
                self.bind(result, Place::Memory(variable, 0));
                PinnedResult::Address(cell)
            } else {
                let variable = self.allocate(ty, AllocKind::Pinned, name);
                self.bind(result, Place::Memory(variable, 0));
                PinnedResult::Itself(variable)
            };
            self.deferring.results.push(pinned);
        }
        let info = &self.code.captures.units[&self.unit];
        if info.defers == info.single_defers.len() && info.defers <= MAX_TABLE_CALLS {
            self.deferring.table = Some(self.new_table(info.defers));
        } else if !info.single_defers.is_empty() {
            // One object for all, since each is live throughout the function.
            let layout = self.lowerer.raw_layout(DEFER_RECORD.0, DEFER_RECORD.1);
            let count = info.single_defers.len() as u32;
            let all = self.allocate_raw(layout, count, AllocKind::Pinned, name!("deferred calls"));
            let offsets = (0..).step_by(DEFER_RECORD.0 as usize);
            let records = offsets.map(|offset| Place::Memory(all, offset));
            self.deferring.records = info.single_defers.iter().copied().zip(records).collect();
        }
        let (body, exit) = (self.b.new_block(), self.b.new_block());
        self.b.end(Terminator::Recover, &[body, exit]);
        self.b.switch_to_sealed(body);
        self.deferring.recovery = Some(exit);
    }

    fn new_table(&mut self, calls: usize) -> Table {
        let mut mask = Vec::new();
        (1..=calls as u64).for_each(|word| set_mask_bit(&mut mask, 8 * word));
        let layout = self.lowerer.raw_layout(8 + 8 * calls as u32, &mask);
        let address = self.allocate_raw(layout, 1, AllocKind::DeferTable, name!("deferred calls"));
        Table {
            address,
            pending: self.b.new_var(Ty::I8),
            funcs: Vec::new(),
            copies: 0,
            shared_exit: None,
        }
    }

    /// Makes the deferred calls and returns.
    pub fn leave_deferring(&mut self) {
        let Some(table) = &mut self.deferring.table else {
            return self.jump(self.deferring.recovery.expect("the function defers"));
        };
        table.copies += table.funcs.len();
        if table.copies <= MAX_CALL_COPIES || table.funcs.is_empty() {
            return self.run_table();
        }
        let exit = *table.shared_exit.get_or_insert_with(|| self.b.new_block());
        self.jump(exit);
    }

    fn run_table(&mut self) {
        let table = self.deferring.table.as_ref().expect("the function has a table");
        let (address, pending, funcs) = (table.address, table.pending, table.funcs.clone());
        let (pending, convention) = (self.b.get(pending), self.plain_convention());
        for (index, &func) in funcs.iter().enumerate().rev() {
            let bit = self.binary_with(BinOp::And, pending, 1 << index);
            let is_pending = self.compare_with(Cond::Ne, bit, 0);
            self.when(is_pending, |this| {
                let earlier = this.binary_with(BinOp::And, pending, (1 << index) - 1);
                this.store_scalar(address, 0, earlier);
                let func = this.b.get(func);
                this.emit_call(Callee::Closure(func), &convention, &[]);
            });
        }
        self.return_pinned();
    }

    fn plain_convention(&mut self) -> Rc<Convention> {
        let ty = self.catalog().intern(PLAIN_FUNC);
        self.lowerer.convention(ConventionKey::new(ty, None))
    }

    /// Lowers the exit of a function that defers.
    pub fn finish_defers(&mut self) {
        let Some(recovery) = self.deferring.recovery else { return };
        self.b.end(Terminator::Unreachable, &[]);
        if let Some(exit) = self.deferring.table.as_ref().and_then(|table| table.shared_exit) {
            self.b.switch_to_sealed(exit);
            self.run_table();
        }
        self.b.func.blocks[recovery].cold = self.deferring.table.is_some();
        self.b.switch_to_sealed(recovery);
        self.call_helper(Helper::DeferReturn, &[]);
        self.return_pinned();
    }

    fn return_pinned(&mut self) {
        let results = self.deferring.results.clone().into_iter().enumerate();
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
        self.deferring
            .token
            .unwrap_or_else(|| Val::Parts(self.call_helper(Helper::DeferToken, &[])).parts())
    }

    pub fn defer_stmt(&mut self, id: StmtId, call: ExprId) {
        let pos = self.body.stmts[id].pos;
        let func = self.postpone(call, pos, false);
        if let Some([word, data]) = self.deferring.token {
            self.call_helper(Helper::DeferAt, &[func, word, data]);
        } else if let Some(table) = &mut self.deferring.table {
            let (var, index) = (self.b.new_var(Ty::Ptr), table.funcs.len());
            table.funcs.push(var);
            let (address, pending) = (table.address, table.pending);
            let before = self.b.get(pending);
            let after = self.binary_with(BinOp::Or, before, 1 << index);
            self.b.set(var, func);
            self.b.set(pending, after);
            self.store_scalar(address, 8 + 8 * index as i32, func);
            self.store_scalar(address, 0, after);
        } else if let Some(record) = self.deferring.records.remove(&id) {
            let record = self.address(&record);
            self.store_scalar(record, DEFER_FUNC_OFFSET, func);
            self.call_helper(Helper::DeferInFrame, &[record]);
        } else {
            self.call_helper(Helper::Defer, &[func]);
        }
    }

    pub fn go_stmt(&mut self, call: ExprId, pos: Pos) {
        // A traceback says that the goroutine was created by the function that owns the frame.
        self.b.func.attrs.inlining = Inlining::Never;
        let func = self.postpone(call, pos, true);
        if let Op::Closure(id, _) = self.b.func.ops[func] {
            self.b.func.allocs[id].name = name!("go statement");
        }
        self.call_helper(Helper::Go, &[func]);
    }

    /// Evaluates the operands of `call`, and gives a `func()` that makes it.
    fn postpone(&mut self, call: ExprId, pos: Pos, is_go: bool) -> Value {
        self.hoist_postponed(call);
        let (callee, args) = match self.body.exprs[call].kind {
            ExprKind::Call(callee, args, _) => (Some(callee), args),
            ExprKind::Builtin(_, args, _) => (None, args),
            kind => unreachable!("{kind:?} is not a call"),
        };
        let mut operands = Vec::new();
        match callee.map(|callee| (callee, self.body.exprs[callee].kind)) {
            Some((_, ExprKind::Method(receiver, ..) | ExprKind::AbstractMethod(receiver, _))) => {
                operands.push(receiver);
            }
            Some((callee, _)) if self.kind_of(callee) == PLAIN_FUNC => {
                let func = self.scalar(callee);
                self.at(pos);
                return func;
            }
            Some((_, ExprKind::Func(..))) | None => {}
            Some((callee, _)) => operands.push(callee),
        }
        for &arg in self.exprs(args) {
            if !matches!(self.body.exprs[arg].kind, ExprKind::Const(_) | ExprKind::Nil) {
                operands.push(arg);
            }
        }

        let holds = callee.is_some_and(|callee| self.may_hold_addresses(callee));
        let (mut captured, mut are_addresses, mut held) = (Vec::new(), Vec::new(), Vec::new());
        for &operand in &operands {
            let (mut val, ty) = (self.expr(operand), self.type_of(operand));
            let mut pointer = None;
            if let (true, Val::Parts(parts)) = (holds, &mut val) {
                // An address waits as a pointer. Whatever else is computed from one must not move.
                pointer = parts.first().and_then(|&first| self.addresses.pointer_of(first));
                match pointer.filter(|_| parts.len() == 1) {
                    Some(pointer) => parts[0] = pointer,
                    None => held.extend(self.hold(Hold::OnHeap, parts)),
                }
                pointer.take_if(|_| parts.len() > 1);
            }
            are_addresses.push(pointer.is_some());
            self.capture_value(&val, ty, &mut captured);
        }
        captured.extend(held);
        self.at(pos);
        if let Some(ExprKind::AbstractMethod(receiver, _)) =
            callee.map(|callee| self.body.exprs[callee].kind)
            && matches!(self.kind_of(receiver), TypeKind::Interface(_))
        {
            self.effect(Op::NilCheck(captured[0]));
        }
        let is_declared = callee.is_some_and(|callee| {
            matches!(self.body.exprs[callee].kind, ExprKind::Func(..) | ExprKind::Method(..))
        });
        let (sym, convention) = (self.wrapper_sym(is_go), self.plain_convention());
        self.nest(sym, pos, convention, &captured, |wrapper, _, mut captures| {
            wrapper.b.func.attrs.func_id = WRAPPER_ID;
            for (&operand, is_address) in operands.iter().zip(are_addresses) {
                let ty = wrapper.type_of(operand);
                let mut val = wrapper.captured_value(ty, &mut captures);
                if is_address {
                    val = wrapper.pointer_to_integer(val.scalar()).into();
                }
                wrapper.evaluated.insert(operand, val);
            }
            wrapper.expr(call);
            wrapper.keep_all_alive(captures);
            if is_go && is_declared {
                wrapper.name_started_function();
            }
            wrapper.emit_return(&[]);
        });
        self.make_closure(sym, &captured)
    }

    /// Makes execution traces name the goroutine after the function that this wrapper has called.
    fn name_started_function(&mut self) {
        let func = &self.b.func;
        let called = func.ops.as_slice().iter().rev().find_map(|op| match *op {
            Op::Call(signature, list) if signature.leaks.is_none() => func.callee(list),
            _ => None,
        });
        called.inspect(|&called| self.mark(RelocKind::Keep, called, 0));
    }

    fn may_hold_addresses(&mut self, callee: ExprId) -> bool {
        match self.body.exprs[callee].kind {
            ExprKind::Func(func, _) | ExprKind::Method(_, func, _) => self.hold_of(func).is_some(),
            _ => !self.lowerer.config.in_runtime,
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
