//! Go code that is loaded by other code: libraries for C, and plugins.

use std::fs;

use camino::Utf8Path;
use gannet_host::{Context, Error, Result, fail};
use gannet_load::{Graph, Package, PackageId, ScannedFile};
use gannet_object::archive::find_member;

use super::Build;
use crate::Session;

/// The member of a program's archive that declares, in C, the functions that it exports.
pub const HEADER_MEMBER: &str = "header";

/// A library for C programs, which is made of a Go program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    /// `-buildmode=c-archive`.
    Archive,
    /// `-buildmode=c-shared`.
    Shared,
}

impl Library {
    /// The one that this value of `-buildmode` asks for.
    pub fn named(mode: &str) -> Option<Self> {
        [Self::Archive, Self::Shared].into_iter().find(|library| library.mode() == mode)
    }

    /// Its value of `-buildmode`.
    pub fn mode(self) -> &'static str {
        match self {
            Self::Archive => "c-archive",
            Self::Shared => "c-shared",
        }
    }
}

impl Session {
    pub(crate) fn check_library(&self) -> Result<()> {
        let Some(library) = self.settings.library else { return Ok(()) };
        if self.platform.to_string() != "linux/amd64" {
            let reason =
                format!("Gannet supports -buildmode={} for linux/amd64 only", library.mode());
            return Err(Error::Unsupported(reason));
        }
        if library == Library::Shared && !self.cgo_enabled {
            fail!("-buildmode=c-shared needs cgo: a C compiler, and CGO_ENABLED=1");
        }
        Ok(())
    }

    /// Leaves to the go command a program among `roots` that can open plugins. Only that command
    /// builds them, and a plugin fits only a program from the same compiler. Without cgo, none opens.
    pub fn check_plugins(&self, graph: &Graph, roots: &[PackageId]) -> Result<()> {
        let opens = |package: &Package, file: &ScannedFile| {
            let text = || package.contents(&self.files, file).unwrap_or_default();
            file.imports("plugin") && text().windows(4).any(|word| word == b"Open")
        };
        let mut programs = roots.to_vec();
        programs.retain(|&id| self.cgo_enabled && graph.packages[id].is_program());
        let mut packages = graph.dependencies(&programs).into_iter().map(|id| &graph.packages[id]);
        match packages.find(|package| package.go_files.iter().any(|file| opens(package, file))) {
            None => Ok(()),
            Some(package) => Err(Error::Unsupported(format!(
                "{} opens plugins, which Gannet does not build (with CGO_ENABLED=0 it opens none)",
                package.import_path
            ))),
        }
    }
}

impl Build<'_> {
    /// Writes the C header of the program `id` beside its `library`, if it exports any function.
    pub fn write_header(&self, id: PackageId, library: &Utf8Path) -> Result<()> {
        let archive = self.repairing(id, |build| {
            build
                .session
                .cache
                .blob(build.artifacts(id).expect("the package is built").archive.digest)
        })?;
        let Some(member) = find_member(&archive, HEADER_MEMBER) else { return Ok(()) };
        let path = library.with_extension("h");
        if path == library {
            fail!("the library and its header cannot both be {path}; choose another name with -o");
        }
        fs::write(&path, &archive[member]).cannot("write", path)
    }
}
