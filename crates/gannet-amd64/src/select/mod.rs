//! Chooses machine instructions, in one backward walk.
//!
//! An instruction without effects is emitted only if a later one has asked for its value in a
//! register. A user may instead absorb it: as an immediate, an addressing mode, a memory operand or
//! a condition. That only ever moves work later, and a load moves only past instructions that do not
//! write memory. Otherwise the order of the source stays.
//!
//! The bits of a register above a value's type are undefined, unless `is_zero_extended` says so.

mod address;
mod arithmetic;
mod build;
mod calls;
mod compare;
mod memory;
mod merge;
mod short_vectors;
mod unary;
mod vectors;

use gannet_base::Arena;
use gannet_codegen::{Class, Kind, Need, Order, Virtual, VirtualData};
use gannet_ssa::{Block, Func, Intrinsic, Op, Part, Pos, SlotId, Terminator, Ty, UnOp, Value};
use gannet_target::{Architecture, Target};

use crate::Code;
use crate::instruction::{MachineOp, Role};

/// How many memory writes and how many calls come before a point. A new block counts as both.
#[derive(Clone, Copy, Default, PartialEq)]
struct Era {
    writes: u32,
    calls: u32,
}

#[derive(Clone, Copy, Default)]
struct Info {
    /// Its register, once something has asked for it.
    register: Option<Virtual>,
    uses: u32,
    era: Era,
    /// A later value that the same machine instruction computes.
    partner: Option<Value>,
    /// A store that a later one has taken over.
    is_absorbed: bool,
}

/// The memory that selection reuses.
#[derive(Default)]
pub struct Selection {
    infos: Arena<Value, Info>,
    block_ends: Arena<Block, Era>,
    slots: Arena<SlotId, Option<Virtual>>,
}

struct Selector<'a> {
    func: &'a Func,
    order: &'a Order,
    code: &'a mut Code,
    tables: &'a mut Selection,
    /// The `N` of `GOAMD64=vN`.
    level: u8,
    /// The closure that the function was called with, once something has asked for it.
    context: Option<Virtual>,
    /// The carry that the nearest later sum takes in, and how many of its uses that accounts for.
    latest_carry: Option<(Value, u32)>,
    /// A vector of zeros, once something has asked for it.
    zeros: Option<Virtual>,
    /// How often the current block runs.
    frequency: f32,
    pos: Pos,
    now: Era,
    /// The number of instructions in the blocks after the current one.
    block_floor: usize,
}

impl Selection {
    /// Fills `code` with the instructions for `func`, whose blocks are in order.
    pub fn select(&mut self, func: &Func, order: &Order, target: Target, code: &mut Code) {
        self.survey(func);
        self.slots.reset(func.slots.len(), None);
        let Architecture::Amd64 { level } = target.architecture;
        let (pos, now) = (func.pos, Era::default());
        let mut selector = Selector {
            func,
            order,
            frequency: 1.0,
            code,
            tables: self,
            level,
            context: None,
            latest_carry: None,
            zeros: None,
            pos,
            now,
            block_floor: 0,
        };
        func.blocks.ids().rev().for_each(|block| selector.block(block));
        // Everything was written last to first.
        code.insts.reverse();
        let count = code.insts.len() as u32;
        code.starts.reverse();
        code.starts.iter_mut().for_each(|start| *start = count - *start);
        code.starts.push(count);
    }

    /// The register of `value`, or the object that it is the address of, if it has got one.
    pub fn virtual_of(&self, func: &Func, value: Value) -> Option<Virtual> {
        match func.ops[value] {
            Op::SlotAddr(slot, 0) => self.slots[slot],
            _ => self.infos[value].register,
        }
    }

    fn survey(&mut self, func: &Func) {
        self.infos.reset(func.ops.len(), Info::default());
        self.block_ends.as_mut_vec().clear();
        let mut era = Era::default();
        for block in func.blocks.ids() {
            era = Era { writes: era.writes + 1, calls: era.calls + 1 };
            for value in func.values(block) {
                self.infos[value].era = era;
                func.for_each_operand(value, |operand| self.infos[operand].uses += 1);
                let op = func.ops[value];
                era.writes += u32::from(op.has_effect() && !op.is_check());
                era.calls += u32::from(op.is_call());
            }
            func.terminator_operands(block).iter().for_each(|&it| self.infos[it].uses += 1);
            self.block_ends.push(era);
        }
    }
}

