//! An open directory, whose files the system finds without walking their whole paths again.

use camino::Utf8Path;

use super::Stamp;

/// A directory on disk.
pub struct Directory(#[cfg(unix)] std::os::fd::OwnedFd, #[cfg(not(unix))] camino::Utf8PathBuf);

#[cfg(unix)]
impl Directory {
    /// The one at `path`, if that can be read.
    pub fn open(path: &Utf8Path) -> Option<Self> {
        use rustix::fs::{Mode, OFlags};
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        rustix::fs::open(path.as_str(), flags, Mode::empty()).ok().map(Self)
    }

    /// The stamp of the file that `path` leads to from here. A directory's changes with its entries.
    #[allow(clippy::unnecessary_cast, reason = "the types differ from system to system")]
    pub fn stamp(&self, path: &str) -> Option<Stamp> {
        let it = rustix::fs::statat(&self.0, path, rustix::fs::AtFlags::empty()).ok()?;
        Some(Stamp {
            size: it.st_size as u64,
            inode: it.st_ino as u64,
            modified: (it.st_mtime as i64, it.st_mtime_nsec as i64),
            changed: (it.st_ctime as i64, it.st_ctime_nsec as i64),
        })
    }
}

#[cfg(not(unix))]
impl Directory {
    /// The one at `path`, if there is one.
    pub fn open(path: &Utf8Path) -> Option<Self> {
        path.is_dir().then(|| Self(path.to_owned()))
    }

    /// The stamp of the file that `path` leads to from here. A directory's changes with its entries.
    pub fn stamp(&self, path: &str) -> Option<Stamp> {
        Stamp::of(self.0.join(path))
    }
}
