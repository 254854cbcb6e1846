//! The state of lowering one function, and shorthands for emitting instructions.

use std::rc::Rc;

use gannet_abi::{Catalog, Shape};
use gannet_base::{Anchor, Diagnostic, Location, Name, Pos, RelocKind, Sym};
use gannet_ssa::{
    BinOp, Block, Builder, Cond, Description, Func, Intrinsic, Mark, Op, Source, Terminator, Ty,
    UnOp, Value,
};
use gannet_target::Helper;
use gannet_types::tree::{Body, ExprId, ExprKind, FuncId, LocalId, StmtId};
use gannet_types::{Constant, List, Type, TypeKind};
use rustc_hash::FxHashMap;

use crate::expr::addresses::Addresses;
use crate::expr::append::Reserve;
use crate::expr::composite::Unfinished;
use crate::function::captures::{Captures, Unit};
use crate::function::convention::Convention;
use crate::function::describe::Describing;
use crate::function::instrument::Instruments;
use crate::lowerer::Lowerer;
use crate::memory::{Place, Val};
use crate::stmt::Exits;
use crate::stmt::defer::Deferring;
use crate::stmt::range_func::LoopBody;

/// A function body with its type arguments.
pub struct Code<'c> {
    pub body: &'c Body,
    pub args: List<Type>,
    pub captures: Captures,
    pub instruments: Instruments,
}

/// Emits the instructions of one function.
pub struct Emitter<'r, 'a> {
    pub lowerer: &'r mut Lowerer<'a>,
    pub code: &'r Code<'r>,
    pub body: &'r Body,
    pub b: Builder,
    pub convention: Rc<Convention>,
    /// The source that it is made from.
    pub unit: Unit,
    /// The function that its `return` statements leave, and after which its closures are named.
    pub owner: (FuncId, Name),
    /// Its code runs once, so what it allocates can be static data.
    pub runs_once: bool,
    /// How many such objects it has.
    pub static_count: u32,
    /// What its lines count from.
    pub anchor: Option<Anchor>,
    /// It is inside `for b.Loop()`, whose results must be computed even if nothing uses them.
    pub in_benchmark: bool,
    pub locals: FxHashMap<LocalId, Place>,
    /// Operands of the current statement that have been evaluated ahead of their turn.
    pub evaluated: FxHashMap<ExprId, Val>,
    /// Operands to evaluate before the next ordered operation.
    pub early_operands: Vec<ExprId>,
    pub addresses: Addresses,
    /// Long literals of the current statement whose calls have run.
    pub unfinished: FxHashMap<ExprId, Unfinished>,
    pub reserves: FxHashMap<LocalId, Reserve>,
    pub exits: FxHashMap<StmtId, Exits>,
    pub labels: FxHashMap<StmtId, Block>,
    pub fallthrough: Option<Block>,
    /// How many loops, labels and jumps other than `continue` and `return` it has lowered.
    pub detours: u32,
    pub deferring: Deferring,
    pub describing: Describing,
    pub loop_body: Option<LoopBody>,
    /// An object that must outlast every call in the function.
    pub kept_alive: Option<Value>,
}

impl<'r, 'a> Emitter<'r, 'a> {
    /// Starts the function `sym`, declared at `location`. Its lines count from `anchor`.
    pub fn new(
        lowerer: &'r mut Lowerer<'a>,
        code: &'r Code<'r>,
        sym: Sym,
        convention: Rc<Convention>,
        (location, anchor): (Location, Option<Anchor>),
    ) -> Self {
        let location = anchor.map_or(location, |anchor| anchor.count(location));
        let mut func = Func::new(sym, convention.signature, location.file, location.line);
        func.attrs.in_runtime = lowerer.config.in_runtime;
        func.attrs.no_hidden_allocation = lowerer.config.in_runtime;
        func.attrs.watched = code.instruments.races;
        func.attrs.shared = !code.args.is_empty();
        let arguments = || lowerer.catalog.argument_layout(&convention.params).into();
        func.description.arguments = Some(convention.arguments.get_or_init(arguments).clone());
        let pos = func.pos;
        let mut b = Builder::new(func);
        b.pos = pos;
        let too_large = convention.too_large;
        let mut emitter = Self {
            lowerer,
            code,
            body: code.body,
            b,
            convention,
            unit: Unit::Func(Body::ROOT),
            owner: (Body::ROOT, sym.name()),
            runs_once: false,
            static_count: 0,
            anchor,
            in_benchmark: false,
            locals: FxHashMap::default(),
            evaluated: FxHashMap::default(),
            early_operands: Vec::new(),
            addresses: Addresses::default(),
            unfinished: FxHashMap::default(),
            reserves: FxHashMap::default(),
            exits: FxHashMap::default(),
            labels: FxHashMap::default(),
            fallthrough: None,
            detours: 0,
            deferring: Deferring::default(),
            describing: Describing::default(),
            loop_body: None,
            kept_alive: None,
        };
        if too_large {
            emitter.error("the parameters and results need over 1 GiB of stack");
        }
        emitter
    }

