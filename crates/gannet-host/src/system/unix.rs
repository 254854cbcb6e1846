//! Linux and macOS.

use std::fs::{self, File, Metadata, Permissions};
pub use std::fs::{canonicalize, rename as rename_over};
use std::io;
pub use std::os::unix::fs::symlink as link_to_file;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};

use camino::{Utf8Path, Utf8PathBuf};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use tempfile::NamedTempFile;

use super::{Folder, Signal, Status};
use crate::variable;

/// The variable that names the user's own directory.
pub const HOME: &str = "HOME";

/// Where the user has this folder.
pub fn folder(folder: Folder) -> Option<Utf8PathBuf> {
    let (name, on_linux, on_macos) = match folder {
        Folder::Settings => ("XDG_CONFIG_HOME", ".config", "Library/Application Support"),
        Folder::Caches => ("XDG_CACHE_HOME", ".cache", "Library/Caches"),
        Folder::Data => ("XDG_DATA_HOME", ".local/share", "Library/Application Support"),
    };
    let below_home = |path| Some(Utf8PathBuf::from(variable(HOME)?).join(path));
    if cfg!(target_os = "macos") {
        return below_home(on_macos);
    }
    let named = variable(name).map(Utf8PathBuf::from).filter(|path| path.is_absolute());
    named.or_else(|| below_home(on_linux))
}

pub fn temporary_directory() -> String {
    variable("TMPDIR").unwrap_or("/tmp".into())
}

/// Whether what is written to `path` is thrown away.
pub fn is_null_device(path: &str) -> bool {
    path == "/dev/null"
}

pub fn status(path: &Path, follows_links: bool) -> io::Result<Status> {
    if follows_links { path.metadata() } else { path.symlink_metadata() }.map(status_in)
}

pub fn status_of_open(file: &File) -> io::Result<Status> {
    file.metadata().map(status_in)
}

fn status_in(metadata: Metadata) -> Status {
    Status {
        size: metadata.size(),
        mode: metadata.mode(),
        identity: (metadata.dev(), metadata.ino()),
        modified: (metadata.mtime(), metadata.mtime_nsec()),
        changed: (metadata.ctime(), metadata.ctime_nsec()),
    }
}

/// Opens a file so that its times can be read and set.
pub fn open_for_times(path: impl AsRef<Path>) -> io::Result<File> {
    File::open(path)
}

pub fn is_executable(path: &Utf8Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o111 != 0)
}

/// Lets whoever may read a file run it.
pub fn make_executable(path: &Utf8Path) -> io::Result<()> {
    match path.metadata()?.mode() {
        mode if mode & 0o100 != 0 => Ok(()),
        mode => fs::set_permissions(path, Permissions::from_mode(mode | (mode & 0o444) >> 2)),
    }
}

/// A new file for an executable of `size` bytes.
pub fn create_executable(path: &Utf8Path, size: u64) -> io::Result<File> {
    let file = File::options().write(true).create_new(true).mode(0o777).open(path)?;
    // With its blocks in hand, a file system neither looks for them piecemeal nor flushes at the rename.
    if cfg!(target_os = "linux") {
        _ = rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, size);
    }
    Ok(file)
}

/// A new file in `directory`, with the permissions of `mode` that the umask leaves.
pub fn temporary_file(directory: &Utf8Path, mode: u32) -> io::Result<NamedTempFile> {
    let permissions = Permissions::from_mode(mode & 0o777);
    tempfile::Builder::new().permissions(permissions).tempfile_in(directory)
}

/// Whether a file that is created in `directory` gets its group, as one that is moved there does not.
pub fn passes_on_its_group(directory: &Utf8Path) -> bool {
    directory.metadata().is_ok_and(|metadata| metadata.mode() & 0o2000 != 0)
}

/// How many bytes this process may ask for.
pub fn memory_limit() -> usize {
    let limit = |resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the pointer is to a live `rlimit`, which is all that the call writes.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur as usize
    };
    limit(libc::RLIMIT_DATA).min(limit(libc::RLIMIT_AS))
}

