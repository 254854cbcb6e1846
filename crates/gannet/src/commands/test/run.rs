//! Runs one package's test executable, or replays its last pass, and words the outcome.

use std::process::Command;
use std::sync::PoisonError;
use std::time::{Instant, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use gannet_build::{
    CachePart, Destination, Package, Pass, Program, Result, Test, TestCache, TestLog,
};

use super::Tests;
use super::execute::{Ending, Limits, execute};
use super::sink::Sink;
use crate::arguments::{Arguments, is_among};
use crate::commands::{describe_exit, launch};
use crate::duration;

/// The flags with which a result may be remembered, and those that make no difference to it.
const CACHEABLE: &str = "benchtime cpu failfast fullpath list parallel run short skip timeout v";
const INDIFFERENT: &str = "outputdir";
/// Lines of a test's output, and what each adds to the `ok` line. The first that is found counts.
const WARNINGS: [(&str, &str); 3] = [
    (
        "testing: warning: -fuzz matches more than one fuzz test, won't fuzz",
        "[-fuzz matches more than one fuzz test, won't fuzz]",
    ),
    ("testing: warning: no fuzz tests to fuzz", " [no fuzz tests to fuzz]"),
    ("testing: warning: no tests to run", " [no tests to run]"),
];

pub struct TestRun<'a> {
    all: &'a Tests<'a>,
    test: &'a Test,
    package: &'a Package,
    /// Nothing if the result may not be remembered.
    cache: Option<TestCache<'a>>,
}

pub enum Prepared {
    Remembered(Pass),
    /// The executable, and whether it is to be removed after the run.
    Linked(Utf8PathBuf, bool),
}

impl<'a> TestRun<'a> {
    pub fn new(all: &'a Tests<'a>, test: &'a Test, program: &Program<'a>) -> Self {
        let package = &all.graph.packages[test.package];
        let cache = conditions(all, package).map(|it| TestCache::new(program, &it));
        Self { all, test, package, cache }
    }

    pub fn look_ahead(&self) -> Option<()> {
        self.cache.as_ref().map(TestCache::look_ahead)
    }

    /// Links the executable, unless neither the user nor a run needs it.
    pub fn prepare(
        &mut self,
        program: &Program<'_>,
        destination: &Destination,
    ) -> Result<Prepared> {
        let (all, is_temporary) = (self.all, matches!(destination, Destination::Scratch));
        let link = || all.make(self.test, program, destination);
        let Some((pass, files)) = self.cache.as_mut().and_then(TestCache::get) else {
            return Ok(Prepared::Linked(link()?, is_temporary && !all.session.settings.keep_work));
        };
        if !is_temporary {
            link()?;
        }
        self.note_files(files.iter().map(Utf8PathBuf::as_path));
        Ok(Prepared::Remembered(pass))
    }

    /// Gives whether the tests passed.
    pub fn finish(&self, prepared: Prepared, sink: &mut Sink<'_>) -> Result<bool> {
        match prepared {
            Prepared::Remembered(pass) => {
                if let Some((coverage, profile)) = self.all.coverage.as_ref().zip(pass.profile) {
                    coverage.restore(self.test.package, &profile)?;
                }
                sink.write(pass.output)?;
                sink.write(self.pass_line("(cached)", &pass.remark)).map(|()| true)
            }
            Prepared::Linked(executable, is_temporary) => {
                let passed = self.run(&executable, sink);
                if is_temporary {
                    _ = std::fs::remove_file(executable);
                }
                passed
            }
        }
    }

    fn run(&self, executable: &Utf8Path, sink: &mut Sink<'_>) -> Result<bool> {
        let Tests { session, arguments, .. } = *self.all;
        let options = &arguments.flags;
        let is_watched = arguments.flags.watch_report.is_some()
            && session.launcher(&options.launcher).is_empty();
        let log = (self.cache.is_some() || is_watched).then(|| session.scratch_directory());
        let log = log.transpose()?.map(|directory| directory.join("testlog.txt"));
        let command = self.command(executable, log.as_deref())?;
        let limits =
            options.timeout().filter(|_| !options.is_open_ended()).map(Limits::for_timeout);

        // Such a test has the terminal to itself, and Gannet does not look at what it prints.
        let is_direct = arguments.common.operands.is_empty() || options.is_open_ended();
        let is_shown = is_direct || arguments.flags.json || options.shows_passes();
        let mut output = Vec::new();
        let mut receive = |bytes: &[u8]| {
            output.extend(if is_direct { &[] } else { bytes });
            if is_shown { sink.write(bytes) } else { Ok(()) }
        };
        let (began, start) = (SystemTime::now(), Instant::now());
        let ending =
            execute(command, limits, (!is_direct || arguments.flags.json).then_some(&mut receive));
        let time = format!("{:.3}s", start.elapsed().as_secs_f64());
        let log = log.and_then(|path| TestLog::read(session, self.package, &path));
        self.note_files(log.iter().flat_map(TestLog::files));

        let line_end = if output.is_empty() || output.ends_with(b"\n") { "" } else { "\n" };
        if let Some(cause) = describe_failure(ending, limits, !output.is_empty()) {
            sink.write(if is_shown { &[] } else { &output[..] })?;
            // By this mark `test2json` tells the line from a test's own text.
            let is_marked = arguments.flags.json || options.flag("v") == Some("test2json");
            let (mark, path) = (if is_marked { "\x16" } else { "" }, &self.package.import_path);
            return sink
                .write(format!("{line_end}{cause}{mark}FAIL\t{path}\t{time}\n"))
                .map(|()| false);
        }
        let remark = self.remark(&output);
        sink.write(line_end.to_owned() + &self.pass_line(&time, &remark))?;
        if let Some((cache, log)) = self.cache.as_ref().zip(log) {
            output.truncate(if is_shown { output.len() } else { 0 });
            output.extend(line_end.as_bytes());
            let profile =
                self.all.coverage.as_ref().and_then(|it| it.written_by(self.test.package));
            cache.put(&log, began, Pass { output, remark, profile });
        }
        Ok(true)
    }

