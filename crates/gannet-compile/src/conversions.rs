//! Has the itabs made that the optimizer may find a conversion between interfaces to come to.
//!
//! For each function, the interfaces that it or a small callee converts to are paired with the types
//! that they put in interfaces. The work for one function is bounded.

use gannet_base::{IndexSet, Sym};
use gannet_lower::Lowerer;
use gannet_opt::Program;
use gannet_ssa::{Func, Intrinsic, Op};
use rustc_hash::FxHashMap;

use crate::library::Library;

/// How many calls deep the search goes, and the most instructions of a callee that it enters.
const DEPTH: u32 = 2;
const SMALL_CALLEE: usize = 150;
/// The most pairs that are tried for one function.
const MOST_PAIRS: usize = 64;

/// Requires the itabs that `funcs` may come to use, and tells `library` of them.
pub fn prepare(funcs: &[Func], lowerer: &mut Lowerer, library: &mut Library) {
    let interfaces: FxHashMap<Sym, Vec<Sym>> = funcs
        .iter()
        .map(|func| (func.sym, converted_to(func).collect::<Vec<_>>()))
        .filter(|(_, interfaces)| !interfaces.is_empty())
        .collect();
    if interfaces.is_empty() {
        return;
    }
    let is_small = |func: &&Func| func.ops.len() <= SMALL_CALLEE;
    let small: FxHashMap<Sym, &Func> =
        funcs.iter().filter(is_small).map(|it| (it.sym, it)).collect();
    for func in funcs {
        let callees = named(func).filter(|sym| small.contains_key(sym));
        let wanted: IndexSet<Sym> = callees
            .chain([func.sym])
            .filter_map(|it| interfaces.get(&it))
            .flatten()
            .copied()
            .collect();
        if wanted.is_empty() {
            continue;
        }
        let mut words = IndexSet::default();
        gather(func, DEPTH, &small, library, &mut words);
        words.retain(|&word| lowerer.makes_interface(word) || library.type_behind(word).is_some());
        let pairs = words.iter().flat_map(|&word| wanted.iter().map(move |&to| (word, to)));
        for (word, interface) in pairs.take(MOST_PAIRS) {
            if library.itab(word, interface).is_none()
                && let Some(itab) = lowerer.convert(word, library.type_behind(word), interface)
            {
                library.add_conversion(word, interface, itab);
            }
        }
    }
}

/// The descriptors of the interfaces that `func` converts others to.
fn converted_to(func: &Func) -> impl Iterator<Item = Sym> {
    func.ops.as_slice().iter().filter_map(|op| {
        let &Op::Intrinsic(Intrinsic::KnownItab, list) = op else { return None };
        if let Op::SymAddr(sym, _) = func.ops[func.list(list)[1]] { Some(sym) } else { None }
    })
}

fn named(func: &Func) -> impl Iterator<Item = Sym> {
    func.ops.as_slice().iter().filter_map(|&op| match op {
        Op::SymAddr(sym, 0) => Some(sym),
        _ => None,
    })
}

/// Adds the symbols that `func` names, and those that inlining may bring into it.
fn gather(
    func: &Func,
    depth: u32,
    small: &FxHashMap<Sym, &Func>,
    library: &Library,
    found: &mut IndexSet<Sym>,
) {
    for sym in named(func) {
        if found.insert(sym) && depth > 0 {
            let facts = library.facts(sym);
            let body = facts.as_ref().and_then(|facts| facts.body.as_ref());
            if let Some(callee) = small.get(&sym).copied().or(body) {
                gather(callee, depth - 1, small, library, found);
            }
        }
    }
}
