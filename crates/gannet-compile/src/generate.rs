//! Takes a checked package through lowering, optimization and code generation.
//!
//! Optimized code decides what else is needed. Each round compiles what the previous one referred
//! to, and a closure or instance that was inlined at every use never gets machine code.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gannet_base::{
    Abi, Data, Diagnostic, Imports, IndexMap, IndexSet, Name, Places, Sym, name, while_doing,
};
use gannet_codegen::{Backend, FrameTooLarge};
use gannet_lower::{Assembly, Config, Lowered, Lowerer};
use gannet_object::{AssemblySymbols, Function, Object, PackageDebug};
use gannet_ssa::Func;
use gannet_target::{Architecture, Target};
use gannet_types::{Context, Package};
use rayon::prelude::*;

use crate::conversions;
use crate::instances::{self, Code, Member, lock};
use crate::library::{Library, for_each_symbol};
use crate::{Explanation, Input, Instances, Output, Question};

/// Generates the code of `package`, which was checked from `input`.
pub fn generate(
    input: &Input,
    package: &mut Package,
    imports: &dyn Imports,
    assembly: &AssemblySymbols,
    instances: &Instances,
) -> Result<Output, Vec<Diagnostic>> {
    let (path, name, imported) = (package.path, package.name, package.imports.clone());
    let cgo_directives = package.cgo_directives.clone();
    let question =
        input.options.question.clone().or(input.options.list_remarks.then(Question::default));
    let config = Config {
        explains: question.is_some(),
        is_std: input.is_std,
        describes: !input.options.no_dwarf,
        no_optimize: input.options.no_optimize,
        no_inline: input.options.no_inline,
        target: input.options.target,
        instruments: input.options.instruments(),
        coverage: input.coverage.as_ref(),
        assembly: Assembly::new(&assembly.defined, &assembly.used),
        embed_patterns: &input.embeds.patterns,
        embed_files: &input.embeds.files,
    };
    let mut job = Job {
        clock: Clock { last: Instant::now(), phases: IndexMap::default() },
        input,
        lowerer: Lowerer::new(Context { package, imports }, config),
        library: Library::new(path, imports),
        instances,
        places: Places::new(imports),
        waiting: IndexMap::default(),
        wanted: Vec::new(),
        named_only: Vec::new(),
        functions: Vec::new(),
        data: Vec::new(),
        listing: String::new(),
        question,
        explanations: IndexMap::default(),
        errors: Vec::new(),
    };
    let debug = job.describe_package(name);
    job.lower_and_optimize();
    let code = job.export(path);
    let shown = job.explanations.values().filter(|it| !it.stages.is_empty());
    shown.map(|it| it.function).collect::<Vec<_>>().into_iter().for_each(|sym| job.want(sym));
    while !job.wanted.is_empty() | job.lower_and_optimize() {
        job.compile_wanted();
    }
    if !job.errors.is_empty() {
        for error in &mut job.errors {
            error.place.location = job.places.locate(error.place.location);
        }
        job.errors
            .sort_by_key(|error| (error.place.location.file.as_str(), error.place.location.line));
        job.errors.dedup();
        return Err(job.errors);
    }

    let (explanations, linknamed) = (job.take_explanations(), job.lowerer.linknamed_funcs());
    let Job { mut clock, mut functions, data, waiting, library, listing, named_only, .. } = job;
    let unused = waiting.into_values().flatten().map(|member| member.outline);
    let codeless: IndexMap<_, _> = unused.chain(named_only).map(|func| (func.sym, func)).collect();
    functions.extend(codeless.into_values().map(|empty| placeholder(empty, input.options.target)));
    let cgo_directives = cgo_json(cgo_directives, &functions);
    let (is_std, target) = (input.is_std, input.options.target);
    let variants = library.variants().to_vec();
    let object = Object {
        path,
        imports: imported,
        is_std,
        target,
        functions,
        data,
        variants,
        linknamed,
        debug,
    };
    clock.charge("codegen");
    let phases = clock.phases.into_iter().collect();
    Ok(Output { object, code, name, cgo_directives, listing, explanations, phases })
}

/// Adds up the time of each phase.
struct Clock {
    last: Instant,
    phases: IndexMap<&'static str, Duration>,
}

