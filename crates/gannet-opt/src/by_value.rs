//! Passes the fields of an object in place of its address, so that the object can live in registers.
//!
//! A function may have callers that no compiler sees: `go:linkname`, assembly, method tables, func
//! values, and importers that inline one of its callers. So it stays as it is, and gets a private
//! variant whose every caller is known. If nothing else uses the original, the linker drops it.
//! The variant is a wrapper around an inlined call of the original, so tracebacks are as they were.
//!
//! The callee must only load from the parameter, at fixed offsets. The argument must be an object
//! of the caller to which no other pointer leads, so nothing can change it during the call.

use gannet_base::{Abi, Arena, Sym};
use gannet_ssa::{
    Access, Alloc, AllocKind, Attrs, Func, Inlining, Intrinsic, Op, Part, Signature, SignatureData,
    Ty, Value,
};
use gannet_target::Derived;
use gannet_target::runtime::WRAPPER_ID;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::inline::wrap_in_frame;
use crate::memory::root_of;
use crate::template::Originals;

/// Larger functions are not copied, and larger objects would stay in memory.
const MAX_SIZE: usize = 400;
const MAX_OBJECT: u32 = 256;
const MAX_FIELDS: usize = 4;
/// The registers for integer arguments, and for floats.
const REGISTERS: [usize; 2] = [9, 14];

/// The offsets and types of the loads from one parameter.
type Fields = SmallVec<[(i32, Ty); MAX_FIELDS]>;

/// A call that should go to a variant.
pub struct Request {
    call: Value,
    /// The name of the variant.
    pub sym: Sym,
    /// The callee.
    pub original: Sym,
    /// The parameter parts that are replaced, in order.
    params: Vec<(usize, Fields)>,
}

/// The parameter parts of `func` that can be passed by value. Together they fit the registers.
pub fn passable(func: &Func) -> Vec<(usize, Fields)> {
    let (attrs, parts) = (func.attrs, &func.signature.params);
    // Another package might make another variant of its copy of a shared function.
    if attrs.in_runtime | attrs.no_split | attrs.shared | attrs.system_stack
        || (attrs.inlining, attrs.func_id) != (Inlining::Allowed, 0)
        || func.signature.abi != Abi::Internal
        || func.ops.len() > 4 * MAX_SIZE
        || !func.captures.is_empty()
        || func.recovery_block().is_some()
    {
        return Vec::new();
    }
    let is_pointer = |part: &Part| matches!(part, Part::Register(Ty::Ptr, _));
    if !parts.iter().any(is_pointer) {
        return Vec::new();
    }
    let mut found: Vec<_> = parts.iter().map(|part| is_pointer(part).then(Fields::new)).collect();
    let param =
        |value: Value| if let Op::Param(it) = func.ops[value] { Some(it as usize) } else { None };
    let mut size = 0;
    for block in func.blocks.ids() {
        for value in func.values(block) {
            size += 1;
            match func.ops[value] {
                Op::Intrinsic(Intrinsic::CallerPc | Intrinsic::CallerSp, _) => return Vec::new(),
                Op::NilCheck(_) => {}
                Op::Load { addr, offset, .. } => {
                    let (field, fields) = (
                        (offset, func.types[value]),
                        param(addr).and_then(|it| found[it].as_mut()),
                    );
                    fields
                        .filter(|it| it.len() <= MAX_FIELDS && !it.contains(&field))
                        .into_iter()
                        .for_each(|it| it.push(field));
                }
                _ => func.for_each_operand(value, |it| {
                    param(it).into_iter().for_each(|it| found[it] = None)
                }),
            }
        }
        func.terminator_operands(block)
            .iter()
            .filter_map(|&it| param(it))
            .for_each(|it| found[it] = None);
        if size > MAX_SIZE || found.iter().all(Option::is_none) {
            return Vec::new();
        }
    }
    let mut taken = [0; 2];
    parts
        .iter()
        .filter(|it| matches!(it, Part::Register(..)))
        .for_each(|it| taken[usize::from(it.ty().is_float())] += 1);
    let fits = |(index, fields): (usize, Option<Fields>)| {
        let (fields, mut needed) = (fields.filter(|it| it.len() <= MAX_FIELDS)?, taken);
        needed[0] -= usize::from(fields.iter().any(|it| !it.1.is_float()));
        fields.iter().for_each(|it| needed[usize::from(it.1.is_float())] += 1);
        (needed[0] <= REGISTERS[0] && needed[1] <= REGISTERS[1]).then_some(())?;
        taken = needed;
        Some((index, fields))
    };
    found.into_iter().enumerate().filter_map(fits).collect()
}

