//! What a processor can compute, and at what cost: its vectors, and its conversions out of range.

use crate::Architecture;

/// What converting a float gives where the integer type cannot hold it. Go leaves that open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOverflow {
    /// The least signed integer, also for a NaN.
    Least,
    /// The nearest integer that the type holds, and zero for a NaN.
    Nearest,
}

/// The operations on lanes that some processor lacks or is slow at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorOp {
    /// Loads elements of this many bytes into wider lanes.
    LoadWidening(u32),
    /// Stores lanes as narrower elements of this many bytes.
    StoreNarrowing(u32),
    /// Takes each lane from one of two vectors, by a mask.
    Blend,
    /// The lower half of each product.
    Multiply,
    /// Adds a product of floats, with one rounding.
    MultiplyAdd,
    /// The upper half of each product of unsigned lanes.
    MultiplyHigh,
    /// The upper half of each product of signed lanes.
    MultiplyHighSigned,
    /// The lesser or the greater of unsigned lanes.
    Extreme,
    /// The lesser or the greater of signed lanes.
    ExtremeSigned,
    /// The mask of the lanes that are equal.
    Equal,
    /// The mask of the signed lanes that are less.
    Less,
    /// Shifts in zeros.
    Shift,
    /// Shifts in the sign.
    ShiftSigned,
}

/// The vectors that code may use.
#[derive(Clone, Copy, Debug)]
pub struct Vectors {
    /// The bytes in one.
    pub size: u32,
    /// The runtime saves all of them when a signal preempts a goroutine.
    pub survive_preemption: bool,
    /// A loop's body of at most this many instructions runs faster if it is written twice.
    pub most_repeated: Option<u32>,
    extension: Extension,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Extension {
    Sse2,
    Sse42,
    Avx2,
    Neon,
}

impl Architecture {
    /// The result of a conversion that is out of range.
    pub fn float_overflow(self) -> FloatOverflow {
        match self {
            Self::Amd64 { .. } => FloatOverflow::Least,
            Self::Arm64 { .. } => FloatOverflow::Nearest,
        }
    }

    /// Whether a product of floats goes into a sum without being rounded, where Go allows that.
    pub fn fuses_products(self) -> bool {
        matches!(self, Self::Arm64 { .. })
    }

    /// Whether an instruction divides an integer of two words.
    pub fn divides_two_words(self) -> bool {
        matches!(self, Self::Amd64 { .. })
    }

    /// The best vectors that every processor has.
    pub fn vectors(self) -> Vectors {
        let short = |extension| Vectors {
            size: 16,
            survive_preemption: true,
            most_repeated: Some(16),
            extension,
        };
        match self {
            Self::Arm64 { .. } => short(Extension::Neon),
            Self::Amd64 { level: ..2 } => short(Extension::Sse2),
            Self::Amd64 { level: 2 } => short(Extension::Sse42),
            Self::Amd64 { level: 3.. } => Vectors {
                size: 32,
                survive_preemption: false,
                most_repeated: None,
                extension: Extension::Avx2,
            },
        }
    }
}

impl Vectors {
    /// Whether the back end can do `op` on lanes of this many bytes.
    pub fn has(self, op: VectorOp, lane: u32) -> bool {
        use VectorOp::*;
        let is_neon = self.extension == Extension::Neon;
        match op {
            StoreNarrowing(_) | Shift | ShiftSigned if is_neon => true,
            Multiply if is_neon => lane < 8,
            MultiplyAdd => is_neon,
            LoadWidening(_) | Blend | Equal | Less => true,
            StoreNarrowing(to) => lane < 8 || to == 4,
            Multiply | ShiftSigned => matches!(lane, 2 | 4),
            MultiplyHigh => lane == 4,
            MultiplyHighSigned => lane == 4 && (is_neon || self.extension == Extension::Avx2),
            Extreme | ExtremeSigned => lane < 8,
            Shift => lane > 1,
        }
    }

    /// About how many instructions `op` takes on lanes of this many bytes.
    pub fn cost(self, op: VectorOp, lane: u32) -> u32 {
        use VectorOp::*;
        if self.extension == Extension::Neon {
            return match op {
                LoadWidening(narrow) | StoreNarrowing(narrow) => (lane / narrow).ilog2() + 1,
                MultiplyHigh | MultiplyHighSigned => 3,
                _ => 1,
            };
        }
        match (op, lane) {
            (Blend, _) => 3,
            (MultiplyHigh | MultiplyHighSigned, _) => 6,
            _ if self.extension != Extension::Sse2 => 1,
            (LoadWidening(from), _) => (lane / from).ilog2() + 1,
            (Multiply | Extreme, 4) | (Less, 8) => 7,
            (ExtremeSigned, 1 | 4) | (Equal, 8) => 4,
            _ => 1,
        }
    }
}
