//! Library functions that become instructions: because they have no body, or for speed.

use gannet_abi::Helper;
use gannet_base::{Abi, Sym};
use gannet_ssa::{AtomicOp, BinOp, Cond, Inlining, Intrinsic, Op, Ty, UnOp, Value};
use gannet_types::tree::ExprId;
use gannet_types::{Basic, Entity, EntityKind, List, Signature, Type, TypeKind};
use smallvec::smallvec;

use crate::Lowerer;
use crate::memory::{Place, Val};
use crate::routine::Routine;

/// What a call of such a function becomes.
#[derive(Clone, Copy, Debug)]
pub enum Special {
    /// An instruction without operands that gives a value of this type.
    Machine(Intrinsic, Ty),
    EntryAddress(Abi),
    KeepAlive,
    EscapeNonStrings,
    /// It copies a string before it keeps it, unless that is inside an interface. So a parameter
    /// that is a string may borrow a slice's bytes.
    CopiesString,
    Prefetch,
    Identity,
    Atomic(AtomicOp),
    Unary(UnOp),
    /// A count of bits, as an `int`.
    Count(UnOp),
    Bitcast(Ty),
    Rotate,
    WithCarry(Intrinsic, Intrinsic),
    MultiplyWide,
    MultiplyChecked,
    DivideWide,
    FusedMultiplyAdd,
}

impl Lowerer<'_> {
    pub(crate) fn special(&mut self, func: Entity) -> Option<Special> {
        *self.specials.entry(func).or_insert_with(|| {
            let entity = self.catalog.cx.entity(func);
            let EntityKind::Func { receiver: None, .. } = entity.kind else { return None };
            let package = entity.package?.as_str();
            // The race detector makes these operations itself, and so learns their order.
            let is_replaced = self.config.instruments.races && package == "sync/atomic";
            classify(package, entity.name.as_str()).filter(|_| !is_replaced)
        })
    }
}

fn classify(package: &str, name: &str) -> Option<Special> {
    const SYS: &str = "internal/runtime/sys";
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some(match (package, name) {
        ("runtime", "getg") => Special::Machine(Intrinsic::CurrentG, Ty::Ptr),
        ("runtime", "KeepAlive") => Special::KeepAlive,
        (SYS, "GetCallerPC") => Special::Machine(Intrinsic::CallerPc, Ty::I64),
        (SYS, "GetCallerSP") => Special::Machine(Intrinsic::CallerSp, Ty::I64),
        (SYS, "GetClosurePtr") => Special::Machine(Intrinsic::ClosurePtr, Ty::I64),
        (SYS, "Prefetch" | "PrefetchStreamed") => Special::Prefetch,
        ("internal/abi", "FuncPCABI0") => Special::EntryAddress(Abi::Zero),
        ("internal/abi", "FuncPCABIInternal") => Special::EntryAddress(Abi::Internal),
        ("internal/abi", "EscapeNonString") => Special::EscapeNonStrings,
        ("unique", "Make") => Special::CopiesString,
        ("crypto/internal/constanttime", "boolToUint8") => Special::Identity,
        ("sync/atomic" | "internal/runtime/atomic", _) => Special::Atomic(classify_atomic(name)?),
        ("math", "Sqrt" | "sqrt") => Special::Unary(UnOp::Sqrt),
        ("math", "Abs") => Special::Unary(UnOp::Abs),
        ("math", "Floor") => Special::Unary(UnOp::Floor),
        ("math", "Ceil") => Special::Unary(UnOp::Ceil),
        ("math", "Trunc") => Special::Unary(UnOp::Trunc),
        ("math", "RoundToEven") => Special::Unary(UnOp::RoundEven),
        ("math", "FMA") => Special::FusedMultiplyAdd,
        ("math", "Float32bits") => Special::Bitcast(Ty::I32),
        ("math", "Float64bits") => Special::Bitcast(Ty::I64),
        ("math", "Float32frombits") => Special::Bitcast(Ty::F32),
        ("math", "Float64frombits") => Special::Bitcast(Ty::F64),
        ("math/bits", "Div64") => Special::DivideWide,
        ("internal/runtime/math", "MulUintptr") => Special::MultiplyChecked,
        ("math/bits" | "internal/runtime/math", "Mul" | "Mul64") => Special::MultiplyWide,
        ("math/bits" | "internal/runtime/math", "Add" | "Add64") => {
            Special::WithCarry(Intrinsic::AddCarry, Intrinsic::AddCarryOut)
        }
        ("math/bits", "Sub" | "Sub64") => {
            Special::WithCarry(Intrinsic::SubBorrow, Intrinsic::SubBorrowOut)
        }
        ("math/bits" | SYS, _) => match stem {
            "TrailingZeros" => Special::Count(UnOp::TrailingZeros),
            "Len" => Special::Count(UnOp::BitLen),
            "OnesCount" => Special::Count(UnOp::PopCount),
            "ReverseBytes" | "Bswap" => Special::Unary(UnOp::ByteSwap),
            "RotateLeft" => Special::Rotate,
            _ => return None,
        },
        _ => return None,
    })
}

