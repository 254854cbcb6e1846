//! The order of Go releases.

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
        let (minor, rest) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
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
    let is_plain = digits == "0" || digits.starts_with(|c| ('1'..='9').contains(&c));
    (is_plain && digits.bytes().all(|it| it.is_ascii_digit()))
        .then(|| digits.parse().unwrap_or(u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_language_version_precedes_its_releases() {
        let rising = ["1.9", "1.21", "1.21rc2", "1.21.0", "1.21.10", "1.22", "2.0"];
        assert!(rising.map(|text| GoVersion::parse(text).unwrap()).is_sorted_by(|a, b| a < b));
        assert_eq!(["1.x", "1", "1.021", "1.21.0x", "+1.2"].map(GoVersion::parse), [None; 5]);
    }
}
