//! What the runtime reads about the whole program: its tables, and the record that leads to them all.

use bytes::Bytes;
use gannet_target::link::{Area, MODULE_INFO, READ_HEAP_PROFILE, VERSION};
use gimli::leb128::write::Leb128;
use hmac::{Hmac, Mac};
use object::elf::SHT_PROGBITS;

use super::Whole;
use super::image::{Access, Image, words};
use super::listed::Sorted;
use crate::bindings::Filling;
use crate::part::{self, Section};
use crate::stored::Array;

/// An address, and a number of elements there.
type Slice = (u32, usize);

/// The late lists of addresses.
pub struct Lists {
    itabs: Slice,
    /// The initialization tasks of the runtime, and those of the program.
    tasks: [Slice; 2],
}

impl Lists {
    /// The build information comes first, since tools look for it at the start of what is writable.
    pub fn reserve(whole: &Whole<'_>, image: &mut Image) -> Self {
        let mut info = b"\xff Go buildinf:\x08\x02".to_vec();
        info.resize(32, 0);
        for text in [VERSION, MODULE_INFO].map(|name| whole.program.options.string(name)) {
            info.extend([Leb128::unsigned(text.len() as u64).bytes(), text].concat());
        }
        info.resize(info.len().next_multiple_of(16), 0);
        image.add_late(".go.buildinfo", SHT_PROGBITS, Access::Write, vec![info.into()]);

        let mut itabs = (0, 0);
        if !whole.program.options.target.release.steps_through_types() {
            let count = whole.parts.iter().map(|part| part.itabs.len() - 1).sum();
            itabs = (image.add_words(".itablink", count), count);
        }
        let [first, second] = whole.reach.tasks.each_ref().map(Vec::len);
        let start = image.add_words(".go.inittasks", first + second);
        Self { itabs, tasks: [(start, first), (start + 8 * first as u32, second)] }
    }
}

/// Where the late tables are.
#[derive(Default)]
pub struct Tables {
    pub header: u32,
    /// The names, units, files, steps, records and entries, in the order that the runtime has them.
    slices: [Slice; 6],
    pub data: u32,
    pub buckets: u32,
    pub end: u32,
    listed: u32,
    /// The programs that say where the pointers are.
    pointers: [u32; 2],
    /// The text of each filled variable that is a string.
    strings: Vec<u32>,
}

/// Chunks of one section, of which each knows its offset.
#[derive(Default)]
struct Run {
    chunks: Vec<Bytes>,
    size: u32,
}

impl Run {
    /// Adds a table that is in these chunks. Gives its offset and its bytes.
    fn add(&mut self, align: u32, chunks: impl IntoIterator<Item = Bytes>) -> Slice {
        let start = self.size.next_multiple_of(align);
        for chunk in [vec![0; (start - self.size) as usize].into()].into_iter().chain(chunks) {
            self.size += chunk.len() as u32;
            self.chunks.push(chunk);
        }
        (start, (self.size - start) as usize)
    }

    fn place(self, image: &mut Image, name: &'static str) -> u32 {
        image.add_late(name, SHT_PROGBITS, Access::Read, self.chunks).address
    }
}

impl Tables {
    pub fn add(whole: &Whole<'_>, image: &mut Image, sorted: &Sorted) -> Self {
        let mut tables = Self::of_functions(whole, image);
        if sorted.bytes.is_empty() {
            let offsets =
                Vec::from_iter(sorted.addresses.iter().map(|it| it - whole.origins.types));
            let chunks = vec![Array::from(offsets).bytes];
            tables.listed = image.add_late(".typelink", SHT_PROGBITS, Access::Read, chunks).address;
        }
        let mut run = Run::default();
        let pointers = [0, 1].map(|index| {
            let programs = whole.parts.map(|part| part.pointers[index].bytes.clone());
            run.add(1, programs.into_iter().chain([Bytes::from_static(&[0])])).0
        });
        let string = |it: &(_, Filling<'_>)| match it.1 {
            Filling::String(text) if whole.reach.is_live(it.0) => {
                run.add(1, [text.to_vec().into()]).0
            }
            _ => 0,
        };
        let strings = Vec::from_iter(whole.bindings.filled.iter().map(string));
        let start = run.place(image, ".go.rodata");
        Self {
            pointers: pointers.map(|it| start + it),
            strings: strings.iter().map(|it| start + it).collect(),
            ..tables
        }
    }

