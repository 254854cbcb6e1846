//! Machine instructions over virtual registers, still in SSA form.
//!
//! The passes between selection and encoding see an instruction only as its operands and traits.
//! Phis and stack objects are operands too, so that one liveness analysis serves them all: a join
//! starts with an instruction that defines its phis, and each jump to it uses their values.

use std::ops::Range;

use gannet_base::{Arena, Sym, define_id};
use gannet_ssa::{Block, Func, Layout, Pos};

use crate::liveness::NEVER;
use crate::machine::Machine;
use crate::registers::{Class, Reg, RegSet};

define_id! {
    /// A virtual register, or an object on the stack.
    pub struct Virtual = "x";
}

/// What a [`Virtual`] stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A value that is defined once.
    Value,
    /// An integer or the bits of a float. Like the next two, it is computed wherever it is needed.
    Constant(i64),
    /// The address of a symbol plus an offset.
    SymbolAddress(Sym, i32),
    /// The address of an object plus an offset.
    ObjectAddress(Virtual, i32),
    /// An object. Each definition ends the life of what it held.
    Object(Layout),
}

/// What is known about a [`Virtual`].
#[derive(Clone, Copy, Debug)]
pub struct VirtualData {
    /// What it stands for.
    pub kind: Kind,
    /// The registers that can hold it.
    pub class: Class,
    /// The collector must see it.
    pub is_pointer: bool,
    /// The bytes that it takes in memory, unless it is an object.
    pub size: u8,
    /// An object that pointers may reach.
    pub is_address_taken: bool,
    /// An object that is live throughout.
    pub is_pinned: bool,
    /// For a parameter, its offset in the bytes that the caller reserved.
    pub home: Option<u32>,
}

impl VirtualData {
    /// A word that is no pointer.
    #[inline]
    pub fn new(kind: Kind, class: Class) -> Self {
        let (is_pointer, is_address_taken, is_pinned) = (false, false, false);
        Self { kind, class, is_pointer, size: 8, is_address_taken, is_pinned, home: None }
    }

    /// The object that it is the address of.
    #[inline]
    pub fn addressed_object(&self) -> Option<Virtual> {
        if let Kind::ObjectAddress(object, _) = self.kind { Some(object) } else { None }
    }

    /// Whether it is computed again rather than kept.
    #[inline]
    pub fn is_recomputed(&self) -> bool {
        !matches!(self.kind, Kind::Value | Kind::Object(_))
    }
}

/// What an instruction needs of an operand. Uses come before definitions in this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Read from a register that the instruction does not clobber.
    Use,
    /// Like `Use`, or read from its stack slot.
    UseOrSlot,
    /// Read from the given register.
    UseFixed,
    /// Alive, wherever it is.
    Keep,
    /// Written to any register, after all operands have been read.
    Define,
    /// Written to the given register.
    DefineFixed,
    /// The first operand, written to the register of the second.
    DefineTied,
    /// Written to a register that no other operand is in.
    DefineEarly,
    /// Comes into being on the stack.
    DefineInMemory,
    /// A phi.
    Phi,
}

/// One operand of an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Operand<M: Machine> {
    /// What is read or written.
    pub value: Virtual,
    /// Where that has to be.
    pub need: Need,
    /// Where it goes in the encoding.
    pub role: M::Role,
    /// Before allocation, the fixed register or a hint. Afterwards its register, if it is in one.
    pub reg: Option<Reg>,
    /// It is dead after the instruction.
    pub dies: bool,
    /// The next instruction that uses it, in the order of the blocks.
    pub next_use: u32,
}

impl<M: Machine> Operand<M> {
    /// An operand about whose register and later uses nothing is known yet.
    #[inline]
    pub fn new(value: Virtual, need: Need, role: M::Role) -> Self {
        Self { value, need, role, reg: None, dies: false, next_use: NEVER }
    }

    /// Whether it is read, or at least alive.
    #[inline]
    pub fn is_use(&self) -> bool {
        self.need <= Need::Keep
    }
}

/// Bits that say how an instruction behaves.
pub mod traits {
    /// It takes fixed operands only, and leaves no register as it was: a call or a return.
    pub const LEAVES: u8 = 1;
    /// The collector may scan the frame while it runs.
    pub const SAFEPOINT: u8 = 2;
    /// Its second and third operands may change places.
    pub const COMMUTES: u8 = 4;
    /// It is shorter or free if its result goes to the register of its second operand.
    pub const REUSES: u8 = 8;
    /// It reads the condition flags, so moves before it must keep them.
    pub const READS_FLAGS: u8 = 16;
    /// It writes memory that a recovered panic could read, or may panic.
    pub const EFFECT: u8 = 32;
    /// It touches the memory at its address before it does anything else.
    pub const ACCESSES: u8 = 64;
    /// Its access stands in for a nil check.
    pub const CHECKS_NIL: u8 = 128;
}