/// The small object that `value` makes, if it does.
fn object(func: &Func, value: Value) -> Option<Alloc> {
    let Op::Alloc(id) = func.ops[value] else { return None };
    Some(func.allocs[id]).filter(|it| {
        matches!(it.kind, AllocKind::Variable | AllocKind::Object)
            && it.count == 1
            && it.layout.size <= MAX_OBJECT
    })
}

/// Each call of `func` that passes the address of a small object, with its callee.
fn candidates(func: &Func) -> impl Iterator<Item = (Value, Sym)> {
    let candidate = |(call, &op): (Value, &Op)| {
        let Op::Call(signature, list) = op else { return None };
        func.block_of(call).filter(|_| signature.leaks.is_none())?;
        func.list(list).iter().find_map(|&argument| object(func, argument))?;
        Some((call, func.callee(list)?))
    };
    func.ops.iter().take_while(|_| !func.allocs.is_empty()).filter_map(candidate)
}

/// What the calls of `func` ask for.
pub fn requests(func: &Func, originals: Originals) -> Vec<Request> {
    let argument = |call: Value, param: usize| func.operands(call)[param + 1];
    let (mut requests, mut examined) = (Vec::new(), FxHashMap::default());
    for (call, original) in candidates(func) {
        let Some(body) = originals.get(original) else { continue };
        let passable = examined.entry(original).or_insert_with(|| passable(&body));
        let is_suited = |(param, fields): &&(usize, Fields)| {
            object(func, argument(call, *param))
                .is_some_and(|it| fields.iter().all(|&field| holds(it, field)))
        };
        if matches!(func.ops[call], Op::Call(signature, _) if signature == body.signature) {
            let params: Vec<_> = passable.iter().filter(is_suited).cloned().collect();
            requests.extend((!params.is_empty()).then_some(Request {
                call,
                sym: body.sym,
                original,
                params,
            }));
        }
    }
    if requests.is_empty() {
        return requests;
    }
    let mut exposures = count_exposures(func);
    for Request { call, params, .. } in &requests {
        params.iter().for_each(|it| exposures[argument(*call, it.0)] -= 1);
    }
    requests.retain_mut(|request| {
        request.params.retain(|it| exposures[argument(request.call, it.0)] == 0);
        let numbers: Vec<_> = request.params.iter().map(|it| it.0.to_string()).collect();
        request.sym = Derived::ByValue.sym(request.sym, &numbers.join("_"));
        !request.params.is_empty()
    });
    requests
}

/// Whether a field lies in an object, and is a pointer just if the object has one there.
fn holds(alloc: Alloc, (offset, ty): (i32, Ty)) -> bool {
    u32::try_from(offset).is_ok_and(|offset| {
        offset + ty.size() <= alloc.layout.size
            && (ty == Ty::Ptr) == alloc.layout.is_pointer(offset / 8)
    })
}

