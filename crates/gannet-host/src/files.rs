//! The file system as a build sees it: through the overlay, and with cheap signs of change.

pub mod directory;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::system::{Status, Time, is_executable, program_file, slashed, split_paths};
use crate::{Context, Error, Result};

/// What changes whenever a file's contents do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    size: u64,
    inode: u64,
    modified: Time,
    changed: Time,
}

impl Stamp {
    /// The stamp of the file at `path`, if there is one.
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        Status::of(path).map(Self::from)
    }

    /// Whether the file is old enough that a further write must give it another stamp, even where
    /// the file system's clock is coarse.
    pub fn is_settled(self) -> bool {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        self.changed.0 + 2 < now as i64
    }
}

impl From<Status> for Stamp {
    fn from(Status { size, identity, modified, changed, .. }: Status) -> Self {
        Self { size, inode: identity.1, modified, changed }
    }
}

/// What a name in a directory stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EntryKind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link, a device or the like.
    Other,
}

/// The disk, with the replacements of an `-overlay` file.
#[derive(Debug, Default)]
pub struct Files {
    /// Each replaced path and the file that stands for it, or `None` where it is deleted.
    overlay: BTreeMap<Utf8PathBuf, Option<Utf8PathBuf>>,
}

impl Files {
    /// Reads an overlay file, whose relative paths start from `directory`.
    pub fn with_overlay(path: &Utf8Path, directory: &Utf8Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Overlay {
            #[serde(rename = "Replace", alias = "replace", default)]
            replace: BTreeMap<String, String>,
        }
        let text = Self::default().read_text(&absolute(directory, path))?;
        let parsed: Overlay = serde_json::from_str(&text)
            .map_err(|cause| Error::Message(format!("the overlay {path} is not valid: {cause}")))?;
        let resolve = |path: &str| absolute(directory, path);
        let pairs = parsed.replace.iter();
        let overlay =
            pairs.map(|(from, to)| (resolve(from), (!to.is_empty()).then(|| resolve(to))));
        Ok(Self { overlay: overlay.collect() })
    }

    /// The file on disk that holds the contents of `path`.
    pub fn actual<'a>(&'a self, path: &'a Utf8Path) -> &'a Utf8Path {
        match self.overlay.get(path) {
            Some(replacement) => replacement.as_deref().unwrap_or("".into()),
            None => path,
        }
    }

    /// The files that stand in for others.
    pub fn replacements(&self) -> impl Iterator<Item = &Utf8Path> {
        self.overlay.values().filter_map(Option::as_deref)
    }

    /// The contents of a file.
    pub fn read(&self, path: &Utf8Path) -> Result<Vec<u8>> {
        fs::read(self.actual(path)).cannot("read", path)
    }

    /// The contents of a UTF-8 file, without a byte-order mark.
    pub fn read_text(&self, path: &Utf8Path) -> Result<String> {
        let text = fs::read_to_string(self.actual(path)).cannot("read", path)?;
        Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
    }

    /// Whether `path` is a file or a link to one.
    pub fn is_file(&self, path: &Utf8Path) -> bool {
        self.actual(path).is_file()
    }

    /// Whether `path` is a directory or a link to one.
    pub fn is_directory(&self, path: &Utf8Path) -> bool {
        path.is_dir() || self.overlaid_below(path).any(|(_, exists)| exists)
    }

