//! The build cache: small records found by key, and blobs named by their contents.
//!
//! Nothing read from it is trusted until its checksum has been verified, and each file appears by
//! one rename. So there are no locks, and a crash, a full disk or a damaged file costs only a miss.

mod remote;
mod trim;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use rustc_hash::FxHashSet;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::remote::Remote;
pub use self::trim::clean_cache;
use crate::digest::encode;
use crate::environment::{user_directory, variable};
use crate::files::{Stamp, absolute};
use crate::process::lock;
use crate::{Context, Digest, Environment, Error, Result, current_directory, fail};

/// A file's modification time says when it was last used, to within this long.
const USE_GRANULARITY: Duration = Duration::from_secs(10 * 60);

/// Who else may use a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// It describes this machine's files.
    Local,
    /// It holds anywhere, so it also goes to the `GOCACHEPROG` program.
    Shared,
}

pub(crate) struct Cache {
    root: Utf8PathBuf,
    /// The hash of Gannet's executable. Keys for the compiler's results include it.
    pub compiler: Digest,
    size_limit: u64,
    written: AtomicU64,
    /// The blobs that this process has written.
    own_blobs: Mutex<FxHashSet<Digest>>,
    remote: Option<Remote>,
}

/// The directory that holds Gannet's cache.
pub fn cache_directory() -> Result<Utf8PathBuf> {
    let of_go = || variable("GOCACHE").map(Utf8PathBuf::from).filter(|path| path.is_absolute());
    match (variable("GANNET_CACHE"), user_directory("XDG_CACHE_HOME", ".cache").or_else(of_go)) {
        (Some(named), _) => Ok(absolute(&current_directory()?, named)),
        (None, Some(caches)) => Ok(caches.join("gannet")),
        (None, None) => fail!("there is no place for the cache: set GANNET_CACHE, GOCACHE or HOME"),
    }
}

/// The part of the cache directory that Gannet may empty.
fn entries_directory() -> Result<Utf8PathBuf> {
    Ok(cache_directory()?.join("entries-v1"))
}

impl Cache {
    pub fn open(environment: &Environment) -> Result<Self> {
        let program = environment.words("GOCACHEPROG", "")?;
        let mut cache = Self {
            root: entries_directory()?,
            compiler: Digest::default(),
            size_limit: trim::size_limit()?,
            written: AtomicU64::new(0),
            own_blobs: Mutex::default(),
            remote: if program.is_empty() { None } else { Some(Remote::start(&program)?) },
        };
        cache.compiler = cache.hash_own_executable()?;
        Ok(cache)
    }

    /// The hash of Gannet's executable, without starting a `GOCACHEPROG` program.
    pub fn compiler_alone() -> Result<Digest> {
        let mut environment = Environment::default();
        environment.set("GOCACHEPROG", "");
        Ok(Self::open(&environment)?.compiler)
    }

    fn hash_own_executable(&self) -> Result<Digest> {
        let path = "/proc/self/exe";
        let key = Digest::of(&("executable", Stamp::of(path)));
        if let Some(digest) = self.get(key, Reach::Local) {
            return Ok(digest);
        }
        let digest = Digest::of_bytes(&fs::read(path).cannot("read", "Gannet's own executable")?);
        self.put(key, Reach::Local, &digest)?;
        Ok(digest)
    }

    fn path(&self, digest: Digest, suffix: &str) -> Utf8PathBuf {
        format!("{}/{digest:.2}/{digest:.40}{suffix}", self.root).into()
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
        let (bytes, was_idle) = self.fetch(key, ".record", reach, is_whole)?;
        let record = postcard::from_bytes(&bytes[size_of::<Digest>()..]).ok()?;
        if was_idle {
            blobs(&record).into_iter().for_each(|blob| mark_used(&self.blob_path(blob)));
        }
        Some(record)
    }

