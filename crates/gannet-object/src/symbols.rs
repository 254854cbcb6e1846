//! Reads the names in an object that the distribution's assembler wrote.

use gannet_base::{Abi, Name, Sym};

use crate::format::{FILE_LOCAL, kind};

const MAGIC: &[u8] = b"\0go120ld";
/// Where the offsets of the blocks start.
const BLOCKS: usize = 20;
/// The blocks of the symbols that are defined by name, and of those that are referred to by name.
const DEFINED: usize = 6;
const USED: usize = 7;
const RECORD_SIZE: usize = 21;

/// The symbols that assembly shares with Go code.
#[derive(Clone, Debug, Default)]
pub struct AssemblySymbols {
    /// The functions that it defines.
    pub defined: Vec<Sym>,
    /// What it refers to and does not define.
    pub used: Vec<Sym>,
}

impl AssemblySymbols {
    /// Reads the lines of `def NAME ABI` and `ref NAME ABI` that `asm -gensymabis` writes.
    pub fn parse(text: &str) -> Self {
        let mut symbols = Self::default();
        for line in text.lines() {
            if let [verb, name, abi] = line.split_whitespace().collect::<Vec<_>>()[..] {
                let list = if verb == "def" { &mut symbols.defined } else { &mut symbols.used };
                let abi = if abi == "ABI0" { Abi::Zero } else { Abi::Internal };
                list.push(Sym::new(Name::new(name), abi));
            }
        }
        symbols
    }

    /// Adds those of an object file. Gives nothing if it is not one.
    pub fn add_object(&mut self, file: &[u8]) -> Option<()> {
        let object = &file[file.windows(MAGIC.len()).position(|bytes| bytes == MAGIC)?..];
        let number = |bytes: &[u8], at: usize| {
            Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
        };
        for (block, list) in [(DEFINED, &mut self.defined), (USED, &mut self.used)] {
            let [start, end] = [block, block + 1].map(|index| number(object, BLOCKS + 4 * index));
            for record in object.get(start?..end?)?.chunks_exact(RECORD_SIZE) {
                let name = object.get(number(record, 4)?..)?.get(..number(record, 0)?)?;
                let abi = u16::from_le_bytes([record[8], record[9]]);
                let is_code = [kind::TEXT, kind::TEXT + kind::CHECKED].contains(&record[10]);
                if abi != FILE_LOCAL && (is_code || block == USED) {
                    let abi = if abi == 0 { Abi::Zero } else { Abi::Internal };
                    list.push(Sym::new(Name::new(str::from_utf8(name).ok()?), abi));
                }
            }
        }
        Some(())
    }
}
