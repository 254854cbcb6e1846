//! Encodes the allocated instructions.

use gannet_base::{Abi, Sym};
use gannet_codegen::{
    Address, Base, Class, Common, Emit, Kind, Label, Move, Need, Place, Reg, StackCheck, Virtual,
    Writer, extends,
};
use gannet_object::Target;
use gannet_ssa::{Block, TableId, Ty};

use crate::Inst;
use crate::assembler::Rm;
use crate::encoding::{Alu, Condition, Encoding, MERGES};
use crate::instruction::{MachineOp, Role};
use crate::machine::Amd64;
use crate::registers::{GOROUTINE, R12, RBP, RSP, Register};

/// The operands of an instruction, by their roles.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Fields {
    pub reg: Option<Reg>,
    pub rm: Option<Rm>,
    pub extra: Option<Reg>,
    pub index: Option<Reg>,
}

impl Fields {
    pub fn reg(self) -> Reg {
        self.reg.expect("the instruction has a register operand")
    }

    pub fn rm(self) -> Rm {
        self.rm.expect("the instruction has a register or memory operand")
    }

    pub fn extra(self) -> Reg {
        self.extra.expect("the instruction has an extra operand")
    }
}

pub(super) struct Emitter<'a> {
    pub writer: Writer<'a, Amd64>,
    /// The comparison of registers that the flags still hold, with its immediate.
    pub compared: Option<(Encoding, Fields, i32)>,
}

extends!(Emitter<'a>, writer: Writer<'a, Amd64>);

impl<'a> Emit<'a, Amd64> for Emitter<'a> {
    fn begin_function(&mut self) {
        if self.decisions.func.signature.abi == Abi::Zero {
            self.restore_fixed_registers();
        }
    }

    fn check_stack(&mut self, check: StackCheck) {
        self.compare_with_guard(check);
    }

    fn ask_for_stack(&mut self, helper: Sym) {
        self.asm().call(helper);
    }

    fn transfer_parameter(&mut self, reg: Reg, ty: Ty, place: Place, stores: bool) {
        let (encoding, slot) =
            (if stores { Encoding::store(ty) } else { Encoding::load(ty) }, self.stack(place, 0));
        self.asm().with_register(encoding, reg, slot);
    }

    fn open_frame(&mut self) {
        self.save_frame_pointer();
        self.move_stack_pointer(8, self.frame_depth);
    }

    fn clear_slot(&mut self, place: Place, size: u32) {
        self.clear(self.stack(place, 0), size as i32, R12);
    }

    fn begin_block(&mut self, block: Block) {
        self.compared = None;
        if self.decisions.code.has_vectors {
            // Preemption saves only the lower halves of the vector registers.
            self.forbids_preemption = self.uses_vectors(block);
            self.set_preemptible(true);
        }
    }

    fn step(&mut self, step: &Move, keeps_flags: bool) {
        self.make_move(step, keeps_flags);
    }

    fn instruction(&mut self, at: u32, inst: &Inst, block: Block, next: Option<Label>) {
        let fields = self.fields(inst);
        if self.is_compared_already(inst, fields) {
            return;
        }
        match inst.op {
            MachineOp::Plain(encoding) => {
                if encoding.is(MERGES) && fields.rm() != fields.reg().into() {
                    self.asm().with_register(Encoding::XOR_VECTOR, fields.reg(), fields.reg());
                }
                self.asm().encode(encoding, fields.reg, fields.rm(), fields.extra, inst.immediate);
            }
            MachineOp::Common(common) => match common {
                Common::Nothing => {}
                Common::Copy => self.copy(fields.reg(), fields.rm()),
                Common::Call(target, abi) => self.call(at, target, abi, fields),
                Common::BarrierStore { .. } => self.barrier_store(at, fields),
                Common::Jump => self.go_to(self.successor(block, 0), next),
                Common::Switch(table) => self.switch(block, table, fields),
                Common::Return => self.epilogue(),
                Common::Trap => self.trap(),
                Common::Statement => self.statement(),
            },
            MachineOp::Read(reg) => self.copy(fields.reg(), reg.into()),
            MachineOp::Add { is_wide } => self.add(fields, is_wide, inst.immediate),
            MachineOp::Branch(condition) => self.branch(condition, block, next),
            MachineOp::LeaveVectors => self.asm().bytes(&[0xc5, 0xf8, 0x77]),
            _ => self.sequence(at, inst, fields),
        }
    }

    fn slow_path(&mut self, at: u32, inst: &Inst) {
        match inst.op {
            MachineOp::Common(Common::BarrierStore { .. }) => self.record_pointers(at),
            MachineOp::BoundsCheck { bounds, is_signed } => {
                self.report_bounds(self.fields(inst), inst.immediate, bounds, is_signed)
            }
            MachineOp::PanicIf(_, helper) => self.panic(helper),
            op => unreachable!("{op:?} has no slow path"),
        }
    }
}

