//! Runs the Go distribution's own tests, and holds the result against the known failures.

mod discover;
mod layout;
mod trial;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use rayon::prelude::*;
use regex_lite::Regex;

use self::discover::Case;
use crate::tools::{Tools, root};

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
    /// Shifts the sample
    #[arg(long, default_value_t = 0, requires = "sample")]
    seed: usize,
    /// Take the tests that now pass off the list of known failures
    #[arg(long)]
    bless: bool,
    /// With --bless, also list new failures, as when moving to a Go release with new tests. Those
    /// of std are only listed by hand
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
    let list = format!("tests/conformance/known-failures-{}.txt", tools.release);
    let text = fs::read_to_string(root().join(&list)).with_context(|| list.clone())?;
    let mut known = KnownFailures::parse(&text).with_context(|| list.clone())?;
    let mut new_failures = 0;
    let defaults = [Suite::Run, Suite::Compile, Suite::Reject];
    for &suite in if options.suites.is_empty() { &defaults[..] } else { &options.suites } {
        let suite_name = format!("{suite:?}").to_lowercase();
        let tools =
            &if suite == Suite::Std { tools.clone() } else { tools.with_test_directory()? };
        let mut cases = discover::cases(tools, suite)?;
        cases.retain(|case| options.pattern.as_ref().is_none_or(|it| it.is_match(&case.name)));
        cases = sample(cases, options.sample.unwrap_or(usize::MAX), options.seed);
        if suite == Suite::Std {
            cases = cases.into_iter().flat_map(|package| known.split(package)).collect();
        }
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
        // A standard package passes only if its listed tests do too.
        let whole = |(name, _): &(String, bool)| name.split(' ').nth(1).map(str::to_owned);
        let all: BTreeSet<_> = results.iter().map(whole).collect();
        let failed: BTreeSet<_> = results.iter().filter(|result| result.1).map(whole).collect();
        println!("{suite_name}: {} of {} passed", all.len() - failed.len(), all.len());
        for (name, has_failed) in results {
            match has_failed {
                false => _ = known.entries.remove(&name),
                true if options.accept_failures && suite != Suite::Std => {
                    _ = known.entries.entry(name).or_default()
                }
                true => new_failures += usize::from(!known.entries.contains_key(&name)),
            }
        }
    }
    if options.bless {
        fs::write(root().join(&list), known.text())?;
    }
    if new_failures > 0 {
        println!("{new_failures} of the failures are not in {list}");
    }
    Ok(new_failures == 0)
}

/// So many of `cases`, evenly spread from a start that `seed` gives.
fn sample<T>(cases: Vec<T>, wanted: usize, seed: usize) -> Vec<T> {
    let (total, wanted) = (cases.len(), wanted.min(cases.len()));
    let is_chosen = |index: usize| index * wanted / total != (index + 1) * wanted / total;
    let cases = cases.into_iter().enumerate();
    cases.filter(|&(index, _)| is_chosen(index + seed % total)).map(|(_, case)| case).collect()
}

/// The list: comment lines, then lines of the form `suite name: cause`, where the cause is optional.
/// A name in the `std` suite is a package and one of its tests.
struct KnownFailures {
    heading: String,
    entries: BTreeMap<String, String>,
}

impl KnownFailures {
    fn parse(text: &str) -> Result<Self> {
        let (heading, entries): (Vec<_>, Vec<_>) =
            text.lines().filter(|line| !line.is_empty()).partition(|line| line.starts_with('#'));
        let entries =
            entries.iter().map(|line| line.split_at(line.find(':').unwrap_or(line.len())));
        let entries: BTreeMap<_, _> =
            entries.map(|(name, cause)| (name.to_owned(), cause.to_owned())).collect();
        for name in entries.keys().filter_map(|name| name.strip_prefix("std ")) {
            ensure!(name.contains(' '), "it must name a test of {name}, not the package");
        }
        Ok(Self { heading: heading.join("\n") + "\n", entries })
    }

    /// A case for each listed test of a standard package, and one for all the others. So a listed test
    /// that crashes hides nothing, and no other failure is taken for a known one.
    fn split(&self, mut package: Case) -> Vec<Case> {
        let prefix = format!("std {} ", package.name);
        let (mut cases, mut patterns) = (Vec::new(), Vec::new());
        for test in self.entries.keys().filter_map(|name| name.strip_prefix(&prefix)) {
            let pattern = format!("^{}$", regex_lite::escape(test).replace('/', "$/^"));
            let name = format!("{} {test}", package.name);
            cases.push(Case {
                name,
                arguments: vec![format!("-run={pattern}")],
                ..Case::default()
            });
            patterns.push(pattern);
        }
        package
            .arguments
            .extend((!cases.is_empty()).then(|| format!("-skip={}", patterns.join("|"))));
        cases.push(package);
        cases
    }

    fn text(&self) -> String {
        let lines: String =
            self.entries.iter().map(|(name, cause)| format!("{name}{cause}\n")).collect();
        self.heading.clone() + &lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_of_one_size_reach_every_case() {
        let samples: Vec<_> =
            (0..21).map(|seed| sample(Vec::from_iter(0..248), 12, seed)).collect();
        assert!(samples.iter().all(|sample| sample.len() == 12));
        assert_eq!(BTreeSet::from_iter(samples.concat()).len(), 248);
    }

    #[test]
    fn only_the_listed_tests_of_a_standard_package_may_fail() {
        let list = "std os TestA: why\nstd os TestB/x.y\nstd os/exec TestC\n";
        let known = KnownFailures::parse(list).unwrap();
        let cases = known.split(Case { name: "os".to_owned(), ..Case::default() });
        let cases = cases.iter().map(|case| format!("{} {}", case.name, case.arguments.concat()));
        let expected = [
            "os TestA -run=^TestA$",
            r"os TestB/x.y -run=^TestB$/^x\.y$",
            r"os -skip=^TestA$|^TestB$/^x\.y$",
        ];
        assert_eq!(Vec::from_iter(cases), expected);
        assert!(KnownFailures::parse("std os: some tests\n").is_err());
    }
}
