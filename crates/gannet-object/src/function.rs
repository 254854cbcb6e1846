//! A compiled function: its code, and the tables that the linker and the runtime read.

use gannet_base::{Name, RelocKind, Sym};
use serde::{Deserialize, Serialize};

use crate::{FunctionDebug, PcTable};

/// A compiled function with its tables.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    /// Its symbol.
    pub sym: Sym,
    /// What the executable calls it, if that is not its symbol's name. Only an instance has one.
    pub profile_name: Option<Name>,
    /// What the linker is told about it.
    pub flags: FunctionFlags,
    /// The number by which the runtime knows special functions and wrappers.
    pub func_id: u8,
    /// The file of its declaration.
    pub start_file: Name,
    /// The line of its declaration.
    pub start_line: u32,
    /// The bytes that its caller reserves.
    pub args_size: u32,
    /// The bytes of its frame, with the saved frame pointer.
    pub frame_size: u32,
    /// For a system that unwinds frames: the offsets just after it saves the frame pointer, and
    /// just after it sets that.
    pub frame_setup: Option<[u8; 2]>,
    /// What its address is a multiple of.
    pub align: u32,
    /// Its machine code.
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    /// The references in its code, by rising offset.
    pub relocs: Vec<CodeReloc>,
    /// For each jump table, the code offset that each entry leads to.
    pub jump_tables: Vec<Vec<u32>>,
    /// What holds at each instruction.
    pub tables: PcTables,
    /// The file of each run of instructions, with the offset at which the run starts.
    pub files: Vec<(u32, Name)>,
    /// Its inlined calls. A call comes after the one that it is inside.
    pub inlined: Vec<InlinedCall>,
    /// Which words of the arguments hold live pointers.
    pub argument_maps: StackMaps,
    /// Which words of the frame hold live pointers. The last is just below the frame pointer.
    pub local_maps: StackMaps,
    /// The objects in its frame and arguments that pointers may reach, by rising address.
    pub stack_objects: Vec<StackObject>,
    /// How far below the frame pointer its table of deferred calls starts, if it has one.
    pub defer_table: Option<u32>,
    /// How a traceback prints its arguments, in the runtime's encoding.
    #[serde(with = "serde_bytes")]
    pub argument_info: Vec<u8>,
    /// Which of those are in their spill slots, in the runtime's encoding. Empty if all always are.
    #[serde(with = "serde_bytes")]
    pub stored_arguments: Vec<u8>,
    /// What debuggers are told about it.
    pub debug: FunctionDebug,
}

impl Function {
    /// The function that it calls, if it is the wrapper of a `go` statement: only those keep one.
    pub(crate) fn started(&self) -> Option<Sym> {
        self.marks(RelocKind::Keep).next()
    }

    /// The targets of its relocations of a `kind` that takes no bytes.
    pub(crate) fn marks(&self, kind: RelocKind) -> impl Iterator<Item = Sym> {
        let marks = self.relocs.iter().take_while(|reloc| reloc.offset == 0);
        marks.filter_map(move |reloc| match reloc.target {
            Target::Symbol(found, sym) if found == kind => Some(sym),
            _ => None,
        })
    }

    /// Every symbol that it refers to, inlined callees aside, in a fixed order and with repeats.
    pub fn references(&self) -> impl Iterator<Item = Sym> {
        let targets = self.relocs.iter().filter_map(|reloc| match reloc.target {
            Target::Symbol(_, sym) => Some(sym),
            _ => None,
        });
        targets.chain(self.debug.variables.iter().map(|variable| variable.ty))
    }
}

/// What the linker is told about a function.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FunctionFlags {
    /// Other packages may define it too.
    pub shared: bool,
    /// It does not check for room on the stack.
    pub no_split: bool,
    /// It looks methods up by reflection.
    pub reflects_methods: bool,
    /// It initializes its package.
    pub package_init: bool,
    /// Its name comes from a `go:linkname` directive.
    pub linknamed: bool,
    /// It converts between calling conventions.
    pub abi_wrapper: bool,
}

/// A reference in machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeReloc {
    /// The position in the code.
    pub offset: u32,
    /// What is referred to, and how.
    pub target: Target,
    /// Added to the target's address.
    pub addend: i64,
}

/// What a [`CodeReloc`] refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    /// A symbol.
    Symbol(RelocKind, Sym),
    /// The displacement of a read-only word with these bits.
    Constant(u64),
    /// The displacement of the function's jump table with this index.
    JumpTable(u32),
    /// The offset of the current goroutine in thread-local storage.
    ThreadLocal,
    /// No bytes: the function calls through a register.
    IndirectCall,
}

/// The tables that give a number for each instruction.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PcTables {
    /// How far the stack pointer is below its value on entry.
    pub stack_depth: PcTable,
    /// The source line.
    pub line: PcTable,
    /// The index of the innermost inlined call, or -1.
    pub inlined: PcTable,
    /// -1 where a signal may preempt the goroutine, and -2 elsewhere.
    pub preemption: PcTable,
    /// The index of the stack maps.
    pub stack_map: PcTable,
    /// The index in [`Function::stored_arguments`], or -1 where all are stored.
    pub stored_arguments: PcTable,
    /// Where a failed bounds check left its operands.
    pub bounds: PcTable,
}

/// A call that was replaced by its callee's body.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct InlinedCall {
    /// The index of the inlined call that it is inside.
    pub parent: Option<u32>,
    /// The function called.
    pub callee: Sym,
    /// The file of the call.
    pub file: Name,
    /// The line of the call.
    pub line: u32,
    /// The offset of an instruction that has the call's position.
    pub site: u32,
}

/// Bitmaps of one length, with a bit for each word.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StackMaps {
    /// The number of bitmaps.
    pub count: u32,
    /// The number of bits in each.
    pub words: u32,
    /// The bitmaps, each padded to a whole byte.
    #[serde(with = "serde_bytes")]
    pub bits: Vec<u8>,
}

impl StackMaps {
    /// Whether the bitmap with this index marks `word`.
    pub fn marks(&self, index: u32, word: u32) -> bool {
        let start = index as usize * self.words.div_ceil(8) as usize;
        word < self.words && self.bits[start + word as usize / 8] >> (word % 8) & 1 == 1
    }
}

/// An object on the stack that holds pointers and whose address is taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StackObject {
    /// Its offset from the frame pointer if negative, and otherwise from the arguments.
    pub offset: i32,
    /// Its size in bytes.
    pub size: u32,
    /// A bit for each word, set where it holds a pointer. The last byte is not zero.
    pub pointers: Vec<u8>,
}
