//! One round: takes the bodies that have been asked for as far as optimized functions.
//!
//! The outcome is that of compiling its [groups](crate::group) one after another, each knowing all
//! before it. Groups of one level seldom ask about each other, so several are compiled at once, and one
//! that turns out to have missed an answer is compiled again.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use gannet_base::{Data, Fingerprint, Sym};
use gannet_lower::{Batch, Declared, Lowered, Origin, Summary};
use gannet_object::AssemblySymbols;
use gannet_ssa::Func;
use rayon::prelude::*;

use crate::generate::Generator;
use crate::group::{Compiled, Group};
use crate::guidance::Guidance;
use crate::records::{BodySummary, Entry};
use crate::{conversions, schedule, usual};

/// How many groups are compiled at once, for each thread.
const GROUPS_PER_THREAD: usize = 64;

/// The functions and data of one round.
#[derive(Default)]
pub struct Round {
    pub functions: Vec<Pending>,
    pub data: Vec<Data>,
    /// What each body is lowered from, and where its functions are.
    bodies: Vec<(Origin, Range<usize>)>,
}

/// A function that has not been optimized yet.
pub struct Pending {
    pub outline: gannet_lower::Outline,
    /// Its part of the profile.
    pub guidance: Option<Box<Guidance>>,
    /// Absent while there is only a record of it, and once it has been given to the optimizer.
    func: Option<Box<Func>>,
    /// The hash of `func`, if its group may be reusable.
    hash: Option<Fingerprint>,
    body: usize,
}

/// A group that is yet to be compiled.
struct Plan {
    members: Vec<usize>,
    /// Present if it is reusable.
    key: Option<Fingerprint>,
    /// Other packages may have it too.
    is_generic: bool,
    recorded: Option<(Group, Entry)>,
}

enum Source {
    Recorded(Group, Entry),
    OtherPackage(Arc<Group>),
    Lowered(Vec<Func>),
}

struct Attempt {
    group: Arc<Group>,
    record: Option<Entry>,
    /// It was optimized just now.
    is_new: bool,
}

/// All that the optimizer and code generation read of a lowered function.
fn hash_of(func: &Func) -> Fingerprint {
    Fingerprint::of(&(func, &func.description, func.profile_name))
}

