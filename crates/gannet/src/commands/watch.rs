//! `--watch`: runs a command again whenever one of its files changes.
//!
//! Each run is a process of its own, so memory does not grow. Whether to run is decided by
//! comparing the stamps of the command's [`Inputs`], and the system's notifications only say when to
//! look. It also looks every few seconds, which finds new packages anywhere, and changes on network
//! file systems that notify of nothing.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use gannet_build::process::{Scratch, Tracked};
use gannet_build::{Context, Inputs, Result, fail};
use notify::event::ModifyKind;
use notify::{Event, EventKind, RecursiveMode, Watcher};

use super::build::program_and_arguments;
use super::service::Service;
use crate::arguments::{Arguments, Common, RunFlags};
use crate::signals;

/// The time between two looks that nothing has called for.
const INTERVAL: Duration = Duration::from_secs(2);
/// An editor may save in several steps.
const SETTLING_TIME: Duration = Duration::from_millis(50);

/// What a command does with tests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tests {
    Ignored,
    Compiled,
    Run,
}

pub fn watch(common: &Common, tests: Tests) -> Result<u8> {
    repeat(Lookout::new(common, &common.operands, tests), None)
}

/// `run --watch`.
pub fn watch_program(Arguments { common, flags }: &Arguments<RunFlags>) -> Result<u8> {
    let (patterns, arguments) = program_and_arguments(&common.operands)?;
    if patterns[0].contains('@')
        && !patterns[0].starts_with(['.', '/'])
        && !patterns[0].ends_with(".go")
    {
        fail!("{} is a published version, so --watch has nothing to follow", patterns[0]);
    }
    let service = Service::new(&flags.launcher, arguments);
    repeat(Lookout::new(common, patterns, Tests::Ignored), Some(service))
}

fn repeat(mut lookout: Lookout<'_>, mut service: Option<Service<'_>>) -> Result<u8> {
    let common = lookout.common;
    signals::handle()?;
    let program = std::env::current_exe().cannot("find", "Gannet's own executable")?;
    let scratch = Scratch::for_user(&common.environment)?;
    let report = scratch.path.join("read");
    let (mut inputs, mut is_echo) = (lookout.look(), false);
    loop {
        let (verb, rest) = common.words_for_once.split_first().expect("there is a verb");
        let mut command = Command::new(&program);
        command.arg(verb).args(lookout.runs_tests().then(|| format!("--watch-report={report}")));
        let output = service.as_ref().map(|_| Scratch::new(&scratch.path, false)).transpose()?;
        command.args(output.iter().map(|output| format!("--watch-output={}", output.path)));
        let status = Tracked::spawn(command.args(rest))?.wait()?;
        if let Some((service, output)) = service.as_mut().zip(output).filter(|_| status.success()) {
            service.restart(output)?;
        }

        // Tests may write the data that they read, so a change during a run calls for one more only.
        let has_new_data = lookout.look().data != inputs.data;
        is_echo = has_new_data && !is_echo;
        let read = std::fs::read_to_string(&report).unwrap_or_default();
        lookout.read_by_tests.extend(read.lines().map(Utf8PathBuf::from));
        let mut now = lookout.look();
        inputs.data.clone_from(&now.data);
        eprintln!(
            "gannet: {}; waiting for changes",
            if status.success() { "ok" } else { "failed" }
        );
        while now == inputs && !is_echo {
            lookout.wait(&now);
            service.iter_mut().for_each(Service::notice_end);
            now = lookout.look();
        }
        inputs = now;
    }
}

struct Lookout<'a> {
    common: &'a Common,
    patterns: &'a [String],
    tests: Tests,
    read_by_tests: BTreeSet<Utf8PathBuf>,
    /// How long the last look took. A large program is looked at less often.
    cost: Duration,
}

impl<'a> Lookout<'a> {
    fn new(common: &'a Common, patterns: &'a [String], tests: Tests) -> Self {
        Self { common, patterns, tests, read_by_tests: BTreeSet::new(), cost: Duration::ZERO }
    }

    fn runs_tests(&self) -> bool {
        self.tests == Tests::Run
    }

    fn look(&mut self) -> Inputs {
        let Common { settings, environment, .. } = self.common;
        let start = Instant::now();
        let mut inputs =
            Inputs::of(settings, environment, self.patterns, self.tests != Tests::Ignored);
        if self.runs_tests() {
            inputs.add_test_data(&self.read_by_tests);
        }
        self.cost = start.elapsed();
        inputs
    }

    /// Returns when something may have happened to `inputs`.
    fn wait(&self, inputs: &Inputs) {
        let limit = INTERVAL.max(self.cost * 20);
        match subscribe(inputs) {
            // A change may have come before the subscription did.
            _ if inputs.is_outdated() => {}
            Ok((_watcher, events)) => {
                let end = Instant::now() + limit;
                let left = || end.checked_duration_since(Instant::now());
                let mut events = std::iter::from_fn(|| events.recv_timeout(left()?).ok());
                events.find(|event| is_telling(event, inputs));
            }
            Err(_) => std::thread::sleep(limit),
        }
        std::thread::sleep(SETTLING_TIME);
    }
}

/// Each look opens files, and a log beside the source may be written without pause.
fn is_telling(event: &notify::Result<Event>, inputs: &Inputs) -> bool {
    let Ok(Event { kind, paths, .. }) = event else { return true };
    match kind {
        EventKind::Access(_) => false,
        EventKind::Modify(ModifyKind::Data(_)) => paths.iter().any(|path| inputs.has(path)),
        _ => true,
    }
}

fn subscribe(inputs: &Inputs) -> notify::Result<(impl Watcher, Receiver<notify::Result<Event>>)> {
    let (sender, events) = channel();
    let mut watcher = notify::recommended_watcher(sender)?;
    for directory in inputs.directories() {
        // One that is missing, or past the system's limit, is still looked at in time.
        _ = watcher.watch(directory.as_std_path(), RecursiveMode::NonRecursive);
    }
    Ok((watcher, events))
}
