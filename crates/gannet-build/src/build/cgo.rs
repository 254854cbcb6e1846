//! Runs cgo and the C compiler, which turn a package that imports "C" into plain Go and objects.
//!
//! The result is cached apart from the package's own, so editing its pure Go compiles no C. Which
//! headers it depends on is known only once the compiler has run. So one record lists the headers of
//! the last run, and the result is keyed by their contents too.

use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_base::Name;
use gannet_cache::{Digest, Reach};
use gannet_compile::SourceFile;
use gannet_host::system::Status;
use gannet_host::{Context, Error, Event, Result, absolute, fail};
use gannet_load::{Graph, Language, Package, PackageId, ScannedFile, quote};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Goal;
use super::assemble::is_go_assembly;
use super::cgo_flags::CgoFlags;
use super::cgo_inputs::{Inputs, header_paths, library_paths, tools_digest};
use super::cover::Covered;
use super::libraries::HEADER_MEMBER;
use crate::{Session, response};

/// The directory that cgo's files are said to be in. Executables record their bare names.
pub const GENERATED_DIRECTORY: &str = "/_cgo";

/// Where, in the scratch directory, the package's other files are copied if any is overlaid.
const COPIES: &str = "package";

/// An argument longer than this goes into a response file, as the kernel limits their length.
const LONGEST_ARGUMENT: usize = 30_000;

/// What cgo and the C compiler made of a package.
#[derive(Default, Serialize, Deserialize)]
pub struct Translation {
    go_files: Vec<(String, Vec<u8>)>,
    /// What to add to the archive.
    pub members: Vec<(String, Vec<u8>)>,
    pub warnings: String,
    headers: Inputs,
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
    goal: Goal,
    flags: CgoFlags,
    /// The commands for C, C++ and Fortran.
    compilers: [Vec<String>; 3],
    /// The `.syso` files of the package and of all that it imports.
    native_objects: Vec<Utf8PathBuf>,
    libraries: Inputs,
    /// The hash of all that shapes the result, other than headers and the package's directory.
    key: Digest,
}

impl<'a> Cgo<'a> {
    pub fn of(
        session: &'a Session,
        graph: &'a Graph,
        id: PackageId,
        goal: Goal,
    ) -> Result<Option<Self>> {
        let package = &graph.packages[id];
        if !package.uses_cgo() {
            return Ok(None);
        }
        let command = |name, default| session.environment.words(name, default);
        let [c, cxx] = session.platform.system.c_compilers();
        let compilers = [command("CC", c)?, command("CXX", cxx)?, command("FC", "gfortran")?];
        if compilers.iter().any(Vec::is_empty) {
            fail!("CC, CXX and FC must each name a program, or be unset");
        }
        let has = |language| package.files_in(&[language]).next().is_some();
        let used = compilers.iter().zip([true, has(Language::Cxx), has(Language::Fortran)]);
        let used: Vec<_> = used.filter_map(|(words, is_used)| is_used.then_some(words)).collect();
        let tools = (session.cache.compiler, &session.object_header, tools_digest(session, &used)?);
        let packages = graph.dependencies(&[id]).into_iter().map(|id| &graph.packages[id]);
        let native_objects = packages.flat_map(|package| {
            let files = package.files_in(&[Language::Object]);
            files.map(|file| (package.directory.join(&file.name), file.digest))
        });
        let (native_objects, objects): (_, Vec<_>) = native_objects.unzip();
        let flags = CgoFlags::of(session, package)?;
        let libraries = Inputs::of(session, &package.directory, library_paths(&flags.linker))?;
        let key = Digest::default();
        let mut cgo =
            Self { session, package, goal, flags, compilers, native_objects, libraries, key };
        let sources: Vec<_> = cgo.sources().map(|file| (&file.name, file.digest)).collect();
        let place = (&package.import_path, package.recorded_directory(session.settings.trim_path));
        cgo.key =
            Digest::of(&("cgo", tools, goal, place, &cgo.flags, sources, objects, &cgo.libraries));
        Ok(Some(cgo))
    }

    /// The hash of all that shapes the result. If the headers are not known, it runs the tools.
    pub fn digest(self) -> Result<Digest> {
        let Self { session, package, .. } = self;
        let headers = match self.last_headers()? {
            Some((then, now)) if then == now => now,
            _ => self.translation(None)?.headers,
        };
        for path in headers.paths().map(|path| absolute(&package.directory, path)) {
            if session.files.actual(&path) != path {
                let notice = format!("the C compiler reads {path} from disk, despite the overlay");
                session.report(Event::Notice(&notice));
            }
        }
        Ok(Digest::of(&(self.key, headers)))
    }

    /// The result, which must be that of the [`digest`](Self::digest) in the package's own key.
    pub fn translate(
        self,
        covered: Option<&Covered>,
        digest: Option<&Digest>,
    ) -> Result<Translation> {
        let translation = self.translation(covered)?;
        if digest != Some(&Digest::of(&(self.key, &translation.headers))) {
            let path = &self.package.import_path;
            fail!("a C header, library or tool of {path} changed during the build; run it again");
        }
        Ok(translation)
    }

