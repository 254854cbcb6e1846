//! Operators and conversions on numbers.

use gannet_ssa::{BinOp, Cond, Ty, UnOp, Value};
use gannet_target::{FloatOverflow, Helper};
use gannet_types::tree::BinaryOp;
use gannet_types::{Basic, TypeKind};
use smallvec::smallvec;

use crate::emit::Emitter;
use crate::memory::Val;

/// Whether `kind` is a signed integer type.
pub fn is_signed(kind: TypeKind) -> bool {
    use Basic::{Int, Int8, Int16, Int32, Int64};
    matches!(kind, TypeKind::Basic(Int | Int8 | Int16 | Int32 | Int64))
}

/// Whether `kind` is an integer type.
pub fn is_integer(kind: TypeKind) -> bool {
    use Basic::{Uint, Uint8, Uint16, Uint32, Uint64, Uintptr};
    is_signed(kind)
        || matches!(kind, TypeKind::Basic(Uint | Uint8 | Uint16 | Uint32 | Uint64 | Uintptr))
}

impl Emitter<'_, '_> {
    /// `x op y` for an arithmetic, bitwise or shift operator.
    pub fn arithmetic(&mut self, op: BinaryOp, x: (&Val, TypeKind), y: (&Val, TypeKind)) -> Val {
        if x.0.all().len() == 2 {
            return self.complex_arithmetic(op, x.0.parts(), y.0.parts());
        }
        let (signed, count_signed) = (is_signed(x.1), is_signed(y.1));
        let (x, mut y) = (x.0.scalar(), y.0.scalar());
        let op = match op {
            BinaryOp::Add => BinOp::Add,
            BinaryOp::Sub => BinOp::Sub,
            BinaryOp::Mul => BinOp::Mul,
            BinaryOp::And => BinOp::And,
            BinaryOp::Or => BinOp::Or,
            BinaryOp::Xor => BinOp::Xor,
            BinaryOp::AndNot => {
                y = self.unary(UnOp::Complement, y, self.ty(y));
                BinOp::And
            }
            BinaryOp::Div if self.ty(x).is_float() => BinOp::Div,
            BinaryOp::Div | BinaryOp::Rem => {
                let is_zero = self.compare_with(Cond::Eq, y, 0);
                self.panic_if(is_zero, Helper::PanicDivide);
                match (op, signed) {
                    (BinaryOp::Div, true) => BinOp::Div,
                    (BinaryOp::Div, false) => BinOp::DivU,
                    (_, true) => BinOp::Rem,
                    (_, false) => BinOp::RemU,
                }
            }
            BinaryOp::Shl => return self.shift(BinOp::Shl, x, y, count_signed).into(),
            BinaryOp::Shr if signed => return self.shift(BinOp::Shr, x, y, count_signed).into(),
            BinaryOp::Shr => return self.shift(BinOp::ShrU, x, y, count_signed).into(),
            _ => unreachable!("{op:?} is not arithmetic"),
        };
        self.binary(op, x, y).into()
    }

    fn shift(&mut self, op: BinOp, x: Value, count: Value, count_signed: bool) -> Value {
        let width = i64::from(self.ty(x).size() * 8);
        if self.known(count).is_some_and(|count| (0..width).contains(&count)) {
            return self.binary(op, x, count);
        }
        if count_signed {
            let is_negative = self.compare_with(Cond::Lt, count, 0);
            self.panic_if(is_negative, Helper::PanicShift);
        }
        let in_range = self.compare_with(Cond::LtU, count, width);
        if op == BinOp::Shr {
            let most = self.b.constant(self.ty(count), width - 1);
            let count = self.select(in_range, count, most);
            return self.binary(op, x, count);
        }
        let (shifted, zero) = (self.binary(op, x, count), self.b.constant(self.ty(x), 0));
        self.select(in_range, shifted, zero)
    }

    fn complex_arithmetic(&mut self, op: BinaryOp, x: [Value; 2], y: [Value; 2]) -> Val {
        if let BinaryOp::Add | BinaryOp::Sub = op {
            let op = if op == BinaryOp::Add { BinOp::Add } else { BinOp::Sub };
            return Val::of(&[0, 1].map(|part| self.binary(op, x[part], y[part])));
        }
        // Products and quotients are worked out in double precision.
        let ty = self.ty(x[0]);
        let [a, b, c, d] = [x[0], x[1], y[0], y[1]].map(|part| self.resize_float(part, Ty::F64));
        let parts = if op == BinaryOp::Div {
            self.call_helper(Helper::DivideComplex, &[a, b, c, d])
        } else {
            let [ac, bd, ad, bc] =
                [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| self.binary(BinOp::Mul, x, y));
            smallvec![self.binary(BinOp::Sub, ac, bd), self.binary(BinOp::Add, ad, bc)]
        };
        Val::Parts(parts.iter().map(|&part| self.resize_float(part, ty)).collect())
    }

