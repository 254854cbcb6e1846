//! Sorts a layer's live symbols into sections, and gives them addresses.
//!
//! After the base's share of a section comes *room* for the top's. That is only addresses, and takes no
//! bytes of the file, so it is generous and coarsely rounded, and few edits change it.

use std::cmp::Reverse;
use std::ops::Range;

use gannet_object::format::{flag, kind, reloc};
use gannet_target::Variable;
use rayon::prelude::*;

use super::fold::fold;
use super::{Origins, Part};
use crate::bindings::Bindings;
use crate::descriptor::Descriptor;
use crate::graph::Node;
use crate::input::{ALIAS, Symbol};
use crate::program::Program;
use crate::reach::Reach;
use crate::{Error, Result};

/// A section that symbols go in. They are in the order of their addresses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Text,
    /// The descriptors that `reflect` searches, where the runtime wants them sorted and end to end.
    /// Their addresses in a part are not final.
    Listed,
    ReadOnly,
    Module,
    FipsInfo,
    Scalars,
    Data,
    Zeroed,
    Coverage,
    Fuzz,
    ScalarZeroed,
}

impl Section {
    pub const COUNT: usize = 11;
    pub const ALL: [Self; Self::COUNT] = [
        Self::Text,
        Self::Listed,
        Self::ReadOnly,
        Self::Module,
        Self::FipsInfo,
        Self::Scalars,
        Self::Data,
        Self::Zeroed,
        Self::Coverage,
        Self::Fuzz,
        Self::ScalarZeroed,
    ];

    pub fn is_in_file(self) -> bool {
        self <= Self::Data
    }

    fn of(kind: u8) -> Option<Self> {
        let is = |plain| kind == plain || kind == plain + kind::CHECKED;
        Some(match kind {
            _ if is(kind::TEXT) => Self::Text,
            _ if is(kind::READ_ONLY) => Self::ReadOnly,
            _ if is(kind::SCALAR_DATA) => Self::Scalars,
            _ if is(kind::DATA) => Self::Data,
            kind::ZEROED => Self::Zeroed,
            kind::SCALAR_ZEROED => Self::ScalarZeroed,
            kind::COVERAGE_COUNTERS => Self::Coverage,
            kind::FUZZ_COUNTERS => Self::Fuzz,
            _ => return None,
        })
    }
}

/// The runtime's lookup of a function needs them this far apart.
const FUNCTION_ALIGN: u32 = 16;
/// The linker adds these bytes before the first constant, since an offset of 0 means none.
const FIRST_OFFSET: u32 = 8;

/// A symbol that takes room.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub symbol: Symbol<'a>,
    pub node: Node,
    pub size: u32,
    pub address: u32,
    pub align: u32,
    pub kind: u8,
    pub flags: u16,
    /// The linker writes its contents.
    pub is_filled: bool,
}

impl Item<'_> {
    fn is_checked(&self) -> bool {
        self.kind < kind::ZEROED && self.kind.is_multiple_of(2)
    }
}

/// The addresses that follow the base's share of each section.
pub type Rooms = [u32; Section::COUNT];

/// Where a part goes.
#[derive(Clone, Copy)]
pub enum Placement<'a> {
    First(&'a Rooms),
    After(&'a Part),
}

impl<'a> Placement<'a> {
    pub fn earlier(self) -> Option<&'a Part> {
        if let Self::After(part) = self { Some(part) } else { None }
    }
}

/// A layer's live symbols, by section.
pub struct Contents<'a> {
    items: [Vec<Item<'a>>; Section::COUNT],
    aliases: Vec<Item<'a>>,
    has_listed_section: bool,
    is_movable: bool,
}

