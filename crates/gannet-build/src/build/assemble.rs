//! Runs the distribution's assembler. It needs only a package's declarations, so it goes ahead of
//! code generation, and its objects say which symbols the Go code has to call or provide.

use std::fs;

use camino::Utf8Path;
use gannet_cache::{Digest, Reach};
use gannet_host::{Context, Result, absolute, fail};
use gannet_load::{Language, Package, ScannedFile};
use gannet_object::AssemblySymbols;
use gannet_target::{Platform, Release};

use crate::Session;

/// What the assembler made of one package.
#[derive(Default)]
pub struct Assembled {
    pub objects: Vec<Vec<u8>>,
    pub symbols: AssemblySymbols,
}

/// The Go assembly of one package.
struct Assembly<'a> {
    session: &'a Session,
    package: &'a Package,
    files: Vec<&'a ScannedFile>,
    /// What they include beside the package's own files.
    included: &'a [ScannedFile],
}

/// Whether an assembly file is for Go's assembler. Beside cgo, assembly is for the C compiler.
pub fn is_go_assembly(package: &Package, file: &ScannedFile) -> bool {
    let has_both = package.in_distribution && package.import_path == "runtime/cgo";
    Language::of(&file.name) == Some(Language::Assembly)
        && (!package.uses_cgo() || has_both && !file.name.starts_with("gcc_"))
}

/// Assembles the Go assembly of `package`, if it has any. `header` gives the text of `go_asm.h`.
pub fn assemble(
    session: &Session,
    package: &Package,
    included: &[ScannedFile],
    header: impl FnOnce() -> Result<String>,
) -> Result<Assembled> {
    let files = package.other_files.iter().map(|file| &**file);
    let files: Vec<_> = files.filter(|file| is_go_assembly(package, file)).collect();
    // Such a file only lets Go declare functions without bodies, and is not worth a process.
    let has_flags = !session.settings.assembler_flags.of(package, &session.directory).is_empty();
    let is_idle = |file: &&ScannedFile| {
        !has_flags && package.contents(&session.files, file).is_ok_and(|it| has_only_comments(&it))
    };
    if files.iter().all(is_idle) {
        return Ok(Assembled::default());
    }
    let objects = Assembly { session, package, files, included }.objects(&header()?)?;
    let mut symbols = AssemblySymbols::default();
    if objects.iter().try_for_each(|object| symbols.add_object(object)).is_none() {
        fail!("the assembler wrote no object for {}; check -asmflags", package.import_path);
    }
    Ok(Assembled { objects, symbols })
}

fn has_only_comments(text: &[u8]) -> bool {
    let is_comment = |line: &[u8]| line.is_empty() || line.starts_with(b"//");
    text.split(|&byte| byte == b'\n').all(|line| is_comment(line.trim_ascii()))
}

