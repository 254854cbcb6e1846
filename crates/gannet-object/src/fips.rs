//! Which symbols belong to the FIPS 140 module, whose sections a program checks against a checksum.
//!
//! The linker takes the checksum from the file, so such data may hold no address: loading a
//! position-independent executable would change it.

use gannet_base::{Data, RelocKind, Sym};

const MODULE: &str = "crypto/internal/fips140";

/// Whether `sym` is named after one of the module's packages. Their external tests are not in it.
pub fn is_in_module(sym: Sym) -> bool {
    let rest = sym.name().as_str().strip_prefix(MODULE).filter(|rest| rest.starts_with(['.', '/']));
    rest.and_then(|rest| rest.split_once('.')).is_some_and(|(path, _)| !path.ends_with("_test"))
}

/// Whether `data` is one of the module's variables or tables, as opposed to the runtime's records.
pub fn is_checked(data: &Data) -> bool {
    let is_table =
        || ["..stmp_", "..const."].iter().any(|it| data.sym.name().as_str().contains(it));
    is_in_module(data.sym)
        && (data.is_declared || is_table())
        && data.relocs.iter().all(|reloc| reloc.kind == RelocKind::UseInterface)
}
