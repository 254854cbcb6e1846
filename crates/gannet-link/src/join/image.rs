//! The sections of an executable, with the patches that are still to be applied to them.

use std::io::{self, Write};
use std::ops::Range;

use bytes::Bytes;
use object::elf;

use crate::part::Rela;
use crate::program::Program;

/// What a program may do with a section.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It is only in the file.
    None,
    Read,
    Execute,
    Write,
    /// Only the loader writes it.
    WriteOnce,
}

/// One section.
pub struct Output {
    pub name: &'static str,
    pub kind: u32,
    pub access: Access,
    pub is_compressed: bool,
    pub address: u32,
    pub size: u32,
    pub align: u32,
    /// For a table, the size of an entry, the section that goes with it, and a number about it.
    pub table: (u32, &'static str, u32),
    pub chunks: Vec<Bytes>,
    pub begins_segment: bool,
}

impl Output {
    pub fn new(
        name: &'static str,
        kind: u32,
        access: Access,
        align: u32,
        chunks: Vec<Bytes>,
    ) -> Self {
        let size = chunks.iter().map(|chunk| chunk.len() as u32).sum();
        let (is_compressed, begins_segment) = (false, false);
        Self {
            name,
            kind,
            access,
            is_compressed,
            address: 0,
            size,
            align,
            table: (0, "", 0),
            chunks,
            begins_segment,
        }
    }

    pub fn span(&self) -> Range<u32> {
        self.address..self.address + self.size
    }

    /// Each chunk, with its address.
    fn placed(&self) -> impl Iterator<Item = (u32, &Bytes)> {
        self.chunks
            .iter()
            .scan(self.address, |at, it| Some((std::mem::replace(at, *at + it.len() as u32), it)))
    }
}

/// Up to eight bytes that replace those at an address.
#[derive(Clone, Copy)]
struct Patch {
    address: u32,
    length: u32,
    bytes: [u8; 8],
}

/// An executable under construction.
pub struct Image {
    pub sections: Vec<Output>,
    patches: Vec<Patch>,
    /// What the loader must do, beside what the parts ask of it.
    pub relocations: Vec<Rela>,
    /// The type of relocation that adjusts an address, if the executable is movable.
    rebase: Option<u32>,
    page_size: u32,
    /// The end of the late sections so far, and what may be done with the last.
    late: (u32, Access),
}

impl Image {
    pub fn new(program: Program<'_>, late: u32) -> Self {
        let facts = program.machine.facts();
        Self {
            sections: Vec::new(),
            patches: Vec::new(),
            relocations: Vec::new(),
            rebase: program.options.target.is_movable.then_some(facts.loader.rebase),
            page_size: facts.page_size,
            late: (late, Access::None),
        }
    }

    /// Adds a section after the other late ones. Each change of access takes another segment.
    pub fn add_late(
        &mut self,
        name: &'static str,
        kind: u32,
        access: Access,
        chunks: Vec<Bytes>,
    ) -> &mut Output {
        let mut output = Output::new(name, kind, access, 16, chunks);
        output.begins_segment = access != self.late.1;
        output.address = self.late.0.next_multiple_of(if output.begins_segment {
            self.page_size
        } else {
            output.align
        });
        self.late = (output.span().end, access);
        self.add(output)
    }

    /// Adds a late section of writable words that are zero. Gives its address.
    pub fn add_words(&mut self, name: &'static str, count: usize) -> u32 {
        self.add_late(name, elf::SHT_PROGBITS, Access::Write, vec![vec![0; 8 * count].into()])
            .address
    }

    pub fn late_end(&self) -> u32 {
        self.late.0
    }

    pub fn add_unloaded(
        &mut self,
        name: &'static str,
        kind: u32,
        chunks: Vec<Bytes>,
    ) -> &mut Output {
        self.add(Output::new(name, kind, Access::None, 1, chunks))
    }

    /// Adds a section whose `length` bytes are in a zlib stream.
    pub fn add_compressed(&mut self, name: &'static str, length: u64, mut stream: Vec<Bytes>) {
        stream.insert(0, words(&[elf::ELFCOMPRESS_ZLIB.into(), length, 1]));
        let output = self.add_unloaded(name, elf::SHT_PROGBITS, stream);
        (output.is_compressed, output.align) = (true, 8);
    }

    pub fn add(&mut self, output: Output) -> &mut Output {
        self.sections.push(output);
        self.sections.last_mut().expect("one was just added")
    }

    /// Puts the sections in their final order, those that are loaded first.
    pub fn sort(&mut self) {
        self.sections.sort_by_key(|it| (it.access == Access::None, it.address));
    }

    /// The number of the loaded section that has `address`, or that ends nearest before it.
    pub fn number_at(&self, address: u32) -> u16 {
        self.sections.iter().filter(|it| it.access != Access::None && it.address <= address).count()
            as u16
    }

