//! A function's code while its jumps and its padding have no final size.
//!
//! Every jump is first written short. Those that do not reach then grow, over a bounded number of
//! rounds, and the draft is copied with the final jumps and padding.

use std::ops::Range;

use gannet_object::{CodeReloc, Target};

/// After this many rounds, all jumps are made long.
const ROUNDS: usize = 12;

/// A machine's jump, with its condition.
pub trait Jump: Copy + PartialEq {
    /// The one that has no condition.
    const ALWAYS: Self;
    /// The bytes of the short form.
    const SHORT: u8;

    /// The bytes of the long form.
    fn long_size(self) -> u8;

    /// Whether the short form gets this far from its own start.
    fn reaches(self, distance: i64) -> bool;

    /// Writes the form of `size` bytes, which goes this far from its own start.
    fn write(self, size: u8, distance: i32, code: &mut Vec<u8>);

    /// Writes `size` bytes that do nothing.
    fn pad(size: usize, code: &mut Vec<u8>);
}

/// A place in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// Bytes of the draft whose final length is not known yet.
#[derive(Clone, Copy)]
struct Elastic<J> {
    at: u32,
    label: Label,
    /// Without one, it is the padding before a loop that ends at the label.
    jump: Option<J>,
    length: u8,
    /// How much the code has grown once this is final.
    growth: i32,
}

/// A function's code under construction.
pub struct Draft<J> {
    /// What has been written.
    pub written: Vec<u8>,
    /// What the linker fills in, by offsets in the draft.
    pub relocs: Vec<CodeReloc>,
    elastics: Vec<Elastic<J>>,
    /// For each label, its offset in the draft and the number of elastics before it.
    labels: Vec<(u32, u32)>,
    /// Where the latest label was bound.
    latest_label: u32,
}

impl<J> Default for Draft<J> {
    fn default() -> Self {
        let (written, relocs, elastics, labels, latest_label) = Default::default();
        Self { written, relocs, elastics, labels, latest_label }
    }
}

impl<J: Jump> Draft<J> {
    /// Starts over, with this many labels.
    pub(super) fn reset(&mut self, labels: usize) {
        self.written.clear();
        self.relocs.clear();
        self.elastics.clear();
        self.labels.clear();
        self.labels.resize(labels, (0, 0));
    }

    /// The length of the draft.
    #[inline]
    pub fn here(&self) -> u32 {
        self.written.len() as u32
    }

    /// A label that has no place yet.
    pub fn new_label(&mut self) -> Label {
        self.labels.push((0, 0));
        Label(self.labels.len() as u32 - 1)
    }

    /// Puts `label` here.
    pub fn bind(&mut self, label: Label) {
        self.latest_label = self.here();
        self.labels[label.0 as usize] = (self.here(), self.elastics.len() as u32);
    }

    /// A new label for this place.
    pub fn label_here(&mut self) -> Label {
        let label = self.new_label();
        self.bind(label);
        label
    }

    /// Whether some label is here, so that the next instruction may be reached without the last.
    #[inline]
    pub fn is_at_label(&self) -> bool {
        self.latest_label == self.here()
    }

