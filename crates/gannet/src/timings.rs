//! The trace that `--timings` writes, in the Chrome trace event format.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use gannet_build::{Context, Result, Timing};
use serde_json::{Map, Value, json};

/// One complete event for each step. Its `args` are the microseconds of each compiler phase.
pub struct Timings {
    start: Instant,
    events: Mutex<Vec<Value>>,
}

impl Timings {
    pub fn new() -> Self {
        Self { start: Instant::now(), events: Mutex::default() }
    }

    pub fn add(&self, Timing { step, package, start, phases }: Timing<'_>) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static THREAD: usize = THREADS.fetch_add(1, Ordering::Relaxed));
        let phases = phases.iter().map(|&(name, time)| (name.to_owned(), json!(time.as_micros())));
        let event = json!({
            "name": format!("{step} {package}").trim_end(),
            "cat": step,
            "ph": "X",
            "ts": (start - self.start).as_micros(),
            "dur": start.elapsed().as_micros(),
            "pid": 1,
            "tid": THREAD.with(|&number| number),
            "args": phases.collect::<Map<_, _>>(),
        });
        self.events.lock().unwrap_or_else(PoisonError::into_inner).push(event);
    }

    pub fn write(&self, path: &str) -> Result<()> {
        let events = self.events.lock().unwrap_or_else(PoisonError::into_inner);
        std::fs::write(path, format!("{}\n", json!({ "traceEvents": *events })))
            .cannot("write", path)
    }
}
