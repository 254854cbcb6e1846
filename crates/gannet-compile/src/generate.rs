//! Takes a checked package to its object and the second tier of its interface.
//!
//! Optimized code decides what else is needed. Each [round](crate::round) compiles what the previous
//! one referred to, and a closure or instance that was inlined at every use is left out of the object.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gannet_base::{
    Data, Diagnostic, Fingerprint, Imports, IndexMap, IndexSet, Name, Places, Sym, name,
};
use gannet_codegen::Backend;
use gannet_lower::{Assembly, Config, PackageLowerer};
use gannet_object::{AssemblySymbols, Function, Object, PackageDebug};
use gannet_target::runtime::is_runtime_package;
use gannet_target::{Architecture, Target};
use gannet_types::Context;
use rayon::prelude::*;

use crate::group::{Compiled, Header};
use crate::library::Library;
use crate::round::Round;
use crate::{Checked, Explanation, Input, Instances, Output, Question, Records, Unplaced};

pub fn generate(
    Checked { input, mut package, records }: Checked,
    imports: &dyn Imports,
    assembly: &AssemblySymbols,
    instances: &Instances,
) -> Result<Output, Vec<Diagnostic>> {
    let (path, name, imported) = (package.path, package.name, package.imports.clone());
    let cgo_directives = package.cgo_directives.clone();
    let checked_bodies = std::mem::take(&mut package.body_records);
    let config = lowering_config(&input, assembly);
    let lowerer = PackageLowerer::new(Context { package: &mut package, imports }, &config);
    let mut generator = Generator::new(&input, &config, lowerer, imports, instances, records);
    let debug = generator.describe_package(name);
    let code = generator.run(assembly)?;

    let (explanations, linknamed) =
        (generator.take_explanations(), generator.lowerer.linknamed_funcs());
    let functions = generator.take_functions();
    let Generator { mut clock, lowerer, library, data, listing, records, .. } = generator;
    let cgo_directives = cgo_json(cgo_directives, &functions);
    let object = Object {
        path,
        imports: imported,
        is_std: input.is_std,
        target: input.options.target,
        functions,
        data,
        variants: library.variants().to_vec(),
        linknamed,
        debug,
    };
    let object = Unplaced { object, anchors: lowerer.anchors().to_vec() };
    let records = records.map(|records| records.encode(&checked_bodies));
    clock.charge("codegen");
    let phases = clock.phases.into_iter().collect();
    Ok(Output { object, code, name, cgo_directives, listing, explanations, records, phases })
}

fn lowering_config<'a>(input: &'a Input, assembly: &AssemblySymbols) -> Config<'a> {
    Config {
        explains: input.options.question().is_some(),
        is_std: input.is_std,
        in_runtime: input.is_std && is_runtime_package(input.path.as_str()),
        anchors_lines: !input.options.shows_positions(),
        describes: !input.options.no_dwarf,
        no_optimize: input.options.no_optimize,
        no_inline: input.options.no_inline,
        target: input.options.target,
        instruments: input.options.instruments(),
        coverage: input.coverage.as_ref(),
        assembly: Assembly::new(&assembly.defined, &assembly.used),
        embed_patterns: &input.embeds.patterns,
        embed_files: &input.embeds.files,
    }
}

/// Adds up the time of each phase.
pub struct Clock {
    last: Instant,
    phases: IndexMap<&'static str, Duration>,
}

impl Clock {
    /// Gives `phase` the time since the last charge.
    pub fn charge(&mut self, phase: &'static str) {
        let start = std::mem::replace(&mut self.last, Instant::now());
        *self.phases.entry(phase).or_default() += self.last - start;
    }
}

/// The state of generating one package's code.
pub struct Generator<'a> {
    pub input: &'a Input,
    pub config: &'a Config<'a>,
    pub options_hash: Fingerprint,
    pub question: Option<Question>,
    pub instances: &'a Instances,
    pub records: Option<Records>,
    pub lowerer: PackageLowerer<'a>,
    pub library: Library<'a>,
    /// The functions of other packages that the library has yet to read, each with that package.
    pub unread: Vec<(Sym, Name)>,
    pub clock: Clock,
    pub listing: String,
    pub errors: Vec<Diagnostic>,
    places: Places<'a>,
    /// How many of the lowerer's anchors `places` has.
    placed_anchors: usize,
    /// Optimized functions that only this package's own code can refer to, until it does.
    waiting: IndexMap<Sym, Option<Arc<Compiled>>>,
    /// Optimized functions that belong in the object.
    wanted: Vec<Arc<Compiled>>,
    /// The functions that have variants. Inlined calls of them need a definition by name too.
    named_only: Vec<Header>,
    #[expect(clippy::vec_box, reason = "they come in boxes, and are large to move")]
    functions: Vec<Box<Function>>,
    data: Vec<Data>,
    explanations: IndexMap<Sym, Explanation>,
}

