//! Emits the allocator's moves. None changes the flags.

use gannet_codegen::{Class, Kind, Location, Move, Reg, Virtual};

use crate::assembler::Memory;
use crate::emit::Emitter;
use crate::encoding::Transfer;
use crate::registers::{Register, SCRATCH, SP, SPARE, ZERO};

impl Emitter<'_> {
    pub fn make_move(&mut self, step: &Move) {
        let transfer =
            |reg: Reg, loads| Transfer::new(step.size.into(), reg.class() == Class::Float, loads);
        // Preemption would miss a pointer whose only copy is in the scratch register.
        if step.to == Location::Register(SCRATCH) {
            self.set_preemptible(false);
        }
        match (step.to, step.from) {
            (Location::Register(to), Location::Register(from)) if step.is_swap => {
                let aside = if to.class() == Class::Float { SCRATCH } else { SPARE };
                for (to, from) in [(aside, to), (to, from), (from, aside)] {
                    self.asm().copy(to, from);
                }
                self.note_change(from);
            }
            (Location::Register(to), Location::Register(from)) => self.asm().copy(to, from),
            (Location::Register(to), Location::Stack(from)) => {
                self.access_slot(transfer(to, true), to, from)
            }
            (Location::Register(to), Location::Recomputed(value)) => self.recompute(to, value),
            (Location::Stack(to), from) => {
                let from = match from {
                    Location::Register(from) => from,
                    Location::Stack(from) => {
                        let through = if step.size > 8 { SCRATCH } else { SPARE };
                        self.access_slot(transfer(through, true), through, from);
                        through
                    }
                    Location::Recomputed(value)
                        if self.decisions.code.virtuals[value].kind == Kind::Constant(0) =>
                    {
                        ZERO
                    }
                    Location::Recomputed(value) => {
                        self.recompute(SPARE, value);
                        SPARE
                    }
                };
                self.access_slot(transfer(from, false), from, to);
            }
            (Location::Recomputed(_), _) => unreachable!("nothing is moved to a constant"),
        }
        if let Location::Register(to) = step.to {
            self.note_change(to);
        }
        if step.from == Location::Register(SCRATCH) {
            self.set_preemptible(true);
        }
    }

    fn recompute(&mut self, to: Reg, value: Virtual) {
        let memory = match self.decisions.code.virtuals[value].kind {
            Kind::Constant(bits) if to.class() == Class::Float => {
                return self.asm().load_float(to, bits as u64);
            }
            Kind::Constant(bits) => return self.asm().load_integer(to, bits),
            Kind::SymbolAddress(sym, offset) => Memory::Variable(sym, offset),
            Kind::ObjectAddress(object, offset) => Memory::at(
                SP,
                self.stack_offset(self.decisions.frame.place(object)).wrapping_add(offset),
            ),
            Kind::Value | Kind::Object(_) => unreachable!("{value} cannot be recomputed"),
        };
        self.asm().load_address(to, memory);
    }
}
