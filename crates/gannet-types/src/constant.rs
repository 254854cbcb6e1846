//! Exact constant values.

/// An exact constant. Lowering reads it as the type of the expression that holds it, which in
/// generic code may be any type that can represent it: an integer may be read as a float or complex.
#[derive(Clone, Debug)]
pub enum Constant {}

impl Constant {
    /// A boolean as 0 or 1, or the low 64 bits of a whole number in two's complement.
    pub fn to_bits(&self) -> i64 {
        todo!()
    }

    /// The real and imaginary parts of a number, each rounded once to single precision.
    pub fn to_f32_parts(&self) -> (f32, f32) {
        todo!()
    }

    /// The real and imaginary parts of a number, each rounded to double precision.
    pub fn to_f64_parts(&self) -> (f64, f64) {
        todo!()
    }

    /// The bytes, if this is a string.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        todo!()
    }
}
