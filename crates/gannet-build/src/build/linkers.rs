//! Links a program with Gannet's linker, or with the distribution's where that one is needed.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_cache::{Digest, LargeBlob, Reach};
use gannet_host::process::query;
use gannet_host::{Context, Error, Event, Result, Stamp, find_program};
use gannet_link::{Bytes, Id, Options, Request, Store};
use gannet_load::{Package, PackageId, quote};
use gannet_target::System;
use gannet_target::link::SELF_CONTAINED;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Build;
use super::link::EXTERNAL_LINKING;
use super::output::write_executable;
use crate::Session;

/// One run of a linker.
pub struct Link<'a> {
    pub build: &'a Build<'a>,
    /// Each after its imports, so the program's own is last.
    pub packages: &'a [PackageId],
    /// Those for Go's linker.
    pub flags: Vec<String>,
    /// What `go version -m` shows.
    pub info: &'a str,
    /// The distribution's directory, if the program may know it.
    pub root: &'a str,
}

impl Link<'_> {
    /// Writes the executable, if it is `wanted`. Gives what the linker printed.
    pub fn run(&self, output: &Utf8Path, is_wanted: bool) -> Result<String> {
        let session = self.build.session;
        let label = self.all().last().map(|it| it.0.label()).unwrap_or_default();
        session.timed("link", &label, || match self.link_here() {
            Ok(executable) => {
                session.report(Event::Command(&format!("# gannet: linked {output}")));
                is_wanted.then(|| write_executable(&executable, output)).transpose()?;
                Ok(String::new())
            }
            Err(gannet_link::Error::Unsupported(reason)) => {
                session.report(Event::Command(&format!(
                    "# gannet: Go's linker links this, as {reason}"
                )));
                self.run_stock_linker(output)
            }
            Err(gannet_link::Error::Invalid(lines)) => Err(Error::Tool(lines + "\n")),
            Err(gannet_link::Error::Lost) => Err(Error::DamagedCache),
        })
    }

    /// Each package, with its archive.
    fn all(&self) -> impl Iterator<Item = (&Package, Digest)> {
        let archive = |id| self.build.artifacts(id).expect("the program is built").archive.digest;
        self.packages.iter().map(move |&id| (&self.build.graph.packages[id], archive(id)))
    }

    /// `go version -m` finds the text between these marks.
    fn marked_info(&self) -> Vec<u8> {
        let start = b"\x30\x77\xaf\x0c\x92\x74\x08\x02\x41\xe1\xc1\x07\xe6\xd6\x18\xe6";
        let end = b"\xf9\x32\x43\x31\x86\x18\x20\x72\x00\x82\x42\x10\x41\x16\xd8\xf2";
        [start, self.info.as_bytes(), end].concat()
    }

    fn link_here(&self) -> gannet_link::Result<gannet_link::Executable> {
        let session = self.build.session;
        let unsupported = |reason| Err(gannet_link::Error::Unsupported(reason));
        if let Some(mode) = session.environment.get(EXTERNAL_LINKING) {
            return unsupported(format!("{EXTERNAL_LINKING} is {mode}"));
        }
        if session.platform.system != System::Linux {
            return unsupported(format!("it is for {}", session.platform.system.name()));
        }
        let experiments = session.load_context().experiments;
        if !experiments.split(',').any(|it| it == "dwarf5") {
            return unsupported("this distribution's assembler writes an older DWARF".into());
        }
        // A vendor's build may have several words here.
        let words = session.object_header.split(' ').skip(4).take_while(|it| !it.contains('='));
        let version = &Vec::from_iter(words).join(" ");
        let options = Options::new(session.target(), self.root, version, self.marked_info());
        let options = options.with_flags(&self.flags)?;
        let profile = self.all().last().and_then(|it| it.0.profile.as_ref());
        let options = options.with_hot_code(profile.into_iter().flat_map(|it| it.contents.names()));
        // The linker would find this too, but only after it had read every archive.
        let is_foreign =
            |it: &&Package| it.uses_cgo() && !SELF_CONTAINED.contains(&&*it.import_path);
        if let Some(package) = self.all().map(|it| it.0).find(is_foreign) {
            return unsupported(format!("{} has C", package.import_path));
        }

        let (mut base, mut top, mut edited) = (Vec::new(), Vec::new(), FxHashSet::default());
        for (&id, (package, archive)) in self.packages.iter().zip(self.all()) {
            let is_in_base = is_settled(package)
                && !package.imports.iter().any(|it| edited.contains(&it.package));
            edited.extend((!is_in_base).then_some(id));
            let package = gannet_link::Package {
                path: package.symbol_path(),
                archive: archive.0,
                is_support: false,
            };
            if is_in_base { base.push(package) } else { top.push(package) }
        }
        // The order of the program's own imports must not show in the base.
        base.sort_by_key(|package| package.path);
        let support =
            self.all().any(|it| it.0.uses_cgo()).then(|| support_library(session)).flatten();
        base.extend(support.iter().map(|it| gannet_link::Package {
            path: "libgcc",
            archive: it.1.0,
            is_support: true,
        }));
        let blobs = self.packages.iter().filter_map(|&id| Some(self.build.artifacts(id)?.archive));
        let blobs = blobs.map(|blob| (blob.digest.0, blob)).collect();
        let store = Archives { session, blobs, support };
        session.linker.link(&Request {
            base: &base,
            top: &top,
            options: &options,
            store: &store,
            pool: &session.pool,
        })
    }

    fn run_stock_linker(&self, output: &Utf8Path) -> Result<String> {
        let (session, archives) = (self.build.session, Vec::from_iter(self.all()));
        let require = || archives.par_iter().try_for_each(|it| session.cache.require_blob(it.1));
        session.pool.install(require)?;

        let mut config = String::new();
        for &(package, blob) in &archives {
            _ = writeln!(
                config,
                "packagefile {}={}",
                package.import_path,
                session.cache.blob_path(blob)
            );
        }
        _ = writeln!(config, "modinfo {}", quote(&self.marked_info()));
        let config_path = session.scratch_directory()?.join("importcfg");
        fs::write(&config_path, &config).cannot("write", &config_path)?;

        let mut command = session.tool("link");
        command.env("GOROOT", self.root);
        command.envs(session.environment.get(EXTERNAL_LINKING).map(|it| (EXTERNAL_LINKING, it)));
        command.args(["-o", output.as_str(), "-importcfg", config_path.as_str()]).args(&self.flags);
        command.args(archives.last().map(|&(_, blob)| session.cache.blob_path(blob)));
        session.run(command).map_err(|error| {
            // Another build may have trimmed the cache meanwhile, and yet another refilled it.
            let is_lost =
                [&config, &error.to_string()].iter().all(|it| session.cache.is_named_in(it))
                    || archives.iter().any(|it| session.cache.blob(it.1).is_err());
            if is_lost { Error::DamagedCache } else { error }
        })
    }
}

