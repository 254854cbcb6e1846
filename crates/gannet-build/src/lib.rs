//! Toolchain, modules, packages, cache and scheduling.
