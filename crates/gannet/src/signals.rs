//! What Ctrl-C and `kill` do: stop every child and clean up, or reach the user's program.

use std::sync::atomic::{AtomicBool, Ordering};

use gannet_build::process::{signal_children, stop_everything};
use gannet_build::{Context, Result};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

static PROGRAM_DECIDES: AtomicBool = AtomicBool::new(false);

/// From now on, an interrupt stops the build.
pub fn handle() -> Result<()> {
    let signals = SignalsInfo::<WithRawSiginfo>::new([libc::SIGINT, libc::SIGTERM]);
    let mut signals = signals.cannot("handle", "signals")?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            if !PROGRAM_DECIDES.load(Ordering::Relaxed) {
                stop_everything(signal.si_signo);
            }
            // The terminal sends its signals to the program as well.
            if signal.si_code != libc::SI_KERNEL {
                signal_children(signal.si_signo);
            }
        }
    });
    Ok(())
}

/// From now on, it is for the program that Gannet runs to say what an interrupt means.
pub fn leave_to_program() {
    PROGRAM_DECIDES.store(true, Ordering::Relaxed);
}
