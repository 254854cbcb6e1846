//! The run time and the memory of programs, as ratios to the stock compiler's builds in the same run.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use serde_json::json;

use crate::tools::{Outcome, Tools, entries, name_of, root, run_checked};

/// What to run, and how.
pub struct Programs<'a> {
    pub tools: &'a Tools,
    pub scratch: &'a Path,
    pub pattern: Option<&'a Regex>,
    pub rounds: u32,
    /// Both compilers get a profile of the stock build.
    pub with_profile: bool,
}

impl Programs<'_> {
    /// Measures each program in this folder of `benchmarks`.
    pub fn measure(&self, folder: &str) -> Result<()> {
        let mut programs = entries(&root().join("benchmarks").join(folder));
        programs.retain(|path| {
            path.is_dir() && self.pattern.is_none_or(|it| it.is_match(&name_of(path)))
        });
        if programs.is_empty() {
            return Ok(());
        }
        println!(
            "{folder:14}   stock CPU  speedup   objects   bytes    peak (Gannet's share of stock's)"
        );
        let mut log_sum = 0.0;
        for program in &programs {
            log_sum += self.compare(program)?.ln();
        }
        println!("{:26}{:>8.2}x", "geometric mean", (log_sum / programs.len() as f64).exp());
        Ok(())
    }

    /// Prints the row of `program`, and gives its speedup.
    fn compare(&self, program: &Path) -> Result<f64> {
        let compilers = [&self.tools.go, &self.tools.gannet];
        let (profile, driven) = (self.scratch.join("cpu.pprof"), self.overlay(program)?);
        let mut flags = vec![format!("-overlay={}", driven.display())];
        if self.with_profile {
            let trainer = self.build(compilers[0], program, "trainer", &flags)?;
            run_checked(self.tools.command(&trainer, program).env("PROFILE", &profile))?;
            flags.push(format!("-pgo={}", profile.display()));
        }
        let stock = self.build(compilers[0], program, "stock", &flags)?;
        let gannet = self.build(compilers[1], program, "gannet", &flags)?;
        let mut runs = [Vec::new(), Vec::new()];
        for _ in 0..self.rounds {
            for (runs, executable) in runs.iter_mut().zip([&stock, &gannet]) {
                let mut command = self.tools.command(executable, program);
                runs.push(Run::of(&run_checked(command.env("GOMAXPROCS", "1"))?)?);
            }
        }
        let name = name_of(program);
        let agree = runs.iter().flatten().all(|run| run.printed == runs[0][0].printed);
        ensure!(agree, "{name} prints something else than stock's");
        let least = |side: usize, index: usize| {
            runs[side].iter().map(|run| run.figures[index]).fold(f64::MAX, f64::min)
        };
        let [time, objects, bytes, peak] = [0, 1, 2, 3].map(|it| least(1, it) / least(0, it));
        let (seconds, speedup) = (least(0, 0), time.recip());
        println!("{name:14}{seconds:>10.3} s{speedup:>8.2}x{objects:>10.3}{bytes:>8.3}{peak:>8.2}");
        Ok(speedup)
    }

    /// Writes an overlay in which the driver's `main` calls that of `program`.
    fn overlay(&self, program: &Path) -> Result<PathBuf> {
        let [renamed, driver, overlay] =
            ["renamed.go", "driver.go", "driven.json"].map(|name| self.scratch.join(name));
        let [main, added] = ["main.go", "driver.go"].map(|name| program.join(name));
        fs::write(&renamed, fs::read_to_string(&main)?.replace("func main()", "func benchmark()"))?;
        fs::write(&driver, include_str!("driver.go"))?;
        let replaced = json!({main.to_string_lossy(): renamed, added.to_string_lossy(): driver});
        fs::write(&overlay, json!({ "Replace": replaced }).to_string())?;
        Ok(overlay)
    }

    fn build(
        &self,
        compiler: &Path,
        program: &Path,
        name: &str,
        flags: &[String],
    ) -> Result<PathBuf> {
        let executable = self.scratch.join(format!("{name}-program"));
        let mut command = self.tools.command(compiler, program);
        run_checked(command.arg("build").args(flags).arg("-o").arg(&executable))?;
        Ok(executable)
    }
}

/// One run of a program.
struct Run {
    printed: String,
    /// Seconds of CPU time, the objects and the bytes that it allocated, and its peak in megabytes.
    figures: [f64; 4],
}

impl Run {
    fn of(outcome: &Outcome) -> Result<Self> {
        let output = String::from_utf8_lossy(&outcome.output);
        let parts = output.rsplit_once("allocated ");
        let (printed, counts) = parts.context("the driver did not report")?;
        let (objects, bytes) = counts.trim().split_once(' ').context("the report is cut short")?;
        let (seconds, peak) = (outcome.cpu.as_secs_f64(), outcome.peak_megabytes as f64);
        let figures = [seconds, objects.parse()?, bytes.parse()?, peak];
        Ok(Self { printed: printed.to_owned(), figures })
    }
}
