//! Tells tracebacks which of the parameters that came in registers are in their spill slots. The
//! runtime prints the others with a question mark.
//!
//! A parameter that is live across a call has been stored, and nothing else is ever written to its
//! slot. So it counts as stored for the rest of the block, and from the entry block on for good, as does
//! one that is stored as soon as it arrives.

use gannet_ssa::{Block, Func, Part};

use crate::code::Virtual;
use crate::machine::Machine;
use crate::moves::Decisions;

/// In the runtime's layout, bytes from here on are marks. Any other is an offset before a size.
const FIRST_MARK: u8 = 0xf0;

/// A bit for each printed scalar that came in a register.
type Mask = u16;

/// Which parameters are stored where.
#[derive(Default)]
pub struct Arguments {
    /// The offset of the first spill slot, then each distinct mask. Empty if all are always stored.
    pub table: Vec<u8>,
    /// The bit of each printed parameter that is ever in its slot.
    bits: Vec<(Virtual, Mask)>,
    after_entry: Mask,
    current: Mask,
}

impl Arguments {
    pub(crate) fn prepare<M: Machine>(&mut self, decisions: Decisions<M>) {
        let Decisions { func, code, frame, allocation, .. } = decisions;
        self.table.clear();
        self.bits.clear();
        (self.after_entry, self.current) = (0, 0);
        let spilled = || {
            let parts = func.signature.params.iter().zip(&code.parameters);
            parts.filter(|(part, _)| matches!(part, Part::Register(..)))
        };
        let first = spilled().next().and_then(|(part, _)| u8::try_from(part.offset()).ok());
        let Some((first, layout)) = first
            .zip(func.description.arguments.as_deref())
            .filter(|_| !func.description.keeps_variables)
        else {
            return;
        };
        self.table.push(first);
        let (mut bytes, mut bit) = (layout.iter(), 1);
        while let Some(&offset) = bytes.find(|&&byte| byte < FIRST_MARK) {
            bytes.next();
            if offset >= first {
                let held =
                    spilled().find(|(part, _)| part.offset() == offset.into()).and_then(|it| *it.1);
                self.bits.extend(held.filter(|&it| frame.places[it].is_some()).map(|it| (it, bit)));
                if held.is_some_and(|it| allocation.tracks[it].is_stored_at_definition()) {
                    self.after_entry |= bit;
                }
                bit <<= 1;
            }
        }
    }

    /// The index of the mask at the start of `block`.
    pub fn enter(&mut self, block: Block) -> i32 {
        self.current = if block == Func::ENTRY { 0 } else { self.after_entry };
        self.index()
    }

    /// The index of the mask from the call `at` on.
    pub fn call<M: Machine>(&mut self, decisions: Decisions<M>, at: u32) -> i32 {
        self.current |= self.after_entry;
        let known = self.current;
        for &(value, bit) in self.bits.iter().filter(|it| known & it.1 == 0) {
            let next = decisions.liveness.ranges(value).find(|range| at + 1 < range.end);
            self.current |= if next.is_some_and(|range| range.start <= at) { bit } else { 0 };
        }
        if at < decisions.code.range(Func::ENTRY).end {
            self.after_entry = self.current;
        }
        self.index()
    }

    fn index(&mut self) -> i32 {
        let Some((_, masks)) = self.table.split_first() else { return -1 };
        let bytes = self.current.to_le_bytes();
        let known = masks.chunks_exact(bytes.len()).position(|mask| mask == bytes);
        let start = known.map_or(self.table.len(), |index| 1 + index * bytes.len());
        if known.is_none() {
            self.table.extend(bytes);
        }
        start as i32
    }
}
