//! Export data: the description of a package that `go/importer` and `golang.org/x/tools` read.
//!
//! Those tools want declarations as they are written, with aliases, the names of parameters and
//! positions. The checker keeps none of that. So [`describe`] reads the syntax of a checked package
//! again, and takes from the checker only what is not written: constants, the lengths of arrays,
//! and the types of some variables. Its result is a table of *spellings*, which names the
//! declarations of other packages without holding them.
//!
//! Export data has to hold all that it mentions. A [`Closure`] gathers that from the tables of a
//! package and of its imports, and writes it.

mod closure;
mod describe;
mod spelling;
mod write;

pub use closure::Closure;
pub use describe::{Description, Setting, describe};
pub use write::{Format, package_definition};
