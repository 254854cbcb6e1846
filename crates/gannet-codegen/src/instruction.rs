//! The instructions and the memory operands that every machine has.

use gannet_base::{Abi, Sym};
use gannet_ssa::{TableId, Value};

use crate::code::Virtual;

/// An instruction that the passes know by name. Each machine encodes it in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Common {
    /// Emits nothing, but has operands.
    Nothing,
    /// Copies its source, which may be in a slot, to its result, unless they are the same.
    Copy,
    /// Calls the symbol, or else the code that its source or its address holds.
    Call(Option<Sym>, Abi),
    /// Stores its [stored](crate::Roles::stored) operand, or nil, with a write barrier.
    BarrierStore {
        /// The collector is told the new value too.
        shades_new: bool,
    },
    /// Goes to the only successor.
    Jump,
    /// Jumps through a table, by its index.
    Switch(TableId),
    /// Leaves the function.
    Return,
    /// Is never reached.
    Trap,
    /// Does nothing, at the start of a statement.
    Statement,
}

/// What an address starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// The operand in the role of the base, or zero if there is none.
    Operand,
    /// What the linker places.
    Symbol(Sym),
    /// An object on the stack.
    Object(Virtual),
    /// The read-only word that holds a constant.
    Constant(Virtual),
    /// The bytes reserved for a callee.
    Outgoing,
    /// The bytes that the caller reserved.
    Incoming,
    /// The current goroutine.
    Goroutine,
}

/// A memory operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// What it starts from.
    pub base: Base,
    /// Added to that.
    pub offset: i32,
    /// How far the operand in the role of the index is shifted left.
    pub shift: u8,
    /// The pointer that it is just behind, so that the access faults if that is nil.
    pub pointer: Option<Value>,
}

/// An address with its registers.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    /// All but the registers.
    pub address: Address,
    /// The register that it starts from.
    pub base: Option<Virtual>,
    /// The register that is added.
    pub index: Option<Virtual>,
}

impl Mode {
    /// The memory at `offset` from a base that takes no register.
    #[inline]
    pub fn fixed(base: Base, offset: i32) -> Self {
        Self { address: Address { base, offset, shift: 0, pointer: None }, base: None, index: None }
    }

    /// The memory at `offset` from a register.
    #[inline]
    pub fn at(base: Virtual, offset: i32) -> Self {
        Self { base: Some(base), ..Self::fixed(Base::Operand, offset) }
    }

    /// The memory that is `offset` further on.
    #[inline]
    pub fn plus(mut self, offset: i32) -> Self {
        self.address.offset += offset;
        self
    }

    /// The memory that is further on by `index`, shifted left.
    #[inline]
    pub fn indexed(mut self, index: Virtual, shift: u8) -> Self {
        (self.index, self.address.shift) = (Some(index), shift);
        self
    }

    /// Notes that this is the memory at `offset` from `pointer`.
    #[inline]
    pub fn behind(mut self, pointer: Value, offset: i32) -> Self {
        // A copy goes on from here, and has to stay within the page at address zero.
        self.address.pointer = (0..2048).contains(&offset).then_some(pointer);
        self
    }

    /// The register that holds this very address, if one does.
    pub fn as_register(self) -> Option<Virtual> {
        self.base.filter(|_| self.index.is_none() && self.address.offset == 0)
    }
}
