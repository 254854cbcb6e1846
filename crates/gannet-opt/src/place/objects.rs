//! Replaces an allocation by a slot or a call.

use std::sync::LazyLock;

use gannet_base::{Data, Reloc, RelocKind, Section, Sym};
use gannet_ssa::{
    Alloc, AllocKind, BinOp, Block, Cursor, Func, Intrinsic, Layout, LayoutData, List, Op,
    Signature, Slot, Terminator, Ty, Value,
};
use gannet_target::{Helper, Target, Variable};
use smallvec::SmallVec;

use super::{call, helper_signature};
use crate::memory::{Place, root_of};
use crate::unit::Unit;

/// How many instructions are searched for the first use of an object, and then for its first writes.
const LOOKAHEAD: usize = 96;
/// How far past a new object an allocator prefetches.
const PREFETCH_DISTANCE: i64 = 512;

static NEW_OBJECT: LazyLock<Signature> = LazyLock::new(|| helper_signature(&[Ty::I64], &[Ty::Ptr]));
static MALLOC: LazyLock<Signature> =
    LazyLock::new(|| helper_signature(&[Ty::I64, Ty::I64, Ty::I8], &[Ty::Ptr]));

/// Makes each buffer nil or an ordinary object. Gives whether any is compared, which can then fold.
pub fn settle_buffers(unit: &mut Unit) -> bool {
    let Unit { func, escapes, .. } = unit;
    if !func.allocs.as_slice().iter().any(|alloc| alloc.kind == AllocKind::Buffer) {
        return false;
    }
    let is_buffer = |func: &Func, value| matches!(func.ops[value], Op::Alloc(id) if func.allocs[id].kind == AllocKind::Buffer);
    let is_compared = func
        .ops
        .as_slice()
        .iter()
        .any(|&op| matches!(op, Op::Compare(_, value, _) if is_buffer(func, value)));
    for value in func.ops.ids().filter(|_| is_compared) {
        if let Op::Alloc(id) = func.ops[value]
            && is_buffer(func, value)
            && func.block_of(value).is_some()
        {
            func.allocs[id].kind = AllocKind::Object;
            if escapes.objects[id] {
                let nil = func.constant(Ty::Ptr, 0);
                func.replace(value, nil);
            }
        }
    }
    is_compared
}

/// Does nothing unless `value` makes an object.
pub fn place(unit: &mut Unit, value: Value, target: Target) {
    let func = &mut unit.func;
    let Some(id) = func.ops[value].alloc() else { return };
    let (alloc, at) = (func.allocs[id], func.before(value));
    let held = func.ops[value].list().unwrap_or_default();
    if let Some(data) = constant_box(func, alloc, held) {
        let addr = func.intern(Op::SymAddr(data.sym, 0), Ty::Ptr);
        unit.data.push(data);
        return func.replace(value, addr);
    }
    let is_empty = alloc.layout.size == 0 || alloc.count == 0;
    let addr = match alloc.kind {
        _ if is_empty => func.intern(Op::SymAddr(Variable::ZeroBase.sym(), 0), Ty::Ptr),
        _ if alloc.kind.is_fixed() || !unit.escapes.objects[id] => in_frame(func, value, alloc),
        AllocKind::Buffer => func.constant(Ty::Ptr, 0),
        AllocKind::Boxed(helper, signature) => {
            let arguments = func.operands(value);
            let addr = call(func, at, helper, signature, &arguments);
            return func.replace(value, addr);
        }
        _ => {
            if func.attrs.no_hidden_allocation && is_hidden(alloc) {
                let message =
                    format!("{} escapes to the heap, which the runtime does not allow", alloc.name);
                unit.errors.push((func.location(at.pos), message));
            }
            on_heap(func, at, alloc, target)
        }
    };
    fill(func, at, addr, alloc, held);
    func.replace(value, addr);
}

/// Has one of the runtime's allocators fetch the memory that it is likely to give out soon.
pub fn prefetch_ahead(func: &mut Func, order: &[Block]) {
    for &block in order {
        if let (Terminator::Return(list), false) =
            (func.blocks[block].terminator, func.blocks[block].cold)
        {
            let at = func.end_of(block);
            let address = func.emit(at, Op::PtrToInt(func.list(list)[0]), Ty::I64);
            let ahead = func.emit_with_constant(at, BinOp::Add, address, PREFETCH_DISTANCE);
            let operands = func.new_list(&[ahead]);
            func.insert(at, Op::Intrinsic(Intrinsic::Prefetch, operands), Ty::Void);
        }
    }
}

