//! Makes random programs that always end: functions of many variables, with tangled control flow.

mod expressions;
mod loops;

use fastrand::Rng;
use gannet_base::{Abi, Name, Sym};
use gannet_ssa::{
    AtomicOp, BinOp, Block, Bounds, Builder, Cond, Func, Layout, LayoutData, Op, Part, Signature,
    SignatureData, Slot, SlotId, Terminator, Ty, Value, Var,
};
use gannet_target::Architecture;

pub use self::loops::loop_program;

const INTEGERS: [Ty; 5] = [Ty::I8, Ty::I16, Ty::I32, Ty::I64, Ty::I64];
const TYPES: [Ty; 8] = [Ty::I8, Ty::I16, Ty::I32, Ty::I64, Ty::I64, Ty::F32, Ty::F64, Ty::Ptr];
/// Every pointer has this many bytes after it.
const REACH: i32 = 3000;
/// Where the program's memory keeps pointers, which are never read as numbers.
const POINTER_AREA: i32 = 7000;

/// Functions that each may call the earlier ones. The last takes the address of the memory.
pub fn program(random: &mut Rng, architecture: Architecture) -> Vec<Func> {
    let mut funcs = Vec::new();
    for index in (0..random.usize(1..4)).rev() {
        let (params, results) = match index {
            0 => (vec![Some(Ty::Ptr)], Vec::new()),
            _ => (shapes(random), shapes(random)),
        };
        let signature = signature(architecture, &params, &results);
        let func = Func::new(Sym::func(&format!("f{index}")), signature, Name::new("f.go"), 1);
        let builder = Builder::new(func);
        let (variables, slots, callees) = (Vec::new(), Vec::new(), &funcs[..]);
        let func = Generator { random, architecture, builder, variables, slots, callees, line: 1 }
            .function();
        func.verify().expect("the generator makes valid functions");
        funcs.push(func);
    }
    funcs
}

/// The types of some parameters or results, where none stands for an object.
fn shapes(random: &mut Rng) -> Vec<Option<Ty>> {
    let (count, are_floats) = if random.u8(..4) == 0 { (20, random.bool()) } else { (5, false) };
    let mut shape =
        || if are_floats { Some(Ty::F64) } else { TYPES.get(random.usize(..9)).copied() };
    (0..count).map(|_| shape()).collect()
}

fn layout(size: u32, pointers: &[u8]) -> Layout {
    Layout::new(&LayoutData {
        size,
        align: 8,
        pointers: pointers.into(),
        descriptor: None,
        may_overlap: true,
    })
}

fn signature(
    architecture: Architecture,
    params: &[Option<Ty>],
    results: &[Option<Ty>],
) -> Signature {
    let mut end = 0u32;
    let mut reserve = |size: u32| {
        end = end.next_multiple_of(size.min(8)) + size;
        end - size
    };
    let mut assign = |shapes: &[Option<Ty>]| {
        let mut free = architecture.argument_registers();
        let parts = shapes.iter().map(|&shape| match shape {
            None => Part::Memory(layout(40, &[]), reserve(40)),
            Some(ty) if free[usize::from(ty.is_float())] == 0 => {
                Part::Stack(ty, reserve(ty.size()))
            }
            Some(ty) => {
                free[usize::from(ty.is_float())] -= 1;
                Part::Register(ty, reserve(ty.size()))
            }
        });
        parts.collect()
    };
    let (params, results) = (assign(params), assign(results));
    let frame_size = end.next_multiple_of(8);
    let (abi, leaks, array) = (Abi::Internal, None, None);
    let usual_itabs = None;
    Signature::new(&SignatureData { usual_itabs, abi, params, results, frame_size, leaks, array })
}

struct Generator<'a> {
    random: &'a mut Rng,
    architecture: Architecture,
    builder: Builder,
    variables: Vec<(Var, Ty)>,
    /// Objects of `REACH` bytes or of 64, without pointers.
    slots: Vec<SlotId>,
    callees: &'a [Func],
    line: u32,
}

