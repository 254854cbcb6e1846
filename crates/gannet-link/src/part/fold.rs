//! Merges the instances of generic functions that nothing in a running program can tell apart.
//!
//! Two are alike if they have the same name, code, references and tables, as instances for different
//! pointer types often do. Merging some makes their callers alike, so this takes a few rounds. A debugger
//! does tell them apart, by their variables' types, so an executable with DWARF keeps them all.

use gannet_object::format::{aux, flag};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Item;
use crate::graph::Node;
use crate::input::{Key, Symbol};
use crate::program::Symbols;

const ROUNDS: usize = 3;

/// Takes the repeats out of `functions`. Gives each with the function that stays in its place.
pub fn fold(symbols: Symbols<'_>, functions: &mut Vec<Item<'_>>) -> FxHashMap<Node, Node> {
    let mut namesakes: FxHashMap<_, Vec<&Item<'_>>> = FxHashMap::default();
    for function in functions.iter().filter(|it| it.flags & flag::LOCAL != 0) {
        let likeness = (function.symbol.entry().name, function.size, function.kind);
        namesakes.entry(likeness).or_default().push(function);
    }
    let mut candidates =
        Vec::from_iter(namesakes.into_values().filter(|it| it.len() > 1).flatten());
    candidates.sort_by_key(|it| it.node);

    let mut merged = FxHashMap::default();
    for _ in 0..ROUNDS {
        let hash = |it: &&Item<'_>| {
            Likeness { symbols, merged: &merged, own: it.node, bytes: vec![] }.of(it)
        };
        let hashes: Vec<_> = candidates.par_iter().map(hash).collect();
        let mut first = FxHashMap::default();
        let pairs = candidates
            .iter()
            .zip(hashes)
            .map(|(it, hash)| (it.node, *first.entry(hash).or_insert(it.node)));
        merged = pairs.filter(|(node, kept)| node != kept).collect();
    }
    functions.retain(|it| !merged.contains_key(&it.node));
    merged
}

/// All that matters about one function.
struct Likeness<'a> {
    symbols: Symbols<'a>,
    merged: &'a FxHashMap<Node, Node>,
    own: Node,
    bytes: Vec<u8>,
}

impl Likeness<'_> {
    fn of(mut self, function: &Item<'_>) -> Key {
        let file = &function.symbol.unit.object.file;
        self.add(function.symbol.entry().name);
        self.add(&[u32::from(function.flags), function.align].map(u32::to_le_bytes).concat());
        self.contents(function.symbol);
        for (role, attached) in function.symbol.attachments() {
            self.bytes.push(role);
            match (role, attached) {
                (aux::DWARF_INFO..=aux::DWARF_LINES, _) | (_, None) => {}
                // Files and callees go by each object's own numbers.
                (aux::PC_FILE, Some(table)) => {
                    for (offset, index) in gannet_object::table_runs(table.data()) {
                        self.add(&offset.to_le_bytes());
                        self.add(usize::try_from(index).map_or(&[], |index| file.file(index)));
                    }
                }
                (aux::FUNC_INFO, Some(_)) => {
                    let info = super::Info::of(function.symbol).expect("it is attached");
                    self.add(info.fixed());
                    for (callee, site) in info.inlined(function.symbol.unit) {
                        // A stand-in has its instance's own name, where the definition may have another.
                        let node = self.symbols.node(callee);
                        let shown = self.symbols.definition(node).unwrap_or(callee);
                        self.add(shown.entry().name);
                        self.add(&site.to_le_bytes());
                    }
                }
                (_, Some(table)) if table.is_definition() => self.contents(table),
                (_, Some(table)) => self.add(table.entry().name),
            }
        }
        Key::hashed(&self.bytes)
    }

    fn add(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes.len().to_le_bytes());
        self.bytes.extend_from_slice(bytes);
    }

    fn contents(&mut self, symbol: Symbol<'_>) {
        self.add(symbol.data());
        for (it, target) in symbol.relocations().filter(|it| it.0.size > 0) {
            let node = target.map(|target| self.symbols.node(target));
            let number = match node {
                None => -1,
                Some(node) if node == self.own => -2,
                Some(node) => self.merged.get(&node).unwrap_or(&node).0.into(),
            };
            self.add(
                &[it.offset.into(), it.kind.into(), it.addend, number]
                    .map(i64::to_le_bytes)
                    .concat(),
            );
        }
    }
}