    /// The headers of the last run, as they were then and as they are now.
    fn last_headers(&self) -> Result<Option<(Inputs, Inputs)>> {
        let Some(then) = self.session.cache.get::<Inputs>(self.key, Reach::Shared) else {
            return Ok(None);
        };
        let now =
            Inputs::of(self.session, &self.package.directory, then.paths().cloned().collect())?;
        Ok(Some((then, now)))
    }

    fn translation(&self, covered: Option<&Covered>) -> Result<Translation> {
        let Self { session, package, .. } = *self;
        let key = |headers: &Inputs| {
            let copied = self.has_overlaid_files();
            Digest::of(&("translation", self.key, &package.directory, copied, covered, headers))
        };
        let last = self.last_headers()?.filter(|_| !session.settings.rebuild_all);
        let known = last.as_ref().and_then(|(_, now)| session.cache.get(key(now), Reach::Shared));
        let translation = match known {
            Some(translation) => translation,
            None => {
                let run = || {
                    package.while_unchanged(&session.files, self.sources(), || self.run(covered))
                };
                let translation = session
                    .timed("cgo", &package.label(), run)
                    .map_err(|it| session.blame_c_compiler(it))?;
                session.cache.put(key(&translation.headers), Reach::Shared, &translation)?;
                translation
            }
        };
        if last.is_none_or(|(then, _)| then != translation.headers) {
            session.cache.put(self.key, Reach::Shared, &translation.headers)?;
        }
        Ok(translation)
    }

    fn run(&self, covered: Option<&Covered>) -> Result<Translation> {
        let Self { session, package, .. } = *self;
        let work = session.scratch_directory()?;
        let start = Status::of(&work).ok_or(Error::Message(format!("cannot read {work}")))?;
        if self.has_overlaid_files() {
            fs::create_dir(work.join(COPIES)).cannot("write in", &work)?;
            for file in &package.other_files {
                let copy = work.join(COPIES).join(&file.name);
                fs::write(&copy, package.contents(&session.files, file)?).cannot("write", copy)?;
            }
        }
        let mut translation = self.generate(&work, covered)?;
        match self.goal {
            Goal::Compile => self.compile_all(&work, &mut translation)?,
            Goal::Check => self.cgo_files().try_for_each(|file| {
                let name = generated_name(file, "cgo2.c");
                self.compile(&work, &work.join(&name), &format!("{name}.o")).map(drop)
            })?,
        }
        for (_, text) in translation.go_files.iter().filter(|(name, _)| name.starts_with("_cgo_")) {
            CgoFlags::check_directives(session, text, &Vec::from_iter(self.linker_flags()))?;
        }
        translation.headers = Inputs::of(session, &package.directory, header_paths(&work))?;
        translation.headers.check_older(&package.directory, start)?;
        self.libraries.check_older(&package.directory, start)?;
        Ok(translation)
    }

    fn sources(&self) -> impl Iterator<Item = &'a ScannedFile> + use<'a> {
        self.cgo_files().chain(self.package.other_files.iter().map(|file| &**file))
    }

    /// C files include each other by name, so if one is overlaid, all are compiled from copies.
    fn has_overlaid_files(&self) -> bool {
        let mut paths =
            self.package.other_files.iter().map(|it| self.package.directory.join(&it.name));
        paths.any(|path| self.session.files.actual(&path) != path)
    }

    /// Where the C compiler finds the package's files.
    fn source_directory(&self, work: &Utf8Path) -> Utf8PathBuf {
        if self.has_overlaid_files() { work.join(COPIES) } else { self.package.directory.clone() }
    }

    fn includes(&self, work: &Utf8Path) -> [String; 3] {
        [&self.source_directory(work), &self.package.directory, work].map(|it| format!("-I{it}"))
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
        command.args(
            (package.name == "main").then(|| format!("-exportheader={work}/{HEADER_MEMBER}")),
        );
        let linker_flags: Vec<_> = self.linker_flags().map(|flag| quote(flag.as_bytes())).collect();
        let mut argument = format!("-ldflags={}", linker_flags.join(" "));
        if argument.len() > LONGEST_ARGUMENT {
            let file = work.join("arguments");
            fs::write(&file, response::encode(session.toolchain.release(), &argument))
                .cannot("write", &file)?;
            argument = format!("@{file}");
        }
        command.arg(argument);
        let paths: Vec<_> = self.cgo_files().map(|file| package.path_of(&file.name)).collect();
        let overlaid = overlay_rewrites(session, &paths, package.directory.as_str());
        command.args((!overlaid.is_empty()).then(|| format!("-trimpath={overlaid}")));
        command.arg("--").args(self.includes(work)).args(&flags.preprocessor).args(&flags.c);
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
        let header = fs::read(work.join(HEADER_MEMBER)).ok();
        translation.members.extend(header.map(|text| (HEADER_MEMBER.to_owned(), text)));
        for file in self.cgo_files() {
            translation.add_go_file(work, &generated_name(file, "cgo1.go"))?;
        }
        Ok(translation)
    }

