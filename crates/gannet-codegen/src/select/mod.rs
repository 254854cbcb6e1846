//! Chooses machine instructions, in one backward walk. This is the part that machines share.
//!
//! An instruction without effects is emitted only if a later one has asked for its value in a
//! register. A user may instead absorb it: as an immediate, an addressing mode, a memory operand or
//! a condition. That only ever moves work later, and a load moves only past instructions that do not
//! write memory. Otherwise the order of the source stays.
//!
//! The bits of a register above a value's type are undefined, unless `is_zero_extended` says so.

mod build;
mod calls;
mod in_place;
mod memory;
mod merge;
mod values;

use std::ops::DerefMut;

use gannet_base::Arena;
use gannet_ssa::{Block, Func, Intrinsic, Layout, Op, Pos, SlotId, TableId, Terminator, Ty, Value};

pub use self::memory::{add_offset, covering};
pub use self::merge::{Merged, Stored};
use crate::code::{Code, Need, Virtual};
use crate::instruction::{Common, Mode};
use crate::machine::Machine;
use crate::order::Order;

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
pub(crate) struct Selection {
    infos: Arena<Value, Info>,
    block_ends: Arena<Block, Era>,
    slots: Arena<SlotId, Option<Virtual>>,
    in_place: in_place::Places,
}

/// Where selection is in a function, and what it has written.
pub struct Walk<'a, M: Machine> {
    /// The function, with its blocks in order.
    pub func: &'a Func,
    /// The instructions, last first.
    pub code: &'a mut Code<M>,
    order: &'a Order,
    tables: &'a mut Selection,
    /// The closure that the function was called with, once something has asked for it.
    context: Option<Virtual>,
    /// How often the current block runs.
    frequency: f32,
    pos: Pos,
    now: Era,
    /// The number of instructions in the blocks after the current one.
    block_floor: usize,
}

/// A machine's part of selection.
pub trait Select<'a, M: Machine>: DerefMut<Target = Walk<'a, M>> + Sized {
    /// Writes the instructions for arithmetic, a write, a check or an intrinsic.
    fn operation(&mut self, value: Value, op: Op);

    /// Ends a block with a branch on the boolean `condition`.
    fn branch(&mut self, condition: Value);

    /// Ends a block with a jump through `table`.
    fn switch(&mut self, index: Virtual, table: TableId);

    /// The best mode for the memory at `offset` from `base`.
    fn mode_for(&mut self, base: Value, offset: i32) -> Mode;

    /// Loads `result`, and extends an integer with zeros.
    fn read(&mut self, result: Virtual, mode: Mode, ty: Ty);

    /// Stores `value`, without a barrier.
    fn write(&mut self, mode: Mode, value: Value);

    /// Copies an object.
    fn copy_memory(&mut self, to: Mode, from: Mode, layout: Layout);

    /// Makes earlier stores visible to other threads before later ones.
    fn order_stores(&mut self);

    /// Fills the code with the instructions of the whole function.
    fn select_all(mut self) {
        self.func.blocks.ids().rev().for_each(|it| block(&mut self, it));
        // Everything was written last to first.
        let code = &mut *self.code;
        code.insts.reverse();
        let count = code.insts.len() as u32;
        code.starts.reverse();
        code.starts.iter_mut().for_each(|start| *start = count - *start);
        code.starts.push(count);
    }
}

impl Selection {
    /// Starts on `func`, whose blocks are in order.
    pub fn walk<'a, M: Machine>(
        &'a mut self,
        func: &'a Func,
        order: &'a Order,
        code: &'a mut Code<M>,
    ) -> Walk<'a, M> {
        self.survey(func);
        self.slots.reset(func.slots.len(), None);
        in_place::find(func, |value| self.infos[value].uses, &mut self.in_place);
        let (pos, now, context) = (func.pos, Era::default(), None);
        Walk { func, code, order, tables: self, context, frequency: 1.0, pos, now, block_floor: 0 }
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

