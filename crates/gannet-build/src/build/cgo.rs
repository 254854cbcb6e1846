//! Runs cgo and the C compiler, which turn a package that imports "C" into plain Go and objects.
//!
//! The result is cached apart from the package's own, so editing its pure Go compiles no C.

use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_base::Name;
use gannet_compile::SourceFile;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Goal;
use super::assemble::is_go_assembly;
use super::cgo_flags::CgoFlags;
use super::cover::Covered;
use super::sources::while_unchanged;
use crate::cache::Reach;
use crate::files::{Stamp, find_program};
use crate::load::{Language, ScannedFile, quote};
use crate::process::query;
use crate::{Context, Digest, Graph, Package, PackageId, Result, Session, fail};

/// The directory that cgo's files are said to be in. Executables record their bare names.
pub const GENERATED_DIRECTORY: &str = "/_cgo";

/// What cgo and the C compiler made of a package.
#[derive(Default, Serialize, Deserialize)]
pub struct Translation {
    go_files: Vec<(String, Vec<u8>)>,
    /// What to add to the archive.
    pub members: Vec<(String, Vec<u8>)>,
    pub warnings: String,
}

impl Translation {
    pub fn take_go_files(&mut self) -> impl Iterator<Item = SourceFile> {
        self.go_files.drain(..).map(|(name, text)| SourceFile {
            path: Name::new(&format!("{GENERATED_DIRECTORY}/{name}")),
            text,
        })
    }

    fn add_go_file(&mut self, work: &Utf8Path, name: &str) -> Result<()> {
        self.go_files.push((name.to_owned(), fs::read(work.join(name)).cannot("read", name)?));
        Ok(())
    }
}

/// A package that uses cgo.
pub struct Cgo<'a> {
    session: &'a Session,
    package: &'a Package,
    flags: CgoFlags,
    /// The commands for C, C++ and Fortran.
    compilers: [Vec<String>; 3],
    c_version: String,
    /// The `.syso` files of the package and of all that it imports, with their hashes.
    native_objects: Vec<(Utf8PathBuf, Digest)>,
}

impl<'a> Cgo<'a> {
    pub fn of(session: &'a Session, graph: &'a Graph, id: PackageId) -> Result<Option<Self>> {
        let package = &graph.packages[id];
        if !package.uses_cgo() {
            return Ok(None);
        }
        let command = |name, default| session.environment.words(name, default);
        let compilers = [command("CC", "gcc")?, command("CXX", "g++")?, command("FC", "gfortran")?];
        if compilers.iter().any(Vec::is_empty) {
            fail!("CC, CXX and FC must each name a program, or be unset");
        }
        let c_version = compiler_version(session, &compilers[0])?;
        let packages = graph.dependencies(&[id]).into_iter().map(|id| &graph.packages[id]);
        let native_objects = packages.flat_map(|package| {
            let files = package.files_in(&[Language::Object]);
            files.map(|file| (package.directory.join(&file.name), file.digest))
        });
        Ok(Some(Self {
            session,
            package,
            flags: CgoFlags::of(session, package)?,
            compilers,
            c_version,
            native_objects: native_objects.collect(),
        }))
    }

    /// The hash of all that shapes the result, other than the package's files.
    pub fn settings_digest(&self) -> Digest {
        let objects: Vec<_> = self.native_objects.iter().map(|&(_, digest)| digest).collect();
        Digest::of(&(&self.flags, &self.compilers, &self.c_version, objects))
    }

    pub fn translate(mut self, goal: Goal, covered: Option<&Covered>) -> Result<Translation> {
        let Self { session, package, .. } = self;
        self.flags.ask_pkg_config(session, package)?;
        let others = package.other_files.iter().map(|file| &**file);
        let sources: Vec<_> = self.cgo_files().chain(others).collect();
        let digests: Vec<_> = sources.iter().map(|file| (&file.name, file.digest)).collect();
        let tool = (env!("CARGO_PKG_VERSION"), &session.object_header, self.settings_digest());
        let place = (&package.import_path, &package.directory, package.recorded_directory(session));
        let key = Digest::of(&("cgo", tool, goal, place, digests, covered));
        let known = session.cache.get(key, Reach::Shared).filter(|_| !session.settings.rebuild_all);
        if let Some(translation) = known {
            return Ok(translation);
        }
        let work = session.scratch_directory()?;
        let run = || {
            let mut translation = self.generate(&work, covered)?;
            if goal == Goal::Compile {
                self.compile_all(&work, &mut translation)?;
            }
            Ok(translation)
        };
        let run = || while_unchanged(session, package, sources, run);
        let translation = session.timed("cgo", &package.label(), run)?;
        session.cache.put(key, Reach::Shared, &translation)?;
        Ok(translation)
    }

