//! The Go releases, and the numbers in which they differ.

use std::fmt;

use gannet_base::Sym;
use serde::{Deserialize, Serialize};

use crate::Helper;

/// A Go release, whatever its patch level.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum Release {
    /// Go 1.26.
    #[default]
    Go1_26,
    /// Go 1.27.
    Go1_27,
}

/// The numbers of an object file that are not the same in every release.
#[derive(Clone, Copy, Debug)]
pub struct ObjectNumbers {
    /// The relocation that orders two initialization tasks.
    pub init_order: u16,
    /// The relocation that gives a function's index among the addresses of its DWARF unit.
    pub dwarf_address_index: u16,
    /// The relocation that gives an address as its distance from the start of its DWARF unit.
    pub dwarf_unit_offset: u16,
    /// The bit of a symbol's second flag byte that marks a wrapper between calling conventions.
    pub abi_wrapper: u8,
    /// The one that marks a definition which only the standard library may name, if there is one.
    pub standard_linkname: u8,
}

impl Release {
    /// Every release, oldest first.
    pub const ALL: [Self; 2] = [Self::Go1_26, Self::Go1_27];

    /// The `N` of `go1.N`.
    pub const fn minor(self) -> u32 {
        match self {
            Self::Go1_26 => 26,
            Self::Go1_27 => 27,
        }
    }

    /// The release `go1.minor`, if it is one of these.
    pub fn from_minor(minor: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|release| release.minor() == minor)
    }

    /// What its linker reads in an object.
    pub const fn object_numbers(self) -> ObjectNumbers {
        let (init_order, dwarf_address_index, dwarf_unit_offset, abi_wrapper, standard_linkname) =
            match self {
                Self::Go1_26 => (99, 103, 95, 32, 0),
                Self::Go1_27 => (102, 106, 98, 64, 32),
            };
        ObjectNumbers {
            init_order,
            dwarf_address_index,
            dwarf_unit_offset,
            abi_wrapper,
            standard_linkname,
        }
    }

    /// Whether it has `go:linknamestd`, which opens a definition to the standard library alone.
    pub const fn has_standard_linknames(self) -> bool {
        self.object_numbers().standard_linkname != 0
    }

    /// Whether a map's descriptor says where a group's keys and its elements are, each apart.
    pub fn describes_map_strides(self) -> bool {
        self >= Self::Go1_27
    }

    /// The function that allocates just objects of this `size`, if there is one. It takes what
    /// [`Helper::Allocate`] does. Go 1.26 has them too, though its own compiler does not call them.
    pub fn allocator(self, size: u64, has_pointers: bool) -> Option<Sym> {
        const CLASSES: [u64; 18] =
            [8, 16, 24, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256];
        let classes = if self == Self::Go1_26 { &CLASSES[..] } else { &CLASSES[..7] };
        let class = 1 + classes.iter().position(|&limit| size <= limit)?;
        let general = Helper::Allocate.sym();
        Some(Sym::func(&match self {
            _ if has_pointers => format!("{general}SmallScanNoHeaderSC{class}"),
            _ if size >= 16 => format!("{general}SmallNoScanSC{class}"),
            Self::Go1_26 => format!("{general}TinySize{size}"),
            Self::Go1_27 => format!("{general}TinySC2"),
        }))
    }
}

/// Whether `func` is [`Helper::Allocate`], or one of the [allocators](Release::allocator) for one size.
pub fn is_allocator(func: Sym) -> bool {
    let rest = func.name().as_str().strip_prefix(Helper::Allocate.sym().name().as_str());
    rest.is_some_and(|rest| rest.is_empty() || rest.ends_with(|last: char| last.is_ascii_digit()))
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "go1.{}", self.minor())
    }
}
