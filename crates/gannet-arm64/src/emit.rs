//! Encodes the allocated instructions.

use gannet_base::Sym;
use gannet_codegen::{
    Base, Class, Common, Emit, Label, Move, Place, Reg, StackCheck, Writer, extends,
};
use gannet_object::Target;
use gannet_ssa::{Block, TableId, Ty};

use crate::Inst;
use crate::assembler::Memory;
use crate::encoding::{self, COMPARE, Field, Jump, Transfer, wide};
use crate::instruction::MachineOp;
use crate::machine::Arm64;
use crate::registers::{ADDRESS, GOROUTINE, LINK, Register, SP, X3, ZERO};

/// The registers of an instruction's operands, by their fields.
#[derive(Clone, Copy, Default)]
pub(super) struct Fields {
    pub d: Option<Reg>,
    pub n: Option<Reg>,
    pub m: Option<Reg>,
    pub a: Option<Reg>,
    /// All of them, as they are in a machine instruction.
    bits: u32,
}

impl Fields {
    /// The registers `D`, `N`, `M` and `A`, with the zero register for one that is missing.
    pub fn all(self) -> [Reg; 4] {
        [self.d, self.n, self.m, self.a].map(|reg| reg.unwrap_or(ZERO))
    }

    /// `jump`, with the register that it tests if there is one.
    pub fn complete(self, jump: Jump) -> Jump {
        Jump(jump.0 | self.bits)
    }
}

pub(super) struct Emitter<'a> {
    pub writer: Writer<'a, Arm64>,
    /// The comparison that the flags still hold.
    pub compared: Option<u32>,
}

extends!(Emitter<'a>, writer: Writer<'a, Arm64>);

impl<'a> Emit<'a, Arm64> for Emitter<'a> {
    fn begin_function(&mut self) {
        self.asm().separate();
    }

    fn check_stack(&mut self, check: StackCheck) {
        self.compare_with_guard(check);
    }

    fn ask_for_stack(&mut self, helper: Sym) {
        self.asm().copy(X3, LINK);
        self.asm().call(helper);
    }

    fn transfer_parameter(&mut self, reg: Reg, ty: Ty, place: Place, stores: bool) {
        self.access_slot(
            Transfer::new(ty.size(), reg.class() == Class::Float, !stores),
            reg,
            place,
        );
    }

    fn open_frame(&mut self) {
        self.push_frame(self.frame_depth);
    }

    fn clear_slot(&mut self, place: Place, size: u32) {
        self.clear(SP, self.stack_offset(place), size as i32);
    }

    fn begin_block(&mut self, _: Block) {
        self.compared = None;
    }

    fn step(&mut self, step: &Move, _: bool) {
        self.make_move(step);
    }

    fn instruction(&mut self, at: u32, inst: &Inst, block: Block, next: Option<Label>) {
        let (fields, compared) = (self.fields(inst), self.compared.take());
        let [d, n, ..] = fields.all();
        match inst.op {
            MachineOp::Word(word) => {
                self.asm().word(word | fields.bits);
                self.compared = compared.filter(|_| inst.address.is_none());
                self.note_change(d);
            }
            MachineOp::Flags(word) => {
                self.compared = Some(word | fields.bits).filter(|_| fields.d.is_none());
                if self.compared.is_none() || self.compared != compared {
                    self.asm().word(word | fields.bits);
                }
            }
            MachineOp::SetCarry { is_borrow: true } => {
                self.asm().op(COMPARE | wide(Ty::I64), [ZERO, ZERO, n])
            }
            MachineOp::SetCarry { is_borrow: false } => self.compare_with_number(n, 1),
            // The register field of a prefetch says what kind it is.
            MachineOp::Access(Transfer::PREFETCH) => {
                self.access(Transfer::PREFETCH, Reg::new(0), inst)
            }
            MachineOp::Access(transfer) => self.access(transfer, d, inst),
            MachineOp::Address => {
                let memory = self.memory(inst);
                self.asm().load_address(d, memory);
            }
            MachineOp::Read(reg) => self.asm().copy(d, reg),
            MachineOp::ReturnAddress if self.depth == 0 => self.asm().copy(d, LINK),
            MachineOp::ReturnAddress => {
                self.asm().access(Transfer::load(Ty::I64), d, Memory::at(SP, 0))
            }
            MachineOp::CopyBlock { may_overlap } => {
                self.copy_block(fields, inst.immediate, may_overlap)
            }
            MachineOp::ClearBlock => self.clear(n, 0, inst.immediate),
            MachineOp::Update(op, ty) => self.update(at, op, ty, fields),
            MachineOp::BoundsCheck { bounds, .. } => {
                self.bounds_check(at, fields, bounds, inst.immediate)
            }
            MachineOp::PanicIf(jump, _) => self.leave_if(fields.complete(jump), at, None),
            MachineOp::Branch(jump) => self.branch(fields.complete(jump), block, next),
            MachineOp::Common(common) => match common {
                Common::Nothing => {}
                Common::Copy => self.copy_operand(at, fields),
                Common::Call(target, _) => self.call(at, target, fields),
                Common::BarrierStore { .. } => self.barrier_store(at, inst, d),
                Common::Jump => self.go_to(self.successor(block, 0), next),
                Common::Switch(table) => self.switch(block, table, n),
                Common::Return => self.epilogue(),
                Common::Trap => self.trap(),
                Common::Statement => self.statement(),
            },
        }
    }

    fn slow_path(&mut self, at: u32, inst: &Inst) {
        let fields = self.fields(inst);
        match inst.op {
            MachineOp::Common(Common::BarrierStore { .. }) => self.record_pointers(at),
            MachineOp::BoundsCheck { bounds, is_signed } => {
                self.report_bounds(fields, inst.immediate, bounds, is_signed)
            }
            MachineOp::PanicIf(_, helper) => self.panic(helper),
            MachineOp::Update(op, ty) => self.update_by_loop(op, ty, fields),
            op => unreachable!("{op:?} has no slow path"),
        }
    }
}