    /// Hands the finished function to the package.
    pub fn finish(self) {
        let mut func = self.b.finish();
        if !self.lowerer.config.describes {
            let arguments = func.description.arguments.take();
            func.description = Description { arguments, ..Description::default() };
        }
        if self.code.instruments.edges {
            self.lowerer.count_edges(&mut func);
        }
        self.lowerer.body.funcs.push(func);
    }

    /// Reports that the code at the current position cannot be compiled.
    #[cold]
    pub fn error(&mut self, message: &str) {
        let gannet_ssa::Pos { line, column, source } = self.b.pos;
        let file = self.b.func.sources[usize::from(source)].file;
        let location = Location { file, line, column: column.into() };
        self.lowerer.body.errors.push(Diagnostic::at(location, message));
    }

    /// Where `pos` is, counted from the function's anchor.
    pub fn locate(&self, pos: Pos) -> Location {
        let location = self.lowerer.catalog.cx.location(pos);
        self.anchor.map_or(location, |anchor| anchor.count(location))
    }

    /// Gives what is emitted next the position `pos`.
    pub fn at(&mut self, pos: Pos) {
        let Location { file, line, column } = self.locate(pos);
        let sources = &mut self.b.func.sources;
        let mut source = usize::from(self.b.pos.source);
        if sources[source].file != file {
            source = sources.iter().position(|source| source.file == file).unwrap_or_else(|| {
                sources.push(Source { file, frame: None, samples: None });
                sources.len() - 1
            });
        }
        let column = column.try_into().unwrap_or(0);
        self.b.pos = gannet_ssa::Pos { line, column, source: source.try_into().unwrap_or(0) };
        self.note_line();
    }

    /// Gives what is emitted next the position of `expr`.
    pub fn at_expr(&mut self, expr: ExprId) {
        self.at(self.body.exprs[expr].pos);
    }

    /// Gives what `emit` adds the position `pos`, which is where a heap profile then has it.
    pub fn aside_at<T>(&mut self, pos: Pos, emit: impl FnOnce(&mut Self) -> T) -> T {
        let here = self.b.pos;
        self.at(pos);
        let result = emit(self);
        self.b.pos = here;
        result
    }

