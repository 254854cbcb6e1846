//! Links compiled functions against a stand-in for the runtime, and runs them as a Linux program.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use gannet_base::RelocKind;
use gannet_object::{Function, Target};

use crate::random::{MEMORY_SIZE, Outcome};

const EMULATOR: Option<&str> =
    if cfg!(target_arch = "aarch64") { None } else { Some("qemu-aarch64") };

/// Where the file is loaded. The offsets below count from there.
const BASE: usize = 0x40_0000;
const MEMORY: usize = 0x1000;
pub const MEMORY_ADDRESS: usize = BASE + MEMORY;
/// What the goroutine register points to: a word that is not used, the return address of the call
/// that panicked, two guards, a buffer for barriers, and then the registers at that call.
const GOROUTINE: usize = MEMORY + MEMORY_SIZE;
const REGISTERS: usize = 96;
const GOROUTINE_SIZE: usize = REGISTERS + 16 * 8;
/// Whether stores need barriers, then whether the processor has LSE.
const FLAGS: usize = GOROUTINE + GOROUTINE_SIZE;
const CODE: usize = GOROUTINE + 0x1000;

const START: [u32; 5] = [
    0xd282_0000, // mov x0, MEMORY
    0xf2a0_0800, // movk x0, BASE >> 16, lsl 16
    0x9140_081c, // add x28, x0, MEMORY_SIZE
    0xd100_43ff, // sub sp, sp, 16
    0x9400_0000, // bl to the last function
];
const EXIT: [u32; 8] = [
    0xd280_0020,                                                // mov x0, 1
    0xd140_0b81,                                                // sub x1, x28, MEMORY_SIZE
    0xd280_0002 | ((MEMORY_SIZE + GOROUTINE_SIZE) as u32) << 5, // mov x2, both sizes
    0xd280_0808,                                                // mov x8, write
    0xd400_0001,                                                // svc 0
    0xd280_0000,                                                // mov x0, 0
    0xd280_0ba8,                                                // mov x8, exit
    0xd400_0001,                                                // svc 0
];

/// Whether programs can be run here. `.ci/run` installs the emulator, and insists on it.
pub fn can_run() -> bool {
    static CAN_RUN: LazyLock<bool> = LazyLock::new(|| {
        let is_there = EMULATOR.is_none_or(|it| Command::new(it).arg("--version").output().is_ok());
        if !is_there {
            assert!(std::env::var_os("GANNET_TEST_ALL").is_none(), "qemu is not installed");
            eprintln!("only compiling, as qemu is not installed");
        }
        is_there
    });
    *CAN_RUN
}

struct Image<'a> {
    bytes: Vec<u8>,
    functions: &'a [Function],
    starts: Vec<usize>,
}

/// Runs the last function on `memory`. Returns how it ended and what it left there.
pub fn run(functions: &[Function], memory: &[u8], flags: [bool; 2]) -> (Outcome, Vec<u8>) {
    let mut image = Image { bytes: vec![0; CODE], functions, starts: Vec::new() };
    image.bytes[MEMORY..GOROUTINE].copy_from_slice(memory);
    [image.bytes[FLAGS], image.bytes[FLAGS + 4]] = flags.map(u8::from);
    image.append_words(START.into_iter().chain(EXIT));
    for function in functions {
        let start = image.append(&function.code);
        image.starts.push(start);
        image.relocate(function, start);
    }
    image.link_call(CODE + 4 * (START.len() - 1), image.starts[functions.len() - 1]);
    let output = execute(&image.with_header());
    let words: Vec<_> =
        output[MEMORY_SIZE..].as_chunks().0.iter().map(|&it| i64::from_le_bytes(it)).collect();
    let outcome = (words[1] as usize).checked_sub(BASE).map_or(Outcome::Returned, |end| {
        let index = image.starts.partition_point(|&start| start < end) - 1;
        Outcome::of_panic(
            &functions[index],
            (end - image.starts[index]) as u32,
            &words[REGISTERS / 8..],
        )
    });
    (outcome, output[..MEMORY_SIZE].to_vec())
}

fn execute(file: &[u8]) -> Vec<u8> {
    // A file cannot be run while another thread's child has it open for writing.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("program");
    std::fs::write(&path, file).unwrap();
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    let output = Command::new("timeout")
        .arg("60")
        .args(EMULATOR)
        .arg(path)
        .current_dir(&directory)
        .output()
        .unwrap();
    assert!(output.status.success(), "the program ended with {}", output.status);
    output.stdout
}

