//! Decides which packages keep [`Records`] of their functions, and finds those of the last compilation.

use gannet_cache::{Digest, LargeBlob};
use gannet_compile::{Base, EncodedRecords, Records, SourceFile};
use gannet_host::Result;
use gannet_load::Package;
use serde::{Deserialize, Serialize};

use super::Goal;
use super::nodes::Job;
use super::reads::Reads;
use super::reuse::History;

/// A smaller package compiles so quickly that its first edit need not be prepared for.
const LARGE_SOURCE: usize = 128 << 10;

/// Whether it is neither of the standard library nor of a downloaded module.
pub fn is_editable(package: &Package) -> bool {
    match &package.module {
        Some(module) => module.sum.is_empty() && module.id.path != "std",
        None => !package.in_distribution || package.import_path.starts_with("cmd/"),
    }
}

/// Whether it is likely to be edited even before it has been, unlike one that is vendored or is a tool of
/// the distribution.
pub fn is_own(package: &Package) -> bool {
    let source = package.module.as_ref().map(|it| it.replacement.as_ref().unwrap_or(&it.id));
    let has_version = source.is_some_and(|it| !it.version.is_empty());
    is_editable(package) && !package.in_distribution && !has_version
}

/// Where a package's records are.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RecordBlobs {
    head: Digest,
    base: Option<LargeBlob>,
}

impl RecordBlobs {
    pub fn are_large(self) -> bool {
        self.base.is_some()
    }
}

/// What the bodies in a package's records have read of its imports' declarations, in each step.
#[derive(Default)]
pub struct EarlierReads {
    pub check: Vec<Reads>,
    pub generate: Vec<Reads>,
}

impl Job<'_> {
    /// The records that the compiler is to use and renew, if any. They cost a little time, so a package
    /// has them only once it has been compiled again, unless it is large and is the user's own.
    pub(super) fn records(
        &self,
        history: Option<&History>,
        files: &[SourceFile],
    ) -> Result<(Option<Records>, EarlierReads)> {
        let (package, none) = (self.package, EarlierReads::default());
        let Some(history) = history.filter(|_| is_editable(package)) else {
            let is_large = files.iter().map(|file| file.text.len()).sum::<usize>() >= LARGE_SOURCE;
            let is_worthwhile = is_own(package) && is_large && self.all.goal == Goal::Compile;
            return Ok((is_worthwhile.then(Records::default), none));
        };
        let cache = &self.session.cache;
        let both = |it: RecordBlobs| {
            let base = it.base.map(|blob| cache.mapped_blob(blob)).transpose().ok()?;
            Some((cache.blob(it.head).ok()?, base.unwrap_or_default()))
        };
        let Some((head, base)) = history.records.and_then(both) else {
            return Ok((Some(Records::default()), none));
        };
        let generate = history.generate_reads.iter().filter(|reads| reads.are_of_declarations());
        let reads = EarlierReads {
            check: history.check_reads.clone(),
            generate: generate.cloned().collect(),
        };
        let view = self.view(false);
        let are_unchanged = view.first_change(&reads.check)?.is_none()
            && view.first_change(&reads.generate)?.is_none();
        Ok((Some(Records::open(head, base, are_unchanged)), reads))
    }

    /// Stores what the compiler has made of the `earlier` records.
    pub(super) fn store_records(
        &self,
        records: Option<EncodedRecords>,
        earlier: Option<RecordBlobs>,
    ) -> Result<Option<RecordBlobs>> {
        let (Some(records), cache) = (records, &self.session.cache) else { return Ok(None) };
        let base = match records.base {
            Base::None => None,
            Base::Same => earlier.and_then(|blobs| blobs.base),
            Base::New(bytes) => Some(cache.put_large_blob(&[bytes])?),
        };
        Ok(Some(RecordBlobs { head: cache.put_blob(&records.head)?, base }))
    }
}
