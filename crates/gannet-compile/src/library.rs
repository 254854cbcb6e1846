//! What is known of compiled functions and itabs: this package's so far, and its imports'.
//!
//! Each is one `Code` item, which says where the items of the symbols that it names are. Items are
//! read before a batch is optimized, so what a function knows never depends on thread timing.

use std::sync::{Arc, OnceLock};

use gannet_base::{Anchor, Data, Imports, IndexSet, InterfaceWriter, ItemKey, ItemKind, Name, Sym};
use gannet_lower::{NamedType, PackageFacts};
use gannet_opt::{Facts, Program};
use gannet_ssa::{AllocKind, Func, Op, Part};
use gannet_target::SymName;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::anchors::Anchors;
use crate::instances::{Member, hash, is_generic};

#[derive(Clone, Serialize, Deserialize)]
enum Knowledge {
    /// With its [variant](Library::variants), if it has one.
    Func(Arc<Facts>, Option<u64>),
    /// The offset and target of each address in an itab, in order, and its concrete type if that has a name.
    Table(Vec<(u32, Sym)>, Option<NamedType>),
}

/// The contents of a `Code` item.
#[derive(Serialize, Deserialize)]
struct Entry {
    knowledge: Knowledge,
    /// The symbols that it names and that have items, each with the package that wrote the item.
    homes: Vec<(Sym, Name)>,
}

/// Tells whether two packages know the same of a symbol.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Identity {
    /// The hash of what is known.
    Common(blake3::Hash),
    /// It is a function that only this package has.
    Private,
}

impl Identity {
    pub fn of(known: &impl Serialize) -> Self {
        Self::Common(hash(known))
    }
}

struct Known {
    knowledge: Knowledge,
    /// The package that it comes from.
    home: Name,
    identity: OnceLock<Identity>,
}

/// The knowledge at hand.
pub struct Library<'a> {
    path: Name,
    imports: &'a dyn Imports,
    known: FxHashMap<Sym, Option<Known>>,
    anchors: Anchors,
    variants: Vec<(Sym, u64)>,
    /// The itab for an interface's first word and another interface's descriptor.
    conversions: FxHashMap<(Sym, Sym), Sym>,
}

impl Program for Library<'_> {
    fn facts(&self, func: Sym) -> Option<Arc<Facts>> {
        match &self.get(func)?.knowledge {
            Knowledge::Func(facts, _) => Some(Arc::clone(facts)),
            Knowledge::Table(..) => None,
        }
    }

    fn address_in(&self, table: Sym, offset: i64) -> Option<Sym> {
        let words = self.words(table);
        Some(words[words.binary_search_by_key(&offset, |word| word.0.into()).ok()?].1)
    }

    fn itab(&self, word: Sym, interface: Sym) -> Option<Sym> {
        self.conversions.get(&(word, interface)).copied()
    }
}

fn code_key(package: Name, sym: Sym) -> ItemKey {
    ItemKey { package, kind: ItemKind::Code, name: sym.name() }
}

impl<'a> Library<'a> {
    pub fn new(path: Name, imports: &'a dyn Imports) -> Self {
        let (known, variants, conversions) = Default::default();
        Self { path, imports, known, anchors: Anchors::new(path), variants, conversions }
    }

    fn get(&self, sym: Sym) -> Option<&Known> {
        self.known.get(&sym)?.as_ref()
    }

    fn words(&self, table: Sym) -> &[(u32, Sym)] {
        match self.get(table) {
            Some(Known { knowledge: Knowledge::Table(words, _), .. }) => words,
            _ => &[],
        }
    }

    /// The symbols that `table` points to, if it is a known itab.
    pub fn addresses_in(&self, table: Sym) -> impl Iterator<Item = Sym> {
        self.words(table).iter().map(|word| word.1)
    }

    pub fn identity(&self, sym: Sym) -> Option<Identity> {
        let known = self.get(sym)?;
        Some(*known.identity.get_or_init(|| match &known.knowledge {
            Knowledge::Func(facts, _) => Identity::of(facts),
            Knowledge::Table(words, _) => Identity::of(words),
        }))
    }

    /// Copies of an instance may be optimized differently, and then differ in what they let escape.
    /// One that lets anything escape has a *variant*, the hash of its name and its summary. The linker
    /// merges only equal variants, so a caller always gets a copy that keeps the promise it relied on.
    pub fn variants(&self) -> &[(Sym, u64)] {
        &self.variants
    }

    /// Makes this package's copy of `sym` the one that counts. Returns false if code may already
    /// rely on an import's, which then serves.
    pub fn claim(&mut self, sym: Sym) -> bool {
        self.known.entry(sym).or_default().is_none()
    }

    /// Returns whether the function has a variant.
    pub fn add_func(&mut self, member: &Member) -> bool {
        let (sym, facts) = (member.outline.sym, &member.facts);
        let summary = facts.escapes().filter(|_| is_generic(&member.outline));
        let variant = summary.map(|summary| {
            let hash = hash(&(sym, summary));
            u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
        });
        self.anchors.add(&member.outline);
        let identity = member.identity.unwrap_or(Identity::Private).into();
        self.add(sym, Knowledge::Func(Arc::clone(facts), variant), self.path, identity);
        variant.is_some()
    }

