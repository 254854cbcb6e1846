//! The linker: Go objects to an ELF executable, at the cost of what has changed.
//!
//! A program's packages are in two *layers*. The *base* has those that are seldom edited, and the *top* the
//! rest. Each layer has a [graph](graph) of its symbols, and becomes a [part](part) of the executable. The
//! top's bytes follow the base's in every section and table, and sections start at coarsely rounded
//! addresses, so an edit moves nothing in the base. The base's graph and part are kept under hashes of
//! all that they depend on. A clean link makes the very same ones, so history never shows in the output.

mod bindings;
mod descriptor;
mod dwarf;
mod graph;
mod input;
mod join;
mod machine;
mod memo;
mod options;
mod part;
mod program;
mod reach;
mod stored;

pub use bytes::Bytes;
use rayon::ThreadPool;

use self::bindings::Bindings;
use self::graph::Graph;
use self::input::{Archive, Packages};
pub use self::join::Executable;
use self::memo::Memo;
pub use self::options::Options;
use self::part::{Contents, Part, Placement};
use self::program::Program;
use self::reach::Reach;
use self::stored::Stored;

/// A hash that stands for some bytes.
pub type Id = [u8; 32];

/// Why there is no executable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The program is wrong. Each line says one thing about it.
    Invalid(String),
    /// It takes another linker, for this reason.
    Unsupported(String),
    /// The [`Store`] could not give an archive.
    Lost,
}

/// The result of a step of linking.
pub type Result<T> = std::result::Result<T, Error>;

/// One archive of a program.
#[derive(Clone, Copy, Debug)]
pub struct Package<'a> {
    /// The path that names its symbols.
    pub path: &'a str,
    /// The hash of its bytes.
    pub archive: Id,
    /// It is the C compiler's library of support routines, and not a Go package.
    pub is_support: bool,
}

/// Where archives come from, and where results are kept between commands.
pub trait Store: Sync {
    /// The bytes that have this hash.
    fn archive(&self, id: Id) -> Option<Bytes>;
    /// The pieces that were [kept](Self::keep) under `key`, joined and aligned to 16 bytes.
    fn kept(&self, key: Id) -> Option<Bytes>;
    /// Stores a result, if it can.
    fn keep(&self, key: Id, pieces: &[Bytes]);
}

/// One program to link.
pub struct Request<'a> {
    /// The packages that are seldom edited. They import none of the others.
    pub base: &'a [Package<'a>],
    /// The others.
    pub top: &'a [Package<'a>],
    /// What the flags say.
    pub options: &'a Options,
    /// Where the archives are.
    pub store: &'a dyn Store,
    /// The threads to work on. The caller must not be one of them.
    pub pool: &'a ThreadPool,
}

/// Links programs, which share whatever they have in common.
pub struct Linker {
    archives: Memo<Archive>,
    graphs: Memo<Graph>,
    parts: Memo<Part>,
}

impl Default for Linker {
    fn default() -> Self {
        Self { archives: Memo::new(usize::MAX), graphs: Memo::new(4), parts: Memo::new(2) }
    }
}

impl Linker {
    /// Links one program. Several threads may call this at once.
    pub fn link(&self, request: &Request<'_>) -> Result<Executable> {
        let Request { options, store, pool, .. } = *request;
        let packages = Packages::new(request, &self.archives);
        let (nothing, split) = (Graph::default(), request.base.len() as u32);

        let archives = request.base.iter().map(|it| (it.path, it.archive));
        let graph_key = hash(&("graph", options.target.architecture, Vec::from_iter(archives)));
        let base = self.graphs.get(graph_key, || {
            reuse(store, graph_key, || {
                let mut base = pool.install(|| Graph::new(&packages, 0..split, &nothing))?;
                base.settled = reach::settle(Program::new(&packages, &nothing, &base, options))?;
                Ok(base)
            })
        })?;
        let top = pool.install(|| Graph::new(&packages, split..packages.count(), &base))?;
        let program = Program::new(&packages, &base, &top, options);
        program.check()?;

        let bindings = Bindings::new(program)?;
        let reach = Reach::new(program, &bindings)?;
        let contents = Contents::new(program, &reach, &bindings)?;
        let rooms = contents.rooms(&bindings);

        let settings = (options.shape(), rooms, bindings.of_base(program, &reach));
        let part_key = hash(&("part", graph_key, settings, reach.base_hash(program)));
        let first = self.parts.get(part_key, || {
            reuse(store, part_key, || {
                let program = Program::new(&packages, &nothing, &base, options);
                let contents = Contents::new(program, &reach, &bindings)?.grown(&top.grown);
                pool.install(|| Part::new(program, &reach, contents, Placement::First(&rooms)))
            })
        })?;
        let second =
            pool.install(|| Part::new(program, &reach, contents, Placement::After(&first)))?;
        pool.install(|| join::join(program, &reach, &bindings, [&first, &second]))
    }
}

fn hash(value: &impl serde::Serialize) -> Id {
    blake3::hash(&postcard::to_stdvec(value).expect("plain data can be encoded")).into()
}

/// What is kept under `key`, or else what `make` gives, which is then kept.
fn reuse<T: Stored>(store: &dyn Store, key: Id, make: impl FnOnce() -> Result<T>) -> Result<T> {
    if let Some(kept) = store.kept(key).and_then(T::from_bytes) {
        return Ok(kept);
    }
    let mut made = make()?;
    store.keep(key, &made.pieces());
    Ok(made)
}

/// A name from an object, for a message.
fn text(name: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(name)
}

/// Fails with these messages, if there are any.
fn report(mut messages: Vec<String>) -> Result<()> {
    const SHOWN: usize = 20;
    if messages.len() > SHOWN {
        let rest = messages.split_off(SHOWN).len();
        messages.push(format!("and {rest} more"));
    }
    if messages.is_empty() { Ok(()) } else { Err(Error::Invalid(messages.join("\n"))) }
}
