//! Child processes and scratch directories, tracked so that an interrupt leaves none behind.

use std::fs;
use std::io::{self, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};

use crate::system::{self, Signal};
use crate::{Context, Environment, Error, Result, absolute, current_directory};

/// What a child is there for, which decides the signals that it gets.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// The user's program or test. It shares Gannet's process group, and with it the terminal.
    Program,
    /// A step of the build, in a process group of its own so that its children stop with it.
    Tool,
    /// It serves Gannet to the end, and so outlasts an interrupt that Gannet outlasts.
    Helper,
}

struct Live {
    children: Vec<(u32, Role)>,
    directories: Vec<Utf8PathBuf>,
}

static LIVE: Mutex<Live> = Mutex::new(Live { children: Vec::new(), directories: Vec::new() });

/// Locks a mutex whose data stays valid if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sends `signal` to every child, removes the scratch directories, and ends this process.
pub fn stop_everything(signal: Signal) -> ! {
    // The lock is held to the end, so no further child can start.
    let live = lock(&LIVE);
    live.children.iter().for_each(|&(id, role)| send_signal(id, role, signal));
    for directory in &live.directories {
        _ = fs::remove_dir_all(directory);
    }
    std::process::exit(128 + signal as i32)
}

/// Sends `signal` to the programs and tests that are running.
pub fn signal_programs(signal: Signal) {
    signal_all(Role::Program, signal);
}

/// Ends the tools that are running.
pub fn stop_tools() {
    signal_all(Role::Tool, Signal::Kill);
}

fn signal_all(wanted: Role, signal: Signal) {
    for &(id, role) in lock(&LIVE).children.iter().filter(|(_, role)| *role == wanted) {
        send_signal(id, role, signal);
    }
}

fn send_signal(id: u32, role: Role, signal: Signal) {
    if role == Role::Tool { system::kill_group(id) } else { system::send(id, signal) }
}

/// A child process that [`stop_everything`] knows of.
pub struct Tracked {
    /// The process.
    pub child: Child,
    role: Role,
}

impl Tracked {
    /// Starts a program that shares Gannet's process group, and with it the terminal.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        Self::start(command, Role::Program)
    }

    /// Starts a tool in a process group of its own, so that its children can be stopped with it.
    pub(crate) fn spawn_group(command: &mut Command) -> Result<Self> {
        Self::start(system::in_own_group(command), Role::Tool)
    }

    /// Starts a program to which Gannet passes on no signal unless it is ending itself.
    pub fn spawn_helper(command: &mut Command) -> Result<Self> {
        Self::start(command, Role::Helper)
    }

    fn start(command: &mut Command, role: Role) -> Result<Self> {
        let mut live = lock(&LIVE);
        // An executable that was just written is busy while the child of another thread, which
        // inherited the open file, has yet to start its own program.
        let mut child = command.spawn();
        for pause in (0..8).map(|round| Duration::from_millis(1 << round)) {
            if child.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::ExecutableFileBusy)
            {
                std::thread::sleep(pause);
                child = command.spawn();
            }
        }
        let child = child.cannot("run", command.get_program().display())?;
        live.children.push((child.id(), role));
        Ok(Self { child, role })
    }

    /// Sends the process a signal.
    pub fn signal(&self, signal: Signal) {
        send_signal(self.child.id(), self.role, signal);
    }

    /// Calls `notify` on another thread once the process has ended. It can still be waited for.
    pub fn on_exit(&self, notify: impl FnOnce() + Send + 'static) {
        let id = self.child.id();
        std::thread::spawn(move || {
            system::await_exit(id);
            notify();
        });
    }

    /// Waits for the process to end.
    pub fn wait(mut self) -> Result<ExitStatus> {
        self.child.wait().cannot("wait for", "a child process")
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        lock(&LIVE).children.retain(|&(id, _)| id != self.child.id());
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
pub fn query(command: &mut Command) -> Result<String> {
    let output = command.output().cannot("run", command.get_program().display())?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(Error::Tool(text(&output.stderr)))
    }
}

/// A command as a shell would accept it.
pub fn shell_line(command: &Command) -> String {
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

/// Where scratch directories are made.
pub fn temporary_directory(environment: &Environment) -> Result<Utf8PathBuf> {
    let named = environment.get("GOTMPDIR").unwrap_or_else(system::temporary_directory);
    Ok(absolute(&current_directory()?, named))
}

/// A temporary directory.
pub struct Scratch {
    /// Where it is.
    pub path: Utf8PathBuf,
    keep: bool,
}

impl Scratch {
    /// Makes a directory where the user wants temporary files.
    pub fn for_user(environment: &Environment) -> Result<Self> {
        Self::new(&temporary_directory(environment)?, false)
    }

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