    /// The concrete type of a known `itab`, if it has a name.
    pub fn type_behind(&self, itab: Sym) -> Option<NamedType> {
        if let Knowledge::Table(_, named) = self.get(itab)?.knowledge { named } else { None }
    }

    pub fn add_conversion(&mut self, word: Sym, interface: Sym, itab: Sym) {
        self.conversions.insert((word, interface), itab);
    }

    pub fn add_itab(&mut self, itab: &Data, named: Option<NamedType>) {
        let words = itab.relocs.iter().map(|reloc| (reloc.offset, reloc.target)).collect();
        self.add(itab.sym, Knowledge::Table(words, named), self.path, OnceLock::new());
    }

    fn add(&mut self, sym: Sym, knowledge: Knowledge, home: Name, identity: OnceLock<Identity>) {
        if let Knowledge::Func(_, Some(variant)) = knowledge {
            self.variants.push((sym, variant));
        }
        self.known.insert(sym, Some(Known { knowledge, home, identity }));
    }

    /// Reads what the package `home` knows of `sym`, and of all that inlining it may bring along.
    pub fn read(&mut self, sym: Sym, home: Name) {
        if self.known.contains_key(&sym) {
            return;
        }
        let Some(bytes) = self.imports.item(code_key(home, sym)) else {
            self.known.insert(sym, None);
            return;
        };
        let entry: Entry = postcard::from_bytes(bytes).expect("this compiler wrote the interface");
        self.add(sym, entry.knowledge, home, OnceLock::new());
        entry.homes.into_iter().for_each(|(sym, home)| self.read(sym, home));
    }

    /// The second tier of the interface, for importers that may call `entry_points` or instantiate
    /// the generic functions at `generics`. Every symbol that an exported body refers to is given to
    /// `keep`, since an importer cannot define it.
    pub fn export(
        &mut self,
        facts: PackageFacts,
        entry_points: &[(Name, Sym)],
        generics: &[Anchor],
        mut keep: impl FnMut(Sym),
    ) -> Vec<u8> {
        let mut writer = InterfaceWriter::default();
        writer.add(PackageFacts::key(self.path), &facts.encode(), &[]);
        for group in entry_points.chunk_by(|first, second| first.0 == second.0) {
            let key =
                ItemKey { package: self.path, kind: ItemKind::CodeOfDeclaration, name: group[0].0 };
            let refs: Vec<_> = group.iter().map(|&(_, sym)| code_key(self.path, sym)).collect();
            writer.add(key, &[], &refs);
        }
        let mut exported: IndexSet<Sym> = entry_points.iter().map(|&(_, sym)| sym).collect();
        let mut next = 0;
        while let Some(&sym) = exported.get_index(next) {
            next += 1;
            let Some(known) = self.get(sym) else { continue };
            let mut knowledge = known.knowledge.clone();
            let (mut named, mut refs) = (IndexSet::default(), Vec::new());
            match &mut knowledge {
                Knowledge::Table(words, _) => named.extend(words.iter().map(|word| word.1)),
                Knowledge::Func(facts, _) => {
                    if let Some(body) = &mut Arc::make_mut(facts).body {
                        for_each_symbol(body, |sym| _ = named.insert(sym));
                        refs = self.anchors.anchor(body);
                    }
                }
            }
            named.iter().for_each(|&sym| keep(sym));
            let homes: Vec<_> =
                named.iter().filter_map(|&sym| Some((sym, self.get(sym)?.home))).collect();
            exported
                .extend(homes.iter().filter(|(_, home)| *home == self.path).map(|&(sym, _)| sym));
            refs.extend(homes.iter().map(|&(sym, home)| code_key(home, sym)));
            let bytes = postcard::to_stdvec(&Entry { knowledge, homes });
            writer.add(code_key(self.path, sym), &bytes.expect("every part can be encoded"), &refs);
        }
        generics.iter().for_each(|anchor| anchor.write(&mut writer));
        self.anchors.write(&mut writer);
        writer.finish()
    }
}

/// Calls `visit` with each symbol that the code of `func` may come to refer to.
pub fn for_each_symbol(func: &Func, mut visit: impl FnMut(Sym)) {
    let mut layouts = Vec::new();
    let in_memory =
        |part: &Part| if let &Part::Memory(layout, _) = part { Some(layout) } else { None };
    layouts
        .extend(func.signature.params.iter().chain(&func.signature.results).filter_map(in_memory));
    for value in func.blocks.ids().flat_map(|block| func.values(block)) {
        match func.ops[value] {
            Op::SymAddr(sym, _) => {
                [sym].into_iter().chain(sym.func_of_value()).for_each(&mut visit)
            }
            Op::Move { layout, .. } | Op::Zero { layout, .. } => layouts.push(layout),
            Op::Alloc(id) | Op::Box(id, _) | Op::Closure(id, _) => {
                layouts.push(func.allocs[id].layout);
                if let AllocKind::Closure(code) = func.allocs[id].kind {
                    visit(code);
                }
            }
            Op::Call(signature, _) | Op::CallClosure(signature, _) => {
                layouts.extend(
                    signature.params.iter().chain(&signature.results).filter_map(in_memory),
                );
            }
            _ => {}
        }
    }
    layouts.iter().filter_map(|layout| layout.descriptor).for_each(&mut visit);
    func.marks.iter().for_each(|mark| visit(mark.target));
}
