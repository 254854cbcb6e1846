//! Frees a body's [`Summary`] of the ids in its thread's tables, so that another thread or a later
//! compilation can take it in.

use gannet_abi::{Catalog, Need};
use gannet_base::{Data, IndexSet, SharedBytes, Sym, encode_after};
use gannet_target::SymName;
use gannet_types::{Entity, List, Member, Type};
use serde::{Deserialize, Serialize};

use crate::summary::Summary;

/// The types and declarations behind the symbols of one body, spelled out.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Portable {
    /// A series of symbols, each with the bytes of a [`SpelledNeed`]. Most are known from other bodies.
    needs: SharedBytes,
    /// The two lists of its [notes](crate::synthetic::itabs::TypeNotes).
    notes: [Vec<(Sym, SharedBytes)>; 2],
}

#[derive(Serialize, Deserialize)]
enum SpelledNeed {
    Data(Box<Data>),
    /// With its entity, its type and its type arguments, as far as it has those.
    Other(Kind, SharedBytes),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Kind {
    Descriptor,
    Itab,
    Instance,
    Wrapper(Member),
    MethodValue(Member),
    GenericWrapper,
    GenericMethodValue,
    Equal,
    Hash,
}

impl Summary {
    /// Spells out what `catalog` knows of the body's symbols. None of them has been defined yet.
    pub(crate) fn make_portable(&mut self, catalog: &Catalog) {
        for list in [&mut self.implied, &mut self.required] {
            *list = IndexSet::from_iter(list.drain(..)).into_iter().collect();
        }
        self.homes = IndexSet::from_iter(self.homes.drain(..)).into_iter().collect();
        let mut symbols: IndexSet<Sym> = self.named().collect();
        symbols.extend(self.implied.iter().chain(&self.required));
        symbols.extend(self.data.iter().flat_map(references));
        let (mut next, mut needs, mut spelled) = (0, Vec::new(), Vec::new());
        while let Some(&sym) = symbols.get_index(next) {
            next += 1;
            let Some(need) = catalog.peek_need(sym) else { continue };
            if let Need::Data(data) = need {
                symbols.extend(references(data));
            }
            spelled.clear();
            spelled = encode_after(spelled, &SpelledNeed::new(need, catalog));
            needs = encode_after(needs, &(sym, serde_bytes::Bytes::new(&spelled)));
        }
        self.portable.needs = needs.into();
        let spell = |(sym, ty): (Sym, Type)| (sym, catalog.cx.encode(None, &[ty]).into());
        let spell_all = |list: &mut Vec<_>| {
            IndexSet::from_iter(list.drain(..)).into_iter().map(spell).collect()
        };
        self.portable.notes = [&mut self.notes.words, &mut self.notes.interfaces].map(spell_all);
    }

    /// Tells `catalog` what was spelled out.
    pub(crate) fn read_into(&mut self, catalog: &mut Catalog) {
        let Portable { needs, notes: [words, interfaces] } = std::mem::take(&mut self.portable);
        let mut rest = &needs[..];
        while !rest.is_empty() {
            let (sym, spelled): (Sym, &[u8]) = take(&mut rest);
            catalog.need(sym, |catalog| take::<SpelledNeed>(&mut &*spelled).read(catalog));
        }
        let mut read = |(sym, bytes): (Sym, SharedBytes)| (sym, catalog.cx.decode(&bytes).1[0]);
        self.notes.words.extend(words.into_iter().map(&mut read));
        self.notes.interfaces.extend(interfaces.into_iter().map(&mut read));
    }
}

fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> T {
    let value;
    (value, *bytes) = postcard::take_from_bytes(bytes).expect("this compiler wrote it");
    value
}

/// The symbols that `data` refers to, with the function behind each func value.
fn references(data: &Data) -> impl Iterator<Item = Sym> {
    let targets = data.relocs.iter().map(|reloc| reloc.target).chain(data.go_type);
    targets.flat_map(|sym| [sym].into_iter().chain(sym.func_of_value()))
}

impl SpelledNeed {
    fn new(need: &Need, catalog: &Catalog) -> Self {
        let spell = |kind, entity: Option<Entity>, types: &[Type], args: List<Type>| {
            let bytes = catalog.cx.encode(entity, &[types, catalog.list(args)].concat());
            Self::Other(kind, bytes.into())
        };
        let of_types = |kind, types: &[Type]| spell(kind, None, types, List::EMPTY);
        match *need {
            Need::Data(ref data) => Self::Data(data.clone()),
            Need::Descriptor(ty) => of_types(Kind::Descriptor, &[ty]),
            Need::Itab(ty, interface) => of_types(Kind::Itab, &[ty, interface]),
            Need::Wrapper(ty, member) => of_types(Kind::Wrapper(member), &[ty]),
            Need::MethodValue(ty, member) => of_types(Kind::MethodValue(member), &[ty]),
            Need::Equal(ty) => of_types(Kind::Equal, &[ty]),
            Need::Hash(ty) => of_types(Kind::Hash, &[ty]),
            Need::Instance(func, args) => spell(Kind::Instance, Some(func), &[], args),
            Need::GenericWrapper(ty, func, args) => {
                spell(Kind::GenericWrapper, Some(func), &[ty], args)
            }
            Need::GenericMethodValue(ty, func, args) => {
                spell(Kind::GenericMethodValue, Some(func), &[ty], args)
            }
        }
    }

    fn read(self, catalog: &mut Catalog) -> Need {
        let (kind, (entity, types)) = match self {
            Self::Data(data) => return Need::Data(data),
            Self::Other(kind, bytes) => (kind, catalog.cx.decode(&bytes)),
        };
        let (ty, func) = (types[0], || entity.expect("the need names a function"));
        let mut args = |first: usize| catalog.cx.package.types.intern_list(&types[first..]);
        match kind {
            Kind::Descriptor => Need::Descriptor(ty),
            Kind::Itab => Need::Itab(ty, types[1]),
            Kind::Wrapper(member) => Need::Wrapper(ty, member),
            Kind::MethodValue(member) => Need::MethodValue(ty, member),
            Kind::Equal => Need::Equal(ty),
            Kind::Hash => Need::Hash(ty),
            Kind::Instance => Need::Instance(func(), args(0)),
            Kind::GenericWrapper => Need::GenericWrapper(ty, func(), args(1)),
            Kind::GenericMethodValue => Need::GenericMethodValue(ty, func(), args(1)),
        }
    }
}
