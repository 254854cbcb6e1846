//! Brings the names in a profile, and those of Gannet's symbols, to one form.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

/// `name` without its type arguments, as `p.(*T[]).M`. The two compilers spell those differently.
pub fn plain_name(name: &str) -> Cow<'_, str> {
    let name = name.rsplit_once(".byvalue").filter(|it| is_number(it.1)).map_or(name, |it| it.0);
    if !name.contains('[') {
        return name.into();
    }
    let mut depth = 0_usize;
    let is_outside = |&letter: &char| {
        depth = depth.saturating_sub(usize::from(letter == ']'));
        let is_outside = depth == 0;
        depth += usize::from(letter == '[');
        is_outside
    };
    name.chars().filter(is_outside).collect::<String>().into()
}

/// The import path that a plain name starts with.
pub fn package_of(name: &str) -> Cow<'_, str> {
    let prefix = split(name).0;
    if !prefix.contains('%') {
        return prefix.into();
    }
    let mut pieces = prefix.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2).unwrap_or(("", piece));
        bytes.extend(u8::from_str_radix(digits, 16).ok().into_iter().chain(rest.bytes()));
    }
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// The package's part of a plain name, and the rest.
fn split(name: &str) -> (&str, &str) {
    let last = name.rfind('/').unwrap_or(0);
    name[last..].find('.').map_or((name, ""), |dot| (&name[..last + dot], &name[last + dot + 1..]))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a word of a name stands for a function literal.
fn is_literal(word: &str) -> bool {
    is_number(word.strip_prefix("func").unwrap_or(word))
}

/// For each function of a profile, given by its name and file, the package that compiles it and its
/// plain name there.
pub fn settle(functions: &[(&str, &str)]) -> Vec<(String, String)> {
    let names: Vec<_> = functions.iter().map(|it| plain_name(it.0)).collect();
    let known: FxHashSet<&str> = names.iter().map(|name| &**name).collect();
    let directories = functions.iter().map(|it| it.1.rsplit_once('/').map_or("", |it| it.0));
    // A function may be named after another package: by `go:linkname`, or as a literal that was inlined.
    let mut owners = FxHashMap::default();
    for (name, directory) in names.iter().zip(directories.clone()) {
        let folder = directory.rsplit('/').next().and_then(|folder| folder.split('@').next());
        if folder == package_of(name).rsplit('/').next() {
            owners.entry(directory).or_insert(split(name).0);
        }
    }
    let settled = names.iter().zip(directories).map(|(name, directory)| {
        let owner = owners.get(directory).copied().unwrap_or(split(name).0);
        let name = original_literal(name, owner, &known).unwrap_or_else(|| name.to_string());
        (package_of(&format!("{owner}._")).into_owned(), name)
    });
    settled.collect()
}

/// When the stock compiler inlines `f`, it renames that function's literal to `caller.f.funcN`, and
/// numbers it among the caller's. A function so short seldom has a second, so this is `f.func1`.
fn original_literal(name: &str, owner: &str, known: &FxHashSet<&str>) -> Option<String> {
    let (prefix, rest) = split(name);
    let words: Vec<_> = rest.split('.').collect();
    let [outer @ .., maker, literal] = &words[..] else { return None };
    (literal.starts_with("func") && is_literal(literal) && !is_literal(maker)).then_some(())?;
    match outer {
        [_, .., receiver] if receiver.starts_with('(') => {
            Some(format!("{owner}.{receiver}.{maker}.func1"))
        }
        [] => None,
        // This may as well be a method's own literal.
        [only] if prefix == owner && !known.contains(&*format!("{prefix}.{only}")) => None,
        _ => Some(format!("{owner}.{maker}.func1")),
    }
}
