//! Passes over values and branches.

mod clean;
mod simplify;

pub use clean::{Cleaner, mark_cold_blocks};
pub use simplify::Simplifier;
