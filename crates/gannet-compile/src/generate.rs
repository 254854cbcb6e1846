//! Takes a checked package through lowering, optimization and code generation.
//!
//! Optimized code decides what else is needed. Each round compiles what the previous one referred
//! to, and a closure or instance that was inlined at every use never gets machine code.

use std::time::{Duration, Instant};

use gannet_base::{Data, Diagnostic, Imports, IndexMap, Name, Sym, name, while_doing};
use gannet_codegen::{Compiled, FrameTooLarge};
use gannet_lower::{AssemblySymbols, Config, Lowered, Lowerer};
use gannet_object::{Function, Object};
use gannet_ssa::Func;
use gannet_types::{Context, Package};
use rayon::prelude::*;

use crate::library::{Library, for_each_symbol};
use crate::{Input, Output};

/// Generates the code of `package`, which was checked from `input`.
pub fn generate(
    input: &Input,
    package: &mut Package,
    imports: &dyn Imports,
) -> Result<Output, Vec<Diagnostic>> {
    let (path, name, imported) = (package.path, package.name, package.imports.clone());
    let cgo_directives = package.cgo_directives.clone();
    let config = Config {
        is_std: input.is_std,
        amd64_level: input.options.amd64_level,
        assembly: AssemblySymbols::parse(input.symabis.as_deref().unwrap_or_default()),
        embed_patterns: &input.embeds.patterns,
        embed_files: &input.embeds.files,
    };
    let mut job = Job {
        clock: Clock { last: Instant::now(), phases: IndexMap::default() },
        input,
        lowerer: Lowerer::new(Context { package, imports }, config),
        library: Library::new(path, imports),
        waiting: IndexMap::default(),
        wanted: Vec::new(),
        functions: Vec::new(),
        data: Vec::new(),
        listing: String::new(),
        errors: Vec::new(),
    };
    job.lower_and_optimize();
    let code = job.export(path);
    while !job.wanted.is_empty() | job.lower_and_optimize() {
        job.compile_wanted();
    }
    if !job.errors.is_empty() {
        job.errors
            .sort_by_key(|error| (error.place.location.file.as_str(), error.place.location.line));
        job.errors.dedup();
        return Err(job.errors);
    }

    let Job { mut clock, mut functions, data, waiting, mut lowerer, listing, .. } = job;
    functions.extend(waiting.into_values().flatten().map(|func| placeholder(&func)));
    let cgo_directives = cgo_json(cgo_directives, &functions);
    let (is_std, shared) = (input.is_std, input.options.shared);
    let object = Object { path, imports: imported, is_std, shared, functions, data }.encode();
    let asm_header = input.symabis.is_some().then(|| lowerer.assembly_header());
    clock.charge("object");
    let phases = clock.phases.into_iter().collect();
    Ok(Output { object, code, name, cgo_directives, asm_header, listing, phases })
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
    /// Optimized functions that only this package's own code can refer to, until it does.
    waiting: IndexMap<Sym, Option<Func>>,
    /// Optimized functions that need machine code.
    wanted: Vec<Func>,
    functions: Vec<Function>,
    data: Vec<Data>,
    listing: String,
    errors: Vec<Diagnostic>,
}

impl Job<'_> {
    /// Takes what has been required as far as optimized functions. Returns whether there was any.
    fn lower_and_optimize(&mut self) -> bool {
        let Lowered { funcs, data, errors } = self.lowerer.take();
        self.clock.charge("lower");
        self.errors.extend(errors);
        if !self.errors.is_empty() {
            self.wanted.clear();
            return false;
        }
        let is_progress = !funcs.is_empty() || !data.is_empty();
        self.read_callees(&funcs, &data);
        self.clock.charge("interface");

        let options = &self.input.options;
        let options = gannet_opt::Options {
            no_optimize: options.no_optimize,
            no_inline: options.no_inline,
            amd64_level: options.amd64_level,
            debug: options.debug.clone(),
        };
        for optimized in gannet_opt::optimize(funcs, &self.library, &options) {
            let func = optimized.func;
            self.listing += &optimized.listing;
            self.errors
                .extend(optimized.errors.into_iter().map(|(at, text)| Diagnostic::at(at, text)));
            self.library.add_func(func.sym, optimized.facts);
            if (func.attrs.shared && !func.attrs.abi_wrapper) || !func.captures.is_empty() {
                self.waiting.insert(func.sym, Some(func));
            } else {
                self.wanted.push(func);
            }
        }
        data.iter().flat_map(|data| &data.relocs).for_each(|reloc| self.want(reloc.target));
        self.data.extend(data);
        self.clock.charge("optimize");
        is_progress
    }

    fn read_callees(&mut self, funcs: &[Func], data: &[Data]) {
        let (homes, library) = (self.lowerer.homes(), &mut self.library);
        let itabs = || data.iter().filter(|data| data.is_itab);
        itabs().for_each(|itab| library.add_itab(itab));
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
        let code = self.library.export(&entry_points, |sym| kept.push(sym));
        kept.into_iter().for_each(|sym| self.want(sym));
        self.clock.charge("interface");
        code
    }

    fn compile_wanted(&mut self) {
        let options = &self.input.options;
        let options = gannet_codegen::Options {
            shared: options.shared,
            amd64_level: options.amd64_level,
            list_assembly: options.list_assembly,
            debug: options.debug.clone(),
        };
        let funcs = std::mem::take(&mut self.wanted).into_par_iter();
        for outcome in funcs.map(|func| compile(func, &options)).collect::<Vec<_>>() {
            match outcome {
                Ok(Compiled { function, listing }) => {
                    function.references().for_each(|sym| self.want(sym));
                    self.listing += &listing;
                    self.functions.push(function);
                }
                Err(error) => self.errors.push(*error),
            }
        }
        self.clock.charge("codegen");
    }
}

fn compile(func: Func, options: &gannet_codegen::Options) -> Result<Compiled, Box<Diagnostic>> {
    let (sym, location) = (func.sym, func.location(func.pos));
    let outcome = while_doing("generating", sym, || gannet_codegen::compile(func, options));
    outcome.map_err(|FrameTooLarge(size)| {
        let message = format!("{sym} needs {} MiB of stack, and the limit is 1024", size >> 20);
        Box::new(Diagnostic::at(location, message))
    })
}

/// A function without code, by which the linker describes inlined calls of `func`. Any real
/// definition is larger, and so replaces it.
fn placeholder(func: &Func) -> Function {
    let at = func.location(func.pos);
    let mut empty = Func::new(func.sym, func.signature, at.file, at.line);
    empty.attrs = gannet_ssa::Attrs { no_split: true, ..func.attrs };
    let compiled = gannet_codegen::compile(empty, &gannet_codegen::Options::default());
    let function = compiled.expect("an empty function has no frame").function;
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