/// The same, with addresses.
pub struct Layout<'a> {
    items: [Vec<Item<'a>>; Section::COUNT],
    pub aliases: Vec<Item<'a>>,
    pub spans: [Range<u32>; Section::COUNT],
    pub addresses: Vec<u32>,
    pub origins: Origins,
    /// The descriptors that `reflect` searches, in the order of their texts.
    listed: Vec<(Item<'a>, &'a [u8])>,
    /// Where its itabs would be if it had any.
    itabs_at: u32,
}

impl<'a> Contents<'a> {
    /// Those of `program`'s top layer.
    pub fn new(program: Program<'a>, reach: &Reach, bindings: &Bindings<'_>) -> Result<Self> {
        let symbols = program.symbols;
        let has_listed_section = program.options.target.release.steps_through_types();
        let mut contents = Self {
            items: Default::default(),
            aliases: vec![],
            has_listed_section,
            is_movable: program.options.target.is_movable,
        };
        for node in reach.placed(symbols.top.nodes()) {
            let (symbol, size) = (symbols.definition(node)?, symbols.top.record(node).claim.size);
            let (entry, filling) = (symbol.entry(), bindings.filling(node));
            let (kind, flags, is_filled) = (entry.kind, entry.flags, filling.is_some());
            let mut item =
                Item { symbol, node, size, address: 0, align: entry.align, kind, flags, is_filled };
            let section = match filling {
                Some(filling) => filling.section(),
                None if kind == ALIAS => {
                    contents.aliases.push(item);
                    continue;
                }
                None if has_listed_section && flags & flag::TYPE_LINK != 0 => Section::Listed,
                None => Section::of(kind).ok_or_else(|| {
                    Error::Unsupported(format!("{} is of a kind that Gannet lacks", symbol.name()))
                })?,
            };
            if section == Section::Text {
                (item.size, item.align) = (size.max(1), item.align.max(FUNCTION_ALIGN));
            } else if item.align == 0 {
                item.align = 1 << size.clamp(1, 32).ilog2();
            }
            contents.items[section as usize].push(item);
        }
        Ok(contents)
    }

    /// Gives some of the symbols more bytes.
    pub fn grown(mut self, sizes: &[(Node, u32)]) -> Self {
        for &(node, size) in sizes {
            for items in &mut self.items {
                let found = items.binary_search_by_key(&node, |it| it.node);
                found.into_iter().for_each(|index| items[index].size = size);
            }
        }
        self
    }

    /// The room that these need after the base.
    pub fn rooms(&self, bindings: &Bindings<'_>) -> Rooms {
        const LEAST: u64 = 1 << 20;
        Section::ALL.map(|section| {
            let items = &self.items[section as usize];
            let mut bytes: u64 =
                items.iter().map(|it| u64::from(it.size) + u64::from(it.align)).sum();
            match section {
                Section::Listed if !self.has_listed_section => return 0,
                Section::Module | Section::FipsInfo | Section::ScalarZeroed => return 0,
                Section::Listed => bytes += u64::from(FIRST_OFFSET),
                Section::Text => bytes += 16 * (bindings.supplied.len() as u64 + 4),
                _ => {}
            }
            // What the loader makes read-only is one range, so there this room is in the file.
            let least =
                if section == Section::Listed && self.is_movable { LEAST / 16 } else { LEAST };
            // Past a point, doubling would use up the addresses that code can reach.
            let step = (bytes + 8).next_power_of_two().clamp(least, 32 * LEAST);
            (bytes + 8).next_multiple_of(step).try_into().unwrap_or(u32::MAX)
        })
    }

    pub fn place(
        mut self,
        program: Program<'a>,
        reach: &Reach,
        placement: Placement<'_>,
    ) -> Result<Layout<'a>> {
        let functions = &mut self.items[Section::Text as usize];
        let merged = (!program.options.has_dwarf).then(|| fold(program.symbols, functions));
        let texts = self.order(program, placement)?;
        let spans = self.give_addresses(program, placement)?;
        self.share_empty_address(program, placement);
        let Self { items, mut aliases, has_listed_section, .. } = self;

