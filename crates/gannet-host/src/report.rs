//! What a build says while it runs. The command line decides what to show.

use std::time::{Duration, Instant};

/// Something that happened in a build.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A line of status for the user.
    Notice(&'a str),
    /// This scratch directory will not be removed.
    WorkKept(&'a str),
    /// An outside tool is about to run, with this shell command.
    Command(&'a str),
    /// This many more packages have to be brought up to date.
    Planned(usize),
    /// A package is about to be compiled.
    Compiling {
        /// Its name in messages.
        package: &'a str,
        /// The change that calls for it.
        reason: &'a str,
    },
    /// A package is up to date, or has failed.
    Finished,
    /// Nothing more can be done for the packages that were planned.
    Done,
    /// A step is over.
    Timed(Timing<'a>),
}

/// The time that one step took.
#[derive(Clone, Copy, Debug)]
pub struct Timing<'a> {
    /// The kind of step, such as `check` or `link`.
    pub step: &'static str,
    /// The package that it was for.
    pub package: &'a str,
    /// When it began. It ends as it is reported.
    pub start: Instant,
    /// The processor time of each of the compiler's phases.
    pub phases: &'a [(&'static str, Duration)],
}

/// Receives events, from any thread.
pub trait Reporter: Send + Sync {
    /// Called as each event happens.
    fn report(&self, event: Event<'_>);
}

/// A reporter for work that the user need not hear of.
pub struct Silent;

impl Reporter for Silent {
    fn report(&self, _: Event<'_>) {}
}
