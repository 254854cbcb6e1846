//! Lowering of typed trees to SSA.
