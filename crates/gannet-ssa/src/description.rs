//! What a function's source says that only debuggers and tracebacks need.
//!
//! No pass maintains it, so it costs the optimizer nothing and cannot change the code. That works
//! because a variable is tied to values only if it is never assigned again: wherever such a value is
//! still live, it is the variable's. Two things could break the tie, and each cuts it instead:
//!
//! - Once code has been duplicated, what replaces a value may be right for only one of the copies.
//!   So replacements are followed once, by [`Func::settle_variables`], before any such pass.
//! - A value that is moved out of a loop may come to be live in a copy of that loop. A pass that
//!   does that adds the value to [`Description::hoisted`].

use std::ops::Range;
use std::sync::Arc;

use gannet_base::{Variable, VariableRole};
use serde::{Deserialize, Serialize};

use crate::{Func, Op, Pos, Value};

/// The variables and blocks of one function. Those of inlined callees are not here.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Description {
    /// The variables, with the parameters and the results each in order.
    pub bindings: Vec<Binding>,
    /// The scalars of the variables.
    pub pieces: Vec<Piece>,
    /// For each block from 1 on, the earlier one that it is inside.
    pub scopes: Vec<u32>,
    /// Lines as lowering came to them, each with the block that it was in. The first visit counts.
    pub lines: Vec<(Pos, u32)>,
    /// How a traceback prints the arguments, in the runtime's encoding.
    pub arguments: Option<Arc<[u8]>>,
    /// The function keeps every variable in its frame, and marks every statement.
    pub keeps_variables: bool,
    /// The values that no longer stand for any variable.
    pub hoisted: Vec<Value>,
}

/// A variable, and where to find it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Binding {
    /// What the source says.
    pub variable: Variable,
    /// Its size in bytes.
    pub size: u32,
    /// Its scalars in [`Description::pieces`], if it is passed in registers or has them as its home.
    pub pieces: Range<u32>,
    /// How it is passed, if it is a parameter or a result.
    pub transfer: Option<Transfer>,
    /// Where it is while the function runs.
    pub home: Home,
}

/// How a parameter or a result is passed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Transfer {
    /// In the registers of the signature's parts from this index on.
    Registers(u32),
    /// At this offset in the bytes that the caller reserved.
    Stack(u32),
}

/// Where a variable is while its function runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Home {
    /// Nowhere that can be relied on.
    Unknown,
    /// Wherever the values of its pieces are.
    Pieces,
    /// In the pinned object at this address.
    Object(Value),
    /// Where the pointer in the pinned object at this address leads.
    Cell(Value),
}

/// One scalar of a variable.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Piece {
    /// Where it is in the variable.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u8,
    /// What it holds.
    pub contents: Contents,
}

/// What a [`Piece`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Contents {
    /// Different things at different times.
    Varying,
    /// This value.
    Value(Value),
    /// The part of the parameters with this index.
    Parameter(u32),
    /// These bits.
    Constant(i64),
}

impl Description {
    /// The scalars of `binding`.
    pub fn pieces_of(&self, binding: &Binding) -> &[Piece] {
        &self.pieces[binding.pieces.start as usize..binding.pieces.end as usize]
    }

    /// The part that also holds for a copy of the function whose values are numbered anew.
    pub fn of_signature(&self) -> Self {
        let is_passed = |binding: &&Binding| {
            matches!(binding.variable.role, VariableRole::Parameter | VariableRole::Result)
        };
        let forget = |&piece: &Piece| match piece.contents {
            Contents::Value(_) => Piece { contents: Contents::Varying, ..piece },
            _ => piece,
        };
        Self {
            bindings: self.bindings.iter().filter(is_passed).cloned().collect(),
            pieces: self.pieces.iter().map(forget).collect(),
            arguments: self.arguments.clone(),
            ..Self::default()
        }
    }
}

impl Func {
    /// Ties the variables to what has replaced their values. No code has been duplicated yet.
    pub fn settle_variables(&mut self) {
        for index in 0..self.description.pieces.len() {
            if let Contents::Value(value) = self.description.pieces[index].contents {
                let value = self.resolve(value);
                self.description.pieces[index].contents = match self.ops[value] {
                    Op::Const(bits) => Contents::Constant(bits),
                    Op::Param(index) => Contents::Parameter(index),
                    _ => Contents::Value(value),
                };
            }
        }
    }
}
