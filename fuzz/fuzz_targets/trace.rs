//! Reads any bytes as an execution trace. If they are one, its minima must make sense.

#![no_main]

use gannet_trace::Causes;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(utilization) = gannet_trace::read(data, Causes::ALL) else { return };
    for length in [1, 1000, 1_000_000, u64::MAX] {
        let worst = utilization.worst(length);
        assert!((0.0..=1.0).contains(&worst.utilization));
        assert!(worst.start + worst.length <= utilization.duration());
    }
});