    fn of_functions(whole: &Whole<'_>, image: &mut Image) -> Self {
        const HEADER_SIZE: usize = 72;
        let both =
            |table: fn(&part::Tables) -> &Bytes| whole.parts.map(|it| table(&it.tables).clone());
        let mut entries = whole.parts.map(|part| &part.tables.entries[..]).concat();
        let (count, end) = (entries.len(), whole.span(Section::Text).len() as u32);
        // Records are found from the start of the entries, which end with one more offset in the code.
        entries.iter_mut().for_each(|entry| entry[1] += 8 * (count as u32 + 1));
        let buckets = buckets(&entries, end);
        entries.push([end, 0]);

        let mut run = Run { chunks: vec![Bytes::new()], size: HEADER_SIZE as u32 };
        let names = run.add(1, both(|it| &it.names.bytes));
        let units = run.add(4, both(|it| &it.units.bytes));
        let files = run.add(1, both(|it| &it.files.bytes));
        let steps = run.add(1, both(|it| &it.steps.bytes));
        let records = run
            .add(8, [Array::from(entries).bytes].into_iter().chain(both(|it| &it.records.bytes)));
        let data = run.add(8, both(|it| &it.data.bytes)).0;
        let buckets = run.add(4, [buckets.into()]).0;

        let quantum = u64::from(whole.program.machine.facts().quantum);
        let file_count = whole.parts.iter().map(|part| u64::from(part.tables.file_count)).sum();
        let start = [0xffff_fff1 | quantum << 48 | 8 << 56, count as u64, file_count, 0];
        let offsets = [names, units, files, steps, records].map(|it| u64::from(it.0));
        run.chunks[0] = words(&[&start[..], &offsets].concat());
        let (size, header) = (run.size, run.place(image, ".gopclntab"));
        let slices = [names, (units.0, units.1 / 4), files, steps, records, (records.0, count + 1)];
        let slices = slices.map(|it| (header + it.0, it.1));
        Self {
            header,
            slices,
            data: header + data,
            buckets: header + buckets,
            end: header + size,
            ..Self::default()
        }
    }
}

/// For every 4,096 bytes of code the index of the function at their start, and then for every 256 of
/// those how many functions further on it is.
fn buckets(entries: &[[u32; 2]], end: u32) -> Vec<u8> {
    let (mut out, mut index, mut first) = (Vec::with_capacity(end as usize / 200), 0, 0);
    for offset in (0..end.next_multiple_of(4096)).step_by(256) {
        while entries.get(index + 1).is_some_and(|next| next[0] <= offset) {
            index += 1;
        }
        if offset % 4096 == 0 {
            first = index;
            out.extend((first as u32).to_le_bytes());
        }
        out.push((index - first) as u8);
    }
    out
}

/// Writes words one after the other.
struct Cursor<'a>(&'a mut Image, u32);

impl Cursor<'_> {
    fn pointers(&mut self, targets: impl IntoIterator<Item = u32>) {
        for target in targets {
            self.0.put_pointer(self.1, target);
            self.1 += 8;
        }
    }

    fn number(&mut self, number: usize) {
        self.0.put_number(self.1, number as u64);
        self.1 += 8;
    }

    fn slice(&mut self, (address, length): Slice) {
        self.pointers([address]);
        self.number(length);
        self.number(length);
    }

    fn skip(&mut self, words: u32) {
        self.1 += 8 * words;
    }
}

