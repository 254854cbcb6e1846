//! Selects calls and returns, and receives the function's own parameters.

use gannet_ssa::{List, Part, Signature, Ty, Value};
use gannet_target::{Helper, Stub};
use smallvec::{SmallVec, smallvec};

use super::{Select, Walk};
use crate::code::{Kind, Need, Virtual, traits};
use crate::instruction::{Base, Common, Mode};
use crate::machine::Machine;
use crate::registers::Reg;

impl<M: Machine> Walk<'_, M> {
    pub(super) fn receive_parameters(&mut self) {
        let implied = M::ROLES.implied;
        self.begin(Common::Nothing, 0);
        for (index, (_, reg)) in M::with_registers(&self.func.signature.get().params).enumerate() {
            match (self.code.parameters[index], reg) {
                (Some(value), Some(reg)) => self.fixed(value, Need::DefineFixed, reg, implied),
                (Some(value), None) => self.operand(value, Need::DefineInMemory, implied),
                (None, _) => {}
            }
        }
        if let Some(context) = self.context {
            self.fixed(context, Need::DefineFixed, M::CLOSURE, implied);
            self.code.uses_context = true;
        }
    }

    pub(super) fn context(&mut self) -> Virtual {
        self.context.unwrap_or_else(|| {
            let context = self.new_virtual(Kind::Value, Ty::Ptr);
            *self.context.insert(context)
        })
    }

    fn use_fixed(&mut self, values: SmallVec<[(Virtual, Reg); 8]>) {
        for (value, reg) in values {
            self.fixed(value, Need::UseFixed, reg, M::ROLES.implied);
        }
    }
}

/// Writes the parts that go on the stack, and returns the others with their registers.
fn pass<'a, M: Machine>(
    s: &mut impl Select<'a, M>,
    parts: &[Part],
    values: &[Value],
    area: Base,
) -> SmallVec<[(Virtual, Reg); 8]> {
    let mut in_registers = SmallVec::new();
    for ((part, reg), &value) in M::with_registers(parts).zip(values) {
        let place = Mode::fixed(area, part.offset() as i32);
        match (part, reg) {
            (_, Some(reg)) => in_registers.push((s.register(value), reg)),
            (Part::Memory(layout, _), _) => {
                let from = s.mode_for(value, 0);
                // It may have been put together there.
                if from.address.base != area {
                    s.copy_memory(place, from, layout);
                }
            }
            _ => s.write(place, value),
        }
    }
    in_registers
}

pub(super) fn return_results<'a, M: Machine>(s: &mut impl Select<'a, M>, values: &[Value]) {
    let parts = &s.func.signature.get().results;
    let in_registers = pass(s, parts, values, Base::Incoming);
    s.begin(Common::Return, traits::LEAVES);
    s.use_fixed(in_registers);
}

pub(super) fn call<'a, M: Machine>(
    s: &mut impl Select<'a, M>,
    call: Value,
    signature: Signature,
    list: List,
    is_closure: bool,
) {
    let (func, signature) = (s.func, signature.get());
    let (values, named) = (func.list(list), func.callee(list));
    let (arguments, receivers) = values[1..].split_at(signature.params.len());
    if named.is_some_and(|it| Stub::PublicationBarrier.is(it)) {
        return s.order_stores();
    }
    let code = &mut *s.code;
    code.has_calls = true;
    code.has_deep_calls |=
        func.attrs.in_runtime || !named.and_then(Helper::of).is_some_and(Helper::starts_panic);
    code.outgoing_size = code.outgoing_size.max(signature.frame_size);
    let in_registers = pass(s, &signature.params, arguments, Base::Outgoing);
    let target = named.filter(|_| !is_closure);
    let callee = target.is_none().then(|| s.register(values[0]));
    s.begin(Common::Call(target, signature.abi), traits::LEAVES | traits::SAFEPOINT);
    match callee {
        Some(closure) if is_closure => {
            s.current().address = Some(Mode::at(closure, 0).address);
            s.fixed(closure, Need::UseFixed, M::CLOSURE, M::ROLES.base);
        }
        Some(code) => s.fixed(code, Need::UseFixed, M::CALLEE, M::ROLES.source),
        None => {}
    }
    s.use_fixed(in_registers);
    receive_results(s, call, &signature.results, receivers);
}

fn receive_results<'a, M: Machine>(
    s: &mut impl Select<'a, M>,
    call: Value,
    parts: &[Part],
    receivers: &[Value],
) {
    let mut results: SmallVec<[Option<Virtual>; 8]> = smallvec![None; parts.len()];
    let mut repeated = SmallVec::<[_; 1]>::new();
    for (value, index) in s.func.results(call) {
        if let Some(result) = s.tables.infos[value].register {
            let first = *results[index as usize].get_or_insert(result);
            repeated.extend((first != result).then_some((result, first)));
        }
    }
    let parts: SmallVec<[_; 8]> = M::with_registers(parts).zip(results).collect();
    for &((_, reg), result) in &parts {
        if let (Some(reg), Some(result)) = (reg, result) {
            s.fixed(result, Need::DefineFixed, reg, M::ROLES.implied);
        }
    }
    let mut receivers = receivers.iter();
    for ((part, _), result) in parts {
        let place = Mode::fixed(Base::Outgoing, part.offset() as i32);
        match (part, result) {
            (Part::Stack(ty, _), Some(result)) => s.read(result, place, ty),
            (Part::Memory(layout, _), _) => {
                let to = s.mode_for(*receivers.next().expect("a memory result has a receiver"), 0);
                s.copy_memory(to, place, layout);
            }
            _ => {}
        }
    }
    repeated.into_iter().for_each(|(result, first)| s.copy(result, first));
}
