//! The symbol table, for debuggers and profilers.

use bytes::Bytes;
use gannet_target::link::{Area, BOUNDS, END};
use object::elf::{SHT_STRTAB, SHT_SYMTAB, STB_GLOBAL, STB_LOCAL, STT_FUNC, STT_OBJECT};

use super::Whole;
use super::image::Image;
use super::runtime::Tables;
use crate::part::Section;

pub const SYMBOL_SIZE: u32 = 24;

/// A table of strings, or its last part.
pub struct Strings {
    start: usize,
    bytes: Vec<u8>,
}

impl Strings {
    /// One that follows this many bytes.
    pub fn after(start: usize) -> Self {
        Self { start, bytes: vec![0] }
    }

    pub fn add(&mut self, text: &str) -> u32 {
        let offset = self.start + self.bytes.len();
        self.bytes.extend(text.bytes().chain([0]));
        offset as u32
    }

    pub fn into_bytes(self) -> Bytes {
        self.bytes.into()
    }
}

#[inline]
pub fn push_symbol(out: &mut Vec<u8>, name: u32, info: u8, section: u16, address: u32, size: u32) {
    let first = u64::from(name) | u64::from(info) << 32 | u64::from(section) << 48;
    out.extend_from_slice(
        [first, address.into(), size.into()].map(u64::to_le_bytes).as_flattened(),
    );
}

/// All the sections that are loaded must be there by now.
pub fn add(whole: &Whole<'_>, image: &mut Image, tables: &Tables) {
    if !whole.program.options.has_symbols {
        return;
    }
    let names = whole.parts.map(|part| &part.names);
    let mut strings = Strings::after(names.iter().map(|it| it.texts.len()).sum());
    let count: usize = names.iter().map(|it| it.symbols.len()).sum();
    let mut table = Vec::with_capacity((count + 32) * SYMBOL_SIZE as usize);
    table.resize(SYMBOL_SIZE as usize, 0);

    let kind = |is_code| if is_code { STT_FUNC } else { STT_OBJECT };
    let ends = BOUNDS.iter().flat_map(|it| [0, 1].map(|end| (it.1[end], it.0, end)));
    for (name, area, end) in ends.chain([(END, Area::ScalarZeroed, 1)]) {
        let bounds = whole.bounds(area, tables);
        if bounds[0] < bounds[1] {
            let (info, section) = (
                STB_LOCAL << 4 | kind(area == Area::Text),
                image.number_at(bounds[end] - end as u32),
            );
            push_symbol(&mut table, strings.add(name), info, section, bounds[end], 0);
        }
    }
    let checked = ["text", "rodata", "noptrdata", "data"].into_iter().zip(&whole.parts[0].checked);
    for (name, range) in checked.filter(|it| !it.1.is_empty()) {
        let (info, section) = (STB_LOCAL << 4 | kind(name == "text"), image.number_at(range.start));
        for (end, address) in [("start", range.start), ("end", range.end)] {
            push_symbol(
                &mut table,
                strings.add(&format!("go:{name}fips{end}")),
                info,
                section,
                address,
                0,
            );
        }
    }
    let numbers = Section::ALL.map(|section| image.number_at(whole.span(section).start));
    let mut first_global = 0;
    for (is_local, binding) in [(1, STB_LOCAL), (0, STB_GLOBAL)] {
        first_global = table.len() as u32 / SYMBOL_SIZE;
        for it in names.iter().flat_map(|it| it.symbols.iter()).filter(|it| it.is_local == is_local)
        {
            let info = binding << 4 | kind(it.section == Section::Text as u16);
            push_symbol(
                &mut table,
                it.name,
                info,
                numbers[usize::from(it.section)],
                it.address,
                it.size,
            );
        }
    }
    let output = image.add_unloaded(".symtab", SHT_SYMTAB, vec![table.into()]);
    (output.table, output.align) = ((SYMBOL_SIZE, ".strtab", first_global), 8);
    let texts = names.iter().map(|it| it.texts.bytes.clone()).chain([strings.into_bytes()]);
    image.add_unloaded(".strtab", SHT_STRTAB, texts.collect());
}
