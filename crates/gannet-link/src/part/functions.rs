//! The tables by which the runtime finds a function's name, lines, frame and stack maps.
//!
//! Whatever has the same bytes is stored once in a part. Offsets go on from those of the earlier part.

use std::hash::BuildHasher;

use bytes::Bytes;
use gannet_object::format::aux;
use gannet_object::reader::number_at;
use gannet_target::link::DEFER_RETURN;
use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::{Context, Item, Section};
use crate::Result;
use crate::graph::{Edge, Node};
use crate::input::{Symbol, Unit};
use crate::machine::Role;
use crate::stored::Array;

/// The numbers of the table of inlined calls, and of the one that says which call each instruction is in.
const INLINED_CALLS: usize = 3;
const INLINED_INDEXES: usize = 2;
const NONE: u32 = u32::MAX;

/// A part's share of the tables.
#[derive(Default, Serialize, Deserialize)]
pub struct Tables {
    pub names: Array<u8>,
    /// For each object, where the name of each of its files is.
    pub units: Array<u32>,
    pub files: Array<u8>,
    pub file_count: u32,
    /// The tables that give a number for each instruction.
    pub steps: Array<u8>,
    /// Each function's offset in the code, and that of its record in `records`.
    pub entries: Array<[u32; 2]>,
    pub records: Array<u32>,
    /// The stack maps and their like.
    pub data: Array<u8>,
}

impl Tables {
    pub fn arrays(&mut self) -> [&mut Bytes; 7] {
        let Self { names, units, files, steps, entries, records, data, .. } = self;
        [
            &mut names.bytes,
            &mut units.bytes,
            &mut files.bytes,
            &mut steps.bytes,
            &mut entries.bytes,
            &mut records.bytes,
            &mut data.bytes,
        ]
    }
}

/// Strings of bytes, each stored once.
struct Pool {
    /// The offset of its first byte.
    start: u32,
    bytes: Vec<u8>,
    /// The hash, the place and the length of each string.
    known: HashTable<[u32; 3]>,
}

impl Pool {
    fn new(start: usize, expected: usize) -> Self {
        Self { start: start as u32, bytes: Vec::new(), known: HashTable::with_capacity(expected) }
    }

    /// A pool in which the offset 0 stands for nothing.
    fn padded(start: usize, expected: usize) -> Self {
        Self { bytes: vec![0; usize::from(start == 0)], ..Self::new(start, expected) }
    }

    /// Gives the offset of `string`, which is followed by `end`.
    fn add(&mut self, string: &[u8], end: &[u8], align: usize) -> u32 {
        let (hash, bytes) = (FxBuildHasher.hash_one(string) as u32, &mut self.bytes);
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let is_same = |&[known, at, length]: &[u32; 3]| {
            known == hash
                && (at as usize).is_multiple_of(align)
                && &bytes[at as usize..][..length as usize] == string
        };
        let entry = self.known.entry(spread(hash), is_same, |it| spread(it[0]));
        let added = entry.or_insert_with(|| {
            let at = bytes.len().next_multiple_of(align);
            bytes.resize(at, 0);
            bytes.extend_from_slice(string);
            bytes.extend_from_slice(end);
            [hash, at as u32, string.len() as u32]
        });
        self.start + added.get()[1]
    }
}

/// What an object says about a function, in its attachment.
#[derive(Clone, Copy)]
pub struct Info<'a>(&'a [u8]);

impl<'a> Info<'a> {
    /// Code from the C compiler has none.
    pub fn of(function: Symbol<'a>) -> Option<Self> {
        function
            .is_definition()
            .then(|| function.attached(aux::FUNC_INFO))?
            .map(|it| Self(it.data()))
    }

    /// Whether it is where a goroutine's or a thread's stack starts.
    pub fn is_outermost(self) -> bool {
        self.0[9] & 1 != 0
    }

    fn start_line(self) -> u32 {
        number_at(self.0, 12)
    }

    fn files(self) -> &'a [[u8; 4]] {
        &self.0[20..].as_chunks().0[..number_at(self.0, 16) as usize]
    }

    /// What does not depend on its object's numbers: its sizes, its id and flags, and its first line.
    pub fn fixed(self) -> &'a [u8] {
        &self.0[..16]
    }

    /// The callee of each inlined call, and the offset of an instruction that has the call's position.
    pub fn inlined(self, unit: &Unit) -> impl ExactSizeIterator<Item = (Symbol<'_>, u32)> {
        let calls: &[[u8; 24]] = self.0[24 + 4 * self.files().len()..].as_chunks().0;
        calls.iter().map(|call| {
            let callee = unit.object.file.symbol(&call[12..20]).expect("a call has a callee");
            (unit.symbol(callee), number_at(call, 20))
        })
    }
}