impl Assembly<'_> {
    fn objects(&self, header: &str) -> Result<Vec<Vec<u8>>> {
        let Self { session, package, .. } = *self;
        let sources =
            || package.files_in(&[Language::Assembly, Language::Header]).chain(self.included);
        let digests: Vec<_> = sources().map(|file| (&file.name, file.digest)).collect();
        let tool = (env!("CARGO_PKG_VERSION"), &session.object_header, "assemble", self.flags());
        let key = Digest::of(&(
            tool,
            package.recorded_directory(session.settings.trim_path),
            digests,
            header,
        ));
        let known = session.cache.get(key, Reach::Shared).filter(|_| !session.settings.rebuild_all);
        if let Some(objects) = known {
            return Ok(objects);
        }
        let work = session.scratch_directory()?;
        self.write_headers(&work, header)?;
        self.write_overlaid(&work)?;
        // One process for all files is much cheaper, and works unless two of them define the same
        // file-local symbol.
        let run = || {
            let together = self.run(&work, &self.files).map(|object| vec![object]);
            together.or_else(|_| self.files.chunks(1).map(|file| self.run(&work, file)).collect())
        };
        let objects: Vec<_> = session.timed("assemble", &package.label(), || {
            package.while_unchanged(&session.files, sources(), run)
        })?;
        session.cache.put(key, Reach::Shared, &objects)?;
        Ok(objects)
    }

    fn flags(&self) -> Vec<String> {
        let Self { session, package, .. } = *self;
        let Platform { system, architecture } = session.platform;
        let mut flags = vec![format!("-p={}", package.symbol_path())];
        flags.extend(architecture.assembly_macro().map(|name| format!("-D={name}")));
        flags.extend([
            format!("-D=GOOS_{}", system.name()),
            format!("-D=GOARCH_{}", architecture.name()),
        ]);
        let tells_standard = session.toolchain.release() >= Release::Go1_27;
        flags.extend((tells_standard && package.in_distribution).then(|| "-std".to_owned()));
        // All that this does is to make references by name, where some would be by number.
        flags.push("-linkshared".to_owned());
        flags.extend(session.is_movable().then(|| "-shared".to_owned()));
        flags.extend_from_slice(session.settings.assembler_flags.of(package, &session.directory));
        flags
    }

    /// Assembly may include `defs_linux.h` by the name `defs_GOOS.h`.
    fn write_headers(&self, directory: &Utf8Path, header: &str) -> Result<()> {
        let write =
            |name: &str, bytes: &[u8]| fs::write(directory.join(name), bytes).cannot("write", name);
        let Platform { system, architecture } = self.session.platform;
        let (system, architecture) = (system.name(), architecture.name());
        let suffixes = [
            (format!("_{system}_{architecture}.h"), "_GOOS_GOARCH.h"),
            (format!("_{architecture}.h"), "_GOARCH.h"),
            (format!("_{system}.h"), "_GOOS.h"),
        ];
        for file in self.package.files_in(&[Language::Header]) {
            let mut names = suffixes.iter();
            if let Some(name) =
                names.find_map(|(from, to)| Some([file.name.strip_suffix(from)?, to].concat()))
            {
                write(&name, &self.package.contents(&self.session.files, file)?)?;
            }
        }
        write("go_asm.h", header.as_bytes())
    }

    /// The files that may be included and that the overlay replaces.
    fn overlaid(&self) -> impl Iterator<Item = &ScannedFile> {
        let all = self.package.files_in(&[Language::Header]).chain(self.included);
        all.filter(|file| {
            let path = self.package.directory.join(&file.name);
            self.session.files.actual(&path) != path
        })
    }

    /// The assembler knows no overlay, but it looks in its working directory first.
    fn write_overlaid(&self, work: &Utf8Path) -> Result<()> {
        for file in self.overlaid() {
            let copy = absolute(work, &file.name);
            if !copy.starts_with(work) {
                fail!("an overlay cannot replace {}, which assembly includes", file.name);
            }
            let text = self.package.contents(&self.session.files, file)?;
            fs::create_dir_all(copy.parent().unwrap_or(work))
                .and_then(|()| fs::write(&copy, text))
                .cannot("write", &copy)?;
        }
        Ok(())
    }

    fn run(&self, work: &Utf8Path, files: &[&ScannedFile]) -> Result<Vec<u8>> {
        let Self { session, package, .. } = *self;
        let paths: Vec<_> = files.iter().map(|file| package.directory.join(&file.name)).collect();
        let output = work.join("output");
        let mut command = session.tool("asm");
        let directory = if self.overlaid().next().is_some() { work } else { &package.directory };
        command
            .current_dir(directory)
            .env("PWD", directory)
            .args(["-I", package.directory.as_str()]);
        command
            .arg("-trimpath")
            .arg(super::cgo::rewrites(session, package, &paths) + &format!("{work}=>"));
        command.args([
            "-I",
            work.as_str(),
            "-I",
            session.toolchain.root.join("pkg/include").as_str(),
        ]);
        command.args(self.flags()).args(["-o", output.as_str()]);
        command.args(paths.iter().map(|path| session.files.actual(path)));
        session.run(command)?;
        fs::read(&output).cannot("read", output)
    }
}
