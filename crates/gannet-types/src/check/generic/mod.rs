//! Uses of generic functions and methods: their type arguments, and the instances that follow.

mod infer;
pub mod instances;
mod method;
mod unify;
