//! Process-wide interning.
//!
//! Interned ids depend on which thread came first, so they have no order, and nothing that reaches
//! the output may iterate over a hash table keyed by them.

use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, PoisonError};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const SHARDS: usize = 64;

/// A value, with its index and a part of its hash. The table can grow without reading the values.
struct Entry<T: ?Sized + 'static> {
    index: u32,
    hash: u32,
    value: &'static T,
}

/// Gives equal values one index. Values live until the process ends.
pub struct Interner<T: ?Sized + 'static> {
    shards: [Mutex<HashTable<Entry<T>>>; SHARDS],
    values: boxcar::Vec<&'static T>,
}

impl<T: ?Sized + Hash + Eq> Default for Interner<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: ?Sized + Hash + Eq> Interner<T> {
    /// An empty interner.
    pub const fn new() -> Self {
        Self {
            shards: [const { Mutex::new(HashTable::new()) }; SHARDS],
            values: boxcar::Vec::new(),
        }
    }

    /// The index of `value`. The first time, `own` makes the copy that is kept.
    pub fn intern(&self, value: &T, own: impl FnOnce(&T) -> Box<T>) -> u32 {
        let hash = FxBuildHasher.hash_one(value);
        let shard = &self.shards[(hash >> 32) as usize % SHARDS];
        let mut shard = shard.lock().unwrap_or_else(PoisonError::into_inner);
        let (hash, widen) = (hash as u32, |hash: u32| u64::from(hash) << 32 | u64::from(hash));
        if let Some(known) = shard.find(widen(hash), |it| it.hash == hash && it.value == value) {
            return known.index;
        }
        let value: &'static T = Box::leak(own(value));
        let index = self.values.push(value) as u32;
        shard.insert_unique(widen(hash), Entry { index, hash, value }, |it| widen(it.hash));
        index
    }

    /// The value that [`intern`](Self::intern) gave `index`.
    #[inline]
    pub fn get(&self, index: u32) -> &'static T {
        self.values[index as usize]
    }
}

/// Defines a four-byte handle to an interned `$data`, which it dereferences to and serializes as.
#[macro_export]
macro_rules! define_interned {
    ($(#[$meta:meta])* $vis:vis struct $name:ident($data:ty);) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        $vis struct $name(u32);

        const _: () = {
            static TABLE: $crate::Interner<$data> = $crate::Interner::new();

            impl $name {
                /// The handle of `data`.
                pub fn new(data: &$data) -> Self {
                    Self(TABLE.intern(data, |data| Box::new(data.clone())))
                }

                /// The interned value.
                #[inline]
                pub fn get(self) -> &'static $data {
                    TABLE.get(self.0)
                }
            }
        };

        impl std::ops::Deref for $name {
            type Target = $data;

            #[inline]
            fn deref(&self) -> &$data {
                self.get()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Debug::fmt(self.get(), f)
            }
        }

        impl $crate::serde::Serialize for $name {
            fn serialize<S: $crate::serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                $crate::serde::Serialize::serialize(self.get(), to)
            }
        }

        impl<'de> $crate::serde::Deserialize<'de> for $name {
            fn deserialize<D: $crate::serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                $crate::serde::Deserialize::deserialize(from).map(|data| Self::new(&data))
            }
        }
    };
}

static NAMES: Interner<str> = Interner::new();

/// An interned string: an identifier, an import path, a file name or a symbol name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(u32);

impl Name {
    /// The name spelled `text`.
    pub fn new(text: &str) -> Self {
        Self(NAMES.intern(text, |text| text.into()))
    }

    /// The spelling.
    #[inline]
    pub fn as_str(self) -> &'static str {
        NAMES.get(self.0)
    }

    /// A small number that is this name's alone, for indexing a side table.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub(crate) fn from_index(index: u32) -> Self {
        Self(index)
    }
}

/// The [`Name`] of a string literal, interned once for each place that it is written.
#[macro_export]
macro_rules! name {
    ($text:expr) => {{
        static NAME: std::sync::LazyLock<$crate::Name> =
            std::sync::LazyLock::new(|| $crate::Name::new($text));
        *NAME
    }};
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        <&str>::deserialize(from).map(Self::new)
    }
}