struct Writer<'a> {
    context: Context<'a>,
    names: Pool,
    files: Pool,
    steps: Pool,
    data: Pool,
    units: Vec<u32>,
    /// The number of entries in the earlier part's table of units.
    earlier_units: u32,
    /// Where each object's entries start in `units`.
    unit_starts: FxHashMap<(u32, u16), usize>,
    records: Vec<u32>,
    /// The id, name and first line of functions that have been inlined.
    callees: Vec<[u32; 3]>,
    /// The current object, and what each of its symbols has become: an offset, or an index in `callees`.
    current: (Option<&'a Unit>, Vec<u32>),
    defer_return: Option<Node>,
    /// The offsets of the current function's numbered tables, of either sort.
    numbered: [Vec<u32>; 2],
    scratch: Vec<u8>,
}

pub fn tables(context: Context<'_>) -> Result<Tables> {
    let (nothing, functions) = (Tables::default(), context.layout.items(Section::Text));
    let earlier = context.earlier.map_or(&nothing, |part| &part.tables);
    let mut writer = Writer {
        context,
        names: Pool::padded(earlier.names.len(), functions.len()),
        files: Pool::new(earlier.files.len(), 0),
        steps: Pool::padded(earlier.steps.len(), 2 * functions.len()),
        data: Pool::new(earlier.data.len(), functions.len()),
        units: Vec::new(),
        earlier_units: earlier.units.len() as u32,
        unit_starts: FxHashMap::default(),
        records: Vec::with_capacity(24 * functions.len()),
        callees: Vec::new(),
        current: (None, Vec::new()),
        defer_return: context.program.symbols.function(DEFER_RETURN),
        numbered: Default::default(),
        scratch: Vec::new(),
    };
    let mut entries = Vec::with_capacity(functions.len());
    for function in functions {
        let entry = function.address - context.layout.origins.text;
        entries.push([entry, 4 * (earlier.records.len() + writer.records.len()) as u32]);
        writer.function(function, entry)?;
    }
    let Writer { names, files, steps, mut data, units, records, .. } = writer;
    data.bytes.resize(data.bytes.len().next_multiple_of(8), 0);
    Ok(Tables {
        names: names.bytes.into(),
        units: units.into(),
        file_count: files.known.len() as u32,
        files: files.bytes.into(),
        steps: steps.bytes.into(),
        entries: entries.into(),
        records: records.into(),
        data: data.bytes.into(),
    })
}

impl<'a> Writer<'a> {
    fn function(&mut self, function: &Item<'a>, entry: u32) -> Result<()> {
        let symbol = function.symbol;
        let name = self.names.add(symbol.entry().name, &[0], 1);
        let Some(info) = Info::of(symbol) else {
            self.records.extend([entry, name, 0, 0, 0, 0, 0, 0, NONE, 0, 0]);
            return Ok(());
        };
        if !self.current.0.is_some_and(|unit| std::ptr::eq(unit, symbol.unit)) {
            self.current = (Some(symbol.unit), vec![0; symbol.unit.nodes.len()]);
        }
        self.numbered.iter_mut().for_each(Vec::clear);
        let has_inlined = info.inlined(symbol.unit).len() > 0;
        let [mut depths, mut files, mut lines, mut inlined] = [0; 4];
        for (role, attached) in symbol.attachments() {
            match role {
                aux::PC_STACK_DEPTH => depths = self.steps(attached)?,
                aux::PC_FILE => files = self.steps(attached)?,
                aux::PC_LINE => lines = self.steps(attached)?,
                aux::PC_INLINED if has_inlined => inlined = self.steps(attached)?,
                aux::PC_DATA => {
                    let offset = self.steps(attached)?;
                    self.numbered[0].push(offset);
                }
                aux::FUNC_DATA => {
                    let offset = attached.map_or(Ok(NONE), |it| self.once(it, Self::data))?;
                    self.numbered[1].push(offset);
                }
                _ => {}
            }
        }
        if has_inlined {
            let calls = self.inlined_calls(symbol.unit, info)?;
            set(&mut self.numbered[0], INLINED_INDEXES, inlined, 0);
            set(&mut self.numbered[1], INLINED_CALLS, calls, NONE);
        }
        for (offsets, none) in self.numbered.iter_mut().zip([0, NONE]) {
            while offsets.pop_if(|last| *last == none).is_some() {}
        }
        let (unit, resumption) = (self.unit(symbol.unit, info), self.resumption(function));
        let [steps, data] = &self.numbered;
        let small = u32::from_le_bytes([info.0[8], info.0[9], 0, data.len() as u8]);
        self.records.extend([entry, name, number_at(info.0, 0), resumption, depths, files, lines]);
        self.records.extend([steps.len() as u32, unit, info.start_line(), small]);
        self.records.extend(steps.iter().chain(data));
        Ok(())
    }

