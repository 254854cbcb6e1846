//! Gannet and the stock go command, and running a program under a time limit.

use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use gannet_target::{Release, System};

/// No test is meant to print more than this.
const MAX_OUTPUT: u64 = 64 << 20;

/// The repository's root.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the repository")
}

/// The two toolchains, which share one Go distribution.
#[derive(Clone)]
pub struct Tools {
    pub gannet: PathBuf,
    pub go: PathBuf,
    pub goroot: PathBuf,
    pub release: Release,
    /// The `GOOS` and `GOARCH` to build for, unless they are this machine's.
    target: Option<[String; 2]>,
    /// The program that runs what is built, if one has to.
    pub launcher: Option<PathBuf>,
}

impl Tools {
    pub fn find(gannet: Option<PathBuf>, toolchain: &str) -> Result<Self> {
        let gannet = std::path::absolute(gannet.map_or_else(build_release, Ok)?)?;
        let (release, goroot) = distribution(&gannet, toolchain)?;
        Ok(Self {
            gannet,
            go: goroot.join("bin/go"),
            goroot,
            release,
            target: None,
            launcher: None,
        })
    }

    /// From now on both build for `target`, whose executables the `launcher` runs.
    pub fn aim_at(&mut self, target: &str, launcher: Option<PathBuf>) -> Result<()> {
        let names = target.split_once('/').context("a target has the form GOOS/GOARCH")?;
        self.target = Some([names.0, names.1].map(String::from));
        // Commands run in other directories.
        let resolve = |path: PathBuf| {
            if path.components().count() > 1 { std::path::absolute(path) } else { Ok(path) }
        };
        self.launcher = launcher.map(resolve).transpose()?;
        Ok(())
    }

    /// The name for the file of the executable `name`.
    pub fn file_name(&self, name: &str) -> String {
        let system = self.target.as_ref().and_then(|[system, _]| System::named(system));
        format!("{name}{}", system.map_or("", System::executable_suffix))
    }

    /// Like [`command`](Self::command), for a program that one of the two has built.
    pub fn built(&self, program: &Path, directory: &Path) -> Command {
        let mut command = self.command(self.launcher.as_deref().unwrap_or(program), directory);
        command.args(self.launcher.is_some().then_some(program));
        command
    }

    /// The same tools, in a distribution that has a `test` directory. One that the go command has
    /// downloaded has none, so it is made anew of links, with the installed distribution's tests.
    pub fn with_test_directory(&self) -> Result<Self> {
        if self.goroot.join("test").is_dir() {
            return Ok(self.clone());
        }
        let tests = distribution(&self.gannet, "local")?.1.join("test");
        ensure!(tests.is_dir(), "there is no {}; install Go from go.dev/dl", tests.display());
        // Its place stays the same, so that the cache serves from one run to the next.
        let goroot = target_directory().join("goroots").join(name_of(&self.goroot));
        std::fs::create_dir_all(&goroot)?;
        for entry in entries(&self.goroot).into_iter().chain([tests]) {
            let link = goroot.join(name_of(&entry));
            if link.read_link().ok().as_ref() != Some(&entry) {
                _ = std::fs::remove_file(&link);
                std::os::unix::fs::symlink(entry, link)?;
            }
        }
        Ok(Self { goroot, ..self.clone() })
    }

    /// A command that runs in `directory`, with none of the user's Go settings and no downloads.
    pub fn command(&self, program: &Path, directory: &Path) -> Command {
        let mut command = Command::new(program);
        let path = std::env::var("PATH").unwrap_or_default();
        command.current_dir(directory).env("PWD", directory).env("GOROOT", &self.goroot);
        command.env("PATH", format!("{}/bin:{path}", self.goroot.display()));
        command.envs([("GOFLAGS", "-buildvcs=false"), ("GOTOOLCHAIN", "local"), ("GOWORK", "off")]);
        command.envs([("GOPROXY", "off"), ("GODEBUG", ""), ("GANNET_FALLBACK", "off")]);
        command.envs(["GOOS", "GOARCH"].into_iter().zip(self.target.iter().flatten()));
        command
    }
}

