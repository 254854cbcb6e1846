//! Instructions that take several machine instructions: atomic updates, and work on blocks of memory.

use gannet_codegen::Reg;
use gannet_ssa::{AtomicOp, Ty};
use gannet_target::{Feature, Variable};

use crate::assembler::Memory;
use crate::emit::{Emitter, Fields};
use crate::encoding::{
    self, ADD, AND, COMPARE, Condition, INVERTS, Jump, OR, SUB, Step, Transfer, atomic, extending,
    wide,
};
use crate::registers::{ADDRESS, SCRATCH, SP, SPARE, ZERO};

/// The bytes of two vectors, which one instruction moves.
const PAIR: i32 = 32;
/// The bytes that one trip of a copying or clearing loop handles.
const STRIDE: i32 = 64;
/// Up to this size, a block is handled without a loop.
const UNROLLED: i32 = 256;
const LOAD: Transfer = Transfer::load(Ty::Vector);
const STORE: Transfer = Transfer::store(Ty::Vector);

/// The offsets and sizes of the pieces, largest first, that make up `size` bytes.
fn pieces(size: i32) -> impl Iterator<Item = (i32, i32)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let piece = PAIR.min(1 << (size - start).checked_ilog2()?);
        start += piece;
        Some((start - piece, piece))
    })
}