/// Writes the lists, and the variables that the linker fills.
pub fn fill(whole: &Whole<'_>, image: &mut Image, lists: &Lists, tables: &Tables, sorted: &Sorted) {
    let itabs = whole.parts.iter().flat_map(|part| &part.itabs[..part.itabs.len() - 1]);
    Cursor(image, lists.itabs.0).pointers(itabs.copied().take(lists.itabs.1));
    Cursor(image, lists.tasks[0].0)
        .pointers(whole.reach.tasks.iter().flatten().map(|&it| whole.address(it)));
    for (&(node, filling), &text) in whole.bindings.filled.iter().zip(&tables.strings) {
        let mut cursor = Cursor(image, whole.address(node));
        match filling {
            _ if cursor.1 == 0 => {}
            Filling::String(bytes) => {
                cursor.pointers([text]);
                cursor.number(bytes.len());
            }
            Filling::RuntimeTasks => cursor.slice(lists.tasks[0]),
            Filling::NoHeapProfile => {
                let reader = whole.program.symbols.function(READ_HEAP_PROFILE);
                image.put(
                    whole.address(node),
                    &[u8::from(reader.is_some_and(|it| !whole.reach.is_live(it)))],
                );
            }
            Filling::Module => write_module(whole, cursor, lists, tables, sorted),
            Filling::LastModule => cursor.pointers([whole.span(Section::Module).start]),
            Filling::FipsInfo => {}
        }
    }
}

fn write_module(
    whole: &Whole<'_>,
    mut out: Cursor<'_>,
    lists: &Lists,
    tables: &Tables,
    sorted: &Sorted,
) {
    let steps = whole.program.options.target.release.steps_through_types();
    out.pointers([tables.header]);
    tables.slices.into_iter().for_each(|slice| out.slice(slice));
    let [first, text] = [whole.parts[0].tables.entries[0][0], whole.origins.text];
    out.pointers([tables.buckets, text + first, whole.span(Section::Text).end]);
    let areas =
        [Area::Text, Area::Scalars, Area::Data, Area::Zeroed, Area::ScalarZeroed, Area::Coverage];
    out.pointers(areas.into_iter().flat_map(|area| whole.bounds(area, tables)));
    let [types, types_end] = whole.bounds(Area::Types, tables);
    out.pointers([
        whole.span(Section::ScalarZeroed).end,
        tables.pointers[0],
        tables.pointers[1],
        types,
    ]);
    if steps {
        let [start, end] = [whole.parts[0].itabs.first(), whole.parts[1].itabs.last()]
            .map(|it| it.copied().unwrap_or(0));
        out.number(sorted.bytes.len());
        out.pointers([types_end]);
        out.number((start - types) as usize);
        out.number((end - start) as usize);
    } else {
        out.pointers([types_end]);
    }
    out.pointers([types, tables.data, tables.end]);
    // There is one section of code.
    out.skip(3);
    if !steps {
        out.slice((tables.listed, sorted.addresses.len()));
        out.slice(lists.itabs);
    }
    // These two gaps are for plugins and shared libraries.
    out.skip(8);
    out.slice(lists.tasks[1]);
    out.skip(5);
    // It has the main package.
    out.0.put(out.1, &[1]);
}

/// Writes the record by which the FIPS 140 module checks itself. All else must be written by now.
pub fn sign_fips_module(whole: &Whole<'_>, image: &mut Image) {
    let record = whole.span(Section::FipsInfo);
    if record.is_empty() {
        return;
    }
    let mut sum =
        Hmac::<sha2::Sha256>::new_from_slice(&[0; 32]).expect("a key may have any length");
    sum.update(b"go fips object v1\n");
    for range in &whole.parts[0].checked {
        sum.update(&(range.len() as u64).to_be_bytes());
        sum.update(&image.read(range.clone()));
    }
    image.put(
        record.start,
        &[&b"\xff Go fipsinfo \xff\0"[..], &sum.finalize().into_bytes()].concat(),
    );
    let bounds = whole.parts[0].checked.iter().flat_map(|range| [range.start, range.end]);
    Cursor(image, record.start + 48).pointers([record.start].into_iter().chain(bounds));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_leads_to_the_function_at_its_start() {
        let found = buckets(&[[0, 0], [256, 0], [272, 0], [5000, 0]], 5016);
        let first = [&[0, 0, 0, 0, 0, 1][..], &[2; 14]].concat();
        assert_eq!(found, [&first[..], &[2, 0, 0, 0, 0, 0, 0, 0], &[1; 12]].concat());
    }
}