    fn cgo_files(&self) -> impl Iterator<Item = &'a ScannedFile> + use<'a> {
        self.package.go_files.iter().map(|file| &**file).filter(|file| file.imports("C"))
    }

    fn cgo(&self) -> Command {
        let mut command = self.session.tool("cgo");
        command.current_dir(&self.package.directory).env("PWD", &self.package.directory);
        command.env("TERM", "dumb").env("CGO_LDFLAGS", "");
        command.envs(self.session.environment.get("CC").map(|compiler| ("CC", compiler)));
        command
    }

    fn is_runtime(&self) -> bool {
        self.package.in_distribution && self.package.import_path == "runtime/cgo"
    }

    fn generate(&self, work: &Utf8Path, covered: Option<&Covered>) -> Result<Translation> {
        let Self { session, package, flags, .. } = self;
        let mut command = self.cgo();
        command.args(["-objdir", &format!("{work}/"), "-importpath", &package.import_path]);
        if self.is_runtime() {
            command.args(["-import_runtime_cgo=false", "-import_syscall=false"]);
        }
        let linker_flags: Vec<_> = self.linker_flags().map(|flag| quote(flag.as_bytes())).collect();
        command.arg(format!("-ldflags={}", linker_flags.join(" ")));
        let paths: Vec<_> =
            self.cgo_files().map(|file| package.directory.join(&file.name)).collect();
        let overlaid = overlay_rewrites(session, &paths, package.directory.as_str());
        command.args((!overlaid.is_empty()).then(|| format!("-trimpath={overlaid}")));
        command.args(["--", "-I", work.as_str(), "-I", package.directory.as_str()]);
        command.args(&flags.preprocessor).args(&flags.c);
        for (file, path) in self.cgo_files().zip(&paths) {
            let Some(text) = covered.and_then(|covered| covered.text(&file.name)) else {
                command.arg(session.files.actual(path));
                continue;
            };
            let copy = work.join(&file.name);
            fs::write(&copy, text).cannot("write", &copy)?;
            command.arg(copy);
        }

        let mut translation =
            Translation { warnings: session.run(command)?, ..Translation::default() };
        translation.add_go_file(work, "_cgo_gotypes.go")?;
        for file in self.cgo_files() {
            translation.add_go_file(work, &generated_name(file, "cgo1.go"))?;
        }
        Ok(translation)
    }

    fn linker_flags(&self) -> impl Iterator<Item = &str> {
        let has = |language| self.package.files_in(&[language]).next().is_some();
        let libraries = [(Language::ObjectiveC, "-lobjc"), (Language::Fortran, "-lgfortran")];
        let needed = libraries.into_iter().filter(move |&(language, _)| has(language));
        self.flags.linker.iter().map(String::as_str).chain(needed.map(|(_, flag)| flag))
    }

    fn compile_all(&self, work: &Utf8Path, translation: &mut Translation) -> Result<()> {
        let package = self.package;
        let mut sources = vec![work.join("_cgo_main.c"), work.join("_cgo_export.c")];
        sources.extend(self.cgo_files().map(|file| work.join(generated_name(file, "cgo2.c"))));
        let native = package.other_files.iter().filter(|file| {
            let language = Language::of(&file.name);
            !matches!(language, Some(Language::Header | Language::Object))
                && !is_go_assembly(package, file)
        });
        sources.extend(native.map(|file| package.directory.join(&file.name)));
        let objects: Vec<_> = (0..sources.len()).map(|number| format!("_x{number:03}.o")).collect();
        let compiled = sources
            .par_iter()
            .zip(&objects)
            .map(|(source, object)| self.compile(work, source, object));
        for warnings in compiled.collect::<Vec<_>>() {
            translation.warnings += &warnings?;
        }
        // The first object only stands in for the Go code in a trial link.
        for name in &objects[1..] {
            translation
                .members
                .push((name.clone(), fs::read(work.join(name)).cannot("read", name)?));
        }
        // These empty members make the Go linker hand the link to the C linker.
        let mut all_flags =
            [&self.flags.preprocessor, &self.flags.c, &self.flags.cxx].into_iter().flatten();
        if all_flags.any(|flag| flag.starts_with("-flto") || flag.starts_with("-fplugin")) {
            translation.members.push(("preferlinkext".to_owned(), Vec::new()));
        }
        if self.list_dynamic_imports(work, &objects)? {
            translation.add_go_file(work, "_cgo_import.go")?;
        } else {
            translation.members.push(("dynimportfail".to_owned(), Vec::new()));
        }
        Ok(())
    }

