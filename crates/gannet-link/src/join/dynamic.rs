//! What the loader reads: the libraries to load, the symbols to take from them, and the addresses to adjust.

use bytes::Bytes;
use object::elf::{self, *};
use rustc_hash::FxHashMap;

use super::Whole;
use super::image::{Access, Image, Output, words};
use super::symbol_table::{SYMBOL_SIZE, Strings, push_symbol};
use crate::bindings::Supplied;
use crate::graph::Node;
use crate::input::{Import, Strength, mark};
use crate::machine::Role;
use crate::part::{Fixup, Rela, Section};
use crate::stored::Array;

/// The words at the start of the jumps' table that are the loader's own.
const LOADER_WORDS: u32 = 3;
/// The most entries that `.dynamic` has, beside those that name libraries.
const MOST_ENTRIES: usize = 20;

/// Nodes, numbered in the order in which they were first added.
#[derive(Default)]
struct Numbered {
    list: Vec<Node>,
    numbers: FxHashMap<Node, u32>,
}

impl Numbered {
    fn add(&mut self, node: Node) {
        self.numbers.entry(node).or_insert_with(|| {
            self.list.push(node);
            self.list.len() as u32 - 1
        });
    }
}

#[derive(Default)]
pub struct Dynamic<'a> {
    /// The live nodes that a library supplies.
    imports: FxHashMap<Node, &'a Import>,
    /// Those that are referred to. The loader's numbers for them start at 1.
    symbols: Numbered,
    /// The nodes that are reached by a jump, and those whose address is in a word.
    jumps: Numbered,
    slots: Numbered,
    libraries: Vec<&'a str>,
    /// The addresses of the jumps, of their words, of the other words, and of `.dynamic`.
    jumps_at: u32,
    jump_words_at: u32,
    slots_at: u32,
    entries_at: u32,
}

impl<'a> Dynamic<'a> {
    pub fn new(whole: &Whole<'a>) -> Self {
        let mut dynamic = Self::default();
        for (&node, &supplied) in &whole.bindings.supplied {
            if let Supplied::Import(import) = supplied {
                dynamic.imports.insert(node, import);
            }
        }
        for &(node, other) in &whole.reach.moved {
            let import = dynamic.imports.get(&other).copied();
            dynamic.imports.extend(import.map(|import| (node, import)));
        }
        for fixup in whole.parts.iter().flat_map(|part| part.fixups.iter()) {
            let (node, role) = (fixup.target, whole.program.machine.role(fixup.kind));
            if role == Some(Role::Indirect) {
                dynamic.slots.add(node);
            }
            if whole.address(node) == 0 && dynamic.imports.contains_key(&node) {
                dynamic.symbols.add(node);
                if role != Some(Role::Indirect) && !is_left_to_loader(whole, fixup) {
                    dynamic.jumps.add(node);
                }
            }
        }
        let used = dynamic.symbols.list.iter().map(|node| dynamic.imports[node].library.as_str());
        for library in whole.bindings.libraries.iter().copied().chain(used) {
            if !library.is_empty() && !dynamic.libraries.contains(&library) {
                dynamic.libraries.push(library);
            }
        }
        dynamic
    }

    /// Adds its writable sections, and its code.
    pub fn reserve(&mut self, whole: &Whole<'_>, image: &mut Image) {
        if !self.slots.list.is_empty() {
            self.slots_at = image.add_words(".got", self.slots.list.len());
        }
        if whole.bindings.interpreter.is_none() {
            return;
        }
        let empty = vec![vec![0; 16 * (self.libraries.len() + MOST_ENTRIES)].into()];
        let entries = image.add_late(".dynamic", SHT_DYNAMIC, Access::Write, empty);
        (entries.table, self.entries_at) = ((16, ".dynstr", 0), entries.address);

        let count = self.jumps.list.len() as u32;
        if count > 0 {
            self.jump_words_at = image.add_words(".got.plt", (LOADER_WORDS + count) as usize);
            self.jumps_at = whole.span(Section::Text).end.next_multiple_of(16);
            let (code, initial) =
                whole.program.machine.jumps(self.jumps_at, self.jump_words_at, count);
            let jumps = Output::new(".plt", SHT_PROGBITS, Access::Execute, 16, vec![code.into()]);
            image.add(Output { address: self.jumps_at, ..jumps });
            let all = [self.entries_at, 0, 0].into_iter().chain(initial);
            image.put(self.jump_words_at, &words(&Vec::from_iter(all.map(u64::from))));
        }
    }

