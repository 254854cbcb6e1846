//! AArch64.
//!
//! A call reaches 128 MB, and nothing here lengthens one: a larger program is left to Go's linker.

use gannet_object::format::reloc::{ADDRESS, ARM64_ACCESS, ARM64_ADDRESS, ARM64_CALL};
use object::elf::*;

use super::{Facts, HOST, LoaderRelocations, Machine, Role};

/// The assembler's references to the offset of the goroutine's slot: a move of it, and a load.
const SLOT_OFFSET: u16 = 32;
const SLOT_OFFSET_LOAD: u16 = 33;
/// The last of the relocations for an `adrp` and an access of 1, 2, 4 or 8 bytes.
const ARM64_WORD_ACCESS: u16 = ARM64_ACCESS + 3;

/// Where the goroutine's slot is, from the thread pointer.
const GOROUTINE_SLOT: u32 = 16;

/// The part of an instruction that a relocation fills.
#[derive(Clone, Copy)]
enum Field {
    /// A distance in instructions, of this many bits from this one up.
    Branch(u32, u32),
    /// The distance in pages that `adrp` takes.
    Page,
    /// The offset in the page, for an access of two to the power of this many bytes.
    Low(u32),
    /// No instruction, but a distance of four bytes.
    Distance,
}

impl Field {
    fn fill(self, word: &mut [u8; 4], place: u32, value: i64) -> Option<()> {
        let fits = |number: i64, bits: u32| {
            (number << (64 - bits) >> (64 - bits) == number).then_some(number as u32)
        };
        let distance = value - i64::from(place);
        let (mask, bits) = match self {
            Self::Branch(width, shift) => {
                (((1 << width) - 1) << shift, fits(distance >> 2, width)? << shift)
            }
            Self::Page => {
                let pages = fits((value >> 12) - i64::from(place >> 12), 21)?;
                (0x60ff_ffe0, (pages & 3) << 29 | (pages >> 2 & 0x7_ffff) << 5)
            }
            Self::Low(scale) if value.trailing_zeros() < scale => return None,
            Self::Low(scale) => (0xfff << 10, (value as u32 & 0xfff) >> scale << 10),
            Self::Distance => (u32::MAX, fits(distance, 32)?),
        };
        *word = (u32::from_le_bytes(*word) & !mask | bits & mask).to_le_bytes();
        Some(())
    }
}

fn host_field(number: u32) -> Option<(Field, Role)> {
    let relative = |field| (field, Role::Relative);
    Some(match number {
        R_AARCH64_CALL26 | R_AARCH64_JUMP26 => (Field::Branch(26, 0), Role::Call),
        R_AARCH64_CONDBR19 => relative(Field::Branch(19, 5)),
        R_AARCH64_TSTBR14 => relative(Field::Branch(14, 5)),
        R_AARCH64_PREL32 => relative(Field::Distance),
        R_AARCH64_ADR_PREL_PG_HI21 => relative(Field::Page),
        R_AARCH64_ADD_ABS_LO12_NC | R_AARCH64_LDST8_ABS_LO12_NC => relative(Field::Low(0)),
        R_AARCH64_LDST16_ABS_LO12_NC => relative(Field::Low(1)),
        R_AARCH64_LDST32_ABS_LO12_NC => relative(Field::Low(2)),
        R_AARCH64_LDST64_ABS_LO12_NC => relative(Field::Low(3)),
        R_AARCH64_LDST128_ABS_LO12_NC => relative(Field::Low(4)),
        R_AARCH64_ADR_GOT_PAGE => (Field::Page, Role::Indirect),
        R_AARCH64_LD64_GOT_LO12_NC => (Field::Low(3), Role::Indirect),
        _ => return None,
    })
}

pub struct Arm64;

