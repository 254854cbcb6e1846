//! Shows a build's events: status lines, and a progress bar on a terminal once a second has passed.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use gannet_build::{Context, Event, Reporter, Result};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::arguments::Verbosity;
use crate::timings::Timings;

const QUIET_TIME: Duration = Duration::from_secs(1);

/// The reporter of the command line.
pub struct Terminal {
    verbosity: Verbosity,
    /// The bar, unless standard error is not a terminal, and when the work that it shows began.
    progress: Mutex<Option<(ProgressBar, Instant)>>,
    /// The steps so far, if a trace was asked for.
    pub timings: Option<Timings>,
}

impl Terminal {
    pub fn new(verbosity: Verbosity, is_timed: bool) -> Arc<Self> {
        Arc::new(Self {
            verbosity,
            progress: Mutex::new(None),
            timings: is_timed.then(Timings::new),
        })
    }

    /// Takes the bar away, so that other output can follow.
    pub fn clear(&self) {
        let taken = self.progress.lock().unwrap_or_else(PoisonError::into_inner).take();
        taken.inspect(|(bar, _)| bar.finish_and_clear());
    }

    fn start_bar(&self, count: usize) {
        self.clear();
        let style = ProgressStyle::with_template("Building [{bar:30}] {pos}/{len} {wide_msg}");
        let bar = ProgressBar::hidden()
            .with_style(style.expect("the template is right").progress_chars("=> "));
        bar.set_length(count as u64);
        *self.progress.lock().unwrap_or_else(PoisonError::into_inner) = Some((bar, Instant::now()));
    }

    fn bar(&self) -> Option<ProgressBar> {
        let (bar, start) = self.progress.lock().unwrap_or_else(PoisonError::into_inner).clone()?;
        if bar.is_hidden() && start.elapsed() > QUIET_TIME {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        Some(bar)
    }

    fn line(&self, text: &str) {
        let write = || _ = io::stderr().write_all(format!("{text}\n").as_bytes());
        self.bar().map_or_else(write, |bar| bar.suspend(write));
    }
}

impl Reporter for Terminal {
    fn report(&self, event: Event<'_>) {
        match event {
            Event::WorkKept(path) => self.line(&format!("WORK={path}")),
            Event::Notice(text) => self.line(&format!("gannet: {text}")),
            Event::Command(line) if self.verbosity.commands => self.line(line),
            Event::Planned(count) if io::stderr().is_terminal() => self.start_bar(count),
            Event::Compiling { package, reason } => {
                if self.verbosity.reasons {
                    self.line(&format!("{package}: {reason}"));
                } else if self.verbosity.packages {
                    self.line(package);
                }
                self.bar().inspect(|bar| bar.set_message(package.to_owned()));
            }
            Event::Finished => _ = self.bar().inspect(|bar| bar.inc(1)),
            Event::Done => self.clear(),
            Event::Timed(timing) => {
                _ = self.timings.as_ref().inspect(|timings| timings.add(timing))
            }
            Event::Command(_) | Event::Planned(_) => {}
        }
    }
}

/// Writes to standard output. A reader that has seen enough, as `head` does, is no error.
pub fn print(text: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    let mut output = io::stdout().lock();
    match output.write_all(text.as_ref()).and_then(|()| output.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.cannot("write to", "standard output"),
    }
}
