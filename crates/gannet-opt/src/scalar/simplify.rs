//! Folds, numbers values, forwards loads and removes repeated checks, in one walk.
//!
//! The walk follows the dominator tree, so whatever an earlier instruction or branch established
//! holds in the blocks that it dominates. An edge that cannot be taken is removed at once, and with
//! it its part in the phis below; removing edges never makes a dominator stop being one.

use gannet_base::{Arena, Sym};
use gannet_ssa::{
    Access, Block, Bounds, Cond, Dominators, Folded, Func, Intrinsic, List, Op, Part, Terminator,
    Ty, UnOp, Value,
};
use gannet_target::{SymKind, SymName};
use rustc_hash::FxHashMap;

use super::clean::remove_trivial_phis;
use super::thread::branches_before;
use crate::facts::Callees;
use crate::graph::Graph;
use crate::memory::{Available, Place, Point, Question, Writes, expand_helper};

/// How many phis deep an itab is looked for.
const TABLE_PHIS: u32 = 2;

#[derive(Default)]
pub struct Simplifier {
    numbered: FxHashMap<(Op, Ty), Value>,
    /// Whether a value is other than zero, from some point of a block on.
    truths: Arena<Value, Option<(Block, bool)>>,
    available: Available,
}

impl Simplifier {
    /// Gives whether the target of some indirect call, or a func value passed to a call, is new.
    pub fn run(
        &mut self,
        func: &mut Func,
        graph: &mut Graph,
        writes: &mut Writes,
        callees: Callees,
        forwards: bool,
    ) -> bool {
        let dominators = graph.dominators(func);
        writes.compute(func, dominators.order(), callees);
        self.numbered.clear();
        self.numbered.shrink_to(4 * func.ops.len().max(256));
        self.truths.reset(func.ops.len(), None);
        self.available.clear(func);
        let here = writes.start_of(Func::ENTRY);
        let mut walk = Walk {
            func,
            dominators,
            writes,
            callees,
            tables: self,
            here,
            forwards,
            remembers: true,
            edited: false,
            found_callee: false,
        };
        dominators.tree_order().iter().for_each(|&block| walk.block(block));
        let Walk { edited, found_callee, .. } = walk;
        if edited {
            graph.changed();
        }
        found_callee
    }
}

struct Walk<'a> {
    func: &'a mut Func,
    dominators: &'a Dominators,
    writes: &'a Writes,
    callees: Callees<'a>,
    tables: &'a mut Simplifier,
    here: Point,
    forwards: bool,
    /// Later blocks may reuse this one's values. They do not survive a recovery.
    remembers: bool,
    edited: bool,
    found_callee: bool,
}

