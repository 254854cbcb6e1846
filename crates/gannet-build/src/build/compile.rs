//! The two steps of one package, and the decision whether they need the compiler at all.
//!
//! The cache holds two kinds of record. One is keyed by the package's inputs and by the whole
//! interfaces of all that it imports, and so needs no further checking. The other is the history of
//! the package's last compilation, which still serves if the items that it read are unchanged.
//! Where only the lines of inlined code have moved, the history has the object to write out again.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use gannet_base::{Arena, Diagnostic, Name};
use gannet_compile::{
    Checked, Embeds, Explanation, Input, Instances, Options, Question, SourceFile,
};
use gannet_object::Object;
use gannet_object::archive::{Archive, PackageObject, replace_object};
use serde::{Deserialize, Serialize};

use super::Goal;
use super::assemble::{Assembled, assemble};
use super::cgo::{self, Cgo, Translation};
use super::cover::Covered;
use super::reads::{Reads, Table, View};
use super::sources::read_scanned;
use crate::cache::Reach;
use crate::digest::encode;
use crate::load::Language;
use crate::process::lock;
use crate::settings::CompilerFlags;
use crate::{Digest, Error, Event, Graph, Package, PackageId, Result, Session, Timing, Variant};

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
    declarations: Digest,
    code: Digest,
    pub archive: Digest,
    pub listing: String,
    pub explanations: Vec<Explanation>,
}

impl Artifacts {
    fn blobs(&self) -> [Digest; 3] {
        [self.declarations, self.code, self.archive]
    }
}

/// Each thing that a package is compiled from, other than its imports, under a name for messages.
type Inputs = Vec<(String, Digest)>;

#[derive(Serialize, Deserialize)]
struct History {
    inputs: Inputs,
    check_reads: Vec<Reads>,
    generate_reads: Vec<Reads>,
    place_reads: Vec<Reads>,
    /// The blob of the object before its lines were placed, if any of them is likely to move.
    unplaced: Option<Digest>,
    artifacts: Artifacts,
}

/// A package between its two steps.
enum Pending {
    /// Its declarations are as before. Its code may be too.
    Unchanged(Box<History>),
    Checked(Box<Front>),
}

/// The outcome of type checking, and of the tools that run before it.
struct Front {
    checked: Checked,
    reads: Vec<Reads>,
    translation: Option<Translation>,
    reason: String,
}

struct Finished {
    artifacts: Artifacts,
    code: Table,
    /// The hash of its interface and, through theirs, of the interfaces of all that it imports.
    closure: Digest,
}

#[derive(Default)]
struct Node {
    declarations: OnceLock<Table>,
    pending: Mutex<Option<(Inputs, Pending)>>,
    finished: OnceLock<Finished>,
    error: OnceLock<Error>,
    /// The hash of the inputs of its C.
    cgo: OnceLock<Digest>,
}

/// The state of every package during one build.
pub struct Nodes<'a> {
    session: &'a Session,
    graph: &'a Graph,
    goal: Goal,
    trust: Trust,
    instances: Instances,
    imports: AllImports<'a>,
    nodes: Arena<PackageId, Node>,
}

impl<'a> Nodes<'a> {
    pub fn new(session: &'a Session, graph: &'a Graph, goal: Goal, trust: Trust) -> Self {
        let nodes = graph.packages.ids().map(|_| Node::default()).collect();
        Self { session, graph, goal, trust, instances: Instances::default(), imports: AllImports::new(graph), nodes }
    }

    /// Makes a package's declarations available. Gives whether that worked.
    pub fn declare(&self, id: PackageId) -> bool {
        self.step(id, |job| job.declare())
    }

    /// Makes a package's code and archive available. Gives whether that worked.
    pub fn finish(&self, id: PackageId) -> bool {
        let pending = lock(&self.nodes[id].pending).take();
        pending.is_none_or(|(inputs, pending)| self.step(id, |job| job.finish(inputs, pending)))
    }

