//! The symbols that an object defines or wants, by hash. It is made once for all the links of a command.

use bytemuck::{Pod, Zeroable};
use gannet_object::format::{FILE_LOCAL, aux, flag, kind};
use gannet_target::link::described_type;
use twox_hash::XxHash3_128;

use super::{ALIAS, Object};

/// What makes two symbols the same one: a hash of 128 bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Key(pub [u64; 2]);

impl Key {
    #[inline]
    pub fn hashed(bytes: &[u8]) -> Self {
        bytemuck::cast(XxHash3_128::oneshot(bytes))
    }

    /// A descriptor has one key with the DWARF entry that is made from it.
    #[inline]
    pub fn named(name: &[u8], abi: u16) -> Self {
        match described_type(name) {
            Some(name) if abi == 0 => Self::descriptor(name),
            _ => Self::hashed(name).mixed(abi.into()),
        }
    }

    /// That of the descriptor of the type with this link name.
    pub fn descriptor(name: &[u8]) -> Self {
        Self::hashed(name).mixed(2)
    }

    #[inline]
    fn mixed(self, number: u64) -> Self {
        Self([self.0[0] ^ number.wrapping_mul(0x9e37_79b9_7f4a_7c15), self.0[1]])
    }
}

/// How good a claim to a name is. A stronger one replaces a weaker.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    Reference,
    /// An empty instance, which is how an object refers to one.
    StandIn,
    /// A function without code, which describes calls that were inlined.
    Outline,
    /// A variable without contents.
    Blank,
    /// Other objects may define it too.
    Shared,
    Sole,
}

/// The bits of [`Claim::marks`].
pub mod mark {
    pub const CODE: u8 = 1;
    pub const TYPE: u8 = 2;
    pub const STRING: u8 = 4;
    pub const ALIAS: u8 = 8;
}

/// What an object says of a symbol, as far as the choice among several goes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Claim {
    pub size: u32,
    strength: u8,
    pub marks: u8,
    /// The object among those of its archive.
    pub member: u16,
}

impl Claim {
    #[inline]
    pub fn strength(self) -> Strength {
        use Strength::*;
        [Reference, StandIn, Outline, Blank, Shared, Sole][usize::from(self.strength)]
    }

    #[inline]
    pub fn is_defined(self) -> bool {
        self.strength > Strength::StandIn as u8
    }
}

/// A symbol of one object that others may name, or that relocations may refer to.
#[derive(Clone, Copy)]
pub struct Mention {
    pub key: Key,
    pub index: u32,
    pub claim: Claim,
}

impl Object {
    #[inline]
    pub fn key(&self, index: u32) -> Key {
        let entry = self.file.entry(index);
        match self.file.hash(index) {
            Some(hash) => Key::hashed(hash).mixed(3),
            None if entry.abi == FILE_LOCAL || entry.name.is_empty() => {
                self.salt.mixed(index.into())
            }
            None => Key::named(entry.name, entry.abi),
        }
    }

    /// All its symbols but the tables that are attached to others.
    pub fn mentions(&self) -> &[Mention] {
        let is_mentioned = |&index: &u32| {
            let entry = self.file.entry(index);
            !entry.name.is_empty() && !(kind::DWARF_UNIT..=kind::DWARF_LINES).contains(&entry.kind)
        };
        let mention = |index| Mention { key: self.key(index), index, claim: self.claim(index) };
        let all = 0..self.file.references().end;
        self.mentions.get_or_init(|| all.filter(is_mentioned).map(mention).collect())
    }

    fn claim(&self, index: u32) -> Claim {
        if !self.file.definitions().contains(&index) {
            return Claim::zeroed();
        }
        let (file, entry) = (&self.file, self.file.entry(index));
        let is_code = [kind::TEXT, kind::TEXT + kind::CHECKED].contains(&entry.kind);
        let is_hashed = file.hash(index).is_some();
        let strength = match entry.size {
            0 if is_code && is_hashed => Strength::StandIn,
            _ if is_code && file.data(index).is_empty() => Strength::Outline,
            _ if is_hashed || entry.flags & flag::DUPLICATE_OK != 0 => Strength::Shared,
            _ if file.data(index).is_empty() && file.relocations(index).len() == 0 => {
                Strength::Blank
            }
            _ => Strength::Sole,
        };
        let is_string = |(role, it): (u8, Option<u32>)| {
            let name = || described_type(file.entry(it?).name);
            role == aux::GO_TYPE && name() == Some(b"string")
        };
        let marks = [
            (is_code, mark::CODE),
            (entry.flags & flag::GO_TYPE != 0, mark::TYPE),
            (!is_code && file.attachments(index).any(is_string), mark::STRING),
            (entry.kind == ALIAS, mark::ALIAS),
        ];
        let marks = marks.iter().filter(|it| it.0).map(|it| it.1).sum();
        Claim { size: entry.size, strength: strength as u8, marks, member: 0 }
    }
}
