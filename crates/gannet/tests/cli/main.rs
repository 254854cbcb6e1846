//! Tests of the `gannet` command, run as a user would run it.

mod building;
mod cache;
mod debugging;
mod explain;
mod incremental;
mod initialization;
mod instruments;
mod layers;
mod linking;
mod loading;
mod mmu;
mod programs;
mod support;
mod testing;
