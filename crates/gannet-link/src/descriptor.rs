//! Reads the descriptor of a type, as it is in an object.

use crate::input::Symbol;
use crate::program::Symbols;
use crate::{Error, Result};

/// The bits of a descriptor's flags.
const HAS_METHODS_RECORD: u8 = 1;
const SPARE_STAR: u8 = 2;
const NAMED: u8 = 4;
const MASK_ON_DEMAND: u8 = 16;

/// The kinds of type, but for the numbers, which the runtime tells apart by size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
    Array,
    Channel,
    Function,
    Interface,
    Map,
    Pointer,
    Slice,
    String,
    Struct,
    UnsafePointer,
}

/// A field of a struct.
pub struct Field<'a> {
    /// The [record](name_in) of its name.
    pub name: Symbol<'a>,
    pub ty: Symbol<'a>,
    pub offset: u64,
}

/// The definition of a descriptor.
#[derive(Clone, Copy)]
pub struct Descriptor<'a>(pub Symbol<'a>);

impl<'a> Descriptor<'a> {
    pub fn of(symbols: Symbols<'a>, symbol: Symbol<'a>) -> Result<Self> {
        let found = Some(symbols.resolve(symbol)?).filter(|it| it.is_definition());
        found
            .map(Self)
            .ok_or_else(|| Error::Invalid(format!("no package defines {}", symbol.name())))
    }

    fn word(self, offset: u32) -> u64 {
        bytemuck::pod_read_unaligned(&self.0.data()[offset as usize..][..8])
    }

    fn has(self, flag: u8) -> bool {
        self.0.data()[20] & flag != 0
    }

    fn target(self, offset: u32) -> Symbol<'a> {
        self.0.target_at(offset).expect("the descriptor is of a kind that has this")
    }

    /// Where the parameters or the fields start, given the size of what is fixed for the kind.
    fn list(self, fixed: u32) -> u32 {
        fixed + if self.has(HAS_METHODS_RECORD) { 16 } else { 0 }
    }

    /// The runtime's number for its kind.
    pub fn kind_number(self) -> u8 {
        self.0.data()[23] & 31
    }

    pub fn kind(self) -> Kind {
        use Kind::*;
        match self.kind_number() {
            ..=1 => Bool,
            2..=6 => Signed,
            7..=12 => Unsigned,
            13 | 14 => Float,
            15 | 16 => Complex,
            number @ 17..=25 => {
                [Array, Channel, Function, Interface, Map, Pointer, Slice, String, Struct]
                    [usize::from(number - 17)]
            }
            _ => UnsafePointer,
        }
    }

    pub fn size(self) -> u64 {
        self.word(0)
    }

    /// The bytes of a value up to the end of its last pointer.
    pub fn pointer_bytes(self) -> u64 {
        self.word(8)
    }

    pub fn is_named(self) -> bool {
        self.has(NAMED)
    }

    /// A bit for each of those words, unless there are too many.
    pub fn mask(self) -> Option<Symbol<'a>> {
        self.0.target_at(32).filter(|_| !self.has(MASK_ON_DEMAND))
    }

    /// What `reflect` prints for it.
    pub fn text(self, symbols: Symbols<'a>) -> Result<&'a [u8]> {
        let (_, text) = name_in(symbols.resolve(self.target(40))?.data());
        Ok(&text[usize::from(self.has(SPARE_STAR))..])
    }

    /// That of an array, a channel, a pointer or a slice.
    pub fn element(self) -> Symbol<'a> {
        self.target(48)
    }

    /// The number of an array's elements, an interface's methods or a struct's fields.
    pub fn length(self) -> u64 {
        self.word(64)
    }

    /// A map's key, element and group of slots.
    pub fn map_parts(self) -> [Symbol<'a>; 3] {
        [48, 56, 64].map(|offset| self.target(offset))
    }

    pub fn fields(self) -> impl Iterator<Item = Field<'a>> {
        let field = move |at| Field {
            name: self.target(at),
            ty: self.target(at + 8),
            offset: self.word(at + 16),
        };
        (self.list(80)..).step_by(24).take(self.length() as usize).map(field)
    }

    /// A function's parameters and results, and whether it is variadic.
    pub fn signature(self) -> (Vec<Symbol<'a>>, Vec<Symbol<'a>>, bool) {
        let counts = self.word(48);
        let mut types = (self.list(56)..).step_by(8).map(|at| self.target(at));
        let parameters = types.by_ref().take(counts as usize & 0xffff).collect();
        (parameters, types.take(counts as usize >> 16 & 0x7fff).collect(), counts >> 31 & 1 == 1)
    }
}

/// The flags and the text of the record by which a descriptor names something.
pub fn name_in(record: &[u8]) -> (u8, &[u8]) {
    let digits = record[1..].iter().position(|&byte| byte < 0x80).map_or(0, |last| last + 1);
    let length = record[1..=digits].iter().rfold(0, |sum, &it| sum << 7 | usize::from(it & 0x7f));
    (record[0], &record[1 + digits..][..length])
}
