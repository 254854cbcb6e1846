//! Types as they are written, the checks that they must pass, and how they relate.

mod constraint;
pub mod deferred;
mod depth;
pub mod relation;
mod type_expr;

use rustc_hash::FxHashSet;

use crate::Type;
use crate::check::ty::deferred::Queue;
use crate::check::ty::depth::Depths;

/// What has been found out about types, and what is still to be.
#[derive(Default)]
pub(super) struct Facts {
    pub depths: Depths,
    deferred: Queue,
    /// Pairs of a type and an interface that it is known to implement.
    pub implementations: FxHashSet<(Type, Type)>,
}