    /// Appends `bytes`.
    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.written.extend_from_slice(bytes);
    }

    /// Adds a relocation here.
    pub fn relocate(&mut self, target: Target, addend: i64) {
        self.relocs.push(CodeReloc { offset: self.here(), target, addend });
    }

    fn elastic(&mut self, jump: Option<J>, label: Label) {
        self.elastics.push(Elastic { at: self.here(), label, jump, length: J::SHORT, growth: 0 });
        self.written.resize(self.written.len() + usize::from(J::SHORT), 0);
    }

    /// Goes to `label`.
    pub fn jump(&mut self, label: Label) {
        self.elastic(Some(J::ALWAYS), label);
    }

    /// Goes to `label` if the condition holds.
    pub fn jump_if(&mut self, condition: impl Into<J>, label: Label) {
        self.elastic(Some(condition.into()), label);
    }

    /// Pads the code if that helps the loop from here to `end`.
    pub fn align_loop(&mut self, end: Label) {
        self.elastic(None, end);
    }

    /// Whether this part of the draft is only padding, which may come to no bytes at all.
    pub(super) fn is_padding(&self, range: Range<u32>) -> bool {
        let found = || self.elastics.binary_search_by_key(&range.start, |elastic| elastic.at);
        range.len() == usize::from(J::SHORT)
            && found().is_ok_and(|index| self.elastics[index].jump.is_none())
    }

    /// Where `label` is in the final code.
    pub fn offset_of(&self, label: Label) -> u32 {
        let (at, before) = self.labels[label.0 as usize];
        let growth = before.checked_sub(1).map_or(0, |last| self.elastics[last as usize].growth);
        at.wrapping_add_signed(growth)
    }

    /// Turns offsets in the draft, given in rising order, into those in the final code.
    pub fn translator(&self) -> impl FnMut(u32) -> u32 {
        let (mut rest, mut growth) = (self.elastics.iter().peekable(), 0);
        move |at| {
            while let Some(elastic) = rest.next_if(|elastic| elastic.at < at) {
                growth = elastic.growth;
            }
            at.wrapping_add_signed(growth)
        }
    }

    /// The final code, for a function whose address is a multiple of `align`.
    pub fn finish(&mut self, align: u32) -> Vec<u8> {
        let mut round = 0;
        loop {
            self.measure(align);
            round += 1;
            if !self.lengthen(round > ROUNDS) {
                break;
            }
        }
        let growth = self.elastics.last().map_or(0, |last| last.growth);
        let mut code = Vec::with_capacity(self.written.len().wrapping_add_signed(growth as isize));
        let mut copied = 0;
        for &Elastic { at, label, jump, length, .. } in &self.elastics {
            code.extend_from_slice(&self.written[copied..at as usize]);
            copied = at as usize + usize::from(J::SHORT);
            let distance = self.offset_of(label).wrapping_sub(code.len() as u32) as i32;
            match jump {
                Some(jump) => jump.write(length, distance, &mut code),
                None => J::pad(length.into(), &mut code),
            }
        }
        code.extend_from_slice(&self.written[copied..]);
        code
    }

    /// Works out the padding, and where everything is.
    fn measure(&mut self, align: u32) {
        let mut growth = 0;
        for index in 0..self.elastics.len() {
            let Elastic { at, label, jump, .. } = self.elastics[index];
            if jump.is_none() {
                // Nothing between a loop's ends is padding, so its length is known.
                let (end, before_end) = self.labels[label.0 as usize];
                let inside = self.elastics[index + 1..before_end as usize].iter();
                let grown: u32 = inside.map(|it| u32::from(it.length - J::SHORT)).sum();
                let length = end - at - u32::from(J::SHORT) + grown;
                self.elastics[index].length =
                    padding(at.wrapping_add_signed(growth), length, align);
            }
            growth += i32::from(self.elastics[index].length) - i32::from(J::SHORT);
            self.elastics[index].growth = growth;
        }
    }

    /// Makes long the short jumps that do not reach, or all. Returns whether there were any.
    fn lengthen(&mut self, all: bool) -> bool {
        let mut has_grown = false;
        for index in 0..self.elastics.len() {
            let Elastic { at, label, jump, length, growth } = self.elastics[index];
            let Some(jump) = jump.filter(|it| length < it.long_size()) else { continue };
            let distance = i64::from(self.offset_of(label)) - (i64::from(at) + i64::from(growth));
            if all || !jump.reaches(distance) {
                self.elastics[index].length = jump.long_size();
                has_grown = true;
            }
        }
        has_grown
    }
}

/// The padding that makes a loop of `length` bytes at `start` touch fewer blocks of `align` bytes.
fn padding(start: u32, length: u32, align: u32) -> u8 {
    let touched = (start % align + length).div_ceil(align);
    let helps = length <= 2 * align && touched > length.div_ceil(align);
    if helps { (align - start % align) as u8 } else { 0 }
}
