//! Optimizes a *group*, which is one cycle of calls, and generates its code.
//!
//! That is a pure function of the lowered functions, the options, and the answers that the optimizer
//! gets about the rest of the program. So whoever would give the same answers can take an earlier
//! result: the package's next compilation, from its [records](crate::records), or another package of
//! the build that has the same [`Instances`].

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gannet_base::{Data, Diagnostic, Fingerprint, Location, Name, Sym, while_doing};
use gannet_codegen::FrameTooLarge;
use gannet_object::Function;
use gannet_opt::{Facts, Optimized, Program, Report, Template};
use gannet_ssa::{Attrs, Func, Signature};
use gannet_target::SymName;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::Options;
use crate::generate::backend;
use crate::lazy::Lazy;
use crate::library::{Entries, Library, Mentions, Query};

/// The groups of generic code that the packages of one build have compiled so far.
#[derive(Default)]
pub struct Instances {
    /// By the hash of the lowered functions and the options.
    groups: Mutex<FxHashMap<Fingerprint, Vec<Arc<Group>>>>,
    /// What those packages have read of the code of their imports.
    pub(crate) entries: Entries,
}

impl Instances {
    pub(crate) fn find(&self, key: Fingerprint, library: &Library) -> Option<Arc<Group>> {
        let earlier = lock(&self.groups).get(&key)?.clone();
        earlier.into_iter().find(|group| group.agrees_with(library))
    }

    pub(crate) fn add(&self, key: Fingerprint, group: &Arc<Group>) {
        lock(&self.groups).entry(key).or_default().push(Arc::clone(group));
    }
}

/// The functions of a group after optimization, followed by any that were made from them.
#[derive(Serialize, Deserialize)]
pub(crate) struct Group {
    /// The optimizer's queries and their answers. Unless it is reusable, only those that had none.
    asked: Vec<(Query, Option<Fingerprint>)>,
    pub functions: Vec<Arc<Compiled>>,
}

impl Group {
    /// Optimizes the functions of each group. Only one that is flagged as reusable can serve any other
    /// compilation.
    pub fn optimize(
        groups: Vec<(Vec<Func>, bool)>,
        library: &Library,
        options: &Options,
    ) -> Vec<Self> {
        let record = |(funcs, notes_answers)| {
            (funcs, Recorder { library, notes_answers, asked: Mutex::default() })
        };
        let (funcs, recorders): (Vec<_>, Vec<_>) = groups.into_iter().map(record).unzip();
        let batches = funcs.into_iter().zip(recorders.iter().map(|it| it as &dyn Program));
        let optimized = gannet_opt::optimize_all(batches.collect(), &options.for_optimizer());
        let finish = |(optimized, recorder): (Vec<Optimized>, Recorder)| {
            let asked = lock(&recorder.asked).drain().map(|it| (it, library.answer(it))).collect();
            let new = |it| Arc::new(Compiled::new(it, recorder.notes_answers));
            Self { asked, functions: optimized.into_iter().map(new).collect() }
        };
        optimized.into_par_iter().zip(recorders).with_min_len(16).map(finish).collect()
    }

    /// Whether `library` gives the answers that it was optimized with.
    pub fn agrees_with(&self, library: &Library) -> bool {
        self.asked.iter().all(|&(query, answer)| library.answer(query) == answer)
    }

    /// Whether it may, once `library` knows of more functions.
    pub fn may_agree_with(&self, library: &Library) -> bool {
        let mut asked = self.asked.iter();
        asked.all(|&(query, answer)| library.answer(query).is_none_or(|it| Some(it) == answer))
    }
}

/// Notes what the optimizer asks about.
struct Recorder<'a> {
    library: &'a Library<'a>,
    notes_answers: bool,
    asked: Mutex<FxHashSet<Query>>,
}

impl Recorder<'_> {
    fn note<T>(&self, query: Query, answer: Option<T>) -> Option<T> {
        if self.notes_answers || answer.is_none() {
            lock(&self.asked).insert(query);
        }
        answer
    }
}

impl Program for Recorder<'_> {
    fn facts(&self, func: Sym) -> Option<Arc<Facts>> {
        self.note(Query::Facts(func), self.library.facts(func))
    }

    fn template(&self, func: Sym) -> Option<Arc<Template>> {
        self.note(Query::Template(func), self.library.template(func))
    }

    fn address_in(&self, table: Sym, offset: i64) -> Option<Sym> {
        let words = self.note(Query::Table(table), self.library.words(table))?;
        Some(words[words.binary_search_by_key(&offset, |word| word.0.into()).ok()?].1)
    }

    fn itab(&self, word: Sym, interface: Sym) -> Option<Sym> {
        self.note(Query::Itab(word, interface), self.library.itab(word, interface))
    }
}

