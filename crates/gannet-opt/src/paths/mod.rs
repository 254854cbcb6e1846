//! Path predicates: for each block, a formula that holds whenever it runs.
//!
//! An edge's formula is its block's and its branch's test, and a block's is the "or" of its edges.
//! Unlike the facts of a dominator, these survive a join. A branch with a contradictory edge is
//! removed, and an edge into a join that implies the next test is threaded past it.
//!
//! The atoms are tests of SSA values, so one about a value from outside a loop holds all through it.
//! One about a value from inside is forgotten on the way around, except that the flags among the
//! header's phis follow a recurrence: what they can be on entry, or after a turn from any state that
//! is possible. Sweeps grow that from the entry until it is closed. If it is not after a few, a last
//! sweep assumes nothing of those phis.
//!
//! A function with no repeated test costs one look at each branch. The formulas get fuel in
//! proportion to the number of blocks, and nothing changes if it runs out.

mod atoms;
mod formulas;

use gannet_base::Arena;
use gannet_ssa::{Block, Dominators, Edge, Func, Terminator, Value};
use smallvec::SmallVec;

use self::atoms::{Atom, Atoms, literal_of};
use self::formulas::{FALSE, Formula, Formulas, TRUE};
use crate::graph::Graph;
use crate::repair::Repair;
use crate::scalar::{is_threadable, thread};

const SWEEPS: usize = 4;
/// The most flags of one block that are followed.
const MAX_FLAGS: usize = 3;
const FUEL_PER_BLOCK: usize = 24;
const FUEL: usize = 400;

/// The number of an atom, and the phi and the constant that it says are equal.
type Flag = (usize, Value, i64);

#[derive(Default)]
pub struct Predicates {
    atoms: Atoms,
    formulas: Formulas,
    /// What holds in each block.
    inside: Arena<Block, Formula>,
    /// What holds on each of a block's two edges, if it branches on an atom.
    leaving: Arena<Block, Option<[Formula; 2]>>,
    /// The states in which a header has been reached from within its loop.
    recurring: Arena<Block, Formula>,
}

impl Predicates {
    pub fn run(&mut self, func: &mut Func, graph: &mut Graph, repair: &mut Repair) -> bool {
        if func.blocks.len() < 4 || !self.atoms.find(func, graph.order(func)) {
            return false;
        }
        let (order, loops) = graph.loops(func);
        self.formulas.reset(FUEL + FUEL_PER_BLOCK * order.order().len());
        self.inside.reset(func.blocks.len(), FALSE);
        self.leaving.reset(func.blocks.len(), None);
        self.recurring.reset(func.blocks.len(), FALSE);
        if loops.irreducible {
            return false;
        }
        if !(0..SWEEPS).any(|_| self.sweep(func, order, true)) {
            self.sweep(func, order, false);
        }
        let (mut decided, mut implied) = (Vec::new(), Vec::new());
        for &block in order.order() {
            match self.leaving[block].and_then(only_possible) {
                Some(taken) => decided.push((block, taken)),
                None => self.find_implied(func, order, block, &mut implied),
            }
        }
        if self.formulas.is_exhausted() || decided.is_empty() && implied.is_empty() {
            return false;
        }
        for (from, taken) in implied {
            let edge = func.blocks[from.block].succs[from.index as usize];
            thread(func, repair, edge.block, edge.index as usize, taken);
        }
        decided.into_iter().for_each(|(block, taken)| func.keep_successor(block, taken));
        repair.finish(func, graph);
        true
    }

    /// Computes every block's formula, and gives whether the recurrences, if they are followed,
    /// found no new state.
    fn sweep(&mut self, func: &Func, order: &Dominators, recurs: bool) -> bool {
        let mut is_closed = true;
        for &block in order.order() {
            let preds = &func.blocks[block].preds;
            let is_forward = |edge: &Edge| order.rank(edge.block) < order.rank(block);
            let flags = match recurs || preds.iter().all(is_forward) {
                true => self.flags(func, order, block),
                false => SmallVec::new(),
            };
            let mut inside = if block == Func::ENTRY { TRUE } else { self.recurring[block] };
            for index in (0..preds.len()).filter(|&index| is_forward(&preds[index])) {
                let arriving = self.arriving(func, block, index, &flags);
                inside = self.formulas.or(inside, arriving);
            }
            self.inside[block] = inside;
            self.leaving[block] = self.split(func, block, inside);
            for edge in func.blocks[block].succs.iter().filter(|_| recurs) {
                if order.rank(edge.block) <= order.rank(block) {
                    is_closed &= self.recur(func, order, *edge);
                }
            }
        }
        is_closed || self.formulas.is_exhausted()
    }

