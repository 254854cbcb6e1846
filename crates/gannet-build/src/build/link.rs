//! Plans a link, and makes it unless the executable is already in place.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_cache::{Digest, Reach};
use gannet_host::{Context, Error, Result, Stamp, find_program, split_flag, split_words};
use gannet_load::{Language, Package, PackageId, Variant};
use gannet_target::runtime::{DEFAULT_GODEBUG, IS_TEST_BINARY};
use serde::{Deserialize, Serialize};

use super::info::{build_info, default_godebug};
use super::linkers::Link;
use super::output::{install, refresh};
use super::{Build, Goal};
use crate::Session;

/// The setting that chooses between Go's linker and the system's.
pub const EXTERNAL_LINKING: &str = "GO_EXTLINK_ENABLED";
/// The variables by which the system's linker finds its parts and libraries, or that it records.
const SYSTEM_LINKER_VARIABLES: [&str; 4] =
    ["COMPILER_PATH", "GCC_EXEC_PREFIX", "LD_RUN_PATH", "LIBRARY_PATH"];

/// What an executable is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The user keeps it, so it has debug information and says what revision it was built from.
    Keep,
    /// It is run once.
    Run,
}

/// Where an executable goes.
#[derive(Clone, Debug)]
pub enum Destination {
    /// To this file.
    File(Utf8PathBuf),
    /// Into the cache, from where it can be run again, or else into the scratch directory.
    Cache,
    /// Into the session's scratch directory.
    Scratch,
    /// Nowhere: the link is made only to see that it works.
    Discard,
}

/// An executable that is in place.
pub struct Linked {
    /// Where it is.
    pub path: Utf8PathBuf,
    /// What the linker printed when it made it.
    pub printed: String,
}

/// What the cache knows of the last link to one place.
#[derive(Serialize, Deserialize)]
struct Written {
    /// Nothing if the executable was discarded.
    stamp: Option<Stamp>,
    printed: String,
}

/// A program whose packages have all been compiled.
pub struct Program<'a> {
    pub(super) build: &'a Build<'a>,
    main: PackageId,
    pub(super) packages: Vec<PackageId>,
    info: String,
    flags: Vec<String>,
    /// The name of its file, where the user does not choose one.
    pub(super) name: String,
    /// The hash of the linker's inputs, which is the same on every machine.
    pub(super) build_id: Digest,
    /// The hash of all that decides the executable's bytes, this machine's linkers included.
    pub(crate) key: Digest,
}

impl Build<'_> {
    /// Plans the link of a program that [is built](Self::is_built).
    pub fn program(&self, main: PackageId, purpose: Purpose) -> Result<Program<'_>> {
        let (session, graph) = (self.session, self.graph);
        let package = &graph.packages[main];
        let mut packages = graph.dependencies(&[main]);
        packages.retain(|&id| graph.packages[id].has_code());
        let godebug = default_godebug(session, graph, package)?;
        let info = build_info(session, graph, &packages, &godebug, purpose)?;

        let mut flags =
            vec![format!("-buildmode={}", if session.links_pie() { "pie" } else { "exe" })];
        flags.extend(match purpose {
            Purpose::Keep => Vec::new(),
            // The runtime's tests disassemble their own executable.
            Purpose::Run if package.import_path == "runtime.test" => Vec::new(),
            Purpose::Run => vec!["-s".to_owned(), "-w".to_owned()],
        });
        flags.extend((!godebug.is_empty()).then(|| format!("-X={DEFAULT_GODEBUG}={godebug}")));
        flags.extend(
            (package.variant == Variant::TestMain).then(|| format!("-X={IS_TEST_BINARY}=1")),
        );
        flags.extend(
            session.settings.install_suffix.iter().map(|it| format!("-installsuffix={it}")),
        );
        flags.extend(session.settings.library.map(|it| format!("-buildmode={}", it.mode())));
        flags.extend(session.settings.race.then(|| "-race".to_owned()));
        let has_cxx = packages
            .iter()
            .any(|&id| graph.packages[id].files_in(&[Language::Cxx]).next().is_some());
        let [c, cxx] = session.platform.system.c_compilers();
        let (variable, default) = if has_cxx { ("CXX", cxx) } else { ("CC", c) };
        flags.push(format!(
            "-extld={}",
            session.environment.get(variable).unwrap_or(default.into())
        ));
        flags.extend_from_slice(session.settings.linker_flags.of(package, &session.directory));

        let tested = graph.tests.iter().find(|test| test.main == Some(main));
        let name = match tested {
            Some(test) => graph.packages[test.package].test_executable_name(),
            None => package.executable_name().to_owned(),
        };
        let name = session.file_name(&name);
        let (build_id, key) = Default::default();
        let mut program = Program { build: self, main, packages, info, flags, name, build_id, key };
        let mode = session.environment.get(EXTERNAL_LINKING);
        let linker = (&session.object_header, program.recorded_root(), &program.flags, mode);
        let hot = Vec::from_iter(package.profile.iter().flat_map(|it| it.contents.names()));
        program.build_id =
            Digest::of(&("link", linker, &program.info, program.archives(self), hot));
        let variables = SYSTEM_LINKER_VARIABLES.map(std::env::var_os);
        let tools = (session.cache.compiler, program.tool_stamps());
        program.key = Digest::of(&(program.build_id, tools, variables));
        Ok(program)
    }

    /// Writes the archive of a package that [is built](Self::is_built) to `target`.
    pub fn write_archive(&self, id: PackageId, target: &Utf8Path) -> Result<()> {
        let bytes = self.repairing(id, |build| {
            build
                .session
                .cache
                .blob(build.artifacts(id).expect("the package is built").archive.digest)
        })?;
        let copy = self.session.scratch_directory()?.join("archive");
        fs::write(&copy, bytes).cannot("write", &copy)?;
        install(&copy, target).map(drop)
    }

    /// Runs `work`. If it meets a damaged blob, compiles what was lost and runs it again.
    pub(super) fn repairing<T>(
        &self,
        root: PackageId,
        work: impl Fn(&Build<'_>) -> Result<T>,
    ) -> Result<T> {
        let result = work(self);
        if !matches!(result, Err(Error::DamagedCache)) {
            return result;
        }
        let repaired = Build::repair(self.session, self.graph, &[root], Goal::Compile);
        let failure = repaired.failures().next().map(|(_, error)| error.clone());
        failure.map_or_else(|| work(&repaired), Err)
    }
}

