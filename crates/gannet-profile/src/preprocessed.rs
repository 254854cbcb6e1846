//! The text that the go command makes of a profile, for a compiler that it runs.
//!
//! After the header come three lines for each call: the caller, the callee, and then the call's line
//! and its samples. Only the innermost call of each stack is counted.

use crate::tally::Tally;
use crate::{Error, Profile};

pub const HEADER: &str = "GO PREPROFILE V1\n";

/// Reads what follows the header.
pub fn read(bytes: &[u8]) -> Result<Profile, Error> {
    let text = std::str::from_utf8(bytes).map_err(|_| Error::Foreign)?;
    let lines: Vec<_> = text.lines().collect();
    let (records, []) = lines.as_chunks::<3>() else { return Err(Error::Foreign) };
    let functions = records.iter().flat_map(|&[caller, callee, _]| [(caller, ""), (callee, "")]);
    let (mut tally, numbers) = Tally::new(&Vec::from_iter(functions));
    for (record, pair) in records.iter().zip(numbers.chunks(2)) {
        let parse = |(line, count): (&str, &str)| line.parse().ok().zip(count.parse().ok());
        let (line, count): (i64, i64) =
            record[2].split_once(' ').and_then(parse).ok_or(Error::Foreign)?;
        let stack = [(pair[1], 0), (pair[0], line.try_into().unwrap_or(0))];
        tally.add(&stack, count.try_into().unwrap_or(0));
    }
    Ok(tally.finish(false))
}
