//! What a profile says of one function's source. It goes with that [`Source`](crate::Source), so it
//! survives every pass, and follows the code into whichever function inlines it.
//!
//! Weights are shares of the program's time, of which the whole is [`SampleData::WHOLE`]. Lines are
//! numbered as those of positions are.

use gannet_base::{Sym, define_interned};
use serde::{Deserialize, Serialize};

use crate::{Func, Pos};

define_interned! {
    /// An interned [`SampleData`].
    pub struct Samples(SampleData);
}

/// Where one function's time goes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SampleData {
    /// The weight of its own instructions.
    pub own: u32,
    /// The same, with all that it calls.
    pub total: u32,
    /// The weight of one sample.
    pub grain: u32,
    /// In order. There are none if the profile does not have them, or was made before an edit.
    pub lines: Vec<SampledLine>,
    /// In the order of their lines.
    pub calls: Vec<SampledCall>,
}

/// The time of one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SampledLine {
    /// The line.
    pub line: u32,
    /// Its weight without what it calls, which may be 0.
    pub own: u32,
}

/// The time that one line spends in one callee.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SampledCall {
    /// The line.
    pub line: u32,
    /// The callee. If it is not named in the source, the program may not have it.
    pub callee: Sym,
    /// The time.
    pub weight: u32,
    /// The callee is reached through an interface or a func value.
    pub is_indirect: bool,
}

impl SampleData {
    /// The weight of the whole program.
    pub const WHOLE: u32 = 1 << 14;

    /// The calls on `line`.
    pub fn calls_on(&self, line: u32) -> impl Iterator<Item = &SampledCall> + Clone {
        let first = self.calls.partition_point(|call| call.line < line);
        self.calls[first..].iter().take_while(move |call| call.line == line)
    }

    /// The samples of `line`, if it has any.
    pub fn line(&self, line: u32) -> Option<SampledLine> {
        self.lines.binary_search_by_key(&line, |it| it.line).ok().map(|index| self.lines[index])
    }
}

impl Func {
    /// What a profile says of this function, if it has samples.
    pub fn samples(&self) -> Option<Samples> {
        self.samples_at(self.pos)
    }

    /// What it says of the function whose source has `pos`.
    pub fn samples_at(&self, pos: Pos) -> Option<Samples> {
        self.sources[usize::from(pos.source)].samples
    }
}
