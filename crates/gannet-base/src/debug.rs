//! What debuggers are told about declarations. It passes from lowering to the object unchanged.

use serde::{Deserialize, Serialize};

use crate::{Name, Sym};

/// Follows the last type argument in the symbol of an instance that is not optimized. Such an
/// instance lays out its closures and lets pointers escape in its own way, so the linker must not
/// take it for the optimized one.
pub const UNOPTIMIZED_MARK: &str = ";-N";

/// A parameter, result or local variable.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Variable {
    /// Its name. With a leading `&`, it is a pointer to the variable of that name.
    pub name: Name,
    /// The descriptor of its type.
    pub ty: Sym,
    /// How many lines after its function it is declared.
    pub line: i32,
    /// The block that it is declared in. The function itself is 0.
    pub scope: u32,
    /// What it is to its function.
    pub role: VariableRole,
}

/// What a [`Variable`] is to its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum VariableRole {
    /// The receiver or a parameter.
    Parameter,
    /// A result.
    Result,
    /// A local variable.
    Local,
    /// A variable of an enclosing function, at this offset in the func value.
    Captured(u32),
}

/// A package-level integer constant.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NamedConstant {
    /// Its name, after its package's prefix.
    pub name: Name,
    /// The descriptor of its type.
    pub ty: Sym,
    /// The bits of its value.
    pub bits: i64,
}
