//! Runs the distribution's assembler: once to list a package's symbols for the compiler, and again
//! to make objects, with the header that the compiler wrote.

use std::fs;

use camino::Utf8Path;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::compile::read_scanned;
use crate::cache::Reach;
use crate::load::{Language, ScannedFile};
use crate::{Context, Digest, Package, Result, Session};

/// The Go assembly of one package.
pub struct Assembly<'a> {
    session: &'a Session,
    package: &'a Package,
    files: Vec<&'a ScannedFile>,
}

/// Whether an assembly file is for Go's assembler. Beside cgo, assembly is for the C compiler.
pub fn is_go_assembly(package: &Package, file: &ScannedFile) -> bool {
    let has_both = package.in_distribution && package.import_path == "runtime/cgo";
    Language::of(&file.name) == Some(Language::Assembly)
        && (!package.uses_cgo() || has_both && !file.name.starts_with("gcc_"))
}

impl<'a> Assembly<'a> {
    pub fn of(session: &'a Session, package: &'a Package) -> Option<Self> {
        let files = package.other_files.iter().map(|file| &**file);
        let files: Vec<_> = files.filter(|file| is_go_assembly(package, file)).collect();
        (!files.is_empty()).then_some(Self { session, package, files })
    }

    /// The symbols that it defines and refers to.
    pub fn symbol_abis(&self) -> Result<String> {
        self.cached("symabis", "", |work| {
            let list = self.run(work, &["-gensymabis"], &self.files)?;
            Ok(String::from_utf8_lossy(&list).into_owned())
        })
    }

    /// Its objects.
    pub fn objects(&self, header: &str) -> Result<Vec<Vec<u8>>> {
        self.cached("assemble", header, |work| {
            // One process for all files is much cheaper, and works unless two of them define the
            // same file-local symbol.
            self.run(work, &[], &self.files)
                .map(|object| vec![object])
                .or_else(|_| self.files.chunks(1).map(|file| self.run(work, &[], file)).collect())
        })
    }

    fn flags(&self) -> Vec<String> {
        let Self { session, package, .. } = *self;
        let level = format!("-D=GOAMD64_v{}", session.amd64_level);
        let mut flags = vec![format!("-p={}", package.symbol_path()), level];
        flags.extend(["-D=GOOS_linux", "-D=GOARCH_amd64"].map(String::from));
        flags.extend(session.settings.pie.then(|| "-shared".to_owned()));
        flags.extend_from_slice(package.flags(session, &session.settings.assembler_flags));
        flags
    }

    fn cached<T: Serialize + DeserializeOwned>(
        &self,
        step: &'static str,
        header: &str,
        work: impl FnOnce(&Utf8Path) -> Result<T>,
    ) -> Result<T> {
        let Self { session, package, .. } = *self;
        let sources = || package.files_in(&[Language::Assembly, Language::Header]);
        let digests: Vec<_> = sources().map(|file| (&file.name, file.digest)).collect();
        let tool = (env!("CARGO_PKG_VERSION"), &session.object_header, step, self.flags());
        let key = Digest::of(&(tool, package.recorded_directory(session), digests, header));
        let known = session.cache.get(key, Reach::Shared).filter(|_| !session.settings.rebuild_all);
        if let Some(result) = known {
            return Ok(result);
        }
        let directory = session.scratch_directory()?;
        self.write_headers(&directory, header)?;
        let result = session.timed(step, &package.label(), || work(&directory))?;
        sources().try_for_each(|file| read_scanned(session, package, file).map(drop))?;
        session.cache.put(key, Reach::Shared, &result)?;
        Ok(result)
    }

    /// Assembly may include `defs_linux.h` by the name `defs_GOOS.h`.
    fn write_headers(&self, directory: &Utf8Path, header: &str) -> Result<()> {
        let write =
            |name: &str, bytes: &[u8]| fs::write(directory.join(name), bytes).cannot("write", name);
        let suffixes = [
            ("_linux_amd64.h", "_GOOS_GOARCH.h"),
            ("_amd64.h", "_GOARCH.h"),
            ("_linux.h", "_GOOS.h"),
        ];
        for file in self.package.files_in(&[Language::Header]) {
            let mut names = suffixes.iter();
            if let Some(name) =
                names.find_map(|(from, to)| Some([file.name.strip_suffix(from)?, to].concat()))
            {
                write(&name, &read_scanned(self.session, self.package, file)?)?;
            }
        }
        write("go_asm.h", header.as_bytes())
    }

    fn run(&self, work: &Utf8Path, mode: &[&str], files: &[&ScannedFile]) -> Result<Vec<u8>> {
        let Self { session, package, .. } = *self;
        let paths: Vec<_> = files.iter().map(|file| package.directory.join(&file.name)).collect();
        let output = work.join("output");
        let mut command = session.tool("asm");
        command.current_dir(&package.directory).env("PWD", &package.directory);
        command
            .arg("-trimpath")
            .arg(super::cgo::rewrites(session, package, &paths) + &format!("{work}=>"));
        command.args([
            "-I",
            work.as_str(),
            "-I",
            session.toolchain.root.join("pkg/include").as_str(),
        ]);
        command.args(self.flags()).args(mode).args(["-o", output.as_str()]);
        command.args(paths.iter().map(|path| session.files.actual(path)));
        session.run(command)?;
        fs::read(&output).cannot("read", output)
    }
}
