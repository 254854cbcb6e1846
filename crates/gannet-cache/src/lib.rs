//! The build cache: small records found by key, and blobs named by their contents.
//!
//! Nothing read from it is trusted until its checksum has been verified, and a blob appears or a
//! file is replaced by one rename. So there are no locks, and a crash, a full disk or a damaged file
//! costs only a miss.
//!
//! A build that cannot write to the cache, or that has lost a blob to another's trim or clean,
//! keeps the blobs that it needs in a directory of its own.

mod clean;
mod digest;
mod mapped;
mod private;
mod remote;
mod shelf;
mod trim;

use std::fs::{self, File};
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use gannet_base::encode;
use gannet_host::process::{lock, temporary_directory};
use gannet_host::system::{make_executable, open_for_times, own_image, temporary_file};
use gannet_host::{
    Context, Environment, Error, Event, Reporter, Result, Silent, Stamp, cache_directory, fail,
};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::clean::CachePart;
pub use self::digest::{Checksum, Digest};
pub use self::mapped::LargeBlob;
use self::private::PrivateBlobs;
use self::remote::Remote;
pub use self::shelf::Shelf;
pub use self::trim::DEFAULT_CACHE_SIZE;

/// A file's modification time says when it was last used, to within this long.
pub const USE_GRANULARITY: Duration = Duration::from_secs(10 * 60);
/// The directory of [`Reach::TestResult`], among the entries.
const TEST_RESULTS: &str = "tests";
/// That of [`Reach::Recent`].
const RECENT: &str = "recent";
const RECORD: &str = ".record";

/// Who else may use a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// It describes this machine's files.
    Local,
    /// It is local too, and is kept apart so that `clean -testcache` can drop it.
    TestResult,
    /// It is local, and only repeats other records, until [`Cache::forget_recent`].
    Recent,
    /// It holds anywhere, so it also goes to the `GOCACHEPROG` program.
    Shared,
}

/// One command's handle on the cache.
pub struct Cache {
    root: Utf8PathBuf,
    /// The hash of Gannet's executable. Keys for the compiler's results include it.
    pub compiler: Digest,
    size_limit: u64,
    written: AtomicU64,
    /// The blobs that this process has written.
    own_blobs: Mutex<FxHashSet<Digest>>,
    private: PrivateBlobs,
    shelves: Mutex<FxHashMap<Digest, Arc<Shelf>>>,
    /// Every blob that is read or written gets a private copy.
    copies_all: AtomicBool,
    remote: Option<Remote>,
    reporter: Arc<dyn Reporter>,
    read_only_warning: Once,
}

/// The part of the cache directory that Gannet may empty.
fn entries_directory() -> Result<Utf8PathBuf> {
    Ok(cache_directory()?.join("entries-v1"))
}

impl Cache {
    /// Also starts the `GOCACHEPROG` program, if there is one.
    pub fn open(environment: &Environment, reporter: Arc<dyn Reporter>) -> Result<Self> {
        let program = environment.words("GOCACHEPROG", "")?;
        let mut cache = Self {
            root: entries_directory()?,
            compiler: Digest::default(),
            size_limit: trim::size_limit()?,
            written: AtomicU64::new(0),
            own_blobs: Mutex::default(),
            private: PrivateBlobs::new(temporary_directory(environment)?),
            shelves: Mutex::default(),
            copies_all: AtomicBool::new(false),
            remote: (!program.is_empty())
                .then(|| Remote::start(&program, reporter.clone()))
                .transpose()?,
            reporter,
            read_only_warning: Once::new(),
        };
        cache.compiler = cache.hash_own_executable()?;
        Ok(cache)
    }

    /// The hash of Gannet's executable, without starting a `GOCACHEPROG` program.
    pub fn compiler_alone() -> Result<Digest> {
        let mut environment = Environment::default();
        environment.set("GOCACHEPROG", "");
        Ok(Self::open(&environment, Arc::new(Silent))?.compiler)
    }

