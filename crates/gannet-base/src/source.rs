//! Positions in source text.

use serde::{Deserialize, Serialize};

use crate::Name;

/// A position as people and tracebacks see it, after line directives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The file's path.
    pub file: Name,
    /// The line, from 1.
    pub line: u32,
    /// The byte column, from 1, or 0 when it is unknown.
    pub column: u32,
}