    pub fn catalog(&mut self) -> &mut Catalog<'a> {
        &mut self.lowerer.catalog
    }

    /// `ty` with this instance's type arguments filled in.
    #[inline]
    pub fn concrete(&mut self, ty: Type) -> Type {
        if self.code.args.is_empty() {
            return ty;
        }
        self.lowerer.catalog.cx.substitute(ty, self.body.type_params, self.code.args)
    }

    #[inline]
    pub fn type_of(&mut self, expr: ExprId) -> Type {
        self.concrete(self.body.exprs[expr].ty)
    }

    #[inline]
    pub fn kind(&mut self, ty: Type) -> TypeKind {
        self.lowerer.catalog.kind(ty)
    }

    #[inline]
    pub fn kind_of(&mut self, expr: ExprId) -> TypeKind {
        let ty = self.type_of(expr);
        self.kind(ty)
    }

    #[inline]
    pub fn shape(&mut self, ty: Type) -> Shape {
        self.lowerer.catalog.shape(ty)
    }

    pub fn element(&mut self, ty: Type) -> Type {
        self.lowerer.catalog.element(ty)
    }

    pub fn exprs(&self, list: List<ExprId>) -> &'r [ExprId] {
        list.of(&self.body.expr_lists)
    }

    /// The value of `expr`, if it is a constant.
    pub fn constant_of(&self, expr: ExprId) -> Option<&'r Constant> {
        match self.body.exprs[expr].kind {
            ExprKind::Const(constant) => Some(&self.body.constants[constant]),
            _ => None,
        }
    }

    /// The bits of `value`, if it is a constant.
    pub fn known(&self, value: Value) -> Option<i64> {
        match self.b.func.ops[value] {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.b.func.types[value]
    }

    pub fn word(&mut self, bits: i64) -> Value {
        self.b.constant(Ty::I64, bits)
    }

    pub fn boolean(&mut self, value: bool) -> Value {
        self.b.constant(Ty::I8, value.into())
    }

    /// The address of a symbol, as a pointer.
    pub fn pointer_to(&mut self, sym: Sym) -> Value {
        self.b.add(Op::SymAddr(sym, 0), Ty::Ptr)
    }

    /// The address of code, a descriptor or an itab.
    pub fn address_of(&mut self, sym: Sym) -> Value {
        self.b.add(Op::SymAddr(sym, 0), Ty::I64)
    }

    /// The address of the descriptor of `ty`.
    pub fn descriptor(&mut self, ty: Type) -> Value {
        let sym = self.catalog().descriptor(ty);
        self.address_of(sym)
    }

    /// The address of a descriptor that serves to allocate and copy a `ty`.
    pub fn heap_descriptor(&mut self, ty: Type) -> Value {
        let sym = self.catalog().heap_descriptor(ty);
        self.address_of(sym)
    }

    pub fn effect(&mut self, op: Op) {
        self.b.add(op, Ty::Void);
    }

    pub fn unary(&mut self, op: UnOp, x: Value, ty: Ty) -> Value {
        self.b.add(Op::Unary(op, x), ty)
    }

    pub fn binary(&mut self, op: BinOp, x: Value, y: Value) -> Value {
        self.b.add(Op::Binary(op, x, y), self.ty(x))
    }

    /// `x op y` for a constant `y` of the same type.
    pub fn binary_with(&mut self, op: BinOp, x: Value, y: i64) -> Value {
        let y = self.b.constant(self.ty(x), y);
        self.binary(op, x, y)
    }

    pub fn compare(&mut self, cond: Cond, x: Value, y: Value) -> Value {
        self.b.add(Op::Compare(cond, x, y), Ty::I8)
    }

    /// `x cond y` for a constant `y` of the same type.
    pub fn compare_with(&mut self, cond: Cond, x: Value, y: i64) -> Value {
        let y = self.b.constant(self.ty(x), y);
        self.compare(cond, x, y)
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.b.add(Op::Select(condition, yes, no), self.ty(yes))
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value], ty: Ty) -> Value {
        let args = self.b.func.new_list(args);
        self.b.add(Op::Intrinsic(intrinsic, args), ty)
    }

    pub fn panic_if(&mut self, condition: Value, helper: Helper) {
        if self.known(condition) != Some(0) {
            let (sym, _) = self.lowerer.helper(helper);
            self.effect(Op::PanicIf(condition, sym));
        }
    }

    /// Tells the linker something about this function.
    pub fn mark(&mut self, kind: RelocKind, target: Sym, addend: i64) {
        let (mark, marks) = (Mark { kind, target, addend }, &mut self.b.func.marks);
        // Repeats do no harm, so only the latest few are searched.
        if !marks.iter().rev().take(16).any(|known| *known == mark) {
            marks.push(mark);
        }
    }

    pub fn jump(&mut self, to: Block) {
        self.b.end(Terminator::Jump, &[to]);
    }

    pub fn branch_on(&mut self, condition: Value, yes: Block, no: Block) {
        self.b.end(Terminator::Branch(condition), &[yes, no]);
    }
}
