//! Reads a Go object in place.
//!
//! A symbol is known by its index among all the object's definitions and then its references. Only the
//! header is checked, so the bytes must be ones that a compiler or an assembler wrote.

use std::ops::Range;

use crate::format::{AUX_SIZE, RELOC_SIZE, Ref};

const MAGIC: &[u8] = b"\0go120ld";
const RECORD_SIZE: usize = 21;

/// The blocks of the file, by their place in its header.
mod block {
    pub const FILES: usize = 2;
    pub const OWN: usize = 3;
    pub const SHORT_HASHES: usize = 9;
    pub const HASHES: usize = 10;
    pub const FIRST_RELOCS: usize = 11;
    pub const FIRST_ATTACHMENTS: usize = 12;
    pub const FIRST_BYTES: usize = 13;
    pub const RELOCS: usize = 14;
    pub const ATTACHMENTS: usize = 15;
    pub const DATA: usize = 16;
}

/// An object file, whose bytes are held by a `B`.
pub struct Reader<B> {
    bytes: B,
    blocks: [usize; 19],
    /// Where each space of symbols starts: own, instances, hashed, named, references, and the end.
    spaces: [u32; 6],
}

/// What an object says about a symbol, apart from its contents.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// Its name, which may be empty.
    pub name: &'a [u8],
    /// Its calling convention, or [`FILE_LOCAL`](crate::format::FILE_LOCAL).
    pub abi: u16,
    /// One of [`kind`](crate::format::kind).
    pub kind: u8,
    /// Some of [`flag`](crate::format::flag).
    pub flags: u16,
    /// Its size, to which its contents are extended with zeros.
    pub size: u32,
    /// Its alignment, or 0 if that goes by its size.
    pub align: u32,
}

/// A reference from a symbol's contents.
#[derive(Clone, Copy)]
pub struct Relocation {
    /// Where it is in the contents.
    pub offset: u32,
    /// The bytes that it takes.
    pub size: u8,
    /// One of [`reloc`](crate::format::reloc).
    pub kind: u16,
    /// Added to the target's address.
    pub addend: i64,
    /// The symbol referred to.
    pub target: Option<u32>,
}

#[inline]
fn array<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    bytes[at..at + N].try_into().expect("the range has that length")
}

/// The little-endian number at this offset.
#[inline]
pub fn number_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(array(bytes, at))
}

/// Where the object starts in a file that a compiler or an assembler wrote, after its lines of text.
pub fn object_start(file: &[u8]) -> Option<usize> {
    file.windows(MAGIC.len()).position(|bytes| bytes == MAGIC)
}

impl<B: AsRef<[u8]>> Reader<B> {
    /// Opens the object that `bytes` start with. Gives nothing if they are not one.
    pub fn new(bytes: B) -> Option<Self> {
        let all = bytes.as_ref();
        let header = all.get(..96).filter(|header| header.starts_with(MAGIC))?;
        let blocks: [usize; 19] = std::array::from_fn(|it| number_at(header, 20 + 4 * it) as usize);
        if !blocks.is_sorted() || blocks[18] > all.len() {
            return None;
        }
        let start = |space| (blocks[block::OWN + space] - blocks[block::OWN]) / RECORD_SIZE;
        Some(Self { spaces: std::array::from_fn(|space| start(space) as u32), blocks, bytes })
    }

    /// Whether it belongs to the standard library.
    pub fn is_std(&self) -> bool {
        number_at(self.bytes.as_ref(), 16) & 16 != 0
    }

    /// Whether the assembler wrote it.
    pub fn is_assembly(&self) -> bool {
        number_at(self.bytes.as_ref(), 16) & 4 != 0
    }

    /// The symbols that no other object defines.
    pub fn own(&self) -> Range<u32> {
        0..self.spaces[1]
    }

    /// The symbols that it defines.
    #[inline]
    pub fn definitions(&self) -> Range<u32> {
        0..self.spaces[4]
    }

    /// The symbols that it only names.
    pub fn references(&self) -> Range<u32> {
        self.spaces[4]..self.spaces[5]
    }

    /// Its source files.
    pub fn files(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let records = self.blocks[block::FILES]..self.blocks[block::FILES + 1];
        records.step_by(8).map(|at| self.text(at))
    }

    /// The one of those that has this index.
    pub fn file(&self, index: usize) -> &[u8] {
        self.text(self.blocks[block::FILES] + 8 * index)
    }

    #[inline]
    fn text(&self, at: usize) -> &[u8] {
        let bytes = self.bytes.as_ref();
        &bytes[number_at(bytes, at + 4) as usize..][..number_at(bytes, at) as usize]
    }

