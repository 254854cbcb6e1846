//! The registers: 32 for integers, then 32 for floats and vectors.
//!
//! `X18` is the platform's, and a signal that preempts a goroutine overwrites `X27`. Neither is used.

use gannet_codegen::{Class, Reg, RegSet};

pub const COUNT: usize = 64;
const FIRST_FLOAT: u8 = 32;

pub const X0: Reg = Reg::new(0);
pub const X1: Reg = Reg::new(1);
/// Tells the function that grows the stack where its caller returns to.
pub const X3: Reg = Reg::new(3);
/// Holds an address within one instruction or move. Preemption keeps it, but no call does.
pub const ADDRESS: Reg = Reg::new(16);
/// Likewise holds a value.
pub const SPARE: Reg = Reg::new(17);
pub const CALLEE: Reg = Reg::new(19);
pub const BARRIER_BUFFER: Reg = Reg::new(25);
pub const CLOSURE: Reg = Reg::new(26);
pub const GOROUTINE: Reg = Reg::new(28);
pub const FRAME_POINTER: Reg = Reg::new(29);
pub const LINK: Reg = Reg::new(30);
/// What the last number means as a base, or in a sum with an immediate or an extended register.
pub const SP: Reg = Reg::new(31);
/// What it means elsewhere.
pub const ZERO: Reg = SP;
/// Holds nothing from one instruction to the next.
pub const SCRATCH: Reg = Reg::new(63);

pub const INTEGER_ARGUMENTS: [Reg; 16] = arguments(0);
pub const FLOAT_ARGUMENTS: [Reg; 16] = arguments(FIRST_FLOAT);

const fn arguments(first: u8) -> [Reg; 16] {
    let (mut regs, mut index) = ([X0; 16], 0);
    while index < regs.len() {
        regs[index] = Reg::new(first + index as u8);
        index += 1;
    }
    regs
}

/// What the index of a register means on this machine.
pub trait Register {
    /// Its number within its class.
    fn number(self) -> u32;
    fn class(self) -> Class;
}

impl Register for Reg {
    #[inline]
    fn number(self) -> u32 {
        self.index() as u32 % u32::from(FIRST_FLOAT)
    }

    #[inline]
    fn class(self) -> Class {
        if self.index() < FIRST_FLOAT.into() { Class::Integer } else { Class::Float }
    }
}

/// The registers of `class` that values may be given.
#[inline]
pub fn allocatable(class: Class) -> RegSet {
    const INTEGERS: RegSet = RegSet::span(X0, CLOSURE).except([ADDRESS, SPARE, Reg::new(18)]);
    const FLOATS: RegSet = RegSet::span(Reg::new(FIRST_FLOAT), SCRATCH).except([SCRATCH]);
    match class {
        Class::Integer => INTEGERS,
        Class::Float => FLOATS,
    }
}

/// The number by which debuggers know `reg`.
pub fn dwarf_number(reg: Reg) -> u8 {
    const FIRST_VECTOR: u8 = 64;
    reg.number() as u8 + if reg.class() == Class::Float { FIRST_VECTOR } else { 0 }
}
