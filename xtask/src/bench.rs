//! Build speed and code speed, each as a ratio to the stock toolchain in the same run.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use regex_lite::Regex;
use serde_json::{Value, json};

use crate::code::Programs;
use crate::tools::{Outcome, Tools, run_checked};

/// The program whose builds are timed, and a file of it that most of its packages import.
const PROGRAM: &str = "cmd/go";
const EDITED: &str = "src/cmd/go/internal/cfg/cfg.go";

#[derive(clap::Args)]
pub struct Options {
    /// What to measure [default: all]
    what: Option<Measure>,
    /// Run only the programs whose name matches
    #[arg(long = "match", value_name = "REGEX")]
    pattern: Option<Regex>,
    /// How often to repeat each short measurement; the best counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Build the programs with a profile, under both compilers
    #[arg(long)]
    pgo: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Measure {
    /// The wait after an edit in benchmarks/large
    Edits,
    /// Cold and incremental builds of the go command
    Build,
    /// The run time and memory of the programs in benchmarks/apps
    Apps,
    /// The same for those in benchmarks/kernels
    Kernels,
}

pub fn run(tools: &Tools, options: &Options) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let wants = |measure| options.what.is_none_or(|what| what == measure);
    if wants(Measure::Edits) {
        crate::edits::measure(tools, scratch.path(), options.rounds)?;
    }
    if wants(Measure::Build) {
        Builds { tools, scratch: scratch.path() }.measure(options.rounds)?;
    }
    let (pattern, rounds, with_profile) = (options.pattern.as_ref(), options.rounds, options.pgo);
    let programs = Programs { tools, scratch: scratch.path(), pattern, rounds, with_profile };
    for (measure, folder) in [(Measure::Apps, "apps"), (Measure::Kernels, "kernels")] {
        if wants(measure) {
            programs.measure(folder)?;
        }
    }
    Ok(())
}

/// Builds in private caches. Edits go through an overlay, so the distribution stays as it is.
struct Builds<'a> {
    tools: &'a Tools,
    scratch: &'a Path,
}

impl Builds<'_> {
    fn measure(&self, rounds: u32) -> Result<()> {
        let original = self.tools.goroot.join(EDITED);
        let copy = self.scratch.join("edited.go");
        let overlay = json!({"Replace": {original.to_string_lossy(): copy}});
        fs::write(self.scratch.join("overlay.json"), overlay.to_string())?;
        let text = fs::read_to_string(original)?;
        let edit = |constant: u32, lines: u32| {
            let shift = "// A new line.\n".repeat(lines as usize);
            fs::write(&copy, format!("{shift}{text}\nfunc init() {{ println({constant}) }}\n"))
        };

        println!("building {PROGRAM}\n{:22}{:>10}{:>10}{:>9}", "", "stock", "gannet", "speedup");
        edit(0, 0)?;
        let cold = self.build_both()?;
        print_row("cold (CPU)", cold.each_ref().map(|outcome| outcome.cpu));
        let phases = time_by_phase(&self.scratch.join("trace.json"))?;
        let state = Cell::new([0, 0]);
        for (name, step) in [
            ("no change (wall)", [0, 0]),
            ("body edit (wall)", [1, 0]),
            ("lines moved (wall)", [0, 1]),
        ] {
            let times = best_of(rounds, || {
                let [constant, lines] = [0, 1].map(|index| state.get()[index] + step[index]);
                state.set([constant, lines]);
                edit(constant, lines)?;
                Ok(self.build_both()?.map(|outcome| outcome.wall))
            })?;
            print_row(name, times);
        }
        let [stock, gannet] = cold.map(|outcome| outcome.peak_megabytes);
        println!("{:22}{stock:>7} MB{gannet:>7} MB\n\nthe cold build, by phase", "largest process");
        for (phase, seconds) in phases {
            println!("{phase:22}{seconds:>8.2} s");
        }
        Ok(())
    }

    fn build_both(&self) -> Result<[Outcome; 2]> {
        let build = |tool: &Path, flags: &[&str]| {
            let mut command = self.tools.command(tool, self.scratch);
            command.env("GOCACHE", self.scratch.join("go-cache")).env("CGO_ENABLED", "0");
            command.env("GANNET_CACHE", self.scratch.join("gannet-cache"));
            run_checked(command.args(["build", "-overlay=overlay.json"]).args(flags).arg(PROGRAM))
        };
        let stock = build(&self.tools.go, &["-o=stock"])?;
        Ok([stock, build(&self.tools.gannet, &["-o=gannet", "--timings=trace.json"])?])
    }
}

/// The compiler's own phases in processor time, and the other steps in elapsed time.
fn time_by_phase(trace: &Path) -> Result<Vec<(String, f64)>> {
    let trace: Value = serde_json::from_slice(&fs::read(trace)?)?;
    let mut totals = BTreeMap::new();
    for event in trace["traceEvents"].as_array().into_iter().flatten() {
        let step = event["cat"].as_str().filter(|step| !matches!(*step, "check" | "generate"));
        let phases = event["args"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, time)| (name.as_str(), time));
        for (name, time) in phases.chain(step.map(|step| (step, &event["dur"]))) {
            *totals.entry(name.to_owned()).or_insert(0.0) += time.as_f64().unwrap_or(0.0) / 1e6;
        }
    }
    let mut totals = Vec::from_iter(totals);
    totals.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(totals)
}

pub fn best_of(rounds: u32, measure: impl Fn() -> Result<[Duration; 2]>) -> Result<[Duration; 2]> {
    (1..=rounds).try_fold([Duration::MAX; 2], |best, _| {
        measure().map(|times| [best[0].min(times[0]), best[1].min(times[1])])
    })
}

pub fn print_row(name: &str, [stock, gannet]: [Duration; 2]) {
    let speedup = stock.div_duration_f64(gannet);
    println!(
        "{name:22}{:>8.3} s{:>8.3} s{speedup:>8.2}x",
        stock.as_secs_f64(),
        gannet.as_secs_f64()
    );
}
