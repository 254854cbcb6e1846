//! The view of a program's symbols that the steps of a link share.

use std::sync::atomic::Ordering::Relaxed;

use crate::graph::{Graph, Node, Record};
use crate::input::{Key, Packages, Symbol};
use crate::machine::Machine;
use crate::{Error, Options, Result, report};

/// The symbols of a layer that is being worked on, and of the one below. While the base is worked on it
/// is `top` here, and so nothing about it can come to depend on the other packages.
#[derive(Clone, Copy)]
pub struct Symbols<'a> {
    pub packages: &'a Packages<'a>,
    pub base: &'a Graph,
    pub top: &'a Graph,
}

impl<'a> Symbols<'a> {
    #[inline]
    pub fn graph(self, node: Node) -> &'a Graph {
        if node.0 >= self.top.first { self.top } else { self.base }
    }

    #[inline]
    pub fn record(self, node: Node) -> Record {
        self.graph(node).record(node)
    }

    #[inline]
    pub fn key(self, node: Node) -> Key {
        self.graph(node).key(node)
    }

    pub fn find(self, key: Key) -> Option<Node> {
        self.top.find(key).or_else(|| self.base.find(key))
    }

    /// The data, or the function for the stack-based convention, that has this name.
    pub fn named(self, name: &str) -> Option<Node> {
        self.find(Key::named(name.as_bytes(), 0))
    }

    /// The Go function that has this name.
    pub fn function(self, name: &str) -> Option<Node> {
        self.find(Key::named(name.as_bytes(), 1))
    }

    /// What `symbol` stands for in its own layer.
    #[inline]
    pub fn node(self, symbol: Symbol<'_>) -> Node {
        let known = symbol.unit.nodes[symbol.index as usize].load(Relaxed);
        known.checked_sub(1).map_or_else(|| self.look_up(symbol), Node)
    }

    fn look_up(self, symbol: Symbol<'_>) -> Node {
        let key = symbol.unit.object.key(symbol.index);
        let is_in_top = self.top.packages.contains(&symbol.unit.package);
        let node = if is_in_top { self.find(key) } else { self.base.find(key) };
        let node = node.expect("whatever a relocation refers to has a name");
        symbol.unit.nodes[symbol.index as usize].store(node.0 + 1, Relaxed);
        node
    }

    /// The definition of `node`, or a reference to it if there is none.
    #[inline]
    pub fn definition(self, node: Node) -> Result<Symbol<'a>> {
        let Record { package, index, claim } = self.record(node);
        Ok(self.packages.load(package)?.units[usize::from(claim.member)].symbol(index))
    }

    /// A definition of the data `symbol`: itself if it is one, since copies are alike.
    #[inline]
    pub fn resolve(self, symbol: Symbol<'a>) -> Result<Symbol<'a>> {
        if symbol.is_definition() { Ok(symbol) } else { self.definition(self.node(symbol)) }
    }
}

/// The symbols, and how to link them.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    pub symbols: Symbols<'a>,
    pub options: &'a Options,
    pub machine: &'static dyn Machine,
}

impl<'a> Program<'a> {
    pub fn new(
        packages: &'a Packages<'a>,
        base: &'a Graph,
        top: &'a Graph,
        options: &'a Options,
    ) -> Self {
        Self { symbols: Symbols { packages, base, top }, options, machine: packages.machine }
    }

    pub fn layers(self) -> [&'a Graph; 2] {
        [self.symbols.base, self.symbols.top]
    }

    /// Checks that this linker is the one for the program, and that its packages keep to their own names.
    pub fn check(self) -> Result<()> {
        let (packages, options) = (self.symbols.packages, self.options);
        let uses_cgo = (0..packages.count()).any(|it| packages.path(it) == "runtime/cgo");
        let foreign = self.layers().into_iter().find_map(|it| it.foreign.as_ref());
        if let Some(path) = foreign.filter(|_| uses_cgo && !options.is_internal) {
            return Err(Error::Unsupported(format!("the C of {path} needs the system's linker")));
        }
        let pulls = self.layers().into_iter().flat_map(|it| &it.pulls);
        let refused =
            pulls.filter(|it| options.checks_linknames && it.is_refused(options.target.release));
        let why = "which the standard library does not offer (-ldflags=-checklinkname=0 allows it)";
        report(
            refused
                .map(|it| format!("{}: invalid reference to {}, {why}", it.package, it.name))
                .collect(),
        )
    }
}
