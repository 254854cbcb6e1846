//! Turns a package's functions and data into the records of an object file.
//!
//! Tables that many functions have in common are merged by hash, here and again by the linker.

mod debug;
mod numbering;

use gannet_base::{Abi, Audience, Data, Name, RelocKind, Section, Sym};
use gannet_target::{Architecture, SymName};
use rustc_hash::FxHashMap;

use crate::format::{Definitions, FILE_LOCAL, File, Header, Ref, aux, flag, kind, reloc};
use crate::{Function, Object, PcTable, StackMaps, StackObject, Target};

pub fn encode(object: &Object) -> Vec<Vec<u8>> {
    let mut writer = Writer { describes: object.debug.is_some(), ..Writer::default() };
    (writer.linknamed, writer.is_std) = (object.linknamed.iter().copied().collect(), object.is_std);
    writer.target = object.target;
    for import in &object.imports {
        writer.file.add_import(import.as_str());
    }
    writer.reserve(object);
    writer.number_definitions(object);
    for function in &object.functions {
        writer.define_function(function);
    }
    for data in &object.data {
        writer.define_data(data);
    }
    for function in &object.functions {
        writer.define_private_symbols(function);
    }
    object.debug.iter().for_each(|debug| writer.define_package_debug(object, debug));
    writer.define_stand_ins();
    writer.file.finish(u32::from(object.target.is_movable) | u32::from(object.is_std) << 4)
}

/// What a hashed symbol is for. Equal bytes with different purposes go to different sections.
#[derive(Clone, Copy)]
enum Purpose {
    PcTable,
    FuncData,
    Constant,
    PointerMask,
    /// The entry by which inlined calls name a function.
    Origin,
    /// What tells Windows how to unwind a frame.
    Unwinding,
}

/// The symbols that only one function has, in the order of their numbers. Its jump tables follow.
#[derive(Clone, Copy)]
enum Private {
    Info,
    DwarfEntry,
    DwarfRanges,
    DwarfLocations,
    DwarfLines,
    Lines,
    Inlined,
    StackObjects,
    Started,
}

impl Private {
    const ALL: [Self; 9] = [
        Self::Info,
        Self::DwarfEntry,
        Self::DwarfRanges,
        Self::DwarfLocations,
        Self::DwarfLines,
        Self::Lines,
        Self::Inlined,
        Self::StackObjects,
        Self::Started,
    ];

    fn of(function: &Function, describes: bool) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(move |private| match private {
            Self::DwarfRanges | Self::DwarfLocations | Self::DwarfLines if !describes => false,
            Self::DwarfRanges => debug::has_ranges(function),
            Self::DwarfLocations => function.debug.locations.has_lists(),
            Self::Inlined => !function.inlined.is_empty(),
            Self::Started => function.started().is_some(),
            Self::StackObjects => !function.stack_objects.is_empty(),
            _ => true,
        })
    }
}

#[derive(Default)]
struct Writer {
    file: File,
    symbols: FxHashMap<Sym, Ref>,
    /// The hashed symbols, by their hashes.
    hashed: FxHashMap<u128, Ref>,
    /// The hash of each variant, and its number once it has one.
    variants: FxHashMap<Sym, (u64, Option<Ref>)>,
    /// The instances that are referred to and not defined.
    absent: Vec<Sym>,
    /// The functions that `go:linkname` directives name.
    linknamed: FxHashMap<Name, Audience>,
    is_std: bool,
    target: gannet_target::Target,
    files: FxHashMap<Name, u32>,
    /// The next free index among own symbols, and among named ones.
    next_own: u32,
    next_named: u32,
    bytes: Vec<u8>,
    /// It writes debug information.
    describes: bool,
    debug: debug::Memory,
}