    fn flags(&self, func: &Func, order: &Dominators, block: Block) -> SmallVec<[Flag; MAX_FLAGS]> {
        match func.blocks[block].preds.len() {
            0 | 1 => SmallVec::new(),
            _ => self.atoms.of_phis(func, order, block).take(MAX_FLAGS).collect(),
        }
    }

    /// What holds on the edge from a predecessor.
    fn on_edge(&self, from: Edge) -> Formula {
        self.leaving[from.block].map_or(self.inside[from.block], |both| both[from.index as usize])
    }

    /// When `flag` is true on arrival from the predecessor with this index, if that is known.
    fn source(&mut self, func: &Func, (_, phi, bits): Flag, index: usize) -> Option<Formula> {
        match Atom::equality(func, func.list(func.ops[phi].list()?)[index], bits) {
            Ok(literal) => self.atoms.formula(&mut self.formulas, literal),
            Err(truth) => Some(if truth { TRUE } else { FALSE }),
        }
    }

    /// What holds in `block` on arrival by a forward edge.
    fn arriving(&mut self, func: &Func, block: Block, index: usize, flags: &[Flag]) -> Formula {
        let mut formula = self.on_edge(func.blocks[block].preds[index]);
        for &flag in flags {
            let Some(source) = self.source(func, flag, index) else { continue };
            let [yes, no] = [true, false].map(|truth| self.formulas.literal(flag.0, truth));
            let link = self.formulas.choose(source, yes, no);
            formula = self.formulas.and(formula, link);
        }
        formula
    }

    /// What holds on each edge of `block`, if it tests an atom and `formula` holds in it.
    fn split(&mut self, func: &Func, block: Block, formula: Formula) -> Option<[Formula; 2]> {
        let Terminator::Branch(test) = func.blocks[block].terminator else { return None };
        let literal = literal_of(func, test);
        let yes = self.atoms.formula(&mut self.formulas, literal)?;
        let (no, laws) = (self.formulas.not(yes), self.atoms.laws(&mut self.formulas, literal.0));
        let formula = self.formulas.and(formula, laws);
        Some([yes, no].map(|outcome| self.formulas.and(formula, outcome)))
    }

    /// Adds the states that come around by the edge `to` a header. Gives whether none is new.
    fn recur(&mut self, func: &Func, order: &Dominators, to: Edge) -> bool {
        let (flags, index) = (self.flags(func, order, to.block), to.index as usize);
        if flags.is_empty() {
            return true;
        }
        let (mut states, first) = (FALSE, self.atoms.first_from(order, to.block));
        for truths in 0..1 << flags.len() {
            let (mut before, mut after) = (self.on_edge(func.blocks[to.block].preds[index]), TRUE);
            for (bit, &flag) in flags.iter().enumerate() {
                let truth = truths >> bit & 1 == 1;
                if let Some(source) = self.source(func, flag, index) {
                    let wanted = if truth { source } else { self.formulas.not(source) };
                    before = self.formulas.and(before, wanted);
                }
                let literal = self.formulas.literal(flag.0, truth);
                after = self.formulas.and(after, literal);
            }
            let lasting = self.formulas.forget_from(before, first);
            let state = self.formulas.and(lasting, after);
            states = self.formulas.or(states, state);
        }
        self.recurring[to.block] = self.formulas.or(self.recurring[to.block], states);
        self.formulas.or(self.inside[to.block], states) == self.inside[to.block]
    }

    /// Lists each edge into `block` that decides its branch, with the successor taken.
    fn find_implied(
        &mut self,
        func: &Func,
        order: &Dominators,
        block: Block,
        implied: &mut Vec<(Edge, usize)>,
    ) {
        let preds = &func.blocks[block].preds;
        if self.leaving[block].is_none()
            || preds.len() < 2
            || !is_threadable(func, order, block, func.blocks.len())
        {
            return;
        }
        let flags = self.flags(func, order, block);
        for (index, &from) in preds.iter().enumerate() {
            let arriving = self.arriving(func, block, index, &flags);
            let taken = self.split(func, block, arriving).and_then(only_possible);
            implied.extend(taken.map(|taken| (from, taken)));
        }
    }
}

/// The index of the only edge whose formula is no contradiction.
fn only_possible(edges: [Formula; 2]) -> Option<usize> {
    (edges[0] != edges[1]).then(|| edges.iter().position(|&it| it == FALSE))?.map(|it| 1 - it)
}
