//! The inliner's decisions, and their reasons.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Whether a function is offered for inlining, or a call takes the offer.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub enum Verdict {
    Taken {
        cost: u32,
        limit: u32,
        /// Its paths that only panic stay in a function of their own.
        is_split: bool,
    },
    TooCostly {
        cost: u32,
        limit: u32,
    },
    Marked,
    Defers,
    NeedsFrame,
    Huge,
    Recursive,
    CallerIsFull,
    LargeFrame,
    Uninterrupted,
    TooDeep,
    NoBody,
    #[default]
    Untried,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Taken { cost, limit, .. } | Self::TooCostly { cost, limit } => {
                return write!(f, "its cost is {cost}, and the limit here {limit}");
            }
            Self::Marked => "it is marked go:noinline",
            Self::Defers => "it defers a call",
            Self::NeedsFrame => {
                "it needs a frame of its own, as when it recovers, starts a goroutine or asks for its caller"
            }
            Self::Huge => "it is far too large",
            Self::Recursive => "it is in a cycle of calls with this function",
            Self::CallerIsFull => "this function has grown too much already",
            Self::LargeFrame => "its objects would make this function's frame too large",
            Self::Uninterrupted => "it counts on not being preempted, and this function can be",
            Self::TooDeep => "it has too long a chain of inlined calls in it",
            Self::NoBody => "its body is not at hand, as for assembly",
            Self::Untried => "inlining is off, or was over before the target became known",
        })
    }
}
