//! Joins two parts into an executable: the one step that every link takes, and that sees the whole program.
//!
//! The parts' bytes are not copied here. What must change in them is a list of small patches, which are
//! applied as the file is written. What is made here goes into two *late* segments, whose addresses
//! nothing in a part depends on.

mod dynamic;
mod elf;
mod image;
mod listed;
mod notes;
mod runtime;
mod symbol_table;

use gannet_target::link::Area;
use object::elf::{SHT_NOBITS, SHT_PROGBITS};

use self::dynamic::Dynamic;
pub use self::image::Executable;
use self::image::{Access, Image, Output};
use self::listed::Sorted;
use crate::bindings::{Bindings, Supplied};
use crate::dwarf::{self, Packed};
use crate::graph::Node;
use crate::part::{Origins, Part, Section};
use crate::program::Program;
use crate::reach::Reach;
use crate::{Error, Result};

/// The whole program.
struct Whole<'a> {
    program: Program<'a>,
    reach: &'a Reach,
    bindings: &'a Bindings<'a>,
    parts: [&'a Part; 2],
    origins: Origins,
    /// The address of each node, or 0 if it has none.
    addresses: Vec<u32>,
}

pub fn join<'a>(
    program: Program<'a>,
    reach: &'a Reach,
    bindings: &'a Bindings<'a>,
    parts: [&'a Part; 2],
) -> Result<Executable> {
    let mut addresses = Vec::with_capacity(program.symbols.top.nodes().end);
    addresses.extend_from_slice(&parts[0].addresses);
    addresses.resize(program.symbols.top.first as usize, 0);
    addresses.extend_from_slice(&parts[1].addresses);
    let [text, types] = [Section::Text, Section::Listed].map(|it| parts[0].span(it).start);
    let mut whole =
        Whole { program, reach, bindings, parts, origins: Origins { text, types }, addresses };
    let sorted = Sorted::new(&mut whole);

    // There is nearly always room for the late segments before the variables.
    let mut image = whole.image(&sorted, whole.span(Section::ReadOnly).end)?;
    if image.late_end() > whole.span(Section::Module).start {
        image = whole.image(&sorted, whole.span(Section::ScalarZeroed).end)?;
    }
    Ok(elf::file(&whole, image))
}

