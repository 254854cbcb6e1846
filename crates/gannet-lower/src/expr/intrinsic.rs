//! Library functions that become instructions: because they have no body, or for speed.

use gannet_base::{Abi, Sym};
use gannet_ssa::{AtomicOp, BinOp, Cond, Inlining, Intrinsic, Op, Ty, UnOp, Value};
use gannet_target::library::{Atomic, Special};
use gannet_target::{Feature, Helper, Variable};
use gannet_types::tree::ExprId;
use gannet_types::{Basic, Entity, EntityKind, List, Signature, Type, TypeKind};
use smallvec::smallvec;

use crate::emit::Emitter;
use crate::lowerer::Lowerer;
use crate::memory::{Place, Val};

impl Lowerer<'_> {
    pub(crate) fn special(&mut self, func: Entity) -> Option<Special> {
        *self.specials.entry(func).or_insert_with(|| {
            let entity = self.catalog.cx.entity(func);
            let EntityKind::Func { receiver: None, .. } = entity.kind else { return None };
            Special::of(entity.package?.as_str(), entity.name.as_str(), self.catalog.target.race)
        })
    }
}

fn atomic_op(atomic: Atomic) -> AtomicOp {
    match atomic {
        Atomic::Load => AtomicOp::Load,
        Atomic::Store => AtomicOp::Store,
        Atomic::Swap => AtomicOp::Swap,
        Atomic::Add => AtomicOp::Add,
        Atomic::CompareAndSwap => AtomicOp::CompareAndSwap,
        Atomic::And => AtomicOp::And,
        Atomic::Or => AtomicOp::Or,
    }
}

impl Emitter<'_, '_> {
    /// The calls whose one argument is not simply converted to the parameter's type.
    pub fn special_by_syntax(
        &mut self,
        func: Entity,
        signature: Signature,
        args: &[ExprId],
    ) -> Option<Val> {
        match self.lowerer.special(func)? {
            Special::EntryAddress(abi) => Some(self.entry_address(args[0], abi).into()),
            Special::CopiesString => {
                let param = self.catalog().list(signature.params)[0];
                if self.kind(param) == TypeKind::Basic(Basic::String) {
                    let text = self.transient(args[0]);
                    self.evaluated.insert(args[0], text);
                }
                None
            }
            Special::KeepAlive => {
                let val = self.expr(args[0]);
                self.keep_alive(&val);
                Some(Val::NOTHING)
            }
            _ => None,
        }
    }

    fn entry_address(&mut self, arg: ExprId, abi: Abi) -> Value {
        if let Some(func) = self.named_func(arg) {
            return self.address_of(Sym::new(func.name(), abi));
        }
        // A func value is its own data word in an interface.
        let func_value = *self.expr(arg).all().last().expect("a func value or an interface");
        self.load_scalar(func_value, 0, Ty::I64)
    }

    fn keep_alive(&mut self, val: &Val) {
        let pointers = match val {
            Val::Borrowed(address) | Val::Owned(address) => std::slice::from_ref(address),
            _ => val.all(),
        };
        for &pointer in pointers {
            if self.ty(pointer) == Ty::Ptr {
                self.effect(Op::KeepAlive(pointer));
            }
        }
    }