impl Clock {
    fn charge(&mut self, phase: &'static str) {
        let start = std::mem::replace(&mut self.last, Instant::now());
        *self.phases.entry(phase).or_default() += self.last - start;
    }
}

struct Job<'a> {
    clock: Clock,
    input: &'a Input,
    lowerer: Lowerer<'a>,
    library: Library<'a>,
    instances: &'a Instances,
    places: Places<'a>,
    /// Optimized functions that only this package's own code can refer to, until it does.
    waiting: IndexMap<Sym, Option<Member>>,
    /// Optimized functions that need machine code.
    wanted: Vec<Member>,
    /// The functions that have variants. Inlined calls of them need a definition by name too.
    named_only: Vec<Func>,
    functions: Vec<Function>,
    data: Vec<Data>,
    listing: String,
    question: Option<Question>,
    explanations: IndexMap<Sym, Explanation>,
    errors: Vec<Diagnostic>,
}

impl Job<'_> {
    fn describe_package(&mut self, name: Name) -> Option<PackageDebug> {
        let (options, is_affected) = (&self.input.options, !self.lowerer.in_runtime());
        let (no_optimize, no_inline) =
            (options.no_optimize && is_affected, options.no_inline && is_affected);
        let describe =
            || PackageDebug { name, no_optimize, no_inline, constants: self.lowerer.constants() };
        (!options.no_dwarf).then(describe)
    }

    /// Takes what has been required as far as optimized functions. Returns whether there was any.
    fn lower_and_optimize(&mut self) -> bool {
        let (mut funcs, mut data) = (Vec::new(), Vec::new());
        let is_progress = self.lower_and_read(&mut funcs, &mut data);
        conversions::prepare(&funcs, &mut self.lowerer, &mut self.library);
        self.lower_and_read(&mut funcs, &mut data);
        if !self.errors.is_empty() {
            self.wanted.clear();
            return false;
        }
        if let Some(question) = &self.question {
            funcs.iter_mut().for_each(|func| question.select(func));
        }

        let (instances, options) = (self.instances, &self.input.options);
        for wave in instances::separate(&mut funcs, &self.library) {
            let optimize = |group| instances.optimize(group, &self.library, options);
            let groups: Vec<_> = wave.into_par_iter().map(optimize).collect();
            for member in groups.iter().flat_map(|(group, _)| &group.members) {
                self.add(member.clone());
            }
            if groups.iter().any(|&(_, is_new)| is_new) {
                self.clock.charge("instances");
            }
        }
        for optimized in gannet_opt::optimize(funcs, &self.library, &options.for_optimizer()) {
            self.add(optimized.into());
        }
        data.iter().flat_map(|data| &data.relocs).for_each(|reloc| self.want(reloc.target));
        self.data.extend(data);
        self.clock.charge("optimize");
        is_progress
    }

    /// Adds what has been required, and reads what is known of its callees. Returns whether there was any.
    fn lower_and_read(&mut self, all_funcs: &mut Vec<Func>, all_data: &mut Vec<Data>) -> bool {
        let Lowered { mut funcs, data, errors } = self.lower();
        self.clock.charge("lower");
        self.errors.extend(errors);
        let is_progress = !funcs.is_empty() || !data.is_empty();
        funcs.retain(|func| !instances::is_generic(func) || self.library.claim(func.sym));
        self.read_callees(&funcs, &data);
        self.clock.charge("interface");
        all_funcs.extend(funcs);
        all_data.extend(data);
        is_progress
    }

    /// Lowers what has been required, and each function that this names. An exported body thus never
    /// names an instance whose variant is still open.
    fn lower(&mut self) -> Lowered {
        let (mut lowered, mut searched) = (self.lowerer.take(), 0);
        while searched < lowered.funcs.len() && lowered.errors.is_empty() {
            for func in &lowered.funcs[searched..] {
                for_each_symbol(func, |sym| {
                    if sym.abi() == Abi::Internal {
                        self.lowerer.require(sym);
                    }
                });
            }
            searched = lowered.funcs.len();
            let Lowered { funcs, data, errors } = self.lowerer.take();
            lowered.funcs.extend(funcs);
            lowered.data.extend(data);
            lowered.errors.extend(errors);
        }
        lowered
    }

    fn add(&mut self, mut member: Member) {
        self.listing += &member.listing;
        member.data.iter().for_each(|data| self.lowerer.offer(data));
        self.errors.extend(member.errors.drain(..).map(|(at, text)| Diagnostic::at(at, text)));
        let has_variant = self.library.add_func(&member);
        let func = &member.outline;
        if let Some(report) = member.report.take() {
            self.explanations.insert(func.sym, Explanation::new(func, report, &mut self.places));
        }
        if (func.attrs.shared && !func.attrs.abi_wrapper) || !func.captures.is_empty() {
            if has_variant {
                self.named_only.push(func.clone());
            }
            self.waiting.insert(func.sym, Some(member));
        } else {
            self.wanted.push(member);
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

    fn read_callees(&mut self, funcs: &[Func], data: &[Data]) {
        let itabs = || data.iter().filter(|data| data.is_itab);
        itabs().for_each(|itab| self.library.add_itab(itab, self.lowerer.type_behind(itab.sym)));
        let (homes, library) = (self.lowerer.homes(), &mut self.library);
        let mut read = |sym| homes.get(&sym).into_iter().for_each(|&home| library.read(sym, home));
        funcs.iter().for_each(|func| for_each_symbol(func, &mut read));
        itabs().flat_map(|itab| &itab.relocs).for_each(|reloc| read(reloc.target));
    }

    /// Makes sure that this package defines `sym`, if it should.
    fn want(&mut self, sym: Sym) {
        self.lowerer.require(sym);
        self.wanted.extend(self.waiting.get_mut(&sym).and_then(Option::take));
    }

    fn export(&mut self, path: Name) -> Vec<u8> {
        let entry_points =
            if path == name!("main") { Vec::new() } else { self.lowerer.entry_points() };
        let mut kept = Vec::new();
        let generics = self.lowerer.generic_anchors();
        let code = self
            .library
            .export(self.lowerer.facts(), &entry_points, &generics, |sym| kept.push(sym));
        kept.into_iter().for_each(|sym| self.want(sym));
        self.clock.charge("interface");
        code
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

    fn compile_wanted(&mut self) {
        let options = &self.input.options;
        let options =
            gannet_codegen::Options { target: options.target, verify: options.switches.verify };
        let funcs = std::mem::take(&mut self.wanted).into_par_iter();
        for outcome in funcs.map(|member| compile(member, &options)).collect::<Vec<_>>() {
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
}

/// The one place where a machine is picked.
fn backend(target: Target) -> &'static Backend {
    match target.architecture {
        Architecture::Amd64 { .. } => &gannet_amd64::BACKEND,
        Architecture::Arm64 { .. } => &gannet_arm64::BACKEND,
    }
}

fn compile(member: Member, options: &gannet_codegen::Options) -> Result<Function, Box<Diagnostic>> {
    let (sym, location) = (member.outline.sym, member.outline.location(member.outline.pos));
    let mut code = lock(&member.code);
    *code = match std::mem::replace(&mut *code, Code::TooLarge(0)) {
        Code::Optimized(func) => {
            match while_doing("generating", sym, || {
                (backend(options.target).compile)(*func, options)
            }) {
                Ok(function) if Arc::strong_count(&member.code) == 1 => return Ok(function),
                Ok(function) => Code::Compiled(Box::new(function)),
                Err(FrameTooLarge(size)) => Code::TooLarge(size),
            }
        }
        done => done,
    };
    match &*code {
        Code::Compiled(function) => Ok((**function).clone()),
        Code::TooLarge(size) => {
            let message = format!("{sym} needs {} MiB of stack, and the limit is 1024", size >> 20);
            Err(Box::new(Diagnostic::at(location, message)))
        }
        Code::Optimized(_) => unreachable!("it has just been compiled"),
    }
}

/// A function without code, by which the linker describes inlined calls. Any real
/// definition is larger, and so replaces it.
fn placeholder(mut empty: Func, target: Target) -> Function {
    (empty.attrs.no_split, empty.captures) = (true, Vec::new());
    let compiled =
        (backend(target).compile)(empty, &gannet_codegen::Options { target, verify: false });
    let function = compiled.expect("an empty function has no frame");
    Function { code: Vec::new(), relocs: Vec::new(), ..function }
}

/// The directives that the linker reads. The export of a Go function also names its convention.
fn cgo_json(mut directives: Vec<Vec<String>>, functions: &[Function]) -> Option<String> {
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
