//! Large entries, which are mapped into memory and not read: archives, and the linker's own results.
//!
//! The linker's results are big and quick to make again, so they have a share of the cache to
//! themselves and never crowd compiled packages out.

use std::fs::{self, File};
use std::io::{self, Write};

use bytes::Bytes;
use camino::{Utf8Path, Utf8PathBuf};
use gannet_host::process::lock;
use gannet_host::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{Cache, Checksum, Digest, Reach, USE_GRANULARITY, mark_used, trim};

/// The linker's results may take this fraction of the size limit.
const LINK_SHARE: u64 = 5;

/// The name of a blob, with a checksum that is quicker to verify than that.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct LargeBlob {
    /// The hash of its bytes.
    pub digest: Digest,
    sum: Checksum,
}

impl Cache {
    /// As [`put_blob`](Self::put_blob), for bytes that are in pieces.
    pub fn put_large_blob(&self, pieces: &[Vec<u8>]) -> Result<LargeBlob> {
        let pieces = Vec::from_iter(pieces.iter().map(Vec::as_slice));
        let digest = Digest::of_pieces(&pieces);
        self.store_blob(digest, &pieces, Reach::Shared)?;
        Ok(LargeBlob { digest, sum: Checksum::of_entry(digest, pieces) })
    }

    /// As [`blob`](Self::blob), without a copy.
    pub fn mapped_blob(&self, LargeBlob { digest, sum }: LargeBlob) -> Result<Bytes> {
        let is_own = lock(&self.own_blobs).contains(&digest) && !self.copies_all();
        match map(&self.blob_path(digest)) {
            Ok(bytes) if is_own || Checksum::of_entry(digest, [&bytes]) == sum => Ok(bytes),
            _ => self.blob(digest).map(Bytes::from).map_err(|_| Error::DamagedCache),
        }
    }

    fn link_directory(&self) -> Utf8PathBuf {
        self.root.join("links")
    }

    /// The linker's result under `key`, if it is there and whole. Its first byte is at a page's start.
    pub fn link_result(&self, key: Digest) -> Option<Bytes> {
        map_checked(&self.link_directory().join(format!("{key:.40}")), key)
    }

    /// Stores a result of the linker, where there is room for it.
    pub fn put_link_result(&self, key: Digest, pieces: &[Bytes]) {
        let size = pieces.iter().map(|piece| piece.len() as u64).sum();
        let (directory, share) = (self.link_directory(), self.size_limit / LINK_SHARE);
        let write = || -> io::Result<()> {
            fs::create_dir_all(&directory)?;
            let mut file = self.temporary_in(&directory)?;
            pieces.iter().try_for_each(|piece| file.write_all(piece))?;
            file.write_all(&Checksum::of_entry(key, pieces).0)?;
            file.persist(directory.join(format!("{key:.40}")))?;
            Ok(())
        };
        if size <= share {
            trim::trim(directory.as_ref(), share - size);
            // Without it, the next link only takes longer.
            _ = write().map(|()| self.count_written(size));
        }
    }
}

/// The contents of the entry `key` at `path`, if they match the checksum that follows them.
pub(super) fn map_checked(path: &Utf8Path, key: Digest) -> Option<Bytes> {
    let mut bytes = map(path).ok()?;
    let sum = bytes.split_off(bytes.len().checked_sub(size_of::<Checksum>())?);
    (sum[..] == Checksum::of_entry(key, [&bytes]).0).then_some(bytes)
}

fn map(path: &Utf8Path) -> io::Result<Bytes> {
    let file = File::open(path)?;
    if file.metadata()?.modified()?.elapsed().is_ok_and(|idle| idle > USE_GRANULARITY) {
        mark_used(path);
    }
    // SAFETY: an entry appears by a rename and is only ever removed, so its bytes do not change.
    Ok(Bytes::from_owner(unsafe { memmap2::MmapOptions::new().populate().map(&file) }?))
}