/// One machine instruction, or a short fixed sequence of them.
#[derive(Clone, Debug)]
pub struct Inst<M: Machine> {
    /// What it does.
    pub op: M::Op,
    /// Its [`traits`].
    pub traits: u8,
    /// Its part of [`Code::operands`].
    pub operands: Range<u32>,
    /// A constant that it takes.
    pub immediate: i32,
    /// Its memory operand.
    pub address: Option<M::Address>,
    /// The registers that it overwrites, fixed results included.
    pub clobbers: RegSet,
    /// The registers that the instructions after it will need.
    pub wanted: RegSet,
    /// After allocation, the registers whose values outlive it.
    pub survivors: RegSet,
    /// Where it is in the source.
    pub pos: Pos,
}

impl<M: Machine> Inst<M> {
    /// Whether it has any of `traits`.
    #[inline]
    pub fn is(&self, traits: u8) -> bool {
        self.traits & traits != 0
    }

    /// Where its operands are in [`Code::operands`].
    #[inline]
    pub fn operand_indexes(&self) -> Range<usize> {
        self.operands.start as usize..self.operands.end as usize
    }
}

/// The instructions of a function.
#[derive(Default)]
pub struct Code<M: Machine> {
    /// The object of the function's table of deferred calls, if it has one.
    pub defer_table: Option<Virtual>,
    /// All instructions, block after block. The last of each block ends it.
    pub insts: Vec<Inst<M>>,
    /// The operands of all instructions.
    pub operands: Vec<Operand<M>>,
    /// What the operands name.
    pub virtuals: Arena<Virtual, VirtualData>,
    /// For each part of the parameters that is used, its value or its object.
    pub parameters: Vec<Option<Virtual>>,
    /// The index of each block's first instruction, and then their number.
    pub starts: Vec<u32>,
    /// The objects among the virtuals.
    pub objects: Vec<Virtual>,
    /// The most bytes that a call needs at the bottom of the frame.
    pub outgoing_size: u32,
    /// It calls something, other than to report a failed check.
    pub has_calls: bool,
    /// It calls something other than a function that starts a panic.
    pub has_deep_calls: bool,
    /// It has a check that calls the runtime on failure.
    pub has_checks: bool,
    /// It may go into a shared library.
    pub is_movable: bool,
    /// It has values of type `Vector`.
    pub has_vectors: bool,
    /// It was given a closure.
    pub uses_context: bool,
}

impl<M: Machine> Code<M> {
    /// Empties it for `func`, keeping its memory.
    pub(crate) fn reset(&mut self, func: &Func) {
        self.parameters.clear();
        self.parameters.resize(func.signature.params.len(), None);
        self.insts.clear();
        self.operands.clear();
        self.virtuals.as_mut_vec().clear();
        self.starts.clear();
        self.objects.clear();
        (self.has_vectors, self.has_deep_calls) = (false, false);
        (self.outgoing_size, self.defer_table) = (0, None);
        (self.has_calls, self.has_checks, self.uses_context) = (false, false, false);
    }

    /// Makes each instruction that takes the address of an object a use of that object.
    pub(crate) fn keep_addressed_objects(&mut self) {
        if !self.objects.iter().any(|&object| self.virtuals[object].is_address_taken) {
            return;
        }
        let Self { insts, operands, virtuals, .. } = self;
        let addressed = |operand: &Operand<M>| virtuals[operand.value].addressed_object();
        for inst in insts {
            let indexes = inst.operand_indexes();
            if operands[indexes.clone()].iter().all(|it| addressed(it).is_none()) {
                continue;
            }
            let start = operands.len() as u32;
            operands.extend_from_within(indexes.clone());
            for index in indexes {
                if let Some(object) = addressed(&operands[index]) {
                    operands.push(Operand::new(object, Need::Keep, M::IMPLIED));
                }
            }
            inst.operands = start..operands.len() as u32;
        }
    }

    /// The indexes of the instructions of `block`.
    #[inline]
    pub fn range(&self, block: Block) -> Range<u32> {
        self.starts[block.index()]..self.starts[block.index() + 1]
    }

    /// The operands of the instruction with this index.
    #[inline]
    pub fn operands_of(&self, index: u32) -> &[Operand<M>] {
        &self.operands[self.insts[index as usize].operand_indexes()]
    }

    /// The phis of `block`.
    pub fn phis(&self, block: Block) -> &[Operand<M>] {
        let operands = self.operands_of(self.starts[block.index()]);
        if operands.first().is_some_and(|first| first.need == Need::Phi) { operands } else { &[] }
    }

    /// What the jump that ends `block` passes to the phis of its successor.
    pub fn phi_values(&self, block: Block) -> &[Operand<M>] {
        self.operands_of(self.range(block).end - 1)
    }
}
