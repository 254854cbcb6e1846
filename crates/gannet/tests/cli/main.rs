//! Tests of the `gannet` command, run as a user would run it.

mod building;
mod cache;
mod cgo;
mod debugging;
mod directives;
mod downloads;
mod environment;
mod explain;
mod incremental;
mod instruments;
mod layers;
mod loading;
mod mmu;
mod module_files;
mod programs;
mod stamps;
mod support;
mod testing;
mod verdicts;
