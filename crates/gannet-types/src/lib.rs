//! Constants, types and type checking for Go. The result is a compact typed tree.

mod constant;
mod package;
pub mod tree;
mod types;

pub use constant::Constant;
pub use package::{
    Context, Directives, Entity, EntityData, EntityKind, Method, MethodTarget, Package, TypeName,
};
pub use types::{Basic, ChanDir, Field, List, Member, Signature, Type, TypeKind, Types};

/// A position in source text.
#[derive(Clone, Copy, Debug)]
pub struct Pos(pub u32);
