//! Switches. Constant cases are found by a set of bits, a jump table or a binary search.

use gannet_base::{IndexMap, IndexSet};
use gannet_ssa::{BinOp, Block, Cond, Terminator, Ty, UnOp, Value};
use gannet_target::runtime::HASH_OFFSET;
use gannet_types::tree::{Clause, ExprId, ExprKind, StmtId};
use gannet_types::{Basic, Type, TypeKind};

use crate::emit::Emitter;
use crate::expr::arithmetic::is_integer;
use crate::memory::Val;
use crate::stmt::Exits;

/// Up to this many cases are tried one after another.
const MAX_LINEAR: usize = 3;
/// A set of bits needs this many runs of values that lead to one block.
const MIN_SET_RUNS: usize = 3;
/// A jump table needs this many runs of values, and has at most this many entries for each.
const MIN_TABLE_RUNS: usize = 6;
const MAX_TABLE_SPREAD: u64 = 8;

/// Neighbouring values that lead to one block.
#[derive(Clone, Copy)]
struct Run {
    low: i64,
    high: i64,
    block: Block,
}

/// The blocks of a switch or select.
pub struct Arms {
    pub bodies: Vec<Block>,
    /// The default clause's body, or the end.
    pub otherwise: Block,
    done: Block,
}

impl Emitter<'_, '_> {
    pub fn new_arms(&mut self, clauses: &[Clause]) -> Arms {
        let (bodies, done): (Vec<Block>, _) =
            (clauses.iter().map(|_| self.b.new_block()).collect(), self.b.new_block());
        let default =
            clauses.iter().position(|clause| clause.cases.is_empty() && clause.comm.is_none());
        Arms { otherwise: default.map_or(done, |index| bodies[index]), bodies, done }
    }

    /// Lowers the bodies of the statement `id`. `start` runs first in each, given its index.
    pub fn run_arms(
        &mut self,
        id: StmtId,
        clauses: &[Clause],
        arms: &Arms,
        mut start: impl FnMut(&mut Self, usize),
    ) {
        self.exits.insert(id, Exits { done: arms.done, next: None });
        let outer = self.fallthrough;
        for (index, clause) in clauses.iter().enumerate() {
            self.b.switch_to_sealed(arms.bodies[index]);
            self.at(clause.pos);
            self.branch_of(clause.body, false, |this| {
                this.in_scope(|this| {
                    start(this, index);
                    this.fallthrough = arms.bodies.get(index + 1).copied();
                    this.stmts_in_place(clause.body);
                })
            });
            self.jump(arms.done);
        }
        self.fallthrough = outer;
        self.b.switch_to_sealed(arms.done);
    }

    fn cases_of(&self, clauses: &[Clause], arms: &Arms) -> Vec<(ExprId, Block)> {
        let cases = |(clause, &body): (&Clause, &Block)| {
            self.exprs(clause.cases).iter().map(move |&case| (case, body))
        };
        clauses.iter().zip(&arms.bodies).flat_map(cases).collect()
    }

    pub fn switch_stmt(&mut self, id: StmtId, tag: Option<ExprId>, clauses: &[Clause]) {
        let arms = self.new_arms(clauses);
        let cases = self.cases_of(clauses, &arms);
        match tag {
            Some(tag) => self.match_tag(tag, &cases, arms.otherwise),
            None => {
                for (case, body) in cases {
                    let next = self.b.new_block();
                    self.at_expr(case);
                    self.branch(case, body, next);
                    self.b.switch_to_sealed(next);
                }
                self.jump(arms.otherwise);
            }
        }
        self.run_arms(id, clauses, &arms, |_, _| {});
    }

    fn match_tag(&mut self, tag: ExprId, cases: &[(ExprId, Block)], otherwise: Block) {
        let (ty, kind) = (self.type_of(tag), self.kind_of(tag));
        let constants = cases.iter().map(|&(case, body)| Some((self.constant_of(case)?, body)));
        let constants: Option<Vec<_>> = constants.collect();
        let known_text = self.constant_of(tag).and_then(|tag| tag.as_bytes());
        self.hoist(tag);
        match constants {
            Some(constants) if known_text.is_some() => {
                let taken = constants.iter().find(|(text, _)| text.as_bytes() == known_text);
                self.jump(taken.map_or(otherwise, |&(_, body)| body));
            }
            Some(constants) if is_integer(kind) => {
                let (value, signed) = self.index_value(tag);
                let cases = constants.iter().map(|(constant, body)| (constant.to_bits(), *body));
                self.dispatch(value, signed, cases.collect(), otherwise);
            }
            Some(constants) if kind == TypeKind::Basic(Basic::String) => {
                let [start, len] = self.transient(tag).parts();
                let cases =
                    constants.iter().filter_map(|(text, body)| Some((text.as_bytes()?, *body)));
                self.dispatch_groups(
                    len,
                    cases,
                    otherwise,
                    |text| text.len() as i64,
                    |this, group| {
                        this.dispatch_text(start, group, otherwise);
                    },
                );
            }
            _ => {
                let tag = (self.evaluate_now(tag), ty);
                for &(case, body) in cases {
                    let next = self.b.new_block();
                    self.at_expr(case);
                    self.hoist(case);
                    self.require_equal_to(&tag, case, None, next);
                    self.jump(body);
                    self.b.switch_to_sealed(next);
                }
                self.jump(otherwise);
            }
        }
    }

