//! The debugging switches.

use std::hash::BuildHasher;
use std::ops::RangeInclusive;

use gannet_base::Sym;
use rustc_hash::FxBuildHasher;

use crate::Options;

/// The options, with the debugging switches read.
pub struct Switches<'a> {
    pub options: &'a Options,
    /// `verify`: check the function after every pass.
    pub verify: bool,
    /// `dump=SYMBOL`: print these functions after every pass.
    dumped: Vec<&'a str>,
    /// `off=PASS`: skip these passes.
    off: Vec<&'a str>,
    /// `range=LOW-HIGH`: optimize only the functions whose names hash into this part of 0-65535.
    range: Option<RangeInclusive<u16>>,
}

impl<'a> Switches<'a> {
    pub fn new(options: &'a Options) -> Self {
        let all = |prefix| options.debug.iter().filter_map(move |text| text.strip_prefix(prefix));
        let range = all("range=").find_map(|text| {
            let (low, high) = text.split_once('-')?;
            Some(low.parse().ok()?..=high.parse().ok()?)
        });
        let verify = options.debug.iter().any(|text| text == "verify");
        Self { options, verify, dumped: all("dump=").collect(), off: all("off=").collect(), range }
    }

    pub fn dumps(&self, func: Sym) -> bool {
        !self.dumped.is_empty() && self.dumped.contains(&func.name().as_str())
    }

    pub fn is_off(&self, pass: &str) -> bool {
        self.off.contains(&pass)
    }

    /// Whether `func` gets the passes that correctness does not need.
    pub fn optimizes(&self, func: Sym) -> bool {
        let hash = || (FxBuildHasher.hash_one(func.name().as_str()) >> 32) as u16;
        !self.options.no_optimize && self.range.as_ref().is_none_or(|range| range.contains(&hash()))
    }

    /// Whether the range is so narrow that a bisection wants the names of the functions in it.
    pub fn names_functions(&self) -> bool {
        self.range.as_ref().is_some_and(|range| range.len() <= 16)
    }
}