        let (symbols, first) = (program.symbols, program.symbols.top.first);
        let mut addresses = vec![0; symbols.top.nodes().len()];
        for section in Section::ALL.into_iter().filter(|&it| it != Section::Listed) {
            items[section as usize]
                .iter()
                .for_each(|it| addresses[(it.node.0 - first) as usize] = it.address);
        }
        for (node, kept) in merged.into_iter().flatten() {
            addresses[(node.0 - first) as usize] = addresses[(kept.0 - first) as usize];
        }
        for alias in &mut aliases {
            let place = alias.symbol.relocations().find(|it| it.0.kind == reloc::KEEP);
            let place = place.and_then(|(it, target)| {
                Some((symbols.node(target?).0.checked_sub(first)?, it.addend))
            });
            alias.address =
                place.map_or(0, |(index, offset)| addresses[index as usize] + offset as u32);
            addresses[(alias.node.0 - first) as usize] = alias.address;
        }
        if let Some(earlier) = placement.earlier() {
            for &(twin, kept) in reach.moved.iter().filter(|it| it.0.0 >= first) {
                addresses[(twin.0 - first) as usize] = earlier.addresses[kept.index()];
            }
        }

        let home =
            &items[if has_listed_section { Section::Listed } else { Section::ReadOnly } as usize];
        let by_node = rustc_hash::FxHashMap::from_iter(
            home.iter().filter(|it| is_listed(it)).map(|it| (it.node, it)),
        );
        let listed = texts.into_iter().map(|(text, node)| (*by_node[&node], text)).collect();
        let anchors = placement.earlier().map_or(&spans, |earlier| &earlier.spans);
        let [text, types] = [Section::Text, Section::Listed].map(|it| anchors[it as usize].start);
        let constants = &spans[Section::ReadOnly as usize];
        let itabs_at = if placement.earlier().is_some() { constants.start } else { constants.end };
        Ok(Layout {
            items,
            aliases,
            spans,
            addresses,
            origins: Origins { text, types },
            listed,
            itabs_at,
        })
    }

    /// Puts the variables of size zero where the runtime has every allocation of that size.
    fn share_empty_address(&mut self, program: Program<'_>, placement: Placement<'_>) {
        let items = &mut self.items[Section::ScalarZeroed as usize];
        let shared = program.symbols.named(Variable::ZeroBase.sym().name().as_str());
        let address = match placement.earlier() {
            Some(earlier) => shared.and_then(|node| earlier.addresses.get(node.index()).copied()),
            None => items.iter().find(|it| Some(it.node) == shared).map(|it| it.address),
        };
        for item in items.iter_mut().filter(|it| it.size == 0) {
            item.address = address.unwrap_or(item.address);
        }
    }

    /// Puts each section in order. Gives the descriptors that `reflect` searches, sorted by their texts.
    fn order(
        &mut self,
        program: Program<'a>,
        placement: Placement<'_>,
    ) -> Result<Vec<(&'a [u8], Node)>> {
        let listed =
            self.items[Section::Listed as usize..=Section::ReadOnly as usize].iter().flatten();
        let text =
            |item: &Item<'a>| Ok((Descriptor(item.symbol).text(program.symbols)?, item.node));
        let mut texts: Vec<_> =
            listed.filter(|it| is_listed(it)).map(text).collect::<Result<_>>()?;
        texts.par_sort_unstable();
        let unsorted = std::mem::take(&mut self.items[Section::Listed as usize]);
        let find = |node| unsorted.binary_search_by_key(&node, |it| it.node).ok();
        self.items[Section::Listed as usize] =
            texts.iter().filter_map(|it| Some(unsorted[find(it.1)?])).collect();

        // The FIPS module is all in one range, and the itabs of the two parts meet.
        let itab_group = if placement.earlier().is_some() { 0 } else { 3 };
        let group = |it: &Item<'_>| {
            if it.flags & flag::ITAB != 0 { itab_group } else { 1 + u8::from(it.is_checked()) }
        };
        for (section, items) in Section::ALL.into_iter().zip(&mut self.items) {
            match section {
                Section::Text => items.sort_by_cached_key(|it| {
                    (group(it), !program.options.is_hot(|| it.symbol.name()))
                }),
                Section::Listed | Section::Coverage | Section::Fuzz => {}
                // Small variables stay within reach of the code, however large the others are.
                Section::Zeroed | Section::ScalarZeroed => {
                    items.sort_by_key(|it| (it.size >> 16, Reverse(it.align)))
                }
                // Package fmt orders a map's keys by where their types are, and Go's linker has those by size.
                _ => items.par_sort_by_key(|it| {
                    (
                        group(it),
                        Reverse(it.align),
                        (it.flags & flag::GO_TYPE != 0).then_some(it.size),
                    )
                }),
            }
        }
        Ok(texts)
    }

    fn give_addresses(
        &mut self,
        program: Program<'_>,
        placement: Placement<'_>,
    ) -> Result<[Range<u32>; Section::COUNT]> {
        let facts = program.machine.facts();
        let page = u64::from(facts.page_size);
        let (mut spans, mut at) =
            (<[Range<u32>; Section::COUNT]>::default(), u64::from(facts.origin) + 0x1000);
        for section in Section::ALL {
            at = match (placement, section) {
                (Placement::After(earlier), _) => earlier.span(section).end.into(),
                (_, Section::Text) => at,
                (_, Section::FipsInfo | Section::Scalars) => at.next_multiple_of(64),
                // The tables of functions go before this one, and are nearly always smaller than the code.
                (Placement::First(rooms), Section::Module) => {
                    let code = spans[Section::Text as usize].len() as u64 + u64::from(rooms[0]);
                    (at + code + code / 4 + (4 << 20)).next_multiple_of(page)
                }
                _ => at.next_multiple_of(page),
            };
            let start = at;
            if section == Section::ReadOnly && placement.earlier().is_none() {
                at += u64::from(FIRST_OFFSET);
            }
            for item in &mut self.items[section as usize] {
                at = at.next_multiple_of(item.align.into());
                item.address = at as u32;
                at += u64::from(item.size);
            }
            if !matches!(section, Section::Coverage | Section::Fuzz) {
                at = at.next_multiple_of(8);
            }
            let end = u32::try_from(at)
                .map_err(|_| Error::Invalid("the program has too much data: over 4 GB".into()))?;
            spans[section as usize] = start as u32..end;
            if let Placement::First(rooms) = placement {
                at += u64::from(rooms[section as usize]);
            }
        }
        Ok(spans)
    }
}

fn is_listed(item: &Item<'_>) -> bool {
    item.flags & flag::TYPE_LINK != 0
}

impl<'a> Layout<'a> {
    pub fn items(&self, section: Section) -> &[Item<'a>] {
        &self.items[section as usize]
    }

    pub fn listed(&self) -> &[(Item<'a>, &'a [u8])] {
        &self.listed
    }

    /// The address of each itab, and then their end.
    pub fn itabs(&self) -> Vec<u32> {
        let itabs = || self.items(Section::ReadOnly).iter().filter(|it| it.flags & flag::ITAB != 0);
        let end = itabs().next_back().map_or(self.itabs_at, |last| last.address + last.size);
        itabs().map(|it| it.address).chain([end]).collect()
    }

    /// The range that has the symbols of one kind, which are together.
    pub fn span_of(&self, section: Section, kind: u8) -> Range<u32> {
        let mut items = self.items(section).iter().filter(|it| it.kind == kind);
        let (first, start) = (items.next(), self.spans[section as usize].start);
        let ends = first.zip(items.next_back().or(first));
        ends.map_or(start..start, |(first, last)| first.address..last.address + last.size)
    }
}