    fn step(&self, id: PackageId, work: impl FnOnce(&Job<'_>) -> Result<()>) -> bool {
        let (package, node) = (&self.graph.packages[id], &self.nodes[id]);
        let Err(error) = work(&Job { all: self, session: self.session, id, package, node }) else {
            return true;
        };
        self.session.report(Event::Finished);
        _ = node.error.set(error);
        false
    }

    pub fn into_outcomes(mut self) -> Arena<PackageId, Option<Result<Artifacts>>> {
        let outcome = |node: Node| {
            let artifacts = node.finished.into_inner().map(|finished| Ok(finished.artifacts));
            node.error.into_inner().map(Err).or(artifacts)
        };
        self.nodes.as_mut_vec().drain(..).map(outcome).collect()
    }
}

/// One step of one package.
struct Job<'a> {
    all: &'a Nodes<'a>,
    session: &'a Session,
    id: PackageId,
    package: &'a Package,
    node: &'a Node,
}

impl Job<'_> {
    fn declare(&self) -> Result<()> {
        if !self.package.has_code() {
            self.publish(Artifacts::default(), None);
            return Ok(());
        }
        let inputs = self.inputs()?;
        if let Some(artifacts) = self.exact_match(&inputs) {
            self.publish(artifacts, None);
            return Ok(());
        }
        let pending = match self.usable_history(&inputs)? {
            Ok(history) => {
                _ = self.node.declarations.set(Table::cached(history.artifacts.declarations));
                Pending::Unchanged(Box::new(history))
            }
            Err(reason) => {
                let front = self.check(reason)?;
                let table = guarded(|| Ok(front.checked.declarations()))?;
                _ = self.node.declarations.set(Table::store(&self.session.cache, table)?);
                Pending::Checked(Box::new(front))
            }
        };
        if self.all.goal == Goal::Check {
            return self.finish(inputs, pending);
        }
        *lock(&self.node.pending) = Some((inputs, pending));
        Ok(())
    }

    fn finish(&self, inputs: Inputs, pending: Pending) -> Result<()> {
        if let Some(artifacts) = self.exact_match(&inputs) {
            self.publish(artifacts, None);
            return Ok(());
        }
        let key = self.exact_key(&inputs).expect("the imports are finished");
        let (artifacts, code) = match pending {
            Pending::Checked(front) => self.generate(inputs, *front)?,
            Pending::Unchanged(history) => match self.reuse(*history)? {
                Ok(artifacts) => (artifacts, None),
                Err(reason) => self.generate(inputs, self.check(reason)?)?,
            },
        };
        self.session.cache.put(key, Reach::Shared, &artifacts)?;
        self.publish(artifacts, code);
        Ok(())
    }

    /// The outcome of the last compilation, if its code still serves. If not, the reason.
    fn reuse(&self, mut history: History) -> Result<Result<Artifacts, String>> {
        let (view, cache) = (self.view(true), &self.session.cache);
        if let Some(reason) = view.first_change(&history.generate_reads)? {
            return Ok(Err(reason));
        }
        let Some(reason) = view.first_change(&history.place_reads)? else {
            return Ok(Ok(history.artifacts));
        };
        let stored = history.unplaced.and_then(|blob| {
            let object = postcard::from_bytes(&cache.blob(blob).ok()?).ok()?;
            Some((object, cache.blob(history.artifacts.archive).ok()?))
        });
        let Some((mut object, archive)) = stored else { return Ok(Err(reason)) };
        let encoded;
        (encoded, history.place_reads) = self.encode(&mut object)?;
        let archive = replace_object(&archive, &encoded).ok_or(Error::DamagedCache)?;
        history.artifacts.archive = cache.put_blob(&archive)?;
        cache.put(self.identity(), Reach::Shared, &history)?;
        Ok(Ok(history.artifacts))
    }

    fn encode(&self, object: &mut Object) -> Result<(Vec<u8>, Vec<Reads>)> {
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

    fn publish(&self, artifacts: Artifacts, code: Option<Table>) {
        let Artifacts { declarations, code: digest, .. } = artifacts;
        let closure =
            Digest::of(&(self.package.symbol_path(), declarations, digest, self.closures()));
        _ = self.node.declarations.set(Table::cached(declarations));
        let code = code.unwrap_or_else(|| Table::cached(digest));
        _ = self.node.finished.set(Finished { artifacts, code, closure });
        self.session.report(Event::Finished);
    }

    /// The closure hashes of the imports, once they are all finished.
    fn closures(&self) -> Option<Vec<Digest>> {
        let imports = self.package.imports.iter();
        imports.map(|import| Some(self.all.nodes[import.package].finished.get()?.closure)).collect()
    }

    fn exact_key(&self, inputs: &Inputs) -> Option<Digest> {
        Some(Digest::of(&("package", self.identity(), inputs, self.closures()?)))
    }

    fn exact_match(&self, inputs: &Inputs) -> Option<Artifacts> {
        let key = self.exact_key(inputs).filter(|_| self.all.trust != Trust::Nothing)?;
        let artifacts = self.session.cache.get_and_use(key, Reach::Shared, Artifacts::blobs)?;
        self.is_trusted(&artifacts).then_some(artifacts)
    }

    fn is_trusted(&self, artifacts: &Artifacts) -> bool {
        let mut blobs = artifacts.blobs().into_iter().filter(|&blob| blob != Digest::default());
        self.all.trust == Trust::Records || blobs.all(|blob| self.session.cache.blob(blob).is_ok())
    }

    /// The key of the package's history, which stays the same as its files are edited.
    fn identity(&self) -> Digest {
        let Self { session, package, .. } = *self;
        let compiler = (session.cache.compiler, &session.object_header, self.all.goal);
        let place = (&package.import_path, package.variant, package.recorded_directory(session));
        let instruments =
            (session.settings.race, package.coverage.map(|it| it.name()), package.is_fuzzed);
        Digest::of(&("history", compiler, place, instruments, self.question()))
    }

    fn question(&self) -> Option<Question> {
        self.session.settings.question.clone().filter(|_| self.package.is_named)
    }

    /// The last compilation, if type checking would go as it did then. If not, the reason.
    fn usable_history(&self, inputs: &Inputs) -> Result<Result<History, String>> {
        if self.all.trust == Trust::Nothing {
            return Ok(Err("-a was given".to_owned()));
        }
        let Some(history) = self.session.cache.get::<History>(self.identity(), Reach::Shared)
        else {
            return Ok(Err("it is not in the cache".to_owned()));
        };
        let change = match first_difference(&history.inputs, inputs) {
            None if !self.is_trusted(&history.artifacts) => {
                Some("its cache entry was lost".to_owned())
            }
            None => self.view(false).first_change(&history.check_reads)?,
            change => change,
        };
        Ok(change.map_or(Ok(history), Err))
    }

    fn inputs(&self) -> Result<Inputs> {
        let Self { session, package, .. } = *self;
        let settings = &session.settings;
        let flags = (
            package.flags(session, &settings.compiler_flags),
            package.flags(session, &settings.assembler_flags),
            settings.pie,
            package.coverage.map(|_| super::cover::recorded_place(package)),
        );
        let language = (package.language(), self.is_std(), self.import_map());
        let mut inputs = vec![
            ("the set of flags".to_owned(), Digest::of(&flags)),
            ("the language version".to_owned(), Digest::of(&language)),
        ];
        let files = package.go_files.iter().chain(&package.other_files);
        inputs.extend(files.map(|file| (file.name.clone(), file.digest)));
        if let Some(cgo) = Cgo::of(session, self.all.graph, self.id, self.all.goal)? {
            let digest = cgo.digest()?;
            _ = self.node.cgo.set(digest);
            inputs.push(("a C header, library, flag or tool".to_owned(), digest));
        }
        let embedded = package.embedded.files.iter();
        inputs.extend(embedded.map(|file| (format!("the embedded {}", file.name), file.digest)));
        Ok(inputs)
    }

    fn is_std(&self) -> bool {
        self.package.in_distribution && self.package.variant != Variant::ExternalTests
    }

    fn import_map(&self) -> Vec<(Name, Name)> {
        let pairs = self.package.imports.iter().map(|import| {
            (import.written.as_str(), self.all.graph.packages[import.package].import_path.as_str())
        });
        pairs
            .filter(|(from, to)| from != to)
            .map(|(from, to)| (Name::new(from), Name::new(to)))
            .collect()
    }

    fn view(&self, with_code: bool) -> View<'_> {
        View::new(&self.session.cache, move |path| {
            let Some(id) = self.all.imports.find(self.id, path) else { return [None; 2] };
            let node = &self.all.nodes[id];
            let code = node.finished.get().filter(|_| with_code).map(|finished| &finished.code);
            [node.declarations.get(), code]
        })
    }

    fn check(&self, reason: String) -> Result<Front> {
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
            CompilerFlags::parse(package.flags(session, &session.settings.compiler_flags))?;
        let recorded = package.recorded_directory(session);
        if recorded != package.directory.as_str() {
            flags.trim_path.push((package.directory.to_string(), recorded));
        }
        let mut files = Vec::from_iter(covered.map(|covered| covered.counters(package)));
        for file in package.go_files.iter().filter(|file| !file.imports("C")) {
            let path = Name::new(package.directory.join(&file.name).as_str());
            let text = match covered.and_then(|covered| covered.text(&file.name)) {
                Some(text) => text.to_vec(),
                None => read_scanned(session, package, file)?,
            };
            files.push(SourceFile { path, text });
        }
        if let Some(translation) = translation {
            flags.trim_path.push((cgo::GENERATED_DIRECTORY.to_owned(), String::new()));
            files.extend(translation.take_go_files());
        }
        let embedded = package.embedded.files.iter();
        let embedded =
            embedded.map(|file| Ok((file.name.clone(), read_scanned(session, package, file)?)));
        let is_pure_go = !package.uses_cgo()
            && package.files_in(&[Language::Assembly, Language::Object]).next().is_none();
        let shared = flags.options.shared || session.settings.pie;
        flags.options.race |= session.settings.race;
        flags.options.fuzz |= package.is_fuzzed;
        Ok(Input {
            path: Name::new(package.symbol_path()),
            files,
            import_map: self.import_map(),
            language: flags.language.unwrap_or(package.language()),
            is_std: flags.is_std || self.is_std(),
            // Several standard packages get bodies from the runtime without saying so.
            is_complete: flags.is_complete || is_pure_go && !package.in_distribution,
            embeds: Embeds {
                patterns: package.embedded.patterns.clone(),
                files: embedded.collect::<Result<_>>()?,
            },
            trim_path: flags.trim_path,
            coverage: covered.map(Covered::coverage).transpose()?,
            options: Options {
                question: self.question(),
                shared,
                amd64_level: session.amd64_level,
                ..flags.options
            },
        })
    }

    fn generate(&self, inputs: Inputs, front: Front) -> Result<(Artifacts, Option<Table>)> {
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
                let assembled = assemble(session, package, header)?;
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
            archive.add(&file.name, &read_scanned(session, package, file)?);
        }
        Ok(archive.finish())
    }
}

fn first_difference(before: &Inputs, now: &Inputs) -> Option<String> {
    if before == now {
        return None;
    }
    let old: gannet_base::IndexMap<_, _> =
        before.iter().map(|(name, digest)| (name, digest)).collect();
    let changed = now.iter().find_map(|(name, digest)| match old.get(name) {
        None => Some(format!("{name} was added")),
        Some(&old) => (old != digest).then(|| format!("{name} changed")),
    });
    let removed = || {
        before.iter().find(|input| !now.contains(input)).map(|it| format!("{} was removed", it.0))
    };
    changed.or_else(removed).or_else(|| Some("the order of its files changed".to_owned()))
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