impl Generator<'_> {
    /// The start of the first round: the package's own functions, lowered or taken from records.
    pub fn declared_functions(&mut self, assembly: &AssemblySymbols) -> Round {
        let declared = self.lowerer.declare_functions();
        let (records, assembly) = (self.records.as_ref(), Fingerprint::of(&assembly.defined));
        let find = |function: &Declared| {
            let key = records?.body_key(function.sym, function.key?, assembly);
            Some((key, records?.find::<BodySummary>(key)))
        };
        let found: Vec<_> = declared.par_iter().with_min_len(256).map(find).collect();
        let missing =
            declared.iter().zip(&found).filter(|(_, it)| !matches!(it, Some((_, Some(_)))));
        let lowered = self.lowerer.lower_functions(&Vec::from_iter(missing.map(|it| *it.0)));
        let mut lowered = self.hash_functions(lowered).into_iter();

        let mut round = Round::default();
        round.functions.reserve(2 * declared.len());
        for (function, found) in declared.into_iter().zip(found) {
            let (key, recorded) = found.unzip();
            let (mut summary, funcs, hashes, entry) = match recorded.flatten() {
                Some(((summary, hashes), entry)) => (summary, Vec::new(), hashes, Some(entry)),
                None => {
                    let (body, hashes) = lowered.next().expect("it has been lowered");
                    self.errors.extend(body.errors);
                    self.list_work("lowered", function.sym);
                    let entry = key.map(|_| Entry::of(&(&body.summary, &hashes)));
                    (body.summary, body.funcs, hashes, entry)
                }
            };
            self.keep(key, entry);
            self.lowerer.accept(&mut summary);
            self.add_body(&mut round, Origin::Declared(function), summary, funcs, hashes);
        }
        round
    }

    /// Adds all that has been asked for. Returns whether there was any.
    pub fn fill(&mut self, round: &mut Round) -> bool {
        let Batch { bodies, data, mut homes, errors } = self.lowerer.take();
        let is_progress = !bodies.is_empty() || !data.is_empty();
        self.errors.extend(errors);
        for (Lowered { origin, funcs, summary, errors }, hashes) in self.hash_functions(bodies) {
            self.errors.extend(errors);
            self.add_body(round, origin, summary, funcs, hashes);
        }
        self.clock.charge("lower");
        for itab in data.iter().filter(|data| data.is_itab) {
            self.library.add_itab(itab, self.lowerer.type_behind(itab.sym));
        }
        // Nothing is read until the package's own copies have been claimed.
        homes.append(&mut self.unread);
        homes.into_iter().for_each(|(sym, home)| self.library.read(sym, home));
        round.data.extend(data);
        self.clock.charge("interface");
        is_progress
    }

    /// Hashes the functions of each body whose groups may be reusable.
    fn hash_functions(&self, bodies: Vec<Lowered>) -> Vec<(Lowered, Vec<Fingerprint>)> {
        let (makes_records, shares) = (self.records.is_some(), !self.config.in_runtime);
        let hash = |body: Lowered| {
            let is_generic = body.summary.outlines.iter().any(|outline| outline.is_generic);
            let wanted =
                if makes_records || (shares && is_generic) { &body.funcs[..] } else { &[] };
            let hashes = wanted.iter().map(hash_of).collect();
            (body, hashes)
        };
        bodies.into_par_iter().with_min_len(64).map(hash).collect()
    }

    fn add_body(
        &mut self,
        round: &mut Round,
        origin: Origin,
        summary: Summary,
        funcs: Vec<Func>,
        hashes: Vec<Fingerprint>,
    ) {
        let (body, first) = (round.bodies.len(), round.functions.len());
        let (mut funcs, mut hashes) = (funcs.into_iter(), hashes.into_iter());
        for outline in summary.outlines {
            let (func, hash) = (funcs.next().map(Box::new), hashes.next());
            if self.library.claim(&outline) {
                round.functions.push(Pending { outline, guidance: None, func, hash, body });
            }
        }
        self.unread.extend(summary.homes);
        round.bodies.push((origin, first..round.functions.len()));
    }

    /// Optimizes the functions of `round`, and gives them in the order that they have there.
    pub fn optimize(&mut self, round: &mut Round) -> Vec<Arc<Compiled>> {
        let outlines: Vec<_> = round.functions.iter().map(|it| &it.outline).collect();
        let levels = schedule::levels(&outlines, &self.library);
        let at_once = rayon::current_num_threads() * GROUPS_PER_THREAD;
        let mut done = Vec::with_capacity(round.functions.len());
        for groups in levels {
            let mut plans = self.plan(round, groups);
            for plans in plans.chunks_mut(at_once) {
                let sources: Vec<_> = plans.iter_mut().map(|it| self.source(round, it)).collect();
                let attempts = self.attempt(plans, sources);
                for (plan, attempt) in plans.iter_mut().zip(attempts) {
                    let attempt = self.settle(round, plan, attempt);
                    self.commit(plan, attempt, &mut done);
                }
            }
        }
        self.clock.charge("optimize");
        done.sort_by_key(|&(position, _)| position);
        done.into_iter().map(|(_, function)| function).collect()
    }

    /// Has the itabs made that conversions in `round` may come to, and puts each function after those,
    /// and after the methods that it may test for.
    pub fn prepare_conversions(&mut self, round: &mut Round) {
        let outlines: Vec<_> = round.functions.iter().map(|it| &it.outline).collect();
        let itabs = conversions::prepare(&outlines, &mut self.lowerer, &mut self.library);
        for (user, used) in [itabs, usual::methods(&outlines, &self.library)].concat() {
            round.functions[user].outline.addresses.push(used);
        }
    }

    fn plan(&self, round: &Round, groups: Vec<Vec<usize>>) -> Vec<Plan> {
        let (records, options, shares) =
            (&self.records, self.options_hash, !self.config.in_runtime);
        let plan = |members: Vec<usize>| {
            let functions = || members.iter().map(|&member| &round.functions[member]);
            let is_generic = shares && functions().all(|it| it.outline.is_generic);
            let hashed = functions().map(|it| (it.hash.expect("it was hashed"), &it.guidance));
            let hashes = || Vec::from_iter(hashed);
            let key =
                (is_generic || records.is_some()).then(|| Fingerprint::of(&(hashes(), options)));
            let recorded = records.as_ref().zip(key).and_then(|(records, key)| records.find(key));
            Plan { members, key, is_generic, recorded }
        };
        groups.into_par_iter().with_min_len(32).map(plan).collect()
    }

    /// Finds the cheapest way to a group. A record is tried only once.
    fn source(&mut self, round: &mut Round, plan: &mut Plan) -> Source {
        if let Some((group, entry)) = plan.recorded.take()
            && group.may_agree_with(&self.library)
        {
            return Source::Recorded(group, entry);
        }
        let shared_key = plan.key.filter(|_| plan.is_generic);
        if let Some(group) = shared_key.and_then(|key| self.instances.find(key, &self.library)) {
            return Source::OtherPackage(group);
        }
        Source::Lowered(plan.members.iter().map(|&member| self.take_func(round, member)).collect())
    }

    fn take_func(&mut self, round: &mut Round, member: usize) -> Func {
        if round.functions[member].func.is_none() {
            self.clock.charge("optimize");
            let (origin, range) = round.bodies[round.functions[member].body].clone();
            // They come in the same order, with any that were left to an import's copy.
            let mut funcs = self.lowerer.lower_again(origin).into_iter();
            for pending in &mut round.functions[range] {
                pending.func = funcs.find(|func| func.sym == pending.outline.sym).map(Box::new);
            }
            self.clock.charge("lower");
        }
        let mut func = *round.functions[member].func.take().expect("its body has it");
        round.functions[member].guidance.iter().for_each(|it| it.annotate(&mut func));
        self.question.iter().for_each(|question| question.select(&mut func));
        func
    }

    fn attempt(&mut self, plans: &[Plan], sources: Vec<Source>) -> Vec<Attempt> {
        let (mut attempts, mut own, mut generic) = (Vec::new(), Vec::new(), Vec::new());
        for (plan, source) in plans.iter().zip(sources) {
            let (group, record) = match source {
                Source::Recorded(group, entry) => (Some(Arc::new(group)), Some(entry)),
                Source::OtherPackage(group) => (Some(group), None),
                Source::Lowered(funcs) => {
                    let list = if plan.is_generic { &mut generic } else { &mut own };
                    list.push((funcs, plan.key.is_some()));
                    (None, None)
                }
            };
            attempts.push(group.map(|group| Attempt { group, record, is_new: false }));
        }
        let mut own = self.optimize_groups(own, "optimize");
        let mut generic = self.optimize_groups(generic, "instances");
        let mut new = |plan: &Plan| {
            let group = if plan.is_generic { generic.next() } else { own.next() };
            let group = Arc::new(group.expect("it has been optimized"));
            plan.key.filter(|_| plan.is_generic).inspect(|&key| self.instances.add(key, &group));
            Attempt { group, record: None, is_new: true }
        };
        let attempts = attempts.into_iter().zip(plans);
        let mut attempts: Vec<_> =
            attempts.map(|(it, plan)| it.unwrap_or_else(|| new(plan))).collect();
        if self.records.is_some() {
            self.make_records(&mut attempts);
        }
        attempts
    }

    fn optimize_groups(
        &mut self,
        groups: Vec<(Vec<Func>, bool)>,
        phase: &'static str,
    ) -> std::vec::IntoIter<Group> {
        if groups.is_empty() {
            return Vec::new().into_iter();
        }
        let groups = Group::optimize(groups, &self.library, &self.input.options);
        self.clock.charge(phase);
        groups.into_iter()
    }

    /// A record has the code of every function, since a later compilation may want any.
    fn make_records(&mut self, attempts: &mut [Attempt]) {
        self.clock.charge("optimize");
        let options = &self.input.options;
        let unrecorded: Vec<_> = attempts.iter_mut().filter(|it| it.record.is_none()).collect();
        unrecorded.into_par_iter().for_each(|Attempt { group, record, .. }| {
            group.functions.par_iter().for_each(|function| function.generate(options));
            *record = Some(Entry::of(group));
        });
        self.clock.charge("codegen");
    }

    /// `attempt` if it holds now that all before it are known, or else another that does.
    fn settle(&mut self, round: &mut Round, plan: &mut Plan, attempt: Attempt) -> Attempt {
        if attempt.group.agrees_with(&self.library) {
            return attempt;
        }
        let source = self.source(round, plan);
        self.attempt(std::slice::from_ref(plan), vec![source]).remove(0)
    }

    /// Makes a group known to those after it. Adds each of its functions, with a position in the round.
    fn commit(&mut self, plan: &Plan, attempt: Attempt, done: &mut Vec<(usize, Arc<Compiled>)>) {
        self.keep(plan.key, attempt.record);
        let last = plan.members.iter().copied().max().unwrap_or_default();
        let positions = plan.members.iter().copied().chain(std::iter::repeat(last));
        for (function, position) in attempt.group.functions.iter().zip(positions) {
            self.library.add_func(function);
            if attempt.is_new {
                self.list_work("optimized", function.header.sym);
            }
            done.push((position, Arc::clone(function)));
        }
    }

    fn keep(&mut self, key: Option<Fingerprint>, entry: Option<Entry>) {
        if let (Some(records), Some(key), Some(entry)) = (&mut self.records, key, entry) {
            records.keep(key, entry);
        }
    }

    fn list_work(&mut self, work: &str, function: Sym) {
        if self.input.options.list_work {
            _ = writeln!(self.listing, "{work} {function}");
        }
    }
}
