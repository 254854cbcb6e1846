//! Adds samples up, and rounds the sums to weights.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Call, Function, Functions, Profile, WHOLE, Weights, names};

/// The samples of 100 seconds of CPU time.
const DENSE: u64 = 10_000;

/// A function's number in a [`Tally`], and a line that is counted from its start.
pub type Frame = (usize, u32);

/// Counts of samples. A recursion has one key several times in a stack, and counts once.
struct Counts<K>(FxHashMap<K, (u64, usize)>);

impl<K: Hash + Eq> Counts<K> {
    fn add(&mut self, key: K, stack: usize, count: u64) {
        let (sum, last) = self.0.entry(key).or_default();
        if std::mem::replace(last, stack) != stack {
            *sum = sum.saturating_add(count);
        }
    }

    fn get(&self, key: K) -> u64 {
        self.0.get(&key).map_or(0, |it| it.0)
    }
}

impl<K> Default for Counts<K> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

/// The samples so far.
#[derive(Default)]
pub struct Tally {
    /// The package and the plain name of each function.
    functions: Vec<(String, String)>,
    /// By function, and by line if there is one.
    own: Counts<(usize, Option<u32>)>,
    total: Counts<(usize, Option<u32>)>,
    calls: Counts<(Frame, usize)>,
    stacks: usize,
    samples: u64,
}

impl Tally {
    /// For functions with these names and files. Also gives the number of each.
    pub fn new(functions: &[(&str, &str)]) -> (Self, Vec<usize>) {
        let (mut tally, mut known) = (Self::default(), FxHashMap::default());
        let number = |function: (String, String)| {
            *known.entry(function.clone()).or_insert_with(|| {
                tally.functions.push(function);
                tally.functions.len() - 1
            })
        };
        let numbers = names::settle(functions).into_iter().map(number).collect();
        (tally, numbers)
    }

    /// Adds `count` samples of a stack, whose innermost frame comes first.
    pub fn add(&mut self, stack: &[Frame], count: u64) {
        (self.stacks, self.samples) = (self.stacks + 1, self.samples.saturating_add(count));
        for (depth, &(function, line)) in stack.iter().enumerate() {
            for key in [(function, None), (function, Some(line))] {
                self.total.add(key, self.stacks, count);
                if depth == 0 {
                    self.own.add(key, self.stacks, count);
                }
            }
        }
        for pair in stack.windows(2) {
            self.calls.add((pair[1], pair[0].0), self.stacks, count);
        }
    }

    /// The profile. Unless it `has_lines`, the stacks have said nothing of where in a function time goes.
    pub fn finish(self, has_lines: bool) -> Profile {
        let weight = |count: u64| {
            let share = u128::from(count) * u128::from(WHOLE) / u128::from(self.samples.max(1));
            share.checked_ilog2().map_or(0, |bits| 1 << bits)
        };
        let weights =
            |key| Weights { own: weight(self.own.get(key)), total: weight(self.total.get(key)) };
        let grain = weight(1).max(1);
        let new = |it| Function { weights: weights((it, None)), grain, ..Function::default() };
        let mut all: Vec<_> = (0..self.functions.len()).map(new).collect();
        for &key in self.total.0.keys().filter(|&&key| has_lines && weights(key).total > 0) {
            all[key.0].lines.extend(key.1.map(|line| (line, weights(key))));
        }
        for (&((caller, line), callee), &(count, _)) in &self.calls.0 {
            let call =
                Call { line, callee: self.functions[callee].1.clone(), weight: weight(count) };
            all[caller].calls.extend((call.weight > 0).then_some(call));
        }
        let mut packages = BTreeMap::<_, Functions>::new();
        let named = all.into_iter().zip(&self.functions);
        for (mut function, (package, name)) in named.filter(|it| it.0.weights.total > 0) {
            function.lines.sort_by_key(|line| line.0);
            function.calls.sort();
            packages.entry(package.clone()).or_default().insert(name.clone(), function);
        }
        let packages = packages.into_iter().map(|(path, all)| (path, Arc::new(all))).collect();
        Profile { packages, is_dense: has_lines && self.samples >= DENSE }
    }
}
