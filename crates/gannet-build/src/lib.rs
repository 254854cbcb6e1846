//! Turns packages into executables: the task graph, the tools around the compiler, and what is
//! remembered of tests. Nothing here prints; it reports [`Event`]s and returns [`Error`]s.
//!
//! A command opens a [`Session`], loads a [`Graph`], runs a [`Build`], and links what it needs. What
//! it meets of the crates below is exported from here too.

mod build;
mod inputs;
mod installing;
mod loading;
mod platform;
mod published;
mod response;
mod session;
mod settings;
mod test_cache;
mod test_log;
mod toolexec;

pub use build::{Build, Destination, Goal, Linked, Program, Purpose, is_build_output};
pub use build::{ExportFile, LOOKUPS, Library, VetReport, VetRequest, Vetted};
pub use gannet_cache::{CachePart, DEFAULT_CACHE_SIZE, Digest};
pub use gannet_compile::{CounterMode, Explanation, Question, Row, Stage};
pub use gannet_host::{
    Context, Environment, Error, Event, Reporter, Result, Silent, Stamp, Timing, Toolchain,
    absolute, cache_directory, check_depth, current_directory, fail, find_program, flag_value,
    has_godebug, is_being_probed, process, relative, split_flag, split_words, stock_go, system,
    variable,
};
pub use gannet_load::{
    Graph, Import, Package, PackageFlags, PackageId, ProfileChoice, Test, Variant, is_source_name,
};
pub use gannet_modules::{Module, ModuleMode, ModuleVersion, Modules, Selection};
pub use inputs::Inputs;
pub use loading::with_modules;
pub use session::{Session, current_toolchain};
pub use settings::Settings;
pub use test_cache::{Pass, TestCache};
pub use test_log::TestLog;
pub use toolexec::{compile_for_go, compiler_version, stamp_for_go};
