//! Encodes instructions, and gives each jump its shortest form.
//!
//! Code is first written as a draft in which every jump is short. Jumps that do not reach then
//! grow, over a bounded number of rounds, and the draft is copied with the final jumps and padding.

use gannet_base::{RelocKind, Sym};
use gannet_codegen::Reg;
use gannet_object::{CodeReloc, Target};

use crate::encoding::{BYTE_REG, BYTE_RM, Condition, Encoding, LOCKED, LONG, VEX, WIDE};
use crate::registers::{RBP, RSP, Register};

/// After this many rounds, all jumps are made long.
const ROUNDS: usize = 12;

/// The recommended instructions that do nothing, by length.
const NOPS: [&[u8]; 10] = [
    &[],
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];

/// A place in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// What the register-or-memory field names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rm {
    Register(Reg),
    /// A base, an index shifted left, and an offset.
    Memory(Option<Reg>, Option<(Reg, u8)>, i32),
    /// Something that the linker places, and an offset.
    Linked(Target, i32),
}

impl Rm {
    /// The memory at `offset` from `base`.
    pub fn at(base: Reg, offset: i32) -> Self {
        Self::Memory(Some(base), None, offset)
    }

    /// The memory at `offset` from `sym`.
    pub fn symbol(sym: Sym, offset: i32) -> Self {
        Self::Linked(Target::Symbol(RelocKind::PcRelative, sym), offset)
    }
}

impl From<Reg> for Rm {
    fn from(reg: Reg) -> Self {
        Self::Register(reg)
    }
}

/// Two bytes of the draft whose final length is not known yet.
#[derive(Clone, Copy)]
struct Elastic {
    at: u32,
    label: Label,
    kind: ElasticKind,
    length: u8,
    /// How much the code has grown once this is final.
    growth: i32,
}

#[derive(Clone, Copy, PartialEq)]
enum ElasticKind {
    Jump(Option<Condition>),
    /// Padding before a loop that ends at the label.
    Padding,
}

/// A function's code under construction.
#[derive(Default)]
pub struct Assembler {
    draft: Vec<u8>,
    pub relocs: Vec<CodeReloc>,
    elastics: Vec<Elastic>,
    /// For each label, its offset in the draft and the number of elastics before it.
    labels: Vec<(u32, u32)>,
}

impl Assembler {
    /// Starts over, with this many labels.
    pub fn reset(&mut self, labels: usize) {
        self.draft.clear();
        self.relocs.clear();
        self.elastics.clear();
        self.labels.clear();
        self.labels.resize(labels, (0, 0));
    }

    /// The length of the draft.
    #[inline]
    pub fn here(&self) -> u32 {
        self.draft.len() as u32
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push((0, 0));
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = (self.here(), self.elastics.len() as u32);
    }

    /// A new label for this place.
    pub fn label_here(&mut self) -> Label {
        let label = self.new_label();
        self.bind(label);
        label
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.draft.extend_from_slice(bytes);
    }

    fn elastic(&mut self, kind: ElasticKind, label: Label) {
        self.elastics.push(Elastic { at: self.here(), label, kind, length: 2, growth: 0 });
        self.bytes(&[0; 2]);
    }

    pub fn jump(&mut self, label: Label) {
        self.elastic(ElasticKind::Jump(None), label);
    }

    pub fn jump_if(&mut self, condition: Condition, label: Label) {
        self.elastic(ElasticKind::Jump(Some(condition)), label);
    }

    /// Pads the code if that helps the loop from here to `end`.
    pub fn align_loop(&mut self, end: Label) {
        self.elastic(ElasticKind::Padding, end);
    }

    /// Whether this part of the draft is only padding, which may come to no bytes at all.
    pub fn is_padding(&self, range: std::ops::Range<u32>) -> bool {
        let found = || self.elastics.binary_search_by_key(&range.start, |elastic| elastic.at);
        range.len() == 2
            && found().is_ok_and(|index| self.elastics[index].kind == ElasticKind::Padding)
    }

    /// Adds a relocation here.
    pub fn relocate(&mut self, target: Target, addend: i64) {
        self.relocs.push(CodeReloc { offset: self.here(), target, addend });
    }

    pub fn call(&mut self, target: Sym) {
        self.bytes(&[0xe8]);
        self.relocate(Target::Symbol(RelocKind::Call, target), 0);
        self.bytes(&[0; 4]);
    }

