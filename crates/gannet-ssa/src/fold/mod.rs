//! Simplifies one instruction by looking at those that compute its operands.
//!
//! Every rule takes bounded time and gives something cheaper or more canonical: constants stand on
//! the right, subtracting one is adding its negation, multiplying by a power of two is a shift, and
//! constant parts of an address are in the offset of the access.

mod arithmetic;
mod compare;
mod evaluate;
mod memory;
mod unary;

pub use evaluate::{evaluate_binary, evaluate_compare, evaluate_unary};

use gannet_target::SymName;

use crate::{AllocKind, BinOp, Bounds, Cond, Cursor, Func, Op, Ty, UnOp, Value};

/// What an instruction comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folded {
    /// An instruction is still needed.
    Op(Op),
    /// It is this value.
    Value(Value),
    /// It does nothing.
    Nothing,
}

/// The function being simplified, where helper instructions go, and the type of the result.
struct Folder<'a> {
    func: &'a mut Func,
    at: Cursor,
    ty: Ty,
}

impl Func {
    /// Simplifies `op`, which would stand at `at`. May add the instructions that the result uses.
    #[inline]
    pub fn fold(&mut self, at: Cursor, mut op: Op, ty: Ty) -> Folded {
        let mut folder = Folder { func: self, at, ty };
        loop {
            match folder.step(op) {
                None => return Folded::Op(op),
                Some(Folded::Op(simpler)) => op = simpler,
                Some(folded) => return folded,
            }
        }
    }

    /// Adds `op` at `at` in its simplest form, or gives the value that it equals.
    pub fn emit(&mut self, at: Cursor, op: Op, ty: Ty) -> Value {
        match self.fold(at, op, ty) {
            Folded::Op(op) => self.insert(at, op, ty),
            Folded::Value(value) => value,
            Folded::Nothing => self.constant(Ty::I64, 0),
        }
    }

    /// Adds `left op right`, of the type of `left`.
    pub fn emit_binary(&mut self, at: Cursor, op: BinOp, left: Value, right: Value) -> Value {
        self.emit(at, Op::Binary(op, left, right), self.types[left])
    }

    /// Adds `left op bits`, of the type of `left`.
    pub fn emit_with_constant(&mut self, at: Cursor, op: BinOp, left: Value, bits: i64) -> Value {
        let right = self.constant(if op.is_shift() { Ty::I64 } else { self.types[left] }, bits);
        self.emit_binary(at, op, left, right)
    }

    /// Whether `value` is the address of something, by the way that it is computed.
    pub fn is_never_nil(&self, mut value: Value) -> bool {
        for _ in 0..4 {
            match self.ops[value] {
                Op::SymAddr(..) | Op::SlotAddr(..) | Op::Box(..) | Op::Closure(..) => return true,
                Op::Alloc(alloc) => return self.allocs[alloc].kind != AllocKind::Buffer,
                Op::Param(index) => return self.signature.params[index as usize].is_memory(),
                Op::Intrinsic(crate::Intrinsic::CurrentG, _) => return !self.attrs.in_runtime,
                Op::PtrAdd(base, _) | Op::Copy(base) => value = base,
                _ => break,
            }
        }
        false
    }

    /// A number that the integer `value`, read without a sign, never exceeds.
    pub fn unsigned_limit(&self, value: Value) -> u64 {
        self.limit_within(value, 3)
    }