impl Machine for Arm64 {
    fn facts(&self) -> &'static Facts {
        &Facts {
            number: EM_AARCH64,
            entry: "_rt0_arm64_linux",
            origin: 0x1_0000,
            page_size: 0x1_0000,
            interpreter: "/lib/ld-linux-aarch64.so.1",
            quantum: 4,
            filler: 0,
            call_size: 0,
            red_zone: 8,
            call_field: 0,
            stack_register: 31,
            return_register: 30,
            jump_table: [32, 16],
            loader: LoaderRelocations {
                rebase: R_AARCH64_RELATIVE,
                absolute: R_AARCH64_ABS64,
                word: R_AARCH64_GLOB_DAT,
                jump: R_AARCH64_JUMP_SLOT,
            },
        }
    }

    fn host_size(&self, number: u32) -> Option<u8> {
        if number == R_AARCH64_ABS64 { Some(8) } else { host_field(number).map(|_| 4) }
    }

    #[inline]
    fn role(&self, kind: u16) -> Option<Role> {
        match kind {
            ADDRESS => Some(Role::Absolute),
            ARM64_CALL => Some(Role::Call),
            ARM64_ADDRESS | ARM64_ACCESS..=ARM64_WORD_ACCESS => Some(Role::Relative),
            SLOT_OFFSET | SLOT_OFFSET_LOAD => Some(Role::ThreadLocal),
            _ => match kind.checked_sub(HOST)?.into() {
                R_AARCH64_ABS64 => Some(Role::Absolute),
                number => host_field(number).map(|it| it.1),
            },
        }
    }

    fn patch(&self, kind: u16, bytes: &mut [u8], at: usize, place: u32, value: i64) -> Option<()> {
        const MOVE: u32 = 0xd280_0000 | GOROUTINE_SLOT << 5;
        const NOTHING: u32 = 0xd503_201f;
        let (first, rest) = bytes[at..].as_chunks_mut().0.split_first_mut()?;
        let register = |word: &[u8; 4]| u32::from(word[0] & 31);
        match kind {
            ARM64_CALL => Field::Branch(26, 0).fill(first, place, value)?,
            ARM64_ADDRESS | ARM64_ACCESS..=ARM64_WORD_ACCESS => {
                Field::Page.fill(first, place, value)?;
                Field::Low(kind.saturating_sub(ARM64_ACCESS).into()).fill(
                    rest.first_mut()?,
                    place,
                    value,
                )?;
            }
            SLOT_OFFSET => *first = (MOVE | register(first)).to_le_bytes(),
            // An executable knows the offset, so the load becomes a move of a constant.
            SLOT_OFFSET_LOAD => {
                let second = rest.first_mut()?;
                (*first, *second) =
                    (NOTHING.to_le_bytes(), (MOVE | register(second)).to_le_bytes());
            }
            _ => host_field(kind.checked_sub(HOST)?.into())?.0.fill(first, place, value)?,
        }
        Some(())
    }

    fn jumps(&self, place: u32, words: u32, count: u32) -> (Vec<u8>, Vec<u32>) {
        // Each leaves the address of its word in x16, and goes where that says by way of x17.
        let through = |code: &mut Vec<[u8; 4]>, word: u32| {
            let at = place + 4 * code.len() as u32;
            let parts = [
                (0x9000_0010u32, Field::Page),
                (0xf940_0211, Field::Low(3)),
                (0x9100_0210, Field::Low(0)),
            ];
            for (instruction, field) in parts {
                let mut bytes = instruction.to_le_bytes();
                field.fill(&mut bytes, at, word.into()).expect("adrp reaches every address");
                code.push(bytes);
            }
            code.push(0xd61f_0220u32.to_le_bytes());
        };
        // The loader wants x16 and the return address on the stack.
        let mut code = vec![0xa9bf_7bf0u32.to_le_bytes()];
        through(&mut code, words + 16);
        code.resize(8, [0; 4]);
        (0..count).for_each(|index| through(&mut code, words + 8 * (3 + index)));
        (code.into_flattened(), vec![place; count as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(kind: u16, words: [u32; 2], place: u32, value: i64) -> Option<[u32; 2]> {
        let mut bytes = words.map(u32::to_le_bytes);
        Arm64.patch(kind, bytes.as_flattened_mut(), 0, place, value)?;
        Some(bytes.map(u32::from_le_bytes))
    }

    #[test]
    fn fields_are_filled_only_with_what_they_can_hold() {
        let load = [0x9000_0000, 0xf940_0000];
        assert_eq!(
            patched(ARM64_WORD_ACCESS, load, 0x1_1ffc, 0x1_6010),
            Some([0xb000_0020, 0xf940_0800])
        );
        assert_eq!(patched(ARM64_WORD_ACCESS, load, 0x1_1ffc, 0x1_6014), None);
        assert_eq!(
            patched(ARM64_CALL, [0x9400_0000, 0], 0x2_0000, 0x1_fffc),
            Some([0x97ff_ffff, 0])
        );
        assert_eq!(patched(ARM64_CALL, [0x9400_0000, 0], 0, 1 << 27), None);
    }
}
