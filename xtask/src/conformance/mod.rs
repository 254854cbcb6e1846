//! Runs the Go distribution's own tests, and holds the result against the known failures.

mod discover;
mod layout;
mod trial;

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use rayon::prelude::*;
use regex_lite::Regex;

use crate::tools::{Tools, root};

const KNOWN_FAILURES: &str = "tests/conformance/known-failures.txt";

#[derive(clap::Args)]
pub struct Options {
    /// Which suites to run [default: run, compile and reject]
    suites: Vec<Suite>,
    /// Run only the tests whose name matches
    #[arg(long = "match", value_name = "REGEX")]
    pattern: Option<Regex>,
    /// Run only this many tests of each suite, evenly spread
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// Take the tests that now pass off the list of known failures
    #[arg(long)]
    bless: bool,
    /// With --bless, also list new failures, as when moving to a Go release with new tests
    #[arg(long, requires = "bless")]
    accept_failures: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Suite {
    /// Programs must build, succeed and print what is expected
    Run,
    /// Programs and packages must build
    Compile,
    /// Errors must be reported on the marked lines, and on no others
    Reject,
    /// The tests of each standard package must pass
    Std,
}

/// Gives whether every failure is a known one.
pub fn run(tools: &Tools, options: &Options) -> Result<bool> {
    ensure!(tools.goroot.join("test").is_dir(), "{} has no test directory", tools.goroot.display());
    let mut known = KnownFailures::read()?;
    let mut new_failures = 0;
    let defaults = [Suite::Run, Suite::Compile, Suite::Reject];
    for &suite in if options.suites.is_empty() { &defaults[..] } else { &options.suites } {
        let suite_name = format!("{suite:?}").to_lowercase();
        let cases = choose(discover::cases(tools, suite)?, options);
        ensure!(
            !cases.is_empty() || options.pattern.is_some(),
            "the {suite_name} suite has no tests"
        );
        let results = cases.par_iter().with_max_len(1).map(|case| {
            let name = format!("{suite_name} {}", case.name);
            let failure =
                trial::attempt(tools, suite, case).err().map(|error| format!("{error:#}"));
            match (&failure, known.entries.contains_key(&name)) {
                (Some(cause), false) => println!("FAIL {name}: {cause}"),
                (None, true) if !options.bless => {
                    println!("PASS {name} is listed as failing; use --bless")
                }
                _ => {}
            }
            (name, failure.is_some())
        });
        let results: Vec<_> = results.collect();
        let failed = results.iter().filter(|(_, has_failed)| *has_failed).count();
        println!("{suite_name}: {} of {} passed", results.len() - failed, results.len());
        for (name, has_failed) in results {
            match has_failed {
                false => _ = known.entries.remove(&name),
                true if options.accept_failures => _ = known.entries.entry(name).or_default(),
                true => new_failures += usize::from(!known.entries.contains_key(&name)),
            }
        }
    }
    if options.bless {
        known.write()?;
    }
    if new_failures > 0 {
        println!("{new_failures} of the failures are not in {KNOWN_FAILURES}");
    }
    Ok(new_failures == 0)
}

fn choose<T: AsRef<str>>(mut cases: Vec<T>, options: &Options) -> Vec<T> {
    cases.retain(|case| options.pattern.as_ref().is_none_or(|regex| regex.is_match(case.as_ref())));
    let (total, wanted) = (cases.len(), options.sample.unwrap_or(usize::MAX).min(cases.len()));
    let is_chosen = |index: usize| index * wanted / total != (index + 1) * wanted / total;
    cases
        .into_iter()
        .enumerate()
        .filter(|&(index, _)| is_chosen(index))
        .map(|(_, case)| case)
        .collect()
}

/// The list: comment lines, then lines of the form `suite name: cause`, where the cause is optional.
struct KnownFailures {
    heading: String,
    entries: BTreeMap<String, String>,
}

impl KnownFailures {
    fn read() -> Result<Self> {
        let text = fs::read_to_string(root().join(KNOWN_FAILURES))?;
        let (heading, entries): (Vec<_>, Vec<_>) =
            text.lines().filter(|line| !line.is_empty()).partition(|line| line.starts_with('#'));
        let entries =
            entries.iter().map(|line| line.split_at(line.find(':').unwrap_or(line.len())));
        let entries = entries.map(|(name, cause)| (name.to_owned(), cause.to_owned())).collect();
        Ok(Self { heading: heading.join("\n") + "\n", entries })
    }

    fn write(&self) -> Result<()> {
        let lines: String =
            self.entries.iter().map(|(name, cause)| format!("{name}{cause}\n")).collect();
        Ok(fs::write(root().join(KNOWN_FAILURES), self.heading.clone() + &lines)?)
    }
}
