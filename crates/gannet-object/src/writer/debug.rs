//! Defines the symbols that hold debug information, and fills their holes with relocations.

use gannet_base::{Data, RelocKind, Sym};
use gannet_target::SymName;
use rustc_hash::FxHashMap;

use super::{Purpose, Writer, unnamed};
use crate::dwarf::{self, Entries, Fragment, Hole};
use crate::format::{Header, Ref, kind, reloc};
use crate::{Function, Object, PackageDebug};

/// What writing debug information remembers and reuses.
#[derive(Default)]
pub struct Memory {
    /// The entry of each type, by its descriptor, and of each inlined function.
    known: FxHashMap<Sym, Ref>,
    entries: Entries,
    fragment: Fragment,
}

/// The symbols that the holes of a fragment refer to.
#[derive(Clone, Copy)]
struct Subject {
    sym: Ref,
    ranges: Ref,
    locations: Ref,
}

impl Subject {
    fn plain(sym: Ref) -> Self {
        Self { sym, ranges: Ref::NIL, locations: Ref::NIL }
    }
}

pub fn has_ranges(function: &Function) -> bool {
    !function.inlined.is_empty() || !function.debug.scopes.is_empty()
}

impl Writer {
    /// Defines the entries of `function`, and then its ranges and its locations if it has any.
    pub(super) fn define_dwarf_entries(&mut self, function: &Function) {
        let own = self.file_index(function.start_file);
        let calls = function.inlined.iter().map(|call| self.file_index(call.file));
        let files: Vec<u32> = [own].into_iter().chain(calls).collect();
        let mut written = std::mem::take(&mut self.debug.entries);
        written.is_older = self.target.system.has_older_dwarf();
        written.write(function, &files);

        let ranges = self.file.own.count() + 1;
        let locations = Ref(Ref::OWN, ranges + u32::from(has_ranges(function)));
        let subject =
            Subject { sym: self.symbol(function.sym), ranges: Ref(Ref::OWN, ranges), locations };
        self.define_fragment("", kind::DWARF_FUNCTION, &written.entries, subject);
        if has_ranges(function) {
            self.define_fragment("", kind::DWARF_RANGES, &written.ranges, subject);
        }
        if function.debug.locations.has_lists() {
            self.define_fragment("", kind::DWARF_LOCATIONS, &written.locations, subject);
        }
        self.debug.entries = written;
    }

    pub(super) fn define_dwarf_lines(&mut self, function: &Function) {
        let files: Vec<_> = function.files.iter().map(|it| (it.0, self.file_index(it.1))).collect();
        let code = self.symbol(function.sym);
        self.write_fragment("", kind::DWARF_LINES, code, |out| {
            dwarf::write_lines(function, &files, out);
        });
    }

    /// Defines the entries of the variables, in order, and then what is said of the whole package.
    pub(super) fn define_package_debug(&mut self, object: &Object, debug: &PackageDebug) {
        for data in &object.data {
            if let Some(ty) = declared_type(data) {
                let variable = self.symbol(data.sym);
                self.write_fragment("", kind::DWARF_VARIABLE, variable, |out| {
                    dwarf::write_variable(data.sym, ty, out);
                });
            }
        }
        let path = object.path;
        self.write_fragment(
            &format!("go:constinfo.{path}"),
            kind::DWARF_CONSTANTS,
            Ref::NIL,
            |out| {
                debug.constants.iter().for_each(|constant| dwarf::write_constant(constant, out));
                let relocs = object.data.iter().flat_map(|data| &data.relocs);
                for reloc in relocs.filter(|reloc| reloc.kind == RelocKind::UseInterface) {
                    out.hole(Hole::DynamicType(reloc.target));
                }
            },
        );
        // Delve looks for these words, and expects the convention's to come last.
        let switch = |is_on, word| if is_on { word } else { "" };
        let (optimize, inline) = (switch(debug.no_optimize, " -N"), switch(debug.no_inline, " -l"));
        let producer = format!("gannet{optimize}{inline} regabi");
        for (topic, text) in [("producer", &producer[..]), ("packagename", debug.name.as_str())] {
            let name = format!("go:cuinfo.{topic}.{path}");
            self.write_fragment(&name, kind::DWARF_UNIT, Ref::NIL, |out| {
                out.bytes.extend(text.bytes())
            });
        }
    }

    fn write_fragment(
        &mut self,
        name: &str,
        kind: u8,
        about: Ref,
        write: impl FnOnce(&mut Fragment),
    ) {
        let mut fragment = std::mem::take(&mut self.debug.fragment);
        fragment.clear();
        write(&mut fragment);
        self.define_fragment(name, kind, &fragment, Subject::plain(about));
        self.debug.fragment = fragment;
    }

    fn define_fragment(&mut self, name: &str, kind: u8, fragment: &Fragment, subject: Subject) {
        let header = Header { name: self.file.text(name), ..unnamed(kind, fragment.bytes.len()) };
        self.file.own.define(header, &fragment.bytes);
        for &(offset, hole) in &fragment.holes {
            let (how, target, addend) = match hole {
                Hole::Address(offset) => (reloc::ADDRESS, subject.sym, offset),
                Hole::UnitOffset(offset) => {
                    (self.target.release.object_numbers().dwarf_unit_offset, subject.sym, offset)
                }
                Hole::AddressIndex => {
                    (self.target.release.object_numbers().dwarf_address_index, subject.sym, 0)
                }
                // The linker looks for these in the entries of functions alone.
                Hole::DynamicType(ty) if kind == kind::DWARF_FUNCTION => {
                    (reloc::USE_TYPE, self.symbol(ty), 0)
                }
                Hole::Type(ty) | Hole::DynamicType(ty) => {
                    (reloc::DWARF_OFFSET, self.type_entry(ty), 0)
                }
                Hole::Origin(func) => (reloc::DWARF_OFFSET, self.origin(func), 0),
                Hole::Ranges(start) => (reloc::DWARF_OFFSET, subject.ranges, start),
                Hole::Locations(start) => (reloc::DWARF_OFFSET, subject.locations, start),
            };
            self.file.own.relocate(offset, (how, hole.size()), target, addend.into());
        }
    }

    /// The symbol that the linker defines for the type with this descriptor.
    fn type_entry(&mut self, descriptor: Sym) -> Ref {
        *self.debug.known.entry(descriptor).or_insert_with(|| {
            self.file.add_reference(&descriptor.debug_entry(), 0, 0);
            self.next_named += 1;
            Ref(Ref::NAMED, self.next_named - 1)
        })
    }

    fn origin(&mut self, func: Sym) -> Ref {
        if let Some(&known) = self.debug.known.get(&func) {
            return known;
        }
        let mut fragment = Fragment::default();
        dwarf::write_origin(func, &mut fragment);
        let defined = self.hashed(Purpose::Origin, &fragment.bytes);
        *self.debug.known.entry(func).or_insert(defined)
    }
}

/// The descriptor of the type of `data`, if the source declares it.
pub fn declared_type(data: &Data) -> Option<Sym> {
    data.go_type.filter(|_| data.is_declared)
}
