//! The back end for 64-bit ARM: registers, instruction selection and encoding.

mod assembler;
mod barrier_check;
mod emit;
mod encoding;
mod frames;
mod instruction;
mod listing;
mod machine;
mod registers;
mod select;
mod sequences;
mod slow_paths;
mod steps;

use gannet_codegen::Backend;

use crate::machine::Arm64;

/// Generates and lists code for `GOARCH=arm64`.
pub static BACKEND: Backend = Backend::of::<Arm64>();

type Code = gannet_codegen::Code<Arm64>;
type Inst = gannet_codegen::Inst<Arm64>;
