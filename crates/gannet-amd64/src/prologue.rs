//! The code that enters and leaves a function.

use gannet_codegen::StackCheck;
use gannet_object::Target;
use gannet_ssa::Ty;
use gannet_target::{System, Variable};

use crate::assembler::Rm;
use crate::emit::Emitter;
use crate::encoding::{Alu, Condition, Encoding};
use crate::registers::{GOROUTINE, R12, RBP, RSP, ZERO};

/// The prefixes that make an address count from the start of a segment.
const FS: u8 = 0x64;
const GS: u8 = 0x65;

impl Emitter<'_> {
    pub(super) fn save_frame_pointer(&mut self) {
        self.asm().short_form(&[0x50], RBP, false);
        self.set_depth(8);
        let saved = self.here();
        self.asm().with_register(Encoding::store(Ty::I64), RSP, RBP);
        self.note_frame_setup(saved);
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
        let depth = self.depth;
        if depth > 0 {
            self.move_stack_pointer(depth, 8);
            self.asm().short_form(&[0x58], RBP, false);
            self.set_depth(0);
        }
        self.asm().bytes(&[0xc3]);
        self.set_depth(depth);
        // A float may have been returned in the scratch register.
        self.resume_preemption();
    }

    /// Reloads the goroutine and zero registers, which assembly need not keep.
    pub(super) fn restore_fixed_registers(&mut self) {
        self.asm().with_register(Encoding::XOR_VECTOR, ZERO, ZERO);
        let system = self.target.system;
        if system == System::Windows {
            self.copy(GOROUTINE, Rm::symbol(Variable::GoroutineSlot.sym(), 0));
            self.asm().bytes(&[GS]);
            self.copy(GOROUTINE, Rm::at(GOROUTINE, 0));
            return self.copy(GOROUTINE, Rm::at(GOROUTINE, 0));
        }
        if self.target.loads_thread_offset() {
            // mov r14, [rip+slot]; mov r14, fs:[r14]
            self.asm().bytes(&[0x4c, 0x8b, 0x35]);
            self.asm().relocate(Target::ThreadLocal, -4);
            return self.asm().bytes(&[0, 0, 0, 0, FS, 0x4d, 0x8b, 0x36]);
        }
        // mov r14, segment:[offset]
        self.asm().bytes(&[if system == System::Linux { FS } else { GS }, 0x4c, 0x8b, 0x34, 0x25]);
        self.asm().relocate(Target::ThreadLocal, 0);
        self.asm().bytes(&[0; 4]);
    }

    pub(super) fn compare_with_guard(&mut self, check: StackCheck) {
        let StackCheck { guard, excess, may_wrap, slow_path } = check;
        if may_wrap {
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
        let (lowest, guard) = (if excess > 0 { R12 } else { RSP }, Rm::at(GOROUTINE, guard));
        self.asm().with_register(Encoding::alu(Alu::Compare, Ty::I64), lowest, guard);
        self.asm().jump_if(Condition::BELOW_OR_EQUAL, slow_path);
    }
}
