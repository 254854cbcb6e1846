//! Writes the allocated instructions and their moves as machine code, with the tables that go
//! with it. Paths that rarely run are put off to the end of the function.

use gannet_codegen::{
    Class, Encoded, Kind, Maps, Moves, Need, Place, Placement, Reg, Schedule, Tables, Virtual,
};
use gannet_object::{Function, Target};
use gannet_ssa::{Block, Func, Pos, TableId, Ty};

use crate::assembler::{Assembler, Label, Rm};
use crate::encoding::{Alu, Encoding, MERGES};
use crate::instruction::{Address, Base, MachineOp, Role};
use crate::machine::Amd64;
use crate::prologue::Shape;
use crate::registers::{GOROUTINE, R12, RSP, Register};
use crate::sequences::SlowPath;
use crate::{Decisions, Inst};

/// The memory that emission reuses.
#[derive(Default)]
pub struct Emission {
    pub(super) assembler: Assembler,
    pub(super) slow_paths: Vec<SlowPath>,
    /// The offset and the instruction of each store that has a barrier.
    pub(super) barrier_stores: Vec<(u32, u32)>,
    pub(super) jump_tables: Vec<(Block, TableId)>,
}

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
    pub decisions: Decisions<'a>,
    pub moves: &'a Moves,
    pub maps: &'a Maps,
    pub placement: &'a Placement,
    pub shape: Shape,
    /// How far the stack pointer is below its value on entry, in the current block.
    pub depth: u32,
    /// Inside a run of stores that share a test for write barriers: the last of them. Instructions
    /// are not written in the order of their numbers, since loops are turned.
    pub last_covered: Option<u32>,
    /// How many repeated blocks the current one is inside.
    pub repeats: u32,
    /// The current block has vectors in registers.
    pub has_vectors: bool,
    /// The block whose own place is being filled.
    pub current: Block,
    /// The block whose instructions were written last.
    pub latest: Option<Block>,
    /// The comparison of registers that the flags still hold, with its immediate.
    pub compared: Option<(Encoding, Fields, i32)>,
    pub out: &'a mut Emission,
    pub tables: &'a mut Tables<Amd64>,
}

impl Emission {
    /// The offset and the instruction of each store with a barrier, in the function just emitted.
    pub fn barrier_stores(&self) -> Vec<(u32, u32)> {
        let mut translate = self.assembler.translator();
        self.barrier_stores.iter().map(|&(offset, at)| (translate(offset), at)).collect()
    }

    /// The function that the schedule describes.
    pub fn emit(&mut self, schedule: Schedule<Amd64>, tables: &mut Tables<Amd64>) -> Function {
        let Schedule { decisions, moves, maps, placement } = schedule;
        self.assembler.reset(decisions.func.blocks.len());
        self.jump_tables.clear();
        self.barrier_stores.clear();
        let mut emitter = Emitter {
            decisions,
            moves,
            maps,
            placement,
            shape: Shape::of(decisions),
            depth: 0,
            last_covered: None,
            repeats: 0,
            has_vectors: false,
            current: Func::ENTRY,
            latest: None,
            compared: None,
            out: self,
            tables,
        };
        let growth = emitter.prologue();
        emitter.blocks();
        emitter.leave_blocks();
        emitter.slow_paths();
        emitter.tables.recorder.landmarks.body_end = emitter.asm().here();
        if let Some(growth) = growth {
            emitter.grow_stack(growth);
        }
        emitter.finish()
    }
}

