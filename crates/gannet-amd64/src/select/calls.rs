//! Selects calls and returns, and receives the function's own parameters.

use gannet_base::Abi;
use gannet_codegen::{Kind, Machine, Need, Reg, Virtual, traits};
use gannet_ssa::{Intrinsic, List, Op, Part, Signature, Ty, Value};
use gannet_target::{Helper, Stub};
use smallvec::{SmallVec, smallvec};

use super::Selector;
use super::address::Mode;
use crate::instruction::{Address, Base, MachineOp, Role};
use crate::machine::Amd64;
use crate::registers::{GOROUTINE, R12, RDX};

impl Selector<'_> {
    pub(super) fn receive_parameters(&mut self) {
        self.begin(MachineOp::Nothing, 0);
        for (index, (_, reg)) in
            Amd64::with_registers(&self.func.signature.get().params).enumerate()
        {
            match (self.code.parameters[index], reg) {
                (Some(value), Some(reg)) => {
                    self.fixed(value, Need::DefineFixed, reg, Role::Implied)
                }
                (Some(value), None) => self.operand(value, Need::DefineInMemory, Role::Implied),
                (None, _) => {}
            }
        }
        if let Some(context) = self.context {
            self.fixed(context, Need::DefineFixed, RDX, Role::Implied);
            self.code.uses_context = true;
        }
    }

    fn context(&mut self) -> Virtual {
        self.context.unwrap_or_else(|| {
            let context = self.new_virtual(Kind::Value, Ty::Ptr);
            *self.context.insert(context)
        })
    }

    pub(super) fn capture(&mut self, value: Value, index: u32) {
        let (ty, offset) = self.func.captures[index as usize];
        let (result, context) = (self.register(value), self.context());
        self.load(result, Mode::at(context, offset as i32), ty);
    }

    pub(super) fn read_machine(&mut self, value: Value, intrinsic: Intrinsic) {
        let result = self.register(value);
        match intrinsic {
            Intrinsic::CallerPc => self.load(result, Mode::fixed(Base::ReturnAddress, 0), Ty::I64),
            Intrinsic::CallerSp => self.load_address(result, Mode::fixed(Base::Incoming, 0), true),
            Intrinsic::ClosurePtr => {
                let context = self.context();
                self.copy(result, context);
            }
            _ => {
                self.begin(MachineOp::Read(GOROUTINE), 0);
                self.operand(result, Need::Define, Role::Reg);
            }
        }
    }

    /// Writes the parts that go on the stack, and returns the others with their registers.
    fn pass(
        &mut self,
        parts: &[Part],
        values: &[Value],
        area: Base,
    ) -> SmallVec<[(Virtual, Reg); 8]> {
        let mut in_registers = SmallVec::new();
        for ((part, reg), &value) in Amd64::with_registers(parts).zip(values) {
            let place = Mode::fixed(area, part.offset() as i32);
            match (part, reg) {
                (_, Some(reg)) => in_registers.push((self.register(value), reg)),
                (Part::Memory(layout, _), _) => {
                    let from = self.address(value, 0);
                    self.copy_object(place, from, layout);
                }
                _ => self.store_value(place, value),
            }
        }
        in_registers
    }

    pub(super) fn return_results(&mut self, values: &[Value]) {
        let in_registers = self.pass(&self.func.signature.get().results, values, Base::Incoming);
        self.begin(MachineOp::Return, traits::LEAVES);
        for (value, reg) in in_registers {
            self.fixed(value, Need::UseFixed, reg, Role::Implied);
        }
    }

    pub(super) fn call(&mut self, call: Value, signature: Signature, list: List, is_closure: bool) {
        let (signature, values) = (signature.get(), self.func.list(list));
        let (arguments, receivers) = values[1..].split_at(signature.params.len());
        if self.func.callee(list).is_some_and(|it| Stub::PublicationBarrier.is(it)) {
            // This processor makes stores visible in order.
            return;
        }
        self.code.has_calls = true;
        self.code.has_deep_calls |= self.func.attrs.in_runtime
            || !self
                .func
                .callee(list)
                .is_some_and(|it| Helper::of(it).is_some_and(Helper::starts_panic));
        self.code.outgoing_size = self.code.outgoing_size.max(signature.frame_size);
        let in_registers = self.pass(&signature.params, arguments, Base::Outgoing);
        let target = match self.func.ops[values[0]] {
            Op::SymAddr(sym, 0) if !is_closure => Some(sym),
            _ => None,
        };
        let callee = target.is_none().then(|| self.register(values[0]));
        let op = MachineOp::Call { target, restores: signature.abi == Abi::Zero };
        self.begin(op, traits::LEAVES | traits::SAFEPOINT);
        match callee {
            Some(closure) if is_closure => {
                self.current().address = Some(Address { base: Base::Operand, offset: 0, shift: 0 });
                self.fixed(closure, Need::UseFixed, RDX, Role::Base);
            }
            Some(code) => self.fixed(code, Need::UseFixed, R12, Role::Rm),
            None => {}
        }
        for (value, reg) in in_registers {
            self.fixed(value, Need::UseFixed, reg, Role::Implied);
        }
        self.receive_results(call, &signature.results, receivers);
    }

    fn receive_results(&mut self, call: Value, parts: &[Part], receivers: &[Value]) {
        let mut results: SmallVec<[Option<Virtual>; 8]> = smallvec![None; parts.len()];
        let mut repeated = SmallVec::<[_; 1]>::new();
        for (value, index) in self.func.results(call) {
            if let Some(result) = self.tables.infos[value].register {
                let first = *results[index as usize].get_or_insert(result);
                repeated.extend((first != result).then_some((result, first)));
            }
        }
        let parts = Amd64::with_registers(parts).zip(results);
        let parts: SmallVec<[_; 8]> = parts.collect();
        for &((_, reg), result) in &parts {
            if let (Some(reg), Some(result)) = (reg, result) {
                self.fixed(result, Need::DefineFixed, reg, Role::Implied);
            }
        }
        let mut receivers = receivers.iter();
        for ((part, _), result) in parts {
            let place = Mode::fixed(Base::Outgoing, part.offset() as i32);
            match (part, result) {
                (Part::Stack(ty, _), Some(result)) => self.load(result, place, ty),
                (Part::Memory(layout, _), _) => {
                    let to =
                        self.address(*receivers.next().expect("a memory result has a receiver"), 0);
                    self.copy_object(to, place, layout);
                }
                _ => {}
            }
        }
        repeated.into_iter().for_each(|(result, first)| self.copy(result, first));
    }
}
