//! Writes machine instructions of the common shapes.

use gannet_codegen::{Need, Operand, Reg, RegSet, Virtual, traits};

use super::Selector;
use super::address::{Mode, Source};
use crate::Inst;
use crate::encoding::Encoding;
use crate::instruction::{Base, MachineOp, Role};

impl Selector<'_> {
    /// Starts an instruction. The operands that follow are its own.
    #[inline]
    pub(super) fn begin(&mut self, op: MachineOp, traits: u8) {
        let start = self.code.operands.len() as u32;
        self.code.insts.push(Inst {
            op,
            traits,
            operands: start..start,
            immediate: 0,
            address: None,
            clobbers: RegSet::EMPTY,
            wanted: RegSet::EMPTY,
            survivors: RegSet::EMPTY,
            pos: self.pos,
        });
    }

    /// The instruction being written.
    #[inline]
    pub(super) fn current(&mut self) -> &mut Inst {
        self.code.insts.last_mut().expect("an instruction has begun")
    }

    #[inline]
    pub(super) fn operand(&mut self, value: Virtual, need: Need, role: Role) {
        self.code.operands.push(Operand::new(value, need, role));
        self.current().operands.end += 1;
    }

    pub(super) fn fixed(&mut self, value: Virtual, need: Need, reg: Reg, role: Role) {
        self.operand(value, need, role);
        self.code.operands.last_mut().expect("an operand was just added").reg = Some(reg);
    }

    /// Gives the instruction a memory operand that it does not touch.
    pub(super) fn address_operand(&mut self, mode: Mode) {
        self.current().address = Some(mode.address);
        if let Some(base) = mode.base {
            self.operand(base, Need::Use, Role::Base);
        }
        if let Some(index) = mode.index {
            self.operand(index, Need::Use, Role::Index);
        }
        if let Base::Object(object) = mode.address.base {
            self.operand(object, Need::Keep, Role::Implied);
        }
    }

    /// Gives the instruction its register-or-memory operand.
    #[inline]
    pub(super) fn source_operand(&mut self, source: Source) {
        match source {
            Source::Register(value) => self.operand(value, Need::UseOrSlot, Role::Rm),
            Source::Memory(mode) => {
                self.current().traits |= traits::ACCESSES;
                self.address_operand(mode);
            }
        }
    }

    /// `result` = op `source`.
    pub(super) fn compute(
        &mut self,
        encoding: Encoding,
        result: Virtual,
        source: impl Into<Source>,
    ) {
        self.begin(MachineOp::Plain(encoding), 0);
        self.operand(result, Need::Define, Role::Reg);
        self.source_operand(source.into());
    }

    /// `result` = `left` op `right`, which overwrites the register of `left`.
    pub(super) fn combine(
        &mut self,
        encoding: Encoding,
        result: Virtual,
        left: Virtual,
        right: impl Into<Source>,
    ) {
        self.begin(MachineOp::Plain(encoding), 0);
        self.operand(result, Need::DefineTied, Role::Reg);
        self.operand(left, Need::Use, Role::Implied);
        self.source_operand(right.into());
    }

    /// Lets the allocator exchange the operands of the latest [`combine`](Self::combine).
    pub(super) fn allow_commuting(&mut self) {
        if self.current().address.is_none() {
            self.current().traits |= traits::COMMUTES;
        }
    }

    /// `result` = `operand` op `immediate`, which overwrites the register of `operand`.
    pub(super) fn modify(
        &mut self,
        encoding: Encoding,
        result: Virtual,
        operand: Virtual,
        immediate: i32,
    ) {
        self.begin(MachineOp::Plain(encoding), 0);
        self.current().immediate = immediate;
        self.operand(result, Need::DefineTied, Role::Rm);
        self.operand(operand, Need::Use, Role::Implied);
    }

    /// An instruction with no result in a register.
    pub(super) fn perform(&mut self, encoding: Encoding, left: Virtual, right: impl Into<Source>) {
        self.begin(MachineOp::Plain(encoding), 0);
        self.operand(left, Need::Use, Role::Reg);
        self.source_operand(right.into());
    }

    pub(super) fn perform_immediate(
        &mut self,
        encoding: Encoding,
        target: impl Into<Source>,
        immediate: i32,
    ) {
        self.begin(MachineOp::Plain(encoding), 0);
        self.current().immediate = immediate;
        self.source_operand(target.into());
    }

    pub(super) fn copy(&mut self, result: Virtual, operand: Virtual) {
        self.begin(MachineOp::Copy, traits::REUSES);
        self.operand(result, Need::Define, Role::Reg);
        self.operand(operand, Need::UseOrSlot, Role::Rm);
    }

    /// Computes an address, in 64 bits or 32.
    pub(super) fn load_address(&mut self, result: Virtual, mode: Mode, is_wide: bool) {
        let narrow = Encoding { flags: 0, ..Encoding::LOAD_ADDRESS };
        self.begin(MachineOp::Plain(if is_wide { Encoding::LOAD_ADDRESS } else { narrow }), 0);
        self.operand(result, Need::Define, Role::Reg);
        self.address_operand(mode);
    }
}
