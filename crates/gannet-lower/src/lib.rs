//! Lowers a checked package to SSA functions and data.
//!
//! Generic code is lowered once for each list of type arguments, so the rest of the compiler meets
//! only concrete types. Work is driven by demand: the package's own declarations come first, and an
//! instance, wrapper, descriptor or string is defined when something [requires](Lowerer::require) it.

mod control;
mod data;
mod emit;
mod expr;
mod function;
mod memory;
mod order;
mod package;
mod stmt;
mod synthetic;

use std::collections::VecDeque;
use std::rc::Rc;

use gannet_abi::{Catalog, DataExt, Need};
use gannet_base::{Data, Diagnostic, IndexMap, Name, RelocKind, Sym};
use gannet_ssa::{Func, Layout, NewArray, Signature};
use gannet_target::library::Special;
use gannet_target::{SymName, Target};
use gannet_types::tree::ExprId;
use gannet_types::{Context, Entity, Type};
use rustc_hash::{FxHashMap, FxHashSet};

pub use data::initialize::PackageFacts;
use expr::addresses::Hold;
pub use expr::pointer_checks::PointerChecks;
use function::convention::{Convention, ConventionKey};
pub use function::instrument::{Coverage, Instruments};
pub use synthetic::assembly::Assembly;
pub use synthetic::itabs::NamedType;

/// What lowering is told about the package beyond its source.
pub struct Config<'a> {
    /// It belongs to the standard library.
    pub is_std: bool,
    /// Its code will not be optimized, and a debugger must be able to read every variable.
    pub no_optimize: bool,
    /// No call in it will be inlined.
    pub no_inline: bool,
    /// Debuggers are told of its variables and constants.
    pub describes: bool,
    /// What it is compiled for.
    pub target: Target,
    /// What is added to its functions.
    pub instruments: Instruments,
    /// The coverage counters in its source.
    pub coverage: Option<&'a Coverage>,
    /// Each function gets an inquiry, so that it can be explained.
    pub explains: bool,
    /// What its assembly defines and refers to.
    pub assembly: Assembly,
    /// Each `go:embed` pattern, with the names of the files that it matches.
    pub embed_patterns: &'a [(String, Vec<String>)],
    /// Each embedded file's name and contents.
    pub embed_files: &'a [(String, Vec<u8>)],
}

/// Definitions that have been lowered since they were last taken.
#[derive(Default)]
pub struct Lowered {
    /// Functions. Any instance, closure or wrapper that one of them calls is here or came earlier.
    pub funcs: Vec<Func>,
    /// Data. Whatever it refers to has been required.
    pub data: Vec<Data>,
    /// What could not be compiled.
    pub errors: Vec<Diagnostic>,
}

/// Lowers one package.
pub struct Lowerer<'a> {
    catalog: Catalog<'a>,
    config: Config<'a>,
    in_runtime: bool,
    output: Lowered,
    pending: VecDeque<(Sym, Need)>,
    func_values: FxHashSet<Sym>,
    layouts: FxHashMap<Type, Layout>,
    conventions: FxHashMap<ConventionKey, Rc<Convention>>,
    helpers: Vec<Option<(Sym, Signature)>>,
    array_helpers: FxHashMap<NewArray, Signature>,
    specials: FxHashMap<Entity, Option<Special>>,
    /// The functions named so far that take integers for addresses.
    holders: FxHashMap<Sym, Hold>,
    conversions: synthetic::itabs::Conversions,
    /// The package's variables, until their initializers have been lowered.
    globals: IndexMap<Entity, Data>,
    /// What is known of the calls and copies in those initializers.
    stand_ins: data::precompute::StandIns,
    /// The object of each type that a literal in them has become.
    static_objects: FxHashMap<(ExprId, Type), Sym>,
    facts: PackageFacts,
    anonymous_statics: u32,
    instances: u32,
}

