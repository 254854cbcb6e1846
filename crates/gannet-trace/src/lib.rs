//! From a Go execution trace to the share of the processors that the collector leaves to the program.
//!
//! [`read`] replays a trace into a [`Utilization`], a step function of time, and
//! [`Utilization::worst`] finds its least mean over all windows of one size.

mod format;
mod replay;
mod utilization;

pub use replay::{Causes, read};
pub use utilization::{Utilization, Window};

/// Why a file cannot be read as a trace. Each message follows the name of the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It has no bytes.
    #[error("is empty; the program may have ended without calling `trace.Stop`")]
    Empty,
    /// It is a gzip file, as profiles are.
    #[error("is compressed with gzip, as a pprof profile is, and is not a Go execution trace")]
    Compressed,
    /// It does not start as a trace does.
    #[error("is not a Go execution trace; `go test -trace FILE` and `runtime/trace` write those")]
    Foreign,
    /// It is in the format of Go 1.N.
    #[error("is a trace in the format of Go 1.{0}, and Gannet reads only that of Go 1.26 and 1.27")]
    Version(u32),
    /// It ends too early.
    #[error("is truncated; the program may have ended without calling `trace.Stop`")]
    Truncated,
    /// It breaks the format.
    #[error("is damaged at byte {offset}: {cause}")]
    Damaged {
        /// Where that was noticed.
        offset: usize,
        /// What is wrong there.
        cause: &'static str,
    },
}

type Result<T> = std::result::Result<T, Error>;
