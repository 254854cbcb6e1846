//! Decides whether a package needs the compiler at all.
//!
//! The cache holds two kinds of record. One is keyed by the package's inputs and by the whole
//! interfaces of all that it imports, and so needs no further checking. The other is the history of
//! the package's last compilation, which still serves if the items that it read are unchanged.
//! Where only the lines of inlined code have moved, the history has the object to write out again.

use gannet_cache::{Digest, LargeBlob, Reach};
use gannet_compile::Explanation;
use gannet_host::{Error, Result};
use gannet_object::archive::replace_object;
use serde::{Deserialize, Serialize};

use super::cgo::Cgo;
use super::includes::included_files;
use super::nodes::Job;
use super::reads::Reads;
use super::reason::{Ingredient, Inputs, Reason};
use super::records::RecordBlobs;

/// What the cache is believed about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    Nothing,
    /// A record counts only if the blobs that it names are whole.
    VerifiedBlobs,
    /// Blobs are verified when they are read, which in most builds most never are.
    Records,
}

/// The blobs of a package that was built. A package that was only checked has just the first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Artifacts {
    pub declarations: Digest,
    pub code: Digest,
    pub archive: LargeBlob,
    pub listing: String,
    pub explanations: Vec<Explanation>,
}

impl Artifacts {
    fn blobs(&self) -> [Digest; 3] {
        [self.declarations, self.code, self.archive.digest]
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    pub inputs: Inputs,
    pub check_reads: Vec<Reads>,
    pub generate_reads: Vec<Reads>,
    pub place_reads: Vec<Reads>,
    /// The blob of the object before its lines were placed, if any of them is likely to move.
    pub unplaced: Option<Digest>,
    pub records: Option<RecordBlobs>,
    pub artifacts: Artifacts,
}

impl Job<'_> {
    /// The outcome of the last compilation, if its code still serves. If not, the reason.
    pub(super) fn reuse(&self, history: &mut History) -> Result<Result<Artifacts, Reason>> {
        let (view, cache) = (self.view(true), &self.session.cache);
        if let Some(reason) = view.first_change(&history.generate_reads)? {
            return Ok(Err(reason));
        }
        let Some(reason) = view.first_change(&history.place_reads)? else {
            return Ok(Ok(history.artifacts.clone()));
        };
        let stored = history.unplaced.and_then(|blob| {
            let object = postcard::from_bytes(&cache.blob(blob).ok()?).ok()?;
            Some((object, cache.mapped_blob(history.artifacts.archive).ok()?))
        });
        let Some((mut object, archive)) = stored else { return Ok(Err(reason)) };
        let encoded;
        (encoded, history.place_reads) = self.encode(&mut object)?;
        let archive = replace_object(&archive, encoded).ok_or(Error::DamagedCache)?;
        history.artifacts.archive = cache.put_large_blob(&archive)?;
        cache.put(self.identity(), Reach::Shared, history)?;
        Ok(Ok(history.artifacts.clone()))
    }

    pub(super) fn exact_key(&self, inputs: &Inputs) -> Option<Digest> {
        let closures = self.closures()?;
        let key = || Digest::of(&("package", self.identity(), inputs, closures));
        Some(*self.node.exact_key.get_or_init(key))
    }

    pub(super) fn exact_match(&self, inputs: &Inputs) -> Option<Artifacts> {
        let key = self.exact_key(inputs).filter(|_| self.all.trust != Trust::Nothing)?;
        if let Some(artifacts) = self.all.recent.get(key) {
            return Some(artifacts.clone());
        }
        // Whoever shares such a record shares a history too.
        let cache = &self.session.cache;
        let is_new = cache.is_shared() && cache.is_unknown_abroad(self.identity());
        let reach = if is_new { Reach::Local } else { Reach::Shared };
        let artifacts = cache.get_and_use(key, reach, Artifacts::blobs)?;
        self.is_trusted(&artifacts).then_some(artifacts)
    }

    fn is_trusted(&self, artifacts: &Artifacts) -> bool {
        let mut blobs = artifacts.blobs().into_iter().filter(|&blob| blob != Digest::default());
        self.all.trust == Trust::Records || blobs.all(|blob| self.session.cache.blob(blob).is_ok())
    }

    /// The key of the package's history, which stays the same as its files are edited.
    pub(super) fn identity(&self) -> Digest {
        let Self { session, package, .. } = *self;
        let compiler = (session.cache.compiler, &session.object_header, self.all.goal);
        let place = (
            &package.import_path,
            package.variant,
            package.recorded_directory(session.settings.trim_path),
        );
        let instruments =
            (session.settings.race, package.coverage.map(|it| it.name()), package.is_fuzzed);
        Digest::of(&("history", compiler, place, instruments, self.question()))
    }

    /// The last compilation, if it is to be believed. If not, the reason.
    pub(super) fn history(&self) -> Result<History, Reason> {
        if self.all.trust == Trust::Nothing {
            return Err(Reason::Forced);
        }
        self.session.cache.get(self.identity(), Reach::Shared).ok_or(Reason::NotCached)
    }

    /// Why type checking would not go as it did in the last compilation, if it would not.
    pub(super) fn reason_to_check(
        &self,
        history: &History,
        inputs: &Inputs,
    ) -> Result<Option<Reason>> {
        match Reason::between(&history.inputs, inputs) {
            None if !self.is_trusted(&history.artifacts) => Ok(Some(Reason::EntryLost)),
            None => self.view(false).first_change(&history.check_reads),
            change => Ok(change),
        }
    }

    pub(super) fn inputs(&self) -> Result<Inputs> {
        let Self { session, package, .. } = *self;
        let settings = &session.settings;
        let flags = (
            settings.compiler_flags.of(package, &session.directory),
            settings.assembler_flags.of(package, &session.directory),
            session.is_movable(),
            package.coverage.map(|_| super::cover::recorded_place(package)),
        );
        let language =
            (package.language(session.toolchain.release()), self.is_std(), self.import_map());
        let mut inputs = vec![
            (Ingredient::Flags, Digest::of(&flags)),
            (Ingredient::Language, Digest::of(&language)),
        ];
        let included = included_files(session, package)?;
        let files = package.go_files.iter().chain(&package.other_files).map(|file| &**file);
        let files = files.chain(self.node.included.get_or_init(|| included));
        inputs.extend(files.map(|file| (Ingredient::File(file.name.clone()), file.digest)));
        if let Some(cgo) = Cgo::of(session, self.all.graph, self.id, self.all.goal)? {
            let digest = cgo.digest()?;
            _ = self.node.cgo.set(digest);
            inputs.push((Ingredient::Cgo, digest));
        }
        let profile = Some(package.own_profile()).filter(|it| !it.is_empty());
        inputs.extend(profile.map(|it| (Ingredient::Profile, Digest::of(&it))));
        let embedded = package.embedded.files.iter();
        inputs.extend(embedded.map(|file| (Ingredient::Embedded(file.name.clone()), file.digest)));
        Ok(inputs)
    }
}
