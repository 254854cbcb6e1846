//! Compiles random functions, checks their allocation, runs them, and compares what they do with
//! what an interpreter of the IR does. `GANNET_SEEDS=first..last` runs other seeds.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod generate;
mod interpret;
mod machine;

use gannet_codegen::{Options, compile};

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

fn check_seed(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let funcs = generate::program(&mut random);
    let has_bmi = is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("lzcnt");
    let options = Options {
        amd64_level: if has_bmi && random.bool() { 3 } else { 1 },
        debug: vec!["verify".into()],
        list_assembly: std::env::var_os("GANNET_SEEDS")
            .is_some_and(|it| it == *format!("{seed}..{seed}")),
        ..Options::default()
    };
    let mut functions = Vec::new();
    for func in &funcs {
        if options.list_assembly {
            println!("{func:#}");
        }
        let compiled = compile(func.clone(), &options).expect("the frame is small");
        print!("{}", compiled.listing);
        functions.push(compiled.function);
    }
    let mut machine = machine::Machine::load(&functions);
    let memory: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(MEMORY_SIZE).collect();
    let (expected, wanted) = interpret::run(&funcs, machine.memory_address(), &memory);
    let (outcome, found) = machine.run(&memory, random.bool());
    assert_eq!(outcome, expected, "seed {seed}");
    let difference = found.iter().zip(&wanted).position(|(found, wanted)| found != wanted);
    assert_eq!(difference, None, "seed {seed} leaves different memory");
}

#[test]
fn random_programs_do_what_the_interpreter_does() {
    let seeds = std::env::var("GANNET_SEEDS").unwrap_or("0..400".into());
    let (first, last) = seeds.split_once("..").expect("a range of seeds");
    for seed in first.parse().expect("a number")..=last.parse().expect("a number") {
        let result = std::panic::catch_unwind(|| check_seed(seed));
        assert!(result.is_ok(), "seed {seed} failed");
    }
}