/// Read-only data in place of a box whose values have turned out to be constants.
fn constant_box(func: &Func, alloc: Alloc, held: List) -> Option<Data> {
    let is_constant = |&value: &Value| func.ops[func.resolve(value)].is_constant();
    if !matches!(alloc.kind, AllocKind::Boxed(..)) || !func.list(held).iter().all(is_constant) {
        return None;
    }
    let (mut name, mut bytes, mut relocs) = (format!("go:box{}", alloc.size()), vec![], vec![]);
    for (offset, value) in func.side_by_side(held, 0) {
        let (op, size) = (func.ops[func.resolve(value)], func.types[value].size() as usize);
        let bits = match op {
            Op::Const(bits) => bits,
            Op::SymAddr(target, addend) => {
                let (offset, kind) = (offset as u32, RelocKind::Addr);
                relocs.push(Reloc { offset, kind, target, addend: addend.into() });
                name += &format!(".{target}+{addend}");
                0
            }
            _ => return None,
        };
        name += &format!(".{bits:x}");
        bytes.extend(&bits.to_le_bytes()[..size]);
    }
    let empty = Data::new(Sym::data(&name), Section::ReadOnly);
    Some(Data { size: alloc.size(), bytes, relocs, shared: true, ..empty })
}

/// Whether nothing in the source asks for the allocation. A `go` statement or a method value does.
fn is_hidden(alloc: Alloc) -> bool {
    match alloc.kind {
        AllocKind::Closure(_) => alloc.name.as_str() == "func literal",
        kind => kind == AllocKind::Variable,
    }
}

fn on_heap(func: &mut Func, at: Cursor, alloc: Alloc, target: Target) -> Value {
    let layout = alloc.layout;
    // The allocators for one size neither tell the race detector nor suit the runtime's own code.
    let allocator = target.release.allocator(alloc.size(), layout.has_pointers());
    let allocator = allocator.filter(|_| !target.race && !func.attrs.in_runtime);
    let descriptor = match layout.descriptor {
        Some(descriptor) if alloc.count == 1 && allocator.is_none() => {
            let descriptor = func.intern(Op::SymAddr(descriptor, 0), Ty::I64);
            return call(func, at, Helper::NewObject.sym(), *NEW_OBJECT, &[descriptor]);
        }
        _ if !layout.has_pointers() => func.constant(Ty::I64, 0),
        Some(descriptor) => func.intern(Op::SymAddr(descriptor, 0), Ty::I64),
        None => panic!("{} escapes, but has no descriptor", alloc.name),
    };
    let (size, zeroed) = (func.constant(Ty::I64, alloc.size() as i64), func.constant(Ty::I8, 1));
    let allocator = allocator.unwrap_or(Helper::Allocate.sym());
    call(func, at, allocator, *MALLOC, &[size, descriptor, zeroed])
}

/// Stores the values of a box or a closure.
fn fill(func: &mut Func, at: Cursor, addr: Value, alloc: Alloc, held: List) {
    let mut fields = SmallVec::<[(i32, Value); 8]>::new();
    if let AllocKind::Closure(code) = alloc.kind {
        fields.push((0, func.intern(Op::SymAddr(code, 0), Ty::I64)));
    }
    fields.extend(func.side_by_side(held, 8 * fields.len() as u32));
    // Pointers go last, next to each other, so that they can share the test for a barrier.
    fields.sort_by_key(|field| func.types[field.1] == Ty::Ptr);
    for (offset, value) in fields {
        func.insert(at, Op::Store { addr, offset, value, barrier: false }, Ty::Void);
    }
}

