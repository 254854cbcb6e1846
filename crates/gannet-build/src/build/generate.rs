//! Has a checked package's code generated, and stores its archive and its history.

use std::time::Instant;

use gannet_cache::{Reach, encode};
use gannet_compile::Unplaced;
use gannet_host::{Event, Result, Timing};
use gannet_load::Language;
use gannet_object::archive::{Archive, PackageObject};

use super::Goal;
use super::assemble::{Assembled, assemble};
use super::cgo::Translation;
use super::compile::{Front, guarded};
use super::nodes::Job;
use super::reads::{Reads, Table};
use super::reason::Inputs;
use super::records::is_editable;
use super::reuse::{Artifacts, History};

impl Job<'_> {
    pub(super) fn generate(
        &self,
        inputs: Inputs,
        front: Front,
    ) -> Result<(Artifacts, Option<Table>)> {
        let Self { session, package, .. } = *self;
        let Front { mut checked, reads: check_reads, repeated_reads, translation, reason } = front;
        let label = package.label();
        session.report(Event::Compiling { package: &label, reason: &reason.to_string() });
        let declarations = self.node.declarations.get().expect("it was declared").digest;
        let mut artifacts = Artifacts { declarations, ..Artifacts::default() };
        let (mut code, mut unplaced, mut generate_reads, mut place_reads) = Default::default();
        let records;
        if self.all.goal == Goal::Compile {
            let ((mut output, assembled), reads) = self.view(true).record(|view| {
                view.repeat(&repeated_reads);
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
            (generate_reads, records) = (reads, output.records);
        } else {
            records = checked.records();
        }
        let records = records.map(|bytes| session.cache.put_blob(&bytes)).transpose()?;
        let history = History {
            inputs,
            check_reads,
            generate_reads,
            place_reads,
            unplaced,
            records,
            artifacts,
        };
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

    pub(super) fn encode(&self, object: &mut Unplaced) -> Result<(Vec<u8>, Vec<Reads>)> {
        self.session.timed("object", &self.package.label(), || {
            self.view(true).record(|view| guarded(|| Ok(gannet_compile::encode(object, view))))
        })
    }

    /// Whether it imports anything but the standard library and downloaded modules.
    fn has_editable_imports(&self) -> bool {
        let packages = &self.all.graph.packages;
        self.package.imports.iter().any(|import| is_editable(&packages[import.package]))
    }
}
