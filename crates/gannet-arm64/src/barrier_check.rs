//! Checks in the finished machine code that every store which needs a write barrier has one.
//!
//! It trusts the emitter only for where each such store ended up. From there it decodes: a test of
//! the collector's flag must come before the store with no other way in and no preemption between,
//! and the path that the test takes must hand the collector both the old pointer and the new.
//!
//! It is only for tests and `-d=verify`.

use std::ops::Range;

use gannet_base::Sym;
use gannet_codegen::{Common, NOT_PREEMPTIBLE, barrier_helper};
use gannet_object::{Function, Target};
use gannet_target::Variable;
use rustc_hash::FxHashMap;

use crate::Code;
use crate::encoding::Field;
use crate::registers::{ADDRESS, BARRIER_BUFFER, Register, SPARE, ZERO};

/// Instructions are named by their indexes.
struct Listing<'a> {
    function: &'a Function,
    words: Vec<u32>,
    /// How many jumps lead to each instruction.
    arrivals: FxHashMap<usize, u32>,
}

/// Something that is equal for two accesses only if they are to the same memory.
#[derive(Clone, PartialEq)]
struct Address {
    /// The instructions that computed the base, if that is the temporary, and what they refer to.
    setup: Vec<(u32, Option<(Target, i64)>)>,
    base: u32,
    /// The bits that name an index and its shift.
    index: Option<u32>,
    offset: i32,
}

/// A load or a store of one integer register of 64 bits.
struct Access {
    at: usize,
    loads: bool,
    reg: u32,
    address: Address,
}

/// Describes the first thing that is wrong. `stores` has the offset and the index in `code` of each
/// store that was emitted with a barrier in mind.
pub fn check_barriers(
    code: &Code,
    function: &Function,
    stores: &[(u32, u32)],
) -> Result<(), String> {
    let listing = Listing::new(function);
    let shades_new = |store: &(u32, u32)| {
        code.insts[store.1 as usize].common() == Some(Common::BarrierStore { shades_new: true })
    };
    // Two of them may have become a pair.
    stores.chunk_by(|first, second| first.0 == second.0).try_for_each(|group| {
        let wanted = [group.len(), group.iter().filter(|it| shades_new(it)).count()];
        let checked = listing.check(group[0].0 as usize / 4, wanted);
        checked.map_err(|fault| format!("the store at {:#x} {fault}", group[0].0))
    })
}

fn require(holds: bool, fault: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(fault)
}

/// The `count` bits of `word` from `first` on, as a signed number.
fn signed(word: u32, first: u32, count: u32) -> i32 {
    (word << (32 - first - count)) as i32 >> (32 - count)
}

