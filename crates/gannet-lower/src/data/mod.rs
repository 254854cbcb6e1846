//! A package's data: its variables, their initializers, and literals that need no code.

pub mod embed;
pub mod initialize;
pub mod linkname;
pub mod precompute;
pub mod statics;