fn block<'a, M: Machine>(s: &mut impl Select<'a, M>, block: Block) {
    let (func, walk) = (s.func, &mut **s);
    (walk.block_floor, walk.frequency) = (walk.code.insts.len(), walk.order.frequency[block]);
    (walk.pos, walk.now) = (func.blocks[block].pos, walk.tables.block_ends[block]);
    in_order(s, |s| terminator(s, block));
    for value in func.values_backward(block) {
        let (op, info) = (func.ops[value], s.tables.infos[value]);
        if op.has_effect() && !info.is_absorbed || info.register.is_some() {
            (s.pos, s.now) = (func.positions[value], info.era);
            in_order(s, |s| instruction(s, value, op));
        }
    }
    let walk = &mut **s;
    if block == Func::ENTRY {
        walk.pos = func.pos;
        walk.receive_parameters();
    } else if func.phis(block).next().is_some() {
        walk.begin(Common::Nothing, 0);
        for (phi, _) in func.phis(block) {
            let phi = walk.register(phi);
            walk.operand(phi, Need::Phi, M::ROLES.implied);
        }
    }
    walk.code.starts.push(walk.code.insts.len() as u32);
}

/// Lets `emit` write its instructions first to last.
#[inline]
fn in_order<'a, M: Machine, S: Select<'a, M>>(s: &mut S, emit: impl FnOnce(&mut S)) {
    let start = s.code.insts.len();
    emit(s);
    s.code.insts[start..].reverse();
}

fn terminator<'a, M: Machine>(s: &mut impl Select<'a, M>, block: Block) {
    let func = s.func;
    match func.blocks[block].terminator {
        Terminator::Unreachable => s.begin(Common::Trap, 0),
        Terminator::Recover => s.begin(Common::Jump, 0),
        Terminator::Jump => {
            let edge = func.blocks[block].succs[0];
            s.begin(Common::Jump, 0);
            for (_, values) in func.phis(edge.block) {
                let passed = s.register(func.list(values)[edge.index as usize]);
                s.keep(passed);
            }
        }
        Terminator::Branch(condition) => s.branch(condition),
        Terminator::Switch(index, table) => {
            let index = s.register(index);
            s.switch(index, table);
        }
        Terminator::Return(values) => calls::return_results(s, func.list(values)),
    }
}

fn instruction<'a, M: Machine>(s: &mut impl Select<'a, M>, value: Value, op: Op) {
    let func = s.func;
    match op {
        Op::Phi(_) | Op::Result(..) | Op::Param(_) | Op::Intrinsic(Intrinsic::Escape, _) => {}
        Op::Const(_) | Op::SymAddr(..) | Op::SlotAddr(..) => {}
        Op::Capture(index) => {
            let (ty, offset) = func.captures[index as usize];
            let (result, context) = (s.register(value), s.context());
            s.read(result, Mode::at(context, offset as i32), ty);
        }
        Op::PtrToInt(operand) | Op::IntToPtr(operand, _) => s.copy_value(value, operand),
        Op::Intrinsic(Intrinsic::Origins, list) => s.copy_value(value, func.list(list)[0]),
        Op::Intrinsic(Intrinsic::ClosurePtr, _) => {
            let (result, context) = (s.register(value), s.context());
            s.copy(result, context);
        }
        Op::Intrinsic(Intrinsic::Statement, _) => s.begin(Common::Statement, 0),
        Op::Load { addr, offset, .. } => {
            let (result, mode) = (s.register(value), s.mode_for(addr, offset));
            s.read(result, mode, func.types[value]);
        }
        Op::Store { addr, offset, value, barrier: true } => {
            let mode = s.mode_for(addr, offset);
            s.barrier_store(mode, value);
        }
        Op::Move { dst, src, layout } => {
            let (to, from) = (s.mode_for(dst, 0), s.mode_for(src, 0));
            s.copy_memory(to, from, layout);
        }
        Op::Declare(slot) if s.tables.in_place[slot].is_some() => {}
        Op::Declare(slot) => {
            let object = s.slot(slot);
            s.declare(object);
        }
        Op::Call(signature, operands) => calls::call(s, value, signature, operands, false),
        Op::CallClosure(signature, operands) => calls::call(s, value, signature, operands, true),
        Op::KeepAlive(pointer) => {
            let pointer = s.register(pointer);
            s.begin(Common::Nothing, 0);
            s.keep(pointer);
        }
        Op::Copy(_) | Op::Alloc(_) | Op::Box(..) | Op::Closure(..) => {
            panic!("{op:?} reached code generation in {}", func.sym)
        }
        _ => s.operation(value, op),
    }
}