impl<'a> Listing<'a> {
    fn new(function: &'a Function) -> Self {
        let words = function.code.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it)).collect();
        let mut listing = Self { function, words, arrivals: FxHashMap::default() };
        let jumps = (0..listing.words.len()).filter_map(|at| listing.target(at));
        let tables = function.jump_tables.iter().flatten().map(|&offset| offset as usize / 4);
        for target in jumps.chain(tables).collect::<Vec<_>>() {
            *listing.arrivals.entry(target).or_default() += 1;
        }
        listing
    }

    /// Where the instruction `at` jumps to, if it is a jump within the function.
    fn target(&self, at: usize) -> Option<usize> {
        let word = self.words[at];
        let distance = match word >> 24 {
            0x14..=0x17 => signed(word, 0, 26),
            0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => signed(word, 5, 19),
            0x36 | 0x37 | 0xb6 | 0xb7 => signed(word, 5, 14),
            _ => return None,
        };
        Some(at.wrapping_add_signed(distance as isize))
    }

    /// Checks that the store `at` has this many old pointers recorded, and this many new ones too.
    fn check(&self, at: usize, wanted: [usize; 2]) -> Result<(), &'static str> {
        let (nonzero, zero) = (0x3500_0000 | ADDRESS.number(), 0x3400_0040 | ADDRESS.number());
        let leaves = |&at: &usize| self.words[at] >> 26 & 7 == 5;
        let jump = (0..at).rfind(leaves).filter(|&at| at >= 2).ok_or("follows no test")?;
        // A jump that has far to go is one that skips another.
        let is_long = self.words[jump - 1] == zero && self.words[jump] >> 26 == 5;
        let flag = (jump - 2).saturating_sub(is_long.into());
        let is_test = (is_long || self.words[jump] & 0xff00_001f == nonzero)
            && self.symbol_in(flag) == Some(Variable::WriteBarrier.sym())
            && self.words[flag + 1] == 0xb940_0000 | ADDRESS.number() << 5 | ADDRESS.number();
        require(is_test, "follows no test")?;
        let arrivals: u32 = (flag + 1..=at).filter_map(|it| self.arrivals.get(&it)).sum();
        require(arrivals == 1 + u32::from(is_long), "can be reached around its test")?;
        let only_stores =
            |at: usize| self.sets_temporary(at) || self.words[at] & 0x0a40_0000 == 0x0800_0000;
        require((jump + 1..at).all(only_stores), "finds registers changed since its test")?;

        let start = self.target(jump).ok_or("follows no test")?;
        let end = (start..self.words.len()).find(|&it| self.target(it).is_some());
        let end = end.ok_or("has an endless slow path")?;
        require(self.target(end) == Some(jump + 1), "is not where its slow path leads")?;
        let is_atomic =
            |at: usize| self.function.tables.preemption.at(4 * at as u32) == NOT_PREEMPTIBLE;
        require((flag..=at).chain(start..=end).all(is_atomic), "can be preempted after its test")?;
        self.check_entries(at, start..end, wanted)
    }

    /// Checks what the `slow` path puts in the collector's buffer.
    fn check_entries(
        &self,
        store: usize,
        slow: Range<usize>,
        wanted: [usize; 2],
    ) -> Result<(), &'static str> {
        let reserves =
            |at| Some((at, (1..=8).find(|&it| self.symbol_in(at) == Some(barrier_helper(it)))?));
        let (call, reserved) =
            slow.clone().find_map(reserves).ok_or("tells the collector nothing")?;
        let rest: Vec<_> = (call + 1..slow.end).flat_map(|at| self.accesses(at)).collect();
        let is_entry = |it: &Access| !it.loads && it.address.base == BARRIER_BUFFER.number();
        let entries = || rest.iter().filter(|it| is_entry(it));
        let offsets = (0..).step_by(8).take(reserved);
        require(entries().map(|it| it.address.offset).eq(offsets), "leaves an entry unfilled")?;
        let has_old = |store: &Access| {
            rest.windows(2).any(|pair| {
                let [load, entry] = pair else { return false };
                load.loads
                    && load.address == store.address
                    && is_entry(entry)
                    && (entry.at, entry.reg) == (load.at + 1, load.reg)
            })
        };
        let has_new = |store: &&Access| {
            store.reg == ZERO.number()
                || entries().any(|it| it.reg == store.reg && it.reg != SPARE.number())
        };
        let recorded: Vec<_> =
            self.accesses(store).into_iter().filter(|it| !it.loads && has_old(it)).collect();
        require(recorded.len() >= wanted[0], "does not record the old pointer")?;
        require(
            recorded.iter().filter(has_new).count() >= wanted[1],
            "does not record the new pointer",
        )
    }

    /// Whether the instruction `at` computes something in the temporary for addresses.
    fn sets_temporary(&self, at: usize) -> bool {
        let word = self.words[at];
        Field::D.of(word) == ADDRESS.number() && (word >> 26 & 7 == 4 || word >> 25 & 7 == 5)
    }

    fn accesses(&self, at: usize) -> Vec<Access> {
        let (word, base) = (self.words[at], Field::N.of(self.words[at]));
        let setup =
            (0..at).rev().take_while(|&it| base == ADDRESS.number() && self.sets_temporary(it));
        let setup: Vec<_> = setup.map(|it| (self.words[it], self.reference_in(it))).collect();
        let access = |field: Field, index, offset| {
            let address = Address { setup: setup.clone(), base, index, offset };
            Access { at, loads: word >> 22 & 1 == 1, reg: field.of(word), address }
        };
        match (word >> 23, word & 0x0020_0c00) {
            (0x1f2, _) => vec![access(Field::D, None, 8 * (word >> 10 & 4095) as i32)],
            (0x1f0, 0) => vec![access(Field::D, None, signed(word, 12, 9))],
            (0x1f0, 0x0020_0800) => vec![access(Field::D, Some(word & 0x001f_f000), 0)],
            (0x152, _) => {
                let offset = 8 * signed(word, 15, 7);
                vec![access(Field::D, None, offset), access(Field::A, None, offset + 8)]
            }
            _ => Vec::new(),
        }
    }

    fn reference_in(&self, at: usize) -> Option<(Target, i64)> {
        // The marks at the start of a function come before what its first instruction refers to.
        let relocs = &self.function.relocs;
        let last = relocs[..relocs.partition_point(|it| it.offset as usize <= 4 * at)].last()?;
        (last.offset as usize == 4 * at).then_some((last.target, last.addend))
    }

    fn symbol_in(&self, at: usize) -> Option<Sym> {
        let (Target::Symbol(_, sym), _) = self.reference_in(at)? else { return None };
        Some(sym)
    }
}
