//! Runs the distribution's linker, unless the executable is already in place.
//!
//! The linker writes in the scratch directory, and the result is renamed over the target. So a
//! failed or interrupted build leaves the target as it was.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::{self, Read};
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;

use super::compile::Trust;
use super::info::{build_info, default_godebug};
use super::{Build, Goal};
use crate::cache::Reach;
use crate::files::Stamp;
use crate::load::{Language, quote};
use crate::{Context, Digest, Error, Event, Package, PackageId, Result, Session, Variant, fail};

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
    /// Into the cache, from where it can be run again.
    Cache,
    /// Into the session's scratch directory.
    Scratch,
    /// Nowhere: the link is made only to see that it works.
    Discard,
}

/// A program whose packages have all been compiled.
pub struct Program<'a> {
    build: &'a Build<'a>,
    main: PackageId,
    packages: Vec<PackageId>,
    info: String,
    flags: Vec<String>,
    /// The hash of all that decides the executable's bytes.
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
            vec![format!("-buildmode={}", if session.settings.pie { "pie" } else { "exe" })];
        flags.extend(match purpose {
            // Compressing would add a fifth to the time of each link.
            Purpose::Keep => vec!["-compressdwarf=false".to_owned()],
            Purpose::Run => vec!["-s".to_owned(), "-w".to_owned()],
        });
        flags.extend((!godebug.is_empty()).then(|| format!("-X=runtime.godebugDefault={godebug}")));
        flags.extend(
            (package.variant == Variant::TestMain).then(|| "-X=testing.testBinary=1".to_owned()),
        );
        flags.extend(session.settings.race.then(|| "-race".to_owned()));
        let has_cxx = packages
            .iter()
            .any(|&id| graph.packages[id].files_in(&[Language::Cxx]).next().is_some());
        let (variable, default) = if has_cxx { ("CXX", "g++") } else { ("CC", "gcc") };
        flags.push(format!(
            "-extld={}",
            session.environment.get(variable).unwrap_or(default.into())
        ));
        flags.extend_from_slice(package.flags(session, &session.settings.linker_flags));

        let mut program =
            Program { build: self, main, packages, info, flags, key: Digest::default() };
        let linker = (&session.object_header, program.recorded_root(), &program.flags);
        program.key = Digest::of(&("link", linker, &program.info, program.archives(self)));
        Ok(program)
    }

    /// Writes the archive of a package that [is built](Self::is_built) to `target`.
    pub fn write_archive(&self, id: PackageId, target: &Utf8Path) -> Result<()> {
        let bytes = self.repairing(id, |build| {
            build.session.cache.blob(build.artifacts(id).expect("the package is built").archive)
        })?;
        let is_device = is_device(target);
        if target.exists() && !is_device {
            check_replaceable(target, false)?;
        }
        let copy = self.session.scratch_directory()?.join("archive");
        fs::write(&copy, bytes)
            .and_then(|()| install(&copy, target, is_device))
            .cannot("write", target)
    }

    /// Runs `work`. If it meets a damaged blob, compiles what was lost and runs it again.
    fn repairing<T>(&self, root: PackageId, work: impl Fn(&Build<'_>) -> Result<T>) -> Result<T> {
        let result = work(self);
        if !matches!(result, Err(Error::DamagedCache)) {
            return result;
        }
        let repaired =
            Build::attempt(self.session, self.graph, &[root], Goal::Compile, Trust::VerifiedBlobs);
        let failure = repaired.failures().next().map(|(_, error)| error.clone());
        failure.map_or_else(|| work(&repaired), Err)
    }
}

