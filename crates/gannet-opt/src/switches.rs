//! The debugging switches.

use std::hash::BuildHasher;
use std::ops::RangeInclusive;

use gannet_base::Sym;
use rustc_hash::FxBuildHasher;
use serde::Serialize;

use crate::Options;

macro_rules! passes {
    ($($variant:ident = $name:literal,)*) => {
        /// A pass that can be switched off.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
        pub enum Pass {
            $(#[doc = concat!("`", $name, "`.")] $variant,)*
        }

        impl Pass {
            /// What switches and dumps call it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            fn named(name: &str) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|pass| pass.name() == name)
            }
        }
    };
}

passes! {
    Inline = "inline",
    Promote = "promote",
    Simplify = "simplify",
    Forward = "forward",
    Unroll = "unroll",
    Thread = "thread",
    Propagate = "propagate",
    Sink = "sink",
    Copies = "copies",
    Borrow = "borrow",
    Readers = "readers",
    Specialize = "specialize",
    ByValue = "by-value",
    Usual = "usual",
    Arrays = "arrays",
    Paths = "paths",
    Peel = "peel",
    Ranges = "ranges",
    Carry = "carry",
    DeadWrites = "dead-writes",
    Masks = "masks",
    Divide = "divide",
    Hoist = "hoist",
    Select = "select",
    Bridges = "bridges",
    Vectorize = "vectorize",
    HotInline = "hot-inline",
    Guard = "guard",
    Layout = "layout",
}

/// The switches for finding a fault in the compiler.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Switches {
    /// `verify`: check the function after every pass.
    pub verify: bool,
    /// `dump=SYMBOL`: print these functions after every pass.
    dumped: Vec<String>,
    /// `off=PASS`: skip these passes.
    off: Vec<Pass>,
    /// `range=LOW-HIGH`: optimize only the functions whose names hash into this part of 0-65535.
    range: Option<RangeInclusive<u16>>,
}

impl Switches {
    /// Whether any function is printed after each pass.
    pub fn dumps_any(&self) -> bool {
        !self.dumped.is_empty()
    }

    /// Takes in one switch, or gives nothing if it is not one of these.
    pub fn set(&mut self, switch: &str) -> Option<()> {
        match switch.split_once('=').unwrap_or((switch, "")) {
            ("verify", "" | "1") => self.verify = true,
            ("dump", symbol) if !symbol.is_empty() => self.dumped.push(symbol.to_owned()),
            ("off", pass) => self.off.push(Pass::named(pass)?),
            ("range", ends) => {
                let (low, high) = ends.split_once('-')?;
                self.range = Some(low.parse().ok()?..=high.parse().ok()?);
            }
            _ => return None,
        }
        Some(())
    }
}

impl Options {
    pub(crate) fn dumps(&self, func: Sym) -> bool {
        self.switches.dumped.iter().any(|name| name == func.name().as_str())
    }

    pub(crate) fn is_off(&self, pass: Pass) -> bool {
        self.switches.off.contains(&pass)
    }

    /// Whether `func` gets the passes that correctness does not need.
    pub(crate) fn optimizes(&self, func: Sym) -> bool {
        let hash = || (FxBuildHasher.hash_one(func.name().as_str()) >> 32) as u16;
        !self.no_optimize && self.switches.range.as_ref().is_none_or(|it| it.contains(&hash()))
    }

    /// Whether the range is so narrow that a bisection wants the names of the functions in it.
    pub(crate) fn names_functions(&self) -> bool {
        self.switches.range.as_ref().is_some_and(|range| range.len() <= 16)
    }
}