impl Writer {
    /// Makes room for about as much as is usual, since growing a large table means copying it.
    fn reserve(&mut self, Object { functions, data, .. }: &Object) {
        let relocs =
            |it: &Function| it.relocs.len() + 3 * (it.inlined.len() + it.debug.variables.len() + 1);
        let relocs =
            functions.iter().map(|it| relocs(it)).chain(data.iter().map(|it| it.relocs.len()));
        let code = functions.iter().map(|it| it.code.len() * 5 / 2);
        let bytes = code.chain(data.iter().map(|it| it.bytes.len()));
        self.file.own.reserve(8 * functions.len() + data.len() / 2, relocs.sum(), bytes.sum());
        self.hashed.reserve(5 * functions.len());
    }

    fn file_index(&mut self, path: Name) -> u32 {
        let next = self.files.len() as u32;
        *self.files.entry(path).or_insert_with(|| {
            self.file.add_file(path.as_str());
            next
        })
    }

    /// The linker lets a flagged reference reach into the standard library only for a flagged definition.
    /// A wrapper has the flag of the function that it stands for.
    fn function_flags(&self, function: &Function) -> u16 {
        let (flags, numbers) = (function.flags, self.target.release.object_numbers());
        let audience = self.linknamed.get(&function.sym.name());
        let is_standard = audience == Some(&Audience::Standard);
        flags_of([
            (flags.shared, flag::DUPLICATE_OK),
            (flags.no_split, flag::NO_SPLIT),
            (flags.reflects_methods, flag::REFLECTS_METHODS),
            (flags.package_init, flag::PACKAGE_INIT),
            (!is_standard && (flags.linknamed || audience.is_some()), flag::LINKNAME),
            (is_standard, u16::from(numbers.standard_linkname) << 8),
            (flags.abi_wrapper, u16::from(numbers.abi_wrapper) << 8),
            // Several instances may show one name, which the system's linker allows of local symbols.
            (function.sym.is_instance(), flag::INSTANCE | flag::LOCAL),
        ])
    }

    /// Whether the linker must look for other definitions of a symbol with these flags.
    fn may_have_twins(&self, flags: u16) -> bool {
        let standard = u16::from(self.target.release.object_numbers().standard_linkname) << 8;
        flags & (flag::DUPLICATE_OK | flag::LINKNAME | standard) != 0
    }

    fn definitions(&mut self, flags: u16) -> &mut Definitions {
        if flags & flag::INSTANCE != 0 {
            return &mut self.file.instances;
        }
        if self.may_have_twins(flags) { &mut self.file.named } else { &mut self.file.own }
    }

    fn hashed(&mut self, purpose: Purpose, bytes: &[u8]) -> Ref {
        let hash = content_hash(purpose, bytes);
        let known = self.hashed.get(&hash).copied();
        known.unwrap_or_else(|| self.define_hashed(purpose, bytes, hash))
    }

    fn define_hashed(&mut self, purpose: Purpose, bytes: &[u8], hash: u128) -> Ref {
        let label = || format!("{hash:032x}");
        let (name, align) = match purpose {
            Purpose::PcTable | Purpose::Origin => (String::new(), 1),
            Purpose::FuncData => (String::new(), 4),
            // The linker merges these by name.
            Purpose::Unwinding => (format!("go:sehuw.{}", label()), 4),
            Purpose::Constant => (format!("$constant.{}", label()), 8),
            Purpose::PointerMask => (Sym::pointer_mask(label()).to_string(), 8),
        };
        let kind = match purpose {
            Purpose::Origin => kind::DWARF_ORIGIN,
            Purpose::Unwinding => kind::UNWINDING,
            _ => kind::READ_ONLY,
        };
        let header = Header {
            name: self.file.text(&name),
            flags: flag::DUPLICATE_OK | flag::LOCAL,
            align,
            ..unnamed(kind, bytes.len())
        };
        let defined = Ref(Ref::HASHED, self.file.hashed.define(header, bytes));
        self.file.hashes.push(hash.to_le_bytes());
        self.hashed.insert(hash, defined);
        defined
    }