    /// An instruction whose opcode ends in a register's number.
    pub fn short_form(&mut self, opcode: &[u8], reg: Reg, is_wide: bool) {
        let rex = u8::from(is_wide) << 3 | reg.number() >> 3;
        if rex != 0 {
            self.draft.push(0x40 | rex);
        }
        self.bytes(opcode);
        *self.draft.last_mut().expect("an opcode has a byte") += reg.number() & 7;
    }

    /// Puts `bits` in the integer register `reg`, and leaves the flags alone.
    pub fn load_integer(&mut self, reg: Reg, bits: i64) {
        if let Ok(bits) = u32::try_from(bits) {
            self.short_form(&[0xb8], reg, false);
            self.bytes(&bits.to_le_bytes());
        } else if let Ok(bits) = i32::try_from(bits) {
            self.with_immediate(Encoding::store_immediate(gannet_ssa::Ty::I64), reg, bits);
        } else {
            self.short_form(&[0xb8], reg, true);
            self.bytes(&bits.to_le_bytes());
        }
    }

    #[inline]
    pub fn with_register(&mut self, encoding: Encoding, reg: Reg, rm: impl Into<Rm>) {
        self.encode(encoding, Some(reg), rm.into(), None, 0);
    }

    #[inline]
    pub fn with_immediate(&mut self, encoding: Encoding, rm: impl Into<Rm>, immediate: i32) {
        self.encode(encoding, None, rm.into(), None, immediate);
    }

    pub fn encode(
        &mut self,
        encoding: Encoding,
        reg: Option<Reg>,
        rm: Rm,
        extra: Option<Reg>,
        immediate: i32,
    ) {
        let field = reg.map_or(encoding.extension, Reg::number);
        let (base, index) = match rm {
            Rm::Register(reg) => (reg.number(), 0),
            Rm::Memory(base, index, _) => {
                (base.map_or(0, Reg::number), index.map_or(0, |(index, _)| index.number()))
            }
            Rm::Linked(..) => (0, 0),
        };
        let rex = u8::from(encoding.is(WIDE)) << 3 | field >> 3 << 2 | index >> 3 << 1 | base >> 3;
        if encoding.is(VEX | LONG) {
            self.vex_prefix(encoding, rex, extra);
        } else {
            // Without a prefix, the byte registers 4 to 7 would be the high halves of 0 to 3.
            let is_late_byte = encoding.is(BYTE_REG) && reg.is_some() && field >= 4
                || encoding.is(BYTE_RM) && matches!(rm, Rm::Register(_)) && base >= 4;
            self.legacy_prefixes(encoding, (rex != 0 || is_late_byte).then_some(0x40 | rex));
        }
        self.draft.push(encoding.opcode);
        self.operand_bytes((field & 7) << 3, rm, encoding.immediate);
        if encoding.immediate > 0 {
            self.bytes(&immediate.to_le_bytes());
            self.draft.truncate(self.draft.len() + usize::from(encoding.immediate) - 4);
        }
    }

    fn vex_prefix(&mut self, encoding: Encoding, rex: u8, extra: Option<Reg>) {
        let prefix =
            [0, 0x66, 0xf3, 0xf2].iter().position(|&it| it == encoding.prefix).unwrap_or(0);
        let extra = !extra.map_or(0, Reg::number) & 15;
        let last = extra << 3 | u8::from(encoding.is(LONG)) << 2 | prefix as u8;
        if rex & !4 == 0 && encoding.map == 1 {
            self.bytes(&[0xc5, !rex >> 2 << 7 | last]);
        } else {
            self.bytes(&[0xc4, !rex << 5 | encoding.map, rex >> 3 << 7 | last]);
        }
    }

    #[inline]
    fn legacy_prefixes(&mut self, encoding: Encoding, rex: Option<u8>) {
        if encoding.is(LOCKED) {
            self.draft.push(0xf0);
        }
        if encoding.prefix != 0 {
            self.draft.push(encoding.prefix);
        }
        if let Some(rex) = rex {
            self.draft.push(rex);
        }
        match encoding.map {
            0 => {}
            1 => self.draft.push(0x0f),
            map => self.bytes(&[0x0f, if map == 2 { 0x38 } else { 0x3a }]),
        }
    }

