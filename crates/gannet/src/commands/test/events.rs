//! `test -json`: the events of one package.
//!
//! The distribution's `test2json` makes events of the text. It can only guess at how the package
//! fared, so the closing event is Gannet's own.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use camino::Utf8Path;
use gannet_build::process::Tracked;
use gannet_build::system::in_own_group;
use gannet_build::{Context, Result, fail};
use serde_json::{Value, json};

use crate::terminal::print;

pub struct Events {
    converter: Tracked,
    /// It prints the events as they come, and gives the last of them.
    printer: JoinHandle<Result<String>>,
    start: Instant,
}

impl Events {
    /// Prints the `start` event.
    pub fn start(converter: &Utf8Path, package: &str) -> Result<Self> {
        let mut command = Command::new(converter);
        command.args(["-t", "-p", package]).stdin(Stdio::piped()).stdout(Stdio::piped());
        // Outside Gannet's process group, it lives to tell how the tests took an interrupt. The
        // user's settings for the runtime are meant for the tests.
        let mut converter =
            Tracked::spawn_helper(in_own_group(&mut command).env_remove("GODEBUG"))?;
        let output = BufReader::new(converter.child.stdout.take().expect("the output is piped"));
        let mut lines = output.lines().map_while(Result::ok).map(|line| line + "\n");
        let Some(mut last) = lines.next() else { fail!("test2json did not start") };
        print(&last)?;
        let printer = thread::spawn(move || {
            for line in lines.filter(|line| !is_closing(line)) {
                print(&line)?;
                last = line;
            }
            Ok(last)
        });
        Ok(Self { converter, printer, start: Instant::now() })
    }

    pub fn write(&mut self, text: &[u8]) -> Result<()> {
        let input = self.converter.child.stdin.as_mut().expect("the input is piped");
        input.write_all(text).cannot("write to", "test2json")
    }

    /// Prints the closing event, which follows at once on the package's last line.
    pub fn close(self, action: &str, failed_build: Option<&str>) -> Result<()> {
        let elapsed = (self.start.elapsed().as_secs_f64() * 1e3).round() / 1e3;
        self.converter.wait()?;
        let last = self.printer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        let last: Value = serde_json::from_str(&last).unwrap_or_default();
        let (time, package) = (&last["Time"], &last["Package"]);
        let cause = failed_build.map(|it| format!(",\"FailedBuild\":{}", json!(it)));
        print(&format!(
            "{{\"Time\":{time},\"Action\":\"{action}\",\"Package\":{package},\"Elapsed\":{elapsed}{}}}\n",
            cause.unwrap_or_default()
        ))
    }
}

/// Only the outcome of the whole package has a time and no test.
fn is_closing(line: &str) -> bool {
    line.contains("\"Elapsed\":")
        && serde_json::from_str::<Value>(line)
            .is_ok_and(|event| event.get("Elapsed").is_some() && event.get("Test").is_none())
}
