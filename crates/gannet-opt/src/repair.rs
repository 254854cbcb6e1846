//! Restores SSA form after instructions have been duplicated.
//!
//! A use that its original still dominates is right as it is. Any other is a read of a variable that
//! the original and each of its duplicates assign to.

use gannet_base::Arena;
use gannet_ssa::{Block, Cursor, Dominators, Func, Op, Value, Var, Variables};

use crate::graph::Graph;

#[derive(Default)]
pub struct Repair {
    /// The newest duplicate of each value, as an index into `duplicates`.
    newest: Arena<Value, Option<u32>>,
    /// Each duplicate, and the one before it of the same original.
    duplicates: Vec<(Value, Option<u32>)>,
    vars: Arena<Value, Option<Var>>,
    variables: Variables,
}

impl Repair {
    /// Notes that `duplicate` computes `original` on some paths. Its block uses only the duplicate.
    pub fn note(&mut self, original: Value, duplicate: Value) {
        if self.newest.len() <= original.index() {
            self.newest.as_mut_vec().resize(original.index() + 1, None);
        }
        let earlier = self.newest[original].replace(self.duplicates.len() as u32);
        self.duplicates.push((duplicate, earlier));
    }

    /// Adds at `at` an instruction like `original`, with the same operands and position.
    pub fn duplicate(&mut self, func: &mut Func, original: Value, at: Cursor) -> Value {
        let mut op = func.ops[original];
        if let Some(list) = op.list_mut() {
            *list = func.new_list(&func.operands(original));
        }
        let duplicate =
            func.insert(Cursor { pos: func.positions[original], ..at }, op, func.types[original]);
        self.note(original, duplicate);
        duplicate
    }

    /// The latest duplicate of `value`, if it was made after the function had `since` values.
    pub fn renamed(&self, value: Value, since: usize) -> Value {
        let newest = self
            .newest
            .get(value)
            .copied()
            .flatten()
            .map(|index| self.duplicates[index as usize].0);
        newest.filter(|duplicate| duplicate.index() >= since).unwrap_or(value)
    }

    /// Gives each phi of the block that `like` leads into a value for a new last predecessor: the
    /// duplicate of the one that it has for `like`.
    pub fn extend_phis(&self, func: &mut Func, like: gannet_ssa::Edge, since: usize) {
        let mut next = func.first(like.block);
        while let Some(phi) = next
            && let Op::Phi(list) = func.ops[phi]
        {
            func.push_phi_operand(phi, self.renamed(func.list(list)[like.index as usize], since));
            next = func.next(phi);
        }
    }

    /// Rewrites the uses, and forgets the duplicates.
    pub fn finish(&mut self, func: &mut Func, graph: &mut Graph) {
        graph.changed();
        let tree = graph.dominators(func);
        for block in func.blocks.ids().filter(|&block| !tree.is_reachable(block)) {
            func.remove_successors(block);
        }
        self.variables.clear();
        self.vars.reset(self.newest.len(), None);
        for &block in tree.order() {
            let mut next = func.first(block);
            while let Some(value) = next {
                next = func.next(value);
                self.instruction(func, tree, block, value);
            }
            if func.terminator_operands(block).iter().any(|&operand| self.is_duplicated(operand)) {
                let mut operands = func.terminator_operands(block).to_vec();
                operands
                    .iter_mut()
                    .for_each(|operand| *operand = self.reaching(func, tree, *operand, block));
                let mut operands = operands.into_iter();
                func.map_terminator_operands(block, |old| operands.next().unwrap_or(old));
            }
        }
        self.variables.resolve(func, tree);
        self.newest.as_mut_vec().clear();
        self.duplicates.clear();
    }

    fn is_duplicated(&self, value: Value) -> bool {
        matches!(self.newest.get(value), Some(Some(_)))
    }

    fn instruction(&mut self, func: &mut Func, tree: &Dominators, block: Block, value: Value) {
        let mut is_affected = false;
        func.for_each_operand(value, |operand| is_affected |= self.is_duplicated(operand));
        if !is_affected {
            return;
        }
        let mut operands = func.operands(value);
        for (index, operand) in operands.iter_mut().enumerate() {
            let is_phi = matches!(func.ops[value], Op::Phi(_));
            let user = if is_phi { func.blocks[block].preds[index].block } else { block };
            *operand = self.reaching(func, tree, *operand, user);
        }
        let mut operands = operands.into_iter();
        func.map_operands(value, |old| operands.next().unwrap_or(old));
    }

    /// What stands for `value` in `user`.
    fn reaching(&mut self, func: &mut Func, tree: &Dominators, value: Value, user: Block) -> Value {
        let home = func.block_of(value).filter(|_| self.is_duplicated(value));
        if home.is_none_or(|home| tree.dominates(home, user)) {
            return value;
        }
        let var = *self.vars[value].get_or_insert_with(|| {
            let var = self.variables.new_var(func.types[value]);
            let entry = |index: Option<u32>| index.map(|index| self.duplicates[index as usize]);
            let duplicates =
                std::iter::successors(entry(self.newest[value]), |found| entry(found.1));
            for assigned in duplicates.map(|found| found.0).chain([value]) {
                self.variables.enter(func.before(assigned).block, false);
                self.variables.set(var, assigned);
            }
            var
        });
        self.variables.enter(user, false);
        self.variables.get(func, var)
    }
}
