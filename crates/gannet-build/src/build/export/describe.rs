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
        let (cache, sources) = (&self.session.cache, self.sources(id)?);
        let path = &self.graph.packages[id].import_path;
        let of_imports = |hash: fn(&Described) -> Digest| {
            Digest::of(&Vec::from_iter(self.imports_of(id).map(|(_, import)| hash(import))))
        };
        let checked = of_imports(|it| it.checked);
        let key = Digest::of(&("description", sources.digest, checked));
        let known = (!self.session.settings.rebuild_all)
            .then(|| cache.get_and_use(key, Reach::Shared, Record::blobs));
        let record = match known.flatten().filter(|record| self.is_whole(record)) {
            Some(record) => record,
            None => {
                let record = self.reuse_or_check(id, sources)?;
                cache.put(key, Reach::Shared, &record).map(|()| record)?
            }
        };
        Ok(Described {
            record,
            declarations: Table::cached(record.declarations),
            spellings: OnceLock::new(),
            checked: Digest::of(&(path, record.declarations, checked)),
            shapes: Digest::of(&(cache.compiler, path, record.shape, of_imports(|it| it.shapes))),
            origins: Digest::of(&(sources.digest, of_imports(|it| it.origins))),
        })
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
        let key = Digest::of(&("last description", sources.digest));
        if let Some((record, reads)) = self.known::<(Record, Vec<Reads>)>(key, Reach::Shared)
            && self.is_whole(&record)
            && self.view(id).first_change(&reads)?.is_none()
        {
            return Ok(record);
        }
        let label = self.graph.packages[id].label();
        let history = self.session.timed("describe", &label, || self.check(id, sources))?;
        self.session.cache.put(key, Reach::Shared, &history).map(|()| history.0)
    }

    fn check(&self, id: PackageId, sources: &Sources) -> Result<(Record, Vec<Reads>)> {
        let (session, package) = (self.session, &self.graph.packages[id]);
        let mut files = Vec::new();
        for file in Sources::plain(package) {
            let path = Name::new(package.directory.join(&file.name).as_str());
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
