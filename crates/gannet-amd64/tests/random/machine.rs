//! Links compiled functions in memory against a stand-in for the runtime, and runs them.

use gannet_object::{Function, Target};

use crate::random::{MEMORY_SIZE, Outcome};

const IMAGE_SIZE: usize = 1 << 20;
/// The flag of the write barrier follows the program's memory, and then comes the code.
const BARRIER_FLAG: usize = MEMORY_SIZE;
const CODE: usize = MEMORY_SIZE + 64;

/// What the goroutine register points to.
#[repr(C)]
#[derive(Default)]
struct Goroutine {
    saved_stack: u64,
    /// The return address of the call that panicked.
    panicked_at: u64,
    guards: [u64; 2],
    barrier_buffer: [u64; 8],
    registers: [i64; 16],
}

std::arch::global_asm!(
    ".globl gannet_test_enter, gannet_test_panic, gannet_test_barrier, gannet_test_scramble",
    "gannet_test_enter:",
    "push rbx; push rbp; push r12; push r13; push r14; push r15",
    "mov r14, rsi; mov [r14], rsp; mov rax, rdx; xorps xmm15, xmm15",
    "sub rsp, 16; call rdi",
    "2: mov rsp, [r14]",
    "pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx; ret",
    "gannet_test_panic:",
    ".set place, 96",
    ".irp reg, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15",
    "mov [r14 + place], \\reg; .set place, place + 8",
    ".endr",
    "pop qword ptr [r14 + 8]; jmp 2b",
    "gannet_test_scramble:",
    ".irp reg, rax,rcx,rdx,rbx,rsi,rdi,r8,r9,r10,r12,r13,r15",
    "mov \\reg, -77",
    ".endr",
    "gannet_test_barrier:",
    ".irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14",
    "pcmpeqd xmm\\number, xmm\\number",
    ".endr",
    "lea r11, [r14 + 32]; ret",
);

unsafe extern "C" {
    fn gannet_test_enter(code: usize, goroutine: *mut Goroutine, memory: usize);
    fn gannet_test_panic();
    fn gannet_test_barrier();
    fn gannet_test_scramble();
}

/// A linked program. Its last function is its entry.
pub struct Machine<'a> {
    image: &'static mut [u8],
    functions: &'a [Function],
    starts: Vec<usize>,
    end: usize,
}

impl<'a> Machine<'a> {
    pub fn load(functions: &'a [Function]) -> Self {
        let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: The mapping is new, so nothing else refers to it, and it lasts until `drop`.
        let image = unsafe {
            let start = libc::mmap(std::ptr::null_mut(), IMAGE_SIZE, access, kind, -1, 0);
            assert_ne!(start, libc::MAP_FAILED);
            std::slice::from_raw_parts_mut(start.cast(), IMAGE_SIZE)
        };
        let mut machine = Self { image, functions, starts: Vec::new(), end: CODE };
        for function in functions {
            let start = machine.append(&function.code);
            machine.starts.push(start);
            machine.relocate(function, start);
        }
        machine
    }

    pub fn memory_address(&self) -> usize {
        self.image.as_ptr().addr()
    }

    fn append(&mut self, bytes: &[u8]) -> usize {
        let start = self.end.next_multiple_of(64);
        self.end = start + bytes.len();
        self.image[start..self.end].copy_from_slice(bytes);
        start
    }

    fn relocate(&mut self, function: &Function, start: usize) {
        for reloc in &function.relocs {
            let target = match reloc.target {
                Target::Symbol(_, sym) => self.resolve(sym.name().as_str()),
                Target::Constant(bits) => self.append(&bits.to_le_bytes()),
                Target::JumpTable(index) => {
                    let code = self.memory_address() + start;
                    let entries = function.jump_tables[index as usize].iter();
                    let entries =
                        entries.flat_map(|&offset| (code + offset as usize).to_le_bytes());
                    self.append(&entries.collect::<Vec<_>>())
                }
                Target::IndirectCall | Target::ThreadLocal => continue,
            };
            let field = start + reloc.offset as usize;
            let distance = target as i64 + reloc.addend - (field as i64 + 4);
            self.image[field..field + 4].copy_from_slice(&(distance as i32).to_le_bytes());
        }
    }

    fn resolve(&mut self, name: &str) -> usize {
        if let Some(index) = self.functions.iter().position(|it| it.sym.name().as_str() == name) {
            return self.starts[index];
        }
        let helper = match name {
            "memory" => return 0,
            "runtime.writeBarrier" => return BARRIER_FLAG,
            "internal/cpu.X86" => {
                return self.append(&[is_x86_feature_detected!("avx2").into(); 128]);
            }
            "go:faultFlagOffset" => {
                return self.append(&std::mem::offset_of!(Goroutine, guards).to_le_bytes());
            }
            "scramble" => gannet_test_scramble,
            _ if name.starts_with("runtime.gcWriteBarrier") => gannet_test_barrier,
            _ => gannet_test_panic,
        };
        // jmp [rip], and then the address.
        self.append(&[&[0xff, 0x25, 0, 0, 0, 0][..], &(helper as usize).to_le_bytes()].concat())
    }

    /// Runs the program on `memory`. Returns how it ended and what it left there.
    pub fn run(&mut self, memory: &[u8], has_barriers: bool) -> (Outcome, Vec<u8>) {
        self.image[..MEMORY_SIZE].copy_from_slice(memory);
        self.image[BARRIER_FLAG] = has_barriers.into();
        let mut goroutine = Goroutine::default();
        let base = self.image.as_mut_ptr().expose_provenance();
        // SAFETY: The program touches only its memory, its frames and the goroutine, if it was
        // compiled correctly, which is what is being tested.
        unsafe {
            gannet_test_enter(base + self.starts[self.starts.len() - 1], &mut goroutine, base)
        };
        (self.outcome(&goroutine), self.image[..MEMORY_SIZE].to_vec())
    }

    fn outcome(&self, goroutine: &Goroutine) -> Outcome {
        let Some(call) = (goroutine.panicked_at as usize).checked_sub(self.memory_address() + 1)
        else {
            return Outcome::Returned;
        };
        let index = self.starts.partition_point(|&start| start <= call) - 1;
        let end = (call + 1 - self.starts[index]) as u32;
        Outcome::of_panic(&self.functions[index], end, &goroutine.registers)
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        // SAFETY: This is the mapping that `load` made, and it is not used again.
        unsafe { libc::munmap(self.image.as_mut_ptr().cast(), IMAGE_SIZE) };
    }
}
