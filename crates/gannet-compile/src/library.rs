//! What is known of compiled functions and itabs: this package's so far, and its imports'.
//!
//! Each is one `Code` item, which says where the items of the symbols that it names are. Items are
//! read before a batch is optimized, so what a function knows never depends on thread timing.

use std::sync::Arc;

use gannet_base::{Data, Imports, IndexSet, InterfaceWriter, ItemKey, ItemKind, Name, Sym};
use gannet_opt::{Facts, Program};
use gannet_ssa::{AllocKind, Func, Op, Part};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
enum Knowledge {
    Func(Arc<Facts>),
    /// The offset and target of each address in an itab.
    Table(Vec<(u32, Sym)>),
}

/// The contents of a `Code` item.
#[derive(Serialize, Deserialize)]
struct Entry {
    knowledge: Knowledge,
    /// The symbols that it names and that have items, each with the package that wrote the item.
    homes: Vec<(Sym, Name)>,
}

/// The knowledge at hand, with the package that each piece comes from.
pub struct Library<'a> {
    path: Name,
    imports: &'a dyn Imports,
    known: FxHashMap<Sym, Option<(Knowledge, Name)>>,
}

impl Program for Library<'_> {
    fn facts(&self, func: Sym) -> Option<Arc<Facts>> {
        match self.get(func)? {
            (Knowledge::Func(facts), _) => Some(Arc::clone(facts)),
            (Knowledge::Table(_), _) => None,
        }
    }

    fn address_in(&self, table: Sym, offset: i64) -> Option<Sym> {
        let (Knowledge::Table(words), _) = self.get(table)? else { return None };
        words.iter().find(|word| i64::from(word.0) == offset).map(|word| word.1)
    }
}

fn code_key(package: Name, sym: Sym) -> ItemKey {
    ItemKey { package, kind: ItemKind::Code, name: sym.name() }
}

impl<'a> Library<'a> {
    pub fn new(path: Name, imports: &'a dyn Imports) -> Self {
        Self { path, imports, known: FxHashMap::default() }
    }

    fn get(&self, sym: Sym) -> Option<&(Knowledge, Name)> {
        self.known.get(&sym)?.as_ref()
    }

    pub fn add_func(&mut self, sym: Sym, facts: Arc<Facts>) {
        self.known.insert(sym, Some((Knowledge::Func(facts), self.path)));
    }

    pub fn add_itab(&mut self, itab: &Data) {
        let words = itab.relocs.iter().map(|reloc| (reloc.offset, reloc.target)).collect();
        self.known.insert(itab.sym, Some((Knowledge::Table(words), self.path)));
    }

    /// Reads what the package `home` knows of `sym`, and of all that inlining it may bring along.
    pub fn read(&mut self, sym: Sym, home: Name) {
        if self.known.contains_key(&sym) {
            return;
        }
        let entry = self.imports.item(code_key(home, sym)).map(|bytes| {
            postcard::from_bytes::<Entry>(bytes).expect("this compiler wrote the interface")
        });
        let (knowledge, homes) = entry.map(|entry| ((entry.knowledge, home), entry.homes)).unzip();
        self.known.insert(sym, knowledge);
        homes.into_iter().flatten().for_each(|(sym, home)| self.read(sym, home));
    }

    /// The second tier of the interface, for importers that may call `entry_points`. Every symbol
    /// that an exported body refers to is given to `keep`, since an importer cannot define it.
    pub fn export(&self, entry_points: &[(Name, Sym)], mut keep: impl FnMut(Sym)) -> Vec<u8> {
        let mut writer = InterfaceWriter::default();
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
            let Some((knowledge, _)) = self.get(sym) else { continue };
            let mut named = IndexSet::default();
            match knowledge {
                Knowledge::Table(words) => named.extend(words.iter().map(|word| word.1)),
                Knowledge::Func(facts) => facts.body.iter().for_each(|body| {
                    for_each_symbol(body, |sym| _ = named.insert(sym));
                }),
            }
            named.iter().for_each(|&sym| keep(sym));
            let homes: Vec<_> =
                named.iter().filter_map(|&sym| Some((sym, self.get(sym)?.1))).collect();
            exported
                .extend(homes.iter().filter(|(_, home)| *home == self.path).map(|&(sym, _)| sym));
            let refs: Vec<_> = homes.iter().map(|&(sym, home)| code_key(home, sym)).collect();
            let entry = Entry { knowledge: knowledge.clone(), homes };
            let bytes = postcard::to_stdvec(&entry).expect("every part can be encoded");
            writer.add(code_key(self.path, sym), &bytes, &refs);
        }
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