impl Walk<'_> {
    fn block(&mut self, block: Block) {
        let preds = &self.func.blocks[block].preds;
        if block != Func::ENTRY
            && preds.iter().all(|edge| self.dominators.dominates(block, edge.block))
        {
            return self.func.remove_successors(block);
        }
        self.here = self.writes.start_of(block);
        self.remembers = self.func.blocks[block].terminator != Terminator::Recover;
        self.learn_from_edge(block);
        // A cycle that has lost both its ways in would otherwise get a value that uses itself.
        let rank = |block| self.dominators.rank(block);
        if self.func.blocks[block].preds.iter().any(|edge| rank(edge.block) < rank(block)) {
            remove_trivial_phis(self.func, block);
        }
        let mut next = self.func.first(block);
        while let Some(value) = next {
            next = self.func.next(value);
            let goes_on = self.instruction(value);
            self.writes.step_over(&mut self.here, value);
            if !goes_on && self.remembers {
                return self.end_after(value);
            }
        }
        self.terminator(block);
    }

    fn learn_from_edge(&mut self, block: Block) {
        if let [edge] = self.func.blocks[block].preds[..]
            && let Terminator::Branch(test) = self.func.blocks[edge.block].terminator
        {
            self.learn(test, edge.index == 0);
        }
    }

    fn learn(&mut self, value: Value, truth: bool) {
        if self.truth(value).is_some() || value.index() >= self.tables.truths.len() {
            return;
        }
        self.tables.truths[value] = Some((self.here.block, truth));
        if let Op::Compare(cond @ (Cond::Eq | Cond::Ne), left, right) = self.func.ops[value]
            && self.func.as_constant(right) == Some(0)
            && !self.func.types[left].is_float()
        {
            self.learn(left, truth == (cond == Cond::Ne));
        }
    }

    /// Whether `value` is known to be other than zero here, or to be zero.
    fn truth(&self, value: Value) -> Option<bool> {
        if let Some(bits) = self.func.as_constant(value) {
            return Some(bits != 0);
        }
        let (block, truth) = (*self.tables.truths.get(value)?)?;
        self.dominators.dominates(block, self.here.block).then_some(truth)
    }

    /// Gives whether control can get past the instruction.
    fn instruction(&mut self, value: Value) -> bool {
        match self.func.ops[value] {
            Op::Phi(list) if self.func.types[value] == Ty::Ptr => {
                if self.func.list(list).iter().all(|&operand| self.func.is_never_nil(operand)) {
                    self.learn(value, true);
                }
                return true;
            }
            Op::Copy(_) if self.func.block_of(value).is_none() => return true,
            Op::Phi(_) | Op::Param(_) | Op::Result(..) => return true,
            op if op.is_constant() => return true,
            _ => {}
        }
        if let Op::Call(_, list) | Op::CallClosure(_, list) = self.func.ops[value] {
            return self.call(value, list);
        }
        self.func.resolve_operands(value);
        let ty = self.func.types[value];
        let op = self.with_truths(self.func.ops[value]);
        let folded = match self.func.fold(self.func.before(value), op, ty) {
            Folded::Op(op) => {
                self.func.ops[value] = op;
                self.reuse(value, op)
            }
            folded => folded,
        };
        match folded {
            Folded::Op(op) => return !self.always_fails(op),
            Folded::Value(same) => self.func.replace(value, same),
            Folded::Nothing => self.func.remove(value),
        }
        true
    }

    fn with_truths(&self, op: Op) -> Op {
        let decided = match op {
            Op::Select(test, first, second) => {
                self.truth(test).map(|truth| Op::Copy(if truth { first } else { second }))
            }
            Op::Unary(UnOp::Not, test) => self.truth(test).map(|truth| Op::Const((!truth).into())),
            Op::Compare(cond @ (Cond::Eq | Cond::Ne), left, right)
                if self.func.as_constant(right) == Some(0) && !self.func.types[left].is_float() =>
            {
                self.truth(left).map(|truth| Op::Const((truth == (cond == Cond::Ne)).into()))
            }
            _ => None,
        };
        decided.unwrap_or(op)
    }

    fn always_fails(&self, op: Op) -> bool {
        match op {
            Op::NilCheck(addr) => self.func.as_constant(addr) == Some(0),
            Op::PanicIf(test, _) => self.func.as_constant(test).is_some(),
            _ => false,
        }
    }

    /// Looks for an earlier instruction that makes the folded `op` needless.
    fn reuse(&mut self, value: Value, op: Op) -> Folded {
        match op {
            Op::NilCheck(test) | Op::PanicIf(test, _) => {
                let passes = matches!(op, Op::NilCheck(_));
                if self.truth(test) == Some(passes) {
                    return Folded::Nothing;
                }
                self.learn(test, passes);
            }
            Op::BoundsCheck(bounds, _, index, limit) => {
                let kind = if bounds == Bounds::Index { bounds } else { Bounds::SliceLow };
                if self.number(value, Op::BoundsCheck(kind, false, index, limit)).is_some() {
                    return Folded::Nothing;
                }
            }
            Op::Load { addr, offset, access: Access::Constant } => {
                if let Some(table) = only_table(self.func, addr, TABLE_PHIS)
                    && matches!(self.func.types[value], Ty::I64 | Ty::Ptr)
                    && let Some(held) = self.callees.program.address_in(table, offset.into())
                {
                    return Folded::Value(
                        self.func.intern(Op::SymAddr(held, 0), self.func.types[value]),
                    );
                }
                return self.number(value, op).map_or(Folded::Op(op), Folded::Value);
            }
            Op::Intrinsic(Intrinsic::KnownItab, list) => {
                let operands = self.func.list(list);
                if let [Some(word), Some(interface)] =
                    [0, 1].map(|index| only_table(self.func, operands[index], TABLE_PHIS))
                    && let Some(itab) = self.callees.program.itab(word, interface)
                {
                    return Folded::Value(self.func.intern(Op::SymAddr(itab, 0), Ty::I64));
                }
            }
            Op::Load { .. }
            | Op::Store { .. }
            | Op::Zero { .. }
            | Op::Move { .. }
            | Op::Alloc(_)
                if self.forwards && self.remembers =>
            {
                let available = &mut self.tables.available;
                return available.visit(self.func, self.dominators, self.writes, self.here, value);
            }
            _ if op.is_pure() => return self.pure(value, op),
            _ => {}
        }
        Folded::Op(op)
    }

    fn pure(&mut self, value: Value, op: Op) -> Folded {
        if let Op::Compare(cond, left, right) = op
            && !self.func.types[left].is_float()
            && let Some(truth) =
                self.opposite_truth(Op::Compare(cond.negated_swapped(), right, left))
        {
            return Folded::Value(self.func.constant(Ty::I8, (!truth).into()));
        }
        match self.number(value, op) {
            Some(same) if matches!(op, Op::Compare(..)) => match self.truth(same) {
                Some(truth) => Folded::Value(self.func.constant(Ty::I8, truth.into())),
                None => Folded::Value(same),
            },
            Some(same) => Folded::Value(same),
            None => Folded::Op(op),
        }
    }

    fn opposite_truth(&self, opposite: Op) -> Option<bool> {
        self.truth(*self.tables.numbered.get(&(in_order(opposite), Ty::I8))?)
    }

    /// An instruction with the same `key` that dominates `value`, which otherwise takes its place.
    fn number(&mut self, value: Value, key: Op) -> Option<Value> {
        if !self.remembers {
            return None;
        }
        let entry =
            self.tables.numbered.entry((in_order(key), self.func.types[value])).or_insert(value);
        let home = self.func.block_of(*entry).filter(|_| *entry != value);
        if home.is_some_and(|home| self.dominators.dominates(home, self.here.block)) {
            return Some(*entry);
        }
        *entry = value;
        None
    }

    fn call(&mut self, call: Value, list: List) -> bool {
        for (index, &operand) in self.func.list(list).iter().enumerate() {
            let known = self.func.resolve(operand);
            self.found_callee |= known != operand
                && match self.func.ops[known] {
                    Op::SymAddr(sym, _) => index == 0 || sym.kind() == SymKind::Itab,
                    op => matches!(op, Op::Closure(..)),
                };
        }
        self.func.resolve_operands(call);
        if let Op::Call(signature, _) | Op::CallClosure(signature, _) = self.func.ops[call] {
            if signature.leaks.is_some() && expand_helper(self.func, call, list).is_some() {
                return true;
            }
            self.pass_originals(&signature.params, list, 1);
            if signature.usual_itabs.is_some() && self.func.callee(list).is_some() {
                self.func.ops[call] = Op::Call(signature.with_usual_itabs(None), list);
            }
        }
        if let Op::CallClosure(signature, _) = self.func.ops[call]
            && let Op::SymAddr(func_value, 0) = self.func.ops[self.func.list(list)[0]]
            && let Some(code) = func_value.func_of_value()
        {
            self.func.list_mut(list)[0] = self.func.intern(Op::SymAddr(code, 0), Ty::I64);
            self.func.ops[call] = Op::Call(signature, list);
        }
        self.writes.returns(self.here, call)
    }

    /// An object in memory is copied as it is passed, so a copy made for the purpose is needless.
    fn pass_originals(&mut self, parts: &[Part], list: List, skipped: usize) {
        for (part, index) in parts.iter().zip(skipped..).filter(|_| self.forwards && self.remembers)
        {
            let (&Part::Memory(layout, _), addr) = (part, self.func.list(list)[index]) else {
                continue;
            };
            let question = Question::new(
                self.dominators,
                self.writes,
                self.here,
                Place::new(self.func, addr, 0, layout.size, Ty::Void),
            );
            if let Some((original, 0)) = self.tables.available.original(self.func, &question) {
                self.func.list_mut(list)[index] = original;
            }
        }
    }

    /// Removes what follows `last` in its block, which control never reaches.
    fn end_after(&mut self, last: Value) {
        let block = self.here.block;
        while let Some(value) = self.func.next(last) {
            match self.func.types[value] {
                Ty::Void => self.func.remove(value),
                // Blocks that are about to be found unreachable may still use it.
                ty => {
                    let zero = self.func.constant(ty, 0);
                    self.func.replace(value, zero);
                }
            }
        }
        self.edited |= !self.func.blocks[block].succs.is_empty();
        self.func.remove_successors(block);
        self.func.blocks[block].pos = self.func.positions[last];
    }

    /// Control came through one of the edges into the nearest join above. If what has been learned
    /// since rules out some of them, the rest may agree about `test`.
    fn truth_by_paths(&self, test: Value) -> Option<bool> {
        let (func, tree) = (&*self.func, self.dominators);
        let above = std::iter::successors(Some(self.here.block), |&block| tree.parent(block));
        let join = above.take(4).find(|&block| func.blocks[block].preds.len() > 1)?;
        let preds = &func.blocks[join].preds;
        let is_older = |value| func.block_of(value).is_some_and(|home| !tree.dominates(join, home));
        if preds.len() > 4
            || !is_older(test)
            || preds.iter().any(|e| tree.rank(e.block) >= tree.rank(join))
        {
            return None;
        }
        let mut agreed = None;
        for &edge in preds {
            let mut branches = branches_before(func, edge);
            if branches
                .clone()
                .any(|(other, taken)| is_older(other) && self.truth(other) == Some(!taken))
            {
                continue;
            }
            let (_, taken) = branches.find(|branch| branch.0 == test)?;
            (*agreed.get_or_insert(taken) == taken).then_some(())?;
        }
        agreed
    }

    fn terminator(&mut self, block: Block) {
        self.func.resolve_terminator(block);
        let taken = match self.func.blocks[block].terminator {
            Terminator::Branch(mut test) => {
                if let Op::Unary(UnOp::Not, opposite) = self.func.ops[test] {
                    test = opposite;
                    self.func.blocks[block].terminator = Terminator::Branch(test);
                    self.func.swap_successors(block);
                }
                self.truth(test)
                    .or_else(|| self.truth_by_paths(test))
                    .map(|truth| usize::from(!truth))
            }
            Terminator::Switch(index, table) => {
                let entry = self
                    .func
                    .as_constant(index)
                    .and_then(|i| self.func.tables[table].get(i as usize));
                entry.map(|&successor| successor as usize)
            }
            Terminator::Return(list) => {
                return self.pass_originals(&self.func.signature.get().results, list, 0);
            }
            _ => None,
        };
        if let Some(taken) = taken {
            self.func.keep_successor(block, taken);
            self.edited = true;
        }
    }
}

/// The symbol that `addr` is wherever it is not nil, as it is where it is read through.
fn only_table(func: &Func, addr: Value, depth: u32) -> Option<Sym> {
    let choices = match func.ops[func.resolve(addr)] {
        Op::SymAddr(table, 0) => return Some(table),
        Op::Phi(list) if depth > 0 && list.len() <= 4 => func.list(list),
        _ => return None,
    };
    let others = choices.iter().map(|&it| func.resolve(it));
    let mut tables = others
        .filter(|&it| it != addr && func.as_constant(it) != Some(0))
        .map(|it| only_table(func, it, depth - 1));
    tables.next()?.filter(|&first| tables.all(|it| it == Some(first)))
}

/// `op` with its operands in a fixed order, where their order does not matter.
fn in_order(op: Op) -> Op {
    match op {
        Op::Binary(op, x, y) if op.is_commutative() && x > y => Op::Binary(op, y, x),
        Op::Compare(cond @ (Cond::Eq | Cond::Ne), x, y) if x > y => Op::Compare(cond, y, x),
        _ => op,
    }
}
