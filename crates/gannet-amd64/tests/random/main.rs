//! Compiles random functions, checks their allocation, runs them, and compares what they do with
//! what an interpreter of the IR does. `GANNET_SEEDS=first..last` runs other seeds.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod generate;
mod interpret;
mod machine;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use fastrand::Rng;
use gannet_amd64::BACKEND;
use gannet_base::Sym;
use gannet_codegen::Options;
use gannet_ssa::{Func, Ty};
use gannet_target::{Architecture, Target};
use iced_x86::Register;

/// The bytes of the memory that a program works on.
const MEMORY_SIZE: usize = 8192;

/// How a run ended.
#[derive(Debug, PartialEq)]
enum Outcome {
    Returned,
    /// A bounds check failed on this line, with this index and limit.
    OutOfBounds(u32, i64, i64),
    Panicked(u32),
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

/// The runtime would lose the upper halves of the vector registers.
fn assert_vectors_are_not_preempted(function: &gannet_object::Function) {
    for instruction in iced_x86::Decoder::new(64, &function.code, 0) {
        if (0..instruction.op_count()).any(|index| {
            (Register::YMM0..=Register::YMM15).contains(&instruction.op_register(index))
        }) {
            assert_eq!(function.tables.preemption.at(instruction.ip() as u32), -2);
        }
    }
}

/// A `GOAMD64` level that this processor can run.
fn pick_level(random: &mut Rng) -> u8 {
    let is_modern = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2");
    if is_modern { [1, 1, 2, 3][random.usize(..4)] } else { 1 }
}

fn at_level(level: u8) -> Target {
    Target { architecture: Architecture::Amd64 { level }, ..Target::default() }
}

/// At the first level, nothing newer than SSE2 may appear.
fn assert_is_baseline(function: &gannet_object::Function) {
    let newer = ["VEX", "Pmulld", "Pmovzx", "Pmovsx", "Pcmpgtq", "Pcmpeqq", "Pminsd", "Pmaxud"];
    for instruction in iced_x86::Decoder::new(64, &function.code, 0) {
        let name = format!("{:?}", instruction.code());
        assert!(!newer.iter().any(|it| name.starts_with(it)), "{name}");
    }
}

/// Checks that the code for `funcs` does what `originals` do.
fn compare(originals: &[Func], funcs: &[Func], level: u8, random: &mut Rng, is_listed: bool) {
    let options = Options { target: at_level(level), verify: true };
    let mut functions = Vec::new();
    for (original, func) in originals.iter().zip(funcs) {
        let compiled = (BACKEND.compile)(func.clone(), &options).expect("the frame is small");
        if is_listed {
            println!("{original:#}{func:#}{}", (BACKEND.list)(&compiled));
        }
        assert_vectors_are_not_preempted(&compiled);
        if level == 1 && func.types.as_slice().contains(&Ty::Vector) {
            assert_is_baseline(&compiled);
        }
        functions.push(compiled);
    }
    let mut machine = machine::Machine::load(&functions);
    let memory: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(MEMORY_SIZE).collect();
    let (expected, wanted) = interpret::run(originals, machine.memory_address(), &memory);
    let (outcome, found) = machine.run(&memory, random.bool());
    assert_eq!(outcome, expected);
    let difference = found.iter().zip(&wanted).position(|(found, wanted)| found != wanted);
    assert_eq!(difference, None, "the memory differs");
}

/// Calls `check` with each seed's random numbers, and whether it is the only seed.
fn for_each_seed(mut check: impl FnMut(&mut Rng, bool)) {
    let seeds = std::env::var("GANNET_SEEDS").unwrap_or("0..400".into());
    let (first, last) = seeds.split_once("..").expect("a range of seeds");
    for seed in first.parse().expect("a number")..=last.parse().expect("a number") {
        let run = AssertUnwindSafe(|| check(&mut Rng::with_seed(seed), first == last));
        assert!(std::panic::catch_unwind(run).is_ok(), "seed {seed} failed");
    }
}

#[test]
fn random_programs_do_what_the_interpreter_does() {
    for_each_seed(|random, is_listed| {
        let funcs = generate::program(random);
        compare(&funcs, &funcs, pick_level(random), random, is_listed);
    });
}

#[test]
fn vectorized_loops_do_what_the_originals_do() {
    let (mut all, mut vectorized) = (0, 0);
    for_each_seed(|random, is_listed| {
        let amd64_level = pick_level(random);
        let mut options =
            gannet_opt::Options { target: at_level(amd64_level), ..Default::default() };
        options.switches.verify = true;
        let originals = [generate::loop_program(random)];
        let func = gannet_opt::optimize(originals.to_vec(), &Alone, &options).remove(0).func;
        all += 1;
        vectorized += usize::from(func.types.as_slice().iter().any(|ty| ty.is_vector()));
        compare(&originals, &[func], amd64_level, random, is_listed);
    });
    println!("{vectorized} of {all} loops were vectorized");
    assert!(vectorized >= all / 6);
}