impl<'a> Lowerer<'a> {
    /// Lowers the declarations of the package in `cx`.
    pub fn new(cx: Context<'a>, config: Config<'a>) -> Self {
        let path = cx.package.path.as_str();
        let mut lowerer = Self {
            in_runtime: config.is_std && gannet_target::runtime::is_runtime_package(path),
            catalog: Catalog::new(cx, config.target),
            facts: PackageFacts { has_task: false, inlines: !config.no_inline },
            config,
            output: Lowered::default(),
            pending: VecDeque::new(),
            func_values: FxHashSet::default(),
            layouts: FxHashMap::default(),
            conventions: FxHashMap::default(),
            helpers: vec![None; gannet_target::Helper::ALL.len()],
            array_helpers: FxHashMap::default(),
            specials: FxHashMap::default(),
            holders: FxHashMap::default(),
            conversions: synthetic::itabs::Conversions::default(),
            globals: IndexMap::default(),
            stand_ins: FxHashMap::default(),
            static_objects: FxHashMap::default(),
            anonymous_statics: 0,
            instances: 0,
        };
        lowerer.catalog.marks_instances = lowerer.config.no_optimize && !lowerer.in_runtime;
        lowerer.lower_declarations();
        lowerer.catalog.fault_flag_offset().into_iter().for_each(|data| lowerer.define(data));
        lowerer
    }

    /// Whether the package is the runtime or one that it needs. Those are always optimized.
    pub fn in_runtime(&self) -> bool {
        self.in_runtime
    }

    /// What importers are told about the package as a whole.
    pub fn facts(&self) -> PackageFacts {
        self.facts
    }

    /// Asks for `sym` to be defined, if that is this package's job and has not been done.
    pub fn require(&mut self, sym: Sym) {
        if let Some(need) = self.catalog.take_need(sym) {
            self.pending.push_back((sym, need));
        } else if let Some(func) = sym.func_of_value()
            && self.func_values.insert(sym)
        {
            let mut data = Data::shared_constant(sym);
            data.push_ref(RelocKind::Addr, Some(func));
            self.define(data);
        }
    }

    /// Makes `data` one of the things that can be [required](Self::require).
    pub fn offer(&mut self, data: &Data) {
        self.catalog.need(data.sym, |_| Need::Data(Box::new(data.clone())));
    }

    /// Defines all that has been required, and returns what is new.
    pub fn take(&mut self) -> Lowered {
        while let Some((sym, need)) = self.pending.pop_front() {
            match need {
                Need::Data(data) => self.define(*data),
                Need::Descriptor(ty) => {
                    let data = self.catalog.define_descriptor(ty);
                    self.define(data);
                }
                Need::Itab(ty, interface) => {
                    let data = self.catalog.define_itab(ty, interface);
                    self.define(data);
                }
                Need::Instance(func, args) => self.lower_instance(sym, func, args),
                Need::Wrapper(ty, member) => self.lower_method_wrapper(sym, ty, member),
                Need::MethodValue(ty, member) => {
                    let method =
                        self.catalog.cx.method(ty, member).expect("the type has the method");
                    self.lower_method_value(sym, ty, &method);
                }
                Need::GenericWrapper(ty, func, args) => {
                    let method = self.catalog.cx.generic_method(ty, func, args);
                    self.lower_generic_wrapper(sym, ty, &method);
                }
                Need::GenericMethodValue(ty, func, args) => {
                    let method = self.catalog.cx.generic_method(ty, func, args);
                    self.lower_method_value(sym, ty, &method);
                }
                Need::Equal(ty) => self.lower_equal_func(sym, ty),
                Need::Hash(ty) => self.lower_hash_func(sym, ty),
            }
        }
        std::mem::take(&mut self.output)
    }

    /// The anchors from which the lines of the package's generic bodies are counted.
    pub fn generic_anchors(&self) -> Vec<gannet_base::Anchor> {
        self.catalog.cx.package.generic_anchors()
    }

    /// For each function of another package that has been named, that package.
    pub fn homes(&self) -> &FxHashMap<Sym, Name> {
        self.catalog.homes()
    }

    fn define(&mut self, data: Data) {
        data.relocs.iter().for_each(|reloc| self.require(reloc.target));
        data.go_type.inspect(|&ty| self.require(ty));
        self.output.data.push(data);
    }
}
