//! What no source spells out: wrappers, bridges to assembly, and itabs made ahead of their use.

pub mod assembly;
pub mod generated;
pub mod itabs;
