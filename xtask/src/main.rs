//! The checks that are too slow for `cargo test`. Run them as `cargo xtask COMMAND`.

mod allocations;
mod bench;
mod code;
mod conformance;
mod corpus;
mod edits;
mod fuzz;
mod tools;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::tools::Tools;

/// Gannet's conformance runner, benchmarks and corpus.
#[derive(Parser)]
#[command(name = "cargo xtask")]
struct Arguments {
    /// The executable to test [default: a fresh release build]
    #[arg(long, global = true, value_name = "PATH")]
    tool: Option<PathBuf>,
    /// The Go toolchain to work with, such as go1.27.3, which is downloaded if need be
    #[arg(long, global = true, value_name = "NAME", default_value = "local")]
    toolchain: String,
    /// What `conformance` and `fuzz` build for, such as linux/arm64 [default: this machine]
    #[arg(long, global = true, value_name = "GOOS/GOARCH")]
    target: Option<String>,
    /// The program that runs the target's executables, such as qemu-aarch64
    #[arg(long, global = true, value_name = "PROGRAM", requires = "target")]
    exec: Option<PathBuf>,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Run the Go distribution's own tests in place, against the list of known failures
    Conformance(conformance::Options),
    /// Measure build speed and code speed beside the stock toolchain
    Bench(bench::Options),
    /// Build and run programs that use real modules, and compare with the stock toolchain
    Corpus(corpus::Options),
    /// Compare random programs with the stock compiler's, with and without optimization
    Fuzz(fuzz::Options),
    /// Check that small functions allocate no more than with the stock compiler
    Allocations(allocations::Options),
}

fn main() -> anyhow::Result<ExitCode> {
    let arguments = Arguments::parse();
    let mut tools = Tools::find(arguments.tool, &arguments.toolchain)?;
    if let Some(target) = &arguments.target {
        let takes_one = matches!(arguments.task, Task::Conformance(_) | Task::Fuzz(_));
        anyhow::ensure!(takes_one, "only conformance and fuzz take --target");
        tools.aim_at(target, arguments.exec)?;
    }
    let passed = match arguments.task {
        Task::Conformance(options) => conformance::run(&tools, &options)?,
        Task::Bench(options) => bench::run(&tools, &options).map(|()| true)?,
        Task::Corpus(options) => corpus::run(&tools, &options)?,
        Task::Fuzz(options) => fuzz::run(&tools, &options)?,
        Task::Allocations(options) => allocations::run(&tools, &options)?,
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
