//! Runs one package's test executable, or replays its last pass, and words the outcome.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use camino::Utf8Path;
use gannet_build::process::Tracked;
use gannet_build::{
    Context, Destination, Package, PackageId, Program, Result, Session, TestCache, absolute,
    cache_directory,
};

use super::test_coverage::Coverage;
use super::{describe_exit, launch};
use crate::arguments::Arguments;
use crate::terminal::print;

/// The flags with which a result may be remembered.
const CACHEABLE: &str =
    "benchtime cpu failfast fullpath list outputdir parallel run short skip timeout v";
/// The flags that write files, by default in the current directory.
const WRITES_FILES: &str = "artifacts blockprofile cpuprofile memprofile mutexprofile trace";
/// How long after its own time limit a test is stopped, and then how long until it is killed.
const GRACE: [Duration; 2] = [Duration::from_secs(60), Duration::from_secs(5)];
/// How often a silent test is looked at. A child of it may keep the pipe open after it has ended.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub struct TestRun<'a> {
    pub session: &'a Session,
    pub arguments: &'a Arguments,
    pub package: &'a Package,
    pub program: &'a Program<'a>,
    pub destination: &'a Destination,
    /// The coverage that is being gathered, and the id by which it knows the package.
    pub coverage: Option<(&'a Coverage<'a>, PackageId)>,
}

impl TestRun<'_> {
    /// Gives whether the tests passed.
    pub fn run(&self, sink: &mut Sink<'_>) -> Result<bool> {
        let (arguments, path) = (self.arguments, &self.package.import_path);
        let is_direct = arguments.operands.is_empty() || self.has_no_time_limit();
        let shows_all = is_direct
            || arguments.json
            || ["v", "list"].iter().any(|it| arguments.test_flag(it).is_some());
        let flags = self.flags();
        let cache = self.is_cacheable().then(|| {
            let decisive = flags.iter().filter(|flag| !flag.starts_with("-test.timeout="));
            TestCache::new(self.program, &decisive.cloned().collect::<Vec<_>>())
        });
        if let Some(output) = cache.as_ref().and_then(TestCache::get) {
            sink.write(if shows_all { &output[..] } else { &[] })?;
            return sink.write(self.pass_line("(cached)", &output, shows_all)).map(|()| true);
        }

        let executable = self.program.link(self.destination)?;
        let log = self.session.scratch_directory()?.join("testlog.txt");
        let mut command = launch(arguments, &executable);
        command.args(cache.is_some().then(|| format!("-test.testlogfile={log}")));
        self.coverage.map_or(Ok(()), |(coverage, id)| coverage.direct(id, &mut command))?;
        if self.session.settings.fuzz {
            let corpus = cache_directory()?.join("fuzz").join(path);
            command.arg(format!("-test.fuzzcachedir={corpus}"));
            // An interrupt is how fuzzing is meant to end.
            crate::signals::leave_to_program();
        }
        command.args(&flags);
        let start = Instant::now();
        let (status, output) = self.execute(command, shows_all.then_some(&mut *sink))?;
        let time = format!("{:.3}s", start.elapsed().as_secs_f64());
        if matches!(self.destination, Destination::Scratch) && !self.session.settings.keep_work {
            _ = std::fs::remove_file(executable);
        }
        if status.success() {
            sink.write(self.pass_line(&time, &output, shows_all))?;
            return cache.map_or(Ok(()), |cache| cache.put(&log, output)).map(|()| true);
        }
        sink.write(if shows_all { &[] } else { &output[..] })?;
        if is_direct || output.is_empty() || status.code().is_none() {
            sink.write(describe_exit(status) + "\n")?;
        }
        sink.write_failure(&format!("{path}\t{time}")).map(|()| false)
    }

    fn is_cacheable(&self) -> bool {
        let arguments = self.arguments;
        let is_plain = |name: &String| CACHEABLE.split(' ').any(|known| known == name);
        !arguments.operands.is_empty()
            && arguments.test_arguments.is_empty()
            && arguments.launcher.is_empty()
            && self.coverage.is_none_or(|(coverage, _)| coverage.is_cacheable())
            && matches!(self.destination, Destination::Scratch)
            && arguments.test_flags.iter().all(|(name, _)| is_plain(name))
    }

    /// Benchmarks and fuzzing may take as long as they like, and so are shown as they go.
    fn has_no_time_limit(&self) -> bool {
        self.arguments.test_flag("bench").is_some() || self.session.settings.fuzz
    }

    fn pass_line(&self, time: &str, output: &[u8], was_shown: bool) -> String {
        let text = String::from_utf8_lossy(output);
        let start = if was_shown && !text.is_empty() && !text.ends_with('\n') { "\n" } else { "" };
        let coverage =
            text.lines().rfind(|line| self.coverage.is_some() && line.starts_with("coverage: "));
        let coverage = coverage.map(|line| format!("\t{line}")).unwrap_or_default();
        let has_none = text.lines().any(|line| line == "testing: warning: no tests to run");
        let note = if has_none { " [no tests to run]" } else { "" };
        format!("{start}ok  \t{}\t{time}{coverage}{note}\n", self.package.import_path)
    }

    fn timeout(&self) -> &str {
        let default = if self.has_no_time_limit() { "0" } else { "10m0s" };
        self.arguments.test_flag("timeout").unwrap_or(default)
    }

    fn flags(&self) -> Vec<String> {
        let arguments = self.arguments;
        let mut flags =
            vec!["-test.paniconexit0".to_owned(), format!("-test.timeout={}", self.timeout())];
        let given = arguments
            .test_flags
            .iter()
            .filter(|(name, _)| name != "timeout" && name != "outputdir");
        flags.extend(given.map(|(name, value)| format!("-test.{name}={value}")));
        let writes_files = WRITES_FILES.split(' ').any(|name| arguments.test_flag(name).is_some());
        if let Some(directory) = arguments.test_flag("outputdir").or(writes_files.then_some(".")) {
            flags.push(format!("-test.outputdir={}", absolute(&self.session.directory, directory)));
        }
        flags.extend(arguments.json.then(|| "-test.v=test2json".to_owned()));
        flags.extend_from_slice(&arguments.test_arguments);
        flags
    }

    /// Runs the executable. Its output goes to `live` as it comes, and is also returned.
    fn execute(
        &self,
        mut command: Command,
        mut live: Option<&mut Sink<'_>>,
    ) -> Result<(ExitStatus, Vec<u8>)> {
        let (mut reader, writer) = io::pipe().cannot("run", "a test")?;
        let directory = &self.package.directory;
        command
            .current_dir(directory)
            .env("PWD", directory)
            .env("PATH", path_with_go(self.session));
        command
            .stdin(Stdio::null())
            .stdout(writer.try_clone().cannot("run", "a test")?)
            .stderr(writer);
        let mut test = Tracked::spawn(&mut command)?;
        drop(command);
        let (sender, chunks) = channel();
        thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                _ = sender.send(buffer[..count].to_vec());
            }
        });
        let limit = crate::duration::parse(self.timeout()).map(Duration::from_nanos);
        // The time limit is for the tests that run before fuzzing starts.
        let limit = limit.filter(|_| !self.session.settings.fuzz);
        let (start, mut signals) = (Instant::now(), vec![libc::SIGKILL, libc::SIGQUIT]);
        let (mut output, mut has_ended) = (Vec::new(), false);
        loop {
            match chunks.recv_timeout(POLL_INTERVAL) {
                Ok(chunk) => {
                    live.as_mut().map_or(Ok(()), |sink| sink.write(&chunk))?;
                    output.extend(chunk);
                }
                Err(RecvTimeoutError::Timeout) if !has_ended => {
                    has_ended = test.child.try_wait().is_ok_and(|status| status.is_some());
                }
                Err(_) => return Ok((test.wait()?, output)),
            }
            let grace: Duration = GRACE.iter().take(3 - signals.len()).sum();
            if !has_ended
                && limit.is_some_and(|limit| start.elapsed() > limit.saturating_add(grace))
            {
                signals.pop().inspect(|&signal| test.signal(signal));
            }
        }
    }
}

