//! Local records that are wanted together and seldom change, kept in one file.
//!
//! Opening a file costs more than all that is done with a small record. Of two builds that add to a
//! shelf at once, one loses its additions, and a later build makes them again.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use gannet_base::{encode, encode_after};
use gannet_host::Result;
use gannet_host::process::lock;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::mapped::map_checked;
use crate::{Cache, Checksum, Digest, Reach};

const SUFFIX: &str = ".shelf";

/// Records by their keys. One is decoded only when it is asked for.
pub struct Shelf {
    stored: Bytes,
    places: FxHashMap<Digest, Range<usize>>,
    added: Mutex<FxHashMap<Digest, Vec<u8>>>,
}

impl Shelf {
    /// `stored` is a series of keys, each with the bytes of its record.
    fn open(stored: Bytes) -> Self {
        let (mut places, mut rest) = (FxHashMap::default(), &stored[..]);
        while let Ok(((key, record), after)) = postcard::take_from_bytes::<(Digest, &[u8])>(rest) {
            let end = stored.len() - after.len();
            places.insert(key, end - record.len()..end);
            rest = after;
        }
        Self { stored, places, added: Mutex::default() }
    }

    /// The record that the shelf had under `key` when it was opened.
    pub fn get<T: DeserializeOwned>(&self, key: Digest) -> Option<T> {
        postcard::from_bytes(&self.stored[self.places.get(&key)?.clone()]).ok()
    }

    /// Adds or replaces a record, as of the next [`Cache::store_shelves`].
    pub fn put(&self, key: Digest, record: &impl Serialize) {
        let bytes = encode(record);
        lock(&self.added).insert(key, bytes);
    }

    /// Its new contents, if anything was put.
    fn renewed(&self) -> Option<Vec<u8>> {
        let added = Some(lock(&self.added)).filter(|added| !added.is_empty())?;
        let kept = self.places.iter().filter(|(key, _)| !added.contains_key(key));
        let kept = kept.map(|(key, place)| (key, &self.stored[place.clone()]));
        let all = kept.chain(added.iter().map(|(key, record)| (key, &record[..])));
        Some(all.fold(Vec::with_capacity(self.stored.len()), |bytes, (key, record)| {
            encode_after(bytes, &(key, serde_bytes::Bytes::new(record)))
        }))
    }
}

impl Cache {
    /// The shelf under `key`. One that is missing or damaged is empty.
    pub fn shelf(&self, key: Digest) -> Arc<Shelf> {
        let read = || map_checked(&self.path(key, SUFFIX, Reach::Local), key).unwrap_or_default();
        Arc::clone(lock(&self.shelves).entry(key).or_insert_with(|| Shelf::open(read()).into()))
    }

    /// Stores and closes the shelves that are open.
    pub fn store_shelves(&self) -> Result<()> {
        let shelves = std::mem::take(&mut *lock(&self.shelves));
        for (key, bytes) in shelves.into_iter().filter_map(|(key, it)| Some((key, it.renewed()?))) {
            let Checksum(sum) = Checksum::of_entry(key, [&bytes]);
            self.store(key, SUFFIX, Reach::Local, &[&bytes, &sum])?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_renewed_shelf_has_the_latest_of_each_record() {
        let [a, b, c] = ["a", "b", "c"].map(|name| Digest::of(&name));
        let first = Shelf::open(Bytes::new());
        assert!(first.renewed().is_none());
        first.put(a, &"one");
        first.put(b, &"two");
        let second = Shelf::open(first.renewed().unwrap().into());
        second.put(b, &"long".repeat(100));
        let third = Shelf::open(second.renewed().unwrap().into());
        let found = [a, b, c].map(|key| third.get::<String>(key));
        assert_eq!(found, [Some("one".into()), Some("long".repeat(100)), None]);
    }
}
