//! The code that enters and leaves a function, and that asks for more stack.

use gannet_base::Abi;
use gannet_codegen::{Kind, Machine};
use gannet_object::Target;
use gannet_ssa::{Func, Part, Ty};
use gannet_target::Stub;

use crate::Decisions;
use crate::assembler::{Label, Rm};
use crate::emit::Emitter;
use crate::encoding::{Alu, Condition, Encoding};
use crate::instruction::MachineOp;
use crate::machine::Amd64;
use crate::registers::{GOROUTINE, R12, RBP, RSP, ZERO};

/// A frame this small fits below the stack guard.
const SMALL_FRAME: u32 = 128;
/// Subtracting a larger frame from the stack pointer could wrap around.
const LARGE_FRAME: u32 = 4096;
/// The offsets in a goroutine of the guards for ordinary code and for the system stack.
pub const STACK_GUARD: i32 = 16;
const SYSTEM_STACK_GUARD: i32 = 24;

/// What kind of frame a function has.
#[derive(Clone, Copy)]
pub struct Shape {
    /// How far the stack pointer is below its value on entry, once the frame is set up.
    pub depth: u32,
    pub checks_stack: bool,
}

impl Shape {
    pub fn of(decisions: Decisions) -> Self {
        let Decisions { func, code, frame, .. } = decisions;
        let depth = if code.has_calls || frame.size > 0 { frame.size + 8 } else { 0 };
        let is_small_leaf = !code.has_deep_calls && depth < SMALL_FRAME;
        Self { depth, checks_stack: !func.attrs.no_split && !is_small_leaf }
    }
}

/// Where a function starts, and where it goes when its stack is too small.
pub struct Growth {
    entry: Label,
    slow_path: Label,
}