    fn hash_own_executable(&self) -> Result<Digest> {
        let path = &own_image().cannot("find", "Gannet's own executable")?;
        let key = Digest::of(&("executable", Stamp::of(path)));
        if let Some(digest) = self.get(key, Reach::Local) {
            return Ok(digest);
        }
        let digest = Digest::of_file(path).cannot("read", "Gannet's own executable")?;
        self.put(key, Reach::Local, &digest)?;
        Ok(digest)
    }

    fn path(&self, digest: Digest, suffix: &str, reach: Reach) -> Utf8PathBuf {
        match reach {
            Reach::TestResult => {
                format!("{}/{TEST_RESULTS}/{digest:.40}{suffix}", self.root).into()
            }
            Reach::Recent => format!("{}/{RECENT}/{digest:.40}{suffix}", self.root).into(),
            _ => format!("{}/{digest:.1}/{digest:.40}{suffix}", self.root).into(),
        }
    }

    /// The record stored under `key`, if it is there and whole.
    pub fn get<T: DeserializeOwned>(&self, key: Digest, reach: Reach) -> Option<T> {
        self.get_and_use(key, reach, |_| [])
    }

    /// As [`get`](Self::get), and counts the record's `blobs` as used, read or not.
    pub fn get_and_use<T: DeserializeOwned, const N: usize>(
        &self,
        key: Digest,
        reach: Reach,
        blobs: impl FnOnce(&T) -> [Digest; N],
    ) -> Option<T> {
        let is_whole = |bytes: &[u8]| {
            bytes.split_first_chunk().is_some_and(|(sum, body)| *sum == checksum(key, body))
        };
        let Found { bytes, was_idle, .. } = self.fetch(key, RECORD, reach, is_whole)?;
        let record = postcard::from_bytes(&bytes[size_of::<Digest>()..]).ok()?;
        if was_idle {
            blobs(&record).into_iter().for_each(|blob| _ = mark_used(&self.blob_path(blob)));
        }
        Some(record)
    }

    /// Stores a record. Where the cache may not be written, it is only forgotten.
    pub fn put(&self, key: Digest, reach: Reach, record: &impl Serialize) -> Result<()> {
        let body = encode(record);
        self.store(key, RECORD, reach, &[&checksum(key, &body), &body]).map(drop)
    }

    /// Drops every record of [`Reach::Recent`], as those that they repeat may have been replaced.
    pub fn forget_recent(&self) {
        // Where they cannot be removed, nothing can be replaced either.
        _ = clean::remove_tree(self.root.join(RECENT).as_ref());
    }

    /// The bytes whose hash is `digest`. Afterwards they are also at [`Self::blob_path`].
    pub fn blob(&self, digest: Digest) -> Result<Vec<u8>> {
        if let Some(path) = self.private.path(digest) {
            return fs::read(&path).cannot("read", path);
        }
        let is_whole = |bytes: &[u8]| Digest::of_bytes(bytes) == digest;
        let found = self.fetch(digest, ".blob", Reach::Shared, is_whole);
        let Found { bytes, is_stored, .. } = found.ok_or(Error::DamagedCache)?;
        self.hold(digest, &[&bytes], is_stored).map(|()| bytes)
    }

    /// Makes sure that the blob is whole at [`Self::blob_path`]. One that was just written is.
    pub fn require_blob(&self, digest: Digest) -> Result<()> {
        let is_own = !self.copies_all() && lock(&self.own_blobs).contains(&digest);
        if is_own { Ok(()) } else { self.blob(digest).map(drop) }
    }

    /// Where a tool can read a blob that has been [required](Self::require_blob).
    pub fn blob_path(&self, digest: Digest) -> Utf8PathBuf {
        self.private.path(digest).unwrap_or_else(|| self.path(digest, ".blob", Reach::Shared))
    }

    /// Where another program can read a blob once this one has ended.
    pub fn lasting_path(&self, digest: Digest) -> Result<Utf8PathBuf> {
        self.require_blob(digest)?;
        self.lasting(self.path(digest, ".blob", Reach::Shared))
    }

    /// Stores Go source for another program, which would pass over a file of another extension.
    pub fn lasting_source(&self, text: &[u8]) -> Result<Utf8PathBuf> {
        let digest = Digest::of_bytes(text);
        if self.fetch(digest, ".go", Reach::Local, |bytes| bytes == text).is_none() {
            self.store(digest, ".go", Reach::Local, &[text])?;
        }
        self.lasting(self.path(digest, ".go", Reach::Local))
    }