    /// Tells apart strings of one length by the byte in which they differ most.
    fn dispatch_text(&mut self, start: Value, cases: &[(&[u8], Block)], otherwise: Block) {
        let variety = |&position: &usize| {
            let mut seen = [false; 256];
            cases
                .iter()
                .filter(|case| !std::mem::replace(&mut seen[usize::from(case.0[position])], true))
                .count()
        };
        let positions = if cases.len() > MAX_LINEAR { 0..cases[0].0.len() } else { 0..0 };
        if let Some(position) = positions.max_by_key(variety).filter(|best| variety(best) > 1) {
            let byte = self.load_scalar(start, position as i32, Ty::I8);
            let byte = self.unary(UnOp::ZeroExtend, byte, Ty::I64);
            let key = |text: &&[u8]| text[position].into();
            return self.dispatch_groups(
                byte,
                cases.iter().copied(),
                otherwise,
                key,
                |this, group| {
                    this.dispatch_text(start, group, otherwise);
                },
            );
        }
        for &(text, body) in cases {
            let next = self.b.new_block();
            self.require_bytes(start, text, next);
            self.jump(body);
            self.b.switch_to_sealed(next);
        }
        self.jump(otherwise);
    }

    /// Groups `cases` by `key`, goes to the group whose key is `value`, and lets `finish` end it.
    fn dispatch_groups<T>(
        &mut self,
        value: Value,
        cases: impl Iterator<Item = (T, Block)>,
        otherwise: Block,
        key: impl Fn(&T) -> i64,
        mut finish: impl FnMut(&mut Self, &[(T, Block)]),
    ) {
        let mut groups: IndexMap<i64, (Block, Vec<(T, Block)>)> = IndexMap::default();
        for case in cases {
            groups
                .entry(key(&case.0))
                .or_insert_with(|| (self.b.new_block(), Vec::new()))
                .1
                .push(case);
        }
        self.dispatch(
            value,
            true,
            groups.iter().map(|(&key, group)| (key, group.0)).collect(),
            otherwise,
        );
        for (block, group) in groups.values() {
            self.b.switch_to_sealed(*block);
            finish(self, group);
        }
    }

    /// Goes to the first of `cases` whose number is the `I64` `value`.
    pub fn dispatch(
        &mut self,
        value: Value,
        signed: bool,
        mut cases: Vec<(i64, Block)>,
        otherwise: Block,
    ) {
        cases.sort_by_key(|&(number, _)| if signed { number } else { number ^ i64::MIN });
        cases.dedup_by_key(|&mut (number, _)| number);
        let mut runs: Vec<Run> = Vec::new();
        for (number, block) in cases {
            match runs.last_mut() {
                Some(run) if run.block == block && run.high.wrapping_add(1) == number => {
                    run.high = number
                }
                _ => runs.push(Run { low: number, high: number, block }),
            }
        }
        self.search(value, signed, &runs, otherwise);
    }

    fn search(&mut self, value: Value, signed: bool, runs: &[Run], otherwise: Block) {
        if let [first, .., last] = runs
            && runs.len() >= MIN_SET_RUNS
            && (last.high.wrapping_sub(first.low) as u64) < u64::BITS.into()
            && runs.iter().all(|run| run.block == first.block)
        {
            return self.test_set(value, runs, otherwise);
        }
        if runs.len() <= MAX_LINEAR {
            for run in runs {
                let is_within = self.is_within(value, run.low, run.high);
                self.jump_if(is_within, run.block);
            }
            return self.jump(otherwise);
        }
        let (low, high) = (runs[0].low, runs[runs.len() - 1].high);
        let spread = high.wrapping_sub(low) as u64;
        if runs.len() >= MIN_TABLE_RUNS && spread < MAX_TABLE_SPREAD * runs.len() as u64 {
            let is_within = self.is_within(value, low, high);
            self.guard(is_within, otherwise);
            return self.jump_table(value, runs, otherwise);
        }
        let ((below, rest), upper) = (runs.split_at(runs.len() / 2), self.b.new_block());
        let is_below =
            self.compare_with(if signed { Cond::Lt } else { Cond::LtU }, value, rest[0].low);
        self.guard(is_below, upper);
        self.search(value, signed, below, otherwise);
        self.b.switch_to_sealed(upper);
        self.search(value, signed, rest, otherwise);
    }