/// The release and the root of the distribution that Gannet uses for this value of `GOTOOLCHAIN`.
fn distribution(gannet: &Path, toolchain: &str) -> Result<(Release, PathBuf)> {
    let mut command = Command::new(gannet);
    command.arg("version").env("GOTOOLCHAIN", toolchain).stderr(Stdio::inherit());
    let text = String::from_utf8(command.output().context("cannot run Gannet")?.stdout)?;
    let found = regex_lite::Regex::new(r"using go1\.(\d+)\S* in (.*)")?.captures(&text);
    let found = found.with_context(|| format!("Gannet has no distribution for {toolchain}"))?;
    let release =
        Release::from_minor(found[1].parse()?).context("Gannet uses an unknown release")?;
    Ok((release, found[2].into()))
}

fn build_release() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root()).args(["build", "--release", "--package", "gannet"]);
    ensure!(cargo.status()?.success(), "Gannet does not build");
    Ok(target_directory().join("release/gannet"))
}

fn target_directory() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// What a program did, with all its children.
pub struct Outcome {
    /// Its exit status, unless a signal ended it.
    pub code: Option<i32>,
    /// Both of its output streams.
    pub output: Vec<u8>,
    pub wall: Duration,
    pub cpu: Duration,
    pub peak_megabytes: i64,
}

impl Outcome {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.output).into_owned()
    }

    /// Itself if the program succeeded, and else an error that shows why `what` failed.
    pub fn success(self, what: &str) -> Result<Self> {
        let text = self.text();
        let is_telling = |line: &&str| {
            ["--- FAIL", "panic: ", "fatal error: "].iter().any(|it| line.starts_with(it))
        };
        let mut lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with("# "));
        let first = lines.clone().find(is_telling).or(lines.next()).unwrap_or("no output");
        ensure!(self.code == Some(0), "{what}: {first:.200}");
        Ok(self)
    }
}

/// Runs a command in a process group of its own, and kills the group at the time limit.
pub fn run_limited(command: &mut Command, limit: Duration) -> Result<Outcome> {
    let mut log = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).process_group(0);
    let start = Instant::now();
    let id = command.spawn().with_context(|| format!("cannot run {command:?}"))?.id() as i32;
    let (has_ended, ending) = channel::<()>();
    let watchdog = std::thread::spawn(move || {
        let is_late = ending.recv_timeout(limit) == Err(RecvTimeoutError::Timeout);
        // SAFETY: `kill` touches no memory. The group is ours while any member of it lives.
        unsafe { libc::kill(-id, libc::SIGKILL) };
        is_late
    });
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, and both pointers are to live locals.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(id, &mut status, 0, &mut usage);
        usage
    };
    let wall = start.elapsed();
    drop(has_ended);
    ensure!(watchdog.join().is_ok_and(|is_late| !is_late), "timed out after {limit:?}");
    let mut output = Vec::new();
    log.rewind()?;
    log.take(MAX_OUTPUT).read_to_end(&mut output)?;
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    Ok(Outcome {
        code: libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status)),
        output,
        wall,
        cpu: time(usage.ru_utime) + time(usage.ru_stime),
        peak_megabytes: usage.ru_maxrss / 1024,
    })
}

/// Runs a command that must succeed, and that may take as long as a large build.
pub fn run_checked(command: &mut Command) -> Result<Outcome> {
    let what = format!(
        "{} {}",
        command.get_program().display(),
        command.get_args().next().unwrap_or_default().display()
    );
    run_limited(command, Duration::from_secs(3600))?.success(&what)
}

/// The entries of a directory, sorted. There are none if it does not exist.
pub fn entries(directory: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The last element of a path.
pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