impl Selector<'_> {
    fn block(&mut self, block: Block) {
        let func = self.func;
        (self.block_floor, self.frequency) = (self.code.insts.len(), self.order.frequency[block]);
        (self.pos, self.now) = (func.blocks[block].pos, self.tables.block_ends[block]);
        self.in_order(|selector| selector.terminator(block));
        for value in func.values_backward(block) {
            let (op, info) = (func.ops[value], self.tables.infos[value]);
            if op.has_effect() && !info.is_absorbed || info.register.is_some() {
                (self.pos, self.now) = (func.positions[value], info.era);
                self.in_order(|selector| selector.instruction(value, op));
            }
        }
        if block == Func::ENTRY {
            self.pos = func.pos;
            self.receive_parameters();
        } else if func.phis(block).next().is_some() {
            self.begin(MachineOp::Nothing, 0);
            for (phi, _) in func.phis(block) {
                let phi = self.register(phi);
                self.operand(phi, Need::Phi, Role::Implied);
            }
        }
        self.code.starts.push(self.code.insts.len() as u32);
    }

    /// Lets `emit` write its instructions first to last.
    #[inline]
    fn in_order(&mut self, emit: impl FnOnce(&mut Self)) {
        let start = self.code.insts.len();
        emit(self);
        self.code.insts[start..].reverse();
    }

    fn terminator(&mut self, block: Block) {
        let func = self.func;
        match func.blocks[block].terminator {
            Terminator::Unreachable => self.begin(MachineOp::Trap, 0),
            Terminator::Recover => self.begin(MachineOp::Jump, 0),
            Terminator::Jump => {
                let edge = func.blocks[block].succs[0];
                self.begin(MachineOp::Jump, 0);
                for (_, values) in func.phis(edge.block) {
                    let passed = self.register(func.list(values)[edge.index as usize]);
                    self.operand(passed, Need::Keep, Role::Implied);
                }
            }
            Terminator::Branch(condition) => self.branch(condition),
            Terminator::Switch(index, table) => {
                let (index, base) = (self.register(index), self.temporary(Class::Integer));
                self.begin(MachineOp::Switch(table), 0);
                self.operand(base, Need::DefineEarly, Role::Extra);
                self.operand(index, Need::Use, Role::Index);
            }
            Terminator::Return(values) => self.return_results(func.list(values)),
        }
    }

    fn instruction(&mut self, value: Value, op: Op) {
        match op {
            Op::Phi(_)
            | Op::Result(..)
            | Op::Const(_)
            | Op::SymAddr(..)
            | Op::SlotAddr(..)
            | Op::Param(_) => {}
            Op::Capture(index) => self.capture(value, index),
            Op::Unary(op, operand) => self.unary(value, op, operand),
            Op::Binary(op, left, right) => self.binary(value, op, left, right),
            Op::Compare(..) => self.boolean(value),
            Op::Select(condition, yes, no) => self.select(value, condition, yes, no),
            Op::PtrAdd(base, offset) => self.pointer_add(value, base, offset),
            Op::PtrToInt(operand) | Op::IntToPtr(operand, _) => {
                let (result, operand) = (self.register(value), self.register(operand));
                self.copy(result, operand);
            }
            Op::Load { addr, offset, .. } => {
                let (result, mode) = (self.register(value), self.address(addr, offset));
                self.load(result, mode, self.func.types[value]);
            }
            Op::Store { value: stored, barrier: false, .. } if self.merge_stores(value, stored) => {
            }
            Op::Store { addr, offset, value, barrier: false } => self.store(addr, offset, value),
            Op::Store { addr, offset, value, barrier: true } => {
                self.barrier_store(addr, offset, value)
            }
            Op::Move { dst, src, layout } => {
                let (to, from) = (self.address(dst, 0), self.address(src, 0));
                self.copy_object(to, from, layout);
            }
            Op::Zero { dst, layout } => self.clear_object(dst, layout),
            Op::Atomic(op, operands) => self.atomic(value, op, self.func.list(operands)),
            Op::Declare(slot) => {
                let object = self.slot(slot);
                self.declare(object);
            }
            Op::Call(signature, operands) => self.call(value, signature, operands, false),
            Op::CallClosure(signature, operands) => self.call(value, signature, operands, true),
            Op::NilCheck(address) => self.nil_check(address),
            Op::BoundsCheck(bounds, is_signed, index, limit) => {
                self.bounds_check(bounds, is_signed, index, limit)
            }
            Op::PanicIf(condition, helper) => self.panic_if(condition, helper),
            Op::KeepAlive(pointer) => {
                let pointer = self.register(pointer);
                self.begin(MachineOp::Nothing, 0);
                self.operand(pointer, Need::Keep, Role::Implied);
            }
            Op::Intrinsic(intrinsic, operands) => {
                self.intrinsic(value, intrinsic, self.func.list(operands))
            }
            Op::Copy(_) | Op::Alloc(_) | Op::Box(..) | Op::Closure(..) => {
                panic!("{op:?} reached code generation in {}", self.func.sym)
            }
        }
    }

    fn intrinsic(&mut self, value: Value, intrinsic: Intrinsic, operands: &[Value]) {
        match intrinsic {
            Intrinsic::Escape => {}
            Intrinsic::Origins => {
                let (result, any) = (self.register(value), self.register(operands[0]));
                self.copy(result, any);
            }
            Intrinsic::Statement => self.begin(MachineOp::Statement, 0),
            Intrinsic::Prefetch => self.prefetch(operands[0]),
            Intrinsic::CurrentG
            | Intrinsic::CallerPc
            | Intrinsic::CallerSp
            | Intrinsic::ClosurePtr => {
                self.read_machine(value, intrinsic);
            }
            Intrinsic::MustYield => self.must_yield(value),
            Intrinsic::Lanes(op, lane) => self.lanes(value, op, lane, operands),
            Intrinsic::FusedMulAdd => self.fused_multiply_add(value, operands),
            Intrinsic::DivWide | Intrinsic::RemWide => self.divide_wide(value, intrinsic, operands),
            _ => self.with_carry(value, intrinsic, operands),
        }
    }

    #[inline]
    fn ty(&self, value: Value) -> Ty {
        self.func.types[value]
    }

    /// Whether nothing else uses `value`, so that absorbing it does no work twice.
    #[inline]
    fn is_used_once(&self, value: Value) -> bool {
        self.tables.infos[value].uses == 1
    }

    /// Whether `value` is in this block, with no call since.
    #[inline]
    fn is_near(&self, value: Value) -> bool {
        self.tables.infos[value].era.calls == self.now.calls
    }

    /// Whether a later instruction has asked for `value`.
    #[inline]
    fn is_wanted(&self, value: Value) -> bool {
        self.tables.infos[value].register.is_some()
    }

    /// `value` as an immediate of its type, if it can be one.
    #[inline]
    fn immediate(&self, value: Value) -> Option<i32> {
        let bits = self.func.as_constant(value)?;
        if self.ty(value).size() < 8 { Some(bits as i32) } else { bits.try_into().ok() }
    }

    /// The register that holds `value`. Asking for it gets the value computed.
    #[inline]
    fn register(&mut self, value: Value) -> Virtual {
        match self.tables.infos[value].register {
            Some(register) => register,
            None => self.new_register(value),
        }
    }

    fn new_register(&mut self, value: Value) -> Virtual {
        let ty = self.ty(value);
        let kind = match self.func.ops[value] {
            Op::Unary(UnOp::Truncate, wider) => return self.register(wider),
            Op::Unary(UnOp::ZeroExtend, narrow) if self.is_zero_extended(narrow) => {
                return self.register(narrow);
            }
            Op::Const(bits) => Kind::Constant(ty.unsigned(bits) as i64),
            Op::SymAddr(sym, offset) => Kind::SymbolAddress(sym, offset),
            Op::SlotAddr(slot, offset) => Kind::ObjectAddress(self.slot(slot), offset),
            Op::Param(index) if self.is_object(index) => {
                Kind::ObjectAddress(self.parameter(index), 0)
            }
            Op::Param(index) => return self.parameter(index),
            _ => Kind::Value,
        };
        if let Kind::ObjectAddress(object, _) = kind {
            self.code.virtuals[object].is_address_taken = true;
        }
        let register = self.new_virtual(kind, ty);
        *self.tables.infos[value].register.insert(register)
    }

    fn new_virtual(&mut self, kind: Kind, ty: Ty) -> Virtual {
        let class = if ty.is_float() || ty.is_vector() { Class::Float } else { Class::Integer };
        let (is_pointer, size) = (ty == Ty::Ptr, ty.size().max(8) as u8);
        let register = self.code.virtuals.push(VirtualData {
            is_pointer,
            size,
            ..VirtualData::new(kind, class)
        });
        if let Kind::Object(_) = kind {
            self.code.objects.push(register);
        }
        register
    }

    /// A register for use between two calls.
    fn temporary(&mut self, class: Class) -> Virtual {
        self.code.virtuals.push(VirtualData::new(Kind::Value, class))
    }

    fn constant(&mut self, ty: Ty, bits: i64) -> Virtual {
        self.new_virtual(Kind::Constant(ty.unsigned(bits) as i64), ty)
    }

    fn slot(&mut self, slot: SlotId) -> Virtual {
        self.tables.slots[slot].unwrap_or_else(|| {
            let object = self.new_virtual(Kind::Object(self.func.slots[slot].layout), Ty::Void);
            self.code.virtuals[object].is_pinned = self.func.slots[slot].pinned;
            // A debugger reads a variable after its last use. So it needs a slot of its own, whose
            // pointers follow the stack when that moves.
            self.code.virtuals[object].is_address_taken = self.func.description.keeps_variables;
            if self.func.defer_table == Some(slot) {
                self.code.defer_table = Some(object);
            }
            *self.tables.slots[slot].insert(object)
        })
    }

    fn is_object(&self, parameter: u32) -> bool {
        self.func.signature.params[parameter as usize].is_memory()
    }

    /// The value or the object of a part of the parameters.
    fn parameter(&mut self, index: u32) -> Virtual {
        self.code.parameters[index as usize].unwrap_or_else(|| {
            let part = self.func.signature.params[index as usize];
            let parameter = match part {
                Part::Memory(layout, _) => self.new_virtual(Kind::Object(layout), Ty::Void),
                _ => self.new_virtual(Kind::Value, part.ty()),
            };
            let data = &mut self.code.virtuals[parameter];
            (data.home, data.size) = (Some(part.offset()), part.ty().size() as u8);
            *self.code.parameters[index as usize].insert(parameter)
        })
    }
}