impl Program<'_> {
    /// Makes the executable, and gives its path.
    pub fn link(&self, destination: &Destination) -> Result<Utf8PathBuf> {
        let session = self.build.session;
        let name = self.build.graph.packages[self.main].executable_name();
        let target = match destination {
            Destination::File(path) => path.clone(),
            Destination::Cache => session.cache.executable_path(self.key, name),
            Destination::Scratch => return self.link_in_scratch(name),
            Destination::Discard => "/dev/null".into(),
        };
        let key = Digest::of(&("executable", self.key, &target));
        let is_device = is_device(&target);
        let stamp = || Stamp::of(&target).filter(|_| !is_device);
        let is_fresh = session.cache.get(key, Reach::Local) == Some(stamp())
            && (target == "/dev/null" || stamp().is_some())
            && !session.settings.rebuild_all;
        if is_device && is_fresh {
            return Ok(target);
        } else if is_fresh {
            // To `make`, and to the cache's own trimming, it now counts as new.
            _ = File::open(&target).and_then(|file| file.set_modified(SystemTime::now()));
        } else {
            if matches!(destination, Destination::File(_)) && target.exists() && !is_device {
                check_replaceable(&target, self.was_written(&target))?;
            }
            let linked = self.link_in_scratch(name)?;
            install(&linked, &target, is_device).cannot("write", &target)?;
            if matches!(destination, Destination::Cache) {
                session.cache.count_written(target.metadata().map_or(0, |metadata| metadata.len()));
            }
        }
        session.cache.put(key, Reach::Local, &stamp())?;
        Ok(target)
    }

    /// The session, and the root package.
    pub(crate) fn context(&self) -> (&Session, &Package) {
        (self.build.session, &self.build.graph.packages[self.main])
    }

    /// Whether this very program was put at `target` before, whatever has happened to it since.
    fn was_written(&self, target: &Utf8Path) -> bool {
        let key = Digest::of(&("executable", self.key, target));
        self.build.session.cache.get::<Option<Stamp>>(key, Reach::Local).is_some()
    }

    fn recorded_root(&self) -> &str {
        let session = self.build.session;
        if session.settings.trim_path { "" } else { session.toolchain.root.as_str() }
    }

    fn archives<'b>(&self, build: &'b Build<'_>) -> Vec<(&'b str, Digest)> {
        let archive = |&id| {
            Some((build.graph.packages[id].import_path.as_str(), build.artifacts(id)?.archive))
        };
        self.packages.iter().map(archive).collect::<Option<_>>().expect("the program is built")
    }

    fn link_in_scratch(&self, name: &str) -> Result<Utf8PathBuf> {
        let output = self.build.session.scratch_directory()?.join(name);
        self.build.repairing(self.main, |build| self.run_linker(build, &output))?;
        Ok(output)
    }

    fn run_linker(&self, build: &Build<'_>, output: &Utf8Path) -> Result<()> {
        let (session, archives) = (build.session, self.archives(build));
        let require = || archives.par_iter().try_for_each(|it| session.cache.require_blob(it.1));
        session.pool.install(require)?;

        let mut config = String::new();
        for &(path, blob) in &archives {
            _ = writeln!(config, "packagefile {path}={}", session.cache.blob_path(blob));
        }
        // `go version -m` finds the text between these marks.
        let start = b"\x30\x77\xaf\x0c\x92\x74\x08\x02\x41\xe1\xc1\x07\xe6\xd6\x18\xe6";
        let end = b"\xf9\x32\x43\x31\x86\x18\x20\x72\x00\x82\x42\x10\x41\x16\xd8\xf2";
        _ = writeln!(config, "modinfo {}", quote(&[start, self.info.as_bytes(), end].concat()));
        let config_path = session.scratch_directory()?.join("importcfg");
        fs::write(&config_path, config).cannot("write", &config_path)?;

        let mut command = session.tool("link");
        command.env("GOROOT", self.recorded_root());
        command.args(["-o", output.as_str(), "-importcfg", config_path.as_str()]);
        command.arg(format!("-buildid={0:.20}/{0:.20}", self.key)).args(&self.flags);
        command.args(archives.last().map(|&(_, blob)| session.cache.blob_path(blob)));
        let label = build.graph.packages[self.main].label();
        match session.timed("link", &label, || session.run(command)) {
            Ok(printed) if printed.is_empty() => {}
            Ok(printed) => session.report(Event::Notice(printed.trim_end())),
            // Another build may have trimmed the cache meanwhile.
            Err(error) => {
                let verified =
                    archives.iter().try_for_each(|it| session.cache.blob(it.1).map(drop));
                return verified.and(Err(error));
            }
        }
        Ok(())
    }
}

fn is_device(path: &Utf8Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir())
}

/// A slip such as `-o main.go` must not cost the user a file.
fn check_replaceable(target: &Utf8Path, is_known: bool) -> Result<()> {
    if target.is_dir() {
        fail!(
            "cannot write the executable {target}: a directory has that name; choose another with -o"
        );
    }
    let mut start = Vec::new();
    File::open(target)
        .and_then(|file| file.take(4).read_to_end(&mut start))
        .cannot("read", target)?;
    let marks: [&[u8]; 5] = [b"\x7fELF", b"!<ar", b"MZ", b"\xcf\xfa\xed\xfe", b"\0asm"];
    if !(start.is_empty() || is_known || marks.iter().any(|mark| start.starts_with(mark))) {
        fail!("will not overwrite {target}, which is not an executable");
    }
    Ok(())
}

fn install(linked: &Utf8Path, target: &Utf8Path, is_device: bool) -> io::Result<()> {
    if is_device {
        io::copy(&mut File::open(linked)?, &mut File::options().write(true).open(target)?)?;
        return fs::remove_file(linked);
    }
    let directory = target.parent().unwrap_or(".".into());
    fs::create_dir_all(directory)?;
    if fs::rename(linked, target).is_err() {
        // The target is on another file system.
        let copy = tempfile::NamedTempFile::new_in(directory)?.into_temp_path();
        fs::copy(linked, &copy)?;
        copy.persist(target)?;
        fs::remove_file(linked)?;
    }
    Ok(())
}