    pub fn put(&self, key: Digest, reach: Reach, record: &impl Serialize) -> Result<()> {
        let body = encode(record);
        self.store(key, ".record", reach, &[&checksum(key, &body)[..], &body].concat())
    }

    /// The bytes whose hash is `digest`. Afterwards they are also at [`Self::blob_path`].
    pub fn blob(&self, digest: Digest) -> Result<Vec<u8>> {
        let is_whole = |bytes: &[u8]| Digest::of_bytes(bytes) == digest;
        let found = self.fetch(digest, ".blob", Reach::Shared, is_whole);
        found.map(|(bytes, _)| bytes).ok_or(Error::DamagedCache)
    }

    /// Makes sure that the blob is whole at [`Self::blob_path`]. One that was just written is.
    pub fn require_blob(&self, digest: Digest) -> Result<()> {
        if lock(&self.own_blobs).contains(&digest) { Ok(()) } else { self.blob(digest).map(drop) }
    }

    pub fn blob_path(&self, digest: Digest) -> Utf8PathBuf {
        self.path(digest, ".blob")
    }

    pub fn put_blob(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of_bytes(bytes);
        self.store(digest, ".blob", Reach::Shared, bytes)?;
        lock(&self.own_blobs).insert(digest);
        Ok(digest)
    }

    /// Where an executable that is built only to be run is kept.
    pub fn executable_path(&self, key: Digest, name: &str) -> Utf8PathBuf {
        self.path(key, ".run").join(name)
    }

    /// Counts towards the size limit a file that was put in the cache by other means.
    pub fn count_written(&self, bytes: u64) {
        self.written.fetch_add(trim::size_on_disk(bytes), Ordering::Relaxed);
    }

    /// An entry's bytes, and whether it had lain unused for a while.
    fn fetch(
        &self,
        digest: Digest,
        suffix: &str,
        reach: Reach,
        is_whole: impl Fn(&[u8]) -> bool,
    ) -> Option<(Vec<u8>, bool)> {
        let path = self.path(digest, suffix);
        if let Some(found) = read_and_use(&path).ok().filter(|(bytes, _)| is_whole(bytes)) {
            return Some(found);
        }
        let remote = self.remote.as_ref().filter(|_| reach == Reach::Shared)?;
        let bytes = remote.get(Digest::of(&("gannet", suffix, digest))).filter(|b| is_whole(b))?;
        self.write(&path, &bytes).ok().map(|()| (bytes, false))
    }

    fn store(&self, digest: Digest, suffix: &str, reach: Reach, bytes: &[u8]) -> Result<()> {
        self.write(&self.path(digest, suffix), bytes)
            .cannot("write to the cache in", &self.root)?;
        if let Some(remote) = self.remote.as_ref().filter(|_| reach == Reach::Shared) {
            remote.put(Digest::of(&("gannet", suffix, digest)), bytes);
        }
        Ok(())
    }

    fn write(&self, path: &Utf8Path, bytes: &[u8]) -> io::Result<()> {
        use std::os::unix::fs::PermissionsExt;
        let directory = path.parent().unwrap_or(&self.root);
        let mut builder = tempfile::Builder::new();
        builder.permissions(fs::Permissions::from_mode(0o666));
        let mut file = builder.tempfile_in(directory).or_else(|_| {
            fs::create_dir_all(directory)?;
            builder.tempfile_in(directory)
        })?;
        file.as_file_mut().write_all(bytes)?;
        file.persist(path)?;
        self.count_written(bytes.len() as u64);
        Ok(())
    }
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

fn read_and_use(path: &Utf8Path) -> io::Result<(Vec<u8>, bool)> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    let was_idle = metadata.modified()?.elapsed().is_ok_and(|idle| idle > USE_GRANULARITY);
    if was_idle {
        mark_used(path);
    }
    let mut bytes = vec![0; metadata.len() as usize];
    file.read_exact(&mut bytes)?;
    Ok((bytes, was_idle))
}

fn mark_used(path: &Utf8Path) {
    // A read-only cache is still of use.
    _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
}
