//! Optimizes a generic instance, and generates its code, once for all the packages of a build.
//!
//! Each user lowers the instance, which tells it what data the code needs. Instances that reach none
//! of the user's own functions are then optimized apart from them, one cycle of calls at a time. That
//! is a pure function of the lowered code, the options and the answers that the optimizer gets about
//! the rest of the program. So a user that would give the same answers takes the earlier result, and
//! its object is the same whoever came first.
//!
//! An instance that calls a func value of its caller's stays with that caller, to be specialized.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gannet_base::{Data, Location, Sym};
use gannet_object::Function;
use gannet_opt::{Facts, Optimized, Program, Report};
use gannet_ssa::{AllocKind, Func, Op};
use gannet_target::SymName;
use rustc_hash::FxHashMap;

use crate::Options;
use crate::library::{Identity, Library, for_each_symbol};

/// The instances that the packages of one build have compiled so far.
#[derive(Default)]
pub struct Instances {
    /// By the hash of the lowered code and the options.
    groups: Mutex<FxHashMap<blake3::Hash, Vec<Arc<Group>>>>,
}

/// Optimized functions that call each other.
pub(crate) struct Group {
    asked: Vec<(Sym, Option<Identity>)>,
    pub members: Vec<Member>,
}

/// One function after optimization.
#[derive(Clone)]
pub(crate) struct Member {
    /// The function without its body.
    pub outline: Func,
    pub facts: Arc<Facts>,
    pub data: Vec<Data>,
    pub errors: Vec<(Location, String)>,
    pub listing: String,
    pub report: Option<Report>,
    pub code: Arc<Mutex<Code>>,
    /// What tells its facts from all others, if other packages can have the same.
    pub identity: Option<Identity>,
}

/// A function, which gets machine code when the first package needs that.
pub(crate) enum Code {
    Optimized(Box<Func>),
    Compiled(Box<Function>),
    /// Its frame would take this many bytes.
    TooLarge(u64),
}

impl From<Optimized> for Member {
    fn from(Optimized { func, facts, data, errors, listing, report }: Optimized) -> Self {
        let start = func.location(func.pos);
        let mut outline = Func::new(func.sym, func.signature, start.file, start.line);
        (outline.attrs, outline.captures) = (func.attrs, func.captures.clone());
        outline.profile_name = func.profile_name;
        let code = Arc::new(Mutex::new(Code::Optimized(Box::new(func))));
        Self { outline, facts, data, errors, listing, report, code, identity: None }
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Instances {
    /// Optimizes one group from [`separate`], unless that has been done. Tells whether it was new.
    pub(crate) fn optimize(
        &self,
        funcs: Vec<Func>,
        library: &Library<'_>,
        options: &Options,
    ) -> (Arc<Group>, bool) {
        let key = hash(&(&funcs, options));
        let earlier = lock(&self.groups).get(&key).cloned().unwrap_or_default();
        let agrees = |group: &Arc<Group>| {
            group.asked.iter().all(|&(sym, answer)| library.identity(sym) == answer)
        };
        if let Some(group) = earlier.into_iter().find(agrees) {
            return (group, false);
        }
        let recorder = Recorder { library, asked: Mutex::default() };
        let optimized = gannet_opt::optimize(funcs, &recorder, &options.for_optimizer());
        let asked: Vec<_> = lock(&recorder.asked).drain().collect();
        let members = optimized.into_iter().map(|optimized| {
            let identity = Some(Identity::of(&optimized.facts));
            Member { identity, ..optimized.into() }
        });
        let is_common = asked.iter().all(|(_, answer)| *answer != Some(Identity::Private));
        let group = Arc::new(Group { asked, members: members.collect() });
        if is_common {
            lock(&self.groups).entry(key).or_default().push(Arc::clone(&group));
        }
        (group, true)
    }
}

pub(crate) fn hash(value: &impl serde::Serialize) -> blake3::Hash {
    blake3::hash(&postcard::to_stdvec(value).expect("every part can be encoded"))
}

/// Notes what the optimizer asks about.
struct Recorder<'a> {
    library: &'a Library<'a>,
    asked: Mutex<FxHashMap<Sym, Option<Identity>>>,
}

impl Recorder<'_> {
    fn note(&self, sym: Sym) -> &Library<'_> {
        lock(&self.asked).entry(sym).or_insert_with(|| self.library.identity(sym));
        self.library
    }
}

