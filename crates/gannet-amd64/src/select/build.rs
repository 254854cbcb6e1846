//! Writes machine instructions of the common shapes.

use gannet_codegen::{Mode, Need, Virtual, traits};

use super::Selector;
use super::address::Source;
use crate::encoding::Encoding;
use crate::instruction::{MachineOp, Role};

impl Selector<'_> {
    /// Gives the instruction its register-or-memory operand.
    #[inline]
    pub(super) fn source_operand(&mut self, source: Source) {
        match source {
            Source::Register(value) => self.operand(value, Need::UseOrSlot, Role::Rm),
            Source::Memory(mode) => self.memory_operand(mode),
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

    /// Computes an address, in 64 bits or 32.
    pub(super) fn load_address(&mut self, result: Virtual, mode: Mode, is_wide: bool) {
        let narrow = Encoding { flags: 0, ..Encoding::LOAD_ADDRESS };
        self.begin(MachineOp::Plain(if is_wide { Encoding::LOAD_ADDRESS } else { narrow }), 0);
        self.operand(result, Need::Define, Role::Reg);
        self.address_operand(mode);
    }
}
