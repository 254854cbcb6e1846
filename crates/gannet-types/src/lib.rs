//! Constants, types and type checking for Go. The result is a compact typed tree.
//!
//! [`check`] makes a [`Package`] of source files, [`Package::export`] writes what its importers
//! need, and a [`Context`] answers questions about it while code is generated.

mod check;
mod constant;
mod context;
mod display;
mod fork;
mod interface;
mod live;
mod package;
mod query;
mod table;
pub mod tree;
mod types;
mod universe;

pub use check::{BodyRecord, Config, check, check_again};
pub use constant::Constant;
pub use context::Context;
pub use gannet_base::Pos;
pub use package::{
    Directives, Entity, EntityData, EntityKind, Method, MethodTarget, Package, TypeName,
};
pub use table::Types;
pub use types::{Basic, ChanDir, Field, List, Member, Signature, Type, TypeKind, TypeSet, Untyped};
