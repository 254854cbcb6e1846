//! Gives sections their places in the file, and writes the headers.

use object::elf::*;

use super::Whole;
use super::image::{Access, Executable, Image, Output, words};
use super::symbol_table::Strings;

const FILE_HEADER_SIZE: u64 = 64;
const SEGMENT_HEADER_SIZE: u64 = 56;
const SECTION_HEADER_SIZE: u64 = 64;

#[derive(Clone, Copy, Default)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: u64,
    address: u64,
    file_size: u64,
    size: u64,
    align: u64,
}

impl Segment {
    /// Makes it end with `section`.
    fn extend(&mut self, section: &Output) {
        self.size = u64::from(section.span().end) - self.address;
        if section.kind != SHT_NOBITS {
            self.file_size = self.size;
        }
    }
}

pub fn file(whole: &Whole<'_>, mut image: Image) -> Executable {
    image.sort();
    let mut names = Strings::after(0);
    let mut name_offsets = Vec::from_iter(image.sections.iter().map(|it| names.add(it.name)));
    name_offsets.push(names.add(".shstrtab"));
    image.add_unloaded(".shstrtab", SHT_STRTAB, vec![names.into_bytes()]);

    let (loads, offsets, end) = place(whole, &image.sections);
    let mut table = vec![0; SECTION_HEADER_SIZE as usize];
    for ((section, &offset), name) in image.sections.iter().zip(&offsets).zip(name_offsets) {
        let (entry_size, linked, number) = section.table;
        let link = image
            .sections
            .iter()
            .position(|it| it.name == linked)
            .map_or(0, |index| index as u32 + 1);
        let (first, middle) = (pair(name, section.kind), pair(link, number));
        let [address, size, align] = [section.address, section.size, section.align].map(u64::from);
        table.extend(words(&[
            first,
            section_flags(section).into(),
            address,
            offset,
            size,
            middle,
            align,
            entry_size.into(),
        ]));
    }

    let (segments, table_at) =
        (segments(whole, &image.sections, &offsets, loads), end.next_multiple_of(8));
    let kind = if whole.program.options.target.is_movable { ET_DYN } else { ET_EXEC };
    let mut head = [&ELFMAG[..], &[ELFCLASS64, ELFDATA2LSB, EV_CURRENT], &[0; 9]].concat();
    let identity = u32::from(kind) | u32::from(whole.program.machine.facts().number) << 16;
    head.extend(words(&[
        pair(identity, EV_CURRENT.into()),
        whole.address(whole.reach.entry).into(),
        FILE_HEADER_SIZE,
        table_at,
    ]));
    let count = image.sections.len() as u64;
    let sizes = [
        0,
        0,
        FILE_HEADER_SIZE,
        SEGMENT_HEADER_SIZE,
        segments.len() as u64,
        SECTION_HEADER_SIZE,
        count + 1,
        count,
    ];
    head.extend(sizes.into_iter().flat_map(|it| (it as u16).to_le_bytes()));
    for it in segments {
        head.extend(words(&[
            pair(it.kind, it.flags),
            it.offset,
            it.address,
            it.address,
            it.file_size,
            it.size,
            it.align,
        ]));
    }
    image.into_file(head, &offsets, (table_at, table))
}

fn pair(first: u32, second: u32) -> u64 {
    u64::from(first) | u64::from(second) << 32
}

fn section_flags(section: &Output) -> u32 {
    match section.access {
        Access::None if section.is_compressed => SHF_COMPRESSED,
        Access::None => 0,
        Access::Read => SHF_ALLOC,
        Access::Execute => SHF_ALLOC | SHF_EXECINSTR,
        Access::Write | Access::WriteOnce => SHF_ALLOC | SHF_WRITE,
    }
}

/// The segments that are loaded, the offset of each section, and the end of them all.
fn place(whole: &Whole<'_>, sections: &[Output]) -> (Vec<Segment>, Vec<u64>, u64) {
    let facts = whole.program.machine.facts();
    let align = u64::from(facts.page_size);
    let load = Segment { kind: PT_LOAD, align, ..Segment::default() };
    let mut loads = vec![Segment { flags: PF_R | PF_X, address: facts.origin.into(), ..load }];
    let (mut offsets, mut end) = (Vec::new(), 0u64);
    for section in sections {
        let address = u64::from(section.address);
        if section.begins_segment {
            let flags = if section.access == Access::Read { PF_R } else { PF_R | PF_W };
            loads.push(Segment { flags, offset: end.next_multiple_of(align), address, ..load });
        }
        let mut offset = end.next_multiple_of(section.align.into());
        if let Some(segment) = loads.last_mut().filter(|_| section.access != Access::None) {
            segment.extend(section);
            offset = segment.offset + segment.file_size.min(address - segment.address);
        }
        offsets.push(offset);
        if section.kind != SHT_NOBITS {
            end = offset + u64::from(section.size);
        }
    }
    (loads, offsets, end)
}

/// All the segments, given those that are loaded.
fn segments(
    whole: &Whole<'_>,
    sections: &[Output],
    offsets: &[u64],
    loads: Vec<Segment>,
) -> Vec<Segment> {
    let over = |kind, flags, align, is_in: &dyn Fn(&Output) -> bool| {
        let mut inside = sections.iter().zip(offsets).filter(|it| is_in(it.0)).peekable();
        let &(first, &offset) = inside.peek()?;
        let mut segment = Segment {
            kind,
            flags,
            offset,
            address: first.address.into(),
            align,
            ..Segment::default()
        };
        inside.for_each(|it| segment.extend(it.0));
        Some(segment)
    };
    let mut all = vec![Segment::default()];
    all.extend(over(PT_INTERP, PF_R, 1, &|it| it.name == ".interp"));
    all.extend(over(PT_NOTE, PF_R, 4, &|it| it.kind == SHT_NOTE));
    all.extend(loads);
    all.extend(over(PT_DYNAMIC, PF_R | PF_W, 8, &|it| it.kind == SHT_DYNAMIC));
    all.extend(over(PT_GNU_RELRO, PF_R, 1, &|it| it.access == Access::WriteOnce));
    // The C library then keeps a word beside each thread's pointer, for the current goroutine.
    let slot = Segment { kind: PT_TLS, flags: PF_R, size: 8, align: 8, ..Segment::default() };
    all.extend(whole.bindings.interpreter.map(|_| slot));
    all.push(Segment { kind: PT_GNU_STACK, flags: PF_R | PF_W, align: 8, ..Segment::default() });

    let (offset, size) = (FILE_HEADER_SIZE, SEGMENT_HEADER_SIZE * all.len() as u64);
    let address = u64::from(whole.program.machine.facts().origin) + offset;
    all[0] =
        Segment { kind: PT_PHDR, flags: PF_R, offset, address, file_size: size, size, align: 8 };
    all
}
