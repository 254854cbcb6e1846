//! Takes a batch of functions through the three stages.

use std::collections::BTreeSet;
use std::sync::Arc;

use gannet_base::Sym;
use gannet_ssa::{AllocKind, Barriers, Func};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::facts::Callees;
use crate::passes::with_passes;
use crate::switches::Pass;
use crate::template::{Originals, Template};
use crate::unit::Unit;
use crate::{Facts, Optimized, Options, Program, by_value, inline, place, schedule, specialize};

/// How many calls deep a func value is followed.
const SPECIALIZATION_DEPTH: usize = 5;
/// The instructions of the specialized copies that one function may ask for: so many, and more for
/// each of its own.
const COPY_BUDGET: usize = 20_000;
const COPY_BUDGET_PER_OP: usize = 8;

struct Batch<'a> {
    program: &'a dyn Program,
    options: &'a Options,
    index: FxHashMap<Sym, usize>,
    facts: Vec<Option<Facts>>,
}

/// Optimizes functions that may call each other, callees first and in parallel. The results are in
/// the order of `batch`, followed by any functions that were made from them.
pub fn optimize(batch: Vec<Func>, program: &dyn Program, options: &Options) -> Vec<Optimized> {
    optimize_all(vec![(batch, program)], options).remove(0)
}

/// Does what [`optimize`] would with each batch. All take one stage before any takes the next, which
/// keeps that stage's code in the processor's caches.
pub fn optimize_all(
    batches: Vec<(Vec<Func>, &dyn Program)>,
    options: &Options,
) -> Vec<Vec<Optimized>> {
    let start = |(funcs, program)| Started::new(funcs, program, options);
    let mut started: Vec<_> = batches.into_par_iter().map(start).collect();
    started.par_iter_mut().for_each(|it| it.batch.find_escapes(&mut it.units, &it.waves));
    started.into_par_iter().map(Started::finish).collect()
}

/// A batch that has been through the first stage.
struct Started<'a> {
    batch: Batch<'a>,
    units: Vec<Unit>,
    waves: Vec<Vec<usize>>,
    templates: Vec<Option<Arc<Template>>>,
}

impl<'a> Started<'a> {
    fn new(funcs: Vec<Func>, program: &'a dyn Program, options: &'a Options) -> Self {
        let index = funcs.iter().enumerate().map(|(index, func)| (func.sym, index)).collect();
        let (mut waves, recursive) = schedule::waves(&funcs, &index, program);
        let mut units: Vec<Unit> = funcs.into_iter().zip(recursive).map(Unit::new).collect();
        let facts = units.iter().map(|_| None).collect();
        let mut batch = Batch { program, options, index, facts };

        batch.simplify(&mut units, &waves);
        batch.add_extracted(&mut units, &mut waves);
        if !options.no_inline && !options.is_off(Pass::Specialize) {
            batch.specialize(&mut units, &mut waves);
            units.iter_mut().for_each(specialize::restore_closure);
        }
        let is_copied = !options.no_inline && !options.no_optimize;
        let templates = if is_copied { batch.templates(&units) } else { Vec::new() };
        if !options.no_inline && !options.is_off(Pass::ByValue) {
            batch.pass_by_value(&mut units, &mut waves);
        }
        batch.follow_profile(&mut units);
        if is_copied {
            batch.guess_types(&mut units);
        }
        Self { batch, units, waves, templates }
    }

    /// The last stage.
    fn finish(self) -> Vec<Optimized> {
        let Self { mut batch, mut units, templates, .. } = self;
        units.par_iter_mut().for_each(|unit| {
            with_passes(unit, batch.callees(), batch.options, |passes| {
                passes.finish();
                passes.lay_out_by_profile();
            });
        });
        place::check_barrier_directives(&mut units, &batch.index);
        batch.drop_unreachable_bodies();

        let mut templates = templates.into_iter();
        let optimized = units.into_iter().zip(batch.facts).map(|(unit, facts)| Optimized {
            func: unit.func,
            facts: Arc::new(facts.expect("every function is in a wave")),
            template: templates.next().flatten(),
            data: unit.data,
            errors: unit.errors,
            listing: unit.listing,
            report: unit.watcher.map(|watcher| watcher.finish()),
        });
        optimized.collect()
    }
}

