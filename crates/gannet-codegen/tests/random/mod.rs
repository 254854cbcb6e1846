//! Random functions, and an interpreter that says what they do. The tests of each machine's crate
//! include this module, and run what they compile. `GANNET_SEEDS=first..last` runs other seeds.

pub mod generate;
mod interpret;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use fastrand::Rng;
use gannet_base::Sym;
use gannet_codegen::{Backend, Options};
use gannet_object::Function;
use gannet_ssa::Func;
use gannet_target::{Architecture, Target};

/// The bytes of the memory that a program works on.
pub const MEMORY_SIZE: usize = 8192;

/// How a run ended.
#[derive(Debug, PartialEq)]
pub enum Outcome {
    Returned,
    /// A bounds check failed on this line, with this index and limit.
    OutOfBounds(u32, i64, i64),
    Panicked(u32),
}

impl Outcome {
    /// Reads the tables as the runtime does, for a call that would have returned to `end`.
    pub fn of_panic(function: &Function, end: u32, registers: &[i64]) -> Self {
        let line = function.tables.line.at(end - 1) as u32;
        let reloc = function.relocs.iter().find(|reloc| reloc.offset + 4 == end);
        if matches!(reloc.map(|it| it.target), Some(gannet_object::Target::Symbol(_, sym)) if sym == Sym::func("panic"))
        {
            return Self::Panicked(line);
        }
        let note = function.tables.bounds.at(end - 1) as usize / 9;
        let index = if note & 1 == 1 { registers[note >> 3 & 15] } else { note as i64 >> 2 & 31 };
        let limit = if note & 2 == 2 { registers[note >> 7 & 15] } else { note as i64 >> 7 & 31 };
        Self::OutOfBounds(line, index, limit)
    }
}

/// Nothing but the functions at hand.
struct Alone;

impl gannet_opt::Program for Alone {
    fn facts(&self, _: Sym) -> Option<Arc<gannet_opt::Facts>> {
        None
    }

    fn address_in(&self, _: Sym, _: i64) -> Option<Sym> {
        None
    }
}

/// `func` after the optimizer, which gets this switch too.
pub fn optimize(func: &Func, architecture: Architecture, switch: &str) -> Func {
    let target = Target { architecture, ..Target::default() };
    let mut options = gannet_opt::Options { target, ..Default::default() };
    options.switches.set(switch).expect("there is such a switch");
    gannet_opt::optimize(vec![func.clone()], &Alone, &options).remove(0).func
}

/// Compiles `funcs`, with every check on.
pub fn compile(
    backend: &Backend,
    funcs: &[Func],
    architecture: Architecture,
    is_listed: bool,
) -> Vec<Function> {
    let options = Options { target: Target { architecture, ..Target::default() }, verify: true };
    let compile = |func: &Func| {
        let compiled = (backend.compile)(func.clone(), &options).expect("the frame is small");
        if is_listed {
            println!("{func:#}{}", (backend.list)(&compiled));
        }
        compiled
    };
    funcs.iter().map(compile).collect()
}

/// Checks that `run` does to some memory, which is at `address`, what `originals` do.
pub fn compare(
    originals: &[Func],
    (architecture, address): (Architecture, usize),
    random: &mut Rng,
    run: impl FnOnce(&[u8], &mut Rng) -> (Outcome, Vec<u8>),
) {
    let memory: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(MEMORY_SIZE).collect();
    let (expected, wanted) = interpret::run(originals, architecture, address, &memory);
    let (outcome, found) = run(&memory, random);
    assert_eq!(outcome, expected);
    let difference = found.iter().zip(&wanted).position(|(found, wanted)| found != wanted);
    assert_eq!(difference, None, "the memory differs");
}

/// Calls `check` with each seed's random numbers, and whether it is the only seed.
pub fn for_each_seed(mut check: impl FnMut(&mut Rng, bool)) {
    let seeds = std::env::var("GANNET_SEEDS").unwrap_or("0..400".into());
    let (first, last) = seeds.split_once("..").expect("a range of seeds");
    for seed in first.parse().expect("a number")..=last.parse().expect("a number") {
        let run = AssertUnwindSafe(|| check(&mut Rng::with_seed(seed), first == last));
        assert!(std::panic::catch_unwind(run).is_ok(), "seed {seed} failed");
    }
}

/// Calls `check` for a random loop of each seed. It gives the optimized loop, of which enough must
/// have vectors.
pub fn for_each_loop(mut check: impl FnMut(Func, &mut Rng, bool) -> Func) {
    let (mut all, mut vectorized) = (0, 0);
    for_each_seed(|random, is_listed| {
        let func = check(generate::loop_program(random), random, is_listed);
        all += 1;
        vectorized += usize::from(func.types.as_slice().iter().any(|ty| ty.is_vector()));
    });
    println!("{vectorized} of {all} loops were vectorized");
    assert!(vectorized >= all / 6);
}
