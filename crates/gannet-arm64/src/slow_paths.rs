//! Checks and write barriers, and what they do on the paths that rarely run.

use gannet_base::Sym;
use gannet_codegen::{Class, Common, Reg, Reported, barrier_helper, barrier_run, traits};
use gannet_ssa::{Bounds, Ty};
use gannet_target::{Stub, Variable};
use smallvec::SmallVec;

use crate::Inst;
use crate::assembler::Memory;
use crate::emit::{Emitter, Fields};
use crate::encoding::{COMPARE, Condition, Jump, Transfer, wide};
use crate::registers::{
    ADDRESS, BARRIER_BUFFER, LINK, Register, SP, SPARE, X0, X1, ZERO, allocatable,
};

const LOAD: Transfer = Transfer::load(Ty::I64);
const STORE: Transfer = Transfer::store(Ty::I64);

/// A pointer that the collector is told of.
#[derive(Clone, Copy, PartialEq)]
enum Shaded {
    Old(Memory),
    New(Reg),
}

impl Emitter<'_> {
    pub fn bounds_check(&mut self, at: u32, fields: Fields, bounds: Bounds, immediate: i32) {
        let fails =
            if bounds == Bounds::Index { Condition::ABOVE_OR_EQUAL } else { Condition::ABOVE };
        let [_, index, limit, _] = fields.all();
        let jump = match (fields.n, fields.m) {
            (None, _) if immediate == 0 && bounds == Bounds::Index => {
                Jump::if_zero(Ty::I64).testing(limit)
            }
            (None, _) => {
                self.compare_with_number(limit, immediate);
                fails.swapped().into()
            }
            (_, None) => {
                self.compare_with_number(index, immediate);
                fails.into()
            }
            _ => {
                self.asm().op(COMPARE | wide(Ty::I64), [ZERO, index, limit]);
                fails.into()
            }
        };
        self.leave_if(jump, at, None);
    }

    /// Calls the runtime, which can read the operands from the first 16 registers.
    pub fn report_bounds(
        &mut self,
        fields: Fields,
        immediate: i32,
        bounds: Bounds,
        is_signed: bool,
    ) {
        let mut taken = [fields.n, fields.m];
        let operands = [0, 1].map(|index| {
            let reg = match (taken[index], Reported::constant(immediate)) {
                (None, Some(constant)) => return constant,
                (Some(reg), _) if reg.number() < 16 => reg,
                (held, _) => {
                    let free = if taken.contains(&Some(X0)) { X1 } else { X0 };
                    match held {
                        Some(reg) => self.asm().copy(free, reg),
                        None => self.asm().load_integer(free, immediate.into()),
                    }
                    *taken[index].insert(free)
                }
            };
            Reported::Register(reg.number() as u8)
        });
        self.describe_bounds(operands, bounds, is_signed);
        self.panic(Stub::PanicBounds.sym());
    }

    pub fn panic(&mut self, helper: Sym) {
        self.set_preemptible(true);
        if self.depth == 0 {
            self.push_frame(16);
        }
        self.describe_panic();
        self.asm().call(helper);
    }

    /// Goes to the slow path of `at` by a `jump` that tests the runtime's `flag`, and comes back to
    /// the label that this gives.
    pub fn leave_by_flag(
        &mut self,
        at: u32,
        (flag, ty): (Variable, Ty),
        jump: Jump,
    ) -> gannet_codegen::Label {
        self.asm().access(Transfer::load(ty), ADDRESS, Memory::Variable(flag.sym(), 0));
        let resume = self.asm().new_label();
        self.leave_if(jump.testing(ADDRESS), at, Some(resume));
        resume
    }

    pub fn barrier_store(&mut self, at: u32, inst: &Inst, value: Reg) {
        if self.begin_barrier_store(at) {
            let is_on = Jump::if_zero(Ty::I32).negated();
            let resume = self.leave_by_flag(at, (Variable::WriteBarrier, Ty::I32), is_on);
            self.asm().bind(resume);
        }
        self.access(STORE, value, inst);
        let offset = self.here() - 4;
        self.end_barrier_store(at, offset);
    }

    /// Hands the collector the pointers that a run of stores removes and adds.
    pub fn record_pointers(&mut self, first: u32) {
        let insts = &self.decisions.code.insts;
        let mut pointers = SmallVec::<[Shaded; 8]>::new();
        for inst in barrier_run(self, first).into_iter().map(|at| &insts[at as usize]) {
            let shades_new = inst.common() == Some(Common::BarrierStore { shades_new: true });
            let new = self.fields(inst).d.filter(|_| shades_new).map(Shaded::New);
            pointers.push(Shaded::Old(self.memory(inst)));
            pointers.extend(new.filter(|new| !pointers.contains(new)));
        }
        self.set_preemptible(false);
        let inst = &insts[first as usize];
        if inst.is(traits::CHECKS_NIL) {
            // A nil address must fault before entries are reserved.
            self.access(LOAD, SPARE, inst);
        }
        self.call_keeping_floats(barrier_helper(pointers.len()), inst);
        for (pointer, offset) in pointers.into_iter().zip((0..).step_by(8)) {
            let reg = match pointer {
                Shaded::New(reg) => reg,
                Shaded::Old(memory) => {
                    self.asm().access(LOAD, SPARE, memory);
                    SPARE
                }
            };
            self.asm().access(STORE, reg, Memory::at(BARRIER_BUFFER, offset));
        }
    }

    /// Calls `helper` in the middle of `inst`. The frame grows for the floats that outlive that.
    fn call_keeping_floats(&mut self, helper: Sym, inst: &Inst) {
        let floats = inst.survivors & allocatable(Class::Float);
        if floats.is_empty() {
            return self.asm().call(helper);
        }
        // They go between a copy of the return address and the saved frame pointer.
        let (depth, extra) = (self.depth, 16 + 8 * floats.len().next_multiple_of(2));
        let transfer_all = |emitter: &mut Self, transfer| {
            for (reg, offset) in floats.iter().zip((8..).step_by(8)) {
                emitter.asm().access(transfer, reg, Memory::at(SP, offset));
            }
        };
        self.asm().access(LOAD, LINK, Memory::at(SP, 0));
        self.lower_stack(extra, [ZERO, LINK]);
        self.set_depth(depth + extra);
        transfer_all(self, Transfer::store(Ty::F64));
        self.asm().call(helper);
        transfer_all(self, Transfer::load(Ty::F64));
        self.asm().add(SP, SP, extra as i32);
        self.set_depth(depth);
    }
}
