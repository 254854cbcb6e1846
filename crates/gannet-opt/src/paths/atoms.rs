//! The tests that path predicates are made of, and what one says about another.

use gannet_base::Arena;
use gannet_ssa::{Block, Cond, Dominators, Func, Op, Terminator, Ty, UnOp, Value};
use rustc_hash::FxHashMap;

use super::formulas::{Formula, Formulas, TRUE};

const MAX_ATOMS: usize = 128;
/// How many tests of one subject are related to each other.
const MAX_RELATED: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operand {
    Value(Value),
    Constant(i64),
}

/// A comparison of integers or pointers, by `Eq`, `Lt` or `LtU`. A boolean is compared with zero.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Atom {
    cond: Cond,
    left: Operand,
    right: Operand,
}

/// An atom, and whether it holds.
pub type Literal = (Atom, bool);

fn operand(func: &Func, value: Value) -> Operand {
    func.as_constant(value).map_or(Operand::Value(value), Operand::Constant)
}

/// What it means that the boolean `test` is true.
pub fn literal_of(func: &Func, test: Value) -> Literal {
    match func.ops[test] {
        Op::Unary(UnOp::Not, opposite) => {
            let (atom, truth) = literal_of(func, opposite);
            (atom, !truth)
        }
        Op::Compare(cond, x, y) if !func.types[x].is_float() => {
            let truth = matches!(cond, Cond::Eq | Cond::Lt | Cond::LtU);
            let (cond, x, y) = if truth { (cond, x, y) } else { (cond.negated_swapped(), y, x) };
            let key = |value: Value| (func.as_constant(value).is_some(), value);
            let (x, y) = if cond == Cond::Eq && key(x) > key(y) { (y, x) } else { (x, y) };
            (Atom { cond, left: operand(func, x), right: operand(func, y) }, truth)
        }
        _ => {
            (Atom { cond: Cond::Eq, left: operand(func, test), right: Operand::Constant(0) }, false)
        }
    }
}

impl Atom {
    /// The value that it compares with a constant, or the two that it compares.
    fn subject(self) -> Option<(Value, Option<Value>)> {
        match (self.left, self.right) {
            (Operand::Value(x), Operand::Value(y)) => Some((x.min(y), Some(x.max(y)))),
            (Operand::Value(x), _) | (_, Operand::Value(x)) => Some((x, None)),
            _ => None,
        }
    }

    /// The phi that it compares for equality, and the constant.
    pub fn phi(self, func: &Func) -> Option<(Value, i64)> {
        match (self.cond, self.left, self.right) {
            (Cond::Eq, Operand::Value(phi), Operand::Constant(bits)) => {
                matches!(func.ops[phi], Op::Phi(_)).then_some((phi, bits))
            }
            _ => None,
        }
    }

    /// What it means that `value` is the constant `bits`, unless that is plain to see.
    pub fn equality(func: &Func, value: Value, bits: i64) -> Result<Literal, bool> {
        match func.ops[value] {
            Op::Const(own) => Err(own == bits),
            Op::Compare(..) | Op::Unary(UnOp::Not, _) if bits == 0 => {
                let (atom, truth) = literal_of(func, value);
                Ok((atom, !truth))
            }
            _ if bits == 0 && func.types[value] == Ty::Ptr && func.is_never_nil(value) => {
                Err(false)
            }
            _ => {
                let (left, right) = (Operand::Value(value), Operand::Constant(bits));
                Ok((Self { cond: Cond::Eq, left, right }, true))
            }
        }
    }

    /// The least and the greatest that its subject can be where it holds. For two values, that is
    /// the sign of their difference. Constants are read with a sign or without.
    fn span(self, is_signed: bool) -> (i128, i128) {
        let number = |bits: i64| if is_signed { bits.into() } else { i128::from(bits as u64) };
        let (pivot, is_below) = match (self.left, self.right) {
            (_, Operand::Constant(bits)) => (number(bits), true),
            (Operand::Constant(bits), _) => (number(bits), false),
            (Operand::Value(x), Operand::Value(y)) => (0, x < y),
        };
        match (self.cond, is_below) {
            (Cond::Eq, _) => (pivot, pivot),
            (_, true) => (i128::MIN, pivot - 1),
            (_, false) => (pivot + 1, i128::MAX),
        }
    }

    /// The truths that it and `other`, which has the same subject, cannot have together.
    fn conflicts(self, other: Self) -> impl Iterator<Item = (bool, bool)> {
        let has = |cond| self.cond == cond || other.cond == cond;
        let (is_comparable, is_signed) = (!(has(Cond::Lt) && has(Cond::LtU)), has(Cond::Lt));
        let (first, second) = (self.span(is_signed), other.span(is_signed));
        let covers = |low: (i128, i128), high: (i128, i128)| {
            low.0 == i128::MIN && high.1 == i128::MAX && high.0 <= low.1.saturating_add(1)
        };
        let cases = [
            ((true, true), first.1 < second.0 || second.1 < first.0),
            ((true, false), second.0 <= first.0 && first.1 <= second.1),
            ((false, true), first.0 <= second.0 && second.1 <= first.1),
            ((false, false), covers(first, second) || covers(second, first)),
        ];
        cases.into_iter().filter(move |case| case.1 && is_comparable).map(|case| case.0)
    }
}

