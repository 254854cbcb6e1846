//! Content hashes, which name everything in the cache.

use std::path::Path;
use std::{fmt, fs, io};

use gannet_base::encode;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

/// BLAKE3 is many times quicker on input that comes in multiples of this.
const BATCH: usize = 16 << 10;

/// A BLAKE3 hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "serde_bytes")] pub [u8; 32]);

impl Digest {
    /// The hash of some bytes.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// The hash of these bytes, end to end.
    pub(crate) fn of_pieces(pieces: &[&[u8]]) -> Self {
        let (mut hasher, mut partial) = (blake3::Hasher::new(), Vec::with_capacity(BATCH));
        for piece in pieces {
            let (start, rest) = piece.split_at(piece.len().min(BATCH - partial.len()));
            partial.extend_from_slice(start);
            if partial.len() == BATCH {
                let (whole, end) = rest.split_at(rest.len() - rest.len() % BATCH);
                hasher.update(&partial).update(whole);
                end.clone_into(&mut partial);
            }
        }
        Self(hasher.update(&partial).finalize().into())
    }

    /// The hash of a file, which is read piece by piece.
    pub fn of_file(path: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self(blake3::Hasher::new().update_reader(fs::File::open(path)?)?.finalize().into()))
    }

    /// The hash of a value's encoding, in which no two values of one type look alike.
    pub fn of(value: &impl Serialize) -> Self {
        Self::of_bytes(&encode(value))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

/// Tells whether bytes have changed by accident, several times as quickly as a [`Digest`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum(#[serde(with = "serde_bytes")] pub(crate) [u8; 16]);

impl Checksum {
    /// The checksum of some bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self(XxHash3_128::oneshot(bytes).to_le_bytes())
    }

    /// The checksum of these bytes, end to end, as the entry `key`.
    pub(crate) fn of_entry(key: Digest, pieces: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        let mut hasher = XxHash3_128::new();
        hasher.write(&key.0);
        pieces.into_iter().for_each(|piece| hasher.write(piece.as_ref()));
        Self(hasher.finish_128().to_le_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_does_not_depend_on_where_bytes_are_cut() {
        let bytes = Vec::from_iter((0..5 * BATCH + 7).map(|at| (at % 251) as u8));
        for size in [1, 1000, BATCH - 1, BATCH, BATCH + 1, 2 * BATCH + 5, bytes.len()] {
            let pieces = Vec::from_iter(bytes.chunks(size).flat_map(|piece| [piece, &[]]));
            assert_eq!(Digest::of_pieces(&pieces), Digest::of_bytes(&bytes));
        }
    }
}
