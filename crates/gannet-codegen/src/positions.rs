//! Builds the tables of files, lines and inlined calls from the positions of instructions.
//!
//! The runtime finds the caller of an inlined function by looking up an instruction that has the
//! call's own position. Where there is none, a trap after the function's code stands in, so
//! inlining leaves nothing on any path that runs.

use std::ops::Range;

use gannet_base::{Arena, Name};
use gannet_object::{InlinedCall, PcTable};
use gannet_ssa::{FrameId, Func, Pos};
use rustc_hash::FxHashMap;

use crate::machine::Machine;

/// The positions of a function's instructions.
#[derive(Default)]
pub struct Positions {
    /// Where each run of instructions with one line starts.
    runs: Vec<(u32, Pos)>,
    /// The index of each inlined call that some instruction is inside.
    numbers: Arena<FrameId, Option<u32>>,
    /// A run for each line and source.
    run_at: FxHashMap<(u32, u16), usize>,
}

/// The finished tables.
pub struct Located {
    pub line: PcTable,
    pub inlined_table: PcTable,
    pub files: Vec<(u32, Name)>,
    pub inlined: Vec<InlinedCall>,
}

impl Positions {
    pub(crate) fn reset(&mut self) {
        self.runs.clear();
    }

    /// Gives the code from `offset` on the position `pos`, unless that is unknown.
    #[inline]
    pub fn set(&mut self, offset: u32, pos: Pos) {
        match self.runs.last_mut() {
            Some(_) if pos.line == 0 => {}
            Some(last) if (last.1.line, last.1.source) == (pos.line, pos.source) => {}
            Some(last) if last.0 == offset => last.1 = pos,
            _ => self.runs.push((offset, pos)),
        }
    }

    /// Gives the code from `offset` on to `func` itself, at the call that the code before is inside.
    pub fn leave_inlined_calls(&mut self, offset: u32, func: &Func) {
        let outer =
            |pos: &Pos| Some(func.frames[func.sources[usize::from(pos.source)].frame?].call);
        let outermost = std::iter::successors(self.runs.last().map(|run| run.1), outer).last();
        self.set(offset, outermost.unwrap_or(func.pos));
    }

    /// Makes sure that each inlined call has an instruction, given `size` bytes of code. A range that
    /// `may_vanish` is none. Returns the number of bytes to add to the code.
    pub fn locate_inlined_calls<M: Machine>(
        &mut self,
        func: &Func,
        size: u32,
        may_vanish: impl Fn(Range<u32>) -> bool,
    ) -> usize {
        self.runs.pop_if(|last| last.0 == size);
        self.numbers.reset(func.frames.len(), None);
        if func.frames.is_empty() {
            return 0;
        }
        self.run_at.clear();
        for (index, &(start, pos)) in self.runs.iter().enumerate() {
            if !may_vanish(start..self.runs.get(index + 1).map_or(size, |next| next.0)) {
                self.run_at.entry((pos.line, pos.source)).or_insert(index);
            }
            let mut frame = func.sources[usize::from(pos.source)].frame;
            while let Some(inner) = frame.filter(|&inner| self.numbers[inner].is_none()) {
                self.numbers[inner] = Some(0);
                frame = func.sources[usize::from(func.frames[inner].call.source)].frame;
            }
        }
        let (mut count, mut end) = (0, size);
        for (id, frame) in func.frames.iter() {
            if let Some(number) = &mut self.numbers[id] {
                (*number, count) = (count, count + 1);
                self.run_at.entry((frame.call.line, frame.call.source)).or_insert_with(|| {
                    self.runs.push((end, frame.call));
                    end += M::TRAP.len() as u32;
                    self.runs.len() - 1
                });
            }
        }
        // The runtime treats the address after such an instruction as one inside the function.
        (end - size + u32::from(count > 0) * M::TRAP.len() as u32) as usize
    }

    /// Where each run of instructions with one line starts.
    pub fn runs(&self) -> &[(u32, Pos)] {
        &self.runs
    }

    /// The offset of an instruction at `pos`. With any other there, the runtime might never get out
    /// of the inlined call.
    fn site_of(&self, pos: Pos) -> u32 {
        let index = self.run_at[&(pos.line, pos.source)];
        let start = self.runs[index].0;
        assert!(self.runs.get(index + 1).is_none_or(|next| next.0 > start), "a call has no code");
        start
    }

    /// The tables for `size` bytes of code, whose offsets are `translate`d.
    pub(crate) fn finish(
        &mut self,
        func: &Func,
        mut translate: impl FnMut(u32) -> u32,
        size: u32,
    ) -> Located {
        self.runs.iter_mut().for_each(|run| run.0 = translate(run.0));
        let source = |pos: Pos| func.sources[usize::from(pos.source)];
        let number = |pos: Pos| source(pos).frame.and_then(|frame| self.numbers[frame]);
        let runs = self.runs.iter();
        let mut files = Vec::<(u32, Name)>::new();
        for &(offset, pos) in runs.clone() {
            if files.last().is_none_or(|last| last.1 != source(pos).file) {
                files.push((offset, source(pos).file));
            }
        }
        let used = func.frames.iter().filter(|&(id, _)| self.numbers[id].is_some());
        let inlined: Vec<_> = used
            .map(|(_, frame)| InlinedCall {
                parent: number(frame.call),
                callee: frame.callee,
                file: source(frame.call).file,
                line: frame.call.line,
                site: self.site_of(frame.call),
            })
            .collect();
        let frames = runs.clone().map(|&(at, pos)| (at, number(pos).map_or(-1, |it| it as i32)));
        Located {
            line: PcTable::new(runs.map(|&(offset, pos)| (offset, pos.line as i32)), size),
            inlined_table: if inlined.is_empty() {
                PcTable::default()
            } else {
                PcTable::new(frames, size)
            },
            files,
            inlined,
        }
    }
}
