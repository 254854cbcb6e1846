//! The code that enters and leaves a function.
//!
//! The return address lies at the stack pointer, and the caller's frame pointer just below that.
//! The runtime looks for the return address there as soon as the stack pointer has moved, and
//! otherwise in its register. So the stack pointer moves in one instruction, and not before the
//! return address is stored.

use gannet_codegen::{Reg, StackCheck};
use gannet_ssa::Ty;

use crate::assembler::Memory;
use crate::emit::Emitter;
use crate::encoding::{self, COMPARE, Condition, SETS_FLAGS, SUB, Step, Transfer, extending, wide};
use crate::registers::{ADDRESS, FRAME_POINTER, GOROUTINE, LINK, SP, SPARE, ZERO};

/// The largest frame that a store can make room for by itself.
const SHORT_FRAME: u32 = 240;
const LOAD: Transfer = Transfer::load(Ty::I64);
const STORE: Transfer = Transfer::store(Ty::I64);

impl Emitter<'_> {
    /// Sets up a frame of `size` bytes where there is none.
    pub fn push_frame(&mut self, size: u32) {
        if size <= SHORT_FRAME {
            self.asm().op(STORE.stepping(Step::Before, -(size as i32)), [LINK, SP]);
            self.set_depth(size);
            self.asm().access(STORE, FRAME_POINTER, Memory::at(SP, -8));
        } else {
            // Preemption would overwrite what lies below the stack pointer.
            self.set_preemptible(false);
            self.lower_stack(size, [FRAME_POINTER, LINK]);
            self.set_depth(size);
            self.set_preemptible(true);
        }
        self.asm().add(FRAME_POINTER, SP, -8);
    }

    /// Moves the stack pointer down, after storing two words just below its new place and at it.
    pub fn lower_stack(&mut self, size: u32, words: [Reg; 2]) {
        let asm = self.asm();
        asm.add(SPARE, SP, -(size as i32));
        asm.pair(STORE, words, SPARE, Step::None, -8);
        asm.add(SP, SPARE, 0);
    }

    pub fn epilogue(&mut self) {
        let (depth, asm) = (self.depth, self.asm());
        if depth > 0 {
            if depth <= SHORT_FRAME {
                asm.access(LOAD, FRAME_POINTER, Memory::at(SP, -8));
                asm.op(LOAD.stepping(Step::After, depth as i32), [LINK, SP]);
            } else {
                asm.pair(LOAD, [FRAME_POINTER, LINK], SP, Step::None, -8);
                asm.add(SP, SP, depth as i32);
            }
            self.set_depth(0);
        }
        self.asm().word(encoding::RETURN);
        self.set_depth(depth);
    }

    pub fn compare_with_guard(&mut self, check: StackCheck) {
        let StackCheck { guard, excess, may_wrap, slow_path } = check;
        // Only the form that extends its operand can name the stack pointer.
        let (asm, form) = (self.asm(), wide(Ty::I64) | extending(Ty::I64, false, 0));
        if may_wrap {
            asm.load_integer(SPARE, excess.into());
            asm.op(SUB | SETS_FLAGS | form, [SPARE, SP, SPARE]);
            asm.jump_if(Condition::BELOW, slow_path);
        } else if excess > 0 {
            asm.add(SPARE, SP, -excess);
        }
        asm.access(LOAD, ADDRESS, Memory::at(GOROUTINE, guard));
        asm.op(COMPARE | form, [ZERO, if excess > 0 { SPARE } else { SP }, ADDRESS]);
        asm.jump_if(Condition::BELOW_OR_EQUAL, slow_path);
    }
}
