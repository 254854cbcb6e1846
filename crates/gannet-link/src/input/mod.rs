//! A program's archives, each read when a symbol in it is first wanted.

mod archive;
mod directives;
mod host;
mod index;

use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock};

use gannet_object::format::aux;
use gannet_object::reader::{Entry, Relocation};

pub use self::archive::{Archive, Object};
pub use self::directives::{Directives, Import};
pub use self::index::{Claim, Key, Mention, Strength, mark};
use crate::machine::{self, Machine};
use crate::memo::Memo;
use crate::{Error, Package, Request, Result, Store};

/// The kind of a symbol that only gives a name to the place that its one relocation refers to.
pub const ALIAS: u8 = 200;

/// The packages of one link, the base's first.
pub struct Packages<'a> {
    list: Vec<(Package<'a>, OnceLock<Result<Loaded>>)>,
    store: &'a dyn Store,
    shared: &'a Memo<Archive>,
    pub machine: &'static dyn Machine,
}

/// An archive as one link sees it.
pub struct Loaded {
    pub archive: Arc<Archive>,
    pub units: Vec<Unit>,
}

/// An object as one link sees it.
pub struct Unit {
    pub object: Arc<Object>,
    pub package: u32,
    pub member: u16,
    /// One more than the node of each symbol, once that has been looked up.
    pub nodes: Box<[AtomicU32]>,
}

impl<'a> Packages<'a> {
    pub fn new(request: &Request<'a>, shared: &'a Memo<Archive>) -> Self {
        let list = request.base.iter().chain(request.top).map(|&it| (it, OnceLock::new()));
        let machine = machine::of(request.options.target.architecture);
        Self { list: list.collect(), store: request.store, shared, machine }
    }

    pub fn count(&self) -> u32 {
        self.list.len() as u32
    }

    pub fn path(&self, package: u32) -> &'a str {
        self.list[package as usize].0.path
    }

    #[inline]
    pub fn load(&self, package: u32) -> Result<&Loaded> {
        let (source, loaded) = &self.list[package as usize];
        let read = || {
            let bytes = self.store.archive(source.archive).ok_or(Error::Lost)?;
            Archive::read(source, &bytes, self.machine)
        };
        let load = || {
            let archive = self.shared.get(source.archive, read)?;
            let unit = |(object, member): (&Arc<Object>, u16)| {
                let nodes = (0..object.file.references().end).map(|_| AtomicU32::new(0)).collect();
                Unit { object: object.clone(), package, member, nodes }
            };
            Ok(Loaded { units: archive.objects.iter().zip(0..).map(unit).collect(), archive })
        };
        loaded.get_or_init(load).as_ref().map_err(Error::clone)
    }
}

impl Unit {
    #[inline]
    pub fn symbol(&self, index: u32) -> Symbol<'_> {
        Symbol { unit: self, index }
    }
}

/// A definition or a reference in one object.
#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub unit: &'a Unit,
    pub index: u32,
}

impl<'a> Symbol<'a> {
    #[inline]
    pub fn entry(self) -> Entry<'a> {
        self.unit.object.file.entry(self.index)
    }

    pub fn name(self) -> std::borrow::Cow<'a, str> {
        crate::text(self.entry().name)
    }

    #[inline]
    pub fn is_definition(self) -> bool {
        self.unit.object.file.definitions().contains(&self.index)
    }

    #[inline]
    pub fn data(self) -> &'a [u8] {
        self.unit.object.file.data(self.index)
    }

    /// Each relocation, with its target.
    #[inline]
    pub fn relocations(self) -> impl ExactSizeIterator<Item = (Relocation, Option<Symbol<'a>>)> {
        let all = self.unit.object.file.relocations(self.index);
        all.map(move |it| (it, it.target.map(|index| self.unit.symbol(index))))
    }

    /// What the bytes at `offset` refer to.
    pub fn target_at(self, offset: u32) -> Option<Symbol<'a>> {
        Some(self.unit.symbol(self.unit.object.file.target_at(self.index, offset)?))
    }

    /// What is attached to it, each with its role.
    #[inline]
    pub fn attachments(self) -> impl Iterator<Item = (u8, Option<Symbol<'a>>)> {
        let all = self.unit.object.file.attachments(self.index);
        all.map(move |(role, index)| (role, index.map(|index| self.unit.symbol(index))))
    }

    /// The first thing that is attached to it in this role.
    #[inline]
    pub fn attached(self, role: u8) -> Option<Symbol<'a>> {
        self.attachments().find(|it| it.0 == role)?.1
    }

    /// For a function, each run of instructions by its first offset, with the depth of its stack.
    pub fn stack_depths(self, quantum: u32) -> impl Iterator<Item = (u32, i32)> {
        let table = self.attached(aux::PC_STACK_DEPTH).map_or(&[][..], Symbol::data);
        gannet_object::table_runs(table).map(move |(start, depth)| (start * quantum, depth))
    }
}
