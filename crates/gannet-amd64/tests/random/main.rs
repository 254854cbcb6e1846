//! Compiles random functions, checks their allocation, runs them, and compares what they do with
//! what an interpreter of the IR does.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod machine;
#[path = "../../../gannet-codegen/tests/random/mod.rs"]
mod random;

use fastrand::Rng;
use gannet_amd64::BACKEND;
use gannet_ssa::{Func, Ty};
use gannet_target::Architecture;
use iced_x86::Register;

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
    let architecture = Architecture::Amd64 { level };
    let functions = random::compile(&BACKEND, funcs, architecture, is_listed);
    for (func, compiled) in funcs.iter().zip(&functions) {
        assert_vectors_are_not_preempted(compiled);
        if level == 1 && func.types.as_slice().contains(&Ty::Vector) {
            assert_is_baseline(compiled);
        }
    }
    let mut machine = machine::Machine::load(&functions);
    random::compare(
        originals,
        (architecture, machine.memory_address()),
        random,
        |memory, random| machine.run(memory, random.bool()),
    );
}

#[test]
fn random_programs_do_what_the_interpreter_does() {
    random::for_each_seed(|random, is_listed| {
        let funcs = random::generate::program(random, Architecture::default());
        compare(&funcs, &funcs, pick_level(random), random, is_listed);
    });
}

#[test]
fn vectorized_loops_do_what_the_originals_do() {
    random::for_each_loop(|original, random, is_listed| {
        let level = pick_level(random);
        let func = random::optimize(&original, Architecture::Amd64 { level }, "verify");
        compare(&[original], std::slice::from_ref(&func), level, random, is_listed);
        func
    });
}
