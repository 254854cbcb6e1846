//! `mmu`, which reads traces and so needs neither a Go distribution nor build flags.

use std::fmt::Write;

use gannet_build::{Context, Error, Result, fail, flag_value, split_flag};
use gannet_trace::{Causes, Utilization};

use crate::duration;
use crate::help::no_flag;
use crate::picture::curves::{self, Curve};
use crate::terminal::print;

/// The shortest window of the default table.
const FIRST_WINDOW: u64 = 10_000;

/// What the command line of `mmu` asks for.
pub struct Request {
    traces: Vec<String>,
    windows: Vec<u64>,
    causes: Causes,
    picture: Option<String>,
    json: bool,
    help: bool,
}

impl Request {
    /// Reads the words after `mmu`.
    pub fn parse(words: &[String]) -> Result<Self> {
        let (traces, windows, picture, json, help) = Default::default();
        let mut request = Self { traces, windows, causes: Causes::ALL, picture, json, help };
        let mut rest = words.iter().cloned();
        while let Some(word) = rest.next() {
            match split_flag(&word) {
                Some((name @ "window", attached)) => {
                    request.windows.push(window(&flag_value(name, attached, &mut rest)?)?);
                }
                Some((name @ "include", attached)) => {
                    request.causes = causes(&flag_value(name, attached, &mut rest)?)?;
                }
                Some((name @ "svg", attached)) => {
                    request.picture = Some(flag_value(name, attached, &mut rest)?);
                }
                Some(("json", None)) => request.json = true,
                Some(("h" | "help", None)) => request.help = true,
                Some((name, _)) => fail!("{}", no_flag("mmu", name, &[])),
                None if word == "--" => request.traces.extend(&mut rest),
                None => request.traces.push(word),
            }
        }
        if request.traces.is_empty() && !request.help {
            fail!(
                "name a trace, as in `gannet mmu trace.out`; `go test -trace trace.out` writes one"
            );
        }
        Ok(request)
    }

    pub fn execute(&self) -> Result<u8> {
        if self.help {
            return print(include_str!("../help/mmu.txt")).map(|()| 0);
        }
        let (mut reports, mut curves) = (Vec::new(), Vec::new());
        for path in &self.traces {
            let bytes = std::fs::read(path).cannot("read", path)?;
            let utilization = gannet_trace::read(&bytes, self.causes)
                .map_err(|cause| Error::Message(format!("{path} {cause}")))?;
            reports.push(self.report(path, &utilization));
            curves.extend(self.picture.is_some().then(|| Curve::new(path, &utilization)));
        }
        if let Some(path) = &self.picture {
            curves::draw(&curves, path)?;
        }
        print(&reports.join(if self.json { "" } else { "\n" })).map(|()| 0)
    }

    fn report(&self, path: &str, utilization: &Utilization) -> String {
        let whole = utilization.duration();
        let decades = std::iter::successors(Some(FIRST_WINDOW), |length| length.checked_mul(10));
        let windows = match &self.windows[..] {
            [] => decades.take_while(|&length| length < whole).chain([whole]).collect(),
            asked => asked.to_vec(),
        };
        let rows = windows.into_iter().map(|length| (length, utilization.worst(length)));
        if self.json {
            let rows = rows.map(|(length, worst)| {
                format!(r#"{{"window_ns": {length}, "mmu": {:?}}}"#, worst.utilization)
            });
            return format!("[{}]\n", Vec::from_iter(rows).join(", "));
        }
        let mut text = format!("{path}: {}\n", duration::show(whole));
        text += "    window    MMU  worst window, from the start of the trace\n";
        for (length, worst) in rows {
            let [start, end] = [worst.start, worst.start + worst.length].map(|it| it as f64 / 1e9);
            let (length, share) = (duration::show(length), worst.utilization);
            _ = writeln!(text, "{length:>10}  {share:.3}  {start:.6}s to {end:.6}s");
        }
        text
    }
}

fn window(text: &str) -> Result<u64> {
    match duration::parse(text) {
        Some(length) => Ok(length),
        None => fail!("--window needs a time above zero with a unit, as in 10ms, not `{text}`"),
    }
}

fn causes(list: &str) -> Result<Causes> {
    let mut causes = Causes { pauses: false, background: false, assists: false };
    for name in list.split(',') {
        match name {
            "stw" => causes.pauses = true,
            "background" => causes.background = true,
            "assist" => causes.assists = true,
            _ => fail!("--include takes a list of stw, background and assist, not `{name}`"),
        }
    }
    Ok(causes)
}
