//! The workspace keeps what it knows of a release in this crate, and of a machine in that machine's.

use std::fs;
use std::path::{Path, PathBuf};

/// The crates that each hold one machine.
const MACHINES: [&str; 2] = ["gannet-amd64", "gannet-arm64"];
/// The one crate that picks a machine for the target.
const CHOOSER: &str = "gannet-compile";

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn crates() -> impl Iterator<Item = PathBuf> {
    entries(Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap())
}

fn files_below(path: PathBuf) -> Vec<PathBuf> {
    if path.is_dir() { entries(&path).flat_map(files_below).collect() } else { vec![path] }
}

/// Whether a string in this line of Rust has `runtime.name`, or the like for a package below `runtime`.
fn spells_runtime_symbol(line: &str) -> bool {
    let is_in_path = |c: char| c.is_ascii_alphanumeric() || c == '/';
    let mut strings = line.split('"').skip(1).step_by(2);
    !line.trim_start().starts_with("//")
        && strings.any(|text| {
            text.match_indices('.').any(|(dot, _)| {
                let (before, name) = (&text[..dot], &text[dot + 1..]);
                let package = &before[before.trim_end_matches(is_in_path).len()..];
                package.split('/').any(|element| element == "runtime")
                    && name.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '{')
                    // Those end a file's name, and the import path of a package's test.
                    && !["go", "test"].contains(&name)
            })
        })
}

#[test]
fn a_spelled_symbol_is_recognized() {
    for line in [
        r#"Sym::func("runtime.newobject")"#,
        r#"format!("runtime.{name}")"#,
        r#"call(1, "internal/runtime/maps.typeString")"#,
        r#"flags.push("-X=runtime.godebugDefault=")"#,
    ] {
        assert!(spells_runtime_symbol(line), "{line}");
    }
    for line in [r#"/// Calls "runtime.gopanic"."#, "runtime.len()", r#"path == "runtime/cgo""#] {
        assert!(!spells_runtime_symbol(line), "{line}");
    }
}

#[test]
fn no_other_crate_spells_a_runtime_symbol() {
    let others = crates().filter(|folder| !folder.ends_with(env!("CARGO_PKG_NAME")));
    let mut found = Vec::new();
    for file in others.flat_map(|folder| files_below(folder.join("src"))) {
        if file.extension().is_some_and(|it| it == "rs") {
            let text = fs::read_to_string(&file).unwrap();
            let lines = text.lines().filter(|line| spells_runtime_symbol(line));
            found.extend(lines.map(|line| format!("{}: {}", file.display(), line.trim())));
        }
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn only_one_crate_depends_on_a_machine() {
    for machine in MACHINES {
        let users: Vec<_> = crates()
            .filter(|folder| {
                let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
                manifest.lines().any(|line| line.starts_with(machine))
            })
            .map(|folder| folder.file_name().unwrap().to_owned())
            .collect();
        assert_eq!(users, [CHOOSER], "the users of {machine}");
    }
}
