//! The symbols that the linker itself supplies or fills in.

use gannet_target::link::{self, Area, BOUNDS};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::graph::Node;
use crate::input::{Import, Key, Strength, mark};
use crate::part::Section;
use crate::program::Program;
use crate::reach::Reach;
use crate::{Error, Result, report};

/// Where a symbol comes from that no object gives room to.
#[derive(Clone, Copy)]
pub enum Supplied<'a> {
    /// The start of an area, or its end if the number is 1.
    Bound(Area, usize),
    /// A shared library.
    Import(&'a Import),
}

/// What the linker writes in a variable.
#[derive(Clone, Copy)]
pub enum Filling<'a> {
    String(&'a [u8]),
    Module,
    LastModule,
    FipsInfo,
    RuntimeTasks,
    NoHeapProfile,
}

impl Filling<'_> {
    pub fn section(self) -> Section {
        match self {
            Self::String(_) | Self::RuntimeTasks => Section::Data,
            Self::Module => Section::Module,
            Self::FipsInfo => Section::FipsInfo,
            Self::LastModule | Self::NoHeapProfile => Section::Scalars,
        }
    }
}

/// The symbols that the linker has a hand in.
#[derive(Default)]
pub struct Bindings<'a> {
    pub supplied: FxHashMap<Node, Supplied<'a>>,
    /// By rising node.
    pub filled: Vec<(Node, Filling<'a>)>,
    /// The variables that are to be set, and that are not strings.
    mistyped: Vec<(Node, &'a str)>,
    /// What shared libraries may use, with its name for them.
    pub exports: Vec<(Node, &'a str)>,
    /// The shared libraries that are loaded in any case.
    pub libraries: Vec<&'a str>,
    /// The loader of shared libraries, if the executable needs one.
    pub interpreter: Option<&'a str>,
}

impl<'a> Bindings<'a> {
    pub fn new(program: Program<'a>) -> Result<Self> {
        let (symbols, mut bindings) = (program.symbols, Self::default());
        let ends = BOUNDS.iter().flat_map(|it| [0, 1].map(|end| (it.1[end], it.0, end)));
        for (name, area, end) in ends.chain([(link::END, Area::ScalarZeroed, 1)]) {
            bindings
                .supplied
                .extend(symbols.named(name).map(|it| (it, Supplied::Bound(area, end))));
        }
        bindings.link_dynamically(program)?;

        let mut filled = FxHashMap::default();
        for (name, text) in &program.options.strings {
            let claim = |&node: &Node| symbols.record(node).claim;
            match symbols.named(name).filter(|node| claim(node).is_defined()) {
                Some(node) if claim(&node).marks & mark::STRING != 0 => {
                    filled.insert(node, Filling::String(text));
                }
                other => bindings.mistyped.extend(other.map(|node| (node, name.as_str()))),
            }
        }
        let fixed = [
            (link::MODULE, Filling::Module),
            (link::LAST_MODULE, Filling::LastModule),
            (link::FIPS_INFO, Filling::FipsInfo),
            (link::RUNTIME_TASKS, Filling::RuntimeTasks),
            (link::NO_HEAP_PROFILE, Filling::NoHeapProfile),
        ];
        filled.extend(fixed.into_iter().filter_map(|(name, it)| Some((symbols.named(name)?, it))));
        bindings.filled = filled.into_iter().collect();
        bindings.filled.sort_by_key(|it| it.0);
        Ok(bindings)
    }

    fn link_dynamically(&mut self, program: Program<'a>) -> Result<()> {
        let (symbols, all) = (program.symbols, program.layers().map(|it| &it.directives));
        for import in all.iter().flat_map(|it| &it.imports) {
            let is_open = |&node: &Node| symbols.record(node).claim.strength() <= Strength::Blank;
            if let Some(node) = symbols.named(&import.local).filter(is_open) {
                self.supplied.entry(node).or_insert(Supplied::Import(import));
            }
        }
        for export in all.iter().flat_map(|it| &it.exports).filter(|it| it.is_dynamic) {
            let node = symbols.find(Key::named(export.local.as_bytes(), export.abi));
            self.exports.extend(node.map(|node| (node, export.remote.as_str())));
        }
        self.libraries = all.iter().flat_map(|it| &it.libraries).map(String::as_str).collect();

        let mut named = all.iter().flat_map(|it| &it.interpreters);
        let interpreter = named.next().map_or(program.machine.facts().interpreter, String::as_str);
        if let Some(other) = named.find(|&it| it != interpreter) {
            let message = format!("the program asks for two loaders, {interpreter} and {other}");
            return Err(Error::Invalid(message));
        }
        let is_dynamic = program.options.target.is_movable
            || all.iter().any(|it| !it.imports.is_empty() || !it.libraries.is_empty());
        self.interpreter = is_dynamic.then_some(interpreter);
        Ok(())
    }

    /// A variable that the program does not use may be of any type.
    pub fn check_types(&self, reach: &Reach) -> Result<()> {
        let used = self.mistyped.iter().filter(|it| reach.is_live(it.0));
        report(used.map(|it| format!("{}: cannot set with -X: it is not a string", it.1)).collect())
    }

    pub fn filling(&self, node: Node) -> Option<Filling<'a>> {
        let found = self.filled.binary_search_by_key(&node, |it| it.0);
        found.ok().map(|index| self.filled[index].1)
    }

    /// All of them that the base's part depends on, beside what is alive.
    pub fn of_base(&self, program: Program<'a>, reach: &Reach) -> impl Serialize {
        let filled = self.filled.iter().map(|it| it.0);
        let filled =
            filled.filter(|&node| node.0 < program.symbols.top.first && reach.is_live(node));
        (Vec::from_iter(filled), &program.symbols.top.grown)
    }
}
