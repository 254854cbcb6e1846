//! Reads traces that are made up event by event, and holds the minimum against a brute-force one.

use gannet_trace::{Causes, Error, Utilization, read};

const MILLISECOND: u64 = 1_000_000;

const STRINGS: [&str; 4] = ["GC mark termination", "read mem stats", "GC (dedicated)", "GC (idle)"];
const TWO_PROCESSORS: &[u64] = &[9, 2, 0];
const PAUSE: &[u64] = &[26, 0, 0];
const OTHER_PAUSE: &[u64] = &[26, 1, 0];
const RESUME: &[u64] = &[27];
const DEDICATED: &[u64] = &[39, 2];
const IDLE: &[u64] = &[39, 3];
const START: &[u64] = &[16, 7, 1];
const START_ANOTHER: &[u64] = &[16, 8, 1];
const BLOCK: &[u64] = &[20, 0, 0];
const ASSIST: &[u64] = &[35, 0];
const ASSIST_END: &[u64] = &[36];
const HEAP_SIZE: &[u64] = &[37, 4096];

/// The events of one thread: each has a time in milliseconds, a kind and arguments.
type Thread<'a> = &'a [(u64, &'a [u64])];

fn numbers(values: &[u64]) -> Vec<u8> {
    let encode = |&value: &u64| {
        let rests = std::iter::successors(Some(value), |rest| Some(rest >> 7).filter(|&it| it > 0));
        rests.map(|rest| rest as u8 & 0x7f | if rest > 0x7f { 0x80 } else { 0 })
    };
    values.iter().flat_map(encode).collect()
}

fn batch(thread: u64, body: Vec<u8>) -> Vec<u8> {
    [numbers(&[1, 1, thread, 0, body.len() as u64]), body].concat()
}

/// A trace with these generations, whose threads are numbered from 0.
fn trace(generations: &[&[Thread<'_>]]) -> Vec<u8> {
    let mut bytes = b"go 1.26 trace\0\0\0".to_vec();
    for threads in generations {
        bytes.extend(batch(u64::MAX, numbers(&[50, 8, 1_000_000, 51, 0, 0, 0, 0])));
        for (id, events) in (0..).zip(*threads) {
            let (mut body, mut last) = (Vec::new(), 0);
            for &(time, event) in *events {
                body.extend(numbers(&[&[event[0], (time - last) * 1000], &event[1..]].concat()));
                last = time;
            }
            bytes.extend(batch(id, body));
        }
        let strings = (0..).zip(STRINGS).flat_map(|(id, text)| {
            [numbers(&[5, id, text.len() as u64]), text.as_bytes().to_vec()].concat()
        });
        bytes.extend(batch(u64::MAX, [4].into_iter().chain(strings).collect()));
        bytes.push(52);
    }
    bytes
}

/// The minimum utilization for each window, in milliseconds.
fn minima<const N: usize>(trace: &[u8], windows: [u64; N]) -> [f64; N] {
    let utilization = read(trace, Causes::ALL).unwrap();
    windows.map(|window| utilization.worst(window * MILLISECOND).utilization)
}

fn one_pause(pause: &[u64]) -> Vec<u8> {
    trace(&[&[&[(5, TWO_PROCESSORS), (45, pause), (47, RESUME), (105, HEAP_SIZE)]]])
}

#[test]
fn one_pause_takes_its_share_of_each_window() {
    assert_eq!(minima(&one_pause(PAUSE), [1, 2, 10, 100, 5000]), [0.0, 0.0, 0.8, 0.98, 0.98]);
    let worst = read(&one_pause(PAUSE), Causes::ALL).unwrap().worst(2 * MILLISECOND);
    assert_eq!(worst.start, 40 * MILLISECOND);
    assert_eq!(minima(&one_pause(OTHER_PAUSE), [1]), [1.0]);
}

#[test]
fn a_worker_counts_only_while_it_runs_and_is_not_idle() {
    let run = |at, mode| [(at, START), (at, mode), (at + 10, BLOCK)];
    let worker = [run(10, DEDICATED), run(30, DEDICATED), run(50, IDLE)].concat();
    let trace = trace(&[&[&[(0, TWO_PROCESSORS), (100, HEAP_SIZE)], &worker]]);
    assert_eq!(minima(&trace, [10, 20, 100]), [0.5, 0.75, 0.9]);
    let without = read(&trace, Causes { background: false, ..Causes::ALL }).unwrap();
    assert_eq!(without.worst(1).utilization, 1.0);
}

#[test]
fn an_assist_follows_its_goroutine_across_threads_and_generations() {
    let first = [(0, TWO_PROCESSORS), (0, START), (10, ASSIST), (20, BLOCK), (21, START_ANOTHER)];
    let second = [(50, &[34, 7][..]), (50, START), (80, ASSIST_END), (100, BLOCK)];
    assert_eq!(minima(&trace(&[&[&first], &[&[], &second]]), [30, 100]), [0.5, 0.8]);
}

#[test]
fn a_trace_may_start_during_a_collection() {
    let (running, assisting) = (&[25, 7, 1, 2][..], &[34, 7][..]);
    let main = [(0, TWO_PROCESSORS), (0, &[28, 3]), (1, RESUME), (2, ASSIST_END), (100, HEAP_SIZE)];
    let late = [(30, running), (30, assisting), (40, ASSIST_END)];
    assert_eq!(minima(&trace(&[&[&main, &late]]), [40, 100]), [0.5, 0.8]);
    let waiting = [(30, &[25, 7, 1, 1][..]), (30, assisting), (30, START), (40, ASSIST_END)];
    assert_eq!(minima(&trace(&[&[&main, &waiting]]), [10, 100]), [0.5, 0.95]);
}

#[test]
fn the_number_of_processors_may_change() {
    let events = [(0, TWO_PROCESSORS), (0, START), (0, ASSIST), (50, &[9, 4, 0]), (100, BLOCK)];
    assert_eq!(minima(&trace(&[&[&events]]), [50, 100]), [0.5, 0.625]);
}

#[test]
fn the_cause_is_named_when_a_file_is_no_whole_trace() {
    let refusal = |bytes: &[u8]| read(bytes, Causes::ALL).unwrap_err();
    let whole = one_pause(PAUSE);
    (1..whole.len()).for_each(|len| assert_eq!(refusal(&whole[..len]), Error::Truncated, "{len}"));
    assert_eq!(refusal(b""), Error::Empty);
    assert_eq!(refusal(b"package main\n\nfunc main() {}\n"), Error::Foreign);
    assert_eq!(refusal(b"\x1f\x8b\x08\0"), Error::Compressed);
    assert_eq!(refusal(b"go 1.23 trace\0\0\0\x01"), Error::Version(23));
    assert_eq!(refusal(b"go 1.9 trace\0\0\0\0"), Error::Version(9));
    let message = refusal(&one_pause(&[99])).to_string();
    assert!(message.ends_with("an unknown event"), "{message}");
}

#[test]
fn damage_never_causes_a_panic_or_a_share_out_of_range() {
    let events =
        [(0, TWO_PROCESSORS), (1, START), (2, ASSIST), (3, PAUSE), (4, RESUME), (9, BLOCK)];
    let (whole, mut random) =
        (trace(&[&[&events, &events], &[&events]]), fastrand::Rng::with_seed(1));
    for _ in 0..20_000 {
        let mut bytes = whole.clone();
        (0..3).for_each(|_| bytes[random.usize(16..whole.len())] = random.u8(..));
        if let Ok(utilization) = read(&bytes, Causes::ALL) {
            assert!((0.0..=1.0).contains(&utilization.worst(MILLISECOND).utilization));
        }
    }
}

#[test]
fn the_minimum_is_that_of_every_window() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..500 {
        let (mut steps, mut levels) = (Vec::new(), Vec::new());
        for _ in 0..random.usize(1..20) {
            let level = f64::from(random.u8(0..=3)) / 3.0;
            steps.push((levels.len() as u64, level));
            levels.extend(std::iter::repeat_n(level, random.usize(0..8)));
        }
        let utilization = Utilization::new(steps, levels.len() as u64);
        let mean = |window: &[f64]| window.iter().sum::<f64>() / window.len() as f64;
        for length in 1..=levels.len() {
            let least = levels.windows(length).map(mean).fold(1.0, f64::min);
            let worst = utilization.worst(length as u64);
            assert!((worst.utilization - least).abs() < 1e-9, "{levels:?} at {length}");
            assert!((mean(&levels[worst.start as usize..][..length]) - least).abs() < 1e-9);
        }
    }
}
