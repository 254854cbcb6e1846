//! What goes with a function that a user has asked to have explained.

use gannet_base::{Location, Name, Remark, Sym};
use serde::{Deserialize, Serialize};

use crate::{Block, Func, Pos};

/// The request to explain a function, with what only lowering knows about it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inquiry {
    /// The name of each parameter, and the number of parts that it is passed in.
    pub params: Vec<(Name, u32)>,
    /// What lowering has to say.
    pub remarks: Vec<Remark>,
    /// The function is wanted as it is after each pass.
    pub wants_stages: bool,
}

/// A function as text, after one pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stage {
    /// The pass.
    pub pass: String,
    /// The blocks that can be reached, in reverse postorder.
    pub blocks: Vec<StageBlock>,
}

/// One block of a [`Stage`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StageBlock {
    /// Its number.
    pub id: u32,
    /// It rarely runs.
    pub cold: bool,
    /// The numbers of its successors.
    pub successors: Vec<u32>,
    /// Its instructions, and then its end.
    pub rows: Vec<Row>,
}

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    /// The number of its value, which is the same after every pass.
    pub value: Option<u32>,
    /// The numbers of the values that it uses, constants aside.
    pub operands: Vec<u32>,
    /// The line of the function's own source that it comes from.
    pub line: u32,
    /// Its text form.
    pub text: String,
}

impl Func {
    /// Where `pos` is in this function's own source. If it is in inlined code, that is the call,
    /// whose callee is given too.
    pub fn own_location(&self, mut pos: Pos) -> (Location, Option<Sym>) {
        let mut callee = None;
        while let Some(frame) = self.sources[usize::from(pos.source)].frame {
            (pos, callee) = (self.frames[frame].call, Some(self.frames[frame].callee));
        }
        (self.location(pos), callee)
    }

    /// The text of these blocks.
    pub fn stage(&self, pass: &str, order: &[Block]) -> Stage {
        let row = |value: Option<crate::Value>, operands: &[crate::Value], pos, text| {
            let operands = operands.iter().map(|&operand| self.resolve(operand));
            let operands = operands.filter(|&operand| !self.ops[operand].is_constant());
            Row {
                value: value.map(|value| value.index() as u32),
                operands: operands.map(|operand| operand.index() as u32).collect(),
                line: self.own_location(pos).0.line,
                text,
            }
        };
        let blocks = order.iter().map(|&block| {
            let data = &self.blocks[block];
            let values = self.values(block).filter(|&value| !self.ops[value].is_constant());
            let rows = values.map(|it| {
                row(Some(it), &self.operands(it), self.positions[it], self.instruction_text(it))
            });
            let end =
                row(None, self.terminator_operands(block), data.pos, self.terminator_text(block));
            StageBlock {
                id: block.index() as u32,
                cold: data.cold,
                successors: data.succs.iter().map(|edge| edge.block.index() as u32).collect(),
                rows: rows.chain([end]).collect(),
            }
        });
        Stage { pass: pass.to_owned(), blocks: blocks.collect() }
    }
}