impl Emitter<'_> {
    /// The memory at `offset` from a place on the stack.
    pub fn stack(&self, place: Place, offset: i32) -> Rm {
        let (base, offset) = self.nearest_base(self.stack_offset(place).wrapping_add(offset));
        Rm::at(base, offset)
    }

    /// The register and offset that take the fewest bytes to name the memory at `offset` from the stack
    /// pointer. Naming that pointer itself takes one more than naming the frame pointer.
    #[inline]
    fn nearest_base(&self, offset: i32) -> (Reg, i32) {
        let from_top = offset.wrapping_sub(self.depth as i32 - 8);
        let is_short = |offset| i8::try_from(offset).is_ok();
        // The runtime resumes some of its own functions with another frame pointer, or with none.
        let has_top = self.depth > 0 && !self.decisions.func.attrs.in_runtime;
        match has_top && offset != 0 && (is_short(from_top) || !is_short(offset)) {
            true => (RBP, from_top),
            false => (RSP, offset),
        }
    }

    #[inline]
    pub fn fields(&self, inst: &Inst) -> Fields {
        let (mut fields, mut base) = (Fields::default(), None);
        for operand in &self.decisions.code.operands[inst.operand_indexes()] {
            match (operand.role, operand.reg) {
                (Role::Reg, reg) => fields.reg = reg,
                (Role::Rm, Some(reg)) => fields.rm = Some(reg.into()),
                (Role::Rm, None) => {
                    debug_assert_eq!(operand.need, Need::UseOrSlot);
                    fields.rm = Some(self.stack(self.decisions.frame.place(operand.value), 0));
                }
                (Role::Extra, reg) => fields.extra = reg,
                (Role::Base, reg) => base = reg,
                (Role::Index, reg) => fields.index = reg,
                (Role::Implied, _) => {}
            }
        }
        if let Some(address) = inst.address {
            fields.rm = Some(self.address(address, base, fields.index));
        }
        fields
    }

    fn address(&self, address: Address, base: Option<Reg>, index: Option<Reg>) -> Rm {
        let on_stack = |place| {
            let offset = self.stack_offset(place).wrapping_add(address.offset);
            let (base, offset) = self.nearest_base(offset);
            (Some(base), offset)
        };
        let (base, offset) = match address.base {
            Base::Operand => (base, address.offset),
            Base::Symbol(sym) => return Rm::symbol(sym, address.offset),
            Base::Constant(value) => return self.constant(value),
            Base::Object(object) => on_stack(self.decisions.frame.place(object)),
            Base::Outgoing => on_stack(Place::Local(0)),
            Base::Incoming => on_stack(Place::Argument(0)),
            Base::Goroutine => (Some(GOROUTINE), address.offset),
        };
        Rm::Memory(base, index.map(|index| (index, address.shift)), offset)
    }

    pub fn constant(&self, value: Virtual) -> Rm {
        let Kind::Constant(bits) = self.decisions.code.virtuals[value].kind else {
            unreachable!("only constants are read from the pool")
        };
        Rm::Linked(Target::Constant(bits as u64), 0)
    }

    /// Whether `inst` only repeats the comparison that a conditional move has just used.
    fn is_compared_already(&mut self, inst: &Inst, fields: Fields) -> bool {
        let before = self.compared.take();
        match inst.op {
            MachineOp::Plain(encoding) if encoding.is_choice() => {
                self.compared = before;
                self.note_change(fields.reg());
            }
            MachineOp::Plain(encoding) if encoding.is_comparison() && inst.address.is_none() => {
                self.compared = Some((encoding, fields, inst.immediate));
                return self.compared == before;
            }
            _ => {}
        }
        false
    }

    /// Forgets a comparison of `reg`, or of a slot.
    pub fn note_change(&mut self, reg: Reg) {
        let is_other = |rm| matches!(rm, Some(Rm::Register(other)) if other != reg);
        self.compared.take_if(|(_, fields, _)| fields.reg == Some(reg) || !is_other(fields.rm));
    }

    pub fn copy(&mut self, to: Reg, from: Rm) {
        let encoding = match (to.class(), from) {
            (_, Rm::Register(from)) if from == to => return,
            (Class::Integer, Rm::Register(from)) if from.class() == Class::Float => {
                return self.asm().with_register(Encoding::float_to_bits(Ty::I64), from, to);
            }
            (Class::Integer, _) => Encoding::load(Ty::I64),
            (Class::Float, Rm::Register(from)) if from.class() == Class::Float => {
                Encoding::COPY_VECTOR
            }
            (Class::Float, Rm::Register(_)) => Encoding::bits_to_float(Ty::I64),
            (Class::Float, _) => Encoding::load(Ty::F64),
        };
        self.asm().with_register(encoding, to, from);
    }

    fn add(&mut self, fields: Fields, is_wide: bool, immediate: i32) {
        let (to, left, ty) =
            (fields.reg(), fields.extra(), if is_wide { Ty::I64 } else { Ty::I32 });
        let sum = match fields.rm {
            None if to == left => {
                let encoding = Encoding::alu_immediate(Alu::Add, ty, immediate);
                return self.asm().with_immediate(encoding, to, immediate);
            }
            None => Rm::at(left, immediate),
            Some(Rm::Register(right)) if to == right => {
                return self.asm().with_register(Encoding::alu(Alu::Add, ty), to, left);
            }
            Some(Rm::Register(right)) if to != left => Rm::Memory(Some(left), Some((right, 0)), 0),
            Some(right) => {
                self.copy(to, left.into());
                return self.asm().with_register(Encoding::alu(Alu::Add, ty), to, right);
            }
        };
        self.asm().with_register(
            Encoding { flags: 0, ..Encoding::LOAD_ADDRESS }.widened(ty),
            to,
            sum,
        );
    }

    fn uses_vectors(&self, block: Block) -> bool {
        let code = self.decisions.code;
        let operands = code.range(block).flat_map(|at| code.operands_of(at)).map(|it| &it.value);
        let mut values = operands.chain(self.decisions.liveness.live_in(block));
        values.any(|&value| u32::from(code.virtuals[value].size) == Ty::LongVector.size())
    }

    fn call(&mut self, at: u32, target: Option<Sym>, abi: Abi, fields: Fields) {
        self.describe_call(at);
        if let Some(target) = target {
            self.asm().call(target);
        } else {
            // Delve steps into a call through a register, but not through memory.
            self.copy(R12, fields.rm());
            self.asm().relocate(Target::IndirectCall, 0);
            self.asm().with_immediate(Encoding::CALL, R12, 0);
        }
        if abi == Abi::Zero {
            // Some assembly overwrites the frame pointer, which the stock compiler's code survives.
            let saved = Rm::at(RSP, self.depth as i32 - 8);
            self.asm().with_register(Encoding::LOAD_ADDRESS, RBP, saved);
            self.restore_fixed_registers();
        }
        // A float may have been passed in the scratch register.
        self.resume_preemption();
    }

    fn branch(&mut self, mut condition: Condition, block: Block, next: Option<Label>) {
        let (mut taken, mut other) = (self.successor(block, 0), self.successor(block, 1));
        if condition.0 >= Condition::FLOAT_EQUAL.0 {
            if condition == Condition::FLOAT_EQUAL {
                std::mem::swap(&mut taken, &mut other);
            }
            self.asm().jump_if(Condition::UNORDERED, taken);
            condition = Condition::NOT_EQUAL;
        }
        if self.is_better_negated(taken, other, next) {
            (condition, taken, other) = (condition.negated(), other, taken);
        }
        self.asm().jump_if(condition, taken);
        self.go_to(other, next);
    }

    fn switch(&mut self, block: Block, table: TableId, fields: Fields) {
        let table = Rm::Linked(self.jump_table(block, table), 0);
        self.asm().with_register(Encoding::LOAD_ADDRESS, fields.extra(), table);
        let entry = Rm::Memory(fields.extra, fields.index.map(|index| (index, 3)), 0);
        self.asm().with_immediate(Encoding::JUMP, entry, 0);
    }
}