    /// What `make` gives for `symbol` of the current object, many of whose functions may have it.
    #[inline]
    fn once(
        &mut self,
        symbol: Symbol<'a>,
        make: fn(&mut Self, Symbol<'a>) -> Result<u32>,
    ) -> Result<u32> {
        if self.current.1[symbol.index as usize] == 0 {
            self.current.1[symbol.index as usize] = make(self, symbol)?.wrapping_add(2);
        }
        Ok(self.current.1[symbol.index as usize].wrapping_sub(2))
    }

    fn steps(&mut self, table: Option<Symbol<'a>>) -> Result<u32> {
        let add = |this: &mut Self, table: Symbol<'a>| match table.data() {
            [] => Ok(0),
            bytes => Ok(this.steps.add(bytes, &[], 1)),
        };
        table.map_or(Ok(0), |table| self.once(table, add))
    }

    /// Assembly names its stack maps, whether or not anything defines them.
    fn data(&mut self, table: Symbol<'a>) -> Result<u32> {
        let (context, symbols) = (self.context, self.context.program.symbols);
        let Some(table) = Some(symbols.resolve(table)?).filter(|it| it.is_definition()) else {
            return Ok(NONE);
        };
        let entry = table.entry();
        self.scratch.clear();
        self.scratch.extend_from_slice(table.data());
        self.scratch.resize(entry.size as usize, 0);
        for (relocation, target) in table.relocations() {
            // Only a trace's name for a goroutine can be in a later part, and it can do without.
            let Some(address) = target.and_then(|it| context.address(symbols.node(it))) else {
                return Ok(NONE);
            };
            let offset = context.layout.origins.offset(address);
            self.scratch[relocation.offset as usize..][..4].copy_from_slice(&offset.to_le_bytes());
        }
        Ok(self.data.add(&self.scratch, &[], entry.align.clamp(4, 8) as usize))
    }

    fn inlined_calls(&mut self, unit: &'a Unit, info: Info<'_>) -> Result<u32> {
        self.scratch.clear();
        for (callee, site) in info.inlined(unit) {
            let index = self.once(callee, Self::callee)?;
            let [id, name, line] = self.callees[index as usize];
            self.scratch
                .extend_from_slice([id, name, site, line].map(u32::to_le_bytes).as_flattened());
        }
        Ok(self.data.add(&self.scratch, &[], 4))
    }

    fn callee(&mut self, mut callee: Symbol<'a>) -> Result<u32> {
        let symbols = self.context.program.symbols;
        if Info::of(callee).is_none() {
            callee = symbols.definition(symbols.node(callee))?;
        }
        let (id, line) = Info::of(callee).map_or((0, 0), |it| (it.0[8].into(), it.start_line()));
        self.callees.push([id, self.names.add(callee.entry().name, &[0], 1), line]);
        Ok(self.callees.len() as u32 - 1)
    }

    /// Enters the files of a function. Gives where those of its object start.
    fn unit(&mut self, unit: &Unit, info: Info<'_>) -> u32 {
        let file = &unit.object.file;
        let start = *self.unit_starts.entry((unit.package, unit.member)).or_insert_with(|| {
            let start = self.units.len();
            self.units.resize(start + file.files().len(), NONE);
            start
        });
        for index in info.files().iter().map(|&it| u32::from_le_bytes(it) as usize) {
            if self.units[start + index] == NONE {
                let name = file.file(index);
                self.units[start + index] =
                    self.files.add(&self.context.program.options.expand(name), &[0], 1);
            }
        }
        self.earlier_units + start as u32
    }

    /// The offset at which the function goes on after a panic is recovered, or 0.
    fn resumption(&self, function: &Item<'_>) -> u32 {
        let program = self.context.program;
        // A function's edges are much quicker to go through than its relocations.
        let is_wanted = |edge| matches!(edge, Edge::Keeps(node) if Some(node) == self.defer_return);
        if !program.symbols.top.edges(function.node).any(is_wanted) {
            return 0;
        }
        let call = function.symbol.relocations().find(|(relocation, target)| {
            target.is_some_and(|it| {
                relocation.size > 0 && Some(program.symbols.node(it)) == self.defer_return
            }) && program.machine.role(relocation.kind) == Some(Role::Call)
        });
        call.map_or(0, |it| it.0.offset - program.machine.facts().call_field)
    }
}

fn set(offsets: &mut Vec<u32>, index: usize, offset: u32, none: u32) {
    offsets.resize(offsets.len().max(index + 1), none);
    offsets[index] = offset;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_is_stored_again_only_for_a_stricter_alignment() {
        let mut pool = Pool::padded(0, 0);
        let offsets = [("ab", 1), ("a", 1), ("ab", 1), ("ab", 8)];
        assert_eq!(
            offsets.map(|(text, align)| pool.add(text.as_bytes(), b".", align)),
            [1, 4, 1, 8]
        );
        assert_eq!(pool.bytes, b"\0ab.a.\0\0ab.");
    }
}
