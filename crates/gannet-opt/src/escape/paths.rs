//! Finds a shortest way by which each object or parameter escapes, for telling the user.
//!
//! It searches the edges that the analysis collected, breadth first, and remembers how it came.

use std::collections::VecDeque;
use std::ops::Range;

use gannet_base::Location;
use gannet_ssa::{Alloc, AllocKind, Func, Op, Terminator, Ty, Value};
use rustc_hash::FxHashMap;

use super::{
    Analysis, Escapes, Eviction, Flow, MAX_DEREFS, Sink, Site, Source, is_object, is_too_large,
};
use crate::inline::target;

type Steps = Vec<(Location, String)>;

/// How the search came to a source.
#[derive(Clone, Copy)]
enum Cause {
    Sink(Sink, Site),
    /// It is an object that must be on the heap whatever points to it.
    Unfit,
    /// It reaches this other source, perhaps through an instruction that is worth a mention.
    Reaches(Source, Option<Value>),
}

/// The ways to any sink, and those to the heap alone.
pub struct Paths([FxHashMap<Source, Cause>; 2], Vec<(Value, Eviction)>);

impl Analysis {
    /// The ways in `func`, which has just been analyzed.
    pub fn paths(&self, func: &Func, escapes: &Escapes) -> Paths {
        let escaping =
            |object: &&Value| func.ops[**object].alloc().is_some_and(|id| escapes.objects[id]);
        let seeds = |is_wanted: fn(Sink) -> bool| {
            let seeds = self.seeds.iter().filter(move |seed| is_wanted(seed.0));
            seeds.map(|&(sink, source, site)| (source, Cause::Sink(sink, site)))
        };
        let mut to_any = FxHashMap::default();
        self.search(
            func,
            &mut to_any,
            seeds(|sink| !matches!(sink, Sink::Integer | Sink::Written)),
        );
        let (mut large, others): (Vec<Value>, _) =
            self.objects.iter().filter(escaping).partition(|&&object| is_too_large(func, object));
        large.extend(escapes.evicted.iter().map(|it| it.0));
        for &object in large.iter().chain(&others) {
            self.search(func, &mut to_any, [((object, 0), Cause::Unfit)]);
        }
        let mut to_heap = FxHashMap::default();
        self.search(func, &mut to_heap, seeds(|sink| sink == Sink::Heap));
        let objects = large.into_iter().chain(others);
        self.search(func, &mut to_heap, objects.map(|object| ((object, 0), Cause::Unfit)));
        Paths([to_any, to_heap], escapes.evicted.clone())
    }

    fn search(
        &self,
        func: &Func,
        causes: &mut FxHashMap<Source, Cause>,
        seeds: impl IntoIterator<Item = (Source, Cause)>,
    ) {
        let mut pending = VecDeque::from_iter(seeds);
        while let Some(((value, derefs), cause)) = pending.pop_front() {
            let source = (value, derefs.min(MAX_DEREFS));
            if func.types[value] == Ty::Ptr && !causes.contains_key(&source) {
                causes.insert(source, cause);
                self.for_each_source(func, source, |earlier, site| {
                    pending.push_back((earlier, Cause::Reaches(source, site)));
                });
            }
        }
    }
}

impl Paths {
    /// Why `object` escapes, and its way.
    pub fn of_object(&self, func: &Func, object: Value) -> (String, Steps) {
        let (mut steps, (end, cause)) = follow(func, &self.0[0], (object, 0));
        let subject = if steps.is_empty() { "it" } else { "what holds it" };
        let reason = match cause {
            Some(Cause::Sink(sink, site)) => {
                let (location, text) = last_step(func, sink, site);
                let reason = format!("it {text}");
                steps.push((
                    location,
                    if steps.is_empty() { "here".to_owned() } else { format!("{subject} {text}") },
                ));
                if steps.len() == 1 {
                    reason
                } else {
                    "something that points to it does".to_owned()
                }
            }
            _ if is_too_large(func, end.0) => format!("{subject} is too large for the stack"),
            _ => match self.1.iter().find(|it| it.0 == end.0).map(|it| it.1) {
                Some(Eviction::Hidden) => {
                    format!("the address of {subject} is turned into an integer")
                }
                Some(Eviction::NoRoom) => format!("{subject} would make the frame too large"),
                None => {
                    format!("{subject} is made in a loop, and is still in use on the next turn")
                }
            },
        };
        (reason, steps)
    }

