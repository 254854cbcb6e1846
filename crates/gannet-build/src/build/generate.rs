//! Has a checked package's code generated, and stores its archive and its history.

use std::time::Instant;

use gannet_base::encode;
use gannet_cache::Reach;
use gannet_compile::Unplaced;
use gannet_host::{Event, Result, Timing};
use gannet_load::{Language, Package};
use gannet_object::archive::{Archive, PackageObject};

use super::Goal;
use super::assemble::{Assembled, assemble};
use super::cgo::Translation;
use super::compile::{Front, guarded};
use super::nodes::Job;
use super::reads::{Reads, Table};
use super::reason::{Ingredient, Inputs, Reason};
use super::records::{is_editable, is_own};
use super::reuse::{Artifacts, History};

impl Job<'_> {
    pub(super) fn generate(
        &self,
        inputs: Inputs,
        mut front: Front,
    ) -> Result<(Artifacts, Option<Table>)> {
        let Self { session, package, .. } = *self;
        let (label, reason) = (package.label(), front.reason.to_string());
        session.report(Event::Compiling { package: &label, reason: &reason });
        let declarations = self.node.declarations.get().expect("it was declared").digest;
        let mut history = History {
            inputs,
            check_reads: std::mem::take(&mut front.reads),
            artifacts: Artifacts { declarations, ..Artifacts::default() },
            ..History::default()
        };
        let mut code = None;
        match self.all.goal {
            Goal::Compile => code = Some(self.compile(front, &mut history)?),
            Goal::Check => {
                history.records = self.store_records(front.checked.records(), front.records)?
            }
        }
        session.cache.put(self.identity(), Reach::Shared, &history)?;
        Ok((history.artifacts, code))
    }

    /// Makes the package's archive, and fills in the rest of `history`. Gives its interface's second tier.
    fn compile(&self, front: Front, history: &mut History) -> Result<Table> {
        let Self { session, package, .. } = *self;
        let Front {
            mut checked, repeated_reads, records, earlier_code, translation, reason, ..
        } = front;
        let ((mut output, assembled), reads) = self.view(true).record(|view| {
            view.repeat(&repeated_reads);
            let header = || guarded(|| Ok(checked.assembly_header(view)));
            let included = self.node.included.get().expect("its inputs are known");
            let assembled = assemble(session, package, included, header)?;
            let (start, instances) = (Instant::now(), &self.all.instances);
            let output = guarded(|| checked.generate(view, &assembled.symbols, instances))?;
            let (label, phases) = (package.label(), &output.phases);
            session.report(Event::Timed(Timing {
                step: "generate",
                package: &label,
                start,
                phases,
            }));
            Ok((output, assembled))
        })?;
        history.generate_reads = reads;
        history.records = self.store_records(output.records.take(), records)?;
        // A second form of a large object would slow every edit, and its records serve as well.
        let is_edited = matches!(reason, Reason::Changed(Ingredient::File(_)));
        let is_spared = is_edited && history.records.is_some_and(|it| it.are_large());
        let may_move = if matches!(reason, Reason::NotCached) { is_own } else { is_editable };
        if self.imports_any(may_move) && !is_spared {
            history.unplaced = Some(session.cache.put_blob(&encode(&output.object))?);
        }

        let object;
        (object, history.place_reads) = self.encode(&mut output.object)?;
        let archive = self.archive(&output, object, &assembled, translation.as_ref())?;
        let code = Table::store(&session.cache, output.code, earlier_code)?;
        let artifacts = &mut history.artifacts;
        (artifacts.archive, artifacts.code) =
            (session.cache.put_large_blob(&archive)?, code.digest);
        artifacts.listing = translation.map(|it| it.warnings).unwrap_or_default() + &output.listing;
        artifacts.explanations = output.explanations;
        Ok(code)
    }

    fn archive(
        &self,
        output: &gannet_compile::Output,
        object: Vec<Vec<u8>>,
        assembled: &Assembled,
        cgo: Option<&Translation>,
    ) -> Result<Vec<Vec<u8>>> {
        let Self { session, package, .. } = *self;
        let mut archive = Archive::new(PackageObject {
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

    pub(super) fn encode(&self, object: &mut Unplaced) -> Result<(Vec<Vec<u8>>, Vec<Reads>)> {
        self.session.timed("object", &self.package.label(), || {
            self.view(true).record(|view| guarded(|| Ok(gannet_compile::encode(object, view))))
        })
    }

    fn imports_any(&self, is_wanted: fn(&Package) -> bool) -> bool {
        let packages = &self.all.graph.packages;
        self.package.imports.iter().any(|import| is_wanted(&packages[import.package]))
    }
}
