//! The order of module versions.

use std::cmp::Ordering;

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
}