    fn compiler(&self, words: &[String]) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(&self.package.directory).env("TERM", "dumb");
        command.env("PWD", &self.package.directory).args(["-I", self.package.directory.as_str()]);
        command.args([
            "-fPIC",
            "-m64",
            "-pthread",
            "-fmessage-length=0",
            "-gno-record-gcc-switches",
        ]);
        command
    }

    fn compile(&self, work: &Utf8Path, source: &Utf8Path, object: &str) -> Result<String> {
        let Self { session, package, flags, compilers: [c, cxx, fortran], .. } = self;
        let (compiler, own_flags) = match Language::of(source.as_str()) {
            Some(Language::Cxx) => (cxx, &flags.cxx),
            Some(Language::Fortran) => (fortran, &flags.fortran),
            _ => (c, &flags.c),
        };
        let mut command = self.compiler(compiler);
        command.args(["-I", work.as_str()]).args(&flags.preprocessor).args(own_flags);
        // Neither the scratch directory nor chance may show in the object.
        command.arg(format!("-ffile-prefix-map={work}={GENERATED_DIRECTORY}"));
        command.arg(format!("-frandom-seed={}/{object}", package.import_path));
        if session.settings.trim_path {
            let recorded = package.recorded_directory(session);
            command.arg(format!("-ffile-prefix-map={}=/_/{recorded}", package.directory));
        }
        command.args([
            "-o",
            work.join(object).as_str(),
            "-c",
            session.files.actual(source).as_str(),
        ]);
        session.run(command)
    }

    /// Links the C on its own, to learn what it takes from shared libraries. Gives whether it could.
    fn list_dynamic_imports(&self, work: &Utf8Path, objects: &[String]) -> Result<bool> {
        let Self { session, package, .. } = *self;
        let has_cxx = package.files_in(&[Language::Cxx]).next().is_some();
        let trial = work.join("_cgo_.o");
        let mut command = self.compiler(&self.compilers[usize::from(has_cxx)]);
        command.arg("-o").arg(&trial).args(objects.iter().map(|name| work.join(name)));
        command.args(self.native_objects.iter().map(|(path, _)| path));
        command.args(self.linker_flags());
        if session.run(command).is_err() {
            return Ok(false);
        }
        let mut command = self.cgo();
        command.args(["-dynpackage", &package.name, "-dynimport", trial.as_str()]);
        command.arg("-dynout").arg(work.join("_cgo_import.go"));
        command.args(self.is_runtime().then_some("-dynlinker"));
        session.run(command).map(|_| true)
    }
}

fn generated_name(file: &ScannedFile, suffix: &str) -> String {
    format!("{}.{suffix}", file.name.strip_suffix(".go").unwrap_or(&file.name))
}

/// Rules, each ending in a semicolon, that make a tool record these files as the compiler would.
pub fn rewrites(session: &Session, package: &Package, paths: &[Utf8PathBuf]) -> String {
    let recorded = package.recorded_directory(session);
    let own = session.settings.trim_path.then(|| format!("{}=>{recorded};", package.directory));
    overlay_rewrites(session, paths, &recorded) + &own.unwrap_or_default()
}

fn overlay_rewrites(session: &Session, paths: &[Utf8PathBuf], directory: &str) -> String {
    let overlaid = paths.iter().filter(|&path| session.files.actual(path) != path);
    let rule = |path: &Utf8PathBuf| {
        format!(
            "{}=>{directory}/{};",
            session.files.actual(path),
            path.file_name().unwrap_or_default()
        )
    };
    overlaid.map(rule).collect()
}

/// What the C compiler says it is, which is asked again only when its file changes.
fn compiler_version(session: &Session, words: &[String]) -> Result<String> {
    let stamps: Vec<_> = words.iter().map(|word| Stamp::of(find_program(word)?)).collect();
    let key = Digest::of(&("C compiler", words, stamps));
    if let Some(version) = session.cache.get(key, Reach::Local) {
        return Ok(version);
    }
    let version =
        query(Command::new(&words[0]).args(&words[1..]).arg("--version").env("LC_ALL", "C"))?;
    session.cache.put(key, Reach::Local, &version).map(|()| version)
}