fn classify_atomic(name: &str) -> Option<AtomicOp> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    Some(match name {
        _ if starts(&["Load"]) => AtomicOp::Load,
        // Writing a pointer needs a barrier, and makes it escape.
        _ if name.ends_with("Pointer") || starts(&["Storep", "Casp"]) => return None,
        _ if starts(&["Store"]) => AtomicOp::Store,
        _ if starts(&["Swap", "Xchg"]) => AtomicOp::Swap,
        _ if starts(&["Add", "Xadd"]) => AtomicOp::Add,
        _ if starts(&["CompareAndSwap", "Cas"]) => AtomicOp::CompareAndSwap,
        "And" | "And8" => AtomicOp::And,
        "Or" | "Or8" => AtomicOp::Or,
        _ => return None,
    })
}

impl Routine<'_, '_> {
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
            Special::Machine(intrinsic, ty) => {
                if intrinsic != Intrinsic::CurrentG {
                    self.b.func.attrs.inlining = Inlining::Never;
                }
                self.intrinsic(intrinsic, &[], ty).into()
            }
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
            Special::Atomic(op) => self.atomic(op, func, args),
            Special::Unary(op @ (UnOp::Floor | UnOp::Ceil | UnOp::Trunc | UnOp::RoundEven)) => {
                self.if_supported(("SSE41", 2), func, args, |this| this.unary(op, arg(0), Ty::F64))
            }
            Special::Unary(op) => self.unary(op, arg(0), self.ty(arg(0))).into(),
            Special::Count(op @ UnOp::PopCount) => {
                self.if_supported(("POPCNT", 2), func, args, |this| this.count_bits(op, arg(0)))
            }
            Special::Count(op) => self.count_bits(op, arg(0)).into(),
            Special::Bitcast(ty) => self.unary(UnOp::Bitcast, arg(0), ty).into(),
            Special::Rotate => self.binary(BinOp::RotateLeft, arg(0), arg(1)).into(),
            Special::WithCarry(sum, carry) => {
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
            Special::DivideWide => {
                let args @ [high, _, divisor] = [0, 1, 2].map(arg);
                let is_zero = self.compare_with(Cond::Eq, divisor, 0);
                self.panic_if(is_zero, Helper::PanicDivide);
                let overflows = self.compare(Cond::LeU, divisor, high);
                self.panic_if(overflows, Helper::PanicOverflow);
                let quotient = self.intrinsic(Intrinsic::DivWide, &args, Ty::I64);
                pair(quotient, self.intrinsic(Intrinsic::RemWide, &args, Ty::I64))
            }
            Special::FusedMultiplyAdd => self.if_supported(("FMA", 3), func, args, |this| {
                this.intrinsic(Intrinsic::FusedMulAdd, &[0, 1, 2].map(arg), Ty::F64)
            }),
        }
    }

    /// `fast` where the processor has the `feature`, as it does from some `GOAMD64` level on, and
    /// else a call of `func`.
    fn if_supported(
        &mut self,
        (feature, level): (&str, u8),
        func: Entity,
        args: &[Val],
        fast: impl FnOnce(&mut Self) -> Value,
    ) -> Val {
        if self.lowerer.config.amd64_level >= level {
            return fast(self).into();
        }
        let flag = self.address_of(Sym::data(&format!("runtime.x86Has{feature}")));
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
        let ty = self.catalog().cx.entity(func).ty;
        let results = self.catalog().signature(ty).results;
        let result = self.catalog().list(results).first().copied().map(|ty| self.scalar_ty(ty));
        let list = self.b.func.new_list(&values);
        let value = self.b.add(Op::Atomic(op, list), result.unwrap_or(Ty::Void));
        match result {
            None => Val::NOTHING,
            Some(_) if op == AtomicOp::Add => self.binary(BinOp::Add, value, values[1]).into(),
            Some(_) => value.into(),
        }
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
