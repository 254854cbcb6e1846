//! Lowers one body at a time. What comes of a body depends on no other that was lowered before it.

use std::rc::Rc;

use gannet_abi::{Catalog, Need};
use gannet_base::{Anchor, Data, Diagnostic, Fingerprint, Sym};
use gannet_ssa::{Func, Layout, NewArray, Signature};
use gannet_target::Helper;
use gannet_target::library::Special;
use gannet_types::{Context, Entity, List, Type};
use rustc_hash::FxHashMap;

use crate::data::statics::Statics;
use crate::expr::addresses::Hold;
use crate::function::convention::{Convention, ConventionKey};
use crate::summary::Summary;
use crate::synthetic::itabs::TypeNotes;
use crate::{Config, PackageFacts};

/// One of the package's functions or methods that has a body and is not generic.
#[derive(Clone, Copy)]
pub struct Declared {
    /// Its symbol.
    pub sym: Sym,
    /// What its lines count from.
    pub anchor: Option<Anchor>,
    /// If it has one, a hash of all in the package that its lowered form depends on.
    pub key: Option<Fingerprint>,
    pub(crate) entity: Entity,
}

/// What a body is lowered from.
#[derive(Clone)]
pub enum Origin {
    /// A declared function.
    Declared(Declared),
    /// The rest of the package's declarations: variables, their initializers, and bridges to assembly.
    Package,
    /// An instance, a wrapper or another function that some code needs.
    Needed(Sym, Need),
}

/// All that comes of one body.
pub struct Lowered {
    /// What it was lowered from.
    pub origin: Origin,
    /// The function and those nested in it.
    pub funcs: Vec<Func>,
    /// What its package needs to know of them.
    pub summary: Summary,
    /// What could not be compiled.
    pub errors: Vec<Diagnostic>,
}

/// What the current body has come to so far.
#[derive(Default)]
pub(crate) struct BodyState {
    pub funcs: Vec<Func>,
    pub data: Vec<Data>,
    pub errors: Vec<Diagnostic>,
    /// Data that is defined even if no machine code comes to refer to it.
    pub required: Vec<Sym>,
    pub notes: TypeNotes,
    /// Those of the functions that are nested in initializers.
    pub anchors: Vec<Anchor>,
    /// The functions named so far that take integers for addresses.
    pub holders: FxHashMap<Sym, Hold>,
    pub statics: Statics,
}

/// One thread's means of lowering.
pub(crate) struct Lowerer<'a> {
    pub config: &'a Config<'a>,
    pub catalog: Catalog<'a>,
    pub layouts: FxHashMap<Type, Layout>,
    pub conventions: FxHashMap<ConventionKey, Rc<Convention>>,
    pub helpers: Vec<Option<(Sym, Signature)>>,
    pub array_helpers: FxHashMap<NewArray, Signature>,
    pub specials: FxHashMap<Entity, Option<Special>>,
    /// Known once [`Origin::Package`] has been lowered.
    pub facts: PackageFacts,
    pub body: BodyState,
}

impl<'a> Lowerer<'a> {
    pub fn new(cx: Context<'a>, config: &'a Config<'a>) -> Self {
        let mut catalog = Catalog::new(cx, config.target);
        catalog.marks_instances = config.no_optimize && !config.in_runtime;
        Self {
            config,
            catalog,
            layouts: FxHashMap::default(),
            conventions: FxHashMap::default(),
            helpers: vec![None; Helper::ALL.len()],
            array_helpers: FxHashMap::default(),
            specials: FxHashMap::default(),
            facts: PackageFacts { has_task: false, inlines: !config.no_inline },
            body: BodyState::default(),
        }
    }

    pub fn lower(&mut self, origin: Origin) -> Lowered {
        self.catalog.take_homes();
        match origin {
            Origin::Declared(it) => self.lower_function(it.sym, it.entity, List::EMPTY, it.anchor),
            Origin::Package => self.lower_package(),
            Origin::Needed(sym, ref need) => self.lower_needed(sym, need),
        }
        let mut body = std::mem::take(&mut self.body);
        let (funcs, errors) = (std::mem::take(&mut body.funcs), std::mem::take(&mut body.errors));
        let summary = Summary::new(&funcs, body, self.catalog.take_homes());
        Lowered { origin, funcs, summary, errors }
    }

    fn lower_needed(&mut self, sym: Sym, need: &Need) {
        match *need {
            Need::Instance(func, args) => {
                let cx = &mut self.catalog.cx;
                // An imported body has been anchored by its own package.
                let is_own = Some(cx.package.path) == cx.entity(func).package;
                let anchor = (is_own && self.config.anchors_lines).then(|| cx.package.anchor(func));
                self.lower_function(sym, func, args, anchor.flatten());
            }
            Need::Wrapper(ty, member) => self.lower_method_wrapper(sym, ty, member),
            Need::MethodValue(ty, member) => {
                let method = self.catalog.cx.method(ty, member).expect("the type has the method");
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
            Need::Data(_) | Need::Descriptor(_) | Need::Itab(..) => unreachable!("{sym} is data"),
        }
    }

    /// Has the data `sym` defined, if that is this package's job.
    pub fn require(&mut self, sym: Sym) {
        self.body.required.push(sym);
    }

    pub fn define(&mut self, data: Data) {
        self.body.data.push(data);
    }
}