    fn lasting(&self, path: Utf8PathBuf) -> Result<Utf8PathBuf> {
        if !path.is_file() {
            fail!("cannot keep {path} for other tools; set GANNET_CACHE to a writable directory");
        }
        Ok(path)
    }

    /// Stores some bytes, and gives their hash.
    pub fn put_blob(&self, bytes: &[u8]) -> Result<Digest> {
        self.replace_blob(None, bytes)
    }

    /// As [`put_blob`](Self::put_blob), for bytes that may well be those of the `earlier` blob. That one
    /// then stays if it is still there, and is verified by whoever reads it.
    pub fn replace_blob(&self, earlier: Option<Digest>, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of_bytes(bytes);
        let may_stay = earlier == Some(digest) && !self.is_shared() && !self.copies_all();
        if !(may_stay && mark_used(&self.path(digest, ".blob", Reach::Shared))) {
            self.store_blob(digest, &[bytes], Reach::Shared)?;
        }
        Ok(digest)
    }

    /// As [`put_blob`](Self::put_blob), for bytes that only a local record names.
    pub fn put_local_blob(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of_bytes(bytes);
        self.store_blob(digest, &[bytes], Reach::Local).map(|()| digest)
    }

    fn store_blob(&self, digest: Digest, pieces: &[&[u8]], reach: Reach) -> Result<()> {
        let is_stored = self.store(digest, ".blob", reach, pieces)?;
        self.hold(digest, pieces, is_stored)?;
        lock(&self.own_blobs).insert(digest);
        Ok(())
    }

    /// From now on, a blob that has been read or written cannot be lost again.
    pub fn copy_all_blobs(&self) {
        self.copies_all.store(true, Ordering::Relaxed);
    }

    fn copies_all(&self) -> bool {
        self.copies_all.load(Ordering::Relaxed)
    }

    fn hold(&self, digest: Digest, pieces: &[&[u8]], is_stored: bool) -> Result<()> {
        if is_stored && !self.copies_all() {
            Ok(())
        } else {
            self.private.add(digest, &pieces.concat())
        }
    }

    /// Whether a text names an entry, which another process may remove at any time.
    pub fn is_named_in(&self, text: &str) -> bool {
        text.contains(self.root.as_str())
    }

    /// Where an executable that is built only to be run is kept.
    pub fn executable_path(&self, key: Digest, name: &str) -> Utf8PathBuf {
        self.path(key, ".run", Reach::Local).join(name)
    }

    /// Where the executable whose bytes are `blob` can be run under this `name`.
    pub fn executable_of(&self, blob: Digest, name: &str) -> Option<Utf8PathBuf> {
        let path = self.executable_path(blob, name);
        if !Digest::of_file(&path).is_ok_and(|found| found == blob) {
            self.write(&path, &[&self.blob(blob).ok()?]).ok()?;
        }
        mark_used(&path);
        make_executable(&path).ok().map(|()| path)
    }

    /// Whether there is a `GOCACHEPROG` program.
    pub fn is_shared(&self) -> bool {
        self.remote.is_some()
    }

    /// Whether that program has been asked for the record `key`, and did not have it.
    pub fn is_unknown_abroad(&self, key: Digest) -> bool {
        self.remote.as_ref().is_some_and(|it| it.lacks(Digest::of(&("gannet", RECORD, key))))
    }

    /// Counts towards the size limit a file that was put in the cache by other means.
    pub fn count_written(&self, bytes: u64) {
        self.written.fetch_add(trim::size_on_disk(bytes), Ordering::Relaxed);
    }

    fn fetch(
        &self,
        digest: Digest,
        suffix: &str,
        reach: Reach,
        is_whole: impl Fn(&[u8]) -> bool,
    ) -> Option<Found> {
        let path = self.path(digest, suffix, reach);
        if let Some(found) = read_and_use(&path).ok().filter(|found| is_whole(&found.bytes)) {
            return Some(found);
        }
        let remote = self.remote.as_ref().filter(|_| reach == Reach::Shared)?;
        let bytes = remote.get(Digest::of(&("gannet", suffix, digest))).filter(|b| is_whole(b))?;
        Some(Found { is_stored: self.write(&path, &[&bytes]).is_ok(), bytes, was_idle: false })
    }