impl Emitter<'_> {
    #[inline]
    pub fn asm(&mut self) -> &mut Assembler {
        &mut self.out.assembler
    }

    /// Gives the next instructions this position.
    #[inline]
    pub fn locate(&mut self, pos: Pos) {
        self.tables.positions.set(self.out.assembler.here(), pos);
    }

    /// Says how far the stack pointer is below its value on entry, from here on.
    pub fn set_depth(&mut self, depth: u32) {
        self.tables.stack_depth.push((self.out.assembler.here(), depth as i32));
    }

    /// Says whether a signal may preempt the goroutine, from here on.
    pub fn set_preemptible(&mut self, is_preemptible: bool) {
        let attrs = self.decisions.func.attrs;
        let is_preemptible =
            is_preemptible && !attrs.no_split && !attrs.in_runtime && !self.has_vectors;
        self.tables
            .preemption
            .push((self.out.assembler.here(), if is_preemptible { -1 } else { -2 }));
    }

    pub fn set_stack_map(&mut self, index: i32) {
        self.tables.stack_map.push((self.out.assembler.here(), index));
    }

    pub fn set_stored_arguments(&mut self, index: i32) {
        if self.tables.stored_arguments.last().map_or(-1, |last| last.1) != index {
            self.tables.stored_arguments.push((self.out.assembler.here(), index));
        }
    }

    /// The memory at `offset` from a place on the stack.
    pub fn stack(&self, place: Place, offset: i32) -> Rm {
        Rm::at(RSP, self.stack_offset(place).wrapping_add(offset))
    }

    fn stack_offset(&self, place: Place) -> i32 {
        match place {
            Place::Local(offset) => offset as i32,
            Place::Argument(offset) => (self.depth + 8 + offset) as i32,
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
        let (base, start) = match address.base {
            Base::Operand => (base, 0),
            Base::Symbol(sym) => return Rm::symbol(sym, address.offset),
            Base::Constant(value) => return self.constant(value),
            Base::Object(object) => {
                (Some(RSP), self.stack_offset(self.decisions.frame.place(object)))
            }
            Base::Outgoing => (Some(RSP), 0),
            Base::Incoming => (Some(RSP), self.stack_offset(Place::Argument(0))),
            Base::ReturnAddress => (Some(RSP), self.depth as i32),
            Base::Goroutine => (Some(GOROUTINE), 0),
        };
        Rm::Memory(
            base,
            index.map(|index| (index, address.shift)),
            start.wrapping_add(address.offset),
        )
    }

    pub fn constant(&self, value: Virtual) -> Rm {
        let Kind::Constant(bits) = self.decisions.code.virtuals[value].kind else {
            unreachable!("only constants are read from the pool")
        };
        Rm::Linked(Target::Constant(bits as u64), 0)
    }

    pub fn instruction(&mut self, at: u32, inst: &Inst, block: Block, next: Option<Label>) {
        if let MachineOp::Nothing = inst.op {
            return;
        }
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
            MachineOp::Copy => self.copy(fields.reg(), fields.rm()),
            MachineOp::Read(reg) => self.copy(fields.reg(), reg.into()),
            MachineOp::Add { is_wide } => self.add(fields, is_wide, inst.immediate),
            MachineOp::Call { target, restores } => {
                self.set_stack_map(self.maps.at_call(at) as i32);
                let stored = self.tables.arguments.call(self.decisions, at);
                self.set_stored_arguments(stored);
                if let Some(target) = target {
                    self.asm().call(target);
                } else {
                    // Delve steps into a call through a register, but not through memory.
                    self.copy(R12, fields.rm());
                    self.asm().relocate(Target::IndirectCall, 0);
                    self.asm().with_immediate(Encoding::CALL, R12, 0);
                }
                if restores {
                    self.restore_fixed_registers();
                }
                self.resume_preemption();
            }
            MachineOp::Jump => self.jump(self.successor(block, 0), next),
            MachineOp::Branch(condition) => self.branch(condition, block, next),
            MachineOp::Switch(table) => self.switch(block, table, fields),
            MachineOp::Return => {
                self.epilogue();
                self.resume_preemption();
            }
            MachineOp::Trap => self.trap(),
            MachineOp::Statement => {
                let here = self.asm().here();
                self.tables.recorder.landmarks.first_statement.get_or_insert(here);
                self.asm().bytes(&[0x90]);
            }
            MachineOp::LeaveVectors => self.asm().bytes(&[0xc5, 0xf8, 0x77]),
            _ => self.sequence(at, inst, fields),
        }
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

    pub fn trap(&mut self) {
        self.asm().bytes(&[0xcc]);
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

    fn finish(self) -> Function {
        let Self { decisions, out, tables, shape, .. } = self;
        let (func, assembler) = (decisions.func, &mut out.assembler);
        let end = assembler.here();
        tables.recorder.landmarks.code_end = end;
        let missing = tables
            .positions
            .locate_inlined_calls::<Amd64>(func, end, |it| assembler.is_padding(it));
        assembler.bytes(&vec![0xcc; missing]);
        let align = if self.placement.sequence.iter().any(|it| it.1 > 0) { 64 } else { 16 };
        let code = assembler.finish(align);
        let jump_table = |&(block, table): &(Block, TableId)| {
            let targets =
                func.tables[table].iter().map(|&index| func.successor(block, index as usize));
            let labels = targets.map(|to| Label(self.placement.targets[to].index() as u32));
            labels.map(|label| assembler.offset_of(label)).collect()
        };
        let encoded = Encoded {
            code,
            align,
            relocs: &assembler.relocs,
            jump_tables: out.jump_tables.iter().map(jump_table).collect(),
            frame_size: shape.depth,
            checks_stack: shape.checks_stack,
        };
        tables.finish(decisions, self.maps, encoded, || assembler.translator())
    }
}
