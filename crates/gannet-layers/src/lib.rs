//! Rules about which package may import which: a partial order of names, written as `a, b < c;`.
//!
//! [`Rules::parse`] reads and checks a file of rules, [`Rules::violations`] holds packages against
//! it, [`describe`] writes the rules that some packages already follow, and [`Diagram`] arranges
//! the order in rows. Nothing here touches the file system.

mod check;
mod describe;
mod diagram;
mod order;
mod rules;
mod syntax;

use gannet_base::Location;

pub use check::Violation;
pub use describe::describe;
pub use diagram::Diagram;
pub use rules::Rules;

/// A package of the module that the rules are about.
#[derive(Clone, Debug)]
pub struct Package {
    /// The path by which it is imported.
    pub path: String,
    /// Its imports are to be checked. Otherwise it is here only because another imports it.
    pub is_checked: bool,
    /// The path and place of each of its import declarations.
    pub imports: Vec<(String, Location)>,
}
