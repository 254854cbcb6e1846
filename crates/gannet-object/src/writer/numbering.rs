//! Gives each symbol the number by which the object refers to it.
//!
//! Named definitions are numbered first, so that a reference to one costs the linker no lookup.
//!
//! An instance is found by a hash of its symbol, which leaves it free to show another name. The linker
//! has no references by hash, but lets the largest of equal definitions win. So a reference is an empty
//! *stand-in*; an *outline*, which only describes inlined calls, has one byte; and code has more.

use gannet_base::{Abi, RelocKind, Sym, name};
use gannet_target::SymName;

use super::{Writer, abi_number, data_flags, relocation, unnamed};
use crate::format::{Header, Ref, flag, kind};
use crate::{Function, Object};

impl Writer {
    pub(super) fn number_definitions(&mut self, object: &Object) {
        self.variants = object.variants.iter().map(|&(sym, hash)| (sym, (hash, None))).collect();
        self.symbols.reserve(2 * (object.functions.len() + object.data.len()));
        let (instances, functions): (Vec<_>, Vec<_>) =
            object.functions.iter().map(|it| &**it).partition(|it| it.sym.is_instance());
        for &&Function { sym, ref code, .. } in &instances {
            match self.variants.get_mut(&sym).filter(|_| !code.is_empty()) {
                Some((hash, known)) => *known = Some(self.file.add_instance(*hash)),
                None => _ = self.symbols.insert(sym, self.file.add_instance(name_hash(sym))),
            }
        }
        let flags = |it: &Function| (it.sym, self.function_flags(it));
        let functions: Vec<_> = functions.into_iter().map(flags).collect();
        let data = object.data.iter().map(|it| (it.sym, data_flags(it)));
        for (sym, flags) in functions.into_iter().chain(data) {
            let (space, next) = match self.may_have_twins(flags) {
                true => (Ref::NAMED, &mut self.next_named),
                false => (Ref::OWN, &mut self.next_own),
            };
            self.symbols.entry(sym).or_insert(Ref(space, *next));
            *next += 1;
        }
    }

    /// Each calls a function that does not exist, so a link fails if no object has the real one.
    pub(super) fn define_stand_ins(&mut self) {
        for sym in std::mem::take(&mut self.absent) {
            let (name, abi) = (self.file.text(sym.name().as_str()), abi_number(sym));
            let header = Header { name, abi, flags: flag::DUPLICATE_OK, ..unnamed(kind::TEXT, 0) };
            let missing = self.by_name(Sym::new(name!("go:missing"), Abi::Internal));
            self.file.instances.define(header, &[]);
            self.file.instances.relocate(0, relocation(RelocKind::Call, self.target), missing, 0);
        }
    }

    pub(super) fn symbol(&mut self, sym: Sym) -> Ref {
        let Some((hash, known)) = self.variants.get_mut(&sym) else { return self.by_name(sym) };
        *known.get_or_insert_with(|| {
            self.absent.push(sym);
            self.file.add_instance(*hash)
        })
    }

    pub(super) fn by_name(&mut self, sym: Sym) -> Ref {
        *self.symbols.entry(sym).or_insert_with(|| {
            if sym.is_instance() {
                self.absent.push(sym);
                return self.file.add_instance(name_hash(sym));
            }
            let is_pulled = !self.is_std
                && sym.abi() == Abi::Internal
                && self.linknamed.contains_key(&sym.name());
            let flags = if is_pulled { flag::LINKNAME } else { 0 };
            self.file.add_reference(sym.name().as_str(), abi_number(sym), flags);
            self.next_named += 1;
            Ref(Ref::NAMED, self.next_named - 1)
        })
    }
}

fn name_hash(sym: Sym) -> u64 {
    let hash = blake3::hash(sym.name().as_str().as_bytes());
    u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
}
