//! What the optimizer says about its work, as plain data. The command line renders it.

use serde::{Deserialize, Serialize};

use crate::Location;

/// What a [`Remark`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    /// Whether a function or a call is inlined.
    Inline,
    /// What a function does to memory and with its parameters.
    Effect,
    /// Where an object lives.
    Escape,
    /// A bounds check.
    Bounds,
    /// Whether a loop is vectorized.
    Loop,
    /// Code that can never run.
    Branch,
}

/// One thing that was or was not done, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    /// Where it applies.
    pub location: Location,
    /// What it is about.
    pub topic: Topic,
    /// It tells of a cost that is left in the program.
    pub is_cost: bool,
    /// The outcome and its reason, on one line.
    pub message: String,
    /// The places that explain it, such as each step of a pointer's way to the heap.
    pub steps: Vec<(Location, String)>,
}

impl Remark {
    /// A remark that tells of no cost.
    pub fn gain(location: Location, topic: Topic, message: impl Into<String>) -> Self {
        Self { location, topic, is_cost: false, message: message.into(), steps: Vec::new() }
    }

    /// A remark that tells of a cost.
    pub fn cost(location: Location, topic: Topic, message: impl Into<String>) -> Self {
        Self { is_cost: true, ..Self::gain(location, topic, message) }
    }

    /// Adds a step.
    pub fn with_step(mut self, location: Location, text: impl Into<String>) -> Self {
        self.steps.push((location, text.into()));
        self
    }
}
