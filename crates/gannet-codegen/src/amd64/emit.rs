//! Writes the allocated instructions and their moves as machine code, with the tables that go
//! with it. Paths that rarely run are put off to the end of the function.

use gannet_object::{CodeReloc, Function, FunctionFlags, PcTable, PcTables, Target};
use gannet_ssa::{Block, Pos, TableId, Ty};

use super::assembler::{Assembler, Label, Rm};
use super::encoding::{Alu, Condition, Encoding, MERGES};
use super::prologue::{Shape, argument_info};
use super::sequences::SlowPath;
use super::{Address, Base, GOROUTINE, MachineOp, RSP, Role, SCRATCH, ZERO};
use crate::code::{Inst, Kind, Need, Virtual, traits};
use crate::frame::Place;
use crate::moves::{Decisions, Location, Move, Moves};
use crate::placement::Placement;
use crate::positions::Positions;
use crate::registers::{Class, Reg};
use crate::stack_maps::{Maps, defer_table, stack_objects};

/// The changes of one table, by their offsets in the draft.
pub type Changes = Vec<(u32, i32)>;

/// The memory that emission reuses.
#[derive(Default)]
pub struct Emission {
    pub(super) assembler: Assembler,
    pub(super) positions: Positions,
    pub(super) stack_depth: Changes,
    pub(super) preemption: Changes,
    pub(super) stack_map: Changes,
    pub(super) bounds: Changes,
    pub(super) slow_paths: Vec<SlowPath>,
    jump_tables: Vec<(Block, TableId)>,
}

/// The operands of an instruction, by their roles.
#[derive(Clone, Copy, Default)]
pub(super) struct Fields {
    pub reg: Option<Reg>,
    pub rm: Option<Rm>,
    pub extra: Option<Reg>,
    index: Option<Reg>,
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
    /// The instruction after the last one that a test for write barriers covers.
    pub barriers_end: u32,
    pub out: &'a mut Emission,
}

impl Emission {
    /// The function that the decisions describe.
    pub fn emit(
        &mut self,
        decisions: Decisions,
        moves: &Moves,
        maps: &Maps,
        placement: &Placement,
    ) -> Function {
        self.assembler.reset(decisions.func.blocks.len());
        self.positions.reset();
        for changes in
            [&mut self.stack_depth, &mut self.preemption, &mut self.stack_map, &mut self.bounds]
        {
            changes.clear();
        }
        self.jump_tables.clear();
        let mut emitter = Emitter {
            decisions,
            moves,
            maps,
            placement,
            shape: Shape::of(decisions),
            barriers_end: 0,
            out: self,
        };
        let growth = emitter.prologue();
        emitter.blocks();
        emitter.slow_paths();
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
        self.out.positions.set(self.out.assembler.here(), pos);
    }

    /// Says how far the stack pointer is below its value on entry, from here on.
    pub fn set_depth(&mut self, depth: u32) {
        self.out.stack_depth.push((self.out.assembler.here(), depth as i32));
    }

    /// Says whether a signal may preempt the goroutine, from here on.
    pub fn set_preemptible(&mut self, is_preemptible: bool) {
        let attrs = self.decisions.func.attrs;
        let is_preemptible = is_preemptible && !attrs.no_split && !attrs.in_runtime;
        self.out.preemption.push((self.out.assembler.here(), if is_preemptible { -1 } else { -2 }));
    }

    pub fn set_stack_map(&mut self, index: i32) {
        self.out.stack_map.push((self.out.assembler.here(), index));
    }

    fn label(&self, block: Block) -> Label {
        Label(self.placement.targets[block].index() as u32)
    }

