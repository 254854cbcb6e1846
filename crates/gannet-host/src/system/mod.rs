//! All that differs between Linux, macOS and Windows as hosts. No other module asks which it is on.
//!
//! Windows takes either slash in a path. Those that Gannet treats as text, or records in a
//! program, are [`slashed`], so that they read the same from every host.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use camino::Utf8PathBuf;

pub(crate) use self::native::{
    HOME, await_exit, canonicalize, is_executable, kill_group, send, temporary_directory,
};
pub use self::native::{
    become_program, create_executable, exit_at_once, fatal_signal, folder, in_own_group,
    is_null_device, link_to_file, listen, make_executable, memory_limit, open_for_times,
    passes_on_its_group, rename_over, temporary_file,
};

/// The `GOOS` and `GOARCH` of the machine that Gannet runs on.
pub const HOST: [&str; 2] = [
    if matches!(OS.as_bytes(), b"macos") { "darwin" } else { OS },
    match ARCH.as_bytes() {
        b"aarch64" => "arm64",
        b"x86_64" => "amd64",
        _ => ARCH,
    },
];

/// What one process can ask of another. On Windows, all that Gannet sends ends it at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Ctrl-C.
    Interrupt = 2,
    /// Ctrl-\ or Ctrl-Break. A Go program prints its goroutines.
    Quit = 3,
    /// It cannot be caught.
    Kill = 9,
    /// A request to end.
    Terminate = 15,
}

/// A folder that each user has, in the place where the go command looks for it.
#[derive(Clone, Copy)]
pub enum Folder {
    /// For settings.
    Settings,
    /// For what can be made again.
    Caches,
    /// For what programs install.
    Data,
}

/// Seconds since 1970, and nanoseconds.
pub type Time = (i64, i64);

/// What the file system knows of a file.
#[derive(Clone, Copy)]
pub struct Status {
    /// Its length in bytes.
    pub size: u64,
    /// Its kind and its permissions, in the system's own bits.
    pub mode: u32,
    /// Its device, and its number there.
    pub identity: (u64, u64),
    /// When it was written, or what a program has set this to.
    pub modified: Time,
    /// When anything about it last changed.
    pub changed: Time,
}

impl Status {
    /// That of the file to which `path` leads.
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        native::status(path.as_ref(), true).ok()
    }

    /// As [`of`](Self::of), but a symbolic link stands for itself.
    pub fn of_link(path: impl AsRef<Path>) -> Option<Self> {
        native::status(path.as_ref(), false).ok()
    }

    /// That of an open file, whatever has become of its name.
    pub fn of_open(file: &File) -> Option<Self> {
        native::status_of_open(file).ok()
    }

    /// [`changed`](Self::changed), as the clock would have given it.
    pub fn changed_at(self) -> SystemTime {
        UNIX_EPOCH + Duration::new(self.changed.0.max(0) as u64, self.changed.1 as u32)
    }
}

/// The same path, with `/` between its elements.
pub fn slashed(path: Utf8PathBuf) -> Utf8PathBuf {
    if cfg!(windows) { path.as_str().replace('\\', "/").into() } else { path }
}

/// Whether a path starts at the root of a file system or of a drive.
pub fn is_rooted(path: &str) -> bool {
    Path::new(path).has_root()
}

/// The name of the file that holds this machine's program `name`.
pub fn program_file(name: &str) -> String {
    format!("{}{EXE_SUFFIX}", name.strip_suffix(EXE_SUFFIX).unwrap_or(name))
}

/// The name of the program at `path`.
pub fn program_name(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    Some(name.strip_suffix(EXE_SUFFIX).unwrap_or(name))
}

/// The entries of a list such as `PATH` or `GOPATH`.
pub(crate) fn split_paths(list: &str) -> impl Iterator<Item = Utf8PathBuf> {
    std::env::split_paths(list).filter_map(|path| path.try_into().ok())
}

/// Adds an entry, or another list, at the end of such a list.
pub fn extend_paths(list: &mut OsString, more: impl AsRef<Path>) {
    if !list.is_empty() {
        list.push(if cfg!(windows) { ";" } else { ":" });
    }
    list.push(more.as_ref());
}

/// Where Gannet is installed, whatever link it was started through.
pub fn own_executable() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(canonicalize(&path).unwrap_or(path))
}

/// A path to the bytes that are running. On Linux it holds even once another Gannet is installed.
pub fn own_image() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { own_executable() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_keeps_its_identity_under_a_new_name() {
        let directory = tempfile::tempdir().unwrap();
        let [old, new] = ["old", "new"].map(|name| directory.path().join(name));
        let [made, replaced] = [&old, &new].map(|path| {
            std::fs::write(path, "text").unwrap();
            Status::of(path).unwrap()
        });
        assert_ne!(made.identity, replaced.identity);
        rename_over(&old, &new).unwrap();
        let moved = Status::of_open(&open_for_times(&new).unwrap()).unwrap();
        assert_eq!((moved.identity, moved.size, moved.modified), (made.identity, 4, made.modified));
        assert!(Status::of(&old).is_none() && moved.changed_at() > UNIX_EPOCH);
    }

    #[test]
    fn a_list_of_paths_is_read_as_it_was_made() {
        let mut list = OsString::new();
        ["/a b", "c"].iter().for_each(|entry| extend_paths(&mut list, entry));
        assert_eq!(Vec::from_iter(split_paths(list.to_str().unwrap())), ["/a b", "c"]);
    }

    #[test]
    fn a_program_has_its_name_with_or_without_a_suffix() {
        let file = program_file(&program_file("go1.26.3"));
        assert_eq!(program_name(&Path::new("bin").join(file)), Some("go1.26.3"));
    }
}