    fn linker_flags(&self) -> impl Iterator<Item = &str> {
        let has = |language| self.package.files_in(&[language]).next().is_some();
        let is_gfortran = self.compilers[2].iter().any(|word| word.contains("gfortran"));
        (self.flags.linker.iter().map(String::as_str))
            .chain(has(Language::ObjectiveC).then_some("-lobjc"))
            .chain((has(Language::Fortran) && is_gfortran).then_some("-lgfortran"))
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
        let directory = self.source_directory(work);
        sources.extend(native.map(|file| directory.join(&file.name)));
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
        // The Go linker skips this member. It is here so that a changed library means a new link.
        if self.libraries.has_files() {
            translation
                .members
                .push(("libraries".to_owned(), Digest::of(&self.libraries).0.into()));
        }
        // These empty members make the Go linker hand the link to the C linker.
        if self.flags.prefers_c_linker(self.session.toolchain.release()) {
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
        command.env("PWD", &self.package.directory);
        command.args(self.session.platform.c_flags());
        command.args(["-fmessage-length=0", "-gno-record-gcc-switches"]);
        command
    }

    fn compile(&self, work: &Utf8Path, source: &Utf8Path, object: &str) -> Result<String> {
        let Self { session, package, flags, compilers: [c, cxx, fortran], .. } = self;
        let language = Language::of(source.as_str());
        let (compiler, own_flags) = match language {
            Some(Language::Cxx) => (cxx, &flags.cxx),
            Some(Language::Fortran) => (fortran, &flags.fortran),
            _ => (c, &flags.c),
        };
        let mut command = self.compiler(compiler);
        command.args(self.includes(work)).args(&flags.preprocessor).args(own_flags);
        // Neither the scratch directory nor chance may show in the object.
        command.arg(format!("-ffile-prefix-map={work}={GENERATED_DIRECTORY}"));
        command.arg(format!("-frandom-seed={}/{object}", package.import_path));
        let mut recorded = package.directory.to_string();
        if session.settings.trim_path {
            recorded = format!("/_/{}", package.recorded_directory(session.settings.trim_path));
            // Headers may be anywhere in the tree. Of two rules that fit, the later one counts.
            let tree = source_tree(session, package);
            command.args(tree.map(|(root, name)| format!("-ffile-prefix-map={root}=/_/{name}")));
            command.arg(format!("-ffile-prefix-map={}={recorded}", package.directory));
        }
        if self.has_overlaid_files() {
            command.arg(format!("-ffile-prefix-map={work}/{COPIES}={recorded}"));
        }
        let step = if self.goal == Goal::Compile { "-c" } else { "-E" };
        if language != Some(Language::Fortran) {
            command.args(["-MD", "-MT", "object", "-MF", &format!("{work}/{object}.d")]);
        }
        command.args(["-o", work.join(object).as_str(), step, source.as_str()]);
        session.run(command)
    }

    /// Links the C on its own, to learn what it takes from shared libraries. Gives whether it could.
    fn list_dynamic_imports(&self, work: &Utf8Path, objects: &[String]) -> Result<bool> {
        let Self { session, package, .. } = *self;
        let has_cxx = package.files_in(&[Language::Cxx]).next().is_some();
        let trial = work.join("_cgo_.o");
        let mut command = self.compiler(&self.compilers[usize::from(has_cxx)]);
        command.arg("-o").arg(&trial).args(objects.iter().map(|name| work.join(name)));
        command.args(&self.native_objects);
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

/// The root of the tree that holds `package`, and what `-trimpath` calls that.
fn source_tree<'a>(session: &'a Session, package: &'a Package) -> Option<(&'a Utf8Path, String)> {
    let Some(module) = &package.module else {
        let distribution = package.in_distribution.then_some((&*session.toolchain.root, "GOROOT"));
        let workspace = package.workspace.as_deref().map(|root| (root, "GOPATH"));
        return distribution.or(workspace).map(|(root, name)| (root, name.to_owned()));
    };
    if module.is_main() {
        return Some((&module.directory, module.id.path.clone()));
    }
    let parent = module.directory.as_str().strip_suffix(&module.id.path).map(Utf8Path::new);
    Some(match parent.filter(|it| it.ends_with("vendor")) {
        Some(vendor) => (vendor.components().as_path(), "vendor".to_owned()),
        None => (&module.directory, format!("{}@{}", module.id.path, module.id.version)),
    })
}

fn generated_name(file: &ScannedFile, suffix: &str) -> String {
    format!("{}.{suffix}", file.name.strip_suffix(".go").unwrap_or(&file.name))
}

/// Rules, each ending in a semicolon, that make a tool record these files as the compiler would.
pub fn rewrites(session: &Session, package: &Package, paths: &[Utf8PathBuf]) -> String {
    let recorded = package.recorded_directory(session.settings.trim_path);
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