    fn blocks(&mut self) {
        let (code, moves) = (self.decisions.code, self.moves);
        let sequence = &self.placement.sequence;
        let mut loop_end = None;
        for (index, &(block, loop_length)) in sequence.iter().enumerate() {
            if loop_length > 0 {
                let end = self.asm().new_label();
                self.asm().align_loop(end);
                loop_end = Some((index + loop_length as usize - 1, end));
            }
            let label = self.label(block);
            self.asm().bind(label);
            let next = sequence.get(index + 1).map(|&(next, _)| self.label(next));
            let mut moves = moves.of(block).iter().peekable();
            for at in code.range(block) {
                let inst = &code.insts[at as usize];
                if !matches!(inst.op, MachineOp::Nothing) {
                    self.locate(inst.pos);
                }
                while let Some(step) = moves.next_if(|step| step.at == at) {
                    self.step(step, inst.is(traits::READS_FLAGS));
                }
                self.instruction(at, inst, block, next);
            }
            if let Some((_, end)) = loop_end.take_if(|&mut (last, _)| last == index) {
                self.asm().bind(end);
            }
        }
    }

    /// The memory at `offset` from a place on the stack.
    pub fn stack(&self, place: Place, offset: i32) -> Rm {
        Rm::at(RSP, self.stack_offset(place).wrapping_add(offset))
    }

    fn stack_offset(&self, place: Place) -> i32 {
        match place {
            Place::Local(offset) => offset as i32,
            Place::Argument(offset) => (self.shape.depth + 8 + offset) as i32,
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
            Base::ReturnAddress => (Some(RSP), self.shape.depth as i32),
            Base::Goroutine => (Some(GOROUTINE), 0),
        };
        Rm::Memory(
            base,
            index.map(|index| (index, address.shift)),
            start.wrapping_add(address.offset),
        )
    }

    fn constant(&self, value: Virtual) -> Rm {
        let Kind::Constant(bits) = self.decisions.code.virtuals[value].kind else {
            unreachable!("only constants are read from the pool")
        };
        Rm::Linked(Target::Constant(bits as u64), 0)
    }

