//! Random loops over arrays that may overlap and may be too short, most of which can be vectorized.

use fastrand::Rng;
use gannet_base::{Name, Sym};
use gannet_ssa::{BinOp, Bounds, Builder, Cond, Func, Op, Terminator, Ty, UnOp, Value, Var};

use super::{Generator, signature};

/// Where the loop finds its lengths, addresses and invariants.
const SETTINGS: i32 = 6000;

/// An array: its element type, its address and its length.
type Array = (Ty, Value, Value);

struct Loop<'a> {
    generator: Generator<'a>,
    arrays: Vec<Array>,
    /// The types that it computes in.
    types: Vec<Ty>,
    counter: Var,
}

/// A function that takes the address of the memory and runs one loop over it.
pub fn loop_program(random: &mut Rng) -> Func {
    // It makes no difference to a loop.
    let architecture = gannet_target::Architecture::default();
    let func = Func::new(
        Sym::func("f"),
        signature(architecture, &[Some(Ty::Ptr)], &[]),
        Name::new("f.go"),
        1,
    );
    let mut builder = Builder::new(func);
    let counter = builder.new_var(Ty::I64);
    let (variables, slots) = Default::default();
    let mut generator =
        Generator { random, architecture, builder, variables, slots, callees: &[], line: 1 };
    let families: [&[Ty]; 8] = [
        &[Ty::I8],
        &[Ty::I8, Ty::I16],
        &[Ty::I8, Ty::I16, Ty::I32],
        &[Ty::I32],
        &[Ty::I32, Ty::I64],
        &[Ty::I64],
        &[Ty::F32],
        &[Ty::F64],
    ];
    let types = generator.pick(&families).to_vec();
    Loop { generator, arrays: Vec::new(), types, counter }.function()
}

