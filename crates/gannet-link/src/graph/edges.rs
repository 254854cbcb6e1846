//! What each symbol keeps alive, as a few words that need no object to be read again.

use std::hash::BuildHasher;

use gannet_object::format::{aux, flag, reloc};
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::Node;
use crate::Result;
use crate::descriptor::name_in;
use crate::input::{Key, Symbol, mark};
use crate::machine::Role;
use crate::program::Symbols;

/// One thing that follows from a symbol's being alive.
pub enum Edge<'a> {
    Keeps(Node),
    /// It is a type, from a value of which `reflect` can get at one of this type.
    Contains(Node),
    /// It puts a value of this type in an interface.
    Boxes(Node),
    /// It calls methods that have this selector, or this name.
    Calls(u32),
    /// It may call any exported method.
    Reflects,
    /// It is a type with this method.
    Has(&'a Method),
    /// Nothing defines it.
    Missing,
}

/// A method of a type. Its hashes are short, since a collision only keeps too much.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Method {
    /// The hash of its name and its type.
    pub selector: u32,
    /// The hash of its name alone. It is odd if the name is exported.
    pub name: u32,
    /// Its type, its entry for interfaces, and its ordinary entry.
    pub parts: [Node; 3],
}

impl Method {
    pub fn is_exported(&self) -> bool {
        self.name & 1 == 1
    }

    /// The hashes by which code may call it. Reflection finds only exported names.
    pub fn hashes(&self) -> impl Iterator<Item = u32> + use<> {
        [self.selector, self.name].into_iter().take(1 + usize::from(self.is_exported()))
    }
}

/// The top bits of an edge's first word. The rest are a node, or else more words follow.
mod tag {
    pub const SHIFT: u32 = 29;
    pub const KEEPS: u32 = 0;
    pub const CONTAINS: u32 = 1;
    pub const BOXES: u32 = 2;
    pub const CALLS: u32 = 3;
    pub const REFLECTS: u32 = 4;
    pub const HAS: u32 = 5;
    pub const MISSING: u32 = 6;
}

/// The edges of one node.
pub struct Edges<'a>(pub(super) &'a [u32]);

impl<'a> Iterator for Edges<'a> {
    type Item = Edge<'a>;

    #[inline]
    fn next(&mut self) -> Option<Edge<'a>> {
        let word = *self.0.split_off_first()?;
        let node = Node(word & ((1 << tag::SHIFT) - 1));
        Some(match word >> tag::SHIFT {
            tag::KEEPS => Edge::Keeps(node),
            tag::CONTAINS => Edge::Contains(node),
            tag::BOXES => Edge::Boxes(node),
            tag::CALLS => Edge::Calls(*self.0.split_off_first()?),
            tag::REFLECTS => Edge::Reflects,
            tag::HAS => Edge::Has(&bytemuck::cast_slice(self.0.split_off(..5)?)[0]),
            _ => Edge::Missing,
        })
    }
}

/// Gives where the edges of each node of the top layer start, and all of them.
pub fn collect(symbols: Symbols<'_>) -> Result<(Vec<u32>, Vec<u32>)> {
    const BATCH: usize = 4096;
    let nodes = symbols.top.nodes();
    let batch = |first: usize| {
        let mut writer = Writer { symbols, words: Vec::new(), recent: [u32::MAX; 64] };
        let mut ends = Vec::with_capacity(BATCH);
        for node in first..nodes.end.min(first + BATCH) {
            writer.node(Node(node as u32))?;
            ends.push(writer.words.len() as u32);
        }
        Ok((ends, writer.words))
    };
    let batches: Vec<_> =
        nodes.clone().into_par_iter().step_by(BATCH).map(batch).collect::<Result<_>>()?;
    let mut words = Vec::with_capacity(batches.iter().map(|it| it.1.len()).sum());
    let mut starts = Vec::with_capacity(nodes.len() + 1);
    starts.push(0);
    for (ends, batch) in batches {
        starts.extend(ends.iter().map(|end| end + words.len() as u32));
        words.extend(batch);
    }
    Ok((starts, words))
}

struct Writer<'a> {
    symbols: Symbols<'a>,
    words: Vec<u32>,
    /// Some of the current node's edges, so that most repeats are left out.
    recent: [u32; 64],
}

impl<'a> Writer<'a> {
    fn push(&mut self, tag: u32, node: Node) {
        let word = tag << tag::SHIFT | node.0;
        if std::mem::replace(&mut self.recent[word as usize % 64], word) != word {
            self.words.push(word);
        }
    }