impl<'a> Generator<'a> {
    fn new(
        input: &'a Input,
        config: &'a Config<'a>,
        lowerer: PackageLowerer<'a>,
        imports: &'a dyn Imports,
        instances: &'a Instances,
        records: Option<Records>,
    ) -> Self {
        Self {
            input,
            config,
            options_hash: Fingerprint::of(&input.options),
            question: input.options.question(),
            instances,
            records,
            lowerer,
            library: Library::new(input.path, imports, &instances.entries),
            unread: Vec::new(),
            clock: Clock { last: Instant::now(), phases: IndexMap::default() },
            listing: String::new(),
            errors: Vec::new(),
            places: Places::new(imports),
            placed_anchors: 0,
            waiting: IndexMap::default(),
            wanted: Vec::new(),
            named_only: Vec::new(),
            functions: Vec::new(),
            data: Vec::new(),
            explanations: IndexMap::default(),
        }
    }

    /// Compiles all that the object holds. Gives the second tier of the interface.
    fn run(&mut self, assembly: &AssemblySymbols) -> Result<Vec<u8>, Vec<Diagnostic>> {
        let mut first = self.declared_functions(assembly);
        self.lowerer.lower_package();
        self.fill(&mut first);
        crate::usual::find(&first.data, &mut self.lowerer, &mut self.library);
        self.compile_round(first);
        let code = self.export();
        let shown = self.explanations.values().filter(|it| !it.stages.is_empty());
        Vec::from_iter(shown.map(|it| it.function)).into_iter().for_each(|sym| self.want(sym));
        while !self.wanted.is_empty() | self.compile_round(Round::default()) {
            self.emit_wanted();
        }
        let mut errors = std::mem::take(&mut self.errors);
        for error in &mut errors {
            error.place.location = self.places.locate(error.place.location);
        }
        errors.sort_by_key(|error| (error.place.location.file.as_str(), error.place.location.line));
        errors.dedup();
        if errors.is_empty() { Ok(code) } else { Err(errors) }
    }

    fn describe_package(&mut self, name: Name) -> Option<PackageDebug> {
        let (options, is_affected) = (&self.input.options, !self.config.in_runtime);
        let (no_optimize, no_inline) =
            (options.no_optimize && is_affected, options.no_inline && is_affected);
        let describe =
            || PackageDebug { name, no_optimize, no_inline, constants: self.lowerer.constants() };
        (!options.no_dwarf).then(describe)
    }

    /// Takes what has been asked for as far as optimized functions. Returns whether there was any.
    fn compile_round(&mut self, mut round: Round) -> bool {
        let is_progress = self.fill(&mut round);
        self.prepare_conversions(&mut round);
        self.fill(&mut round);
        let imports = self.library.imports;
        crate::guidance::assign(&mut round.functions, self.input, imports, &mut self.library);
        let anchors = self.lowerer.anchors();
        self.places.add(&anchors[std::mem::replace(&mut self.placed_anchors, anchors.len())..]);
        if !self.errors.is_empty() {
            self.wanted.clear();
            return false;
        }
        self.optimize(&mut round).into_iter().for_each(|function| self.add(function));
        round.data.iter().flat_map(|data| &data.relocs).for_each(|reloc| self.want(reloc.target));
        self.data.append(&mut round.data);
        is_progress
    }

    fn add(&mut self, function: Arc<Compiled>) {
        let header = function.header;
        self.listing += &function.listing;
        function.data.iter().for_each(|data| self.lowerer.offer_constant(data));
        self.errors.extend(function.errors.iter().map(|(at, text)| Diagnostic::at(*at, text)));
        if let Some(report) = function.report.clone() {
            self.explanations
                .insert(header.sym, Explanation::new(header, report, &mut self.places));
        }
        if header.is_optional() {
            self.named_only.extend(function.variant.map(|_| header));
            self.waiting.insert(header.sym, Some(function));
        } else {
            self.wanted.push(function);
        }
    }

