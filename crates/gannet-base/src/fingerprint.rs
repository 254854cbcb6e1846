//! Hashes by which equal values are recognized, in any process.

use std::cell::Cell;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

/// A hash of a value's encoding, long enough that no two values are expected to share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fingerprint(#[serde(with = "serde_bytes")] [u8; 16]);

thread_local! {
    static BUFFER: Cell<Vec<u8>> = Cell::default();
}

impl Fingerprint {
    /// The fingerprint of `value`. Names and other interned values count by their contents.
    pub fn of(value: &impl Serialize) -> Self {
        let mut bytes = crate::encode_after(BUFFER.take(), value);
        let fingerprint = Self::of_bytes(&bytes);
        bytes.clear();
        BUFFER.set(bytes);
        fingerprint
    }

    /// The fingerprint of these very bytes.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(XxHash3_128::oneshot(bytes).to_le_bytes())
    }

    /// Its first 64 bits.
    pub fn short(self) -> u64 {
        u128::from_le_bytes(self.0) as u64
    }
}
