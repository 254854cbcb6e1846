//! Emits the allocator's moves. None changes the flags while an instruction waits for them.

use gannet_codegen::{Class, Kind, Location, Move, Reg, Virtual};
use gannet_ssa::Ty;

use crate::assembler::Rm;
use crate::emit::Emitter;
use crate::encoding::{Alu, Encoding};
use crate::registers::{BORROWED, RSP, Register, SCRATCH, ZERO};

impl Emitter<'_> {
    pub fn make_move(&mut self, step: &Move, keeps_flags: bool) {
        match (step.to, step.from) {
            (Location::Register(to), Location::Register(_)) if !step.is_swap => {
                self.note_change(to)
            }
            _ => self.compared = None,
        }
        let transfer = |reg: Reg, scalar: fn(Ty) -> Encoding, vector| match (reg.class(), step.size)
        {
            (Class::Integer, size) => scalar(Ty::integer(size.into()).unwrap_or(Ty::I64)),
            (Class::Float, 4) => scalar(Ty::F32),
            (Class::Float, 16) => vector,
            (Class::Float, _) => scalar(Ty::F64),
        };
        match (step.to, step.from) {
            _ if u32::from(step.size) == Ty::LongVector.size() => self.vector_step(step),
            (Location::Register(to), Location::Register(from)) if step.is_swap => {
                self.swap(to, from)
            }
            (Location::Register(to), Location::Register(from)) => {
                self.around_scratch(to, Some(from), |emitter| emitter.copy(to, from.into()));
            }
            (Location::Register(to), Location::Stack(from)) => {
                let (from, load) =
                    (self.stack(from, 0), transfer(to, Encoding::load, Encoding::LOAD_VECTOR));
                self.around_scratch(to, None, |it| it.asm().with_register(load, to, from));
            }
            (Location::Register(to), Location::Recomputed(value)) => {
                self.recompute(to, value, keeps_flags)
            }
            (Location::Stack(to), from) => {
                let to = self.stack(to, 0);
                match from {
                    Location::Register(from) => {
                        let store = transfer(from, Encoding::store, Encoding::STORE_VECTOR);
                        self.around_scratch(RSP, Some(from), |it| {
                            it.asm().with_register(store, from, to)
                        });
                    }
                    Location::Stack(from) => {
                        let ty = if step.size == 16 { Ty::Vector } else { Ty::F64 };
                        let from = self.stack(from, 0);
                        self.asm().with_register(Encoding::load(ty), SCRATCH, from);
                        self.asm().with_register(Encoding::store(ty), SCRATCH, to);
                    }
                    Location::Recomputed(value) => self.recompute_on_stack(to, value),
                }
            }
            (Location::Recomputed(_), _) => unreachable!("nothing is moved to a constant"),
        }
    }

    fn vector_step(&mut self, step: &Move) {
        let [to, from] = [step.to, step.from].map(|location| match location {
            Location::Register(reg) => Rm::Register(reg),
            Location::Stack(place) => self.stack(place, 0),
            Location::Recomputed(_) => unreachable!("no vector is a constant"),
        });
        match (to, from) {
            (Rm::Register(first), Rm::Register(second)) if step.is_swap => {
                for (to, from) in [(SCRATCH, first), (first, second), (second, SCRATCH)] {
                    self.asm().with_register(Encoding::LOAD_LONG, to, from);
                }
            }
            (Rm::Register(to), _) => self.asm().with_register(Encoding::LOAD_LONG, to, from),
            (_, Rm::Register(from)) => self.asm().with_register(Encoding::STORE_LONG, from, to),
            _ => {
                self.asm().with_register(Encoding::LOAD_LONG, SCRATCH, from);
                self.asm().with_register(Encoding::STORE_LONG, SCRATCH, to);
            }
        }
    }

    /// Makes a move. Preemption would miss a pointer whose only copy is in the scratch register,
    /// so it is off from a move into that register to the move out of it.
    fn around_scratch(&mut self, to: Reg, from: Option<Reg>, emit: impl FnOnce(&mut Self)) {
        if to == SCRATCH {
            self.set_preemptible(false);
        }
        emit(self);
        if from == Some(SCRATCH) {
            self.set_preemptible(true);
        }
    }

    fn swap(&mut self, first: Reg, second: Reg) {
        if first.class() == Class::Integer {
            return self.asm().with_register(Encoding::exchange(Ty::I64), first, second);
        }
        for (to, from) in [(first, second), (second, first), (first, second)] {
            self.asm().with_register(Encoding::XOR_VECTOR, to, from);
        }
    }

    fn recompute(&mut self, to: Reg, value: Virtual, keeps_flags: bool) {
        let address = match (self.decisions.code.virtuals[value].kind, to.class()) {
            (Kind::Constant(0), Class::Float) => {
                return self.asm().with_register(Encoding::XOR_VECTOR, to, to);
            }
            (Kind::Constant(_), Class::Float) => return self.copy(to, self.constant(value)),
            (Kind::Constant(0), _) if !keeps_flags => {
                return self.asm().with_register(Encoding::alu(Alu::Xor, Ty::I32), to, to);
            }
            (Kind::Constant(bits), _) => return self.asm().load_integer(to, bits),
            (Kind::SymbolAddress(sym, offset), _) => Rm::symbol(sym, offset),
            (Kind::ObjectAddress(object, offset), _) => {
                self.stack(self.decisions.frame.place(object), offset)
            }
            (Kind::Value | Kind::Object(_), _) => unreachable!("{value} cannot be recomputed"),
        };
        self.asm().with_register(Encoding::LOAD_ADDRESS, to, address);
    }

    fn recompute_on_stack(&mut self, to: Rm, value: Virtual) {
        match self.decisions.code.virtuals[value].kind {
            Kind::Constant(0) => self.asm().with_register(Encoding::store(Ty::F64), ZERO, to),
            Kind::Constant(bits) if i32::try_from(bits).is_ok() => {
                self.asm().with_immediate(Encoding::store_immediate(Ty::I64), to, bits as i32);
            }
            Kind::Constant(_) => {
                self.copy(SCRATCH, self.constant(value));
                self.asm().with_register(Encoding::store(Ty::F64), SCRATCH, to);
            }
            _ => {
                // No integer register is free, so one waits in the scratch register.
                let borrowed = BORROWED;
                self.around_scratch(SCRATCH, Some(SCRATCH), |emitter| {
                    emitter.copy(SCRATCH, borrowed.into());
                    emitter.recompute(borrowed, value, true);
                    emitter.asm().with_register(Encoding::store(Ty::I64), borrowed, to);
                    emitter.copy(borrowed, SCRATCH.into());
                });
            }
        }
    }
}
