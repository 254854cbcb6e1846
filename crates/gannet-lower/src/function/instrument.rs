//! What a build with `-race`, `-cover` or `-fuzz` adds to the code.
//!
//! For the race detector, each access that the source makes gets a *watch* beside it. A watch stays
//! where it is whatever becomes of the access, so optimization changes nothing that the detector
//! sees. The optimizer removes the watches of objects that no other goroutine can reach, and turns
//! the rest into calls.

use gannet_abi::package_prefix;
use gannet_base::{Data, Name, Section, Sym, name};
use gannet_ssa::{Access, BinOp, Cond, Func, Intrinsic, Op, Terminator, Ty, Value};
use gannet_target::Stub;
use gannet_target::instrument::{self, CounterMode};
use gannet_target::runtime::is_runtime_package;
use gannet_types::{Basic, Entity, Type, TypeKind};

use crate::emit::Emitter;
use crate::expr::compare::Typed;
use crate::expr::pointer_checks::PointerChecks;
use crate::function::convention::Callee;
use crate::lowerer::Lowerer;
use crate::memory::{Place, Val};

/// What is added to a function.
#[derive(Clone, Copy, Debug, Default)]
pub struct Instruments {
    /// Watches for the race detector.
    pub races: bool,
    /// Counters on the edges of its control flow, which guide the fuzzer.
    pub edges: bool,
    /// Checks of its uses of `unsafe.Pointer`.
    pub pointers: PointerChecks,
}

/// The variables that the distribution's `cover` tool has added to a package's source.
#[derive(Clone, Debug)]
pub struct Coverage {
    /// The array that describes the counters.
    pub description: Name,
    /// The length of that array.
    pub description_len: u32,
    /// The hash of that array.
    pub hash: [u8; 16],
    /// The variable for the number by which the runtime knows the package.
    pub package_id: Name,
    /// What the names of the counters start with, and of those two variables.
    pub prefix: String,
    /// How the counters count.
    pub mode: CounterMode,
    /// There is one counter for each function, and not for each block.
    pub is_per_function: bool,
}

impl Coverage {
    pub(crate) fn is_counter(&self, name: Name) -> bool {
        name.as_str().starts_with(&self.prefix)
            && name != self.description
            && name != self.package_id
    }
}

impl Lowerer<'_> {
    /// What is added to code that `package` declares, even if another package compiles it.
    pub(crate) fn instruments_for(&self, package: Option<Name>) -> Instruments {
        let path = package.unwrap_or(self.catalog.cx.package.path).as_str();
        let Instruments { races, edges, pointers } = self.config.instruments;
        Instruments {
            races: races && instrument::is_watched(path),
            edges: edges && instrument::guides_fuzzer(path),
            pointers: if is_runtime_package(path) { PointerChecks::Off } else { pointers },
        }
    }

    /// Whether the wrappers of the methods of `ty` are watched.
    pub(crate) fn watches_methods_of(&mut self, ty: Type) -> bool {
        let declared = self.catalog.defined_base(ty).map(|(entity, _)| entity);
        let package = declared.and_then(|entity| self.catalog.cx.entity(entity).package);
        self.instruments_for(package).races && !self.config.in_runtime
    }

    /// Gives `func` a byte for each way out of a branch, and one for its entry. A count that wraps
    /// goes to 1, since the fuzzer takes 0 for an edge that never ran.
    pub(crate) fn count_edges(&mut self, func: &mut Func) {
        let mut places = vec![func.end_of(Func::ENTRY)];
        for (block, data) in func.blocks.iter() {
            if let [edge] = data.preds[..]
                && let Terminator::Branch(_) | Terminator::Switch(..) =
                    func.blocks[edge.block].terminator
            {
                places.push(func.after_phis(block));
            }
        }
        let (sym, size) = (Sym::data(&format!("{}..edges", func.sym)), places.len() as u64);
        self.define(Data { size, align: 1, shared: true, ..Data::new(sym, Section::FuzzCounters) });
        let (addr, one) = (func.intern(Op::SymAddr(sym, 0), Ty::Ptr), func.constant(Ty::I8, 1));
        let most = func.constant(Ty::I8, u8::MAX.into());
        for (offset, at) in (0..).zip(places) {
            let count = func.insert(at, Op::Load { addr, offset, access: Access::Plain }, Ty::I8);
            let is_full = func.insert(at, Op::Compare(Cond::Eq, count, most), Ty::I8);
            let next = func.insert(at, Op::Binary(BinOp::Add, count, one), Ty::I8);
            let value = func.insert(at, Op::Binary(BinOp::Add, next, is_full), Ty::I8);
            func.insert(at, Op::Store { addr, offset, value, barrier: false }, Ty::Void);
        }
    }

    /// The function that tells the runtime of the package's coverage counters, ahead of any code
    /// that counts. In a program it also arranges for them to be written at the end.
    pub(crate) fn lower_coverage_setup(&mut self) -> Option<Sym> {
        let (coverage, path) = (self.config.coverage?, self.catalog.cx.package.path);
        let sym = Sym::func(&format!("{}.init..coverage", package_prefix(path)));
        let key = self.func_of(&[], &[]);
        self.generate(sym, key, |emitter, _| {
            emitter.b.func.attrs.shared = false;
            let is_test = coverage.mode == CounterMode::TestMain;
            if !is_test {
                emitter.register_counters(coverage);
            }
            if path == name!("main") {
                let is_test = emitter.boolean(is_test).into();
                let hook = Stub::CoverageHook.sym();
                emitter.call_by_name(hook, &[(is_test, Type::basic(Basic::Bool))], &[]);
            }
            emitter.emit_return(&[]);
        });
        Some(sym)
    }
}

