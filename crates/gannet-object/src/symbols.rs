//! Reads the names in an object that the distribution's assembler wrote.

use gannet_base::{Abi, Name, Sym};

use crate::format::{FILE_LOCAL, kind};
use crate::reader::{Reader, object_start};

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
        let object = Reader::new(&file[object_start(file)?..])?;
        for symbol in 0..object.references().end {
            let entry = object.entry(symbol);
            let list = match entry.kind {
                _ if entry.abi == FILE_LOCAL => continue,
                _ if object.references().contains(&symbol) => &mut self.used,
                code if [kind::TEXT, kind::TEXT + kind::CHECKED].contains(&code) => {
                    &mut self.defined
                }
                _ => continue,
            };
            let abi = if entry.abi == 0 { Abi::Zero } else { Abi::Internal };
            list.push(Sym::new(Name::new(str::from_utf8(entry.name).ok()?), abi));
        }
        Some(())
    }
}
