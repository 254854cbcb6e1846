//! Export data, for vet and for the tools that ask `list -export`.
//!
//! These are tasks of their own, beside a build or without one, so a build pays nothing for them.
//! Each package is first *described*: checked, and its declarations spelled out. The file of export
//! data repeats all that those mention, so it is written only for a package of which it is wanted.

mod describe;
mod sources;

use std::sync::OnceLock;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_base::{Arena, Imports, ItemKey, Name};
use gannet_cache::{Digest, Reach};
use gannet_export::{Closure, Format, package_definition};
use gannet_host::{Error, Result};
use gannet_load::{Graph, PackageId};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub(super) use self::describe::Described;
pub(super) use self::sources::Sources;
use super::guarded;
use super::imports::AllImports;
use super::order::in_import_order;
use crate::Session;

/// A package's export data, in a file that outlasts the command.
pub struct ExportFile {
    /// Where it is.
    pub path: Utf8PathBuf,
    /// It changes with the source of the package and of all that it imports.
    pub build_id: String,
}

/// What the export data of a package holds. It stays the same when lines move.
#[derive(Serialize, Deserialize)]
pub(super) struct Summary {
    pub shape: Digest,
    /// The paths of the other packages that it mentions.
    pub packages: Vec<Name>,
}

/// The packages of a graph that have been described.
pub(super) struct Exports<'a> {
    pub session: &'a Session,
    pub graph: &'a Graph,
    imports: AllImports<'a>,
    /// A blob has been lost, so a record counts only if its blobs are whole.
    pub is_careful: bool,
    nodes: Arena<PackageId, Node>,
}

#[derive(Default)]
struct Node {
    sources: OnceLock<Result<Sources>>,
    described: OnceLock<Result<Described>>,
    summary: OnceLock<Result<Summary>>,
    file: OnceLock<Result<Digest>>,
}

impl Session {
    /// The export data of each of `packages` that has code, and whose imports have no errors.
    /// Errors come for their imports too.
    pub fn export_files(
        &self,
        graph: &Graph,
        packages: &[PackageId],
    ) -> Result<Vec<(PackageId, Result<ExportFile>)>> {
        Exports::with(self, graph, packages, |exports| {
            let file = |&id: &PackageId| {
                let build_id = exports.described(id)?.build_id();
                let path = exports.file(id).and_then(|blob| self.cache.lasting_path(blob));
                Some(path.map(|path| (id, Ok(ExportFile { path, build_id }))))
            };
            let failures = exports.failures().map(|(id, error)| Ok((id, Err(error.clone()))));
            let files: Vec<_> =
                self.pool.install(|| packages.par_iter().filter_map(file).collect());
            failures.chain(files).collect()
        })
    }

    /// The Go files that cgo makes of a package, in files that outlast the command.
    pub fn cgo_files(&self, graph: &Graph, id: PackageId) -> Result<Vec<Utf8PathBuf>> {
        let files = Sources::of(self, graph, id)?.generated(self, graph, id)?;
        files.iter().map(|file| self.cache.lasting_source(&file.text)).collect()
    }
}

impl<'a> Exports<'a> {
    /// Describes `packages` and their imports, and then does `work`. If that meets a damaged blob,
    /// makes what was lost and does it again.
    pub fn with<T>(
        session: &'a Session,
        graph: &'a Graph,
        packages: &[PackageId],
        work: impl Fn(&Self) -> Result<T>,
    ) -> Result<T> {
        let packages = graph.dependencies(packages);
        let attempt = |is_careful| {
            let nodes = graph.packages.ids().map(|_| Node::default()).collect();
            let all = Self { session, graph, imports: AllImports::new(graph), is_careful, nodes };
            all.look_ahead(&packages);
            in_import_order(&session.pool, graph, &packages, |id| {
                !graph.packages[id].has_code()
                    || all.nodes[id].described.get_or_init(|| all.describe(id)).is_ok()
            });
            if all.failures().any(|(_, error)| matches!(error, Error::DamagedCache)) {
                return Err(Error::DamagedCache);
            }
            work(&all)
        };
        match attempt(false) {
            Err(Error::DamagedCache) => session.cache.copy_all_blobs(),
            other => return other,
        }
        attempt(true)
    }

    /// Fetches what other machines have made of `packages`, with many lookups out at once.
    fn look_ahead(&self, packages: &[PackageId]) {
        let Some(pool) = self.session.lookup_pool() else { return };
        in_import_order(&pool, self.graph, packages, |id| {
            !self.graph.packages[id].has_code()
                || self.look_up(id).is_some_and(|it| self.nodes[id].described.set(Ok(it)).is_ok())
        });
        let (mut blobs, mut missing) = (Vec::new(), Vec::new());
        for &id in packages.iter().filter(|&&id| self.graph.packages[id].has_code()) {
            match self.described(id) {
                Some(described) => blobs.extend(described.blobs()),
                None => missing.push(id),
            }
        }
        let last = missing.par_iter().with_max_len(1).filter_map(|&id| self.last_blobs(id));
        blobs.extend(pool.install(|| last.flatten().collect::<Vec<_>>()));
        self.session.fetch_blobs(blobs);
    }

