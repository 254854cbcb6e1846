//! Finds the symbols that a program can reach, and the order in which its packages are initialized.
//!
//! A method that is not called directly is kept only if its type can get into an interface, and some
//! live code calls a method of that name and type through one or looks methods up by reflection.
//! Each node is visited at most twice: once alive, and once as a type in an interface.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fixedbitset::FixedBitSet;
use gannet_target::link;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::bindings::Bindings;
use crate::graph::{Edge, Method, Node, Task};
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
        let lacked = |name| Error::Invalid(format!("no package defines {name}"));
        let entry = program.machine.facts().entry;
        let entry = symbols.named(entry).ok_or_else(|| lacked(entry))?;
        let tasks = [link::RUNTIME_TASK, link::MAIN_TASK].map(|name| order_tasks(program, name));

        let mut flood = Flood::new(symbols, bindings);
        for name in [link::UNREACHABLE_METHOD, link::EMPTY_INITIALIZER] {
            flood.keep(symbols.function(name).ok_or_else(|| lacked(name))?);
        }
        let exports = bindings.exports.iter().map(|it| &it.0);
        tasks.iter().flatten().chain(exports).chain([&entry]).for_each(|&node| flood.keep(node));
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
        let reach = Self { live, placed, moved, tasks, entry };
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

struct Flood<'a> {
    symbols: Symbols<'a>,
    live: FixedBitSet,
    /// The types whose values can get into an interface.
    boxed: FixedBitSet,
    /// The nodes that something else stands in for, so that their own edges do not count.
    absent: FixedBitSet,
    /// The nodes that are in `partners`.
    paired: FixedBitSet,
    /// For each twin the other, and for each node that is overridden the one that does it.
    partners: FxHashMap<Node, Node>,
    /// The nodes to visit, each with whether it is visited as a type in an interface.
    pending: Vec<(Node, bool)>,
    /// The selectors and names of the methods that are called.
    called: FxHashSet<u32>,
    reflects: bool,
    /// The methods that nothing calls yet, each with the index of the next under the same hash.
    waiting: Vec<(&'a Method, u32)>,
    first_waiting: FxHashMap<u32, u32>,
    missing: Vec<Node>,
}

impl<'a> Flood<'a> {
    fn new(symbols: Symbols<'a>, bindings: &Bindings<'_>) -> Self {
        let set = || FixedBitSet::with_capacity(symbols.top.nodes().end);
        let (mut absent, mut paired, top) = (set(), set(), symbols.top);
        let reversed = top.twins.iter().chain(&top.overrides).map(|&(upper, lower)| (lower, upper));
        let partners: FxHashMap<_, _> = reversed.chain(top.twins.iter().copied()).collect();
        paired.extend(partners.keys().map(|node| node.index()));
        absent.extend(top.overrides.iter().map(|it| it.1.index()));
        absent.extend(bindings.supplied.keys().map(|node| node.index()));
        let (pending, called, waiting, first_waiting, missing) = Default::default();
        Self {
            symbols,
            live: set(),
            boxed: set(),
            absent,
            paired,
            partners,
            pending,
            called,
            reflects: false,
            waiting,
            first_waiting,
            missing,
        }
    }

    #[inline]
    fn keep(&mut self, node: Node) {
        if !self.live.put(node.index()) {
            self.pending.push((node, false));
            self.pending.extend(self.boxed[node.index()].then_some((node, true)));
        }
    }

    #[inline]
    fn put_in_interface(&mut self, node: Node) {
        if !self.boxed.put(node.index()) {
            self.pending.extend(self.live[node.index()].then_some((node, true)));
            if self.paired[node.index()] {
                self.put_in_interface(self.partners[&node]);
            }
        }
    }

    fn run(&mut self) {
        while let Some((node, is_boxed)) = self.pending.pop() {
            if self.absent[node.index()] {
                self.partners.get(&node).copied().into_iter().for_each(|it| self.keep(it));
                continue;
            }
            for edge in self.symbols.graph(node).edges(node) {
                match (edge, is_boxed) {
                    (Edge::Keeps(next) | Edge::Contains(next), false) => self.keep(next),
                    (Edge::Contains(next), true) | (Edge::Boxes(next), false) => {
                        self.put_in_interface(next)
                    }
                    (Edge::Has(method), true) => self.offer(method),
                    (Edge::Calls(hash), false) => self.call(hash),
                    (Edge::Reflects, false) => self.reflect(),
                    (Edge::Missing, false) => self.missing.push(node),
                    _ => {}
                }
            }
        }
    }

    fn keep_method(&mut self, method: &Method) {
        method.parts.into_iter().for_each(|node| self.keep(node));
    }

    fn offer(&mut self, method: &'a Method) {
        // From a method's type, `reflect` gets at those of its parameters.
        self.put_in_interface(method.parts[0]);
        let is_exported = method.name & 1 == 1;
        let hashes = &[method.selector, method.name][..1 + usize::from(is_exported)];
        if self.reflects && is_exported || hashes.iter().any(|it| self.called.contains(it)) {
            return self.keep_method(method);
        }
        for &hash in hashes {
            let next = self.first_waiting.insert(hash, self.waiting.len() as u32);
            self.waiting.push((method, next.unwrap_or(u32::MAX)));
        }
    }

    fn call(&mut self, hash: u32) {
        if self.called.insert(hash) {
            let mut at = self.first_waiting.get(&hash).copied().unwrap_or(u32::MAX);
            while let Some(&(method, next)) = self.waiting.get(at as usize) {
                self.keep_method(method);
                at = next;
            }
        }
    }

    fn reflect(&mut self) {
        if !std::mem::replace(&mut self.reflects, true) {
            for index in 0..self.waiting.len() {
                let method = self.waiting[index].0;
                if method.name & 1 == 1 {
                    self.keep_method(method);
                }
            }
        }
    }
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

/// The tasks that `root` waits for, and itself. Of those that are ready, the least by name goes next.
fn order_tasks(program: Program<'_>, root: &str) -> Vec<Node> {
    let all = program.layers().into_iter().flat_map(|it| &it.tasks);
    let all: FxHashMap<Node, &Task> = all.map(|task| (task.node, task)).collect();
    let mut stack =
        Vec::from_iter(program.symbols.named(root).and_then(|it| all.get(&it).copied()));
    // For each task, how many it waits for and which wait for it.
    let mut links: FxHashMap<Node, (usize, Vec<Node>)> = FxHashMap::default();
    let mut ready = BinaryHeap::new();
    while let Some(task) = stack.pop() {
        let mut count = 0;
        for &earlier in task.after.iter().filter_map(|node| all.get(node)) {
            let followers = &mut links.entry(earlier.node).or_default().1;
            stack.extend(followers.is_empty().then_some(earlier));
            followers.push(task.node);
            count += 1;
        }
        links.entry(task.node).or_default().0 = count;
        ready.extend((count == 0).then_some(Reverse((&task.name, task.node))));
    }
    let mut order = Vec::new();
    while let Some(Reverse((_, node))) = ready.pop() {
        order.extend(all[&node].has_work.then_some(node));
        for follower in links.remove(&node).unwrap_or_default().1 {
            let waits = &mut links.entry(follower).or_default().0;
            *waits -= 1;
            ready.extend((*waits == 0).then(|| Reverse((&all[&follower].name, follower))));
        }
    }
    order
}
