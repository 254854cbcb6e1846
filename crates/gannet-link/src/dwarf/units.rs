//! The unit of one object: its functions, variables and constants, with their lines and lists.

use gannet_object::format::{aux, flag, kind, reloc};
use gimli::constants as dw;
use rayon::prelude::*;

use super::{
    ADDRESSES, FRAMES, INFO, LINES, LOCATIONS, RANGES, SECTIONS, abbreviations, begin_unit, frames,
    push_text, push_unsigned, set_length,
};
use crate::Result;
use crate::graph::Node;
use crate::input::{Symbol, Unit};
use crate::part::{Context, Item, Section};

/// Four bytes of a unit's entries that are filled in when more is known.
#[derive(Clone, Copy)]
pub enum Hole {
    /// They have an offset in the unit's share of this section, to which the share's start is added.
    Start(u8),
    /// The entry of the type with this descriptor.
    Type(Node),
    /// No bytes: this type needs an entry.
    WantedType(Node),
    /// The entry that this symbol of the object holds.
    Origin(u32),
}

/// A unit's share of each section.
pub struct Written<'a> {
    pub unit: &'a Unit,
    pub sections: [Vec<u8>; SECTIONS.len()],
    pub holes: Vec<(u32, Hole)>,
}

/// What a package says of itself.
#[derive(Default)]
struct About<'a> {
    constants: Option<Symbol<'a>>,
    flags: &'a [u8],
    name: &'a [u8],
}

pub fn write<'a>(context: Context<'a>) -> Result<Vec<Written<'a>>> {
    let packages = context.program.symbols.top.packages.clone();
    let mut items = vec![Vec::new(); packages.len()];
    for section in Section::ALL.into_iter().filter(|&it| it != Section::Listed) {
        let is_described =
            |it: &&Item<'_>| section == Section::Text || it.flags & flag::DUPLICATE_OK == 0;
        for item in context.layout.items(section).iter().filter(is_described) {
            items[(item.symbol.unit.package - packages.start) as usize].push(item);
        }
    }
    let package = |(package, items): (u32, Vec<&Item<'a>>)| {
        let units = &context.program.symbols.packages.load(package)?.units;
        let (about, mut written) = (units.first().map(About::of).unwrap_or_default(), Vec::new());
        for unit in units {
            let own = items.iter().copied().filter(|it| it.symbol.unit.member == unit.member);
            let described = own.map(Described::new).filter(|it| it.size(INFO) > 0);
            let (functions, variables): (Vec<_>, Vec<_>) = described.partition(|it| it.is_function);
            written.extend(Written::new(context, unit, &about, &functions, &variables));
        }
        Ok(written)
    };
    let all: Vec<_> =
        packages.clone().into_par_iter().zip(items).map(package).collect::<Result<_>>()?;
    Ok(all.into_iter().flatten().collect())
}

impl<'a> About<'a> {
    fn of(unit: &'a Unit) -> Self {
        let mut about = Self::default();
        // The compiler defines these last.
        for symbol in unit.object.file.own().rev().take(3).map(|index| unit.symbol(index)) {
            match (symbol.entry().kind, symbol.entry().name) {
                (kind::DWARF_CONSTANTS, _)
                    if !symbol.data().is_empty() || symbol.relocations().len() > 0 =>
                {
                    about.constants = Some(symbol)
                }
                (kind::DWARF_UNIT, name) if name.starts_with(b"go:cuinfo.producer.") => {
                    about.flags = symbol.data()
                }
                (kind::DWARF_UNIT, _) => about.name = symbol.data(),
                _ => {}
            }
        }
        about
    }
}

/// A function or a variable, with its fragment for each section.
struct Described<'a> {
    item: Item<'a>,
    is_function: bool,
    fragments: [Option<Symbol<'a>>; SECTIONS.len()],
}