/// How often each pointer, or one derived from it, is used other than as the address of an access.
fn count_exposures(func: &Func) -> Arena<Value, u32> {
    let mut exposures = Arena::filled(func.ops.len(), 0);
    let mut expose = |operand| exposures[root_of(func, operand)] += 1;
    for block in func.blocks.ids() {
        for value in func.values(block) {
            match func.ops[value] {
                Op::Load { .. } | Op::Move { .. } | Op::Zero { .. } => {}
                Op::PtrAdd(_, offset) if func.as_constant(offset).is_some() => {}
                Op::Store { value, .. } => expose(value),
                _ => func.for_each_operand(value, &mut expose),
            }
        }
        func.terminator_operands(block).iter().copied().for_each(&mut expose);
    }
    exposures
}

impl Request {
    fn replaces(&self, param: usize) -> bool {
        self.params.iter().any(|it| it.0 == param)
    }

    /// The parameters that stay, and then the fields.
    fn signature(&self, original: Signature) -> Signature {
        let mut data = SignatureData::clone(&original);
        let parts = original.params.iter().enumerate();
        data.params = parts.filter(|it| !self.replaces(it.0)).map(|it| *it.1).collect();
        for &(_, ty) in self.params.iter().flat_map(|it| &it.1) {
            data.params.push(Part::Register(ty, data.frame_size));
            data.frame_size += 8;
        }
        Signature::new(&data)
    }

    /// The variant of `original`, not yet optimized again.
    pub fn variant(&self, original: &Func) -> Func {
        let mut func = original.compacted();
        (func.sym, func.signature) = (self.sym, self.signature(original.signature));
        let reflects_methods = original.attrs.reflects_methods;
        let inlining = Inlining::Never;
        func.attrs = Attrs {
            inlining,
            func_id: WRAPPER_ID,
            shared: true,
            reflects_methods,
            ..Attrs::default()
        };
        wrap_in_frame(&mut func, original.sym);
        let (mut fields, known) = (FxHashMap::default(), (0..func.ops.len()).map(Value::new));
        let all =
            self.params.iter().flat_map(|(param, own)| own.iter().map(|&it| (*param as u32, it)));
        for (index, (param, field)) in
            (original.signature.params.len() - self.params.len()..).zip(all)
        {
            fields.insert(
                (param, field),
                func.prepend(Func::ENTRY, Op::Param(index as u32), field.1, func.pos),
            );
        }
        let replaced = |func: &Func, value| match func.ops[value] {
            Op::Param(param) if self.replaces(param as usize) => Some(param),
            _ => None,
        };
        for value in known.clone() {
            if let Op::Load { addr, .. } | Op::NilCheck(addr) = func.ops[value]
                && let Some(param) = replaced(&func, addr)
            {
                match func.ops[value] {
                    Op::Load { offset, .. } => {
                        func.replace(value, fields[&(param, (offset, func.types[value]))])
                    }
                    _ => func.remove(value),
                }
            }
        }
        for value in known {
            match func.ops[value] {
                Op::Param(param) if self.replaces(param as usize) => func.remove(value),
                Op::Param(param) => {
                    let earlier = self.params.iter().filter(|it| it.0 < param as usize).count();
                    func.ops[value] = Op::Param(param - earlier as u32);
                }
                _ => {}
            }
        }
        func.remove_copies();
        func.compacted()
    }

    /// Makes the call go to the variant.
    pub fn redirect(&self, func: &mut Func) {
        let Op::Call(signature, _) = func.ops[self.call] else { unreachable!("it was a call") };
        let (at, old) = (func.before(self.call), func.operands(self.call));
        let (arguments, targets) = old[1..].split_at(signature.params.len());
        let mut operands = vec![func.intern(Op::SymAddr(self.sym, 0), Ty::I64)];
        operands
            .extend(arguments.iter().enumerate().filter(|it| !self.replaces(it.0)).map(|it| *it.1));
        for (param, fields) in &self.params {
            for &(offset, ty) in fields {
                let load = Op::Load { addr: arguments[*param], offset, access: Access::Plain };
                operands.push(func.insert(at, load, ty));
            }
        }
        operands.extend_from_slice(targets);
        func.ops[self.call] = Op::Call(self.signature(signature), func.new_list(&operands));
    }
}
