//! Inlining, escape analysis and the scalar, memory and loop passes.
