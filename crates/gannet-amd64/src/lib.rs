//! The back end for x86-64: registers, instruction selection and encoding.

mod assembler;
mod barrier_check;
mod emit;
mod encoding;
mod instruction;
mod listing;
mod machine;
mod prologue;
mod registers;
mod select;
mod sequences;
mod steps;

use gannet_codegen::Backend;

use crate::machine::Amd64;

/// Generates and lists code for `GOARCH=amd64`.
pub static BACKEND: Backend = Backend::of::<Amd64>();

type Code = gannet_codegen::Code<Amd64>;
type Inst = gannet_codegen::Inst<Amd64>;
