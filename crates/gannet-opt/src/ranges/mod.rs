//! Removes the checks and comparisons that the ranges of integers decide.
//!
//! One walk down the dominator tree keeps an interval for each integer, and facts of the form
//! `x <= y + c`. They come from definitions, branches, passed checks and induction variables. All of
//! them are about true integers: a sum is related to its operands only where it cannot have wrapped.
//! Each question has a fixed budget.

mod induction;
mod interval;
mod knowledge;

use gannet_ssa::{BinOp, Block, Bounds, Cond, Dominators, Folded, Func, Op, Terminator, Value};

use interval::Interval;
use knowledge::{Knowledge, Mark};

use crate::graph::Graph;

#[derive(Default)]
pub struct Prover {
    /// If it is wanted: each bounds check that stays, and whether its index cannot be negative.
    pub unproved: Option<Vec<(Value, bool)>>,
    known: Knowledge,
    /// For each block above the current one: where its subtree ends, and what was known before it.
    scopes: Vec<(u32, Mark)>,
    edited: bool,
    changed: bool,
}

impl Prover {
    pub fn run(&mut self, func: &mut Func, graph: &mut Graph) -> bool {
        let may_gain = |op: &Op| match op {
            Op::Binary(op, ..) => matches!(op, BinOp::Div | BinOp::Rem | BinOp::IfPositive),
            op => matches!(op, Op::BoundsCheck(..) | Op::PanicIf(..) | Op::Select(..)),
        };
        if !func.ops.as_slice().iter().any(may_gain) {
            return false;
        }
        let tree = graph.dominators(func);
        self.known.clear(func);
        self.scopes.clear();
        (self.edited, self.changed) = (false, false);
        for (place, &block) in (0..).zip(tree.tree_order()) {
            while let Some((_, mark)) = self.scopes.pop_if(|scope| scope.0 <= place) {
                self.known.forget(mark);
            }
            self.scopes.push((tree.subtree(block).end, self.known.mark()));
            self.block(func, tree, block);
        }
        if self.edited {
            graph.changed();
        }
        self.changed | self.edited
    }

    fn block(&mut self, func: &mut Func, tree: &Dominators, block: Block) {
        let preds = &func.blocks[block].preds;
        if block != Func::ENTRY && preds.iter().all(|edge| tree.dominates(block, edge.block)) {
            return func.remove_successors(block);
        }
        if let [edge] = preds[..]
            && let Terminator::Branch(test) = func.blocks[edge.block].terminator
        {
            self.known.assume(func, test, edge.index == 0);
        }
        let is_header = preds.iter().any(|edge| tree.rank(edge.block) >= tree.rank(block));
        let mut next = func.first(block);
        while let Some(value) = next {
            next = func.next(value);
            match func.ops[value] {
                Op::Phi(_) if is_header => induction::bound(&mut self.known, func, tree, value),
                Op::Phi(_) => {}
                _ => self.instruction(func, value),
            }
        }
        func.resolve_terminator(block);
        if let Terminator::Branch(test) = func.blocks[block].terminator
            && let Some(truth) = self.truth(func, test, block)
        {
            func.keep_successor(block, usize::from(!truth));
            self.edited = true;
        }
        self.feed_phis(func, tree, block);
    }

    /// Widens the phis that follow to what their values can be on the way out of `block`.
    fn feed_phis(&mut self, func: &Func, tree: &Dominators, block: Block) {
        let data = &func.blocks[block];
        for (index, edge) in data.succs.iter().enumerate() {
            let mut phis =
                func.phis(edge.block).filter(|phi| func.types[phi.0].is_integer()).peekable();
            if tree.rank(edge.block) <= tree.rank(block) || phis.peek().is_none() {
                continue;
            }
            let mark = self.known.mark();
            if let Terminator::Branch(test) = data.terminator {
                self.known.assume(func, test, index == 0);
            }
            for (phi, list) in phis {
                self.known.widen(
                    phi,
                    self.known.interval(func, func.resolve(func.list(list)[edge.index as usize])),
                );
            }
            self.known.forget(mark);
        }
    }

    /// A comparison in `user` itself has just been looked at.
    fn truth(&mut self, func: &Func, test: Value, user: Block) -> Option<bool> {
        match func.ops[test] {
            Op::Const(bits) => Some(bits != 0),
            Op::Compare(cond, x, y) if func.block_of(test) != Some(user) => {
                self.known.decide(func, cond, x, y)
            }
            _ => None,
        }
    }

    fn instruction(&mut self, func: &mut Func, value: Value) {
        let (ty, before) = (func.types[value], func.ops[value]);
        func.resolve_operands(value);
        let op = self.strengthen(func, value).unwrap_or(func.ops[value]);
        if op != before {
            self.changed = true;
            match func.fold(func.before(value), op, ty) {
                Folded::Op(op) => func.ops[value] = op,
                Folded::Value(same) => return func.replace(value, same),
                Folded::Nothing => return func.remove(value),
            }
        }
        match func.ops[value] {
            Op::BoundsCheck(bounds, _, index, limit) => {
                let cond = if bounds == Bounds::Index { Cond::LtU } else { Cond::LeU };
                self.known.assume_length(func, limit);
                if self.known.holds(func, cond, index, limit) {
                    self.changed = true;
                    func.remove(value);
                } else if let Some(unproved) = &mut self.unproved {
                    unproved.push((value, self.known.at_least(func, index, 0)));
                }
                self.known.learn(func, cond, index, limit);
            }
            Op::PanicIf(test, _)
                if self.truth(func, test, func.before(value).block) == Some(false) =>
            {
                self.changed = true;
                func.remove(value);
            }
            Op::PanicIf(test, _) => self.known.assume(func, test, false),
            _ if ty.is_integer() => {
                self.known.define(value, Interval::of(func, value, &self.known))
            }
            _ => {}
        }
    }

    /// A cheaper instruction that does the same here.
    fn strengthen(&mut self, func: &Func, value: Value) -> Option<Op> {
        let ty = func.types[value];
        match func.ops[value] {
            Op::Compare(cond, x, y) => Some(Op::Const(self.known.decide(func, cond, x, y)?.into())),
            Op::Select(test, x, y) => {
                Some(Op::Copy(if self.truth(func, test, func.block_of(value)?)? { x } else { y }))
            }
            Op::Binary(op @ (BinOp::Div | BinOp::Rem), x, y) if ty.is_integer() => {
                let unsigned = if op == BinOp::Div { BinOp::DivU } else { BinOp::RemU };
                let known = &mut self.known;
                (known.at_least(func, y, 0) && known.at_least(func, x, 0))
                    .then_some(Op::Binary(unsigned, x, y))
            }
            Op::Binary(BinOp::IfPositive, offset, remain) => {
                let mut is_positive = |count| self.known.at_least(func, count, 1);
                let remains = match func.ops[remain] {
                    Op::Binary(BinOp::NotBelow, cap, len) => is_positive(len) || is_positive(cap),
                    _ => is_positive(remain),
                };
                remains.then_some(Op::Copy(offset))
            }
            _ => None,
        }
    }
}
