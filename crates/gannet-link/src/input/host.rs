//! Turns an object of the C compiler into one in Go's format.
//!
//! Each section becomes a file-local symbol, and so lives or dies whole. Each global symbol becomes an
//! [alias](ALIAS) for a place in its section. Relocations keep their ELF numbers, marked with [`HOST`].

use gannet_object::format::{FILE_LOCAL, File, Header, Ref, flag, kind, reloc};
use object::read::elf::{FileHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{LittleEndian as Little, elf};

use super::ALIAS;
use crate::machine::{HOST, Machine, Role};
use crate::{Package, text};

type Elf = elf::FileHeader64<Little>;
type Outcome<T> = Result<T, String>;

fn malformed(error: object::Error) -> String {
    format!("is not a well-formed ELF object: {error}")
}

struct Converter<'a> {
    bytes: &'a [u8],
    package: &'a Package<'a>,
    machine: &'a dyn Machine,
    sections: SectionTable<'a, Elf>,
    symbols: SymbolTable<'a, Elf>,
    /// The definition that each section becomes, if it is loaded.
    definitions: Vec<Option<Ref>>,
    file: File,
}

/// Gives the new object, or else what is wrong with the old one.
pub fn convert(bytes: &[u8], package: &Package<'_>, machine: &dyn Machine) -> Outcome<Vec<u8>> {
    // A member of an archive is aligned only to two bytes.
    let mut aligned = vec![0u64; bytes.len().div_ceil(8)];
    let copy = &mut bytemuck::cast_slice_mut::<_, u8>(&mut aligned)[..bytes.len()];
    copy.copy_from_slice(bytes);
    let bytes = &*copy;

    let header = Elf::parse(bytes).map_err(malformed)?;
    if header.e_type(Little) != elf::ET_REL || header.e_machine(Little) != machine.facts().number {
        return Err("is not an object for this processor".into());
    }
    let sections = header.sections(Little, bytes).map_err(malformed)?;
    let symbols = sections.symbols(Little, bytes, elf::SHT_SYMTAB).map_err(malformed)?;
    let (definitions, file) = Default::default();
    let mut converter = Converter { bytes, package, machine, sections, symbols, definitions, file };
    converter.number_sections()?;
    let targets = converter.define_symbols()?;
    converter.define_sections(&targets)?;
    Ok(converter.file.finish(0).concat())
}

impl Converter<'_> {
    fn number_sections(&mut self) -> Outcome<()> {
        let mut next = 0..;
        for section in self.sections.iter() {
            let (flags, form) = (section.sh_flags(Little) as u32, section.sh_type(Little));
            if flags & elf::SHF_TLS != 0 {
                return Err("has thread-local variables".into());
            }
            // Go unwinds no C frames, and runs no constructors.
            let name = self.sections.section_name(Little, section).map_err(malformed)?;
            let is_loaded = flags & elf::SHF_ALLOC != 0
                && [elf::SHT_PROGBITS, elf::SHT_NOBITS].contains(&form)
                && name != b".eh_frame";
            self.definitions.push(is_loaded.then(|| Ref(Ref::OWN, next.next().unwrap_or(0))));
        }
        Ok(())
    }

    /// Gives what each symbol stands for in a relocation, and the offset from that.
    fn define_symbols(&mut self) -> Outcome<Vec<Option<(Ref, i64)>>> {
        let is_reference = |it: &elf::Sym64<Little>| it.is_undefined(Little) && !it.is_weak();
        let globals = self.symbols.iter().filter(|it| !it.is_local());
        let mut references = globals.filter(|it| !is_reference(it)).count() as u32..;
        let mut targets = Vec::new();
        for (index, symbol) in self.symbols.enumerate() {
            let section = self.symbols.symbol_section(Little, symbol, index).map_err(malformed)?;
            let section = section.and_then(|it| *self.definitions.get(it.0)?);
            let place = section.map(|section| (section, symbol.st_value(Little) as i64));
            let name = text(self.symbols.symbol_name(Little, symbol).map_err(malformed)?);
            if symbol.is_local() {
                targets.push(place);
                continue;
            }
            if is_reference(symbol) {
                self.file.add_reference(&name, 0, 0);
                targets.push(references.next().map(|index| (Ref(Ref::NAMED, index), 0)));
                continue;
            }
            if symbol.st_type() == elf::STT_GNU_IFUNC || symbol.is_absolute(Little) {
                return Err(format!("defines {name} in a way that Gannet does not know"));
            }
            let may_repeat = symbol.is_weak() || self.package.is_support;
            let (name, size) = (self.file.text(&name), symbol.st_size(Little) as u32);
            let flags = if may_repeat && place.is_some() { flag::DUPLICATE_OK } else { 0 };
            let mut header = Header { name, kind: ALIAS, flags, size, ..Header::default() };
            if symbol.is_common(Little) {
                (header.kind, header.align) = (kind::SCALAR_ZEROED, symbol.st_value(Little) as u32);
            }
            targets.push(Some((Ref(Ref::NAMED, self.file.named.define(header, &[])), 0)));
            // An alias for no place stands for a weak reference.
            if let Some((section, offset)) = place {
                self.file.named.relocate(0, (reloc::KEEP, 0), section, offset);
            }
        }
        Ok(targets)
    }

    fn define_sections(&mut self, targets: &[Option<(Ref, i64)>]) -> Outcome<()> {
        let mut relocations = vec![&[][..]; self.sections.len()];
        for section in self.sections.iter() {
            let list = section.rela(Little, self.bytes).map_err(malformed)?;
            if let Some((slot, list)) =
                relocations.get_mut(section.sh_info(Little) as usize).zip(list)
            {
                *slot = list.0;
            }
        }
        for (index, section) in self.sections.iter().enumerate() {
            if self.definitions[index].is_none() {
                continue;
            }
            let name = text(self.sections.section_name(Little, section).map_err(malformed)?);
            let flags = section.sh_flags(Little) as u32;
            let data = section.data(Little, self.bytes).map_err(malformed)?;
            let header = Header {
                name: self.file.text(&format!("{}({name})", self.package.path)),
                abi: FILE_LOCAL,
                kind: match section.sh_type(Little) {
                    _ if flags & elf::SHF_EXECINSTR != 0 => kind::TEXT,
                    elf::SHT_NOBITS => kind::SCALAR_ZEROED,
                    _ if flags & elf::SHF_WRITE != 0 => kind::SCALAR_DATA,
                    _ => kind::READ_ONLY,
                },
                flags: flag::LOCAL,
                size: section.sh_size(Little) as u32,
                align: section.sh_addralign(Little).max(1) as u32,
            };
            self.file.own.define(header, data);
            for relocation in relocations[index] {
                let (number, offset) =
                    (relocation.r_type(Little, false), relocation.r_offset(Little));
                let size = self.machine.host_size(number);
                let size = size.filter(|&it| offset.saturating_add(it.into()) <= data.len() as u64);
                let target =
                    targets.get(relocation.r_sym(Little, false) as usize).copied().flatten();
                // The word that holds an address is a whole symbol's.
                let is_indirect = self.machine.role(HOST | number as u16) == Some(Role::Indirect);
                let target = target.filter(|it| it.1 == 0 || !is_indirect);
                let Some((size, (target, from))) = size.zip(target) else {
                    return Err(format!(
                        "has a relocation of type {number} that Gannet cannot apply"
                    ));
                };
                let addend = relocation.r_addend(Little).wrapping_add(from);
                self.file.own.relocate(offset as u32, (HOST | number as u16, size), target, addend);
            }
        }
        Ok(())
    }
}
