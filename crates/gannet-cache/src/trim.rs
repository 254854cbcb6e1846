//! Keeps the cache under its size limit, dropping what was used longest ago.
//!
//! Each build adds what it wrote to a running total. The cache is walked only when that total
//! passes the limit, or once a day to correct for builds that were killed.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use camino::Utf8Path;
use gannet_host::{Error, Result, variable};

/// The value of `GANNET_CACHE_SIZE` where it is not set.
pub const DEFAULT_CACHE_SIZE: &str = "10GB";
const SECONDS_BETWEEN_WALKS: u64 = 24 * 60 * 60;
const LEDGER: &str = "size";

pub(super) fn size_limit() -> Result<u64> {
    let text = variable("GANNET_CACHE_SIZE").unwrap_or(DEFAULT_CACHE_SIZE.into());
    parse_size(&text).ok_or_else(|| {
        Error::Message(format!("GANNET_CACHE_SIZE should be like 500MB or 10GB, but it is {text}"))
    })
}

fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.trim().to_ascii_lowercase();
    let unit = unit.strip_suffix('b').unwrap_or(&unit);
    let (unit, base) = unit.strip_suffix('i').map_or((unit, 1000f64), |unit| (unit, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|&known| known == unit)?;
    let number = number.trim().parse::<f64>().ok().filter(|&number| number >= 0.0)?;
    Some((number * base.powi(power as i32)) as u64)
}

pub(super) fn size_on_disk(length: u64) -> u64 {
    length.next_multiple_of(4096)
}

/// Adds `written` bytes to the running total, and trims the cache if that is due.
pub(super) fn account(root: &Utf8Path, written: u64, limit: u64) -> io::Result<()> {
    let mut options = File::options();
    let mut ledger = options.read(true).write(true).create(true).open(root.join(LEDGER))?;
    // Where the file system has no locks, the next walk puts the total right.
    _ = ledger.lock();
    let mut bytes = Vec::new();
    ledger.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    let mut numbers = text.split_whitespace().map(|number| number.parse().unwrap_or(0u64));
    let mut total = numbers.next().unwrap_or(0).saturating_add(written);
    let mut walked = numbers.next().unwrap_or(0);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    if total > limit || now.abs_diff(walked) > SECONDS_BETWEEN_WALKS {
        (total, walked) = (trim(root.as_ref(), limit), now);
    }
    let text = format!("{total} {walked}\n");
    ledger.rewind()?;
    ledger.write_all(text.as_bytes())?;
    ledger.set_len(text.len() as u64)
}

/// Gives the size of what is left. Room is made for several builds, so that walks stay rare.
pub(super) fn trim(root: &Path, limit: u64) -> u64 {
    let mut files = Vec::new();
    collect(root, &mut files);
    files.retain(|(.., path)| !path.ends_with(LEDGER) || path.parent() != Some(root));
    let mut total: u64 = files.iter().map(|&(_, size, _)| size).sum();
    let goal = if total > limit { limit / 5 * 4 } else { limit };
    files.sort();
    for (_, size, path) in files {
        if total > goal && fs::remove_file(&path).is_ok() {
            total -= size;
            // The directory of a kept executable goes with it.
            _ = path.parent().filter(|parent| parent.extension().is_some()).map(fs::remove_dir);
        }
    }
    total
}

fn collect(directory: &Path, files: &mut Vec<(SystemTime, u64, PathBuf)>) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        match entry.metadata() {
            Ok(metadata) if metadata.is_dir() => collect(&entry.path(), files),
            Ok(metadata) => {
                let used = metadata.modified().unwrap_or(UNIX_EPOCH);
                files.push((used, size_on_disk(metadata.len()), entry.path()));
            }
            Err(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn sizes_take_decimal_and_binary_units() {
        let sizes = ["12", "1.5 GB", "2MiB", "3k", "big", "-1", ""].map(parse_size);
        assert_eq!(
            sizes,
            [Some(12), Some(1_500_000_000), Some(2 << 20), Some(3000), None, None, None]
        );
    }

    #[test]
    fn the_least_recently_used_entries_go_first() {
        let root = tempfile::tempdir().unwrap();
        for age in 0..10 {
            let path = root.path().join(age.to_string());
            fs::write(&path, [0; 4096]).unwrap();
            let used = SystemTime::now() - Duration::from_secs(1000 * age);
            File::open(path).unwrap().set_modified(used).unwrap();
        }
        assert_eq!(trim(root.path(), 5 * 4096), 4 * 4096);
        let kept: Vec<_> =
            (0..10).filter(|age| root.path().join(age.to_string()).exists()).collect();
        assert_eq!(kept, [0, 1, 2, 3]);
    }
}
