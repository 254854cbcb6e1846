//! The text form, for tests and debugging. It prints with `Display` and is read by [`parse`].
//!
//! ```text
//! func %main.first(ptr, i64) -> (i64) no_split {
//!   a0 = variable {16 8 p_ @"type:string"} 1 "name"
//! b0:
//!   v0 = param.ptr 0
//!   v1 = param.i64 1
//!   boundscheck index signed 0, v1
//!   v2 = load.i64 v0[8]
//!   return v2
//! }
//! ```
//!
//! Constants stand where they are used: `5` is an `I64`, and others are `5:i8`, `1.5:f64` and `nil`.
//! `@name` is data (a `Ptr`), `%name` is a function (an `I64`), and `s0` is a slot. A layout gives
//! its size, its alignment, a letter for each word, and its descriptor. A phi names the predecessor
//! of each value. Offsets in a signature are left out where they are the usual ones. Positions are
//! comments, printed only by `{:#}`.

mod parse;
mod print;
mod words;

pub use parse::parse;
