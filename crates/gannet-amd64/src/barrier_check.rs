//! Checks in the finished machine code that every store which needs a write barrier has one.
//!
//! It trusts the emitter only for where each such store ended up. From there it decodes: a test of
//! the collector's flag must come before the store with no other way in and no preemption between,
//! and the path that the test takes must hand the collector both the old pointer and the new.
//!
//! It is only for tests and `-d=verify`.

use gannet_codegen::{Common, NOT_PREEMPTIBLE};
use gannet_object::{Function, Target};
use gannet_target::{Stub, Variable};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use rustc_hash::FxHashMap;

use crate::Code;

struct Listing<'a> {
    function: &'a Function,
    instructions: Vec<Instruction>,
    /// How many jumps lead to each offset.
    arrivals: FxHashMap<u64, u32>,
}

/// Describes the first thing that is wrong. `stores` has the offset and the index in `code` of each
/// store that was emitted with a barrier in mind.
pub fn check_barriers(
    code: &Code,
    function: &Function,
    stores: &[(u32, u32)],
) -> Result<(), String> {
    let listing = Listing::new(function);
    stores.iter().try_for_each(|&(offset, at)| {
        let shades_new =
            code.insts[at as usize].common() == Some(Common::BarrierStore { shades_new: true });
        listing
            .check(offset, shades_new)
            .map_err(|fault| format!("the store at {offset:#x} {fault}"))
    })
}

fn require(holds: bool, fault: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(fault)
}

fn is_jump(instruction: &Instruction) -> bool {
    instruction.op0_kind() == OpKind::NearBranch64 && instruction.mnemonic() != Mnemonic::Call
}

impl<'a> Listing<'a> {
    fn new(function: &'a Function) -> Self {
        let instructions = Vec::from_iter(Decoder::new(64, &function.code, DecoderOptions::NONE));
        let jumps = instructions.iter().filter(|it| is_jump(it)).map(Instruction::near_branch64);
        let mut arrivals = FxHashMap::default();
        for target in jumps.chain(function.jump_tables.iter().flatten().map(|&it| it.into())) {
            *arrivals.entry(target).or_default() += 1;
        }
        Self { function, instructions, arrivals }
    }

    fn check(&self, offset: u32, shades_new: bool) -> Result<(), &'static str> {
        let index = self.index_at(offset.into())?;
        let (store, before) = (&self.instructions[index], &self.instructions[..index]);
        let leaves = |it: &Instruction| {
            is_jump(it) || matches!(it.mnemonic(), Mnemonic::Call | Mnemonic::Jmp | Mnemonic::Ret)
        };
        let jump = before.iter().rposition(leaves).filter(|&at| at > 0).ok_or("follows no test")?;
        let (test, branch) = (&before[jump - 1], &before[jump]);
        let is_test = self.symbol_in(test) == Variable::WriteBarrier.sym().name().as_str()
            && branch.mnemonic() == Mnemonic::Jne;
        require(is_test, "follows no test")?;

        let guarded = &self.instructions[jump..=index];
        let arrivals: u32 = guarded.iter().filter_map(|it| self.arrivals.get(&it.ip())).sum();
        require(arrivals == 1, "can be reached around its test")?;
        let overwrites = |it: &Instruction| {
            it.op0_kind() == OpKind::Register
                && !matches!(
                    it.mnemonic(),
                    Mnemonic::Cmp
                        | Mnemonic::Test
                        | Mnemonic::Bt
                        | Mnemonic::Ucomisd
                        | Mnemonic::Ucomiss
                )
        };
        require(
            !before[jump + 1..].iter().any(overwrites),
            "finds registers changed since its test",
        )?;

        let slow = &self.instructions[self.index_at(branch.near_branch64())?..];
        let slow = &slow[..=slow.iter().position(is_jump).ok_or("has an endless slow path")?];
        require(
            slow[slow.len() - 1].near_branch64() == branch.next_ip(),
            "is not where its slow path leads",
        )?;
        let preemption = &self.function.tables.preemption;
        let is_atomic =
            guarded.iter().chain(slow).all(|it| preemption.at(it.ip() as u32) == NOT_PREEMPTIBLE);
        require(is_atomic, "can be preempted after its test")?;
        self.check_entries(store, slow, shades_new)
    }

    /// Checks what the `slow` path puts in the collector's buffer.
    fn check_entries(
        &self,
        store: &Instruction,
        slow: &[Instruction],
        shades_new: bool,
    ) -> Result<(), &'static str> {
        let reserves = |it| {
            (1..=8)
                .find(|&count| {
                    Stub::WriteBarrier(count).sym().name().as_str() == self.symbol_in(it)
                })
                .map(usize::from)
        };
        let (call, reserved) = slow
            .iter()
            .enumerate()
            .find_map(|(index, it)| Some((index, reserves(it)?)))
            .ok_or("tells the collector nothing")?;
        let rest = &slow[call + 1..];
        let is_entry =
            |it: &Instruction| it.op0_kind() == OpKind::Memory && it.memory_base() == Register::R11;
        require(
            rest.iter().filter(|it| is_entry(it)).count() == reserved,
            "leaves an entry unfilled",
        )?;
        let records_old = rest.windows(2).any(|pair| {
            pair[0].op1_kind() == OpKind::Memory
                && self.address(&pair[0]) == self.address(store)
                && is_entry(&pair[1])
                && pair[1].op1_register() == pair[0].op0_register()
        });
        require(records_old, "does not record the old pointer")?;
        let records_new =
            rest.iter().any(|it| is_entry(it) && it.op1_register() == store.op1_register());
        let is_nil = store.op1_register() == Register::XMM15;
        require(records_new || is_nil || !shades_new, "does not record the new pointer")
    }

    fn index_at(&self, offset: u64) -> Result<usize, &'static str> {
        self.instructions
            .binary_search_by_key(&offset, Instruction::ip)
            .or(Err("is in the middle of an instruction"))
    }

    fn reference_in(&self, instruction: &Instruction) -> Option<(Target, i64)> {
        let relocs = &self.function.relocs;
        let next =
            relocs.get(relocs.partition_point(|it| u64::from(it.offset) <= instruction.ip()))?;
        (u64::from(next.offset) < instruction.next_ip()).then_some((next.target, next.addend))
    }

    fn symbol_in(&self, instruction: &Instruction) -> &'static str {
        match self.reference_in(instruction) {
            Some((Target::Symbol(_, sym), _)) => sym.name().as_str(),
            _ => "",
        }
    }

    /// Something that is equal for two instructions only if they address the same memory.
    fn address(&self, it: &Instruction) -> impl PartialEq {
        let reference = self.reference_in(it);
        let displacement = reference.is_none().then(|| it.memory_displacement64());
        (it.memory_base(), it.memory_index(), it.memory_index_scale(), displacement, reference)
    }
}