fn in_frame(func: &mut Func, object: Value, alloc: Alloc) -> Value {
    let (layout, pinned) = (array_of(alloc.layout, alloc.count), alloc.kind.is_pinned());
    let slot = func.slots.push(Slot { layout, pinned });
    let addr = func.intern(Op::SlotAddr(slot, 0), Ty::Ptr);
    let (at, is_written) = match alloc.kind {
        AllocKind::Boxed(..) | AllocKind::Closure(_) => (func.before(object), true),
        AllocKind::Pinned => (func.before(object), false),
        AllocKind::DeferTable => {
            func.defer_table = Some(slot);
            (func.before(object), false)
        }
        kind => {
            let at = first_use(func, object);
            (at, is_overwritten(func, object, at.before, layout, kind == AllocKind::Temporary))
        }
    };
    func.insert(at, Op::Declare(slot), Ty::Void);
    // The collector may look at such a slot at any time, so the function clears it on entry.
    let is_clear = pinned && layout.has_pointers();
    if !is_written && !is_clear && layout.size > 0 {
        func.insert(at, Op::Zero { dst: addr, layout }, Ty::Void);
    }
    addr
}

fn array_of(element: Layout, count: u32) -> Layout {
    if count == 1 {
        return element;
    }
    let (mut pointers, words) = (Vec::new(), element.size / 8);
    for word in
        (0..words * count).filter(|word| element.has_pointers() && element.is_pointer(word % words))
    {
        pointers.resize(word as usize / 8 + 1, 0);
        pointers[word as usize / 8] |= 1 << (word % 8);
    }
    let (size, align) = (element.size * count, element.align);
    Layout::new(&LayoutData { size, align, pointers, descriptor: None, may_overlap: false })
}

/// Whether `user` uses the object, other than to add a constant to its address.
fn uses(func: &Func, user: Value, object: Value) -> bool {
    if matches!(func.ops[user], Op::PtrAdd(_, offset) if func.as_constant(offset).is_some()) {
        return false;
    }
    let mut found = false;
    func.for_each_operand(user, |operand| found |= root_of(func, operand) == object);
    found
}

/// The latest place in its block where the object can come to life.
fn first_use(func: &Func, object: Value) -> Cursor {
    let mut rest = std::iter::successors(func.next(object), |&value| func.next(value)).enumerate();
    let before = rest.find(|&(count, value)| {
        uses(func, value, object)
            || count >= LOOKAHEAD && !matches!(func.ops[value], Op::Result(..))
    });
    Cursor { before: before.map(|found| found.1), ..func.before(object) }
}

/// Whether the instructions from `first` on write the whole object, or all its pointers, before
/// anything can look at it.
fn is_overwritten(
    func: &Func,
    object: Value,
    first: Option<Value>,
    layout: Layout,
    only_pointers: bool,
) -> bool {
    let mut written = SmallVec::<[std::ops::Range<i64>; 16]>::new();
    for value in std::iter::successors(first, |&value| func.next(value)).take(LOOKAHEAD) {
        let op = func.ops[value];
        if let Op::Call(signature, list) | Op::CallClosure(signature, list) = op {
            let (inputs, targets) = func.list(list).split_at(1 + signature.params.len());
            let results = signature.results.iter().filter(|part| part.is_memory());
            let receives =
                results.zip(targets).any(|(part, &to)| to == object && part.size() == layout.size);
            if Some(value) == first
                && receives
                && inputs.iter().all(|&v| root_of(func, v) != object)
            {
                return true;
            }
        }
        let target = Place::of(func, value).filter(|place| place.root == object);
        let input = match op {
            Op::Store { value: input, .. } | Op::Move { src: input, .. } => {
                Some(root_of(func, input))
            }
            Op::Zero { .. } => None,
            // Another object may yet turn into a call.
            _ if op.is_call()
                || op.is_check()
                || op.alloc().is_some()
                || uses(func, value, object) =>
            {
                break;
            }
            _ => continue,
        };
        // A copy that needs barriers may turn into a call too.
        let may_call = target.is_none() && matches!(op, Op::Move { .. } | Op::Zero { .. });
        if may_call || input == Some(object) {
            break;
        }
        written.extend(target.and_then(|place| place.fixed_range()));
    }
    written.sort_unstable_by_key(|range| range.start);
    let covers = |wanted: std::ops::Range<i64>| {
        let end = written.iter().fold(wanted.start, |end, next| {
            if next.start <= end { end.max(next.end) } else { end }
        });
        end >= wanted.end
    };
    let words = 0..layout.pointers.len() as u32 * 8;
    covers(0..layout.size.into())
        || only_pointers
            && words
                .filter(|&word| layout.is_pointer(word))
                .all(|word| covers(8 * i64::from(word)..8 * i64::from(word) + 8))
}
