//! A hash set of ids that any thread reads without a lock. Most lookups find what they look for.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock, PoisonError};

const SHARDS: usize = 16;
/// The slots in a shard's first table. Each later one has four times as many.
const FIRST_SIZE: usize = 256;

/// Ids by the hashes of what they stand for.
pub struct Index([Shard; SHARDS]);

/// It is aligned so that no two share a line of the processor's cache.
#[repr(align(64))]
struct Shard {
    /// Which of the tables is in use. The earlier ones stay, since a thread may be reading one.
    current: AtomicUsize,
    /// Each is probed linearly. A slot has a part of a hash above an id plus one, or is zero.
    tables: [OnceLock<Box<[AtomicU64]>>; 12],
    /// The number of ids. Only its holder writes.
    count: Mutex<usize>,
}

impl Index {
    pub const fn new() -> Self {
        const fn shard() -> Shard {
            let tables = [const { OnceLock::new() }; 12];
            Shard { current: AtomicUsize::new(0), tables, count: Mutex::new(0) }
        }
        Self([const { shard() }; SHARDS])
    }

    /// The id with this `hash` that `is_it` accepts, or else the one that `make` gives.
    #[inline]
    pub fn find_or_add(
        &self,
        hash: u64,
        is_it: impl Fn(u32) -> bool,
        make: impl FnOnce() -> u32,
    ) -> u32 {
        let (shard, hash) = (&self.0[(hash >> 32) as usize % SHARDS], hash as u32);
        search(shard.table(), hash, &is_it).unwrap_or_else(|_| shard.add(hash, is_it, make))
    }
}

impl Shard {
    #[inline]
    fn table(&self) -> &[AtomicU64] {
        self.tables[self.current.load(Acquire)].get_or_init(|| empty(FIRST_SIZE))
    }

    fn add(&self, hash: u32, is_it: impl Fn(u32) -> bool, make: impl FnOnce() -> u32) -> u32 {
        let mut count = self.count.lock().unwrap_or_else(PoisonError::into_inner);
        let table = self.table();
        search(table, hash, &is_it).unwrap_or_else(|free| {
            let id = make();
            free.store(u64::from(hash) << 32 | u64::from(id + 1), Release);
            *count += 1;
            if *count > table.len() / 4 * 3 {
                self.grow(table);
            }
            id
        })
    }

    #[cold]
    fn grow(&self, old: &[AtomicU64]) {
        let next = self.current.load(Relaxed) + 1;
        let new = self.tables[next].get_or_init(|| empty(4 * old.len()));
        for word in old.iter().map(|slot| slot.load(Relaxed)).filter(|&word| word != 0) {
            let free = search(new, (word >> 32) as u32, &|_| false);
            free.expect_err("nothing is accepted").store(word, Relaxed);
        }
        self.current.store(next, Release);
    }
}

fn empty(size: usize) -> Box<[AtomicU64]> {
    (0..size).map(|_| AtomicU64::new(0)).collect()
}

/// The id that is looked for, or else the free slot where it belongs.
#[inline]
fn search<'a>(
    table: &'a [AtomicU64],
    hash: u32,
    is_it: &impl Fn(u32) -> bool,
) -> Result<u32, &'a AtomicU64> {
    let mut at = hash as usize;
    loop {
        let slot = &table[at & (table.len() - 1)];
        match slot.load(Acquire) {
            0 => return Err(slot),
            word if (word >> 32) as u32 == hash && is_it(word as u32 - 1) => {
                return Ok(word as u32 - 1);
            }
            _ => at += 1,
        }
    }
}
