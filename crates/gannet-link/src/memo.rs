//! Results that several links of one command share.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::{Id, Result};

type Slot<T> = Arc<Mutex<Option<Arc<T>>>>;
/// Each slot, with the number of its last lookup.
type Slots<T> = FxHashMap<Id, (u64, Slot<T>)>;

/// Values by key. Each is made once while those who want it wait, and a failure is not remembered.
pub struct Memo<T> {
    limit: usize,
    /// The number of lookups so far, and the slots.
    slots: Mutex<(u64, Slots<T>)>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T> Memo<T> {
    /// One that holds the `limit` values that were last wanted.
    pub fn new(limit: usize) -> Self {
        Self { limit, slots: Mutex::default() }
    }

    pub fn get(&self, key: Id, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let slot = self.slot(key);
        let mut held = lock(&slot);
        if let Some(known) = &*held {
            return Ok(known.clone());
        }
        Ok(held.insert(Arc::new(make()?)).clone())
    }

    fn slot(&self, key: Id) -> Slot<T> {
        let (clock, slots) = &mut *lock(&self.slots);
        *clock += 1;
        let (used, slot) = slots.entry(key).or_default();
        *used = *clock;
        let slot = slot.clone();
        if slots.len() > self.limit {
            let oldest = slots.values().map(|it| it.0).min();
            slots.retain(|_, it| Some(it.0) != oldest);
        }
        slot
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn the_value_that_was_wanted_longest_ago_goes_first() {
        let memo = Memo::new(2);
        let get = |key, value| *memo.get([key; 32], || Ok(value)).unwrap();
        assert!(memo.get([1; 32], || Err(Error::Lost)).is_err());
        assert_eq!([get(1, 10), get(2, 20), get(1, 11), get(3, 30)], [10, 20, 10, 30]);
        assert_eq!([get(1, 12), get(2, 21)], [10, 21]);
    }
}
