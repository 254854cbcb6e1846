//! Content hashes, which name everything in the cache.

use std::path::Path;
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};

/// A BLAKE3 hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    /// The hash of some bytes.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// The hash of these bytes, end to end.
    pub(crate) fn of_pieces(pieces: &[&[u8]]) -> Self {
        let mut hasher = blake3::Hasher::new();
        pieces.iter().for_each(|piece| _ = hasher.update(piece));
        Self(hasher.finalize().into())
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

/// The compact encoding in which values are hashed and cached.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::with_capacity(512)).expect("plain data can be encoded")
}