impl Emitter<'_> {
    #[inline]
    pub fn fields(&self, inst: &Inst) -> Fields {
        let mut fields = Fields::default();
        for operand in &self.decisions.code.operands[inst.operand_indexes()] {
            let Some((field, reg)) = operand.role.zip(operand.reg) else { continue };
            fields.bits |= reg.number() << field as u32;
            *match field {
                Field::D => &mut fields.d,
                Field::N => &mut fields.n,
                Field::M => &mut fields.m,
                Field::A => &mut fields.a,
            } = Some(reg);
        }
        fields
    }

    /// The memory that `inst` names.
    pub fn memory(&self, inst: &Inst) -> Memory {
        let (address, fields) = (inst.address.expect("it has an address"), self.fields(inst));
        let (base, start) = match address.base {
            Base::Operand => (fields.n.expect("an address has a base"), 0),
            Base::Symbol(sym) => return Memory::Variable(sym, address.offset),
            Base::Object(object) => (SP, self.stack_offset(self.decisions.frame.place(object))),
            Base::Outgoing => (SP, self.stack_offset(Place::Local(0))),
            Base::Incoming => (SP, self.stack_offset(Place::Argument(0))),
            Base::Goroutine => (GOROUTINE, 0),
            Base::Constant(_) => unreachable!("constants are loaded by moves"),
        };
        Memory::Based(
            base,
            fields.m.map(|index| (index, address.shift)),
            start.wrapping_add(address.offset),
        )
    }

    /// Loads or stores `reg` at the address of `inst`.
    pub fn access(&mut self, transfer: Transfer, reg: Reg, inst: &Inst) {
        let memory = self.memory(inst);
        self.asm().access(transfer, reg, memory);
    }

    pub fn access_slot(&mut self, transfer: Transfer, reg: Reg, place: Place) {
        let memory = Memory::at(SP, self.stack_offset(place));
        self.asm().access(transfer, reg, memory);
    }

    /// Forgets a comparison that may be of `reg`.
    pub fn note_change(&mut self, reg: Reg) {
        self.compared
            .take_if(|word| [Field::N, Field::M].iter().any(|it| it.of(*word) == reg.number()));
    }

    /// Compares `reg` with a number below 4096.
    pub fn compare_with_number(&mut self, reg: Reg, number: i32) {
        let word = encoding::with_number(COMPARE, Ty::I64, number.into());
        self.asm().op(word.expect("the number is small"), [ZERO, reg]);
    }

    fn copy_operand(&mut self, at: u32, fields: Fields) {
        let [to, ..] = fields.all();
        if let Some(from) = fields.a {
            return self.asm().copy(to, from);
        }
        let value = self.decisions.code.operands_of(at)[1].value;
        let size = self.decisions.code.virtuals[value].size.into();
        let load = Transfer::new(size, to.class() == Class::Float, true);
        self.access_slot(load, to, self.decisions.frame.place(value));
    }

    fn call(&mut self, at: u32, target: Option<Sym>, fields: Fields) {
        self.describe_call(at);
        if let Some(target) = target {
            return self.asm().call(target);
        }
        if let Some(closure) = fields.n {
            self.asm().access(Transfer::load(Ty::I64), ADDRESS, Memory::at(closure, 0));
        }
        self.asm().relocate(Target::IndirectCall, 0);
        self.asm().word(
            encoding::CALL_REGISTER | fields.a.unwrap_or(ADDRESS).number() << Field::N as u32,
        );
    }

    fn branch(&mut self, mut jump: Jump, block: Block, next: Option<Label>) {
        let (mut taken, mut other) = (self.successor(block, 0), self.successor(block, 1));
        if self.is_better_negated(taken, other, next) {
            (jump, taken, other) = (jump.negated(), other, taken);
        }
        self.asm().jump_if(jump, taken);
        self.go_to(other, next);
    }

    fn switch(&mut self, block: Block, table: TableId, index: Reg) {
        let table = self.jump_table(block, table);
        let asm = self.asm();
        asm.linked_address(ADDRESS, table, 0);
        asm.access(Transfer::load(Ty::I64), ADDRESS, Memory::Based(ADDRESS, Some((index, 3)), 0));
        asm.word(encoding::JUMP_REGISTER | ADDRESS.number() << Field::N as u32);
    }
}
