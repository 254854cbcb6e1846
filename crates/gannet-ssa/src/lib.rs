//! The SSA intermediate representation, from lowering to code generation.
//!
//! A value is the instruction that computes it. Every value is one machine scalar: lowering has
//! already split strings, slices, interfaces and small structs, and keeps larger values in memory.
//! Effects happen in the order of the instructions in a block; there are no memory tokens.

mod builder;
mod compact;
mod description;
mod dominators;
mod edges;
mod edit;
mod fold;
mod func;
mod inquiry;
mod lanes;
mod loops;
mod op;
mod operands;
mod samples;
mod signature;
mod text;
mod variables;
mod verify;

pub use builder::Builder;
pub use description::{Binding, Contents, Description, Home, Piece, Transfer};
pub use dominators::Dominators;
pub use edit::Cursor;
pub use fold::{Folded, evaluate_binary, evaluate_compare, evaluate_unary};
pub use func::{
    Alloc, AllocId, AllocKind, Attrs, Barriers, Block, BlockData, Edge, Fate, Frame, FrameId, Func,
    Inlining, Mark, Pos, Slot, SlotId, Source, TableId, Terminator,
};
pub use inquiry::{Inquiry, Row, Stage, StageBlock};
pub use lanes::LaneOp;
pub use loops::{Loop, LoopId, Loops};
pub use op::{Access, AtomicOp, BinOp, Bounds, Cond, Intrinsic, List, Op, Ty, UnOp, Value};
pub use samples::{SampleData, SampledCall, SampledLine, Samples};
pub use signature::{Layout, LayoutData, Leak, NewArray, Part, Signature, SignatureData};
pub use text::parse;
pub use variables::{Var, Variables};