    /// The entries of a directory, sorted by name. Names that are not UTF-8 are left out.
    pub fn list(&self, directory: &Utf8Path) -> io::Result<Vec<(String, EntryKind)>> {
        let mut entries = match list_disk(directory) {
            Err(_) if !directory.is_dir() && self.is_directory(directory) => Vec::new(),
            listed => listed?,
        };
        for (rest, exists) in self.overlaid_below(directory) {
            let (name, kind) = match rest.as_str().split_once('/') {
                Some((name, _)) => (name, EntryKind::Directory),
                None => (rest.as_str(), EntryKind::File),
            };
            if exists || kind == EntryKind::File {
                entries.retain(|(known, _)| known != name);
            }
            if exists {
                entries.push((name.to_owned(), kind));
            }
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    /// Whether a directory has a Go file, whatever its build constraints.
    pub fn has_go_file(&self, directory: &Utf8Path) -> bool {
        let is_go = |name: &str| name.ends_with(".go") && self.is_file(&directory.join(name));
        let mut on_disk = directory.read_dir_utf8().into_iter().flatten().flatten();
        // The listing itself says what is a plain file.
        let is_plain = |it: &camino::Utf8DirEntry| it.file_type().is_ok_and(|kind| kind.is_file());
        on_disk.any(|entry| match entry.file_name() {
            name if self.overlay.is_empty() && is_plain(&entry) => name.ends_with(".go"),
            name => is_go(name),
        }) || self
            .overlaid_below(directory)
            .any(|(rest, _)| !rest.as_str().contains('/') && is_go(rest.as_str()))
    }

    /// Each path below `directory` that the overlay names, from there, and whether it then exists.
    pub fn overlaid_below<'a>(
        &'a self,
        directory: &'a Utf8Path,
    ) -> impl Iterator<Item = (&'a Utf8Path, bool)> {
        let from_here = self.overlay.range(directory.to_owned()..);
        from_here
            .map_while(move |(path, to)| Some((path.strip_prefix(directory).ok()?, to.is_some())))
            .filter(|(rest, _)| !rest.as_str().is_empty())
    }
}

fn list_disk(directory: &Utf8Path) -> io::Result<Vec<(String, EntryKind)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let kind = match entry.file_type()? {
            kind if kind.is_file() => EntryKind::File,
            kind if kind.is_dir() => EntryKind::Directory,
            _ => EntryKind::Other,
        };
        entries.extend(entry.file_name().into_string().ok().map(|name| (name, kind)));
    }
    Ok(entries)
}

/// `path` taken from `base`, with `.` and `..` resolved by spelling alone.
pub fn absolute(base: &Utf8Path, path: impl AsRef<Utf8Path>) -> Utf8PathBuf {
    let mut clean = Utf8PathBuf::new();
    for component in base.join(path).components() {
        match component {
            Utf8Component::CurDir => {}
            Utf8Component::ParentDir => _ = clean.pop(),
            other => clean.push(other),
        }
    }
    slashed(clean)
}

/// The way from one absolute path to another, starting with `.` or `..`.
pub fn relative(from: &Utf8Path, to: &Utf8Path) -> String {
    let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    // Nothing leads from one drive to another.
    if shared == 0 && to.is_absolute() {
        return to.to_string();
    }
    let ups = from.iter().count() - shared;
    let start = if ups == 0 { vec!["."] } else { vec![".."; ups] };
    start.into_iter().chain(to.iter().skip(shared)).collect::<Vec<_>>().join("/")
}

/// What follows `prefix` in a slash-separated `path`, if `path` is `prefix` or lies below it.
pub fn below<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(prefix)?;
    if rest.is_empty() || prefix.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Joins two slash-separated paths, either of which may be empty.
pub fn join(prefix: &str, rest: &str) -> String {
    let separator = if prefix.is_empty() || rest.is_empty() { "" } else { "/" };
    [prefix, separator, rest].concat()
}

/// The first file called `name` in a directory of `PATH`.
pub fn find_program(name: &str) -> Option<Utf8PathBuf> {
    find_programs(name).next()
}

/// Every such file, in the order of `PATH`.
pub fn find_programs(name: &str) -> impl Iterator<Item = Utf8PathBuf> {
    let search = std::env::var("PATH").unwrap_or_default();
    let candidates: Vec<_> = split_paths(&search).map(|it| it.join(program_file(name))).collect();
    candidates.into_iter().filter(|path| path.is_absolute() && is_executable(path))
}

/// The text of one of the go command's files, in whose comments any bytes may stand.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    if has_lone_returns(bytes) { text.replace('\r', "\n").into() } else { text }
}

/// Whether it has several lines, which end in a carriage return alone.
pub fn has_lone_returns(bytes: &[u8]) -> bool {
    !bytes.contains(&b'\n') && bytes.trim_ascii().contains(&b'\r')
}
