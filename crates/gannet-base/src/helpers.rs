//! Shares a loop with other threads, where each of them first needs a costly copy of some tables.
//!
//! A build mostly has a package for every thread, and then a copy would be wasted. So one is made only
//! after a thread has shown that it is idle, by picking up a job that does nothing else.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// Fewer items than this do not repay a copy.
const LEAST_LEFT: usize = 128;

/// Has each index below `count` taken once: in rising order by `own`, or by a call of `help` on
/// another thread, which gets a `fork` of `state`. Gives what those calls return.
///
/// Who takes which depends on timing, so both must come to the same result for an index.
pub fn with_helpers<S, F: Send, R: Send>(
    state: &mut S,
    count: usize,
    mut own: impl FnMut(&mut S, usize),
    fork: impl Fn(&S) -> F,
    help: impl Fn(F, &mut dyn Iterator<Item = usize>) -> R + Sync,
) -> Vec<R> {
    let (next, is_idle, results) = (AtomicUsize::new(0), AtomicBool::new(false), Mutex::default());
    let take = || Some(next.fetch_add(1, Relaxed)).filter(|&index| index < count);
    let serve = |forked| {
        let result = help(forked, &mut std::iter::from_fn(take));
        Vec::push(&mut results.lock().unwrap_or_else(PoisonError::into_inner), result);
    };
    rayon::in_place_scope(|scope| {
        let (mut is_asking, mut threads) = (false, 1);
        while let Some(index) = take() {
            if count - index >= LEAST_LEFT * threads && threads < rayon::current_num_threads() {
                if !std::mem::replace(&mut is_asking, true) {
                    scope.spawn(|_| is_idle.store(true, Relaxed));
                } else if is_idle.swap(false, Relaxed) {
                    let (forked, serve) = (fork(state), &serve);
                    scope.spawn(move |_| serve(forked));
                    (is_asking, threads) = (false, threads + 1);
                }
            }
            own(state, index);
        }
    });
    results.into_inner().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_index_is_taken_once() {
        for threads in [1, 4] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let mut taken = Vec::new();
            let helped = pool.install(|| {
                let own = |taken: &mut Vec<usize>, index| {
                    std::thread::yield_now();
                    taken.push(index);
                };
                with_helpers(&mut taken, 5000, own, |_| (), |(), rest| Vec::from_iter(rest))
            });
            assert!(helped.len() < threads);
            taken.extend(helped.concat());
            taken.sort_unstable();
            assert_eq!(taken, Vec::from_iter(0..5000));
        }
    }
}
