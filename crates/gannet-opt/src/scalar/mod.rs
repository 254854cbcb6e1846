//! Passes over values and branches.

mod clean;
mod cold;
mod divide;
mod fuse;
mod masks;
mod propagate;
mod select;
mod simplify;
mod thread;

pub use clean::Cleaner;
pub use cold::{mark_cold_blocks, spread_cold_blocks};
pub use divide::expand_divisions;
pub use fuse::fuse_products;
pub use masks::{drop_masks, expand_masks};
pub use propagate::propagate_constants;
pub use select::{can_speculate, convert_branches};
pub use simplify::Simplifier;
pub use thread::{is_threadable, thread, thread_branches};
