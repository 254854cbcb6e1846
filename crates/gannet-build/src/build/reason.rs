//! Why a package is compiled. `-why` prints it.

use std::fmt;

use gannet_base::{IndexMap, ItemKind};
use gannet_cache::Digest;
use serde::{Deserialize, Serialize};

/// Something that a package is compiled from, other than its imports.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Ingredient {
    Flags,
    Language,
    File(String),
    Embedded(String),
    /// All that its C depends on beside its own files.
    Cgo,
    /// Its part of the profile, if it has one.
    Profile,
}

/// Each ingredient of a package, with its hash.
pub type Inputs = Vec<(Ingredient, Digest)>;

/// The first thing found that keeps an earlier compilation from serving.
#[derive(Clone)]
pub enum Reason {
    /// `-a`.
    Forced,
    NotCached,
    EntryLost,
    Added(Ingredient),
    Changed(Ingredient),
    Removed(Ingredient),
    Reordered,
    /// An item that it read from an import would now read differently.
    Import {
        package: String,
        kind: ItemKind,
        name: String,
    },
}

impl Reason {
    /// How the inputs differ, if they do.
    pub fn between(before: &Inputs, now: &Inputs) -> Option<Self> {
        if before == now {
            return None;
        }
        let old: IndexMap<_, _> = before.iter().map(|(it, digest)| (it, digest)).collect();
        let changed = now.iter().find_map(|(it, digest)| match old.get(it) {
            None => Some(Self::Added(it.clone())),
            Some(&old) => (old != digest).then(|| Self::Changed(it.clone())),
        });
        let removed = || before.iter().find(|input| !now.contains(input));
        let removed = || removed().map(|input| Self::Removed(input.0.clone()));
        changed.or_else(removed).or(Some(Self::Reordered))
    }
}

impl fmt::Display for Ingredient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flags => f.write_str("the set of flags"),
            Self::Language => f.write_str("the language version"),
            Self::File(name) => f.write_str(name),
            Self::Embedded(name) => write!(f, "the embedded {name}"),
            Self::Cgo => f.write_str("a C header, library, flag or tool"),
            Self::Profile => f.write_str("its part of the profile"),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forced => f.write_str("-a was given"),
            Self::NotCached => f.write_str("it is not in the cache"),
            Self::EntryLost => f.write_str("its cache entry was lost"),
            Self::Added(it) => write!(f, "{it} was added"),
            Self::Changed(it) => write!(f, "{it} changed"),
            Self::Removed(it) => write!(f, "{it} was removed"),
            Self::Reordered => f.write_str("the order of its files changed"),
            Self::Import { package, kind, name } => match kind {
                ItemKind::Names => write!(f, "the names that {package} exports changed"),
                ItemKind::Declaration => write!(f, "the declaration of {package}.{name} changed"),
                ItemKind::GenericBody => {
                    write!(f, "the generic body of {name} in {package} changed")
                }
                ItemKind::Place => write!(f, "{name} moved in {package}"),
                _ if name.starts_with("the profile of ") => write!(f, "{name} changed"),
                _ if name.is_empty() => {
                    write!(f, "the imports or initialization of {package} changed")
                }
                _ => write!(f, "the inlined body or summary of {name} in {package} changed"),
            },
        }
    }
}
