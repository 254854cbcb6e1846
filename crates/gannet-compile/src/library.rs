//! What is known of compiled functions and itabs: this package's so far, and its imports'.
//!
//! Each is one `Code` item, which says where the items of the symbols that it names are. Items are
//! read before a round is optimized, so what a function knows never depends on thread timing.

use std::sync::{Arc, Mutex, PoisonError};

use gannet_base::{
    Anchor, Data, Fingerprint, Imports, IndexSet, InterfaceWriter, ItemKey, ItemKind, Name, Sym,
    encode_after,
};
use gannet_lower::{NamedType, Outline, PackageFacts, PackageLowerer};
use gannet_opt::{Facts, Template};
use gannet_ssa::{AllocKind, Func, Op, Part};
use gannet_target::SymName;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::group::Compiled;
use crate::lazy::Lazy;

#[derive(Clone, Serialize, Deserialize)]
enum Knowledge {
    /// With its [variant](Library::variants), if it has one.
    Func(Arc<Lazy<Facts>>, Option<u64>),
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

/// The `Code` items that the packages of one build have read, so that each body is decoded only once.
#[derive(Default)]
pub struct Entries(Mutex<FxHashMap<Sym, Vec<Arc<Decoded>>>>);

struct Decoded {
    bytes: Box<[u8]>,
    entry: Entry,
}

impl Entries {
    fn decode(&self, sym: Sym, bytes: &[u8]) -> Arc<Decoded> {
        let all = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known =
            all().get(&sym).and_then(|all| all.iter().find(|it| *it.bytes == *bytes).cloned());
        known.unwrap_or_else(|| {
            let entry = postcard::from_bytes(bytes).expect("this compiler wrote the interface");
            let decoded = Arc::new(Decoded { bytes: bytes.into(), entry });
            all().entry(sym).or_default().push(Arc::clone(&decoded));
            decoded
        })
    }
}

/// What an exported body refers to.
#[derive(Serialize, Deserialize)]
pub struct Mentions {
    symbols: Vec<Sym>,
    /// The files and anchors of its positions.
    files: Vec<Name>,
}

impl Mentions {
    pub fn of(facts: &Facts) -> Self {
        let (mut symbols, mut files) = (IndexSet::default(), IndexSet::default());
        if let Some(body) = &facts.body {
            for_each_symbol(body, |sym| _ = symbols.insert(sym));
            files.extend(body.sources.iter().map(|source| source.file));
        }
        Self { symbols: symbols.into_iter().collect(), files: files.into_iter().collect() }
    }
}

/// Something that the optimizer asks.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Query {
    Facts(Sym),
    Template(Sym),
    Table(Sym),
    /// The itab for an interface's first word and another interface's descriptor.
    Itab(Sym, Sym),
}

struct Known {
    knowledge: Knowledge,
    /// The package that it comes from.
    home: Name,
    /// The methods of an itab, or those symbols in an imported body of which more is known.
    named: Vec<Sym>,
    /// Only a function of this package has one.
    template: Option<Arc<Lazy<Template>>>,
    mentions: Option<Arc<Mentions>>,
}

impl Known {
    fn new(knowledge: Knowledge, home: Name, named: Vec<Sym>) -> Self {
        Self { knowledge, home, named, template: None, mentions: None }
    }
}

/// The knowledge at hand. While a round is optimized, it only gains answers.
pub struct Library<'a> {
    path: Name,
    pub imports: &'a dyn Imports,
    entries: &'a Entries,
    known: FxHashMap<Sym, Option<Box<Known>>>,
    variants: Vec<(Sym, u64)>,
    conversions: FxHashMap<(Sym, Sym), Sym>,
}

fn code_key(package: Name, sym: Sym) -> ItemKey {
    ItemKey { package, kind: ItemKind::Code, name: sym.name() }
}

