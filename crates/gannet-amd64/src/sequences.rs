//! Instructions that take several machine instructions, and their slow paths.

use gannet_base::Sym;
use gannet_codegen::{Class, Common, Reg, Reported, barrier_helper, barrier_run, traits};
use gannet_ssa::{Bounds, Ty};
use gannet_target::{Stub, Variable};
use smallvec::SmallVec;

use crate::Inst;
use crate::assembler::Rm;
use crate::emit::{Emitter, Fields};
use crate::encoding::{Alu, Condition, Encoding, Single};
use crate::instruction::MachineOp;
use crate::registers::{R11, RAX, RCX, RDX, RSP, Register, SCRATCH, ZERO, allocatable};

/// The bytes that one trip of a copying or clearing loop handles.
const STRIDE: i32 = 64;
const VECTOR: i32 = 16;

/// `memory` moved by `offset`, and by `index` if there is one.
fn displaced(memory: Rm, index: Option<Reg>, offset: i32) -> Rm {
    match memory {
        Rm::Memory(base, None, start) => Rm::Memory(base, index.map(|it| (it, 0)), start + offset),
        Rm::Register(base) => displaced(Rm::at(base, 0), index, offset),
        _ => unreachable!("a block of memory starts at a register"),
    }
}

/// The offsets and sizes of the pieces, largest first, that make up `start..end`.
fn pieces(mut start: i32, end: i32) -> impl Iterator<Item = (i32, i32)> {
    std::iter::from_fn(move || {
        let size = VECTOR.min(1 << (end - start).checked_ilog2()?);
        start += size;
        Some((start - size, size))
    })
}

fn integer(size: i32) -> Ty {
    Ty::integer(size as u32).expect("a piece smaller than a vector is an integer")
}