impl Batch<'_> {
    fn callees(&self) -> Callees<'_> {
        Callees { program: self.program, index: &self.index, facts: &self.facts }
    }

    fn simplify(&mut self, units: &mut [Unit], waves: &[Vec<usize>]) {
        let mut waiting: Vec<_> = units.iter_mut().map(Some).collect();
        for wave in waves {
            let members: Vec<_> = wave.iter().filter_map(|&index| waiting[index].take()).collect();
            let facts: Vec<_> = members
                .into_par_iter()
                .map(|unit| {
                    with_passes(unit, self.callees(), self.options, |passes| passes.start())
                })
                .collect();
            wave.iter().zip(facts).for_each(|(&index, facts)| self.facts[index] = Some(facts));
        }
    }

    /// Adds a wave of the functions that were split off others.
    fn add_extracted(&mut self, units: &mut Vec<Unit>, waves: &mut Vec<Vec<usize>>) {
        let extracted: Vec<Func> =
            units.iter_mut().filter_map(|unit| unit.extracted.take()).collect();
        if extracted.is_empty() {
            return;
        }
        waves.push(extracted.into_iter().map(|func| self.add(units, func)).collect());
        self.simplify(units, &waves[waves.len() - 1..]);
    }

    /// Gives the new function's position.
    fn add(&mut self, units: &mut Vec<Unit>, func: Func) -> usize {
        self.index.insert(func.sym, units.len());
        self.facts.push(None);
        // It comes from a function that may well be in a cycle.
        units.push(Unit::new((func, true)));
        units.len() - 1
    }

    fn originals<'s>(&'s self, units: &'s [Unit]) -> Originals<'s> {
        Originals { units, callees: self.callees() }
    }

    fn is_made(&self, func: Sym) -> bool {
        self.index.contains_key(&func) || self.program.facts(func).is_some()
    }

    /// Adds the specialized copies, a wave for each depth. Each function pays for those that it is the
    /// first to ask for, and for those that they ask for in turn.
    fn specialize(&mut self, units: &mut Vec<Unit>, waves: &mut Vec<Vec<usize>>) {
        let budget = |unit: &Unit| COPY_BUDGET + COPY_BUDGET_PER_OP * unit.func.ops.len();
        let mut budgets: Vec<_> = units.iter().map(budget).collect();
        let (mut payers, mut callers) = (Vec::from_iter(0..units.len()), 0..units.len());
        for _ in 0..SPECIALIZATION_DEPTH {
            let ask = |caller: usize| {
                (caller, specialize::requests(&units[caller].func, self.originals(units)))
            };
            let asked: Vec<_> = callers
                .into_par_iter()
                .filter(|&caller| self.options.optimizes(units[caller].func.sym))
                .map(ask)
                .collect();
            let first = units.len();
            for (caller, request) in
                asked.iter().flat_map(|(caller, all)| all.iter().map(|one| (*caller, one)))
            {
                if !self.is_made(request.sym) {
                    let ((copy, stand_in), payer) =
                        (request.copy(self.originals(units)), payers[caller]);
                    let Some(left) = budgets[payer].checked_sub(copy.ops.len()) else { continue };
                    budgets[payer] = left;
                    payers.push(payer);
                    let position = self.add(units, copy);
                    units[position].stand_in = stand_in;
                }
                request.redirect(&mut units[caller].func);
                units[caller].calls_copies = true;
            }
            callers = first..units.len();
            if callers.is_empty() {
                return;
            }
            waves.push(callers.clone().collect());
            self.simplify(units, &waves[waves.len() - 1..]);
        }
    }

    /// The templates of those functions that a later batch may want to copy.
    fn templates(&self, units: &[Unit]) -> Vec<Option<Arc<Template>>> {
        let template = |(unit, facts): (&Unit, &Option<Facts>)| {
            let (func, facts) = (&unit.func, facts.as_ref()?);
            let is_wanted = specialize::may_be_copied(func, self.originals(units))
                || !by_value::passable(func).is_empty();
            is_wanted.then(|| Arc::new(Template::new(unit, facts)))
        };
        units.par_iter().zip(&self.facts).map(template).collect()
    }

    /// Adds a wave of the variants that take fields in place of pointers.
    fn pass_by_value(&mut self, units: &mut Vec<Unit>, waves: &mut Vec<Vec<usize>>) {
        let ask = |Unit { func, .. }: &Unit| {
            let may_ask = self.options.optimizes(func.sym) && !func.attrs.no_split;
            if may_ask { by_value::requests(func, self.originals(units)) } else { Vec::new() }
        };
        let (asked, first): (Vec<_>, _) = (units.par_iter().map(ask).collect(), units.len());
        if asked.iter().all(Vec::is_empty) {
            return;
        }
        // A variant is made from the original as it was when it was examined.
        for request in asked.iter().flatten() {
            if !self.is_made(request.sym) {
                let original = self.originals(units).get(request.original);
                let variant = request.variant(&original.expect("it was examined"));
                self.add(units, variant);
            }
        }
        waves.push((first..units.len()).collect());
        self.simplify(units, &waves[waves.len() - 1..]);
        let callers = units.par_iter_mut().zip(asked).filter(|(_, asked)| !asked.is_empty());
        callers.for_each(|(unit, requests)| {
            requests.iter().for_each(|request| request.redirect(&mut unit.func));
            with_passes(unit, self.callees(), self.options, |passes| passes.promote_again());
        });
    }

    fn follow_profile(&self, units: &mut [Unit]) {
        let limits_barriers =
            units.iter().any(|unit| unit.func.attrs.barriers != Barriers::Allowed);
        let sampled = Vec::from_iter(units.iter_mut().filter(|unit| unit.func.samples().is_some()));
        sampled.into_par_iter().for_each(|unit| {
            with_passes(unit, self.callees(), self.options, |it| {
                it.follow_profile(limits_barriers)
            });
        });
    }

    fn guess_types(&self, units: &mut [Unit]) {
        let guesses = |Unit { func, .. }: &&mut Unit| {
            !(func.attrs.in_runtime | func.attrs.no_split | func.attrs.package_init)
                && self.options.optimizes(func.sym)
                && inline::has_usual_methods(func, self.callees())
        };
        Vec::from_iter(units.iter_mut().filter(guesses)).into_par_iter().for_each(|unit| {
            with_passes(unit, self.callees(), self.options, |passes| passes.guess_types());
        });
    }

    /// Every summary starts out empty and only grows, so sweeping over the waves, and redoing those
    /// functions that read a summary which has since changed, ends at the least solution.
    fn find_escapes(&mut self, units: &mut [Unit], waves: &[Vec<usize>]) {
        let mut levels = vec![0; units.len()];
        for (level, wave) in waves.iter().enumerate() {
            wave.iter().for_each(|&index| levels[index] = level);
        }
        let mut stale: BTreeSet<_> = levels.iter().copied().zip(0..).collect();
        let mut readers = vec![Vec::new(); units.len()];
        let mut lent: Vec<_> = units.iter_mut().map(Some).collect();
        let mut next = 0;
        while let Some(&(level, _)) = stale.range((next, 0)..).next().or(stale.first()) {
            next = level + 1;
            let wave = stale.range((level, 0)..(next, 0)).map(|&(_, index)| index);
            let members: Vec<_> =
                wave.filter_map(|index: usize| Some((index, lent[index].take()?))).collect();
            let done: Vec<_> = members
                .into_par_iter()
                .map(|(index, unit)| {
                    let summary =
                        with_passes(unit, self.callees(), self.options, |p| p.find_escapes());
                    (index, unit, summary)
                })
                .collect();
            for (index, _, summary) in &done {
                stale.remove(&(level, *index));
                summary.read.iter().for_each(|&callee| readers[callee].push(*index));
            }
            for (index, unit, summary) in done {
                lent[index] = Some(unit);
                let facts = self.facts[index].as_mut().expect("the first stage is over");
                if facts.flows != summary.flows {
                    facts.flows = summary.flows;
                    stale.extend(readers[index].drain(..).map(|reader| (levels[reader], reader)));
                }
            }
        }
    }

    /// A closure's body is of use to other packages only if a body that they can inline makes it,
    /// or a profile shows who calls it.
    fn drop_unreachable_bodies(&mut self) {
        let body = |index: usize| self.facts[index].as_ref().and_then(|facts| facts.body.as_ref());
        let is_root = |index| {
            body(index).is_some_and(|body| body.captures.is_empty() || body.samples().is_some())
        };
        let mut kept: Vec<bool> = (0..self.facts.len()).map(is_root).collect();
        let mut pending: Vec<usize> = (0..kept.len()).filter(|&index| kept[index]).collect();
        while let Some(index) = pending.pop() {
            for alloc in body(index).iter().flat_map(|body| body.allocs.as_slice()) {
                if let AllocKind::Closure(code) = alloc.kind
                    && let Some(&made) = self.index.get(&code)
                    && !std::mem::replace(&mut kept[made], true)
                {
                    pending.push(made);
                }
            }
        }
        for (facts, _) in self.facts.iter_mut().flatten().zip(kept).filter(|pair| !pair.1) {
            facts.body = None;
        }
    }
}
