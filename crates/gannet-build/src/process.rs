//! Child processes and scratch directories, tracked so that an interrupt leaves none behind.

use std::fs;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{Context, Error, Result};

struct Live {
    /// Arguments for `kill`: process ids, and negated ids of process groups.
    children: Vec<i32>,
    directories: Vec<Utf8PathBuf>,
}

static LIVE: Mutex<Live> = Mutex::new(Live { children: Vec::new(), directories: Vec::new() });

/// Locks a mutex whose data stays valid if a holder panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sends `signal` to every child, removes the scratch directories, and ends this process.
pub fn stop_everything(signal: i32) -> ! {
    // The lock is held to the end, so no further child can start.
    let live = lock(&LIVE);
    for &child in &live.children {
        send_signal(child, if child < 0 { libc::SIGKILL } else { signal });
    }
    for directory in &live.directories {
        _ = fs::remove_dir_all(directory);
    }
    std::process::exit(128 + signal)
}

/// Sends `signal` to every child.
pub fn signal_children(signal: i32) {
    lock(&LIVE).children.iter().for_each(|&child| send_signal(child, signal));
}

fn send_signal(target: i32, signal: i32) {
    // SAFETY: `kill` reads and writes no memory of this process.
    unsafe { libc::kill(target, signal) };
}

/// A child process that [`stop_everything`] knows of.
pub struct Tracked {
    /// The process.
    pub child: Child,
    target: i32,
}

impl Tracked {
    /// Starts a program that shares Gannet's process group, and with it the terminal.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        Self::start(command, 1)
    }

    /// Starts a tool in a process group of its own, so that its children can be stopped with it.
    pub(crate) fn spawn_group(command: &mut Command) -> Result<Self> {
        Self::start(command.process_group(0), -1)
    }

    fn start(command: &mut Command, sign: i32) -> Result<Self> {
        let mut live = lock(&LIVE);
        let child = command.spawn().cannot("run", command.get_program().display())?;
        let target = sign * child.id() as i32;
        live.children.push(target);
        Ok(Self { child, target })
    }

    /// Sends the process a signal.
    pub fn signal(&self, signal: i32) {
        send_signal(self.target, signal);
    }

    /// Waits for the process to end.
    pub fn wait(mut self) -> Result<ExitStatus> {
        self.child.wait().cannot("wait for", "a child process")
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        lock(&LIVE).children.retain(|&known| known != self.target);
    }
}

/// Runs a tool. Gives what it printed on either stream, as an error if it failed.
pub fn run_tool(mut command: Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let (mut reader, writer) = io::pipe().cannot("run", &program)?;
    command.stdin(Stdio::null()).stdout(writer.try_clone().cannot("run", &program)?).stderr(writer);
    let child = Tracked::spawn_group(&mut command)?;
    // The command holds the pipe's writing end open.
    drop(command);
    let mut output = Vec::new();
    reader.read_to_end(&mut output).cannot("read the output of", &program)?;
    let output = String::from_utf8_lossy(&output).into_owned();
    match child.wait()? {
        status if status.success() => Ok(output),
        status if output.is_empty() => Err(Error::Tool(format!("{program}: {status}\n"))),
        _ => Err(Error::Tool(output)),
    }
}

/// Runs a quick query. Gives its standard output, or its standard error if it failed.
pub(crate) fn query(command: &mut Command) -> Result<String> {
    let output = command.output().cannot("run", command.get_program().display())?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(Error::Tool(text(&output.stderr)))
    }
}

/// A command as a shell would accept it.
pub(crate) fn shell_line(command: &Command) -> String {
    let quote = |word: &std::ffi::OsStr| {
        let word = word.to_string_lossy();
        let is_plain = |c: char| c.is_alphanumeric() || "-_=/.,:+@%".contains(c);
        if !word.is_empty() && word.chars().all(is_plain) {
            word.into_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    let mut words = Vec::new();
    words.extend(command.get_current_dir().map(|path| format!("cd {} &&", quote(path.as_ref()))));
    for (name, value) in command.get_envs() {
        words.extend(value.map(|value| format!("{}={}", name.display(), quote(value))));
    }
    words.push(quote(command.get_program()));
    words.extend(command.get_args().map(quote));
    words.join(" ")
}

/// A temporary directory.
pub(crate) struct Scratch {
    pub path: Utf8PathBuf,
    keep: bool,
}

impl Scratch {
    /// Makes a directory in `parent`, which is removed on drop unless `keep` is set.
    pub fn new(parent: &Utf8Path, keep: bool) -> Result<Self> {
        let made = tempfile::Builder::new().prefix("gannet-").tempdir_in(parent);
        let made = made.cannot("make a temporary directory in", parent)?.keep();
        let path = parent.join(&*made.file_name().unwrap_or_default().to_string_lossy());
        if !keep {
            lock(&LIVE).directories.push(path.clone());
        }
        Ok(Self { path, keep })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.keep {
            _ = fs::remove_dir_all(&self.path);
            lock(&LIVE).directories.retain(|known| *known != self.path);
        }
    }
}
