//! Utilization as a step function of time, and its least mean over windows of one size.
//!
//! As a window slides, its integral changes linearly until one of its edges crosses a step. It can
//! turn from falling to rising only where the left edge crosses a step down, or the right edge a
//! step up. Trying those places and the two ends therefore gives the exact minimum, in one pass.

/// The share of the processors that the program has, over time. Times are in nanoseconds from its start.
#[derive(Clone, Debug)]
pub struct Utilization {
    /// In order of time. The first is at zero.
    steps: Vec<Step>,
    duration: u64,
}

#[derive(Clone, Copy, Debug)]
struct Step {
    time: u64,
    /// The utilization until the next step.
    level: f64,
    /// The integral up to `time`.
    integral: f64,
}

impl Step {
    fn integral_at(&self, time: u64) -> f64 {
        self.integral + self.level * (time - self.time) as f64
    }
}

/// A stretch of a trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    /// When it starts.
    pub start: u64,
    /// How long it is.
    pub length: u64,
    /// The mean utilization in it, from 0 to 1.
    pub utilization: f64,
}

impl Utilization {
    /// The function that takes each level from its time on, and is 1 before the first. Times do
    /// not decrease, and none is after `duration`.
    pub fn new(levels: impl IntoIterator<Item = (u64, f64)>, duration: u64) -> Self {
        let mut steps = Vec::new();
        let mut last = Step { time: 0, level: 1.0, integral: 0.0 };
        for (time, level) in levels {
            if level != last.level {
                steps.extend((time > last.time).then_some(last));
                last = Step { time, level, integral: last.integral_at(time) };
            }
        }
        steps.push(last);
        Self { steps, duration }
    }

    /// How long the trace is.
    pub fn duration(&self) -> u64 {
        self.duration
    }

    /// A window of this length with the least utilization, or the whole trace if that is shorter.
    pub fn worst(&self, length: u64) -> Window {
        let length = length.max(1).min(self.duration);
        if length == 0 {
            return Window { start: 0, length, utilization: self.steps[0].level };
        }
        let last_start = self.duration - length;
        let edges = || self.steps.iter().zip(&self.steps[1..]);
        let falls = edges().filter(|(from, to)| to.level < from.level).map(|(_, to)| to.time);
        let rises = edges().filter(|(from, to)| to.level > from.level).map(|(_, to)| to.time);
        let after_falls = self.least(length, falls.take_while(|&start| start < last_start));
        let before_rises = self.least(length, rises.filter_map(|end| end.checked_sub(length)));
        let at_ends = self.least(length, [0, last_start].into_iter());
        let (integral, start) = lesser(lesser(at_ends, after_falls), before_rises);
        Window { start, length, utilization: (integral / length as f64).clamp(0.0, 1.0) }
    }

    /// The least integral of the windows at `starts`, which ascend, and the start that gives it.
    fn least(&self, length: u64, starts: impl Iterator<Item = u64>) -> (f64, u64) {
        let (mut left, mut right) = (0, 0);
        let integrals = starts.map(|start| {
            (
                self.integral_at(start + length, &mut right) - self.integral_at(start, &mut left),
                start,
            )
        });
        integrals.fold((f64::INFINITY, 0), lesser)
    }

    /// The integral up to `time`. `cursor` is a step that is not after it, and becomes the last such.
    #[inline]
    fn integral_at(&self, time: u64, cursor: &mut usize) -> f64 {
        while self.steps.get(*cursor + 1).is_some_and(|next| next.time <= time) {
            *cursor += 1;
        }
        self.steps[*cursor].integral_at(time)
    }
}

#[inline]
fn lesser(a: (f64, u64), b: (f64, u64)) -> (f64, u64) {
    if b < a { b } else { a }
}
