//! The order of module versions and of Go releases.

use std::cmp::Ordering;
use std::fmt;

/// What may follow the language version, from the earliest to the latest.
const STAGES: [&str; 4] = ["alpha", "beta", "rc", "."];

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
        let (major, rest) = text.split_once('.')?;
        let (minor, rest) = split_digits(rest);
        let minor = match (number(major)?, number(minor)?) {
            (0, _) => return None,
            (1, minor) => minor,
            _ => u32::MAX,
        };
        if rest.is_empty() {
            return Some(Self::language(minor));
        }
        let mut stages = (1..).zip(STAGES);
        let (stage, rest) =
            stages.find_map(|(stage, mark)| Some((stage, rest.strip_prefix(mark)?)))?;
        Some(Self { minor, stage, number: number(rest)? })
    }

    /// Reads the name of a toolchain, such as `go1.21.3` or `go1.21.3-custom`.
    pub fn of_toolchain(name: &str) -> Option<Self> {
        let name = name.strip_prefix("go").filter(|name| !name.contains(['/', '\\']))?;
        Self::parse(name.split('-').next()?)
    }

    /// The language version `1.minor`.
    pub const fn language(minor: u32) -> Self {
        Self { minor, stage: 0, number: 0 }
    }

    /// Whether older toolchains and importers must yield to it. Before Go 1.21 it was only advice.
    pub fn is_binding(self) -> bool {
        self.minor >= 21
    }

    /// The name of the first toolchain that satisfies it.
    pub fn toolchain(self) -> String {
        format!("go{self}{}", if self.stage == 0 && self.is_binding() { ".0" } else { "" })
    }
}

impl fmt::Display for GoVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)?;
        match self.stage {
            0 => Ok(()),
            stage => write!(f, "{}{}", STAGES[usize::from(stage) - 1], self.number),
        }
    }
}

fn number(digits: &str) -> Option<u32> {
    is_plain_number(digits).then(|| digits.parse().unwrap_or(u32::MAX))
}

fn is_plain_number(text: &str) -> bool {
    text == "0" || text.starts_with(|c| ('1'..='9').contains(&c)) && split_digits(text).1.is_empty()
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

/// A semantic version in the form `vMAJOR.MINOR.PATCH`, with no metadata but `+incompatible`.
pub fn canonical(version: &str) -> Option<String> {
    let (rest, metadata) = version.strip_prefix('v')?.split_once('+').unzip();
    let rest = rest.unwrap_or(&version[1..]);
    let (core, pre) = rest.split_once('-').map_or((rest, None), |(core, pre)| (core, Some(pre)));
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let is_unpadded = |word: &str| is_plain_number(word) || !split_digits(word).1.is_empty();
    let padding = match core.split('.').count() {
        3 => "",
        count @ (1 | 2) if pre.or(metadata).is_none() => &".0.0"[2 * (count - 1)..],
        _ => return None,
    };
    let is_valid = core.split('.').all(is_plain_number)
        && pre.is_none_or(|pre| pre.split('.').all(|word| is_word(word) && is_unpadded(word)))
        && metadata.is_none_or(|metadata| metadata.split('.').all(is_word));
    let kept = if metadata == Some("incompatible") { "+incompatible" } else { "" };
    is_valid.then(|| format!("v{rest}{padding}{kept}"))
}

/// Whether a version is exact, as opposed to being a query.
pub fn is_canonical(version: &str) -> bool {
    canonical(version).is_some_and(|full| full == version)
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
        let full = ["v1", "v1.2", "v1.2.3+b7"].map(|version| canonical(version).unwrap());
        assert_eq!(full, ["v1.0.0", "v1.2.0", "v1.2.3"]);
        for wrong in ["latest", "v1.0.0-../x", "v01.0.0", "v1.2-rc", "v1.0.0-01", "v1.0.0+"] {
            assert_eq!(canonical(wrong), None, "{wrong}");
        }
    }

    #[test]
    fn a_language_version_precedes_its_releases() {
        let rising = ["1.9", "1.21", "1.21rc2", "1.21.0", "1.21.10", "1.22", "2.0"];
        assert!(rising.map(|text| GoVersion::parse(text).unwrap()).is_sorted_by(|a, b| a < b));
        assert_eq!(["1.x", "1", "1.021", "1.21.0x", "+1.2"].map(GoVersion::parse), [None; 5]);
    }
}
