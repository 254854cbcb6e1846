//! Small shapes of control flow that many constructs share.

use gannet_ssa::{BinOp, Block, Cond, Terminator, Ty, Value, Var};
use gannet_target::Helper;
use smallvec::SmallVec;

use crate::emit::Emitter;
use crate::memory::Parts;

/// A block that several paths enter, each with values of the same types.
pub struct Join {
    block: Block,
    vars: SmallVec<[Var; 4]>,
}

impl Emitter<'_, '_> {
    pub fn cold_block(&mut self) -> Block {
        let block = self.b.new_block();
        self.b.func.blocks[block].cold = true;
        block
    }

    /// Goes on if `condition` holds, and to `otherwise` if not.
    pub fn guard(&mut self, condition: Value, otherwise: Block) {
        if self.known(condition) != Some(1) {
            let next = self.b.new_block();
            self.branch_on(condition, next, otherwise);
            self.b.switch_to_sealed(next);
        }
    }

    /// Goes to `target` if `condition` holds, and on if not.
    pub fn jump_if(&mut self, condition: Value, target: Block) {
        let next = self.b.new_block();
        self.branch_on(condition, target, next);
        self.b.switch_to_sealed(next);
    }

    /// Goes on in `block`, to which no more edges will lead.
    pub fn fall_into(&mut self, block: Block) {
        self.jump(block);
        self.b.switch_to_sealed(block);
    }

    /// Runs `then` if `condition` holds.
    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let done = self.b.new_block();
        self.guard(condition, done);
        then(self);
        self.fall_into(done);
    }

    /// Calls a helper that never returns.
    pub fn raise(&mut self, helper: Helper, args: &[Value]) {
        self.call_helper(helper, args);
        self.b.end(Terminator::Unreachable, &[]);
    }

    /// Calls a helper that never returns, unless `condition` holds.
    pub fn raise_unless(&mut self, condition: Value, helper: Helper, args: &[Value]) {
        let (next, fail) = (self.b.new_block(), self.cold_block());
        self.branch_on(condition, next, fail);
        self.b.switch_to_sealed(fail);
        self.raise(helper, args);
        self.b.switch_to_sealed(next);
    }

    pub fn new_join(&mut self) -> Join {
        Join { block: self.b.new_block(), vars: SmallVec::new() }
    }

    /// Ends the current block by going to `join` with `values`.
    pub fn leave_to(&mut self, join: &mut Join, values: &[Value]) {
        if join.vars.is_empty() {
            join.vars = values.iter().map(|&value| self.b.new_var(self.ty(value))).collect();
        }
        join.vars.iter().zip(values).for_each(|(&var, &value)| self.b.set(var, value));
        self.jump(join.block);
    }

    /// Goes on at `join`, with the values that it was given.
    pub fn arrive_at(&mut self, join: Join) -> Parts {
        self.b.switch_to_sealed(join.block);
        join.vars.iter().map(|&var| self.b.get(var)).collect()
    }

    /// The values of `yes` if `condition` holds, else those of `no`.
    pub fn choose(
        &mut self,
        condition: Value,
        yes: impl FnOnce(&mut Self) -> Parts,
        no: impl FnOnce(&mut Self) -> Parts,
    ) -> Parts {
        let otherwise = self.b.new_block();
        self.choose_at(otherwise, condition, yes, no)
    }

    /// Like [`choose`](Self::choose), where `condition` nearly always holds.
    pub fn choose_likely(
        &mut self,
        condition: Value,
        yes: impl FnOnce(&mut Self) -> Parts,
        no: impl FnOnce(&mut Self) -> Parts,
    ) -> Parts {
        let otherwise = self.cold_block();
        self.choose_at(otherwise, condition, yes, no)
    }

    fn choose_at(
        &mut self,
        otherwise: Block,
        condition: Value,
        yes: impl FnOnce(&mut Self) -> Parts,
        no: impl FnOnce(&mut Self) -> Parts,
    ) -> Parts {
        let mut join = self.new_join();
        self.guard(condition, otherwise);
        let values = yes(self);
        self.leave_to(&mut join, &values);
        self.b.switch_to_sealed(otherwise);
        let values = no(self);
        self.leave_to(&mut join, &values);
        self.arrive_at(join)
    }

    /// A boolean that says which of two blocks `decide` goes to.
    pub fn truth_of(&mut self, decide: impl FnOnce(&mut Self, Block, Block)) -> Value {
        let (yes, no, mut join) = (self.b.new_block(), self.b.new_block(), self.new_join());
        decide(self, yes, no);
        for (block, value) in [(yes, true), (no, false)] {
            self.b.switch_to_sealed(block);
            let value = self.boolean(value);
            self.leave_to(&mut join, &[value]);
        }
        self.arrive_at(join)[0]
    }

    /// Runs `body` with each index below `count`.
    pub fn repeat(&mut self, count: u64, mut body: impl FnMut(&mut Self, Value)) {
        let (head, done, counter) =
            (self.b.new_block(), self.b.new_block(), self.b.new_var(Ty::I64));
        let zero = self.word(0);
        self.b.set(counter, zero);
        self.jump(head);
        self.b.switch_to(head);
        let index = self.b.get(counter);
        let more = self.compare_with(Cond::Lt, index, count as i64);
        self.guard(more, done);
        body(self, index);
        let next = self.binary_with(BinOp::Add, index, 1);
        self.b.set(counter, next);
        self.jump(head);
        self.b.switch_to_sealed(done);
    }
}