    /// Makes sure that this package defines `sym`, if it should.
    fn want(&mut self, sym: Sym) {
        self.lowerer.want(sym);
        self.wanted.extend(self.waiting.get_mut(&sym).and_then(Option::take));
    }

    fn export(&mut self) -> Vec<u8> {
        let is_imported = self.input.path != name!("main");
        let entry_points = if is_imported { self.lowerer.entry_points() } else { Vec::new() };
        let (code, kept) =
            self.library.export(&self.lowerer, &entry_points, is_imported.then_some(self.input));
        kept.into_iter().for_each(|sym| self.want(sym));
        self.clock.charge("interface");
        code
    }

    fn emit_wanted(&mut self) {
        let options = &self.input.options;
        let wanted = std::mem::take(&mut self.wanted).into_par_iter();
        for outcome in wanted.map(|function| function.into_code(options)).collect::<Vec<_>>() {
            match outcome {
                Ok(function) => {
                    function.references().for_each(|sym| self.want(sym));
                    self.show(&function);
                    self.functions.push(function);
                }
                Err(error) => self.errors.push(*error),
            }
        }
        self.clock.charge("codegen");
    }

    /// The object's functions, and a placeholder for each that may only have been inlined.
    #[expect(clippy::vec_box, reason = "the object has them so")]
    fn take_functions(&mut self) -> Vec<Box<Function>> {
        let unused = self.waiting.values().flatten().map(|function| function.header);
        let codeless: IndexMap<_, _> =
            unused.chain(self.named_only.drain(..)).map(|header| (header.sym, header)).collect();
        let (mut functions, target) = (std::mem::take(&mut self.functions), self.config.target);
        functions.extend(codeless.into_values().map(|header| placeholder(header, target).into()));
        functions
    }

    /// Gives the machine code to whoever asked to see it.
    fn show(&mut self, function: &Function) {
        let explanation =
            self.explanations.get_mut(&function.sym).filter(|it| !it.stages.is_empty());
        if explanation.is_some() || self.input.options.list_assembly {
            let (mut placed, backend) = (function.clone(), backend(self.input.options.target));
            placed.place_lines(&mut self.places);
            explanation.into_iter().for_each(|it| it.add_code(&placed, backend));
            self.listing.extend(self.input.options.list_assembly.then(|| (backend.list)(&placed)));
        }
    }

    /// The explanations, unless only `-m` asked for them.
    fn take_explanations(&mut self) -> Vec<Explanation> {
        let mut all: Vec<_> = self.explanations.drain(..).map(|it| it.1).collect();
        all.sort_by_key(|it| (it.location.file.as_str(), it.location.line));
        if self.input.options.list_remarks {
            let lines: IndexSet<String> = all.iter().flat_map(Explanation::brief).collect();
            self.listing.extend(lines);
        }
        all.retain(|_| self.input.options.question.is_some());
        all
    }
}

/// The one place where a machine is picked.
pub(crate) fn backend(target: Target) -> &'static Backend {
    match target.architecture {
        Architecture::Amd64 { .. } => &gannet_amd64::BACKEND,
        Architecture::Arm64 { .. } => &gannet_arm64::BACKEND,
    }
}

/// A function without code, by which the linker describes inlined calls. Any real
/// definition is larger, and so replaces it.
fn placeholder(header: Header, target: Target) -> Function {
    let mut empty = header.empty_func();
    empty.attrs.no_split = true;
    let compiled =
        (backend(target).compile)(empty, &gannet_codegen::Options { target, verify: false });
    let function = compiled.expect("an empty function has no frame");
    Function { code: Vec::new(), relocs: Vec::new(), ..function }
}

/// The directives that the linker reads. The export of a Go function also names its convention.
fn cgo_json(mut directives: Vec<Vec<String>>, functions: &[Box<Function>]) -> Option<String> {
    for words in directives.iter_mut().filter(|words| words[0].starts_with("cgo_export")) {
        let Some(local) = words.get(1).cloned() else { continue };
        let sym = Sym::func(&local);
        if functions.iter().any(|function| function.sym == sym && !function.flags.abi_wrapper) {
            words.resize(3, local);
            words.push("ABIInternal".to_owned());
        }
    }
    (!directives.is_empty())
        .then(|| serde_json::to_string(&directives).expect("strings can be encoded"))
}