impl Emitter<'_> {
    /// Uses the one instruction for it if the processor has that, and else the slow path.
    pub fn update(&mut self, at: u32, op: AtomicOp, ty: Ty, fields: Fields) {
        let ([old, address, operand, new], size) = (fields.all(), atomic::sized(ty));
        let resume = (!self.target.architecture.has(Feature::AtomicUpdates)).then(|| {
            self.leave_by_flag(
                at,
                (Variable::Has(Feature::AtomicUpdates), Ty::I8),
                Jump::if_zero(Ty::I32),
            )
        });
        let asm = self.asm();
        match op {
            AtomicOp::CompareAndSwap => {
                asm.copy(SPARE, operand);
                asm.op(atomic::COMPARE_AND_SWAP | size, [new, address, SPARE]);
                self.compare_old(operand, ty);
            }
            AtomicOp::And => {
                asm.op(OR | INVERTS | wide(ty), [SPARE, ZERO, operand]);
                asm.op(atomic::CLEAR | size, [old, address, SPARE]);
            }
            AtomicOp::Or => asm.op(atomic::SET | size, [old, address, operand]),
            AtomicOp::Add => asm.op(atomic::ADD | size, [old, address, operand]),
            _ => asm.op(atomic::SWAP | size, [old, address, operand]),
        }
        resume.into_iter().for_each(|label| self.asm().bind(label));
    }

    /// Compares the `ty` that was just loaded with the `expected` one.
    fn compare_old(&mut self, expected: Reg, ty: Ty) {
        self.asm().op(COMPARE | wide(ty) | extending(ty, false, 0), [ZERO, SPARE, expected]);
    }

    /// Loads and stores until no other thread has come between the two.
    pub fn update_by_loop(&mut self, op: AtomicOp, ty: Ty, fields: Fields) {
        let ([old, address, operand, new], size) = (fields.all(), atomic::sized(ty));
        self.set_preemptible(true);
        let (again, end) = (self.asm().label_here(), self.asm().new_label());
        let old = if op == AtomicOp::CompareAndSwap { SPARE } else { old };
        self.asm().op(atomic::LOAD_EXCLUSIVE | size, [old, address]);
        let mut combined = |word| {
            self.asm().op(word | wide(ty), [SPARE, old, operand]);
            SPARE
        };
        let stored = match op {
            AtomicOp::Add => combined(ADD),
            AtomicOp::And => combined(AND),
            AtomicOp::Or => combined(OR),
            AtomicOp::CompareAndSwap => {
                self.compare_old(operand, ty);
                self.asm().jump_if(Condition::NOT_EQUAL, end);
                new
            }
            _ => operand,
        };
        let asm = self.asm();
        asm.op(atomic::STORE_EXCLUSIVE | size, [stored, address, ADDRESS]);
        asm.jump_if(Jump::if_zero(Ty::I32).negated().testing(ADDRESS), again);
        asm.bind(end);
    }

    /// Loads or stores a piece of `size` bytes in the first of `regs`, or in both.
    fn transfer_piece(
        &mut self,
        loads: bool,
        regs: [Reg; 2],
        (base, offset): (Reg, i32),
        size: i32,
    ) {
        match size {
            PAIR => {
                self.asm().pair(if loads { LOAD } else { STORE }, regs, base, Step::None, offset)
            }
            _ => self.asm().access(
                Transfer::new(size as u32, true, loads),
                regs[0],
                Memory::at(base, offset),
            ),
        }
    }

    /// Runs `body` this many times, and at least once.
    fn repeat(&mut self, times: i32, counter: Reg, body: impl Fn(&mut Self)) {
        self.asm().load_integer(counter, times.into());
        let top = self.asm().label_here();
        body(self);
        self.asm().add(counter, counter, -1);
        self.asm().jump_if(Jump::if_zero(Ty::I64).negated().testing(counter), top);
    }

    /// Clears `size` bytes at `offset` from `base`.
    pub fn clear(&mut self, mut base: Reg, offset: i32, mut size: i32) {
        if base == SP && size <= STRIDE && size % 8 == 0 {
            let words = (offset..offset + size).step_by(8).map(|at| Memory::at(SP, at));
            return words.for_each(|word| self.asm().access(Transfer::store(Ty::I64), ZERO, word));
        }
        self.asm().op(encoding::CLEAR_VECTOR, [SCRATCH]);
        if offset != 0 || size > UNROLLED {
            self.asm().add(ADDRESS, std::mem::replace(&mut base, ADDRESS), offset);
        }
        if size > UNROLLED {
            self.repeat(size / STRIDE, SPARE, |emitter| {
                for _ in 0..STRIDE / PAIR {
                    emitter.asm().pair(STORE, [SCRATCH; 2], ADDRESS, Step::After, PAIR);
                }
            });
            size %= STRIDE;
        }
        pieces(size)
            .for_each(|(at, size)| self.transfer_piece(false, [SCRATCH; 2], (base, at), size));
    }

    pub fn copy_block(&mut self, fields: Fields, mut size: i32, may_overlap: bool) {
        let [vector, mut to, mut from, counter] = fields.all();
        let (regs, end) = ([SCRATCH, vector], self.asm().new_label());
        if may_overlap {
            // If the destination starts inside the source, the copy runs from the end.
            let (forward, asm) = (self.asm().new_label(), self.asm());
            asm.op(SUB | wide(Ty::I64), [SPARE, to, from]);
            asm.load_integer(counter, size.into());
            asm.op(COMPARE | wide(Ty::I64), [ZERO, SPARE, counter]);
            asm.jump_if(Condition::ABOVE_OR_EQUAL, forward);
            self.copy_backward(fields, size);
            self.asm().jump(end);
            self.asm().bind(forward);
        }
        if size > UNROLLED {
            self.asm().copy(ADDRESS, std::mem::replace(&mut from, ADDRESS));
            self.asm().copy(SPARE, std::mem::replace(&mut to, SPARE));
            self.repeat(size / STRIDE, counter, |emitter| {
                for _ in 0..STRIDE / PAIR {
                    emitter.asm().pair(LOAD, regs, ADDRESS, Step::After, PAIR);
                    emitter.asm().pair(STORE, regs, SPARE, Step::After, PAIR);
                }
            });
            size %= STRIDE;
        }
        for (offset, size) in pieces(size) {
            self.transfer_piece(true, regs, (from, offset), size);
            self.transfer_piece(false, regs, (to, offset), size);
        }
        self.asm().bind(end);
    }

    /// Copies more than a pair of vectors. The counter starts out as the `size`.
    fn copy_backward(&mut self, fields: Fields, size: i32) {
        let [vector, to, from, counter] = fields.all();
        let asm = self.asm();
        asm.op(ADD | wide(Ty::I64), [ADDRESS, from, counter]);
        asm.op(ADD | wide(Ty::I64), [SPARE, to, counter]);
        // The smallest piece lies last.
        for piece in (0..PAIR.ilog2()).map(|bit| 1 << bit).filter(|piece| size & piece != 0) {
            for (loads, base) in [(true, ADDRESS), (false, SPARE)] {
                asm.op(
                    Transfer::new(piece as u32, true, loads).stepping(Step::Before, -piece),
                    [SCRATCH, base],
                );
            }
        }
        self.repeat(size / PAIR, counter, |emitter| {
            emitter.asm().pair(LOAD, [SCRATCH, vector], ADDRESS, Step::Before, -PAIR);
            emitter.asm().pair(STORE, [SCRATCH, vector], SPARE, Step::Before, -PAIR);
        });
    }
}
