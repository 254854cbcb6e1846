//! The records of a Go object file, and their layout in it.

/// The numbers of symbol kinds.
pub mod kind {
    pub const TEXT: u8 = 1;
    pub const READ_ONLY: u8 = 3;
    pub const SCALAR_DATA: u8 = 5;
    pub const DATA: u8 = 7;
    pub const ZEROED: u8 = 9;
    pub const SCALAR_ZEROED: u8 = 10;
    /// Added to one of the first four, gives its twin in the FIPS module.
    pub const CHECKED: u8 = 1;
    pub const DWARF_UNIT: u8 = 12;
    pub const DWARF_CONSTANTS: u8 = 13;
    pub const DWARF_FUNCTION: u8 = 14;
    pub const DWARF_ORIGIN: u8 = 15;
    pub const DWARF_VARIABLE: u8 = 17;
    pub const DWARF_RANGES: u8 = 18;
    pub const DWARF_LOCATIONS: u8 = 19;
    pub const DWARF_LINES: u8 = 20;
    pub const FUZZ_COUNTERS: u8 = 22;
    pub const COVERAGE_COUNTERS: u8 = 23;
    pub const UNWINDING: u8 = 25;
}

/// The bits of a symbol's two flag bytes, the first byte lowest.
pub mod flag {
    pub const DUPLICATE_OK: u16 = 1;
    pub const LOCAL: u16 = 2;
    pub const TYPE_LINK: u16 = 4;
    pub const NO_SPLIT: u16 = 16;
    pub const REFLECTS_METHODS: u16 = 32;
    pub const GO_TYPE: u16 = 64;
    pub const ITAB: u16 = 2 << 8;
    pub const PACKAGE_INIT: u16 = 8 << 8;
    pub const LINKNAME: u16 = 16 << 8;
    /// Never written: the symbol belongs among the instances.
    pub const INSTANCE: u16 = 128 << 8;
}

/// The roles of the symbols that are attached to another.
pub mod aux {
    pub const GO_TYPE: u8 = 0;
    pub const FUNC_INFO: u8 = 1;
    pub const FUNC_DATA: u8 = 2;
    pub const DWARF_INFO: u8 = 3;
    pub const DWARF_LOCATIONS: u8 = 4;
    pub const DWARF_RANGES: u8 = 5;
    pub const DWARF_LINES: u8 = 6;
    pub const PC_STACK_DEPTH: u8 = 7;
    pub const PC_FILE: u8 = 8;
    pub const PC_LINE: u8 = 9;
    pub const PC_INLINED: u8 = 10;
    pub const PC_DATA: u8 = 11;
    pub const UNWINDING: u8 = 14;
}

/// The numbers of relocation types.
pub mod reloc {
    pub const ADDRESS: u16 = 1;
    pub const ARM64_ADDRESS: u16 = 3;
    pub const OFFSET: u16 = 5;
    pub const CALL: u16 = 7;
    pub const ARM64_CALL: u16 = 9;
    pub const INDIRECT_CALL: u16 = 10;
    pub const PC_RELATIVE: u16 = 14;
    pub const THREAD_LOCAL: u16 = 15;
    pub const THREAD_LOCAL_SLOT: u16 = 16;
    pub const USE_TYPE: u16 = 22;
    pub const USE_INTERFACE: u16 = 23;
    pub const USE_INTERFACE_METHOD: u16 = 24;
    pub const USE_NAMED_METHOD: u16 = 25;
    pub const METHOD_OFFSET: u16 = 26;
    pub const KEEP: u16 = 27;
    pub const DWARF_OFFSET: u16 = 31;
    /// For one byte. Those for 2, 4 and 8 follow.
    pub const ARM64_ACCESS: u16 = 37;
    pub const WEAK: u16 = 0x8000;
}

/// The ABI number of a symbol that only its own object can name.
pub const FILE_LOCAL: u16 = 0xffff;

const HEADER_SIZE: u32 = 96;
pub(crate) const RELOC_SIZE: usize = 23;
pub(crate) const AUX_SIZE: usize = 9;

