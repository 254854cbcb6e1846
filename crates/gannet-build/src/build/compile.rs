//! Hands one package to the compiler and to the tools around it, and stores what they make.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use gannet_base::{Diagnostic, Name};
use gannet_cache::{Reach, encode};
use gannet_compile::{Checked, Embeds, Input, Options, Question, SourceFile};
use gannet_host::{Error, Event, Result, Timing};
use gannet_load::{Language, Variant};
use gannet_object::Object;
use gannet_object::archive::{Archive, PackageObject};

use super::Goal;
use super::assemble::{Assembled, assemble};
use super::cgo::{self, Cgo, Translation};
use super::cover::Covered;
use super::nodes::Job;
use super::reads::{Reads, Table};
use super::reuse::{Artifacts, History, Inputs};
use crate::settings::CompilerFlags;

/// The outcome of type checking, and of the tools that run before it.
pub struct Front {
    pub checked: Checked,
    reads: Vec<Reads>,
    translation: Option<Translation>,
    reason: String,
}

impl Job<'_> {
    pub(super) fn encode(&self, object: &mut Object) -> Result<(Vec<u8>, Vec<Reads>)> {
        self.session.timed("object", &self.package.label(), || {
            self.view(true).record(|view| guarded(|| Ok(gannet_compile::encode(object, view))))
        })
    }

    /// Whether it imports anything but the standard library and downloaded modules.
    fn has_editable_imports(&self) -> bool {
        let packages = &self.all.graph.packages;
        self.package.imports.iter().map(|import| &packages[import.package]).any(|package| {
            match &package.module {
                Some(module) => module.sum.is_empty() && module.id.path != "std",
                None => !package.in_distribution || package.import_path.starts_with("cmd/"),
            }
        })
    }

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

    pub(super) fn check(&self, reason: String) -> Result<Front> {
        if self.package.coverage.is_none() {
            return self.check_source(None, reason);
        }
        // Counters shift the text, so a mistake is better described without them.
        let covered = Covered::of(self.session, self.package);
        let front = covered.and_then(|covered| self.check_source(covered.as_ref(), reason));
        front.or_else(|error| self.check_source(None, String::new()).and(Err(error)))
    }

    fn check_source(&self, covered: Option<&Covered>, reason: String) -> Result<Front> {
        let Self { session, package, .. } = *self;
        let cgo = Cgo::of(session, self.all.graph, self.id, self.all.goal)?;
        let mut translation =
            cgo.map(|cgo| cgo.translate(covered, self.node.cgo.get())).transpose()?;
        let input = self.input(translation.as_mut(), covered)?;
        let (checked, reads) = session.timed("check", &package.label(), || {
            self.view(false).record(|view| guarded(|| gannet_compile::check(input, view)))
        })?;
        Ok(Front { checked, reads, translation, reason })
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
            let path = Name::new(package.directory.join(&file.name).as_str());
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
            embeds: Embeds {
                patterns: package.embedded.patterns.clone(),
                files: embedded.collect::<Result<_>>()?,
            },
            trim_path: flags.trim_path,
            coverage: covered.map(Covered::coverage).transpose()?,
            options: Options { question: self.question(), ..flags.options },
        })
    }

    pub(super) fn generate(
        &self,
        inputs: Inputs,
        front: Front,
    ) -> Result<(Artifacts, Option<Table>)> {
        let Self { session, package, .. } = *self;
        let Front { mut checked, reads: check_reads, translation, reason } = front;
        let label = package.label();
        session.report(Event::Compiling { package: &label, reason: &reason });
        let declarations = self.node.declarations.get().expect("it was declared").digest;
        let mut artifacts = Artifacts { declarations, ..Artifacts::default() };
        let (mut code, mut unplaced, mut generate_reads, mut place_reads) = Default::default();
        if self.all.goal == Goal::Compile {
            let ((mut output, assembled), reads) = self.view(true).record(|view| {
                let header = || guarded(|| Ok(checked.assembly_header(view)));
                let included = self.node.included.get().expect("its inputs are known");
                let assembled = assemble(session, package, included, header)?;
                let (start, instances) = (Instant::now(), &self.all.instances);
                let output = guarded(|| checked.generate(view, &assembled.symbols, instances))?;
                let timing =
                    Timing { step: "generate", package: &label, start, phases: &output.phases };
                session.report(Event::Timed(timing));
                Ok((output, assembled))
            })?;
            if self.has_editable_imports() {
                unplaced = Some(session.cache.put_blob(&encode(&output.object))?);
            }
            let object;
            (object, place_reads) = self.encode(&mut output.object)?;
            let archive = self.archive(&output, &object, &assembled, translation.as_ref())?;
            artifacts.archive = session.cache.put_blob(&archive)?;
            artifacts.listing =
                translation.map(|it| it.warnings).unwrap_or_default() + &output.listing;
            artifacts.code =
                Option::insert(&mut code, Table::store(&session.cache, output.code)?).digest;
            artifacts.explanations = output.explanations;
            generate_reads = reads;
        }
        let history =
            History { inputs, check_reads, generate_reads, place_reads, unplaced, artifacts };
        session.cache.put(self.identity(), Reach::Shared, &history)?;
        Ok((history.artifacts, code))
    }

    fn archive(
        &self,
        output: &gannet_compile::Output,
        object: &[u8],
        assembled: &Assembled,
        cgo: Option<&Translation>,
    ) -> Result<Vec<u8>> {
        let Self { session, package, .. } = *self;
        let mut archive = Archive::new(&PackageObject {
            header: &session.object_header,
            build_id: "",
            is_main: output.name.as_str() == "main",
            cgo_directives: output.cgo_directives.as_deref(),
            object,
        });
        for (number, bytes) in assembled.objects.iter().enumerate() {
            archive.add(&format!("_asm{number}.o"), bytes);
        }
        for (name, bytes) in cgo.iter().flat_map(|translation| &translation.members) {
            archive.add(name, bytes);
        }
        for file in package.files_in(&[Language::Object]) {
            archive.add(&file.name, &package.contents(&session.files, file)?);
        }
        Ok(archive.finish())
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