    /// What it says of `symbol`.
    #[inline]
    pub fn entry(&self, symbol: u32) -> Entry<'_> {
        let at = self.blocks[block::OWN] + symbol as usize * RECORD_SIZE;
        let record: [u8; RECORD_SIZE] = array(self.bytes.as_ref(), at);
        Entry {
            name: self.text(at),
            abi: u16::from_le_bytes(array(&record, 8)),
            kind: record[10],
            flags: u16::from_le_bytes(array(&record, 11)),
            size: number_at(&record, 13),
            align: number_at(&record, 17),
        }
    }

    /// The 8 or 16 bytes by which `symbol` is found, if not by its name.
    #[inline]
    pub fn hash(&self, symbol: u32) -> Option<&[u8]> {
        let (block, first, size) = match self.spaces {
            [_, first, end, ..] if (first..end).contains(&symbol) => {
                (block::SHORT_HASHES, first, 8)
            }
            [_, _, first, end, ..] if (first..end).contains(&symbol) => (block::HASHES, first, 16),
            _ => return None,
        };
        Some(&self.bytes.as_ref()[self.blocks[block] + (symbol - first) as usize * size..][..size])
    }

    /// The records of a definition in `block`, given the block that says where each one's start.
    #[inline]
    fn records(&self, symbol: u32, starts: usize, block: usize, size: usize) -> &[u8] {
        let (bytes, at) = (self.bytes.as_ref(), self.blocks[starts] + 4 * symbol as usize);
        let place = |at| self.blocks[block] + number_at(bytes, at) as usize * size;
        &bytes[place(at)..place(at + 4)]
    }

    /// The contents of a definition.
    #[inline]
    pub fn data(&self, symbol: u32) -> &[u8] {
        self.records(symbol, block::FIRST_BYTES, block::DATA, 1)
    }

    /// The symbol that the eight bytes of a reference name. Gives nothing for one that is nil, or
    /// that counts in another package's numbering.
    #[inline]
    pub fn symbol(&self, reference: &[u8]) -> Option<u32> {
        let space = match number_at(reference, 0) {
            Ref::OWN => 0,
            Ref::INSTANCE => 1,
            Ref::HASHED => 2,
            Ref::NAMED => 3,
            _ => return None,
        };
        Some(self.spaces[space] + number_at(reference, 4))
    }

    /// Whether it refers to other objects by names and hashes alone.
    pub fn refers_by_name(&self) -> bool {
        let all = &self.bytes.as_ref()[self.blocks[block::RELOCS]..self.blocks[block::RELOCS + 1]];
        let mut targets = all.chunks_exact(RELOC_SIZE).map(|record| &record[15..]);
        targets.all(|target| target == [0; 8] || self.symbol(target).is_some())
    }

    #[inline]
    fn relocation(&self, record: &[u8; RELOC_SIZE]) -> Relocation {
        Relocation {
            offset: number_at(record, 0),
            size: record[4],
            kind: u16::from_le_bytes(array(record, 5)),
            addend: i64::from_le_bytes(array(record, 7)),
            target: self.symbol(&record[15..]),
        }
    }

    #[inline]
    fn relocation_records(&self, symbol: u32) -> &[[u8; RELOC_SIZE]] {
        self.records(symbol, block::FIRST_RELOCS, block::RELOCS, RELOC_SIZE).as_chunks().0
    }

    /// The relocations of a definition, by rising offset.
    #[inline]
    pub fn relocations(&self, symbol: u32) -> impl ExactSizeIterator<Item = Relocation> {
        self.relocation_records(symbol).iter().map(|record| self.relocation(record))
    }

    /// The symbol that the bytes at `offset` of a definition refer to.
    pub fn target_at(&self, symbol: u32, offset: u32) -> Option<u32> {
        let records = self.relocation_records(symbol);
        let first = records.partition_point(|record| number_at(record, 0) < offset);
        let there = records[first..].iter().map(|record| self.relocation(record));
        there.take_while(|it| it.offset == offset).find(|it| it.size > 0)?.target
    }

    /// What is attached to a definition, each with its [role](crate::format::aux).
    #[inline]
    pub fn attachments(&self, symbol: u32) -> impl Iterator<Item = (u8, Option<u32>)> {
        let records = self.records(symbol, block::FIRST_ATTACHMENTS, block::ATTACHMENTS, AUX_SIZE);
        records.chunks_exact(AUX_SIZE).map(|record| (record[0], self.symbol(&record[1..])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{File, Header, aux, kind, reloc};

    #[test]
    fn what_is_written_is_read() {
        let mut file = File::default();
        file.add_file("a.go");
        let name = file.text("p.v");
        file.named.define(Header { name, kind: kind::DATA, size: 16, ..Header::default() }, b"ab");
        file.named.relocate(8, (reloc::ADDRESS, 8), Ref(Ref::NAMED, 1), -3);
        file.named.attach(aux::GO_TYPE, Ref(Ref::OWN, 0));
        file.own.define(Header::default(), b"own");
        file.add_reference("q.w", 1, 0);
        let bytes = file.finish(16).concat();

        let object = Reader::new(&bytes[..]).unwrap();
        assert!(object.is_std() && !object.is_assembly() && object.refers_by_name());
        assert_eq!((object.definitions(), object.references()), (0..2, 2..3));
        assert_eq!(Vec::from_iter(object.files()), [b"a.go"]);
        assert_eq!((object.entry(1).name, object.entry(1).size), (&b"p.v"[..], 16));
        assert_eq!((object.data(0), object.data(1)), (&b"own"[..], &b"ab"[..]));
        assert_eq!((object.target_at(1, 0), object.target_at(1, 8)), (None, Some(2)));
        assert_eq!(object.relocations(1).next().unwrap().addend, -3);
        assert_eq!(Vec::from_iter(object.attachments(1)), [(aux::GO_TYPE, Some(0))]);
        assert!(Reader::new(&bytes[..bytes.len() - 2]).is_none());
    }
}