/// One function after optimization.
#[derive(Serialize, Deserialize)]
pub(crate) struct Compiled {
    pub header: Header,
    pub facts: Arc<Lazy<Facts>>,
    pub template: Option<Arc<Lazy<Template>>>,
    /// Its [variant](Library::variants), if it has one.
    pub variant: Option<u64>,
    /// If its group is reusable: what it takes to export its facts without decoding them.
    pub mentions: Option<Arc<Mentions>>,
    pub data: Vec<Data>,
    pub errors: Vec<(Location, String)>,
    pub listing: String,
    #[serde(skip)]
    pub report: Option<Report>,
    code: Mutex<Code>,
}

/// A function without its body.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Header {
    pub sym: Sym,
    pub start: Location,
    pub attrs: Attrs,
    signature: Signature,
    profile_name: Option<Name>,
    has_captures: bool,
}

impl Header {
    /// Whether it needs machine code only if this package's own comes to refer to it.
    pub fn is_optional(&self) -> bool {
        (self.attrs.shared && !self.attrs.abi_wrapper) || self.has_captures
    }

    /// A function like it that has no instructions.
    pub fn empty_func(&self) -> Func {
        let mut func = Func::new(self.sym, self.signature, self.start.file, self.start.line);
        (func.attrs, func.profile_name) = (self.attrs, self.profile_name);
        func
    }
}

/// A function gets machine code when that is first needed, and before it is stored.
#[derive(Serialize, Deserialize)]
enum Code {
    Generated(Box<Function>),
    /// Its frame would take this many bytes.
    TooLarge(u64),
    #[serde(skip)]
    Optimized(Box<Func>),
    #[serde(skip)]
    Taken,
}

impl Compiled {
    fn new(optimized: Optimized, is_reusable: bool) -> Self {
        let Optimized { func, facts, template, data, errors, listing, report } = optimized;
        let Func { sym, attrs, signature, profile_name, .. } = func;
        let (start, has_captures) = (func.location(func.pos), !func.captures.is_empty());
        let header = Header { sym, start, attrs, signature, profile_name, has_captures };
        let summary = facts.escapes().filter(|_| attrs.shared && sym.is_instance());
        let variant = summary.map(|summary| Fingerprint::of(&(sym, summary)).short());
        let mentions = is_reusable.then(|| Arc::new(Mentions::of(&facts)));
        let (facts, template) = (Lazy::new(facts), template.map(Lazy::new));
        let code = Mutex::new(Code::Optimized(Box::new(func)));
        Self { header, facts, template, variant, mentions, data, errors, listing, report, code }
    }

    /// Generates its machine code, unless that has been done.
    pub fn generate(&self, options: &Options) {
        let (target, verify) = (options.target, options.switches.verify);
        let mut code = lock(&self.code);
        *code =
            match std::mem::replace(&mut *code, Code::Taken) {
                Code::Optimized(func) => while_doing("generating", self.header.sym, || {
                    match (backend(target).compile)(
                        *func,
                        &gannet_codegen::Options { target, verify },
                    ) {
                        Ok(function) => Code::Generated(Box::new(function)),
                        Err(FrameTooLarge(size)) => Code::TooLarge(size),
                    }
                }),
                done => done,
            };
    }

    /// Its machine code, which is copied only if other packages may want it too.
    pub fn into_code(self: Arc<Self>, options: &Options) -> Result<Box<Function>, Box<Diagnostic>> {
        self.generate(options);
        let mut code = lock(&self.code);
        match &*code {
            Code::Generated(function) if Arc::strong_count(&self) > 1 => Ok(function.clone()),
            &Code::TooLarge(size) => {
                let (Header { sym, start, .. }, size) = (self.header, size >> 20);
                let message = format!("{sym} needs {size} MiB of stack, and the limit is 1024");
                Err(Box::new(Diagnostic::at(start, message)))
            }
            _ => match std::mem::replace(&mut *code, Code::Taken) {
                Code::Generated(function) => Ok(function),
                _ => unreachable!("the code of {} was lost to a panic", self.header.sym),
            },
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