impl Generator<'_> {
    fn function(mut self) -> Func {
        let params = &self.builder.func.signature.get().params;
        let values: Vec<_> =
            (0..).zip(params).map(|(index, it)| self.add(Op::Param(index), it.ty())).collect();
        for (part, value) in params.iter().zip(values) {
            match part {
                Part::Memory(layout, _) => {
                    let dst = self.memory(512);
                    self.add(Op::Move { dst, src: value, layout: *layout }, Ty::Void);
                }
                _ => self.declare(part.ty(), value),
            }
        }
        let start = self.memory(0);
        self.declare(Ty::Ptr, start);
        for index in 0..TYPES.len() + [0, 6, 40][self.random.usize(..3)] {
            let ty = TYPES[index % TYPES.len()];
            let value = if ty == Ty::Ptr { self.memory(8 * index as i32) } else { self.load(ty) };
            self.declare(ty, value);
        }
        if self.random.bool() {
            self.maybe_return_early();
        }
        for size in [REACH as u32, 64] {
            let slot = self.new_slot(layout(size, &[]));
            self.slots.push(slot);
        }
        self.body();
        self.builder.finish()
    }

    /// Gives the function a way out that may need no frame.
    fn maybe_return_early(&mut self) {
        self.check();
        let (condition, ways) = (self.condition(0), [(); 2].map(|()| self.builder.new_block()));
        self.builder.end(Terminator::Branch(condition), &ways);
        self.builder.switch_to(ways[0]);
        self.leave_function();
        self.builder.switch_to(ways[1]);
    }

    fn add(&mut self, op: Op, ty: Ty) -> Value {
        self.builder.add(op, ty)
    }

    fn number(&mut self, bits: i64) -> Value {
        self.builder.constant(Ty::I64, bits)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn memory(&mut self, offset: i32) -> Value {
        self.add(Op::SymAddr(Sym::data("memory"), offset), Ty::Ptr)
    }

    fn declare(&mut self, ty: Ty, value: Value) {
        let variable = self.builder.new_var(ty);
        self.builder.set(variable, value);
        self.variables.push((variable, ty));
    }

    fn new_slot(&mut self, layout: Layout) -> SlotId {
        let slot = self.builder.func.slots.push(Slot { layout, pinned: false });
        self.add(Op::Declare(slot), Ty::Void);
        let dst = self.add(Op::SlotAddr(slot, 0), Ty::Ptr);
        self.add(Op::Zero { dst, layout }, Ty::Void);
        slot
    }

    /// Blocks that jump forward freely, and backward while fuel lasts.
    fn body(&mut self) {
        let (fuel, full) = (self.builder.new_var(Ty::I64), self.number(12));
        self.builder.set(fuel, full);
        let blocks: Vec<Block> =
            (0..self.random.usize(2..14)).map(|_| self.builder.new_block()).collect();
        let call_rarity = self.pick(&[3, 15, 1000]);
        self.builder.end(Terminator::Jump, &blocks[..1]);
        for (index, &block) in blocks.iter().enumerate() {
            self.builder.switch_to(block);
            self.builder.func.blocks[block].cold = self.random.u8(..10) == 0;
            for _ in 0..self.random.usize(..12) {
                self.line += 1;
                self.builder.pos.line = self.line;
                if self.random.u32(..call_rarity) == 0 { self.call() } else { self.statement() }
            }
            match blocks.get(index + 1) {
                Some(_) => self.leave_block(&blocks[..=index], &blocks[index + 1..], fuel),
                None => self.leave_function(),
            }
        }
    }

    fn leave_block(&mut self, earlier: &[Block], later: &[Block], fuel: Var) {
        match self.random.u8(..8) {
            0 => self.builder.end(Terminator::Jump, &later[..1]),
            1 => {
                let targets = &later[..later.len().min(3)];
                let entries = (0..4).map(|entry| entry % targets.len() as u32).collect();
                let (table, index) =
                    (self.builder.func.tables.push(entries), self.masked(Ty::I64, 3));
                self.builder.end(Terminator::Switch(index, table), targets);
            }
            2..5 => {
                let (left, minus_one, zero) =
                    (self.builder.get(fuel), self.number(-1), self.number(0));
                let left = self.add(Op::Binary(BinOp::Add, left, minus_one), Ty::I64);
                self.builder.set(fuel, left);
                let (lasts, back) =
                    (self.add(Op::Compare(Cond::Lt, zero, left), Ty::I8), self.pick(earlier));
                self.builder.end(Terminator::Branch(lasts), &[back, later[0]]);
            }
            _ => {
                let (condition, far) = (self.condition(2), self.pick(later));
                self.builder.end(Terminator::Branch(condition), &[later[0], far]);
            }
        }
    }

    fn leave_function(&mut self) {
        for (index, (variable, ty)) in (0..).zip(self.variables.clone()) {
            let (value, addr) = (self.builder.get(variable), self.memory(POINTER_AREA + 64));
            let value = self.without_nan(value, ty);
            self.add(Op::Store { addr, offset: 8 * index, value, barrier: false }, Ty::Void);
        }
        let results = &self.builder.func.signature.get().results;
        let values: Vec<_> = results.iter().map(|part| self.expression(part.ty(), 1)).collect();
        let list = self.builder.func.new_list(&values);
        self.builder.end(Terminator::Return(list), &[]);
    }

    fn assign(&mut self, ty: Ty, value: Value) {
        let variable = self.variable(ty);
        self.builder.set(variable, value);
    }

    fn call(&mut self) {
        let callee = self.callees.get(self.random.usize(..=self.callees.len() * 2));
        let (sym, signature) = callee
            .map_or((Sym::func("scramble"), signature(self.architecture, &[], &[])), |it| {
                (it.sym, it.signature)
            });
        let mut values = vec![self.add(Op::SymAddr(sym, 0), Ty::I64)];
        values.extend(signature.params.iter().map(|part| self.expression(part.ty(), 1)));
        let receiver = self.add(Op::SlotAddr(self.slots[1], 8), Ty::Ptr);
        values.extend(signature.results.iter().filter(|part| part.is_memory()).map(|_| receiver));
        // An object with a pointer lives across the call.
        let holder = self.random.bool().then(|| self.new_slot(layout(16, &[2])));
        let holder = holder.map(|slot| self.add(Op::SlotAddr(slot, 0), Ty::Ptr));
        if let Some(addr) = holder {
            let value = self.expression(Ty::Ptr, 1);
            self.add(Op::Store { addr, offset: 8, value, barrier: false }, Ty::Void);
        }
        let list = self.builder.func.new_list(&values);
        let call = self.add(Op::Call(signature, list), Ty::Void);
        for (index, part) in (0..).zip(&signature.results).filter(|(_, part)| !part.is_memory()) {
            let result = self.add(Op::Result(call, index), part.ty());
            self.assign(part.ty(), result);
        }
        if let Some(addr) = holder {
            let pointer = self.load_at(addr, 8, Ty::Ptr);
            self.assign(Ty::Ptr, pointer);
        }
    }

    fn statement(&mut self) {
        let ty = self.pick(&TYPES);
        match self.random.u8(..20) {
            0..3 if ty == Ty::Ptr => {
                let (addr, nil) = (self.memory(POINTER_AREA), self.builder.constant(Ty::Ptr, 0));
                for _ in 0..self.random.u8(1..7) {
                    let value = if self.random.u8(..4) == 0 { nil } else { self.expression(ty, 0) };
                    let offset = 8 * self.random.i32(0..8);
                    self.add(Op::Store { addr, offset, value, barrier: true }, Ty::Void);
                }
            }
            7 => self.load_in_pieces(),
            8 => self.store_in_pieces(),
            0..3 => self.store(ty),
            3 => self.block_operation(),
            4 => self.check(),
            5 if self.random.bool() => self.atomic(),
            5 => self.wide_arithmetic(),
            6 => {
                let (first, second) = (self.variable(ty), self.variable(ty));
                let (was_first, was_second) = (self.builder.get(first), self.builder.get(second));
                self.builder.set(first, was_second);
                self.builder.set(second, was_first);
            }
            _ => {
                let depth = self.random.u32(..4);
                let value = self.expression(ty, depth);
                self.assign(ty, value);
            }
        }
    }

    fn store(&mut self, ty: Ty) {
        let (addr, offset) = self.place();
        let mut value = self.expression(ty, 1);
        if !ty.is_float() && self.random.bool() {
            let op = self.pick(&[BinOp::Add, BinOp::Sub, BinOp::And, BinOp::Or, BinOp::Xor]);
            let old = self.load_at(addr, offset, ty);
            value = self.add(Op::Binary(op, old, value), ty);
        }
        let value = self.without_nan(value, ty);
        self.add(Op::Store { addr, offset, value, barrier: false }, Ty::Void);
    }

    fn block_operation(&mut self) {
        let most = self.pick(&[20, 140, 400, REACH as u32]);
        let size = self.random.u32(1..most) & self.pick(&[!0, !7]);
        let (slot, layout) = (self.add(Op::SlotAddr(self.slots[0], 0), Ty::Ptr), layout(size, &[]));
        let choices = [slot, self.expression(Ty::Ptr, 1), self.expression(Ty::Ptr, 1)];
        let (dst, src) = (self.pick(&choices), self.pick(&choices));
        let op = if self.random.u8(..5) == 0 {
            Op::Zero { dst, layout }
        } else {
            Op::Move { dst, src, layout }
        };
        self.add(op, Ty::Void);
    }

    fn check(&mut self) {
        let op = match self.random.u8(..8) {
            0 => {
                let (left, right) = (self.masked(Ty::I32, 63), self.builder.constant(Ty::I32, 17));
                Op::PanicIf(
                    self.add(Op::Compare(Cond::Eq, left, right), Ty::I8),
                    Sym::func("panic"),
                )
            }
            1 => Op::KeepAlive(self.expression(Ty::Ptr, 1)),
            _ => {
                let (mask, small) = (self.pick(&[3, 31, 63]), self.pick(&[0, 5, 40]));
                let indexes = [self.masked(Ty::I64, mask), self.number(small)];
                let limits = [self.load(Ty::I64), self.expression(Ty::I64, 0), self.number(mask)];
                let bounds = self.pick(&[Bounds::Index, Bounds::SliceHighCap]);
                Op::BoundsCheck(bounds, true, self.pick(&indexes), self.pick(&limits))
            }
        };
        self.add(op, Ty::Void);
    }

    fn atomic(&mut self) {
        let (ty, address) = (self.pick(&[Ty::I8, Ty::I32, Ty::I64]), self.memory(64));
        let (op, count, result) = self.pick(&[
            (AtomicOp::Load, 1, ty),
            (AtomicOp::Store, 2, Ty::Void),
            (AtomicOp::Swap, 2, ty),
            (AtomicOp::Add, 2, ty),
            (AtomicOp::And, 2, Ty::Void),
            (AtomicOp::Or, 2, Ty::Void),
            (AtomicOp::CompareAndSwap, 3, Ty::I8),
        ]);
        let first =
            if self.random.bool() { self.load_at(address, 0, ty) } else { self.expression(ty, 1) };
        let values = [address, first, self.expression(ty, 1)];
        let list = self.builder.func.new_list(&values[..count]);
        let value = self.add(Op::Atomic(op, list), result);
        if result != Ty::Void {
            self.assign(result, value);
        }
    }
}