    /// The results of calling `func`, which is `special`.
    pub fn call_special(
        &mut self,
        special: Special,
        func: Entity,
        type_args: List<Type>,
        args: &[Val],
    ) -> Val {
        let arg = |index: usize| args[index].scalar();
        let pair = |first: Value, second: Value| Val::Tuple(vec![first.into(), second.into()]);
        match special {
            Special::CurrentG => self.intrinsic(Intrinsic::CurrentG, &[], Ty::Ptr).into(),
            Special::CallerPc => self.ask_of_frame(Intrinsic::CallerPc),
            Special::CallerSp => self.ask_of_frame(Intrinsic::CallerSp),
            Special::ClosurePtr => self.ask_of_frame(Intrinsic::ClosurePtr),
            Special::EntryAddress(_) | Special::KeepAlive | Special::CopiesString => {
                self.call_ordinary(func, type_args, args)
            }
            Special::EscapeNonStrings => {
                let ty = self.catalog().list(type_args)[0];
                self.escape_non_strings(&args[0].clone().into(), ty);
                Val::NOTHING
            }
            Special::Prefetch => {
                self.intrinsic(Intrinsic::Prefetch, &[arg(0)], Ty::Void);
                Val::NOTHING
            }
            Special::Identity => args[0].clone(),
            Special::Atomic(op) => self.atomic(atomic_op(op), func, args),
            Special::FetchAndMask(op) => {
                let op = if op == Atomic::And { BinOp::And } else { BinOp::Or };
                self.fetch_and_mask(op, arg(0), arg(1)).into()
            }
            Special::Floor => self.round(UnOp::Floor, func, args),
            Special::Ceil => self.round(UnOp::Ceil, func, args),
            Special::Trunc => self.round(UnOp::Trunc, func, args),
            Special::RoundEven => self.round(UnOp::RoundEven, func, args),
            Special::Sqrt => self.unary(UnOp::Sqrt, arg(0), Ty::F64).into(),
            Special::Abs => self.unary(UnOp::Abs, arg(0), Ty::F64).into(),
            Special::ByteSwap => self.unary(UnOp::ByteSwap, arg(0), self.ty(arg(0))).into(),
            Special::PopCount => self.if_supported(Feature::PopCount, func, args, |this| {
                this.count_bits(UnOp::PopCount, arg(0))
            }),
            Special::TrailingZeros => self.count_bits(UnOp::TrailingZeros, arg(0)).into(),
            Special::BitLen => self.count_bits(UnOp::BitLen, arg(0)).into(),
            Special::Bitcast => {
                let ty = self.result_ty(func).expect("the function has a result");
                self.unary(UnOp::Bitcast, arg(0), ty).into()
            }
            Special::Rotate => self.binary(BinOp::RotateLeft, arg(0), arg(1)).into(),
            Special::AddWithCarry | Special::SubtractWithBorrow => {
                let (sum, carry) = match special {
                    Special::AddWithCarry => (Intrinsic::AddCarry, Intrinsic::AddCarryOut),
                    _ => (Intrinsic::SubBorrow, Intrinsic::SubBorrowOut),
                };
                let args = [0, 1, 2].map(arg);
                pair(self.intrinsic(sum, &args, Ty::I64), self.intrinsic(carry, &args, Ty::I64))
            }
            Special::MultiplyWide => pair(
                self.binary(BinOp::MulHighU, arg(0), arg(1)),
                self.binary(BinOp::Mul, arg(0), arg(1)),
            ),
            Special::MultiplyChecked => {
                let high = self.binary(BinOp::MulHighU, arg(0), arg(1));
                pair(self.binary(BinOp::Mul, arg(0), arg(1)), self.compare_with(Cond::Ne, high, 0))
            }
            Special::DivideWide if !self.catalog().target.architecture.divides_two_words() => {
                self.call_ordinary(func, type_args, args)
            }
            Special::DivideWide => {
                let args @ [high, _, divisor] = [0, 1, 2].map(arg);
                let is_zero = self.compare_with(Cond::Eq, divisor, 0);
                self.panic_if(is_zero, Helper::PanicDivide);
                let overflows = self.compare(Cond::LeU, divisor, high);
                self.panic_if(overflows, Helper::PanicOverflow);
                let quotient = self.intrinsic(Intrinsic::DivWide, &args, Ty::I64);
                pair(quotient, self.intrinsic(Intrinsic::RemWide, &args, Ty::I64))
            }
            Special::FusedMultiplyAdd => {
                self.if_supported(Feature::FusedMultiplyAdd, func, args, |this| {
                    this.intrinsic(Intrinsic::FusedMulAdd, &[0, 1, 2].map(arg), Ty::F64)
                })
            }
        }
    }

    fn ask_of_frame(&mut self, intrinsic: Intrinsic) -> Val {
        self.b.func.attrs.inlining = Inlining::Never;
        self.intrinsic(intrinsic, &[], Ty::I64).into()
    }

    fn round(&mut self, op: UnOp, func: Entity, args: &[Val]) -> Val {
        self.if_supported(Feature::Rounding, func, args, |it| {
            it.unary(op, args[0].scalar(), Ty::F64)
        })
    }