    /// An integer at another width.
    pub fn resize(&mut self, value: Value, signed: bool, to: Ty) -> Value {
        match self.ty(value).size().cmp(&to.size()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.unary(UnOp::Truncate, value, to),
            std::cmp::Ordering::Less if signed => self.unary(UnOp::SignExtend, value, to),
            std::cmp::Ordering::Less => self.unary(UnOp::ZeroExtend, value, to),
        }
    }

    pub fn resize_float(&mut self, value: Value, to: Ty) -> Value {
        if self.ty(value) == to { value } else { self.unary(UnOp::FloatToFloat, value, to) }
    }

    /// Converts a real number. Each flag says that an integer on that side is signed.
    pub fn convert_number(&mut self, value: Value, signed: bool, to: Ty, to_signed: bool) -> Value {
        match (self.ty(value).is_float(), to.is_float()) {
            (false, false) => self.resize(value, signed, to),
            (true, true)
                if self.ty(value) == to && self.catalog().target.architecture.fuses_products() =>
            {
                self.unary(UnOp::Rounded, value, to)
            }
            (true, true) => self.resize_float(value, to),
            (false, true) if signed || self.ty(value) != Ty::I64 => {
                let wide = self.resize(value, signed, Ty::I64);
                self.unary(UnOp::IntToFloat, wide, to)
            }
            (false, true) => self.unsigned_to_float(value, to),
            (true, false) if to == Ty::I64 && !to_signed => self.float_to_unsigned(value),
            (true, false) => {
                let needs_64 = to == Ty::I64 || (to == Ty::I32 && !to_signed);
                let wide =
                    self.unary(UnOp::FloatToInt, value, if needs_64 { Ty::I64 } else { Ty::I32 });
                self.resize(wide, true, to)
            }
        }
    }

    fn unsigned_to_float(&mut self, value: Value, to: Ty) -> Value {
        let zero = self.word(0);
        let fits = self.compare(Cond::Le, zero, value);
        let direct = |this: &mut Self| smallvec![this.unary(UnOp::IntToFloat, value, to)];
        // Keeping the lowest bit in the half makes it round as the whole would.
        let halved = |this: &mut Self| {
            let half = this.binary_with(BinOp::ShrU, value, 1);
            let lowest = this.binary_with(BinOp::And, value, 1);
            let half = this.binary(BinOp::Or, half, lowest);
            let half = this.unary(UnOp::IntToFloat, half, to);
            smallvec![this.binary(BinOp::Add, half, half)]
        };
        self.choose_likely(fits, direct, halved)[0]
    }

    /// Out of range, this has to give what the stock compiler's code does on the same machine.
    fn float_to_unsigned(&mut self, value: Value) -> Value {
        match self.catalog().target.architecture.float_overflow() {
            FloatOverflow::Least => self.float_to_unsigned_by_halves(value),
            FloatOverflow::Nearest => self.unary(UnOp::FloatToUnsigned, value, Ty::I64),
        }
    }

    /// Converts as signed, less 2^63 in the upper half of the range.
    fn float_to_unsigned_by_halves(&mut self, value: Value) -> Value {
        let limit = match self.ty(value) {
            Ty::F32 => self.b.constant(Ty::F32, 2f32.powi(63).to_bits().into()),
            _ => self.b.constant(Ty::F64, 2f64.powi(63).to_bits() as i64),
        };
        let fits = self.compare(Cond::Lt, value, limit);
        let direct = |this: &mut Self| smallvec![this.unary(UnOp::FloatToInt, value, Ty::I64)];
        let reduced = |this: &mut Self| {
            let rest = this.binary(BinOp::Sub, value, limit);
            let rest = this.unary(UnOp::FloatToInt, rest, Ty::I64);
            smallvec![this.binary_with(BinOp::Or, rest, i64::MIN)]
        };
        self.choose_likely(fits, direct, reduced)[0]
    }

    /// The lesser of two floats: a NaN if either is one, and -0 before +0.
    pub fn float_minimum(&mut self, x: Value, y: Value) -> Value {
        let mut join = self.new_join();
        for (lesser, greater) in [(x, y), (y, x)] {
            let (is_less, next) = (self.compare(Cond::Lt, lesser, greater), self.b.new_block());
            self.guard(is_less, next);
            self.leave_to(&mut join, &[lesser]);
            self.b.switch_to_sealed(next);
        }
        // They are equal or unordered, and the union of their bits is right in both cases.
        let (float, bits) = (self.ty(x), if self.ty(x) == Ty::F32 { Ty::I32 } else { Ty::I64 });
        let [x, y] = [x, y].map(|value| self.unary(UnOp::Bitcast, value, bits));
        let union = self.binary(BinOp::Or, x, y);
        let union = self.unary(UnOp::Bitcast, union, float);
        self.leave_to(&mut join, &[union]);
        self.arrive_at(join)[0]
    }
}
