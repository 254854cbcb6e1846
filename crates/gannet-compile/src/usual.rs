//! Finds the interfaces in which their own package puts only one or two types.
//!
//! Those are likely to be the types in all such values, so the optimizer tests for them ahead of a call.
//! It is a guess from one package, and so needs no view of the whole program.

use gannet_base::{Data, IndexMap, Sym};
use gannet_lower::{Outline, PackageLowerer};
use gannet_target::SymName;
use rustc_hash::FxHashMap;

use crate::library::Library;

/// The most types that are tested for.
const MOST_TYPES: usize = 2;
/// A caller does not wait for a method of more instructions than this, which it would not inline.
const SMALL_METHOD: usize = 120;

/// Tells `library` the usual types of the package's interfaces, given the `data` of its first round.
pub fn find(data: &[Data], lowerer: &mut PackageLowerer, library: &mut Library) {
    let mut itabs = IndexMap::<Sym, Vec<Sym>>::default();
    for itab in data.iter().filter(|data| data.is_itab) {
        itabs.entry(itab.relocs[0].target).or_default().push(itab.sym);
    }
    for (_, interface) in lowerer.declared_interfaces() {
        if let Some(itabs) = itabs.get_mut(&interface).filter(|all| all.len() <= MOST_TYPES) {
            itabs.sort_by_key(|itab| itab.name().as_str());
            library
                .add_table(interface.usual_itabs(), (0..).step_by(8).zip(itabs.clone()).collect());
        }
    }
}

/// The small methods among `funcs` that each may test for, with the position of that caller.
pub fn methods(funcs: &[&Outline], library: &Library) -> Vec<(usize, Sym)> {
    let mut found = Vec::new();
    for (position, func) in funcs.iter().enumerate() {
        for &(table, offset) in &func.methods {
            let itabs = library.words(table).unwrap_or_default().iter();
            let words = itabs.flat_map(|&(_, itab)| library.words(itab).unwrap_or_default());
            found.extend(words.filter(|word| word.0 == offset).map(|word| (position, word.1)));
        }
    }
    if !found.is_empty() {
        let sizes: FxHashMap<Sym, usize> = funcs.iter().map(|it| (it.sym, it.size)).collect();
        found.retain(|(_, method)| sizes.get(method).is_some_and(|&size| size <= SMALL_METHOD));
    }
    found
}
