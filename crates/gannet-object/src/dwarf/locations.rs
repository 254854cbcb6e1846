//! Where variables are, as DWARF expressions.

use std::ops::Range;

use gimli::constants as dw;
use gimli::leb128::write::Leb128;
use serde::{Deserialize, Serialize};

use super::{push_signed, push_unsigned};

/// Somewhere that all or part of a variable can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// In the register with this DWARF number.
    Register(u8),
    /// This far above the caller's stack pointer.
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
    #[serde(with = "serde_bytes")]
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
        self.bytes.push(dw::DW_LLE_offset_pair.0);
        push_unsigned(&mut self.bytes, code.start);
        push_unsigned(&mut self.bytes, code.end);
        // The expression's length comes before it, and nearly always takes one byte.
        let start = self.bytes.len();
        self.bytes.push(0);
        self.expression(size, fragments);
        match Leb128::unsigned((self.bytes.len() - start - 1) as u64).bytes() {
            &[length] => self.bytes[start] = length,
            length => _ = self.bytes.splice(start..=start, length.iter().copied()),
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
            self.bytes.push(dw::DW_OP_piece.0);
            push_unsigned(&mut self.bytes, size);
        }
    }

    fn storage(&mut self, storage: Storage) {
        let (first, operand, last) = match storage {
            Storage::Register(number @ ..32) => return self.bytes.push(dw::DW_OP_reg0.0 + number),
            Storage::Register(number) => {
                self.bytes.push(dw::DW_OP_regx.0);
                return push_unsigned(&mut self.bytes, number.into());
            }
            Storage::Frame(offset) => (dw::DW_OP_fbreg, offset.into(), None),
            Storage::Behind(offset) => (dw::DW_OP_fbreg, offset.into(), Some(dw::DW_OP_deref)),
            Storage::Constant(bits) => (dw::DW_OP_consts, bits, Some(dw::DW_OP_stack_value)),
        };
        self.bytes.push(first.0);
        push_signed(&mut self.bytes, operand);
        self.bytes.extend(last.map(|op| op.0));
    }
}

/// The code and the expression of each of the `members` of a list.
pub(super) fn spans(mut members: &[u8]) -> impl Iterator<Item = (Range<u32>, &[u8])> {
    std::iter::from_fn(move || {
        let mut rest = members.get(1..)?.iter();
        let mut number = || crate::pc_table::read_varint(&mut rest.by_ref().copied());
        let (code, length) = (number()?..number()?, number()?);
        let expression;
        (expression, members) = rest.as_slice().split_at(length as usize);
        Some((code, expression))
    })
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
        let (piece, frame) = (dw::DW_OP_piece.0, dw::DW_OP_fbreg.0);
        let expression = [dw::DW_OP_reg3.0, piece, 1, piece, 7, frame, 0x70, piece, 4, piece, 4];
        assert_eq!(
            locations.get(0),
            (&[&[dw::DW_LLE_offset_pair.0, 2, 9, 11], &expression[..]].concat()[..], true)
        );
        assert_eq!(locations.get(1), (&[][..], false));
    }

    #[test]
    fn high_registers_and_long_expressions_take_more_bytes() {
        let fragment =
            |offset| LocationFragment { offset, size: 1, storage: Storage::Register(64) };
        let mut locations = Locations::default();
        locations.add_span(0..1, 40, &Vec::from_iter((0..40).map(fragment)));
        locations.end_spans();
        let expression = [dw::DW_OP_regx.0, 64, dw::DW_OP_piece.0, 1].repeat(40);
        assert_eq!(locations.get(0).0[3..], [&[0xa0, 1], &expression[..]].concat());
    }
}
