//! Windows. What is public here does what `unix.rs` says.

use std::fs::{self, File};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
pub use std::os::windows::fs::symlink_file as link_to_file;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::Mutex;

use camino::{Utf8Path, Utf8PathBuf};
pub use dunce::canonicalize;
use tempfile::NamedTempFile;
use windows_sys::Win32::Storage::FileSystem as files;
use windows_sys::Win32::System::{Console as console, Threading as threads};

use super::{Folder, Signal, Status, Time};
use crate::process::lock;
use crate::variable;

pub const HOME: &str = "USERPROFILE";

/// Where the user has this folder.
pub fn folder(folder: Folder) -> Option<Utf8PathBuf> {
    let name = if matches!(folder, Folder::Settings) { "AppData" } else { "LocalAppData" };
    variable(name).map(Utf8PathBuf::from)
}

pub fn temporary_directory() -> String {
    std::env::temp_dir().to_string_lossy().into_owned()
}

/// Whether what is written to `path` is thrown away.
pub fn is_null_device(path: &str) -> bool {
    path.eq_ignore_ascii_case("NUL")
}

pub fn status(path: &Path, follows_links: bool) -> io::Result<Status> {
    let of_link = if follows_links { 0 } else { files::FILE_FLAG_OPEN_REPARSE_POINT };
    // Without the first flag, no directory opens.
    let flags = files::FILE_FLAG_BACKUP_SEMANTICS | of_link;
    let mut options = File::options();
    status_of_open(
        &options.access_mode(files::FILE_READ_ATTRIBUTES).custom_flags(flags).open(path)?,
    )
}

/// The standard library gives neither a file's number nor the time of its last change.
pub fn status_of_open(file: &File) -> io::Result<Status> {
    let mut general = files::BY_HANDLE_FILE_INFORMATION::default();
    let mut times = files::FILE_BASIC_INFO::default();
    let (handle, size) = (file.as_raw_handle(), size_of_val(&times) as u32);
    // SAFETY: the handle is open, and each pointer is to a live struct of the kind that is asked for.
    let is_known = unsafe {
        let times = (&raw mut times).cast();
        files::GetFileInformationByHandle(handle, &mut general) != 0
            && files::GetFileInformationByHandleEx(handle, files::FileBasicInfo, times, size) != 0
    };
    if !is_known {
        return Err(io::Error::last_os_error());
    }
    let whole = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    let number = whole(general.nFileIndexHigh, general.nFileIndexLow);
    Ok(Status {
        size: whole(general.nFileSizeHigh, general.nFileSizeLow),
        mode: general.dwFileAttributes,
        identity: (general.dwVolumeSerialNumber.into(), number),
        modified: time(times.LastWriteTime),
        // FAT keeps no time of change.
        changed: time(if times.ChangeTime == 0 { times.LastWriteTime } else { times.ChangeTime }),
    })
}

/// Windows counts tenths of a microsecond since 1601.
fn time(ticks: i64) -> Time {
    (ticks / 10_000_000 - 11_644_473_600, ticks % 10_000_000 * 100)
}

/// Opens a file so that its times can be read and set, even if it is running.
pub fn open_for_times(path: impl AsRef<Path>) -> io::Result<File> {
    let access = files::FILE_READ_ATTRIBUTES | files::FILE_WRITE_ATTRIBUTES;
    File::options().access_mode(access).open(path)
}

/// A program that is running cannot be replaced, but it can be moved aside.
pub fn rename_over(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    let (from, to) = (from.as_ref(), to.as_ref());
    let mut aside = to.as_os_str().to_owned();
    aside.push("~");
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied && to.is_file() => {
            fs::rename(to, &aside)?;
            fs::rename(from, to).inspect_err(|_| _ = fs::rename(&aside, to))
        }
        result => result,
    }
}

pub fn is_executable(path: &Utf8Path) -> bool {
    path.is_file()
}

/// Whoever may read a file may run it already.
pub fn make_executable(path: &Utf8Path) -> io::Result<()> {
    path.metadata().map(drop)
}

/// A new file for an executable.
pub fn create_executable(path: &Utf8Path, _size: u64) -> io::Result<File> {
    File::create_new(path)
}

/// A new file in `directory`, from which it gets its permissions.
pub fn temporary_file(directory: &Utf8Path, _mode: u32) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(directory)
}

/// A file that is moved keeps the permissions that it got from the directory where it was made.
pub fn passes_on_its_group(_directory: &Utf8Path) -> bool {
    true
}

/// No limit counts memory that is only reserved.
pub fn memory_limit() -> usize {
    usize::MAX
}

/// Keeps a child and its children from Ctrl-C.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.creation_flags(threads::CREATE_NEW_PROCESS_GROUP)
}

fn open_process(id: u32, access: u32) -> Option<OwnedHandle> {
    // SAFETY: the call touches no memory, and gives null or a handle that nothing else owns.
    unsafe { HandleOrNull::from_raw_handle(threads::OpenProcess(access, 0, id)) }.try_into().ok()
}

pub fn send(process: u32, _signal: Signal) {
    if let Some(process) = open_process(process, threads::PROCESS_TERMINATE) {
        // SAFETY: the handle is open, and the call touches no memory.
        unsafe { threads::TerminateProcess(process.as_raw_handle(), 1) };
    }
}

pub fn kill_group(leader: u32) {
    // SAFETY: the call touches no memory.
    unsafe { console::GenerateConsoleCtrlEvent(console::CTRL_BREAK_EVENT, leader) };
    send(leader, Signal::Kill);
}

pub fn await_exit(child: u32) {
    if let Some(child) = open_process(child, threads::PROCESS_SYNCHRONIZE) {
        // SAFETY: the handle is open, and the call touches no memory.
        unsafe { threads::WaitForSingleObject(child.as_raw_handle(), threads::INFINITE) };
    }
}

/// Calls `handle` on another thread for each of the console's events, which the children get too.
pub fn listen(handle: fn(Signal, bool)) -> io::Result<()> {
    static HANDLE: Mutex<fn(Signal, bool)> = Mutex::new(|_, _| {});
    extern "system" fn on_event(event: u32) -> i32 {
        let signal = match event {
            console::CTRL_C_EVENT => Signal::Interrupt,
            console::CTRL_BREAK_EVENT => Signal::Quit,
            _ => Signal::Terminate,
        };
        lock(&HANDLE)(signal, true);
        1
    }
    *lock(&HANDLE) = handle;
    // SAFETY: the function has the signature that Windows calls, and lasts as long as the process.
    match unsafe { console::SetConsoleCtrlHandler(Some(on_event), 1) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Every program ends with an exit status.
pub fn fatal_signal(_status: ExitStatus) -> Option<String> {
    None
}

/// Runs `command`, leaves Ctrl-C to it, and ends as it does. It returns only if that cannot be started.
pub fn become_program(command: &mut Command) -> io::Error {
    match listen(|_, _| {}).and_then(|()| command.status()) {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// Ends this process.
pub fn exit_at_once(status: u8) -> ! {
    std::process::exit(status.into())
}
