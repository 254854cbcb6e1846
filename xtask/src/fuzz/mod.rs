//! Compares random programs as built by Gannet, by Gannet without optimization, and by the stock
//! compiler.

mod generate;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use crate::tools::{Tools, root, run_limited};

const LIMIT: Duration = Duration::from_secs(600);

#[derive(Args)]
pub struct Options {
    /// The seed of the first program
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many programs to try
    #[arg(long, default_value_t = 100)]
    programs: u64,
    /// How many random functions each program has
    #[arg(long, default_value_t = 100)]
    functions: usize,
}

/// Gives whether all agreed. The source of a program on which they did not stays in `target/fuzz`.
pub fn run(tools: &Tools, options: &Options) -> Result<bool> {
    let mut failures = 0;
    for seed in (options.seed..).take(options.programs as usize) {
        let directory = root().join(format!("target/fuzz/{seed}"));
        std::fs::create_dir_all(&directory)?;
        std::fs::write(directory.join("main.go"), generate::program(seed, options.functions))?;
        match compare(tools, &directory) {
            Ok(()) => std::fs::remove_dir_all(&directory)?,
            Err(why) => {
                println!("FAIL {}: {why}", directory.display());
                failures += 1;
            }
        }
    }
    println!(
        "{failures} of {} programs of {} functions differ",
        options.programs, options.functions
    );
    Ok(failures == 0)
}

fn compare(tools: &Tools, directory: &Path) -> Result<()> {
    let output = |name: &str, tool: &Path, flags: &str| -> Result<String> {
        let mut build = tools.command(tool, directory);
        build.args(["build", "-o", name, &format!("-gcflags={flags}"), "main.go"]);
        run_limited(&mut build, LIMIT)?.success(&format!("building {name}"))?;
        let mut program = tools.command(&directory.join(name), directory);
        program.env("GOGC", "10").env("GODEBUG", "clobberfree=1");
        Ok(run_limited(&mut program, LIMIT)?.success(&format!("running {name}"))?.text())
    };
    let expected = output("stock", &tools.go, "-N -l")?;
    for (name, flags) in [("optimized", "-d=verify"), ("plain", "-N -l")] {
        let actual = output(name, &tools.gannet, flags)?;
        let wrong =
            actual.lines().zip(expected.lines()).find(|(actual, expected)| actual != expected);
        anyhow::ensure!(
            actual == expected,
            "{name} differs from stock: {:?}",
            wrong.unwrap_or_default()
        );
    }
    Ok(())
}