    /// Each package that could not be described, and why.
    pub fn failures(&self) -> impl Iterator<Item = (PackageId, &Error)> {
        self.nodes.iter().filter_map(|(id, node)| Some((id, node.described.get()?.as_ref().err()?)))
    }

    pub fn described(&self, id: PackageId) -> Option<&Described> {
        self.nodes[id].described.get()?.as_ref().ok()
    }

    /// The imports of a package that have been described.
    pub fn imports_of(&self, id: PackageId) -> impl Iterator<Item = (PackageId, &Described)> {
        let imports = self.graph.packages[id].imports.iter();
        imports.filter_map(|import| Some((import.package, self.described(import.package)?)))
    }

    /// The package that `path` means to `importer`, which imports it directly or not.
    pub fn find(&self, importer: PackageId, path: Name) -> Option<PackageId> {
        self.imports.find(importer, path)
    }

    pub fn sources(&self, id: PackageId) -> Result<&Sources> {
        let read = || Sources::of(self.session, self.graph, id);
        self.nodes[id].sources.get_or_init(read).as_ref().map_err(Error::clone)
    }

    /// A record, unless the user wants all made anew.
    pub fn known<T: serde::de::DeserializeOwned>(&self, key: Digest, reach: Reach) -> Option<T> {
        (!self.session.settings.rebuild_all).then(|| self.session.cache.get(key, reach))?
    }

    /// Whether a record that names this blob may be used.
    pub fn is_trusted(&self, blob: Digest) -> bool {
        !self.is_careful || self.session.cache.blob(blob).is_ok()
    }

    /// That of a package that has been described.
    pub fn summary(&self, id: PackageId) -> Result<&Summary> {
        let make = || {
            let key = Digest::of(&("summary", self.described(id).expect("it is described").shapes));
            if let Some(summary) = self.known(key, Reach::Local) {
                return Ok(summary);
            }
            let summary = self.with_closure(id, |closure| Summary {
                shape: Digest(closure.shape),
                packages: closure.packages().skip(1).collect(),
            })?;
            self.session.cache.put(key, Reach::Local, &summary).map(|()| summary)
        };
        self.nodes[id].summary.get_or_init(make).as_ref().map_err(Error::clone)
    }

    /// The blob of the export data of a package that has been described. Writing it again is
    /// quicker than fetching it from another machine.
    pub fn file(&self, id: PackageId) -> Result<Digest> {
        let (session, package) = (self.session, &self.graph.packages[id]);
        let make = || {
            let described = self.described(id).expect("it is described");
            let key = Digest::of(&("export data", described.origins));
            if let Some(blob) = self.known(key, Reach::Local).filter(|&it| self.is_trusted(it)) {
                return Ok(blob);
            }
            let data = session.timed("export", &package.label(), || {
                self.with_closure(id, |it| it.write(|| newest_format(&session.toolchain.root)))
            })?;
            let (header, is_main) = (&session.object_header, package.is_program());
            let archive = package_definition(header, &described.build_id(), is_main, &data);
            let blob = session.cache.put_local_blob(&archive)?;
            session.cache.put(key, Reach::Local, &blob).map(|()| blob)
        };
        self.nodes[id].file.get_or_init(make).clone()
    }

    fn with_closure<T>(&self, id: PackageId, work: impl FnOnce(Closure<'_>) -> T) -> Result<T> {
        let path = Name::new(&self.graph.packages[id].import_path);
        let spellings = Spellings { all: self, id, path };
        guarded(|| Ok(Closure::of(path, &spellings).map(work)))?.ok_or(Error::DamagedCache)
    }
}

/// The spellings of one package and of all that it imports.
struct Spellings<'a> {
    all: &'a Exports<'a>,
    id: PackageId,
    path: Name,
}

impl Imports for Spellings<'_> {
    fn item(&self, key: ItemKey) -> Option<&[u8]> {
        let is_own = key.package == self.path;
        let owner = if is_own { self.id } else { self.all.find(self.id, key.package)? };
        self.all.described(owner)?.spellings(&self.all.session.cache)?.item(key)
    }
}

/// The newest version with generic methods that the distribution in `root` reads. It changed
/// between two patch releases of Go 1.27.
pub(crate) fn newest_format(root: &Utf8Path) -> Format {
    let versions = std::fs::read_to_string(root.join("src/internal/pkgbits/version.go"));
    match versions.is_ok_and(|text| text.lines().any(|line| line.trim() == "V5")) {
        true => Format::OrderedMethods,
        false => Format::GenericMethods,
    }
}