/// A symbol, as its numbering space and its index there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ref(pub u32, pub u32);

impl Ref {
    pub const NIL: Self = Self(0, 0);
    /// The space of symbols that are found by name: definitions, then references.
    pub const NAMED: u32 = 0x7fff_ffff;
    /// The space of symbols that are merged by a 64-bit hash.
    pub const INSTANCE: u32 = 0x7fff_fffe;
    /// The space of symbols that are merged by hash.
    pub const HASHED: u32 = 0x7fff_fffd;
    /// The space of symbols that no other object defines.
    pub const OWN: u32 = 0x7fff_fffb;

    pub fn bytes(self) -> [u8; 8] {
        (u64::from(self.1) << 32 | u64::from(self.0)).to_le_bytes()
    }
}

/// A string's length and offset.
#[derive(Clone, Copy, Default)]
pub struct Text([u8; 8]);

/// What the object says about a symbol, apart from its contents.
#[derive(Clone, Copy, Default)]
pub struct Header {
    pub name: Text,
    pub abi: u16,
    pub kind: u8,
    pub flags: u16,
    pub size: u32,
    pub align: u32,
}

impl Header {
    fn write(self, out: &mut Vec<u8>) {
        let mut record = [0; 21];
        record[..8].copy_from_slice(&self.name.0);
        record[8..10].copy_from_slice(&self.abi.to_le_bytes());
        record[10] = self.kind;
        record[11..13].copy_from_slice(&(self.flags & !flag::INSTANCE).to_le_bytes());
        record[13..17].copy_from_slice(&self.size.to_le_bytes());
        record[17..].copy_from_slice(&self.align.to_le_bytes());
        out.extend_from_slice(&record);
    }
}

/// The definitions of one numbering space. What is added belongs to the latest definition.
#[derive(Default)]
pub struct Definitions {
    headers: Vec<u8>,
    /// The first relocation, attachment and byte of each definition.
    starts: Vec<[u32; 3]>,
    relocs: Vec<u8>,
    attachments: Vec<u8>,
    data: Vec<u8>,
}

impl Definitions {
    /// Starts a definition and returns its index.
    pub fn define(&mut self, header: Header, bytes: &[u8]) -> u32 {
        header.write(&mut self.headers);
        self.starts.push(self.ends());
        self.data.extend_from_slice(bytes);
        self.starts.len() as u32 - 1
    }

    /// Makes room for so many more definitions, relocations and bytes.
    pub fn reserve(&mut self, count: usize, relocs: usize, bytes: usize) {
        self.headers.reserve(21 * count);
        self.starts.reserve(count);
        self.relocs.reserve(RELOC_SIZE * relocs);
        self.attachments.reserve(3 * AUX_SIZE * count);
        self.data.reserve(bytes);
    }

    /// The number of definitions.
    pub fn count(&self) -> u32 {
        self.starts.len() as u32
    }

    /// Adds `count` zeros to the contents.
    pub fn pad(&mut self, count: usize) {
        self.data.resize(self.data.len() + count, 0);
    }

    /// Adds a relocation with this type and size.
    pub fn relocate(&mut self, offset: u32, (kind, size): (u16, u8), target: Ref, addend: i64) {
        let mut record = [0; RELOC_SIZE];
        record[..4].copy_from_slice(&offset.to_le_bytes());
        record[4] = size;
        record[5..7].copy_from_slice(&kind.to_le_bytes());
        record[7..15].copy_from_slice(&addend.to_le_bytes());
        record[15..].copy_from_slice(&target.bytes());
        self.relocs.extend_from_slice(&record);
    }

    /// Attaches `target` in this role.
    pub fn attach(&mut self, role: u8, target: Ref) {
        self.attachments.push(role);
        self.attachments.extend_from_slice(&target.bytes());
    }

    fn ends(&self) -> [u32; 3] {
        [self.relocs.len() / RELOC_SIZE, self.attachments.len() / AUX_SIZE, self.data.len()]
            .map(|count| count as u32)
    }
}