impl<'a> Program<'a> {
    /// Makes the executable, unless it is in place already.
    pub fn link(&self, destination: &Destination) -> Result<Linked> {
        let session = self.build.session;
        let target = match destination {
            Destination::File(path) => path.clone(),
            Destination::Cache => session.cache.executable_path(self.key, &self.name),
            Destination::Scratch => return self.link_in_scratch(true),
            Destination::Discard => Utf8PathBuf::new(),
        };
        let key = Digest::of(&("link to", self.key, &target));
        let known = session.cache.get(key, Reach::Local).filter(|_| !session.settings.rebuild_all);
        // To `make`, and to the cache's own trimming, an executable that serves counts as new.
        let fresh = known.and_then(|known: Written| match known.stamp {
            Some(stamp) => Some(Written { stamp: Some(refresh(&target, stamp)?), ..known }),
            None => matches!(destination, Destination::Discard).then_some(known),
        });
        let written = match fresh {
            Some(written) => written,
            None => {
                let is_wanted = !matches!(destination, Destination::Discard);
                let Linked { path, printed } = self.link_in_scratch(is_wanted)?;
                let stamp = match destination {
                    Destination::File(_) => install(&path, &target)?,
                    Destination::Cache => {
                        session.cache.count_written(path.metadata().map_or(0, |it| it.len()));
                        let Ok(stamp) = install(&path, &target) else {
                            return Ok(Linked { path, printed });
                        };
                        stamp
                    }
                    _ => fs::remove_file(&path).ok().and(None),
                };
                Written { stamp, printed }
            }
        };
        // Without this record the next build only links again.
        _ = session.cache.put(key, Reach::Local, &written);
        Ok(Linked { path: target, printed: written.printed })
    }

    /// The session, and the root package.
    pub(crate) fn context(&self) -> (&'a Session, &'a Package) {
        (self.build.session, &self.build.graph.packages[self.main])
    }

    /// The stamps of Go's linker, of the system's, and of any file that holds flags for them.
    fn tool_stamps(&self) -> Vec<Option<Stamp>> {
        let mut files = vec![self.build.session.toolchain.tool_path("link")];
        for (index, word) in self.flags.iter().enumerate() {
            files.extend(word.strip_prefix('@').map(Utf8PathBuf::from));
            if let Some(("extld", attached)) = split_flag(word) {
                let command = attached.or(self.flags.get(index + 1).map(String::as_str));
                let words = split_words(command.unwrap_or_default()).unwrap_or_default();
                files.extend(words.iter().map(|it| find_program(it).unwrap_or(it.into())));
            }
        }
        files.iter().map(Stamp::of).collect()
    }

    fn recorded_root(&self) -> &str {
        let session = self.build.session;
        if session.settings.trim_path { "" } else { session.toolchain.root.as_str() }
    }

    fn archives<'b>(&self, build: &'b Build<'_>) -> Vec<(&'b str, Digest)> {
        let archive = |&id| {
            Some((
                build.graph.packages[id].import_path.as_str(),
                build.artifacts(id)?.archive.digest,
            ))
        };
        self.packages.iter().map(archive).collect::<Option<_>>().expect("the program is built")
    }

    fn link_in_scratch(&self, is_wanted: bool) -> Result<Linked> {
        let (session, package) = self.context();
        let directory = session.scratch_directory()?;
        self.fetch_archives();
        // A test finds the source of its main package beside its executable, as under `go test`.
        if let Some(text) = &package.generated {
            let path = directory.join(&package.go_files[0].name);
            fs::write(&path, text).cannot("write", &path)?;
        }
        let path = directory.join(&self.name);
        let id = format!("-buildid={0:.20}/{0:.20}", self.build_id);
        let printed = self.build.repairing(self.main, |build| {
            let flags = [std::slice::from_ref(&id), &self.flags].concat();
            let (packages, info, root) = (&self.packages, &self.info, self.recorded_root());
            Link { build, packages, flags, info, root }.run(&path, is_wanted)
        })?;
        Ok(Linked { path, printed })
    }
}
