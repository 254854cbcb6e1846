//! DWARF 5 or 4, as the fragments that the Go linker puts together.
//!
//! The linker supplies the units, the abbreviations, the headers and the unwinding tables, and makes
//! the entry of each type from its descriptor. A fragment is therefore never a whole DWARF structure,
//! and has holes for what only the linker knows.

mod entries;
mod lines;
mod locations;
mod regions;

use gannet_base::Sym;
use gimli::leb128::write::Leb128;

pub use self::entries::{Entries, write_constant, write_origin, write_variable};
pub use self::lines::write_lines;
pub use self::locations::{LocationFragment, Locations, Storage};

/// Bytes with holes.
#[derive(Default)]
pub struct Fragment {
    pub bytes: Vec<u8>,
    pub holes: Vec<(u32, Hole)>,
}

/// What the linker fills in.
#[derive(Clone, Copy)]
pub enum Hole {
    /// The address of the function or variable that the fragment is about, plus an offset.
    Address(u32),
    /// How far such an address is from the start of the unit.
    UnitOffset(u32),
    /// The index of that address in the unit's table.
    AddressIndex,
    /// The entry of the type with this descriptor.
    Type(Sym),
    /// No bytes: the type with this descriptor needs an entry, as an interface may hold it.
    DynamicType(Sym),
    /// The entry that names this inlined function.
    Origin(Sym),
    /// This offset in the function's lists of ranges.
    Ranges(u32),
    /// This offset in the function's lists of locations.
    Locations(u32),
}

impl Hole {
    pub fn size(self) -> u8 {
        match self {
            Self::Address(_) | Self::UnitOffset(_) => 8,
            Self::DynamicType(_) => 0,
            _ => 4,
        }
    }
}

impl Fragment {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.holes.clear();
    }

    pub fn hole(&mut self, hole: Hole) {
        self.holes.push((self.len(), hole));
        self.bytes.resize(self.bytes.len() + usize::from(hole.size()), 0);
    }

    fn len(&self) -> u32 {
        self.bytes.len() as u32
    }

    fn put(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    fn text(&mut self, text: &str) {
        self.put(text.as_bytes());
        self.bytes.push(0);
    }

    fn unsigned(&mut self, number: u32) {
        push_unsigned(&mut self.bytes, number);
    }

    fn signed(&mut self, number: i64) {
        push_signed(&mut self.bytes, number);
    }
}

/// Ends the children of an entry.
const END: u8 = 0;

/// Most numbers take one byte, and pushing that is several times faster than copying a slice.
#[inline]
fn push_unsigned(out: &mut Vec<u8>, number: u32) {
    match number {
        ..0x80 => out.push(number as u8),
        _ => out.extend_from_slice(Leb128::unsigned(number.into()).bytes()),
    }
}

fn push_signed(out: &mut Vec<u8>, number: i64) {
    out.extend_from_slice(Leb128::signed(number).bytes());
}
