//! Runs the IR directly.

use gannet_base::Arena;
use gannet_ssa::{
    AtomicOp, BinOp, Block, Bounds, Func, Intrinsic, Op, Part, Terminator, Ty, UnOp, Value,
    evaluate_binary, evaluate_compare, evaluate_unary,
};
use gannet_target::{Architecture, FloatOverflow};

use super::{MEMORY_SIZE, Outcome};

struct Interpreter<'a> {
    funcs: &'a [Func],
    overflow: FloatOverflow,
    /// The address of the first byte of `memory`, which the frames are added to.
    base: i64,
    memory: Vec<u8>,
}

struct Frame<'a> {
    func: &'a Func,
    arguments: &'a [i64],
    slots: Vec<i64>,
    values: Arena<Value, i64>,
    /// The results of the latest call.
    results: Vec<i64>,
}

/// Runs the last function on `memory`, as if that were at `base`.
pub fn run(
    funcs: &[Func],
    architecture: Architecture,
    base: usize,
    memory: &[u8],
) -> (Outcome, Vec<u8>) {
    let mut interpreter = Interpreter {
        funcs,
        overflow: architecture.float_overflow(),
        base: base as i64,
        memory: memory.to_vec(),
    };
    let outcome = interpreter.call(&funcs[funcs.len() - 1], &[base as i64]).err();
    (outcome.unwrap_or(Outcome::Returned), interpreter.memory[..MEMORY_SIZE].to_vec())
}

