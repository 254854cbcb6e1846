//! The machine that Gannet runs on: its files, settings and processes, and the Go distribution.
//!
//! Nothing from here to `gannet-build` prints; it reports [`Event`]s and returns [`Error`]s.

mod environment;
mod error;
mod files;
pub mod process;
mod report;
pub mod system;
mod toolchain;
mod words;

pub use environment::{Environment, cache_directory, current_directory, has_godebug, variable};
pub use error::{Context, Error, Result};
pub use files::directory::Directory;
pub use files::{
    EntryKind, Files, Stamp, absolute, below, decode, find_program, find_programs,
    has_lone_returns, join, relative,
};
pub use report::{Event, Reporter, Silent, Timing};
pub use toolchain::{
    GoVersion, Toolchain, Wishes, check_depth, is_being_probed, release_of, stock_go,
    supported_releases,
};
pub use words::{flag_value, split_flag, split_words};