    fn define_data(&mut self, data: &Data) {
        let (flags, platform) = (data_flags(data), self.target);
        let patched =
            data.relocs.iter().map(|it| it.offset + u32::from(relocation(it.kind, platform).1));
        let patched = patched.max().unwrap_or(0) as usize;
        let is_zeroed = data.section != Section::ReadOnly
            && patched == 0
            && data.bytes.iter().all(|&byte| byte == 0);
        let header = Header {
            name: self.file.text(data.sym.name().as_str()),
            abi: abi_number(data.sym),
            kind: match (data.section, is_zeroed) {
                (Section::ReadOnly, _) => kind::READ_ONLY,
                (Section::Scalars, false) => kind::SCALAR_DATA,
                (Section::Scalars, true) => kind::SCALAR_ZEROED,
                (Section::Pointers, false) => kind::DATA,
                (Section::Pointers, true) => kind::ZEROED,
                (Section::CoverageCounters, _) => kind::COVERAGE_COUNTERS,
                (Section::FuzzCounters, _) => kind::FUZZ_COUNTERS,
            } + if !is_zeroed && is_checksummed(data) { kind::CHECKED } else { 0 },
            flags,
            size: data.size as u32,
            align: data.align,
        };
        let bytes = if is_zeroed { &[] } else { &data.bytes[..] };
        // The linker reads descriptors, and patches only bytes that are present.
        let present = if data.is_type || data.is_itab { data.size as usize } else { patched };
        self.definitions(flags).define(header, bytes);
        self.definitions(flags).pad(present.saturating_sub(bytes.len()));

        let mut relocs = std::borrow::Cow::from(&data.relocs);
        if !relocs.is_sorted_by_key(|it| it.offset) {
            relocs.to_mut().sort_by_key(|it| it.offset);
        }
        for it in relocs.iter() {
            let target = self.symbol(it.target);
            self.definitions(flags).relocate(
                it.offset,
                relocation(it.kind, platform),
                target,
                it.addend,
            );
        }
        if let Some(go_type) = data.go_type {
            let go_type = self.symbol(go_type);
            self.definitions(flags).attach(aux::GO_TYPE, go_type);
        }
        if self.describes && debug::declared_type(data).is_some() {
            let entry = Ref(Ref::OWN, self.next_own);
            self.next_own += 1;
            self.definitions(flags).attach(aux::DWARF_INFO, entry);
        }
    }

    fn define_function(&mut self, function: &Function) {
        let (platform, is_arm64) = (self.target, is_arm64(self.target));
        let flags = self.function_flags(function);
        let header = Header {
            name: self.file.text(function.profile_name.unwrap_or(function.sym.name()).as_str()),
            abi: abi_number(function.sym),
            kind: kind::TEXT + if function.sym.is_in_fips_module() { kind::CHECKED } else { 0 },
            flags,
            size: match function.code.len() as u32 {
                size @ (0 | 1) if flags & flag::INSTANCE != 0 => size + 1,
                size => size,
            },
            align: function.align,
        };
        self.definitions(flags).define(header, &function.code);

        let mut privates = [Ref::NIL; Private::ALL.len()];
        for private in Private::of(function, self.describes) {
            privates[private as usize] = Ref(Ref::OWN, self.next_own);
            self.next_own += 1;
        }
        let first_table = self.next_own;
        self.next_own += function.jump_tables.len() as u32;

        for it in &function.relocs {
            let relative = relocation(RelocKind::PcRelative, platform);
            let (how, target) = match it.target {
                Target::Symbol(RelocKind::Call, sym)
                    if function.flags.package_init && sym.is_map_initializer() =>
                {
                    let (call, size) = relocation(RelocKind::Call, platform);
                    ((call | reloc::WEAK, size), self.symbol(sym))
                }
                Target::Symbol(kind, sym) => (relocation(kind, platform), self.symbol(sym)),
                Target::Constant(bits) => {
                    let how = if is_arm64 {
                        relocation(RelocKind::Access(8), platform)
                    } else {
                        relative
                    };
                    (how, self.hashed(Purpose::Constant, &bits.to_le_bytes()))
                }
                Target::JumpTable(index) => (relative, Ref(Ref::OWN, first_table + index)),
                Target::ThreadLocal if platform.loads_thread_offset() => {
                    ((reloc::THREAD_LOCAL_SLOT, 4), Ref::NIL)
                }
                Target::ThreadLocal => ((reloc::THREAD_LOCAL, 4), Ref::NIL),
                Target::IndirectCall => ((reloc::INDIRECT_CALL, 0), Ref::NIL),
            };
            self.definitions(flags).relocate(it.offset, how, target, it.addend);
        }
        self.attach_tables(function, flags, privates);
    }

