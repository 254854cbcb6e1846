//! Has the itabs made that the optimizer may find a conversion between interfaces to come to.
//!
//! For each function, the interfaces that it or a small callee converts to are paired with the types
//! that they put in interfaces. The work for one function is bounded.

use gannet_base::{IndexSet, Sym};
use gannet_lower::{Outline, PackageLowerer};
use gannet_ssa::{Func, Op};
use rustc_hash::FxHashMap;

use crate::library::Library;

/// How many calls deep the search goes, and the most instructions of a callee that it enters.
const DEPTH: u32 = 2;
const SMALL_CALLEE: usize = 150;
/// The most pairs that are tried for one function.
const MOST_PAIRS: usize = 64;

/// Requires the itabs that `funcs` may come to use, and tells `library` of them. Gives each with the
/// position of a function that may use it.
pub fn prepare(
    funcs: &[&Outline],
    lowerer: &mut PackageLowerer,
    library: &mut Library,
) -> Vec<(usize, Sym)> {
    let mut uses = Vec::new();
    if funcs.iter().all(|func| func.converts_to.is_empty()) {
        return uses;
    }
    let small = funcs.iter().filter(|func| func.size <= SMALL_CALLEE);
    let small: FxHashMap<Sym, &Outline> = small.map(|&func| (func.sym, func)).collect();
    for (position, &func) in funcs.iter().enumerate() {
        let callees = func.addresses.iter().filter_map(|sym| small.get(sym).copied());
        let wanted: IndexSet<Sym> =
            callees.chain([func]).flat_map(|it| &it.converts_to).copied().collect();
        if wanted.is_empty() {
            continue;
        }
        let mut words = IndexSet::default();
        gather(&func.addresses, DEPTH, &small, library, &mut words);
        words.retain(|&word| lowerer.makes_interface(word) || library.type_behind(word).is_some());
        let pairs = words.iter().flat_map(|&word| wanted.iter().map(move |&to| (word, to)));
        for (word, interface) in pairs.take(MOST_PAIRS) {
            let convert = || lowerer.convert(word, library.type_behind(word), interface);
            if let Some(itab) = library.itab(word, interface).or_else(convert) {
                library.add_conversion(word, interface, itab);
                uses.push((position, itab));
            }
        }
    }
    uses
}

fn named(func: &Func) -> impl Iterator<Item = Sym> {
    func.ops.as_slice().iter().filter_map(|&op| match op {
        Op::SymAddr(sym, 0) => Some(sym),
        _ => None,
    })
}

/// Adds the symbols that a function names, and those that inlining may bring into it.
fn gather(
    symbols: &[Sym],
    depth: u32,
    small: &FxHashMap<Sym, &Outline>,
    library: &Library,
    found: &mut IndexSet<Sym>,
) {
    for &sym in symbols {
        if !found.insert(sym) || depth == 0 {
            continue;
        }
        if let Some(callee) = small.get(&sym) {
            gather(&callee.addresses, depth - 1, small, library, found);
        } else if let Some(body) = library.facts(sym).as_ref().and_then(|it| it.body.as_ref()) {
            gather(&Vec::from_iter(named(body)), depth - 1, small, library, found);
        }
    }
}
