//! Writing data symbols, and naming immutable ones by their contents.

use gannet_base::{Data, Reloc, RelocKind, Section, Sym};
use gannet_target::library::{FIPS_MODULE, KnownType, fault_flag};
use gannet_target::{SymName, Variable};
use gannet_types::{Field, TypeKind};

use crate::{Catalog, Need};

/// Ways to fill in a [`Data`].
pub trait DataExt {
    /// An empty read-only definition that any package may repeat.
    fn shared_constant(sym: Sym) -> Self;
    /// Writes `bytes` at `offset`. Trailing zeros take no room.
    fn put(&mut self, offset: u64, bytes: &[u8]);
    /// Writes the address of `target` plus `addend` at `offset`.
    fn put_address(&mut self, offset: u64, target: Sym, addend: i64);
    /// Appends `bytes`.
    fn push(&mut self, bytes: &[u8]);
    /// Appends an eight-byte integer.
    fn push_word(&mut self, word: u64);
    /// Appends a reference of the size that `kind` has, or zeros if there is no target.
    fn push_ref(&mut self, kind: RelocKind, target: Option<Sym>);
    /// Appends a slice of `len` elements that start at `offset` of this same symbol.
    fn push_own_slice(&mut self, offset: u64, len: usize);
}

impl DataExt for Data {
    fn shared_constant(sym: Sym) -> Self {
        Self { shared: true, ..Self::new(sym, Section::ReadOnly) }
    }

    fn put(&mut self, offset: u64, bytes: &[u8]) {
        let (start, end) = (offset as usize, offset as usize + bytes.len());
        self.size = self.size.max(end as u64);
        if self.bytes.len() < end {
            if start >= self.bytes.len() && bytes.iter().all(|&byte| byte == 0) {
                return;
            }
            self.bytes.resize(end, 0);
        }
        self.bytes[start..end].copy_from_slice(bytes);
    }

    fn put_address(&mut self, offset: u64, target: Sym, addend: i64) {
        self.size = self.size.max(offset + 8);
        self.bytes.resize(self.bytes.len().max(offset as usize + 8), 0);
        self.relocs.push(Reloc { offset: offset as u32, kind: RelocKind::Addr, target, addend });
    }

    fn push(&mut self, bytes: &[u8]) {
        self.bytes.resize(self.size as usize, 0);
        self.bytes.extend_from_slice(bytes);
        self.size = self.bytes.len() as u64;
    }

    fn push_word(&mut self, word: u64) {
        self.push(&word.to_le_bytes());
    }

    fn push_ref(&mut self, kind: RelocKind, target: Option<Sym>) {
        let offset = self.size as u32;
        self.relocs.extend(target.map(|target| Reloc { offset, kind, target, addend: 0 }));
        self.push(match kind {
            RelocKind::Addr | RelocKind::WeakAddr => &[0; 8],
            RelocKind::Offset | RelocKind::WeakOffset | RelocKind::MethodOffset => &[0; 4],
            _ => &[],
        });
    }

    fn push_own_slice(&mut self, offset: u64, len: usize) {
        self.put_address(self.size, self.sym, offset as i64);
        self.push_word(len as u64);
        self.push_word(len as u64);
    }
}

/// Text for a symbol's name that stands for `bytes` alone: themselves if short and plain, else a hash.
pub(crate) fn label(bytes: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b" _-.,:/*[]()".contains(byte);
    if bytes.len() <= 32 && bytes.iter().all(is_plain) {
        format!("\"{}\"", String::from_utf8_lossy(bytes))
    } else {
        blake3::hash(bytes).to_hex()[..32].to_owned()
    }
}

impl Catalog<'_> {
    /// The symbol that holds the bytes of a string.
    pub fn string(&mut self, bytes: &[u8]) -> Sym {
        self.bytes(Sym::data(&format!("go:string.{}", label(bytes))), bytes, 1)
    }

    /// A read-only symbol with the contents of `data`, whose own name is dropped.
    pub fn constant(&mut self, mut data: Data) -> Sym {
        let mut hasher = blake3::Hasher::new();
        let header = [data.size, data.align.into(), data.bytes.len() as u64];
        hasher.update(header.map(u64::to_le_bytes).as_flattened()).update(&data.bytes);
        for reloc in &data.relocs {
            let name = reloc.target.name().as_str();
            let header = [reloc.offset.into(), reloc.addend as u64, name.len() as u64];
            hasher.update(header.map(u64::to_le_bytes).as_flattened()).update(name.as_bytes());
        }
        let is_checked = self.is_in_fips_module() && data.relocs.is_empty();
        let prefix = if is_checked { &format!("{FIPS_MODULE}..") } else { "go:" };
        data.sym = Sym::data(&format!("{prefix}const.{}", &hasher.finalize().to_hex()[..32]));
        (data.section, data.shared) = (Section::ReadOnly, true);
        self.need(data.sym, |_| Need::Data(Box::new(data)))
    }

    /// Whether the package belongs to the FIPS 140 module, whose data is covered by a checksum.
    pub fn is_in_fips_module(&self) -> bool {
        let rest = self.cx.package.path.as_str().strip_prefix(FIPS_MODULE);
        rest.is_some_and(|rest| {
            rest.is_empty() || rest.starts_with('/') && !rest.ends_with("_test")
        })
    }

    /// A symbol of at least `size` zero bytes that nothing writes.
    pub fn zeros(&mut self, size: u64) -> Sym {
        let size = size.next_power_of_two();
        let sym = Sym::data(&format!("go:zeros.{size}"));
        let data = Data { size, shared: true, ..Data::new(sym, Section::Scalars) };
        self.need(sym, |_| Need::Data(Box::new(data)))
    }

    /// In package `runtime`: the word that says where a goroutine keeps the setting of
    /// `debug.SetPanicOnFault`. Vector loops read it.
    pub fn fault_flag_offset(&mut self) -> Option<Data> {
        let (path, name) =
            Some(KnownType::Goroutine.name()).filter(|it| it.0 == self.cx.package.path)?;
        let goroutine = self.cx.find(path, name)?;
        let ty = self.cx.entity(goroutine).ty;
        let TypeKind::Struct(fields) = self.kind(ty) else { return None };
        let is_flag = |field: &Field| field.member.name == fault_flag();
        let index = self.fields(fields).iter().position(is_flag)?;
        let mut data = Data::shared_constant(Variable::FaultFlagOffset.sym());
        data.push_word(self.field(ty, index).1);
        Some(data)
    }

    /// The symbol that holds a pointer mask.
    pub(crate) fn mask(&mut self, mask: &[u8], pointer_bytes: u64) -> Sym {
        let mut padded = mask.to_vec();
        padded.resize(pointer_bytes.div_ceil(64).next_multiple_of(8) as usize, 0);
        self.bytes(Sym::pointer_mask(mask_label(mask)), &padded, 8)
    }

    pub(crate) fn bytes(&mut self, sym: Sym, bytes: &[u8], align: u32) -> Sym {
        self.need(sym, |_| {
            let mut data = Data { align, ..Data::shared_constant(sym) };
            data.push(bytes);
            Need::Data(Box::new(data))
        })
    }
}

/// Text for a symbol's name that stands for a pointer mask.
pub(crate) fn mask_label(mask: &[u8]) -> String {
    if mask.len() > 8 {
        return blake3::hash(mask).to_hex()[..32].to_owned();
    }
    format!("{:x}", mask.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
}