    fn instruction(&mut self, at: u32, inst: &Inst, block: Block, next: Option<Label>) {
        if let MachineOp::Nothing = inst.op {
            return;
        }
        let fields = self.fields(inst);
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
                if let Some(target) = target {
                    self.asm().call(target);
                } else {
                    self.asm().relocate(Target::IndirectCall, 0);
                    self.asm().with_immediate(Encoding::CALL, fields.rm(), 0);
                }
                if restores {
                    self.restore_fixed_registers();
                }
                self.resume_preemption();
            }
            MachineOp::Jump => self.jump(self.successor(block, 0), next),
            MachineOp::Branch(condition) => self.branch(condition, block, next),
            MachineOp::Switch(table) => {
                let target = Target::JumpTable(self.out.jump_tables.len() as u32);
                self.out.jump_tables.push((block, table));
                self.asm().with_register(
                    Encoding::LOAD_ADDRESS,
                    fields.extra(),
                    Rm::Linked(target, 0),
                );
                let entry = Rm::Memory(fields.extra, fields.index.map(|index| (index, 3)), 0);
                self.asm().with_immediate(Encoding::JUMP, entry, 0);
            }
            MachineOp::Return => {
                self.epilogue();
                self.resume_preemption();
            }
            MachineOp::Trap => self.trap(),
            MachineOp::LeaveVectors => self.asm().bytes(&[0xc5, 0xf8, 0x77]),
            _ => self.sequence(at, inst, fields),
        }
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

    fn successor(&self, block: Block, index: usize) -> Label {
        self.label(self.decisions.func.successor(block, index))
    }

    fn jump(&mut self, to: Label, next: Option<Label>) {
        if next != Some(to) {
            self.asm().jump(to);
        }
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
        // With neither next, the conditional jump takes the likelier, which is the earlier.
        if next == Some(taken) || next != Some(other) && other.0 < taken.0 {
            (condition, taken, other) = (condition.negated(), other, taken);
        }
        self.asm().jump_if(condition, taken);
        self.jump(other, next);
    }

    fn step(&mut self, step: &Move, keeps_flags: bool) {
        let transfer = |reg: Reg, scalar: fn(Ty) -> Encoding, vector| match (reg.class(), step.size)
        {
            (Class::Integer, size) => scalar(Ty::integer(size.into()).unwrap_or(Ty::I64)),
            (Class::Float, 4) => scalar(Ty::F32),
            (Class::Float, 16) => vector,
            (Class::Float, _) => scalar(Ty::F64),
        };
        match (step.to, step.from) {
            _ if u32::from(step.size) == Ty::Vector.size() => self.vector_step(step),
            (Location::Register(to), Location::Register(from)) if step.is_swap => {
                self.swap(to, from)
            }
            (Location::Register(to), Location::Register(from)) => {
                self.around_scratch(to, Some(from), |emitter| emitter.copy(to, from.into()));
            }
            (Location::Register(to), Location::Stack(from)) => {
                let (from, load) =
                    (self.stack(from, 0), transfer(to, Encoding::load, Encoding::LOAD_VECTOR));
                self.around_scratch(to, None, |it| it.asm().with_register(load, to, from));
            }
            (Location::Register(to), Location::Recomputed(value)) => {
                self.recompute(to, value, keeps_flags)
            }
            (Location::Stack(to), from) => {
                let to = self.stack(to, 0);
                match from {
                    Location::Register(from) => {
                        let store = transfer(from, Encoding::store, Encoding::STORE_VECTOR);
                        self.around_scratch(RSP, Some(from), |it| {
                            it.asm().with_register(store, from, to)
                        });
                    }
                    Location::Stack(from) => {
                        self.copy(SCRATCH, self.stack(from, 0));
                        self.asm().with_register(Encoding::store(Ty::F64), SCRATCH, to);
                    }
                    Location::Recomputed(value) => self.recompute_on_stack(to, value),
                }
            }
            (Location::Recomputed(_), _) => unreachable!("nothing is moved to a constant"),
        }
    }

    fn vector_step(&mut self, step: &Move) {
        let [to, from] = [step.to, step.from].map(|location| match location {
            Location::Register(reg) => Rm::Register(reg),
            Location::Stack(place) => self.stack(place, 0),
            Location::Recomputed(_) => unreachable!("no vector is a constant"),
        });
        match (to, from) {
            (Rm::Register(first), Rm::Register(second)) if step.is_swap => {
                for (to, from) in [(SCRATCH, first), (first, second), (second, SCRATCH)] {
                    self.asm().with_register(Encoding::LOAD_LONG, to, from);
                }
            }
            (Rm::Register(to), _) => self.asm().with_register(Encoding::LOAD_LONG, to, from),
            (_, Rm::Register(from)) => self.asm().with_register(Encoding::STORE_LONG, from, to),
            _ => {
                self.asm().with_register(Encoding::LOAD_LONG, SCRATCH, from);
                self.asm().with_register(Encoding::STORE_LONG, SCRATCH, to);
            }
        }
    }

    /// Makes a move. Preemption would miss a pointer whose only copy is in the scratch register,
    /// so it is off from a move into that register to the move out of it.
    fn around_scratch(&mut self, to: Reg, from: Option<Reg>, emit: impl FnOnce(&mut Self)) {
        if to == SCRATCH {
            self.set_preemptible(false);
        }
        emit(self);
        if from == Some(SCRATCH) {
            self.set_preemptible(true);
        }
    }

    /// Ends the pause that passing a float in the scratch register began, if there is one.
    fn resume_preemption(&mut self) {
        if self.out.preemption.last().is_some_and(|&(_, value)| value == -2) {
            self.set_preemptible(true);
        }
    }

    fn swap(&mut self, first: Reg, second: Reg) {
        if first.class() == Class::Integer {
            return self.asm().with_register(Encoding::exchange(Ty::I64), first, second);
        }
        for (to, from) in [(first, second), (second, first), (first, second)] {
            self.asm().with_register(Encoding::XOR_VECTOR, to, from);
        }
    }

    fn recompute(&mut self, to: Reg, value: Virtual, keeps_flags: bool) {
        let address = match (self.decisions.code.virtuals[value].kind, to.class()) {
            (Kind::Constant(0), Class::Float) => {
                return self.asm().with_register(Encoding::XOR_VECTOR, to, to);
            }
            (Kind::Constant(_), Class::Float) => return self.copy(to, self.constant(value)),
            (Kind::Constant(0), _) if !keeps_flags => {
                return self.asm().with_register(Encoding::alu(Alu::Xor, Ty::I32), to, to);
            }
            (Kind::Constant(bits), _) => return self.asm().load_integer(to, bits),
            (Kind::SymbolAddress(sym, offset), _) => Rm::symbol(sym, offset),
            (Kind::ObjectAddress(object, offset), _) => {
                self.stack(self.decisions.frame.place(object), offset)
            }
            (Kind::Value | Kind::Object(_), _) => unreachable!("{value} cannot be recomputed"),
        };
        self.asm().with_register(Encoding::LOAD_ADDRESS, to, address);
    }

    fn recompute_on_stack(&mut self, to: Rm, value: Virtual) {
        match self.decisions.code.virtuals[value].kind {
            Kind::Constant(0) => self.asm().with_register(Encoding::store(Ty::F64), ZERO, to),
            Kind::Constant(bits) if i32::try_from(bits).is_ok() => {
                self.asm().with_immediate(Encoding::store_immediate(Ty::I64), to, bits as i32);
            }
            Kind::Constant(_) => {
                self.copy(SCRATCH, self.constant(value));
                self.asm().with_register(Encoding::store(Ty::F64), SCRATCH, to);
            }
            _ => {
                // No integer register is free, so one waits in the scratch register.
                let borrowed = super::R12;
                self.around_scratch(SCRATCH, Some(SCRATCH), |emitter| {
                    emitter.copy(SCRATCH, borrowed.into());
                    emitter.recompute(borrowed, value, true);
                    emitter.asm().with_register(Encoding::store(Ty::I64), borrowed, to);
                    emitter.copy(borrowed, SCRATCH.into());
                });
            }
        }
    }

    fn finish(self) -> Function {
        let Self { decisions, out, shape, .. } = self;
        let func = decisions.func;
        let missing = out.positions.locate_inlined_calls(func, out.assembler.here());
        out.assembler.bytes(&vec![0xcc; missing]);
        let align = if self.placement.sequence.iter().any(|it| it.1 > 0) { 64 } else { 16 };
        let code = out.assembler.finish(align);
        let (assembler, size) = (&out.assembler, code.len() as u32);
        let table = |changes: &Changes| {
            let mut translate = assembler.translator();
            PcTable::new(changes.iter().map(|&(at, value)| (translate(at), value)), size)
        };
        let located = out.positions.finish(func, assembler.translator(), size);
        let marks = func.marks.iter().map(|mark| CodeReloc {
            offset: 0,
            target: Target::Symbol(mark.kind, mark.target),
            addend: mark.addend,
        });
        let mut translate = assembler.translator();
        let relocs =
            assembler.relocs.iter().map(|&it| CodeReloc { offset: translate(it.offset), ..it });
        let jump_table = |&(block, table): &(Block, TableId)| {
            let targets =
                func.tables[table].iter().map(|&index| func.successor(block, index as usize));
            let labels = targets.map(|to| Label(self.placement.targets[to].index() as u32));
            labels.map(|label| assembler.offset_of(label)).collect()
        };
        let [argument_maps, local_maps] = self.maps.finish();
        Function {
            sym: func.sym,
            flags: FunctionFlags {
                shared: func.attrs.shared,
                no_split: !shape.checks_stack,
                reflects_methods: func.attrs.reflects_methods,
                package_init: func.attrs.package_init,
                linknamed: func.attrs.linknamed,
                abi_wrapper: func.attrs.abi_wrapper,
            },
            func_id: func.attrs.func_id,
            start_line: func.pos.line,
            args_size: func.signature.frame_size,
            frame_size: shape.depth,
            align,
            relocs: marks.chain(relocs).collect(),
            jump_tables: out.jump_tables.iter().map(jump_table).collect(),
            tables: PcTables {
                stack_depth: table(&out.stack_depth),
                line: located.line,
                inlined: located.inlined_table,
                preemption: table(&out.preemption),
                stack_map: table(&out.stack_map),
                bounds: table(&out.bounds),
            },
            code,
            files: located.files,
            inlined: located.inlined,
            argument_maps,
            local_maps,
            stack_objects: stack_objects(decisions),
            defer_table: defer_table(decisions),
            argument_info: argument_info(func.signature),
        }
    }
}
