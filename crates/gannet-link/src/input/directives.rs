//! What a package's cgo directives ask of the linker.

use gannet_object::format::{File, Header, Ref, flag, reloc};
use serde::{Deserialize, Serialize};

use super::ALIAS;

/// The directives of some packages.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Directives {
    pub imports: Vec<Import>,
    /// The shared libraries that are loaded whether or not a symbol is taken from them.
    pub libraries: Vec<String>,
    /// The symbols that C must define.
    pub expected: Vec<String>,
    pub exports: Vec<Export>,
    /// The programs that are named as the loader of shared libraries.
    pub interpreters: Vec<String>,
}

/// A symbol that a shared library may supply.
#[derive(Clone, Serialize, Deserialize)]
pub struct Import {
    pub local: String,
    pub remote: String,
    /// These two may be empty.
    pub version: String,
    pub library: String,
}

/// A Go symbol that C may use.
#[derive(Clone, Serialize, Deserialize)]
pub struct Export {
    pub local: String,
    pub abi: u16,
    pub remote: String,
    /// Shared libraries see it too.
    pub is_dynamic: bool,
}

impl Directives {
    /// Adds those in the lines of text before an object.
    pub fn read(&mut self, lines: &[u8]) -> Option<()> {
        let lines = crate::text(lines);
        let Some((_, block)) = lines.split_once("$$  // cgo\n") else { return Some(()) };
        let all: Vec<Vec<String>> = serde_json::from_str(block.split_once("\n$$")?.0).ok()?;
        all.iter().try_for_each(|words| self.add(words))
    }

    fn add(&mut self, words: &[String]) -> Option<()> {
        let (verb, local) = (words.first()?.as_str(), words.get(1)?.clone());
        let remote = words.get(2).unwrap_or(&local).clone();
        let last = words.get(3).cloned().unwrap_or_default();
        match verb {
            "cgo_import_dynamic" if local == "_" && remote == "_" => self.libraries.push(last),
            "cgo_import_dynamic" => {
                let (remote, version) = remote.split_once('#').unwrap_or((&remote, ""));
                let (remote, version) = (remote.to_owned(), version.to_owned());
                self.imports.push(Import { local, remote, version, library: last });
            }
            "cgo_import_static" => self.expected.push(local),
            "cgo_export_static" | "cgo_export_dynamic" => {
                let (abi, is_dynamic) =
                    (u16::from(last == "ABIInternal"), verb.ends_with("dynamic"));
                self.exports.push(Export { local, abi, remote, is_dynamic });
            }
            "cgo_dynamic_linker" => self.interpreters.push(local),
            "cgo_ldflag" => {}
            _ => return None,
        }
        Some(())
    }

    pub fn extend(&mut self, other: &Self) {
        self.imports.extend_from_slice(&other.imports);
        self.libraries.extend_from_slice(&other.libraries);
        self.expected.extend_from_slice(&other.expected);
        self.exports.extend_from_slice(&other.exports);
        self.interpreters.extend_from_slice(&other.interpreters);
    }

    /// An object that defines the names by which C finds the exports, where those are not their own.
    pub(super) fn aliases(&self) -> Option<Vec<u8>> {
        let renamed = self.exports.iter().filter(|it| it.abi != 0 || it.local != it.remote);
        let (renamed, mut file) = (Vec::from_iter(renamed), File::default());
        for (export, target) in renamed.iter().zip(renamed.len() as u32..) {
            let (name, flags) = (file.text(&export.remote), flag::DUPLICATE_OK | flag::LOCAL);
            file.named.define(Header { name, kind: ALIAS, flags, ..Header::default() }, &[]);
            file.named.relocate(0, (reloc::KEEP, 0), Ref(Ref::NAMED, target), 0);
            file.add_reference(&export.local, export.abi, 0);
        }
        (!renamed.is_empty()).then(|| file.finish(0).concat())
    }
}
