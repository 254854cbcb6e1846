//! The last pass: gives each object a slot or a heap allocation, and marks the write barriers.

mod barriers;
mod directives;
mod objects;
mod races;

use gannet_base::{Abi, Sym};
use gannet_ssa::{
    Cursor, Folded, Func, Intrinsic, Leak, Op, Part, Signature, SignatureData, Ty, Value,
};
use gannet_target::{Target, is_allocator};

pub use directives::check_barrier_directives;
pub use objects::settle_buffers;
pub use races::call_detector;

use crate::graph::Graph;
use crate::unit::Unit;

/// Leaves no `Alloc`, `Box`, `Closure`, `Copy` or `Escape`.
pub fn run(unit: &mut Unit, graph: &mut Graph, target: Target) {
    let order = graph.order(&unit.func).order();
    if unit.func.attrs.in_runtime {
        directives::note_system_stack_calls(unit, order);
    }
    if unit.func.attrs.in_runtime && is_allocator(unit.func.sym) {
        objects::prefetch_ahead(&mut unit.func, order);
    }
    if !unit.func.allocs.is_empty() {
        for &block in order {
            let mut next = unit.func.first(block);
            while let Some(value) = next {
                next = unit.func.next(value);
                objects::place(unit, value, target);
            }
        }
    }
    let has_objects = !std::mem::take(&mut unit.func.allocs).is_empty();
    for &block in order {
        let mut marker = barriers::Marker::default();
        let mut next = unit.func.first(block);
        while let Some(value) = next {
            next = unit.func.next(value);
            if !has_objects || refold(&mut unit.func, value) {
                marker.visit(unit, value);
            }
        }
    }
    if has_objects {
        unit.func.remove_copies();
    }
}

/// Leaves to the runtime each conversion between interfaces whose itab has not been found. Gives
/// whether there was one.
pub fn give_up_itabs(func: &mut Func) -> bool {
    let mut changed = false;
    for value in func.ops.ids() {
        if matches!(func.ops[value], Op::Intrinsic(Intrinsic::KnownItab, _)) {
            let none = func.constant(Ty::I64, 0);
            func.replace(value, none);
            changed = true;
        }
    }
    changed
}

/// Folds offsets into the addresses of slots. Gives whether the instruction is still there.
fn refold(func: &mut Func, value: Value) -> bool {
    func.resolve_operands(value);
    if let op @ (Op::PtrAdd(..) | Op::Load { .. } | Op::Store { .. }) = func.ops[value] {
        match func.fold(func.before(value), op, func.types[value]) {
            Folded::Op(op) => func.ops[value] = op,
            Folded::Value(same) => func.replace(value, same),
            Folded::Nothing => func.remove(value),
        }
    }
    func.block_of(value).is_some()
}

/// The signature of a runtime function that takes and gives words, and keeps no pointer.
fn helper_signature(params: &[Ty], results: &[Ty]) -> Signature {
    Signature::new(&SignatureData {
        abi: Abi::Internal,
        params: (0..).zip(params).map(|(index, &ty)| Part::Register(ty, 8 * index)).collect(),
        results: results.iter().map(|&ty| Part::Register(ty, 0)).collect(),
        frame_size: 8 * params.len() as u32,
        leaks: Some(vec![Leak::None; params.len()]),
        array: None,
        usual_itabs: None,
    })
}

/// Adds a call, and gives its first result if it has one.
fn call(
    func: &mut Func,
    at: Cursor,
    callee: Sym,
    signature: Signature,
    arguments: &[Value],
) -> Value {
    let mut operands = smallvec::SmallVec::<[Value; 4]>::from_slice(arguments);
    operands.insert(0, func.intern(Op::SymAddr(callee, 0), Ty::I64));
    let list = func.new_list(&operands);
    let call = func.insert(at, Op::Call(signature, list), Ty::Void);
    signature.results.first().map_or(call, |part| func.insert(at, Op::Result(call, 0), part.ty()))
}
