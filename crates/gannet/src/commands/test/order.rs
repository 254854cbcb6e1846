//! Keeps the packages' output in order while their tests run side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Condvar, Mutex, PoisonError};

use gannet_build::Result;

use crate::terminal::print;

#[derive(Default)]
pub struct Order {
    /// The index of the first package that has yet to start, and the later ones that have.
    started: Mutex<(usize, BTreeSet<usize>)>,
    one_started: Condvar,
    /// The index of the next package to print, and the output of those that are waiting.
    printed: Mutex<(usize, BTreeMap<usize, Vec<u8>>)>,
}

/// A package that has yet to start. Dropping this lets the next one go.
pub struct Turn<'a> {
    order: &'a Order,
    index: usize,
}

impl Order {
    pub fn turn(&self, index: usize) -> Turn<'_> {
        Turn { order: self, index }
    }

    /// Prints the output of a package once that of all before it has been printed.
    pub fn print(&self, index: usize, output: Vec<u8>) -> Result<()> {
        let (next, waiting) = &mut *self.printed.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.insert(index, output);
        while let Some(text) = waiting.remove(next) {
            *next += 1;
            print(&text)?;
        }
        Ok(())
    }
}

impl Turn<'_> {
    /// Waits until every package before this one has started, or never will.
    pub fn wait(&self) {
        let started = self.order.started.lock().unwrap_or_else(PoisonError::into_inner);
        drop(self.order.one_started.wait_while(started, |(next, _)| *next < self.index));
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let (next, later) = &mut *self.order.started.lock().unwrap_or_else(PoisonError::into_inner);
        later.insert(self.index);
        while later.remove(next) {
            *next += 1;
        }
        self.order.one_started.notify_all();
    }
}