impl Image<'_> {
    fn append(&mut self, bytes: &[u8]) -> usize {
        let start = self.bytes.len().next_multiple_of(16);
        self.bytes.resize(start, 0);
        self.bytes.extend(bytes);
        start
    }

    fn append_words(&mut self, words: impl Iterator<Item = u32>) -> usize {
        self.append(&Vec::from_iter(words.flat_map(u32::to_le_bytes)))
    }

    fn set_bits(&mut self, at: usize, bits: usize) {
        let word = self.bytes[at..].first_chunk_mut().unwrap();
        *word = (u32::from_le_bytes(*word) | bits as u32).to_le_bytes();
    }

    fn link_call(&mut self, at: usize, target: usize) {
        self.set_bits(at, target.wrapping_sub(at) >> 2 & 0x3ff_ffff);
    }

    fn relocate(&mut self, function: &Function, start: usize) {
        for reloc in &function.relocs {
            let (kind, target) = match reloc.target {
                Target::Symbol(kind, sym) => (kind, self.resolve(sym.name().as_str())),
                Target::Constant(bits) => (RelocKind::Access(8), self.append(&bits.to_le_bytes())),
                Target::JumpTable(index) => {
                    let entries = function.jump_tables[index as usize].iter();
                    let entries = entries.flat_map(|&offset| [(BASE + start) as u32 + offset, 0]);
                    (RelocKind::PcRelative, self.append_words(entries))
                }
                Target::IndirectCall | Target::ThreadLocal => continue,
            };
            let (at, target) =
                (start + reloc.offset as usize, target.wrapping_add(reloc.addend as usize));
            if kind == RelocKind::Call {
                self.link_call(at, target);
                continue;
            }
            let size = if let RelocKind::Access(size) = kind { size.into() } else { 1 };
            assert!(target.is_multiple_of(size), "the linker would refuse this access");
            let pages = (target >> 12).wrapping_sub(at >> 12);
            self.set_bits(at, (pages & 3) << 29 | (pages >> 2 & 0x7_ffff) << 5);
            self.set_bits(at + 4, ((target & 0xfff) / size) << 10);
        }
    }

    fn resolve(&mut self, name: &str) -> usize {
        if let Some(index) = self.functions.iter().position(|it| it.sym.name().as_str() == name) {
            return self.starts[index];
        }
        // mov xN, -77 for each; movi vN.2d, -1 for all; add x25, x28, 32; ret
        let spoil = |numbers: Vec<u32>| {
            let integers = numbers.into_iter().map(|number| 0x9280_0980 | number);
            integers
                .chain((0..32).map(|number| 0x6f07_e7e0 | number))
                .chain([0x9100_8399, 0xd65f_03c0])
        };
        match name {
            "memory" => MEMORY,
            "runtime.writeBarrier" => FLAGS,
            "runtime.arm64HasATOMICS" => FLAGS + 4,
            "go:faultFlagOffset" => self.append(&16u64.to_le_bytes()),
            "scramble" => self.append_words(spoil((0..28).filter(|&it| it != 18).collect())),
            _ if name.starts_with("runtime.gcWriteBarrier") => {
                self.append_words(spoil(vec![16, 17, 27]))
            }
            _ => {
                // str xN, [x28, REGISTERS + 8*N] for each; str x30, [x28, 8]
                let store = |number: u32, word: u32| 0xf900_0380 | word << 10 | number;
                let saves = (0..16).map(|number| store(number, REGISTERS as u32 / 8 + number));
                self.append_words(saves.chain([store(30, 1)]).chain(EXIT))
            }
        }
    }

    /// The ELF file: one segment, in which anything is allowed.
    fn with_header(&self) -> Vec<u8> {
        let size = self.bytes.len();
        let file =
            [0x0001_0102_464c_457f, 0, 0x1_00b7_0002, BASE + CODE, 64, 0, 0x0038_0040 << 32, 1];
        let segment = [7 << 32 | 1, 0, BASE, BASE, size, size, 0x1000];
        let header: Vec<u8> =
            file.into_iter().chain(segment).flat_map(usize::to_le_bytes).collect();
        [&header, &self.bytes[header.len()..]].concat()
    }
}
