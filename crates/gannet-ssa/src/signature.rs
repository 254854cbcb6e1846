//! Shapes in memory and at calls. The IR knows them by these descriptions, not by Go types.

use std::ops::Range;

use gannet_base::{Abi, Sym, define_interned};
use serde::{Deserialize, Serialize};

use crate::Ty;

define_interned! {
    /// An interned [`LayoutData`].
    pub struct Layout(LayoutData);
}

/// The shape of an object in memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LayoutData {
    /// Its size in bytes.
    pub size: u32,
    /// Its alignment in bytes.
    pub align: u32,
    /// A bit for each word, lowest first, set where it holds a pointer. Has no trailing zero bytes.
    pub pointers: Vec<u8>,
    /// Its type descriptor, for the runtime. Present whenever it has pointers, except on
    /// temporaries that are never the target of a write barrier or a heap allocation.
    pub descriptor: Option<Sym>,
    /// Two objects of this shape can overlap in part, as arrays converted from slices do.
    pub may_overlap: bool,
}

impl Layout {
    /// Divides the `range` of an object into the widest scalars that keep its pointers whole.
    pub fn pieces(self, range: Range<u32>) -> impl Iterator<Item = (u32, Ty)> {
        let at = move |offset: u32| {
            let fits = |&size: &u32| offset.is_multiple_of(size) && offset + size <= range.end;
            let ty = Ty::integer([8, 4, 2, 1].into_iter().find(fits)?)?;
            Some((offset, if ty == Ty::I64 && self.is_pointer(offset / 8) { Ty::Ptr } else { ty }))
        };
        std::iter::successors(at(range.start), move |&(offset, ty)| at(offset + ty.size()))
    }
}

impl LayoutData {
    /// Whether any word holds a pointer.
    pub fn has_pointers(&self) -> bool {
        !self.pointers.is_empty()
    }

    /// Whether the word with this index holds a pointer.
    pub fn is_pointer(&self, word: u32) -> bool {
        self.pointers.get(word as usize / 8).is_some_and(|byte| byte >> (word % 8) & 1 == 1)
    }
}

define_interned! {
    /// An interned [`SignatureData`].
    pub struct Signature(SignatureData);
}

/// Where the arguments and results of a call go.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SignatureData {
    /// Under [`Abi::Zero`] no part is in a register, and the goroutine and zero registers are
    /// undefined on entry and on return.
    pub abi: Abi,
    /// The parts of the receiver and the parameters. Nothing has size zero.
    pub params: Vec<Part>,
    /// The parts of the results.
    pub results: Vec<Part>,
    /// The bytes that the caller reserves: stack parameters, stack results and spill slots.
    pub frame_size: u32,
    /// For a callee whose body is not analyzed (a runtime helper, or `go:noescape`): what it does
    /// with each parameter part. Such a callee is never inlined.
    pub leaks: Option<Vec<Leak>>,
    /// For a helper whose first result is a new array that might as well be in the frame.
    pub array: Option<NewArray>,
    /// For a call through an itab: the table of [those that are usual](gannet_target::SymName::usual_itabs).
    pub usual_itabs: Option<Sym>,
}

impl Signature {
    /// The same, with this [table](SignatureData::usual_itabs).
    pub fn with_usual_itabs(self, usual_itabs: Option<Sym>) -> Self {
        Self::new(&SignatureData { usual_itabs, ..SignatureData::clone(&self) })
    }
}

/// The array that a helper makes, by the shape of one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum NewArray {
    /// That of `make`. The arguments are a descriptor, the length and the capacity.
    Made(Layout),
    /// That of `append`. The arguments are the old array, the new length, the old capacity, the
    /// number of elements added and a descriptor. The last result is the new capacity.
    Grown(Layout),
}

/// One piece of a parameter or result. Offsets count from the start of the caller's reserved bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Part {
    /// A scalar in the next register of its class. The offset is its spill slot; 0 for a result.
    Register(Ty, u32),
    /// A scalar on the stack.
    Stack(Ty, u32),
    /// An object on the stack. The IR passes its address, and code generation copies it.
    Memory(Layout, u32),
}

impl Part {
    /// The type of the value that stands for it: for an object, its address.
    pub fn ty(self) -> Ty {
        match self {
            Self::Register(ty, _) | Self::Stack(ty, _) => ty,
            Self::Memory(..) => Ty::Ptr,
        }
    }

    /// Whether it is an object on the stack.
    pub fn is_memory(self) -> bool {
        matches!(self, Self::Memory(..))
    }

    /// Its size in bytes.
    pub fn size(self) -> u32 {
        match self {
            Self::Register(ty, _) | Self::Stack(ty, _) => ty.size(),
            Self::Memory(layout, _) => layout.size,
        }
    }

    /// Its offset in the caller's reserved bytes.
    pub fn offset(self) -> u32 {
        let (Self::Register(_, offset) | Self::Stack(_, offset) | Self::Memory(_, offset)) = self;
        offset
    }
}

/// What a callee does with a pointer that it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Leak {
    /// It keeps neither the pointer nor any pointer that it finds through it.
    None,
    /// Pointers stored in the object may escape; the object does not.
    Contents,
    /// The first result part may be this pointer; nothing escapes.
    Result,
    /// Both `Contents` and `Result`.
    ContentsAndResult,
    /// The object escapes.
    Heap,
}
