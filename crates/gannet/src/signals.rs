//! What Ctrl-C, Ctrl-\ and `kill` do: stop every child and clean up, or reach the user's code.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use gannet_build::process::{signal_programs, stop_everything, stop_tools};
use gannet_build::{Context, Result};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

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
    let signals = SignalsInfo::<WithRawSiginfo>::new([libc::SIGINT, libc::SIGQUIT, libc::SIGTERM]);
    let mut signals = signals.cannot("handle", "signals")?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            match (RUNNING.get(), signal.si_signo) {
                (None, number) | (Some(Running::Tests), number @ libc::SIGTERM) => {
                    stop_everything(number)
                }
                _ => WAS_INTERRUPTED.store(true, Ordering::Relaxed),
            }
            stop_tools();
            // The terminal sends its signals to the program as well.
            if signal.si_code != libc::SI_KERNEL {
                signal_programs(signal.si_signo);
            }
        }
    });
    Ok(())
}

/// From now on, signals are for the user's code.
pub fn leave_to(code: Running) {
    _ = RUNNING.set(code);
}

/// Whether the user has asked for an end, so that nothing more should be started.
pub fn was_interrupted() -> bool {
    WAS_INTERRUPTED.load(Ordering::Relaxed)
}
