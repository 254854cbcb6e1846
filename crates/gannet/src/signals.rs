//! What Ctrl-C, Ctrl-\ and `kill` do: stop every child and clean up, or reach the user's code.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use gannet_build::process::{signal_programs, stop_everything, stop_tools};
use gannet_build::system::{Signal, listen};
use gannet_build::{Context, Result};

/// The user's code that Gannet is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Running {
    /// It alone says what a signal means.
    Program,
    /// Those that have begun say what an interrupt means, and what they print of it is shown.
    Tests,
}

static RUNNING: OnceLock<Running> = OnceLock::new();
static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// From now on, an interrupt stops the build.
pub fn handle() -> Result<()> {
    listen(receive).cannot("handle", "signals")
}

fn receive(signal: Signal, is_from_terminal: bool) {
    match (RUNNING.get(), signal) {
        (None, _) | (Some(Running::Tests), Signal::Terminate) => stop_everything(signal),
        _ => WAS_INTERRUPTED.store(true, Ordering::Relaxed),
    }
    stop_tools();
    // The terminal sends its signals to the program as well.
    if !is_from_terminal {
        signal_programs(signal);
    }
}

/// From now on, signals are for the user's code.
pub fn leave_to(code: Running) {
    _ = RUNNING.set(code);
}

/// Whether the user has asked for an end, so that nothing more should be started.
pub fn was_interrupted() -> bool {
    WAS_INTERRUPTED.load(Ordering::Relaxed)
}
