//! Splits an archive into objects, all of them in Go's format.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use gannet_object::archive::members;
use gannet_object::reader::{Reader, object_start};
use gannet_target::link::SELF_CONTAINED;

use super::{Directives, Key, Mention, host};
use crate::machine::Machine;
use crate::{Error, Package, Result, text};

/// What one archive holds.
#[derive(Default)]
pub struct Archive {
    pub objects: Vec<Arc<Object>>,
    pub directives: Directives,
    /// It has C that the go command would leave to the system's linker, in a program that uses cgo.
    pub prefers_system_linker: bool,
}

/// One object.
pub struct Object {
    pub file: Reader<Bytes>,
    /// It was made from an object of the C compiler.
    pub is_host: bool,
    /// What tells its file-local symbols from those of every other object.
    pub(super) salt: Key,
    pub(super) mentions: OnceLock<Vec<Mention>>,
}

impl Archive {
    pub fn read(package: &Package<'_>, bytes: &Bytes, machine: &dyn Machine) -> Result<Self> {
        let mut archive = Self::default();
        for (name, place) in members(bytes) {
            let added = archive.add(package, name, bytes.slice(place), machine);
            match added {
                // A library has routines for every purpose, and few of them are ever wanted.
                Err(_) if package.is_support => {}
                Err(flaw) => {
                    let (name, path) = (text(name), package.path);
                    return Err(Error::Unsupported(format!("{name} in {path} {flaw}")));
                }
                Ok(()) => {}
            }
        }
        if let Some(aliases) = archive.directives.aliases() {
            archive.push(package, Reader::new(aliases.into()).expect("it is an object"), false);
        }
        Ok(archive)
    }

    fn add(
        &mut self,
        package: &Package<'_>,
        name: &[u8],
        bytes: Bytes,
        machine: &dyn Machine,
    ) -> std::result::Result<(), String> {
        let unknown = || "is of a format that Gannet does not read".to_owned();
        match name {
            b"preferlinkext" => self.prefers_system_linker = true,
            b"dynimportfail" => return Err("says that its C needs the system's linker".into()),
            [b'_', b'_', b'.', ..] => {}
            _ if bytes.starts_with(b"go object ") => {
                let start = object_start(&bytes).ok_or_else(unknown)?;
                self.directives.read(&bytes[..start]).ok_or("has a malformed cgo directive")?;
                let file = Reader::new(bytes.slice(start..))
                    .filter(|it| name == b"_go_.o" || it.is_assembly() && it.refers_by_name());
                self.push(package, file.ok_or_else(unknown)?, false);
            }
            _ => {
                let converted = host::convert(&bytes, package, machine)?;
                self.prefers_system_linker |=
                    !package.is_support && !SELF_CONTAINED.contains(&package.path);
                self.push(package, Reader::new(converted.into()).ok_or_else(unknown)?, true);
            }
        }
        Ok(())
    }

    fn push(&mut self, package: &Package<'_>, file: Reader<Bytes>, is_host: bool) {
        let salt = Key::hashed(&[&package.archive[..], &self.objects.len().to_le_bytes()].concat());
        self.objects.push(Arc::new(Object { file, is_host, salt, mentions: OnceLock::new() }));
    }
}
