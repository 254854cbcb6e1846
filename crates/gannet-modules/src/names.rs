//! What may be the path of a module, of a package or of a file within a module.
//!
//! A module has to unpack on every system, so the limits of Windows hold here too.

use crate::version::split_version;

/// Whether a word names a directory, as opposed to a module or package.
pub fn is_directory_path(path: &str) -> bool {
    let first = path.split(std::path::is_separator).next();
    matches!(first, Some("." | "..")) || gannet_host::system::is_rooted(path)
}

/// Unlike the go command, it takes letters beyond ASCII, as the language and its tests do.
pub fn is_import_path(path: &str) -> bool {
    let is_element = |element: &str| {
        let short_form = stem(element).rsplit_once('~');
        element.chars().all(|c| c.is_alphanumeric() || "-._~+".contains(c))
            && short_form.is_none_or(|(_, number)| !is_number(number))
            && is_file_name(element)
    };
    !path.starts_with('-') && path.split('/').all(is_element)
}

/// Whether a file of this name would survive in a published module.
pub fn is_file_name(name: &str) -> bool {
    let is_allowed = |c: char| match c.is_ascii() {
        true => !c.is_control() && !"\"'*/:;<>?\\`|".contains(c),
        false => c.is_alphabetic(),
    };
    !name.is_empty() && !name.ends_with('.') && name.chars().all(is_allowed) && !is_device(name)
}

fn is_device(name: &str) -> bool {
    let (kinds, letters): (&[&str], _) = match stem(name).as_bytes() {
        [letters @ .., b'1'..=b'9'] => (&["com", "lpt"], letters),
        letters => (&["aux", "con", "nul", "prn"], letters),
    };
    kinds.iter().any(|kind| kind.as_bytes().eq_ignore_ascii_case(letters))
}

fn stem(name: &str) -> &str {
    name.split_once('.').map_or(name, |(stem, _)| stem)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A module path, taken apart at the ending that names its major version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Series<'a> {
    /// What all major versions of the module have in common.
    pub stem: &'a str,
    /// Such as `v2`. A path without one is for `v0` and `v1`.
    pub major: Option<&'a str>,
}

impl<'a> Series<'a> {
    /// Gives nothing if the ending is malformed, as `/v1` and `/v2.0` are.
    pub fn of(path: &'a str) -> Option<Self> {
        let is_gopkg = path.starts_with("gopkg.in/");
        let parts = match is_gopkg {
            true => path.trim_end_matches("-unstable").rsplit_once('.'),
            false => path.rsplit_once('/'),
        };
        let number = parts.and_then(|(_, last)| last.strip_prefix('v')).unwrap_or_default();
        if !is_gopkg && (number.is_empty() || !is_number(&number.replace('.', "0"))) {
            return Some(Self { stem: path, major: None });
        }
        let is_valid = match number {
            "0" | "1" => is_gopkg,
            _ => is_number(number) && !number.starts_with('0'),
        };
        parts.filter(|_| is_valid).map(|(stem, major)| Self { stem, major: Some(major) })
    }

    /// Whether a module at this path can have `version`.
    pub fn admits(self, version: &str) -> bool {
        let number = split_version(version).0.split('.').next();
        match self.major {
            None => matches!(number, Some("0" | "1")) || version.ends_with("+incompatible"),
            // Old go commands gave such versions to untagged commits of `gopkg.in/name.v1`.
            Some("v1") if version.starts_with("v0.0.0-") => true,
            Some(major) => number == major.strip_prefix('v'),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn import_paths_are_portable() {
        assert!(
            ["a.b/c++", "a/.b", "a/~b", "a/Þ", "a/com0", "a/console"]
                .into_iter()
                .all(is_import_path)
        );
        let wrong = ["", "a//b", "a/", "-a", "a/..", "a/🐧", "a b", "a/Aux.x", "a/lpt1", "a/b~1"];
        assert!(!wrong.into_iter().any(is_import_path));
    }

    #[test]
    fn a_path_admits_the_major_version_that_it_names() {
        let admits = |path, version| Series::of(path).map(|series| series.admits(version));
        for (path, right, wrong) in [
            ("a.b/c", "v2.0.0+incompatible", "v2.0.0"),
            ("a.b/vim", "v1.0.0", "v10.0.0"),
            ("a.b/c/v10", "v10.1.0", "v1.0.0"),
            ("gopkg.in/yaml.v1", "v0.0.0-2019-abc", "v0.1.0"),
            ("gopkg.in/a/b.v2-unstable", "v2.0.0", "v1.0.0"),
        ] {
            assert_eq!((admits(path, right), admits(path, wrong)), (Some(true), Some(false)));
        }
        for path in ["a.b/v1", "a.b/v0", "a.b/v02", "a.b/v2.0", "gopkg.in/yaml"] {
            assert_eq!(Series::of(path), None, "{path}");
        }
    }
}
