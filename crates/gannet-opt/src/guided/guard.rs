//! Turns an indirect call into a test for one callee, with a direct call if it holds.
//!
//! The test compares the address of the code, so it needs no types, and where it holds the two calls
//! are the same. The indirect call stays for the other case. Escape analysis therefore still sees a
//! callee that it knows nothing of, and lets every argument escape as it did before.

use gannet_base::Sym;
use gannet_ssa::{Access, Block, Cond, Cursor, Func, List, Op, Terminator, Ty, Value};
use smallvec::SmallVec;

/// The two calls that take the place of one.
pub struct Guarded {
    /// It has to be inlined if anything is `captured`.
    pub direct: Value,
    /// The values in the closure.
    pub captured: List,
    pub indirect: Value,
}

/// Guards `call` with a test for `callee`, which has these `captures`.
pub fn guard(func: &mut Func, call: Value, callee: Sym, captures: &[(Ty, u32)]) -> Guarded {
    func.resolve_operands(call);
    let (at, mut code) = (func.before(call), func.operands(call)[0]);
    match func.ops[call] {
        // The profile knows better than a guess from the types.
        Op::Call(signature, list) => {
            func.ops[call] = Op::Call(signature.with_usual_itabs(None), list)
        }
        _ => {
            func.insert(at, Op::NilCheck(code), Ty::Void);
            code = func.insert(at, load(code, 0), Ty::I64);
        }
    }
    let expected = func.intern(Op::SymAddr(callee, 0), Ty::I64);
    let test = func.insert(at, Op::Compare(Cond::Eq, code, expected), Ty::I8);
    fork(func, call, test, callee, captures)
}

/// Has `callee` called directly where `test` holds, and leaves the other case to `call`.
pub fn fork(
    func: &mut Func,
    call: Value,
    test: Value,
    callee: Sym,
    captures: &[(Ty, u32)],
) -> Guarded {
    let (op, at, mut operands) = (func.ops[call], func.before(call), func.operands(call));
    let (Op::Call(signature, _) | Op::CallClosure(signature, _)) = op else {
        unreachable!("{call} is a call")
    };
    let join = func.split_block(at.block, Some(call));
    let arms @ [hit, miss] = [(); 2].map(|()| func.new_block(at.pos));
    func.blocks[at.block].pos = at.pos;
    func.terminate(at.block, Terminator::Branch(test), &arms);
    arms.into_iter().for_each(|arm| func.terminate(arm, Terminator::Jump, &[join]));

    let mut indirect = op;
    *indirect.list_mut().expect("a call has a list") = func.new_list(&operands);
    let indirect = func.append(miss, indirect, func.types[call], at.pos);
    let captured = read_captures(func, func.end_of(hit), operands[0], captures);
    operands[0] = func.intern(Op::SymAddr(callee, 0), Ty::I64);
    let direct = Op::Call(signature, func.new_list(&operands));
    let direct = func.append(hit, direct, func.types[call], at.pos);
    join_results(func, call, [(hit, direct), (miss, indirect)]);
    Guarded { direct, captured, indirect }
}

fn load(addr: Value, offset: u32) -> Op {
    Op::Load { addr, offset: offset as i32, access: Access::Plain }
}

/// Whoever makes a closure answers for all that its code does with the values in it. So they are read by
/// way of an integer, which escape analysis does not follow: what this one closure lets escape must not
/// be charged to every other that may be called here.
fn read_captures(func: &mut Func, at: Cursor, closure: Value, captures: &[(Ty, u32)]) -> List {
    if captures.is_empty() {
        return List::default();
    }
    let address = func.insert(at, Op::PtrToInt(closure), Ty::I64);
    let hidden = func.insert(at, Op::IntToPtr(address, None), Ty::Ptr);
    let values = captures.iter().map(|&(ty, offset)| func.insert(at, load(hidden, offset), ty));
    let values: SmallVec<[_; 8]> = values.collect();
    func.new_list(&values)
}

/// Replaces `call`, which starts the block that the arms lead to, by the results of their calls.
fn join_results(func: &mut Func, call: Value, arms: [(Block, Value); 2]) {
    let at = func.before(call);
    for (result, index) in func.results(call).collect::<SmallVec<[_; 4]>>() {
        let ty = func.types[result];
        let values = arms.map(|(arm, call)| func.append(arm, Op::Result(call, index), ty, at.pos));
        let phi = Op::Phi(func.new_list(&values));
        let phi = func.insert(at, phi, ty);
        func.replace(result, phi);
    }
    func.remove(call);
}