    #[inline]
    fn operand_bytes(&mut self, field: u8, rm: Rm, immediate_size: u8) {
        let low = |reg: Reg| reg.number() & 7;
        let scaled = |index: Option<(Reg, u8)>| {
            index.map_or(4 << 3, |(reg, shift)| shift << 6 | low(reg) << 3)
        };
        match rm {
            Rm::Register(reg) => self.draft.push(0xc0 | field | low(reg)),
            Rm::Linked(target, offset) => {
                self.draft.push(field | 5);
                self.relocate(target, i64::from(offset) - i64::from(immediate_size));
                self.bytes(&[0; 4]);
            }
            Rm::Memory(None, index, offset) => {
                self.bytes(&[field | 4, scaled(index) | 5]);
                self.bytes(&offset.to_le_bytes());
            }
            Rm::Memory(Some(base), index, offset) => {
                let mode = match i8::try_from(offset) {
                    Ok(0) if low(base) != low(RBP) => 0,
                    Ok(_) => 0x40,
                    Err(_) => 0x80,
                };
                if index.is_some() || low(base) == low(RSP) {
                    self.bytes(&[mode | field | 4, scaled(index) | low(base)]);
                } else {
                    self.draft.push(mode | field | low(base));
                }
                match mode {
                    0x40 => self.draft.push(offset as u8),
                    0x80 => self.bytes(&offset.to_le_bytes()),
                    _ => {}
                }
            }
        }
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
        let mut code = Vec::with_capacity(self.draft.len().wrapping_add_signed(growth as isize));
        let mut copied = 0;
        for elastic in &self.elastics {
            code.extend_from_slice(&self.draft[copied..elastic.at as usize]);
            copied = elastic.at as usize + 2;
            self.write_elastic(elastic, &mut code);
        }
        code.extend_from_slice(&self.draft[copied..]);
        code
    }

    /// Works out the padding, and where everything is.
    fn measure(&mut self, align: u32) {
        let mut growth = 0;
        for index in 0..self.elastics.len() {
            let Elastic { at, label, kind, .. } = self.elastics[index];
            if kind == ElasticKind::Padding {
                // Nothing between a loop's ends is padding, so its length is known.
                let (end, before_end) = self.labels[label.0 as usize];
                let inside = self.elastics[index + 1..before_end as usize].iter();
                let length = end - at - 2 + inside.map(|it| u32::from(it.length) - 2).sum::<u32>();
                self.elastics[index].length =
                    padding(at.wrapping_add_signed(growth), length, align);
            }
            growth += i32::from(self.elastics[index].length) - 2;
            self.elastics[index].growth = growth;
        }
    }

    /// Makes long the short jumps that do not reach, or all. Returns whether there were any.
    fn lengthen(&mut self, all: bool) -> bool {
        let mut has_grown = false;
        for index in 0..self.elastics.len() {
            let Elastic { at, label, kind: ElasticKind::Jump(condition), length: 2, growth } =
                self.elastics[index]
            else {
                continue;
            };
            let distance =
                i64::from(self.offset_of(label)) - (i64::from(at) + 2 + i64::from(growth));
            if all || i8::try_from(distance).is_err() {
                self.elastics[index].length = if condition.is_some() { 6 } else { 5 };
                has_grown = true;
            }
        }
        has_grown
    }

    fn write_elastic(&self, elastic: &Elastic, code: &mut Vec<u8>) {
        let end = code.len() + usize::from(elastic.length);
        let ElasticKind::Jump(condition) = elastic.kind else {
            while code.len() < end {
                code.extend_from_slice(NOPS[(end - code.len()).min(NOPS.len() - 1)]);
            }
            return;
        };
        let distance = self.offset_of(elastic.label).wrapping_sub(end as u32);
        match (elastic.length, condition) {
            (2, None) => return code.extend([0xeb, distance as u8]),
            (2, Some(condition)) => return code.extend([0x70 + condition.0, distance as u8]),
            (_, None) => code.push(0xe9),
            (_, Some(condition)) => code.extend([0x0f, 0x80 + condition.0]),
        }
        code.extend_from_slice(&distance.to_le_bytes());
    }
}

/// The padding that makes a loop of `length` bytes at `start` touch fewer blocks of `align` bytes.
fn padding(start: u32, length: u32, align: u32) -> u8 {
    let touched = (start % align + length).div_ceil(align);
    let helps = length <= 2 * align && touched > length.div_ceil(align);
    if helps { (align - start % align) as u8 } else { 0 }
}

#[cfg(test)]
mod tests;