    fn attach_tables(
        &mut self,
        function: &Function,
        flags: u16,
        privates: [Ref; Private::ALL.len()],
    ) {
        let tables = &function.tables;
        let files = function.files.iter().map(|&(at, path)| (at, self.file_index(path) as i32));
        let files = PcTable::new(files, function.code.len() as u32);
        let attachments = [
            (aux::FUNC_INFO, privates[Private::Info as usize]),
            (aux::FUNC_DATA, self.stack_maps(&function.argument_maps)),
            (aux::FUNC_DATA, self.stack_maps(&function.local_maps)),
            (aux::FUNC_DATA, privates[Private::StackObjects as usize]),
            (aux::FUNC_DATA, Ref::NIL),
            (aux::FUNC_DATA, function.defer_table.map_or(Ref::NIL, |depth| self.defer_info(depth))),
            (aux::FUNC_DATA, self.hashed(Purpose::FuncData, &function.argument_info)),
            (aux::FUNC_DATA, self.stored_arguments(function)),
            (aux::FUNC_DATA, privates[Private::Started as usize]),
            (aux::DWARF_INFO, privates[Private::DwarfEntry as usize]),
            (aux::PC_STACK_DEPTH, self.pc_table(&tables.stack_depth)),
            (aux::PC_FILE, self.pc_table(&files)),
            (aux::PC_LINE, privates[Private::Lines as usize]),
        ];
        for (role, target) in attachments {
            self.definitions(flags).attach(role, target);
        }
        for (role, private) in [
            (aux::DWARF_LINES, Private::DwarfLines),
            (aux::DWARF_LOCATIONS, Private::DwarfLocations),
            (aux::DWARF_RANGES, Private::DwarfRanges),
            (aux::PC_INLINED, Private::Inlined),
        ] {
            if privates[private as usize] != Ref::NIL {
                self.definitions(flags).attach(role, privates[private as usize]);
            }
        }
        // The linker fills in the third of these.
        let numbered = [
            &tables.preemption,
            &tables.stack_map,
            &PcTable::default(),
            &tables.stored_arguments,
            &tables.bounds,
        ];
        let count =
            numbered.iter().rposition(|table| !table.bytes().is_empty()).map_or(0, |last| last + 1);
        for table in &numbered[..count] {
            let table = self.pc_table(table);
            self.definitions(flags).attach(aux::PC_DATA, table);
        }
        if let Some(offsets) = function.frame_setup {
            let record = self.hashed(Purpose::Unwinding, &unwinding_record(offsets));
            self.definitions(flags).attach(aux::UNWINDING, record);
        }
    }

    fn pc_table(&mut self, table: &PcTable) -> Ref {
        self.hashed(Purpose::PcTable, &table.in_units(self.target.architecture.pc_unit()))
    }

    fn define_pc_table(&mut self, table: &PcTable) {
        self.define_unnamed(kind::READ_ONLY, &table.in_units(self.target.architecture.pc_unit()));
    }

    fn stored_arguments(&mut self, function: &Function) -> Ref {
        match &function.stored_arguments[..] {
            [] => Ref::NIL,
            masks => self.hashed(Purpose::FuncData, masks),
        }
    }

    /// Where the runtime finds the bits of the pending deferred calls, and their func values.
    fn defer_info(&mut self, depth: u32) -> Ref {
        let mut bytes = Vec::new();
        [depth, depth - 8]
            .into_iter()
            .for_each(|offset| crate::pc_table::push_varint(&mut bytes, offset));
        self.hashed(Purpose::FuncData, &bytes)
    }

