//! Hands one package's sources to the type checker, after the tools that rewrite them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use gannet_base::{Diagnostic, Name};
use gannet_cache::Digest;
use gannet_compile::{Checked, Embeds, Input, Options, Question, SourceFile};
use gannet_host::{Error, Result};
use gannet_load::{Language, Variant};

use super::Goal;
use super::cgo::{self, Cgo, Translation};
use super::cover::Covered;
use super::nodes::Job;
use super::reads::Reads;
use super::reason::Reason;
use super::records::{EarlierReads, RecordBlobs};
use super::reuse::History;
use crate::settings::CompilerFlags;

/// The outcome of type checking, and of the tools that run before it.
pub struct Front {
    pub checked: Checked,
    pub reads: Vec<Reads>,
    /// What generating its code depends on, though it may not read it again.
    pub repeated_reads: Vec<Reads>,
    /// The records that it started from.
    pub records: Option<RecordBlobs>,
    /// The second tier of the interface, as it was then.
    pub earlier_code: Option<Digest>,
    pub translation: Option<Translation>,
    pub reason: Reason,
}

impl Job<'_> {
    pub(super) fn question(&self) -> Option<Question> {
        self.session.settings.question.clone().filter(|_| self.package.is_named)
    }

    pub(super) fn is_std(&self) -> bool {
        self.package.in_distribution && self.package.variant != Variant::ExternalTests
    }

    pub(super) fn import_map(&self) -> Vec<(Name, Name)> {
        let pairs = self.package.imports.iter().map(|import| {
            (import.written.as_str(), self.all.graph.packages[import.package].import_path.as_str())
        });
        pairs
            .filter(|(from, to)| from != to)
            .map(|(from, to)| (Name::new(from), Name::new(to)))
            .collect()
    }

    /// Checks the package, with the records of its last compilation if it has a `history`.
    pub(super) fn check(&self, reason: Reason, history: Option<&History>) -> Result<Front> {
        if self.package.coverage.is_none() {
            return self.check_source(None, reason, history);
        }
        // Counters shift the text, so a mistake is better described without them.
        let covered = Covered::of(self.session, self.package);
        let front = covered.and_then(|it| self.check_source(it.as_ref(), reason.clone(), history));
        front.or_else(|error| self.check_source(None, reason, None).and(Err(error)))
    }

    fn check_source(
        &self,
        covered: Option<&Covered>,
        reason: Reason,
        history: Option<&History>,
    ) -> Result<Front> {
        let Self { session, package, .. } = *self;
        let cgo = Cgo::of(session, self.all.graph, self.id, self.all.goal)?;
        let mut translation =
            cgo.map(|cgo| cgo.translate(covered, self.node.cgo.get())).transpose()?;
        let input = self.input(translation.as_mut(), covered)?;
        let (records, mut earlier) = self.records(history, &input.files)?;
        let (checked, reads) = session.timed("check", &package.label(), || {
            self.view(false).record(|view| {
                let checked = guarded(|| gannet_compile::check_again(input, view, records))?;
                if !checked.repeats_a_body() {
                    earlier = EarlierReads::default();
                }
                view.repeat(&earlier.check);
                Ok(checked)
            })
        })?;
        let records = history.and_then(|history| history.records);
        let earlier_code = history.map(|history| history.artifacts.code);
        let repeated_reads = earlier.generate;
        Ok(Front { checked, reads, repeated_reads, records, earlier_code, translation, reason })
    }

    fn input(
        &self,
        translation: Option<&mut Translation>,
        covered: Option<&Covered>,
    ) -> Result<Input> {
        let Self { session, package, .. } = *self;
        let mut flags =
            CompilerFlags::parse(session.settings.compiler_flags.of(package, &session.directory))?;
        let recorded = package.recorded_directory(session.settings.trim_path);
        if recorded != package.directory.as_str() {
            flags.trim_path.push((package.directory.to_string(), recorded));
        }
        let mut files = Vec::from_iter(covered.map(|covered| covered.counters(package)));
        for file in package.go_files.iter().filter(|file| !file.imports("C")) {
            let path = Name::new(package.path_of(&file.name).as_str());
            let text = match covered.and_then(|covered| covered.text(&file.name)) {
                Some(text) => text.to_vec(),
                None => package.contents(&session.files, file)?,
            };
            files.push(SourceFile { path, text });
        }
        if let Some(translation) = translation {
            flags.trim_path.push((cgo::GENERATED_DIRECTORY.to_owned(), String::new()));
            files.extend(translation.take_go_files());
        }
        let embedded = package.embedded.files.iter();
        let embedded =
            embedded.map(|file| Ok((file.name.clone(), package.contents(&session.files, file)?)));
        let is_pure_go = !package.uses_cgo()
            && package.files_in(&[Language::Assembly, Language::Object]).next().is_none();
        let target = &mut flags.options.target;
        target.release = session.toolchain.release();
        gannet_target::Platform { system: target.system, architecture: target.architecture } =
            session.platform;
        target.is_movable |= session.is_movable();
        target.race |= session.settings.race;
        target.fuzz |= package.is_fuzzed;
        Ok(Input {
            path: Name::new(package.symbol_path()),
            files,
            import_map: self.import_map(),
            language: flags
                .language(session.toolchain.release())?
                .unwrap_or(package.language(session.toolchain.release())),
            is_std: flags.is_std || self.is_std(),
            // Several standard packages get bodies from the runtime without saying so.
            is_complete: flags.is_complete || is_pure_go && !package.in_distribution,
            is_only_checked: self.all.goal == Goal::Check,
            embeds: Embeds {
                patterns: package.embedded.patterns.clone(),
                files: embedded.collect::<Result<_>>()?,
            },
            trim_path: flags.trim_path,
            coverage: covered.map(Covered::coverage).transpose()?,
            profile: package.own_profile(),
            options: Options { question: self.question(), ..flags.options },
        })
    }
}

/// Calls the compiler. A panic in it fails this package alone.
pub fn guarded<T>(step: impl FnOnce() -> Result<T, Vec<Diagnostic>>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(step)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        Error::Internal(
            text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic").to_owned(),
        )
    })?;
    result.map_err(Error::Source)
}