impl<'a> Described<'a> {
    fn new(item: &Item<'a>) -> Self {
        let mut described =
            Self { item: *item, is_function: false, fragments: [None; SECTIONS.len()] };
        for (role, attached) in item.symbol.attachments() {
            match role {
                aux::FUNC_INFO => described.is_function = true,
                aux::DWARF_INFO => described.fragments[INFO] = attached,
                aux::DWARF_LINES => described.fragments[LINES] = attached,
                aux::DWARF_LOCATIONS => described.fragments[LOCATIONS] = attached,
                aux::DWARF_RANGES => described.fragments[RANGES] = attached,
                _ => {}
            }
        }
        described
    }

    fn size(&self, section: usize) -> usize {
        self.fragments[section].map_or(0, |fragment| fragment.data().len())
    }
}

/// What the fragments of one function or variable are about.
#[derive(Clone, Copy, Default)]
struct Subject {
    address: u32,
    /// The index of that in the unit's table of addresses.
    index: u32,
    /// Where its lists of locations and of ranges start in the unit's.
    lists: [u32; 2],
}

impl<'a> Written<'a> {
    fn new(
        context: Context<'a>,
        unit: &'a Unit,
        about: &About<'a>,
        functions: &[Described<'a>],
        variables: &[Described<'a>],
    ) -> Option<Self> {
        let constants = about.constants.filter(|_| unit.member == 0);
        if functions.is_empty() && variables.is_empty() && constants.is_none() {
            return None;
        }
        let mut out = Self { unit, sections: Default::default(), holes: Vec::new() };
        for section in [INFO, LINES, LOCATIONS, RANGES] {
            let size: usize = functions.iter().chain(variables).map(|it| it.size(section)).sum();
            out.sections[section].reserve(if size == 0 { 0 } else { size + size / 8 + 256 });
        }
        let (program, path) =
            (context.program, context.program.symbols.packages.path(unit.package));
        let abbreviation =
            if functions.is_empty() { abbreviations::BARE_UNIT } else { abbreviations::UNIT };
        begin_unit(&mut out.sections[INFO], abbreviation, path, program, about.flags, about.name);
        if !functions.is_empty() {
            out.begin_code(context, functions);
        }
        for (function, index) in functions.iter().zip(0..) {
            out.function(context, function, index);
        }
        for variable in variables {
            let subject = Subject { address: variable.item.address, ..Subject::default() };
            out.copy(context, INFO, variable.fragments[INFO], subject);
        }
        out.copy(context, INFO, constants, Subject::default());
        out.sections[INFO].push(0);
        for section in [INFO, LINES, LOCATIONS, RANGES, ADDRESSES] {
            if !out.sections[section].is_empty() {
                set_length(&mut out.sections[section]);
            }
        }
        Some(out)
    }

    /// Writes the headers that a unit with code has in the other sections, and its references to them.
    fn begin_code(&mut self, context: Context<'_>, functions: &[Described<'_>]) {
        const HEADER: [u8; 8] = [0, 0, 0, 0, 5, 0, 8, 0];
        for section in [LINES, RANGES, ADDRESSES] {
            self.sections[section].extend(HEADER);
        }
        self.sections[RANGES].extend([0; 4]);
        self.sections[INFO].extend([0; 8]);
        for section in [LINES, ADDRESSES, RANGES] {
            let offset = if section == LINES { 0 } else { self.sections[section].len() as u32 };
            self.holes.push((self.sections[INFO].len() as u32, Hole::Start(section as u8)));
            self.sections[INFO].extend(offset.to_le_bytes());
        }

        let ranges = &mut self.sections[RANGES];
        let is_next = |a: &Item<'_>, b: &Item<'_>| {
            b.address == (a.address + a.size).next_multiple_of(b.align)
        };
        for run in functions.chunk_by(|a, b| is_next(&a.item, &b.item)) {
            let (first, last) = (run[0].item, run[run.len() - 1].item);
            ranges.push(dw::DW_RLE_start_length.0);
            ranges.extend(u64::from(first.address).to_le_bytes());
            push_unsigned(ranges, (last.address + last.size - first.address).into());
        }
        ranges.push(dw::DW_RLE_end_of_list.0);

        // These parameters are the ones that objects' line programs are written for.
        let (lines, files) = (&mut self.sections[LINES], self.unit.object.file.files());
        lines.extend([0, 0, 0, 0, 1, 1, 1, -4i8 as u8, 10, 11, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0]);
        let format = [1, dw::DW_LNCT_path.0 as u8, dw::DW_FORM_string.0 as u8];
        lines.extend([&format[..], &[1], b".\0", &format].concat());
        push_unsigned(lines, files.len() as u64 + 1);
        for name in [&b"?"[..]].into_iter().chain(files) {
            push_text(
                lines,
                &context.program.options.expand(if name.is_empty() { b"?" } else { name }),
            );
        }
        set_length(&mut lines[HEADER.len()..]);
    }

    fn function(&mut self, context: Context<'a>, described: &Described<'a>, index: u32) {
        let Described { item: function, fragments, .. } = described;
        if fragments[LOCATIONS].is_some() && self.sections[LOCATIONS].is_empty() {
            self.sections[LOCATIONS].extend([0, 0, 0, 0, 5, 0, 8, 0, 0, 0, 0, 0]);
        }
        let lists = [LOCATIONS, RANGES].map(|section| self.sections[section].len() as u32);
        let subject = Subject { address: function.address, index, lists };
        self.sections[ADDRESSES].extend(u64::from(function.address).to_le_bytes());
        for section in [INFO, LINES, LOCATIONS, RANGES] {
            self.copy(context, section, fragments[section], subject);
        }
        frames::write(&mut self.sections[FRAMES], function, context.program.machine.facts());
    }

    fn copy(
        &mut self,
        context: Context<'a>,
        section: usize,
        fragment: Option<Symbol<'a>>,
        subject: Subject,
    ) {
        let Some(fragment) = fragment else { return };
        let (out, symbols) = (&mut self.sections[section], context.program.symbols);
        let start = out.len();
        out.extend_from_slice(fragment.data());
        for (relocation, target) in
            fragment.relocations().filter_map(|(it, target)| Some((it, target?)))
        {
            let (at, size) = (start + relocation.offset as usize, usize::from(relocation.size));
            let mut put =
                |value: u64| out[at..at + size].copy_from_slice(&value.to_le_bytes()[..size]);
            let hole = match relocation.kind {
                reloc::ADDRESS => {
                    put(u64::from(subject.address).wrapping_add_signed(relocation.addend));
                    continue;
                }
                _ if size == 0 => Hole::WantedType(symbols.node(target)),
                reloc::DWARF_OFFSET if !target.is_definition() => Hole::Type(symbols.node(target)),
                reloc::DWARF_OFFSET if target.entry().kind == kind::DWARF_ORIGIN => {
                    Hole::Origin(target.index)
                }
                reloc::DWARF_OFFSET => {
                    let list = usize::from(target.entry().kind == kind::DWARF_RANGES);
                    put(u64::from(subject.lists[list]).wrapping_add_signed(relocation.addend));
                    Hole::Start([LOCATIONS, RANGES][list] as u8)
                }
                // The function's index, seven bits to a byte and in all of the bytes.
                _ => {
                    let digit = |it| {
                        u64::from(subject.index) >> (7 * it) & 0x7f | u64::from(it + 1 < size) << 7
                    };
                    put((0..size).map(|it| digit(it) << (8 * it)).sum());
                    continue;
                }
            };
            self.holes.push((at as u32, hole));
        }
    }

    /// Fills the last holes, given where its share of each section starts.
    pub fn finish(&mut self, starts: [u32; SECTIONS.len()]) {
        for (offset, hole) in std::mem::take(&mut self.holes) {
            if let Hole::Start(section) = hole {
                let field = self.sections[INFO][offset as usize..]
                    .first_chunk_mut()
                    .expect("it has four bytes");
                *field = (u32::from_le_bytes(*field) + starts[usize::from(section)]).to_le_bytes();
            }
        }
    }
}
