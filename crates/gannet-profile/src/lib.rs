//! Reads a CPU profile into the weights that guide the optimizer.
//!
//! A weight is a share of the program's time, in units of which it has [`WHOLE`], rounded down to a
//! power of two. So two profiles of one workload mostly agree, and a package's part of one can be in
//! its cache key. Lines count from the start of their function, and the instances of a generic function
//! share one entry.

mod names;
pub mod pprof;
mod preprocessed;
mod tally;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use names::{package_of, plain_name};

/// The weight of the whole program.
pub const WHOLE: u32 = 1 << 14;

/// Why a file is not a profile.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its compressed stream is damaged.
    #[error("it is cut short or damaged")]
    Damaged,
    /// It is something else.
    #[error("it is not in pprof's format, or is cut short")]
    Foreign,
    /// It is a profile of something else, such as the heap.
    #[error("it measures {0}, and a CPU profile is needed")]
    OtherKind(String),
    /// It unpacks to too much.
    #[error("it unpacks to more than 1 GiB")]
    TooLarge,
}

/// The functions of one package, by their [plain names](plain_name).
pub type Functions = BTreeMap<String, Function>;

/// A profile, or the part of one that concerns a package.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Profile {
    packages: BTreeMap<String, Arc<Functions>>,
    /// It has so many samples that a function without a weight takes next to no time.
    pub is_dense: bool,
}

/// Where one function's time goes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    /// That of all its lines.
    pub weights: Weights,
    /// The weight of one sample, and at least 1.
    pub grain: u32,
    /// In order. A preprocessed profile has none.
    pub lines: Vec<(u32, Weights)>,
    /// In order.
    pub calls: Vec<Call>,
}

/// The time of a function or of a line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Weights {
    /// Without what it calls.
    pub own: u32,
    /// With what it calls.
    pub total: u32,
}

/// The time that one line spends in one callee.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Call {
    /// The line.
    pub line: u32,
    /// The callee's plain name.
    pub callee: String,
    /// The time.
    pub weight: u32,
}

impl Profile {
    /// Reads a pprof file, or what the go command makes of one for a compiler. An empty file is a
    /// profile without samples.
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        match bytes.strip_prefix(preprocessed::HEADER.as_bytes()) {
            Some(rest) => preprocessed::read(rest),
            None if bytes.is_empty() => Ok(Self::default()),
            None => pprof::read(bytes),
        }
    }

    /// The part that concerns the package whose symbols are named after `path`. Without any samples it
    /// is the same as no profile.
    pub fn part(&self, path: &str) -> Self {
        let Some(functions) = self.packages.get(path) else { return Self::default() };
        Self { packages: [(path.to_owned(), Arc::clone(functions))].into(), ..*self }
    }

    /// Whether no function has a weight.
    pub fn is_empty(&self) -> bool {
        self.packages.is_empty()
    }

    /// The functions of the package `path`, if any has a weight.
    pub fn functions(&self, path: &str) -> Option<&Functions> {
        self.packages.get(path).map(|functions| &**functions)
    }

    /// The plain name of every function that has a weight.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.packages.values().flat_map(|functions| functions.keys().map(String::as_str))
    }
}

#[cfg(test)]
mod tests;