    /// Gives whether the entry is now in the cache's directory.
    fn store(&self, digest: Digest, suffix: &str, reach: Reach, pieces: &[&[u8]]) -> Result<bool> {
        if let Some(remote) = self.remote.as_ref().filter(|_| reach == Reach::Shared) {
            remote.put(Digest::of(&("gannet", suffix, digest)), &pieces.concat());
        }
        let path = self.path(digest, suffix, reach);
        let written = match (suffix == RECORD).then(|| File::create_new(&path)) {
            // A record is verified whenever it is read, so one that is not yet whole is a miss as before.
            Some(Ok(mut file)) => self.fill(&mut file, pieces),
            _ => self.write(&path, pieces),
        };
        let Err(error) = written else { return Ok(true) };
        match error.kind() {
            // Another process is trimming or cleaning.
            ErrorKind::NotFound | ErrorKind::AlreadyExists => {}
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
                if reach == Reach::Shared {
                    self.read_only_warning.call_once(|| {
                        let text =
                            format!("warning: {} is read-only, so nothing is kept", self.root);
                        self.reporter.report(Event::Notice(&text));
                    });
                }
            }
            _ => return Err(error).cannot("write to the cache in", &self.root),
        }
        Ok(false)
    }

    /// A file for an entry to be, which others may read as their umask allows.
    fn temporary_in(&self, directory: &Utf8Path) -> io::Result<tempfile::NamedTempFile> {
        temporary_file(directory, 0o666)
    }

    fn write(&self, path: &Utf8Path, pieces: &[&[u8]]) -> io::Result<()> {
        let directory = path.parent().unwrap_or(&self.root);
        let mut file = self.temporary_in(directory).or_else(|_| {
            fs::create_dir_all(directory)?;
            self.temporary_in(directory)
        })?;
        self.fill(file.as_file_mut(), pieces)?;
        Ok(file.persist(path).map(drop)?)
    }

    fn fill(&self, file: &mut File, pieces: &[&[u8]]) -> io::Result<()> {
        self.count_written(pieces.iter().map(|piece| piece.len() as u64).sum());
        write_pieces(file, pieces)
    }
}

/// An entry that was read.
struct Found {
    bytes: Vec<u8>,
    /// It had lain unused for a while.
    was_idle: bool,
    /// It is in the cache's directory, and not only with the `GOCACHEPROG` program.
    is_stored: bool,
}

impl Drop for Cache {
    fn drop(&mut self) {
        let written = *self.written.get_mut();
        if written > 0 {
            // A cache that cannot be trimmed now is trimmed by a later build.
            _ = trim::account(&self.root, written, self.size_limit);
        }
    }
}

/// The key is included so that a record under the wrong name is not believed.
fn checksum(key: Digest, body: &[u8]) -> [u8; 32] {
    blake3::keyed_hash(&key.0, body).into()
}

/// Writes them all, with as few calls of the system as it takes.
fn write_pieces(file: &mut File, pieces: &[&[u8]]) -> io::Result<()> {
    let mut slices =
        Vec::from_iter(pieces.iter().filter(|it| !it.is_empty()).map(|it| IoSlice::new(it)));
    let mut rest = &mut slices[..];
    while !rest.is_empty() {
        match file.write_vectored(rest) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(count) => IoSlice::advance_slices(&mut rest, count),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn read_and_use(path: &Utf8Path) -> io::Result<Found> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    let was_idle = metadata.modified()?.elapsed().is_ok_and(|idle| idle > USE_GRANULARITY);
    if was_idle {
        mark_used(path);
    }
    let mut bytes = vec![0; metadata.len() as usize];
    file.read_exact(&mut bytes)?;
    Ok(Found { bytes, was_idle, is_stored: true })
}

/// Gives whether that worked. A read-only cache is still of use.
fn mark_used(path: &Utf8Path) -> bool {
    open_for_times(path).and_then(|file| file.set_modified(SystemTime::now())).is_ok()
}
