//! Compiles random functions, checks their allocation, runs them, and compares what they do with
//! what an interpreter of the IR does. On another processor they run under `qemu-aarch64`.

#![cfg(target_os = "linux")]

mod machine;
#[path = "../../../gannet-codegen/tests/random/mod.rs"]
mod random;

use fastrand::Rng;
use gannet_arm64::BACKEND;
use gannet_ssa::Func;
use gannet_target::Architecture;

fn pick_architecture(random: &mut Rng) -> Architecture {
    Architecture::Arm64 { version: (8, 0), lse: random.bool(), crypto: false }
}

/// Checks that the code for `funcs` does what `originals` do.
fn compare(
    originals: &[Func],
    funcs: &[Func],
    architecture: Architecture,
    random: &mut Rng,
    is_listed: bool,
) {
    let functions = random::compile(&BACKEND, funcs, architecture, is_listed);
    if machine::can_run() {
        random::compare(
            originals,
            (architecture, machine::MEMORY_ADDRESS),
            random,
            |memory, random| machine::run(&functions, memory, [random.bool(), random.bool()]),
        );
    }
}

#[test]
fn random_programs_do_what_the_interpreter_does() {
    random::for_each_seed(|random, is_listed| {
        let architecture = pick_architecture(random);
        let funcs = random::generate::program(random, architecture);
        compare(&funcs, &funcs, architecture, random, is_listed);
    });
}

#[test]
fn vectorized_loops_do_what_the_scalar_ones_do() {
    random::for_each_loop(|original, random, is_listed| {
        // The optimizer fuses products, which changes the last digits.
        let architecture = pick_architecture(random);
        let [scalar, vector] =
            ["off=vectorize", "verify"].map(|it| random::optimize(&original, architecture, it));
        compare(&[scalar], std::slice::from_ref(&vector), architecture, random, is_listed);
        vector
    });
}
