//! Compares random programs as built by Gannet, by Gannet with a made-up profile and without
//! optimization, and by the stock compiler.
//! The order of evaluation is compared with both its default build and its unoptimized one.
//!
//! A program depends on its subject, the Go release and its seed alone, and shares nothing with the others but the prelude. Many go
//! into one executable, which prints a line for each, so that linking costs little.

mod generate;
mod profile;

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};

use self::generate::Subject;
use crate::tools::{Tools, root, run_limited};

const LIMIT: Duration = Duration::from_secs(600);
/// How many programs go into one executable.
const BATCH: u64 = 200;
/// `GOGC` and `GODEBUG` for every run, and for a second run of the optimized code. That one collects
/// all the time, and marks everything again to find a missing write barrier.
const COLLECTORS: [(&str, &str); 2] =
    [("10", "clobberfree=1"), ("1", "clobberfree=1,gccheckmark=1")];

#[derive(Args)]
pub struct Options {
    /// The seed of the first program
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many programs to try
    #[arg(long, default_value_t = 1000)]
    programs: u64,
    /// How many random functions each program has
    #[arg(long, default_value_t = 3)]
    functions: usize,
    /// Only programs of this kind
    #[arg(long)]
    only: Option<Subject>,
}

/// Gives whether all agreed. The source of a batch on which they did not stays in `target/fuzz`.
pub fn run(tools: &Tools, options: &Options) -> Result<bool> {
    let (end, mut failures) = (options.seed.saturating_add(options.programs), 0);
    let release = tools.release;
    let mut spent = [Duration::ZERO; 3];
    let batches = (options.seed..end).step_by(BATCH as usize);
    let subjects = options.only.as_ref().map_or(Subject::value_variants(), std::slice::from_ref);
    for (first, &subject) in batches.flat_map(|first| subjects.iter().map(move |it| (first, it))) {
        let seeds = first..end.min(first.saturating_add(BATCH));
        let directory = root().join(format!("target/fuzz/{subject:?}-{first}"));
        std::fs::create_dir_all(&directory)?;
        let source = generate::programs(subject, release, seeds.clone(), options.functions);
        std::fs::write(directory.join("random.pgo"), profile::made_up(&source, first))?;
        std::fs::write(directory.join("main.go"), source)?;
        match compare(tools, subject, &directory, seeds, &mut spent) {
            Ok(()) => std::fs::remove_dir_all(&directory)?,
            Err(why) => {
                println!("FAIL {}: {why}", directory.display());
                failures += 1;
            }
        }
    }
    let [stock, optimized, plain] = spent.map(|time| time.as_secs_f32());
    println!("CPU seconds: {stock:.1} stock, {optimized:.1} optimized, {plain:.1} with -N");
    println!(
        "{} programs of each kind were tried, and {failures} batches of them differ",
        options.programs
    );
    Ok(failures == 0)
}

fn compare(
    tools: &Tools,
    subject: Subject,
    directory: &Path,
    seeds: Range<u64>,
    spent: &mut [Duration; 3],
) -> Result<()> {
    // With each build, which of `spent` it is charged to.
    let builds = [
        ("stock-plain", &tools.go, "-N -l -dwarf=false", 0),
        ("stock-optimized", &tools.go, "-dwarf=false", 0),
        ("optimized", &tools.gannet, "-d=verify", 1),
        ("guided", &tools.gannet, "-d=verify", 1),
        ("plain", &tools.gannet, "-N -l", 2),
    ];
    let mut expected = None;
    for (name, tool, flags, account) in builds {
        // Where the specification decides the result, one stock build is enough.
        if name == if subject == Subject::Order { "guided" } else { "stock-optimized" } {
            continue;
        }
        let spent = &mut spent[account];
        let mut build = tools.command(tool, directory);
        let file = tools.file_name(name);
        build.args(["build", "-o", &file, "-ldflags=-w", &format!("-gcflags={flags}")]);
        build.args((name == "guided").then_some("-pgo=random.pgo")).arg("main.go");
        *spent += run_limited(&mut build, LIMIT)?.success(&format!("building {name}"))?.cpu;
        let is_stressed = account == 1 && subject != Subject::Order;
        for (percent, debug) in &COLLECTORS[..1 + usize::from(is_stressed)] {
            let mut program = tools.built(&directory.join(&file), directory);
            let outcome = run_limited(program.env("GOGC", percent).env("GODEBUG", debug), LIMIT)?;
            *spent += outcome.cpu;
            let (actual, name) = (outcome.text(), format!("{name} with GOGC={percent}"));
            let (mut lines, mut wanted) =
                (actual.lines(), expected.get_or_insert_with(|| actual.clone()).lines());
            for seed in seeds.clone() {
                let line = lines.next().unwrap_or_default();
                if wanted.next() != Some(line) || !line.starts_with(&format!("program {seed} ")) {
                    bail!("{name} goes wrong at --seed {seed}: {line:.200}");
                }
            }
            outcome.success(&format!("running {name}"))?;
        }
    }
    Ok(())
}
