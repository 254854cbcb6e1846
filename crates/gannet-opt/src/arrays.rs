//! Puts in the frame the arrays that the runtime would make for `make` and `append`.

use gannet_base::name;
use gannet_ssa::{
    Access, Alloc, AllocKind, BinOp, Cond, Fate, Func, Layout, LayoutData, NewArray, Op,
    Terminator, Ty, Value,
};

use crate::unit::Unit;

/// The bytes of a first array.
const FIRST_SIZE: u32 = 32;
/// The most first arrays of one function.
const MOST_FIRST_ARRAYS: usize = 16;
/// How many phis are looked through for an earlier `append` to the same slice.
const MOST_PHIS: usize = 32;
/// A larger array could not be in the frame.
const MAX_SIZE: u64 = 64 << 10;

/// Makes an object of the array that `call` makes, if inlining has made its size a constant.
pub fn fix_size(func: &mut Func, call: Value, fate: Fate) -> Option<()> {
    let Op::Call(signature, list) = func.ops[call] else { return None };
    let NewArray::Made(layout) = signature.array? else { return None };
    let [len, cap] = [2, 3].map(|index| func.as_constant(func.resolve(func.list(list)[index])));
    let count =
        u32::try_from(cap?).ok().filter(|&cap| (0..=cap.into()).contains(&len.unwrap_or(-1)))?;
    let alloc = Alloc { fate, ..Alloc::new(layout, count, AllocKind::Object, name!("make")) };
    (alloc.size() <= MAX_SIZE).then_some(())?;
    let id = func.allocs.push(alloc);
    let array = func.insert(func.before(call), Op::Alloc(id), Ty::Ptr);
    let result = func.results(call).next();
    result.into_iter().for_each(|result| func.replace(result.0, array));
    func.remove(call);
    Some(())
}

/// Lets each slice that does not escape take its first elements in the frame. Each array serves once
/// for each call of the function, so nothing can still be using it. Gives whether there is any.
pub fn start_in_frame(unit: &mut Unit) -> bool {
    let Unit { func, escapes, .. } = unit;
    let mut served = Vec::new();
    for &call in escapes.local_growths.iter().filter(|_| !func.attrs.in_runtime) {
        if served.len() < MOST_FIRST_ARRAYS
            && !follows(func, func.operands(call)[1], &served)
            && let Some(layout) = first_element(func, call)
        {
            served.push((call, layout));
        }
    }
    served.retain(|_| !func.attrs.no_split);
    served.iter().for_each(|&(call, layout)| offer_array(func, call, layout));
    escapes.objects.as_mut_vec().resize(func.allocs.len(), false);
    !served.is_empty()
}

/// The shape of an element, if the slice that `call` grows may be empty, and the new ones would fit.
fn first_element(func: &Func, call: Value) -> Option<Layout> {
    let (Op::Call(signature, _), operands) = (func.ops[call], func.operands(call)) else {
        return None;
    };
    let NewArray::Grown(layout) = signature.array? else { return None };
    let added = func.as_constant(operands[4])?;
    let may_be_empty = func.as_constant(operands[2]).is_none_or(|len| len == added);
    (may_be_empty && added <= (FIRST_SIZE / layout.size).into()).then_some(layout)
}

/// Whether `array` may come from one of the calls that are `served`.
fn follows(func: &Func, array: Value, served: &[(Value, Layout)]) -> bool {
    let (mut seen, mut done) = (vec![array], 0);
    while let Some(&value) = seen.get(done).filter(|_| done < MOST_PHIS) {
        match func.ops[value] {
            Op::Result(call, _) if served.iter().any(|it| it.0 == call) => return true,
            Op::Phi(list) => {
                for &operand in func.list(list).iter().take(MOST_PHIS) {
                    seen.extend((!seen.contains(&operand)).then_some(operand));
                }
            }
            _ => {}
        }
        done += 1;
    }
    false
}

fn offer_array(func: &mut Func, call: Value, element: Layout) {
    let (at, operands) = (func.before(call), func.operands(call));
    let byte =
        LayoutData { size: 1, align: 1, pointers: vec![], descriptor: None, may_overlap: false };
    let flag = Alloc::new(Layout::new(&byte), 1, AllocKind::Variable, name!("temporary"));
    let flag = Op::Alloc(func.allocs.push(flag));
    let entry = if at.block == Func::ENTRY { at } else { func.end_of(Func::ENTRY) };
    let addr = func.insert(entry, flag, Ty::Ptr);

    let results: Vec<_> = func.results(call).collect();
    let grows = func.split_block(at.block, Some(call));
    let rest = func.split_block(grows, func.next(results.last().map_or(call, |it| it.0)));
    let takes = func.new_block(at.pos);
    for block in [grows, takes] {
        (func.blocks[block].cold, func.blocks[block].pos) = (func.blocks[at.block].cold, at.pos);
        func.terminate(block, Terminator::Jump, &[rest]);
    }
    let end = gannet_ssa::Cursor { before: None, ..at };
    let is_used = func.insert(end, Op::Load { addr, offset: 0, access: Access::Plain }, Ty::I8);
    let has_elements = func.emit(end, Op::Compare(Cond::Ne, operands[2], operands[4]), Ty::I8);
    let cannot = func.emit_binary(end, BinOp::Or, is_used, has_elements);
    func.terminate(at.block, Terminator::Branch(cannot), &[grows, takes]);

    let count = FIRST_SIZE / element.size;
    let id = func.allocs.push(Alloc::new(element, count, AllocKind::Object, name!("short slice")));
    let value = func.constant(Ty::I8, 1);
    func.append(takes, Op::Store { addr, offset: 0, value, barrier: false }, Ty::Void, at.pos);
    let array = func.append(takes, Op::Alloc(id), Ty::Ptr, at.pos);
    for (result, part) in results {
        let ty = func.types[result];
        let taken = [array, operands[2], func.constant(Ty::I64, count.into())][part as usize];
        let grown = func.insert(func.before(result), Op::Result(call, part), ty);
        func.ops[result] = Op::Phi(func.new_list(&[grown, taken]));
        func.move_to(result, rest, func.first(rest));
    }
}