impl<'a> Library<'a> {
    pub fn new(path: Name, imports: &'a dyn Imports, entries: &'a Entries) -> Self {
        let (known, variants, conversions) = Default::default();
        Self { path, imports, entries, known, variants, conversions }
    }

    fn get(&self, sym: Sym) -> Option<&Known> {
        self.known.get(&sym)?.as_deref()
    }

    fn lazy_facts(&self, func: Sym) -> Option<&Lazy<Facts>> {
        if let Knowledge::Func(facts, _) = &self.get(func)?.knowledge { Some(facts) } else { None }
    }

    pub fn facts(&self, func: Sym) -> Option<Arc<Facts>> {
        Some(Arc::clone(self.lazy_facts(func)?.get()))
    }

    pub fn template(&self, func: Sym) -> Option<Arc<Template>> {
        Some(Arc::clone(self.get(func)?.template.as_ref()?.get()))
    }

    /// The offset and target of each address in `table`, if it is a known itab.
    pub fn words(&self, table: Sym) -> Option<&[(u32, Sym)]> {
        if let Knowledge::Table(words, _) = &self.get(table)?.knowledge {
            Some(words)
        } else {
            None
        }
    }

    /// What the optimizer may come to ask about by way of `sym`, if that is an itab or is imported.
    pub fn named_by(&self, sym: Sym) -> &[Sym] {
        self.get(sym).map_or(&[], |known| &known.named)
    }

    pub fn itab(&self, word: Sym, interface: Sym) -> Option<Sym> {
        self.conversions.get(&(word, interface)).copied()
    }

    /// The hash of the answer to `query`, if it has one.
    pub fn answer(&self, query: Query) -> Option<Fingerprint> {
        match query {
            Query::Facts(func) => self.lazy_facts(func).map(Lazy::hash),
            Query::Template(func) => self.get(func)?.template.as_deref().map(Lazy::hash),
            Query::Table(table) => self.words(table).map(|words| Fingerprint::of(&words)),
            Query::Itab(word, to) => self.itab(word, to).map(|itab| Fingerprint::of(&itab)),
        }
    }

    /// Copies of an instance may be optimized differently, and then differ in what they let escape.
    /// One that lets anything escape has a *variant*, the hash of its name and its summary. The linker
    /// merges only equal variants, so a caller always gets a copy that keeps the promise it relied on.
    pub fn variants(&self) -> &[(Sym, u64)] {
        &self.variants
    }

    /// Makes this package's copy of a function the one that counts. Returns false if it is an instance
    /// and code may already rely on an import's, which then serves.
    pub fn claim(&mut self, func: &Outline) -> bool {
        let known = self.known.entry(func.sym).or_default();
        known.take_if(|_| !func.is_generic);
        known.is_none()
    }

    pub fn add_func(&mut self, function: &Compiled) {
        let knowledge = Knowledge::Func(Arc::clone(&function.facts), function.variant);
        let (template, mentions) = (function.template.clone(), function.mentions.clone());
        let known = Known { template, mentions, ..Known::new(knowledge, self.path, Vec::new()) };
        self.add(function.header.sym, known);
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
        let targets = itab.relocs.iter().map(|reloc| reloc.target).collect();
        self.add(itab.sym, Known::new(Knowledge::Table(words, named), self.path, targets));
    }

    /// Adds a table that only the optimizer reads.
    pub fn add_table(&mut self, table: Sym, words: Vec<(u32, Sym)>) {
        self.add(table, Known::new(Knowledge::Table(words, None), self.path, Vec::new()));
    }

    fn add(&mut self, sym: Sym, known: Known) {
        if let Knowledge::Func(_, Some(variant)) = known.knowledge {
            self.variants.push((sym, variant));
        }
        self.known.insert(sym, Some(Box::new(known)));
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
        let Decoded { entry, .. } = &*self.entries.decode(sym, bytes);
        let named = entry.homes.iter().map(|&(sym, _)| sym).collect();
        self.add(sym, Known::new(entry.knowledge.clone(), home, named));
        entry.homes.iter().for_each(|&(sym, home)| self.read(sym, home));
    }

