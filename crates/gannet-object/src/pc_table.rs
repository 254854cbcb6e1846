//! Tables from code offsets to numbers, in the runtime's encoding.
//!
//! A table is a series of runs. Each is the change of the value, which starts at -1, and a length.

use std::borrow::Cow;
use std::cell::Cell;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

/// An encoded table. It is empty if the value is -1 throughout.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PcTable(SmallVec<[u8; 16]>);

impl Serialize for PcTable {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for PcTable {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(from).map(|bytes| Self(SmallVec::from_slice(bytes)))
    }
}

thread_local! {
    static SPARE: Cell<Vec<u8>> = Cell::default();
}

impl PcTable {
    /// The table for `size` bytes of code in which each of `changes` sets the value from its offset
    /// on. The offsets do not fall, and of several changes at one offset the last counts.
    pub fn new(changes: impl IntoIterator<Item = (u32, i32)>, size: u32) -> Self {
        let mut bytes = SPARE.take();
        let (mut written, mut start, mut value) = (-1, 0, -1);
        let mut apply = |(offset, next): (u32, i32)| {
            if next != value {
                if offset > start {
                    push_run(&mut bytes, value, written, offset - start);
                    written = value;
                }
                (start, value) = (offset, next);
            }
        };
        let mut latest = (0, -1);
        for change in changes.into_iter().take_while(|&(offset, _)| offset < size) {
            if change.0 != latest.0 {
                apply(latest);
            }
            latest = change;
        }
        apply(latest);
        if !bytes.is_empty() || value != -1 {
            push_run(&mut bytes, value, written, size - start);
            bytes.push(0);
        }
        let table = Self(SmallVec::from_slice(&bytes));
        bytes.clear();
        SPARE.set(bytes);
        table
    }

    /// The encoding.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The encoding in which each length counts steps of `unit` bytes.
    pub(crate) fn in_units(&self, unit: u32) -> Cow<'_, [u8]> {
        if unit == 1 || self.0.is_empty() {
            return Cow::from(self.bytes());
        }
        let (mut rest, mut bytes) = (self.0.iter().copied(), Vec::with_capacity(self.0.len()));
        while let Some((change, length)) = read_varint(&mut rest).zip(read_varint(&mut rest)) {
            debug_assert!(length.is_multiple_of(unit));
            push_varint(&mut bytes, change);
            push_varint(&mut bytes, length / unit);
        }
        bytes.push(0);
        bytes.into()
    }

    /// Each run's first offset and value.
    pub fn runs(&self) -> impl Iterator<Item = (u32, i32)> {
        table_runs(&self.0)
    }

    /// The value at `offset`.
    pub fn at(&self, offset: u32) -> i32 {
        self.runs().take_while(|&(start, _)| start <= offset).last().map_or(-1, |(_, value)| value)
    }
}

/// The first offset and the value of each run of an encoded table.
pub fn table_runs(table: &[u8]) -> impl Iterator<Item = (u32, i32)> {
    let mut bytes = table[..table.len().saturating_sub(1)].iter().copied();
    let (mut offset, mut value) = (0, -1i32);
    std::iter::from_fn(move || {
        let change = read_varint(&mut bytes)?;
        value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
        let start = offset;
        offset += read_varint(&mut bytes)?;
        Some((start, value))
    })
}

#[inline]
fn push_run(bytes: &mut Vec<u8>, value: i32, previous: i32, length: u32) {
    let change = value.wrapping_sub(previous);
    push_varint(bytes, (change << 1 ^ change >> 31) as u32);
    push_varint(bytes, length);
}

/// Appends `number`, seven bits to a byte.
#[inline]
pub(crate) fn push_varint(bytes: &mut Vec<u8>, mut number: u32) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

pub(crate) fn read_varint(bytes: &mut impl Iterator<Item = u8>) -> Option<u32> {
    let mut number = 0;
    for (index, byte) in bytes.enumerate() {
        number |= u32::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_can_count_instructions() {
        assert_eq!(*PcTable::new([(0, 5), (200, -2)], 300).in_units(4), [12, 50, 13, 25, 0]);
        assert!(PcTable::default().in_units(4).is_empty());
    }

    #[test]
    fn equal_neighbours_merge_and_the_last_change_at_an_offset_counts() {
        let table = PcTable::new([(0, 5), (2, 5), (4, 9), (4, 5), (200, -2), (300, 1)], 300);
        assert_eq!(table.bytes(), [12, 0xc8, 1, 13, 100, 0]);
        assert_eq!(table.runs().collect::<Vec<_>>(), [(0, 5), (200, -2)]);
    }

    #[test]
    fn a_table_may_start_at_minus_one() {
        let table = PcTable::new([(3, 0)], 4);
        assert_eq!(table.bytes(), [0, 3, 2, 1, 0]);
        assert_eq!([table.at(2), table.at(3)], [-1, 0]);
        assert!(PcTable::new([(0, -1), (9, -1)], 10).bytes().is_empty());
    }
}
