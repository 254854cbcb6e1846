//! Everything around the compiler: the toolchain, modules, packages, the cache, scheduling and
//! outside tools. Nothing here prints; it reports [`Event`]s and returns [`Error`]s.
//!
//! A command opens a [`Session`], loads a [`Graph`], runs a [`Build`], and links what it needs.

mod build;
mod cache;
mod digest;
mod environment;
mod error;
mod files;
mod godebug;
mod load;
mod modules;
pub mod process;
mod report;
mod session;
mod settings;
mod test_cache;
mod toolchain;
mod toolexec;

pub use build::{Build, Destination, Goal, Program, Purpose};
pub use cache::{cache_directory, clean_cache};
pub(crate) use digest::Digest;
pub use environment::{Environment, current_directory, split_words};
pub use error::{Context, Error, Result};
pub use files::{Stamp, absolute, find_program};
pub use gannet_compile::{CounterMode, Explanation, Question, Row, Stage};
pub use load::{Graph, Import, Package, PackageId, Test, Variant, is_source_name};
pub use modules::{Module, ModuleVersion, Modules, Selection, with_modules};
pub use report::{Event, Reporter, Timing};
pub use session::Session;
pub use settings::{ModuleMode, PackageFlags, Settings, flag_value, split_flag};
pub use test_cache::TestCache;
pub use toolchain::{GO_RELEASE, Toolchain, check_depth, is_being_probed, stock_go};
pub use toolexec::{compile_for_go, compiler_version};