    /// The address to apply `fixup` with, if there is one. Notes what the loader must then do.
    #[inline]
    pub fn target(&mut self, whole: &Whole<'_>, image: &mut Image, fixup: &Fixup) -> Option<u32> {
        let (facts, node) = (whole.program.machine.facts(), fixup.target);
        let (role, mut address) = (whole.program.machine.role(fixup.kind), whole.address(node));
        if role == Some(Role::Indirect) {
            return Some(self.slots_at + 8 * self.slots.numbers[&node]);
        }
        if address == 0 {
            if !self.imports.contains_key(&node) {
                return is_weak(whole, node).then_some(0);
            }
            if is_left_to_loader(whole, fixup) {
                image.relocations.push(self.by_symbol(
                    fixup.place,
                    facts.loader.absolute,
                    node,
                    fixup.addend,
                ));
                return Some(0);
            }
            address = self.jumps_at
                + facts.jump_table[0]
                + facts.jump_table[1] * self.jumps.numbers[&node];
        }
        if role == Some(Role::Absolute) {
            image.note_pointer(fixup.place, u64::from(address).wrapping_add_signed(fixup.addend));
        }
        Some(address)
    }

    fn by_symbol(&self, place: u32, kind: u32, node: Node, addend: i64) -> Rela {
        [
            place.into(),
            u64::from(self.symbols.numbers[&node] + 1) << 32 | u64::from(kind),
            addend as u64,
        ]
    }

    /// Fills the words.
    pub fn fill(&self, whole: &Whole<'_>, image: &mut Image) {
        for (&node, place) in self.slots.list.iter().zip((self.slots_at..).step_by(8)) {
            match self.imports.contains_key(&node) {
                true => image.relocations.push(self.by_symbol(
                    place,
                    whole.program.machine.facts().loader.word,
                    node,
                    0,
                )),
                false => image.put_pointer(place, whole.address(node)),
            }
        }
    }

    /// Adds its read-only sections. No pointer may be written after this.
    pub fn finish(&self, whole: &Whole<'_>, image: &mut Image) {
        if whole.bindings.interpreter.is_none() {
            return;
        }
        let mut strings = Strings::after(0);
        let mut entries =
            Vec::from_iter(self.libraries.iter().map(|it| (DT_NEEDED, strings.add(it))));
        let (symbols, hashes) = self.symbols(whole, image, &mut strings);
        let versions = self.versions(whole, &mut strings);
        let mut add = |name, kind, table, tags: &[u32], chunks: Vec<Bytes>| {
            let output = image.add_late(name, kind, Access::Read, chunks);
            output.table = table;
            entries.extend(tags.iter().copied().zip([output.address, output.size, table.0]));
        };
        add(".dynsym", SHT_DYNSYM, (SYMBOL_SIZE, ".dynstr", 1), &[DT_SYMTAB], vec![symbols.into()]);
        add(".dynstr", SHT_STRTAB, (0, "", 0), &[DT_STRTAB, DT_STRSZ], vec![strings.into_bytes()]);
        add(".hash", SHT_HASH, (4, ".dynsym", 0), &[DT_HASH], vec![Array::from(hashes).bytes]);
        let (numbers, needs, count) = versions;
        if count > 0 {
            add(
                ".gnu.version",
                SHT_GNU_VERSYM,
                (2, ".dynsym", 0),
                &[DT_VERSYM],
                vec![Array::from(numbers).bytes],
            );
            add(
                ".gnu.version_r",
                SHT_GNU_VERNEED,
                (0, ".dynstr", count),
                &[DT_VERNEED],
                vec![Array::from(needs).bytes],
            );
        }
        entries.extend([(DT_SYMENT, SYMBOL_SIZE), (DT_DEBUG, 0)]);
        entries.extend((count > 0).then_some((DT_VERNEEDNUM, count)));
        entries.extend(whole.program.options.target.is_movable.then_some((DT_FLAGS_1, DF_1_PIE)));
        self.add_relocations(whole, image, &mut entries);
        let all = entries.iter().flat_map(|&(tag, value)| [tag.into(), value.into()]);
        image.put(self.entries_at, &words(&Vec::from_iter(all)));
    }

    fn add_relocations(&self, whole: &Whole<'_>, image: &mut Image, entries: &mut Vec<(u32, u32)>) {
        let mut eager = Vec::from(whole.parts.map(|part| part.rebased.bytes.clone()));
        eager.push(Array::from(std::mem::take(&mut image.relocations)).bytes);
        let places = (self.jump_words_at + 8 * LOADER_WORDS..).step_by(8);
        let kind = whole.program.machine.facts().loader.jump;
        let lazy = self
            .jumps
            .list
            .iter()
            .zip(places)
            .map(|(&node, place)| self.by_symbol(place, kind, node, 0));
        let lazy = vec![Array::from(Vec::from_iter(lazy)).bytes];
        for (name, tags, chunks, fixed) in [
            (".rela.dyn", [DT_RELA, DT_RELASZ], eager, &[(DT_RELAENT, 24)][..]),
            (
                ".rela.plt",
                [DT_JMPREL, DT_PLTRELSZ],
                lazy,
                &[(DT_PLTREL, DT_RELA), (DT_PLTGOT, self.jump_words_at)],
            ),
        ] {
            if chunks.iter().any(|chunk| !chunk.is_empty()) {
                let output = image.add_late(name, SHT_RELA, Access::Read, chunks);
                output.table = (24, ".dynsym", 0);
                entries.extend(
                    tags.into_iter()
                        .zip([output.address, output.size])
                        .chain(fixed.iter().copied()),
                );
            }
        }
    }

