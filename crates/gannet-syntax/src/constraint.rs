//! Build constraints: the comments at the top of a file, and the suffixes of its name, that say
//! which builds it belongs to. They apply to assembly and C files too, so this works on plain text.

/// The deepest nesting of a constraint.
const MAX_DEPTH: u32 = 100;

#[rustfmt::skip]
const SYSTEMS: [&str; 18] = [
    "aix", "android", "darwin", "dragonfly", "freebsd", "hurd", "illumos", "ios", "js", "linux",
    "nacl", "netbsd", "openbsd", "plan9", "solaris", "wasip1", "windows", "zos",
];
#[rustfmt::skip]
const ARCHITECTURES: [&str; 24] = [
    "386", "amd64", "amd64p32", "arm", "armbe", "arm64", "arm64be", "loong64", "mips", "mipsle",
    "mips64", "mips64le", "mips64p32", "mips64p32le", "ppc", "ppc64", "ppc64le", "riscv", "riscv64",
    "s390", "s390x", "sparc", "sparc64", "wasm",
];

/// The tags that a file's name requires, as `poll_linux_amd64_test.go` does `linux` and `amd64`.
pub fn file_name_tags(name: &str) -> impl Iterator<Item = &str> {
    let stem = name.split_once('.').map_or(name, |(stem, _)| stem);
    let stem = stem.strip_suffix("_test").unwrap_or(stem);
    let mut words = stem.split_once('_').into_iter().flat_map(|(_, rest)| rest.rsplit('_'));
    let last = words.next();
    let architecture = last.filter(|word| ARCHITECTURES.contains(word));
    let system = if architecture.is_some() { words.next() } else { last };
    system.filter(|word| SYSTEMS.contains(word)).into_iter().chain(architecture)
}

/// The formula that a file's leading comments state, in the syntax of `//go:build`, and its line.
///
/// Lines in the older `// +build` form count when there is no `//go:build` line and a blank line
/// follows them.
pub fn find_constraint(text: &[u8]) -> Option<(u32, String)> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut old_lines = Vec::new();
    let mut old_count = 0;
    let (mut in_block, mut only_line_comments) = (false, true);
    for (number, line) in (1..).zip(text.split(|&byte| byte == b'\n')) {
        let line = String::from_utf8_lossy(line.trim_ascii());
        only_line_comments &= line.is_empty() || line.starts_with("//");
        if let Some(formula) = after_word(&line, "//go:build").filter(|_| !in_block) {
            return Some((number, formula.to_owned()));
        }
        let old = line.strip_prefix("//").and_then(|rest| after_word(rest.trim_start(), "+build"));
        old_lines.extend(old.map(|options| (number, from_old_syntax(options))));
        if line.is_empty() && only_line_comments {
            old_count = old_lines.len();
        }
        if has_code(&line, &mut in_block) {
            break;
        }
    }
    old_lines.truncate(old_count);
    old_lines.into_iter().reduce(|(number, all), (_, next)| (number, format!("{all} && {next}")))
}

fn after_word<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    let rest = line.strip_prefix(word)?;
    (rest.is_empty() || rest.starts_with([' ', '\t'])).then(|| rest.trim())
}

fn has_code(mut line: &str, in_block: &mut bool) -> bool {
    loop {
        if *in_block {
            let Some((_, rest)) = line.split_once("*/") else { return false };
            (line, *in_block) = (rest.trim_start(), false);
        }
        match line.strip_prefix("/*") {
            Some(rest) => (line, *in_block) = (rest, true),
            None => return !line.is_empty() && !line.starts_with("//"),
        }
    }
}

/// Turns options, in which a space is "or" and a comma is "and", into one parenthesized formula.
pub fn from_old_syntax(options: &str) -> String {
    fn term(text: &str) -> &str {
        let tag = text.strip_prefix('!').unwrap_or(text);
        if !tag.is_empty() && tag.chars().all(is_tag_character) { text } else { "ignore" }
    }
    let all = |option: &str| option.split(',').map(term).collect::<Vec<_>>().join(" && ");
    let any: Vec<_> = options.split_whitespace().map(all).collect();
    if any.is_empty() { "ignore".to_owned() } else { format!("({})", any.join(" || ")) }
}

fn is_tag_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '.'
}

/// Whether a `//go:build` formula holds, or `None` if it is malformed.
pub fn evaluate(formula: &str, has_tag: &dyn Fn(&str) -> bool) -> Option<bool> {
    let mut reader = Reader { rest: formula, has_tag };
    reader.any(0).filter(|_| reader.rest.trim().is_empty())
}

struct Reader<'a> {
    rest: &'a str,
    has_tag: &'a dyn Fn(&str) -> bool,
}

impl Reader<'_> {
    fn skip(&mut self, mark: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(mark);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    /// Reads a sum of products in one loop.
    fn any(&mut self, depth: u32) -> Option<bool> {
        let (mut sum, mut product) = (false, true);
        loop {
            product &= self.skip("!") != self.operand(depth)?;
            if self.skip("||") {
                (sum, product) = (sum || product, true);
            } else if !self.skip("&&") {
                return Some(sum || product);
            }
        }
    }

    fn operand(&mut self, depth: u32) -> Option<bool> {
        if depth < MAX_DEPTH && self.skip("(") {
            return self.any(depth + 1).filter(|_| self.skip(")"));
        }
        let start = self.rest.trim_start();
        self.rest = start.trim_start_matches(is_tag_character);
        let tag = &start[..start.len() - self.rest.len()];
        (!tag.is_empty()).then(|| (self.has_tag)(tag))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(text: &str) -> Option<bool> {
        let (_, formula) = find_constraint(text.as_bytes())?;
        evaluate(&formula, &|tag| tag == "yes")
    }

    #[test]
    fn formulas_bind_as_go_does() {
        assert_eq!(holds("//go:build yes || no && no"), Some(true));
        assert_eq!(holds("\u{feff}/* a\n*/\n//go:build !(yes || no)\r\npackage p"), Some(false));
        assert_eq!(holds("//go:build yes &&"), None);
        assert_eq!(holds(&format!("//go:build {}", "(".repeat(100_000))), None);
    }

    #[test]
    fn only_leading_comments_count() {
        assert_eq!(holds("package p\n//go:build no"), None);
        assert_eq!(holds("/*\n//go:build no\n*/"), None);
        assert_eq!(holds("// +build no\npackage p"), None);
        assert_eq!(holds("// +build no yes,!no\n// +build yes\n\npackage p"), Some(true));
        assert_eq!(holds("// +build yes\n//go:build no\n\npackage p"), Some(false));
    }

    #[test]
    fn names_imply_tags() {
        let tags = |name| file_name_tags(name).collect::<Vec<_>>();
        assert_eq!(tags("a_linux_arm64_test.go"), ["linux", "arm64"]);
        assert_eq!(tags("linux_amd64.s"), ["amd64"]);
        assert_eq!(tags("a_amd64_windows.pb.go"), ["windows"]);
        assert!(tags("windows.go").is_empty() && tags("a_unix.go").is_empty());
    }
}