    /// The `runs` have one block, and span fewer values than a word has bits.
    fn test_set(&mut self, value: Value, runs: &[Run], otherwise: Block) {
        let (low, high) = (runs[0].low, runs[runs.len() - 1].high);
        let low = if low >= 0 && (0..u64::BITS.into()).contains(&high) { 0 } else { low };
        let is_within = self.is_within(value, low, high);
        self.guard(is_within, otherwise);
        let bits =
            runs.iter().flat_map(|run| run.low.wrapping_sub(low)..=run.high.wrapping_sub(low));
        let set = self.word(bits.fold(0, |set, bit| set | 1 << bit));
        let index = self.binary_with(BinOp::Sub, value, low);
        let shifted = self.binary(BinOp::ShrU, set, index);
        let bit = self.binary_with(BinOp::And, shifted, 1);
        let is_member = self.compare_with(Cond::Ne, bit, 0);
        self.branch_on(is_member, runs[0].block, otherwise);
    }

    fn is_within(&mut self, value: Value, low: i64, high: i64) -> Value {
        if low == high {
            return self.compare_with(Cond::Eq, value, low);
        }
        let index = self.binary_with(BinOp::Sub, value, low);
        self.compare_with(Cond::LeU, index, high.wrapping_sub(low))
    }

    fn jump_table(&mut self, value: Value, runs: &[Run], otherwise: Block) {
        let mut successors = IndexSet::default();
        let mut table = Vec::new();
        for run in runs {
            let [start, end] =
                [run.low, run.high].map(|number| number.wrapping_sub(runs[0].low) as usize);
            if table.len() < start {
                table.resize(start, successors.insert_full(otherwise).0 as u32);
            }
            table.resize(end + 1, successors.insert_full(run.block).0 as u32);
        }
        let (index, table) =
            (self.binary_with(BinOp::Sub, value, runs[0].low), self.b.func.tables.push(table));
        self.b.end(Terminator::Switch(index, table), &Vec::from_iter(successors));
    }

    pub fn type_switch(&mut self, id: StmtId, x: ExprId, clauses: &[Clause]) {
        let (subject, from) = (self.evaluate(x), self.type_of(x));
        let ([word, data], arms) = (subject.parts(), self.new_arms(clauses));
        let mut cases = self.cases_of(clauses, &arms);
        let is_nil = |case: ExprId| matches!(self.body.exprs[case].kind, ExprKind::Nil);
        let when_nil =
            cases.iter().find(|case| is_nil(case.0)).map_or(arms.otherwise, |case| case.1);
        cases.retain(|case| !is_nil(case.0));
        let is_set = self.compare_with(Cond::Ne, word, 0);
        self.guard(is_set, when_nil);

        // The first word of the value as the interface of the case that it matched.
        let matched = self.b.new_var(Ty::I64);
        let mut concrete = Vec::new();
        for (case, body) in cases {
            let ty = self.type_of(case);
            if self.catalog().interface(ty).is_none() {
                concrete.push((ty, body));
                continue;
            }
            self.match_types(word, from, &std::mem::take(&mut concrete));
            self.at_expr(case);
            let converted = self.word_for_interface(word, from, ty, true);
            self.b.set(matched, converted);
            let has_methods = self.compare_with(Cond::Ne, converted, 0);
            self.jump_if(has_methods, body);
        }
        self.match_types(word, from, &concrete);
        self.jump(arms.otherwise);

        self.run_arms(id, clauses, &arms, |this, index| {
            let Some(local) = clauses[index].binding else { return };
            let ty = this.local_type(local);
            let val = match this.catalog().interface(ty) {
                _ if ty == from => subject.clone(),
                Some(_) => Val::of(&[this.b.get(matched), data]),
                None => this.unbox(data, ty),
            };
            this.define(local, Some(val));
        });
    }

    /// Goes to the first of `cases` whose concrete type an interface holds, or else on.
    fn match_types(&mut self, word: Value, interface: Type, cases: &[(Type, Block)]) {
        let try_each = |this: &mut Self, cases: &[(Type, Block)]| {
            for &(ty, body) in cases {
                let holds = this.holds_type(word, interface, ty);
                this.jump_if(holds, body);
            }
        };
        if cases.len() <= 2 * MAX_LINEAR {
            return try_each(self, cases);
        }
        let hashed: Vec<_> =
            cases.iter().map(|&(ty, body)| ((self.catalog().type_hash(ty), ty), body)).collect();
        // The fewest bits of the hash that give a dense table.
        let mask = (2 * cases.len()).next_power_of_two() as u32 - 1;
        let hash = self.load_constant(word, HASH_OFFSET, Ty::I32);
        let hash = self.binary_with(BinOp::And, hash, mask.into());
        let (hash, none) = (self.unary(UnOp::ZeroExtend, hash, Ty::I64), self.b.new_block());
        let key = |case: &(u32, Type)| (case.0 & mask).into();
        self.dispatch_groups(hash, hashed.into_iter(), none, key, |this, group| {
            try_each(this, &group.iter().map(|&((_, ty), body)| (ty, body)).collect::<Vec<_>>());
            this.jump(none);
        });
        self.b.switch_to_sealed(none);
    }
}