    fn result_ty(&mut self, func: Entity) -> Option<Ty> {
        let ty = self.catalog().cx.entity(func).ty;
        let results = self.catalog().signature(ty).results;
        self.catalog().list(results).first().copied().map(|ty| self.scalar_ty(ty))
    }

    /// `fast` where the processor has the `feature`, and else a call of `func`.
    fn if_supported(
        &mut self,
        feature: Feature,
        func: Entity,
        args: &[Val],
        fast: impl FnOnce(&mut Self) -> Value,
    ) -> Val {
        if self.catalog().target.architecture.has(feature) {
            return fast(self).into();
        }
        let flag = self.address_of(Variable::Has(feature).sym());
        let is_supported = self.load_constant(flag, 0, Ty::I8);
        let slow = |this: &mut Self| this.call_ordinary(func, List::EMPTY, args).all().into();
        Val::Parts(self.choose_likely(is_supported, |this| smallvec![fast(this)], slow))
    }

    fn count_bits(&mut self, op: UnOp, mut value: Value) -> Value {
        let size = self.ty(value).size();
        if size < 4 {
            value = self.resize(value, false, Ty::I32);
            if op == UnOp::TrailingZeros {
                value = self.binary_with(BinOp::Or, value, 1 << (8 * size));
            }
        }
        let count = self.unary(op, value, self.ty(value));
        self.resize(count, false, Ty::I64)
    }

    fn atomic(&mut self, op: AtomicOp, func: Entity, args: &[Val]) -> Val {
        let values: Vec<Value> = args.iter().map(Val::scalar).collect();
        self.effect(Op::NilCheck(values[0]));
        let result = self.result_ty(func);
        let list = self.b.func.new_list(&values);
        let value = self.b.add(Op::Atomic(op, list), result.unwrap_or(Ty::Void));
        match result {
            None => Val::NOTHING,
            Some(_) if op == AtomicOp::Add => self.binary(BinOp::Add, value, values[1]).into(),
            Some(_) => value.into(),
        }
    }

    /// Combines the integer at `address` with `mask`, until nobody else has changed it meanwhile.
    fn fetch_and_mask(&mut self, op: BinOp, address: Value, mask: Value) -> Value {
        self.effect(Op::NilCheck(address));
        let (again, retry, done) = (self.b.new_block(), self.cold_block(), self.b.new_block());
        self.jump(again);
        self.b.switch_to(again);
        let operands = self.b.func.new_list(&[address]);
        let old = self.b.add(Op::Atomic(AtomicOp::Load, operands), self.ty(mask));
        let new = self.binary(op, old, mask);
        let operands = self.b.func.new_list(&[address, old, new]);
        let is_stored = self.b.add(Op::Atomic(AtomicOp::CompareAndSwap, operands), Ty::I8);
        self.branch_on(is_stored, done, retry);
        self.b.switch_to_sealed(retry);
        self.jump(again);
        self.b.switch_to_sealed(done);
        old
    }

    fn escape_non_strings(&mut self, place: &Place, ty: Type) {
        match self.kind(ty) {
            _ if !self.shape(ty).has_pointers() => {}
            TypeKind::Basic(Basic::String) => {}
            TypeKind::Struct(fields) => (0..fields.len()).for_each(|index| {
                let (place, field) = self.field(place, ty, index);
                self.escape_non_strings(&place, field);
            }),
            TypeKind::Array(element, len) => self.repeat(len, |this, index| {
                let len = this.word(len as i64);
                let place = this.element_place(place.clone(), index, len, element);
                this.escape_non_strings(&place, element);
            }),
            _ => {
                let val = self.load(place, ty);
                self.escape(&val, ty);
            }
        }
    }

    /// Makes every pointer in `val` escape.
    pub fn escape(&mut self, val: &Val, ty: Type) {
        let mut values = Vec::new();
        if self.shape(ty).has_pointers() {
            self.capture_value(val, ty, &mut values);
        }
        for value in values {
            if self.ty(value) == Ty::Ptr {
                self.intrinsic(Intrinsic::Escape, &[value], Ty::Void);
            }
        }
    }
}