    /// Where the parameter with these parts goes, whether that is the heap, and its way there.
    pub fn of_parameter(
        &self,
        func: &Func,
        flows: &[Flow],
        parts: Range<usize>,
    ) -> (&'static str, bool, Steps) {
        let own = flows.iter().filter(|flow| parts.contains(&(flow.input as usize)));
        let Some(&Flow { input, sink, derefs }) = own.min_by_key(|flow| (flow.sink, flow.derefs))
        else {
            return ("does not escape", false, Steps::new());
        };
        let text = match (sink, derefs) {
            (Sink::Heap, 0) => "escapes to the heap",
            (Sink::Heap, _) => "does not escape, but pointers found through it do",
            (Sink::Result(_), 0) => "does not escape here, but may be returned",
            (Sink::Input(_), 0) => "does not escape here, but is stored through another parameter",
            _ => "does not escape",
        };
        let param = func.values(Func::ENTRY).find(|&value| func.ops[value] == Op::Param(input));
        let mut sources = param.into_iter().flat_map(|it| (0..=derefs).map(move |n| (it, n)));
        let start = sources.find(|source| sink == Sink::Heap && self.0[1].contains_key(source));
        let steps = start.map(|start| {
            let (mut steps, (_, cause)) = follow(func, &self.0[1], start);
            if let Some(Cause::Sink(sink, site)) = cause {
                let (location, text) = last_step(func, sink, site);
                steps.push((location, format!("it {text}")));
            }
            steps
        });
        (text, sink == Sink::Heap, steps.unwrap_or_default())
    }
}

/// The steps from `source` on, and the last source with its cause.
fn follow(
    func: &Func,
    causes: &FxHashMap<Source, Cause>,
    mut source: Source,
) -> (Steps, (Source, Option<Cause>)) {
    let mut steps = Steps::new();
    while let Some(&Cause::Reaches(next, site)) = causes.get(&source) {
        if let Some(site) = site {
            let holder = func.ops[next.0].alloc().map(|id| describe(func.allocs[id]));
            let text = match (func.ops[site], holder) {
                (Op::Closure(..), _) => "it is captured by a closure".to_owned(),
                (Op::Box(..), _) => "it is put in an interface".to_owned(),
                (_, Some(holder)) => format!("it is stored in {holder}"),
                _ if is_object(func, next.0) => "it is stored in a parameter".to_owned(),
                _ => format!("it is passed to {}, which returns it", callee(func, site)),
            };
            steps.push((func.own_location(func.positions[site]).0, text));
        }
        source = next;
    }
    (steps, (source, causes.get(&source).copied()))
}

fn last_step(func: &Func, sink: Sink, site: Site) -> (Location, String) {
    let value = match site {
        Site::Instruction(value) => value,
        Site::Return(block) => {
            debug_assert!(matches!(func.blocks[block].terminator, Terminator::Return(_)));
            return (func.own_location(func.blocks[block].pos).0, "is returned".to_owned());
        }
    };
    let text = match func.ops[value] {
        op if op.is_call() && target(func, value).is_none() => {
            "is passed to a call whose target is not known".to_owned()
        }
        op if op.is_call() => format!("is passed to {}, which may keep it", callee(func, value)),
        Op::Closure(..) => "is captured by a closure that may keep it".to_owned(),
        Op::Atomic(..) => "is stored by an atomic operation".to_owned(),
        Op::Intrinsic(..) => "is made to escape".to_owned(),
        _ if sink != Sink::Heap => "is stored through a parameter".to_owned(),
        Op::Store { addr, .. } | Op::Move { dst: addr, .. } => {
            match func.ops[crate::memory::root_of(func, addr)] {
                Op::SymAddr(variable, _) => format!("is stored in the variable {variable}"),
                _ => "is stored through a pointer that may lead to the heap".to_owned(),
            }
        }
        _ => "reaches the heap".to_owned(),
    };
    (func.own_location(func.positions[value]).0, text)
}

fn callee(func: &Func, call: Value) -> String {
    target(func, call).map_or("a call".to_owned(), |known| known.0.to_string())
}

/// What messages call an object.
pub fn describe(alloc: Alloc) -> String {
    match (alloc.kind, alloc.name.as_str()) {
        (AllocKind::Boxed(..), _) => "the value in an interface".to_owned(),
        (_, "... arguments") => "the slice of variadic arguments".to_owned(),
        (_, "&literal" | "literal") => "the composite literal".to_owned(),
        (_, "new") => "the object of new".to_owned(),
        (_, "make" | "short slice") => "the array of make".to_owned(),
        (AllocKind::Variable, name) => format!("variable {name}"),
        (_, name) => format!("the {name}"),
    }
}
