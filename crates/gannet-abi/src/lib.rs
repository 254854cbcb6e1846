//! Layouts, symbol names and type descriptors of one Go release.
