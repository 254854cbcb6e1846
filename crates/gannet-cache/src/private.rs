//! This process's own copies of blobs, which no other build can trim or clean away.

use std::fs;
use std::sync::{Mutex, OnceLock};

use camino::Utf8PathBuf;
use gannet_host::process::{Scratch, lock};
use gannet_host::{Context, Error, Result};
use rustc_hash::FxHashSet;

use crate::Digest;

pub(super) struct PrivateBlobs {
    /// Where the directory is made, once it is needed.
    parent: Utf8PathBuf,
    directory: OnceLock<Result<Scratch>>,
    held: Mutex<FxHashSet<Digest>>,
}

impl PrivateBlobs {
    pub fn new(parent: Utf8PathBuf) -> Self {
        Self { parent, directory: OnceLock::new(), held: Mutex::default() }
    }

    /// Where the copy is, if there is one.
    pub fn path(&self, digest: Digest) -> Option<Utf8PathBuf> {
        let directory = self.directory.get()?.as_ref().ok()?;
        lock(&self.held).contains(&digest).then(|| directory.path.join(digest.to_string()))
    }

    pub fn add(&self, digest: Digest, bytes: &[u8]) -> Result<()> {
        let directory = self.directory.get_or_init(|| Scratch::new(&self.parent, false));
        let path = directory.as_ref().map_err(Error::clone)?.path.join(digest.to_string());
        // The lock keeps a second writer from truncating a copy that is in use.
        let mut held = lock(&self.held);
        if !held.contains(&digest) {
            fs::write(&path, bytes).cannot("write", &path)?;
            held.insert(digest);
        }
        Ok(())
    }
}