impl Emitter<'_> {
    pub(super) fn sequence(&mut self, at: u32, inst: &Inst, fields: Fields) {
        match inst.op {
            MachineOp::SwapBytes { is_wide } => {
                self.asm().short_form(&[0x0f, 0xc8], fields.reg(), is_wide)
            }
            MachineOp::MoveFloatIf(condition) => {
                let end = self.asm().new_label();
                self.asm().jump_if(condition.negated(), end);
                self.copy(fields.reg(), fields.rm());
                self.asm().bind(end);
            }
            MachineOp::Divide { is_wide, is_signed, is_guarded } => {
                self.divide(
                    fields.rm(),
                    if is_wide { Ty::I64 } else { Ty::I32 },
                    is_signed,
                    is_guarded,
                );
            }

            MachineOp::CopyLoop { may_overlap } => {
                self.copy_loop(fields, inst.immediate, may_overlap)
            }
            MachineOp::ZeroLoop => self.clear(fields.reg().into(), inst.immediate, fields.extra()),
            MachineOp::Repeat { copies } => {
                self.asm().bytes(&[0xf3, 0x48, if copies { 0xa5 } else { 0xab }])
            }
            MachineOp::BoundsCheck { bounds, .. } => {
                self.bounds_check(at, fields, bounds, inst.immediate)
            }
            MachineOp::PanicIf(condition, _) => self.leave_if(condition, at, None),
            op => unreachable!("{op:?} is a single instruction"),
        }
    }

    pub(super) fn panic(&mut self, helper: Sym) {
        self.set_preemptible(true);
        if self.depth == 0 {
            self.save_frame_pointer();
        }
        self.describe_panic();
        self.asm().call(helper);
    }

    fn compare(&mut self, rm: impl Into<Rm>, ty: Ty, immediate: i32) {
        let rm = rm.into();
        if let (Rm::Register(reg), 0) = (rm, immediate) {
            return self.asm().with_register(Encoding::test(ty), reg, reg);
        }
        self.asm().with_immediate(
            Encoding::alu_immediate(Alu::Compare, ty, immediate),
            rm,
            immediate,
        );
    }

    fn add_immediate(&mut self, reg: Reg, amount: i32) {
        self.asm().with_immediate(Encoding::alu_immediate(Alu::Add, Ty::I64, amount), reg, amount);
    }

    fn zero(&mut self, reg: Reg) {
        self.asm().with_register(Encoding::alu(Alu::Xor, Ty::I32), reg, reg);
    }

    fn bounds_check(&mut self, at: u32, fields: Fields, bounds: Bounds, immediate: i32) {
        let mut fails =
            if bounds == Bounds::Index { Condition::ABOVE_OR_EQUAL } else { Condition::ABOVE };
        match (fields.reg, fields.rm) {
            (Some(index), Some(limit)) => {
                self.asm().with_register(Encoding::alu(Alu::Compare, Ty::I64), index, limit);
            }
            (Some(index), None) => self.compare(index, Ty::I64, immediate),
            (None, _) => {
                self.compare(fields.rm(), Ty::I64, immediate);
                fails = fails.swapped();
            }
        }
        self.leave_if(fails, at, None);
    }

    /// Calls the runtime, and leaves a note of the registers that the operands are in.
    pub(super) fn report_bounds(
        &mut self,
        fields: Fields,
        immediate: i32,
        bounds: Bounds,
        is_signed: bool,
    ) {
        let small = Reported::constant(immediate);
        let other_than = |reg: Option<Reg>| if reg == Some(RAX) { RCX } else { RAX };
        let limit = match fields.rm {
            Some(Rm::Register(limit)) => Some(limit),
            None if small.is_some() => None,
            memory => {
                let limit = other_than(fields.reg);
                match memory {
                    Some(memory) => self.copy(limit, memory),
                    None => self.asm().load_integer(limit, immediate.into()),
                }
                Some(limit)
            }
        };
        let mut index = fields.reg;
        if index.is_none() && small.is_none() {
            self.asm().load_integer(*index.insert(other_than(limit)), immediate.into());
        }
        let operands = [index, limit].map(|reg| {
            reg.map(|it| Reported::Register(it.number())).or(small).expect("it is one or the other")
        });
        self.describe_bounds(operands, bounds, is_signed);
        self.panic(Stub::PanicBounds.sym());
    }

    fn divide(&mut self, divisor: Rm, ty: Ty, is_signed: bool, is_guarded: bool) {
        if !is_signed {
            self.zero(RDX);
            return self.asm().with_immediate(
                Encoding::single(Single::DivideUnsigned, ty),
                divisor,
                0,
            );
        }
        let (ordinary, end) = (self.asm().new_label(), self.asm().new_label());
        if is_guarded {
            // The least integer divided by -1 would trap.
            self.compare(divisor, ty, -1);
            self.asm().jump_if(Condition::NOT_EQUAL, ordinary);
            self.asm().with_immediate(Encoding::single(Single::Negate, ty), RAX, 0);
            self.zero(RDX);
            self.asm().jump(end);
        }
        self.asm().bind(ordinary);
        self.asm().short_form(&[0x99], RAX, ty == Ty::I64);
        self.asm().with_immediate(Encoding::single(Single::Divide, ty), divisor, 0);
        self.asm().bind(end);
    }

    pub(super) fn barrier_store(&mut self, at: u32, fields: Fields) {
        if self.begin_barrier_store(at) {
            self.compare(Rm::symbol(Variable::WriteBarrier.sym(), 0), Ty::I32, 0);
            let resume = self.asm().new_label();
            self.leave_if(Condition::NOT_EQUAL, at, Some(resume));
            self.asm().bind(resume);
        }
        let start = self.here();
        match fields.reg {
            Some(value) => self.asm().with_register(Encoding::store(Ty::I64), value, fields.rm()),
            None => self.asm().with_register(Encoding::store(Ty::F64), ZERO, fields.rm()),
        }
        self.end_barrier_store(at, start);
    }

    /// Hands the collector the pointers that a run of stores removes and adds.
    pub(super) fn record_pointers(&mut self, first: u32) {
        let insts = &self.decisions.code.insts;
        let mut pointers = SmallVec::<[Rm; 8]>::new();
        for inst in barrier_run(self, first).into_iter().map(|at| &insts[at as usize]) {
            let fields = self.fields(inst);
            let new = fields
                .reg
                .filter(|_| inst.common() == Some(Common::BarrierStore { shades_new: true }));
            pointers.push(fields.rm());
            pointers.extend(new.map(Rm::from).filter(|new| !pointers.contains(new)));
        }
        self.set_preemptible(false);
        if insts[first as usize].is(traits::CHECKS_NIL) {
            // A nil address must fault before entries are reserved.
            self.copy(R11, pointers[0]);
        }
        let floats = insts[first as usize].survivors & allocatable(Class::Float);
        let (depth, deeper) = (self.depth, self.depth + 8 * floats.len());
        let saved = || floats.iter().zip((0..).step_by(8).map(|offset| Rm::at(RSP, offset)));
        self.move_stack_pointer(depth, deeper);
        saved().for_each(|(reg, place)| {
            self.asm().with_register(Encoding::store(Ty::F64), reg, place)
        });
        self.asm().call(barrier_helper(pointers.len()));
        saved().for_each(|(reg, place)| self.copy(reg, place));
        self.move_stack_pointer(deeper, depth);
        for (pointer, entry) in pointers.into_iter().zip((0..).step_by(8).map(|at| Rm::at(R11, at)))
        {
            if let Rm::Register(new) = pointer {
                self.asm().with_register(Encoding::store(Ty::I64), new, entry);
            } else {
                self.copy(SCRATCH, pointer);
                self.asm().with_register(Encoding::store(Ty::F64), SCRATCH, entry);
            }
        }
    }

    /// Runs `body` for each `STRIDE` bytes of `size`, with their offset in `counter`, if that is
    /// worth a loop. Returns the bytes covered.
    fn stride(&mut self, size: i32, counter: Reg, mut body: impl FnMut(&mut Self, i32)) -> i32 {
        let covered = size / STRIDE * STRIDE;
        if covered <= 2 * STRIDE {
            return 0;
        }
        self.zero(counter);
        let top = self.asm().label_here();
        (0..STRIDE).step_by(VECTOR as usize).for_each(|offset| body(self, offset));
        self.add_immediate(counter, STRIDE);
        self.compare(counter, Ty::I64, covered);
        self.asm().jump_if(Condition::BELOW, top);
        covered
    }

    /// Clears `size` bytes at `start`, using the register `counter`.
    pub(super) fn clear(&mut self, start: Rm, size: i32, counter: Reg) {
        let covered = self.stride(size, counter, |emitter, offset| {
            let to = displaced(start, Some(counter), offset);
            emitter.asm().with_register(Encoding::STORE_VECTOR, ZERO, to);
        });
        for (offset, size) in pieces(covered, size) {
            let to = displaced(start, None, offset);
            match size {
                VECTOR => self.asm().with_register(Encoding::STORE_VECTOR, ZERO, to),
                _ => self.asm().with_immediate(Encoding::store_immediate(integer(size)), to, 0),
            }
        }
    }

    /// Copies one piece, through `spare` unless it is a whole vector.
    fn copy_piece(&mut self, to: Rm, from: Rm, size: i32, spare: Reg) {
        let (load, store, reg) = match size {
            VECTOR => (Encoding::LOAD_VECTOR, Encoding::STORE_VECTOR, SCRATCH),
            _ => (Encoding::load(integer(size)), Encoding::store(integer(size)), spare),
        };
        self.asm().with_register(load, reg, from);
        self.asm().with_register(store, reg, to);
    }

    fn copy_loop(&mut self, fields: Fields, size: i32, may_overlap: bool) {
        let (to, from, counter) = (Rm::from(fields.reg()), fields.rm(), fields.extra());
        let copy = |emitter: &mut Self, index, offset, size| {
            emitter.copy_piece(
                displaced(to, index, offset),
                displaced(from, index, offset),
                size,
                counter,
            );
        };
        let (forward, end) = (self.asm().new_label(), self.asm().new_label());
        if may_overlap {
            // If the destination starts inside the source, the copy runs from the end.
            self.copy(counter, to);
            self.asm().with_register(Encoding::alu(Alu::Sub, Ty::I64), counter, from);
            self.compare(counter, Ty::I64, size);
            self.asm().jump_if(Condition::ABOVE_OR_EQUAL, forward);
            let whole = size / VECTOR * VECTOR;
            for (offset, size) in pieces(whole, size).collect::<Vec<_>>().into_iter().rev() {
                copy(self, None, offset, size);
            }
            self.asm().load_integer(counter, whole.into());
            let top = self.asm().label_here();
            copy(self, Some(counter), -VECTOR, VECTOR);
            self.add_immediate(counter, -VECTOR);
            self.asm().jump_if(Condition::NOT_EQUAL, top);
            self.asm().jump(end);
        }
        self.asm().bind(forward);
        let covered =
            self.stride(size, counter, |it, offset| copy(it, Some(counter), offset, VECTOR));
        pieces(covered, size).for_each(|(offset, size)| copy(self, None, offset, size));
        self.asm().bind(end);
    }
}