    fn stack_maps(&mut self, maps: &StackMaps) -> Ref {
        let mut bytes = std::mem::take(&mut self.bytes);
        bytes.clear();
        push_words(&mut bytes, &[maps.count, maps.words]);
        bytes.extend_from_slice(&maps.bits);
        let defined = self.hashed(Purpose::FuncData, &bytes);
        self.bytes = bytes;
        defined
    }

    fn define_private_symbols(&mut self, function: &Function) {
        for private in Private::of(function, self.describes) {
            match private {
                Private::Info => self.define_info(function),
                // The linker insists on one.
                Private::DwarfEntry if !self.describes => {
                    self.define_unnamed(kind::DWARF_FUNCTION, &[])
                }
                Private::DwarfEntry => self.define_dwarf_entries(function),
                Private::DwarfRanges | Private::DwarfLocations => {}
                Private::DwarfLines => self.define_dwarf_lines(function),
                Private::Lines => self.define_pc_table(&function.tables.line),
                Private::Inlined => self.define_pc_table(&function.tables.inlined),
                Private::Started => self.define_started(function),
                Private::StackObjects => self.define_stack_objects(&function.stack_objects),
            }
        }
        for (index, table) in function.jump_tables.iter().enumerate() {
            let header = Header {
                name: self.file.text(&format!("{}.jump{index}", function.sym)),
                abi: FILE_LOCAL,
                flags: flag::LOCAL,
                align: 8,
                ..unnamed(kind::READ_ONLY, 8 * table.len())
            };
            let code = self.symbol(function.sym);
            self.file.own.define(header, &[]);
            self.file.own.pad(8 * table.len());
            for (entry, &offset) in (0..).zip(table) {
                self.file.own.relocate(8 * entry, (reloc::ADDRESS, 8), code, offset.into());
            }
        }
    }

    fn define_unnamed(&mut self, kind: u8, bytes: &[u8]) {
        self.file.own.define(unnamed(kind, bytes.len()), bytes);
    }

    fn define_info(&mut self, function: &Function) {
        let mut files: Vec<u32> = function.files.iter().map(|it| self.file_index(it.1)).collect();
        files.sort_unstable();
        files.dedup();
        let mut bytes = std::mem::take(&mut self.bytes);
        bytes.clear();
        push_words(&mut bytes, &[function.args_size, function.frame_size]);
        push_words(&mut bytes, &[function.func_id.into(), function.start_line, files.len() as u32]);
        push_words(&mut bytes, &files);
        push_words(&mut bytes, &[function.inlined.len() as u32]);
        for call in &function.inlined {
            let (parent, file) = (call.parent.unwrap_or(u32::MAX), self.file_index(call.file));
            let Ref(space, index) = self.by_name(call.callee);
            push_words(&mut bytes, &[parent, file, call.line, space, index, call.site]);
        }
        self.define_unnamed(kind::DATA, &bytes);
        self.bytes = bytes;
    }

    /// The offset of the function after which execution traces name a wrapper's goroutine.
    fn define_started(&mut self, wrapper: &Function) {
        let started = self.symbol(wrapper.started().expect("the function is such a wrapper"));
        self.file.own.define(Header { align: 4, ..unnamed(kind::READ_ONLY, 4) }, &[0; 4]);
        self.file.own.relocate(0, (reloc::OFFSET, 4), started, 0);
    }

    fn define_stack_objects(&mut self, objects: &[StackObject]) {
        let mut bytes = (objects.len() as u64).to_le_bytes().to_vec();
        for object in objects {
            let last = object.pointers.last().map_or(0, |byte| byte.leading_zeros());
            let words = 8 * object.pointers.len() as u32 - last;
            push_words(&mut bytes, &[object.offset as u32, object.size, 8 * words, 0]);
        }
        self.file.own.define(Header { align: 8, ..unnamed(kind::READ_ONLY, bytes.len()) }, &bytes);
        for (index, object) in (0..).zip(objects) {
            let mut mask = object.pointers.to_vec();
            mask.resize(mask.len().next_multiple_of(8), 0);
            let mask = self.hashed(Purpose::PointerMask, &mask);
            self.file.own.relocate(20 + 16 * index, (reloc::OFFSET, 4), mask, 0);
        }
    }
}

