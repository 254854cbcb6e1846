//! Guesses which way a branch goes, where neither way is cold.

use gannet_ssa::{Block, Cond, Func, Op, Terminator, Ty, UnOp, Value};

/// The chance of an unlikely way, beside that of the other.
pub const ODDS: f32 = 1.0 / 3.0;

/// What `test` usually is. A number seldom equals any one constant or is negative, and a pointer is seldom
/// nil. Zero says nothing, as it also stands for the lack of an error.
fn usual_truth(func: &Func, test: Value) -> Option<bool> {
    let (cond, left, right) = match func.ops[test] {
        Op::Unary(UnOp::Not, opposite) => return usual_truth(func, opposite).map(|it| !it),
        Op::Compare(cond, left, right) => (cond, left, right),
        _ => return None,
    };
    match (cond, func.as_constant(left), func.as_constant(right)) {
        (Cond::Eq | Cond::Ne, _, Some(0)) if func.types[left] != Ty::Ptr => None,
        (Cond::Eq | Cond::Ne, _, Some(_)) => Some(cond == Cond::Ne),
        (Cond::Lt, _, Some(0)) => Some(false),
        (Cond::Le, Some(0), _) => Some(true),
        _ => None,
    }
}

/// The index of the successor that `block` seldom goes to, if there is one.
pub fn unlikely_way(func: &Func, block: Block) -> Option<usize> {
    let Terminator::Branch(test) = func.blocks[block].terminator else { return None };
    usual_truth(func, test).map(usize::from)
}

/// Makes the likely way of each branch its first, which then follows it in reverse postorder.
pub fn put_likely_ways_first(func: &mut Func) {
    for block in func.blocks.ids() {
        if let (Terminator::Branch(test), Some(0)) =
            (func.blocks[block].terminator, unlikely_way(func, block))
        {
            let opposite = func.insert(func.end_of(block), Op::Unary(UnOp::Not, test), Ty::I8);
            func.blocks[block].terminator = Terminator::Branch(opposite);
            func.swap_successors(block);
        }
    }
}
