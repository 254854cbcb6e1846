//! Finds the symbols that a program can reach.

mod flood;
mod tasks;

use fixedbitset::FixedBitSet;
use gannet_target::link;
use rustc_hash::FxHashMap;

use self::flood::Flood;
pub use self::flood::Settled;
use self::tasks::order_tasks;
use crate::bindings::Bindings;
use crate::graph::{Edge, Node};
use crate::input::Strength;
use crate::program::{Program, Symbols};
use crate::{Error, Id, Result, report};

/// What goes into the executable.
pub struct Reach {
    live: FixedBitSet,
    /// The live nodes that their own layer's part gives room to.
    placed: FixedBitSet,
    /// The live nodes that are at the address of another, which comes second.
    pub moved: Vec<(Node, Node)>,
    /// The initialization tasks of the runtime and of the program, in order.
    pub tasks: [Vec<Node>; 2],
    pub entry: Node,
}

impl Reach {
    pub fn new(program: Program<'_>, bindings: &Bindings<'_>) -> Result<Self> {
        let symbols = program.symbols;
        let tasks = [link::RUNTIME_TASK, link::MAIN_TASK].map(|name| order_tasks(program, name));
        let (roots, exports) = (fixed_roots(program)?, bindings.exports.iter().map(|it| &it.0));
        let mut flood = Flood::new(symbols, bindings.supplied.keys().copied());
        flood.resume(&symbols.base.settled);
        tasks.iter().flatten().chain(exports).chain(&roots).for_each(|&node| flood.keep(node));
        flood.run();

        let Flood { mut live, absent, mut missing, .. } = flood;
        let expected = program.layers().into_iter().flat_map(|it| &it.directives.expected);
        missing.extend(expected.filter_map(|name| symbols.named(name)).filter(|&node| {
            let is_blank = symbols.record(node).claim.strength() == Strength::Blank;
            is_blank && live[node.index()] && !absent[node.index()]
        }));
        report_missing(symbols, &live, &missing)?;

        let mut placed = live.clone();
        placed.difference_with(&absent);
        let overrides = symbols.top.overrides.iter().map(|&(upper, lower)| (lower, upper));
        let twins = symbols.top.twins.iter().copied().filter(|it| live[it.1.index()]);
        let twins = Vec::from_iter(twins);
        for &(upper, _) in &twins {
            live.insert(upper.index());
            placed.remove(upper.index());
        }
        let moved = overrides.filter(|it| live[it.0.index()]).chain(twins).collect();
        let reach = Self { live, placed, moved, tasks, entry: roots[0] };
        bindings.check_types(&reach).map(|()| reach)
    }

    #[inline]
    pub fn is_live(&self, node: Node) -> bool {
        self.live[node.index()]
    }

    /// The nodes in `range` that their layer's part gives room to.
    pub fn placed(&self, range: std::ops::Range<usize>) -> impl Iterator<Item = Node> {
        let all = self.placed.ones().skip_while(move |&it| it < range.start);
        all.take_while(move |&it| it < range.end).map(|index| Node(index as u32))
    }

    /// The hash of all that it says about the base.
    pub fn base_hash(&self, program: Program<'_>) -> Id {
        let mut hasher = blake3::Hasher::new();
        for set in [&self.live, &self.placed] {
            let bytes: &[u8] = bytemuck::cast_slice(set.as_slice());
            hasher.update(&bytes[..program.symbols.top.first as usize / 8]);
        }
        hasher.finalize().into()
    }
}

/// The entry, and the two functions that stand in for dead ones.
fn fixed_roots(program: Program<'_>) -> Result<Vec<Node>> {
    let (symbols, entry) = (program.symbols, program.machine.facts().entry);
    let stand_ins =
        [link::UNREACHABLE_METHOD, link::EMPTY_INITIALIZER].map(|it| (it, symbols.function(it)));
    let all = [(entry, symbols.named(entry))].into_iter().chain(stand_ins);
    all.map(|(name, node)| node.ok_or_else(|| Error::Invalid(format!("no package defines {name}"))))
        .collect()
}

/// What is alive in any program that has all the packages of `program`, which is only a base.
pub fn settle(program: Program<'_>) -> Result<Settled> {
    let mut flood = Flood::new(program.symbols, std::iter::empty());
    let tasks = program.symbols.top.tasks.iter().filter(|it| it.has_work).map(|it| it.node);
    tasks.chain(fixed_roots(program)?).for_each(|node| flood.keep(node));
    flood.run();
    Ok(flood.settle())
}

fn report_missing(symbols: Symbols<'_>, live: &FixedBitSet, missing: &[Node]) -> Result<()> {
    if missing.is_empty() {
        return Ok(());
    }
    let mut users: FxHashMap<Node, Option<Node>> = missing.iter().map(|&it| (it, None)).collect();
    for node in live.ones().map(|index| Node(index as u32)) {
        for edge in symbols.graph(node).edges(node) {
            if let Edge::Keeps(next) | Edge::Contains(next) = edge {
                users.entry(next).and_modify(|user| *user = Some(node));
            }
        }
    }
    let mut messages = Vec::new();
    for &node in missing {
        let name = symbols.definition(node)?.name();
        let user = users[&node].map(|user| symbols.definition(user)).transpose()?;
        messages.push(match user {
            _ if name == link::MAIN => "function main is undeclared in the main package".into(),
            Some(user) if user.unit.object.is_host => {
                return Err(Error::Unsupported(format!("{} needs {name} from C", user.name())));
            }
            Some(user) => format!("{}: relocation target {name} not defined", user.name()),
            None => format!("{name} is exported or is a method, and no package defines it"),
        });
    }
    messages.sort();
    report(messages)
}