    fn node(&mut self, node: Node) -> Result<()> {
        let (symbols, claim) = (self.symbols, self.symbols.top.record(node).claim);
        if !claim.is_defined() {
            self.words.push(tag::MISSING << tag::SHIFT);
            return Ok(());
        }
        let symbol = symbols.definition(node)?;
        if symbol.relocations().len() > 0 || claim.marks & mark::CODE != 0 {
            self.recent.fill(u32::MAX);
            self.relocations(symbol, claim.marks & mark::TYPE != 0)?;
        }
        if claim.marks & mark::CODE != 0 {
            if symbol.entry().flags & flag::REFLECTS_METHODS != 0 {
                self.words.push(tag::REFLECTS << tag::SHIFT);
            }
            let tables = symbol.attachments().filter(|it| it.0 == aux::FUNC_DATA);
            for table in tables.filter_map(|it| it.1).filter(|it| it.is_definition()) {
                self.relocations(table, false)?;
            }
        }
        Ok(())
    }

    fn relocations(&mut self, symbol: Symbol<'a>, is_type: bool) -> Result<()> {
        let (symbols, mut previous) = (self.symbols, None);
        let mut all = symbol.relocations().filter_map(|(it, target)| Some((it, target?)));
        while let Some((relocation, target)) = all.next() {
            let node = symbols.node(target);
            match relocation.kind {
                // A method's record has its name, and then these three.
                reloc::METHOD_OFFSET => {
                    let name = symbols.resolve(previous.expect("a method has a name"))?;
                    let mut entry = || symbols.node(all.next().expect("a method has entries").1);
                    let method = self.method(name, [node, entry(), entry()]);
                    self.words.push(tag::HAS << tag::SHIFT);
                    self.words.extend_from_slice(bytemuck::cast_slice(&[method]));
                }
                reloc::USE_INTERFACE => self.boxes(target)?,
                reloc::USE_INTERFACE_METHOD => self.calls(target, relocation.addend as u32)?,
                reloc::USE_NAMED_METHOD => {
                    // A string is stored without its length, and reflection finds only exported names.
                    let name = hash_name(symbols.resolve(target)?.data(), true);
                    self.words.extend([tag::CALLS << tag::SHIFT, name]);
                }
                kind if kind & reloc::WEAK != 0 || relocation.size == 0 && kind != reloc::KEEP => {}
                kind if symbols.packages.machine.role(kind) == Some(Role::ThreadLocal) => {}
                _ if is_type && symbols.record(node).claim.marks & mark::TYPE != 0 => {
                    self.push(tag::CONTAINS, node)
                }
                _ => self.push(tag::KEEPS, node),
            }
            previous = Some(target);
        }
        Ok(())
    }

    fn method(&self, record: Symbol<'_>, parts: [Node; 3]) -> Method {
        let (flags, text) = name_in(record.data());
        let name = hash_name(text, flags & 1 == 1);
        let selector = FxBuildHasher.hash_one((name, self.symbols.key(parts[0]))) as u32;
        Method { selector, name, parts }
    }

    /// `target` is a type, or an itab that stands for its concrete type.
    fn boxes(&mut self, target: Symbol<'a>) -> Result<()> {
        let symbols = self.symbols;
        let mut node = symbols.node(target);
        let claim = symbols.record(node).claim;
        if claim.is_defined() && claim.marks & mark::TYPE == 0 {
            let offset = gannet_target::runtime::ITAB_TYPE_OFFSET as u32;
            node = symbols.resolve(target)?.target_at(offset).map_or(node, |it| symbols.node(it));
        }
        self.push(tag::BOXES, node);
        Ok(())
    }

    /// The method's record is at `offset` in the descriptor of `interface`.
    fn calls(&mut self, interface: Symbol<'a>, offset: u32) -> Result<()> {
        let (symbols, interface) = (self.symbols, self.symbols.resolve(interface)?);
        let field = |at| interface.is_definition().then(|| interface.target_at(at))?;
        match field(offset).zip(field(offset + 4)) {
            Some((name, signature)) => {
                let method = self.method(symbols.resolve(name)?, [symbols.node(signature); 3]);
                self.words.extend([tag::CALLS << tag::SHIFT, method.selector]);
            }
            // That is an error if the caller is alive.
            None => self.push(tag::KEEPS, symbols.node(interface)),
        }
        Ok(())
    }
}

fn hash_name(text: &[u8], is_exported: bool) -> u32 {
    (Key::hashed(text).0[0] as u32) << 1 | u32::from(is_exported)
}
