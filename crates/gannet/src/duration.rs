//! Lengths of time in nanoseconds, written as Go writes them.

use std::time::Duration;

const SECOND: f64 = 1e9;

/// Reads a positive duration such as `10ms`, `1.5s` or `1m30s`.
pub fn parse(text: &str) -> Option<u64> {
    u64::try_from(parse_signed(text)?).ok().filter(|&total| total > 0)
}

/// Reads any duration that Go does. Only zero needs no unit.
pub fn parse_signed(text: &str) -> Option<i64> {
    let (sign, mut text) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let is_in_number = |it: char| it.is_ascii_digit() || it == '.';
    let mut total = 0.0;
    if text == "0" || text.is_empty() {
        return (text == "0").then_some(0);
    }
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(|it| !is_in_number(it))?);
        let (unit, rest) = rest.split_at(rest.find(is_in_number).unwrap_or(rest.len()));
        let scale = match unit {
            "ns" => 1.0,
            "us" | "µs" | "μs" => 1e3,
            "ms" => 1e6,
            "s" => SECOND,
            "m" => 60.0 * SECOND,
            "h" => 3600.0 * SECOND,
            _ => return None,
        };
        total += number.parse::<f64>().ok()? * scale;
        text = rest;
    }
    (total < i64::MAX as f64).then(|| total.round() as i64 * if sign == "-" { -1 } else { 1 })
}

/// A duration in full, as in `1h0m2.5s`.
pub fn spell(time: Duration) -> String {
    let (hours, minutes) = (time.as_secs() / 3600, time.as_secs() / 60 % 60);
    let larger = match (hours, minutes) {
        (0, 0) => String::new(),
        (0, _) => format!("{minutes}m"),
        _ => format!("{hours}h{minutes}m"),
    };
    let rest = (time.as_nanos() % 60_000_000_000) as u64;
    let (digits, unit) = match time.as_nanos() {
        1..1_000 => (0, "ns"),
        1_000..1_000_000 => (3, "µs"),
        1_000_000..1_000_000_000 => (6, "ms"),
        _ => (9, "s"),
    };
    let scale = 10u64.pow(digits as u32);
    let fraction = format!(".{:0digits$}", rest % scale);
    format!(
        "{larger}{}{}{unit}",
        rest / scale,
        fraction.trim_end_matches('0').trim_end_matches('.')
    )
}

/// A duration in the largest unit up to seconds that it fills, with at most three decimals.
pub fn show(nanoseconds: u64) -> String {
    let time = nanoseconds as f64;
    let mut units = [(SECOND, "s"), (1e6, "ms"), (1e3, "µs")].into_iter();
    let (scale, unit) = units.find(|&(scale, _)| time >= scale).unwrap_or((1.0, "ns"));
    let number = format!("{:.3}", time / scale);
    format!("{}{unit}", number.trim_end_matches('0').trim_end_matches('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_and_shown() {
        for text in ["1ns", "100µs", "2.5ms", "10s", "1000s"] {
            assert_eq!(parse(text).map(show).as_deref(), Some(text));
        }
        assert_eq!(parse("1m30.5s"), Some(90_500_000_000));
        assert_eq!(["", "10", "ms", "0s", "-1s", "1 s", "1..2s", "1d"].map(parse), [None; 8]);
    }

    #[test]
    fn durations_are_spelled_in_full() {
        for text in ["0s", "10ns", "1.5µs", "100ms", "30s", "10m0s", "1m0.25s", "2h0m0s"] {
            assert_eq!(spell(Duration::from_nanos(parse_signed(text).unwrap() as u64)), text);
        }
        let read = ["0", "-1s", "+.5s", "5", "-", "9999999h"].map(parse_signed);
        assert_eq!(read, [Some(0), Some(-1_000_000_000), Some(500_000_000), None, None, None]);
    }
}