/// The atoms of one function that are worth following, in the order in which their subjects are
/// computed.
#[derive(Default)]
pub struct Atoms {
    /// Each with the rank of the block that completes its subject.
    sorted: Vec<(u32, Atom)>,
    numbers: FxHashMap<Atom, usize>,
    /// For each value, the number of joins before its first test and before its last.
    tested: Arena<Value, Option<(u32, u32)>>,
}

impl Atoms {
    /// Picks the tests of values that are tested on both sides of a join, and of phis that are flags.
    /// Gives whether there are any.
    pub fn find(&mut self, func: &Func, order: &Dominators) -> bool {
        self.tested.reset(func.ops.len(), None);
        let (mut joins, mut found) = (0, Vec::new());
        for &block in order.order() {
            joins += u32::from(func.blocks[block].preds.len() > 1);
            let Terminator::Branch(test) = func.blocks[block].terminator else { continue };
            let atom = literal_of(func, test).0;
            let Some((first, second)) = atom.subject() else { continue };
            self.tested[second.unwrap_or(first)].get_or_insert((joins, joins)).1 = joins;
            found.push((atom, second.unwrap_or(first)));
        }
        let is_flag = |(phi, _): (Value, i64)| {
            let arrivals = func.list(func.ops[phi].list().unwrap_or_default());
            func.types[phi] == Ty::I8
                || arrivals.iter().take(MAX_ATOMS).any(|&it| func.ops[it].is_constant())
        };
        found.retain(|&(atom, value)| {
            self.tested[value].is_some_and(|(first, last)| first != last)
                || atom.phi(func).is_some_and(is_flag)
        });
        self.sorted.clear();
        self.numbers.clear();
        found.into_iter().for_each(|(atom, _)| self.add(func, order, atom));
        let mut done = 0;
        while let Some(&(_, atom)) = self.sorted.get(done) {
            if let Some((phi, bits)) = atom.phi(func) {
                let arrivals = func.operands(phi).into_iter();
                let sources = arrivals.filter_map(|it| Atom::equality(func, it, bits).ok());
                sources.for_each(|(source, _)| self.add(func, order, source));
            }
            done += 1;
        }
        self.sorted.sort_by_key(|&(rank, atom)| (rank, atom.subject()));
        self.numbers.extend(self.sorted.iter().map(|it| it.1).zip(0..));
        !self.sorted.is_empty()
    }

    fn add(&mut self, func: &Func, order: &Dominators, atom: Atom) {
        let Some((first, second)) = atom.subject() else { return };
        let rank = |value| func.block_of(value).map(|block| order.rank(block));
        if let Some((first, second)) = rank(first).zip(rank(second.unwrap_or(first)))
            && self.sorted.len() < MAX_ATOMS
            && self.numbers.insert(atom, 0).is_none()
        {
            self.sorted.push((first.max(second), atom));
        }
    }

    /// The formula of `literal`, if its atom is followed.
    pub fn formula(&self, formulas: &mut Formulas, (atom, truth): Literal) -> Option<Formula> {
        self.numbers.get(&atom).map(|&number| formulas.literal(number, truth))
    }

    /// What always holds among the atoms that are followed and have the subject of `atom`.
    pub fn laws(&self, formulas: &mut Formulas, atom: Atom) -> Formula {
        let (number, mut laws) = (self.numbers[&atom], TRUE);
        let near = number.saturating_sub(MAX_RELATED)..self.sorted.len().min(number + MAX_RELATED);
        for other in
            near.filter(|&it| it != number && self.sorted[it].1.subject() == atom.subject())
        {
            for (own, others) in atom.conflicts(self.sorted[other].1) {
                let (own, others) =
                    (formulas.literal(number, !own), formulas.literal(other, !others));
                let law = formulas.or(own, others);
                laws = formulas.and(laws, law);
            }
        }
        laws
    }

    /// The number of the first atom whose subject `block`, or a later one, completes.
    pub fn first_from(&self, order: &Dominators, block: Block) -> usize {
        self.sorted.partition_point(|it| it.0 < order.rank(block))
    }

    /// The atoms about the phis of `block`: each one's number, phi and constant.
    pub fn of_phis<'a>(
        &'a self,
        func: &'a Func,
        order: &Dominators,
        block: Block,
    ) -> impl Iterator<Item = (usize, Value, i64)> + 'a {
        let (first, rank) = (self.first_from(order, block), order.rank(block));
        let own = (first..).zip(&self.sorted[first..]).take_while(move |(_, it)| it.0 == rank);
        own.filter_map(|(number, it)| it.1.phi(func).map(|(phi, bits)| (number, phi, bits)))
    }
}