fn float(ty: Ty, bits: i64) -> f64 {
    if ty == Ty::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

/// Some NaN. The programs never look at which.
fn nan(ty: Ty) -> i64 {
    assert!(ty.is_float());
    ty.wrap(-1)
}

impl Interpreter<'_> {
    fn bytes(&mut self, address: i64, size: u32) -> &mut [u8] {
        &mut self.memory[(address - self.base) as usize..][..size as usize]
    }

    fn load(&mut self, address: i64, ty: Ty) -> i64 {
        let mut bytes = [0; 8];
        bytes[..ty.size() as usize].copy_from_slice(self.bytes(address, ty.size()));
        ty.wrap(i64::from_le_bytes(bytes))
    }

    fn store(&mut self, address: i64, ty: Ty, bits: i64) {
        self.bytes(address, ty.size()).copy_from_slice(&bits.to_le_bytes()[..ty.size() as usize]);
    }

    fn copy(&mut self, to: i64, from: i64, size: u32) {
        let bytes = self.bytes(from, size).to_vec();
        self.bytes(to, size).copy_from_slice(&bytes);
    }

    fn allocate(&mut self, size: u32) -> i64 {
        let address = self.base + self.memory.len() as i64;
        self.memory.resize(self.memory.len() + size as usize, 0);
        address
    }

    fn call(&mut self, func: &Func, arguments: &[i64]) -> Result<Vec<i64>, Outcome> {
        let slots = func.slots.iter().map(|(_, slot)| self.allocate(slot.layout.size)).collect();
        let values = Arena::filled(func.ops.len(), 0);
        let mut frame = Frame { func, arguments, slots, values, results: Vec::new() };
        let mut block = Func::ENTRY;
        loop {
            for value in func.values(block).filter(|&it| !matches!(func.ops[it], Op::Phi(_))) {
                frame.values[value] = func.types[value].wrap(self.execute(&mut frame, value)?);
            }
            let successor = match func.blocks[block].terminator {
                Terminator::Branch(condition) => usize::from(frame.values[condition] == 0),
                Terminator::Switch(index, table) => {
                    func.tables[table][frame.values[index] as usize] as usize
                }
                Terminator::Return(list) => {
                    return Ok(func.list(list).iter().map(|&it| frame.values[it]).collect());
                }
                _ => 0,
            };
            block = Self::follow(&mut frame, block, successor);
        }
    }

    fn follow(frame: &mut Frame, from: Block, successor: usize) -> Block {
        let (func, edge) = (frame.func, frame.func.blocks[from].succs[successor]);
        let passed = |(phi, list)| (phi, frame.values[func.list(list)[edge.index as usize]]);
        for (phi, bits) in func.phis(edge.block).map(passed).collect::<Vec<_>>() {
            frame.values[phi] = bits;
        }
        edge.block
    }

    fn execute(&mut self, frame: &mut Frame, value: Value) -> Result<i64, Outcome> {
        let (func, ty, line) =
            (frame.func, frame.func.types[value], frame.func.positions[value].line);
        let operands = func.operands(value);
        let bits: Vec<i64> = operands.iter().map(|&operand| frame.values[operand]).collect();
        let operand_ty = |index: usize| func.types[operands[index]];
        match func.ops[value] {
            Op::Param(index) => return Ok(frame.arguments[index as usize]),
            Op::Const(bits) => return Ok(bits),
            Op::SymAddr(_, offset) => return Ok(self.base + i64::from(offset)),
            Op::SlotAddr(slot, offset) => return Ok(frame.slots[slot.index()] + i64::from(offset)),
            Op::Unary(op, _) => {
                let fallback = || match (op, self.overflow, ty) {
                    (UnOp::FloatToInt, FloatOverflow::Least, _) => 1 << (ty.bits() - 1),
                    (UnOp::FloatToInt, _, Ty::I32) => (float(operand_ty(0), bits[0]) as i32).into(),
                    (UnOp::FloatToInt, ..) => float(operand_ty(0), bits[0]) as i64,
                    _ => nan(ty),
                };
                return Ok(evaluate_unary(op, operand_ty(0), ty, bits[0]).unwrap_or_else(fallback));
            }
            Op::Binary(op, ..) => {
                return Ok(evaluate_binary(op, ty, bits[0], bits[1]).unwrap_or_else(|| nan(ty)));
            }
            Op::Compare(cond, ..) => {
                return Ok(evaluate_compare(cond, operand_ty(0), bits[0], bits[1]).into());
            }
            Op::Select(..) => return Ok(if bits[0] != 0 { bits[1] } else { bits[2] }),
            Op::PtrAdd(..) => return Ok(bits[0] + bits[1]),
            Op::PtrToInt(_) | Op::IntToPtr(..) => return Ok(bits[0]),
            Op::Load { offset, .. } => return Ok(self.load(bits[0] + i64::from(offset), ty)),
            Op::Result(_, index) => return Ok(frame.results[index as usize]),
            Op::Intrinsic(Intrinsic::FusedMulAdd, _) => {
                let [x, y, z] = [0, 1, 2].map(|index| float(ty, bits[index]));
                let single = (x as f32).mul_add(y as f32, z as f32).to_bits().into();
                return Ok(if ty == Ty::F32 { single } else { x.mul_add(y, z).to_bits() as i64 });
            }
            Op::Intrinsic(intrinsic, _) => return Ok(wide_arithmetic(intrinsic, &bits)),
            Op::Atomic(op, _) => {
                return Ok(self.atomic(
                    op,
                    operands.get(1).map_or(ty, |&it| func.types[it]),
                    &bits,
                ));
            }
            Op::Store { offset, .. } => {
                self.store(bits[0] + i64::from(offset), operand_ty(1), bits[1])
            }
            Op::Move { layout, .. } => self.copy(bits[0], bits[1], layout.size),
            Op::Zero { layout, .. } => self.bytes(bits[0], layout.size).fill(0),
            Op::Call(_, list) => {
                frame.results = self.call_by_name(func.callee(list), &bits[1..])?
            }
            Op::BoundsCheck(bounds, ..) => {
                let (index, limit) = (bits[0] as u64, bits[1] as u64);
                if index > limit || index == limit && bounds == Bounds::Index {
                    return Err(Outcome::OutOfBounds(line, bits[0], bits[1]));
                }
            }
            Op::PanicIf(..) if bits[0] != 0 => return Err(Outcome::Panicked(line)),
            Op::PanicIf(..) | Op::Declare(_) | Op::NilCheck(_) | Op::KeepAlive(_) => {}
            op => unreachable!("{op:?} is never generated"),
        }
        Ok(0)
    }

    fn call_by_name(
        &mut self,
        sym: Option<gannet_base::Sym>,
        values: &[i64],
    ) -> Result<Vec<i64>, Outcome> {
        let Some(callee) = self.funcs.iter().find(|func| Some(func.sym) == sym) else {
            return Ok(Vec::new());
        };
        let (arguments, receivers) = values.split_at(callee.signature.params.len());
        let mut arguments = arguments.to_vec();
        for (part, argument) in callee.signature.params.iter().zip(&mut arguments) {
            if let Part::Memory(layout, _) = part {
                let copy = self.allocate(layout.size);
                self.copy(copy, std::mem::replace(argument, copy), layout.size);
            }
        }
        let results = self.call(callee, &arguments)?;
        let objects =
            callee.signature.results.iter().zip(&results).filter(|(part, _)| part.is_memory());
        for ((part, &from), &to) in objects.zip(receivers) {
            self.copy(to, from, part.size());
        }
        Ok(results)
    }

    fn atomic(&mut self, op: AtomicOp, ty: Ty, bits: &[i64]) -> i64 {
        let old = self.load(bits[0], ty);
        let combine = |op| evaluate_binary(op, ty, old, bits[1]).expect("integers always combine");
        let new = match op {
            AtomicOp::Load => old,
            AtomicOp::Store | AtomicOp::Swap => bits[1],
            AtomicOp::Add => combine(BinOp::Add),
            AtomicOp::And => combine(BinOp::And),
            AtomicOp::Or => combine(BinOp::Or),
            AtomicOp::CompareAndSwap => {
                if old == bits[1] {
                    bits[2]
                } else {
                    old
                }
            }
        };
        self.store(bits[0], ty, new);
        if op == AtomicOp::CompareAndSwap { (old == bits[1]).into() } else { old }
    }
}

fn wide_arithmetic(intrinsic: Intrinsic, bits: &[i64]) -> i64 {
    let [x, y, z] = [0, 1, 2].map(|index| u128::from(bits[index] as u64));
    (match intrinsic {
        Intrinsic::AddCarry => x + y + z,
        Intrinsic::AddCarryOut => (x + y + z) >> 64,
        Intrinsic::SubBorrow => x.wrapping_sub(y + z),
        Intrinsic::SubBorrowOut => (x < y + z).into(),
        Intrinsic::DivWide => (x << 64 | y) / z,
        Intrinsic::RemWide => (x << 64 | y) % z,
        _ => unreachable!("{intrinsic:?} is never generated"),
    }) as i64
}