impl Whole<'_> {
    /// The addresses of both parts' shares.
    fn span(&self, section: Section) -> std::ops::Range<u32> {
        self.parts[0].span(section).start..self.parts[1].span(section).end
    }

    fn address(&self, node: Node) -> u32 {
        self.addresses[node.index()]
    }

    /// Everything but the file's headers, with the late segments after the address `late`.
    fn image(&mut self, sorted: &Sorted, late: u32) -> Result<Image> {
        let mut image = Image::new(self.program, late);
        notes::add(self, &mut image)?;
        self.add_parts(&mut image, sorted);
        let mut dynamic = Dynamic::new(self);
        let lists = runtime::Lists::reserve(self, &mut image);
        dynamic.reserve(self, &mut image);
        let tables = runtime::Tables::add(self, &mut image, sorted);

        for (&node, &supplied) in &self.bindings.supplied {
            if let Supplied::Bound(area, end) = supplied {
                self.addresses[node.index()] = self.bounds(area, &tables)[end];
            }
        }
        for &(node, other) in &self.reach.moved {
            self.addresses[node.index()] = self.address(other);
        }
        for (index, part) in self.parts.into_iter().enumerate() {
            self.fix_up(&mut image, &mut dynamic, part, sorted.places(index))?;
        }
        runtime::fill(self, &mut image, &lists, &tables, sorted);
        dynamic.fill(self, &mut image);
        runtime::sign_fips_module(self, &mut image);
        dynamic.finish(self, &mut image);
        self.add_dwarf(&mut image);
        symbol_table::add(self, &mut image, &tables);
        Ok(image)
    }

    fn bounds(&self, area: Area, tables: &runtime::Tables) -> [u32; 2] {
        let section = match area {
            Area::FunctionTables => return [tables.header, tables.end],
            Area::FunctionData => return [tables.data, tables.buckets],
            Area::ReadOnly | Area::Types => {
                return [self.origins.types, self.span(Section::ReadOnly).end];
            }
            Area::Text => Section::Text,
            Area::Scalars => Section::Scalars,
            Area::Data => Section::Data,
            Area::Zeroed => Section::Zeroed,
            Area::ScalarZeroed => Section::ScalarZeroed,
            Area::Coverage => Section::Coverage,
            Area::Fuzz => Section::Fuzz,
        };
        [self.span(section).start, self.span(section).end]
    }

    fn add_parts(&self, image: &mut Image, sorted: &Sorted) {
        let is_movable = self.program.options.target.is_movable;
        // The loader writes addresses among the constants, and then makes them read-only.
        let constant = if is_movable { Access::WriteOnce } else { Access::Read };
        for section in Section::ALL {
            let (name, access, begins_segment) = match section {
                Section::Text => (".text", Access::Execute, false),
                Section::Listed => (".go.type", constant, true),
                Section::ReadOnly => (".rodata", constant, !is_movable || sorted.bytes.is_empty()),
                Section::Module => (".go.module", Access::Write, true),
                Section::FipsInfo => (".go.fipsinfo", Access::Write, false),
                Section::Scalars => (".noptrdata", Access::Write, false),
                Section::Data => (".data", Access::Write, true),
                Section::Zeroed => (".bss", Access::Write, false),
                Section::Coverage => (".go.covctrs", Access::Write, false),
                Section::Fuzz => (".go.fuzzcntrs", Access::Write, false),
                Section::ScalarZeroed => (".noptrbss", Access::Write, false),
            };
            let span = self.span(section);
            let mut chunks =
                Vec::from(self.parts.map(|part| part.bytes[section as usize].bytes.clone()));
            match section {
                Section::Listed => chunks = vec![sorted.bytes.clone()],
                // Only whole pages can be made read-only.
                Section::ReadOnly if is_movable => {
                    let end = span.end.next_multiple_of(self.program.machine.facts().page_size);
                    chunks.push(vec![0; (end - span.end) as usize].into());
                }
                _ => {}
            }
            let mut output = Output {
                address: span.start,
                begins_segment,
                ..Output::new(name, SHT_PROGBITS, access, 64, chunks)
            };
            if !section.is_in_file() {
                (output.kind, output.size) = (SHT_NOBITS, span.len() as u32);
            }
            if output.size > 0 {
                image.sections.push(output);
            }
        }
    }

    /// `places` has the final address of each of the part's listed descriptors.
    fn fix_up(
        &self,
        image: &mut Image,
        dynamic: &mut Dynamic<'_>,
        part: &Part,
        places: &[u32],
    ) -> Result<()> {
        let (mut section, mut listed) = (0, 0);
        for fixup in part.fixups.iter() {
            while !part.spans[section].contains(&fixup.place) {
                section += 1;
            }
            let (mut fixup, mut bytes) = (*fixup, [0; 8]);
            let at = (fixup.place - part.spans[section].start) as usize;
            let bytes = &mut bytes[..fixup.size.into()];
            bytes.copy_from_slice(&part.bytes[section][at..at + usize::from(fixup.size)]);
            if section == Section::Listed as usize {
                while part.listed.get(listed + 1).is_some_and(|next| next.address <= fixup.place) {
                    listed += 1;
                }
                fixup.place = places[listed] + (fixup.place - part.listed[listed].address);
            }
            let address = dynamic.target(self, image, &fixup);
            if address
                .and_then(|it| fixup.apply(self.program.machine, self.origins, bytes, 0, it))
                .is_none()
            {
                let name = self.program.symbols.definition(fixup.target)?.name();
                return Err(Error::Unsupported(format!(
                    "Gannet cannot apply a relocation to {name}"
                )));
            }
            image.put(fixup.place, bytes);
        }
        Ok(())
    }

    fn add_dwarf(&self, image: &mut Image) {
        let options = self.program.options;
        if !options.has_dwarf {
            return;
        }
        let shared = self.parts.map(|part| {
            let mut unit = part.dwarf.shared.to_vec();
            for &[at, node] in part.dwarf.unfinished.iter() {
                let offset = self.address(Node(node)).saturating_sub(self.origins.types);
                unit[at as usize..][..4].copy_from_slice(&offset.to_le_bytes());
            }
            Packed::new(&[&unit], options.compresses_dwarf)
        });
        let root =
            if options.root.is_empty() { String::new() } else { format!("{}/src/", options.root) };
        let script = format!("\x01{root}runtime/runtime-gdb.py\0");
        image.add_unloaded(".debug_abbrev", SHT_PROGBITS, vec![dwarf::abbreviations().into()]);
        image.add_unloaded(".debug_gdb_scripts", SHT_PROGBITS, vec![script.into()]);
        for (index, name) in dwarf::SECTIONS.into_iter().enumerate() {
            let [first, second] = self.parts.map(|part| &part.dwarf.sections[index]);
            let all: &[_] = if index == 0 {
                &[&shared[0], first, &shared[1], second]
            } else {
                &[first, second]
            };
            match all.iter().map(|it| u64::from(it.length)).sum() {
                0 => {}
                length if options.compresses_dwarf => {
                    image.add_compressed(name, length, dwarf::stream(all))
                }
                _ => {
                    _ = image.add_unloaded(
                        name,
                        SHT_PROGBITS,
                        all.iter().map(|it| it.bytes.bytes.clone()).collect(),
                    )
                }
            }
        }
    }
}
