//! The registers: 16 for integers, then 16 for floats and vectors.

use gannet_codegen::{Class, Reg, RegSet};

pub const COUNT: usize = 32;
const FIRST_FLOAT: u8 = 16;

pub const RAX: Reg = Reg::new(0);
pub const RCX: Reg = Reg::new(1);
/// Also carries the closure into a call.
pub const RDX: Reg = Reg::new(2);
pub const RBX: Reg = Reg::new(3);
pub const RSP: Reg = Reg::new(4);
pub const RBP: Reg = Reg::new(5);
pub const RSI: Reg = Reg::new(6);
pub const RDI: Reg = Reg::new(7);
pub const R11: Reg = Reg::new(11);
/// Free on entry and at calls.
pub const R12: Reg = Reg::new(12);
/// A move of an address to the stack uses it for a moment.
pub const BORROWED: Reg = R12;
/// Holds the current goroutine.
pub const GOROUTINE: Reg = Reg::new(14);
/// Holds nothing from one instruction to the next, unless it carries an argument or a result.
pub const SCRATCH: Reg = Reg::new(30);
/// Holds zero.
pub const ZERO: Reg = Reg::new(31);

pub const INTEGER_ARGUMENTS: [Reg; 9] =
    [RAX, RBX, RCX, RDI, RSI, Reg::new(8), Reg::new(9), Reg::new(10), R11];
pub const FLOAT_ARGUMENTS: [Reg; 15] = {
    let (mut regs, mut index) = ([SCRATCH; 15], 0);
    while index < regs.len() {
        regs[index] = Reg::new(FIRST_FLOAT + index as u8);
        index += 1;
    }
    regs
};

/// What the index of a register means on this machine.
pub trait Register {
    /// Its number within its class.
    fn number(self) -> u8;
    fn class(self) -> Class;
}

impl Register for Reg {
    #[inline]
    fn number(self) -> u8 {
        self.index() as u8 % FIRST_FLOAT
    }

    #[inline]
    fn class(self) -> Class {
        if self.index() < FIRST_FLOAT.into() { Class::Integer } else { Class::Float }
    }
}

/// The registers of `class` that values may be given.
#[inline]
pub fn allocatable(class: Class) -> RegSet {
    const INTEGERS: RegSet = RegSet::span(RAX, Reg::new(15)).except([RSP, RBP, GOROUTINE]);
    const FLOATS: RegSet = RegSet::span(Reg::new(FIRST_FLOAT), ZERO).except([SCRATCH, ZERO]);
    match class {
        Class::Integer => INTEGERS,
        Class::Float => FLOATS,
    }
}

/// The number by which debuggers know `reg`.
pub fn dwarf_number(reg: Reg) -> u8 {
    const FIRST_VECTOR: u8 = 17;
    match (reg.class(), reg.number()) {
        (Class::Integer, number @ 0..8) => [0, 2, 1, 3, 7, 6, 4, 5][usize::from(number)],
        (Class::Integer, number) => number,
        (Class::Float, number) => FIRST_VECTOR + number,
    }
}
