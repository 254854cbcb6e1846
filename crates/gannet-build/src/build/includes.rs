//! Finds the files that Go assembly includes and that are not among its package's own.

use camino::Utf8Path;
use gannet_host::{Result, split_flag};
use gannet_load::{Language, Package, ScannedFile};
use rustc_hash::FxHashSet;

use super::assemble::is_go_assembly;
use crate::Session;

/// Each has its path from the package's directory as its name. A directive that a condition skips
/// counts too. Standard and downloaded packages are left unread, since they do not change.
pub fn included_files(session: &Session, package: &Package) -> Result<Vec<ScannedFile>> {
    let has_assembly = package.other_files.iter().any(|file| is_go_assembly(package, file));
    if !has_assembly || package.in_distribution || !package.is_editable() {
        return Ok(Vec::new());
    }
    let own = || package.files_in(&[Language::Assembly, Language::Header]);
    let mut pending: Vec<_> =
        own().map(|file| package.contents(&session.files, file)).collect::<Result<_>>()?;
    let mut seen: FxHashSet<_> = own().map(|file| file.name.clone()).collect();
    let directories = search_path(session.settings.assembler_flags.of(package, &session.directory));
    let mut found = Vec::new();
    while let Some(text) = pending.pop() {
        for name in String::from_utf8_lossy(&text).lines().filter_map(included_name) {
            let mut paths = directories.iter().map(|directory| Utf8Path::new(directory).join(name));
            let path = paths.find(|path| session.files.is_file(&package.directory.join(path)));
            if let Some(path) = path.filter(|path| seen.insert(path.to_string())) {
                let text = session.files.read(&package.directory.join(&path))?;
                found.push(ScannedFile::of_source(path.as_str(), text.clone()));
                pending.push(text);
            }
        }
    }
    Ok(found)
}

/// The package's own directory, and then those of `-I`.
fn search_path(flags: &[String]) -> Vec<&str> {
    let named = flags.iter().enumerate().filter_map(|(at, flag)| match split_flag(flag)? {
        ("I", attached) => attached.or(flags.get(at + 1).map(String::as_str)),
        _ => None,
    });
    [""].into_iter().chain(named).collect()
}

fn included_name(line: &str) -> Option<&str> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
    Some(rest.trim_start().strip_prefix('"')?.split_once('"')?.0)
}
