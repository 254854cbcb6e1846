//! Context for internal errors.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::Sym;

/// Runs `work`. If it panics, the panic goes on with a message that names `activity` and `sym`.
pub fn while_doing<T>(activity: &str, sym: Sym, work: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let why = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        resume_unwind(Box::new(format!("while {activity} {sym}: {why}")))
    })
}
