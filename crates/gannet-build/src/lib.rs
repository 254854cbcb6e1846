//! Everything around the compiler: the toolchain, modules, packages, the cache, scheduling and
//! outside tools. Nothing here prints; it reports [`Event`]s and returns [`Error`]s.
//!
//! A command opens a [`Session`], loads a [`Graph`], runs a [`Build`], and links what it needs.

mod ancestry;
mod build;
mod cache;
mod digest;
mod environment;
mod error;
mod files;
mod godebug;
mod inputs;
mod load;
mod modules;
pub mod process;
mod report;
mod response;
mod session;
mod settings;
mod test_cache;
mod test_log;
mod toolchain;
mod toolexec;

pub use ancestry::GoCommand;
pub use build::{Build, Destination, Goal, Linked, Program, Purpose, is_build_output};
pub use cache::{CachePart, cache_directory};
pub use digest::Digest;
pub use environment::{Environment, current_directory, has_godebug, split_words};
pub use error::{Context, Error, Result};
pub use files::{Stamp, absolute, find_program};
pub use gannet_compile::{CounterMode, Explanation, Question, Row, Stage};
pub use inputs::Inputs;
pub use load::{Graph, Import, Package, PackageId, Test, Variant, is_source_name};
pub use modules::{Module, ModuleVersion, Modules, Selection, with_modules};
pub use report::{Event, Reporter, Silent, Timing};
pub use session::{Session, current_toolchain};
pub use settings::{ModuleMode, PackageFlags, Settings, flag_value, split_flag};
pub use test_cache::{Pass, TestCache};
pub use test_log::TestLog;
pub use toolchain::{Toolchain, check_depth, is_being_probed, stock_go};
pub use toolexec::{compile_for_go, compiler_version};
