//! What differs from one processor to another.

mod amd64;
mod arm64;

use gannet_target::Architecture;

/// Marks a relocation's type as ELF's, in an object of the C compiler.
pub const HOST: u16 = 0x4000;

/// What a relocation needs to know of its target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Its address, in eight bytes.
    Absolute,
    /// Its distance, for a call or a jump.
    Call,
    /// Its distance, or a part of its address that does not change when the program is moved.
    Relative,
    /// The address of a word that holds its address.
    Indirect,
    /// Nothing: it is about the slot for the current goroutine.
    ThreadLocal,
}

/// A processor's numbers.
pub struct Facts {
    /// ELF's number for it.
    pub number: u16,
    pub entry: &'static str,
    /// The address of the file's first byte.
    pub origin: u32,
    pub page_size: u32,
    pub interpreter: &'static str,
    /// The bytes that are the unit of lengths in a function's tables.
    pub quantum: u32,
    /// The byte that fills the gaps between functions.
    pub filler: u8,
    /// The bytes that a call pushes.
    pub call_size: u32,
    /// The bytes below the stack pointer that a function may use.
    pub red_zone: u32,
    /// How far into a call instruction its relocation is.
    pub call_field: u32,
    /// DWARF's numbers for the stack pointer and the return address.
    pub stack_register: u8,
    pub return_register: u8,
    /// The sizes of the start of the table of jumps to imported functions, and of each jump.
    pub jump_table: [u32; 2],
    pub loader: LoaderRelocations,
}

/// The types of the relocations that are left for the loader.
pub struct LoaderRelocations {
    pub rebase: u32,
    pub absolute: u32,
    pub word: u32,
    pub jump: u32,
}

/// One processor.
pub trait Machine: Sync {
    fn facts(&self) -> &'static Facts;

    /// The bytes that an ELF relocation of this type takes, if it is one that can be applied.
    fn host_size(&self, number: u32) -> Option<u8>;

    /// The role of a relocation in code, or of an address in data.
    fn role(&self, kind: u16) -> Option<Role>;

    /// Applies a relocation that is not [absolute](Role::Absolute) to `bytes[at..]`, whose address is
    /// `place`. The addend is in `value`. Gives nothing if that is out of reach.
    fn patch(&self, kind: u16, bytes: &mut [u8], at: usize, place: u32, value: i64) -> Option<()>;

    /// The code at `place` that jumps to `count` imported functions through the words at `words`, of which
    /// the first three are the loader's. Also gives what each other word holds until its first use.
    fn jumps(&self, place: u32, words: u32, count: u32) -> (Vec<u8>, Vec<u32>);
}

pub fn of(architecture: Architecture) -> &'static dyn Machine {
    match architecture {
        Architecture::Amd64 { .. } => &amd64::Amd64,
        Architecture::Arm64 { .. } => &arm64::Arm64,
    }
}
