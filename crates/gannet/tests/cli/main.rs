//! Tests of the `gannet` command, run as a user would run it.

mod building;
mod cache;
mod cache_faults;
mod cgo;
mod cleaning;
mod debugging;
mod directives;
mod downloads;
mod environment;
mod explain;
mod flags;
mod incremental;
mod instruments;
mod layers;
mod loading;
mod mmu;
mod module_files;
mod outputs;
mod programs;
mod stamps;
mod support;
mod test_cache;
mod test_output;
mod testing;
mod verdicts;
mod watching;