impl Program for Recorder<'_> {
    fn facts(&self, func: Sym) -> Option<Arc<Facts>> {
        self.note(func).facts(func)
    }

    fn address_in(&self, table: Sym, offset: i64) -> Option<Sym> {
        self.note(table).address_in(table, offset)
    }
}

/// Takes out of `funcs` the instances that other packages may have too. Gives them as waves of
/// groups, each of which refers only to itself and to earlier waves.
pub(crate) fn separate(funcs: &mut Vec<Func>, library: &Library<'_>) -> Vec<Vec<Vec<Func>>> {
    if !funcs.iter().any(is_candidate) {
        return Vec::new();
    }
    let edges = references(funcs, library);
    let mut levels: Vec<Option<usize>> = vec![None; funcs.len()];
    let mut taken: Vec<_> = funcs.drain(..).map(Some).collect();
    let mut waves: Vec<Vec<Vec<Func>>> = Vec::new();
    let graph = gannet_base::Graph::of_successors(edges.iter().cloned());
    for mut group in graph.components().iter().map(Vec::from) {
        group.sort_unstable();
        let targets = group.iter().flat_map(|&member| &edges[member]);
        let mut outside = targets.filter(|target| group.binary_search(target).is_err());
        let level = outside.try_fold(0, |level, &target| Some(level.max(levels[target]? + 1)));
        let is_common = group.iter().flat_map(|&member| &taken[member]).all(is_candidate);
        let Some(level) = level.filter(|_| is_common) else { continue };
        group.iter().for_each(|&member| levels[member] = Some(level));
        let mut members: Vec<_> = group.iter().filter_map(|&member| taken[member].take()).collect();
        members.sort_by_key(|func| func.sym.name().as_str());
        waves.resize_with(waves.len().max(level + 1), Vec::new);
        waves[level].push(members);
    }
    funcs.extend(taken.into_iter().flatten());
    waves
}

/// Whether `func` comes from generic code, and may be optimized without its callers.
fn is_candidate(func: &Func) -> bool {
    let calls_given_value = |op: &Op| match *op {
        Op::CallClosure(_, list) => match func.ops[func.resolve(func.list(list)[0])] {
            Op::Param(_) => func.captures.is_empty(),
            Op::Capture(_) => true,
            _ => false,
        },
        _ => false,
    };
    is_generic(func) && !func.attrs.in_runtime && !func.ops.as_slice().iter().any(calls_given_value)
}

/// Whether `func` is an instance, or a closure or wrapper that goes with one.
pub(crate) fn is_generic(func: &Func) -> bool {
    func.attrs.shared && func.sym.is_instance()
}

/// For each function, those that it names, itself or through an itab. A closure also counts as
/// naming the functions that make it, since its body is kept only for theirs.
fn references(funcs: &[Func], library: &Library<'_>) -> Vec<Vec<usize>> {
    let index: FxHashMap<Sym, usize> = funcs.iter().map(|func| func.sym).zip(0..).collect();
    let mut edges = vec![Vec::new(); funcs.len()];
    for (from, func) in funcs.iter().enumerate() {
        if func.attrs.shared {
            for_each_symbol(func, |sym| {
                let named = library.addresses_in(sym).chain([sym]);
                edges[from].extend(named.filter_map(|sym| index.get(&sym)));
            });
        }
        for alloc in func.allocs.as_slice() {
            if let AllocKind::Closure(code) = alloc.kind
                && let Some(&made) = index.get(&code)
            {
                edges[made].push(from);
            }
        }
    }
    edges
}
