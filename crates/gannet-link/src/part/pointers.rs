//! Tells the collector which words of the variables hold pointers.
//!
//! It is told by a program that it runs once. An instruction either gives some bits, or repeats the last
//! few many times. The programs of two parts run one after the other.

use gimli::leb128::write::Leb128;

use super::{Context, Section};
use crate::descriptor::{Descriptor, Kind};
use crate::program::Symbols;
use crate::{Error, Result};

#[derive(Default)]
struct Bits {
    program: Vec<u8>,
    /// The bits that are not yet in the program, and their number.
    pending: (u128, u8),
    /// The number of words so far.
    count: u64,
}

impl Bits {
    fn push(&mut self, bit: bool) {
        self.pending = (self.pending.0 | u128::from(bit) << self.pending.1, self.pending.1 + 1);
        self.count += 1;
        if self.pending.1 == 120 {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if let (bits, length @ 1..) = std::mem::take(&mut self.pending) {
            self.program.push(length);
            self.program.extend(&bits.to_le_bytes()[..length.div_ceil(8).into()]);
        }
    }

    fn repeat(&mut self, length: u64, times: u64) {
        if times > 0 {
            self.flush();
            self.program.push(0x80);
            self.program.extend(
                [length, times].into_iter().flat_map(|it| Leb128::unsigned(it).bytes().to_vec()),
            );
            self.count += length * times;
        }
    }

    /// Says that the words before this one, that are not yet described, hold no pointers.
    fn skip_to(&mut self, word: u64) {
        match word.saturating_sub(self.count) {
            gap @ ..40 => (0..gap).for_each(|_| self.push(false)),
            gap => {
                self.push(false);
                self.repeat(1, gap - 1);
            }
        }
    }

    /// Describes a value that starts at `word`, as far as its last pointer.
    fn value<'a>(&mut self, symbols: Symbols<'a>, ty: Descriptor<'a>, word: u64) -> Result<()> {
        if ty.pointer_bytes() == 0 {
            return Ok(());
        }
        self.skip_to(word);
        if let Some(mask) = ty.mask() {
            let mask = symbols.resolve(mask)?.data();
            let is_set = |it: usize| mask.get(it / 8).is_some_and(|byte| byte >> (it % 8) & 1 == 1);
            (0..ty.pointer_bytes() as usize / 8).for_each(|index| self.push(is_set(index)));
        } else if ty.kind() == Kind::Array {
            let element = Descriptor::of(symbols, ty.element())?;
            self.value(symbols, element, word)?;
            self.skip_to(word + element.size() / 8);
            self.repeat(element.size() / 8, ty.length() - 1);
        } else {
            for field in ty.fields() {
                self.value(symbols, Descriptor::of(symbols, field.ty)?, word + field.offset / 8)?;
            }
        }
        Ok(())
    }
}

/// The program for a part's share of `section`, without the instruction that ends it.
pub fn program(context: Context<'_>, section: Section) -> Result<Vec<u8>> {
    let (symbols, span) = (context.program.symbols, &context.layout.spans[section as usize]);
    let mut bits = Bits::default();
    for item in context.layout.items(section).iter().filter(|it| it.size >= 8) {
        let Some(ty) = item.symbol.attached(gannet_object::format::aux::GO_TYPE) else {
            let advice = "declare it in Go, or mark it NOPTR";
            let name = item.symbol.name();
            return Err(Error::Invalid(format!(
                "{name} may hold pointers and has no Go type: {advice}"
            )));
        };
        bits.value(
            symbols,
            Descriptor::of(symbols, ty)?,
            u64::from(item.address - span.start) / 8,
        )?;
    }
    bits.skip_to(span.len() as u64 / 8);
    bits.flush();
    Ok(bits.program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_gap_is_a_repeated_zero() {
        let mut bits = Bits::default();
        bits.push(true);
        bits.skip_to(3);
        bits.push(true);
        bits.skip_to(304);
        bits.push(true);
        bits.flush();
        assert_eq!(bits.program, [5, 0b1001, 0x80, 1, 0xab, 2, 1, 1]);
    }
}
