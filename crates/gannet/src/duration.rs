//! Lengths of time in nanoseconds, written as Go writes them.

const SECOND: f64 = 1e9;

/// Reads a positive duration such as `10ms`, `1.5s` or `1m30s`.
pub fn parse(mut text: &str) -> Option<u64> {
    let is_in_number = |it: char| it.is_ascii_digit() || it == '.';
    let mut total = 0.0;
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
    Some(total.round() as u64).filter(|&total| total > 0)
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
}