/// `PATH` with the distribution first, so that a program that runs `go` gets the same release.
pub fn path_with_go(session: &Session) -> std::ffi::OsString {
    let mut path = session.toolchain.root.join("bin").into_os_string();
    if let Some(rest) = std::env::var_os("PATH") {
        path.extend([":".as_ref(), rest.as_os_str()]);
    }
    path
}

/// Where one package's output goes.
pub enum Sink<'a> {
    Stdout,
    /// It waits its turn.
    Held(&'a mut Vec<u8>),
    /// Through `test2json`, whose lines the thread prints as they come.
    Json(Tracked, JoinHandle<Result<()>>),
}

impl<'a> Sink<'a> {
    pub fn new(
        held: Option<&'a mut Vec<u8>>,
        converter: Option<&Utf8Path>,
        package: &str,
    ) -> Result<Self> {
        let Some(converter) = converter else { return Ok(held.map_or(Self::Stdout, Self::Held)) };
        let mut command = Command::new(converter);
        command.args(["-t", "-p", package]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = Tracked::spawn(&mut command)?;
        let events = BufReader::new(child.child.stdout.take().expect("the output is piped"));
        let printer =
            move || events.lines().map_while(Result::ok).try_for_each(|line| print(&(line + "\n")));
        Ok(Self::Json(child, thread::spawn(printer)))
    }

    pub fn write(&mut self, text: impl AsRef<[u8]>) -> Result<()> {
        match self {
            Self::Stdout => print(&text),
            Self::Held(held) => held.write_all(text.as_ref()).cannot("keep", "a test's output"),
            Self::Json(converter, _) => {
                let input = converter.child.stdin.as_mut().expect("the input is piped");
                input.write_all(text.as_ref()).cannot("write to", "test2json")
            }
        }
    }

    /// Writes the `FAIL` line, with the mark by which `test2json` tells it from a test's own text.
    pub fn write_failure(&mut self, rest: &str) -> Result<()> {
        let mark = if matches!(self, Self::Json(..)) { "\x16" } else { "" };
        self.write(format!("{mark}FAIL\t{rest}\n"))
    }

    pub fn finish(self) -> Result<()> {
        let Self::Json(converter, printer) = self else { return Ok(()) };
        converter.wait()?;
        printer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
