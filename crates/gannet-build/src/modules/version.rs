//! The order of module versions and of Go releases.

use std::cmp::Ordering;

/// A Go release or language version, as `go.mod` writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GoVersion {
    /// The `N` of `1.N`. A later major version counts as a very large one.
    pub minor: u32,
    /// The language version comes first, then betas, release candidates and releases.
    stage: u8,
    number: u32,
}

impl GoVersion {
    /// Reads `1.21`, `1.21rc1` or `1.21.3`.
    pub fn parse(text: &str) -> Option<Self> {
        let (major, rest) = text.split_once('.').unwrap_or((text, "0"));
        let (minor, rest) = split_digits(rest);
        let minor = if major.parse::<u32>().ok()? > 1 { u32::MAX } else { minor.parse().ok()? };
        if rest.is_empty() {
            return Some(Self { minor, stage: 0, number: 0 });
        }
        let mut stages = (1..).zip(["beta", "rc", "."]);
        let (stage, rest) =
            stages.find_map(|(stage, mark)| Some((stage, rest.strip_prefix(mark)?)))?;
        Some(Self { minor, stage, number: split_digits(rest).0.parse().ok()? })
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()))
}

/// A part of a version. Numbers compare by length first, so that they may be of any size.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Part<'a> {
    Number(usize, &'a str),
    Word(&'a str),
}

fn parts(text: &str) -> impl Iterator<Item = Part<'_>> {
    text.split('.').map(|part| match split_digits(part) {
        (digits, "") if !digits.is_empty() => Part::Number(digits.len(), digits),
        _ => Part::Word(part),
    })
}

/// The numbers of a version, and its pre-release part.
pub fn split_version(version: &str) -> (&str, Option<&str>) {
    let version = version.trim_start_matches('v');
    let version = version.split_once('+').map_or(version, |(version, _)| version);
    version.split_once('-').map_or((version, None), |(core, pre)| (core, Some(pre)))
}

/// Whether a version has the full form `vMAJOR.MINOR.PATCH`, as opposed to being a query.
pub fn is_canonical(version: &str) -> bool {
    let numbers: Vec<_> = parts(split_version(version).0).collect();
    version.starts_with('v')
        && matches!(numbers[..], [Part::Number(..), Part::Number(..), Part::Number(..)])
        && version.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-+".contains(&byte))
}

/// Orders canonical versions by semantic versioning.
pub fn compare_versions(a: &str, b: &str) -> Ordering {
    let ((a_core, a_pre), (b_core, b_pre)) = (split_version(a), split_version(b));
    parts(a_core).cmp(parts(b_core)).then_with(|| match (a_pre, b_pre) {
        (Some(a), Some(b)) => parts(a).cmp(parts(b)),
        _ => a_pre.is_none().cmp(&b_pre.is_none()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn module_versions_follow_semantic_versioning() {
        let rising = [
            "v0.0.0-20190101000000-abcdef",
            "v0.9.0",
            "v0.10.0",
            "v1.0.0-2",
            "v1.0.0-10",
            "v1.0.0-alpha",
            "v1.0.0-alpha.1",
            "v1.0.0",
            "v2.0.0+incompatible",
        ];
        assert!(rising.is_sorted_by(|a, b| compare_versions(a, b).is_lt()));
        assert!(rising.iter().all(|version| is_canonical(version)));
        assert!(!["v1.2", "latest", "v1.0.0-../x"].iter().any(|version| is_canonical(version)));
    }

    #[test]
    fn a_language_version_precedes_its_releases() {
        let rising = ["1.9", "1.21", "1.21rc2", "1.21.0", "1.21.10", "1.22", "2.0"];
        assert!(rising.map(|text| GoVersion::parse(text).unwrap()).is_sorted_by(|a, b| a < b));
        assert_eq!(GoVersion::parse("1.x"), None);
    }
}
