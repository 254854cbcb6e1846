//! The container of export data: numbered elements, in sections.
//!
//! | Part | Contents |
//! |---|---|
//! | header | The version, and a word of flags |
//! | sections | For each of ten, how many elements there are up to its end |
//! | elements | For each, how many bytes there are up to its end |
//! | bytes | The elements, and then a fingerprint of eight bytes |
//!
//! Those numbers are little-endian 32-bit words. A string's element is its bytes. Any other starts
//! with a table of the elements that it refers to, and names them by their places in that table.

use gannet_base::IndexSet;
use smallvec::SmallVec;

/// The sections that readers look at, with their numbers.
#[derive(Clone, Copy)]
pub enum Section {
    String = 0,
    Root = 1,
    File = 2,
    Package = 3,
    /// The names of the declarations, whose bodies and dictionaries have the same indices.
    Name = 4,
    Type = 5,
    Body = 6,
    Dictionary = 8,
}

const SECTIONS: usize = 10;

/// An element that is being written.
#[derive(Default)]
pub struct Element {
    /// How many references the table has, and their encoding. It may have one several times.
    table: (usize, SmallVec<[u8; 64]>),
    bytes: SmallVec<[u8; 64]>,
    /// It mentions a type parameter.
    pub is_generic: bool,
}

fn put(bytes: &mut SmallVec<[u8; 64]>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

impl Element {
    pub fn wide(&mut self, value: u64) -> &mut Self {
        put(&mut self.bytes, value);
        self
    }

    pub fn number(&mut self, value: usize) -> &mut Self {
        self.wide(value as u64)
    }

    pub fn signed(&mut self, value: i64) -> &mut Self {
        self.wide((value << 1 ^ value >> 63) as u64)
    }

    pub fn flag(&mut self, value: bool) -> &mut Self {
        self.number(value.into())
    }

    pub fn refer(&mut self, section: Section, index: usize) -> &mut Self {
        put(&mut self.table.1, section as u64);
        put(&mut self.table.1, index as u64);
        self.table.0 += 1;
        self.number(self.table.0 - 1)
    }

    pub fn finish(self) -> Vec<u8> {
        let mut count = SmallVec::new();
        put(&mut count, self.table.0 as u64);
        [&count[..], &self.table.1, &self.bytes].concat()
    }
}

/// All elements.
#[derive(Default)]
pub struct Stream {
    /// The sections in which equal elements are one.
    shared: [IndexSet<Vec<u8>>; SECTIONS],
    /// The others.
    listed: [Vec<Vec<u8>>; SECTIONS],
}

impl Stream {
    /// Gives the index of the element with these bytes, which is added if it is new.
    pub fn share(&mut self, section: Section, bytes: &[u8]) -> usize {
        let elements = &mut self.shared[section as usize];
        elements.get_index_of(bytes).unwrap_or_else(|| elements.insert_full(bytes.to_vec()).0)
    }

    pub fn push(&mut self, section: Section, element: Element) {
        self.listed[section as usize].push(element.finish());
    }

    pub fn finish(self, version: u32) -> Vec<u8> {
        let word = |number: usize| u32::try_from(number).expect("export data is under 4 GiB");
        let (mut header, mut ends, mut bytes) = (vec![version, 0], Vec::new(), Vec::new());
        for (shared, listed) in self.shared.iter().zip(&self.listed) {
            for element in shared.iter().chain(listed) {
                bytes.extend_from_slice(element);
                ends.push(word(bytes.len()));
            }
            header.push(word(ends.len()));
        }
        let mut all: Vec<_> = header.into_iter().chain(ends).flat_map(u32::to_le_bytes).collect();
        all.extend_from_slice(&bytes);
        all.extend_from_slice(&blake3::hash(&bytes).as_bytes()[..8]);
        all
    }
}
