//! The paths that rarely run: those of failed checks, and those of write barriers.

use std::sync::LazyLock;

use gannet_base::Sym;
use gannet_ssa::Bounds;
use gannet_target::Stub;
use smallvec::{SmallVec, smallvec};

use super::{Emit, Label, Writer};
use crate::code::traits;
use crate::instruction::Common;
use crate::machine::Machine;

/// The most stores that share one test for write barriers.
const LONGEST_RUN: usize = 4;

/// Code for the end of the function.
#[derive(Clone, Copy)]
pub(super) struct SlowPath {
    /// The instruction that it belongs to.
    at: u32,
    /// The depth of the stack there.
    depth: u32,
    /// Which of the parameters are in their spill slots there.
    stored: i32,
    start: Label,
    /// Where it carries on, if it does.
    resume: Option<Label>,
}

/// Where the runtime finds an operand of a failed bounds check.
#[derive(Clone, Copy)]
pub enum Reported {
    /// In the register with this number, which is below 16.
    Register(u8),
    /// Nowhere: it is this number.
    Constant(u8),
}

impl Reported {
    /// The operand `number`, if that is small enough to need no register.
    pub fn constant(number: i32) -> Option<Self> {
        (0..32).contains(&number).then_some(Self::Constant(number as u8))
    }
}

/// The function that reserves this many entries for the collector.
pub fn barrier_helper(entries: usize) -> Sym {
    static HELPERS: LazyLock<[Sym; 2 * LONGEST_RUN]> =
        LazyLock::new(|| std::array::from_fn(|index| Stub::WriteBarrier(index as u8 + 1).sym()));
    HELPERS[entries - 1]
}

/// The stores with barriers, from `first` on, whose operands are all in place at `first`.
pub fn barrier_run<M: Machine>(writer: &Writer<M>, first: u32) -> SmallVec<[u32; LONGEST_RUN]> {
    let code = writer.decisions.code;
    let mut run = smallvec![first];
    for (at, inst) in (first..).zip(&code.insts[first as usize..]).skip(1).take(4 * LONGEST_RUN) {
        let defines = code.operands_of(at).iter().any(|operand| !operand.is_use());
        if defines || inst.is(traits::CHECKS_NIL) || writer.moves.come_before(at) {
            break;
        }
        match inst.common() {
            Some(Common::BarrierStore { .. }) if run.len() < LONGEST_RUN => run.push(at),
            None if M::is_plain(inst.op) => {}
            _ => break,
        }
    }
    run
}

pub(super) fn write_all<'a, M: Machine>(e: &mut impl Emit<'a, M>) {
    let (code, mut paths) = (e.decisions.code, std::mem::take(&mut e.out.slow_paths));
    for (index, path) in paths.iter().enumerate() {
        let inst = &code.insts[path.at as usize];
        e.start_at_depth(path.depth);
        e.set_stored_arguments(path.stored);
        e.asm().bind(path.start);
        e.locate(inst.pos);
        e.slow_path(path.at, inst);
        match path.resume {
            Some(resume) => e.asm().jump(resume),
            // A return address must be inside its function, and have the depth of the call.
            None if path.depth > 0 && paths.get(index + 1).is_some_and(|it| it.depth > 0) => {}
            None => e.trap(),
        }
    }
    paths.clear();
    e.out.slow_paths = paths;
}

impl<M: Machine> Writer<'_, M> {
    /// Goes to the slow path of the instruction `at` if the condition holds. That ends with a
    /// panic, unless it has a place to `resume`.
    pub fn leave_if(&mut self, condition: impl Into<M::Jump>, at: u32, resume: Option<Label>) {
        let start = self.asm().new_label();
        self.asm().jump_if(condition, start);
        let (depth, stored) = (self.depth, self.stored_arguments());
        self.out.slow_paths.push(SlowPath { at, depth, stored, start, resume });
    }

    /// Tells the runtime what holds during the call that comes next, which panics.
    pub fn describe_panic(&mut self) {
        self.set_stack_map(self.maps.at_panics as i32);
    }

    /// Leaves a note of where the index and the limit of a failed check are.
    pub fn describe_bounds(&mut self, operands: [Reported; 2], bounds: Bounds, is_signed: bool) {
        const CODES: i32 = 9;
        let index = match operands[0] {
            Reported::Register(number) => 1 | i32::from(is_signed) << 2 | i32::from(number) << 3,
            Reported::Constant(number) => i32::from(number) << 2,
        };
        let limit = match operands[1] {
            Reported::Register(number) => 2 | i32::from(number) << 7,
            Reported::Constant(number) => i32::from(number) << 7,
        };
        self.tables.bounds.push((self.here(), (index | limit) * CODES + bounds as i32));
    }

    /// Comes before the store `at`, which has a barrier. Returns whether it is the first of its
    /// run, and so has to test the collector's flag.
    pub fn begin_barrier_store(&mut self, at: u32) -> bool {
        let is_first = self.last_covered.is_none();
        if is_first {
            self.last_covered = barrier_run(self, at).last().copied();
            self.set_preemptible(false);
        }
        is_first
    }

    /// Comes after the store `at`, which the machine instruction at `offset` makes.
    pub fn end_barrier_store(&mut self, at: u32, offset: u32) {
        self.out.barrier_stores.push((offset, at));
        if self.last_covered.take_if(|last| *last == at).is_some() {
            self.set_preemptible(true);
        }
    }
}
