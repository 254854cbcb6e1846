//! Chooses one definition for each name.

use std::cmp::Ordering;
use std::sync::atomic::Ordering::Relaxed;

use super::{Graph, Node, Record, probe};
use crate::input::{Claim, Key, Loaded, Packages, Strength, Unit, mark};
use crate::{Result, report};

/// What comes of a second claim to a name.
enum Verdict {
    Keep,
    Replace,
    /// Either would do.
    Twins,
    Clash,
}

fn contest(old: Claim, new: Claim) -> Verdict {
    let is_code = old.marks & new.marks & mark::CODE != 0;
    match (new.strength().cmp(&old.strength()), new.strength()) {
        (Ordering::Greater, _) => Verdict::Replace,
        (Ordering::Equal, Strength::Sole) => Verdict::Clash,
        (Ordering::Equal, Strength::Shared) if is_code || new.size == old.size => Verdict::Twins,
        (Ordering::Equal, Strength::Shared | Strength::Blank) if new.size > old.size => {
            Verdict::Replace
        }
        _ => Verdict::Keep,
    }
}

/// The size of `winner`, which must have room for a variable that `loser` declares.
fn size_for(winner: Claim, loser: Claim) -> u32 {
    let is_variable = winner.marks & (mark::CODE | mark::ALIAS) == 0;
    let declared = if is_variable && loser.strength() == Strength::Blank { loser.size } else { 0 };
    winner.size.max(declared)
}

/// The best claim to each name so far.
struct Contest<'a> {
    packages: &'a Packages<'a>,
    slots: Vec<u32>,
    keys: Vec<Key>,
    records: Vec<Record>,
    clashes: Vec<(Record, Record)>,
}

/// A graph that has its names, and no edges yet.
pub fn resolve(packages: &Packages<'_>, loaded: &[&Loaded], below: &Graph) -> Result<Graph> {
    let units = || loaded.iter().flat_map(|it| &it.units);
    let count: usize = units().map(|unit| unit.object.mentions().len()).sum();
    let mut contest = Contest {
        packages,
        slots: vec![0; (count + count / 4 + 1).next_power_of_two()],
        keys: Vec::with_capacity(count),
        records: Vec::with_capacity(count),
        clashes: Vec::new(),
    };
    let entries: Vec<Vec<u32>> = units().map(|unit| contest.enter(unit)).collect();

    // Nodes are numbered in the order of their definitions, which is also the order of the output.
    let mut graph =
        Graph { first: below.nodes().end.next_multiple_of(64) as u32, ..Graph::default() };
    let (mut nodes, mut keys, mut records) = (vec![Node(0); contest.keys.len()], vec![], vec![]);
    for (unit, entries) in units().zip(&entries) {
        for (mention, &entry) in unit.object.mentions().iter().zip(entries) {
            let mut record = contest.records[entry as usize];
            let place = (record.package, record.claim.member, record.index);
            if place != (unit.package, unit.member, mention.index) {
                continue;
            }
            let own = Node(graph.first + records.len() as u32);
            let lower = below.find(mention.key).map(|node| (node, below.record(node)));
            let node = lower.map_or(own, |lower| contest.face(&mut graph, own, &mut record, lower));
            if node == own {
                keys.push(mention.key);
                records.push(record);
            }
            nodes[entry as usize] = node;
        }
    }
    for (unit, entries) in units().zip(&entries) {
        for (mention, &entry) in unit.object.mentions().iter().zip(entries) {
            unit.nodes[mention.index as usize].store(nodes[entry as usize].0 + 1, Relaxed);
        }
    }
    contest.report()?;

    let mut slots = vec![0; (keys.len() + keys.len() / 2 + 1).next_power_of_two()];
    let mask = slots.len() - 1;
    for (key, number) in keys.iter().zip(1..) {
        // The keys all differ, so none needs a look at the others.
        let mut places = (key.0[0] as usize & mask..).map(|slot| slot & mask);
        let free = places.find(|&slot| slots[slot] == 0).expect("the table has room");
        slots[free] = number;
    }
    Ok(Graph { keys: keys.into(), slots: slots.into(), records: records.into(), ..graph })
}

impl Contest<'_> {
    /// Enters all the claims of one object. Gives the index of each one's name.
    fn enter(&mut self, unit: &Unit) -> Vec<u32> {
        let mut entries = Vec::with_capacity(unit.object.mentions().len());
        for mention in unit.object.mentions() {
            let mut new =
                Record { package: unit.package, index: mention.index, claim: mention.claim };
            new.claim.member = unit.member;
            let slot = probe(&self.slots, &self.keys, mention.key).expect("the table has slots");
            if self.slots[slot] == 0 {
                self.keys.push(mention.key);
                self.records.push(new);
                self.slots[slot] = self.keys.len() as u32;
            } else if new.claim.strength() != Strength::Reference {
                let old = &mut self.records[self.slots[slot] as usize - 1];
                match contest(old.claim, new.claim) {
                    Verdict::Replace => {
                        new.claim.size = size_for(new.claim, old.claim);
                        *old = new;
                    }
                    Verdict::Clash => self.clashes.push((*old, new)),
                    _ => old.claim.size = size_for(old.claim, new.claim),
                }
            }
            entries.push(self.slots[slot] - 1);
        }
        entries
    }

    /// Sets this layer's best claim against that of the layer below. Gives the node that it will use.
    fn face(
        &mut self,
        graph: &mut Graph,
        own: Node,
        record: &mut Record,
        lower: (Node, Record),
    ) -> Node {
        let (node, old) = (lower.0, lower.1.claim);
        match contest(old, record.claim) {
            Verdict::Twins => graph.twins.push((own, node)),
            Verdict::Replace => {
                record.claim.size = size_for(record.claim, old);
                graph.overrides.push((own, node));
            }
            Verdict::Clash => self.clashes.push((lower.1, *record)),
            Verdict::Keep => {
                let size = size_for(old, record.claim);
                graph.grown.extend((size > old.size).then_some((node, size)));
                return node;
            }
        }
        own
    }

    fn report(&self) -> Result<()> {
        let describe = |&(old, new): &(Record, Record)| {
            let unit = &self.packages.load(new.package)?.units[usize::from(new.claim.member)];
            let [first, second] = [old, new].map(|it| self.packages.path(it.package));
            let name = unit.symbol(new.index).name();
            Ok(format!("duplicated definition of symbol {name}, in {first} and again in {second}"))
        };
        report(self.clashes.iter().map(describe).collect::<Result<_>>()?)
    }
}