    /// The second tier of the interface, for importers that may call `entry_points`. Also gives every
    /// symbol that an exported body refers to, since an importer cannot define it. With the
    /// package's `input`, it also has what that profile may lead importers to ask for.
    pub fn export(
        &self,
        lowerer: &PackageLowerer,
        entry_points: &[(Name, Sym)],
        input: Option<&crate::Input>,
    ) -> (Vec<u8>, Vec<Sym>) {
        let mut writer = InterfaceWriter::default();
        writer.add(PackageFacts::key(self.path), &lowerer.facts().encode(), &[]);
        for group in entry_points.chunk_by(|first, second| first.0 == second.0) {
            let key =
                ItemKey { package: self.path, kind: ItemKind::CodeOfDeclaration, name: group[0].0 };
            let refs: Vec<_> = group.iter().map(|&(_, sym)| code_key(self.path, sym)).collect();
            writer.add(key, &[], &refs);
        }
        let mut exported: IndexSet<Sym> = entry_points.iter().map(|&(_, sym)| sym).collect();
        let (mut next, mut kept, mut used_anchors) = (0, Vec::new(), IndexSet::default());
        let sampled = input.into_iter().flat_map(|it| crate::guidance::export(it, &mut writer));
        kept.extend(sampled.filter(|&sym| self.get(sym).is_some_and(|it| it.home == self.path)));
        exported.extend(kept.iter().copied());
        let mut bytes = Vec::new();
        while let Some(&sym) = exported.get_index(next) {
            next += 1;
            let Some(known) = self.get(sym) else { continue };
            let knowledge = known.knowledge.clone();
            let mentions = known.mentions.clone().unwrap_or_else(|| {
                Arc::new(match &knowledge {
                    Knowledge::Func(facts, _) => Mentions::of(facts.get()),
                    Knowledge::Table(words, _) => {
                        let symbols = words.iter().map(|word| word.1).collect();
                        Mentions { symbols, files: Vec::new() }
                    }
                })
            });
            let Mentions { symbols: named, files } = &*mentions;
            let mut refs: Vec<_> = files.iter().filter_map(|&file| Anchor::key_of(file)).collect();
            used_anchors.extend(files.iter().copied());
            kept.extend(named);
            let homes: Vec<_> =
                named.iter().filter_map(|&sym| Some((sym, self.get(sym)?.home))).collect();
            exported
                .extend(homes.iter().filter(|(_, home)| *home == self.path).map(|&(sym, _)| sym));
            refs.extend(homes.iter().map(|&(sym, home)| code_key(home, sym)));
            bytes.clear();
            bytes = encode_after(bytes, &Entry { knowledge, homes });
            writer.add(code_key(self.path, sym), &bytes, &refs);
        }
        used_anchors.extend(lowerer.generic_anchors().iter().map(|anchor| anchor.name));
        let anchors = lowerer.anchors().iter().filter(|anchor| used_anchors.contains(&anchor.name));
        anchors.for_each(|anchor| anchor.write(&mut writer));
        (writer.finish(), kept)
    }
}

/// Calls `visit` with each symbol that the code of `func` may come to refer to.
fn for_each_symbol(func: &Func, mut visit: impl FnMut(Sym)) {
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
                signature.usual_itabs.into_iter().for_each(&mut visit);
                layouts.extend(
                    signature.params.iter().chain(&signature.results).filter_map(in_memory),
                );
            }
            _ => {}
        }
    }
    layouts.iter().filter_map(|layout| layout.descriptor).for_each(&mut visit);
    let samples = func.sources.iter().filter_map(|source| source.samples);
    let calls = samples.flat_map(|samples| &samples.get().calls).filter(|call| call.is_indirect);
    calls.for_each(|call| visit(call.callee));
    func.marks.iter().for_each(|mark| visit(mark.target));
}