    fn command(&self, executable: &Utf8Path, log: Option<&Utf8Path>) -> Result<Command> {
        let (all, package) = (self.all, self.package);
        let mut words = Vec::from_iter(log.map(|path| format!("-test.testlogfile={path}")));
        words.push("-test.paniconexit0".to_owned());
        if all.session.settings.fuzz {
            let corpus = CachePart::FuzzCorpus.directory()?.join(&package.import_path);
            words.push(format!("-test.fuzzcachedir={corpus}"));
        }
        let counters =
            all.coverage.as_ref().map(|it| it.direct(self.test.package, &mut words)).transpose()?;
        words.extend_from_slice(&all.words);
        let Arguments { common, flags } = all.arguments;
        let mut command = launch(all.session, common, &flags.launcher, executable, &words);
        command.current_dir(&package.directory).env("PWD", &package.directory);
        command.envs(counters.map(|directory| ("GOCOVERDIR", directory)));
        Ok(command)
    }

    fn note_files<'p>(&self, files: impl Iterator<Item = &'p Utf8Path>) {
        if self.all.arguments.flags.watch_report.is_some() {
            let mut all = self.all.files_read.lock().unwrap_or_else(PoisonError::into_inner);
            all.extend(files.map(Utf8Path::to_string));
        }
    }

    /// What the `ok` line repeats of the output.
    fn remark(&self, output: &[u8]) -> String {
        let text = String::from_utf8_lossy(output);
        let is_coverage =
            |line: &&str| self.all.coverage.is_some() && line.starts_with("coverage: ");
        let coverage = text.lines().rfind(is_coverage).map(|line| format!("\t{line}"));
        let warning =
            WARNINGS.iter().find(|(warning, _)| text.lines().any(|line| line == *warning));
        coverage.unwrap_or_default() + warning.map_or("", |(_, note)| note)
    }

    fn pass_line(&self, time: &str, remark: &str) -> String {
        format!("ok  \t{}\t{time}{remark}\n", self.package.import_path)
    }
}

/// All but the executable that decides the result, if that may be remembered.
fn conditions(all: &Tests<'_>, package: &Package) -> Option<Vec<String>> {
    let arguments = all.arguments;
    // These belong to no module and no GOPATH, which would say what data to follow.
    if arguments.common.operands.is_empty()
        || package.is_named_files()
        || package.is_local()
        || !all.session.launcher(&arguments.flags.launcher).is_empty()
    {
        return None;
    }
    let mut conditions = Vec::from_iter(all.coverage.as_ref().map(|it| it.conditions.clone()));
    conditions.push(format!("shown: {}", arguments.flags.json || arguments.flags.shows_passes()));
    for word in &all.words {
        let (name, _) = word.strip_prefix("-test.")?.split_once('=')?;
        if !is_among(name, INDIFFERENT) {
            conditions.push(is_among(name, CACHEABLE).then(|| word.clone())?);
        }
    }
    Some(conditions)
}

/// The lines that go before the `FAIL` line, or nothing if the tests passed. Tools know these lines.
fn describe_failure(
    ending: Result<Ending>,
    limits: Option<Limits>,
    has_output: bool,
) -> Option<String> {
    let Ending { status, was_stopped, was_cut_short } = match ending {
        Ok(ending) => ending,
        Err(error) => return Some(format!("{error}\n")),
    };
    // A test that exits by itself has said why, if it has said anything.
    let is_explained = has_output && status.code().is_some();
    let exit = if is_explained { String::new() } else { describe_exit(status) + "\n" };
    match limits {
        Some(Limits { running, .. }) if was_stopped => Some(format!(
            "*** Test killed with quit: ran too long ({}).\n{exit}",
            duration::spell(running)
        )),
        _ if !status.success() => Some(exit),
        Some(Limits { winding_up, .. }) if was_cut_short => Some(format!(
            "*** Test I/O incomplete {} after exiting.\nexec: WaitDelay expired before I/O complete\n",
            duration::spell(winding_up)
        )),
        _ => None,
    }
}