    #[inline]
    pub fn put(&mut self, address: u32, bytes: &[u8]) {
        for (chunk, address) in bytes.chunks(8).zip((address..).step_by(8)) {
            let mut bytes = [0; 8];
            bytes[..chunk.len()].copy_from_slice(chunk);
            self.patches.push(Patch { address, length: chunk.len() as u32, bytes });
        }
    }

    pub fn put_number(&mut self, address: u32, number: u64) {
        self.put(address, &number.to_le_bytes());
    }

    pub fn put_pointer(&mut self, address: u32, target: u32) {
        self.put_number(address, target.into());
        self.note_pointer(address, target.into());
    }

    /// Has the loader adjust the pointer at `address`, if it must.
    pub fn note_pointer(&mut self, address: u32, target: u64) {
        let rebase = self.rebase.filter(|_| target != 0);
        self.relocations.extend(rebase.map(|kind| [address.into(), kind.into(), target]));
    }

    /// The bytes at these addresses, as they will be in the file.
    pub fn read(&mut self, range: Range<u32>) -> Vec<u8> {
        self.patches.sort_by_key(|patch| patch.address);
        let mut bytes = Vec::new();
        for (start, chunk) in self
            .sections
            .iter()
            .filter(|it| it.span().contains(&range.start))
            .flat_map(Output::placed)
        {
            let [from, to] = [range.start, range.end]
                .map(|it| chunk.len().min(it.saturating_sub(start) as usize));
            bytes.extend_from_slice(&chunk[from..to]);
        }
        apply(touching(&self.patches, range.clone()), range.start, &mut bytes);
        bytes
    }

    /// `offsets` has the place of each section in the file, which starts with `head` and ends with `tail`.
    pub fn into_file(mut self, head: Vec<u8>, offsets: &[u64], tail: (u64, Vec<u8>)) -> Executable {
        let mut pieces = vec![Piece { offset: 0, address: None, bytes: head.into() }];
        for (section, offset) in self.sections.iter().zip(offsets) {
            pieces.extend(section.placed().filter(|it| !it.1.is_empty()).map(
                |(address, bytes)| Piece {
                    offset: offset + u64::from(address - section.address),
                    address: (section.access != Access::None).then_some(address),
                    bytes: bytes.clone(),
                },
            ));
        }
        pieces.push(Piece { offset: tail.0, address: None, bytes: tail.1.into() });
        self.patches.sort_by_key(|patch| patch.address);
        Executable { pieces, patches: self.patches }
    }
}

pub fn words(words: &[u64]) -> Bytes {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Those of the sorted `patches` that change some of these addresses.
fn touching(patches: &[Patch], range: Range<u32>) -> &[Patch] {
    let rest = &patches[patches.partition_point(|it| it.address + it.length <= range.start)..];
    &rest[..rest.partition_point(|it| it.address < range.end)]
}

/// Applies patches that touch `bytes`, which are at the address `start`.
fn apply(patches: &[Patch], start: u32, bytes: &mut [u8]) {
    for patch in patches {
        let source =
            &patch.bytes[start.saturating_sub(patch.address) as usize..patch.length as usize];
        let target = &mut bytes[patch.address.saturating_sub(start) as usize..];
        target.iter_mut().zip(source).for_each(|(byte, new)| *byte = *new);
    }
}

struct Piece {
    offset: u64,
    address: Option<u32>,
    bytes: Bytes,
}

/// A linked program, ready to be written.
pub struct Executable {
    pieces: Vec<Piece>,
    patches: Vec<Patch>,
}

impl Executable {
    /// The bytes of its file.
    pub fn size(&self) -> u64 {
        self.pieces.last().map_or(0, |last| last.offset + last.bytes.len() as u64)
    }

    /// Writes its file from start to end, in large writes.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        const WINDOW: usize = 512 << 10;
        let (mut at, mut copy) = (0, Vec::new());
        for piece in &self.pieces {
            out.write_all(&vec![0; (piece.offset - at) as usize])?;
            at = piece.offset + piece.bytes.len() as u64;
            for (index, window) in piece.bytes.chunks(WINDOW).enumerate() {
                let start = piece.address.map(|address| address + (index * WINDOW) as u32);
                let patches =
                    start.map(|it| (it, touching(&self.patches, it..it + window.len() as u32)));
                let Some((start, patches)) = patches.filter(|it| !it.1.is_empty()) else {
                    out.write_all(window)?;
                    continue;
                };
                window.clone_into(&mut copy);
                apply(patches, start, &mut copy);
                out.write_all(&copy)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_may_span_two_pieces() {
        let piece =
            |offset, address, bytes| Piece { offset, address, bytes: Bytes::from_static(bytes) };
        let pieces =
            vec![piece(0, None, b"head"), piece(5, Some(100), b"abc"), piece(8, Some(103), b"def")];
        let patches = vec![Patch { address: 102, length: 3, bytes: *b"XYZ....." }];
        let (executable, mut file) = (Executable { pieces, patches }, Vec::new());
        executable.write(&mut file).unwrap();
        assert_eq!((executable.size(), &file[..]), (11, &b"head\0abXYZf"[..]));
    }
}
