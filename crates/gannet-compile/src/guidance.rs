//! Gives each function its part of a profile.
//!
//! That part is in the key of the function's group, and in no other. It comes from the package's own
//! part of the profile or, for an instance, from an item in the interface of the generic function's
//! package. So a change to it reaches only the packages that have such an instance.
//!
//! The source may have changed since the profile was made. A call is therefore looked for by its callee,
//! on the nearest line that has one, and the weights of lines count only if no call has moved.

use gannet_base::{Imports, InterfaceWriter, ItemKey, ItemKind, Name, Sym};
use gannet_profile::{Function, package_of, plain_name};
use gannet_ssa::{AllocKind, Func, Op, SampleData, SampledCall, SampledLine, Samples};
use gannet_target::runtime::is_runtime_package;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Input;
use crate::library::Library;
use crate::round::Pending;

/// How far from its line in the profile an indirect call is looked for.
const REACH: u32 = 8;
/// A profile does not tell the instances of a callee apart, so it is of use only if there are few.
const MOST_INSTANCES: usize = 2;

const _: () = assert!(gannet_profile::WHOLE == SampleData::WHOLE);

/// One function's part of the profile.
#[derive(Serialize)]
pub struct Guidance {
    function: Function,
    /// For each of its calls, the symbols that the callee may have.
    callees: Vec<Vec<Sym>>,
}

fn item_key(package: Name, name: &str) -> ItemKey {
    ItemKey { package, kind: ItemKind::Code, name: Name::new(&format!("the profile of {name}")) }
}

/// Adds an item for each of the package's generic functions that has samples. Gives the others.
pub fn export(input: &Input, writer: &mut InterfaceWriter) -> Vec<Sym> {
    let functions = input.profile.functions(input.path.as_str()).into_iter().flatten();
    let (generic, others): (Vec<_>, Vec<_>) = functions.partition(|it| it.0.contains('['));
    for (name, function) in generic {
        let bytes = gannet_base::encode(function);
        writer.add(item_key(input.path, name), &bytes, &[]);
    }
    others.into_iter().map(|it| Sym::func(it.0)).collect()
}

/// Finds the guidance of each function. What it is seen to call comes to be known before it is optimized.
pub fn assign(
    functions: &mut [Pending],
    input: &Input,
    imports: &dyn Imports,
    library: &mut Library,
) {
    if input.options.no_optimize {
        return;
    }
    let own = input.profile.functions(input.path.as_str());
    let (mut instances, mut found) = (FxHashMap::<_, Vec<Sym>>::default(), Vec::new());
    for (index, Pending { outline, .. }) in functions.iter().enumerate() {
        let name = || plain_name(outline.sym.name().as_str());
        if outline.is_generic {
            instances.entry(name()).or_default().push(outline.sym);
            found.extend(find_generic(&name(), input, imports).map(|it| (index, it)));
        } else {
            found.extend(own.and_then(|own| Some((index, own.get(&*name())?.clone()))));
        }
    }
    for (index, function) in found {
        let callees = function.calls.iter().map(|call| {
            let home = package_of(&call.callee);
            match instances.get(&*call.callee) {
                _ if is_runtime_package(&home) => Vec::new(),
                Some(all) if all.len() <= MOST_INSTANCES => all.clone(),
                _ if call.callee.contains('[') => Vec::new(),
                _ => {
                    let (sym, home) = (Sym::func(&call.callee), Name::new(&home));
                    if home != input.path {
                        library.read(sym, home);
                    }
                    vec![sym]
                }
            }
        });
        let (callees, pending): (Vec<_>, _) = (callees.collect(), &mut functions[index]);
        pending.outline.addresses.extend(callees.iter().flatten());
        pending.guidance = Some(Box::new(Guidance { function, callees }));
    }
}

fn find_generic(name: &str, input: &Input, imports: &dyn Imports) -> Option<Function> {
    let home = package_of(name);
    if let Some(functions) = input.profile.functions(&home) {
        return functions.get(name).cloned();
    }
    let home = Some(Name::new(&home)).filter(|&home| home != input.path)?;
    let bytes = imports.item(item_key(home, name))?;
    Some(postcard::from_bytes(bytes).expect("this compiler wrote the interface"))
}

impl Guidance {
    /// Puts the samples on `func`, which has only been lowered.
    pub fn annotate(&self, func: &mut Func) {
        let (function, sites) = (&self.function, CallSites::of(func));
        let line_at = |offset: u32| func.pos.line.saturating_add(offset);
        let (mut calls, mut has_moved) = (Vec::new(), false);
        for (call, callees) in function.calls.iter().zip(&self.callees) {
            let (wanted, weight) = (line_at(call.line), call.weight);
            let direct = sites.direct.get(&*call.callee).into_iter().flatten();
            let direct = direct.min_by_key(|it| it.0.abs_diff(wanted));
            let indirect = sites.indirect.iter().copied().min_by_key(|it| it.abs_diff(wanted));
            let indirect =
                indirect.filter(|it| it.abs_diff(wanted) <= REACH && !callees.is_empty());
            match (direct, indirect) {
                (Some(&(line, callee)), _) if line == wanted || indirect != Some(wanted) => {
                    has_moved |= line != wanted;
                    calls.push(SampledCall { line, callee, weight, is_indirect: false });
                }
                (_, Some(line)) => {
                    let call = |&callee| SampledCall { line, callee, weight, is_indirect: true };
                    calls.extend(callees.iter().map(call));
                }
                _ => {}
            }
        }
        calls.sort_by_key(|call| call.line);
        let lines = function.lines.iter().filter(|_| !has_moved);
        let lines =
            lines.map(|&(line, it)| SampledLine { line: line_at(line), own: it.own }).collect();
        let (own, total, grain) = (function.weights.own, function.weights.total, function.grain);
        let samples = Samples::new(&SampleData { own, total, grain, lines, calls });
        func.sources[usize::from(func.pos.source)].samples = Some(samples);
    }
}

/// The lines on which a function has calls.
#[derive(Default)]
struct CallSites {
    /// By the callee's plain name.
    direct: FxHashMap<String, Vec<(u32, Sym)>>,
    indirect: Vec<u32>,
}

impl CallSites {
    fn of(func: &Func) -> Self {
        let mut sites = Self::default();
        let values = func.blocks.ids().flat_map(|block| func.values(block));
        for call in values.filter(|&it| func.positions[it].source == func.pos.source) {
            let (Op::Call(_, list) | Op::CallClosure(_, list)) = func.ops[call] else { continue };
            let callee = match func.ops[func.resolve(func.list(list)[0])] {
                Op::SymAddr(sym, 0) if matches!(func.ops[call], Op::Call(..)) => Some(sym),
                op => op.alloc().and_then(|id| match func.allocs[id].kind {
                    AllocKind::Closure(code) => Some(code),
                    _ => None,
                }),
            };
            let line = func.positions[call].line;
            match callee.map(|sym| (sym, plain_name(sym.name().as_str()).into_owned())) {
                Some((sym, name)) => sites.direct.entry(name).or_default().push((line, sym)),
                None => sites.indirect.push(line),
            }
        }
        sites
    }
}