impl Loop<'_> {
    fn add(&mut self, op: Op, ty: Ty) -> Value {
        self.generator.add(op, ty)
    }

    fn chance(&mut self, one_in: u8) -> bool {
        self.generator.random.u8(..one_in) == 0
    }

    /// A number from the memory, which the optimizer cannot know.
    fn setting(&mut self, ty: Ty) -> Value {
        let offset = SETTINGS + 8 * self.generator.random.i32(0..32);
        let memory = self.generator.memory(0);
        self.generator.load_at(memory, offset, ty)
    }

    fn between(&mut self, least: i64, spread: i64) -> Value {
        let setting = self.setting(Ty::I64);
        let setting = self.generator.with_constant(BinOp::And, setting, spread - 1, Ty::I64);
        self.generator.with_constant(BinOp::Add, setting, least, Ty::I64)
    }

    fn function(mut self) -> Func {
        let memory = self.add(Op::Param(0), Ty::Ptr);
        for index in 0..4 {
            let ty = self.generator.pick(&self.types);
            let start = self.generator.pick(&[
                1200 * index,
                1200 * index,
                1200 * index,
                0,
                SETTINGS.into(),
            ]);
            let start = self.between(start / 8 - 32 * i64::from(start > 5000), 16);
            let start = self.generator.with_constant(BinOp::Shl, start, 3, Ty::I64);
            let least = if self.chance(12) { 60 } else { 140 };
            let array = (ty, self.add(Op::PtrAdd(memory, start), Ty::Ptr), self.between(least, 32));
            self.arrays.push(array);
        }
        for _ in 0..self.generator.random.u8(..3) {
            let ty = self.generator.pick(&[self.types[0], Ty::I64]);
            let start = self.setting(ty);
            self.generator.declare(ty, start);
        }
        self.run_loop();
        let counter = self.generator.builder.get(self.counter);
        self.generator.declare(Ty::I64, counter);
        self.generator.leave_function();
        self.generator.builder.finish()
    }

    fn run_loop(&mut self) {
        let (start, end) = (self.between(2, 4), self.between(4, 128));
        let [header, body, exit] = [(); 3].map(|()| self.generator.builder.new_block());
        self.generator.builder.set(self.counter, start);
        self.generator.builder.end(Terminator::Jump, &[header]);
        self.generator.builder.switch_to(header);
        let (counter, cond) = (
            self.generator.builder.get(self.counter),
            self.generator.pick(&[Cond::Lt, Cond::Le, Cond::LtU]),
        );
        let goes_on = self.add(Op::Compare(cond, counter, end), Ty::I8);
        self.generator.builder.end(Terminator::Branch(goes_on), &[body, exit]);
        self.generator.builder.switch_to(body);
        for (total, ty) in self.generator.variables.clone() {
            self.accumulate(total, ty);
        }
        for _ in 0..self.generator.random.u8(..3) {
            let (ty, addr) = self.element();
            let value = self.expression(ty, 2);
            let value = self.generator.without_nan(value, ty);
            self.add(Op::Store { addr, offset: 0, value, barrier: false }, Ty::Void);
        }
        let next = self.generator.with_constant(BinOp::Add, counter, 1, Ty::I64);
        self.generator.builder.set(self.counter, next);
        self.generator.builder.end(Terminator::Jump, &[header]);
        self.generator.builder.switch_to(exit);
    }

    fn accumulate(&mut self, total: Var, ty: Ty) {
        let join = self.generator.builder.new_block();
        let conditions = self.generator.pick(&[0, 0, 1, 2]);
        for _ in 0..conditions {
            let (condition, then) = (self.condition(), self.generator.builder.new_block());
            self.generator.builder.end(Terminator::Branch(condition), &[then, join]);
            self.generator.builder.switch_to(then);
        }
        let (before, term) = (self.generator.builder.get(total), self.expression(ty, 1));
        let after = if ty.is_float() || conditions > 0 || self.chance(2) {
            let op = self.generator.pick(&[BinOp::Add, BinOp::Sub]);
            self.add(Op::Binary(op, before, term), ty)
        } else if self.chance(2) {
            self.extreme(before, term, ty)
        } else {
            let op = self.generator.pick(&[BinOp::And, BinOp::Or, BinOp::Xor]);
            self.add(Op::Binary(op, term, before), ty)
        };
        self.generator.builder.set(total, after);
        self.generator.builder.end(Terminator::Jump, &[join]);
        self.generator.builder.switch_to(join);
    }

    /// The type and the checked address of an element near the counter.
    fn element(&mut self) -> (Ty, Value) {
        let ((ty, start, length), counter) =
            (self.generator.pick(&self.arrays), self.generator.builder.get(self.counter));
        let nearby = self.generator.pick(&[0, 0, 0, 1, -2]);
        let index = self.generator.with_constant(BinOp::Add, counter, nearby, Ty::I64);
        self.generator.builder.pos.line += 1;
        self.add(Op::BoundsCheck(Bounds::Index, true, index, length), Ty::Void);
        let distance = self.generator.with_constant(BinOp::Mul, index, ty.size().into(), Ty::I64);
        (ty, self.add(Op::PtrAdd(start, distance), Ty::Ptr))
    }

    fn convert(&mut self, value: Value, from: Ty, to: Ty) -> Value {
        let extend = self.generator.pick(&[UnOp::ZeroExtend, UnOp::SignExtend]);
        match (from.is_float(), to.is_float()) {
            _ if from == to => value,
            (true, _) => self.add(Op::Unary(UnOp::FloatToInt, value), to),
            _ => self.add(
                Op::Unary(if from.size() < to.size() { extend } else { UnOp::Truncate }, value),
                to,
            ),
        }
    }

    fn condition(&mut self) -> Value {
        let ty = self.generator.pick(&self.types);
        let conds = [Cond::Eq, Cond::Ne, Cond::Lt, Cond::Le, Cond::LtU, Cond::LeU];
        let cond = self.generator.pick(&conds[..if ty.is_float() { 4 } else { 6 }]);
        let (left, right) = (self.expression(ty, 1), self.expression(ty, 0));
        self.add(Op::Compare(cond, left, right), Ty::I8)
    }

    fn extreme(&mut self, left: Value, right: Value, ty: Ty) -> Value {
        let cond = self.generator.pick(&[Cond::Lt, Cond::Le, Cond::LtU]);
        let is_less = self.add(Op::Compare(cond, left, right), Ty::I8);
        let (yes, no) = if self.chance(2) { (left, right) } else { (right, left) };
        self.add(Op::Select(is_less, yes, no), ty)
    }

    fn leaf(&mut self, ty: Ty) -> Value {
        match self.generator.random.u8(..8) {
            0 => self.generator.constant(ty),
            1 => self.setting(ty),
            _ => {
                let (from, address) = self.element();
                let element = self.generator.load_at(address, 0, from);
                self.convert(element, from, ty)
            }
        }
    }

    fn expression(&mut self, ty: Ty, depth: u32) -> Value {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        let left = self.expression(ty, depth);
        match self.generator.random.u8(..10) {
            0 if self.chance(2) => {
                let (condition, other) = (self.condition(), self.expression(ty, 0));
                self.add(Op::Select(condition, left, other), ty)
            }
            0..3 if ty.is_float() => {
                let op = self.generator.pick(&[UnOp::Neg, UnOp::Abs, UnOp::Sqrt]);
                self.add(Op::Unary(op, left), ty)
            }
            _ if ty.is_float() => {
                let (op, right) = (
                    self.generator.pick(&[BinOp::Add, BinOp::Sub, BinOp::Mul, BinOp::Div]),
                    self.expression(ty, depth),
                );
                self.add(Op::Binary(op, left, right), ty)
            }
            0 => {
                let op = self.generator.pick(&[UnOp::Neg, UnOp::Complement]);
                self.add(Op::Unary(op, left), ty)
            }
            1 => {
                let op = self.generator.pick(&[BinOp::Shl, BinOp::Shr, BinOp::ShrU]);
                let count = self.generator.random.i64(1..ty.bits().into());
                self.generator.with_constant(op, left, count, ty)
            }
            2 => {
                let op = self.generator.pick(&[BinOp::Div, BinOp::DivU, BinOp::Rem]);
                let divisor = self.generator.pick(&[3, 4, 7, 100]);
                self.generator.with_constant(op, left, divisor, ty)
            }
            3 => {
                let right = self.expression(ty, depth);
                self.extreme(left, right, ty)
            }
            4 | 5 if !self.types[0].is_float() => {
                let other = self.generator.pick(&[self.types[0], Ty::I32, Ty::I64]);
                let value = self.expression(other, depth + 1);
                self.convert(value, other, ty)
            }
            _ => {
                let ops = [
                    BinOp::Add,
                    BinOp::Add,
                    BinOp::Sub,
                    BinOp::Mul,
                    BinOp::And,
                    BinOp::Or,
                    BinOp::Xor,
                ];
                let (op, right) = (self.generator.pick(&ops), self.expression(ty, depth));
                self.add(Op::Binary(op, left, right), ty)
            }
        }
    }
}
