//! x86-64.

use gannet_object::format::reloc;
use object::elf;

use super::{Facts, HOST, LoaderRelocations, Machine, Role};

/// Where the goroutine's slot is, from the thread pointer.
const GOROUTINE_SLOT: i32 = -8;

pub struct Amd64;

impl Machine for Amd64 {
    fn facts(&self) -> &'static Facts {
        &Facts {
            number: elf::EM_X86_64,
            entry: "_rt0_amd64_linux",
            origin: 0x40_0000,
            page_size: 0x1000,
            interpreter: "/lib64/ld-linux-x86-64.so.2",
            quantum: 1,
            filler: 0xcc,
            call_size: 8,
            red_zone: 0,
            call_field: 1,
            stack_register: 7,
            return_register: 16,
            jump_table: [16, 16],
            loader: LoaderRelocations {
                rebase: elf::R_X86_64_RELATIVE,
                absolute: elf::R_X86_64_64,
                word: elf::R_X86_64_GLOB_DAT,
                jump: elf::R_X86_64_JUMP_SLOT,
            },
        }
    }

    fn host_size(&self, number: u32) -> Option<u8> {
        host_role(number).map(|role| if role == Role::Absolute { 8 } else { 4 })
    }

    #[inline]
    fn role(&self, kind: u16) -> Option<Role> {
        match kind {
            reloc::ADDRESS => Some(Role::Absolute),
            reloc::CALL => Some(Role::Call),
            reloc::PC_RELATIVE => Some(Role::Relative),
            reloc::THREAD_LOCAL | reloc::THREAD_LOCAL_SLOT => Some(Role::ThreadLocal),
            _ => host_role(kind.checked_sub(HOST)?.into()),
        }
    }

    fn patch(&self, kind: u16, bytes: &mut [u8], at: usize, place: u32, value: i64) -> Option<()> {
        let field = match kind {
            reloc::THREAD_LOCAL => GOROUTINE_SLOT,
            reloc::THREAD_LOCAL_SLOT => {
                // An executable knows the offset, so the load becomes a move of a constant.
                let [prefix, opcode @ 0x8b, operands] = bytes[..at].last_chunk_mut()? else {
                    return None;
                };
                *prefix = 0x48 | *prefix >> 2 & 1;
                (*opcode, *operands) = (0xc7, 0xc0 | *operands >> 3 & 7);
                GOROUTINE_SLOT
            }
            // Go counts from the end of the field, and ELF from its start.
            ..HOST => (value - i64::from(place) - 4).try_into().ok()?,
            _ => (value - i64::from(place)).try_into().ok()?,
        };
        *bytes[at..].first_chunk_mut()? = field.to_le_bytes();
        Some(())
    }

    fn jumps(&self, place: u32, words: u32, count: u32) -> (Vec<u8>, Vec<u32>) {
        let mut code = Vec::new();
        let towards = |code: &mut Vec<u8>, opcode: &[u8], target: u32| {
            code.extend(opcode);
            code.extend(target.wrapping_sub(place + code.len() as u32 + 4).to_le_bytes());
        };
        // The loader wants its own word on the stack, below the number of the function to look up.
        towards(&mut code, &[0xff, 0x35], words + 8);
        towards(&mut code, &[0xff, 0x25], words + 16);
        code.resize(16, 0xcc);
        let mut initial = Vec::new();
        for index in 0..count {
            towards(&mut code, &[0xff, 0x25], words + 8 * (3 + index));
            initial.push(place + code.len() as u32);
            code.push(0x68);
            code.extend(index.to_le_bytes());
            towards(&mut code, &[0xe9], place);
        }
        (code, initial)
    }
}

fn host_role(number: u32) -> Option<Role> {
    match number {
        elf::R_X86_64_64 => Some(Role::Absolute),
        elf::R_X86_64_PLT32 => Some(Role::Call),
        elf::R_X86_64_PC32 => Some(Role::Relative),
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
            Some(Role::Indirect)
        }
        _ => None,
    }
}
