//! Instructions that take several machine instructions, and their slow paths.

use std::sync::LazyLock;

use gannet_base::Sym;
use gannet_codegen::{Class, Reg, traits};
use gannet_ssa::{Bounds, Ty};
use gannet_target::{Stub, Variable};
use smallvec::{SmallVec, smallvec};

use crate::Inst;
use crate::assembler::{Label, Rm};
use crate::emit::{Emitter, Fields};
use crate::encoding::{Alu, Condition, Encoding, Single};
use crate::instruction::MachineOp;
use crate::registers::{R11, RAX, RCX, RDX, RSP, Register, SCRATCH, ZERO, allocatable};

/// The bytes that one trip of a copying or clearing loop handles.
const STRIDE: i32 = 64;
const VECTOR: i32 = 16;
/// The most stores that share one test for write barriers.
const LONGEST_RUN: usize = 4;

/// The functions that reserve one entry for the collector, two, and so on.
static BARRIER_HELPERS: LazyLock<[Sym; 2 * LONGEST_RUN]> =
    LazyLock::new(|| std::array::from_fn(|index| Stub::WriteBarrier(index as u8 + 1).sym()));

/// Code for the end of the function.
#[derive(Clone, Copy)]
pub struct SlowPath {
    /// The instruction that it belongs to.
    at: u32,
    /// The depth of the stack there.
    depth: u32,
    /// Which of the parameters are in their spill slots there.
    stored: i32,
    start: Label,
    /// Where it carries on, if it does.
    resume: Option<Label>,
}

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
            MachineOp::BarrierStore { .. } => self.barrier_store(at, fields),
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

    fn leave_if(&mut self, condition: Condition, at: u32, resume: Option<Label>) {
        let start = self.asm().new_label();
        self.asm().jump_if(condition, start);
        let stored = self.tables.stored_arguments.last().map_or(-1, |last| last.1);
        self.out.slow_paths.push(SlowPath { at, depth: self.depth, stored, start, resume });
    }

    pub(super) fn slow_paths(&mut self) {
        let mut paths = std::mem::take(&mut self.out.slow_paths);
        for (index, path) in paths.iter().enumerate() {
            let inst = &self.decisions.code.insts[path.at as usize];
            self.start_at_depth(path.depth);
            self.set_stored_arguments(path.stored);
            let fields = self.fields(inst);
            self.asm().bind(path.start);
            self.locate(inst.pos);
            match inst.op {
                MachineOp::BarrierStore { .. } => self.record_pointers(path.at),
                MachineOp::BoundsCheck { bounds, is_signed } => {
                    self.report_bounds(fields, inst.immediate, bounds, is_signed);
                }
                MachineOp::PanicIf(_, helper) => self.panic(helper),
                op => unreachable!("{op:?} has no slow path"),
            }
            match path.resume {
                Some(resume) => self.asm().jump(resume),
                // A return address must be inside its function, and have the depth of the call.
                None if path.depth > 0 && paths.get(index + 1).is_some_and(|it| it.depth > 0) => {}
                None => self.trap(),
            }
        }
        paths.clear();
        self.out.slow_paths = paths;
    }

    fn panic(&mut self, helper: Sym) {
        self.set_preemptible(true);
        if self.depth == 0 {
            self.save_frame_pointer();
        }
        self.set_stack_map(self.maps.at_panics as i32);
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
    fn report_bounds(&mut self, fields: Fields, immediate: i32, bounds: Bounds, is_signed: bool) {
        const CODES: i32 = 9;
        let is_small = (0..32).contains(&immediate);
        let other_than = |reg: Option<Reg>| if reg == Some(RAX) { RCX } else { RAX };
        let limit = match fields.rm {
            Some(Rm::Register(limit)) => Some(limit),
            None if is_small => None,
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
        if index.is_none() && !is_small {
            self.asm().load_integer(*index.insert(other_than(limit)), immediate.into());
        }
        let number = |reg: Reg| i32::from(reg.number());
        let index =
            index.map_or(immediate << 2, |reg| 1 | i32::from(is_signed) << 2 | number(reg) << 3);
        let limit = limit.map_or(immediate << 7, |reg| 2 | number(reg) << 7);
        self.tables
            .bounds
            .push((self.out.assembler.here(), (index | limit) * CODES + bounds as i32));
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

    /// The stores with barriers, from `first` on, whose operands are all in place at `first`.
    fn barrier_run(&self, first: u32) -> SmallVec<[u32; LONGEST_RUN]> {
        let code = self.decisions.code;
        let mut run = smallvec![first];
        for (at, inst) in (first..).zip(&code.insts[first as usize..]).skip(1).take(4 * LONGEST_RUN)
        {
            let defines = code.operands_of(at).iter().any(|operand| !operand.is_use());
            if defines || inst.is(traits::CHECKS_NIL) || self.moves.come_before(at) {
                break;
            }
            match inst.op {
                MachineOp::BarrierStore { .. } if run.len() < LONGEST_RUN => run.push(at),
                MachineOp::Plain(_) => {}
                _ => break,
            }
        }
        run
    }

    fn barrier_store(&mut self, at: u32, fields: Fields) {
        if self.last_covered.is_none() {
            self.last_covered = self.barrier_run(at).last().copied();
            self.set_preemptible(false);
            self.compare(Rm::symbol(Variable::WriteBarrier.sym(), 0), Ty::I32, 0);
            let resume = self.asm().new_label();
            self.leave_if(Condition::NOT_EQUAL, at, Some(resume));
            self.asm().bind(resume);
        }
        self.out.barrier_stores.push((self.out.assembler.here(), at));
        match fields.reg {
            Some(value) => self.asm().with_register(Encoding::store(Ty::I64), value, fields.rm()),
            None => self.asm().with_register(Encoding::store(Ty::F64), ZERO, fields.rm()),
        }
        if self.last_covered.take_if(|last| *last == at).is_some() {
            self.set_preemptible(true);
        }
    }

    /// Hands the collector the pointers that a run of stores removes and adds.
    fn record_pointers(&mut self, first: u32) {
        let insts = &self.decisions.code.insts;
        let mut pointers = SmallVec::<[Rm; 2 * LONGEST_RUN]>::new();
        for inst in self.barrier_run(first).into_iter().map(|at| &insts[at as usize]) {
            let fields = self.fields(inst);
            let new = fields
                .reg
                .filter(|_| matches!(inst.op, MachineOp::BarrierStore { shades_new: true }));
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
        self.asm().call(BARRIER_HELPERS[pointers.len() - 1]);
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
