//! Joins a float's multiplication with the addition or subtraction that takes it, with one rounding.
//!
//! Go allows that unless a conversion stands between the two, which lowering has marked with
//! `Rounded`. The last digits depend on it, so the pairs are those that the stock compiler picks:
//! any product, however many uses it has, and of two the second. It runs before the vectorizer, so
//! that all the trips of a loop round alike.
//!
//! Visits each instruction twice.

use gannet_ssa::{BinOp, Func, Intrinsic, Op, UnOp, Value};

/// Fuses what it can and drops the marks. Gives whether it changed anything.
pub fn fuse_products(func: &mut Func) -> bool {
    let values = func.blocks.ids().flat_map(|block| func.values(block));
    let floats: Vec<_> = values.filter(|&value| func.types[value].is_float()).collect();
    let mut changed = false;
    for &value in &floats {
        changed |= fuse(func, value).is_some();
    }
    for value in floats {
        if let Op::Unary(UnOp::Rounded, operand) = func.ops[value] {
            func.replace(value, operand);
            changed = true;
        }
    }
    if changed {
        func.remove_copies();
    }
    changed
}

/// The factors of `value`, and whether it is the negation of their product.
fn product(func: &Func, value: Value) -> Option<([Value; 2], bool)> {
    let (value, is_negated) = match func.ops[func.resolve(value)] {
        Op::Unary(UnOp::Neg, inner) => (inner, true),
        _ => (value, false),
    };
    let Op::Binary(BinOp::Mul, left, right) = func.ops[func.resolve(value)] else { return None };
    Some(([left, right], is_negated))
}

fn fuse(func: &mut Func, sum: Value) -> Option<()> {
    let Op::Binary(op @ (BinOp::Add | BinOp::Sub), left, right) = func.ops[sum] else {
        return None;
    };
    let subtracts = op == BinOp::Sub;
    let (([first, second], is_negated), addend) = match product(func, right) {
        Some((factors, is_negated)) => ((factors, is_negated != subtracts), (left, false)),
        None => (product(func, left)?, (right, subtracts)),
    };
    let (at, ty) = (func.before(sum), func.types[sum]);
    let operands = [(first, is_negated), (second, false), addend].map(|(value, is_negated)| {
        let value = func.resolve(value);
        if is_negated { func.emit(at, Op::Unary(UnOp::Neg, value), ty) } else { value }
    });
    func.ops[sum] = Op::Intrinsic(Intrinsic::FusedMulAdd, func.new_list(&operands));
    Some(())
}
