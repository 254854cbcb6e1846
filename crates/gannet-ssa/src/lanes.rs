//! Operations on all the lanes of a [`Ty::Vector`] at once.
//!
//! Each comes with the type of its lanes. A mask is a vector whose lanes are all ones or all zeros.

use serde::{Deserialize, Serialize};

use crate::Ty;

/// The operation of an [`Intrinsic::Lanes`](crate::Intrinsic::Lanes).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LaneOp {
    /// Puts a scalar of the lanes' type in each lane.
    Splat,
    /// Gives the first lane as a scalar.
    First,
    /// Reads a narrower integer of this type for each lane from an address, extending it with zeros.
    Load(Ty),
    /// Like `Load`, extending the sign.
    LoadSigned(Ty),
    /// Writes each lane of the second value, narrowed to this type, to an address. Unless the lanes
    /// are `I64`s and the type is `I32`, they fit it as unsigned numbers.
    Store(Ty),
    /// Moves the bytes that start at a constant power of two to the front. The rest are undefined.
    Slide,
    /// Adds up each eight unsigned bytes as an `I64`.
    SumBytes,
    /// Addition.
    Add,
    /// Subtraction.
    Sub,
    /// Multiplication of floats, or of the integers that the target can multiply.
    Mul,
    /// The product of the first two vectors of floats plus the third, rounded once.
    MulAdd,
    /// The high halves of signed products of `I32`s.
    MulHigh,
    /// The high halves of unsigned products of `I32`s.
    MulHighU,
    /// Division of floats.
    Div,
    /// The square roots of floats.
    Sqrt,
    /// The lesser of signed integers narrower than `I64`, like the next three.
    Min,
    /// The greater of signed integers.
    Max,
    /// The lesser of unsigned integers.
    MinU,
    /// The greater of unsigned integers.
    MaxU,
    /// Bitwise and.
    And,
    /// The second value without the bits of the first.
    AndNot,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
    /// Shifts integers left by a constant.
    Shl,
    /// Shifts integers right by a constant, copying the sign.
    Shr,
    /// Shifts integers right by a constant, filling with zeros.
    ShrU,
    /// The mask of equal lanes.
    Eq,
    /// The mask of lesser lanes, of signed integers or floats.
    Lt,
    /// The mask of lesser or equal floats.
    Le,
    /// The second value where the first, a mask, is set, and elsewhere the third.
    Blend,
    /// Says that no long vector is live any more. It must come before a call or a return.
    Finish,
}
