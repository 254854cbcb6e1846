//! Decides what a package defines: its own declarations, and whatever their code turns out to need.
//!
//! A catalog also knows of symbols that merely came up while a body was lowered, and so depends on
//! which bodies its thread lowered. Only those that a [`Summary`] names count here. That makes the
//! object the same however the bodies were come by.

use std::collections::VecDeque;

use gannet_abi::{DataExt, Need};
use gannet_base::{
    Abi, Anchor, Audience, Data, Diagnostic, Name, NamedConstant, RelocKind, Sym, with_helpers,
};
use gannet_ssa::Func;
use gannet_target::SymName;
use gannet_types::tree::Body;
use gannet_types::{Context, Entity, Package};
use rustc_hash::FxHashMap;

use crate::lowerer::Lowerer;
use crate::synthetic::itabs::Conversions;
use crate::{Config, Declared, Lowered, Origin, PackageFacts, Summary};

/// A few generic functions can ask for exponentially many instances.
const MAX_INSTANCES: u32 = 100_000;

/// What has been defined since it was last taken.
#[derive(Default)]
pub struct Batch {
    /// Bodies. Any instance or wrapper that one of them names is here or came earlier.
    pub bodies: Vec<Lowered>,
    /// Data.
    pub data: Vec<Data>,
    /// The methods of other packages that its itabs hold, each with that package.
    pub homes: Vec<(Sym, Name)>,
    /// Limits that were passed.
    pub errors: Vec<Diagnostic>,
}

enum Status {
    /// Some body names it, and it is defined if machine code comes to refer to it.
    Offered,
    /// Likewise, for a constant that the optimizer has made.
    Constant(Box<Data>),
    /// It has been defined or is about to be, if that is this package's job.
    Required,
}

/// Lowers one package.
pub struct PackageLowerer<'a> {
    pub(crate) lowerer: Lowerer<'a>,
    pub(crate) conversions: Conversions,
    symbols: FxHashMap<Sym, Status>,
    pending: VecDeque<Sym>,
    batch: Batch,
    anchors: Vec<Anchor>,
    instances: u32,
}

impl<'a> PackageLowerer<'a> {
    /// Has lowered nothing yet of the package in `cx`.
    pub fn new(cx: Context<'a>, config: &'a Config<'a>) -> Self {
        Self {
            anchors: cx.package.generic_anchors(),
            lowerer: Lowerer::new(cx, config),
            conversions: Conversions::default(),
            symbols: FxHashMap::default(),
            pending: VecDeque::new(),
            batch: Batch::default(),
            instances: 0,
        }
    }

    /// The package's own functions, in the order of the source.
    pub fn declare_functions(&mut self) -> Vec<Declared> {
        let declared = self.lowerer.declared_functions();
        self.anchors.extend(declared.iter().filter_map(|function| function.anchor));
        declared
    }

    /// Lowers `functions`, with the help of any idle threads. The summary of one that has a key is
    /// portable. This comes before any [`take`](Self::take).
    pub fn lower_functions(&mut self, functions: &[Declared]) -> Vec<Lowered> {
        let (config, imports) = (self.lowerer.config, self.lowerer.catalog.cx.imports);
        let lower = |lowerer: &mut Lowerer, index: usize, is_helper: bool| {
            let mut lowered = lowerer.lower(Origin::Declared(functions[index]));
            if is_helper || functions[index].key.is_some() {
                lowered.summary.make_portable(&lowerer.catalog);
            }
            (index, lowered)
        };
        let mut all = Vec::with_capacity(functions.len());
        let helped = with_helpers(
            &mut self.lowerer,
            functions.len(),
            |lowerer, index| all.push(lower(lowerer, index, false)),
            |lowerer| Package::clone(lowerer.catalog.cx.package),
            |mut package, indices| {
                let mut helper = Lowerer::new(Context { package: &mut package, imports }, config);
                Vec::from_iter(indices.map(|index| lower(&mut helper, index, true)))
            },
        );
        all.extend(helped.into_iter().flatten());
        all.sort_by_key(|&(index, _)| index);
        all.into_iter().map(|(_, lowered)| lowered).collect()
    }

    /// Lowers all of the package's declarations but its functions, for the next [`take`](Self::take).
    pub fn lower_package(&mut self) {
        self.add_body(Origin::Package);
    }

    /// The functions of a body that has been accepted.
    pub fn lower_again(&mut self, origin: Origin) -> Vec<Func> {
        self.lowerer.lower(origin).funcs
    }

    /// Makes a body part of the package. This leaves `summary` only its outlines and its homes.
    pub fn accept(&mut self, summary: &mut Summary) {
        summary.read_into(&mut self.lowerer.catalog);
        self.conversions.add(std::mem::take(&mut summary.notes));
        self.anchors.append(&mut summary.anchors);
        for sym in summary.named() {
            // An exported body must not name an instance whose variant is still open.
            if sym.abi() == Abi::Internal { self.require(sym) } else { self.offer(sym) }
        }
        std::mem::take(&mut summary.implied).into_iter().for_each(|sym| self.offer(sym));
        std::mem::take(&mut summary.required).into_iter().for_each(|sym| self.require(sym));
        std::mem::take(&mut summary.data).into_iter().for_each(|data| self.define(data));
    }

