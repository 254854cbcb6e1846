//! Words the errors of a build.

use std::backtrace::Backtrace;
use std::sync::{Mutex, PoisonError};

use gannet_build::{Error, current_directory};

use crate::render::{Style, render};

/// The message of each panic so far, and where in Gannet it happened.
static PANICS: Mutex<Vec<(String, String)>> = Mutex::new(Vec::new());

/// Keeps a panic on the compiler's threads quiet until its package's failure is printed.
pub fn note_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let payload = panic.payload();
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message =
            message.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic").to_owned();
        let mut origin =
            panic.location().map(|location| format!("\tat {location}\n")).unwrap_or_default();
        // With RUST_BACKTRACE set, the nearest callers within the compiler follow.
        let backtrace = Backtrace::capture().to_string();
        let callers =
            backtrace.lines().filter_map(|line| Some(line.split_once("/crates/gannet-")?.1));
        let callers = callers.take_while(|place| !place.starts_with("build/")).skip(1).take(10);
        origin.extend(callers.map(|place| format!("\tfrom crates/gannet-{place}\n")));
        PANICS.lock().unwrap_or_else(PoisonError::into_inner).push((message, origin));
    }));
}

/// The error for a panic that nothing else caught.
pub fn last_panic() -> Error {
    let panics = PANICS.lock().unwrap_or_else(PoisonError::into_inner);
    Error::Internal(panics.last().map(|(message, _)| message.clone()).unwrap_or_default())
}

/// An error as lines for standard error.
pub fn describe(error: &Error) -> String {
    describe_in(error, Style::for_stderr())
}

/// An error as lines in some style.
pub fn describe_in(error: &Error, style: Style) -> String {
    match error {
        Error::Source(diagnostics) => {
            let directory = current_directory().unwrap_or_default();
            diagnostics.iter().map(|diagnostic| render(diagnostic, style, &directory)).collect()
        }
        Error::Tool(output) => format!("{}\n", output.trim_end()),
        Error::Internal(message) => {
            // The compiler may have put the name of the function around the first message.
            let panics = PANICS.lock().unwrap_or_else(PoisonError::into_inner);
            let origin = panics.iter().find(|(first, _)| message.contains(first));
            format!(
                "gannet: internal error: {message}\n{}\
                 \tThis is a bug in Gannet {}. Please report it, with the code that shows it.\n",
                origin.map_or("", |(_, origin)| origin),
                env!("CARGO_PKG_VERSION"),
            )
        }
        other => format!("gannet: {other}\n"),
    }
}
