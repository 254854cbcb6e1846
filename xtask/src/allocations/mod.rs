//! Counts the allocations of small functions as built by Gannet and by the stock compiler. Gannet's
//! may never be more.

mod cases;

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::tools::{Tools, root, run_limited};

const LIMIT: Duration = Duration::from_secs(600);

#[derive(Args)]
pub struct Options {
    /// The seed of the random cases
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many random cases follow those that use each value directly in each way
    #[arg(long, default_value_t = 1000)]
    cases: usize,
}

/// Gives whether Gannet allocated no more in any case. The program stays in `target/allocations`.
pub fn run(tools: &Tools, options: &Options) -> Result<bool> {
    let cases = cases::generate(options.seed, options.cases);
    let mut source = include_str!("prelude.go").to_owned();
    for (number, body) in cases.iter().enumerate() {
        writeln!(source, "\n//go:noinline\nfunc case{number}() {{ {body} }}")?;
    }
    let names: Vec<_> = (0..cases.len()).map(|number| format!("case{number}")).collect();
    writeln!(source, "\nvar cases = []func(){{{}}}", names.join(", "))?;
    let directory = root().join("target/allocations");
    std::fs::create_dir_all(&directory)?;
    std::fs::write(directory.join("main.go"), source)?;

    let stock = count(tools, &tools.go, &directory, "")?;
    let own = count(tools, &tools.gannet, &directory, "-d=verify")?;
    ensure!(stock.len() == cases.len() && own.len() == cases.len(), "some cases did not run");
    let (mut worse, mut better) = (0, 0);
    for (number, body) in cases.iter().enumerate() {
        if own[number] > stock[number] {
            println!("FAIL case{number}: {} against {}: {body}", own[number], stock[number]);
            worse += 1;
        }
        better += usize::from(own[number] < stock[number]);
    }
    println!("Of {} cases, Gannet allocates more in {worse} and less in {better}", cases.len());
    Ok(worse == 0)
}

fn count(tools: &Tools, tool: &Path, directory: &Path, flags: &str) -> Result<Vec<u32>> {
    let mut build = tools.command(tool, directory);
    build.args(["build", "-o", "program", "-ldflags=-w", &format!("-gcflags={flags}"), "main.go"]);
    run_limited(&mut build, LIMIT)?.success(&format!("building with {}", tool.display()))?;
    let mut program = tools.command(&directory.join("program"), directory);
    let text = run_limited(&mut program, LIMIT)?.success("counting")?.text();
    text.lines().map(|line| line.parse().with_context(|| format!("it printed {line}"))).collect()
}