    fn limit_within(&self, value: Value, depth: u32) -> u64 {
        let ty = self.types[value];
        let all = ty.unsigned(-1);
        let limit = |operand| self.limit_within(operand, depth - 1);
        let count =
            |count| self.as_constant(count).filter(|&bits| (bits as u64) < ty.bits().into());
        match self.ops[value] {
            Op::Const(bits) => ty.unsigned(bits),
            Op::Compare(..) | Op::Unary(UnOp::Not, _) => 1,
            Op::Unary(UnOp::TrailingZeros | UnOp::BitLen | UnOp::PopCount, _) => ty.bits().into(),
            Op::Unary(UnOp::ZeroExtend, narrow) if depth == 0 => self.types[narrow].unsigned(-1),
            _ if depth == 0 => all,
            Op::Unary(UnOp::ZeroExtend | UnOp::Truncate, operand) => limit(operand).min(all),
            Op::Unary(UnOp::SignExtend, narrow) => match limit(narrow) {
                limit if limit <= self.types[narrow].unsigned(-1) >> 1 => limit,
                _ => all,
            },
            Op::Binary(BinOp::And, left, right) => limit(left).min(limit(right)),
            Op::Binary(BinOp::Or | BinOp::Xor, left, right) => {
                u64::MAX >> (limit(left) | limit(right) | 1).leading_zeros()
            }
            Op::Binary(BinOp::ShrU, left, by) => count(by).map_or(all, |by| limit(left) >> by),
            Op::Binary(BinOp::Shl, left, by) => count(by)
                .and_then(|by| limit(left).checked_mul(1 << by))
                .map_or(all, |limit| limit.min(all)),
            Op::Binary(BinOp::RemU, _, right) => limit(right).saturating_sub(1),
            Op::Select(_, first, second) => limit(first).max(limit(second)),
            _ => all,
        }
    }
}

impl Folder<'_> {
    #[inline]
    fn step(&mut self, op: Op) -> Option<Folded> {
        match op {
            Op::Copy(value) => Some(Folded::Value(value)),
            Op::Const(bits) => self.constant(bits),
            Op::SymAddr(..) | Op::SlotAddr(..) => {
                Some(Folded::Value(self.func.intern(op, self.ty)))
            }
            Op::Unary(op, operand) => self.unary(op, operand),
            Op::Binary(op, left, right) => self.binary(op, left, right),
            Op::Compare(cond, left, right) => self.compare(cond, left, right),
            Op::Select(condition, first, second) => self.select(condition, first, second),
            Op::PtrAdd(base, offset) => self.pointer_add(base, offset),
            Op::PtrToInt(operand) | Op::IntToPtr(operand, _) => self.reinterpret(op, operand),
            Op::Load { .. } | Op::Store { .. } | Op::Move { .. } | Op::Zero { .. } => {
                self.access(op)
            }
            Op::Closure(alloc, captures) if captures.is_empty() => {
                match self.func.allocs[alloc].kind {
                    AllocKind::Closure(code) => Some(Folded::Op(Op::SymAddr(code.func_value(), 0))),
                    _ => None,
                }
            }
            _ => self.is_needless(op).then_some(Folded::Nothing),
        }
    }

    fn is_needless(&self, op: Op) -> bool {
        match op {
            // An offset is only added to an address that has been checked.
            Op::NilCheck(addr) => match self.op(addr) {
                Op::PtrAdd(..) | Op::Intrinsic(crate::Intrinsic::CurrentG, _) => true,
                _ => self.func.is_never_nil(addr),
            },
            Op::BoundsCheck(bounds, _, index, limit) => {
                let cond = if bounds == Bounds::Index { Cond::LtU } else { Cond::LeU };
                self.decide(cond, index, limit) == Some(true)
            }
            Op::PanicIf(condition, _) => self.bits(condition) == Some(0),
            Op::KeepAlive(pointer) => self.op(pointer).is_constant(),
            _ => false,
        }
    }

    #[inline]
    fn op(&self, value: Value) -> Op {
        self.func.ops[value]
    }

    #[inline]
    fn bits(&self, value: Value) -> Option<i64> {
        self.func.as_constant(value)
    }

    /// `x` and `c`, if `value` is `x op c` for a constant `c`.
    #[inline]
    fn with_constant(&self, value: Value, op: BinOp) -> Option<(Value, i64)> {
        match self.op(value) {
            Op::Binary(found, left, right) if found == op => Some((left, self.bits(right)?)),
            _ => None,
        }
    }

    fn constant(&mut self, bits: i64) -> Option<Folded> {
        Some(Folded::Value(self.func.constant(self.ty, bits)))
    }
}

/// The result of a rule that gives an existing value.
fn same(value: Value) -> Option<Folded> {
    Some(Folded::Value(value))
}

/// The result of a rule that gives another instruction.
fn rewrite(op: Op) -> Option<Folded> {
    Some(Folded::Op(op))
}