impl Emitter<'_, '_> {
    /// Watches a read or a write of the `ty` in `place`. One byte stands for any value but a struct
    /// or an array, since nothing can reach the rest without it.
    #[inline]
    pub fn watch(&mut self, kind: Intrinsic, place: &Place, ty: Type) {
        if !self.b.func.attrs.watched || !matches!(place, Place::Memory(..)) {
            return;
        }
        let (shape, address) = (self.shape(ty), self.address(place));
        let has_members = matches!(self.kind(ty), TypeKind::Struct(_) | TypeKind::Array(..));
        if has_members && shape.piece_count != Some(1) {
            let size = self.word(shape.size as i64);
            self.watch_bytes(kind, address, size);
        } else {
            self.intrinsic(kind, &[address], Ty::Void);
        }
    }

    /// Watches a read or a write of `size` bytes.
    pub fn watch_bytes(&mut self, kind: Intrinsic, address: Value, size: Value) {
        if self.b.func.attrs.watched && self.known(size) != Some(0) {
            self.intrinsic(kind, &[address, size], Ty::Void);
        }
    }

    fn register_counters(&mut self, coverage: &Coverage) {
        use Basic::*;
        let path = self.catalog().cx.package.path.as_str();
        let [Some(description), Some(package_id)] =
            [coverage.description, coverage.package_id].map(|name| self.own_variable(name))
        else {
            return self.error("the package lacks the variables that -coveragecfg names");
        };
        let [description, package_id] = [description, package_id].map(|variable| {
            let sym = self.catalog().global(variable);
            self.pointer_to(sym)
        });
        let hash_type = self.catalog().intern(TypeKind::Array(Type::basic(Uint8), 16));
        let hash = self.string_constant(&coverage.hash).all()[0];
        let number = |this: &mut Self, basic: Basic, value: i64| {
            let scalar = this.scalar_ty(Type::basic(basic));
            (this.b.constant(scalar, value).into(), Type::basic(basic))
        };
        let args = [
            (description.into(), Type::basic(UnsafePointer)),
            number(self, Uint32, coverage.description_len.into()),
            (Val::Borrowed(hash), hash_type),
            (self.string_constant(path.as_bytes()), Type::basic(String)),
            number(self, Int, instrument::fixed_coverage_id(path)),
            number(self, Uint8, coverage.mode as i64),
            number(self, Uint8, 1 + i64::from(coverage.is_per_function)),
        ];
        let id = self.call_by_name(Stub::AddCoverage.sym(), &args, &[Type::basic(Uint32)]);
        self.store_scalar(package_id, 0, id.scalar());
    }

    /// Calls a function that no import declares.
    pub fn call_by_name(&mut self, func: Sym, args: &[Typed], results: &[Type]) -> Val {
        let (args, params): (Vec<_>, Vec<_>) = args.iter().cloned().unzip();
        let key = self.lowerer.func_of(&params, results);
        let (code, convention) = (self.address_of(func), self.lowerer.convention(key));
        self.emit_call(Callee::Code(code), &convention, &args)
    }

    fn own_variable(&mut self, name: Name) -> Option<Entity> {
        let declarations = self.catalog().cx.package.declarations.clone();
        declarations.into_iter().find(|&entity| self.catalog().cx.entity(entity).name == name)
    }
}
