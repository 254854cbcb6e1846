//! Why a step of a build failed, as plain data. The command line words and prints it.

use std::fmt::Display;
use std::io;

use gannet_base::{Diagnostic, Location, Name, Note};

/// The result of a step that may fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Something that the user can put right, and that has no place in a source file.
    #[error("{0}")]
    Message(String),
    /// Mistakes in source files.
    #[error("{}", .0.first().map_or("", |diagnostic| &diagnostic.message))]
    Source(Vec<Diagnostic>),
    /// What an outside tool printed before it failed.
    #[error("{0}")]
    Tool(String),
    /// A build that Gannet does not target, which the stock go command can take over.
    #[error("{0}")]
    Unsupported(String),
    /// A download or an edit of `go.mod` is needed, which is the go command's job.
    #[error("{0}")]
    NeedsGo(String),
    /// The compiler broke one of its own invariants, and panicked with this message.
    #[error("{0}")]
    Internal(String),
    /// A cache entry is missing or damaged. The build repairs it and tries again.
    #[error("an entry of the build cache was removed or damaged during the build")]
    DamagedCache,
}

impl Error {
    /// A mistake at one place in a file. A `column` of 0 is unknown.
    pub fn at(file: &str, line: u32, column: u32, message: impl Into<String>) -> Self {
        let location = Location { file: Name::new(file), line, column };
        Self::Source(vec![Diagnostic::at(location, message)])
    }

    /// This error, reported at `location` if it has no place of its own.
    pub fn located(self, location: Location) -> Self {
        let Self::Message(message) = self else { return self };
        let mut lines = message.lines().map(str::trim_start);
        let mut diagnostic = Diagnostic::at(location, lines.next().unwrap_or_default());
        diagnostic.notes.extend(lines.map(|line| Note { place: None, message: line.to_owned() }));
        Self::Source(vec![diagnostic])
    }
}

/// Returns an [`Error::Message`] from the enclosing function.
#[macro_export]
macro_rules! fail {
    ($($argument:tt)*) => {
        return Err($crate::Error::Message(format!($($argument)*)))
    };
}

/// Says what was being done when input or output failed.
pub trait Context<T> {
    /// Words the failure as "cannot `verb` `object`: cause".
    fn cannot(self, verb: &str, object: impl Display) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn cannot(self, verb: &str, object: impl Display) -> Result<T> {
        self.map_err(|cause| Error::Message(format!("cannot {verb} {object}: {cause}")))
    }
}