/// An object file under construction.
#[derive(Default)]
pub struct File {
    strings: Vec<u8>,
    imports: Vec<u8>,
    files: Vec<u8>,
    references: Vec<u8>,
    pub own: Definitions,
    pub instances: Definitions,
    /// The hash of each of `instances`.
    instance_hashes: Vec<[u8; 8]>,
    pub hashed: Definitions,
    pub named: Definitions,
    /// The hash of each of `hashed`.
    pub hashes: Vec<[u8; 16]>,
}

impl File {
    /// Stores a string.
    pub fn text(&mut self, text: &str) -> Text {
        let offset = u64::from(HEADER_SIZE) + self.strings.len() as u64;
        self.strings.extend_from_slice(text.as_bytes());
        Text((offset << 32 | text.len() as u64).to_le_bytes())
    }

    /// Makes the linker load a package, whose fingerprint is zero.
    pub fn add_import(&mut self, path: &str) {
        let path = self.text(path);
        self.imports.extend_from_slice(&path.0);
        self.imports.extend_from_slice(&[0; 8]);
    }

    /// Adds the next source file.
    pub fn add_file(&mut self, path: &str) {
        let path = self.text(path);
        self.files.extend_from_slice(&path.0);
    }

    /// Numbers the next of the instances, which is then owed a definition.
    pub fn add_instance(&mut self, hash: u64) -> Ref {
        self.instance_hashes.push(hash.to_le_bytes());
        Ref(Ref::INSTANCE, self.instance_hashes.len() as u32 - 1)
    }

    /// Adds the next symbol that is defined elsewhere.
    pub fn add_reference(&mut self, name: &str, abi: u16, flags: u16) {
        let name = self.text(name);
        Header { name, abi, flags, ..Header::default() }.write(&mut self.references);
    }

    /// The bytes of the file, in pieces.
    pub fn finish(self, flags: u32) -> Vec<Vec<u8>> {
        let mut spaces = [self.own, self.instances, self.hashed, self.named];
        let [relocs, attachments, data] = [0, 1, 2].map(|column| index(spaces.each_ref(), column));
        let mut take = |part: fn(&mut Definitions) -> &mut Vec<u8>| {
            spaces.each_mut().map(|space| std::mem::take(part(space)))
        };
        let [own, instances, hashed, named] = take(|space| &mut space.headers);
        let blocks: [Vec<Vec<u8>>; 18] = [
            vec![self.imports],
            vec![vec![0; 8]],
            vec![self.files],
            vec![own],
            vec![instances],
            vec![hashed],
            vec![named],
            vec![self.references],
            vec![],
            vec![self.instance_hashes.into_flattened()],
            vec![self.hashes.into_flattened()],
            vec![relocs],
            vec![attachments],
            vec![data],
            take(|space| &mut space.relocs).into(),
            take(|space| &mut space.attachments).into(),
            take(|space| &mut space.data).into(),
            vec![],
        ];
        let mut header = [b"\0go120ld", &[0; 8][..], &flags.to_le_bytes()].concat();
        let mut end = HEADER_SIZE as usize + self.strings.len();
        header.extend_from_slice(&(end as u32).to_le_bytes());
        for block in &blocks {
            end += block.iter().map(Vec::len).sum::<usize>();
            header.extend_from_slice(&(end as u32).to_le_bytes());
        }
        // The linker takes the address of each block's first byte, even if the block is empty.
        [header, self.strings]
            .into_iter()
            .chain(blocks.into_iter().flatten())
            .chain([vec![0]])
            .collect()
    }
}

/// Where each definition's relocations, attachments or bytes start, and then their total.
fn index(spaces: [&Definitions; 4], column: usize) -> Vec<u8> {
    let mut out =
        Vec::with_capacity(4 * (1 + spaces.iter().map(|it| it.starts.len()).sum::<usize>()));
    let mut base = 0;
    for space in spaces {
        out.extend(space.starts.iter().flat_map(|start| (base + start[column]).to_le_bytes()));
        base += space.ends()[column];
    }
    out.extend_from_slice(&base.to_le_bytes());
    out
}