/// Whether `package` is seldom edited: it is standard, or is of a published version of a module.
fn is_settled(package: &Package) -> bool {
    let path = &package.import_path;
    let is_standard =
        package.in_distribution && (!path.starts_with("cmd/") || path.starts_with("cmd/vendor/"));
    let source = package.module.as_ref().map(|it| it.replacement.as_ref().unwrap_or(&it.id));
    !package.is_program() && (is_standard || source.is_some_and(|it| !it.version.is_empty()))
}

/// The C compiler's library of support routines, and a hash that changes with it.
fn support_library(session: &Session) -> Option<(Utf8PathBuf, Digest)> {
    let words = session.environment.words("CC", "gcc").ok()?;
    let compiler = find_program(words.first()?)?;
    let key = Digest::of(&("support library", &words, &compiler, Stamp::of(&compiler)));
    let path: Utf8PathBuf = session.cache.get(key, Reach::Local).or_else(|| {
        let mut command = Command::new(&compiler);
        let path = Utf8PathBuf::from(
            query(command.args(&words[1..]).arg("-print-libgcc-file-name")).ok()?.trim(),
        );
        session.cache.put(key, Reach::Local, &path).ok().map(|()| path)
    })?;
    let digest = Digest::of(&(&path, Stamp::of(&path)?));
    Some((path, digest))
}

/// The cache, as the linker sees it.
struct Archives<'a> {
    session: &'a Session,
    blobs: FxHashMap<Id, LargeBlob>,
    support: Option<(Utf8PathBuf, Digest)>,
}

impl Archives<'_> {
    fn key(&self, key: Id) -> Digest {
        Digest::of(&(self.session.cache.compiler, key))
    }
}

impl Store for Archives<'_> {
    fn archive(&self, id: Id) -> Option<Bytes> {
        match &self.support {
            Some((path, digest)) if digest.0 == id => fs::read(path).ok().map(Bytes::from),
            _ => self.session.cache.mapped_blob(self.blobs[&id]).ok(),
        }
    }

    fn kept(&self, key: Id) -> Option<Bytes> {
        (!self.session.settings.rebuild_all)
            .then(|| self.session.cache.link_result(self.key(key)))?
    }

    fn keep(&self, key: Id, pieces: &[Bytes]) {
        self.session.cache.put_link_result(self.key(key), pieces);
    }
}
