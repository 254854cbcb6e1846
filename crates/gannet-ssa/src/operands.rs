//! The values that instructions use, and what instructions do besides computing their own.

use smallvec::SmallVec;

use crate::{Access, BinOp, Block, Cond, Func, Intrinsic, LaneOp, List, Op, Terminator, Value};

/// Runs `$one` on each value held in `$op` itself, and `$many` on its list. Works by reference.
macro_rules! visit {
    ($op:expr, $one:expr, $many:expr) => {
        match $op {
            Op::Param(_)
            | Op::Capture(_)
            | Op::Const(_)
            | Op::SymAddr(..)
            | Op::SlotAddr(..)
            | Op::Alloc(_)
            | Op::Declare(_) => {}
            Op::Copy(a)
            | Op::Unary(_, a)
            | Op::PtrToInt(a)
            | Op::IntToPtr(a, None)
            | Op::Load { addr: a, .. }
            | Op::Zero { dst: a, .. }
            | Op::Result(a, _)
            | Op::NilCheck(a)
            | Op::PanicIf(a, _)
            | Op::KeepAlive(a) => $one(a),
            Op::Binary(_, a, b)
            | Op::Compare(_, a, b)
            | Op::PtrAdd(a, b)
            | Op::IntToPtr(a, Some(b))
            | Op::Store { addr: a, value: b, .. }
            | Op::Move { dst: a, src: b, .. }
            | Op::BoundsCheck(_, _, a, b) => {
                $one(a);
                $one(b);
            }
            Op::Select(a, b, c) => {
                $one(a);
                $one(b);
                $one(c);
            }
            Op::Phi(list)
            | Op::Atomic(_, list)
            | Op::Box(_, list)
            | Op::Closure(_, list)
            | Op::Call(_, list)
            | Op::CallClosure(_, list)
            | Op::Intrinsic(_, list) => $many(list),
        }
    };
}

impl Op {
    /// Its list of values, if it has one. It then uses no other values.
    #[inline]
    pub fn list(mut self) -> Option<List> {
        self.list_mut().copied()
    }

    /// Its list of values, for replacing.
    #[inline]
    pub fn list_mut(&mut self) -> Option<&mut List> {
        let mut found = None;
        visit!(self, |_| (), |list| found = Some(list));
        found
    }

    /// Replaces the values that it holds itself. Leaves a list alone.
    #[inline]
    pub fn map_direct_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        let mut one = |value: &mut Value| *value = map(*value);
        visit!(self, one, |_| ());
    }

    /// Whether it is a `Const`, `SymAddr` or `SlotAddr`, which is the same wherever it stands.
    #[inline]
    pub fn is_constant(self) -> bool {
        matches!(self, Self::Const(_) | Self::SymAddr(..) | Self::SlotAddr(..))
    }

    /// Whether it is a `Call` or a `CallClosure`.
    #[inline]
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call(..) | Self::CallClosure(..))
    }

    /// Whether it is a check, which may panic.
    #[inline]
    pub fn is_check(self) -> bool {
        matches!(self, Self::NilCheck(_) | Self::BoundsCheck(..) | Self::PanicIf(..))
    }

    /// Whether it must run even if nothing uses its value.
    #[inline]
    pub fn has_effect(self) -> bool {
        matches!(
            self,
            Self::Store { .. }
                | Self::Move { .. }
                | Self::Zero { .. }
                | Self::Atomic(..)
                | Self::Declare(_)
                | Self::Call(..)
                | Self::CallClosure(..)
                | Self::NilCheck(_)
                | Self::BoundsCheck(..)
                | Self::PanicIf(..)
                | Self::KeepAlive(_)
                | Self::Intrinsic(Intrinsic::Prefetch | Intrinsic::Escape, _)
                | Self::Intrinsic(Intrinsic::Statement | Intrinsic::StoresThrough, _)
                | Self::Intrinsic(Intrinsic::WatchRead | Intrinsic::WatchWrite, _)
                | Self::Intrinsic(Intrinsic::Lanes(LaneOp::Store(_) | LaneOp::Finish, _), _)
        )
    }

    /// Whether its value depends on its operands alone, so that an earlier one can stand for it.
    /// It may still rely on a check before it, as a division does.
    #[inline]
    pub fn is_pure(self) -> bool {
        self.is_constant()
            || matches!(
                self,
                Self::Unary(..)
                    | Self::Binary(..)
                    | Self::Compare(..)
                    | Self::Select(..)
                    | Self::PtrAdd(..)
                    | Self::Load { access: Access::Constant, .. }
            )
    }
}

impl BinOp {
    /// Whether the operands may change places.
    pub fn is_commutative(self) -> bool {
        use BinOp::*;
        matches!(self, Add | Mul | MulHigh | MulHighU | And | Or | Xor)
    }

    /// Whether it is one of the divisions and remainders.
    pub fn is_division(self) -> bool {
        matches!(self, Self::Div | Self::DivU | Self::Rem | Self::RemU)
    }

