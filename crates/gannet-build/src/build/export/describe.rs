//! Checks one package and spells out its declarations, unless the cache has them.
//!
//! As for a compilation, one record is keyed by the declarations of all that the package imports,
//! and another serves while the items that the checker read are the same.

use std::sync::OnceLock;

use gannet_base::{Interface, Name, Source};
use gannet_cache::{Cache, Digest, Reach};
use gannet_export::Setting;
use gannet_host::Result;
use gannet_load::PackageId;
use serde::{Deserialize, Serialize};

use super::{Exports, Sources};
use crate::build::cgo::GENERATED_DIRECTORY;
use crate::build::guarded;
use crate::build::reads::{Reads, Table, View};

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Record {
    /// The blob of what the checker needs of it, to check its importers.
    declarations: Digest,
    spellings: Digest,
    /// The hash of its spellings, but for positions.
    shape: Digest,
    may_wrap_print: bool,
}

impl Record {
    fn blobs(&self) -> [Digest; 2] {
        [self.declarations, self.spellings]
    }
}

/// A description, and what the checker read of the imports for it.
type Last = (Record, Vec<Reads>);

fn last_key(sources: &Sources) -> Digest {
    Digest::of(&("last description", sources.digest))
}

/// A package without errors. Each of its hashes covers all that it imports, too.
pub struct Described {
    record: Record,
    declarations: Table,
    spellings: OnceLock<Option<Interface>>,
    /// The hash of what importers are checked against.
    checked: Digest,
    /// The hash of the spellings, but for positions.
    pub shapes: Digest,
    /// The hash of the source.
    pub origins: Digest,
}

impl Described {
    pub fn blobs(&self) -> [Digest; 2] {
        self.record.blobs()
    }

    pub fn spellings(&self, cache: &Cache) -> Option<&Interface> {
        let open = || Interface::open(cache.blob(self.record.spellings).ok()?).ok();
        self.spellings.get_or_init(open).as_ref()
    }

    /// Whether vet may find that one of its functions takes arguments as `fmt.Print` does.
    pub fn may_wrap_print(&self) -> bool {
        self.record.may_wrap_print
    }

    /// Linters key their own caches by this, so it has to follow every edit.
    pub fn build_id(&self) -> String {
        format!("{0:.20}/{0:.20}", self.origins)
    }
}

impl Exports<'_> {
    pub(super) fn describe(&self, id: PackageId) -> Result<Described> {
        if let Some(described) = self.look_up(id) {
            return Ok(described);
        }
        let sources = self.sources(id)?;
        let record = self.reuse_or_check(id, sources)?;
        self.session.cache.put(self.exact_key(id, sources), Reach::Shared, &record)?;
        Ok(self.complete(id, sources, record))
    }

    /// The description of the package exactly as it is, if the cache has that.
    pub(super) fn look_up(&self, id: PackageId) -> Option<Described> {
        let cache = &self.session.cache;
        let sources = self.sources(id).ok().filter(|_| !self.session.settings.rebuild_all)?;
        // Whoever shares such a record shares the last description too.
        let is_new = cache.is_unknown_abroad(last_key(sources));
        let reach = if is_new { Reach::Local } else { Reach::Shared };
        let record = cache.get_and_use(self.exact_key(id, sources), reach, Record::blobs)?;
        self.is_whole(&record).then(|| self.complete(id, sources, record))
    }

    /// The blobs of the last description of these files, whatever their imports were then.
    pub(super) fn last_blobs(&self, id: PackageId) -> Option<[Digest; 2]> {
        let last: Option<Last> = self.known(last_key(self.sources(id).ok()?), Reach::Shared);
        Some(last?.0.blobs())
    }

    fn of_imports(&self, id: PackageId, hash: fn(&Described) -> Digest) -> Vec<Digest> {
        self.imports_of(id).map(|(_, import)| hash(import)).collect()
    }

    fn exact_key(&self, id: PackageId, sources: &Sources) -> Digest {
        Digest::of(&("description", sources.digest, self.of_imports(id, |it| it.checked)))
    }

    fn complete(&self, id: PackageId, sources: &Sources, record: Record) -> Described {
        let (path, compiler) = (&self.graph.packages[id].import_path, self.session.cache.compiler);
        Described {
            record,
            declarations: Table::cached(record.declarations),
            spellings: OnceLock::new(),
            checked: Digest::of(&(path, record.declarations, self.of_imports(id, |it| it.checked))),
            shapes: Digest::of(&(
                compiler,
                path,
                record.shape,
                self.of_imports(id, |it| it.shapes),
            )),
            origins: Digest::of(&(sources.digest, self.of_imports(id, |it| it.origins))),
        }
    }

    fn is_whole(&self, record: &Record) -> bool {
        record.blobs().into_iter().all(|blob| self.is_trusted(blob))
    }

    fn view(&self, id: PackageId) -> View<'_> {
        View::new(&self.session.cache, move |path| {
            let described = self.find(id, path).and_then(|found| self.described(found));
            [described.map(|it| &it.declarations), None]
        })
    }

    fn reuse_or_check(&self, id: PackageId, sources: &Sources) -> Result<Record> {
        let key = last_key(sources);
        if let Some((record, reads)) = self.known::<Last>(key, Reach::Shared)
            && self.is_whole(&record)
            && self.view(id).first_change(&reads)?.is_none()
        {
            return Ok(record);
        }
        let label = self.graph.packages[id].label();
        let history = self.session.timed("describe", &label, || self.check(id, sources))?;
        self.session.cache.put(key, Reach::Shared, &history).map(|()| history.0)
    }

    fn check(&self, id: PackageId, sources: &Sources) -> Result<Last> {
        let (session, package) = (self.session, &self.graph.packages[id]);
        let mut files = Vec::new();
        for file in Sources::plain(package) {
            let path = Name::new(package.path_of(&file.name).as_str());
            files.push(Source::new(path, package.contents(&session.files, file)?));
        }
        let generated = sources.generated(session, self.graph, id)?;
        files.extend(generated.into_iter().map(|file| Source::new(file.path, file.text)));
        let recorded = package.recorded_directory(session.settings.trim_path);
        let (release, import_map) = (session.toolchain.release(), &sources.import_map[..]);
        let config = gannet_types::Config {
            path: Name::new(&package.import_path),
            import_map,
            release,
            language: sources.language,
            is_std: sources.is_std,
            is_complete: sources.is_complete,
            is_only_checked: true,
            trim_path: &[
                (package.directory.to_string(), recorded),
                (GENERATED_DIRECTORY.to_owned(), String::new()),
            ],
        };
        let setting = Setting { release, import_map, root: session.toolchain.root.as_str() };
        let ((declarations, description), reads) = self.view(id).record(|view| {
            guarded(|| {
                let mut checked = gannet_types::check(config, files, view)?;
                Ok((checked.export(), gannet_export::describe(&mut checked, setting, view)))
            })
        })?;
        let record = Record {
            declarations: session.cache.put_blob(&declarations)?,
            spellings: session.cache.put_blob(&description.spellings)?,
            shape: Digest(description.shape),
            may_wrap_print: description.may_wrap_print,
        };
        Ok((record, reads))
    }
}
