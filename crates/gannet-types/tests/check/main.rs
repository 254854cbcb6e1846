//! Tests of the front end through its public interface.

mod files;
mod hostile;
mod results;
mod support;