/// What tells hashed symbols apart. Most are so short that their own bytes serve.
fn content_hash(purpose: Purpose, bytes: &[u8]) -> u128 {
    if bytes.len() < size_of::<u128>() {
        let contents = bytes.iter().fold(0, |word, &byte| word << 8 | u128::from(byte));
        return contents << 8 | (purpose as u128) << 4 | bytes.len() as u128;
    }
    let hash = blake3::keyed_hash(&[purpose as u8; 32], bytes);
    u128::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
}

/// The `UNWIND_INFO` of Windows for `push rbp` and `mov rbp, rsp`, which end at these offsets.
fn unwinding_record([saved, set]: [u8; 2]) -> [u8; 12] {
    const VERSION: u8 = 1;
    const RBP: u8 = 5;
    const PUSHES: u8 = 0;
    const SETS_FRAME: u8 = 3;
    // The two steps are listed last first, and no handler follows.
    [VERSION, set, 2, RBP, set, SETS_FRAME, saved, RBP << 4 | PUSHES, 0, 0, 0, 0]
}

fn push_words(bytes: &mut Vec<u8>, words: &[u32]) {
    bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
}

fn unnamed(kind: u8, size: usize) -> Header {
    Header { kind, size: size as u32, ..Header::default() }
}

fn abi_number(sym: Sym) -> u16 {
    u16::from(sym.abi() == Abi::Internal)
}

fn flags_of<const N: usize>(choices: [(bool, u16); N]) -> u16 {
    choices.into_iter().filter(|&(is_set, _)| is_set).map(|(_, flag)| flag).sum()
}

/// Whether `data` is a variable or a table of the FIPS 140 module, whose sections a program checks. The
/// checksum is of the file, so they may hold no address: loading a movable executable would change it.
fn is_checksummed(data: &Data) -> bool {
    data.sym.is_in_fips_module()
        && (data.is_declared || data.sym.is_anonymous_object())
        && data.relocs.iter().all(|reloc| reloc.kind == RelocKind::UseInterface)
}

fn data_flags(data: &Data) -> u16 {
    flags_of([
        (data.shared, flag::DUPLICATE_OK),
        (data.is_type, flag::GO_TYPE),
        (data.is_type_link, flag::TYPE_LINK),
        (data.is_itab, flag::ITAB),
        (data.is_linknamed, flag::LINKNAME),
    ])
}

fn is_arm64(target: gannet_target::Target) -> bool {
    matches!(target.architecture, Architecture::Arm64 { .. })
}

/// The type and size of a relocation.
fn relocation(kind: RelocKind, target: gannet_target::Target) -> (u16, u8) {
    match kind {
        RelocKind::Call if is_arm64(target) => (reloc::ARM64_CALL, 4),
        RelocKind::PcRelative if is_arm64(target) => (reloc::ARM64_ADDRESS, 8),
        RelocKind::Access(size) => (reloc::ARM64_ACCESS + size.ilog2() as u16, 8),
        RelocKind::Addr => (reloc::ADDRESS, 8),
        RelocKind::WeakAddr => (reloc::ADDRESS | reloc::WEAK, 8),
        RelocKind::Offset => (reloc::OFFSET, 4),
        RelocKind::WeakOffset => (reloc::OFFSET | reloc::WEAK, 4),
        RelocKind::MethodOffset => (reloc::METHOD_OFFSET, 4),
        RelocKind::Call => (reloc::CALL, 4),
        RelocKind::PcRelative => (reloc::PC_RELATIVE, 4),
        RelocKind::UseInterface => (reloc::USE_INTERFACE, 0),
        RelocKind::UseInterfaceMethod => (reloc::USE_INTERFACE_METHOD, 0),
        RelocKind::UseNamedMethod => (reloc::USE_NAMED_METHOD, 0),
        RelocKind::Keep => (reloc::KEEP, 0),
        RelocKind::InitOrder => (target.release.object_numbers().init_order, 0),
    }
}
