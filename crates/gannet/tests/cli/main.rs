//! Tests of the `gannet` command, run as a user would run it.

mod building;
mod cache;
mod debugging;
mod incremental;
mod loading;
mod programs;
mod support;
mod testing;