    /// Whether the second operand is a count of bits, of any integer type.
    pub fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::Shr | Self::ShrU | Self::RotateLeft)
    }
}

impl Cond {
    /// The comparison that, with the operands swapped, holds when this does not. For floats that is
    /// only so of `Eq` and `Ne`.
    pub fn negated_swapped(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Le,
            Self::Le => Self::Lt,
            Self::LtU => Self::LeU,
            Self::LeU => Self::LtU,
        }
    }

    /// Whether it holds of two integer constants of one type.
    pub fn holds(self, left: i64, right: i64) -> bool {
        // Extending the sign keeps unsigned order too.
        match self {
            Self::Eq => left == right,
            Self::Ne => left != right,
            Self::Lt => left < right,
            Self::Le => left <= right,
            Self::LtU => (left as u64) < right as u64,
            Self::LeU => left as u64 <= right as u64,
        }
    }
}

impl Func {
    /// Calls `visit` on each value that the instruction `value` uses, in order.
    #[inline]
    pub fn for_each_operand(&self, value: Value, mut visit: impl FnMut(Value)) {
        visit!(self.ops[value], visit, |list| self.list(list).iter().for_each(|&v| visit(v)));
    }

    /// The values that the instruction `value` uses, in order.
    #[inline]
    pub fn operands(&self, value: Value) -> SmallVec<[Value; 8]> {
        let mut operands = SmallVec::new();
        self.for_each_operand(value, |operand| operands.push(operand));
        operands
    }

    /// Replaces each value that the instruction `value` uses.
    #[inline]
    pub fn map_operands(&mut self, value: Value, mut map: impl FnMut(Value) -> Value) {
        match self.ops[value].list() {
            Some(list) => self.list_mut(list).iter_mut().for_each(|value| *value = map(*value)),
            None => self.ops[value].map_direct_operands(map),
        }
    }

    /// The values that the end of `block` uses.
    #[inline]
    pub fn terminator_operands(&self, block: Block) -> &[Value] {
        match &self.blocks[block].terminator {
            Terminator::Branch(value) | Terminator::Switch(value, _) => std::slice::from_ref(value),
            Terminator::Return(list) => self.list(*list),
            Terminator::Unreachable | Terminator::Jump | Terminator::Recover => &[],
        }
    }

    /// Replaces each value that the end of `block` uses.
    #[inline]
    pub fn map_terminator_operands(&mut self, block: Block, mut map: impl FnMut(Value) -> Value) {
        match self.blocks[block].terminator {
            Terminator::Branch(ref mut value) | Terminator::Switch(ref mut value, _) => {
                *value = map(*value);
            }
            Terminator::Return(list) => {
                self.list_mut(list).iter_mut().for_each(|value| *value = map(*value));
            }
            Terminator::Unreachable | Terminator::Jump | Terminator::Recover => {}
        }
    }

    /// The value that `value` stands for: itself, unless it is a `Copy`.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Op::Copy(original) = self.ops[value] {
            value = original;
        }
        value
    }

    /// Like [`resolve`](Self::resolve), and shortens the chain of copies for the next time.
    #[inline]
    pub fn resolve_mut(&mut self, mut value: Value) -> Value {
        let root = self.resolve(value);
        while let Op::Copy(next) = &mut self.ops[value] {
            value = std::mem::replace(next, root);
        }
        root
    }

    /// Makes the instruction `value` use no `Copy`.
    #[inline]
    pub fn resolve_operands(&mut self, value: Value) {
        // Few use one, and reading is much cheaper than rewriting.
        let mut uses_copy = false;
        self.for_each_operand(value, |it| uses_copy |= matches!(self.ops[it], Op::Copy(_)));
        if uses_copy {
            self.replace_copies(value);
        }
    }

    #[inline(never)]
    fn replace_copies(&mut self, value: Value) {
        let mut op = self.ops[value];
        if let Some(list) = op.list() {
            return self.resolve_list(list);
        }
        op.map_direct_operands(|operand| self.resolve_mut(operand));
        self.ops[value] = op;
    }

    /// Makes the end of `block` use no `Copy`.
    #[inline]
    pub fn resolve_terminator(&mut self, block: Block) {
        if let Terminator::Return(list) = self.blocks[block].terminator {
            self.resolve_list(list);
        } else if let &[operand] = self.terminator_operands(block) {
            let resolved = self.resolve_mut(operand);
            self.map_terminator_operands(block, |_| resolved);
        }
    }

    #[inline]
    fn resolve_list(&mut self, list: List) {
        for index in list.start as usize..(list.start + list.len) as usize {
            self.pool[index] = self.resolve_mut(self.pool[index]);
        }
    }

    /// Rewrites every use of a `Copy`, and removes the copies.
    pub fn remove_copies(&mut self) {
        for block in self.blocks.ids() {
            let mut next = self.first(block);
            while let Some(value) = next {
                next = self.next(value);
                match self.ops[value] {
                    Op::Copy(_) => self.remove(value),
                    _ => self.resolve_operands(value),
                }
            }
            self.resolve_terminator(block);
        }
    }
}
