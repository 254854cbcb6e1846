//! Process-wide interning.
//!
//! Interned ids depend on which thread came first, so they have no order, and nothing that reaches
//! the output may iterate over a hash table keyed by them.

mod index;
mod texts;

use std::fmt;
use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use self::index::Index;
use self::texts::Text;

/// Gives equal values one index. Values live until the process ends.
pub struct Interner<T: ?Sized + 'static> {
    index: Index,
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
        Self { index: Index::new(), values: boxcar::Vec::new() }
    }

    /// The index of `value`. The first time, `own` makes the copy that is kept.
    pub fn intern(&self, value: &T, own: impl FnOnce(&T) -> Box<T>) -> u32 {
        let add = || self.values.push(Box::leak(own(value))) as u32;
        self.index.find_or_add(FxBuildHasher.hash_one(value), |it| self.get(it) == value, add)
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

static NAMES: Index = Index::new();

/// An interned string: an identifier, an import path, a file name or a symbol name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(Text);

impl Name {
    /// The name spelled `text`.
    pub fn new(text: &str) -> Self {
        // SAFETY: the index has no ids but those that are added here.
        let name = |id| unsafe { Self::from_index(id) };
        let is_it = |id| name(id).as_str() == text;
        name(NAMES.find_or_add(FxBuildHasher.hash_one(text), is_it, || Text::new(text).id()))
    }

    /// The spelling.
    #[inline]
    pub fn as_str(self) -> &'static str {
        self.0.as_str()
    }

    /// A number below 2³¹ that is this name's alone.
    #[inline]
    pub fn index(self) -> usize {
        self.0.id() as usize
    }

    /// # Safety
    /// `index` is that of some name.
    #[inline]
    pub(crate) unsafe fn from_index(index: u32) -> Self {
        // SAFETY: a name's index is the id of its text.
        Self(unsafe { Text::from_id(index) })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_agree_on_names_of_any_length() {
        let spell = |number: usize| match number % 10_000 {
            0 => "é".repeat(65_533 + number / 10_000),
            1 => String::new(),
            _ => format!("{number}{}", "x".repeat(number % 37)),
        };
        let intern = || Vec::from_iter((0..60_000).map(|number| Name::new(&spell(number))));
        let all = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(intern)).map(|thread| thread.join().unwrap())
        });
        assert!(all.iter().all(|names| *names == all[0]));
        assert!(all[0].iter().enumerate().all(|(number, name)| name.as_str() == spell(number)));
    }
}
