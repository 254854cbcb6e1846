//! Random expressions whose values the IR defines fully.

use gannet_ssa::{Access, BinOp, Cond, Intrinsic, Op, Ty, UnOp, Value, Var};

use super::{Generator, INTEGERS, TYPES};

impl Generator<'_> {
    pub(super) fn variable(&mut self, ty: Ty) -> Var {
        let fitting: Vec<_> =
            self.variables.iter().filter(|it| it.1 == ty).map(|it| it.0).collect();
        self.pick(&fitting)
    }

    pub(super) fn expression(&mut self, ty: Ty, depth: u32) -> Value {
        match self.random.u8(..10) {
            0 if ty != Ty::Ptr => self.constant(ty),
            1 if ty != Ty::Ptr => self.load(ty),
            _ if depth == 0 => {
                let variable = self.variable(ty);
                self.builder.get(variable)
            }
            2 => {
                let condition = self.condition(depth - 1);
                let (yes, no) = (self.expression(ty, depth - 1), self.expression(ty, 0));
                self.add(Op::Select(condition, yes, no), ty)
            }
            _ if ty == Ty::Ptr => {
                let (start, distance) = (self.memory(16), self.masked(Ty::I64, 255));
                self.add(Op::PtrAdd(start, distance), ty)
            }
            _ if ty.is_float() => self.float(ty, depth - 1),
            3..6 => self.integer_unary(ty, depth - 1),
            _ => self.integer_binary(ty, depth - 1),
        }
    }

    pub(super) fn constant(&mut self, ty: Ty) -> Value {
        let any = self.random.i64(..) >> self.random.u32(..64);
        let bits =
            self.pick(&[any, any, 0, 1, -1, 3, 9, 0xff, 0xffff, 0xffff_ffff, i64::MIN, 1 << 31]);
        match ty {
            Ty::F32 => self.builder.constant(ty, (bits as f32 / 4.0).to_bits().into()),
            Ty::F64 => self.builder.constant(ty, (bits as f64 / 4.0).to_bits() as i64),
            _ => self.builder.constant(ty, bits),
        }
    }

    pub(super) fn with_constant(&mut self, op: BinOp, left: Value, bits: i64, ty: Ty) -> Value {
        let right = self.builder.constant(ty, bits);
        self.add(Op::Binary(op, left, right), ty)
    }

    pub(super) fn masked(&mut self, ty: Ty, mask: i64) -> Value {
        let variable = self.variable(ty);
        let value = self.builder.get(variable);
        self.with_constant(BinOp::And, value, mask, ty)
    }

    /// Somewhere to keep a number.
    pub(super) fn place(&mut self) -> (Value, i32) {
        let base = match self.slots.get(self.random.usize(..5)) {
            Some(&slot) => self.add(Op::SlotAddr(slot, 0), Ty::Ptr),
            None => {
                let pointer = self.expression(Ty::Ptr, 0);
                self.add(Op::NilCheck(pointer), Ty::Void);
                pointer
            }
        };
        let offset = self.random.i32(0..16);
        if self.variables.iter().all(|it| it.1 != Ty::I64) || self.random.bool() {
            return (base, offset);
        }
        let (index, addend, shift) =
            (self.masked(Ty::I64, 3), self.random.i64(0..2), self.random.i64(0..4));
        let index = self.with_constant(BinOp::Add, index, addend, Ty::I64);
        let distance = self.with_constant(BinOp::Shl, index, shift, Ty::I64);
        (self.add(Op::PtrAdd(base, distance), Ty::Ptr), offset)
    }

    pub(super) fn load_at(&mut self, addr: Value, offset: i32, ty: Ty) -> Value {
        self.add(Op::Load { addr, offset, access: Access::Plain }, ty)
    }

    pub(super) fn load(&mut self, ty: Ty) -> Value {
        let (addr, offset) = self.place();
        self.load_at(addr, offset, ty)
    }

    /// Which NaN an operation gives is not defined, so none may be seen.
    pub(super) fn without_nan(&mut self, value: Value, ty: Ty) -> Value {
        if !ty.is_float() {
            return value;
        }
        let (is_number, zero) =
            (self.add(Op::Compare(Cond::Eq, value, value), Ty::I8), self.builder.constant(ty, 0));
        self.add(Op::Select(is_number, value, zero), ty)
    }

    pub(super) fn condition(&mut self, depth: u32) -> Value {
        let ty = self.pick(&TYPES[..7]);
        let conds = [Cond::Eq, Cond::Ne, Cond::Lt, Cond::Le, Cond::LtU, Cond::LeU];
        let cond = self.pick(&conds[..if ty.is_float() { 4 } else { 6 }]);
        let (mut left, mut right) = (self.expression(ty, depth), self.expression(ty, 0));
        if !ty.is_float() && self.random.u8(..4) == 0 {
            if self.random.bool() {
                let (one, count) =
                    (self.builder.constant(ty, 1), self.masked(ty, (ty.bits() - 1).into()));
                right = self.add(Op::Binary(BinOp::Shl, one, count), ty);
            }
            (left, right) =
                (self.add(Op::Binary(BinOp::And, left, right), ty), self.builder.constant(ty, 0));
        }
        let holds = self.add(Op::Compare(cond, left, right), Ty::I8);
        if self.random.u8(..4) == 0 { self.add(Op::Unary(UnOp::Not, holds), Ty::I8) } else { holds }
    }

    fn unary(&mut self, op: UnOp, from: Ty, to: Ty, depth: u32) -> Value {
        let mut operand = self.expression(from, depth);
        if op == UnOp::Bitcast {
            operand = self.without_nan(operand, from);
        }
        self.add(Op::Unary(op, operand), to)
    }

    fn float(&mut self, ty: Ty, depth: u32) -> Value {
        let (other, integer) = if ty == Ty::F32 { (Ty::F64, Ty::I32) } else { (Ty::F32, Ty::I64) };
        if self.random.bool() {
            let op = self.pick(&[BinOp::Add, BinOp::Sub, BinOp::Mul, BinOp::Div]);
            let (left, right) = (self.expression(ty, depth), self.expression(ty, depth));
            return self.add(Op::Binary(op, left, right), ty);
        }
        let rounding = self.pick(&[UnOp::Floor, UnOp::Ceil, UnOp::Trunc, UnOp::RoundEven]);
        let (op, from) = self.pick(&[
            (UnOp::Neg, ty),
            (UnOp::Abs, ty),
            (UnOp::Sqrt, ty),
            (rounding, ty),
            (UnOp::FloatToFloat, other),
            (UnOp::IntToFloat, Ty::I32),
            (UnOp::IntToFloat, Ty::I64),
            (UnOp::Bitcast, integer),
        ]);
        self.unary(op, from, ty, depth)
    }

    fn integer_unary(&mut self, ty: Ty, depth: u32) -> Value {
        let (from, float) = (self.pick(&INTEGERS), if ty == Ty::I32 { Ty::F32 } else { Ty::F64 });
        let (op, from) = match from.size().cmp(&ty.size()) {
            std::cmp::Ordering::Less => (self.pick(&[UnOp::ZeroExtend, UnOp::SignExtend]), from),
            std::cmp::Ordering::Greater if ty == Ty::I8 && self.random.bool() => {
                return self.condition(depth);
            }
            std::cmp::Ordering::Greater => (UnOp::Truncate, from),
            _ if ty.size() < 4 || self.random.bool() => {
                (self.pick(&[UnOp::Neg, UnOp::Complement, UnOp::ByteSwap]), ty)
            }
            _ if self.random.bool() => (self.pick(&[UnOp::FloatToInt, UnOp::Bitcast]), float),
            _ => (self.pick(&[UnOp::TrailingZeros, UnOp::BitLen, UnOp::PopCount]), ty),
        };
        self.unary(op, from, ty, depth)
    }

    fn integer_binary(&mut self, ty: Ty, depth: u32) -> Value {
        let (left, mut right) = (self.expression(ty, depth), self.expression(ty, depth));
        let op = match self.random.u8(..8) {
            0 | 1 => {
                let (count_ty, fixed) =
                    (self.pick(&INTEGERS), self.random.i64(1..ty.bits().into()));
                let counts = [self.masked(count_ty, (ty.bits() - 1).into()), self.number(fixed)];
                right = self.pick(&counts);
                self.pick(&[BinOp::Shl, BinOp::Shr, BinOp::ShrU, BinOp::RotateLeft])
            }
            2 => {
                right = self.with_constant(BinOp::Or, right, 1, ty);
                let other = self.pick(&[BinOp::Div, BinOp::DivU, BinOp::Rem, BinOp::RemU]);
                let other = self.add(Op::Binary(other, left, right), ty);
                self.assign(ty, other);
                self.pick(&[BinOp::Div, BinOp::DivU, BinOp::Rem, BinOp::RemU])
            }
            3 if ty == Ty::I64 => {
                let low = self.add(Op::Binary(BinOp::Mul, left, right), ty);
                self.assign(ty, low);
                self.pick(&[BinOp::MulHigh, BinOp::MulHighU])
            }
            _ => self.pick(&[
                BinOp::Add,
                BinOp::Add,
                BinOp::Sub,
                BinOp::Mul,
                BinOp::And,
                BinOp::Or,
                BinOp::Xor,
            ]),
        };
        self.add(Op::Binary(op, left, right), ty)
    }

    /// A chain of sums with carries, or a division of two words.
    pub(super) fn wide_arithmetic(&mut self) {
        let kinds = [
            (Intrinsic::AddCarry, Intrinsic::AddCarryOut),
            (Intrinsic::SubBorrow, Intrinsic::SubBorrowOut),
            (Intrinsic::DivWide, Intrinsic::RemWide),
        ];
        let (first, second) =
            self.pick(&kinds[..2 + usize::from(self.architecture.divides_two_words())]);
        let mask = self.random.i64(0..2);
        let mut carry = self.masked(Ty::I64, mask);
        for _ in 0..self.random.u8(1..4) {
            let mut operands = [self.expression(Ty::I64, 0), self.expression(Ty::I64, 0), carry];
            if first == Intrinsic::DivWide {
                operands[0] = self.masked(Ty::I64, 7);
                operands[2] = self.with_constant(BinOp::Or, carry, 8, Ty::I64);
            }
            let lists = [(); 2].map(|()| self.builder.func.new_list(&operands));
            let sum = self.add(Op::Intrinsic(first, lists[0]), Ty::I64);
            carry = self.add(Op::Intrinsic(second, lists[1]), Ty::I64);
            let kept = self.pick(&[sum, sum, sum, carry]);
            self.assign(Ty::I64, kept);
        }
    }

    /// The type, offset and shift of each piece of a number of type `ty`. Most lists are complete.
    fn pieces(&mut self, ty: Ty) -> Vec<(Ty, i32, i64)> {
        let narrow = if ty.size() > 2 { self.pick(&[Ty::I8, Ty::I8, Ty::I16]) } else { Ty::I8 };
        let count = (ty.size() >> self.random.u32(..2)).max(narrow.size()) / narrow.size();
        let is_reversed = self.random.bool();
        let mut pieces: Vec<_> = (0..count)
            .map(|index| {
                let place = if is_reversed { count - 1 - index } else { index };
                let slip = i32::from(self.random.u8(..30) == 0);
                (narrow, (index * narrow.size()) as i32 + slip, i64::from(place * narrow.bits()))
            })
            .collect();
        self.random.shuffle(&mut pieces);
        pieces
    }

    pub(super) fn load_in_pieces(&mut self) {
        let (ty, (addr, start)) = (self.pick(&INTEGERS[1..]), self.place());
        let mut whole = self.builder.constant(ty, 0);
        for (narrow, offset, shift) in self.pieces(ty) {
            let piece = self.load_at(addr, start + offset, narrow);
            let piece = self.add(Op::Unary(UnOp::ZeroExtend, piece), ty);
            let piece = self.with_constant(BinOp::Shl, piece, shift, ty);
            whole = self.add(Op::Binary(BinOp::Or, whole, piece), ty);
        }
        self.assign(ty, whole);
    }

    pub(super) fn store_in_pieces(&mut self) {
        let (ty, (addr, start)) = (self.pick(&INTEGERS[1..]), self.place());
        let whole = if self.random.bool() { self.constant(ty) } else { self.expression(ty, 1) };
        for (narrow, offset, shift) in self.pieces(ty) {
            let op = self.pick(&[BinOp::Shr, BinOp::ShrU]);
            let piece = self.with_constant(op, whole, shift, ty);
            let value = self.add(Op::Unary(UnOp::Truncate, piece), narrow);
            self.add(Op::Store { addr, offset: start + offset, value, barrier: false }, Ty::Void);
        }
    }
}
