//! Translates each instruction of a loop's body, and works out the range of its result.

use gannet_ssa::{Access, BinOp, Block, Cond, Intrinsic, LaneOp, Op, Ty, UnOp, Value};

use super::lanes::{Body, Numbers, Range, Translation};

impl Body<'_> {
    pub fn translate(&mut self, block: Block, value: Value) -> Option<Translation> {
        let ty = self.ty(value);
        if ty == Ty::Ptr || ty.is_float() && ty.size() != self.lane.size() {
            return None;
        }
        let is_mask =
            |body: &Self, it| matches!(body.translations.get(&it), Some(Translation::Mask(_)));
        let mask = match self.op(value) {
            Op::Compare(cond, left, right) => self.compare(cond, left, right)?,
            Op::Unary(UnOp::Not, operand) => self.mask(operand).map(|mask| self.invert(mask))?,
            Op::Binary(op @ (BinOp::And | BinOp::Or), left, right)
                if is_mask(self, left) && is_mask(self, right) =>
            {
                let masks = [self.mask(left)?, self.mask(right)?];
                self.apply(if op == BinOp::And { LaneOp::And } else { LaneOp::Or }, &masks)
            }
            _ => return self.compute(block, value).map(Translation::Numbers),
        };
        Some(Translation::Mask(mask))
    }

    fn compute(&mut self, block: Block, value: Value) -> Option<Numbers> {
        match self.op(value) {
            Op::Load { addr, offset, .. } => Some(self.load(value, addr, offset)),
            Op::Store { addr, offset, value, .. } => self.store(addr, offset, value),
            Op::Unary(op, operand) => self.unary(op, operand, self.ty(value)),
            Op::Binary(op, left, right) if self.ty(value).is_float() => {
                let ops = [
                    (BinOp::Add, LaneOp::Add),
                    (BinOp::Sub, LaneOp::Sub),
                    (BinOp::Mul, LaneOp::Mul),
                ];
                let op = ops.into_iter().find(|it| it.0 == op).map_or(LaneOp::Div, |it| it.1);
                let operands = [self.numbers(left)?.vector, self.numbers(right)?.vector];
                Some(Numbers {
                    vector: self.writer.lanes(op, self.ty(value), &operands),
                    range: None,
                })
            }
            Op::Intrinsic(Intrinsic::FusedMulAdd, list) => {
                self.has(LaneOp::MulAdd).then_some(())?;
                let [x, y, z] = [0, 1, 2].map(|index| self.writer.func.list(list)[index]);
                let operands =
                    [self.numbers(x)?, self.numbers(y)?, self.numbers(z)?].map(|it| it.vector);
                let vector = self.writer.lanes(LaneOp::MulAdd, self.ty(value), &operands);
                Some(Numbers { vector, range: None })
            }
            Op::Binary(op, left, right) if op.is_shift() => {
                self.shifted(op, left, self.writer.func.as_constant(right)?)
            }
            Op::Binary(op, left, right) => self.binary(op, left, right),
            Op::Select(condition, yes, no) => self.extreme(value).or_else(|| {
                let (mask, yes, no) =
                    (self.mask(condition)?, self.numbers(yes)?, self.numbers(no)?);
                Some(self.blend(mask, yes, no))
            }),
            Op::Phi(values) => {
                let values = self.writer.func.list(values).to_vec();
                let mut result = self.numbers(values[0])?;
                for (index, &value) in values.iter().enumerate().skip(1) {
                    let (mask, chosen) = (self.edge_mask(block, index)??, self.numbers(value)?);
                    result = self.blend(mask, chosen, result);
                }
                Some(result)
            }
            _ => None,
        }
    }

    fn blend(&mut self, mask: Value, yes: Numbers, no: Numbers) -> Numbers {
        let range = yes.range.zip(no.range).map(|(yes, no)| yes.union(no));
        Numbers { vector: self.apply(LaneOp::Blend, &[mask, yes.vector, no.vector]), range }
    }

    /// The address of the elements of this vector of trips.
    fn address(&mut self, address: Value, offset: i32, ty: Ty) -> Value {
        self.writer.cost += 1;
        let first = self.guards.map_or(address, |guards| guards.first(address));
        let (moved, offset) = (
            self.writer.advance(first, self.trip, ty.size().into()),
            self.writer.constant(Ty::I64, i64::from(offset) + self.skipped * i64::from(ty.size())),
        );
        self.writer.advance(moved, offset, 1)
    }

    fn load(&mut self, load: Value, address: Value, offset: i32) -> Numbers {
        let ty = self.ty(load);
        let addr = self.address(address, offset, ty);
        if ty.size() == self.lane.size() {
            let load = Op::Load { addr, offset: 0, access: Access::Plain };
            let vector = self.writer.add(load, self.writer.vector());
            return Numbers { vector, range: None };
        }
        let func = &*self.writer.func;
        let extends_sign = |it| func.ops[it] == Op::Unary(UnOp::SignExtend, load);
        let is_signed = self.survey.blocks.iter().any(|&it| func.values(it).any(extends_sign));
        let op = if is_signed { LaneOp::LoadSigned(ty) } else { LaneOp::Load(ty) };
        Numbers { vector: self.apply(op, &[addr]), range: Some(Range::of(ty, is_signed)) }
    }

    fn store(&mut self, address: Value, offset: i32, value: Value) -> Option<Numbers> {
        let (ty, numbers) = (self.ty(value), self.numbers(value)?);
        let addr = self.address(address, offset, ty);
        if ty.size() == self.lane.size() {
            self.writer.add(
                Op::Store { addr, offset: 0, value: numbers.vector, barrier: false },
                Ty::Void,
            );
            return Some(numbers);
        }
        let vector = match (self.lane, ty) {
            _ if !self.has(LaneOp::Store(ty)) => return None,
            (Ty::I64, Ty::I32) => numbers.vector,
            _ => self.exact(value, false)?,
        };
        self.writer.intrinsic(
            Intrinsic::Lanes(LaneOp::Store(ty), self.lane),
            &[addr, vector],
            Ty::Void,
        );
        Some(numbers)
    }

    fn unary(&mut self, op: UnOp, operand: Value, ty: Ty) -> Option<Numbers> {
        if let UnOp::ZeroExtend | UnOp::SignExtend = op {
            let (vector, range) = self.interpreted(operand, op == UnOp::SignExtend)?;
            return Some(Numbers { vector, range: Some(range) });
        }
        let Numbers { vector, range } = self.numbers(operand)?;
        let sign = 1 << (self.lane.bits() - 1);
        let (op, constant, range) = match op {
            UnOp::Truncate => return Some(Numbers { vector, range }),
            UnOp::Bitcast if ty.size() == self.lane.size() => {
                return Some(Numbers { vector, range: None });
            }
            UnOp::Sqrt => {
                return Some(Numbers {
                    vector: self.writer.lanes(LaneOp::Sqrt, ty, &[vector]),
                    range,
                });
            }
            UnOp::Neg if ty.is_float() => (LaneOp::Xor, sign, None),
            UnOp::Abs => (LaneOp::AndNot, sign, None),
            UnOp::Neg => (LaneOp::Sub, 0, range.map(|it| Range(-it.1, -it.0))),
            UnOp::Complement => (LaneOp::Xor, -1, range.map(|it| Range(!it.1, !it.0))),
            _ => return None,
        };
        let constant = self.constant(constant);
        Some(Numbers { vector: self.apply(op, &[constant, vector]), range })
    }

    fn binary(&mut self, op: BinOp, left: Value, right: Value) -> Option<Numbers> {
        let (ty, left, right) = (self.ty(left), self.numbers(left)?, self.numbers(right)?);
        let both = left.range.zip(right.range);
        let combine = |function| both.and_then(|(left, right)| left.combine(right, function));
        // A range that is not negative, and whose bits are all right in the other operand too.
        let small =
            |it: Numbers| it.range.filter(|it| it.fits(ty, false) && it.fits(self.lane, false));
        let bitwise = small(left).zip(small(right)).map(|(left, right)| {
            Range(0, ((left.1 | right.1) as u128 + 1).next_power_of_two() as i128 - 1)
        });
        let (op, range) = match op {
            BinOp::Add => (LaneOp::Add, combine(i128::checked_add)),
            BinOp::Sub => (LaneOp::Sub, combine(i128::checked_sub)),
            BinOp::Mul if self.has(LaneOp::Mul) => (LaneOp::Mul, combine(i128::checked_mul)),
            BinOp::And => (LaneOp::And, small(right).or(small(left)).map(|it| Range(0, it.1))),
            BinOp::Or => (LaneOp::Or, bitwise),
            BinOp::Xor => (LaneOp::Xor, bitwise),
            _ => return None,
        };
        let range = range.filter(|it| it.0.unsigned_abs().max(it.1.unsigned_abs()) < 1 << 100);
        Some(Numbers { vector: self.apply(op, &[left.vector, right.vector]), range })
    }

    fn shifted(&mut self, op: BinOp, operand: Value, count: i64) -> Option<Numbers> {
        if !(0..self.ty(operand).bits().into()).contains(&count) {
            return None;
        }
        if op == BinOp::Shl {
            let Numbers { vector, range } = self.numbers(operand)?;
            let range =
                range.and_then(|it| it.combine(Range(1 << count, 1 << count), i128::checked_mul));
            return Some(Numbers { vector: self.shift(LaneOp::Shl, vector, count)?, range });
        }
        let is_signed = [BinOp::ShrU, BinOp::Shr].iter().position(|&it| it == op)? == 1;
        let (mut vector, mut range) = self.interpreted(operand, is_signed)?;
        let mut count = count;
        if count >= 32
            && let Some(high) = self.high_product(operand, is_signed)
        {
            (vector, range, count) = (high, Range(range.0 >> 32, range.1 >> 32), count - 32);
        }
        let op = if range.fits(self.lane, false) { LaneOp::ShrU } else { LaneOp::Shr };
        let is_exact = op == LaneOp::ShrU || range.fits(self.lane, true);
        let vector = self.shift(op, vector, count).filter(|_| is_exact)?;
        Some(Numbers { vector, range: Some(Range(range.0 >> count, range.1 >> count)) })
    }

    /// The upper half of an `I64` that multiplies two numbers of 32 bits, as dividing by a constant does.
    fn high_product(&mut self, product: Value, is_signed: bool) -> Option<Value> {
        let (Op::Binary(BinOp::Mul, left, right), Ty::I32) = (self.op(product), self.lane) else {
            return None;
        };
        self.has(LaneOp::MulHighU).then_some(())?;
        let ((left, first), (right, second)) =
            (self.interpreted(left, is_signed)?, self.interpreted(right, is_signed)?);
        if first.union(second).fits(Ty::I32, false) {
            return Some(self.apply(LaneOp::MulHighU, &[left, right]));
        }
        if !self.has(LaneOp::MulHigh) {
            // The lanes of a negative factor read as 2^32 more.
            (first.fits(Ty::I32, true) && second.fits(Ty::I32, false)).then_some(())?;
            let (high, signs) =
                (self.apply(LaneOp::MulHighU, &[left, right]), self.shift(LaneOp::Shr, left, 31)?);
            let excess = self.apply(LaneOp::And, &[signs, right]);
            return Some(self.apply(LaneOp::Sub, &[high, excess]));
        }
        let high =
            first.fits(Ty::I32, true).then(|| self.apply(LaneOp::MulHigh, &[left, right]))?;
        if second.fits(Ty::I32, true) {
            return Some(high);
        }
        // The lanes of a factor from 2^31 on read as 2^32 less.
        (second.0 >= 1 << 31 && second.fits(Ty::I32, false))
            .then(|| self.apply(LaneOp::Add, &[high, left]))
    }

    fn compare(&mut self, cond: Cond, left: Value, right: Value) -> Option<Value> {
        let ty = self.ty(left);
        if ty.is_float() {
            let operands = [self.numbers(left)?.vector, self.numbers(right)?.vector];
            let op = [(Cond::Lt, LaneOp::Lt), (Cond::Le, LaneOp::Le)]
                .into_iter()
                .find(|it| it.0 == cond);
            let mask = self.writer.lanes(op.map_or(LaneOp::Eq, |it| it.1), ty, &operands);
            return Some(if cond == Cond::Ne { self.invert(mask) } else { mask });
        }
        let is_equality = matches!(cond, Cond::Eq | Cond::Ne);
        let (pair, has_sign) =
            match self.comparable([left, right], matches!(cond, Cond::Lt | Cond::Le)) {
                None if is_equality => self.comparable([left, right], true)?,
                found => found?,
            };
        let mut operands = pair.map(|it| it.0);
        if !has_sign && !is_equality {
            let sign = self.constant(1 << (self.lane.bits() - 1));
            operands = operands.map(|it| self.apply(LaneOp::Xor, &[it, sign]));
        }
        let is_negated = matches!(cond, Cond::Ne | Cond::Le | Cond::LeU);
        if is_negated {
            operands.reverse();
        }
        let mask = self.apply(if is_equality { LaneOp::Eq } else { LaneOp::Lt }, &operands);
        Some(if is_negated { self.invert(mask) } else { mask })
    }

    /// If `value` picks the lesser or the greater of two integers: those two, whether it is the
    /// lesser, and whether they have a sign.
    pub fn as_extreme(&self, value: Value) -> Option<([Value; 2], bool, bool)> {
        let Op::Select(condition, yes, no) = self.op(value) else { return None };
        let Op::Compare(cond, low, high) = self.op(condition) else { return None };
        let is_order = !matches!(cond, Cond::Eq | Cond::Ne) && self.ty(value).is_integer();
        let is_pair = (yes, no) == (low, high) || (yes, no) == (high, low);
        (is_order && is_pair && self.has(LaneOp::Min) && self.has(LaneOp::MinU)).then_some((
            [low, high],
            yes == low,
            matches!(cond, Cond::Lt | Cond::Le),
        ))
    }

    fn extreme(&mut self, value: Value) -> Option<Numbers> {
        let (values, is_lesser, is_signed) = self.as_extreme(value)?;
        let ([(left, first), (right, second)], has_sign) = self.comparable(values, is_signed)?;
        let range = first
            .combine(second, if is_lesser { |a, b| Some(a.min(b)) } else { |a, b| Some(a.max(b)) });
        Some(Numbers { vector: self.apply(extreme_op(is_lesser, has_sign), &[left, right]), range })
    }
}

/// The operation that picks the lesser or the greater lanes.
pub fn extreme_op(is_lesser: bool, has_sign: bool) -> LaneOp {
    [[LaneOp::MaxU, LaneOp::Max], [LaneOp::MinU, LaneOp::Min]][usize::from(is_lesser)]
        [usize::from(has_sign)]
}