    /// The table of the imports and then the exports, and the hash table by which the exports are found.
    fn symbols(
        &self,
        whole: &Whole<'_>,
        image: &Image,
        strings: &mut Strings,
    ) -> (Vec<u8>, Vec<u32>) {
        let mut table = vec![0; SYMBOL_SIZE as usize];
        for node in &self.symbols.list {
            let binding = if is_weak(whole, *node) { STB_WEAK } else { STB_GLOBAL };
            let kind = if self.jumps.numbers.contains_key(node) { STT_FUNC } else { STT_NOTYPE };
            push_symbol(
                &mut table,
                strings.add(&self.imports[node].remote),
                binding << 4 | kind,
                SHN_UNDEF,
                0,
                0,
            );
        }
        let (first, exports) = (self.symbols.list.len() + 1, &whole.bindings.exports);
        let (mut buckets, mut chains) = (vec![0; exports.len() + 1], vec![0; first]);
        for &(node, name) in exports {
            let (claim, address) = (whole.program.symbols.record(node).claim, whole.address(node));
            let kind = if claim.marks & mark::CODE != 0 { STT_FUNC } else { STT_OBJECT };
            // Any section's number says that the symbol moves with the program.
            let section = image.number_at(whole.origins.text);
            push_symbol(
                &mut table,
                strings.add(name),
                STB_GLOBAL << 4 | kind,
                section,
                address,
                claim.size,
            );
            let bucket = elf::hash(name.as_bytes()) as usize % buckets.len();
            chains.push(std::mem::replace(&mut buckets[bucket], chains.len() as u32));
        }
        (table, [vec![buckets.len() as u32, chains.len() as u32], buckets, chains].concat())
    }

    /// The number of each symbol's version, what each library must have, and how many those libraries are.
    fn versions(&self, whole: &Whole<'_>, strings: &mut Strings) -> (Vec<u16>, Vec<u32>, u32) {
        let imports = || {
            self.symbols
                .list
                .iter()
                .map(|node| self.imports[node])
                .map(|it| (&it.library, &it.version))
        };
        let mut needed =
            Vec::from_iter(imports().filter(|it| !it.0.is_empty() && !it.1.is_empty()));
        needed.sort();
        needed.dedup();
        let number =
            |it| needed.binary_search(&it).map_or(VER_NDX_GLOBAL, |index| index as u16 + 2);
        let exports = whole.bindings.exports.iter().map(|_| VER_NDX_GLOBAL);
        let numbers = [0].into_iter().chain(imports().map(number)).chain(exports).collect();

        // Each record is 16 bytes, and says how far on the next of its sort is.
        let (libraries, mut needs) =
            (Vec::from_iter(needed.chunk_by(|a, b| a.0 == b.0)), Vec::new());
        for (index, versions) in libraries.iter().enumerate() {
            let count = versions.len() as u32;
            let next = if index + 1 < libraries.len() { 16 * (count + 1) } else { 0 };
            needs.extend([count << 16 | 1, strings.add(versions[0].0), 16, next]);
            for (&it, left) in versions.iter().zip((0..count).rev()) {
                needs.extend([
                    elf::hash(it.1.as_bytes()),
                    u32::from(number(it)) << 16,
                    strings.add(it.1),
                    16 * left.min(1),
                ]);
            }
        }
        (numbers, needs, libraries.len() as u32)
    }
}

/// Whether C has said that it can do without `node`.
fn is_weak(whole: &Whole<'_>, node: Node) -> bool {
    let claim = whole.program.symbols.record(node).claim;
    claim.marks & mark::ALIAS != 0 && claim.strength() == Strength::Blank
}

/// Whether the loader can itself put an imported symbol's address where `fixup` wants it.
fn is_left_to_loader(whole: &Whole<'_>, fixup: &Fixup) -> bool {
    let is_writable =
        whole.program.options.target.is_movable || fixup.place >= whole.span(Section::Module).start;
    is_writable && fixup.size == 8 && whole.program.machine.role(fixup.kind) == Some(Role::Absolute)
}