impl Emitter<'_> {
    pub(super) fn prologue(&mut self) -> Option<Growth> {
        let func = self.decisions.func;
        self.locate(func.pos);
        self.set_depth(0);
        let entry = self.asm().label_here();
        self.set_preemptible(false);
        if func.signature.abi == Abi::Zero {
            self.restore_fixed_registers();
        }
        let growth =
            self.shape.checks_stack.then(|| Growth { entry, slow_path: self.check_stack() });
        self.set_preemptible(true);
        self.tables.recorder.landmarks.checked = self.asm().here();
        if func.description.keeps_variables {
            // Tracebacks print them from there.
            self.transfer_parameters(Encoding::store);
        }
        if self.placement.framing.opens(func, Func::ENTRY) {
            self.open_frame();
            self.clear_objects();
        }
        if self.asm().here() == 0 && self.may_start_inlined() {
            // The function at an entry address must be this one, not one that was inlined.
            self.asm().bytes(&[0x90]);
        }
        growth
    }

    fn may_start_inlined(&self) -> bool {
        let Decisions { func, code, .. } = self.decisions;
        let is_inlined =
            |pos: gannet_ssa::Pos| func.sources[usize::from(pos.source)].frame.is_some();
        for inst in &code.insts {
            match inst.op {
                MachineOp::Nothing => {}
                _ if is_inlined(inst.pos) => return true,
                MachineOp::Copy => {}
                MachineOp::Jump => return !func.frames.is_empty(),
                _ => break,
            }
        }
        false
    }

    pub(super) fn open_frame(&mut self) {
        self.start_at_depth(0);
        self.save_frame_pointer();
        self.move_stack_pointer(8, self.shape.depth);
        self.depth = self.shape.depth;
    }

    /// Begins code that is entered with the stack pointer this far below its value on entry.
    pub(super) fn start_at_depth(&mut self, depth: u32) {
        self.depth = depth;
        self.set_depth(depth);
    }

    pub(super) fn save_frame_pointer(&mut self) {
        self.asm().short_form(&[0x50], RBP, false);
        self.set_depth(8);
        self.asm().with_register(Encoding::store(Ty::I64), RSP, RBP);
    }

    /// Moves the stack pointer from one depth to another.
    pub(super) fn move_stack_pointer(&mut self, from: u32, to: u32) {
        if from != to {
            let (op, amount) =
                (if to > from { Alu::Sub } else { Alu::Add }, to.abs_diff(from) as i32);
            self.asm().with_immediate(Encoding::alu_immediate(op, Ty::I64, amount), RSP, amount);
            self.set_depth(to);
        }
    }

    pub(super) fn epilogue(&mut self) {
        if self.depth > 0 {
            self.move_stack_pointer(self.depth, 8);
            self.asm().short_form(&[0x58], RBP, false);
            self.set_depth(0);
        }
        self.asm().bytes(&[0xc3]);
        self.set_depth(self.depth);
    }

    /// Reloads the goroutine and zero registers, which assembly need not keep.
    pub(super) fn restore_fixed_registers(&mut self) {
        self.asm().with_register(Encoding::XOR_VECTOR, ZERO, ZERO);
        if self.decisions.code.is_movable {
            // A library learns the offset when it is loaded: mov r14, [rip+slot]; mov r14, fs:[r14]
            self.asm().bytes(&[0x4c, 0x8b, 0x35]);
            self.asm().relocate(Target::ThreadLocal, -4);
            return self.asm().bytes(&[0, 0, 0, 0, 0x64, 0x4d, 0x8b, 0x36]);
        }
        // mov r14, fs:[offset]
        self.asm().bytes(&[0x64, 0x4c, 0x8b, 0x34, 0x25]);
        self.asm().relocate(Target::ThreadLocal, 0);
        self.asm().bytes(&[0; 4]);
    }

    fn check_stack(&mut self) -> Label {
        let slow_path = self.asm().new_label();
        let excess = self.shape.depth.saturating_sub(SMALL_FRAME) as i32;
        if self.shape.depth > LARGE_FRAME {
            self.copy(R12, RSP.into());
            self.asm().with_immediate(
                Encoding::alu_immediate(Alu::Sub, Ty::I64, excess),
                R12,
                excess,
            );
            self.asm().jump_if(Condition::BELOW, slow_path);
        } else if excess > 0 {
            self.asm().with_register(Encoding::LOAD_ADDRESS, R12, Rm::at(RSP, -excess));
        }
        let on_system_stack = self.decisions.func.attrs.system_stack;
        let guard =
            Rm::at(GOROUTINE, if on_system_stack { SYSTEM_STACK_GUARD } else { STACK_GUARD });
        let lowest = if excess > 0 { R12 } else { RSP };
        self.asm().with_register(Encoding::alu(Alu::Compare, Ty::I64), lowest, guard);
        self.asm().jump_if(Condition::BELOW_OR_EQUAL, slow_path);
        slow_path
    }

    pub(super) fn grow_stack(&mut self, growth: Growth) {
        let Decisions { func, code, .. } = self.decisions;
        self.asm().bind(growth.slow_path);
        self.locate(func.pos);
        self.set_depth(0);
        self.set_stack_map(-1);
        self.set_stored_arguments(-1);
        self.set_preemptible(false);
        self.transfer_parameters(Encoding::store);
        let helper = match (func.attrs.system_stack, code.uses_context) {
            (true, _) => Stub::SystemStackFull,
            (false, true) => Stub::GrowClosureStack,
            (false, false) => Stub::GrowStack,
        };
        self.asm().call(helper.sym());
        self.transfer_parameters(Encoding::load);
        self.asm().jump(growth.entry);
    }

    /// Stores or loads each register parameter at its spill slot, before there is a frame.
    fn transfer_parameters(&mut self, encoding: fn(Ty) -> Encoding) {
        for (part, reg) in Amd64::with_registers(&self.decisions.func.signature.get().params) {
            if let (Part::Register(ty, offset), Some(reg)) = (part, reg) {
                self.asm().with_register(encoding(ty), reg, Rm::at(RSP, 8 + offset as i32));
            }
        }
    }

    /// Clears the objects whose pointers the collector could see before the body writes them.
    fn clear_objects(&mut self) {
        let Decisions { code, frame, liveness, .. } = self.decisions;
        let pinned = code.objects.iter().filter(|&&object| code.virtuals[object].is_pinned);
        for &object in pinned.chain(liveness.live_in(Func::ENTRY)) {
            let data = &code.virtuals[object];
            let Kind::Object(layout) = data.kind else {
                panic!("{} uses a value that it does not define", self.decisions.func.sym)
            };
            if layout.has_pointers() && data.home.is_none() {
                let size = layout.size.min(64 * layout.pointers.len() as u32);
                self.clear(self.stack(frame.place(object), 0), size as i32, R12);
            }
        }
    }
}
