//! A directory's files, with what is remembered of them between builds.
//!
//! The cache keeps, for each directory, every file's stamp beside its hash and header. A warm build
//! therefore costs one `stat` for each file, and reads only the files that have changed.
//!
//! The names are remembered too, under the directory's own stamp, but only in the distribution and in
//! downloaded modules. The user's source may be on a file system whose directories keep no times.
//! The records of the distribution share a [`Shelf`], as do those of each downloaded module.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gannet_cache::{Digest, Reach, Shelf};
use gannet_host::{Context, Directory, EntryKind, Result, Stamp, below};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{LoadContext, ScannedFile, is_source_name};

/// Which of a directory's files are wanted. Each group is remembered apart.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Group {
    Sources,
    Tests,
    /// The files named on the command line, which are not remembered.
    Named,
    Embedded,
    EmbeddedInTests,
    EmbeddedInExternalTests,
}

/// The entries that could be sources, sorted.
type Listing = Vec<(String, EntryKind)>;

#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// The stamp of the directory, if `listing` is remembered.
    stamp: Option<Stamp>,
    listing: Listing,
    /// Sorted by name.
    files: Vec<Arc<ScannedFile>>,
}

/// One group of a directory's files.
pub struct Folder<'a> {
    context: &'a LoadContext<'a>,
    pub path: Utf8PathBuf,
    group: Group,
    /// Absent if the overlay has a say, or there is no such directory.
    handle: Option<Directory>,
    /// Present if it is in the distribution or in a downloaded module.
    shelf: Option<Arc<Shelf>>,
    key: Digest,
    record: Record,
    /// The record is no longer that of the cache.
    is_renewed: bool,
}

impl<'a> Folder<'a> {
    /// For files whose names are known.
    pub fn open(context: &'a LoadContext<'a>, path: &Utf8Path, group: Group) -> Self {
        let is_overlaid = context.files.overlaid_below(path).next().is_some();
        let handle = (!is_overlaid).then(|| Directory::open(path)).flatten();
        let key = Digest::of(&("scan", context.cache.compiler, path, group));
        let may_be_known = group != Group::Named && (is_overlaid || handle.is_some());
        let shelf = installed_tree(context, path.as_str())
            .map(|tree| context.cache.shelf(Digest::of(&("scans", context.cache.compiler, tree))));
        let record = match &shelf {
            _ if !may_be_known => None,
            Some(shelf) => shelf.get(key),
            None => context.cache.get(key, Reach::Local),
        };
        let (path, record) = (path.to_owned(), record.unwrap_or_default());
        Self { context, path, group, handle, shelf, key, record, is_renewed: false }
    }

    /// For files that are found by their [names](Self::names).
    pub fn list(context: &'a LoadContext<'a>, path: &Utf8Path, group: Group) -> Result<Self> {
        let mut folder = Self::open(context, path, group);
        let is_installed = folder.shelf.is_some();
        let stamp = folder.handle.as_ref().filter(|_| is_installed).and_then(|it| it.stamp("."));
        if stamp.is_none() || stamp != folder.record.stamp {
            folder.record.stamp = stamp.filter(|stamp| stamp.is_settled());
            folder.record.listing = context.files.list(path).cannot("read", path)?;
            folder.record.listing.retain(|(name, _)| name.ends_with(".go") || is_source_name(name));
            folder.is_renewed = folder.record.stamp.is_some();
        }
        Ok(folder)
    }

    /// Those of its Go files and other sources, sorted.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let is_file = |(name, kind): &&(String, EntryKind)| {
            *kind == EntryKind::File || self.context.files.is_file(&self.path.join(name))
        };
        self.record.listing.iter().filter(is_file).map(|(name, _)| name.as_str())
    }

    /// Whether it has a Go file, whatever its build constraints.
    pub fn has_go_file(&self) -> bool {
        self.names().any(|name| name.ends_with(".go"))
    }

    /// Scans the files that have these `names`.
    pub fn scan(self, names: &[String]) -> Result<Vec<Arc<ScannedFile>>> {
        let Self { context, path, group, handle, shelf, key, mut record, is_renewed } = self;
        let mut known = std::mem::take(&mut record.files).into_iter().peekable();
        let (mut files, mut changed) = (Vec::with_capacity(names.len()), Vec::new());
        for name in names {
            let stamp = match &handle {
                Some(handle) => handle.stamp(name),
                None => Stamp::of(context.files.actual(&path.join(name))),
            };
            while known.next_if(|file| file.name < *name).is_some() {}
            match known.next_if(|it| it.name == *name && stamp.is_some() && it.stamp == stamp) {
                Some(file) => files.push(file),
                None => changed.push((name, stamp.filter(|stamp| stamp.is_settled()))),
            }
        }
        // This thread may take up other packages while it waits, and open files are limited.
        drop(handle);
        let read = changed.par_iter().map(|&(name, stamp)| {
            let bytes = context.files.read(&path.join(name))?;
            let file = match group {
                Group::Sources | Group::Tests | Group::Named => ScannedFile::of_source(name, bytes),
                _ => ScannedFile::of_data(name, &bytes),
            };
            Ok(Arc::new(ScannedFile { stamp, ..file }))
        });
        for file in read.collect::<Vec<Result<_>>>() {
            files.push(file?);
        }
        record.files = files;
        if group != Group::Named {
            record.files.sort_by(|a, b| a.name.cmp(&b.name));
            record.listing.retain(|_| record.stamp.is_some());
            if is_renewed || changed.iter().any(|(_, stamp)| stamp.is_some()) {
                match shelf {
                    Some(shelf) => shelf.put(key, &record),
                    None => context.cache.put(key, Reach::Local, &record)?,
                }
            }
        }
        Ok(record.files)
    }
}

/// The root of the distribution or of the downloaded module that holds `path`, if any does.
fn installed_tree<'a>(context: &LoadContext<'a>, path: &'a str) -> Option<&'a str> {
    let distribution = context.toolchain.root.as_str();
    if below(path, distribution).is_some() {
        return Some(distribution);
    }
    let rest = below(path, context.module_cache?.as_str())?;
    let within = rest.split_once('@').and_then(|(_, it)| it.find('/').map(|at| it.len() - at));
    Some(&path[..path.len() - within.unwrap_or(0)])
}