    /// Makes a constant of the optimizer's one of the things that can be [wanted](Self::want).
    pub fn offer_constant(&mut self, data: &Data) {
        self.symbols.entry(data.sym).or_insert_with(|| Status::Constant(Box::new(data.clone())));
    }

    /// Has `sym` defined, if it is this package's to define. Optimized code may refer to it only
    /// because it has inlined another package's, which then defines it.
    pub fn want(&mut self, sym: Sym) {
        match self.symbols.get_mut(&sym) {
            Some(Status::Required) => {}
            Some(Status::Offered) => self.require(sym),
            Some(status @ Status::Constant(_)) => {
                let Status::Constant(data) = std::mem::replace(status, Status::Required) else {
                    unreachable!("it is a constant")
                };
                data.relocs.iter().for_each(|reloc| self.want(reloc.target));
                self.batch.data.push(*data);
            }
            None => {
                if let Some(func) = sym.func_of_value() {
                    self.want(func);
                    self.enqueue(sym);
                }
            }
        }
    }

    /// Defines all that has been asked for, and returns what is new.
    pub fn take(&mut self) -> Batch {
        while let Some(sym) = self.pending.pop_front() {
            let catalog = &mut self.lowerer.catalog;
            match catalog.take_need(sym) {
                None => self.batch.data.extend(sym.func_of_value().map(|func| {
                    let mut data = Data::shared_constant(sym);
                    data.push_ref(RelocKind::Addr, Some(func));
                    data
                })),
                Some(Need::Data(data)) => self.define(*data),
                Some(Need::Descriptor(ty)) => {
                    let data = catalog.define_descriptor(ty);
                    self.define(data);
                }
                Some(Need::Itab(ty, interface)) => {
                    catalog.take_homes();
                    let data = catalog.define_itab(ty, interface);
                    self.batch.homes.extend(catalog.take_homes());
                    self.define(data);
                }
                Some(Need::Instance(func, _)) if self.instances == MAX_INSTANCES => {
                    self.give_up_instances(func);
                }
                Some(need) => {
                    self.instances += u32::from(matches!(need, Need::Instance(..)));
                    self.add_body(Origin::Needed(sym, need));
                }
            }
        }
        std::mem::take(&mut self.batch)
    }

    /// What importers are told about the package as a whole.
    pub fn facts(&self) -> PackageFacts {
        self.lowerer.facts
    }

    /// The functions that importers may name, each with the declaration through which they find it.
    pub fn entry_points(&mut self) -> Vec<(Name, Sym)> {
        self.lowerer.entry_points()
    }

    /// The name and the descriptor of each package-level interface that is not generic.
    pub fn declared_interfaces(&mut self) -> Vec<(Name, Sym)> {
        self.lowerer.declared_interfaces()
    }

    /// The package's integer constants. Their types get descriptors.
    pub fn constants(&mut self) -> Vec<NamedConstant> {
        let constants = self.lowerer.constants();
        constants.iter().for_each(|constant| self.require(constant.ty));
        constants
    }

    /// The functions that the package's `go:linkname` directives name, for the linker to check.
    pub fn linknamed_funcs(&mut self) -> Vec<(Name, Audience)> {
        self.lowerer.linknamed_funcs()
    }

    /// The anchors of the package's functions, from which their lines are counted.
    pub fn anchors(&self) -> &[Anchor] {
        &self.anchors
    }

    /// Those of its generic functions, which importers instantiate.
    pub fn generic_anchors(&self) -> Vec<Anchor> {
        self.lowerer.catalog.cx.package.generic_anchors()
    }

    fn add_body(&mut self, origin: Origin) {
        let mut lowered = self.lowerer.lower(origin);
        self.accept(&mut lowered.summary);
        self.batch.bodies.push(lowered);
    }

    fn offer(&mut self, sym: Sym) {
        self.symbols.entry(sym).or_insert(Status::Offered);
    }

    /// Has a symbol defined that the catalog has named, if it is this package's to define.
    pub(crate) fn require(&mut self, sym: Sym) {
        sym.func_of_value().into_iter().for_each(|func| self.enqueue(func));
        self.enqueue(sym);
    }

    fn enqueue(&mut self, sym: Sym) {
        match self.symbols.insert(sym, Status::Required) {
            Some(Status::Required) => {}
            Some(Status::Constant(data)) => self.define(*data),
            _ => self.pending.push_back(sym),
        }
    }

    fn define(&mut self, data: Data) {
        data.relocs.iter().for_each(|reloc| self.require(reloc.target));
        data.go_type.inspect(|&ty| self.require(ty));
        self.batch.data.push(data);
    }

    fn give_up_instances(&mut self, func: Entity) {
        let cx = &mut self.lowerer.catalog.cx;
        let body = cx.body(func).expect("the function has a body");
        let message = format!(
            "package {} needs more than {MAX_INSTANCES} instances of this and other generic functions",
            cx.package.path
        );
        self.batch.errors.push(Diagnostic::at(cx.location(body.funcs[Body::ROOT].pos), message));
        self.pending.clear();
    }
}
