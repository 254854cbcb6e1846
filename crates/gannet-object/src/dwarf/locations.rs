//! Where variables are, as DWARF expressions.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{OFFSET_PAIR, push_signed};
use crate::pc_table::push_varint;

const DEREFERENCE: u8 = 0x06;
const SIGNED_CONSTANT: u8 = 0x11;
const FIRST_REGISTER: u8 = 0x50;
const FRAME_OFFSET: u8 = 0x91;
const PIECE: u8 = 0x93;
const STACK_VALUE: u8 = 0x9f;

/// Somewhere that all or part of a variable can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// In the register with this DWARF number, which is below 32.
    Register(u8),
    /// This far above the place of the return address's end.
    Frame(i32),
    /// Where the pointer at this offset in the frame leads.
    Behind(i32),
    /// Nowhere: it has these bits.
    Constant(i64),
}

/// Some bytes of a variable, and where they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocationFragment {
    /// The first of the bytes.
    pub offset: u32,
    /// Their number.
    pub size: u32,
    /// Where they are.
    pub storage: Storage,
}

/// The locations of a function's variables, in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Locations {
    bytes: Vec<u8>,
    /// Where each variable's bytes end, and whether they are the members of a list.
    ends: Vec<(u32, bool)>,
}

impl Locations {
    /// Adds a variable of `size` bytes that is always in `fragments`. With none it is unavailable.
    pub fn add_fixed(&mut self, size: u32, fragments: &[LocationFragment]) {
        self.expression(size, fragments);
        self.ends.push((self.bytes.len() as u32, false));
    }

    /// Says where the next variable is while `code` runs.
    pub fn add_span(&mut self, code: Range<u32>, size: u32, fragments: &[LocationFragment]) {
        if code.is_empty() {
            return;
        }
        self.bytes.push(OFFSET_PAIR);
        push_varint(&mut self.bytes, code.start);
        push_varint(&mut self.bytes, code.end);
        let start = self.bytes.len();
        self.bytes.push(0);
        self.expression(size, fragments);
        let length = self.bytes.len() - start - 1;
        self.bytes[start] = length as u8 & 0x7f;
        if length >= 0x80 {
            // No variable has enough fragments to need a third byte.
            self.bytes[start] |= 0x80;
            self.bytes.insert(start + 1, (length >> 7) as u8);
        }
    }

    /// Adds a variable that is available only in the spans since the last one.
    pub fn end_spans(&mut self) {
        let (start, end) = (self.ends.last().map_or(0, |last| last.0), self.bytes.len() as u32);
        self.ends.push((end, end > start));
    }

    /// The bytes of the variable with this index, and whether they are the members of a list.
    pub(super) fn get(&self, index: usize) -> (&[u8], bool) {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous].0);
        let (end, is_list) = self.ends[index];
        (&self.bytes[start as usize..end as usize], is_list)
    }

    pub(crate) fn has_lists(&self) -> bool {
        self.ends.iter().any(|end| end.1)
    }

    fn expression(&mut self, size: u32, fragments: &[LocationFragment]) {
        let mut end = 0;
        for fragment in fragments {
            self.piece(fragment.offset - end);
            self.storage(fragment.storage);
            if fragment.size == size {
                return;
            }
            self.piece(fragment.size);
            end = fragment.offset + fragment.size;
        }
        if end > 0 {
            self.piece(size - end);
        }
    }

    /// Ends a piece. One that names no storage is padding.
    fn piece(&mut self, size: u32) {
        if size > 0 {
            self.bytes.push(PIECE);
            push_varint(&mut self.bytes, size);
        }
    }

    fn storage(&mut self, storage: Storage) {
        let (first, operand, last) = match storage {
            Storage::Register(number) => return self.bytes.push(FIRST_REGISTER + number),
            Storage::Frame(offset) => (FRAME_OFFSET, offset.into(), None),
            Storage::Behind(offset) => (FRAME_OFFSET, offset.into(), Some(DEREFERENCE)),
            Storage::Constant(bits) => (SIGNED_CONSTANT, bits, Some(STACK_VALUE)),
        };
        self.bytes.push(first);
        push_signed(&mut self.bytes, operand);
        self.bytes.extend(last);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_between_fragments_and_after_them_are_padding() {
        let mut locations = Locations::default();
        let first = LocationFragment { offset: 0, size: 1, storage: Storage::Register(3) };
        let second = LocationFragment { offset: 8, size: 4, storage: Storage::Frame(-16) };
        locations.add_span(2..9, 16, &[first, second]);
        locations.end_spans();
        locations.end_spans();
        let expression = [0x53, PIECE, 1, PIECE, 7, FRAME_OFFSET, 0x70, PIECE, 4, PIECE, 4];
        assert_eq!(
            locations.get(0),
            (&[&[OFFSET_PAIR, 2, 9, 11], &expression[..]].concat()[..], true)
        );
        assert_eq!(locations.get(1), (&[][..], false));
    }
}