/// Keeps a child and its children from the terminal's signals.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

pub fn send(process: u32, signal: Signal) {
    // SAFETY: `kill` reads and writes no memory of this process.
    unsafe { libc::kill(process as i32, signal as i32) };
}

pub fn kill_group(leader: u32) {
    // SAFETY: as for `kill`.
    unsafe { libc::killpg(leader as i32, libc::SIGKILL) };
}

/// Returns once a child has ended. It can still be waited for.
pub fn await_exit(child: u32) {
    let mut info = std::mem::MaybeUninit::<libc::siginfo_t>::zeroed();
    let options = libc::WEXITED | libc::WNOWAIT;
    // SAFETY: the pointer is to a live `siginfo_t`, which is all that the call writes.
    while unsafe { libc::waitid(libc::P_PID, child, info.as_mut_ptr(), options) } != 0
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
    {}
}

/// Calls `handle` on another thread for each signal that can be caught, with whether it came from
/// the terminal, which sends it to the children as well.
pub fn listen(handle: fn(Signal, bool)) -> io::Result<()> {
    let caught = [Signal::Interrupt, Signal::Quit, Signal::Terminate];
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(caught.map(|signal| signal as i32))?;
    std::thread::spawn(move || {
        for info in &mut signals {
            let signal = caught.into_iter().find(|&signal| signal as i32 == info.si_signo);
            handle(signal.expect("it was asked for"), is_from_terminal(&info));
        }
    });
    Ok(())
}

#[cfg(target_os = "linux")]
fn is_from_terminal(info: &libc::siginfo_t) -> bool {
    info.si_code == libc::SI_KERNEL
}

/// macOS does not say, so one that a key can send is taken for a key's while Gannet has the terminal.
#[cfg(not(target_os = "linux"))]
fn is_from_terminal(info: &libc::siginfo_t) -> bool {
    use std::os::fd::AsRawFd;
    // SAFETY: the descriptor is open, and neither call touches memory.
    let is_ours =
        |terminal: File| unsafe { libc::tcgetpgrp(terminal.as_raw_fd()) == libc::getpgrp() };
    info.si_signo != libc::SIGTERM && File::open("/dev/tty").is_ok_and(is_ours)
}

/// The signal that ended a program, if one did, in the words that Go programmers know.
pub fn fatal_signal(status: ExitStatus) -> Option<String> {
    let name = match status.signal()? {
        libc::SIGHUP => "hangup",
        libc::SIGINT => "interrupt",
        libc::SIGQUIT => "quit",
        libc::SIGILL => "illegal instruction",
        libc::SIGTRAP => "trace/breakpoint trap",
        libc::SIGABRT => "aborted",
        libc::SIGBUS => "bus error",
        libc::SIGFPE => "floating point exception",
        libc::SIGKILL => "killed",
        libc::SIGSEGV => "segmentation fault",
        libc::SIGPIPE => "broken pipe",
        libc::SIGTERM => "terminated",
        libc::SIGUSR1 => "user defined signal 1",
        libc::SIGUSR2 => "user defined signal 2",
        libc::SIGALRM => "alarm clock",
        libc::SIGXCPU => "CPU time limit exceeded",
        libc::SIGXFSZ => "file size limit exceeded",
        libc::SIGSYS => "bad system call",
        number => &format!("signal {number}"),
    };
    Some(format!("{name}{}", if status.core_dumped() { " (core dumped)" } else { "" }))
}

/// Runs `command` in this process's place. It returns only if that cannot be started.
pub fn become_program(command: &mut Command) -> io::Error {
    command.exec()
}

/// At an ordinary exit the allocator gives its memory back piece by piece, which the system does
/// quicker. No buffer is flushed.
pub fn exit_at_once(status: u8) -> ! {
    // SAFETY: `_exit` touches no memory.
    unsafe { libc::_exit(status.into()) }
}
