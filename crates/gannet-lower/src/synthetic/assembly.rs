//! What a package's Go code owes its assembly: wrappers between the calling conventions, and
//! pointer maps of arguments.

use gannet_abi::DataExt;
use gannet_base::{Abi, Data, Name, Sym};
use gannet_ssa::Inlining;
use gannet_types::{Entity, List};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::function::convention::{Callee, ConventionKey};
use crate::lowerer::Lowerer;

/// The symbols that a package's assembly defines and refers to.
pub struct Assembly {
    defined: FxHashMap<Name, Abi>,
    used: FxHashSet<Sym>,
}

impl Assembly {
    /// Assembly that has the functions `defined`, and refers to `used`.
    pub fn new(defined: &[Sym], used: &[Sym]) -> Self {
        let defined = defined.iter().map(|sym| (sym.name(), sym.abi())).collect();
        Self { defined, used: used.iter().copied().collect() }
    }

    /// The convention under which the assembly defines `name`, if it does.
    pub fn definition(&self, name: Name) -> Option<Abi> {
        self.defined.get(&name).copied()
    }
}

impl Lowerer<'_> {
    /// Makes the declared function `func` callable under each convention that something may use.
    pub(crate) fn bridge(&mut self, func: Entity, sym: Sym, has_body: bool) {
        let (assembly, on_stack) = (&self.config.assembly, Sym::new(sym.name(), Abi::Zero));
        let definition = assembly.definition(sym.name());
        // Another package's assembly can name whatever has a linkname.
        let is_public =
            self.catalog.cx.entity(func).linkname.is_some() && (has_body || definition.is_some());
        if definition == Some(Abi::Zero) {
            self.define_argument_maps(func, sym);
            self.lower_bridge(func, sym, on_stack);
        } else if assembly.used.contains(&on_stack)
            || (is_public && !self.is_exported_to_c(sym.name()))
        {
            self.lower_bridge(func, on_stack, sym);
        }
    }

    fn is_exported_to_c(&self, name: Name) -> bool {
        let mut directives = self.catalog.cx.package.cgo_directives.iter();
        directives.any(|words| {
            words[0].starts_with("cgo_export")
                && words.get(1).is_some_and(|word| word == name.as_str())
        })
    }

    fn lower_bridge(&mut self, func: Entity, wrapper: Sym, target: Sym) {
        let key = self.convention_of(func, List::EMPTY);
        let own = ConventionKey { abi: wrapper.abi(), no_escape: false, ..key };
        self.generate(wrapper, own, |emitter, params| {
            let attrs = &mut emitter.b.func.attrs;
            (attrs.abi_wrapper, attrs.no_split, attrs.inlining) = (true, true, Inlining::Never);
            // The runtime reads this argument to describe the frame of reflect's stub, the caller.
            // It may point into the stack, so it must be kept up to date when that moves.
            if own.abi == Abi::Zero && gannet_target::runtime::serves_reflect_stub(wrapper) {
                emitter.kept_alive = Some(params[0].scalar());
            }
            // The target keeps its own frame: the runtime tells some functions by their addresses.
            let key = ConventionKey {
                abi: target.abi(),
                no_escape: key.no_escape || own.abi == Abi::Zero,
                ..key
            };
            let (code, convention) = (emitter.address_of(target), emitter.lowerer.convention(key));
            let results = emitter.emit_call(Callee::Code(code), &convention, params);
            emitter.return_all(results);
        });
    }

    /// The maps that assembly names: of the arguments on entry, and of those with the results.
    fn define_argument_maps(&mut self, func: Entity, sym: Sym) {
        let key = ConventionKey { abi: Abi::Zero, ..self.convention_of(func, List::EMPTY) };
        let convention = self.convention(key);
        let words = convention.signature.frame_size / 8;
        let stages = [&convention.params, &convention.results];
        let stages = &stages[..if convention.results.is_empty() { 1 } else { 2 }];
        let mut data = Data::shared_constant(Sym::data(&format!("{sym}.args_stackmap")));
        data.push([stages.len() as u32, words].map(u32::to_le_bytes).as_flattened());
        let mut mask = vec![0; words.div_ceil(8) as usize];
        for stage in stages {
            stage.iter().for_each(|passing| {
                self.catalog.mark_pointers(passing.ty, passing.offset, &mut mask)
            });
            data.push(&mask);
        }
        self.define(data);
    }
}
